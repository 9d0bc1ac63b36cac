#include "lib/state/refusal.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/log.h"
#include "common/settings.h"

enum { KINDS_MAX = 1024 }; /* more than the pairs of a function and a code that it can give */

/* False if the function has given that code before. */
static bool is_first(const char *function, gaspi_return_t code)
{
    static _Atomic uint64_t seen[KINDS_MAX]; /* a hash set */
    uint64_t key = (uint64_t)code;
    for (; *function; function++)
        key = (key * 1099511628211U) ^ (unsigned char)*function;
    key |= UINT64_C(1) << 63;
    for (size_t probe = 0; probe < KINDS_MAX; probe++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&seen[(key + probe) % KINDS_MAX], &found, key))
            return true;
        if (found == key)
            break;
    }
    return false;
}

static bool is_wanted(void)
{
    /* Some calls work before gaspi_proc_init, which loads the settings. */
    static atomic_flag is_loaded = ATOMIC_FLAG_INIT;
    enum phase phase = runtime.phase;
    if (phase == PHASE_DOWN && !runtime.has_been_up && !atomic_flag_test_and_set(&is_loaded))
        setting_load(SETTING_EXPLAIN_REFUSALS);
    /* A shutdown takes segments and queues away from under the calls of other threads. */
    return phase <= PHASE_UP && setting_number(SETTING_EXPLAIN_REFUSALS) != 0;
}

static const char *name_of(gaspi_return_t code)
{
#define NAME(code) [(code)-GASPI_ERROR] = #code
    static const char *const names[] = {
        NAME(GASPI_ERROR),
        NAME(GASPI_ERR_CONFIG),
        NAME(GASPI_ERR_MEMALLOC),
        NAME(GASPI_ERR_INITED),
        NAME(GASPI_ERR_NULLPTR),
        NAME(GASPI_ERR_INV_SEG),
        NAME(GASPI_ERR_INV_GROUP),
        NAME(GASPI_ERR_INV_RANK),
        NAME(GASPI_ERR_INV_QUEUE),
        NAME(GASPI_ERR_INV_LOC_OFF),
        NAME(GASPI_ERR_INV_REM_OFF),
        NAME(GASPI_ERR_INV_COMMSIZE),
        NAME(GASPI_ERR_INV_NOTIF_VAL),
        NAME(GASPI_ERR_INV_NOTIF_ID),
        NAME(GASPI_ERR_INV_NUM),
        NAME(GASPI_ERR_INV_SIZE),
        NAME(GASPI_ERR_MANY_GRP),
        NAME(GASPI_ERR_UNALIGN_OFF),
        NAME(GASPI_ERR_ACTIVE_COLL),
    };
    size_t index = (size_t)(code - GASPI_ERROR);
    return index < COUNT_OF(names) && names[index] ? names[index] : "an error";
}

void refusal_explain(gaspi_return_t code, const char *format, ...)
{
    /* The library's own threads are in no call. */
    if (!this_call.function || !is_wanted() || !is_first(call_name(this_call), code))
        return;
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    log_line("%s returns %s: %s", call_name(this_call), name_of(code), cause);
}

void refusal_explain_range(gaspi_return_t code, unsigned segment, unsigned rank, size_t offset,
                           size_t size, size_t total)
{
    if (code == GASPI_ERR_UNALIGN_OFF)
        refusal_explain(code, "offset %zu in segment %u of rank %u is not aligned to %zu bytes",
                        offset, segment, rank, size);
    else
        refusal_explain(
            code, "%zu bytes at offset %zu do not fit segment %u of rank %u, which has %zu bytes",
            size, offset, segment, rank, total);
}
