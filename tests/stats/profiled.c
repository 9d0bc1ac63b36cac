/* usage: profiled ring|all|killed|blocked
 * Jobs whose profiles are known. */
#include <GASPIX_RMA.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/example.h"

#define ALL GASPI_GROUP_ALL
#define BLOCK GASPI_BLOCK

static gaspi_rank_t me, count;

static void ring(void)
{
    gaspi_rank_t next = (gaspi_rank_t)((me + 1) % count);
    MUST(gaspi_write(0, 0, next, 0, 4096, 100 * (me + 1UL), 0, BLOCK));
    gaspix_request_t read = {
        .action = GASPIX_READ, .rank = next, .local.offset = 2048, .size = 4, .repeat = {3, 2}};
    MUST(gaspix_post(&read, 0, BLOCK));
    MUST(gaspi_wait(0, BLOCK));
    if (me == 0)
        MUST(gaspi_passive_send(0, 0, 1, 7, BLOCK));
    if (me == 1)
        MUST(gaspi_passive_receive(0, 1024, &(gaspi_rank_t){0}, 7, BLOCK));
    for (int i = 0, sum; i < 5; i++)
        MUST(gaspi_allreduce(&i, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_INT, ALL, BLOCK));

    /* Neither of these changes the profile. */
    MUST(gaspi_statistic_counter_reset(0));
    pid_t child = fork();
    if (child == 0)
        _exit(gaspi_wait(0, BLOCK) == GASPI_SUCCESS);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    MUST(gaspi_proc_init(BLOCK));
    MUST(gaspi_proc_rank(&me));
    MUST(gaspi_proc_num(&count));
    MUST(gaspi_segment_create(0, 8192, ALL, BLOCK, GASPI_MEM_INITIALIZED));
    if (strcmp(mode, "all") == 0) {
        for (gaspi_rank_t rank = 0; rank < count; rank++)
            MUST(gaspi_write(0, 0, rank, 0, 4096 + 8UL * me, me == 4 && rank == 2 ? 8 : 1, 0,
                             BLOCK));
        MUST(gaspi_wait(0, BLOCK));
    } else if (strcmp(mode, "blocked") == 0) {
        dprintf(STDOUT_FILENO, "ready\n");
        MUST(gaspix_notify_take(0, 0, 1, BLOCK));
    } else {
        ring();
    }
    MUST(gaspi_barrier(ALL, BLOCK));
    if (strcmp(mode, "killed") == 0 && me == 1)
        raise(SIGKILL);
    MUST(gaspi_proc_term(BLOCK));
    return 0;
}
