#include "lib/rma/queue.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "lib/memory/annotations.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

enum { TAKEOVERS_MAX = 8 };

struct queue queues[LANE_COUNT];
gaspi_return_t (*queue_post_to_gpu_lane)(struct queue *queue, const struct request *request);

static pthread_mutex_t lanes_lock = PTHREAD_MUTEX_INITIALIZER;
static char *last_posts;

/* Each post writes to its queue's `last_post`, so those share no cache line with anything. */
bool queues_open(void)
{
    size_t stride = round_up(runtime.job.rank_count * sizeof(uint64_t), PREFETCH_SPAN);
    last_posts = calloc(1, QUEUE_MAX * stride + PREFETCH_SPAN);
    if (!last_posts)
        return false;
    char *aligned = last_posts + (PREFETCH_SPAN - (uintptr_t)last_posts % PREFETCH_SPAN);
    for (unsigned id = 0; id < QUEUE_MAX; id++) {
        queues[id].last_post = (void *)(aligned + id * stride);
        queues[id].lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    }
    return true;
}

void queues_hide(void)
{
    for (unsigned id = 0; id < QUEUE_MAX; id++) {
        queues[id].limit = 0;
        queues[id].owner = QUEUE_UNOWNED;
    }
}

void queues_close(void)
{
    queues_hide();
    free(last_posts);
    last_posts = NULL;
    free(queues[PLAN_QUEUE].last_post);
    queues[PLAN_QUEUE].last_post = NULL;
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        queue->busy_lanes = queue->flush.pending = queue->held = 0;
        queue->has_failure = queue->is_reaping = false;
        for (unsigned index = 0; index < TRANSPORT_MAX; index++)
            queue->lanes[index] = NULL;
    }
}

void queues_prepare_for_handlers(void)
{
    for (unsigned id = 0; id < QUEUE_MAX; id++)
        queues[id].busy_lanes |= QUEUE_HAS_TAGS;
}

static bool may_take_entries(const struct queue *queue)
{
    uint64_t owner = queue->owner;
    return owner == this_thread.id || owner == QUEUE_SHARED;
}

static void take_over(struct queue *queue)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!may_take_entries(queue)) {
        if (atomic_exchange(&queue->owner, QUEUE_UNOWNED) != QUEUE_UNOWNED)
            rcu_synchronize();
        /* The checker needs the call sites, which only the slow path notes. */
        bool may_own = this_thread.id != THREAD_ID_SLOW && !runtime.is_checking &&
                       queue->takeovers++ < TAKEOVERS_MAX;
        queue->owner = may_own ? this_thread.id : QUEUE_SHARED;
        /* During a shutdown nobody may own a queue, as the fast path does not check the phase.
         * Sequentially consistent: this sees a new GPU lane, or queue_disown sees the owner. */
        if (!runtime_is_up() || queue->lanes[GPU_INDEX])
            queue->owner = QUEUE_SHARED;
    }
    pthread_mutex_unlock(&lock);
}

void queue_disown(struct queue *queue)
{
    uint64_t owner = queue->owner;
    while (owner != QUEUE_UNOWNED && owner < QUEUE_DISOWNED &&
           !atomic_compare_exchange_weak(&queue->owner, &owner, QUEUE_DISOWNED))
        continue;
}

void queue_read_lock(struct queue *queue)
{
    for (rcu_read_lock(); !may_take_entries(queue) && !is_in_handler; rcu_read_lock()) {
        rcu_read_unlock();
        take_over(queue);
    }
}

void queue_note_target(struct queue *queue, gaspi_rank_t rank)
{
    if (!queue->last_post[rank]) /* 1 is below every entry */
        atomic_compare_exchange_strong(&queue->last_post[rank], &(uint64_t){0}, 1);
}

bool queue_take_entries(struct queue *queue, gaspi_rank_t rank, unsigned count)
{
    if (UNLIKELY(is_in_handler)) {
        queue_note_target(queue, rank);
        return true;
    }
    uint64_t posted = queue->posted;
    do {
        if (posted + count > queue->limit)
            return false;
    } while (!atomic_compare_exchange_weak(&queue->posted, &posted, posted + count));
    /* Relaxed: a waiter that must see this is ordered after the post by the program. */
    atomic_store_explicit(&queue->last_post[rank], posted + count, memory_order_relaxed);
    return true;
}

gaspi_return_t queue_refund(struct queue *queue, unsigned count, gaspi_return_t status)
{
    if (!is_in_handler)
        queue->posted -= count;
    return status == GASPI_ERR_MEMALLOC ? out_of_memory("a request") : status;
}

static struct lane *lane_of(struct queue *queue, unsigned transport_index)
{
    struct lane *lane = queue->lanes[transport_index];
    if (lane)
        return lane;
    pthread_mutex_lock(&lanes_lock);
    lane = queue->lanes[transport_index];
    if (!lane) {
        struct lane initial = {.transport = routes.open[transport_index],
                               .queue = (gaspi_queue_id_t)(queue - queues),
                               .busy_lanes = &queue->busy_lanes,
                               .has_lost_request = &queue->has_lost_request,
                               .bit = 1U << transport_index,
                               .wakeup = &queue->wakeup};
        int cancel_state = cancel_disable();
        lane = initial.transport->open_lane(&initial);
        cancel_restore(cancel_state);
        queue->lanes[transport_index] = lane;
    }
    pthread_mutex_unlock(&lanes_lock);
    return lane;
}

bool queue_prepare_for_plan(gaspi_rank_t rank, unsigned transport_index)
{
    struct queue *queue = &queues[PLAN_QUEUE];
    pthread_mutex_lock(&lanes_lock);
    if (!queue->last_post)
        queue->last_post = calloc(runtime.job.rank_count, sizeof *queue->last_post);
    bool has_memory = queue->last_post != NULL;
    if (has_memory)
        queue->last_post[rank] = 1; /* so that markers go there */
    pthread_mutex_unlock(&lanes_lock);
    return has_memory && (transport_index == OWN_INDEX || lane_of(queue, transport_index));
}

static bool is_for_core(const struct request *request)
{
    for (unsigned i = 0; i < request->count; i++) {
        const struct transfer *transfer = &request->transfers[i];
        if (!transfer->remote->data ||
            (request->opcode == OPCODE_WRITE && transfer->remote->transport &&
             transfer_is_large(transfer->size)))
            return false;
    }
    if (request->opcode == OPCODE_COMMAND && !request->command->target.memory)
        return false;
    return !request->notified_remote || request->notified_remote->notifications;
}

static gaspi_return_t carry_out(const struct request *request)
{
    if (request->opcode == OPCODE_COMMAND && !request_apply_mapped(request))
        return GASPI_TIMEOUT;
    for (unsigned i = 0; i < request->count; i++)
        transfer_copy(request->opcode, &request->transfers[i]);
    request_notify_mapped(request);
    return GASPI_SUCCESS;
}

static gaspi_return_t post_marker(struct queue *queue, gaspi_rank_t rank,
                                  struct completion *completion)
{
    if (rank == runtime.job.rank || !queue->last_post || !queue->last_post[rank])
        return GASPI_SUCCESS;
    unsigned index = route_index(rank);
    struct lane *lane = queue->lanes[index];
    if (!lane ||
        (queue_is_idle(queue, index) && (completion->level != COMPLETE_VISIBLE ||
                                         (lane->transport->capabilities & CAN_COMPLETE_VISIBLY))))
        return GASPI_SUCCESS;
    return lane->transport->post(
        lane, &(struct request){.opcode = OPCODE_WRITE, .rank = rank, .completion = completion});
}

static ALWAYS_INLINE gaspi_return_t forward(struct queue *queue, const struct request *request)
{
    const struct remote_segment *remote = request->count ? request->transfers[0].remote
                                          : request->opcode == OPCODE_COMMAND
                                              ? request->command->remote
                                              : request->notified_remote;
    if (request_is_marker(request))
        return post_marker(queue, request->rank, request->completion);
    if (!remote || (is_for_core(request) && queue_is_idle(queue, remote->transport_index)))
        return carry_out(request);
    struct lane *lane = lane_of(queue, remote->transport_index);
    return lane ? remote->transport->post(lane, request) : GASPI_ERR_MEMALLOC;
}

gaspi_return_t queue_forward(struct queue *queue, const struct request *request)
{
    return forward(queue, request);
}

static bool has_gpu_lane(const struct queue *queue)
{
    /* Relaxed: a post that must see the lane is ordered after its first one by the program. */
    return atomic_load_explicit(&queue->lanes[GPU_INDEX], memory_order_relaxed) != NULL;
}

static ALWAYS_INLINE gaspi_return_t post(struct queue *queue, const struct request *request)
{
    /* Relaxed: it is set before a segment on a GPU can be found. */
    if (UNLIKELY(atomic_load_explicit(&runtime.knows_gpu_segments, memory_order_relaxed)) &&
        (has_gpu_lane(queue) || request_moves_gpu_memory(request)))
        return queue_post_to_gpu_lane(queue, request);
    return forward(queue, request);
}

static COLD gaspi_return_t post_annotated(struct queue *queue, const struct request *request)
{
    annotations_before_post(request);
    gaspi_return_t status = post(queue, request);
    if (status == GASPI_SUCCESS)
        annotations_after_post(request);
    return status;
}

gaspi_return_t queue_post(struct queue *queue, const struct request *request)
{
    if (UNLIKELY(sanitizer) && queue < &queues[QUEUE_MAX])
        return post_annotated(queue, request);
    return post(queue, request);
}

gaspi_return_t queue_post_marker(struct queue *queue, gaspi_rank_t rank,
                                 struct completion *completion)
{
    if (LIKELY(!has_gpu_lane(queue)))
        return post_marker(queue, rank, completion);
    return queue_post_to_gpu_lane(
        queue, &(struct request){.opcode = OPCODE_WRITE, .rank = rank, .completion = completion});
}

void queue_note_failure(struct queue *queue)
{
    if (queue >= &queues[QUEUE_MAX]) /* a plan's requests all have completions */
        return;
    queue->has_failure = true;
    queue->busy_lanes |= QUEUE_HAS_TAGS;
}

void queue_wake_waiters(struct queue *queue)
{
    futex_event_signal(&queue->wakeup);
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        if (routes.open[index]) {
            routes.open[index]->host->note_progress();
            return;
        }
    }
}

bool queue_has_posted_to_corrupt(const struct queue *queue, uint64_t since)
{
    unsigned count = peers.corrupt_count;
    for (unsigned i = 0; i < count; i++) {
        if (queue->last_post[peers.corrupt[i]] > since) {
            peer_add_state(peers.corrupt[i], PEER_CORRUPT); /* peer_mark lists before it marks */
            return true;
        }
    }
    return false;
}

void queue_progress(struct queue *queue)
{
    for (unsigned busy = queue->busy_lanes & ~QUEUE_HAS_TAGS; busy; busy &= busy - 1) {
        struct lane *lane = queue->lanes[__builtin_ctz(busy)];
        lane->transport->progress(lane, PROGRESS_COMPLETIONS);
    }
}

bool queue_hold_entries(struct queue *queue, unsigned entries)
{
    uint64_t limit = queue->limit;
    do {
        if (queue->posted + entries > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&queue->limit, &limit, limit - entries));
    queue->held += entries;
    return true;
}

void queue_release_entries(struct queue *queue, unsigned entries)
{
    unsigned held = queue->held -= entries;
    /* A gaspi_wait on the fast path may have overlapped the queue's first tagged post, and raised
     * the limit without regard to `held`. */
    uint64_t most = queue->posted + config.queue_size_max - held;
    uint64_t limit = queue->limit;
    while (limit &&
           !atomic_compare_exchange_weak(&queue->limit, &limit, smaller(limit + entries, most)))
        continue;
}

uint64_t queue_count_freed(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    uint64_t freed = queue->limit + queue->held - config.queue_size_max;
    pthread_mutex_unlock(&queue->lock);
    return freed;
}

void queue_free_posted(struct queue *queue, uint64_t posted)
{
    pthread_mutex_lock(&queue->lock);
    queue_raise_limit(queue, posted + config.queue_size_max - queue->held);
    pthread_mutex_unlock(&queue->lock);
}

/* Counting from 1 keeps the limit above 0, whatever is held. */
void queue_reset_limit(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->limit = ++queue->posted + config.queue_size_max - queue->held;
    pthread_mutex_unlock(&queue->lock);
}
