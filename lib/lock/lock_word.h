/* A lock's first word. It names one exclusive holder, or up to three shared ones, so that a
 * neighbour takes a free lock with one instruction, and the owner can tell who has died with it.
 * Once a claim has to wait, the owner sets LOCK_QUEUED and keeps the holders itself; nobody else
 * changes the word then. tests/models/lock.pml checks the protocol. */
#ifndef FARSIDE_LOCK_WORD_H
#define FARSIDE_LOCK_WORD_H

#include <GASPIX_RMA.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { LOCK_SLOTS = 3, LOCK_SLOT_BITS = 16 }; /* a slot has 1 + a holder's rank, or 0 */

#define LOCK_EXCLUSIVE (UINT64_C(1) << 48)
#define LOCK_QUEUED (UINT64_C(1) << 49)

static inline unsigned lock_slot(uint64_t word, unsigned slot)
{
    return (uint16_t)(word >> slot * LOCK_SLOT_BITS);
}

static inline uint64_t lock_slot_with(gaspi_rank_t rank, unsigned slot)
{
    return (rank + UINT64_C(1)) << slot * LOCK_SLOT_BITS;
}

/* LOCK_SLOTS if no slot has that value. */
static inline unsigned lock_find_slot(uint64_t word, unsigned value)
{
    unsigned slot = 0;
    while (slot < LOCK_SLOTS && lock_slot(word, slot) != value)
        slot++;
    return slot;
}

/* False if the claim has to go to the owner's queue. */
static inline bool lock_word_try(_Atomic uint64_t *word, gaspi_rank_t rank, gaspix_lock_mode_t mode)
{
    for (uint64_t seen = *word;;) {
        unsigned slot = lock_find_slot(seen, 0);
        if (mode == GASPIX_EXCLUSIVE ? seen != 0 : seen >= LOCK_EXCLUSIVE || slot == LOCK_SLOTS)
            return false;
        if (atomic_compare_exchange_weak(word, &seen,
                                         seen | lock_slot_with(rank, slot) |
                                             (mode == GASPIX_EXCLUSIVE ? LOCK_EXCLUSIVE : 0)))
            return true;
    }
}

/* False if the word does not name the rank, as when the owner keeps the holders. */
static inline bool lock_word_release(_Atomic uint64_t *word, gaspi_rank_t rank)
{
    for (uint64_t seen = *word;;) {
        unsigned slot = lock_find_slot(seen, rank + 1U);
        if (slot == LOCK_SLOTS)
            return false;
        if (atomic_compare_exchange_weak(word, &seen,
                                         (seen ^ lock_slot_with(rank, slot)) & ~LOCK_EXCLUSIVE))
            return true;
    }
}

#endif
