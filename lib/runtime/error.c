/* Words for the return codes. */
#include <PGASPI.h>
#include <string.h>

#include "common/common.h"
#include "common/shortage.h"
#include "lib/state/refusal.h"

static char *const texts[] = {
    [GASPI_SUCCESS] = "success",
    [GASPI_TIMEOUT] = "timed out; call again to continue",
    [GASPI_ERR_EMFILE] = "too many open files",
    [GASPI_ERR_ENV] = "launch information or a GASPI_ variable is missing or wrong",
    [GASPI_ERR_SN_PORT] = "the start-up port cannot be used",
    [GASPI_ERR_CONFIG] = "a configuration value is out of range",
    [GASPI_ERR_NOINIT] = "not initialised; call gaspi_proc_init first",
    [GASPI_ERR_INITED] = "already initialised",
    [GASPI_ERR_NULLPTR] = "a needed pointer is null",
    [GASPI_ERR_INV_SEGSIZE] = "invalid segment size",
    [GASPI_ERR_INV_SEG] = "the segment is missing or not registered, or its id cannot be used",
    [GASPI_ERR_INV_GROUP] = "the group is missing, or cannot be used for this",
    [GASPI_ERR_INV_RANK] = "invalid rank",
    [GASPI_ERR_INV_QUEUE] = "no such queue",
    [GASPI_ERR_INV_LOC_OFF] = "the local offset is outside its segment",
    [GASPI_ERR_INV_REM_OFF] = "the remote offset is outside its segment",
    [GASPI_ERR_INV_COMMSIZE] = "the size is above the limit, or runs past the end of a segment",
    [GASPI_ERR_INV_NOTIF_VAL] = "a notification's value must not be 0",
    [GASPI_ERR_INV_NOTIF_ID] =
        "the notification id is not below notification_num, or is being watched",
    [GASPI_ERR_INV_NUM] = "too many elements",
    [GASPI_ERR_INV_SIZE] = "the reduction is larger than allreduce_buf_size",
    [GASPI_ERR_MANY_SEG] = "too many segments",
    [GASPI_ERR_MANY_GRP] = "too many groups",
    [GASPI_QUEUE_FULL] = "the queue is full; call gaspi_wait and post again",
    [GASPI_ERR_UNALIGN_OFF] = "the word of an atomic is not aligned to 8 bytes",
    [GASPI_ERR_ACTIVE_COLL] = "another collective is still open on the group",
    [GASPI_ERR_DEVICE] = "the network device has failed or cannot be used",
    [GASPI_ERR_SN] = "control traffic between the ranks has failed",
    [GASPI_ERR_MEMALLOC] = "out of memory",
};

#pragma weak gaspi_error_str = pgaspi_error_str
gaspi_string_t pgaspi_error_str(gaspi_return_t code)
{
    if (code == GASPI_ERROR)
        return "the operation has failed";
    return (size_t)code < COUNT_OF(texts) ? texts[code] : "unknown return code";
}

static gaspi_return_t copy_text(gaspi_return_t code, gaspi_string_t *text)
{
    if (!text)
        return refuse_null("the result");
    *text = strdup(pgaspi_error_str(code));
    return *text ? GASPI_SUCCESS : out_of_memory("a text");
}

#pragma weak gaspi_print_error = pgaspi_print_error
gaspi_return_t pgaspi_print_error(gaspi_return_t code, gaspi_string_t *text)
{
    NOTE_CALL();
    return copy_text(code, text);
}

#pragma weak gaspi_error_message = pgaspi_error_message
gaspi_return_t pgaspi_error_message(gaspi_return_t code, gaspi_string_t *text)
{
    NOTE_CALL();
    return copy_text(code, text);
}
