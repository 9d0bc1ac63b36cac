/* Broadcasts down a binary tree whose ranks sleep. Shows steps that counts set off.
 *
 *     gaspi_run -n 7 ./sleeping_broadcast [CHUNKS]
 *
 * Each rank's plan passes a chunk on to its children as soon as it has come, so the chunks form a
 * pipeline. The rank itself sleeps in poll(2), until the run's event wakes it. */
#include <GASPIX_Plans.h>
#include <poll.h>

#include "example.h"

enum { SEGMENT = 0, CHUNK = 64 << 10, CHUNKS_MAX = 1024 };
enum { CAME, FOR_SECOND_CHILD }; /* notifications */

static gaspi_rank_t rank, ranks;

/* Steps on one notification start in the order of the list, so the nth count sends the nth chunk.
 */
static gaspix_plan_t plan_forwarding(size_t chunks)
{
    static gaspix_request_t writes[2 * CHUNKS_MAX];
    static gaspix_step_t steps[2 * CHUNKS_MAX];
    for (size_t i = 0; i < 2 * chunks; i++) {
        size_t child = 2 * (size_t)rank + 1 + i % 2;
        gaspix_place_t chunk = {.segment = SEGMENT, .offset = i / 2 * CHUNK};
        writes[i] = (gaspix_request_t){.action = GASPIX_WRITE,
                                       .rank = (gaspi_rank_t)child,
                                       .local = chunk,
                                       .remote = chunk,
                                       .size = CHUNK,
                                       .arrived = {SEGMENT, CAME, 1}};
        steps[i].request = child < ranks ? &writes[i] : NULL;
        if (rank == 0)
            continue;
        steps[i].after = (gaspix_count_t){SEGMENT, i % 2 ? FOR_SECOND_CHILD : CAME, 1};
        if (i % 2 == 0)
            steps[i].done = (gaspix_count_t){SEGMENT, FOR_SECOND_CHILD, 1};
    }
    gaspix_plan_t plan;
    MUST(gaspix_plan_create(steps, (gaspi_number_t)(2 * chunks), &plan, GASPI_BLOCK));
    return plan;
}

static void sleep_until_event(gaspix_eq_t eq)
{
    struct pollfd descriptor = {.events = POLLIN};
    while (gaspix_eq_arm(eq, &descriptor.fd) == GASPI_SUCCESS)
        poll(&descriptor, 1, -1);
    gaspix_event_t event;
    MUST(gaspix_eq_wait(eq, 1, &event, &(gaspi_number_t){0}, GASPI_TEST));
    MUST(event.status);
}

int main(int argc, char **argv)
{
    size_t chunks = argument(argc, argv, 1, 64, CHUNKS_MAX);
    gaspi_pointer_t segment;
    gaspix_eq_t eq;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    MUST(gaspi_segment_create(SEGMENT, chunks * CHUNK, GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &segment));
    MUST(gaspix_eq_create(&eq));
    size_t *words = segment;
    size_t count = chunks * CHUNK / sizeof *words;
    for (size_t i = 0; rank == 0 && i < count; i++)
        words[i] = i + 1;

    gaspix_plan_t plan = plan_forwarding(chunks);
    MUST(gaspix_plan_start(plan, eq, 0));
    sleep_until_event(eq);

    unsigned long wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += words[i] != i + 1;
    MUST(gaspi_allreduce(&wrong, &wrong, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    if (rank == 0)
        printf("sleeping_broadcast: %zu chunks to %u ranks, %lu wrong\n", chunks, ranks, wrong);
    MUST(gaspix_plan_delete(plan));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
