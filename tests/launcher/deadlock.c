/* usage: deadlock SCENARIO
 * Jobs that never end, for the status report. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_RMA.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "examples/example.h"

#define ALL GASPI_GROUP_ALL
#define BLOCK GASPI_BLOCK

static gaspi_rank_t me, count;

static void send_to(unsigned rank)
{
    MUST(gaspi_passive_send(0, 0, (gaspi_rank_t)(rank % count), 8, BLOCK));
}

static void lock(gaspi_offset_t offset)
{
    MUST(gaspix_lock(0, offset, 0, GASPIX_EXCLUSIVE, BLOCK));
}

static void ignore_message(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)sender, (void)data, (void)size, (void)state;
}

/* Rank 1 serves another inbox than the one that rank 0 fills, and rank 2 flushes. */
static void miss_handler(void)
{
    static const char data[1024];
    gaspix_request_t send = {
        .action = GASPIX_SEND, .rank = 1, .inbox = 7, .data = data, .size = sizeof data};
    if (me == 1) {
        MUST(gaspix_inbox_serve(6, ignore_message, NULL));
        MUST(gaspix_notify_take(0, 5, 1, BLOCK));
    }
    for (;;) {
        MUST(gaspix_post(&send, 0, BLOCK));
        if (me == 2)
            MUST(gaspix_post(&(gaspix_request_t){.action = GASPIX_FLUSH, .rank = 1}, 0, BLOCK));
        MUST(gaspi_wait(0, BLOCK));
    }
}

/* The notifications come only once the others' waits have been reported without them. */
static void miss_notifications(void)
{
    if (me == 0)
        MUST(gaspi_notify_waitsome(0, 10, 2, &(gaspi_notification_id_t){0}, BLOCK));
    if (me == 1)
        MUST(gaspix_notify_take(0, 5, 3, BLOCK));
    while (access("go", F_OK) != 0)
        usleep(10000);
    const gaspi_notification_id_t ids[] = {0, 8, 9, 12, 15, 3000};
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
        MUST(gaspi_notify(0, 0, ids[i], 7, 0, BLOCK));
    MUST(gaspi_notify(0, 1, 5, 2, 0, BLOCK));
    MUST(gaspi_wait(0, BLOCK));
    MUST(gaspi_barrier(ALL, BLOCK));
}

/* Rank 1 holds a lock more than it needs to, so that not only its first counts. */
static void cross_locks(void)
{
    if (me == 1)
        lock(128);
    lock(64UL * me);
    MUST(gaspi_barrier(ALL, BLOCK));
    lock(64UL * !me);
}

/* Rank 0 waits only for rank 2, which sleeps. Rank 1 is absent too, and waits for rank 0. */
static void look_like_a_cycle(bool is_broadcast)
{
    if (me == 0)
        MUST(is_broadcast ? gaspix_broadcast(&(int){0}, sizeof(int), 2, ALL, BLOCK)
                          : gaspi_barrier(ALL, BLOCK));
    if (me == 1 && !is_broadcast)
        gaspi_barrier(ALL, GASPI_TEST);
    if (me == 1)
        send_to(0);
    pause();
}

/* The second step of each rank's plan lacks a count. Rank 1 waits elsewhere. */
static void miss_a_count(void)
{
    gaspix_plan_t plan;
    MUST(gaspix_plan_create((gaspix_step_t[]){{.done = {0, 4, 1}}, {.after = {0, 4, 3}}}, 2, &plan,
                            BLOCK));
    MUST(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
    MUST(me ? gaspix_notify_take(0, 4, 2, BLOCK) : gaspix_plan_wait(plan, BLOCK));
}

int main(int argc, char **argv)
{
    const char *scenario = argv[argc - 1];
    MUST(gaspi_proc_init(BLOCK));
    MUST(gaspi_proc_rank(&me));
    MUST(gaspi_proc_num(&count));
    MUST(gaspi_segment_create(0, 256, ALL, BLOCK, GASPI_MEM_INITIALIZED));
    if (strcmp(scenario, "notifications") == 0)
        miss_notifications();
    else if (strcmp(scenario, "inbox") == 0)
        miss_handler();
    else if (strcmp(scenario, "locks") == 0)
        cross_locks();
    else if (strcmp(scenario, "plan") == 0)
        miss_a_count();
    else if (strcmp(scenario, "ring") == 0)
        send_to(me + 1U);
    else if (strcmp(scenario, "barrier") != 0)
        look_like_a_cycle(strcmp(scenario, "broadcast") == 0);
    else if (me == 1)
        send_to(2);
    else
        MUST(gaspi_barrier(ALL, BLOCK));
    return EXIT_FAILURE;
}
