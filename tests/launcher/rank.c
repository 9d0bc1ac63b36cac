/* A rank for the launcher's tests. It takes the steps that its arguments name; a step with the
 * prefix "R:" is for rank R alone. */
#include <fcntl.h>
#include <malloc.h>
#include <pmix.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/common.h"
#include "lib/bootstrap/bootstrap.h"

static const struct job *job;
static struct futex_event wakeup;
static unsigned round_number;
static _Atomic int exited, failed;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    dprintf(STDERR_FILENO, "not so: %s\n", what);
    _exit(99);
}

/* Unlike dprintf, this needs no memory. */
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    require(write(STDOUT_FILENO, line, (size_t)size) == size, "the line was written");
}

static void count_end(gaspi_rank_t rank, enum exit_state state)
{
    require(rank < job->rank_count && rank != job->rank, "a peer ended");
    if (state == RANK_FAILED)
        failed++;
    else
        exited++;
    futex_event_signal(&wakeup);
}

static void join(void)
{
    gaspi_return_t status;
    for (uint32_t armed = futex_event_arm(&wakeup);
         (status = bootstrap_join(NULL, &wakeup, &job)) == GASPI_TIMEOUT;
         armed = futex_event_arm(&wakeup))
        futex_event_sleep(&wakeup, armed, 100 * SECOND);
    if (status == GASPI_ERR_ENV)
        _exit(GASPI_ERR_ENV);
    const char *local_rank = getenv("GASPI_SOCKET");
    require(job && (job->host_count == 1) == (job->local_count == job->rank_count) &&
                job->local_rank == (local_rank ? strtol(local_rank, NULL, 10) : job->rank),
            "the rank knows its place");
}

static void publish(void)
{
    join();
    unsigned record[] = {job->rank, ++round_number};
    require(bootstrap_publish(record, sizeof record, &wakeup) == GASPI_SUCCESS, "published");
}

static void await(bool (*condition)(void))
{
    for (uint32_t armed = futex_event_arm(&wakeup); !condition(); armed = futex_event_arm(&wakeup))
        futex_event_sleep(&wakeup, armed, 100 * SECOND);
}

static bool is_over(void)
{
    return bootstrap_is_complete() != GASPI_TIMEOUT;
}

static void wireup(void)
{
    publish();
    await(is_over);
    require(bootstrap_is_complete() == GASPI_SUCCESS, "the exchange succeeded");
}

static bool has_record(gaspi_rank_t rank)
{
    unsigned char record[RECORD_MAX];
    const unsigned expected[] = {rank, round_number};
    size_t size = bootstrap_lookup(rank, record);
    require(size == 0 || (size == sizeof expected && memcmp(record, expected, size) == 0),
            "the record is that rank's, from this round");
    return size > 0;
}

static void count_records(void)
{
    unsigned count = 0;
    for (gaspi_rank_t rank = 0; rank < job->rank_count; rank++)
        count += has_record(rank) ? 1 : 0;
    say("%u records\n", count);
}

static void print_ends(void)
{
    bootstrap_report_ends(count_end);
    bootstrap_report_ends(NULL);
    say("%d exited, %d failed\n", exited, failed);
}

static bool is_alone(void)
{
    return exited + failed == job->rank_count - 1;
}

static void outlive(void)
{
    bootstrap_report_ends(count_end);
    await(is_alone);
    say("%d exited, %d failed\n", exited, failed);
}

static void print_layout(void)
{
    say("rank %d is %d of %d on host %d of %d\n", job->rank, job->local_rank, job->local_count,
        job->host_of[job->rank], job->host_count);
}

static void print_host(void)
{
    char name[256];
    require(bootstrap_host_name((gaspi_rank_t)(job->rank_count - 1), name, sizeof name), "named");
    say("%s\n", name);
}

/* Joining must leave the program its signals and standard streams, and pass nothing on to exec. */
static void join_politely(void)
{
    enum { FDS = 256 };
    bool was_open[FDS];
    close(STDIN_FILENO);
    for (int fd = 0; fd < FDS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    wireup();
    require(fcntl(STDIN_FILENO, F_GETFD) < 0, "standard input is still closed");
    for (int fd = 0; fd < FDS; fd++)
        require(was_open[fd] || fcntl(fd, F_GETFD) != 0, "new descriptors close on exec");

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGUSR1); /* fatal if another thread takes it */
    require(sigwaitinfo(&signals, NULL) == SIGUSR1, "the signal waited for this thread");
}

static void die(void)
{
    (void)raise(SIGKILL);
}

static void exit_for_kill(void)
{
    bootstrap_announce_kill();
    _exit(255);
}

static void resume_last(void)
{
    bootstrap_resume((gaspi_rank_t)(job->rank_count - 1));
}

/* Until it is continued. */
static void stop(void)
{
    (void)raise(SIGSTOP);
}

static void await_signal(void)
{
    pause();
}

static void kill_last(void)
{
    require(bootstrap_kill((gaspi_rank_t)(job->rank_count - 1)), "the request went out");
}

static void start_job(void)
{
    // NOLINTNEXTLINE(cert-env33-c): the shell is what is tested
    require(system("gaspi_run -n 3 rank wireup records") == 0, "the inner job has succeeded");
}

static void print_launcher(void)
{
    say("%s ranks, launched by %d\n", job->outlives_ranks ? "outlives" : "ends with its",
        job->launcher_pid);
}

static void take_all_descriptors(void)
{
    while (dup(STDERR_FILENO) >= 0)
        continue;
}

/* From here on, no thread gets memory or a descriptor. */
static void exhaust(void)
{
    static void *volatile hoard;
    const struct rlimit none = {0, 0};
    require(setrlimit(RLIMIT_AS, &none) == 0, "memory is limited");
    for (size_t size = 1 << 16; size >= sizeof hoard; size /= 2)
        for (void **block; (block = malloc(size)); hoard = block)
            *block = hoard;
    take_all_descriptors();
}

/* As an MPI library does it. */
static void connect_to_pmix(void)
{
    require(PMIx_Init(&(pmix_proc_t){0}, NULL, 0) == PMIX_SUCCESS, "PMIx has started");
}

static void abort_job(void)
{
    connect_to_pmix();
    PMIx_Abort(7, "on purpose", NULL, 0);
}

static void leave(void)
{
    bootstrap_finish();
    _exit(0);
}

static void take_step(const char *name)
{
    static const struct {
        const char *name;
        void (*take)(void);
    } steps[] = {
        {"join", join},
        {"publish", publish},
        {"wireup", wireup},
        {"ends", print_ends},
        {"records", count_records},
        {"outlive", outlive},
        {"host", print_host},
        {"polite", join_politely},
        {"die", die},
        {"exit_for_kill", exit_for_kill},
        {"abort", abort_job},
        {"leave", leave},
        {"resume", resume_last},
        {"stop", stop},
        {"pause", await_signal},
        {"layout", print_layout},
        {"kill", kill_last},
        {"job", start_job},
        {"pmix", connect_to_pmix},
        {"launcher", print_launcher},
        {"exhaust", exhaust},
        {"descriptors", take_all_descriptors},
    };
    size_t i = 0;
    while (i < COUNT_OF(steps) && strcmp(name, steps[i].name) != 0)
        i++;
    require(i < COUNT_OF(steps), "the step is known");
    steps[i].take();
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    mallopt(M_ARENA_MAX, 1); /* so that all threads run out together */
    for (int i = 1; i < argc; i++) {
        char *rest;
        long only = strtol(argv[i], &rest, 10);
        if (*rest != ':')
            take_step(argv[i]);
        else if (rank && only == strtol(rank, NULL, 10))
            take_step(rest + 1);
    }
    leave();
}
