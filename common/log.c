#include "common/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/cancel.h"

static _Atomic int own_rank = -1;
static _Atomic pthread_t capturing_thread;
static struct {
    char *text;
    size_t capacity;
} capture; /* for that thread alone */

void log_set_rank(int rank)
{
    own_rank = rank;
}

void log_capture(char *text, size_t capacity)
{
    capturing_thread = 0;
    if (!text)
        return;
    *text = '\0';
    capture.text = text;
    capture.capacity = capacity;
    capturing_thread = pthread_self();
}

void log_captured(const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        log_line("%.*s", (int)(end - text), text);
}

/* False if the line is for stderr. */
static bool try_capture(const char *line, size_t size)
{
    if (!pthread_equal(capturing_thread, pthread_self()))
        return false;
    size_t used = strlen(capture.text);
    if (used + size >= capture.capacity)
        return false;
    memcpy(capture.text + used, line, size);
    capture.text[used + size] = '\0';
    return true;
}

void log_line(const char *format, ...)
{
    int cause = errno;
    int rank = own_rank;
    char line[1024];
    int lead = rank < 0 ? snprintf(line, sizeof line, "farside: ")
                        : snprintf(line, sizeof line, "farside: rank %d: ", rank);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + lead, sizeof line - (size_t)lead, format, arguments);
    va_end(arguments);
    size_t size = strlen(line);
    line[size] = '\n';

    /* Not through the stream, whose lock an interrupted thread may hold, nor by dprintf, which
     * allocates. */
    int cancel_state = cancel_disable();
    if (!try_capture(line + lead, size + 1 - (size_t)lead))
        (void)TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, size + 1));
    cancel_restore(cancel_state);
    errno = cause;
}
