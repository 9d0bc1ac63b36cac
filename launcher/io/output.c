#include "launcher/io/output.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/common.h"
#include "common/launch/poll_until.h"
#include "launcher/io/lines.h"
#include "launcher/io/output_files.h"
#include "launcher/io/rank_pipes.h"
#include "launcher/net/router.h"
#include "launcher/util/fatal.h"

/* A thread that writes to one file: standard output, standard error, or both if they are one. */
struct writer {
    struct line_sink sink;
    struct packet_queue queue;
    bool has_finished;
};

/* As a queued packet's `detail`, besides the streams: a message of gaspi_run, and output_finish. */
enum { OWN_LINE = STREAMS, LAST_PACKET };

static struct writer writers[STREAMS], *writer_of[STREAMS];
static _Thread_local struct writer *own_writer;
static struct line_source (*sources)[STREAMS];
static int state_fd;
static _Atomic unsigned state, unfinished_writers;

static void add_state(enum output_state flag)
{
    state |= flag;
    eventfd_write(state_fd, 1);
}

/* False, with errno, on failure. */
static bool write_all(int fd, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static void write_stream(int fd, const char *bytes, size_t size)
{
    static bool is_broken[STDERR_FILENO + 1];
    if (is_broken[fd] || write_all(fd, bytes, size))
        return;
    is_broken[fd] = true;
    bool is_unread = errno == EPIPE;
    if (!is_unread)
        dprintf(STDERR_FILENO, MESSAGE_PREFIX "the job's output is being lost: %m\n");
    add_state(is_unread ? OUTPUT_UNREAD : OUTPUT_LOST);
}

static void write_file(const struct packet *packet)
{
    static atomic_flag has_failed = ATOMIC_FLAG_INIT;
    int fd = output_files_open(packet->rank, packet->detail);
    if ((fd >= 0 && write_all(fd, packet->bytes, packet->size)) ||
        atomic_flag_test_and_set(&has_failed))
        return;
    dprintf(STDERR_FILENO, MESSAGE_PREFIX "the job's output is being lost: %m; check %s\n",
            job_plan->output_directory);
    add_state(OUTPUT_LOST);
}

/* For a PACKET_OUTPUT. */
static void take(const struct packet *packet)
{
    struct line_source *source = &sources[packet->rank][packet->detail];
    if (packet->size == 0)
        lines_end(&own_writer->sink, source);
    else if (job_plan->output_directory)
        write_file(packet);
    else
        lines_add(&own_writer->sink, source, packet->bytes, packet->size, clock_now());
}

/* Writes all that the rank has printed so far for this thread's file. */
static void catch_up(unsigned rank)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        if (writer_of[stream] == own_writer) {
            rank_pipes_drain_stream(rank, stream);
            lines_flush(&own_writer->sink, &sources[rank][stream]);
        }
    }
}

static void finish(void)
{
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++)
        catch_up(rank);
    own_writer->has_finished = true;
    if (--unfinished_writers == 0)
        add_state(OUTPUT_FINISHED);
}

static void print_packet(const struct packet *packet)
{
    if (packet->detail == LAST_PACKET) {
        finish();
    } else if (packet->detail == OWN_LINE) {
        if (packet->rank != NO_RANK)
            catch_up(packet->rank);
        lines_insert(&own_writer->sink, STDERR_FILENO, packet->bytes, packet->size);
    } else {
        take(packet);
        if (packet->size > 0)
            router_send((struct packet){.kind = PACKET_PRINTED,
                                        .to = packet->from,
                                        .rank = packet->rank,
                                        .detail = packet->detail,
                                        .value = (int)packet->size});
    }
}

/* The thread outlasts output_finish, for lines of our own. */
static void *run(void *unused)
{
    static _Atomic unsigned started;
    own_writer = &writers[started++];
    for (uint64_t deadline = NEVER;; deadline = lines_work(&own_writer->sink, clock_now())) {
        struct pollfd fds[STREAMS + 1] = {
            [STREAMS] = {.fd = own_writer->queue.wake_fd, .events = POLLIN}};
        for (int stream = 0; stream < STREAMS; stream++) {
            bool is_read = writer_of[stream] == own_writer && !own_writer->has_finished;
            fds[stream] =
                (struct pollfd){.fd = is_read ? rank_pipes_fd(stream) : -1, .events = POLLIN};
        }
        poll_until(fds, COUNT_OF(fds), deadline);
        for (int stream = 0; stream < STREAMS; stream++)
            if (fds[stream].revents)
                rank_pipes_read(stream, RANK_PIPES_BATCH, RANK_PIPES_READ_MAX);
        if (fds[STREAMS].revents)
            packet_queue_drain(&own_writer->queue, print_packet);
    }
    return unused;
}

static bool is_same_file(int fd, int other_fd)
{
    struct stat one;
    struct stat other;
    return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

int output_start(void)
{
    static const int fds[STREAMS] = {STDOUT_FILENO, STDERR_FILENO};
    unsigned count = is_same_file(STDOUT_FILENO, STDERR_FILENO) ? 1 : STREAMS;
    writer_of[OUT] = &writers[0];
    writer_of[ERR] = &writers[count - 1];
    unfinished_writers = count;
    sources = must_have(calloc(job_plan->rank_count, sizeof *sources));
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++)
        for (int stream = 0; stream < STREAMS; stream++)
            sources[rank][stream] = (struct line_source){.rank = rank, .fd = fds[stream]};
    rank_pipes_start(take);
    state_fd = must(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd");
    for (unsigned i = 0; i < count; i++) {
        writers[i].sink =
            (struct line_sink){.write = write_stream,
                               .has_tags = job_plan->tag_output,
                               .is_prompt = job_plan->rank_count == 1 || isatty(fds[i])};
        packet_queue_open(&writers[i].queue);
    }
    for (unsigned i = 0; i < count; i++)
        must_start_thread(run);
    return state_fd;
}

unsigned output_state(void)
{
    return state;
}

void output_receive(const struct packet *packet)
{
    if (packet->detail == OUT || packet->detail == ERR)
        packet_queue_put(&writer_of[packet->detail]->queue, packet);
}

void output_cut(unsigned rank)
{
    for (int i = 0; i < STREAMS; i++)
        packet_queue_put(&writer_of[i]->queue, &(struct packet){.rank = rank, .detail = i});
}

void output_say(unsigned rank, const char *format, ...)
{
    char text[1000];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *line = must_format(MESSAGE_PREFIX "%s\n", text);
    packet_queue_put(
        &writer_of[ERR]->queue,
        &(struct packet){.rank = rank, .detail = OWN_LINE, .bytes = line, .size = strlen(line)});
    free(line);
}

void output_finish(void)
{
    for (struct writer *writer = writers; writer <= writer_of[ERR]; writer++)
        packet_queue_put(&writer->queue, &(struct packet){.detail = LAST_PACKET});
}
