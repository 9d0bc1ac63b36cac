/* Queues: their accounting, and their lanes into the transports.
 *
 * A queue that one thread posts to is *owned* by it, and counted without atomic instructions.
 * Another thread takes it over by waiting for the owner's RCU section to end. A queue that changes
 * hands too often is shared for good. */
#ifndef FARSIDE_QUEUE_H
#define FARSIDE_QUEUE_H

#include <pthread.h>

#include "lib/memory/remote_segment.h"
#include "lib/progress/waiter.h"
#include "lib/util/rcu.h"

/* Hardware prefetchers reach beyond the next cache line, into what another queue's thread writes.
 */
enum { PREFETCH_SPAN = 1024 };

/* Of the lanes in lib/rma/send/send_lane.h and lib/rma/gpu/gpu_lane.h. */
enum { SEND_INDEX = OWN_INDEX + 1, GPU_INDEX };

struct queue {
    _Alignas(PREFETCH_SPAN) _Atomic uint64_t owner; /* a thread's id, or one of the values below */
    _Atomic uint64_t posted;                        /* entries ever taken */
    _Atomic uint64_t limit; /* what `posted` may reach; 0 if the queue does not exist */
    /* By rank: `posted` after the latest request to it. A tagged one only makes it other than 0. */
    _Atomic uint64_t *last_post;
    _Atomic unsigned busy_lanes;
    struct lane *_Atomic lanes[GPU_INDEX + 1];
    _Atomic unsigned takeovers;
    _Atomic bool has_lost_request; /* see `struct lane`; also for tagged requests */
    _Atomic bool has_failure;      /* of a GPU, for which no rank is marked; until gaspi_wait */
    struct timed_mutex flushing;
    struct completion flush;
    /* Under `flushing`: whether gaspi_request_wait has begun a flush, and `posted` before that. */
    bool is_reaping;
    uint64_t reaped_end;
    _Atomic bool is_flushing_wanted; /* by gaspi_request_wait, which sleeps on `wakeup` */
    _Atomic uint64_t unwaited;       /* the first entry that only that call has freed, or 0 */
    _Atomic uint64_t waited; /* `posted` as the latest gaspi_wait on the slow path found it */
    struct futex_event wakeup;

    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* of `held`, and of the queue's tag table */
    unsigned held;                             /* entries of tagged requests */
};

/* In `busy_lanes` once tags, gaspi_request_wait or handlers are used, and under a sanitizer, so
 * that gaspi_wait takes the slow path. */
#define QUEUE_HAS_TAGS (1U << (GPU_INDEX + 1))

#define QUEUE_UNOWNED UINT64_C(0)
#define QUEUE_SHARED (THREAD_ID_SLOW - 1)
#define QUEUE_DISOWNED (THREAD_ID_SLOW - 2) /* the last owner may still be in its RCU section */

extern INTERNAL struct queue queues[LANE_COUNT];

bool queues_open(void);
/* At shutdown: turns away the calls that do not pass through runtime_enter. */
void queues_hide(void);
void queues_close(void);
/* Sends gaspi_wait to its slow path, which looks at the timeout of a handler. */
void queues_prepare_for_handlers(void);

/* Readies the plans' queue for requests to that rank, whose transport has that index. False
 * without memory. */
bool queue_prepare_for_plan(gaspi_rank_t rank, unsigned transport_index);

/* NULL unless it exists. */
static inline struct queue *queue_find(gaspi_queue_id_t id)
{
    return id < QUEUE_MAX && queues[id].limit ? &queues[id] : NULL;
}

/* Enters an RCU section in which this thread may take entries. */
void queue_read_lock(struct queue *queue);

/* A tagged request is counted apart, and so does not take the queue from its owner. */
static inline void queue_read_lock_for(struct queue *queue, gaspi_tag_t tag)
{
    if (tag == GASPI_TAG_NULL)
        queue_read_lock(queue);
    else
        rcu_read_lock();
}

/* False if there is no room. A handler takes none. */
bool queue_take_entries(struct queue *queue, gaspi_rank_t rank, unsigned count);
/* For a request that `posted` does not count. */
void queue_note_target(struct queue *queue, gaspi_rank_t rank);
/* In the same section, after a post has failed. Returns the status. */
gaspi_return_t queue_refund(struct queue *queue, unsigned count, gaspi_return_t status);
/* Carries out a request, or hands it to its lane. It takes no entries. TIMEOUT if a command's
 * stripes cannot be had now. */
gaspi_return_t queue_post(struct queue *queue, const struct request *request);
/* Set by the GPU lanes. It gets the requests that move GPU memory, and from a queue's first on all
 * of that queue's. It passes those on that need not wait. */
extern INTERNAL gaspi_return_t (*queue_post_to_gpu_lane)(struct queue *queue,
                                                         const struct request *request);
gaspi_return_t queue_forward(struct queue *queue, const struct request *request);
/* For a queue with a GPU lane: keeps later posts off the fast paths, which would pass it by. */
void queue_disown(struct queue *queue);
/* The queue's next gaspi_wait gives ERROR. */
void queue_note_failure(struct queue *queue);
/* Any thread, any lock held: wakes whoever waits for the queue's completions. */
void queue_wake_waiters(struct queue *queue);
/* Posts a marker, unless the queue has never had a request to that rank. */
gaspi_return_t queue_post_marker(struct queue *queue, gaspi_rank_t rank,
                                 struct completion *completion);
/* Whether an entry above `since` went to a rank that is marked corrupt. */
bool queue_has_posted_to_corrupt(const struct queue *queue, uint64_t since);
/* Has the lanes release the completions that are due. */
void queue_progress(struct queue *queue);

/* Tagged requests free their entries one by one, which `posted` cannot express. So they lower
 * `limit` instead, and the fast paths still compare just those two numbers. From a queue's first
 * tagged request on, its limit changes only under its lock, which these two need. */
bool queue_hold_entries(struct queue *queue, unsigned entries);
void queue_release_entries(struct queue *queue, unsigned entries);

/* How many of the `posted` entries have been freed. */
uint64_t queue_count_freed(struct queue *queue);
void queue_free_posted(struct queue *queue, uint64_t posted);
/* For a new queue. */
void queue_reset_limit(struct queue *queue);

/* Unless another thread has raised it further, or deleted the queue. */
static ALWAYS_INLINE void queue_raise_limit(struct queue *queue, uint64_t wanted)
{
    /* Relaxed: only a first guess for the exchange. */
    uint64_t limit = atomic_load_explicit(&queue->limit, memory_order_relaxed);
    while (limit && limit < wanted && !atomic_compare_exchange_weak(&queue->limit, &limit, wanted))
        continue;
}

/* Whether a request may bypass its transport, as no earlier one is still under way there. */
static inline bool queue_is_idle(const struct queue *queue, unsigned transport_index)
{
    /* Pairs with lane_set_idle. */
    return !(atomic_load_explicit(&queue->busy_lanes, memory_order_acquire) >> transport_index & 1);
}

#endif
