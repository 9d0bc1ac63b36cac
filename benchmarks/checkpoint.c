/* What a save costs beside the least that a program could do by hand, and the memory that it keeps.
 *
 *     gaspi_run -n 2 benchmarks/checkpoint [MIB [DIRECTORY]]
 *
 * Each rank saves MIB mebibytes, by default 256. With a directory, files are measured too. */
#include <GASPIX_Recovery.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "benchmarks/measure.h"

enum { SEGMENT = 0, QUEUE = 0, MIB = 1 << 20, WARM_UPS = 3 };

static gaspi_rank_t rank, ranks;
static size_t size;
static char *data; /* in a segment, followed by the room for two copies */
static char plain_path[PATH_MAX];

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void copy_and_write(void)
{
    memcpy(data + size, data, size);
    must(gaspi_write(SEGMENT, 0, (gaspi_rank_t)((rank + 1) % ranks), SEGMENT, 2 * size, size, QUEUE,
                     GASPI_BLOCK));
    must(gaspi_wait(QUEUE, GASPI_BLOCK));
}

/* It replaces the last trial's file, as a save replaces an old one. */
static void write_and_sync(void)
{
    int fd = open(plain_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(fd >= 0, plain_path);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, data + done, size - done);
        require(written > 0, plain_path);
        done += (size_t)written;
    }
    require(fsync(fd) == 0 && close(fd) == 0, plain_path);
}

static void save(void)
{
    static unsigned long version;
    must(gaspix_checkpoint_save("benchmark", data, size, ++version, GASPI_GROUP_ALL, GASPI_BLOCK));
}

static double time_of(void (*work)(void))
{
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    double start = seconds(CLOCK_MONOTONIC);
    work();
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    return seconds(CLOCK_MONOTONIC) - start;
}

static void compare(const char *target, void (*by_hand)(void), const char *yardstick)
{
    double saves[TRIALS], plain[TRIALS];
    for (int trial = -WARM_UPS; trial < TRIALS; trial++) {
        plain[trial < 0 ? 0 : trial] = time_of(by_hand);
        saves[trial < 0 ? 0 : trial] = time_of(save);
    }
    double ratio = median_ratio(saves, plain);
    if (rank == 0)
        printf("save to %s: %.1f ms; %s: %.1f ms; ratio %.2f\n", target, median(saves) * 1e3,
               yardstick, median(plain) * 1e3, ratio);
}

/* Resident memory that is neither a file's nor shared, as segments are. */
static double private_bytes(void)
{
    static const char key[] = "RssAnon:";
    FILE *status = fopen("/proc/self/status", "r");
    require(status, "/proc/self/status");
    double kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    (void)fclose(status);
    return kibibytes * 1024;
}

int main(int argc, char **argv)
{
    size = (argc > 1 ? strtoul(argv[1], NULL, 10) : 256) * MIB;
    if (!size) {
        (void)fprintf(stderr, "usage: checkpoint [MIB [DIRECTORY]]\n");
        return EXIT_FAILURE;
    }
    unsetenv("GASPI_CHECKPOINT_DIR");
    must(gaspi_proc_init(GASPI_BLOCK));
    must(gaspi_proc_rank(&rank));
    must(gaspi_proc_num(&ranks));
    must(
        gaspi_segment_create(SEGMENT, 3 * size, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_ALLOC_DEFAULT));
    must(gaspi_segment_ptr(SEGMENT, (gaspi_pointer_t *)&data));
    memset(data, rank + 1, 3 * size);

    double before = private_bytes();
    for (int i = 0; i < WARM_UPS; i++)
        save();
    double early = private_bytes();
    compare("memory", copy_and_write, "copy and write");
    if (rank == 0)
        printf("memory: %.3f times the data after %d saves, %.3f after %d\n",
               (early - before) / (double)size, WARM_UPS, (private_bytes() - before) / (double)size,
               2 * WARM_UPS + TRIALS);
    if (argc > 2) {
        setenv("GASPI_CHECKPOINT_DIR", argv[2], 1);
        (void)snprintf(plain_path, sizeof plain_path, "%s/benchmark-plain-%u", argv[2], rank);
        compare("files", write_and_sync, "write and fsync");
        unlink(plain_path);
    }
    must(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}
