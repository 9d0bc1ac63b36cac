#include "lib/util/futex_event.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

uint32_t futex_event_arm(struct futex_event *wakeup)
{
    /* Relaxed: the fence orders it before the sleeper's next look at its condition. */
    uint32_t word =
        atomic_fetch_or_explicit(&wakeup->word, FUTEX_EVENT_ARMED, memory_order_relaxed);
    /* Pairs with the fence in futex_event_signal. */
    atomic_thread_fence(memory_order_seq_cst);
    return word | FUTEX_EVENT_ARMED;
}

void futex_event_sleep(struct futex_event *wakeup, uint32_t armed, uint64_t nanoseconds)
{
    struct timespec limit = clock_timespec(nanoseconds);
    syscall(SYS_futex, &wakeup->word, FUTEX_WAIT, armed, nanoseconds == NEVER ? NULL : &limit, NULL,
            0);
}

void futex_event_wake(struct futex_event *wakeup)
{
    /* Relaxed: it follows the fence in futex_event_signal. */
    uint32_t word = atomic_load_explicit(&wakeup->word, memory_order_relaxed);
    /* Adding one disarms and counts. If the exchange fails, another producer does the waking. */
    if ((word & FUTEX_EVENT_ARMED) &&
        atomic_compare_exchange_strong(&wakeup->word, &word, word + 1))
        syscall(SYS_futex, &wakeup->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
