#include "tests/transports/gpu_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINES_MAX = 16 };

static void append(const char *use, const char *way)
{
    const char *path = getenv("GPU_ACCESS_LOG");
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return;
    dprintf(fd, "%s %s\n", use, way);
    close(fd);
}

void gpu_log_access(const char *use, const char *way)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        const char *use, *way;
    } lines[LINES_MAX];
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < LINES_MAX && lines[i].use && (lines[i].use != use || lines[i].way != way))
        i++;
    if (i < LINES_MAX && !lines[i].use) {
        lines[i].use = use;
        lines[i].way = way;
        append(use, way);
    }
    pthread_mutex_unlock(&lock);
}
