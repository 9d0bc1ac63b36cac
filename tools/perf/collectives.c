/* The tests of all ranks, on memory outside segments. */
#include <GASPIX_Collectives.h>
#include <stdlib.h>

#include "tools/perf/mirror.h"
#include "tools/perf/pattern.h"
#include "tools/perf/test.h"
#include "tools/perf/world.h"

static struct mirror input, output;
static size_t capacity;
static gaspi_size_t *sizes; /* by rank */

void collectives_close(void)
{
    mirror_free(&input);
    mirror_free(&output);
    free(sizes);
}

static void reserve(const struct batch *batch)
{
    size_t size = batch->size * (test_has(batch->test, HAS_BLOCK_PER_RANK) ? world.rank_count : 1);
    if (size > capacity) {
        collectives_close();
        sizes = malloc(world.rank_count * sizeof *sizes);
        if (!sizes || !mirror_allocate(&input, size) || !mirror_allocate(&output, size))
            world_fail("no memory for two buffers of %zu bytes; choose smaller --sizes", size);
        capacity = size;
    }
    for (unsigned rank = 0; rank < world.rank_count; rank++)
        sizes[rank] = batch->size;
}

static bool run_barrier(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspi_barrier, GASPI_GROUP_ALL, GASPI_BLOCK);
    return true;
}

/* Whole numbers, whose sum is exact in any order. */
static double term(const struct batch *batch, size_t index)
{
    return (double)((batch->stamp + index) % 1000003 + 1);
}

static void prepare_sum(const struct batch *batch, unsigned thread)
{
    (void)thread;
    reserve(batch);
    double *terms = (double *)input.host, *sums = (double *)output.host;
    for (size_t i = 0; i < batch->size / sizeof(double); i++) {
        terms[i] = term(batch, i) * (world.rank + 1);
        sums[i] = 0;
    }
    mirror_upload(&input, 0, batch->size);
    mirror_upload(&output, 0, batch->size);
}

static bool check_sum(const struct batch *batch, unsigned thread)
{
    (void)thread;
    mirror_download(&output, 0, batch->size);
    const double *sums = (double *)output.host;
    double weights = world.rank_count * (world.rank_count + 1.0) / 2;
    for (size_t i = 0; i < batch->size / sizeof(double); i++)
        if (sums[i] != term(batch, i) * weights)
            return false;
    return true;
}

static bool run_allreduce(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspi_allreduce, input.measured, output.measured,
             (gaspi_number_t)(batch->size / sizeof(double)), GASPI_OP_SUM, GASPI_TYPE_DOUBLE,
             GASPI_GROUP_ALL, GASPI_BLOCK);
    return true;
}

static gaspi_return_t add(gaspi_pointer_t first, gaspi_pointer_t second, gaspi_pointer_t result,
                          gaspi_reduce_state_t state, gaspi_number_t count,
                          gaspi_size_t element_size, gaspi_timeout_t timeout)
{
    (void)state, (void)element_size, (void)timeout;
    for (size_t i = 0; i < count; i++)
        ((double *)result)[i] = ((double *)first)[i] + ((double *)second)[i];
    return GASPI_SUCCESS;
}

static bool run_allreduce_user(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspi_allreduce_user, input.measured, output.measured,
             (gaspi_number_t)(batch->size / sizeof(double)), sizeof(double), add, NULL,
             GASPI_GROUP_ALL, GASPI_BLOCK);
    return true;
}

static void prepare_broadcast(const struct batch *batch, unsigned thread)
{
    reserve(batch);
    (world.rank == 0 ? pattern_fill : pattern_poison)(output.host, batch->size,
                                                      pattern_seed(batch->stamp, 0, thread));
    mirror_upload(&output, 0, batch->size);
}

/* The root moves on each time: a single one would run ahead of the others. */
static bool run_broadcast(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspix_broadcast, output.measured, batch->size, (gaspi_rank_t)(i % world.rank_count),
             GASPI_GROUP_ALL, GASPI_BLOCK);
    return true;
}

static bool check_broadcast(const struct batch *batch, unsigned thread)
{
    mirror_download(&output, 0, batch->size);
    return pattern_matches(output.host, batch->size, pattern_seed(batch->stamp, 0, thread));
}

/* This rank is to get block number `receiver` of every rank's input. */
static void prepare_blocks(const struct batch *batch, unsigned block_count, unsigned receiver)
{
    reserve(batch);
    for (unsigned rank = 0; rank < block_count; rank++)
        pattern_fill(input.host + rank * batch->size, batch->size,
                     pattern_seed(batch->stamp, world.rank, rank));
    for (unsigned rank = 0; rank < world.rank_count; rank++)
        pattern_poison(output.host + rank * batch->size, batch->size,
                       pattern_seed(batch->stamp, rank, receiver));
    mirror_upload(&input, 0, block_count * batch->size);
    mirror_upload(&output, 0, world.rank_count * batch->size);
}

static bool check_blocks(const struct batch *batch, unsigned receiver)
{
    mirror_download(&output, 0, world.rank_count * batch->size);
    for (unsigned rank = 0; rank < world.rank_count; rank++)
        if (!pattern_matches(output.host + rank * batch->size, batch->size,
                             pattern_seed(batch->stamp, rank, receiver)))
            return false;
    return true;
}

static void prepare_allgather(const struct batch *batch, unsigned thread)
{
    (void)thread;
    prepare_blocks(batch, 1, 0);
}

static bool check_allgather(const struct batch *batch, unsigned thread)
{
    (void)thread;
    return check_blocks(batch, 0);
}

static bool run_allgather(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspix_allgather, input.measured, output.measured, batch->size, GASPI_GROUP_ALL,
             GASPI_BLOCK);
    return true;
}

static bool run_allgatherv(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspix_allgatherv, input.measured, output.measured, sizes, NULL, GASPI_GROUP_ALL,
             GASPI_BLOCK);
    return true;
}

static void prepare_alltoall(const struct batch *batch, unsigned thread)
{
    (void)thread;
    prepare_blocks(batch, world.rank_count, world.rank);
}

static bool check_alltoall(const struct batch *batch, unsigned thread)
{
    (void)thread;
    return check_blocks(batch, world.rank);
}

static bool run_alltoall(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspix_alltoall, input.measured, output.measured, batch->size, GASPI_GROUP_ALL,
             GASPI_BLOCK);
    return true;
}

static bool run_alltoallv(const struct batch *batch, unsigned thread)
{
    (void)thread;
    for (uint64_t i = 0; i < batch->repeats; i++)
        MUST(gaspix_alltoallv, input.measured, sizes, NULL, output.measured, sizes, NULL,
             GASPI_GROUP_ALL, GASPI_BLOCK);
    return true;
}

enum {
    SUMS = IS_COLLECTIVE | IS_SIZED | IS_REDUCTION,
    BLOCKS = IS_COLLECTIVE | IS_SIZED | HAS_BLOCK_PER_RANK,
};

const struct test collective_tests[] = {
    {"barrier", IS_COLLECTIVE, NULL, run_barrier, NULL},
    {"allreduce", SUMS, prepare_sum, run_allreduce, check_sum},
    {"allreduce_user", SUMS, prepare_sum, run_allreduce_user, check_sum},
    {"broadcast", IS_COLLECTIVE | IS_SIZED, prepare_broadcast, run_broadcast, check_broadcast},
    {"allgather", BLOCKS, prepare_allgather, run_allgather, check_allgather},
    {"allgatherv", BLOCKS, prepare_allgather, run_allgatherv, check_allgather},
    {"alltoall", BLOCKS, prepare_alltoall, run_alltoall, check_alltoall},
    {"alltoallv", BLOCKS, prepare_alltoall, run_alltoallv, check_alltoall},
    {0},
};
