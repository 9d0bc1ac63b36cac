/* Two ranks, and the work that yardstick.c leaves out: messages, rates, bound memory, overlap,
 * waking up, strided faces, accumulates and locks. Built for GASPI or, with -DWITH_MPI, for MPI;
 * each side does the same job in the way that a good program for it would. Prints "name
 * nanoseconds-per-operation". Arguments, if any, name the rows to run. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

enum { KIB = 1 << 10, MIB = 1 << 20, HALF = 32 * MIB, WINDOW = 64, BLOCKS = 1024, TRIALS = 7 };
enum space { OWNED, BOUND }; /* memory from the library, and the program's own */

static int me, peer;
static char *memory[2]; /* by space: HALF bytes to send from, then HALF to receive into */
static char *locked_memory;

static void expect(int holds, const char *what)
{
    if (!holds) {
        (void)fprintf(stderr, "wide: %s went wrong\n", what);
        exit(1);
    }
}

#ifdef WITH_MPI
#include "wide_mpi.h"
#else
#include "wide_gaspi.h"
#endif

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

static void compute_for(double nanoseconds)
{
    for (double end = now() + nanoseconds; now() < end;) {
    }
}

static uint64_t stamp;

static void mark(char *at, size_t bytes)
{
    memcpy(at, &stamp, 8);
    memcpy(at + bytes - 8, &stamp, 8);
}

static void check(const char *at, size_t bytes)
{
    expect(!memcmp(at, &stamp, 8) && !memcmp(at + bytes - 8, &stamp, 8), "a transfer");
}

/* One transfer, complete at both ends when the two calls have returned. */
static void give(enum space space, size_t bytes)
{
    mark(memory[space], bytes);
    start_send(space, 0, bytes, 0);
    finish_sends(1);
}

static void take(enum space space, size_t bytes)
{
    receive_all(space, 0, bytes, 1);
    check(memory[space] + HALF, bytes);
}

/* Each workload runs n rounds and returns its nanoseconds per operation, as rank 0 saw them. */
static double pingpong_in(enum space space, size_t bytes, long n)
{
    double began = now();
    for (long i = 0; i < n; i++) {
        stamp++;
        if (me == 0)
            give(space, bytes), take(space, bytes);
        else
            take(space, bytes), give(space, bytes);
    }
    return (now() - began) / (double)(2 * n);
}

static double pingpong(size_t bytes, long n)
{
    return pingpong_in(OWNED, bytes, n);
}
static double bound_pingpong(size_t bytes, long n)
{
    return pingpong_in(BOUND, bytes, n);
}

/* A ping-pong as a program has it: the sender has just written every word, and the receiver reads
 * them all. */
static double used_pingpong(size_t bytes, long n)
{
    uint64_t *out = (uint64_t *)memory[OWNED], *in = (uint64_t *)(memory[OWNED] + HALF);
    size_t words = bytes / 8;
    double began = now();
    for (long i = 0; i < 2 * n; i++) {
        stamp++;
        if (i % 2 == me) {
            wmemset((wchar_t *)out, (wchar_t)stamp, bytes / sizeof(wchar_t));
            give(OWNED, bytes);
        } else {
            take(OWNED, bytes);
            expect(!memcmp(in + 1, in + 2, (words - 3) * 8) && (uint32_t)in[1] == (uint32_t)stamp,
                   "a transfer");
        }
    }
    return (now() - began) / (double)(2 * n);
}

static double messages(size_t bytes, long n)
{
    double began = now();
    for (long i = 0; i < 2 * n; i++) {
        stamp++;
        if (i % 2 == me)
            mark(memory[OWNED], bytes), send_message(bytes);
        else
            receive_message(bytes), check(memory[OWNED] + HALF, bytes);
    }
    return (now() - began) / (double)(2 * n);
}

static int window_for(size_t bytes)
{
    return bytes * WINDOW <= HALF ? WINDOW : (int)(HALF / bytes);
}

/* A window of transfers, of each of which the receiver is told, and then its answer. */
static double stream(size_t bytes, long n)
{
    int window = window_for(bytes);
    double began = now();
    for (long i = 0; i < n; i++) {
        stamp++;
        if (me == 0) {
            for (int k = 0; k < window; k++) {
                mark(memory[OWNED] + k * bytes, bytes);
                start_send(OWNED, k * bytes, bytes, k);
            }
            finish_sends(window);
            take(OWNED, 8);
        } else {
            receive_all(OWNED, bytes, bytes, window);
            for (int k = 0; k < window; k++)
                check(memory[OWNED] + HALF + k * bytes, bytes);
            give(OWNED, 8);
        }
    }
    return (now() - began) / (double)(n * window);
}

static double gets_windowed(size_t bytes, long n)
{
    stamp++;
    for (int k = 0; k < WINDOW; k++)
        mark(memory[OWNED] + k * 64, bytes);
    barrier();
    double began = now();
    for (long i = 0; me == 0 && i < n; i++) {
        for (int k = 0; k < WINDOW; k++)
            start_get(k * 64, bytes);
        finish_gets();
        check(memory[OWNED] + HALF + (WINDOW - 1) * 64, bytes);
    }
    return (now() - began) / (double)(n * WINDOW);
}

/* Rank 0 starts a transfer and computes for as long as a plain copy of it takes, while rank 1
 * waits. With full overlap a round takes as long as the slower of the two. */
static double overlap(size_t bytes, long n)
{
    static double copy_time = 1e18;
    static int tries;
    for (; tries < 9; tries++) {
        double began = now();
        memcpy(memory[BOUND] + HALF, memory[BOUND], bytes);
        __asm__ volatile("" ::: "memory");
        if (now() - began < copy_time)
            copy_time = now() - began;
    }
    double began = now();
    for (long i = 0; i < n; i++) {
        stamp++;
        if (me == 0) {
            mark(memory[OWNED], bytes);
            start_send(OWNED, 0, bytes, 0);
            compute_for(copy_time);
            finish_sends(1);
            take(OWNED, 8);
        } else {
            take(OWNED, bytes);
            give(OWNED, 8);
        }
    }
    return (now() - began) / (double)n;
}

/* A round trip to a rank that has been waiting for some milliseconds, as after an uneven step. */
static double wake_up(size_t milliseconds, long n)
{
    double spent = 0;
    for (long i = 0; i < n; i++) {
        stamp++;
        if (me == 0) {
            compute_for((double)milliseconds * 1e6);
            double began = now();
            give(OWNED, 8), take(OWNED, 8);
            spent += now() - began;
        } else {
            take(OWNED, 8), give(OWNED, 8);
        }
    }
    return spent / (double)n;
}

static double segment_cycles(size_t bytes, long n)
{
    double began = now();
    for (long i = 0; i < n; i++)
        create_and_delete(bytes);
    return (now() - began) / (double)n;
}

/* A ping-pong of a face of a grid: BLOCKS blocks, with gaps of three times their size. */
static double faces(size_t bytes, long n)
{
    size_t stride = 4 * bytes, extent = (BLOCKS - 1) * stride + bytes;
    double began = now();
    for (long i = 0; i < 2 * n; i++) {
        stamp++;
        if (i % 2 == me)
            mark(memory[OWNED], extent), send_face(bytes, stride);
        else
            receive_face(bytes, stride), check(memory[OWNED] + HALF, extent);
    }
    return (now() - began) / (double)(2 * n);
}

/* Both ranks add to each other's doubles, and flush after each window. */
static double accumulates(size_t bytes, long n)
{
    int window = window_for(bytes);
    double *ones = (double *)memory[OWNED], *sums = (double *)(memory[OWNED] + HALF);
    size_t count = bytes / sizeof(double), last = (window - 1) * (count + 7) + count - 1;
    for (size_t k = 0; k < count; k++)
        ones[k] = 1;
    memset(sums, 0, (last + 1) * sizeof(double));
    barrier();
    double began = now();
    for (long i = 0; i < n; i++) {
        for (int k = 0; k < window; k++)
            start_accumulate(k * (count + 7) * sizeof(double), bytes);
        flush_accumulates();
    }
    barrier();
    double spent = now() - began;
    expect(sums[0] == (double)n && sums[last] == (double)n, "an accumulate");
    return spent / (double)(n * window);
}

/* Rank 0 takes a lock at rank 1, writes, and unlocks. */
static double locks(size_t bytes, long n)
{
    double began = now();
    for (long i = 0; i < n; i++) {
        stamp++;
        if (me == 0)
            mark(memory[OWNED], bytes), write_under_lock(bytes);
    }
    barrier();
    if (me == 1)
        check(locked_memory, bytes);
    return (now() - began) / (double)n;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Grows the batch until it lasts 20 ms on rank 0, then takes the median of TRIALS batches. */
static void measure(const char *name, double (*workload)(size_t, long), size_t argument)
{
    double per_op[TRIALS];
    long n = 1;
    for (int trial = 0; trial < TRIALS;) {
        barrier();
        double began = now(), figure = workload(argument, n);
        double elapsed = sum(me == 0 ? now() - began : 0);
        if (trial == 0 && elapsed < 2e7)
            n *= 2;
        else
            per_op[trial++] = figure;
    }
    qsort(per_op, TRIALS, sizeof *per_op, ascending);
    if (me == 0)
        printf("%s %.2f\n", name, per_op[TRIALS / 2]);
    (void)fflush(stdout);
}

static const struct row {
    const char *name;
    double (*workload)(size_t, long);
    size_t argument;
} rows[] = {
    {"message_8B", messages, 8},
    {"message_32KiB", messages, 32 * KIB},
    {"stream_8B", stream, 8},
    {"stream_4KiB", stream, 4 * KIB},
    {"stream_1MiB", stream, MIB},
    {"pingpong_4MiB", pingpong, 4 * MIB},
    {"used_4KiB", used_pingpong, 4 * KIB},
    {"used_1MiB", used_pingpong, MIB},
    {"get_rate_8B", gets_windowed, 8},
    {"bound_8B", bound_pingpong, 8},
    {"bound_1MiB", bound_pingpong, MIB},
    {"overlap_4MiB", overlap, 4 * MIB},
    {"wake_up_5ms", wake_up, 5},
    {"segment_cycle", segment_cycles, MIB},
    {"face_8B", faces, 8},
    {"face_512B", faces, 512},
    {"accumulate_8B", accumulates, 8},
    {"accumulate_256KiB", accumulates, 256 * KIB},
    {"lock_and_write", locks, 8},
};

static void *touched(size_t bytes)
{
    void *block = aligned_alloc(4096, bytes);
    expect(block != NULL, "an allocation");
    for (size_t at = 0; at < bytes; at += 8)
        *(volatile uint64_t *)((char *)block + at) = 0;
    return block;
}

int main(int argc, char **argv)
{
    memory[BOUND] = touched(2 * HALF);
    start_up();
    peer = 1 - me;
    memset(memory[OWNED], 1, 2 * HALF);
    for (size_t r = 0; r < sizeof rows / sizeof *rows; r++) {
        int is_wanted = argc == 1;
        for (int k = 1; k < argc; k++)
            is_wanted |= !strcmp(argv[k], rows[r].name);
        if (is_wanted)
            measure(rows[r].name, rows[r].workload, rows[r].argument);
    }
    barrier();
    shut_down();
    return 0;
}
