/* Proves each schedule for many counts of members, and holds its cost to a formula. The output is
 * the table of costs in docs/running/performance.md. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/common.h"
#include "tests/unit/play.h"
#include "tests/unit/unit.h"

enum { EVERY_COUNT_TO = 300, EVERY_ROOT_TO = 40, EVERY_PAIR_TO = 1025, COUNT_MAX = 65535 };
enum { EVERY_WIDTH_TO = 40 };
enum { FULL_SCALE = 100 };
enum { NARROW = 4, WIDE = 32 }; /* partners in a batch, as in alltoall.c */
/* Halves evenly among any number of members. */
enum { VECTOR = 1 << 16 };

static unsigned scaled(unsigned count)
{
    const char *text = getenv("GASPI_TEST_SCALE");
    size_t scale = text ? strtoul(text, NULL, 10) : 0;
    return scale && scale < FULL_SCALE ? (unsigned)(count * scale / FULL_SCALE) : count;
}

static uint64_t log2_down(uint64_t n)
{
    return 63 - (uint64_t)__builtin_clzll(n);
}

static uint64_t log2_up(uint64_t n)
{
    return log2_down(2 * n - 1);
}

static struct cost expect(struct game game, struct cost formula)
{
    struct cost cost = play(&game);
    if (memcmp(&cost, &formula, sizeof cost) != 0)
        ck_abort_msg("%s of %u members, root %u: rounds, messages, elements and busiest are "
                     "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 ", not "
                     "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                     game.name, game.count, game.root, cost.rounds, cost.messages, cost.elements,
                     cost.busiest, formula.rounds, formula.messages, formula.elements,
                     formula.busiest);
    return cost;
}

/* For root 0, each figure beside its lower bound. Data is in units of `unit` elements. */
static void print_row(struct game game, struct cost cost, double unit, unsigned least_messages,
                      double least_data, double least_busiest)
{
    if (game.root || (game.count != 4 && game.count != EVERY_COUNT_TO && game.count != COUNT_MAX))
        return;
    printf("| %s | %u | %" PRIu64 " (%" PRIu64 ") | %" PRIu64
           " (%u) | %.0f (%.0f) | %.5g (%.5g) |\n",
           game.name, game.count, cost.rounds, log2_up(game.count), cost.messages, least_messages,
           (double)cost.elements / unit, least_data, (double)cost.busiest / unit, least_busiest);
    fflush(stdout);
}

/* Every root of a small count, and else the first, the middle and the last. */
static unsigned next_root(unsigned root, unsigned n)
{
    if (n <= EVERY_ROOT_TO || root == n - 1)
        return root + 1;
    return root ? n - 1 : n / 2;
}

/* Blocks of 0 to 3 elements. */
static struct game with_uneven_blocks(struct game game)
{
    static unsigned bounds[COUNT_MAX + 1];
    unsigned seed = game.count;
    for (unsigned i = 0; i < game.count; i++)
        bounds[i + 1] = bounds[i] + (unsigned)rand_r(&seed) % 4;
    game.bounds = bounds;
    game.elements = bounds[game.count];
    return game;
}

static void plan_barrier(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_barrier(schedule, self, game->count);
}

static void prove_barrier(unsigned n)
{
    struct game game = {"Barrier", GOAL_BARRIER, plan_barrier, .count = n};
    struct cost cost =
        expect(game, (struct cost){.rounds = log2_up(n), .messages = n * log2_up(n)});
    print_row(game, cost, 1, 2 * (n - 1), 0, 0);
}

static void plan_broadcast(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_broadcast(schedule, self, game->count, game->root, game->elements);
}

static void prove_broadcast(unsigned n)
{
    struct game game = {"Broadcast", GOAL_BROADCAST, plan_broadcast, .count = n,
                        .elements = VECTOR};
    struct cost formula = {.rounds = log2_up(n),
                           .messages = n - 1,
                           .elements = (uint64_t)(n - 1) * VECTOR,
                           .busiest = log2_up(n) * VECTOR};
    for (; game.root < n; game.root = next_root(game.root, n))
        print_row(game, expect(game, formula), VECTOR, n - 1, n - 1, 1);
}

/* Of the blocks in a gather. That of member i climbs the largest subtree without the root, in one
 * message for each bit of its place there, and that subtree then goes to the root. */
static struct cost cost_of_gather(unsigned n, unsigned root)
{
    struct cost cost = {.rounds = log2_up(n), .messages = n - 1};
    for (unsigned i = 0; i < n; i++) {
        if (i == root)
            continue;
        unsigned span = 1U << log2_down(i ^ root);
        cost.elements += 1 + (unsigned)__builtin_popcount(i % span);
        cost.busiest = larger(cost.busiest, i % span + 1);
    }
    return cost;
}

static void plan_broadcast_split(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_broadcast_split(schedule, self, game->count, game->root, game->elements);
}

/* The allgather brings a member the blocks again that it has passed on in the scatter, and may do
 * so while it still sends them. */
static void prove_broadcast_split(unsigned n)
{
    enum { BLOCK = 3 };
    struct game game = {"Broadcast, split", GOAL_BROADCAST, plan_broadcast_split, .count = n,
                        .overlap = OVERLAP_SAME_BYTES};
    /* The largest count takes too long for more than one play. */
    for (; game.root < (n < COUNT_MAX ? n : 1); game.root = next_root(game.root, n)) {
        /* The root's receives are dropped from the allgather. One of them may wrap around. */
        unsigned to_end = n - game.root;
        uint64_t dropped = log2_up(n) + (game.root && (to_end & (to_end - 1)));
        uint64_t blocks = cost_of_gather(n, game.root).elements + (uint64_t)(n - 1) * (n - 1);
        /* Root 0 of two sends the vector's end and then its start, which go together. */
        struct cost formula = {.rounds = n == 2 && !game.root ? 1 : 2 * log2_up(n),
                               .messages = (n - 1) * (log2_up(n) + 2) - dropped,
                               .elements = blocks * BLOCK,
                               .busiest = (uint64_t)2 * (n - 1) * BLOCK};
        game.elements = n * BLOCK;
        print_row(game, expect(game, formula), game.elements, n - 1, n - 1, 1);
        /* These leave uneven and empty ranges. */
        static const uint32_t lengths[] = {UINT32_MAX, 37, 0};
        for (size_t i = 0;
             i < (n <= EVERY_ROOT_TO ? COUNT_OF(lengths) : !game.root && n < COUNT_MAX); i++) {
            game.elements = lengths[i];
            ck_assert_uint_eq(play(&game).messages, formula.messages);
        }
    }
}

static void plan_tree(struct schedule *schedule, unsigned self, const struct game *game)
{
    (game->goal == GOAL_GATHER ? schedule_gather : schedule_scatter)(schedule, self, game->count,
                                                                     game->root);
    if (game->bounds)
        schedule_stretch(schedule, game->bounds);
}

static void prove_tree(const char *name, enum goal goal, unsigned n)
{
    struct game game = {name, goal, plan_tree, .count = n, .elements = n};
    for (; game.root < n; game.root = next_root(game.root, n)) {
        struct cost formula = cost_of_gather(n, game.root);
        if (goal == GOAL_SCATTER)
            formula.busiest = n - 1;
        print_row(game, expect(game, formula), 1, n - 1, n - 1, goal == GOAL_SCATTER ? n - 1 : 1);
        struct game uneven = with_uneven_blocks(game);
        if (n < COUNT_MAX)
            ck_assert_uint_eq(play(&uneven).messages, n - 1);
    }
}

static void prove_gather(unsigned n)
{
    prove_tree("Gather", GOAL_GATHER, n);
}

static void prove_scatter(unsigned n)
{
    prove_tree("Scatter", GOAL_SCATTER, n);
}

static void plan_allgather(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_allgather(schedule, self, game->count);
    if (game->bounds)
        schedule_stretch(schedule, game->bounds);
}

static void prove_allgather(unsigned n)
{
    struct game game = {"Allgather", GOAL_ALLGATHER, plan_allgather, .count = n, .elements = n};
    /* A round that moves k elements splits the range of k - 1 members in two. */
    struct cost cost = expect(game, (struct cost){.rounds = log2_up(n),
                                                  .messages = (n - 1) * (log2_up(n) + 1),
                                                  .elements = (uint64_t)n * (n - 1),
                                                  .busiest = n - 1});
    print_row(game, cost, 1, 2 * (n - 1), (double)n * (n - 1), n - 1);

    game = with_uneven_blocks(game);
    ck_assert_uint_eq(play(&game).elements, (uint64_t)(n - 1) * game.elements);
}

/* The turn in which the member exchanges with that partner. */
static unsigned turn_of(unsigned self, unsigned partner, unsigned n)
{
    return (self + partner) % n;
}

/* One member's batches, each a round with the sends and the receives of its turns in order. As both
 * partners have the same turn, the earliest open one never waits. */
static void sample_alltoall(unsigned self, unsigned n, unsigned width)
{
    unsigned steps[2] = {0};
    unsigned next_turn[2] = {0};
    struct schedule schedule;
    for (unsigned batch = 0; schedule_alltoall(&schedule, self, n, width, batch); batch++) {
        bool is_right = schedule.length <= SCHEDULE_MAX &&
                        schedule_end_of_round(&schedule, 0) == schedule.length;
        for (unsigned i = 0; is_right && i < schedule.length; i++) {
            struct step step = schedule.steps[i];
            bool is_receive = step.action == ACTION_RECEIVE;
            unsigned turn = turn_of(self, step.peer, n);
            is_right = step.peer < n && step.peer != self && turn >= next_turn[is_receive] &&
                       turn / width == batch && step.first == step.peer + (is_receive ? n : 0) &&
                       step.count == 1;
            next_turn[is_receive] = turn + 1;
            steps[is_receive]++;
        }
        if (!is_right)
            ck_abort_msg("all-to-all of %u members: batch %u of member %u is wrong", n, batch,
                         self);
    }
    ck_assert_uint_eq(steps[0], n - 1);
    ck_assert_uint_eq(steps[1], n - 1);
}

static void play_alltoall(unsigned n, unsigned width)
{
    struct game game = {"All-to-all", GOAL_ALLTOALL,     .plan_batch = schedule_alltoall,
                        .count = n,   .elements = 2 * n, .width = width};
    unsigned pairs = n * (n - 1);
    /* There are n turns, and each member sits out one. */
    struct cost cost = expect(game, (struct cost){.rounds = n > 2 ? n : n - 1,
                                                  .messages = pairs,
                                                  .elements = pairs,
                                                  .busiest = n - 1});
    if (width == NARROW)
        print_row(game, cost, 1, 2 * (n - 1), pairs, n - 1);
}

/* A play takes n * n messages, so most counts are only sampled. */
static void prove_alltoall(unsigned n)
{
    if (n <= EVERY_WIDTH_TO) {
        for (unsigned width = NARROW; width <= WIDE; width++)
            play_alltoall(n, width);
    } else if (n <= scaled(EVERY_PAIR_TO) && n % 5 == 0) {
        play_alltoall(n, n % 3 ? WIDE : NARROW);
    } else {
        sample_alltoall(0, n, NARROW);
        sample_alltoall(n / 3, n, WIDE);
        sample_alltoall(n - 1, n, WIDE);
    }
}

static void plan_reduce(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_reduce(schedule, self, game->count, game->root, game->elements);
}

static void prove_reduce(unsigned n)
{
    struct game game = {"Reduce", GOAL_REDUCE, plan_reduce, .count = n, .elements = VECTOR};
    struct cost formula = {.rounds = log2_up(n),
                           .messages = n - 1,
                           .elements = (uint64_t)(n - 1) * VECTOR,
                           .busiest = n > 1 ? VECTOR : 0};
    for (; game.root < n; game.root = next_root(game.root, n))
        print_row(game, expect(game, formula), VECTOR, n - 1, n - 1, 1);
}

static void plan_scan(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_scan(schedule, self, game->count, game->elements);
}

static void prove_scan(unsigned n)
{
    struct game game = {"Scan",     GOAL_SCAN,          plan_scan,
                        .count = n, .elements = VECTOR, .overlap = OVERLAP_EAGER};
    /* At each distance, all but that many members send. */
    uint64_t bits = log2_up(n);
    uint64_t messages = n * bits - ((UINT64_C(1) << bits) - 1);
    struct cost formula = {.rounds = bits,
                           .messages = messages,
                           .elements = messages * VECTOR,
                           .busiest = bits * VECTOR};
    print_row(game, expect(game, formula), VECTOR, n - 1, n - 1, 1);
}

/* Members beyond a power of two each hand a vector to a partner, and get the result back. */
static void prove_allreduce(struct game game, struct cost among_power_of_two)
{
    unsigned n = game.count;
    uint64_t surplus = n - (UINT64_C(1) << log2_down(n));
    struct cost formula = among_power_of_two;
    if (surplus) {
        formula.rounds += 2;
        formula.messages += 2 * surplus;
        formula.elements += 2 * surplus * VECTOR;
        formula.busiest += VECTOR;
    }
    print_row(game, expect(game, formula), VECTOR, 2 * (n - 1), 2.0 * (n - 1), 2.0 * (n - 1) / n);

    /* These leave empty and uneven ranges. */
    static const uint32_t lengths[] = {UINT32_MAX, 37, 1, 0};
    for (size_t i = 0; i < (n < COUNT_MAX ? COUNT_OF(lengths) : 1); i++) {
        game.elements = lengths[i];
        ck_assert_uint_eq(play(&game).elements, formula.elements / VECTOR * lengths[i]);
    }
}

static void plan_whole(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_allreduce_whole(schedule, self, game->count, game->elements);
    /* Only a send and the combining of its partner's vector share a level. */
    for (unsigned i = 1; i < schedule->length; i++) {
        const struct step *step = &schedule->steps[i];
        bool is_swap = step[-1].action == ACTION_SEND && step->action > ACTION_RECEIVE;
        if (is_swap ? step->level != step[-1].level : step->level <= step[-1].level)
            ck_abort_msg("%s of %u members: step %u of member %u has a wrong level", game->name,
                         game->count, i, self);
    }
}

static void prove_whole(unsigned n)
{
    uint64_t bits = log2_down(n);
    prove_allreduce((struct game){"Allreduce, whole", GOAL_ALLREDUCE, plan_whole, .count = n,
                                  .overlap = OVERLAP_EAGER, .elements = VECTOR},
                    (struct cost){.rounds = bits,
                                  .messages = bits << bits,
                                  .elements = (bits << bits) * VECTOR,
                                  .busiest = bits * VECTOR});
}

static void plan_split(struct schedule *schedule, unsigned self, const struct game *game)
{
    schedule_allreduce_split(schedule, self, game->count, game->elements);
}

static void prove_split(unsigned n)
{
    uint64_t bits = log2_down(n);
    uint64_t each = 2 * (uint64_t)(VECTOR - (VECTOR >> bits));
    prove_allreduce((struct game){"Allreduce, split", GOAL_ALLREDUCE, plan_split, .count = n,
                                  .overlap = OVERLAP_REPLY, .elements = VECTOR},
                    (struct cost){.rounds = 2 * bits,
                                  .messages = 2 * bits << bits,
                                  .elements = each << bits,
                                  .busiest = each});
}

static void (*const proofs[])(unsigned count) = {
    prove_barrier,   prove_broadcast, prove_broadcast_split, prove_gather, prove_scatter,
    prove_allgather, prove_alltoall,  prove_reduce,          prove_whole,  prove_split,
    prove_scan};

START_TEST(a_schedule_reaches_its_goal_at_the_known_cost)
{
    static const unsigned large[] = {1023, 1024, 1025, 4097, COUNT_MAX};
    for (unsigned count = 1; count <= scaled(EVERY_COUNT_TO); count++)
        proofs[_i](count);
    for (size_t i = 0; i < COUNT_OF(large) && large[i] <= scaled(COUNT_MAX); i++)
        proofs[_i](large[i]);
}

void add_schedule_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_schedule_reaches_its_goal_at_the_known_cost, 0, COUNT_OF(proofs));
}
