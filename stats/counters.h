/* The counters' values. All of this is thread-safe and signal-safe, and counts nothing while
 * paused. */
#ifndef FARSIDE_STATS_COUNTERS_H
#define FARSIDE_STATS_COUNTERS_H

#include <GASPI_types.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/common.h"
#include "common/launch/profile.h"
#include "lib/runtime/statistics.h"

extern INTERNAL _Atomic bool statistics_are_paused;

/* One of those before TIME_IN_BARRIER. */
void counter_add(enum counter counter, uint64_t amount);
/* For a call that has succeeded. The rank may be any number if the size is 0. */
void counter_add_bytes(enum traffic traffic, gaspi_rank_t rank, uint64_t size);

/* A call that is being timed. */
struct call_timer {
    struct call_account *account; /* NULL if it is not */
    uint64_t began;
};

struct call_timer call_timer_start(enum blocking_call call);
void call_timer_stop(struct call_timer timer);

/* After each successful init, which first was called at `began`: from now on the counts go where
 * gaspi_run can read them, if it has asked for that. Not signal-safe. */
void counters_share(uint64_t began);

#endif
