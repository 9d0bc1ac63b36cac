#include "lib/bootstrap/launcher_pid.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"

static int open_about(pid_t process, const char *name)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return fd_above_stdio(open(path, O_RDONLY | O_CLOEXEC));
}

/* The file is a process's environment: assignments that each end with a NUL. */
static bool holds_assignment(int fd, const char *assignment)
{
    const char *expected = assignment; /* NULL in the rest of another assignment */
    char piece[1024];
    for (ssize_t size; (size = read(fd, piece, sizeof piece)) > 0;) {
        for (const char *next = piece; next < piece + size; next++) {
            bool matches = expected && *next == *expected;
            if (matches && !*next)
                return true;
            expected = !*next ? assignment : matches ? expected + 1 : NULL;
        }
    }
    return false;
}

static pid_t parent_of(pid_t process)
{
    char text[256] = "";
    int fd = open_about(process, "stat");
    /* "id (name) state parent", where the name may hold anything. */
    const char *end = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    fd_close(&fd);
    return end && strlen(end) > strlen(") S ") ? (pid_t)strtol(end + strlen(") S "), NULL, 10) : 0;
}

int launcher_pid_find(const char *variable)
{
    char assignment[512];
    char self[16] = "";
    const char *value = getenv(variable);
    /* In the /proc of another PID namespace, our PIDs name other processes. */
    if (!value || readlink("/proc/self", self, sizeof self - 1) < 0 ||
        strtol(self, NULL, 10) != getpid())
        return 0;
    (void)snprintf(assignment, sizeof assignment, "%s=%s", variable, value);
    for (pid_t process = getppid(); process > 1; process = parent_of(process)) {
        int fd = open_about(process, "environ");
        if (fd < 0)
            return errno == EACCES ? process : 0; /* slurmstepd belongs to root */
        bool is_wrapper = holds_assignment(fd, assignment);
        fd_close(&fd);
        if (!is_wrapper)
            return process;
    }
    return 0;
}
