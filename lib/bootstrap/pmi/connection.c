#include "lib/bootstrap/pmi/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/silence.h"
#include "lib/bootstrap/pmi/mpi_state.h"
#include "lib/util/thread.h"

#define LAST_WORD_TIME (2 * SECOND)

static int launcher = -1, mpi = -1, doorbell = -1;
static int reply_timeout; /* in milliseconds; a copy, as gaspi_proc_init reloads the settings */
static pid_t owner;       /* 0 until the thread runs */
/* Stored before the doorbell rings. The thread's exchange then sees all that the task needs. */
static void (*_Atomic next_task)(void);
static _Atomic bool is_initialized, is_mpi_active, is_finalized;

/* `line` has room for the newline. It goes in one write, as Slurm takes each read for a request. */
static bool send_line(int fd, char *line)
{
    size_t size = strlen(line);
    line[size++] = '\n';
    return TEMP_FAILURE_RETRY(send(fd, line, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

/* Takes no byte beyond the line. The timeout is in milliseconds, as for poll. */
static bool receive_line(int fd, char line[PMI_LINE_MAX], int timeout)
{
    for (size_t size = 0; size < PMI_LINE_MAX - 1;) {
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout)) != 1)
            return false;
        ssize_t seen = recv(fd, line + size, PMI_LINE_MAX - 1 - size, MSG_PEEK);
        if (seen <= 0)
            return false;
        char *end = memchr(line + size, '\n', (size_t)seen);
        size_t part = end ? (size_t)(end + 1 - (line + size)) : (size_t)seen;
        if (recv(fd, line + size, part, 0) != (ssize_t)part)
            return false;
        size += part;
        if (end) {
            *end = '\0';
            return true;
        }
    }
    return false;
}

static bool exchange_lines(char line[PMI_LINE_MAX])
{
    /* Only a barrier waits for other ranks. */
    int timeout = pmi_field_is(line, "cmd", "barrier_in") ? -1 : reply_timeout;
    char code[16];
    if (send_line(launcher, line) && receive_line(launcher, line, timeout))
        return !pmi_field(line, "rc", code, sizeof code) || strcmp(code, "0") == 0;
    shutdown(launcher, SHUT_RDWR); /* a late reply would be taken for that of the next request */
    (void)snprintf(line, PMI_LINE_MAX, "no reply");
    return false;
}

bool connection_ask(char reply[PMI_LINE_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reply, PMI_LINE_MAX - 1, format, arguments);
    va_end(arguments);
    return exchange_lines(reply);
}

static void relay_request(void)
{
    char line[PMI_LINE_MAX];
    if (!receive_line(mpi, line, -1)) {
        fd_close(&mpi);
    } else if (pmi_field_is(line, "cmd", "init")) {
        is_mpi_active = true;
        int code = pmi_field_is(line, "pmi_version", "1") ? 0 : -1;
        (void)snprintf(line, sizeof line, PMI_INIT_REPLY, code);
        send_line(mpi, line);
    } else if (pmi_field_is(line, "cmd", "finalize")) {
        is_mpi_active = false;
        (void)snprintf(line, sizeof line, PMI_FINALIZE_REPLY);
        send_line(mpi, line);
    } else {
        send_line(launcher, line);
    }
}

static void relay_reply(void)
{
    char line[PMI_LINE_MAX];
    if (receive_line(launcher, line, -1))
        send_line(mpi, line);
    else
        fd_close(&mpi);
}

static void *relay(void *unused)
{
    pthread_setname_np(pthread_self(), "farside-pmi");
    char line[PMI_LINE_MAX];
    /* If this fails, so does the next request. */
    if (!is_initialized)
        connection_ask(line, "cmd=init pmi_version=1 pmi_subversion=1");
    is_initialized = true;
    for (;;) {
        struct pollfd fds[] = {{.fd = mpi, .events = POLLIN},
                               {.fd = mpi < 0 ? -1 : launcher, .events = POLLIN},
                               {.fd = doorbell, .events = POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents)
            relay_request();
        else if (fds[1].revents)
            relay_reply();
        else if (fds[2].revents && eventfd_read(doorbell, &(eventfd_t){0}) != 0)
            return unused; /* the program has closed it */
        void (*task)(void) = atomic_exchange(&next_task, NULL);
        if (task)
            task();
    }
}

static bool start_relay(int pmi_fd)
{
    int ends[2] = {-1, -1};
    stdio_plug();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        mpi = fd_above_stdio(ends[0]);
    launcher = fd_above_stdio(fcntl(pmi_fd, F_DUPFD_CLOEXEC, 0));
    doorbell = fd_above_stdio(eventfd(0, EFD_CLOEXEC));
    bool is_started = mpi >= 0 && launcher >= 0 && doorbell >= 0 && thread_start(NULL, relay, NULL);
    if (is_started)
        dup3(ends[1], pmi_fd, O_CLOEXEC);
    fd_close(&ends[1]);
    stdio_unplug();
    return is_started;
}

gaspi_return_t connection_open(int pmi_fd)
{
    if (owner != 0)
        return GASPI_SUCCESS;
    enum mpi_state state = mpi_state_find();
    if (state == MPI_STATE_FINALIZED) {
        log_line("MPI_Finalize has ended the connection to the launcher; call gaspi_proc_init "
                 "before it, or use gaspi_run");
        return GASPI_ERR_ENV;
    }
    int domain = 0;
    getsockopt(pmi_fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    if (domain != AF_UNIX) {
        log_line("PMI_FD is %d, which is no connection: a wrapper has closed it, or this program "
                 "was started by a rank and is not that rank; keep it open, or use gaspi_run",
                 pmi_fd);
        return GASPI_ERR_ENV;
    }
    reply_timeout = (int)smaller(silence_limit(host_timeout()) / MILLISECOND, INT32_MAX);
    is_initialized = is_mpi_active = state == MPI_STATE_INITIALIZED;
    if (start_relay(pmi_fd)) {
        owner = getpid();
        return GASPI_SUCCESS;
    }
    int cause = errno;
    log_line("cannot start the thread that talks to the launcher: %m; %s", resource_remedy(cause));
    fd_close(&mpi);
    fd_close(&launcher);
    fd_close(&doorbell);
    return cause == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERROR;
}

void connection_run(void (*task)(void))
{
    next_task = task;
    eventfd_write(doorbell, 1);
}

static void await(const _Atomic bool *is_done)
{
    for (uint64_t end = clock_now() + LAST_WORD_TIME; !*is_done && clock_now() < end;)
        sleep_uncancelled(MILLISECOND / 10);
}

/* Not a task, since the thread may be in a barrier. There is no reply. */
void connection_abort(int status)
{
    char line[64];
    await(&is_initialized);
    (void)snprintf(line, sizeof line, "cmd=abort exitcode=%d", status);
    /* mpiexec may ignore the connection of a process that has exited. */
    if (send_line(launcher, line))
        poll(&(struct pollfd){.fd = launcher}, 1, (int)(LAST_WORD_TIME / MILLISECOND));
}

static void finalize(void)
{
    char line[PMI_LINE_MAX];
    connection_ask(line, "cmd=finalize");
    is_finalized = true;
}

void connection_finalize(void)
{
    if (owner != getpid() || is_mpi_active || is_finalized)
        return;
    connection_run(finalize);
    await(&is_finalized);
}
