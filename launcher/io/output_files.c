#include "launcher/io/output_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/io/rank_pipes.h"
#include "launcher/util/fatal.h"

static char *path_of(unsigned rank, int stream)
{
    return must_format("%s/rank.%u.%s", job_plan->output_directory, rank,
                       stream == OUT ? "out" : "err");
}

static _Noreturn void refuse(const char *path)
{
    fatal(STATUS_USAGE, "cannot create %s: %m; give --output-dir a directory that you can write to",
          path);
}

static void make_directories(void)
{
    char *path = must_format("%s/", job_plan->output_directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            refuse(path);
    }
    free(path);
}

void output_files_create(void)
{
    make_directories();
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        for (int stream = 0; stream < STREAMS; stream++) {
            char *path = path_of(rank, stream);
            int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
            if (fd < 0)
                refuse(path);
            close(fd);
            free(path);
        }
    }
}

/* A job may have more files than a process has descriptors, so only the last stays open. */
int output_files_open(unsigned rank, int stream)
{
    static int fds[STREAMS] = {-1, -1};
    static unsigned ranks[STREAMS];
    if (fds[stream] >= 0 && ranks[stream] == rank)
        return fds[stream];
    fd_close(&fds[stream]);
    char *path = path_of(rank, stream);
    fds[stream] = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    ranks[stream] = rank;
    int cause = errno;
    free(path);
    errno = cause;
    return fds[stream];
}
