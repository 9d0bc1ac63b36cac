/* usage: gaspi_run -n 2 file_segments DIRECTORY
 * Writes into a segment on a file in that directory, beside writes into bound memory. */
#include <GASPIX_Recovery.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "benchmarks/measure.h"

enum { SOURCE, BOUND, FILED, SEGMENT_SIZE = 16 << 20, BYTES_PER_TRIAL = 64 << 20, MOST = 2000 };

/* Rank 1 waits for a notification, as a target that expects the data would. */
static double microseconds_per_write(gaspi_rank_t rank, gaspi_segment_id_t target, size_t size)
{
    size_t count = BYTES_PER_TRIAL / size < MOST ? BYTES_PER_TRIAL / size : MOST;
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    double began = seconds(CLOCK_MONOTONIC);
    for (size_t i = 0; rank == 0 && i < count; i++) {
        must(gaspi_write(SOURCE, 0, 1, target, 0, size, 0, GASPI_BLOCK));
        must(gaspi_wait(0, GASPI_BLOCK));
    }
    if (rank == 0)
        must(gaspi_notify(target, 1, 0, 1, 0, GASPI_BLOCK));
    else
        must(gaspi_notify_waitsome(target, 0, 1, &(gaspi_notification_id_t){0}, GASPI_BLOCK));
    must(gaspi_notify_reset(target, 0, &(gaspi_notification_t){0}));
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    return (seconds(CLOCK_MONOTONIC) - began) * 1e6 / (double)count;
}

static void compare(gaspi_rank_t rank, size_t size)
{
    double bound[TRIALS];
    double filed[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        bound[trial] = microseconds_per_write(rank, BOUND, size);
        filed[trial] = microseconds_per_write(rank, FILED, size);
    }
    double ratio = median_ratio(filed, bound);
    if (rank == 0)
        printf("%9zu %10.2f %10.2f %6.2f\n", size, median(bound), median(filed), ratio);
}

static void touch(gaspi_segment_id_t segment)
{
    gaspi_pointer_t data;
    must(gaspi_segment_ptr(segment, &data));
    memset(data, 1, SEGMENT_SIZE);
}

int main(int count, char **arguments)
{
    if (count != 2) {
        (void)fprintf(stderr, "usage: gaspi_run -n 2 file_segments DIRECTORY\n");
        return 2;
    }
    gaspi_rank_t rank;
    must(gaspi_proc_init(GASPI_BLOCK));
    must(gaspi_proc_rank(&rank));
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/file_segments.%d", arguments[1], getpid());
    static char memory[SEGMENT_SIZE];
    must(gaspi_segment_create(SOURCE, SEGMENT_SIZE, GASPI_GROUP_ALL, GASPI_BLOCK, 0));
    must(gaspi_segment_use(BOUND, memory, SEGMENT_SIZE, GASPI_GROUP_ALL, GASPI_BLOCK, 0));
    must(gaspix_segment_open(FILED, path, SEGMENT_SIZE));
    unlink(path);
    must(gaspi_segment_register(FILED, !rank, GASPI_BLOCK));
    touch(SOURCE);
    touch(BOUND);
    touch(FILED);
    if (rank == 0)
        printf("%9s %10s %10s %6s\n", "bytes", "bound, us", "file, us", "ratio");
    for (size_t size = 8; size <= SEGMENT_SIZE; size *= 8)
        compare(rank, size);
    must(gaspi_proc_term(GASPI_BLOCK));
    return 0;
}
