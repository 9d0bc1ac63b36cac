/* A lock for short work on hot paths. Unlocking is a plain store and wakes nobody, so whoever waits
 * spins, then yields, then naps. All zeros is an open one. */
#ifndef FARSIDE_SPINLOCK_H
#define FARSIDE_SPINLOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct spinlock {
    _Atomic unsigned is_locked;
};

static inline bool spinlock_try(struct spinlock *spinlock)
{
    /* Pairs with the store in spinlock_unlock. On x86, setting a bit is shorter than an exchange.
     */
    return !(atomic_fetch_or_explicit(&spinlock->is_locked, 1, memory_order_acquire) & 1);
}

static inline void spinlock_unlock(struct spinlock *spinlock)
{
    /* Pairs with the update in spinlock_try. */
    atomic_store_explicit(&spinlock->is_locked, 0, memory_order_release);
}

bool spinlock_await(struct spinlock *spinlock, size_t most_naps);

/* False after that many naps of 50 us. */
static inline bool spinlock_lock(struct spinlock *spinlock, size_t most_naps)
{
    return spinlock_try(spinlock) || spinlock_await(spinlock, most_naps);
}

#endif
