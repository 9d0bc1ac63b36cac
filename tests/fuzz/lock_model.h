/* One lock at its owner, as a queue and a count of holds for each rank. */
#ifndef FARSIDE_TESTS_LOCK_MODEL_H
#define FARSIDE_TESTS_LOCK_MODEL_H

#include "lib/lock/lock_owner.h"

enum { LOCK_MODEL_RANKS = 3, LOCK_MODEL_CALLS = 64 };

struct lock_reply {
    gaspi_rank_t rank;
    uint64_t rpc;
    gaspi_return_t status;
};

struct lock_model {
    unsigned holds[LOCK_MODEL_RANKS], hold_count;
    bool is_exclusive;
    struct lock_waiter {
        gaspi_rank_t rank;
        uint64_t rpc;
        bool is_exclusive;
    } waiters[LOCK_MODEL_CALLS];
    size_t waiter_count;
    struct lock_reply replies[LOCK_MODEL_CALLS]; /* to the last message, in their order */
    size_t reply_count;
};

void lock_model_call(struct lock_model *lock, gaspi_rank_t rank, uint64_t rpc, enum lock_step step);
void lock_model_withdraw(struct lock_model *lock, gaspi_rank_t rank, uint64_t rpc);

#endif
