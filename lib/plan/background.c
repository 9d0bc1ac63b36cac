#include "lib/plan/background.h"

#include "lib/events/monitor.h"
#include "lib/memory/remote_segment.h"
#include "lib/memory/segment.h"
#include "lib/net/peer.h"
#include "lib/plan/plan_table.h"
#include "lib/plan/run.h"
#include "lib/plan/step_request.h"
#include "lib/plan/target_watch.h"
#include "lib/rma/request/follower.h"
#include "lib/state/runtime.h"

#define TICK MILLISECOND
#define AT_ONCE (20 * MICROSECOND) /* from a start to its wait */
#define RETRY_DELAY (50 * MICROSECOND)
#define LONGEST_SILENT_PAUSE (50 * MILLISECOND)
/* A sender may be stopped between clearing INTEREST_IN_ALERT and sending the alert. */
#define BACKSTOP_PAUSE SECOND

enum { LOOP_RUNS = 4 }; /* within a tick */

static _Atomic unsigned listed_count;
static _Atomic bool awaits_completion; /* an armed run may; the next completion clears it */

/* True if something was not armed yet, which may thus have come unannounced. */
static bool arm(struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    bool is_new = false;
    plan->is_armed = true;
    FOR_EACH_STEP(index, list, list->eligible)
    {
        struct notifications *notifications = list->steps[index].after.notifications;
        if (notifications && !(notifications->interest & INTEREST_IN_ALERT)) {
            notifications_ask_for(notifications, INTEREST_IN_ALERT);
            is_new = true;
        }
    }
    FOR_EACH_STEP(index, list, list->under_way)
    {
        const struct persistent *collective = list->steps[index].collective;
        _Atomic bool *flag =
            collective ? persistent_unattended_flag(collective) : &awaits_completion;
        is_new |= !*flag && !atomic_exchange(flag, true);
    }
    return is_new;
}

/* An alert that is still asked for does no harm, and other plans or event queues may need it. */
static void disarm(struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    plan->is_armed = plan->is_timed = false;
    for (unsigned index = 0; list->has_collectives && index < list->count; index++)
        if (list->steps[index].collective)
            *persistent_unattended_flag(list->steps[index].collective) = false;
}

/* True if it has got somewhere. */
static bool advance_and_arm(struct comm_plan *plan, enum look look)
{
    /* Senders that keep using the alert up must not hold this thread. */
    enum { MOST_ROUNDS = 4 };
    bool has_progressed = false;
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        has_progressed |= run_advance(plan, look);
        if (!plan->is_running || !arm(plan))
            return has_progressed;
    }
    pending_hurry();
    return has_progressed;
}

/* Only counts are sure to raise an alert, and not even those if a NIC sets them. */
static bool needs_timer(const struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    return plan->is_running && (list->needs != PLAN_NEEDS_COUNT || list->has_silent_counts);
}

static uint64_t pause_of_armed(const struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    if (!(list->needs & PLAN_NEEDS_COUNT) || !list->has_silent_counts)
        return needs_timer(plan) ? 0 : BACKSTOP_PAUSE;
    uint64_t quiet = clock_now() - plan->quiet_since;
    return smaller(smaller(RETRY_DELAY + quiet / 8, larger(TICK, quiet / 128)),
                   LONGEST_SILENT_PAUSE);
}

static void set_listed(struct comm_plan *plan, bool is_listed)
{
    plan->is_listed = is_listed;
    plan_table->listed[plan->index / 64] ^= UINT64_C(1) << plan->index % 64;
    listed_count += is_listed ? 1 : UINT_MAX;
}

/* True if the operation is over. */
static bool step_locked(struct comm_plan *plan, bool is_restarted)
{
    bool is_unattended = plan->is_running && !plan->pollers;
    if (is_unattended && !plan->waiters)
        plan->expects_wait = false;
    if (is_unattended && (advance_and_arm(plan, LOOK_BACKGROUND) || is_restarted)) {
        pending_note_progress();
        plan->quiet_since = clock_now();
    }
    plan->is_ticking = false;
    plan->is_timed = !plan->pollers && needs_timer(plan);
    if (plan->is_running && !plan->pollers) {
        plan->op.pause = pause_of_armed(plan);
        return false;
    }
    if (plan->is_deleted) {
        plan->op.pause = 0;
        if (!plan_is_drained(plan))
            return false;
        plan->is_deleted = false;
        plan_free(plan);
        return true;
    }
    plan->op.pause = TICK;
    plan->is_ticking = is_restarted;
    return !is_restarted;
}

static bool step_in_background(struct pending_op *op)
{
    struct comm_plan *plan = CONTAINER_OF(op, struct comm_plan, op);
    if (runtime_is_leaving()) {
        op->pause = BACKSTOP_PAUSE;
        return false;
    }
    unsigned runs = plan->runs;
    bool is_restarted = runs != plan->runs_seen;
    /* A thread that starts and waits in a loop keeps its lock's cache line. */
    if ((is_restarted && plan->pollers) ||
        (runs - plan->runs_seen >= LOOP_RUNS && plan->expects_wait)) {
        plan->runs_seen = runs;
        op->pause = TICK;
        return false;
    }
    if (!rcu_register_thread() || !spinlock_try(&plan->lock)) {
        op->pause = plan->pollers ? TICK : RETRY_DELAY;
        return false;
    }
    plan->runs_seen = runs;
    int cancel_state = cancel_disable();
    bool is_over = step_locked(plan, is_restarted);
    cancel_restore(cancel_state);
    if (is_over)
        set_listed(plan, false);
    plan_unlock(plan);
    return is_over;
}

/* Unlocks. With `is_due`, the progress thread looks at the plan within a tick. */
static void leave(struct comm_plan *plan, bool is_due)
{
    bool is_new = !plan->is_listed;
    bool must_schedule = !is_new && is_due && !plan->is_ticking;
    if (is_new) {
        set_listed(plan, true);
        plan->op.step = step_in_background;
    }
    plan->is_ticking |= must_schedule;
    plan_unlock(plan);
    if (is_new)
        pending_start(&plan->op);
    else if (must_schedule)
        pending_look_soon();
}

/* A waiter comes here after each nap, which must not keep the timer's pauses short. */
void plan_leave_armed(struct comm_plan *plan)
{
    if (plan->is_running && !plan->pollers && advance_and_arm(plan, LOOK_QUICK))
        plan->is_timed = false;
    if (plan->is_running && !plan->pollers)
        leave(plan, needs_timer(plan) && !plan->is_timed);
    else
        plan_unlock(plan);
}

void plan_leave_started(struct comm_plan *plan)
{
    if (plan->expects_wait) {
        if (UNLIKELY(plan->is_armed))
            disarm(plan);
        if (LIKELY(plan->is_ticking))
            plan_unlock(plan);
        else
            leave(plan, true);
        return;
    }
    plan->is_timed = false;
    plan_leave_armed(plan);
    waiters_hand_back();
    /* Relaxed: only a hint. */
    atomic_store_explicit(&plan->started, clock_now(), memory_order_relaxed);
}

void plan_leave_deleted(struct comm_plan *plan)
{
    plan->is_deleted = !plan_is_drained(plan);
    if (plan->is_deleted) {
        leave(plan, true);
    } else {
        plan_free(plan);
        plan_unlock(plan);
    }
}

void plan_attend(struct comm_plan *plan)
{
    /* Relaxed: under the lock, and to the progress thread only a hint. */
    atomic_store_explicit(&plan->pollers, plan->pollers + 1, memory_order_relaxed);
    if (UNLIKELY(plan->is_armed))
        disarm(plan);
}

void plan_note_wait(struct comm_plan *plan)
{
    /* Relaxed: only a hint. */
    uint64_t started = atomic_load_explicit(&plan->started, memory_order_relaxed);
    if (LIKELY(!started))
        return;
    atomic_store_explicit(&plan->started, 0, memory_order_relaxed);
    plan->expects_wait = clock_now() - started < AT_ONCE;
}

/* For threads that wait for a notification or an event, which a plan may have to bring about. */
static bool poll_plans(void)
{
    bool is_due = false;
    for (struct comm_plan *plan = listed_count ? plans_find_listed(0) : NULL; plan;
         plan = plans_find_listed(plan->index + 1)) {
        if (plan->pollers || !spinlock_try(&plan->lock))
            continue;
        bool has_progressed =
            plan->is_running && !plan->pollers &&
            (plan->is_armed ? advance_and_arm(plan, LOOK_QUICK) : run_advance(plan, LOOK_QUICK));
        is_due |= needs_timer(plan);
        if (has_progressed && needs_timer(plan))
            leave(plan, true);
        else
            plan_unlock(plan);
    }
    return is_due;
}

void plan_prepare_background(const struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    FOR_EACH_STEP(index, list, list->first_eligible)
    if (list->steps[index].after.notifications)
        notifications_ask_for(list->steps[index].after.notifications, INTEREST_IN_EVENTS);
    followers_poll_plans = poll_plans;
}

static void on_alert(unsigned cause)
{
    if (listed_count && (cause == ALERT_BY_NOTIFICATION ||
                         (awaits_completion && atomic_exchange(&awaits_completion, false))))
        pending_hurry();
}

/* Signal-safe. */
static void on_change(unsigned subject)
{
    (void)subject;
    plan_changes++;
    if (listed_count)
        pending_hurry();
}

static void on_segment_deletion(unsigned segment)
{
    struct plan_table *table = plan_table;
    for (unsigned index = 0; table && index < table->used; index++) {
        struct comm_plan *plan = table->by_index[index];
        plan_lock(plan);
        if (plan->list && plan->list->segments[segment / 64] >> segment % 64 & 1)
            plan_break(plan);
        plan_unlock(plan);
    }
}

void plans_open(void)
{
    static struct observer of_alerts = {.notify = on_alert};
    static struct observer of_peers = {.notify = on_change};
    static struct observer of_remote_segments = {.notify = on_change};
    static struct observer of_teams = {.notify = on_change};
    static struct observer of_segments = {.notify = on_segment_deletion};
    listed_count = 0;
    target_watches_open();
    observers_add(&monitor_alerts, &of_alerts);
    observers_add(&peers.on_change, &of_peers);
    observers_add(&remote_segment_retirements, &of_remote_segments);
    observers_add(&team_endings, &of_teams);
    observers_add(&segment_deletions, &of_segments);
}
