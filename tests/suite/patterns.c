/* gaspix_collective against a serial run. GASPI_TEST_SEED picks the trials. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/trial.h"

static size_t largest_buffer(void)
{
    return 300 * KIB + (scaled(3 * MIB) < 3 * MIB ? scaled(3 * MIB) : 3 * MIB);
}

/* One that is allocated and one that is bound. Returns the room for a buffer. */
static size_t make_segments(void)
{
    size_t room = (largest_buffer() / BUFFER_SLACK + 2) * BUFFER_SLACK;
    new_segment(0, 2 * room);
    OK(gaspi_segment_use(1, allocate(2 * room), 2 * room, ALL, BLOCK, 0));
    return room;
}

static void free_bound_memory(void)
{
    void *memory = base_of(1);
    OK(gaspi_segment_delete(1));
    free(memory);
}

/* A member deletes each group as soon as it has its last result. */
static void play_on_random_groups(unsigned groups, unsigned trials)
{
    size_t room = make_segments();
    for (unsigned g = 0; g < groups; g++) {
        uint64_t seed = mix(mix(test_seed(), ranks), g);
        unsigned members = 1U << seed % ranks | (unsigned)(seed >> 8);
        if (g % 2)
            members |= (unsigned)(seed >> 32);
        members = g == 0 ? everybody() : members & everybody();
        gaspi_group_t group = new_group(members);
        for (unsigned t = 0; t < trials && is_in(members, me); t++) {
            struct recipe recipe = random_recipe(group, largest_buffer(), mix(seed, t));
            recipe.room_in_segments = room;
            trial_play(recipe);
        }
        OK(gaspi_group_delete(group));
    }
    free_bound_memory();
}

static void random_trials_on_few(void)
{
    play_on_random_groups(2 + scaled(14), 40);
}

static void random_trials_on_many(void)
{
    play_on_random_groups(2 + scaled(8), 25);
}

/* Chance alone might leave out one of these. */
static void each_at_the_extremes(void)
{
    size_t room = make_segments();
    gaspi_group_t groups[] = {ALL, new_group(1U << me)};
    FOR_EACH_PATTERN (pattern) {
        bool has_blocks = pattern == GASPIX_COLL_REDUCE_SCATTER || pattern >= GASPIX_COLL_GATHER;
        const size_t sizes[] = {0, 16, largest_buffer() / (has_blocks ? ranks : 1) - 1};
        for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
            struct recipe recipe = random_recipe(groups[i % 2], KIB, mix(test_seed() + i, pattern));
            recipe.pattern = pattern;
            recipe.size = sizes[i / 2] >> i % 2 * 4;
            recipe.is_varied = false;
            recipe.room_in_segments = room;
            trial_play(recipe);
        }
    }
    free_bound_memory();
}

/* Members that only send may run far ahead of the others. */
static void many_small_ones_in_a_row(void)
{
    FOR_EACH_PATTERN (pattern) {
        for (unsigned i = 0; i < 20 + scaled(280); i++)
            trial_play((struct recipe){.pattern = pattern,
                                       .root = (gaspi_rank_t)((test_seed() + pattern) % ranks),
                                       .size = 8 + i % 3 * 100,
                                       .seed = mix(test_seed(), i)});
    }
}

/* One thread has one open on each of several groups, and members finish them in different orders.
 */
static void open_on_several_groups(void)
{
    gaspi_group_t groups[] = {ALL, new_group(everybody()), new_group(me % 2 ? 0xA : 0x5)};
    for (unsigned round = 0; round < 2 + scaled(30); round++) {
        struct trial *trials[COUNT(groups)];
        gaspi_return_t results[COUNT(groups)];
        for (size_t i = 0; i < COUNT(groups); i++) {
            size_t g = (i + me) % COUNT(groups);
            uint64_t seed = mix(mix(test_seed(), round), g);
            trials[i] = trial_prepare(random_recipe(groups[g], largest_buffer(), seed));
            results[i] = gaspix_collective(&trials[i]->description, GASPI_TEST);
        }
        for (size_t i = 0; i < COUNT(groups); i++) {
            OK(results[i] == GASPI_TIMEOUT ? trial_finish(trials[i], BLOCK) : results[i]);
            trial_check(trials[i], GASPI_SUCCESS);
            trial_discard(trials[i]);
        }
    }
}

static void play_in_thread(unsigned thread, void *groups)
{
    for (unsigned i = 0; i < 5 + scaled(60); i++)
        trial_play(random_recipe(((gaspi_group_t *)groups)[thread], largest_buffer() / 4,
                                 mix(mix(test_seed(), thread), i)));
}

static void a_thread_for_each_group(void)
{
    gaspi_group_t groups[] = {ALL, new_group(everybody()), new_group(me < 2 ? 0x3 : 0xC)};
    in_threads(COUNT(groups), play_in_thread, groups);
}

static void a_barrier_waits_for_all(void)
{
    const gaspix_collective_t barrier = {.pattern = GASPIX_COLL_BARRIER};
    new_segment(0, 0);
    for (gaspi_rank_t late = 0; late < ranks; late++) {
        if (me == late) {
            hold_back(ranks - 1U);
        } else {
            TIMES_OUT(gaspix_collective(&barrier, 2));
            let_go(late);
        }
        OK(gaspix_collective(&barrier, BLOCK));
    }
}

/* These sums round, so they show the order in which their terms were added. */
static void results_repeat_to_the_bit(void)
{
    const size_t counts[] = {3, 1001, 10007 + scaled(30000)};
    for (size_t i = 0; i < COUNT(counts); i++) {
        size_t size = counts[i] * sizeof(float);
        float *terms = allocate(ranks * size), *first = allocate(size), *again = allocate(size);
        for (size_t k = 0; k < ranks * counts[i]; k++)
            terms[k] = (float)(int32_t)mix(me, k) / (float)(1 + mix(k, me) % 1000);
        for (gaspix_pattern_t pattern = GASPIX_COLL_REDUCE; is_reduction(pattern); pattern++) {
            gaspix_collective_t sum = {.pattern = pattern,
                                       .root = 1,
                                       .send = terms,
                                       .receive = memset(first, 0, size),
                                       .size = size,
                                       .operation = GASPIX_OP_SUM,
                                       .type = GASPI_TYPE_FLOAT};
            OK(gaspix_collective(&sum, BLOCK));
            for (unsigned run = 0; run < 3; run++) {
                sum.receive = memset(again, 0, size);
                nap((unsigned)(mix(run, me) % 3));
                POLL(gaspix_collective(&sum, (run + me) % 2 ? GASPI_TEST : BLOCK));
                EXPECT(memcmp((void *)first, (void *)again, size) == 0);
            }
            if (pattern == GASPIX_COLL_ALLREDUCE) {
                OK(gaspix_broadcast(again, size, 0, ALL, BLOCK));
                EXPECT(memcmp((void *)first, (void *)again, size) == 0);
            }
        }
        free(terms);
        free(first);
        free(again);
    }
}

const struct test patterns_tests[] = {
    {TEST(each_at_the_extremes, 4)},
    {TEST(random_trials_on_few, 4)},
    {TEST(many_small_ones_in_a_row, 4)},
    {TEST(open_on_several_groups, 4)},
    {TEST(a_thread_for_each_group, 4)},
    {TEST(a_barrier_waits_for_all, 4)},
    {TEST(random_trials_on_many, 9), .configure = allow_long_vectors},
    {TEST(results_repeat_to_the_bit, 9), .configure = allow_long_vectors},
    {0},
};
