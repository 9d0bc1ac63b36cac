#include "lib/plan/run.h"

#include "lib/events/eq.h"
#include "lib/net/peer.h"
#include "lib/plan/step_request.h"
#include "lib/plan/target_watch.h"
#include "lib/rma/queue.h"
#include "lib/state/runtime.h"

#define BACKGROUND_SLICE MILLISECOND

static ALWAYS_INLINE void wake_waiters(struct comm_plan *plan)
{
    if (plan->waiters == plan->pollers)
        return;
    futex_event_signal(&plan->wakeup);
    if (plan->borrowed_wakeup)
        futex_event_signal(plan->borrowed_wakeup);
}

static ALWAYS_INLINE void end_run(struct comm_plan *plan, gaspi_return_t result)
{
    plan->is_running = false;
    plan->result = result;
    if (plan->eq != GASPIX_EQ_NONE) {
        plan->event->tag = plan->tag;
        plan->event->status = result;
        plan->event->is_shared = true;
        eq_deliver(plan->eq, plan->event);
    }
    wake_waiters(plan);
}

void plan_break(struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    for (const struct plan_step *step = list->steps; step < list->steps + list->count; step++)
        if (step->collective && step->collective->collective)
            engine_break(step->collective->collective);
    plan->is_broken = true;
    if (plan->is_running)
        end_run(plan, GASPI_ERROR);
}

static bool has_lost_rank(const struct step_list *list)
{
    for (unsigned i = 0; i < list->rank_count; i++)
        if (peer_is(list->ranks[i], PEER_CORRUPT))
            return true;
    return false;
}

/* The engine judges a collective that is under way, whose dead member may have done its part. */
static bool is_doomed(const struct comm_plan *plan, const struct persistent *collective)
{
    const struct collective *state = collective->collective;
    /* The agreement has the first serial. */
    bool is_yet_to_begin = plan->is_running && !plan->is_agreeing && state->serial <= plan->runs;
    return persistent_has_lost_group(collective) ||
           (is_yet_to_begin && team_find_marked(state->team) != runtime.job.rank);
}

static COLD void break_if_doomed(struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    bool must_break = !plan->is_agreeing && has_lost_rank(list);
    for (const struct plan_step *step = list->steps; step < list->steps + list->count; step++)
        must_break |= step->collective && is_doomed(plan, step->collective);
    if (must_break)
        plan_break(plan);
}

/* After `plan_changes` has moved. False if the run cannot go on now. */
static COLD bool catch_up(struct comm_plan *plan)
{
    struct step_list *list = plan->list;
    uint64_t changes = plan_changes;
    int cancel_state = cancel_disable();
    break_if_doomed(plan);
    gaspi_return_t status = GASPI_SUCCESS;
    if (!plan->is_broken && list->has_requests) {
        struct call_site call = this_call;
        this_call.function = NULL; /* a missing segment is no fault of this call's arguments */
        rcu_read_lock();
        status = step_requests_prepare(list);
        rcu_read_unlock();
        this_call = call;
    }
    if (status == GASPI_SUCCESS) {
        list->changes = changes;
    } else if (status == GASPI_ERR_MEMALLOC) {
        list->shortage = status;
        list->needs |= PLAN_NEEDS_RETRY;
    } else {
        plan_break(plan);
    }
    cancel_restore(cancel_state);
    return status == GASPI_SUCCESS && !plan->is_broken;
}

static void begin(struct comm_plan *plan)
{
    plan->is_running = true;
    plan->list->unposted = NO_STEP;
    plan->list->needs = 0;
}

static ALWAYS_INLINE void begin_run(struct comm_plan *plan)
{
    struct step_list *list = plan->list;
    begin(plan);
    plan->is_agreeing = false;
    /* Relaxed: under the lock, and to the progress thread only a hint. */
    atomic_store_explicit(&plan->runs, plan->runs + 1, memory_order_relaxed);
    list->left = list->count;
    for (unsigned word = 0; word < list->words; word++)
        list->eligible[word] = list->first_eligible[word];
    if (UNLIKELY(plan->is_broken))
        end_run(plan, GASPI_ERROR);
    else if (UNLIKELY(peers.corrupt_count))
        break_if_doomed(plan);
}

void run_begin_agreements(struct comm_plan *plan)
{
    struct step_list *list = plan->list;
    begin(plan);
    plan->is_agreeing = true;
    for (unsigned index = 0; index < list->count; index++) {
        if (list->steps[index].collective) {
            persistent_begin(list->steps[index].collective);
            step_set_add(list->under_way, index);
            list->left++;
        }
    }
    break_if_doomed(plan);
}

static ALWAYS_INLINE void add(const struct local_count *count)
{
    if (count->notifications)
        notification_add(count->notifications, count->id, count->value);
}

static ALWAYS_INLINE void complete(struct comm_plan *plan, const struct plan_step *step)
{
    plan->list->left -= step->length;
    if (UNLIKELY(plan->is_agreeing))
        return;
    for (const struct plan_step *end = step + step->length; step < end; step++) {
        if (step->request)
            add(&step->request->done);
        add(&step->done);
    }
}

/* For a request that is complete. One to a lost rank is dropped without a word. */
static ALWAYS_INLINE void judge_request(struct comm_plan *plan, const struct plan_step *step)
{
    if (UNLIKELY(step->request->completion.status != GASPI_SUCCESS ||
                 (peers.corrupt_count && has_lost_rank(plan->list))))
        plan_break(plan);
    else
        complete(plan, step);
}

/* For a step, or the chain that it begins. */
static ALWAYS_INLINE bool addresses_deleted_segment(const struct plan_step *step)
{
    bool is_deleted = false;
    for (const struct plan_step *end = step + step->length; step < end; step++)
        is_deleted |= target_is_deleted(step->request->checked.command.remote) ||
                      target_is_deleted(step->request->checked.arrival_segment);
    return is_deleted;
}

/* False if the step has to be posted again. */
static ALWAYS_INLINE bool post(struct comm_plan *plan, unsigned index)
{
    struct step_list *list = plan->list;
    const struct plan_step *step = &list->steps[index];
    struct call_site call = {0};
    if (UNLIKELY(runtime.is_checking)) { /* whose reports name the request's call */
        call = this_call;
        this_call = list->site;
    }
    /* A change that this section does not see cannot free a segment before the section ends. */
    rcu_read_lock();
    gaspi_return_t status = UNLIKELY(list->changes != plan_changes) ? GASPI_TIMEOUT
                            : UNLIKELY(addresses_deleted_segment(step))
                                ? GASPI_ERR_INV_SEG
                                : step_request_post(list, step->request);
    rcu_read_unlock();
    if (UNLIKELY(runtime.is_checking))
        this_call = call;

    if (UNLIKELY(status == GASPI_TIMEOUT || status == GASPI_ERR_MEMALLOC ||
                 status == GASPI_QUEUE_FULL)) {
        list->unposted = index;
        list->needs |= PLAN_NEEDS_RETRY;
        return false;
    }
    list->unposted = NO_STEP;
    if (UNLIKELY(status != GASPI_SUCCESS)) {
        plan_break(plan);
    } else if (completion_is_done(&step->request->completion)) {
        judge_request(plan, step);
    } else {
        step_set_add(list->under_way, index);
        list->needs |= PLAN_NEEDS_COMPLETION;
    }
    return true;
}

/* True if it has got somewhere. */
static ALWAYS_INLINE bool poll_collective(struct comm_plan *plan, unsigned index, enum look look)
{
    struct step_list *list = plan->list;
    const struct plan_step *step = &list->steps[index];
    uint64_t slice_end = look == LOOK_BACKGROUND ? clock_now() + BACKGROUND_SLICE : 0;
    gaspi_return_t status = persistent_poll(step->collective, look != LOOK_QUICK, slice_end);
    if (status == GASPI_SUCCESS) {
        step_set_remove(list->under_way, index);
        complete(plan, step);
        return true;
    }
    if (UNLIKELY(status == GASPI_ERROR)) {
        plan_break(plan);
        return true;
    }
    if (UNLIKELY(status != COLL_AGAIN))
        list->shortage = status;
    if (slice_end && clock_now() >= slice_end)
        pending_hurry();
    list->needs |= PLAN_NEEDS_COLLECTIVE;
    return step->collective->collective->has_progressed;
}

static bool poll_steps_under_way(struct comm_plan *plan, enum look look)
{
    struct step_list *list = plan->list;
    bool has_progressed = false;
    bool has_asked = false;
    FOR_EACH_STEP(index, list, list->under_way)
    {
        const struct plan_step *step = &list->steps[index];
        if (step->collective) {
            has_progressed |= poll_collective(plan, index, look);
        } else {
            if (!has_asked)
                queue_progress(&queues[PLAN_QUEUE]);
            has_asked = true;
            if (completion_is_done(&step->request->completion)) {
                step_set_remove(list->under_way, index);
                judge_request(plan, step);
                has_progressed = true;
            } else {
                list->needs |= PLAN_NEEDS_COMPLETION;
            }
        }
        if (UNLIKELY(!plan->is_running))
            break;
    }
    return has_progressed;
}

static bool is_ready(const struct plan_step *step)
{
    const struct local_count *after = &step->after;
    /* Pairs with notification_add, so that a count which was added before this one is seen too. */
    return !after->notifications || atomic_load_explicit(&after->notifications->slots[after->id],
                                                         memory_order_acquire) >= after->value;
}

/* The first step that can begin. Counts may come during the search, so the steps
 * before the one that it finds are looked at again. */
static unsigned find_ready_step(struct step_list *list)
{
    unsigned found = NO_STEP;
    for (unsigned index = step_set_find(list, list->eligible, 0); index < found;) {
        bool can_begin = is_ready(&list->steps[index]);
        found = can_begin ? index : found;
        index = step_set_find(list, list->eligible, can_begin ? 0 : index + 1);
    }
    return found;
}

/* In the order of the list. True if a step has begun. */
static bool begin_eligible_steps(struct comm_plan *plan, enum look look)
{
    struct step_list *list = plan->list;
    bool has_begun = list->unposted != NO_STEP;
    if (UNLIKELY(has_begun) && !post(plan, list->unposted))
        return false;
    for (unsigned index; LIKELY(plan->is_running) && (index = find_ready_step(list)) != NO_STEP;) {
        const struct plan_step *step = &list->steps[index];
        const struct local_count *after = &step->after;
        if (after->notifications &&
            !notification_take(after->notifications, after->id, after->value))
            continue; /* another thread has taken it */
        has_begun = true;
        step_set_remove(list->eligible, index);
        if (step->successor)
            step_set_add(list->eligible, step->successor);
        if (step->collective) {
            persistent_begin(step->collective);
            step_set_add(list->under_way, index);
            poll_collective(plan, index, look);
        } else if (!step->request) {
            complete(plan, step);
        } else if (!post(plan, index)) {
            break;
        }
    }
    if (step_set_find(list, list->eligible, 0) != NO_STEP)
        list->needs |= PLAN_NEEDS_COUNT;
    return has_begun;
}

bool run_advance(struct comm_plan *plan, enum look look)
{
    struct step_list *list = plan->list;
    unsigned needed = list->needs;
    list->needs = 0;
    list->shortage = GASPI_SUCCESS;
    if (UNLIKELY(list->changes != plan_changes) && !catch_up(plan))
        return !plan->is_running;
    if (UNLIKELY(routes.needs_notification_progress) && (needed & PLAN_NEEDS_COUNT) &&
        look != LOOK_BACKGROUND)
        routes_progress_notifications();

    bool has_progressed = poll_steps_under_way(plan, look);
    if (list->left && plan->is_running)
        has_progressed |= begin_eligible_steps(plan, look);
    if (!list->left && plan->is_running)
        end_run(plan, GASPI_SUCCESS);
    else if (has_progressed)
        wake_waiters(plan);
    return has_progressed;
}

void run_start(struct comm_plan *plan)
{
    struct step_list *list = plan->list;
    begin_run(plan);
    if (UNLIKELY(!plan->is_running))
        return;
    if (!list->is_single || UNLIKELY(list->changes != plan_changes)) {
        run_advance(plan, LOOK_QUICK);
        return;
    }
    *list->eligible = 0;
    if (list->steps->collective) {
        persistent_begin(list->steps->collective);
        *list->under_way = 1;
        poll_collective(plan, 0, LOOK_QUICK);
    } else {
        post(plan, 0);
    }
    if (!list->left)
        end_run(plan, GASPI_SUCCESS);
}

void run_spin(struct comm_plan *plan)
{
    enum { SPINS = 16 };
    struct step_list *list = plan->list;
    if (!list->is_single || !*list->under_way || !list->steps->collective ||
        !list->steps->collective->is_node_step)
        return;
    for (unsigned spins = 0; spins < SPINS && plan->is_running; spins++) {
        poll_collective(plan, 0, LOOK_QUICK);
        if (!list->left)
            end_run(plan, GASPI_SUCCESS);
        else
            cpu_pause();
    }
}

bool plan_is_drained(struct comm_plan *plan)
{
    const struct step_list *list = plan->list;
    if (list->has_requests)
        queue_progress(&queues[PLAN_QUEUE]);
    for (const struct plan_step *step = list->steps; step < list->steps + list->count; step++)
        if (step->request && !completion_is_done(&step->request->completion))
            return false;
    return true;
}
