/* Accumulates and gaspix_atomic: what each operation gives, and that no update is lost. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/elements.h"
#include "tests/suite/requests.h"

enum { TYPES = GASPI_TYPE_ULONG + 1, OPERATIONS = GASPIX_OP_FETCH - GASPIX_OP_MIN + 1 };
/* A cell holds a target, a source and a result. Long vectors have a head, a body and a tail. */
enum { VECTOR_MAX = 1208, SOURCE = VECTOR_MAX + 8, RESULT = 2 * SOURCE, CELL = 3 * SOURCE };

static bool is_offered(struct reduction reduction)
{
    return reduction.operation < GASPIX_OP_AND || reduction.operation > GASPIX_OP_XOR ||
           (reduction.type != GASPI_TYPE_FLOAT && reduction.type != GASPI_TYPE_DOUBLE);
}

static struct reduction reduction_of(size_t cell)
{
    return (struct reduction){GASPIX_OP_MIN + (unsigned)cell / TYPES, cell % TYPES};
}

static void expect_vector(const uint8_t *actual, size_t size, size_t cell, const uint64_t *seeds,
                          unsigned count)
{
    uint8_t expected[VECTOR_MAX + 1] = {0};
    struct reduction reduction = reduction_of(cell);
    store_combined(expected, size, reduction, seeds, count);
    if (memcmp(actual, expected, size + 1) != 0)
        fail(HERE, "%zu bytes are wrong after operation %d on type %d", size, reduction.operation,
             reduction.type);
}

/* An action of 0 stands for gaspix_atomic. */
static void post_cell(gaspix_action_t action, gaspi_segment_id_t segment, size_t cell, size_t size)
{
    struct reduction reduction = reduction_of(cell);
    uint8_t *memory = base_of(segment) + cell * CELL;
    bool only_reads = reduction.operation == GASPIX_OP_FETCH;
    if (!action)
        OK(gaspix_atomic(segment, cell * CELL, next, reduction.operation, reduction.type,
                         only_reads ? NULL : memory + SOURCE, NULL, memory + RESULT, BLOCK));
    else if (!only_reads || action == GASPIX_FETCH_ACCUMULATE)
        REQUEST(0, .action = action, .rank = next, .size = size, .operation = reduction.operation,
                .type = reduction.type, .remote = {.segment = segment, .offset = cell * CELL},
                .local = {.segment = only_reads ? 99 : segment, .offset = cell * CELL + SOURCE},
                .result = {.segment = segment, .offset = cell * CELL + RESULT});
}

/* A length of 0 stands for one element. */
static void try_each_operation(gaspix_action_t action, gaspi_segment_id_t segment, size_t length)
{
    uint8_t *memory = memset(base_of(segment), 0, (size_t)OPERATIONS * TYPES * CELL);
    size_t sizes[OPERATIONS * TYPES] = {0};
    for (size_t cell = 0; cell < COUNT(sizes); cell++) {
        struct reduction reduction = reduction_of(cell);
        if (is_offered(reduction))
            sizes[cell] = length ? length : element_size(reduction);
        store_combined(memory + cell * CELL, sizes[cell], reduction, &(uint64_t){mix(cell, me)}, 1);
        store_combined(memory + cell * CELL + SOURCE, sizes[cell], reduction,
                       &(uint64_t){mix(~cell, me)}, 1);
    }
    SYNC();
    for (size_t cell = 0; cell < COUNT(sizes); cell++)
        if (sizes[cell])
            post_cell(action, segment, cell, sizes[cell]);
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    for (size_t cell = 0; cell < COUNT(sizes); cell++) {
        gaspix_operation_t operation = reduction_of(cell).operation;
        uint64_t seeds[] = {mix(cell, me), mix(~cell, previous)};
        expect_vector(memory + cell * CELL, sizes[cell], cell,
                      seeds + (operation == GASPIX_OP_REPLACE), operation <= GASPIX_OP_XOR ? 2 : 1);
        expect_vector(memory + cell * CELL + RESULT, action == GASPIX_ACCUMULATE ? 0 : sizes[cell],
                      cell, &(uint64_t){mix(cell, next)}, 1);
    }
}

static void every_operation_on_every_type(void)
{
    static const size_t lengths[] = {0, 152, VECTOR_MAX};
    new_segments((size_t)OPERATIONS * TYPES * CELL);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        try_each_operation(0, segment, 0);
        for (size_t i = 0; i < COUNT(lengths); i++) {
            try_each_operation(GASPIX_ACCUMULATE, segment, lengths[i]);
            try_each_operation(GASPIX_FETCH_ACCUMULATE, segment, lengths[i]);
        }
    }
}

static uint64_t swap_bits(gaspi_segment_id_t segment, gaspi_datatype_t type, const void *expected,
                          const void *operand)
{
    uint64_t old = 0;
    OK(gaspix_atomic(segment, 0, next, GASPIX_OP_COMPARE_SWAP, type, operand, expected, &old,
                     BLOCK));
    return old;
}

static void compare_swap_compares_bits(void)
{
    new_segments(8);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        const double zero = 0, negative_zero = -0.0, nan = NAN, one = 1;
        EQUAL(swap_bits(segment, GASPI_TYPE_DOUBLE, &negative_zero, &one), 0);
        EQUAL(swap_bits(segment, GASPI_TYPE_DOUBLE, &zero, &nan), 0);
        uint64_t old = swap_bits(segment, GASPI_TYPE_DOUBLE, &nan, &(uint32_t[]){5, 6});
        EXPECT(memcmp(&old, (const char *)&nan, sizeof old) == 0);
        /* A short element leaves its neighbour out, in memory and in the operands. */
        old = swap_bits(segment, GASPI_TYPE_UINT, &(uint32_t[]){5, 1}, &(uint32_t[]){7, 1});
        EXPECT(memcmp(&old, (uint32_t[]){5, 0}, sizeof old) == 0);
        OK(gaspix_atomic(segment, 4, next, GASPIX_OP_SUM, GASPI_TYPE_INT, &(int){-2}, NULL, NULL,
                         BLOCK));
        SYNC();
        EXPECT(memcmp(base_of(segment), (uint32_t[]){7, 4}, 8) == 0);
    }
}

enum { THREADS = 2, HOME = 1, BINS_MAX = 16 << 10, ONES = 8 * BINS_MAX, OLD = 2 * ONES };

struct contest {
    gaspi_segment_id_t segment;
    size_t bins;
    unsigned steps;
    unsigned long tickets[THREADS]; /* the sum of the old values of bin 0 that each has seen */
};

/* Bin 0 is only changed by ways that fetch, and the last bin by all. */
static void add_ones(unsigned thread, void *context)
{
    struct contest *contest = context;
    gaspi_queue_id_t queue = (gaspi_queue_id_t)thread;
    size_t last = (contest->bins - 1) * 8;
    const unsigned long *old = (void *)(base_of(ALLOCATED) + OLD + 16UL * thread);
    gaspix_request_t whole = {.action = GASPIX_ACCUMULATE,
                              .rank = HOME,
                              .local.offset = ONES,
                              .remote = {.segment = contest->segment, .offset = 8},
                              .size = last,
                              .operation = GASPIX_OP_SUM,
                              .type = GASPI_TYPE_ULONG};
    gaspix_request_t single = whole, ends = whole;
    single.remote.offset = last;
    single.size = ends.size = 8;
    ends.action = GASPIX_FETCH_ACCUMULATE;
    ends.remote = (gaspix_place_t){.segment = contest->segment, .stride = {last}};
    ends.result.offset = OLD + 16UL * thread;
    ends.repeat[0] = 2;
    for (unsigned step = 0; step < contest->steps; step++) {
        POST(queue, gaspix_post(&whole, queue, BLOCK));
        for (unsigned i = 0; i < 8; i++)
            POST(queue, gaspix_post(&single, queue, BLOCK));
        POST(queue, gaspix_post(&ends, queue, BLOCK));
        add_to_word(contest->segment, last, HOME, 1);
        contest->tickets[thread] += add_to_word(contest->segment, 0, HOME, 1);
        OK(gaspi_wait(queue, BLOCK));
        contest->tickets[thread] += *old;
    }
}

static void no_update_is_lost(void)
{
    new_segments(OLD + 16 * THREADS);
    for (size_t bin = 0; bin < BINS_MAX; bin++)
        ((unsigned long *)(base_of(ALLOCATED) + ONES))[bin] = 1;
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        struct contest contest = {segment, 600 + scaled(BINS_MAX - 600), scaled(60), {0}};
        in_threads(THREADS, add_ones, &contest);
        unsigned long tickets = contest.tickets[0] + contest.tickets[1];
        unsigned long steps = (unsigned long)ranks * THREADS * contest.steps;
        OK(gaspi_allreduce(&tickets, &tickets, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, ALL, BLOCK));
        EQUAL(tickets, steps * (2 * steps - 1));
        const unsigned long *bins = (void *)base_of(segment);
        for (size_t bin = 0; me == HOME && bin < contest.bins; bin++)
            EQUAL(bins[bin], steps * (bin == 0 ? 2 : bin == contest.bins - 1 ? 11 : 1));
    }
}

static void an_atomic_that_timed_out_is_not_repeated(void)
{
    new_segments(8);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        for (long count = 0, old; count < scaled(100); count++) {
            POLL(gaspix_atomic(segment, 0, next, GASPIX_OP_SUM, GASPI_TYPE_LONG, &(long){1}, NULL,
                               &old, GASPI_TEST));
            EQUAL(old, count);
        }
    }
}

/* Both ends have the modes, as either may combine. */
static void traps_and_rounding_stay_out(void)
{
    enum { TERMS = 3, WAYS = 4 };
    static const double first[TERMS] = {DBL_MAX, INFINITY, 1};
    static const double second[TERMS] = {DBL_MAX, -INFINITY, 0x1p-60};
    new_segments((WAYS + 1) * sizeof first);
    for (size_t i = 0; i < (size_t)MEMORY_KINDS * WAYS; i++)
        memcpy(base_of(i % 2) + i / 2 * sizeof first, first, sizeof first);
    SYNC();
    fenv_t usual;
    fegetenv(&usual);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO); /* which not every CPU can */
    int enabled = fegetexcept();
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        for (size_t i = 0; i < TERMS; i++)
            OK(gaspix_atomic(segment, i * sizeof *first, next, GASPIX_OP_SUM, GASPI_TYPE_DOUBLE,
                             &second[i], NULL, NULL, BLOCK));
        for (size_t way = 1; way < WAYS; way++)
            REQUEST(0, .action = way == 3 ? GASPIX_FETCH_ACCUMULATE : GASPIX_ACCUMULATE,
                    .rank = next, .data = second, .size = sizeof second, .operation = GASPIX_OP_SUM,
                    .type = GASPI_TYPE_DOUBLE, .result.offset = WAYS * sizeof first,
                    .remote = {.segment = segment, .offset = way * sizeof first},
                    .done = {ALLOCATED, 0, way == 2});
        OK(gaspi_wait(0, BLOCK));
    }
    SYNC();
    EQUAL(fegetexcept(), enabled);
    EQUAL(fegetround(), FE_UPWARD);
    fesetenv(&usual);
    for (size_t i = 0; i < (size_t)MEMORY_KINDS * WAYS; i++) {
        const double *sums = (void *)(base_of(i % 2) + i / 2 * sizeof first);
        EXPECT(isinf(sums[0]) && isnan(sums[1]) && sums[2] == 1);
    }
}

/* What counts is the element's address at its owner. */
static void bound_memory_has_an_alignment_of_its_own(void)
{
    static _Alignas(8) uint8_t memory[4 + 16];
    const unsigned long term = 3;
    OK(gaspi_segment_use(0, memory + 4, 16, ALL, BLOCK, 0));
    gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                .rank = next,
                                .data = &term,
                                .size = sizeof term,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_ULONG};
    RETURNS(GASPI_ERR_UNALIGN_OFF, gaspix_post(&request, 0, BLOCK));
    RETURNS(GASPI_ERR_UNALIGN_OFF,
            gaspix_atomic(0, 8, next, GASPIX_OP_SUM, GASPI_TYPE_ULONG, &term, NULL, NULL, BLOCK));
    request.remote.offset = 4;
    OK(gaspix_post(&request, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    EQUAL(add_to_word(0, 4, next, 1), term);
}

const struct test accumulates_tests[] = {
    {TEST(every_operation_on_every_type, 4)},
    {TEST(compare_swap_compares_bits, 4)},
    {TEST(no_update_is_lost, 4)},
    {TEST(an_atomic_that_timed_out_is_not_repeated, 4)},
    {TEST(traps_and_rounding_stay_out, 4)},
    {TEST(bound_memory_has_an_alignment_of_its_own, 4)},
    {0},
};
