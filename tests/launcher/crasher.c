/* usage: crasher store|overflow|free|handled|none
 * The last rank crashes in that way. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "examples/example.h"

static int *volatile nowhere;

static __attribute__((noinline)) void store(void)
{
    *nowhere = 1; /* the store */
}

// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) int recurse(const volatile char *outer)
{
    volatile char frame[256] = {*outer};
    return nowhere ? 0 : recurse(frame) + frame[1];
}

/* glibc aborts while it holds the heap's lock. */
static __attribute__((noinline)) void free_twice(void)
{
    void *volatile blocks[] = {malloc(1 << 16), malloc(1 << 16)};
    free(blocks[0]);
    free(blocks[0]); // NOLINT(clang-analyzer-unix.Malloc)
}

static void leave(int signal)
{
    _exit(signal);
}

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    gaspi_rank_t rank;
    gaspi_rank_t count;
    if (strcmp(way, "handled") == 0)
        (void)signal(SIGSEGV, leave);
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&count));
    if (strcmp(way, "none") == 0)
        return signal(SIGSEGV, SIG_DFL) != SIG_DFL;
    if (rank + 1 < count)
        return 0;
    if (strcmp(way, "overflow") == 0)
        return recurse("");
    if (strcmp(way, "free") == 0)
        free_twice();
    store();
    return 0;
}
