/* A *follower* stands between a request's completion and its tag, to add to `done` and to judge a
 * flush of all ranks. A transport releases completions only when it is asked to, so while followers
 * are under way the waits for notifications ask, and else the progress thread. */
#ifndef FARSIDE_FOLLOWER_H
#define FARSIDE_FOLLOWER_H

#include "lib/rma/queue.h"

struct follower {
    struct completion completion; /* for the transports */
    struct queue *queue;
    gaspi_rank_t rank;        /* or GASPIX_ANY_RANK */
    uint64_t freed;           /* with that: the queue's entries that a wait had freed */
    gaspix_count_t done;      /* its value is 0 for none */
    struct region *region;    /* of `done`; held */
    struct completion *outer; /* optional; held */
};

/* Before the post. NULL without memory. */
struct follower *follower_create(struct queue *queue, gaspi_rank_t rank);
/* After a post that has succeeded, and in the RCU section that has found the region, which may be
 * NULL. */
void follower_start(struct follower *follower, gaspix_count_t done, struct region *region,
                    struct completion *outer);
/* After one that has failed. */
void follower_cancel(struct follower *follower);

extern INTERNAL _Atomic unsigned followers_under_way;

void followers_advance(void);
/* In between, the waits for notifications advance the queue as if it had a follower. */
void followers_watch(const struct queue *queue);
void followers_unwatch(const struct queue *queue);

/* Set once there is a plan: advances the running ones, and is true if one is to be
 * polled again. */
extern INTERNAL bool (*_Atomic followers_poll_plans)(void);

/* For a thread that waits for a notification. True if one may yet come from a follower or a plan.
 */
static inline bool followers_poll(void)
{
    /* Relaxed: the progress thread makes up for a follower or a plan that is overlooked. */
    bool (*poll_plans)(void) = atomic_load_explicit(&followers_poll_plans, memory_order_relaxed);
    bool has_plans = UNLIKELY(poll_plans) && poll_plans();
    if (LIKELY(!atomic_load_explicit(&followers_under_way, memory_order_relaxed)))
        return has_plans;
    followers_advance();
    return true;
}

/* After the transports are closed. */
void followers_close(void);

#endif
