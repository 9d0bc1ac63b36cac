/* The calls that bring event queues, watches, tags and the event monitor together. */
#include "lib/events/eq.h"
#include "lib/events/monitor.h"
#include "lib/events/watch.h"
#include "lib/rma/request/follower.h"
#include "lib/rma/tags.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static gaspi_return_t delete_queue(gaspix_eq_t handle)
{
    gaspi_return_t status = eq_delete(handle);
    if (status == GASPI_SUCCESS)
        watches_cancel(handle, NULL);
    return status;
}

gaspi_return_t gaspix_eq_delete(gaspix_eq_t handle)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(delete_queue(handle));
}

static gaspi_return_t cancel(gaspix_eq_t handle, gaspi_tag_t tag)
{
    if (!eq_exists(handle))
        return refuse_event_queue(handle);
    watches_cancel(handle, &tag);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspix_eq_cancel(gaspix_eq_t handle, gaspi_tag_t tag)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(cancel(handle, tag));
}

static void stop_sleeping(void *unused)
{
    (void)unused;
    eq_sleepers--;
}

static gaspi_return_t await(gaspix_eq_t handle, gaspi_number_t room, gaspix_event_t *events,
                            gaspi_number_t *count, gaspi_timeout_t timeout)
{
    if (!events || !count)
        return refuse_null("a result");
    if (!room)
        return REFUSAL(GASPI_ERR_INV_NUM, "there is room for 0 events");
    struct eq *eq = eq_find(handle);
    if (!eq)
        return refuse_event_queue(handle);
    struct waiter waiter = WAITER_FOR(timeout, "gaspix_eq_wait", 0);
    gaspi_return_t status = GASPI_SUCCESS;
    bool is_sleeper = false;
    struct event_batch batch = {.eq = handle, .events = events, .room = room};
    while (status == GASPI_SUCCESS) {
        if (waiter.will_sleep && !is_sleeper) {
            is_sleeper = true;
            eq_sleepers++;
            monitor_poll();
        }
        if (waiter_should_check(&waiter))
            runtime_test_cancel(is_sleeper ? stop_sleeping : NULL, NULL);
        followers_poll();
        tags_reap();
        if (eq->has_events)
            batch.count = eq_take(handle, room, events);
        watches_poll(&batch, false);
        if (batch.count)
            break;
        if (eq->handle != handle)
            status = GASPI_ERR_INV_QUEUE;
        else if (timeout == GASPI_TEST && !watches_are_pending() && !tags_are_pending())
            status = GASPI_TIMEOUT;
        else
            status = waiter_pause(&waiter, &eq->wakeup, 0);
    }
    *count = batch.count;
    if (is_sleeper)
        eq_sleepers--;
    return status;
}

gaspi_return_t gaspix_eq_wait(gaspix_eq_t handle, gaspi_number_t room, gaspix_event_t *events,
                              gaspi_number_t *count, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast_as(ORDER_AFTER_ALL);
    return status ? status : runtime_leave_fast(await(handle, room, events, count, timeout));
}

gaspi_return_t gaspix_eq_arm(gaspix_eq_t handle, int *descriptor)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    if (status != GASPI_SUCCESS)
        return status;
    status = eq_arm(handle, descriptor);
    if (status == GASPI_SUCCESS) {
        monitor_poll();
        waiters_hand_back();
    }
    return runtime_leave(status);
}

gaspi_return_t gaspix_notify_watch(gaspi_segment_id_t segment, gaspi_notification_id_t first,
                                   gaspi_number_t count, gaspi_notification_t *values,
                                   gaspi_rank_t sender, gaspix_eq_t eq, gaspi_tag_t tag)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    if (status != GASPI_SUCCESS)
        return status;
    status = watches_add(segment, first, count, values, sender, eq, tag);
    monitor_start_timer();
    return runtime_leave(status);
}

static gaspi_return_t bind_to(gaspi_queue_id_t id, gaspix_eq_t eq)
{
    const struct queue *queue = queue_find(id);
    if (!queue)
        return refuse_queue(id);
    if (eq != GASPIX_EQ_NONE && !eq_exists(eq))
        return refuse_event_queue(eq);
    tags_bind(queue, eq);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspix_queue_bind(gaspi_queue_id_t queue, gaspix_eq_t eq)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(bind_to(queue, eq));
}
