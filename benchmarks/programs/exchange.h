/* What both whole programs need of GASPI or, with -DWITH_MPI, of MPI. Each side uses its fastest
 * way to tell a receiver of data: a write with a notification, or a message. */
#ifndef EXCHANGE_H
#define EXCHANGE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RANKS_MAX = 64, TRIALS = 7 };

static char *memory; /* whose offsets mean the same on all ranks */

static inline void *checked(void *allocated)
{
    if (!allocated) {
        perror("allocation");
        exit(EXIT_FAILURE);
    }
    return allocated;
}

/* A step is: `expect` for each sender, `send_to` for each receiver, `await` for each sender, and
 * `end_step`. A `sum` must come before the same memory is written to again. */
#ifdef WITH_MPI
#include <mpi.h>

static int me, ranks;
static MPI_Request receives[RANKS_MAX], sends[RANKS_MAX];
static int send_count;

static inline void start_up(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

static inline void allocate_memory(size_t size)
{
    MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, &memory);
    memset(memory, 0, size);
}

static inline void shut_down(void)
{
    MPI_Finalize();
}

static inline void expect(int sender, size_t to, size_t room)
{
    MPI_Irecv(memory + to, (int)room, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &receives[sender]);
}

static inline void send_to(int receiver, size_t from, size_t to, size_t size)
{
    (void)to;
    MPI_Isend(memory + from, (int)size, MPI_BYTE, receiver, 0, MPI_COMM_WORLD,
              &sends[send_count++]);
}

static inline size_t await(int sender)
{
    MPI_Status status;
    int size;
    MPI_Wait(&receives[sender], &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    return (size_t)size;
}

static inline void end_step(void)
{
    static MPI_Status statuses[RANKS_MAX];
    MPI_Waitall(send_count, sends, statuses);
    send_count = 0;
}

static inline double sum(double own)
{
    double total;
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}
#else
#include <GASPI.h>

static gaspi_rank_t me, ranks;

static inline void must(gaspi_return_t status)
{
    if (status != GASPI_SUCCESS) {
        (void)fprintf(stderr, "a GASPI call returned %d\n", status);
        exit(EXIT_FAILURE);
    }
}

static inline void start_up(void)
{
    must(gaspi_proc_init(GASPI_BLOCK));
    must(gaspi_proc_rank(&me));
    must(gaspi_proc_num(&ranks));
}

static inline void allocate_memory(size_t size)
{
    must(gaspi_segment_create(0, size, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    must(gaspi_segment_ptr(0, (gaspi_pointer_t *)&memory));
}

static inline void shut_down(void)
{
    must(gaspi_proc_term(GASPI_BLOCK));
}

static inline void expect(int sender, size_t to, size_t room)
{
    (void)sender, (void)to, (void)room;
}

static inline void send_to(int receiver, size_t from, size_t to, size_t size)
{
    must(gaspi_write_notify(0, from, (gaspi_rank_t)receiver, 0, to, size, me,
                            (gaspi_notification_t)size + 1, 0, GASPI_BLOCK));
}

static inline size_t await(int sender)
{
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    must(gaspi_notify_waitsome(0, (gaspi_notification_id_t)sender, 1, &id, GASPI_BLOCK));
    must(gaspi_notify_reset(0, id, &value));
    return value - 1;
}

static inline void end_step(void)
{
    must(gaspi_wait(0, GASPI_BLOCK));
}

static inline double sum(double own)
{
    double total;
    must(gaspi_allreduce(&own, &total, 1, GASPI_OP_SUM, GASPI_TYPE_DOUBLE, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    return total;
}
#endif

/* Starts up, and returns the size that is the program's one argument. */
static inline size_t begin(int argc, char **argv)
{
    start_up();
    size_t size = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (!size || size > 1 << 24 || size % (size_t)ranks || ranks > RANKS_MAX) {
        (void)fprintf(stderr,
                      "usage: %s SIZE, a multiple of the ranks, of which there are up to %d\n",
                      argv[0], RANKS_MAX);
        exit(EXIT_FAILURE);
    }
    return size;
}

static inline double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int ascending(const void *first, const void *second)
{
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* Prints the median time of `solve` over batches of at least 20 ms, and its checksum. */
static inline void measure_and_end(double (*solve)(void))
{
    double times[TRIALS];
    double checksum = solve();
    for (int trial = 0, count = 1; trial < TRIALS;) {
        double began = nanoseconds();
        for (int i = 0; i < count; i++) {
            if (solve() != checksum) {
                (void)fprintf(stderr, "the checksum has changed\n");
                exit(EXIT_FAILURE);
            }
        }
        double taken = sum(me ? 0 : nanoseconds() - began);
        if (trial == 0 && taken < 2e7)
            count *= 2;
        else
            times[trial++] = taken / count;
    }
    qsort(times, TRIALS, sizeof *times, ascending);
    if (me == 0)
        printf("result %.0f %.9e\n", times[TRIALS / 2], checksum);
    shut_down();
}

#endif
