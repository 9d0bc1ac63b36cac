/* What can be measured: the operations between two ranks, and the collectives. */
#ifndef PERF_TEST_H
#define PERF_TEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum trait {
    IS_SIZED = 1 << 0,      /* has a row for each size */
    IS_THREADED = 1 << 1,   /* and for each number of threads */
    IS_COLLECTIVE = 1 << 2, /* all ranks take part */
    IS_PING_PONG = 1 << 3,  /* one repeat of MODE_SINGLE goes there and back */
    IS_WINDOWED = 1 << 4,   /* has MODE_WINDOW */
    IS_QUEUED = 1 << 5,     /* a window is posted, and then waited for */
    IS_READ = 1 << 6,
    IS_LIST = 1 << 7,
    IS_NOTIFYING = 1 << 8,
    IS_PASSIVE = 1 << 9,
    IS_ATOMIC = 1 << 10,
    IS_REDUCTION = 1 << 11,
    HAS_BLOCK_PER_RANK = 1 << 12,
};

enum mode { MODE_SINGLE, MODE_WINDOW, MODE_COMPUTE };

/* What is timed in one piece. It is equal on all ranks that take part. */
struct batch {
    const struct test *test;
    enum mode mode;
    size_t size;
    unsigned threads;
    uint64_t repeats;
    uint64_t steps; /* of computing, in each repeat of a queued window or of MODE_COMPUTE */
    uint32_t stamp; /* not 0, and new for each batch, so that old data never passes */
};

/* Only `run` is timed. It and `check` return false if they see wrong data. */
struct test {
    const char *name;
    unsigned traits;
    void (*prepare)(const struct batch *batch, unsigned thread); /* or NULL */
    bool (*run)(const struct batch *batch, unsigned thread);
    bool (*check)(const struct batch *batch, unsigned thread); /* or NULL */
};

/* Each ends with a NULL name. */
extern const struct test pair_tests[], collective_tests[];

static inline bool test_has(const struct test *test, unsigned trait)
{
    return test->traits & trait;
}

/* Makes the pair's segment. Both of its ranks call it. */
void pairs_open(size_t largest_size, unsigned threads);
void pairs_close(void);
/* The operations in one repeat of MODE_WINDOW. */
unsigned pairs_window(size_t size);

void collectives_close(void);

/* Keeps the CPU busy without touching memory. A count, not a time, so that it takes longer when
 * a transfer uses the same CPU. */
static inline void compute(uint64_t steps)
{
    for (uint64_t value = 1; steps; steps--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

#endif
