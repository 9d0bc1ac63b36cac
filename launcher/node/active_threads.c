#include "launcher/node/active_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/util/descendants.h"

#define LIBRARY_THREAD_PREFIX "farside"

enum { TEXT_SIZE = 256, FUTEX_TIMEOUT_ARGUMENT = 3, POLL_COUNT_ARGUMENT = 1 };

/* Leaves the text empty on failure. */
static void read_thread_file(DIR *threads, const char *thread, const char *name,
                             char text[TEXT_SIZE])
{
    (void)snprintf(text, TEXT_SIZE, "%.20s/%s", thread, name);
    int fd = openat(dirfd(threads), text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, TEXT_SIZE - 1) : 0;
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

static bool is_event_loop(long call, const unsigned long arguments[])
{
#ifdef SYS_poll /* newer architectures have only the calls with a signal mask */
    if (call == SYS_poll || call == SYS_epoll_wait)
        call = call == SYS_poll ? SYS_ppoll : SYS_epoll_pwait;
#endif
    return call == SYS_epoll_pwait || (call == SYS_ppoll && arguments[POLL_COUNT_ARGUMENT] > 0);
}

static bool is_active(DIR *threads, const char *thread, bool is_main)
{
    char text[TEXT_SIZE];
    read_thread_file(threads, thread, "comm", text);
    text[strcspn(text, "-\n")] = '\0';
    if (!is_main && strcmp(text, LIBRARY_THREAD_PREFIX) == 0)
        return false;

    /* proc(5): "running", or else the system call's number and arguments. */
    read_thread_file(threads, thread, "syscall", text);
    char *end;
    long call = strtol(text, &end, 10);
    if (end == text)
        return true;
    unsigned long arguments[FUTEX_TIMEOUT_ARGUMENT + 1];
    for (int i = 0; i <= FUTEX_TIMEOUT_ARGUMENT; i++)
        arguments[i] = strtoul(end, &end, 16);
    if (call == SYS_futex)
        return arguments[FUTEX_TIMEOUT_ARGUMENT] != 0;
    return is_main || !is_event_loop(call, arguments);
}

unsigned active_threads_count(pid_t process)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *threads = is_own_proc() ? opendir(path) : NULL;
    if (!threads)
        return UINT_MAX;
    unsigned count = 0;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        long thread = strtol(entry->d_name, NULL, 10);
        count += thread > 0 && is_active(threads, entry->d_name, thread == process);
    }
    closedir(threads);
    return count;
}
