#include "transports/shm/shm_lane.h"

#include <stdlib.h>

#include "common/clock.h"
#include "lib/progress/waiter.h"
#include "transports/shm/claim.h"
#include "transports/shm/shm_remote.h"
#include "transports/stream/stream.h"

/* How long a post waits for the target to end a piece. That may be stopped. */
#define POST_PATIENCE (50 * MICROSECOND)

enum { WAKING_BYTES = 2 << 20 };

static struct shm_lane *_Atomic lanes[LANE_COUNT];

static struct shm_lane *shm_lane_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct shm_lane, lane);
}

struct lane *shm_lane_open(const struct lane *initial)
{
    struct shm_lane *lane = aligned_alloc(CACHE_LINE, sizeof *lane);
    if (!lane)
        return NULL;
    *lane = (struct shm_lane){.lane = *initial};
    struct lane inner = *initial;
    inner.busy_lanes = &lane->is_stream_busy;
    inner.bit = 1;
    if (!(lane->stream_lane = stream_open_lane(&inner))) {
        free(lane);
        return NULL;
    }
    lanes[initial->queue] = lane;
    return &lane->lane;
}

/* With the lock, after any change: lets go of empty queues, and tells the core what is complete. */
static void settle(struct shm_lane *lane)
{
    bool is_flushed = true;
    for (struct write_queue **next = &lane->active, *queue; (queue = *next);) {
        is_flushed &= queue->completed >= queue->flush_mark;
        if (queue->requests.first) {
            next = &queue->next_active;
            continue;
        }
        *next = queue->next_active;
        /* Pairs with the exchange in take_queue, and with the load in shm_lane_post. */
        atomic_store_explicit(&queue->lane, NULL, memory_order_release);
    }
    if (is_flushed && lane->flush && lane->is_stream_busy)
        stream_post(lane->stream_lane,
                    &(struct request){.opcode = OPCODE_FLUSH, .completion = lane->flush});
    bool is_busy = lane->active || lane->is_stream_busy;
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    if (is_busy && !lane->is_busy)
        lane_set_busy(&lane->lane);
    else if (!is_busy && lane->is_busy)
        lane_set_idle(&lane->lane);
    lane->is_busy = is_busy;
}

static void wake_waiters(const struct shm_lane *lane)
{
    futex_event_signal(lane->lane.wakeup);
    lane->lane.transport->host->note_progress();
}

/* A claim of small writes counts no pieces. */
static bool is_target_at_large_write(const struct write_queue *queue)
{
    uint64_t head = queue->producer.ring->head;
    return (head & HEAD_TARGET_COPIES) && (uint32_t)head != HEAD_TARGET_COPIES;
}

/* A post goes on until the target has taken the work over, so that a request to a target which does
 * not wait is complete when the post returns. */
static void drive(struct write_queue *queue)
{
    uint64_t added = queue->added;
    for (uint64_t since = 0;
         queue->completed < added && (queue->unpublished || !is_target_at_large_write(queue));) {
        if (write_queue_advance(queue, URGENCY_POST)) {
            since = 0;
            continue;
        }
        uint64_t now = clock_now();
        if (queue->is_copying || (since && now - since > POST_PATIENCE))
            break;
        since = since ? since : now;
    }
}

/* With the lock. False if another lane has the queue. */
static bool take_queue(struct shm_lane *lane, struct write_queue *queue)
{
    struct shm_lane *owner = queue->lane;
    if (owner || !atomic_compare_exchange_strong(&queue->lane, &owner, lane))
        return owner == lane;
    queue->next_active = lane->active;
    lane->active = queue;
    /* Before the record, behind whose store an atomic instruction would stall. */
    if (!lane->is_busy)
        lane_set_busy(&lane->lane);
    lane->is_busy = true;
    return true;
}

/* QUEUE_FULL if another lane has the queue. */
static gaspi_return_t defer(struct shm_lane *lane, struct write_queue *queue,
                            const struct request *request)
{
    struct command *command = NULL;
    if (request->opcode == OPCODE_COMMAND && !(command = command_keep(request->command)))
        return GASPI_ERR_MEMALLOC;
    spinlock_lock(&lane->lock, SIZE_MAX);
    gaspi_return_t status = !write_queue_reserve(lane, request) ? GASPI_ERR_MEMALLOC
                            : take_queue(lane, queue)           ? GASPI_SUCCESS
                                                                : GASPI_QUEUE_FULL;
    bool is_driven = status == GASPI_SUCCESS && write_queue_add(queue, request, command);
    if (is_driven) {
        drive(queue);
        settle(lane);
    }
    spinlock_unlock(&lane->lock);
    if (status != GASPI_SUCCESS)
        free(command);
    if (is_driven)
        wake_waiters(lane); /* for earlier requests that it has completed */
    return status;
}

static bool is_large(const struct request *request)
{
    for (unsigned i = 0; i < request->count; i++)
        if (transfer_is_large(request->transfers[i].size))
            return true;
    return false;
}

/* The ring saves a small write its system call, and halves the time of a large one. */
static bool gains_from_ring(const struct request *request)
{
    return request->opcode == OPCODE_WRITE && request->count &&
           ((!request->transfers->remote->data && request->transfers->size <= SMALL_WRITE_MAX) ||
            is_large(request));
}

/* A target that sleeps in a wait for that segment has a CPU to spare, and wakes in time to help. */
static void wake_sleeping_target(struct ring_area *area, const struct transfer *transfer)
{
    struct notifications *notifications = transfer->remote->notifications;
    if (transfer->size >= WAKING_BYTES && !area->is_polled && notifications &&
        futex_event_is_armed(&notifications->wakeup) && waiters_have_own_cpus()) {
        area->is_polled = true;
        futex_event_wake(&notifications->wakeup);
    }
}

gaspi_return_t shm_lane_post(struct lane *base, const struct request *request,
                             struct outbound **outbound)
{
    struct shm_lane *lane = shm_lane_of(base);
    struct link *link = link_to(base->transport->instance, request->rank);
    if (!link)
        return GASPI_ERR_MEMALLOC;
    struct outbound *rings = link->outbound;
    /* Before the stream is looked at, to which the queue may have passed requests on. */
    bool is_behind = rings && rings->writes.lane == lane;
    bool uses_stream = shm_lane_must_use_stream(lane, link);
    bool wants_ring = !is_behind && !uses_stream && gains_from_ring(request);
    if (wants_ring && rings)
        wake_sleeping_target(rings->area, request->transfers);
    if (is_behind || (wants_ring && rings && write_queue_is_promising(&rings->writes))) {
        gaspi_return_t status = defer(lane, &rings->writes, request);
        *outbound = rings;
        if (status != GASPI_QUEUE_FULL)
            return status;
        uses_stream = shm_lane_must_use_stream(lane, link);
    } else if (wants_ring && !rings) {
        outbound_note_demand(link, is_large(request));
    }
    struct request rest = *request;
    if (!uses_stream && shm_copy_request(&rest))
        return GASPI_SUCCESS;
    spinlock_lock(&lane->lock, SIZE_MAX);
    gaspi_return_t status = stream_post(lane->stream_lane, &rest);
    settle(lane);
    spinlock_unlock(&lane->lock);
    return status;
}

void shm_lane_flush(struct lane *base, struct completion *completion)
{
    struct shm_lane *lane = shm_lane_of(base);
    spinlock_lock(&lane->lock, SIZE_MAX);
    for (struct write_queue *queue = lane->active; queue; queue = queue->next_active)
        queue->flush_mark = queue->added;
    completion_hold_once(&lane->flush, completion);
    settle(lane);
    spinlock_unlock(&lane->lock);
}

void shm_lane_progress(struct lane *base)
{
    struct shm_lane *lane = shm_lane_of(base);
    spinlock_lock(&lane->lock, SIZE_MAX);
    bool has_changed = false;
    /* Not along `active`, which may change during a copy. */
    OUTBOUNDS_FOR_EACH (outbound)
        if (outbound->writes.lane == lane)
            has_changed |= write_queue_advance(&outbound->writes, URGENCY_WAIT);
    if (lane->is_stream_busy)
        stream_progress(lane->stream_lane, PROGRESS_COMPLETIONS);
    settle(lane);
    spinlock_unlock(&lane->lock);
    if (has_changed)
        wake_waiters(lane);
}

bool shm_lanes_advance(struct write_queue *queue, enum urgency urgency)
{
    struct shm_lane *lane = queue->lane;
    if (!lane || !spinlock_try(&lane->lock))
        return false;
    bool has_changed = queue->lane == lane &&
                       (urgency != URGENCY_OVERDUE || !is_target_at_large_write(queue) ||
                        queue->link->state == LINK_LOST) &&
                       write_queue_advance(queue, urgency);
    if (has_changed)
        settle(lane);
    spinlock_unlock(&lane->lock);
    if (has_changed)
        wake_waiters(lane);
    return has_changed;
}

bool shm_lanes_need_region(const struct region *region)
{
    bool is_needed = false;
    for (size_t index = 0; index < LANE_COUNT && !is_needed; index++) {
        struct shm_lane *lane = lanes[index];
        if (!lane)
            continue;
        if (!spinlock_lock(&lane->lock, 0))
            return true;
        for (const struct write_queue *queue = lane->active; queue; queue = queue->next_active)
            is_needed |= write_queue_needs_region(queue, region);
        spinlock_unlock(&lane->lock);
    }
    return is_needed;
}

void shm_lanes_close(void)
{
    for (size_t index = 0; index < LANE_COUNT; index++) {
        struct shm_lane *lane = atomic_exchange(&lanes[index], NULL);
        if (!lane)
            continue;
        for (struct write_queue *queue = lane->active; queue; queue = queue->next_active)
            write_queue_clear(queue);
        while (lane->spare.first)
            free(list_take(&lane->spare));
        free(lane);
    }
}
