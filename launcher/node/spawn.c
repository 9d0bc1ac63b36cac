#include "launcher/node/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/io/rank_pipes.h"
#include "launcher/node/cpu_masks.h"
#include "launcher/node/environment.h"
#include "launcher/node/program.h"
#include "launcher/plan/plan.h"
#include "launcher/pmi/pmi_server.h"
#include "launcher/util/fatal.h"
#include "launcher/util/rlimits.h"

/* A rank costs two pipes and two connections, and one more to the PMIx server with Open MPI. */
enum { DESCRIPTORS_PER_RANK = 4, DESCRIPTORS_OF_AGENT = 38, DESCRIPTORS_OF_SUBAGENT = 18 };

static int *inherited_fds; /* ascending, and then INT_MAX */
static int pmi_fd = 10;    /* in every rank; scripts use the lower numbers */
static int *exec_errors;   /* by rank, shared with the children */

struct child {
    unsigned rank, local_rank;
    pid_t parent;
    int streams[3], pmi_socket;
    char **environment;
};

static unsigned descriptors_for(unsigned rank_count)
{
    return rank_count * (DESCRIPTORS_PER_RANK + 1) +
           plan_child_count(job_plan) * DESCRIPTORS_PER_CHILD + DESCRIPTORS_OF_AGENT;
}

static unsigned ranks_per_subagent(void)
{
    long room = sysconf(_SC_OPEN_MAX);
    long limit = room;
    for (const int *fd = inherited_fds; *fd < limit; fd++)
        room--;
    if (room >= descriptors_for(job_plan->local_count))
        return 0;
    long count = (room - DESCRIPTORS_OF_SUBAGENT) / DESCRIPTORS_PER_RANK;
    return count > 0 ? (unsigned)count : 1;
}

static void note_inherited_fds(void)
{
    size_t count = 0;
    inherited_fds = must_have(malloc(sizeof *inherited_fds));
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        fatal(STATUS_FAILURE, "cannot read /proc/self/fd: %m; mount /proc");
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) != 0)
            continue;
        inherited_fds = must_have(reallocarray(inherited_fds, count + 2, sizeof *inherited_fds));
        inherited_fds[count++] = fd;
    }
    closedir(descriptors);
    inherited_fds[count] = INT_MAX;
}

/* From then on it counts as inherited. */
static void reserve_pmi_fd(void)
{
    size_t count = 0;
    for (; inherited_fds[count] != INT_MAX; count++)
        pmi_fd += inherited_fds[count] == pmi_fd;
    inherited_fds = must_have(reallocarray(inherited_fds, count + 2, sizeof *inherited_fds));
    inherited_fds[count + 1] = INT_MAX;
    for (; count > 0 && inherited_fds[count - 1] > pmi_fd; count--)
        inherited_fds[count] = inherited_fds[count - 1];
    inherited_fds[count] = pmi_fd;
    environment_name_pmi_fd(pmi_fd);
}

unsigned spawn_prepare(const char *directory)
{
    note_inherited_fds();
    environment_prepare(directory);
    reserve_pmi_fd();
    /* For this process alone, whose PMIx server would spend longer on hwloc's plugins than a job
     * takes to start. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    exec_errors = mmap(NULL, job_plan->rank_count * sizeof *exec_errors, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(exec_errors == MAP_FAILED ? -1 : 0, "map memory");
    return ranks_per_subagent();
}

/* SIGHUP is left as it is, for nohup. */
static void reset_signals(void)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    for (int signal = 1; signal < NSIG; signal++)
        if (signal != SIGHUP)
            sigaction(signal, &by_default, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* False before Linux 5.9. */
static bool close_between(int first, int last)
{
#ifdef SYS_close_range
    return syscall(SYS_close_range, first, last, 0) == 0;
#else
    (void)first, (void)last;
    return false;
#endif
}

/* The PMIx server's connections to earlier ranks are not closed on exec. */
static void close_own_fds(unsigned local_rank)
{
    int first = STDERR_FILENO + 1;
    int own_left = (int)descriptors_for(local_rank);
    for (const int *kept = inherited_fds;; first = *kept++ + 1) {
        /* Without close_range, one by one: ours are the lowest numbers that were free. */
        if (first < *kept && !close_between(first, *kept - 1))
            for (int fd = first; fd < *kept && own_left-- > 0; fd++)
                close(fd);
        if (*kept == INT_MAX)
            return;
    }
}

/* The parent has threads, so only system calls are safe here. Returns on failure. */
static void become_rank(const struct child *child)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != child->parent)
        return;
    if (child->rank != job_plan->input_rank &&
        (close(STDIN_FILENO), open("/dev/null", O_RDONLY)) != STDIN_FILENO)
        return;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(child->streams[fd], fd) < 0)
            return;
    if (dup2(child->pmi_socket, pmi_fd) < 0 || fcntl(pmi_fd, F_SETFD, 0) != 0)
        return;
    if (!cpu_masks_apply(child->local_rank) ||
        (job_plan->changes_directory && chdir(job_plan->working_directory) != 0))
        return;
    /* Out of the way of the Ctrl-C that is meant for the debugger. */
    if (job_plan->debug && child->rank != job_plan->input_rank)
        setpgid(0, 0);
    close_own_fds(child->local_rank);
    rlimits_restore();
    reset_signals();
    const struct program *program = program_of(child->rank);
    execvpe(program->path, program->arguments, child->environment);
}

pid_t spawn_rank(unsigned rank, unsigned local_rank)
{
    struct child child = {
        .rank = rank,
        .local_rank = local_rank,
        .parent = getpid(),
        .streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
        .pmi_socket = pmi_server_connect(rank),
        .environment = environment_of(rank, local_rank),
    };
    /* A debugger needs the terminal itself, for its prompt. */
    bool is_piped = !plan_is_debugged(job_plan, rank);
    if (is_piped)
        rank_pipes_connect(rank, &child.streams[STDOUT_FILENO]);
    cpu_masks_report(rank, local_rank);

    pid_t process = must(fork(), "start a rank");
    if (process == 0) {
        become_rank(&child);
        exec_errors[rank] = errno;
        _exit(STATUS_CANNOT_RUN);
    }
    close(child.pmi_socket);
    if (is_piped) {
        close(child.streams[STDOUT_FILENO]);
        close(child.streams[STDERR_FILENO]);
    }
    return process;
}

int spawn_error(unsigned rank)
{
    return exec_errors[rank];
}
