/* A collective that a member has opened goes on while that member makes no call. */
#include <GASPIX_Events.h>

#include "tests/suite/trial.h"

typedef gaspi_return_t call_function(const gaspix_collective_t *c, gaspi_timeout_t timeout);

/* The call that does one pattern alone, for a sum of doubles in a regular trial. */
static gaspi_return_t call_by_name(const gaspix_collective_t *c, gaspi_timeout_t timeout)
{
    switch (c->pattern) {
    case GASPIX_COLL_BARRIER:
        return gaspi_barrier(c->group, timeout);
    case GASPIX_COLL_ALLREDUCE:
        return gaspi_allreduce((gaspi_pointer_t)c->send, c->receive,
                               (gaspi_number_t)(c->size / sizeof(double)), GASPI_OP_SUM, c->type,
                               c->group, timeout);
    case GASPIX_COLL_BROADCAST:
        return gaspix_broadcast(c->receive, c->size, c->root, c->group, timeout);
    case GASPIX_COLL_ALLGATHER:
        return c->receive_sizes ? gaspix_allgatherv(c->send, c->receive, c->receive_sizes, NULL,
                                                    c->group, timeout)
                                : gaspix_allgather(c->send, c->receive, c->size, c->group, timeout);
    default:
        return c->send_sizes ? gaspix_alltoallv(c->send, c->send_sizes, NULL, c->receive,
                                                c->receive_sizes, NULL, c->group, timeout)
                             : gaspix_alltoall(c->send, c->receive, c->size, c->group, timeout);
    }
}

/* The others begin only after this member's first call has returned. */
static void open_and_stay_away(call_function *call, const struct trial *trial, unsigned active)
{
    const gaspi_notification_t *finished;
    OK(gaspix_notification_ptr(0, &finished));
    bool is_open = needs_retry(HERE, "the first call", call(&trial->description, GASPI_TEST));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        if (is_in(active, rank))
            let_go(rank);
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        for (reach(HERE);
             is_in(active, rank) && !__atomic_load_n(finished + rank, __ATOMIC_ACQUIRE);)
            nap(1);
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        OK(gaspi_notify_reset(0, rank, NULL));
    if (is_open)
        OK(call(&trial->description, BLOCK));
}

static void finish_and_report(call_function *call, const struct trial *trial, unsigned idle)
{
    hold_back((unsigned)__builtin_popcount(idle));
    OK(call(&trial->description, BLOCK));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        if (is_in(idle, rank))
            tell(0, rank, me, 1);
}

/* First one member is idle, and then all but that one. */
static void play(call_function *call, struct recipe recipe)
{
    unsigned one = 1U << mix(recipe.seed, 0) % ranks;
    const unsigned idle_sets[] = {one, everybody() & ~one};
    recipe.root = (gaspi_rank_t)(mix(recipe.seed, 1) % ranks);
    for (size_t i = 0; i < COUNT(idle_sets); i++, recipe.seed++) {
        struct trial *trial = trial_prepare(recipe);
        if (is_in(idle_sets[i], me))
            open_and_stay_away(call, trial, everybody() & ~idle_sets[i]);
        else
            finish_and_report(call, trial, idle_sets[i]);
        trial_check(trial, GASPI_SUCCESS);
        trial_discard(trial);
        SYNC();
    }
}

/* The first one on a group may have to set it up, which must go on in the background too. */
static void play_sizes(call_function *call, gaspix_pattern_t pattern, size_t largest)
{
    const size_t sizes[] = {8, 2000, largest};
    gaspi_group_t group = new_group(everybody());
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        bool is_varied = i >= COUNT(sizes);
        if (is_varied && pattern != GASPIX_COLL_REDUCE_SCATTER && pattern < GASPIX_COLL_GATHER)
            break;
        play(call, (struct recipe){.pattern = pattern,
                                   .group = group,
                                   .size = sizes[(i + test_seed() + pattern) % COUNT(sizes)],
                                   .is_varied = is_varied,
                                   .seed = mix(mix(test_seed(), pattern), i),
                                   .is_irregular = call == gaspix_collective});
    }
    OK(gaspi_group_delete(group));
}

static size_t large_size(void)
{
    return (200 * KIB + (scaled(2 * MIB) < 2 * MIB ? scaled(2 * MIB) : 2 * MIB)) / ranks;
}

static void every_pattern(void)
{
    new_segment(0, 0);
    FOR_EACH_PATTERN (pattern)
        play_sizes(gaspix_collective, pattern, large_size());
}

static void barrier_and_allreduce(void)
{
    new_segment(0, 0);
    play_sizes(call_by_name, GASPIX_COLL_BARRIER, 0);
    play_sizes(call_by_name, GASPIX_COLL_ALLREDUCE, ranks * large_size());
}

static void broadcast_allgather_and_alltoall(void)
{
    new_segment(0, 0);
    play_sizes(call_by_name, GASPIX_COLL_BROADCAST, ranks * large_size());
    play_sizes(call_by_name, GASPIX_COLL_ALLGATHER, large_size());
    play_sizes(call_by_name, GASPIX_COLL_ALLTOALL, large_size());
}

const struct test background_tests[] = {
    {TEST(every_pattern, 9), .configure = allow_long_vectors},
    {TEST(barrier_and_allreduce, 9), .configure = allow_long_vectors},
    {TEST(broadcast_allgather_and_alltoall, 9), .configure = allow_long_vectors},
    {0},
};
