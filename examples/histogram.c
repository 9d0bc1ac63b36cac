/* Counts samples in bins that are spread over the ranks. Shows accumulates.
 *
 *     gaspi_run -n 4 ./histogram [SAMPLES]
 *
 * Each sample adds 1 to its bin, wherever that lies. Unlike an atomic, an accumulate waits for no
 * answer, and over a network many travel together. */
#include <GASPIX_RMA.h>

#include "example.h"

enum { SEGMENT = 0, QUEUE = 0, BINS_PER_RANK = 100 };

static gaspi_rank_t rank, ranks;

/* A number that looks random, and that every rank can work out. */
static size_t bin_of(unsigned long sample)
{
    unsigned long bits = (sample + 1) * 0x9e3779b97f4a7c15;
    return ((bits ^ bits >> 29) * 0x9e3779b97f4a7c15 >> 32) % ((size_t)ranks * BINS_PER_RANK);
}

static void count(size_t bin)
{
    const unsigned long one = 1; /* `data` is copied during the call, so it needs no segment */
    gaspix_request_t add = {
        .action = GASPIX_ACCUMULATE,
        .rank = (gaspi_rank_t)(bin / BINS_PER_RANK),
        .data = &one,
        .remote = {.segment = SEGMENT, .offset = bin % BINS_PER_RANK * sizeof one},
        .size = sizeof one,
        .operation = GASPIX_OP_SUM,
        .type = GASPI_TYPE_ULONG};
    gaspi_return_t status;
    while ((status = gaspix_post(&add, QUEUE, GASPI_BLOCK)) == GASPI_QUEUE_FULL)
        MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
    MUST(status);
}

/* Compares this rank's bins with a serial count. */
static unsigned long count_wrong(const unsigned long *bins, size_t samples)
{
    unsigned long expected[BINS_PER_RANK] = {0};
    for (size_t sample = 0; sample < samples; sample++)
        if (bin_of(sample) / BINS_PER_RANK == rank)
            expected[bin_of(sample) % BINS_PER_RANK]++;
    unsigned long wrong = 0;
    for (size_t bin = 0; bin < BINS_PER_RANK; bin++)
        wrong += bins[bin] != expected[bin];
    return wrong;
}

int main(int argc, char **argv)
{
    size_t samples = argument(argc, argv, 1, 1000000, 1000000000000);
    gaspi_pointer_t bins;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    MUST(gaspi_segment_create(SEGMENT, BINS_PER_RANK * sizeof(unsigned long), GASPI_GROUP_ALL,
                              GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &bins));

    for (size_t sample = rank; sample < samples; sample += ranks)
        count(bin_of(sample));
    /* As with writes, the barrier shows the owners what has been waited for. */
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));

    unsigned long wrong = count_wrong(bins, samples);
    MUST(gaspi_allreduce(&wrong, &wrong, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    if (rank == 0)
        printf("histogram: %zu samples in %d bins, %lu wrong\n", samples, ranks * BINS_PER_RANK,
               wrong);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
