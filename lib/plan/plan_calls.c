/* The calls of GASPIX_Plans.h. */
#include "common/shortage.h"
#include "lib/events/eq.h"
#include "lib/plan/background.h"
#include "lib/plan/plan_table.h"
#include "lib/plan/run.h"
#include "lib/plan/step_list.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"

static gaspi_return_t refuse_plan(gaspix_plan_t handle)
{
    return REFUSAL(GASPI_ERROR, "there is no plan with the handle %lu", handle);
}

/* A thread that waits for a run. */
struct plan_waiter {
    struct comm_plan *plan;
    bool polls;
    bool has_borrowed; /* it has set the plan's `borrowed_wakeup` */
    struct futex_event *wakeup;
    unsigned flags;
};

static ALWAYS_INLINE void adjust(_Atomic unsigned *count, int change)
{
    /* Relaxed: under the plan's lock. */
    atomic_store_explicit(count, *count + (unsigned)change, memory_order_relaxed);
}

/* A poller finds all by itself. A sleeper relies on the progress thread, but for the first
 * collective: that may signal only its own futex event, in the node-shared area. */
static void choose_pause(struct plan_waiter *self)
{
    struct comm_plan *plan = self->plan;
    const struct step_list *list = plan->list;
    self->wakeup = &plan->wakeup;
    self->flags = (list->needs & PLAN_NEEDS_COUNT) && list->has_silent_counts ? WAIT_FOR_NIC : 0;
    if (list->needs & (PLAN_NEEDS_COMPLETION | PLAN_NEEDS_RETRY))
        self->flags |= WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED;
    FOR_EACH_STEP(index, list, list->under_way)
    {
        if (!(list->needs & PLAN_NEEDS_COLLECTIVE))
            break;
        if (!list->steps[index].collective)
            continue;
        const struct obstacle *obstacle = &list->steps[index].collective->collective->obstacle;
        self->flags |= obstacle->wait_flags;
        if (!self->polls && !plan->borrowed_wakeup && obstacle->wakeup) {
            self->wakeup = plan->borrowed_wakeup = obstacle->wakeup;
            self->has_borrowed = true;
        }
    }
}

static ALWAYS_INLINE void lock_after_pause(struct plan_waiter *self)
{
    plan_lock(self->plan);
    if (self->has_borrowed)
        self->plan->borrowed_wakeup = NULL;
    self->has_borrowed = false;
}

static ALWAYS_INLINE void set_polling(struct plan_waiter *self, bool polls)
{
    if (polls && !self->polls)
        plan_attend(self->plan);
    else if (!polls && self->polls)
        adjust(&self->plan->pollers, -1);
    self->polls = polls;
}

static void leave_cancelled(void *argument)
{
    struct plan_waiter *self = argument;
    lock_after_pause(self);
    set_polling(self, false);
    adjust(&self->plan->waiters, -1);
    plan_leave_armed(self->plan);
}

/* With the plan's lock, which it holds again on return. SUCCESS once the present run is over. */
static gaspi_return_t await_run(struct comm_plan *plan, struct waiter *waiter)
{
    struct plan_waiter self = {.plan = plan};
    unsigned run = plan->runs;
    bool may_be_cancelled = !plan->is_agreeing;
    gaspi_return_t status = GASPI_SUCCESS;
    waiter->wait_reason.kind = AWAITS_PLAN;
    waiter->wait_reason.plan = plan;
    adjust(&plan->waiters, 1);
    while (plan->is_running && plan->runs == run && status != GASPI_ERR_NOINIT) {
        /* A test leaves the run armed, as no further call may follow. */
        set_polling(&self, !waiter->will_sleep && waiter->timeout != GASPI_TEST);
        if (run_advance(plan, status || waiter_should_check(waiter) ? LOOK_CLOSELY : LOOK_QUICK))
            waiter_refresh(waiter);
        if (!plan->is_running || status || (status = plan->list->shortage))
            break;
        choose_pause(&self);
        if (waiter->will_sleep)
            plan_leave_armed(plan);
        else
            plan_unlock(plan);
        if (may_be_cancelled && waiter_should_check(waiter))
            runtime_test_cancel(leave_cancelled, &self);
        status = waiter_pause(waiter, self.wakeup, self.flags);
        lock_after_pause(&self);
    }
    set_polling(&self, false);
    adjust(&plan->waiters, -1);
    return plan->is_running && plan->runs == run ? status : GASPI_SUCCESS;
}

static gaspi_return_t wait_for(gaspix_plan_t handle, gaspi_timeout_t timeout)
{
    struct comm_plan *plan = plan_find_and_lock(handle);
    if (!plan)
        return refuse_plan(handle);
    if (timeout != GASPI_TEST) {
        plan_note_wait(plan);
        if (plan->is_running)
            run_spin(plan);
    }
    gaspi_return_t status = GASPI_SUCCESS;
    if (plan->is_running) {
        struct waiter waiter =
            WAITER_FOR(timeout, "gaspix_plan_wait on plan %u", plan_number(handle));
        status = await_run(plan, &waiter);
    }
    if (UNLIKELY(status != GASPI_SUCCESS)) {
        plan->expects_wait = false;
        plan_leave_armed(plan);
        return status;
    }
    status = plan->result;
    if (UNLIKELY(
            plan->is_running)) /* another thread has started it again, and relied on this one */
        plan_leave_armed(plan);
    else
        plan_unlock(plan);
    if (UNLIKELY(routes.needs_notification_progress)) /* as at the end of any collective */
        routes_progress_notifications();
    return status;
}

gaspi_return_t gaspix_plan_wait(gaspix_plan_t plan, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    return status ? status : runtime_leave_fast(wait_for(plan, timeout));
}

/* The plan reuses its event, unless the last run's is still in its queue. */
static gaspi_return_t provide_event(struct comm_plan *plan)
{
    if (plan->event && atomic_exchange(&plan->event->is_shared, false))
        plan->event = NULL;
    if (!plan->event)
        plan->event = calloc(1, sizeof *plan->event);
    return plan->event ? GASPI_SUCCESS : out_of_memory("a plan's event");
}

static gaspi_return_t check_start(struct comm_plan *plan, gaspix_eq_t eq)
{
    if (UNLIKELY(plan->is_running))
        return REFUSAL(GASPI_ERROR, "plan %u is still running", plan_number(plan->handle));
    if (UNLIKELY(plan->result != GASPI_SUCCESS))
        return REFUSAL(GASPI_ERROR, "plan %u has failed, and can only be deleted",
                       plan_number(plan->handle));
    if (eq == GASPIX_EQ_NONE)
        return GASPI_SUCCESS;
    return eq_exists(eq) ? provide_event(plan) : refuse_event_queue(eq);
}

static gaspi_return_t start(gaspix_plan_t handle, gaspix_eq_t eq, gaspi_tag_t tag)
{
    struct comm_plan *plan = plan_find_and_lock(handle);
    if (!plan)
        return refuse_plan(handle);
    gaspi_return_t status = check_start(plan, eq);
    if (status == GASPI_SUCCESS) {
        plan->eq = eq;
        plan->tag = tag;
        run_start(plan);
    }
    if (status == GASPI_SUCCESS && plan->is_running)
        plan_leave_started(plan);
    else
        plan_unlock(plan);
    return status;
}

gaspi_return_t gaspix_plan_start(gaspix_plan_t plan, gaspix_eq_t eq, gaspi_tag_t tag)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    return status ? status : runtime_leave_fast(start(plan, eq, tag));
}

/* Unlocks. An idle plan tells nobody: members that wait for it find out by their inquiries. */
static void destroy(struct comm_plan *plan)
{
    plan->handle = 0;
    if (plan->is_running)
        plan_break(plan);
    plan->is_broken = true;
    /* They have been woken, and may still refer to the collectives' futex events. */
    while (plan->waiters) {
        plan_unlock(plan);
        sleep_uncancelled(50 * MICROSECOND);
        plan_lock(plan);
    }
    step_list_end_collectives(plan->list);
    plan_leave_deleted(plan);
}

static gaspi_return_t delete_plan(gaspix_plan_t handle)
{
    struct comm_plan *plan = plan_find_and_lock(handle);
    if (!plan)
        return refuse_plan(handle);
    destroy(plan);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspix_plan_delete(gaspix_plan_t plan)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(delete_plan(plan));
}

/* The local part of a creation. The plan is locked first, so that a segment's deletion finds its
 * steps. */
static gaspi_return_t build(const gaspix_step_t *steps, unsigned count, struct comm_plan **made)
{
    struct comm_plan *plan;
    gaspi_return_t status = plan_allocate(&plan);
    if (status != GASPI_SUCCESS)
        return status;
    if ((status = provide_event(plan)) != GASPI_SUCCESS ||
        (status = step_list_create(steps, count, &plan->list)) != GASPI_SUCCESS) {
        plan_free(plan);
        plan_unlock(plan);
        return status;
    }
    plan_prepare_background(plan);
    *made = plan;
    return GASPI_SUCCESS;
}

/* The collective part. */
static gaspi_return_t agree(struct comm_plan *plan, gaspi_timeout_t timeout)
{
    const struct step_list *list = plan->list;
    if (!plan->is_agreeing) {
        for (const struct plan_step *step = list->steps; step < list->steps + list->count; step++) {
            gaspi_return_t status =
                step->collective ? persistent_join(step->collective) : GASPI_SUCCESS;
            if (status != GASPI_SUCCESS)
                return status;
        }
        if (plan->is_broken)
            return GASPI_ERROR;
        run_begin_agreements(plan);
    }
    struct waiter waiter = WAITER_FOR(timeout, "gaspix_plan_create", 0);
    gaspi_return_t status = await_run(plan, &waiter);
    return status ? status : plan->result;
}

static gaspi_return_t create(const gaspix_step_t *steps, unsigned count, gaspix_plan_t *handle,
                             gaspi_timeout_t timeout)
{
    if (!handle || (count && !steps))
        return refuse_null(handle ? "the steps" : "the result");
    uint64_t hash = steps_hash(steps, count);
    struct comm_plan *plan = plan_resume_creation(hash);
    gaspi_return_t status = plan ? GASPI_SUCCESS : build(steps, count, &plan);
    if (status != GASPI_SUCCESS)
        return status;
    status = plan->list->has_collectives ? agree(plan, timeout) : GASPI_SUCCESS;
    if (status == GASPI_SUCCESS) {
        plan_assign_handle(plan);
        *handle = plan->handle;
        plan_unlock(plan);
    } else if (status == GASPI_ERROR || status == GASPI_ERR_INV_GROUP) {
        destroy(plan);
    } else {
        plan_suspend_creation(plan, hash);
        plan_leave_armed(plan);
    }
    return status;
}

gaspi_return_t gaspix_plan_create(const gaspix_step_t *steps, gaspi_number_t count,
                                  gaspix_plan_t *plan, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(create(steps, count, plan, timeout));
}
