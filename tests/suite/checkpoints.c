/* Checkpoints in memory. tests/checkpoint has files, and deaths at random moments. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Recovery.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { UNTOUCHED = 0xA5 };

static size_t room(void)
{
    return scaled(600 * KIB) + 4 * KIB;
}

/* Sizes grow and shrink with the version, and one part of each save is empty or tiny. */
static size_t size_of(unsigned long version, unsigned member)
{
    return (version + member) % 4 ? room() / (1 + (version + member) % 3) - member : version % 2;
}

static uint8_t *part_of(unsigned long version, unsigned member)
{
    uint8_t *data = allocate(room());
    fill(data, size_of(version, member), mix(version, member));
    return data;
}

static void save(const char *name, unsigned long version, unsigned member, gaspi_group_t group)
{
    uint8_t *data = part_of(version, member);
    OK(gaspix_checkpoint_save(name, data, size_of(version, member), version, group, BLOCK));
    free(data);
}

static void expect_part(const char *name, unsigned long version, unsigned member, unsigned members,
                        gaspi_group_t group)
{
    uint8_t *data = memset(allocate(room()), UNTOUCHED, room());
    gaspi_size_t size = room();
    unsigned long loaded;
    gaspi_number_t savers;
    OK(gaspix_checkpoint_load(name, (gaspi_rank_t)member, data, &size, &loaded, &savers, group,
                              BLOCK));
    EQUAL(loaded, version);
    EQUAL(savers, members);
    EQUAL(size, size_of(version, member));
    VERIFY(data, size, mix(version, member));
    VERIFY_ALL_ARE(data + size, room() - size, UNTOUCHED);
    free(data);
}

static void expect_none(const char *name, gaspi_group_t group)
{
    RETURNS(GASPI_ERROR,
            gaspix_checkpoint_load(name, 0, NULL, &(gaspi_size_t){0}, NULL, NULL, group, BLOCK));
}

static void the_latest_loads_whatever_its_version(void)
{
    static const unsigned long versions[] = {5, 6, 2, ~0UL - 8, 0};
    expect_none("latest", ALL);
    save("other", 9, me, ALL);
    for (unsigned turn = 0; turn < COUNT(versions); turn++) {
        save("latest", versions[turn], me, ALL);
        expect_part("latest", versions[turn], (me + turn) % ranks, ranks, ALL);
    }
    expect_part("other", 9, 1, ranks, ALL);
}

static void a_mistake_is_the_callers_alone(void)
{
    save("mistake", 1, me, ALL);
    uint8_t *data = memset(allocate(room()), UNTOUCHED, room());
    gaspi_size_t size = size_of(1, 0) - (me == 0);
    gaspi_number_t members = 0;
    RETURNS(me == 0   ? GASPI_ERR_INV_SIZE
            : me == 1 ? GASPI_ERR_INV_RANK
                      : GASPI_SUCCESS,
            gaspix_checkpoint_load("mistake", me == 1 ? ranks : 0, me == 2 ? NULL : data, &size,
                                   NULL, &members, ALL, BLOCK));
    EQUAL(size, size_of(1, 0));
    EQUAL(members, ranks);
    if (me == 3)
        VERIFY(data, size, mix(1, 0));
    else
        VERIFY_ALL_ARE(data, room(), UNTOUCHED);
    free(data);
}

static void names_have_63_characters_at_most(void)
{
    char name[65] = "";
    memset(name, 'x', 64);
    RETURNS(GASPI_ERROR, gaspix_checkpoint_save(name, NULL, 0, 1, ALL, BLOCK));
    RETURNS(GASPI_ERROR, gaspix_checkpoint_save("..", NULL, 0, 1, ALL, BLOCK));
    memcpy(name + 57, "Az09_-", 7);
    save(name, 1, me, ALL);
    expect_part(name, 1, next, ranks, ALL);
}

static void a_name_holds_across_groups(void)
{
    gaspi_group_t pair = new_group(me < 2 ? 0x3 : 0xC), alone = new_group(1U << me);
    if (me >= 2)
        save("across", 1, me - 2U, pair);
    expect_part("across", 1, me % 2, 2, ALL);
    if (me < 2)
        expect_none("across", pair);
    if (me == 3)
        save("across", 2, 0, alone);
    expect_part("across", 2, 0, 1, ALL);
    save("across", 3, me, ALL);
    expect_part("across", 3, previous, ranks, ALL);
}

static void a_disagreement_fails_all_and_keeps_the_last_save(void)
{
    save("agreed", 1, me, ALL);
    RETURNS(GASPI_ERROR, gaspix_checkpoint_save("agreed", &me, 1, me == 2 ? 3 : 2, ALL, BLOCK));
    RETURNS(GASPI_ERROR, gaspix_checkpoint_save(me ? "agreed" : "odd", &me, 1, 2, ALL, BLOCK));
    if (me == 1)
        expect_none("agreed", ALL);
    else
        RETURNS(GASPI_ERROR, gaspix_checkpoint_save("agreed", &me, 1, 0, ALL, BLOCK));
    expect_part("agreed", 1, next, ranks, ALL);
}

static void timeouts_continue_with_the_first_calls_data(void)
{
    new_segment(0, 0);
    uint8_t *data = part_of(1, me);
    gaspi_size_t size = size_of(1, me);
    if (me == 0) {
        hold_back(ranks - 1U);
    } else {
        TIMES_OUT(gaspix_checkpoint_save("polled", data, size, 1, ALL, GASPI_TEST));
        memset(data, 0, size);
        RETURNS(GASPI_ERR_ACTIVE_COLL, gaspix_checkpoint_save("polled", data, size, 2, ALL, BLOCK));
        let_go(0);
    }
    POLL(gaspix_checkpoint_save("polled", data, size, 1, ALL, GASPI_TEST));
    size = room();
    POLL(gaspix_checkpoint_load("polled", next, data, &size, NULL, NULL, ALL, GASPI_TEST));
    EQUAL(size, size_of(1, next));
    VERIFY(data, size, mix(1, next));
    free(data);
}

static void open_collectives_are_left_alone(void)
{
    new_segment(0, 0);
    gaspix_collective_t barrier = {.pattern = GASPIX_COLL_BARRIER, .group = ALL};
    if (me == 0) {
        hold_back(ranks - 1U);
    } else {
        TIMES_OUT(gaspix_collective(&barrier, GASPI_TEST));
        RETURNS(GASPI_ERR_ACTIVE_COLL, gaspix_checkpoint_save("beside", &me, 1, 9, ALL, BLOCK));
        TIMES_OUT(gaspi_barrier(ALL, GASPI_TEST));
        let_go(0);
    }
    OK(gaspix_collective(&barrier, BLOCK));
    save("beside", 1, me, ALL);
    expect_part("beside", 1, next, ranks, ALL);
    SYNC();
    EXPECT(is_quiet(0));
}

static void deleting_the_group_ends_an_open_save(void)
{
    gaspi_group_t group = new_group(everybody());
    save("deleted", 1, me, group);
    SYNC();
    if (me != 0)
        TIMES_OUT(gaspix_checkpoint_save("deleted", &me, 1, 2, group, GASPI_TEST));
    SYNC();
    OK(gaspi_group_delete(group));
    EQUAL(new_group(everybody()), group);
    expect_part("deleted", 1, next, ranks, group);
    save("deleted", 2, me, group);
    expect_part("deleted", 2, previous, ranks, group);
}

/* Rank 0 never continues its last save. */
static void survivors_load_the_dead_ranks_part(void)
{
    enum { VICTIM = 1, SPARE = 3 };
    start(NULL);
    new_segment(0, 0);
    gaspi_group_t workers = new_group(0x7), survivors;
    if (me != SPARE) {
        save("state", 1, me, workers);
        save("state", 2, me, workers);
    }
    if (me == VICTIM) {
        for (gaspi_notification_id_t other = 0; other < ranks; other++)
            if (other != VICTIM)
                TAKE(0, other);
        raise(SIGKILL);
    }
    OK(gaspi_notify(0, VICTIM, me, 1, 0, BLOCK));
    (void)gaspi_wait(0, BLOCK); /* the victim may be dead by then */
    if (me != SPARE)
        EXPECT(gaspix_checkpoint_save("state", &me, 1, 3, workers, me ? BLOCK : GASPI_TEST) !=
               GASPI_SUCCESS);
    OK(gaspix_group_shrink(ALL, &survivors, NULL, BLOCK));
    for (unsigned turn = 0; turn < 3; turn++)
        expect_part("state", 2, (me + turn) % 3, 3, survivors);
    save("state", 3, me > VICTIM ? me - 1U : me, survivors);
    expect_part("state", 3, me % 3, 3, survivors);
    OK(gaspi_barrier(survivors, BLOCK));
    stop();
}

const struct test checkpoints_tests[] = {
    {TEST(the_latest_loads_whatever_its_version, 4)},
    {TEST(a_mistake_is_the_callers_alone, 4)},
    {TEST(names_have_63_characters_at_most, 4)},
    {TEST(a_name_holds_across_groups, 4)},
    {TEST(a_disagreement_fails_all_and_keeps_the_last_save, 4)},
    {TEST(timeouts_continue_with_the_first_calls_data, 4)},
    {TEST(open_collectives_are_left_alone, 4)},
    {TEST(deleting_the_group_ends_an_open_save, 4)},
    {TEST(survivors_load_the_dead_ranks_part, 4), .owns_job = true, .lost = 1,
     .policy = "continue"},
    {0},
};
