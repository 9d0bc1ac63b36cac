/* The descriptions that gaspix_collective refuses. Only some members make each bad call, so any
 * effect that it had would put them out of step with the others. */
#include "tests/suite/trial.h"

#define TOO_LARGE ((gaspi_size_t)1 << 62)

/* Tries the trial's description with one thing changed. */
#define REFUSED(code, change)                                                                      \
    do {                                                                                           \
        gaspix_collective_t c = trial->description;                                                \
        (change);                                                                                  \
        RETURNS((code), gaspix_collective(&c, GASPI_TEST));                                        \
    } while (0)

enum { SIZE = 48, MEMBERS = 0xB, OUTSIDER = 2, ROOT = 1 };

static void try_at_some_members(void (*try_bad_calls)(const struct trial *trial))
{
    gaspi_group_t group = new_group(MEMBERS);
    FOR_EACH_PATTERN (pattern) {
        for (gaspi_rank_t offender = 0; offender <= ROOT && me != OUTSIDER; offender++) {
            struct trial *trial = trial_prepare((struct recipe){.pattern = pattern,
                                                                .group = group,
                                                                .root = ROOT,
                                                                .size = SIZE,
                                                                .seed = mix(pattern, offender)});
            if (me == offender)
                try_bad_calls(trial);
            OK(trial_run(trial));
            trial_check(trial, GASPI_SUCCESS);
            trial_discard(trial);
        }
    }
}

static void try_unknown_values(const struct trial *trial)
{
    const gaspix_operation_t operations[] = {0,
                                             (gaspix_operation_t)GASPI_OP_SUM,
                                             GASPIX_OP_MIN - 1,
                                             GASPIX_OP_REPLACE,
                                             GASPIX_OP_FETCH,
                                             GASPIX_OP_COMPARE_SWAP,
                                             GASPIX_OP_MAXLOC + 1,
                                             GASPIX_OP_SUM + 256};
    REFUSED(GASPI_ERROR, c.pattern = 0);
    REFUSED(GASPI_ERROR, c.pattern = PATTERNS + 1);
    REFUSED(GASPI_ERROR, c.pattern += 256);
    for (size_t i = 0; i < COUNT(trial->description.reserved); i++)
        REFUSED(GASPI_ERROR, c.reserved[i] = 1UL << 21 * i);
    if (!is_reduction(trial->recipe.pattern))
        return;
    for (size_t i = 0; i < COUNT(operations); i++)
        REFUSED(GASPI_ERROR, c.operation = operations[i]);
    for (gaspix_operation_t bitwise = GASPIX_OP_AND; bitwise <= GASPIX_OP_XOR; bitwise++) {
        REFUSED(GASPI_ERROR, (c.operation = bitwise, c.type = GASPI_TYPE_FLOAT));
        REFUSED(GASPI_ERROR, (c.operation = bitwise, c.type = GASPI_TYPE_DOUBLE));
    }
    REFUSED(GASPI_ERROR, c.type = GASPI_TYPE_ULONG + 1);
    REFUSED(GASPI_ERROR, c.type += 256);
}

static void unknown_patterns_operations_and_types(void)
{
    try_at_some_members(try_unknown_values);
}

static void try_missing_buffers(const struct trial *trial)
{
    RETURNS(GASPI_ERR_NULLPTR, gaspix_collective(NULL, GASPI_TEST));
    if (trial->sent.extent > 0 && trial->recipe.pattern != GASPIX_COLL_BROADCAST)
        REFUSED(GASPI_ERR_NULLPTR, c.send = NULL);
    if (trial->received.extent > 0)
        REFUSED(GASPI_ERR_NULLPTR, c.receive = NULL);
}

static void missing_buffers(void)
{
    try_at_some_members(try_missing_buffers);
}

static void try_groups_and_roots(const struct trial *trial)
{
    gaspi_group_t foreign = build_group(everybody() & ~(1U << me));
    REFUSED(GASPI_ERR_INV_GROUP, c.group = foreign);
    OK(gaspi_group_delete(foreign));
    REFUSED(GASPI_ERR_INV_GROUP, c.group = foreign);
    if (!has_root(trial->recipe.pattern))
        return;
    REFUSED(GASPI_ERR_INV_RANK, c.root = OUTSIDER);
    REFUSED(GASPI_ERR_INV_RANK, c.root = ranks);
    REFUSED(GASPI_ERR_INV_RANK, c.root = UINT16_MAX);
}

static void wrong_groups_and_roots(void)
{
    try_at_some_members(try_groups_and_roots);
}

static void try_sizes(const struct trial *trial)
{
    static const gaspi_size_t one_too_large[] = {SIZE, SIZE, TOO_LARGE};
    static const gaspi_size_t sum_too_large[] = {SIZE, SIZE, TOO_LARGE - SIZE};
    static const gaspi_size_t sum_wraps[] = {SIZE, SIZE, -(gaspi_size_t)SIZE};
    static const gaspi_size_t ragged[] = {SIZE, SIZE, SIZE - 1};
    static const gaspi_size_t shorter[] = {SIZE - 8, SIZE - 8, SIZE};
    static const gaspi_offset_t too_far[] = {0, SIZE, TOO_LARGE};
    const gaspi_size_t *bad_sizes[] = {one_too_large, sum_too_large, sum_wraps};
    gaspix_pattern_t pattern = trial->recipe.pattern;
    if (pattern == GASPIX_COLL_BARRIER)
        return;
    REFUSED(GASPI_ERR_INV_SIZE, c.size = TOO_LARGE);
    REFUSED(GASPI_ERR_INV_SIZE, c.size = -(gaspi_size_t)SIZE);
    if (is_reduction(pattern)) {
        REFUSED(GASPI_ERR_INV_SIZE, c.size = SIZE - 4);
        REFUSED(GASPI_ERR_INV_SIZE, (c.size = SIZE - 2, c.type = GASPI_TYPE_INT));
        REFUSED(GASPI_ERR_INV_SIZE, (c.size = SIZE - 8, c.operation = GASPIX_OP_MINLOC));
    }
    if (trial->sent.is_by_member || trial->received.is_by_member)
        REFUSED(GASPI_ERR_INV_SIZE, c.size = TOO_LARGE / 2);
    if (trial->sent.is_by_member) {
        for (size_t i = 0; i < COUNT(bad_sizes); i++)
            REFUSED(GASPI_ERR_INV_SIZE, c.send_sizes = bad_sizes[i]);
        REFUSED(GASPI_ERR_INV_SIZE, c.send_offsets = too_far);
    }
    if (trial->received.is_by_member) {
        for (size_t i = 0; i < COUNT(bad_sizes); i++)
            REFUSED(GASPI_ERR_INV_SIZE, c.receive_sizes = bad_sizes[i]);
        REFUSED(GASPI_ERR_INV_SIZE, c.receive_offsets = too_far);
    }
    if (pattern == GASPIX_COLL_REDUCE_SCATTER)
        REFUSED(GASPI_ERR_INV_SIZE, c.send_sizes = ragged);
    if (pattern == GASPIX_COLL_ALLTOALL) {
        REFUSED(GASPI_ERR_INV_SIZE, c.send_sizes = shorter);
        REFUSED(GASPI_ERR_INV_SIZE, c.receive_sizes = shorter);
    }
}

static void impossible_sizes(void)
{
    try_at_some_members(try_sizes);
}

static void try_beside_the_open_one(const struct trial *trial)
{
    static const gaspi_size_t sizes[] = {SIZE, SIZE, SIZE, 0};
    static const gaspi_offset_t offsets[] = {SIZE, 0, 2UL * SIZE, 3UL * SIZE};
    static uint8_t elsewhere[4 * SIZE];
    gaspix_pattern_t pattern = trial->recipe.pattern;
    REFUSED(GASPI_ERR_ACTIVE_COLL,
            c.pattern = pattern == GASPIX_COLL_BARRIER ? GASPIX_COLL_SCAN : GASPIX_COLL_BARRIER);
    if (pattern != GASPIX_COLL_BARRIER) {
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.size -= 8);
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.receive = elsewhere);
    }
    if (trial->sent.extent > 0)
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.send = elsewhere);
    if (has_root(pattern))
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.root = 3);
    if (is_reduction(pattern)) {
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.operation = GASPIX_OP_MAX);
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.type = GASPI_TYPE_LONG);
    }
    if (trial->sent.is_by_member) {
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.send_sizes = sizes);
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.send_offsets = offsets);
    }
    if (trial->received.is_by_member) {
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.receive_sizes = sizes);
        REFUSED(GASPI_ERR_ACTIVE_COLL, c.receive_offsets = offsets);
    }
    TIMES_OUT(gaspix_collective(&trial->description, 1));
}

/* The other calls go on beside it. */
static void an_open_one_admits_only_itself(void)
{
    FOR_EACH_PATTERN (pattern) {
        bool is_from_root = pattern == GASPIX_COLL_BROADCAST || pattern == GASPIX_COLL_SCATTER;
        struct trial *trial = trial_prepare((struct recipe){
            .pattern = pattern, .root = is_from_root ? 0 : ROOT, .size = SIZE, .seed = pattern});
        if (me == ROOT) {
            TIMES_OUT(gaspix_collective(&trial->description, GASPI_TEST));
            try_beside_the_open_one(trial);
        }
        gaspi_rank_t all[4];
        OK(gaspix_allgather(&me, all, sizeof me, ALL, BLOCK));
        EQUAL(all[next], next);
        roll_call(ALL, everybody(), pattern);
        SYNC();
        OK(trial_run(trial));
        trial_check(trial, GASPI_SUCCESS);
        trial_discard(trial);
    }
}

const struct test descriptions_tests[] = {
    {TEST(unknown_patterns_operations_and_types, 4)},
    {TEST(missing_buffers, 4)},
    {TEST(wrong_groups_and_roots, 4)},
    {TEST(impossible_sizes, 4)},
    {TEST(an_open_one_admits_only_itself, 4)},
    {0},
};
