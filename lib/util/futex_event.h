/* A word to sleep on, in private or shared memory. Signalling costs a system call only if somebody
 * has armed it. All zeros is a valid futex event.
 *
 * The sleeper arms, checks its condition once more and sleeps. The producer makes the condition
 * true and signals. Each has a full fence between its two steps, so one of them sees the other.
 *
 * A producer that dies between disarming and waking leaves the sleepers asleep, whoever signals
 * next. So a sleep on a futex event in shared memory needs a time limit. */
#ifndef FARSIDE_FUTEX_EVENT_H
#define FARSIDE_FUTEX_EVENT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/clock.h"

enum { FUTEX_EVENT_ARMED = 1 };

struct futex_event {
    _Atomic uint32_t word; /* FUTEX_EVENT_ARMED, and above it a count of wake-ups */
};

/* Returns the value to sleep on. */
uint32_t futex_event_arm(struct futex_event *wakeup);
/* Returns when signalled, when the time is up, or for no reason. */
void futex_event_sleep(struct futex_event *wakeup, uint32_t armed, uint64_t nanoseconds);
void futex_event_wake(struct futex_event *wakeup);

/* Without a fence before it, this may miss a sleeper that has just armed. That one must then look
 * at its condition again after this long. */
#define STORE_DELAY (500 * MICROSECOND)

static inline bool futex_event_is_armed(const struct futex_event *wakeup)
{
    /* Relaxed: the sleeper takes nothing from the producer through this word. */
    return atomic_load_explicit(&wakeup->word, memory_order_relaxed) & FUTEX_EVENT_ARMED;
}

/* Signal-safe. */
static inline void futex_event_signal(struct futex_event *wakeup)
{
    /* Pairs with the fence in futex_event_arm. */
    atomic_thread_fence(memory_order_seq_cst);
    if (futex_event_is_armed(wakeup))
        futex_event_wake(wakeup);
}

#endif
