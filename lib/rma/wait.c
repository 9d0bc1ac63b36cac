#include "lib/rma/wait.h"

#include "lib/memory/annotations.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/rma/queue.h"
#include "lib/rma/send/send_lane.h"
#include "lib/rma/tags.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static void flush(struct queue *queue)
{
    struct request request = {.opcode = OPCODE_FLUSH, .completion = &queue->flush};
    for (unsigned busy = queue->busy_lanes & ~QUEUE_HAS_TAGS; busy; busy &= busy - 1) {
        struct lane *lane = queue->lanes[__builtin_ctz(busy)];
        lane->transport->post(lane, &request);
    }
}

static bool is_flushed(struct queue *queue)
{
    if (!completion_is_done(&queue->flush))
        queue_progress(queue);
    return completion_is_done(&queue->flush);
}

static void unlock_flushing(struct queue *queue)
{
    timed_mutex_unlock(&queue->flushing);
    if (queue->is_flushing_wanted && atomic_exchange(&queue->is_flushing_wanted, false))
        futex_event_signal(&queue->wakeup);
}

/* After a failure, the queue's `wakeup` is signalled when the mutex is free. */
static bool try_lock_flushing(struct queue *queue)
{
    if (timed_mutex_try(&queue->flushing))
        return true;
    queue->is_flushing_wanted = true;
    /* Pairs with the fence in timed_mutex_unlock's futex_event_signal. */
    atomic_thread_fence(memory_order_seq_cst);
    return timed_mutex_try(&queue->flushing);
}

/* Requests that other threads post meanwhile are neither held up nor waited for. */
static gaspi_return_t drain(struct queue *queue, struct waiter *waiter, bool is_purge)
{
    if (!(queue->busy_lanes & ~QUEUE_HAS_TAGS))
        return GASPI_SUCCESS;
    gaspi_return_t status = timed_mutex_lock(&queue->flushing, waiter);
    if (status != GASPI_SUCCESS)
        return status;
    waiter_refresh(waiter);
    flush(queue);
    for (const char *usual = waiter->wait_reason.format;
         status == GASPI_SUCCESS && !is_flushed(queue);) {
        if (UNLIKELY(send_lane_of(queue)) && !is_purge)
            send_lane_explain_wait(queue, usual, &waiter->wait_reason);
        status = waiter_pause(waiter, &queue->wakeup, WAIT_FOR_COMPLETION);
    }
    unlock_flushing(queue);
    return status;
}

bool queues_are_drained(bool ignores_neighbours)
{
    unsigned ignored = QUEUE_HAS_TAGS;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        ignored |= routes.open[index] && routes.open[index]->is_local ? 1U << index : 0;
    bool are_drained = true;
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        flush(queue);
        are_drained &= is_flushed(queue) || (ignores_neighbours && !(queue->busy_lanes & ~ignored));
    }
    return are_drained;
}

static gaspi_return_t complete(gaspi_queue_id_t id, gaspi_timeout_t timeout, bool reports_failure)
{
    struct queue *queue = queue_find(id);
    if (!queue)
        return refuse_queue(id);
    uint64_t freed = queue_count_freed(queue);
    uint64_t posted = queue->posted;
    struct waiter waiter = WAITER_FOR(
        timeout, reports_failure ? "gaspi_wait on queue %u" : "gaspi_queue_purge on queue %u", id);
    gaspi_return_t status = drain(queue, &waiter, !reports_failure);
    if (status != GASPI_SUCCESS)
        return status;
    tags_free_complete(queue);
    queue_free_posted(queue, posted);
    futex_event_signal(&queue->wakeup); /* for gaspi_request_wait */
    uint64_t unwaited = atomic_exchange(&queue->unwaited, 0);
    uint64_t waited = atomic_exchange(&queue->waited, posted);
    /* A failure among the entries that reap_plain has freed is reported here, unless an earlier
     * wait has covered those entries too. */
    if (unwaited)
        freed = smaller(freed, larger(unwaited, waited));
    bool has_failed = peers.corrupt_count && (atomic_exchange(&queue->has_lost_request, false) ||
                                              queue_has_posted_to_corrupt(queue, freed));
    has_failed |= UNLIKELY(queue->has_failure) && atomic_exchange(&queue->has_failure, false);
    return reports_failure && has_failed ? GASPI_ERROR : GASPI_SUCCESS;
}

static NOINLINE gaspi_return_t wait_slow(gaspi_queue_id_t id, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler("gaspi_wait");
    NOTE_CALL_OF("gaspi_wait");
    gaspi_return_t status = runtime_enter_as(sanitizer ? annotations_order_of_wait() : ORDER_ALL);
    return status ? status : runtime_leave(complete(id, timeout, true));
}

#pragma weak gaspi_wait = pgaspi_wait
gaspi_return_t pgaspi_wait(gaspi_queue_id_t id, gaspi_timeout_t timeout)
{
    struct queue *queue = queue_find(id);
    if (UNLIKELY(!queue))
        return wait_slow(id, timeout);
    uint64_t posted = queue->posted;
    if (queue->busy_lanes || peers.corrupt_count)
        return wait_slow(id, timeout);
    queue_raise_limit(queue, posted + config.queue_size_max);
    return GASPI_SUCCESS;
}

/* Requests to a lost peer end by themselves, so purging is waiting without the error. */
#pragma weak gaspi_queue_purge = pgaspi_queue_purge
gaspi_return_t pgaspi_queue_purge(gaspi_queue_id_t id, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(complete(id, timeout, false));
}

/* Frees the entries of complete plain posts, without waiting. True if none is left. A failure
 * among them is kept for gaspi_wait. */
static bool reap_plain(struct queue *queue)
{
    uint64_t freed = queue_count_freed(queue);
    if (freed >= queue->posted)
        return true;
    if (!try_lock_flushing(queue))
        return false;
    if (!queue->is_reaping) {
        queue->reaped_end = queue->posted;
        flush(queue);
    }
    bool is_over = is_flushed(queue);
    queue->is_reaping = !is_over;
    uint64_t end = queue->reaped_end;
    if (is_over) {
        queue->busy_lanes |= QUEUE_HAS_TAGS;
        atomic_compare_exchange_strong(&queue->unwaited, &(uint64_t){0}, freed);
        queue_free_posted(queue, end);
    }
    unlock_flushing(queue);
    if (is_over)
        futex_event_signal(&queue->wakeup); /* even this thread must look again */
    return is_over && end >= queue->posted;
}

static gaspi_return_t await_tags(gaspi_queue_id_t id, gaspi_number_t room, gaspi_number_t *count,
                                 gaspi_tag_t *tags, gaspi_status_t *statuses,
                                 gaspi_timeout_t timeout)
{
    if (!count || !tags || !statuses)
        return refuse_null("a result");
    if (!room)
        return REFUSAL(GASPI_ERR_INV_NUM, "there is room for 0 requests");
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_request_wait on queue %u", id);
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS) {
        struct queue *queue = queue_find(id);
        if (!queue)
            return refuse_queue(id);
        bool has_no_plain = reap_plain(queue);
        bool has_no_tagged;
        *count = tags_take(queue, room, tags, statuses, &has_no_tagged);
        if (*count || (has_no_plain && has_no_tagged))
            break;
        status = waiter_pause(&waiter, &queue->wakeup, WAIT_FOR_NIC);
    }
    return status;
}

#pragma weak gaspi_request_wait = pgaspi_request_wait
gaspi_return_t pgaspi_request_wait(gaspi_queue_id_t id, gaspi_number_t room, gaspi_number_t *count,
                                   gaspi_tag_t *tags, gaspi_status_t *statuses,
                                   gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(await_tags(id, room, count, tags, statuses, timeout));
}
