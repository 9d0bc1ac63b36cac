/* What the frequent calls cost on a card, as the checker counts it. docs/running/verbs.md has the
 * same table. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "tests/transports/checker/checker.h"
#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/rma/notifier.h"

enum { REPEATS = 3, ROUNDS_MAX = 200, LARGE_VALUE = 1 << 20, MLX5_ENTRY_OVERHEAD = 196 };
enum call { WRITE, READ, NOTIFY, WRITE_NOTIFY, WRITE_NOTIFY_LARGE_VALUE, READ_NOTIFY, ATOMIC };

struct row {
    const char *name;
    enum call call;
    unsigned calls, size;
    /* The posts' doorbells, chains, requests, completions and fences, then the doorbells and round
     * trips of gaspi_wait. */
    const char *safe, *trusted;
};

static const struct row rows[] = {
    {"1 write", WRITE, 1, 8, "2 0 2 2 0, 0 0", "1 0 1 1 0, 0 0"},
    {"8 writes", WRITE, 8, 8, "9 0 9 3 0, 0 0", "8 0 8 2 0, 0 0"},
    {"8 reads", READ, 8, 8, "8 0 8 2 0, 0 0", "8 0 8 2 0, 0 0"},
    {"8 notify", NOTIFY, 8, 0, "9 0 9 3 0, 0 0", "8 0 8 2 0, 0 0"},
    {"1 write_notify", WRITE_NOTIFY, 1, 8, "2 0 2 2 0, 0 0", "1 1 2 1 0, 0 0"},
    {"8 write_notify", WRITE_NOTIFY, 8, 8, "9 0 9 3 0, 0 0", "8 8 16 2 0, 0 0"},
    {"8 write_notify, 4 KiB", WRITE_NOTIFY, 8, 4096, "9 0 9 3 0, 0 0", "8 8 16 2 0, 0 0"},
    {"4 write_notify, 16 KiB", WRITE_NOTIFY, 4, 16384, "5 4 9 3 0, 0 0", "4 4 8 2 0, 0 0"},
    {"8 write_notify, large value", WRITE_NOTIFY_LARGE_VALUE, 8, 8, "9 8 17 3 0, 0 0",
     "8 8 16 2 0, 0 0"},
    {"8 read_notify", READ_NOTIFY, 8, 8, "8 0 8 8 0, 0 0", "8 0 8 8 0, 0 0"},
    {"1 atomic", ATOMIC, 1, 8, "1 0 1 1 0, 0 0", "1 0 1 1 0, 0 0"},
};

static struct checker_counts take_counts(void)
{
    __typeof__(&checker_take_counts) function = dlsym(RTLD_DEFAULT, "checker_take_counts");
    EXPECT(function);
    return function ? function() : (struct checker_counts){0};
}

static gaspi_return_t make_call(const struct row *row, gaspi_notification_id_t id)
{
    size_t at = (size_t)id * row->size;
    gaspi_atomic_value_t old;
    switch (row->call) {
    case WRITE:
        return gaspi_write(0, at, 1, 0, at, row->size, 0, PATIENCE_MS);
    case READ:
        return gaspi_read(0, at, 1, 0, at, row->size, 0, PATIENCE_MS);
    case NOTIFY:
        return gaspi_notify(0, 1, id, 1, 0, PATIENCE_MS);
    case READ_NOTIFY:
        return gaspi_read_notify(0, at, 1, 0, at, row->size, id, 0, PATIENCE_MS);
    case ATOMIC:
        return gaspi_atomic_fetch_add(0, 0, 1, 1, &old, PATIENCE_MS);
    default:
        return gaspi_write_notify(0, at, 1, 0, at, row->size, id,
                                  row->call == WRITE_NOTIFY ? 1 : LARGE_VALUE, 0, PATIENCE_MS);
    }
}

/* Returns the inline size of the queue pair. */
static unsigned count_round(const struct row *row, char *text, size_t size)
{
    take_counts();
    for (unsigned call = 0; call < row->calls; call++)
        OK(make_call(row, (gaspi_notification_id_t)call));
    struct checker_counts posts = take_counts();
    OK(gaspi_wait(0, PATIENCE_MS));
    struct checker_counts wait = take_counts();
    snprintf(text, size, "%u %u %u %u %u, %u %u", posts.doorbells, posts.chains, posts.requests,
             posts.completions, posts.fences, wait.doorbells, wait.round_trips);
    return posts.inline_max;
}

/* The transport's tick may change a round, so only the same counts several times in a row tell. */
static bool has_counts(const struct row *row, const char *expected)
{
    char text[80];
    unsigned repeats = 0, inline_max = 0;
    for (unsigned round = 0; round < ROUNDS_MAX && repeats < REPEATS; round++) {
        inline_max = count_round(row, text, sizeof text);
        repeats = strcmp(text, expected) == 0 ? repeats + 1 : 0;
    }
    printf("%-28s %s%s%s\n", row->name, text, repeats == REPEATS ? "" : " instead of ",
           repeats == REPEATS ? "" : expected);
    return repeats == REPEATS && (row->call == ATOMIC || MLX5_ENTRY_OVERHEAD + inline_max <= 256);
}

/* Segment 0 has an alias, so the last of these finds none. The ids and values lie on both sides of
 * what immediate data holds. */
static void notify_more_segments_than_aliases(void)
{
    enum { LIMIT = 1 << IMMEDIATE_FIELD_BITS };
    const gaspi_segment_id_t last = ALIASES - 1;
    static const unsigned cases[][2] = {{0, 1}, {LIMIT - 1, LIMIT - 1}, {LIMIT, 1}, {1, LIMIT}};
    for (gaspi_segment_id_t segment = 1; segment <= last; segment++)
        OK(gaspi_segment_create(segment, 64, GASPI_GROUP_ALL, PATIENCE_MS, GASPI_MEM_INITIALIZED));
    for (gaspi_segment_id_t segment = 1; segment <= last; segment++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            gaspi_notification_id_t id = cases[i][0];
            gaspi_notification_t value;
            if (me == 0) {
                OK(gaspi_write_notify(0, 0, 1, segment, 0, 8, id, cases[i][1], 0, PATIENCE_MS));
                OK(gaspi_wait(0, PATIENCE_MS));
            } else {
                OK(gaspi_notify_waitsome(segment, id, 1, &id, PATIENCE_MS));
                OK(gaspi_notify_reset(segment, id, &value));
                EXPECT(value == cases[i][1]);
            }
        }
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
}

/* A new segment can have only a deleted one's alias, which is free once the key is back. */
static void reuse_an_alias(void)
{
    static char memory[64];
    OK(gaspi_segment_delete(1));
    for (unsigned is_reused = 0, rounds = 0; !is_reused; rounds++) {
        EXPECT(rounds < ROUNDS_MAX);
        OK(gaspi_segment_use(1, memory, sizeof memory, GASPI_GROUP_ALL, PATIENCE_MS, 0));
        unsigned is_single = 0;
        for (gaspi_notification_id_t id = 0; id < 2; id++) { /* the first fetches the key */
            take_counts();
            OK(gaspi_write_notify(0, 0, !me, 1, 0, 8, id, 1, 0, PATIENCE_MS));
            struct checker_counts counts = take_counts();
            is_single = counts.doorbells && !counts.chains;
            OK(gaspi_wait(0, PATIENCE_MS));
            OK(gaspi_notify_waitsome(1, id, 1, &(gaspi_notification_id_t){0}, PATIENCE_MS));
        }
        OK(gaspi_allreduce(&is_single, &is_reused, 1, GASPI_OP_MIN, GASPI_TYPE_UINT,
                           GASPI_GROUP_ALL, PATIENCE_MS));
        OK(gaspi_segment_delete(1));
    }
}

void costs_of_calls(void)
{
    start();
    bool is_trusted = getenv("GASPI_VERBS_ORDER"), holds = true;
    for (const struct row *row = rows; me == 0 && row < rows + COUNT_OF(rows); row++)
        holds &= has_counts(row, is_trusted ? row->trusted : row->safe);
    fflush(stdout);
    EXPECT(holds);
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    if (!is_trusted) {
        notify_more_segments_than_aliases();
        reuse_an_alias();
    }
}
