#include "tests/fuzz/lock_model.h"

#include <string.h>

static void reply(struct lock_model *lock, gaspi_rank_t rank, uint64_t rpc, gaspi_return_t status)
{
    lock->replies[lock->reply_count++] = (struct lock_reply){rank, rpc, status};
}

static void drop_waiter(struct lock_model *lock, size_t index)
{
    memmove(lock->waiters + index, lock->waiters + index + 1,
            (--lock->waiter_count - index) * sizeof *lock->waiters);
}

static void grant(struct lock_model *lock)
{
    const struct lock_waiter *first = lock->waiters;
    while (lock->waiter_count &&
           (!lock->hold_count || (!lock->is_exclusive && !first->is_exclusive))) {
        lock->holds[first->rank]++;
        lock->hold_count++;
        lock->is_exclusive = first->is_exclusive;
        reply(lock, first->rank, first->rpc, GASPI_SUCCESS);
        drop_waiter(lock, 0);
    }
}

void lock_model_call(struct lock_model *lock, gaspi_rank_t rank, uint64_t rpc, enum lock_step step)
{
    lock->reply_count = 0;
    if (step != LOCK_RELEASE) {
        lock->waiters[lock->waiter_count++] =
            (struct lock_waiter){rank, rpc, step == LOCK_CLAIM_EXCLUSIVE};
        grant(lock);
    } else if (lock->holds[rank]) {
        lock->holds[rank]--;
        lock->hold_count--;
        grant(lock);
        reply(lock, rank, rpc, GASPI_SUCCESS);
    } else {
        reply(lock, rank, rpc, GASPI_ERROR);
    }
}

void lock_model_withdraw(struct lock_model *lock, gaspi_rank_t rank, uint64_t rpc)
{
    lock->reply_count = 0;
    for (size_t i = 0; rpc && i < lock->waiter_count; i++) {
        if (lock->waiters[i].rank == rank && lock->waiters[i].rpc == rpc) {
            drop_waiter(lock, i);
            grant(lock);
            reply(lock, rank, rpc, LOCK_WITHDRAWN);
            return;
        }
    }
}
