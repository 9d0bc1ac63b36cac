/* gaspix_segment_open. To the transports, a file's data is like bound memory. */
#include <GASPIX_Recovery.h>

#include "common/clock.h"
#include "common/log.h"
#include "lib/memory/file/file_table.h"
#include "lib/memory/segment.h"
#include "lib/net/route.h"
#include "lib/state/refusal.h"

static bool does_a_transport_pin(void)
{
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        if (routes.open[index] && routes.open[index]->pins_memory)
            return true;
    return false;
}

/* Waits while another thread is opening or deleting a segment with that id. */
static gaspi_return_t claim(gaspi_segment_id_t id)
{
    for (;;) {
        gaspi_return_t status = runtime_is_up() ? segment_check_new(id) : GASPI_ERR_NOINIT;
        if (status != GASPI_SUCCESS || file_table_claim(id))
            return status;
        sleep_uncancelled(MILLISECOND);
    }
}

static gaspi_return_t open_segment(gaspi_segment_id_t id, const char *path, size_t size)
{
    if (!path)
        return refuse_null("the path");
    gaspi_return_t status = claim(id);
    if (status != GASPI_SUCCESS)
        return status;
    struct backing_file file;
    status = backing_file_open(&file, path, size, does_a_transport_pin());
    if (status != GASPI_SUCCESS) {
        file_table_withdraw(id);
        return status;
    }
    file_table_enter(id, &file, path);
    status = segment_create(id, file.size, file.data, GASPI_ALLOC_DEFAULT);
    if (status != GASPI_SUCCESS) {
        log_line("cannot open %s as a segment, for the cause above", path);
        file_table_withdraw(id);
        backing_file_undo(&file, path);
    }
    return status;
}

gaspi_return_t gaspix_segment_open(gaspi_segment_id_t segment, const char *path, gaspi_size_t size)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(open_segment(segment, path, size));
}
