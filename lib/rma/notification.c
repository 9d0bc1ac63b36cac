/* Waiting for notifications, and resetting or taking from them. */

#include <GASPIX_Events.h>

#include "lib/inbox/handler.h"
#include "lib/memory/annotations.h"
#include "lib/memory/region.h"
#include "lib/net/route.h"
#include "lib/progress/deferred.h"
#include "lib/progress/waiter.h"
#include "lib/rma/request/follower.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* After a short wait, a wake-up that comes STORE_DELAY late would matter. */
static void note_sleep(struct notifications *notifications, const struct waiter *waiter)
{
    if (!(notifications->interest & INTEREST_IN_WAKE_UP) &&
        clock_now() - waiter->quiet_since < 10 * STORE_DELAY)
        notifications->interest |= INTEREST_IN_WAKE_UP;
}

/* Before each look at the slots. Returns the flags for the pause after it. */
static ALWAYS_INLINE unsigned bring_up_to_date(const struct region *region)
{
    if (routes.needs_notification_progress)
        routes_progress_notifications();
    return WAIT_UNFENCED | (region->has_silent_notifications ? WAIT_FOR_NIC : 0) |
           (followers_poll() ? WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED : 0);
}

/* The caller holds the region. */
static ALWAYS_INLINE gaspi_return_t pause_in(struct region *region, struct waiter *waiter,
                                             unsigned flags)
{
    if (waiter_should_check(waiter)) {
        if (regions[region->descriptor.id] != region)
            return runtime_is_up() ? GASPI_ERR_INV_SEG : GASPI_ERR_NOINIT;
        runtime_test_cancel(region_drop_held, region);
        if (waiter->will_sleep)
            note_sleep(region->notifications, waiter);
    }
    return waiter_pause(waiter, &region->notifications->wakeup, flags);
}

static gaspi_return_t await_in(struct region *region, size_t first, size_t end,
                               gaspi_notification_id_t *found, gaspi_timeout_t timeout)
{
    struct waiter waiter = WAITER_FOR(
        timeout,
        end - first > 1 ? "gaspi_notify_waitsome on segment %u for notifications %u to %u"
                        : "gaspi_notify_waitsome on segment %u for notification %u",
        region->descriptor.id, (unsigned)first, (unsigned)end - 1);
    waiter.wait_reason.kind = AWAITS_NOTIFICATIONS;
    waiter.wait_reason.notifications = region->notifications;
    for (;;) {
        unsigned flags = bring_up_to_date(region);
        size_t id = notification_find(region->notifications, first, end);
        if (id < end) {
            *found = (gaspi_notification_id_t)id;
            return GASPI_SUCCESS;
        }
        gaspi_return_t status = pause_in(region, &waiter, flags);
        if (status != GASPI_SUCCESS)
            return status;
    }
}

static gaspi_return_t await_any(gaspi_segment_id_t segment, size_t first, size_t count,
                                gaspi_notification_id_t *found, gaspi_timeout_t timeout)
{
    NOTE_CALL_OF("gaspi_notify_waitsome");
    if (!found)
        return refuse_null("the result");
    struct region *region = region_hold(segment);
    if (!region)
        return refuse_segment(segment);
    gaspi_return_t status = GASPI_SUCCESS;
    if (count && first + count > config.notification_num)
        status = refuse_notification(first + count - 1, config.notification_num);
    else if (count)
        status = await_in(region, first, first + count, found, timeout);
    region_drop(region);
    return status;
}

static NOINLINE gaspi_return_t waitsome_slow(gaspi_segment_id_t segment,
                                             gaspi_notification_id_t first, gaspi_number_t count,
                                             gaspi_notification_id_t *found,
                                             gaspi_timeout_t timeout)
{
    rcu_read_unlock();
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler("gaspi_notify_waitsome");
    gaspi_return_t status = runtime_enter_fast_as(ORDER_AFTER_ALL);
    return status ? status : runtime_leave_fast(await_any(segment, first, count, found, timeout));
}

#pragma weak gaspi_notify_waitsome = pgaspi_notify_waitsome
gaspi_return_t pgaspi_notify_waitsome(gaspi_segment_id_t segment, gaspi_notification_id_t first,
                                      gaspi_number_t count, gaspi_notification_id_t *found,
                                      gaspi_timeout_t timeout)
{
    rcu_read_lock_fast();
    const struct region *region;
    gaspi_number_t last;
    if (LIKELY(this_thread.id != THREAD_ID_SLOW && (region = region_find(segment)) &&
               !__builtin_add_overflow(first, count - 1, &last) && last < config.notification_num &&
               notification_is_set(region->notifications, first) && found)) {
        rcu_read_unlock();
        *found = first;
        return GASPI_SUCCESS;
    }
    return waitsome_slow(segment, first, count, found, timeout);
}

static gaspi_return_t reset(gaspi_segment_id_t segment, gaspi_notification_id_t id,
                            gaspi_notification_t *old)
{
    NOTE_CALL_OF("gaspi_notify_reset");
    if (routes.needs_notification_progress)
        routes_progress_notifications();
    gaspi_return_t status = GASPI_SUCCESS;
    rcu_read_lock();
    const struct region *region = region_find(segment);
    if (!region) {
        status = runtime_is_up() ? refuse_segment(segment) : GASPI_ERR_NOINIT;
    } else if (id >= config.notification_num) {
        status = refuse_notification(id, config.notification_num);
    } else {
        gaspi_notification_t value = notification_reset(region->notifications, id);
        if (old)
            *old = value;
    }
    rcu_read_unlock();
    return status;
}

static NOINLINE gaspi_return_t reset_slow(gaspi_segment_id_t segment, gaspi_notification_id_t id,
                                          gaspi_notification_t *old)
{
    rcu_read_unlock();
    gaspi_return_t status = runtime_enter_fast_as(ORDER_AFTER_ALL);
    return status ? status : runtime_leave_fast(reset(segment, id, old));
}

#pragma weak gaspi_notify_reset = pgaspi_notify_reset
gaspi_return_t pgaspi_notify_reset(gaspi_segment_id_t segment, gaspi_notification_id_t id,
                                   gaspi_notification_t *old)
{
    rcu_read_lock_fast();
    const struct region *region;
    if (UNLIKELY(this_thread.id == THREAD_ID_SLOW || !(region = region_find(segment)) ||
                 id >= config.notification_num))
        return reset_slow(segment, id, old);
    gaspi_notification_t value = notification_reset(region->notifications, id);
    /* It may have arrived, and wait for this rank's CPU to store it. */
    if (UNLIKELY(!value) && routes.needs_notification_progress)
        return reset_slow(region->descriptor.id, id, old);
    rcu_read_unlock();
    if (old)
        *old = value;
    return GASPI_SUCCESS;
}

/* A pause in which the thread runs handlers, if there is work for them. */
static gaspi_return_t pause_or_handle(struct region *region, struct waiter *waiter, unsigned flags,
                                      unsigned *turns)
{
    enum { TURNS_PER_PAUSE = 8 };
    bool has_work = UNLIKELY(handlers_have_work());
    if (has_work && !waiter->deadline)
        waiter->deadline = deadline_of(waiter->timeout);
    if (has_work && handlers_take_turn()) {
        waiter_refresh(waiter);
        /* A pause rarely reads the clock, and a turn may be long. */
        if (waiter->timeout != GASPI_TEST && waiter->deadline != NEVER &&
            clock_now() >= waiter->deadline)
            return GASPI_TIMEOUT;
        if (++*turns % TURNS_PER_PAUSE)
            return GASPI_SUCCESS;
    }
    polls_inboxes = !waiter_should_check(waiter); /* else it may sleep, or be cancelled */
    if (!polls_inboxes)
        handlers_hand_over();
    gaspi_return_t status = pause_in(region, waiter, flags);
    polls_inboxes = false;
    return status;
}

static gaspi_return_t await_count(gaspi_segment_id_t segment, gaspi_notification_id_t id,
                                  gaspi_notification_t count, gaspi_timeout_t timeout)
{
    NOTE_CALL_OF("gaspix_notify_take");
    struct region *region = region_hold(segment);
    if (!region)
        return refuse_segment(segment);
    struct waiter waiter =
        WAITER_FOR(timeout, "gaspix_notify_take on segment %u for notification %u to reach %u",
                   segment, id, count);
    waiter.wait_reason.kind = AWAITS_COUNT;
    waiter.wait_reason.notifications = region->notifications;
    gaspi_return_t status = id < config.notification_num
                                ? GASPI_SUCCESS
                                : refuse_notification(id, config.notification_num);
    bool may_handle = timeout != GASPI_TEST && this_thread.calls == 1;
    unsigned turns = 0;
    while (status == GASPI_SUCCESS) {
        unsigned flags = bring_up_to_date(region);
        if (notification_take(region->notifications, id, count))
            break;
        status = may_handle ? pause_or_handle(region, &waiter, flags, &turns)
                            : pause_in(region, &waiter, flags);
    }
    if (turns)
        deferred_work_run();
    if (UNLIKELY(handlers_have_work()))
        handlers_hand_over();
    region_drop(region);
    return status;
}

gaspi_return_t gaspix_notify_take(gaspi_segment_id_t segment, gaspi_notification_id_t id,
                                  gaspi_notification_t count, gaspi_timeout_t timeout)
{
    rcu_read_lock_fast();
    const struct region *region;
    bool is_taken = this_thread.id != THREAD_ID_SLOW && (region = region_find(segment)) &&
                    id < config.notification_num &&
                    notification_take(region->notifications, id, count);
    rcu_read_unlock();
    if (is_taken)
        return GASPI_SUCCESS;
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    gaspi_return_t status = runtime_enter_fast_as(ORDER_AFTER_ALL);
    return status ? status : runtime_leave_fast(await_count(segment, id, count, timeout));
}

static gaspi_return_t locate(gaspi_segment_id_t segment, const gaspi_notification_t **slots)
{
    if (!slots)
        return refuse_null("the result");
    annotations_allow_polling();
    rcu_read_lock();
    const struct region *region = region_find(segment);
    if (region)
        *slots = (const gaspi_notification_t *)region->notifications->slots;
    rcu_read_unlock();
    return region ? GASPI_SUCCESS : refuse_segment(segment);
}

gaspi_return_t gaspix_notification_ptr(gaspi_segment_id_t segment,
                                       const gaspi_notification_t **slots)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(locate(segment, slots));
}
