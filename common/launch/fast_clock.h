/* A clock in nanoseconds for timing calls, at about half the cost of clock_now. It starts at the
 * same time, and may drift from it by a ten-thousandth. */
#ifndef FARSIDE_FAST_CLOCK_H
#define FARSIDE_FAST_CLOCK_H

#include "common/clock.h"
#include "common/common.h"

/* Any process of the host may read it. All zeros is the same as clock_now. */
struct fast_clock {
    uint64_t ticks, time;   /* at one moment */
    _Atomic uint64_t scale; /* nanoseconds per 2^32 ticks, or 0 */
};

/* Takes a millisecond. Has no effect unless the kernel itself trusts the CPU's counter. */
void fast_clock_calibrate(struct fast_clock *clock);

static inline uint64_t fast_clock_read(const struct fast_clock *clock)
{
#ifdef __x86_64__
    /* Pairs with the store in fast_clock_calibrate. */
    uint64_t scale = atomic_load_explicit(&clock->scale, memory_order_acquire);
    if (LIKELY(scale))
        return clock->time +
               (uint64_t)((__int128)(int64_t)(__builtin_ia32_rdtsc() - clock->ticks) * scale >> 32);
#endif
    (void)clock;
    return clock_now();
}

#endif
