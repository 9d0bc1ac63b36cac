#include "launcher/util/descendants.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "launcher/util/fatal.h"

/* As proc(5) numbers them. */
enum { SESSION_FIELD = 6, START_TIME_FIELD = 22 };

struct process {
    pid_t id, parent, group, session;
    char state;
    unsigned long long start_time;
    bool is_descendant;
};

struct processes {
    struct process *all;
    size_t count;
};

static pid_t *spared_sessions;
static size_t spared_count;

static bool read_process(pid_t id, struct process *process)
{
    char text[1024];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", id);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';

    /* "id (name) state parent group session ...", where the name may hold anything. */
    const char *name_end = strrchr(text, ')');
    errno = ESRCH;
    if (!name_end || strlen(name_end) < sizeof ") S ")
        return false;
    *process = (struct process){.id = id, .state = name_end[strlen(") ")]};
    char *end;
    process->parent = (pid_t)strtol(name_end + strlen(") S "), &end, 10);
    process->group = (pid_t)strtol(end, &end, 10);
    process->session = (pid_t)strtol(end, &end, 10);
    for (int field = SESSION_FIELD; field < START_TIME_FIELD; field++)
        process->start_time = strtoull(end, &end, 10);
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return ((const struct process *)a)->id - ((const struct process *)b)->id;
}

bool is_own_proc(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static void add_process(struct processes *list, struct process process)
{
    enum { STEP = 1024 };
    if (list->count % STEP == 0)
        list->all = must_have(reallocarray(list->all, list->count + STEP, sizeof process));
    list->all[list->count++] = process;
}

/* With hidepid, /proc does not list a program that is unreadable or has file capabilities. Its
 * parent can still name it, and we become the parent of each once its own parent has ended. */
static void add_hidden_children(struct processes *list)
{
    FILE *children = fopen("/proc/thread-self/children", "re");
    if (!children)
        return;
    size_t listed = list->count;
    for (char word[16]; fscanf(children, "%15s", word) == 1;) {
        struct process child = {.id = (pid_t)strtol(word, NULL, 10), .parent = getpid()};
        if (listed > 0 && bsearch(&child, list->all, listed, sizeof child, compare_ids))
            continue;
        child.group = getpgid(child.id);
        child.session = getsid(child.id);
        add_process(list, child);
    }
    (void)fclose(children);
}

static void sort_processes(struct processes *list)
{
    if (list->all)
        qsort(list->all, list->count, sizeof *list->all, compare_ids);
}

static struct processes list_processes(void)
{
    struct processes list = {0};
    DIR *proc = is_own_proc() ? opendir("/proc") : NULL;
    if (!proc)
        return list;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        struct process process;
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && read_process(id, &process))
            add_process(&list, process);
    }
    closedir(proc);
    sort_processes(&list);
    add_hidden_children(&list);
    sort_processes(&list);
    return list;
}

/* False if the kernel names no children, or the process has gone. */
static bool add_children(struct processes *list, pid_t parent)
{
    char path[sizeof "/proc/2147483647/task//children" + NAME_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool is_known = false;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        (void)snprintf(path, sizeof path, "/proc/%d/task/%s/children", parent, thread->d_name);
        FILE *children = thread->d_name[0] == '.' ? NULL : fopen(path, "re");
        if (!children)
            continue;
        is_known = true;
        for (char word[16]; fscanf(children, "%15s", word) == 1;) {
            pid_t id = (pid_t)strtol(word, NULL, 10);
            add_process(
                list, (struct process){
                          .id = id, .parent = parent, .group = getpgid(id), .session = getsid(id)});
        }
        (void)fclose(children);
    }
    closedir(threads);
    return is_known;
}

/* Takes no longer on a host with many other processes. It has all our own children, but may miss
 * one of a descendant that is reaping others just then. */
static struct processes list_family(void)
{
    struct processes list = {0};
    add_process(&list, (struct process){.id = getpid()});
    if (!is_own_proc() || !add_children(&list, getpid())) {
        free(list.all);
        return list_processes();
    }
    for (size_t i = 1; i < list.count; i++)
        add_children(&list, list.all[i].id);
    sort_processes(&list);
    return list;
}

bool descendants_is_stopped(pid_t id)
{
    struct process process;
    siginfo_t child = {0}; /* waitid works for a child that /proc hides */
    if (waitid(P_PID, (id_t)id, &child, WSTOPPED | WNOHANG | WNOWAIT) == 0)
        return child.si_pid != 0;
    return is_own_proc() && read_process(id, &process) && process.state == 'T';
}

unsigned long long process_start_time(pid_t id)
{
    struct process process;
    if (read_process(id, &process))
        return process.state == 'Z' ? 0 : process.start_time;
    if (errno != ENOENT && errno != ESRCH)
        fatal(STATUS_FAILURE, "cannot read /proc/%d/stat: %m", id);
    return 0;
}

void descendants_spare_session(pid_t session)
{
    spared_sessions = must_have(reallocarray(spared_sessions, spared_count + 1, sizeof session));
    spared_sessions[spared_count++] = session;
}

static bool is_spared(pid_t session)
{
    for (size_t i = 0; i < spared_count; i++)
        if (spared_sessions[i] == session)
            return true;
    return false;
}

size_t descendants_signal(int signal, pid_t spared)
{
    size_t count = 0;
    /* Only these two are repeated until no child is left. */
    struct processes list = signal == 0 || signal == SIGKILL ? list_family() : list_processes();
    pid_t self = getpid();
    /* Ids wrap around, so a child may come before its parent. */
    for (bool found = true; found;) {
        found = false;
        for (size_t i = 0; i < list.count; i++) {
            struct process *process = &list.all[i];
            const struct process *parent =
                bsearch(&(struct process){.id = process->parent}, list.all, list.count,
                        sizeof *parent, compare_ids);
            if (process->is_descendant || !parent || (parent->id != self && !parent->is_descendant))
                continue;
            if (is_spared(process->session) || is_spared(process->id)) /* before its setsid */
                continue;
            process->is_descendant = true;
            found = true;
            /* A session leader's whole group at once: a part of srun that outlives the rest cancels
             * the job step, whose host may have been adopted. */
            if (signal == SIGKILL && process->session == process->id)
                kill(-process->id, signal);
            if (process->group != spared && kill(process->id, signal) == 0)
                count++;
        }
    }
    free(list.all);
    return count;
}

static bool has_children(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped == 0;
}

void descendants_end(uint64_t grace)
{
    spared_count = 0;
    uint64_t kill_time = clock_now() + grace;
    /* A process of another user, or one stuck in the kernel, is not waited for without end. */
    uint64_t deadline = kill_time + 10 * SECOND;
    const struct timespec pause = clock_timespec(MILLISECOND);
    while (has_children() && clock_now() < deadline) {
        if (clock_now() >= kill_time)
            descendants_signal(SIGKILL, -1);
        nanosleep(&pause, NULL);
    }
}
