/* gaspix_group_shrink. The topic chaos adds deaths at random moments. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Recovery.h>
#include <limits.h>
#include <signal.h>

#include "tests/suite/suite.h"

enum { UNTOUCHED = 255 };

/* Each rank clears a bit of its own, in both halves of the word. */
static unsigned long flags_of(unsigned members)
{
    return ~((unsigned long)members << 40 | members);
}

/* Checks the result of a shrink to which each member has brought `flags_of` itself. */
static void expect_result(gaspi_group_t survivors, unsigned long flags, unsigned members)
{
    gaspi_number_t size;
    OK(gaspi_group_size(survivors, &size));
    EQUAL(size, __builtin_popcount(members));
    EQUAL(flags, flags_of(members));
    roll_call(survivors, members, 1);
}

static gaspi_group_t shrink_to(gaspi_group_t group, unsigned members)
{
    gaspi_group_t survivors;
    unsigned long flags = flags_of(1U << me);
    OK(gaspix_group_shrink(group, &survivors, &flags, BLOCK));
    expect_result(survivors, flags, members);
    return survivors;
}

/* Times out for certain only while another member is held back. */
static void begin_shrink(gaspi_group_t group)
{
    gaspi_group_t survivors = UNTOUCHED;
    unsigned long flags = flags_of(1U << me);
    TIMES_OUT(gaspix_group_shrink(group, &survivors, &flags, GASPI_TEST));
    EQUAL(survivors, UNTOUCHED);
    EQUAL(flags, flags_of(1U << me));
}

static void without_a_loss_all_stay(void)
{
    gaspi_group_t group = build_group(everybody());
    gaspi_group_t survivors = shrink_to(group, everybody());
    EXPECT(survivors != group);
    OK(gaspi_group_delete(group));
    OK(gaspi_segment_create(0, 64, survivors, BLOCK, GASPI_MEM_INITIALIZED));
    pass_round(0, 32, 1);
}

static void null_flags_count_as_all_ones(void)
{
    gaspi_group_t survivors;
    unsigned long flags = flags_of(1U << me);
    OK(gaspix_group_shrink(new_group(everybody()), &survivors, me % 2 ? &flags : NULL, BLOCK));
    if (me % 2)
        EQUAL(flags, flags_of(0xA));
    roll_call(survivors, everybody(), 1);
}

static void only_members_take_part(void)
{
    enum { MOST = 0xD };
    gaspi_group_t most = new_group(MOST);
    gaspi_group_t survivors;
    if (is_in(MOST, me))
        shrink_to(most, MOST);
    else
        RETURNS(GASPI_ERR_INV_GROUP, gaspix_group_shrink(most, &survivors, NULL, BLOCK));
    shrink_to(new_group(1U << me), 1U << me);
}

/* A fast member's next shrink overtakes a slow member's last one. */
static void each_shrink_has_its_own_result(void)
{
    gaspi_group_t group = new_group(everybody());
    for (unsigned round = 0; round < scaled(200); round++) {
        gaspi_group_t survivors;
        unsigned long flags = mix(round, me) | mix(me, round);
        unsigned long expected = ULONG_MAX;
        for (gaspi_rank_t rank = 0; rank < ranks; rank++)
            expected &= mix(round, rank) | mix(rank, round);
        POLL(gaspix_group_shrink(group, &survivors, &flags, me % 2 ? GASPI_TEST : BLOCK));
        EQUAL(flags, expected);
        bool moves_on = round % 3 == 0;
        OK(gaspi_group_delete(moves_on ? group : survivors));
        if (moves_on)
            group = survivors;
    }
    shrink_to(group, everybody());
}

/* Each rank in turn calls once, and not again until the others have their result. */
static void goes_on_in_the_background(void)
{
    new_segment(0, 0);
    for (gaspi_rank_t idle = 0; idle < ranks; idle++) {
        gaspi_group_t group = new_group(everybody());
        gaspi_group_t survivors;
        unsigned long flags = me == idle ? 0 : flags_of(1U << me);
        if (me == idle) {
            begin_shrink(group);
            for (gaspi_rank_t rank = 0; rank < ranks; rank++)
                if (rank != me)
                    let_go(rank);
            hold_back(ranks - 1U);
        } else {
            hold_back(1);
        }
        OK(gaspix_group_shrink(group, &survivors, &flags, BLOCK));
        if (me != idle)
            let_go(idle);
        expect_result(survivors, flags, everybody());
    }
}

/* The new groups have the same members, and are made in different orders. */
static void results_match_in_any_order(void)
{
    gaspi_group_t groups[] = {new_group(everybody()), new_group(everybody())};
    gaspi_group_t survivors[2];
    new_segment(0, 0);
    if (me == 0) {
        begin_shrink(groups[0]);
        for (gaspi_rank_t rank = 1; rank < ranks; rank++)
            let_go(rank);
    } else {
        hold_back(1);
    }
    for (unsigned turn = 0; turn < 2; turn++) {
        unsigned which = me == 0 ? !turn : turn;
        OK(gaspix_group_shrink(groups[which], &survivors[which], NULL, BLOCK));
    }
    roll_call(survivors[0], everybody(), 1);
    roll_call(survivors[1], everybody(), 2);
}

static void frees_members_that_wait_in_collectives(void)
{
    gaspi_group_t group = new_group(everybody());
    gaspi_return_t status = GASPI_ERROR;
    int value = 1;
    if (me == 0)
        status = gaspi_barrier(group, BLOCK);
    if (me == 1)
        status = gaspi_segment_create(1, 8, group, BLOCK, GASPI_ALLOC_DEFAULT);
    if (me == 2) {
        do
            status = gaspi_allreduce(&value, &value, 1, GASPI_OP_SUM, GASPI_TYPE_INT, group, 10);
        while (status == GASPI_TIMEOUT);
    }
    EQUAL(status, GASPI_ERROR);
    shrink_to(group, everybody());
    RETURNS(GASPI_ERROR, gaspi_barrier(group, 1000));
    RETURNS(GASPI_ERROR, gaspix_broadcast(&value, sizeof value, 0, group, GASPI_TEST));
}

static void the_result_waits_for_a_free_group_id(void)
{
    gaspi_group_t group = new_group(everybody());
    gaspi_group_t last = group;
    gaspi_group_t survivors = UNTOUCHED;
    unsigned long flags = flags_of(1U << me);
    if (me == 1) {
        for (gaspi_group_t id; gaspi_group_create(&id) == GASPI_SUCCESS;)
            last = id;
        RETURNS(GASPI_ERR_MANY_GRP, gaspix_group_shrink(group, &survivors, &flags, BLOCK));
        EXPECT(survivors == UNTOUCHED && flags == flags_of(1U << me));
        OK(gaspi_group_delete(last));
    }
    shrink_to(group, everybody());
}

static void shrink_or_delete(unsigned thread, void *context)
{
    gaspi_group_t group = *(gaspi_group_t *)context;
    gaspi_group_t survivors;
    if (thread == 0) {
        RETURNS(GASPI_ERR_INV_GROUP, gaspix_group_shrink(group, &survivors, NULL, BLOCK));
    } else {
        nap(20);
        OK(gaspi_group_delete(group));
    }
}

/* The member has done its part, so the others get their result. */
static void deleting_the_group_ends_the_call(void)
{
    gaspi_group_t group = new_group(everybody());
    gaspi_group_t survivors;
    unsigned long flags = flags_of(1U << me);
    new_segment(0, 0);
    if (me == 0) {
        begin_shrink(group);
        in_threads(2, shrink_or_delete, &group);
        let_go(1);
        return;
    }
    if (me == 1)
        hold_back(1);
    OK(gaspix_group_shrink(group, &survivors, &flags, BLOCK));
    EQUAL(flags, flags_of(everybody()));
}

static void await_marks(unsigned members)
{
    for (reach(HERE); corrupt_ranks() != members;)
        nap(1);
}

static void a_member_that_has_left_is_left_out(void)
{
    start(NULL);
    if (me != 0 && me != 2)
        shrink_to(ALL, everybody() & ~0x5U);
    stop();
}

/* Ranks 1 and 3 wait in a barrier that the death alone would not end. */
static void a_dead_member_is_left_out(void)
{
    enum { VICTIM = 2, SURVIVORS = 0xF & ~(1 << VICTIM) };
    start(NULL);
    if (me == VICTIM)
        raise(SIGKILL);
    if (me == 0) {
        await_marks(1 << VICTIM);
    } else {
        gaspi_return_t status;
        while ((status = gaspi_barrier(ALL, 10)) == GASPI_TIMEOUT)
            reach(HERE);
        EQUAL(status, GASPI_ERROR);
    }
    shrink_to(ALL, SURVIVORS);
    shrink_to(ALL, SURVIVORS);
    stop();
}

/* Ranks 0 and 1 are the first two coordinators. Each dies in the shrink, before rank 4 calls. */
static void coordinators_die_in_the_call(void)
{
    enum { LATE = 4, DEAD = 0x3 };
    start(NULL);
    gaspi_group_t group = new_group(everybody());
    new_segment(0, 0);
    if (me != LATE)
        begin_shrink(group);
    /* Unlike let_go, this does not wait for the queue, which the death could make fail. */
    if (me != 0)
        OK(gaspi_notify(0, 0, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1, 0,
                        BLOCK));
    if (me == 0)
        hold_back(ranks - 1U);
    if (me == 1)
        await_marks(1);
    if (me == LATE)
        await_marks(DEAD);
    if (is_in(DEAD, me))
        raise(SIGKILL);
    shrink_to(group, everybody() & ~(unsigned)DEAD);
    stop();
}

static void the_last_survivor_goes_on_alone(void)
{
    start(NULL);
    if (me != 2)
        raise(SIGKILL);
    shrink_to(ALL, 1U << me);
    stop();
}

const struct test shrink_tests[] = {
    {TEST(without_a_loss_all_stay, 4)},
    {TEST(null_flags_count_as_all_ones, 4)},
    {TEST(only_members_take_part, 4)},
    {TEST(each_shrink_has_its_own_result, 4)},
    {TEST(goes_on_in_the_background, 4)},
    {TEST(results_match_in_any_order, 4)},
    {TEST(frees_members_that_wait_in_collectives, 4)},
    {TEST(the_result_waits_for_a_free_group_id, 4)},
    {TEST(deleting_the_group_ends_the_call, 4)},
    {TEST(a_member_that_has_left_is_left_out, 4), .owns_job = true},
    {TEST(a_dead_member_is_left_out, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(coordinators_die_in_the_call, 5), .owns_job = true, .lost = 2, .policy = "continue"},
    {TEST(the_last_survivor_goes_on_alone, 4), .owns_job = true, .lost = 3, .policy = "continue"},
    {0},
};
