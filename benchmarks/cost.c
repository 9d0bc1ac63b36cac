/* The calls whose instructions `cost` counts. Rank 0 runs under callgrind and dumps one profile per
 * row; rank 1 checks that everything arrived. Only calls that never have to wait are counted, so
 * the figures repeat. */
#include <GASPIX_RMA.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <valgrind/callgrind.h>

enum {
    BATCH = 32,
    ROUNDS = 10,
    WORD = 8,
    LARGE = 4096,
    TO_READ = 2 * LARGE,
    READ_INTO = 3 * LARGE,
    POSTED = 4 * LARGE,
    SEGMENT = 5 * LARGE
};

#define OK(call)                                                                                   \
    do {                                                                                           \
        if ((call) != GASPI_SUCCESS) {                                                             \
            fprintf(stderr, "failed: %s\n", #call);                                                \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)
#define CHECK(cond) OK((cond) ? GASPI_SUCCESS : GASPI_ERROR)

static void write_8B(unsigned i)
{
    OK(gaspi_write(0, i * WORD, 1, 0, i * WORD, WORD, 0, GASPI_BLOCK));
}
static void post_8B(unsigned i)
{
    gaspix_request_t request = {.action = GASPIX_WRITE,
                                .rank = 1,
                                .local.offset = i * WORD,
                                .remote.offset = POSTED + i * WORD,
                                .size = WORD};
    OK(gaspix_post(&request, 0, GASPI_BLOCK));
}
static void read_8B(unsigned i)
{
    OK(gaspi_read(0, READ_INTO + i * WORD, 1, 0, TO_READ + i * WORD, WORD, 0, GASPI_BLOCK));
}
static void notify(unsigned i)
{
    OK(gaspi_notify(0, 1, i, 1, 0, GASPI_BLOCK));
}
static void write_notify_8B(unsigned i)
{
    OK(gaspi_write_notify(0, i * WORD, 1, 0, LARGE + i * WORD, WORD, BATCH + i, 1, 0, GASPI_BLOCK));
}
static void wait_empty(unsigned i)
{
    OK(gaspi_wait(i % 2, GASPI_BLOCK));
}
static void take_notification(unsigned i)
{
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    OK(gaspi_notify_waitsome(0, i, 1, &id, GASPI_BLOCK));
    OK(gaspi_notify_reset(0, id, &value));
    CHECK(value == 1);
}

/* Sets this rank's first BATCH notifications, and returns once the last one is there. */
static void notify_self(void)
{
    gaspi_notification_id_t id;
    for (unsigned i = 0; i < BATCH; i++)
        OK(gaspi_notify(0, 0, i, 1, 0, GASPI_BLOCK));
    OK(gaspi_wait(0, GASPI_BLOCK));
    OK(gaspi_notify_waitsome(0, BATCH - 1, 1, &id, GASPI_BLOCK));
}

/* Round 0 connects and is not counted. */
static void count(const char *row, void (*call)(unsigned), void (*prepare)(void))
{
    for (int round = 0; round <= ROUNDS; round++) {
        if (prepare)
            prepare();
        if (round == 1)
            CALLGRIND_ZERO_STATS;
        CALLGRIND_TOGGLE_COLLECT;
        for (unsigned i = 0; i < BATCH; i++)
            call(i);
        CALLGRIND_TOGGLE_COLLECT;
        OK(gaspi_wait(0, GASPI_BLOCK));
    }
    char label[64];
    snprintf(label, sizeof label, "%s %d", row, ROUNDS * BATCH);
    CALLGRIND_DUMP_STATS_AT(label);
}

int main(void)
{
    gaspi_rank_t me;
    gaspi_pointer_t base;
    OK(gaspi_proc_init(GASPI_BLOCK));
    OK(gaspi_proc_rank(&me));
    OK(gaspi_segment_create(0, SEGMENT, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_ptr(0, &base));
    uint64_t *words = base;
    for (unsigned i = 0; i < BATCH; i++)
        words[(me ? TO_READ / WORD : 0) + i] = i + 1;
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));

    if (me == 0) {
        count("write_8B", write_8B, NULL);
        count("post_8B", post_8B, NULL);
        count("read_8B", read_8B, NULL);
        count("notify", notify, NULL);
        count("write_notify_8B", write_notify_8B, NULL);
        count("wait_empty", wait_empty, NULL);
        count("take_notification", take_notification, notify_self);
        for (unsigned i = 0; i < BATCH; i++)
            CHECK(words[READ_INTO / WORD + i] == i + 1);
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    if (me == 1) {
        for (unsigned i = 0; i < 2 * BATCH; i++)
            take_notification(i);
        for (unsigned i = 0; i < BATCH; i++)
            CHECK(words[i] == i + 1 && words[LARGE / WORD + i] == i + 1 &&
                  words[POSTED / WORD + i] == i + 1);
        puts("PASS");
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    OK(gaspi_proc_term(GASPI_BLOCK));
}
