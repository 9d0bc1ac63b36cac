/* What the correct and the broken programs share. */
#ifndef SANITIZERS_COMMON_H
#define SANITIZERS_COMMON_H

#include <GASPIX_Collectives.h>
#include <GASPIX_RMA.h>
#include <GASPI_Threads.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == GASPI_SUCCESS)
#define BLOCK GASPI_BLOCK
#define ALL GASPI_GROUP_ALL

enum { SEGMENT, SEGMENT_SIZE = 1 << 20, HALO = SEGMENT_SIZE / 2 };

static gaspi_rank_t me, ranks, next, previous;
static char *memory;

static inline void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "rank %d, line %d: not true: %s\n", me, line, condition);
    exit(EXIT_FAILURE);
}

static inline void join_job(bool binds)
{
    OK(gaspi_proc_init(BLOCK));
    OK(gaspi_proc_rank(&me));
    OK(gaspi_proc_num(&ranks));
    next = (gaspi_rank_t)((me + 1) % ranks);
    previous = (gaspi_rank_t)((me + ranks - 1) % ranks);
    gaspi_pointer_t start = binds ? aligned_alloc(GASPIX_LOCK_SIZE, SEGMENT_SIZE) : NULL;
    OK(gaspi_segment_use(SEGMENT, start, SEGMENT_SIZE, ALL, BLOCK, 0));
    OK(gaspi_segment_ptr(SEGMENT, &start));
    memory = start;
}

static inline void notify(gaspi_rank_t rank, gaspi_notification_id_t id, gaspi_queue_id_t queue)
{
    OK(gaspi_notify(SEGMENT, rank, id, 1, queue, BLOCK));
}

static inline void take(gaspi_notification_id_t id)
{
    OK(gaspi_notify_waitsome(SEGMENT, id, 1, &id, BLOCK));
    OK(gaspi_notify_reset(SEGMENT, id, NULL));
}

/* Two threads, between which nothing but their own calls makes any order. */
static inline void run_beside(void *(*first)(void *), void *(*second)(void *))
{
    static int numbers[] = {0, 1};
    pthread_t threads[2];
    EXPECT(pthread_create(&threads[0], NULL, first, &numbers[0]) == 0);
    EXPECT(pthread_create(&threads[1], NULL, second, &numbers[1]) == 0);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

#endif
