/* GASPIX_Plans.h: steps, runs, and what ends them. random_plans.c compares the data with a model.
 */
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_Recovery.h>
#include <signal.h>
#include <string.h>

#include "tests/suite/requests.h"
#include "tests/suite/trial.h"

enum { SIZE = 4096, GO = 0, CAME, DONE, SUMMED, NEVER_SET };

#define PLAN(...)                                                                                  \
    plan_of((const gaspix_step_t[]){__VA_ARGS__}, COUNT(((const gaspix_step_t[]){__VA_ARGS__})))
#define START(plan) OK(gaspix_plan_start((plan), GASPIX_EQ_NONE, 0))

static gaspix_plan_t plan_of(const gaspix_step_t *steps, gaspi_number_t count)
{
    gaspix_plan_t plan;
    OK(gaspix_plan_create(steps, count, &plan, BLOCK));
    return plan;
}

static gaspix_collective_t sum_of(unsigned long *value, gaspi_group_t group)
{
    return (gaspix_collective_t){.pattern = GASPIX_COLL_ALLREDUCE,
                                 .group = group,
                                 .send = value,
                                 .receive = value,
                                 .size = sizeof *value,
                                 .operation = GASPIX_OP_SUM,
                                 .type = GASPI_TYPE_ULONG};
}

static void expect_event(gaspix_eq_t eq, gaspi_tag_t tag, gaspi_return_t status)
{
    gaspix_event_t event;
    gaspi_number_t count;
    OK(gaspix_eq_wait(eq, 1, &event, &count, BLOCK));
    EQUAL(event.tag, tag);
    EQUAL(event.status, status);
}

static void expect_failure(gaspix_plan_t plan)
{
    RETURNS(GASPI_ERROR, gaspix_plan_wait(plan, BLOCK));
    RETURNS(GASPI_ERROR, gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
    RETURNS(GASPI_ERROR, gaspix_plan_wait(plan, GASPI_TEST));
    OK(gaspix_plan_delete(plan));
}

static void a_step_takes_only_during_a_run(void)
{
    new_segment(0, SIZE);
    gaspix_plan_t plan = PLAN({.after = {0, GO, 3}, .done = {0, DONE, 1}},
                              {.after = {0, GO, 1}, .done = {0, DONE, 10}});
    tell(0, me, GO, 2);
    OK(gaspix_plan_wait(plan, GASPI_TEST));
    START(plan);
    TIMES_OUT(gaspix_plan_wait(plan, 1));
    RETURNS(GASPI_ERROR, gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
    EXPECT(peek(0, GO) == 2 && peek(0, DONE) == 0);
    REQUEST(0, .action = GASPIX_WRITE, .rank = me, .arrived = {0, GO, 7});
    OK(gaspix_plan_wait(plan, BLOCK));
    EXPECT(peek(0, GO) == 5 && peek(0, DONE) == 11);
    START(plan);
    OK(gaspix_plan_wait(plan, BLOCK));
    EXPECT(peek(0, GO) == 1 && peek(0, DONE) == 22);
    OK(gaspix_plan_delete(plan));
    RETURNS(GASPI_ERROR, gaspix_plan_wait(plan, BLOCK));

    START(plan = plan_of(NULL, 0));
    OK(gaspix_plan_wait(plan, GASPI_TEST));
    OK(gaspix_plan_delete(plan));
}

/* A plain notification sets off the first hop. The quick rounds make the plans expect a wait. */
static void steps_advance_while_ranks_sleep(void)
{
    uint8_t *memory = new_segment(0, 2UL * SIZE);
    unsigned long total;
    gaspix_collective_t sum = sum_of(&total, ALL);
    gaspix_request_t onward = {.action = GASPIX_WRITE,
                               .rank = next,
                               .size = SIZE,
                               .local.offset = me ? 0 : SIZE,
                               .arrived = {0, CAME, 1}};
    gaspix_plan_t plan =
        PLAN({.after = {0, me ? CAME : GO, 1}, .request = &onward, .done = {0, DONE, 1}},
             {.after = {0, me ? DONE : CAME, 1}, .collective = &sum, .done = {0, SUMMED, 1}});
    for (unsigned round = 1; round <= 6; round++) {
        total = round;
        fill(memory + SIZE, SIZE, mix(round, me));
        START(plan);
        if (me == ranks - 1)
            tell(0, 0, GO, 1);
        for (reach(HERE); round % 3 == 0 && peek(0, SUMMED) < round;)
            nap(1);
        OK(gaspix_plan_wait(plan, BLOCK));
        EQUAL(total, round * ranks);
        VERIFY(memory, SIZE, mix(round, 0));
        SYNC();
    }
    OK(gaspix_plan_delete(plan));
}

static void data_is_copied_and_a_flush_follows_it(void)
{
    const unsigned long *words = (unsigned long *)new_segment(0, SIZE);
    unsigned long term = 5;
    gaspix_request_t add = {.action = GASPIX_FETCH_ACCUMULATE,
                            .rank = next,
                            .data = &term,
                            .size = sizeof term,
                            .result.offset = 8,
                            .operation = GASPIX_OP_SUM,
                            .type = GASPI_TYPE_ULONG,
                            .done = {0, DONE, 1}};
    gaspix_request_t put = {.action = GASPIX_WRITE,
                            .rank = previous,
                            .data = &term,
                            .size = sizeof term,
                            .remote.offset = 16};
    gaspix_request_t flush = {.action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK};
    gaspix_plan_t plan =
        PLAN({.request = &add, .done = {0, DONE, 2}}, {.request = &put}, {.request = &flush});
    term = 1000;
    for (unsigned long round = 0; round < 3; round++) {
        START(plan);
        OK(gaspix_plan_wait(plan, BLOCK));
        EQUAL(words[1], 5 * round);
        EQUAL(TAKE(0, DONE), 3);
    }
    SYNC();
    EXPECT(words[0] == 15 && words[2] == 5);
    OK(gaspix_plan_delete(plan));
}

static void every_pattern_is_persistent(void)
{
    enum { ROOM = 512 << 10 };
    new_segments(2UL * ROOM);
    FOR_EACH_PATTERN (pattern) {
        for (uint64_t round = 0; round < scaled(3); round++) {
            struct recipe recipe = {.pattern = pattern,
                                    .group = ALL,
                                    .root = (gaspi_rank_t)((pattern + round) % ranks),
                                    .size = round % 2 ? 100 * KIB : 40,
                                    .is_varied =
                                        (pattern + round) % 3 == 0 && pattern >= GASPIX_COLL_GATHER,
                                    .seed = mix(test_seed(), pattern + 16 * round),
                                    .is_irregular = true,
                                    .room_in_segments = ROOM};
            struct trial *trial = trial_prepare(recipe);
            gaspix_plan_t plan = PLAN({.collective = &trial->description});
            START(plan);
            OK(gaspix_plan_wait(plan, BLOCK));
            trial_check(trial, GASPI_SUCCESS);
            trial_reuse(trial);
            OK(gaspix_plan_delete(plan));
            trial_discard(trial);
        }
    }
}

static void plans_run_side_by_side_in_any_order(void)
{
    unsigned long values[3];
    gaspix_plan_t plans[COUNT(values)];
    gaspix_eq_t eq;
    OK(gaspix_eq_create(&eq));
    for (size_t i = 0; i < COUNT(plans); i++) {
        gaspix_collective_t sum = sum_of(&values[i], ALL);
        plans[i] = PLAN({.collective = &sum});
    }
    unsigned rounds = 1 + scaled(300);
    for (unsigned round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < COUNT(plans); turn++) {
            size_t i = (turn + mix(round, me) % COUNT(plans)) % COUNT(plans);
            values[i] = 1000 * i + round;
            OK(gaspix_plan_start(plans[i], i ? GASPIX_EQ_NONE : eq, round));
        }
        for (size_t i = 0; i < COUNT(plans); i++) {
            OK(gaspix_plan_wait(plans[i], BLOCK));
            EQUAL(values[i], ranks * (1000 * i + round));
        }
    }
    for (size_t i = 0; i < COUNT(plans); i++)
        OK(gaspix_plan_delete(plans[i]));
    for (unsigned round = 0; round < rounds; round++)
        expect_event(eq, round, GASPI_SUCCESS);
    OK(gaspix_eq_delete(eq));
}

/* Rank 0 alone makes the bad calls, so none may count in the group's order. */
static void bad_steps_have_no_effect(void)
{
    new_segment(0, SIZE);
    unsigned long value = 1;
    gaspix_collective_t sum = sum_of(&value, ALL);
    gaspix_request_t tagged = {.action = GASPIX_WRITE, .tag = 1};
    gaspix_request_t too_long = {.action = GASPIX_WRITE, .size = SIZE + 1};
    const struct {
        gaspix_step_t step;
        gaspi_return_t code;
    } faults[] = {
        {{.request = &tagged}, GASPI_ERROR},
        {{.request = &too_long}, GASPI_ERR_INV_COMMSIZE},
        {{.request = &(gaspix_request_t){.action = GASPIX_WRITE}, .collective = &sum}, GASPI_ERROR},
        {{.collective = &(gaspix_collective_t){0}}, GASPI_ERROR},
        {{.reserved[3] = 1}, GASPI_ERROR},
        {{.after = {9, 0, 1}}, GASPI_ERR_INV_SEG},
        {{.done = {0, 1 << 20, 1}}, GASPI_ERR_INV_NOTIF_ID}};
    for (size_t i = 0; me == 0 && i < COUNT(faults); i++) {
        gaspix_plan_t untouched = 7;
        RETURNS(faults[i].code,
                gaspix_plan_create((gaspix_step_t[]){{.collective = &sum}, faults[i].step}, 2,
                                   &untouched, BLOCK));
        EQUAL(untouched, 7);
    }
    gaspix_plan_t plan;
    if (me == 0) {
        TIMES_OUT(gaspix_plan_create(&(gaspix_step_t){.collective = &sum}, 1, &plan, 1));
        let_go(1);
    } else if (me == 1) {
        hold_back(1);
    }
    START(plan = PLAN({.collective = &sum}));
    OK(gaspix_plan_wait(plan, BLOCK));
    EQUAL(value, ranks);
    OK(gaspix_plan_delete(plan));
}

static void members_that_disagree_get_no_plan(void)
{
    unsigned long values[16] = {0};
    gaspix_plan_t plan;
    gaspix_collective_t collectives[] = {
        sum_of(values, ALL),
        {.pattern = GASPIX_COLL_BROADCAST, .root = me == 2, .receive = values, .size = 8},
        {.pattern = GASPIX_COLL_GATHER,
         .send = values,
         .receive = values + 4,
         .size = me == 3 ? 16 : 8}};
    collectives[0].operation = me == 1 ? GASPIX_OP_MAX : GASPIX_OP_SUM;
    for (size_t i = 0; i < COUNT(collectives); i++)
        RETURNS(GASPI_ERROR, gaspix_plan_create(&(gaspix_step_t){.collective = &collectives[i]}, 1,
                                                &plan, BLOCK));
    roll_call(ALL, everybody(), 1);
}

/* Rank 0 deletes its plan while it is idle, and then one while its collective is yet to begin. */
static void a_deletion_fails_the_runs_that_need_it(void)
{
    new_segment(0, SIZE);
    gaspix_eq_t eq;
    OK(gaspix_eq_create(&eq));
    for (int is_running = 0; is_running < 2; is_running++) {
        unsigned long value = 1;
        gaspix_collective_t sum = sum_of(&value, ALL);
        gaspix_plan_t plan = PLAN({.after = {0, NEVER_SET, me == 0}, .collective = &sum});
        SYNC();
        if (me || is_running)
            OK(gaspix_plan_start(plan, eq, 9));
        if (me == 0)
            OK(gaspix_plan_delete(plan));
        if (me || is_running)
            expect_event(eq, 9, GASPI_ERROR);
        if (me)
            expect_failure(plan);
    }
    OK(gaspix_eq_delete(eq));
}

static void wait_or_delete(unsigned thread, void *context)
{
    if (thread) {
        RETURNS(GASPI_ERROR, gaspix_plan_wait(*(gaspix_plan_t *)context, BLOCK));
    } else {
        nap(10);
        OK(gaspix_plan_delete(*(gaspix_plan_t *)context));
    }
}

static void a_deletion_ends_waits_but_no_request(void)
{
    size_t size = scaled(2 * MIB);
    uint8_t *memory = new_segment(0, 2 * size);
    fill(memory, size, me);
    gaspix_request_t write = {.action = GASPIX_WRITE,
                              .rank = next,
                              .size = size,
                              .remote.offset = size,
                              .arrived = {0, CAME, 1}};
    for (int has_waiters = 0; has_waiters < 2; has_waiters++) {
        gaspix_plan_t plan = PLAN({.request = &write}, {.after = {0, NEVER_SET, 1}});
        START(plan);
        if (has_waiters)
            in_threads(3, wait_or_delete, &plan);
        else
            OK(gaspix_plan_delete(plan));
        TAKE_COUNT(0, CAME, 1);
        VERIFY(memory + size, size, previous);
        SYNC();
    }
}

static void a_lost_segment_fails_the_run(void)
{
    new_segment(0, SIZE);
    new_segment(1, SIZE);
    gaspix_request_t from = {.action = GASPIX_WRITE, .rank = next, .size = 8, .local.segment = 1};
    gaspix_request_t to = {.action = GASPIX_WRITE, .rank = next, .size = 8, .remote.segment = 1};
    gaspix_plan_t waiting = PLAN({.after = {1, NEVER_SET, 1}});
    gaspix_plan_t idle[] = {PLAN({.request = &from}), PLAN({.request = &to})};
    gaspix_plan_t unrelated = PLAN({.after = {0, GO, 1}});
    START(waiting);
    START(unrelated);
    SYNC();
    OK(gaspi_segment_delete(1));
    expect_failure(waiting);
    new_segment(1, SIZE);
    for (size_t i = 0; i < COUNT(idle); i++) {
        START(idle[i]);
        expect_failure(idle[i]);
    }
    tell(0, next, GO, 1);
    OK(gaspix_plan_wait(unrelated, BLOCK));
    OK(gaspix_plan_delete(unrelated));
}

static void a_deleted_target_fails_the_run(void)
{
    new_segment(0, SIZE);
    new_segment(1, SIZE);
    gaspix_plan_t plan =
        PLAN({.request = &(gaspix_request_t){
                  .action = GASPIX_READ, .rank = 0, .size = 8, .remote.segment = 1}});
    START(plan);
    OK(gaspix_plan_wait(plan, BLOCK));
    SYNC();
    if (me == 0)
        OK(gaspi_segment_delete(1));
    SYNC();
    OK(gaspi_proc_ping(0, BLOCK)); /* its reply follows the news */
    START(plan);
    expect_failure(plan);
}

static void earlier_steps_start_first(void)
{
    const unsigned long *words = (unsigned long *)new_segment(0, SIZE);
    unsigned long first = 1, second = 2;
    gaspix_request_t write = {.action = GASPIX_WRITE, .rank = me, .size = 8, .data = &first},
                     later = write;
    later.data = &second;
    gaspix_request_t release = {.action = GASPIX_WRITE, .rank = me, .done = {0, GO, 1}};
    gaspix_plan_t plan =
        PLAN({.after = {0, GO, 1}, .request = &write}, {.request = &release, .done = {0, DONE, 1}},
             {.after = {0, DONE, 1}, .request = &later});
    START(plan);
    OK(gaspix_plan_wait(plan, BLOCK));
    EQUAL(*words, second);
    OK(gaspix_plan_delete(plan));
}

static void start_plan(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *plan)
{
    gaspix_plan_t own = *(_Atomic gaspix_plan_t *)plan;
    if (sender != previous || size != sizeof sender || *(const gaspi_rank_t *)data != sender ||
        gaspix_plan_wait(own, BLOCK) != GASPI_ERROR ||
        gaspix_plan_start(own, GASPIX_EQ_NONE, 0) != GASPI_SUCCESS)
        fail(HERE, "the handler has failed");
}

static void a_step_sends_and_a_handler_starts(void)
{
    new_segment(0, SIZE);
    _Atomic gaspix_plan_t answer =
        PLAN({.request = &(gaspix_request_t){
                  .action = GASPIX_WRITE, .rank = previous, .arrived = {0, CAME, 1}}});
    gaspix_plan_t question = PLAN(
        {.after = {0, GO, 1},
         .request =
             &(gaspix_request_t){
                 .action = GASPIX_SEND, .rank = next, .inbox = 3, .data = &me, .size = sizeof me}},
        {.after = {0, CAME, 1}, .done = {0, DONE, 1}});
    OK(gaspix_inbox_serve(3, start_plan, (void *)&answer));
    START(question);
    tell(0, next, GO, 1);
    for (reach(HERE); !peek(0, DONE);)
        nap(1);
    OK(gaspix_plan_wait(question, BLOCK));
    SYNC();
    OK(gaspix_inbox_serve(3, NULL, NULL));
    OK(gaspix_plan_wait(answer, BLOCK));
    OK(gaspix_plan_delete(answer));
    OK(gaspix_plan_delete(question));
}

static void ignore(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)sender, (void)data, (void)size, (void)state;
}

static void a_flush_ignores_the_messages_of_other_plans(void)
{
    new_segment(0, SIZE);
    gaspix_request_t send = {.action = GASPIX_SEND, .rank = next, .inbox = 3};
    gaspix_request_t flush = {.action = GASPIX_FLUSH, .rank = next, .arrived = {0, CAME, 1}};
    gaspix_plan_t plans[] = {PLAN({.request = &send}), PLAN({.request = &flush}),
                             PLAN({.request = &send}, {.request = &flush})};
    for (size_t i = 0; i < COUNT(plans); i++) {
        START(plans[i]);
        OK(gaspix_plan_wait(plans[i], BLOCK));
        OK(gaspix_plan_delete(plans[i]));
        if (i == 1)
            OK(gaspix_inbox_serve(3, ignore, NULL));
    }
    OK(gaspix_notify_take(0, CAME, 2, BLOCK));
    SYNC();
    OK(gaspix_inbox_serve(3, NULL, NULL));
}

static void a_lost_group_fails_the_run(void)
{
    for (int shrinks = 0; shrinks < 2; shrinks++) {
        unsigned long value = 1;
        gaspi_group_t group = new_group(everybody());
        gaspix_collective_t sum = sum_of(&value, group);
        gaspix_plan_t plan = PLAN({.collective = &sum});
        SYNC();
        if (me)
            START(plan);
        if (me && shrinks)
            expect_failure(plan);
        if (shrinks)
            OK(gaspix_group_shrink(group, &(gaspi_group_t){0}, NULL, BLOCK));
        else
            OK(gaspi_group_delete(group));
        if (me == 0)
            START(plan);
        if (me == 0 || !shrinks)
            expect_failure(plan);
    }
}

/* The survivors end with plans that are still running. */
static void a_death_fails_the_runs_that_address_it(void)
{
    enum { VICTIM = 2 };
    start(NULL);
    new_segment(0, SIZE);
    unsigned long value = 1;
    gaspix_collective_t sum = sum_of(&value, ALL);
    gaspix_request_t write = {.action = GASPIX_WRITE, .rank = VICTIM, .size = 8};
    gaspix_plan_t doomed[] = {PLAN({.collective = &sum}),
                              PLAN({.after = {0, NEVER_SET, 1}, .collective = &sum}),
                              PLAN({.after = {0, NEVER_SET, 1}, .request = &write})};
    gaspix_plan_t waiting = PLAN({.after = {0, NEVER_SET, 1}});
    if (me == VICTIM) {
        hold_back(ranks - 1U);
        raise(SIGKILL);
    }
    START(waiting);
    for (size_t i = 0; i < COUNT(doomed); i++)
        START(doomed[i]);
    OK(gaspi_notify(0, VICTIM, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1, 7,
                    BLOCK));
    for (size_t i = 0; i < COUNT(doomed); i++)
        expect_failure(doomed[i]);
    TIMES_OUT(gaspix_plan_wait(waiting, 10));

    gaspi_group_t survivors = new_group(everybody() & ~(1U << VICTIM));
    sum = sum_of(&value, survivors);
    gaspix_plan_t open = PLAN({.after = {0, NEVER_SET, me == 0}, .collective = &sum});
    START(open);
    OK(gaspi_barrier(survivors, BLOCK));
    stop();
    RETURNS(GASPI_ERR_NOINIT, gaspix_plan_wait(open, BLOCK));
}

const struct test plans_tests[] = {
    {TEST(a_step_takes_only_during_a_run, 4)},
    {TEST(steps_advance_while_ranks_sleep, 4)},
    {TEST(data_is_copied_and_a_flush_follows_it, 4)},
    {TEST(every_pattern_is_persistent, 4)},
    {TEST(plans_run_side_by_side_in_any_order, 4)},
    {TEST(bad_steps_have_no_effect, 4)},
    {TEST(members_that_disagree_get_no_plan, 4)},
    {TEST(a_deletion_fails_the_runs_that_need_it, 4)},
    {TEST(a_deletion_ends_waits_but_no_request, 4)},
    {TEST(a_lost_segment_fails_the_run, 4)},
    {TEST(a_deleted_target_fails_the_run, 4)},
    {TEST(earlier_steps_start_first, 4)},
    {TEST(a_step_sends_and_a_handler_starts, 4)},
    {TEST(a_flush_ignores_the_messages_of_other_plans, 4)},
    {TEST(a_lost_group_fails_the_run, 4)},
    {TEST(a_death_fails_the_runs_that_address_it, 4), .owns_job = true, .lost = 1,
     .policy = "continue"},
    {0},
};
