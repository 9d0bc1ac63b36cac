/* Many ranks on few cores: collective times, and what one rank costs. Build with -DWITH_MPI for
 * the peer. Prints "name value"; times are nanoseconds per operation, memory is the largest rank's.
 * Arguments choose rows by name.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RANKS_MAX = 1024, MIB = 1 << 20 };
enum { LARGE = 1 << 17 }; /* doubles: 1 MiB */
static int me, ranks;

enum collective {
    BARRIER,
    ALLREDUCE,
    BROADCAST,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    GATHER,
    SCATTER,
    REDUCE,
    REDUCE_SCATTER,
    SCAN,
    EXCLUSIVE_SCAN,
    COLLECTIVES
};

#ifdef WITH_MPI
#include <mpi.h>
static int sizes[RANKS_MAX], offsets[RANKS_MAX];
static void start_up(int elements)
{
    (void)elements;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}
static void shut_down(void)
{
    MPI_Finalize();
}
static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}
static void allreduce(double *in, double *out, int count, int maximum)
{
    MPI_Allreduce(in, out, count, MPI_DOUBLE, maximum ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}
static void broadcast(char *buffer, int size, int root)
{
    MPI_Bcast(buffer, size, MPI_BYTE, root, MPI_COMM_WORLD);
}
static void allgather(char *in, char *out, int size, int is_varied)
{
    if (is_varied)
        MPI_Allgatherv(in, size, MPI_BYTE, out, sizes, offsets, MPI_BYTE, MPI_COMM_WORLD);
    else
        MPI_Allgather(in, size, MPI_BYTE, out, size, MPI_BYTE, MPI_COMM_WORLD);
}
static void alltoall(char *in, char *out, int size, int is_varied)
{
    if (is_varied)
        MPI_Alltoallv(in, sizes, offsets, MPI_BYTE, out, sizes, offsets, MPI_BYTE, MPI_COMM_WORLD);
    else
        MPI_Alltoall(in, size, MPI_BYTE, out, size, MPI_BYTE, MPI_COMM_WORLD);
}
static void by_pattern(enum collective collective, void *in, void *out, int size, int root)
{
    int count = size / (int)sizeof(double);
    if (collective == GATHER)
        MPI_Gather(in, size, MPI_BYTE, out, size, MPI_BYTE, root, MPI_COMM_WORLD);
    else if (collective == SCATTER)
        MPI_Scatter(in, size, MPI_BYTE, out, size, MPI_BYTE, root, MPI_COMM_WORLD);
    else if (collective == REDUCE)
        MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
    else if (collective == REDUCE_SCATTER)
        MPI_Reduce_scatter_block(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    else if (collective == SCAN)
        MPI_Scan(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    else
        MPI_Exscan(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}
static void greet_neighbour(void)
{
    long word = me;
    MPI_Sendrecv_replace(&word, 1, MPI_LONG, (me + 1) % ranks, 0, (me + ranks - 1) % ranks, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
#else
#include <GASPIX_Collectives.h>
static gaspi_size_t sizes[RANKS_MAX], offsets[RANKS_MAX];
#define OK(call)                                                                                   \
    do {                                                                                           \
        if ((call) != GASPI_SUCCESS) {                                                             \
            fprintf(stderr, "failed: %s\n", #call);                                                \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)
static void start_up(int elements)
{
    gaspi_config_t config;
    gaspi_rank_t rank, count;
    OK(gaspi_config_get(&config));
    config.allreduce_elem_max = elements;
    OK(gaspi_config_set(config));
    OK(gaspi_proc_init(GASPI_BLOCK));
    OK(gaspi_proc_rank(&rank));
    OK(gaspi_proc_num(&count));
    me = rank, ranks = count;
}
static void shut_down(void)
{
    OK(gaspi_proc_term(GASPI_BLOCK));
}
static void barrier(void)
{
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
}
static void allreduce(double *in, double *out, int count, int maximum)
{
    OK(gaspi_allreduce(in, out, count, maximum ? GASPI_OP_MAX : GASPI_OP_SUM, GASPI_TYPE_DOUBLE,
                       GASPI_GROUP_ALL, GASPI_BLOCK));
}
static void broadcast(char *buffer, int size, int root)
{
    OK(gaspix_broadcast(buffer, size, root, GASPI_GROUP_ALL, GASPI_BLOCK));
}
static void allgather(char *in, char *out, int size, int is_varied)
{
    OK(is_varied ? gaspix_allgatherv(in, out, sizes, offsets, GASPI_GROUP_ALL, GASPI_BLOCK)
                 : gaspix_allgather(in, out, size, GASPI_GROUP_ALL, GASPI_BLOCK));
}
static void alltoall(char *in, char *out, int size, int is_varied)
{
    OK(is_varied
           ? gaspix_alltoallv(in, sizes, offsets, out, sizes, offsets, GASPI_GROUP_ALL, GASPI_BLOCK)
           : gaspix_alltoall(in, out, size, GASPI_GROUP_ALL, GASPI_BLOCK));
}
static void by_pattern(enum collective collective, void *in, void *out, int size, int root)
{
    static const gaspix_pattern_t patterns[] = {
        [GATHER] = GASPIX_COLL_GATHER, [SCATTER] = GASPIX_COLL_SCATTER,
        [REDUCE] = GASPIX_COLL_REDUCE, [REDUCE_SCATTER] = GASPIX_COLL_REDUCE_SCATTER,
        [SCAN] = GASPIX_COLL_SCAN,     [EXCLUSIVE_SCAN] = GASPIX_COLL_EXCLUSIVE_SCAN};
    gaspix_collective_t description = {.pattern = patterns[collective],
                                       .group = GASPI_GROUP_ALL,
                                       .root = (gaspi_rank_t)root,
                                       .send = in,
                                       .receive = out,
                                       .size = (gaspi_size_t)size,
                                       .operation = GASPIX_OP_SUM,
                                       .type = GASPI_TYPE_DOUBLE};
    OK(gaspix_collective(&description, GASPI_BLOCK));
}
static void greet_neighbour(void)
{
    gaspi_notification_id_t id;
    OK(gaspi_segment_create(0, 4096, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_write_notify(0, 0, (me + 1) % ranks, 0, 8, 8, 0, 1, 0, GASPI_BLOCK));
    OK(gaspi_wait(0, GASPI_BLOCK));
    OK(gaspi_notify_waitsome(0, 0, 1, &id, GASPI_BLOCK));
}
#endif

static double in[LARGE], out[LARGE];

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

static double largest(double mine)
{
    double all;
    allreduce(&mine, &all, 1, 1);
    return all;
}

static void report(const char *name, double value)
{
    if (me == 0)
        printf("%s %.0f\n", name, value);
}

/* Proportional set size, so that shared pages count once across the job. */
static double memory_kib(void)
{
    char line[200];
    double kib = 0;
    FILE *f = fopen("/proc/self/smaps_rollup", "r");
    while (f && fgets(line, sizeof line, f))
        if (strncmp(line, "Pss:", 4) == 0)
            kib = strtod(line + 4, NULL);
    if (f)
        fclose(f);
    return kib;
}

static char *sent, *received;
static char **chosen_rows;

static int is_chosen(const char *name)
{
    for (char **row = chosen_rows; *row; row++)
        if (strcmp(*row, name) == 0)
            return 1;
    return !*chosen_rows;
}

static int sum_once(enum collective collective, int size, long turn)
{
    double *terms = (double *)sent, *sums = (double *)received;
    long count = size / (long)sizeof(double);
    for (long block = 1; block <= (collective == REDUCE_SCATTER ? ranks : 1); block++)
        terms[block * count - 1] = (double)(me + turn);
    by_pattern(collective, terms, sums, size, 0);
    long members = collective == SCAN ? me + 1 : collective == EXCLUSIVE_SCAN ? me : ranks;
    if (members == 0 || (collective == REDUCE && me != 0))
        return 1;
    return 2 * sums[count - 1] == (double)(members * (members - 1 + 2 * turn));
}

/* Returns whether the last element is right. The size is in bytes of a block or a vector, but
 * counts doubles in ALLREDUCE. */
static int run_once(enum collective collective, int size, long turn)
{
    switch (collective) {
    case BARRIER:
        barrier();
        return 1;
    case ALLREDUCE:
        in[size - 1] = (double)(me + turn);
        allreduce(in, out, size, 0);
        return out[size - 1] == ranks * (ranks - 1) / 2.0 + (double)(ranks * turn);
    case BROADCAST:
        received[size - 1] = (char)(turn + me);
        broadcast(received, size, 0);
        return received[size - 1] == (char)turn;
    case ALLGATHER:
    case ALLGATHERV:
        sent[size - 1] = (char)(turn + me);
        allgather(sent, received, size, collective == ALLGATHERV);
        break;
    case ALLTOALL:
    case ALLTOALLV:
        for (long block = 1; block <= ranks; block++)
            sent[block * size - 1] = (char)(turn + me);
        alltoall(sent, received, size, collective == ALLTOALLV);
        break;
    case GATHER:
        sent[size - 1] = (char)(turn + me);
        by_pattern(GATHER, sent, received, size, 0);
        if (me != 0)
            return 1;
        break;
    case SCATTER:
        for (long block = 0; block < ranks && me == 0; block++)
            sent[(block + 1) * size - 1] = (char)(turn + block);
        by_pattern(SCATTER, sent, received, size, 0);
        return received[size - 1] == (char)(turn + me);
    default:
        return sum_once(collective, size, turn);
    }
    return received[(long)ranks * size - 1] == (char)(turn + ranks - 1);
}

/* Doubles the batch until it lasts 100 ms. */
static void measure(const char *name, enum collective collective, int size)
{
    for (long n = 1; is_chosen(name); n *= 2) {
        barrier();
        double start = now();
        for (long i = 0; i < n; i++) {
            if (!run_once(collective, size, i)) {
                fprintf(stderr, "crowd: wrong result in %s\n", name);
                exit(1);
            }
        }
        double elapsed = largest(now() - start);
        if (elapsed > 1e8 && n > 1) {
            report(name, elapsed / (double)n);
            return;
        }
    }
}

/* Blocks are 1 MiB, but for so many ranks that a buffer would exceed 8 MiB. */
static void measure_small_and_large(void)
{
    static const char *const names[] = {[BROADCAST] = "broadcast",
                                        "allgather",
                                        "allgatherv",
                                        "alltoall",
                                        "alltoallv",
                                        "gather",
                                        "scatter",
                                        "reduce",
                                        "reduce_scatter",
                                        "scan",
                                        "exclusive_scan"};
    sent = memset(malloc(8 * (size_t)MIB), 1, 8 * (size_t)MIB);
    received = memset(malloc(8 * (size_t)MIB), 1, 8 * (size_t)MIB);
    for (int i = 2 * BROADCAST; i < 2 * COLLECTIVES && ranks <= RANKS_MAX; i++) {
        int is_vector = i / 2 == BROADCAST || i / 2 == REDUCE || i / 2 >= SCAN;
        int size = i % 2 == 0 ? 8 : is_vector || ranks <= 8 ? MIB : MIB / ranks * 8;
        for (int rank = 0; rank < ranks; rank++) {
            sizes[rank] = size;
            offsets[rank] = rank * sizes[rank];
        }
        char name[32];
        snprintf(name, sizeof name, "%s_%s", names[i / 2], i % 2 ? "1MiB" : "8B");
        measure(name, (enum collective)(i / 2), size);
    }
}

int main(int argc, char **argv)
{
    int start_only = argc > 1 && !strcmp(argv[1], "--start-only");
    chosen_rows = argv + 1;
    start_up(start_only ? 255 : LARGE);
    greet_neighbour();
    barrier();
    if (start_only) {
        report("memory_KiB", largest(memory_kib()));
    } else {
        for (int k = 0; k < LARGE; k++)
            in[k] = me;
        measure("barrier", BARRIER, 0);
        measure("allreduce_1", ALLREDUCE, 1);
        measure("allreduce_1MiB", ALLREDUCE, LARGE);
        measure_small_and_large();
    }
    barrier();
    shut_down();
    return 0;
}
