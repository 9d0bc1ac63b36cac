#include "lib/rma/request/follower.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "lib/net/peer.h"
#include "lib/progress/progress_thread.h"

#define SHORTEST_PAUSE (200 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND) /* a request may wait for a rank that is stopped */

_Atomic unsigned followers_under_way;
bool (*_Atomic followers_poll_plans)(void);

static void on_timer(struct progress_task *task);

static _Atomic unsigned by_queue[QUEUE_MAX]; /* followers under way */

static struct {
    struct progress_task task;
    _Atomic bool is_prompt; /* it runs, with the shortest pause */
    uint64_t last_start;    /* about; for the progress thread alone */
} timer = {.task.run = on_timer};

static bool has_failed(const struct follower *follower)
{
    if (follower->completion.status != GASPI_SUCCESS)
        return true;
    if (follower->rank != GASPIX_ANY_RANK)
        return peer_is(follower->rank, PEER_CORRUPT);
    return follower->queue->has_lost_request ||
           queue_has_posted_to_corrupt(follower->queue, follower->freed);
}

/* It may run under a transport's lock, and under the queue's. */
static void finish(struct completion *completion)
{
    struct follower *follower = CONTAINER_OF(completion, struct follower, completion);
    bool is_failure = has_failed(follower);
    if (follower->region) {
        if (!is_failure)
            notification_add(follower->region->notifications, follower->done.id,
                             follower->done.value);
        int cancel_state = cancel_disable();
        region_drop(follower->region);
        cancel_restore(cancel_state);
        by_queue[follower->queue - queues]--;
        followers_under_way--;
    }
    if (follower->outer)
        completion_release(follower->outer, is_failure ? GASPI_ERROR : GASPI_SUCCESS);
    free(follower);
}

struct follower *follower_create(struct queue *queue, gaspi_rank_t rank)
{
    struct follower *follower = malloc(sizeof *follower);
    if (follower)
        *follower =
            (struct follower){.completion = {.pending = 1, .done = finish},
                              .queue = queue,
                              .rank = rank,
                              .freed = rank == GASPIX_ANY_RANK ? queue_count_freed(queue) : 0};
    return follower;
}

void follower_start(struct follower *follower, gaspix_count_t done, struct region *region,
                    struct completion *outer)
{
    if (follower->completion.pending == 1 && !has_failed(follower)) {
        if (region)
            notification_add(region->notifications, done.id, done.value);
        free(follower);
        return;
    }
    if ((follower->outer = outer))
        completion_hold(outer);
    if ((follower->region = region)) {
        follower->done = done;
        region_retain(region);
        by_queue[follower->queue - queues]++;
        followers_under_way++;
    }
    completion_release(&follower->completion, GASPI_SUCCESS);
    /* Sequentially consistent: on_timer sees the count, or this thread sees the flag cleared. */
    if (region && !timer.is_prompt && !atomic_exchange(&timer.is_prompt, true))
        progress_schedule(&timer.task, SHORTEST_PAUSE);
}

void follower_cancel(struct follower *follower)
{
    completion_release(&follower->completion, GASPI_SUCCESS);
}

void followers_watch(const struct queue *queue)
{
    if (queue < &queues[QUEUE_MAX]) { /* those waits poll plans anyway */
        by_queue[queue - queues]++;
        followers_under_way++;
    }
}

void followers_unwatch(const struct queue *queue)
{
    if (queue < &queues[QUEUE_MAX]) {
        by_queue[queue - queues]--;
        followers_under_way--;
    }
}

void followers_advance(void)
{
    for (unsigned id = 0; id < QUEUE_MAX; id++)
        if (by_queue[id])
            queue_progress(&queues[id]);
}

static void on_timer(struct progress_task *task)
{
    uint64_t now = clock_now();
    if (atomic_exchange(&timer.is_prompt, false))
        timer.last_start = now;
    followers_advance();
    if (followers_under_way)
        progress_schedule(task,
                          smaller(SHORTEST_PAUSE + (now - timer.last_start) / 8, LONGEST_PAUSE));
}

void followers_close(void)
{
    timer.is_prompt = false;
}
