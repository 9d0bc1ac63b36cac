/* usage: survivor MODE
 * Except with "kills" and "idles", the last rank fails with status 3, and the mode says what the
 * others do then. */
#include <GASPI.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "examples/example.h"

/* Longer than gaspi_run lets a failed job be stuck. */
enum { LONG_SECONDS = 14 };

static void *block(void *unused)
{
    gaspi_notification_id_t id;
    MUST(gaspi_notify_waitsome(0, 0, 1, &id, GASPI_BLOCK));
    return unused;
}

static void *finish_late(void *unused)
{
    (void)unused;
    sleep(LONG_SECONDS);
    dprintf(STDOUT_FILENO, "finished\n");
    _exit(0);
}

static void await_death_of(gaspi_rank_t rank)
{
    while (gaspi_proc_ping(rank, GASPI_BLOCK) == GASPI_SUCCESS)
        usleep(1000);
}

/* Each rank fails of its predecessor's end, before rank 0 kills it. */
static int kill_one_by_one(gaspi_rank_t rank, gaspi_rank_t count)
{
    if (rank > 1) {
        await_death_of((gaspi_rank_t)(rank - 1));
        return 1;
    }
    if (rank == 1)
        return pause();
    for (gaspi_rank_t victim = 1; victim < count; victim++) {
        if (victim > 1)
            await_death_of(victim);
        MUST(gaspi_proc_kill(victim, GASPI_BLOCK));
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    gaspi_rank_t rank;
    gaspi_rank_t count;
    gaspi_notification_id_t id;
    pthread_t thread;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&count));
    MUST(gaspi_segment_create(0, 8, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    if (strcmp(mode, "kills") == 0)
        return kill_one_by_one(rank, count);
    if (strcmp(mode, "idles") == 0)
        return pause();
    if (rank == count - 1)
        return 3;

    if (strcmp(mode, "timed") == 0)
        return gaspi_notify_waitsome(0, 0, 1, &id, LONG_SECONDS * 1000UL) != GASPI_TIMEOUT;
    if (strcmp(mode, "main_works") == 0) {
        pthread_create(&thread, NULL, block, NULL);
        finish_late(NULL);
    } else if (strcmp(mode, "thread_works") == 0) {
        pthread_create(&thread, NULL, finish_late, NULL);
    } else if (strcmp(mode, "joins") == 0) {
        pthread_create(&thread, NULL, block, NULL);
        pthread_join(thread, NULL);
    }
    block(NULL);
}
