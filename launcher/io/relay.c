#include "launcher/io/relay.h"

#include <sys/epoll.h>

#include "common/common.h"
#include "launcher/io/rank_pipes.h"
#include "launcher/net/router.h"
#include "launcher/util/fatal.h"

/* The bytes of a stream in flight. Output shares the connection with commands, so it must never
 * fill it, and the head node stores what all hosts have sent while its reader is slow. */
enum { HOST_WINDOW = 256 << 10, JOB_WINDOW = 32 << 20 };

static int poller; /* of the streams that have room */
static size_t window, unprinted[STREAMS];
static bool is_finished;

static void watch(int stream, int operation)
{
    struct epoll_event event = {.events = unprinted[stream] < window ? EPOLLIN : 0};
    must(epoll_ctl(poller, operation, rank_pipes_fd(stream), &event), "watch the ranks' pipes");
}

static void set_unprinted(int stream, size_t size)
{
    bool had_room = unprinted[stream] < window;
    unprinted[stream] = size;
    if (had_room != (size < window))
        watch(stream, EPOLL_CTL_MOD);
}

static void send_output(const struct packet *packet)
{
    set_unprinted(packet->detail, unprinted[packet->detail] + packet->size);
    router_send(*packet);
}

void relay_start(void)
{
    window = smaller(HOST_WINDOW, JOB_WINDOW / job_plan->host_count);
    rank_pipes_start(send_output);
    poller = must(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
    for (int stream = 0; stream < STREAMS; stream++)
        watch(stream, EPOLL_CTL_ADD);
}

int relay_fd(void)
{
    return is_finished ? -1 : poller;
}

void relay_work(void)
{
    /* One at a time, so that the pipes take turns when room is short. */
    for (int stream = 0; stream < STREAMS && !is_finished; stream++)
        while (unprinted[stream] < window && rank_pipes_read(stream, 1, window))
            continue;
}

void relay_note_printed(int stream, size_t size)
{
    if (stream == OUT || stream == ERR)
        set_unprinted(stream, unprinted[stream] - size);
}

void relay_finish(void)
{
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++)
        rank_pipes_drain(rank);
    is_finished = true;
}
