/* usage: aborter RANK PHASE STATUS [PORT]
 * Rank 1 leaves text in two streams and calls gaspix_abort, while the others wait for ever. PHASE
 * is "before" gaspi_proc_init, "up", "after" gaspi_proc_term, or "reading" while a thread holds
 * stdin. With "child" a forked child calls it, and all go on. With "exit" the rank calls exit. */
#include <GASPIX_Recovery.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "tests/hosted/ring.h"

static _Atomic bool is_stdin_locked;

static void *hold_stdin(void *unused)
{
    flockfile(stdin);
    is_stdin_locked = true;
    for (;;)
        pause();
    return unused;
}

static void abort_in_child(int status)
{
    int result;
    pid_t child = fork();
    if (child == 0)
        gaspix_abort(status);
    EXPECT(waitpid(child, &result, 0) == child && WEXITSTATUS(result) == status);
    OK(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
}

static void give_up(const char *phase, int status)
{
    if (strcmp(phase, "exit") == 0)
        exit(status);
    if (strcmp(phase, "reading") == 0) {
        EXPECT(pthread_create(&(pthread_t){0}, NULL, hold_stdin, NULL) == 0);
        while (!is_stdin_locked)
            usleep(1000);
    }
    FILE *file = fopen("file", "w");
    EXPECT(file && fputs("unflushed", file) >= 0 && puts("last words") >= 0);
    gaspix_abort(status);
}

int main(int argc, char **argv)
{
    EXPECT(argc >= 4);
    if (argc > 4)
        ring_use_port(argv[4]);
    const char *phase = argv[2];
    int status = (int)strtol(argv[3], NULL, 10);
    if (strcmp(phase, "before") != 0) {
        OK(gaspi_proc_init(GASPI_BLOCK));
        /* Rank 1 may leave it first, and end the job. */
        gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK);
    }
    if (strcmp(phase, "child") == 0) {
        abort_in_child(status);
        return EXIT_SUCCESS;
    }
    if (strcmp(phase, "after") == 0)
        OK(gaspi_proc_term(GASPI_BLOCK));
    if (strcmp(argv[1], "1") == 0)
        give_up(phase, status);
    for (;;)
        pause();
}
