/* usage: broken BUG
 * Programs for two ranks, in which rank 0 has a bug that a tool must report. */
#include <sched.h>

#include "common.h"

enum { SIZE = 256 };
enum { ARRIVED, READY };

static volatile char sink;

/* The load decides a branch, which is what memcheck reports. */
static void use(const volatile char *byte)
{
    if (*byte == 1)
        sink = 1;
}

/* True on the rank that is to write it. */
static bool use_halo_early(void)
{
    if (me != 0) {
        take(READY);
        return true;
    }
    notify(next, READY, 0);
    OK(gaspi_wait(0, BLOCK));
    use(memory + HALO);
    take(ARRIVED);
    return false;
}

static void halo_before_notification(void)
{
    if (use_halo_early())
        OK(gaspi_write_notify(SEGMENT, 0, next, SEGMENT, HALO, SIZE, ARRIVED, 1, 0, BLOCK));
}

static void halo_before_separate_notification(void)
{
    if (!use_halo_early())
        return;
    OK(gaspi_write(SEGMENT, 0, next, SEGMENT, HALO, SIZE, 0, BLOCK));
    notify(next, ARRIVED, 0);
}

static void column_before_count(void)
{
    if (use_halo_early())
        OK(gaspix_post(&(gaspix_request_t){.action = GASPIX_WRITE,
                                           .rank = next,
                                           .remote = {.offset = HALO, .stride = {SIZE}},
                                           .size = 8,
                                           .repeat = {20},
                                           .arrived = {SEGMENT, ARRIVED, 1}},
                       0, BLOCK));
}

static void source_before_wait(void)
{
    if (me != 0)
        return;
    OK(gaspi_write(SEGMENT, 0, next, SEGMENT, HALO, SIZE, 0, BLOCK));
    memory[1] = 1;
    OK(gaspi_wait(0, BLOCK));
}

static void read_before_wait(void)
{
    if (me != 0)
        return;
    OK(gaspi_read(SEGMENT, HALO, next, SEGMENT, 0, SIZE, 0, BLOCK));
    use(memory + HALO);
    OK(gaspi_wait(0, BLOCK));
}

/* Relaxed, so that it orders nothing. */
static void await_turn(int turn)
{
    static int turns;
    __atomic_fetch_add(&turns, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&turns, __ATOMIC_RELAXED) < 2 * turn)
        sched_yield();
}

/* Two posts lie between the stores, but order nothing. */
static void *store_beside_posts(void *number)
{
    int thread = *(int *)number;
    notify(next, READY, 0);
    await_turn(1);
    for (int turn = 0; turn < 2; turn++) {
        if (turn == thread) {
            notify(next, READY, 0);
            sink = 1;
            notify(next, READY, 0);
        }
        await_turn(2 + turn);
    }
    return NULL;
}

static void race_of_threads(void)
{
    if (me == 0)
        run_beside(store_beside_posts, store_beside_posts);
}

static void freed_source(void)
{
    enum { OTHER = SEGMENT + 1 };
    char *source = calloc(1, SIZE);
    OK(gaspi_segment_bind(OTHER, source, SIZE, 0));
    free(source);
    if (me == 0)
        OK(gaspi_write(OTHER, 0, next, SEGMENT, HALO, SIZE, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
}

/* Several, as a stale pointer on the stack may hide one. */
static void leaked_text(void)
{
    gaspi_string_t text;
    for (int i = 0; me == 0 && i < 10; i++)
        OK(gaspi_print_error(GASPI_TIMEOUT, &text));
}

int main(int count, char **arguments)
{
#define BUG(function)                                                                              \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } bugs[] = {BUG(halo_before_notification),
                BUG(halo_before_separate_notification),
                BUG(column_before_count),
                BUG(source_before_wait),
                BUG(read_before_wait),
                BUG(race_of_threads),
                BUG(freed_source),
                BUG(leaked_text)};
    EXPECT(count == 2);
    join_job(false);
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++)
        if (strcmp(arguments[1], bugs[i].name) == 0)
            bugs[i].run();
    OK(gaspi_barrier(ALL, BLOCK));
    OK(gaspi_proc_term(BLOCK));
    return EXIT_SUCCESS;
}
