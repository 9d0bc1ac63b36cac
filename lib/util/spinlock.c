#include "lib/util/spinlock.h"

#include <sched.h>

#include "common/cancel.h"
#include "common/common.h"

enum { SPINS = 200, YIELDS = 50 };

bool spinlock_await(struct spinlock *spinlock, size_t most_naps)
{
    /* Relaxed: only a hint that it is worth trying. */
    for (size_t tries = 0; atomic_load_explicit(&spinlock->is_locked, memory_order_relaxed) ||
                           !spinlock_try(spinlock);
         tries++) {
        if (tries < SPINS)
            cpu_pause();
        else if (tries < SPINS + YIELDS)
            sched_yield();
        else if (tries - (SPINS + YIELDS) < most_naps)
            sleep_uncancelled(50 * MICROSECOND);
        else
            return false;
    }
    return true;
}
