#include "launcher/util/reaper.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "launcher/util/descendants.h"
#include "launcher/util/fatal.h"
#include "launcher/util/signal_names.h"
#include "launcher/util/signal_witness.h"

/* An srun that is killed leaves its step to Slurm, which would not let the agent clean up. */
#define SHELL_GRACE SECOND

/* Carries the signals that the reaper passes on. As themselves they could merge with a copy that
 * the worker has pending. */
#define RELAY_SIGNAL SIGRTMIN

static uint64_t grace, extra_signals;
static pid_t reaper_id;

static sigset_t reaper_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGUSR1);
    for (int signal = 1; signal < NSIG; signal++)
        if (extra_signals & signal_bit(signal) && signal != SIGHUP)
            sigaddset(&signals, signal);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    return signals;
}

int reaper_watch_signals(void)
{
    sigset_t signals = reaper_signals();
    sigdelset(&signals, SIGCHLD);
    sigaddset(&signals, RELAY_SIGNAL);
    return must(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "make a signalfd");
}

int reaper_read_signal(int signal_fd, bool *is_direct)
{
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info) {
        *is_direct = (int)info.ssi_signo != RELAY_SIGNAL;
        if (*is_direct)
            return (int)info.ssi_signo;
        if ((pid_t)info.ssi_pid == reaper_id)
            return info.ssi_int;
    }
    return 0;
}

bool reaper_is_gone(void)
{
    return getppid() != reaper_id;
}

const char *reaper_base(void)
{
    const char *base = getenv("TMPDIR");
    return base && *base ? base : "/tmp";
}

static char *make_directory(void)
{
    const char *base = reaper_base();
    char *absolute = realpath(base, NULL);
    char *directory =
        absolute ? mkdtemp(must_format("%s/" DIRECTORY_PREFIX "XXXXXX", absolute)) : NULL;
    if (!directory)
        fatal(STATUS_FAILURE, "cannot make a directory in %s: %m; set TMPDIR to a writable one",
              base);
    free(absolute);
    return directory;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

bool reaper_remove(const char *directory)
{
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return access(directory, F_OK) != 0;
}

static void clean_up(const char *directory)
{
    descendants_end(grace);
    reaper_remove(directory);
}

/* Passes signals on to the child until it ends, and returns its wait status. If `parent` ends
 * first, unless that is 0, kills the child and returns 0. */
static int supervise(pid_t child, pid_t parent)
{
    sigset_t signals = reaper_signals();
    int status = 0;
    while (waitpid(child, &status, WNOHANG) != child) {
        if (parent != 0 && getppid() != parent) {
            kill(child, SIGKILL);
            return 0;
        }
        int signal = sigwaitinfo(&signals, NULL);
        if (signal <= 0 || signal == SIGCHLD)
            continue;
        if (parent == 0 || sigqueue(child, RELAY_SIGNAL, (union sigval){.sival_int = signal}) != 0)
            kill(child, signal);
    }
    return status;
}

static _Noreturn void exit_like(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        fatal(STATUS_SIGNALLED + WTERMSIG(wait_status),
              "one of the launcher's own processes was killed by signal %d (%s)",
              WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    _exit(WEXITSTATUS(wait_status));
}

/* Orphans below come to this process, and the given signal comes when its parent ends. */
static void become_subreaper(const char *name, int signal)
{
    prctl(PR_SET_NAME, name);
    must(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
    must(prctl(PR_SET_PDEATHSIG, signal), "watch the parent process");
}

static _Noreturn void run_reaper(pid_t front, int (*work)(const char *directory))
{
    /* The reaper must survive a kill that goes to gaspi_run by name, or to its process group. It
     * stays in a group from outside our PID namespace, which reads 0, as the worker could not
     * rejoin that. */
    become_subreaper("gaspi_keeper", SIGCHLD);
    pid_t group = getpgrp();
    if (group != 0)
        setpgid(0, 0);
    (void)signal(SIGTTOU, SIG_IGN);

    char *directory = make_directory();
    reaper_id = getpid();
    signal_witness_start(group, reaper_signals());
    pid_t worker = fork();
    if (worker == 0) {
        become_subreaper("gaspi_run", SIGTERM);
        if (group != 0)
            setpgid(0, group);
        int status = reaper_is_gone() ? STATUS_FAILURE : work(directory);
        if (reaper_is_gone())
            clean_up(directory);
        _exit(status);
    }
    if (worker < 0)
        rmdir(directory);
    int wait_status = supervise(must(worker, "start a process"), front);
    signal_witness_end();
    clean_up(directory);
    exit_like(wait_status);
}

void reaper_run(int (*work)(const char *directory), bool has_remote_shells, uint64_t more_signals)
{
    extra_signals = more_signals;
    grace = has_remote_shells ? SHELL_GRACE : 0;
    sigset_t signals = reaper_signals();
    sigaddset(&signals, RELAY_SIGNAL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGCHLD, SIG_DFL); /* ignoring it would discard exit statuses */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    pid_t front = getpid();
    pid_t reaper = must(fork(), "start a process");
    if (reaper == 0)
        run_reaper(front, work);
    exit_like(supervise(reaper, 0));
}
