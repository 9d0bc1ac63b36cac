#include <errno.h>

#include "common/common.h"
#include "launcher/job/policy.h"
#include "tests/launcher/units.h"

static const struct {
    enum on_failure on_failure;
    struct rank_end ends[2];
    const char *verdicts; /* fine '.', failed 'f', ends the job 'E' */
    int status;
} jobs[] = {
    {ON_FAILURE_ROOT, {{0, END_EXITED, 0, 0}, {1, END_EXITED, 0, 0}}, "..", 0},
    {ON_FAILURE_ROOT, {{1, END_SIGNALLED, 11, 0}, {0, END_EXITED, 0, 0}}, "f.", 139},
    {ON_FAILURE_ROOT, {{1, END_EXITED, 3, 0}, {0, END_EXITED, 4, 0}}, "fE", 3},
    {ON_FAILURE_ROOT, {{0, END_EXITED, 4, 0}, {1, END_SIGNALLED, 15, 0}}, "E.", 4},
    {ON_FAILURE_ROOT, {{0, END_KILL_REQUESTED, 0, 0}, {1, END_EXITED, 0, 0}}, "..", 0},
    {ON_FAILURE_ABORT, {{1, END_EXITED, 255, 0}, {0, END_SIGNALLED, 15, 0}}, "E.", 255},
    {ON_FAILURE_ABORT, {{1, END_KILL_REQUESTED, 0, 0}, {0, END_EXITED, 0, 0}}, "..", 0},
    {ON_FAILURE_CONTINUE, {{0, END_SIGNALLED, 9, 0}, {1, END_EXITED, 0, 0}}, "f.", 0},
    {ON_FAILURE_CONTINUE, {{0, END_SIGNALLED, 9, 0}, {1, END_SIGNALLED, 6, 0}}, "ff", 137},
    {ON_FAILURE_CONTINUE, {{0, END_SIGNALLED, 9, 0}, {1, END_KILL_REQUESTED, 0, 0}}, "f.", 137},
    {ON_FAILURE_CONTINUE, {{0, END_EXITED, 0, 0}, {1, END_EXITED, 2, 0}}, ".f", 2},
    {ON_FAILURE_CONTINUE, {{0, END_EXITED, 0, 0}, {1, END_UNSTARTED, ENOENT, 0}}, ".E", 127},
    {ON_FAILURE_ROOT, {{1, END_UNSTARTED, EACCES, 0}, {0, END_UNSTARTED, EACCES, 0}}, "E.", 126},
};

static struct policy policy;

static void start(enum on_failure on_failure, bool returns_root_status)
{
    policy_init(&policy, &(struct plan){.rank_count = 4,
                                        .on_failure = on_failure,
                                        .returns_root_status = returns_root_status});
}

START_TEST(judges_ends)
{
    start(jobs[_i].on_failure, false);
    char verdicts[3] = "";
    for (int i = 0; i < 2; i++)
        verdicts[i] = ".fE"[policy_judge(&policy, jobs[_i].ends[i])];
    ck_assert_str_eq(verdicts, jobs[_i].verdicts);
    ck_assert_int_eq(policy_status(&policy), jobs[_i].status);
}

START_TEST(keeps_the_first_cause_to_stop)
{
    start(ON_FAILURE_CONTINUE, false);
    policy_judge(&policy, (struct rank_end){0, END_EXITED, 0, 0});
    ck_assert(policy_stop(&policy, 7));
    ck_assert(!policy_stop(&policy, 8));
    ck_assert_int_eq(policy_judge(&policy, (struct rank_end){1, END_EXITED, 1, 0}), VERDICT_FINE);
    ck_assert_int_eq(policy_status(&policy), 7);
}

START_TEST(returns_the_status_of_rank_0)
{
    start(ON_FAILURE_ROOT, true);
    policy_judge(&policy, (struct rank_end){1, END_EXITED, 3, 0});
    policy_judge(&policy, (struct rank_end){0, END_EXITED, _i, 0});
    ck_assert_int_eq(policy_status(&policy), _i);
}

START_TEST(excuses_only_a_failure_just_before_its_kill)
{
    start(ON_FAILURE_ROOT, false);
    policy_judge(&policy, (struct rank_end){1, END_EXITED, 3, 10 * SECOND});
    policy_judge(&policy, (struct rank_end){2, END_EXITED, 4, 10 * SECOND});
    policy_note_kill(&policy, 1, 10 * SECOND + MILLISECOND);
    ck_assert_int_eq(policy_status(&policy), 4);
    ck_assert_int_eq(policy.first_failure, 3);
    policy_note_kill(&policy, 2, 12 * SECOND);
    ck_assert_int_eq(policy_status(&policy), 4);
}

START_TEST(lets_no_failure_end_the_job_while_its_kill_may_come)
{
    const struct rank_end failure = {2, END_EXITED, 1, 10 * SECOND};
    struct rank_end end;
    uint64_t deadline = NEVER;
    start(ON_FAILURE_ABORT, false);
    ck_assert(!policy_hold(&policy, failure));
    policy_note_kill(&policy, 1, failure.time);
    ck_assert(policy_hold(&policy, failure));
    ck_assert(!policy_release(&policy, failure.time, &end, &deadline));
    policy_note_kill(&policy, _i ? 2 : 3, failure.time);
    ck_assert(policy_release(&policy, deadline, &end, &deadline));
    ck_assert_int_eq(policy_judge(&policy, end), _i ? VERDICT_FINE : VERDICT_ENDS_JOB);
}

TCase *policy_tests(void)
{
    TCase *tests = tcase_create("policy");
    tcase_add_loop_test(tests, judges_ends, 0, COUNT_OF(jobs));
    tcase_add_test(tests, keeps_the_first_cause_to_stop);
    tcase_add_loop_test(tests, returns_the_status_of_rank_0, 0, 2);
    tcase_add_test(tests, excuses_only_a_failure_just_before_its_kill);
    tcase_add_loop_test(tests, lets_no_failure_end_the_job_while_its_kill_may_come, 0, 2);
    return tests;
}
