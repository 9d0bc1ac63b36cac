/* What libGPI2 and libGPI2-stats share about the counters. */
#ifndef FARSIDE_STATISTICS_H
#define FARSIDE_STATISTICS_H

#include <stdbool.h>

#include "common/launch/blocking_calls.h"

/* The interface fixes this order. */
enum counter {
    BYTES_WRITTEN,
    BYTES_READ,
    BARRIERS,
    WAITS,
    WRITES,
    WRITE_NOTIFYS,
    READS,
    READ_NOTIFYS,
    SEGMENT_CREATES,
    SEGMENT_ALLOCS,
    SEGMENT_REGISTERS,
    SEGMENT_DELETES,
    SEGMENT_BINDS,
    SEGMENT_USES,
    TIME_IN_BARRIER,
    TIME_IN_WAIT,
    TIME_IN_WAITSOME,
    TIME_WAITING,
    /* The calls of FIRST_BLOCKING_CALLS, and then the calls and the time of each later one. */
    FIRST_CALLS,
    LATER_CALLS = FIRST_CALLS + TIME_WAITING - TIME_IN_BARRIER,
    COUNTER_COUNT = LATER_CALLS + 2 * (BLOCKING_CALL_COUNT - (LATER_CALLS - FIRST_CALLS)),
};

/* Set by libGPI2-stats, which then answers for GASPI_TRACE. */
extern _Atomic bool statistics_are_kept;

/* Says how to get one, if it was asked for in vain. */
void statistics_explain_missing_trace(void);

#endif
