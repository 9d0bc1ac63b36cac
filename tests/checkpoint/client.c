/* Does what its arguments say, in their order, and prints the results.
 *
 *     save=VERSION   load   unit=BYTES   limit=BYTES (of rank 1's files)
 *     spare=RANK kills all other ranks, and then loads.
 *     kill-rank=SEED and kill-job=SEED save on and on, until SIGKILL comes at a random moment. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/checkpoint/parts.h"

static void report(const char *what, unsigned long number)
{
    printf("%s %lu\n", what, number);
    fflush(stdout);
}

static unsigned long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (unsigned long)now.tv_sec * 1000000 + (unsigned long)now.tv_nsec / 1000;
}

static struct {
    unsigned long delay;
    int pids[8];
} killing;

static void *kill_later(void *unused)
{
    usleep((useconds_t)killing.delay);
    for (unsigned rank = 0; rank < ranks; rank++)
        if (killing.pids[rank] && rank != me)
            kill(killing.pids[rank], SIGKILL);
    kill(getpid(), SIGKILL);
    return unused;
}

/* Each rank notes its successes in a file, since output may be lost with the job. */
static void note_success(unsigned long version)
{
    FILE *file = fopen("succeeded", "a");
    CHECK(file && fprintf(file, "%lu\n", version) > 0 && fclose(file) == 0);
}

/* The delay is a random share of the time that two saves take. */
static void save_until_killed(unsigned seed, bool kills_all)
{
    srandom(seed);
    bool is_victim = me == random() % ranks;
    int pids[8] = {0};
    CHECK(ranks <= 8);
    pids[me] = kills_all ? getpid() : 0;
    OK(gaspi_allreduce(pids, killing.pids, 8, GASPI_OP_MAX, GASPI_TYPE_INT, GASPI_GROUP_ALL,
                       GASPI_BLOCK));
    unsigned long saved = 0, began = microseconds();
    for (; save(saved + 1) == GASPI_SUCCESS; began = saved == 1 ? microseconds() : began) {
        note_success(++saved);
        if (is_victim && saved == 3) {
            killing.delay = (microseconds() - began) * (unsigned long)(random() % 1000) / 1000;
            pthread_t killer;
            CHECK(pthread_create(&killer, NULL, kill_later, NULL) == 0);
        }
    }
    if (kills_all)
        for (;;)
            pause();
    gaspi_group_t survivors;
    OK(gaspix_group_shrink(GASPI_GROUP_ALL, &survivors, NULL, GASPI_BLOCK));
    unsigned long loaded = load_all(survivors);
    CHECK(saved >= 2 && (loaded == saved || loaded == saved + 1));
    report("loaded", loaded);
    OK(gaspi_barrier(survivors, GASPI_BLOCK));
}

static void load_as_last_survivor(unsigned long spared)
{
    (void)gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK); /* a death may fail it */
    if (me != spared)
        kill(getpid(), SIGKILL);
    gaspi_group_t alone;
    OK(gaspi_group_create(&alone));
    OK(gaspi_group_add(alone, me));
    OK(gaspi_group_commit(alone, GASPI_BLOCK));
    report("loaded", load_all(alone));
}

static bool is(const char *argument, const char *command)
{
    return strncmp(argument, command, strlen(command)) == 0;
}

int main(int argc, char **argv)
{
    start();
    for (int i = 1; i < argc; i++) {
        const char *equals = strchr(argv[i], '=');
        unsigned long number = equals ? strtoul(equals + 1, NULL, 10) : 0;
        if (is(argv[i], "save=")) {
            gaspi_return_t status = save(number);
            CHECK(status == GASPI_SUCCESS || status == GASPI_ERROR);
            report(status == GASPI_SUCCESS ? "saved" : "failed", number);
        } else if (is(argv[i], "load")) {
            report("loaded", load_all(GASPI_GROUP_ALL));
        } else if (is(argv[i], "spare=")) {
            load_as_last_survivor(number);
        } else if (is(argv[i], "unit=")) {
            unit = number;
        } else if (is(argv[i], "limit=")) {
            CHECK(me != 1 || setrlimit(RLIMIT_FSIZE, &(struct rlimit){number, number}) == 0);
        } else {
            CHECK(is(argv[i], "kill-"));
            save_until_killed((unsigned)number, is(argv[i], "kill-job="));
        }
    }
    OK(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}
