#include "launcher/util/signal_witness.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* A signal that the job has not acted on by then was not meant for it. */
#define MEMORY (5 * SECOND)
#define ANSWER_TIMEOUT SECOND
/* The kernel delivers standard signals first, so the answer to this one follows them all. */
#define PROBE SIGRTMIN

static pid_t witness, parent;
/* Shared with the witness. By signal: when it last came, or 0. */
static _Atomic uint64_t *arrivals;

static _Noreturn void run_witness(const sigset_t *signals)
{
    /* A signal that goes to gaspi_run by its name or command line misses the ranks. */
    prctl(PR_SET_NAME, "signal_witness");
    memset(program_invocation_name, 0, strlen(program_invocation_name));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(0);
    for (;;) {
        int signal = sigwaitinfo(signals, NULL);
        if (signal > 0)
            arrivals[signal] = clock_now();
    }
}

void signal_witness_start(pid_t group, sigset_t signals)
{
    arrivals = mmap(NULL, NSIG * sizeof *arrivals, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (arrivals == MAP_FAILED)
        return;
    sigset_t before;
    sigaddset(&signals, PROBE);
    sigprocmask(SIG_BLOCK, &signals, &before);
    parent = getpid();
    witness = fork();
    if (witness == 0)
        run_witness(&signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (witness > 0 && group != 0)
        setpgid(witness, group);
}

void signal_witness_end(void)
{
    if (witness > 0 && kill(witness, SIGKILL) == 0)
        waitpid(witness, NULL, 0);
}

bool signal_witness_has_seen(int signal)
{
    /* Only while the reaper lives is the id sure to be the witness's. */
    if (witness <= 0 || getppid() != parent)
        return false;
    uint64_t asked = clock_now();
    const struct timespec pause = clock_timespec(100 * MICROSECOND);
    if (kill(witness, PROBE) == 0)
        while (arrivals[PROBE] < asked && clock_now() < asked + ANSWER_TIMEOUT)
            nanosleep(&pause, NULL);
    uint64_t arrival = atomic_exchange(&arrivals[signal], 0);
    return arrival != 0 && arrival + MEMORY > asked;
}
