#include "transports/shm/write_queue.h"

#include <stdlib.h>

#include "common/clock.h"
#include "lib/util/remote_access.h"
#include "transports/shm/claim.h"
#include "transports/shm/shm_remote.h"
#include "transports/stream/stream.h"

/* How long a small write may lie in the ring while the sender waits: a few copies by the kernel. */
#define PATIENCE (3 * MICROSECOND)

enum { STEP_BYTES = 1 << 20 }; /* so that one step holds up no thread for long */
enum { LOOKS_PER_CLOCK = 8, BYPASSES_AFTER_MISS = 256, SPARE_MAX = 4 * RING_SLOTS };

/* One transfer of a request, or none. The last has the notification and the completion. */
struct deferred {
    struct list_node node;
    struct request request;
    struct transfer transfer;
};

static struct deferred *deferred_of(struct list_node *node)
{
    return LIST_ITEM(node, struct deferred, node);
}

static bool is_small(const struct deferred *deferred)
{
    return deferred->transfer.size <= SMALL_WRITE_MAX;
}

bool shm_lane_must_use_stream(struct shm_lane *lane, const struct link *link)
{
    return link->state == LINK_LOST ||
           (lane->is_stream_busy && stream_is_pending(lane->stream_lane, link->entry.rank));
}

bool write_queue_is_promising(struct write_queue *queue)
{
    /* Relaxed: hints, for which a lost update does no harm. */
    unsigned bypasses = atomic_load_explicit(&queue->bypasses, memory_order_relaxed);
    if (bypasses)
        atomic_store_explicit(&queue->bypasses, bypasses - 1, memory_order_relaxed);
    return !bypasses && atomic_load_explicit(&queue->area->is_polled, memory_order_relaxed);
}

bool write_queue_reserve(struct shm_lane *lane, const struct request *request)
{
    for (; lane->spare_count < larger(request->count, 1); lane->spare_count++) {
        struct deferred *deferred = malloc(sizeof *deferred);
        if (!deferred)
            return false;
        list_append(&lane->spare, &deferred->node);
    }
    return true;
}

/* Calls `act` for each remote segment that the request names. */
static void visit_remotes(const struct deferred *deferred, void (*act)(struct remote_segment *))
{
    struct remote_segment *notified = deferred->request.notified_remote;
    if (notified && notified != deferred->transfer.remote)
        act(notified);
    if (deferred->transfer.remote)
        act(deferred->transfer.remote);
    if (deferred->request.command)
        act(deferred->request.command->remote);
}

static void hold_remote(struct remote_segment *remote)
{
    shm_remote_of(remote)->references++;
}

static void complete_oldest(struct write_queue *queue, gaspi_return_t status)
{
    struct shm_lane *lane = queue->lane;
    struct deferred *oldest = deferred_of(list_take(&queue->requests));
    if (queue->unpublished == &oldest->node)
        queue->unpublished = queue->requests.first;
    queue->completed++;
    queue->stalled_since = queue->stalled_looks = 0;
    visit_remotes(oldest, shm_detach);
    free((void *)oldest->request.command);
    if (oldest->request.completion)
        completion_release(oldest->request.completion, status);
    if (lane->spare_count >= SPARE_MAX) {
        free(oldest);
        return;
    }
    list_append(&lane->spare, &oldest->node);
    lane->spare_count++;
}

/* The sender must be able to end a large write alone, and the target a small one. */
static bool publish(struct write_queue *queue, const struct deferred *deferred)
{
    const struct request *request = &deferred->request;
    const struct transfer *transfer = &deferred->transfer;
    if (request->opcode != OPCODE_WRITE)
        return false;
    struct frame frame = frame_for_write(request, 0);
    if (is_small(deferred))
        return ring_publish(&queue->producer, &frame, sizeof frame,
                            frame.size ? transfer->local->data + transfer->local_offset : NULL,
                            frame.size);
    struct write_source source = {transfer->local->descriptor, transfer->local_offset};
    return shm_remote_is_within_reach(transfer->remote) &&
           (!request->notified_remote || request->notified_remote->notifications) &&
           ring_publish(&queue->producer, &frame, sizeof frame, &source, sizeof source);
}

static bool publish_next(struct write_queue *queue)
{
    const struct list_node *first = queue->unpublished;
    bool is_carried_out = queue->is_copying && first == queue->requests.first;
    if (!first || is_carried_out || queue->bypasses || !queue->area->is_polled ||
        shm_lane_must_use_stream(queue->lane, queue->link))
        return false;
    remote_access_begin(); /* the sources were the program's before the post */
    while (queue->unpublished && publish(queue, deferred_of(queue->unpublished)))
        queue->unpublished = queue->unpublished->next;
    remote_access_end();
    return queue->unpublished != first;
}

bool write_queue_add(struct write_queue *queue, const struct request *request,
                     struct command *command)
{
    struct shm_lane *lane = queue->lane;
    bool has_large = false;
    for (unsigned i = 0; i < larger(request->count, 1); i++) {
        struct deferred *deferred = deferred_of(list_take(&lane->spare));
        lane->spare_count--;
        deferred->transfer = request->count ? request->transfers[i] : (struct transfer){0};
        deferred->request = i + 1 >= request->count ? *request
                                                    : (struct request){.opcode = request->opcode,
                                                                       .rank = request->rank};
        deferred->request.count = request->count != 0;
        deferred->request.transfers = &deferred->transfer;
        deferred->request.command = command;
        visit_remotes(deferred, hold_remote);
        has_large |= !is_small(deferred);
        list_append(&queue->requests, &deferred->node);
        if (!queue->unpublished)
            queue->unpublished = &deferred->node;
        queue->added++;
    }
    if (request->completion)
        completion_hold(request->completion);
    publish_next(queue);
    return has_large || queue->unpublished;
}

static bool complete_finished(struct write_queue *queue, uint64_t head)
{
    struct ring_producer *producer = &queue->producer;
    size_t count = smaller(head_index(head) - producer->finished, ring_count_unfinished(producer));
    ring_note_finished(producer, producer->finished + (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        complete_oldest(queue, GASPI_SUCCESS);
    return count != 0;
}

/* Other threads go on posting while this one copies, and a shutdown can pass an interrupted copy.
 */
static void begin_copy(struct write_queue *queue)
{
    queue->is_copying = true;
    spinlock_unlock(&queue->lane->lock);
    remote_access_begin();
}

static void end_copy(struct write_queue *queue)
{
    remote_access_end();
    spinlock_lock(&queue->lane->lock, SIZE_MAX);
    queue->is_copying = false;
}

/* With an empty ring. False if it must be tried again for lack of memory. */
static bool carry_out_oldest(struct write_queue *queue)
{
    struct deferred *oldest = deferred_of(queue->requests.first);
    struct transfer *transfer = &oldest->transfer;
    struct transfer part = *transfer;
    part.size = STEP_BYTES;
    struct request rest = oldest->request;
    bool may_copy = !shm_lane_must_use_stream(queue->lane, queue->link);
    begin_copy(queue);
    bool has_rest = may_copy && transfer->size > 2 * part.size && shm_copy(rest.opcode, &part);
    bool is_done = may_copy && !has_rest && shm_copy_request(&rest);
    end_copy(queue);
    if (has_rest) {
        transfer->local_offset += part.size;
        transfer->remote_offset += part.size;
        transfer->size -= part.size;
        return true;
    }
    if (!is_done && stream_post(queue->lane->stream_lane, &rest) != GASPI_SUCCESS)
        return false;
    write_queue_is_promising(queue);
    complete_oldest(queue, GASPI_SUCCESS);
    return true;
}

/* Takes all unfinished records out of the ring. False while a target that is not lost has a claim.
 */
static bool recall(struct write_queue *queue, bool is_miss)
{
    struct ring_producer *producer = &queue->producer;
    uint64_t head = atomic_fetch_or(&producer->ring->head, HEAD_RECALLED);
    if ((head & HEAD_TARGET_COPIES) && queue->link->state != LINK_LOST)
        return false;
    complete_finished(queue, head);
    queue->bypasses = ring_count_unfinished(producer) + (is_miss ? BYPASSES_AFTER_MISS : 0);
    queue->unpublished = queue->requests.first;
    ring_note_finished(producer, producer->published);
    producer->ring->head = head_at(producer->published);
    return true;
}

static bool push_range(void *context, size_t offset, size_t size)
{
    struct transfer range = *(const struct transfer *)context;
    range.local_offset += offset;
    range.remote_offset += offset;
    range.size = size;
    return shm_copy(OPCODE_WRITE, &range);
}

static bool copy_piece(struct write_queue *queue, uint64_t head, enum urgency urgency)
{
    struct deferred *oldest = deferred_of(queue->requests.first);
    struct ring *ring = queue->producer.ring;
    begin_copy(queue);
    enum claim_result result = claim_piece(ring, head, PARTY_SENDER, urgency == URGENCY_POST,
                                           oldest->transfer.size, push_range, &oldest->transfer);
    if (result == CLAIM_WHOLE) {
        request_notify_mapped(&oldest->request);
        claim_finish(ring, 1, false);
    }
    end_copy(queue);
    uint64_t later = ring->head;
    complete_finished(queue, later);
    return later != head;
}

static bool has_lost_patience(struct write_queue *queue)
{
    if (++queue->stalled_looks % LOOKS_PER_CLOCK)
        return false;
    uint64_t now = clock_now();
    if (!queue->stalled_since)
        queue->stalled_since = now;
    return now - queue->stalled_since > PATIENCE;
}

/* True if the target has applied the oldest write, which is a small one in the ring. */
static bool await_small(struct write_queue *queue)
{
    /* Pairs with the store in apply_small_writes. */
    uint32_t applied = atomic_load_explicit(&queue->area->applied, memory_order_acquire);
    return applied - queue->producer.finished <= ring_count_unfinished(&queue->producer) &&
           complete_finished(queue, head_at(applied));
}

static bool is_oldest_in_ring(const struct write_queue *queue, bool small)
{
    return ring_count_unfinished(&queue->producer) &&
           is_small(deferred_of(queue->requests.first)) == small;
}

bool write_queue_advance(struct write_queue *queue, enum urgency urgency)
{
    if (queue->is_copying)
        return false;
    bool is_late = is_oldest_in_ring(queue, true);
    if (is_late && await_small(queue))
        return true;
    if (is_late && urgency != URGENCY_OVERDUE && !has_lost_patience(queue))
        return false;
    uint64_t head = queue->producer.ring->head;
    if (complete_finished(queue, head))
        return true;
    if ((head & HEAD_RECALLED) || queue->link->state == LINK_LOST) {
        if (ring_count_unfinished(&queue->producer) || (head & HEAD_RECALLED))
            return recall(queue, true);
    } else if (is_late && !(head & HEAD_TARGET_COPIES)) {
        queue->area->is_polled = false;
        return recall(queue, urgency == URGENCY_OVERDUE);
    }
    bool has_published = publish_next(queue);
    if (is_oldest_in_ring(queue, false))
        return copy_piece(queue, head, urgency) || has_published;
    return has_published || (queue->requests.first && !ring_count_unfinished(&queue->producer) &&
                             carry_out_oldest(queue));
}

bool write_queue_needs_region(const struct write_queue *queue, const struct region *region)
{
    LIST_FOR_EACH (deferred, &queue->requests, struct deferred, node)
        if (request_uses_region(&deferred->request, region))
            return true;
    return false;
}

void write_queue_clear(struct write_queue *queue)
{
    while (queue->requests.first)
        complete_oldest(queue, GASPI_ERR_NOINIT);
}
