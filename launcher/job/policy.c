#include "launcher/job/policy.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "launcher/util/fatal.h"

/* How long after a failure a call of gaspi_proc_kill still excuses it. */
#define KILL_WINDOW SECOND

static int status_of(struct rank_end end)
{
    switch (end.kind) {
    case END_SIGNALLED:
        return STATUS_SIGNALLED + end.code;
    case END_LOST:
        return STATUS_SIGNALLED + SIGKILL;
    case END_UNSTARTED:
        return end.code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    default:
        return end.code;
    }
}

static size_t count_of(const struct buffer *ends)
{
    return ends->size / sizeof(struct rank_end);
}

static struct rank_end *end_at(const struct buffer *ends, size_t index)
{
    return (struct rank_end *)ends->bytes + index;
}

void policy_init(struct policy *policy, const struct plan *plan)
{
    *policy = (struct policy){
        .on_failure = plan->on_failure,
        .returns_root_status = plan->returns_root_status,
        .stop_status = -1,
        .is_kill_called = must_have(calloc(plan->rank_count, sizeof *policy->is_kill_called))};
}

void policy_note_kill(struct policy *policy, unsigned rank, uint64_t now)
{
    policy->is_kill_called[rank] = true;
    policy->kills_end_time = now + KILL_WINDOW;
    struct buffer *failures = &policy->failures;
    for (size_t i = count_of(failures); i-- > 0 && !policy->is_stopped;) {
        struct rank_end *failure = end_at(failures, i);
        if (failure->time + KILL_WINDOW < now || failure->rank != rank)
            continue;
        failures->size -= sizeof *failure;
        memmove(failure, failure + 1, failures->size - i * sizeof *failure);
    }
}

static bool is_excused(const struct policy *policy, struct rank_end end)
{
    return policy->is_stopped || end.kind == END_KILL_REQUESTED ||
           (policy->is_kill_called[end.rank] && status_of(end) != 0);
}

bool policy_hold(struct policy *policy, struct rank_end end)
{
    bool is_held = status_of(end) != 0 && !is_excused(policy, end) &&
                   (end.time < policy->kills_end_time || policy->held.size > 0);
    if (is_held)
        must_add(&policy->held, &end, sizeof end);
    return is_held;
}

bool policy_release(struct policy *policy, uint64_t now, struct rank_end *end, uint64_t *deadline)
{
    if (policy->held.size == 0)
        return false;
    *end = *end_at(&policy->held, 0);
    if (now < end->time + KILL_WINDOW) {
        *deadline = smaller(*deadline, end->time + KILL_WINDOW);
        return false;
    }
    buffer_take(&policy->held, sizeof *end);
    return true;
}

enum verdict policy_judge(struct policy *policy, struct rank_end end)
{
    if (policy->first_failure == 0)
        policy->first_failure = status_of(end);
    if (is_excused(policy, end))
        return VERDICT_FINE;
    if (status_of(end) == 0) {
        policy->has_success = true;
        return VERDICT_FINE;
    }
    must_add(&policy->failures, &end, sizeof end);
    policy->is_stopped = end.kind == END_UNSTARTED || policy->on_failure == ON_FAILURE_ABORT ||
                         (policy->on_failure == ON_FAILURE_ROOT && end.rank == 0);
    return policy->is_stopped ? VERDICT_ENDS_JOB : VERDICT_FAILED;
}

bool policy_stop(struct policy *policy, int status)
{
    if (policy->is_stopped)
        return false;
    policy->is_stopped = true;
    policy->stop_status = status;
    return true;
}

int policy_status(const struct policy *policy)
{
    if (policy->stop_status >= 0)
        return policy->stop_status;
    bool were_all_signalled = true;
    for (size_t i = 0; i < count_of(&policy->failures); i++) {
        struct rank_end failure = *end_at(&policy->failures, i);
        if (policy->returns_root_status && failure.rank == 0)
            return status_of(failure);
        were_all_signalled &= failure.kind == END_SIGNALLED || failure.kind == END_LOST;
    }
    bool has_recovered =
        policy->on_failure == ON_FAILURE_CONTINUE && policy->has_success && were_all_signalled;
    if (!policy->is_stopped && (policy->returns_root_status || has_recovered))
        return 0;
    return policy->failures.size > 0 ? status_of(*end_at(&policy->failures, 0)) : 0;
}
