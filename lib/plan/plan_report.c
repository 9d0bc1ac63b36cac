#include "lib/plan/plan_report.h"

#include <stdio.h>

#include "lib/plan/plan_table.h"

/* A step under way comes first, as the others may only wait for its `done`. */
static void describe_step(const struct step_list *list, char *text, size_t room)
{
    unsigned index =
        list->unposted != NO_STEP ? list->unposted : step_set_find(list, list->under_way, 0);
    bool has_begun = index != NO_STEP;
    if (!has_begun && (index = step_set_find(list, list->eligible, 0)) == NO_STEP)
        return;
    const struct plan_step *step = &list->steps[index];
    const struct local_count *after = &step->after;
    if (has_begun && step->collective)
        (void)snprintf(text, room, ", whose step %u is in a collective on group %u", index,
                       step->collective->group);
    else if (has_begun)
        (void)snprintf(text, room, ", whose step %u waits for its request to rank %u", index,
                       step->request->description.rank);
    else if (after->notifications)
        (void)snprintf(
            text, room,
            ", whose step %u waits on segment %u for notification %u to reach %u from %u", index,
            after->segment, after->id, after->value, after->notifications->slots[after->id]);
}

/* False unless it is running. The caller may be a signal handler, so the lock is not waited for. */
static bool describe(struct comm_plan *plan, bool is_awaited, struct activity *activity)
{
    enum { NAPS = 20 };
    if (!spinlock_lock(&plan->lock, NAPS))
        return false;
    bool is_shown = plan->is_running && (is_awaited || plan->handle);
    if (is_shown) {
        size_t length = strlen(activity->text);
        if (!is_awaited)
            (void)snprintf(activity->text + length, sizeof activity->text - length,
                           "; beside plan %u", plan_number(plan->handle));
        length = strlen(activity->text);
        describe_step(plan->list, activity->text + length, sizeof activity->text - length);
        if (is_awaited && plan->list->needs == PLAN_NEEDS_COUNT)
            activity->need = NEEDS_NOTIFIER;
    }
    plan_unlock(plan);
    return is_shown;
}

void plans_describe(struct comm_plan *awaited, struct activity *activity)
{
    if (awaited) {
        describe(awaited, true, activity);
        return;
    }
    for (struct comm_plan *plan = plans_find_listed(0); plan && !describe(plan, false, activity);)
        plan = plans_find_listed(plan->index + 1);
}
