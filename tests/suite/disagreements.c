/* One member of gaspix_collective, the dissenter, gives other arguments than the rest. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/trial.h"

enum { LOG_SIZE = 8192, WORD_SIZE = 32 };

enum topic { PATTERN, ROOT, SIZE, EMPTINESS, ONE_SIZE, OPERATION, TYPE, TOPICS };

struct dispute {
    struct recipe common, dissenting;
    gaspi_rank_t dissenter;
    bool expects_less; /* of the next rank alone */
    char values[2][WORD_SIZE];
};

/* As `normalise` leaves them. */
static const char *const pattern_names[] = {
    [GASPIX_COLL_BARRIER] = "barrier",
    "broadcast",
    "reduce",
    "allreduce",
    "reducescatter",
    "scan",
    "exclusivescan",
    "gather",
    "scatter",
    "allgather",
    "alltoall",
};

/* Keeps letters, in lower case, and numbers, between spaces. */
static void normalise(const char *line, char *plain)
{
    for (const char *at = line; *at; at++) {
        if (isdigit(*at) && (at == line || !isdigit(at[-1])))
            *plain++ = ' ';
        if (isalnum(*at))
            *plain++ = (char)tolower(*at);
        if (isdigit(*at) && !isdigit(at[1]))
            *plain++ = ' ';
    }
    *plain = '\0';
}

static bool names_both(char *log, const struct dispute *dispute)
{
    static char plain[3 * LOG_SIZE];
    for (char *line; (line = strsep(&log, "\n"));) {
        normalise(line, plain);
        if (strstr(plain, dispute->values[0]) && strstr(plain, dispute->values[1]))
            return true;
    }
    return false;
}

static void name_words(struct dispute *dispute, const char *first, const char *second)
{
    snprintf(dispute->values[0], WORD_SIZE, "%s", first);
    snprintf(dispute->values[1], WORD_SIZE, "%s", second);
}

static void name_numbers(struct dispute *dispute, size_t first, size_t second)
{
    snprintf(dispute->values[0], WORD_SIZE, " %zu ", first);
    snprintf(dispute->values[1], WORD_SIZE, " %zu ", second);
}

/* False if the pattern has no such argument. */
static bool dissent(struct dispute *dispute, enum topic topic, uint64_t bits)
{
    struct recipe *common = &dispute->common, *other = &dispute->dissenting;
    gaspix_pattern_t pattern = common->pattern;
    *other = *common;
    switch (topic) {
    case PATTERN:
        other->pattern = 1 + (pattern + bits % (PATTERNS - 1)) % PATTERNS;
        name_words(dispute, pattern_names[pattern], pattern_names[other->pattern]);
        return true;
    case ROOT:
        other->root = (gaspi_rank_t)((common->root + 1 + bits % (ranks - 1U)) % ranks);
        name_numbers(dispute, common->root, other->root);
        return has_root(pattern);
    case SIZE: /* by one element, or by enough for another algorithm */
        other->size = bits % 2 ? common->size + 8 : common->size > KIB ? 72 : 200 * KIB + 8;
        name_numbers(dispute, common->size, other->size);
        return pattern != GASPIX_COLL_BARRIER;
    case EMPTINESS:
        (bits % 2 ? common : other)->size = 0;
        name_numbers(dispute, common->size, other->size);
        return pattern != GASPIX_COLL_BARRIER;
    case ONE_SIZE:
        dispute->expects_less = true;
        name_numbers(dispute, common->size, common->size - 8);
        return pattern == GASPIX_COLL_ALLGATHER || pattern == GASPIX_COLL_ALLTOALL ||
               (pattern == GASPIX_COLL_GATHER && dispute->dissenter == common->root);
    case OPERATION:
        other->reduction = (struct reduction){GASPIX_OP_PRODUCT, GASPI_TYPE_DOUBLE};
        name_words(dispute, "sum", "product");
        return is_reduction(pattern);
    default:
        other->reduction = (struct reduction){GASPIX_OP_SUM, GASPI_TYPE_LONG};
        name_words(dispute, "double", "long");
        return is_reduction(pattern);
    }
}

/* A member that needs nobody's data may wait for good, so it tries only until the others are done.
 */
static gaspi_return_t take_part(const struct trial *trial)
{
    gaspi_return_t result = trial_sources(trial) ? trial_run(trial) : GASPI_TIMEOUT;
    do {
        if (result == GASPI_TIMEOUT)
            result = gaspix_collective(&trial->description, GASPI_TEST);
    } while (needs_retry(HERE, "gaspi_barrier",
                         gaspi_barrier(ALL, result == GASPI_TIMEOUT ? 1 : BLOCK)));
    return result;
}

static void argue(struct dispute *dispute)
{
    static char log[LOG_SIZE];
    gaspi_group_t group = dispute->common.group = dispute->dissenting.group =
        new_group(everybody());
    if (dispute->common.seed % 2)
        trial_play(dispute->common);
    bool dissents = me == dispute->dissenter;
    struct trial *trial = trial_prepare(dissents ? dispute->dissenting : dispute->common);
    bool must_fail = trial_sources(trial) & (dissents ? everybody() : 1U << dispute->dissenter);
    if (dispute->expects_less) {
        must_fail = dissents;
        trial->description.receive_sizes = trial->received.sizes;
        trial->description.receive_offsets = trial->received.offsets;
        if (dissents) {
            size_t end = trial->received.offsets[next] + (trial->received.sizes[next] -= 8);
            memcpy(trial->expected_output + end, trial->output + end, 8);
        }
    }

    int file = memfd_create("stderr", MFD_CLOEXEC), saved = dup(STDERR_FILENO);
    EQUAL(dup2(file, STDERR_FILENO), STDERR_FILENO);
    SYNC();
    gaspi_return_t result = take_part(trial);
    OK(gaspi_group_delete(group));
    EQUAL(dup2(saved, STDERR_FILENO), STDERR_FILENO);
    EXPECT(pread(file, memset(log, 0, sizeof log), sizeof log - 1, 0) >= 0);
    close(file);
    close(saved);

    if (must_fail && result != GASPI_ERROR)
        fail(HERE, "pattern %d gave %d, though rank %u has %s for %s", dispute->common.pattern,
             result, dispute->dissenter, dispute->values[1], dispute->values[0]);
    trial_check(trial, result == GASPI_TIMEOUT ? GASPI_ERROR : result);
    /* One that needs no data may fail only because another has deleted the group. */
    int own[] = {result == GASPI_ERROR && trial_sources(trial), names_both(log, dispute)}, any[2];
    trial_discard(trial);
    OK(gaspi_allreduce(own, any, 2, GASPI_OP_MAX, GASPI_TYPE_INT, ALL, BLOCK));
    if (any[0] && !any[1])
        fail(HERE, "in pattern %d no member has named %s and %s", dispute->common.pattern,
             dispute->values[0], dispute->values[1]);
}

static void try_one(enum topic topic, gaspix_pattern_t pattern, bool is_large, bool is_by_root)
{
    uint64_t seed = mix(mix(test_seed(), topic), 4UL * pattern + 2UL * is_large + is_by_root);
    struct dispute dispute = {.common = {.pattern = pattern,
                                         .root = (gaspi_rank_t)(mix(seed, 0) % ranks),
                                         .size = is_large ? 150 * KIB + 8 : 56,
                                         .seed = seed}};
    uint64_t distance = is_by_root ? 0 : 1 + mix(seed, 1) % (ranks - 1U);
    dispute.dissenter = (gaspi_rank_t)((dispute.common.root + distance) % ranks);
    if (dissent(&dispute, topic, mix(seed, 2)))
        argue(&dispute);
}

static void try_all(enum topic topic)
{
    FOR_EACH_PATTERN (pattern) {
        for (unsigned i = 0; i < (has_root(pattern) ? 4 : 2); i++)
            try_one(topic, pattern, i % 2, i / 2);
    }
}

static void on_the_pattern(void)
{
    try_all(PATTERN);
}

static void on_the_root(void)
{
    try_all(ROOT);
}

static void on_the_size(void)
{
    try_all(SIZE);
    try_all(ONE_SIZE);
}

static void on_whether_there_is_data(void)
{
    try_all(EMPTINESS);
}

static void on_the_operation_or_type(void)
{
    try_all(OPERATION);
    try_all(TYPE);
}

/* Here data may have to pass through members that know nothing of the disagreement. */
static void among_many(void)
{
    for (unsigned i = 0; i < 8 + scaled(24); i++) {
        uint64_t bits = mix(test_seed(), i);
        try_one(i % TOPICS, 1 + bits % PATTERNS, bits >> 32 & 1, bits >> 33 & 1);
    }
}

static void with_members_that_have_deleted_the_group(void)
{
    gaspi_group_t group = new_group(everybody());
    long value = me;
    gaspix_collective_t broadcast = {GASPIX_COLL_BROADCAST, group, 0, .receive = &value,
                                     .size = sizeof value};
    OK(gaspix_collective(&broadcast, BLOCK));
    if (me != 3) {
        OK(gaspix_collective(&broadcast, BLOCK));
        OK(gaspi_group_delete(group));
    }
    SYNC();
    broadcast.root = 1;
    if (me == 3)
        RETURNS(GASPI_ERROR, gaspix_collective(&broadcast, 60000));
}

static void a_small_reduction_keeps_its_vector(void)
{
    long value = 10;
    RETURNS(GASPI_ERROR, gaspi_allreduce(&value, &value, 1, me == 3 ? GASPI_OP_MAX : GASPI_OP_SUM,
                                         GASPI_TYPE_LONG, ALL, BLOCK));
    EQUAL(value, 10);
}

const struct test disagreements_tests[] = {
    {TEST(with_members_that_have_deleted_the_group, 4)},
    {TEST(a_small_reduction_keeps_its_vector, 4)},
    {TEST(on_the_pattern, 4)},
    {TEST(on_the_root, 4)},
    {TEST(on_the_size, 4)},
    {TEST(on_whether_there_is_data, 4)},
    {TEST(on_the_operation_or_type, 4)},
    {TEST(among_many, 9), .configure = allow_long_vectors},
    {0},
};
