/* The counters of GPI-2, and more. As in its ordinary library, they can be listed and they read 0.
 * libGPI2-stats wraps these functions. */
#include "lib/runtime/statistics.h"

#include "common/log.h"
#include "common/settings.h"
#include "lib/state/answer.h"
#include "lib/state/refusal.h"

_Atomic bool statistics_are_kept;

#define CALLS(function, name) {"CallsOf" #name, "Calls of " #function ", whatever they returned"},
#define CALLS_AND_TIME(function, name)                                                             \
    CALLS(function, name){"TimeIn" #name, "Milliseconds in " #function},

static const struct {
    char *name, *description;
} counters[COUNTER_COUNT] = {
    [BYTES_WRITTEN] = {"BytesWritten", "Bytes posted in writes"},
    [BYTES_READ] = {"BytesRead", "Bytes posted in reads"},
    [BARRIERS] = {"NumberOfBarriers", "Successful calls of gaspi_barrier"},
    [WAITS] = {"NumberOfWaits", "Successful calls of gaspi_wait"},
    [WRITES] = {"NumberOfWrites", "Successful calls of gaspi_write"},
    [WRITE_NOTIFYS] = {"NumberOfWriteNotifys", "Successful calls of gaspi_write_notify"},
    [READS] = {"NumberOfReads", "Successful calls of gaspi_read"},
    [READ_NOTIFYS] = {"NumberOfReadNotifys", "Successful calls of gaspi_read_notify"},
    [SEGMENT_CREATES] = {"NumberOfSegmentCreate", "Successful calls of gaspi_segment_create"},
    [SEGMENT_ALLOCS] = {"NumberOfSegmentAlloc", "Successful calls of gaspi_segment_alloc"},
    [SEGMENT_REGISTERS] = {"NumberOfSegmentRegister", "Successful calls of gaspi_segment_register"},
    [SEGMENT_DELETES] = {"NumberOfSegmentDelete", "Successful calls of gaspi_segment_delete"},
    [SEGMENT_BINDS] = {"NumberOfSegmentBind", "Successful calls of gaspi_segment_bind"},
    [SEGMENT_USES] = {"NumberOfSegmentUse", "Successful calls of gaspi_segment_use"},
    [TIME_IN_BARRIER] = {"TimeInBarrier", "Milliseconds in gaspi_barrier"},
    [TIME_IN_WAIT] = {"TimeInWait", "Milliseconds in gaspi_wait"},
    [TIME_IN_WAITSOME] = {"TimeInWaitSome", "Milliseconds in gaspi_notify_waitsome"},
    [TIME_WAITING] = {"TimeWaitingInGaspi", "Milliseconds in all calls that can block"},
    FIRST_BLOCKING_CALLS(CALLS) LATER_BLOCKING_CALLS(CALLS_AND_TIME)};

#pragma weak gaspi_statistic_counter_max = pgaspi_statistic_counter_max
gaspi_return_t pgaspi_statistic_counter_max(gaspi_number_t *count)
{
    return ANSWER(count, COUNTER_COUNT);
}

#pragma weak gaspi_statistic_counter_info = pgaspi_statistic_counter_info
gaspi_return_t pgaspi_statistic_counter_info(gaspi_statistic_counter_t counter,
                                             gaspi_statistic_argument_t *argument,
                                             gaspi_string_t *name, gaspi_string_t *description,
                                             gaspi_number_t *level)
{
    NOTE_CALL();
    if (!argument || !name || !description || !level)
        return refuse_null("a result");
    if (counter >= COUNTER_COUNT)
        return GASPI_ERROR;
    *argument = GASPI_STATISTIC_ARGUMENT_NONE;
    *name = counters[counter].name;
    *description = counters[counter].description;
    *level = 1;
    return GASPI_SUCCESS;
}

static gaspi_return_t check(gaspi_statistic_counter_t counter)
{
    return counter < COUNTER_COUNT
               ? GASPI_SUCCESS
               : REFUSAL(GASPI_ERROR, "counter %u is not below gaspi_statistic_counter_max, %d",
                         counter, COUNTER_COUNT);
}

#pragma weak gaspi_statistic_counter_get = pgaspi_statistic_counter_get
gaspi_return_t pgaspi_statistic_counter_get(gaspi_statistic_counter_t counter,
                                            gaspi_number_t argument, unsigned long *value)
{
    NOTE_CALL();
    (void)argument;
    if (!value)
        return refuse_null("the result");
    gaspi_return_t status = check(counter);
    if (status == GASPI_SUCCESS)
        *value = 0;
    return status;
}

#pragma weak gaspi_statistic_counter_get_f = pgaspi_statistic_counter_get_f
gaspi_return_t pgaspi_statistic_counter_get_f(gaspi_statistic_counter_t counter,
                                              gaspi_number_t argument, float *milliseconds)
{
    NOTE_CALL();
    (void)argument;
    if (!milliseconds)
        return refuse_null("the result");
    gaspi_return_t status = check(counter);
    if (status == GASPI_SUCCESS)
        *milliseconds = 0;
    return status;
}

#pragma weak gaspi_statistic_counter_reset = pgaspi_statistic_counter_reset
gaspi_return_t pgaspi_statistic_counter_reset(gaspi_statistic_counter_t counter)
{
    NOTE_CALL();
    return check(counter);
}

#pragma weak gaspi_statistic_verbosity_level = pgaspi_statistic_verbosity_level
gaspi_return_t pgaspi_statistic_verbosity_level(gaspi_number_t level)
{
    (void)level;
    return GASPI_SUCCESS;
}

/* Only a library that counts has something to print. */
#pragma weak gaspi_statistic_print_counters = pgaspi_statistic_print_counters
void pgaspi_statistic_print_counters(void)
{
}

#pragma weak gaspi_pcontrol = pgaspi_pcontrol
gaspi_return_t pgaspi_pcontrol(gaspi_pointer_t argument)
{
    (void)argument;
    return GASPI_SUCCESS;
}

void statistics_explain_missing_trace(void)
{
    if (!statistics_are_kept && *setting_text(SETTING_TRACE))
        log_line("GASPI_TRACE is set, but libGPI2 records no trace; link with -lGPI2-stats, or "
                 "start with gaspi_run -x LD_PRELOAD=libGPI2-stats.so.0, giving its full path");
}
