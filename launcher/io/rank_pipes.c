#include "launcher/io/rank_pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "launcher/util/fatal.h"

/* By rank and stream; 0 unless open. The store in rank_pipes_connect hands one to the reader. */
static _Atomic int *pipes;
static _Atomic unsigned open_count;
static int pollers[STREAMS];
static void (*take_output)(const struct packet *packet);

/* All users of a host share 4,096 pseudo-terminals by default. */
enum { TERMINALS_MAX = 1024 };
/* More than a pseudo-terminal holds. FIONREAD sees only the first 4 KiB of that. */
enum { TERMINAL_CAPACITY = 128 << 10 };

void rank_pipes_start(void (*take)(const struct packet *packet))
{
    free(pipes); /* a subagent has inherited the agent's */
    pipes = must_have(calloc(job_plan->rank_count, STREAMS * sizeof *pipes));
    take_output = take;
    for (int stream = 0; stream < STREAMS; stream++)
        pollers[stream] = must(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
}

int rank_pipes_fd(int stream)
{
    return pollers[stream];
}

/* In place of a pipe, so that stdio writes each line at once. It passes all bytes unchanged. */
static bool open_terminal(int ends[2])
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    ends[0] = posix_openpt(flags);
    ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0 ? ioctl(ends[0], TIOCGPTPEER, flags) : -1;
    struct termios modes;
    if (ends[1] >= 0 && tcgetattr(ends[1], &modes) == 0) {
        struct winsize window;
        if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
            ioctl(ends[1], TIOCSWINSZ, &window);
        cfmakeraw(&modes);
        if (tcsetattr(ends[1], TCSANOW, &modes) == 0)
            return true;
    }
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    return false;
}

void rank_pipes_connect(unsigned rank, int ends[STREAMS])
{
    bool wants_terminal = job_plan->has_terminal && job_plan->local_count <= TERMINALS_MAX;
    for (unsigned stream = 0; stream < STREAMS; stream++) {
        int pipe_ends[2];
        if (stream != OUT || !wants_terminal || !open_terminal(pipe_ends))
            must(pipe2(pipe_ends, O_CLOEXEC), "make a pipe");
        fcntl(pipe_ends[0], F_SETFL, O_NONBLOCK);
        struct epoll_event event = {.events = EPOLLIN, .data.u32 = rank * STREAMS + stream};
        pipes[event.data.u32] = pipe_ends[0];
        open_count++;
        must(epoll_ctl(pollers[stream], EPOLL_CTL_ADD, pipe_ends[0], &event), "watch a pipe");
        ends[stream] = pipe_ends[1];
    }
}

/* One read. Returns its size, or 0 if there was nothing. */
static size_t forward(unsigned index, size_t most)
{
    static char buffers[STREAMS][RANK_PIPES_READ_MAX];
    char *bytes = buffers[index % STREAMS];
    int fd = pipes[index];
    if (fd == 0)
        return 0;
    ssize_t size = read(fd, bytes, smaller(most, RANK_PIPES_READ_MAX));
    if (size < 0 && errno == EIO) /* the end of a pseudo-terminal */
        size = 0;
    if (size < 0)
        return 0;
    if (size == 0) {
        /* Closing would not remove it while a rank between fork and exec holds a copy. */
        epoll_ctl(pollers[index % STREAMS], EPOLL_CTL_DEL, fd, NULL);
        close(fd);
        pipes[index] = 0;
        open_count--;
    }
    take_output(&(struct packet){.kind = PACKET_OUTPUT,
                                 .to = HEAD_NODE,
                                 .rank = index / STREAMS,
                                 .detail = (int)(index % STREAMS),
                                 .bytes = bytes,
                                 .size = (size_t)size});
    return (size_t)size;
}

bool rank_pipes_read(int stream, int most, size_t size)
{
    struct epoll_event events[RANK_PIPES_BATCH];
    int count = epoll_wait(pollers[stream], events, most, 0);
    for (int i = 0; i < count; i++)
        forward(events[i].data.u32, size);
    return count > 0;
}

void rank_pipes_drain_stream(unsigned rank, int stream)
{
    unsigned index = rank * STREAMS + (unsigned)stream;
    int fd = pipes[index];
    int waiting = TERMINAL_CAPACITY;
    if (fd == 0 || (!isatty(fd) && ioctl(fd, FIONREAD, &waiting) != 0))
        return;
    for (size_t done = 0, size = 1; size > 0 && done <= (size_t)waiting; done += size)
        size = forward(index, RANK_PIPES_READ_MAX);
}

void rank_pipes_drain(unsigned rank)
{
    for (int stream = 0; stream < STREAMS; stream++)
        rank_pipes_drain_stream(rank, stream);
}

bool rank_pipes_are_closed(void)
{
    return open_count == 0;
}
