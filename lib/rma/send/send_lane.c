#include "lib/rma/send/send_lane.h"

#include <stdlib.h>

#include "lib/progress/deferred.h"
#include "lib/progress/progress_thread.h"
#include "lib/rma/send/budget.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

/* A message that follows the queue's last one more closely than this waits for others. */
#define BURST_GAP (20 * MICROSECOND)
#define PACKING_DELAY (500 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND) /* an inbox may stay full for long */

/* A signal handler may have interrupted the lock's holder, and wait for the progress thread. */
enum { MOST_NAPS = 100 };

/* Bits of `obstacle`, above those of the rank and the inbox. */
enum { OBSTACLE_IS_FULL = 1 << 24, OBSTACLE_IS_UNHANDLED = 1 << 25 };

static void on_timer(struct progress_task *task);

static struct {
    struct progress_task task;
    _Atomic bool is_prompt; /* it runs, with PACKING_DELAY at most */
    uint64_t last_start;    /* about; for the progress thread alone */
} timer = {.task.run = on_timer};

/* The queue in whose lane this thread has last left something. */
static THREAD_LOCAL struct queue *deferred_queue;

/* From here on with the lock. NULL without memory. */
static struct send_stream *get_stream(struct send_lane *lane, gaspi_rank_t rank, unsigned inbox)
{
    struct send_stream *stream = send_lane_find_stream(lane, rank, inbox);
    if (!stream && (stream = send_stream_create(lane->queue, rank, inbox))) {
        stream->next_of_rank = lane->streams[rank];
        lane->streams[rank] = stream;
    }
    return stream;
}

static void activate(struct send_lane *lane, struct send_stream *stream)
{
    if (stream->is_active)
        return;
    if (!lane->active)
        lane_set_busy(&lane->lane);
    stream->is_active = true;
    stream->next_active = lane->active;
    lane->active = stream;
}

static unsigned obstacle_in(const struct send_stream *stream)
{
    unsigned kind = send_stream_is_blocked(stream)           ? OBSTACLE_IS_FULL
                    : stream->handled < stream->wait_handled ? OBSTACLE_IS_UNHANDLED
                                                             : 0;
    return kind ? kind | stream->inbox << 16 | stream->rank : 0;
}

/* Whether it has an open packet that gaspi_wait or a completion waits for. */
static bool is_awaited(const struct send_stream *stream)
{
    return stream->wait_left > stream->closed_end || stream->until_left.first;
}

/* Returns whether a stream has got anywhere. */
static bool advance_once(struct send_lane *lane, bool sends_open)
{
    bool has_moved = false;
    bool is_flushed = true;
    unsigned obstacle = 0;
    for (struct send_stream **next = &lane->active, *stream; (stream = *next);) {
        has_moved |= send_stream_advance(stream, sends_open || is_awaited(stream));
        if (send_stream_is_idle(stream)) {
            stream->is_active = false;
            *next = stream->next_active;
            continue;
        }
        if (stream->left < stream->wait_left || stream->released < stream->wait_handled) {
            is_flushed = false;
            obstacle = obstacle ? obstacle : obstacle_in(stream);
        }
        next = &stream->next_active;
    }
    /* Relaxed: the value is only shown. */
    atomic_store_explicit(&lane->obstacle, obstacle, memory_order_relaxed);
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    return has_moved;
}

static bool advance(struct send_lane *lane, bool sends_open)
{
    if (!lane->active)
        return false;
    bool has_moved = advance_once(lane, sends_open);
    /* One stream's receipt may have freed the count of a flush in another. */
    if (has_moved && lane->active)
        advance_once(lane, sends_open);
    if (!lane->active)
        lane_set_idle(&lane->lane);
    if (has_moved) {
        lane->last_push = clock_now();
        queue_wake_waiters(lane->queue);
    }
    return has_moved;
}

/* From here on without the lock. */
static bool lock_and_advance(struct send_lane *lane, bool sends_open, size_t most_naps)
{
    if (!spinlock_lock(&lane->lock, most_naps))
        return false;
    bool has_moved = advance(lane, sends_open);
    spinlock_unlock(&lane->lock);
    return has_moved;
}

static bool is_busy(const struct queue *queue)
{
    return !queue_is_idle(queue, SEND_INDEX);
}

/* Sends the open packets too. The transports release markers only when they are asked to. */
static bool push(struct queue *queue)
{
    bool has_moved = lock_and_advance(send_lane_of(queue), true, 0);
    if (is_busy(queue))
        queue_progress(queue);
    return has_moved;
}

static void on_timer(struct progress_task *task)
{
    bool is_lively = atomic_exchange(&timer.is_prompt, false);
    bool is_needed = false;
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        is_lively |= is_busy(queue) && push(queue);
        is_needed |= is_busy(queue);
    }
    uint64_t now = clock_now();
    if (is_lively)
        timer.last_start = now;
    if (is_needed)
        progress_schedule(task,
                          smaller(PACKING_DELAY + (now - timer.last_start) / 8, LONGEST_PAUSE));
}

static void push_deferred(void)
{
    if (!is_busy(deferred_queue))
        return;
    push(deferred_queue);
    if (is_busy(deferred_queue))
        deferred_work = push_deferred;
}

static void push_all(void)
{
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++)
        if (is_busy(queue) && queue != deferred_queue)
            push(queue);
    push_deferred();
}

/* After a post: sees that what is left goes on with no further call. */
static void cover(struct queue *queue)
{
    if (!is_busy(queue))
        return;
    bool has_other = deferred_work && (deferred_work == push_all || deferred_queue != queue);
    deferred_work = has_other ? push_all : push_deferred;
    deferred_queue = queue;
    /* on_timer sees the lane busy, or this thread sees the flag cleared. Pairs with the exchange
     * there. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!timer.is_prompt && !atomic_exchange(&timer.is_prompt, true))
        progress_schedule(&timer.task, PACKING_DELAY);
}

static gaspi_return_t post_flush(struct lane *base, const struct request *request)
{
    struct send_lane *lane = CONTAINER_OF(base, struct send_lane, lane);
    bool is_leaving = runtime_is_leaving();
    if (!spinlock_lock(&lane->lock, is_leaving ? MOST_NAPS : SIZE_MAX))
        return GASPI_SUCCESS;
    for (struct send_stream *stream = lane->active; stream; stream = stream->next_active) {
        /* A rank that leaves waits for no handler, which may never run. */
        stream->wait_left =
            is_leaving && stream->inbox == COUNTS_ONLY ? stream->sent : send_stream_end(stream);
        stream->wait_handled = is_leaving ? 0 : stream->flushed;
    }
    if (lane->active)
        completion_hold_once(&lane->flush, request->completion);
    advance(lane, true);
    spinlock_unlock(&lane->lock);
    return GASPI_SUCCESS;
}

/* A waiter may go to sleep after this, so it does not leave the work to the lock's holder. */
static bool make_progress(struct lane *base, enum progress_kind kind)
{
    (void)kind;
    lock_and_advance(CONTAINER_OF(base, struct send_lane, lane), false, MOST_NAPS);
    return false;
}

static struct send_lane *open_lane(struct queue *queue)
{
    /* The queue uses these two operations of any lane. */
    static struct transport operations = {.post = post_flush, .progress = make_progress};
    struct send_lane *lane = send_lane_of(queue);
    if (lane || !(lane = calloc(1, sizeof *lane + runtime.job.rank_count * sizeof *lane->streams)))
        return lane;
    lane->queue = queue;
    lane->lane = (struct lane){
        .transport = &operations, .busy_lanes = &queue->busy_lanes, .bit = 1U << SEND_INDEX};
    if (!atomic_compare_exchange_strong(&queue->lanes[SEND_INDEX], &(struct lane *){NULL},
                                        &lane->lane))
        free(lane);
    waiters_receive_messages(); /* for the receipts */
    return send_lane_of(queue);
}

/* Returns its body. */
static char *add_count(struct send_stream *stream, const struct command_intent *intent)
{
    struct count_body body = {intent->counted_generation, intent->value};
    struct packet_record head = {sizeof body, (uint16_t)intent->id, intent->counted_segment, true};
    return memcpy(send_stream_add(stream, head), &body, sizeof body);
}

/* With the lock. All of the message, or none. */
static bool add_message(struct send_stream *stream, const struct command *command,
                        struct completion *completion)
{
    size_t size = shape_bytes(&command->shape);
    size_t bytes =
        record_span(size) + (command->intent.value ? record_span(sizeof(struct count_body)) : 0);
    if (!send_stream_reserve(stream, bytes) ||
        (completion &&
         !send_stream_await_leaving(stream, send_stream_end(stream) + bytes, completion)))
        return false;
    struct place body = place_packed(
        send_stream_add(stream, (struct packet_record){.size = (uint32_t)size}), &command->shape);
    if (size)
        shape_copy(&command->shape, &body, &command->source);
    if (command->intent.value)
        add_count(stream, &command->intent);
    return true;
}

gaspi_return_t send_lane_post(struct queue *queue, gaspi_rank_t rank, unsigned inbox,
                              const struct command *command, struct completion *completion)
{
    struct send_lane *lane = open_lane(queue);
    if (!lane)
        return GASPI_ERR_MEMALLOC;
    spinlock_lock(&lane->lock, SIZE_MAX);
    struct send_stream *stream = get_stream(lane, rank, inbox);
    bool is_alone = !lane->active && clock_now() - lane->last_push > BURST_GAP;
    bool is_added = stream && add_message(stream, command, completion);
    if (stream)
        activate(lane, stream);
    if (is_added && is_alone)
        advance(lane, true);
    else if (is_added && stream->closed.first && send_stream_advance(stream, false))
        queue_wake_waiters(queue);
    spinlock_unlock(&lane->lock);
    cover(queue);
    return is_added ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

static bool has_unhandled(const struct send_stream *stream, uint64_t spared_inboxes)
{
    return stream->inbox != COUNTS_ONLY && !(spared_inboxes >> stream->inbox & 1) &&
           stream->handled < send_stream_end(stream);
}

/* With the lock. */
static bool await_rank(struct send_lane *lane, gaspi_rank_t rank, uint64_t spared_inboxes,
                       struct completion *completion)
{
    for (struct send_stream *stream = lane->streams[rank]; stream; stream = stream->next_of_rank) {
        if (!has_unhandled(stream, spared_inboxes))
            continue;
        activate(lane, stream);
        if (!send_stream_await_handlers(stream, completion))
            return false;
    }
    return true;
}

/* With the lock. The count has a packet of its own, which waits here for the receipts. */
static bool count_after_handlers(struct send_lane *lane, gaspi_rank_t rank, uint64_t spared_inboxes,
                                 const struct command_intent *intent, struct completion *completion)
{
    size_t bytes = record_span(sizeof(struct count_body));
    struct send_stream *counts = get_stream(lane, rank, COUNTS_ONLY);
    if (!counts || !send_stream_reserve(counts, bytes))
        return false;
    activate(lane, counts);
    struct outgoing_packet *packet = counts->open;
    char *body = add_count(counts, intent);
    bool is_added = await_rank(lane, rank, spared_inboxes, &packet->awaited) &&
                    send_stream_await_handlers(counts, completion);
    if (!is_added)
        memset(body, 0, sizeof(struct count_body)); /* it then adds nothing */
    send_stream_close_packet(counts);
    return is_added;
}

gaspi_return_t send_lane_await_handlers(struct queue *queue, gaspi_rank_t rank,
                                        uint64_t spared_inboxes,
                                        const struct command_intent *intent,
                                        struct completion *completion, bool *has_counted)
{
    struct send_lane *lane = send_lane_of(queue);
    if (!lane || !lane->streams[rank])
        return GASPI_SUCCESS;
    spinlock_lock(&lane->lock, SIZE_MAX);
    for (struct send_stream *stream = lane->streams[rank]; stream; stream = stream->next_of_rank)
        *has_counted |= intent->value && has_unhandled(stream, spared_inboxes);
    bool is_posted = *has_counted
                         ? count_after_handlers(lane, rank, spared_inboxes, intent, completion)
                         : await_rank(lane, rank, spared_inboxes, completion);
    /* An earlier flush's count is one of the requests that this one covers. */
    struct send_stream *counts = send_lane_find_stream(lane, rank, COUNTS_ONLY);
    if (is_posted && !*has_counted && !spared_inboxes && counts &&
        counts->handled < send_stream_end(counts)) {
        activate(lane, counts);
        is_posted = send_stream_await_handlers(counts, completion);
    }
    for (struct send_stream *stream = lane->streams[rank]; stream; stream = stream->next_of_rank)
        if (stream->is_active && send_stream_advance(stream, true))
            queue_wake_waiters(queue);
    spinlock_unlock(&lane->lock);
    cover(queue);
    return is_posted ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

void send_lane_explain_wait(const struct queue *queue, const char *usual,
                            struct wait_reason *reason)
{
    const struct send_lane *lane = send_lane_of(queue);
    unsigned obstacle = lane ? lane->obstacle : 0;
    reason->format = obstacle & OBSTACLE_IS_FULL
                         ? "gaspi_wait on queue %u, for room in inbox %u of rank %u"
                     : obstacle ? "gaspi_wait on queue %u, for the handler of inbox %u of rank %u"
                                : usual;
    reason->numbers[1] = obstacle >> 16 & 0xff;
    reason->numbers[2] = obstacle & 0xffff;
}

/* It may run under a transport's lock, or under the lane's, so it leaves the sending to others. */
static void on_receipt(const struct message *message)
{
    unsigned id = packet_queue(&message->head);
    struct send_lane *lane = id < LANE_COUNT ? send_lane_of(&queues[id]) : NULL;
    struct send_stream *stream =
        lane ? send_lane_find_stream(lane, message->sender, packet_inbox(&message->head)) : NULL;
    if (!stream)
        return;
    /* Two threads of the target may send receipts out of order. */
    uint64_t known = stream->handled;
    while (known < message->head.subject &&
           !atomic_compare_exchange_weak(&stream->handled, &known, message->head.subject))
        continue;
    if (stream->has_stalled && atomic_exchange(&stream->has_stalled, false)) {
        futex_event_signal(&lane->queue->wakeup);
        progress_request(&timer.task);
    }
}

void send_lanes_open(void)
{
    message_register(MESSAGE_RECEIPT, on_receipt);
}

static void close_lane(struct send_lane *lane)
{
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        /* The stream of counts comes last, since the others hold completions in its packets. */
        struct send_stream *counts = send_lane_find_stream(lane, rank, COUNTS_ONLY);
        for (struct send_stream *stream = lane->streams[rank], *next; stream; stream = next) {
            next = stream->next_of_rank;
            if (stream != counts)
                send_stream_destroy(stream);
        }
        if (counts)
            send_stream_destroy(counts);
    }
    free(lane);
}

void send_lanes_close(void)
{
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        if (send_lane_of(queue))
            close_lane(send_lane_of(queue));
        queue->lanes[SEND_INDEX] = NULL;
    }
    timer.is_prompt = false;
    budget_close();
}
