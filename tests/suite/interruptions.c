/* A death, or the deletion of its group, ends gaspix_collective and frees its buffers. */
#include <GASPIX_Recovery.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "tests/suite/trial.h"

enum { VICTIM = 1, SURVIVORS = 0xF & ~(1 << VICTIM) };

static gaspi_timeout_t own_timeout(unsigned turn)
{
    const gaspi_timeout_t timeouts[] = {BLOCK, GASPI_TEST, 5};
    return timeouts[(me + turn) % COUNT(timeouts)];
}

/* Data flows from `source` to as many members as the pattern allows. */
static struct trial *prepare_with_source(gaspix_pattern_t pattern, gaspi_group_t group,
                                         gaspi_rank_t source, bool is_large)
{
    bool is_from_root = pattern == GASPIX_COLL_BROADCAST || pattern == GASPIX_COLL_SCATTER;
    return trial_prepare((struct recipe){.pattern = pattern,
                                         .group = group,
                                         .root = is_from_root ? source : source + 1,
                                         .size = is_large ? 300 * KIB : 48,
                                         .seed = mix(test_seed(), pattern),
                                         .is_irregular = true});
}

/* The victim goes on only when all others have come here. */
static void release_victim(void)
{
    if (me == VICTIM)
        hold_back(ranks - 1U);
    else /* it may be dead before this rank could wait for the queue */
        OK(gaspi_notify(0, VICTIM, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1, 0,
                        BLOCK));
}

static void learn_of_the_death(void)
{
    while (gaspi_proc_ping(VICTIM, BLOCK) == GASPI_SUCCESS)
        nap(5);
}

static void carry_on_and_stop(struct trial **ended, unsigned count)
{
    learn_of_the_death();
    gaspi_group_t survivors = new_group(SURVIVORS);
    for (unsigned i = 0; i < 2 * PATTERNS; i++)
        trial_play(random_recipe(survivors, 100 * KIB, mix(test_seed(), i)));
    OK(gaspi_barrier(survivors, BLOCK));
    for (unsigned i = 0; i < count; i++)
        trial_discard(ended[i]);
    EQUAL(corrupt_ranks(), 1 << VICTIM);
    stop();
}

static void a_member_dies_before_it_calls(void)
{
    struct trial *trials[2 * PATTERNS];
    gaspi_return_t results[COUNT(trials)] = {0};
    start(NULL);
    new_segment(0, 0);
    for (unsigned i = 0; i < COUNT(trials); i++) {
        trials[i] = prepare_with_source(1 + i / 2, new_group(everybody()), VICTIM, i % 2);
        if (mix(test_seed(), i) % 2)
            trial_play(trials[i]->recipe);
    }
    SYNC();
    for (unsigned i = 0; i < COUNT(trials) && me != VICTIM; i++)
        results[i] = gaspix_collective(&trials[i]->description, GASPI_TEST);
    release_victim();
    if (me == VICTIM) {
        nap(50); /* so that some are blocked by then */
        raise(SIGKILL);
    }
    for (unsigned i = 0; i < COUNT(trials); i++) {
        if (results[i] == GASPI_TIMEOUT)
            results[i] = trial_finish(trials[i], own_timeout(i));
        if (is_in(trial_sources(trials[i]), VICTIM))
            RETURNS(GASPI_ERROR, results[i]);
        trial_check(trials[i], results[i]);
        trial_reuse(trials[i]);
    }
    carry_on_and_stop(trials, COUNT(trials));
}

/* That holds also for a member that needs nothing from the dead one. */
static void a_known_death_fails_every_pattern(void)
{
    struct trial *trials[PATTERNS];
    start(NULL);
    new_segment(0, 0);
    for (unsigned i = 0; i < PATTERNS; i++)
        trials[i] = prepare_with_source(1 + i, new_group(everybody()), 2, i % 2);
    release_victim();
    if (me == VICTIM)
        raise(SIGKILL);
    learn_of_the_death();
    for (unsigned i = 0; i < PATTERNS; i++) {
        RETURNS(GASPI_ERROR, trial_finish(trials[i], own_timeout(i)));
        trial_check(trials[i], GASPI_ERROR);
        trial_reuse(trials[i]);
    }
    carry_on_and_stop(trials, PATTERNS);
}

/* A survivor that has failed overwrites its buffers, which must not reach another's result. */
static void a_member_dies_at_any_moment(void)
{
    start(NULL);
    new_segment(0, 0);
    gaspi_group_t group = new_group(everybody());
    release_victim();
    if (me == VICTIM) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        long nanoseconds = 1 + (long)(mix(test_seed(), 0) % 100000000);
        timer_t timer;
        EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
        EQUAL(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL),
              0);
    }
    for (uint64_t seed = mix(test_seed(), 1);; seed++) {
        struct trial *trial = trial_prepare(random_recipe(group, MIB, seed));
        gaspi_return_t result = trial_run(trial);
        trial_check(trial, result);
        trial_reuse(trial);
        if (result == GASPI_ERROR) {
            carry_on_and_stop(&trial, 1);
            return;
        }
        trial_discard(trial);
    }
}

/* The others call afterwards. They get what the leaver had at first, or no result. */
static void deleting_the_group_ends_an_open_one(void)
{
    enum { LEAVER = 1 };
    for (unsigned i = 0; i < 2 * PATTERNS; i++) {
        gaspi_group_t group = new_group(everybody());
        struct trial *trial = prepare_with_source(1 + i / 2, group, 0, i % 2);
        if (mix(test_seed(), i) % 2)
            trial_play(trial->recipe);
        if (me == LEAVER) {
            TIMES_OUT(gaspix_collective(&trial->description, GASPI_TEST));
            OK(gaspi_group_delete(group));
            trial_check(trial, GASPI_ERROR);
            trial_reuse(trial);
            RETURNS(GASPI_ERR_INV_GROUP, gaspix_collective(&trial->description, BLOCK));
        }
        SYNC();
        if (me != LEAVER) {
            gaspi_return_t result = gaspix_collective(&trial->description, 5);
            OK(gaspi_group_delete(group));
            trial_check(trial, result == GASPI_TIMEOUT ? GASPI_ERROR : result);
            trial_reuse(trial);
        }
        SYNC();
        trial_discard(trial);
    }
}

struct busy_group {
    gaspi_group_t group;
    _Atomic bool is_in_operator, may_return;
};

static gaspi_return_t linger(void *one, void *other, void *result, void *state,
                             gaspi_number_t count, gaspi_size_t size, gaspi_timeout_t timeout)
{
    (void)other, (void)timeout;
    struct busy_group *busy = state;
    for (busy->is_in_operator = true; me == 0 && !busy->may_return;)
        nap(1);
    memcpy(result, one, count * size);
    return GASPI_SUCCESS;
}

static void reduce_or_delete(unsigned thread, void *context)
{
    struct busy_group *busy = context;
    long value = 1;
    if (thread == 1) {
        (void)gaspi_allreduce_user(&value, &value, 1, sizeof value, linger, busy, busy->group,
                                   BLOCK);
        return;
    }
    while (!busy->is_in_operator)
        nap(1);
    gaspix_collective_t broadcast = {GASPIX_COLL_BROADCAST, busy->group, 1, .receive = &value,
                                     .size = sizeof value};
    if (me == 0) {
        TIMES_OUT(gaspix_collective(&broadcast, GASPI_TEST));
        OK(gaspi_group_delete(busy->group));
        value = -1;
    }
    SYNC();
    if (me == 1)
        (void)gaspix_collective(&broadcast, 50);
    SYNC();
    nap(60); /* the progress thread's longest pause */
    EQUAL(value, me == 0 ? -1 : 1);
    busy->may_return = true;
}

static void deleting_ends_it_while_a_thread_is_in_the_group(void)
{
    in_threads(2, reduce_or_delete, &(struct busy_group){.group = new_group(everybody())});
}

/* On verbs the receiver has let the root write into its segment, and must take that back. */
static void a_late_root_writes_nothing_after_an_error(void)
{
    enum { SIZE = 512 * KIB, RECEIVER = 1 };
    uint8_t *bytes = new_segment(0, SIZE);
    gaspi_group_t group = new_group(everybody());
    gaspi_group_t survivors;
    gaspix_collective_t broadcast = {GASPIX_COLL_BROADCAST, group, 0, .receive = bytes,
                                     .size = SIZE};
    OK(gaspix_collective(&broadcast, BLOCK));
    SYNC();
    if (me == 2) {
        nap(50);
        TIMES_OUT(gaspix_group_shrink(group, &survivors, NULL, GASPI_TEST));
    }
    if (me == RECEIVER)
        RETURNS(GASPI_ERROR, gaspix_collective(&broadcast, BLOCK));
    fill(bytes, SIZE, me);
    SYNC();
    if (me == 0)
        (void)gaspix_collective(&broadcast, 100);
    SYNC();
    VERIFY(bytes, SIZE, me);
    OK(gaspix_group_shrink(group, &survivors, NULL, BLOCK));
}

const struct test interruptions_tests[] = {
    {TEST(a_late_root_writes_nothing_after_an_error, 3)},
    {TEST(deleting_ends_it_while_a_thread_is_in_the_group, 2)},
    {TEST(deleting_the_group_ends_an_open_one, 4)},
    {TEST(a_member_dies_before_it_calls, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(a_known_death_fails_every_pattern, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(a_member_dies_at_any_moment, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {0},
};
