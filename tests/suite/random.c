/* Random operations against the model. GASPI_TEST_SEED picks them. */
#include "tests/suite/model.h"

static void one_thread_on_each_rank(void)
{
    model_play(&(struct play){
        .group = ALL, .seed = test_seed(), .threads = 1, .rounds = scaled(25), .steps = 100});
}

static void several_threads_on_each_rank(void)
{
    model_play(&(struct play){
        .group = ALL, .seed = test_seed(), .threads = 3, .rounds = scaled(12), .steps = 150});
}

static void two_groups_side_by_side(void)
{
    model_play(&(struct play){.group = new_group(me % 2 ? 0xA : 0x5),
                              .first_segment = 7,
                              .seed = test_seed() + me % 2U,
                              .threads = 2,
                              .rounds = 2,
                              .steps = scaled(1200)});
}

const struct test random_tests[] = {
    {TEST(one_thread_on_each_rank, 4)},
    {TEST(several_threads_on_each_rank, 4)},
    {TEST(two_groups_side_by_side, 4)},
    {0},
};
