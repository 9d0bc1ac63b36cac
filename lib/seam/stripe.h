/* The locks that make accumulates atomic. A segment's data is cut into *stripes*, each with a lock
 * beside the notifications. Whoever accumulates, be it a neighbour or the owner for a remote rank,
 * holds those of the whole range, and can then use vector instructions. */
#ifndef FARSIDE_STRIPE_H
#define FARSIDE_STRIPE_H

#include <GASPI_types.h>
#include <stdbool.h>

#include "common/common.h"

enum { STRIPE_BITS = 4, STRIPES = 1 << STRIPE_BITS };

struct stripe {
    _Alignas(CACHE_LINE) _Atomic uint32_t holder; /* 1 + its rank, or 0 */
    _Atomic bool is_wanted;                       /* somebody has waited long, so others give way */
};

struct stripe_range {
    struct stripe *first, *last;
};

/* Set by the core. */
extern INTERNAL struct stripe_user {
    uint32_t holder; /* this rank, as one */
    /* Whether the process is gone, and its locks may be taken over. Needs no progress thread. */
    bool (*has_ended)(unsigned rank);
} stripe_user;

/* For the offsets from `start` up to `end`, in a segment of that size. */
static inline struct stripe_range stripes_of(struct stripe stripes[STRIPES], size_t size,
                                             size_t start, size_t end)
{
    enum { LEAST_SIZE = STRIPES * CACHE_LINE };
    int shift = 64 - STRIPE_BITS - __builtin_clzl((size - 1) | (LEAST_SIZE - 1));
    return (struct stripe_range){&stripes[start >> shift], &stripes[(end - 1) >> shift]};
}

static inline bool stripe_try(struct stripe *stripe, uint32_t expected)
{
    /* Pairs with the store in stripe_unlock. */
    return atomic_compare_exchange_strong_explicit(&stripe->holder, &expected, stripe_user.holder,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void stripe_unlock(struct stripe *stripe)
{
    /* Pairs with the exchange in stripe_try. */
    atomic_store_explicit(&stripe->holder, 0, memory_order_release);
}

bool stripe_await(struct stripe *stripe);

/* Takes all, or after some milliseconds none. A holder may be stopped. */
static ALWAYS_INLINE bool stripes_lock(struct stripe_range range)
{
    for (struct stripe *stripe = range.first; stripe <= range.last; stripe++) {
        /* Relaxed: a hint. */
        bool is_wanted = atomic_load_explicit(&stripe->is_wanted, memory_order_relaxed);
        if (LIKELY(!is_wanted && stripe_try(stripe, 0)) || stripe_await(stripe))
            continue;
        while (stripe > range.first)
            stripe_unlock(--stripe);
        return false;
    }
    return true;
}

static ALWAYS_INLINE void stripes_unlock(struct stripe_range range)
{
    for (struct stripe *stripe = range.first; stripe <= range.last; stripe++)
        stripe_unlock(stripe);
}

#endif
