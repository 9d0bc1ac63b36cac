#include "transports/stream/link_lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"

#define PARKING_INTERVAL (10 * MILLISECOND)
#define PARKING_TIME SECOND /* after which a watched link connects again */

const char cause_lost_bytes[] = "the connection broke, and bytes were lost or it has given this "
                                "rank up; check the network, and any firewall between the hosts";

const char cause_bad_memory[] = "a transfer with it has met bound memory that is out of reach; "
                                "keep that mapped until its segment is deleted";

void link_reset_liveness(struct link *link)
{
    host_probe_end(&link->liveness.probe);
    link->liveness = (struct liveness){0};
}

uint64_t link_measure_silence(struct link *link, bool has_heard, int socket)
{
    struct liveness *liveness = &link->liveness;
    uint64_t timeout = host_timeout();
    union socket_address peer = {0};
    socklen_t size = sizeof peer;
    if (!has_heard && liveness->silence.length > 2 * silence_keepalive(timeout) &&
        getpeername(socket, &peer.any, &size) == 0)
        has_heard = host_probe_is_answered(&liveness->probe, &peer.any, size);
    else
        host_probe_end(&liveness->probe);
    return silence_look(&liveness->silence, has_heard, timeout);
}

void stream_schedule_liveness(struct stream *stream)
{
    progress_schedule(&stream->liveness, smaller(silence_interval(host_timeout()), SECOND));
}

struct history link_history(const struct link *link)
{
    return (struct history){link->connections, link->outbox.sent, link->inbox.received};
}

void link_establish(struct link *link, int socket, const struct history *theirs)
{
    struct stream *stream = link->stream;
    if (stream->kind->note_success)
        stream->kind->note_success(socket);
    if (fd_is_among_last(socket))
        stream_free_descriptors(stream);
    pthread_mutex_lock(&link->lock);
    link->connections = larger(link->connections, theirs->connections) + 1;
    link->socket = socket;
    link->state = LINK_OPEN;
    stream->open_links++;
    link_update_watch(link);
    pthread_mutex_unlock(&link->lock);
    link_reset_liveness(link);
    link_resume_sending(link);
    stream_schedule_liveness(stream);
}

/* With the link's lock. */
static void close_connection(struct link *link, enum link_state state)
{
    link->state = state;
    if (link->socket < 0)
        return;
    link_set_blocked(link, false);
    link->stream->open_links--;
    link_update_watch(link);
    fd_close(&link->socket);
    link->send_error = 0;
    link->is_parking = link->is_in_epoll = false;
}

void link_break(struct link *link, enum link_end end)
{
    pthread_mutex_lock(&link->lock);
    if (link->is_parking && end == END_CLOSED)
        end = END_PARKED;
    /* The peer answers a goodbye by closing. */
    bool has_left = link->goodbye_end && link->outbox.sent >= link->goodbye_end;
    bool has_bad_source = link->send_error == EFAULT;
    if (!has_left && !has_bad_source) {
        link->last_end = end == END_CLOSED && link->send_error ? END_RESET : end;
        /* A forked child may hold the socket too, so closing alone would not end it. */
        shutdown(link->socket, SHUT_RDWR);
        close_connection(link, LINK_IDLE);
        if (end != END_PARKED || link->outbox.pieces.first || link->reads.first)
            link_push(link);
        else if (link->entry.is_watched)
            progress_schedule(&link->rewatching, PARKING_TIME);
    }
    pthread_mutex_unlock(&link->lock);
    if (has_left)
        link_lose(link, REPORT_LEFT, NULL);
    else if (has_bad_source)
        link_lose(link, REPORT_SEVERED, cause_bad_memory);
}

/* With the link's lock, which is enough for reading what a lane has posted. */
static void drop_requests(struct link *link, const char *cause)
{
    bool lacks_data = link->reads_completed < link->last_data_read;
    bool is_harmless = !lacks_data && link->outbox.sent >= link->requests_end &&
                       (link->entry.loss == REPORT_LEFT || link->entry.loss == REPORT_REFUSED);
    if (is_harmless || !peer_entry_drop_request(&link->entry, lacks_data, cause))
        return;
    for (unsigned queue = 0; queue < LANE_COUNT; queue++)
        if (!link_has_reached(link, &link->outstanding[queue].posted))
            *link->stream->lanes[queue]->lane.has_lost_request = true;
}

void link_lose(struct link *link, enum peer_report loss, const char *cause)
{
    struct stream *stream = link->stream;
    if (stream->kind->catch_up)
        stream->kind->catch_up(link, true);
    pthread_mutex_lock(&link->lock);
    bool is_first = peer_entry_lose(&link->entry, loss);
    if (is_first) {
        /* A reset does not queue behind data that cannot get through. */
        if (link->socket >= 0 && loss != REPORT_LEFT && stream->kind->crosses_network)
            socket_reset_on_close(link->socket);
        else if (link->socket >= 0)
            shutdown(link->socket, SHUT_RDWR);
        close_connection(link, LINK_LOST);
        drop_requests(link, cause);
        outbox_clear(&link->outbox);
        link_forget_reads(link, NULL);
        link->reads_completed = link->reads_posted;
    }
    pthread_mutex_unlock(&link->lock);
    if (is_first) {
        peer_entry_report_loss(&link->entry, cause);
        stream_wake_waiters(stream);
    }
}

/* With the link's lock. FRAME_PARK must go out at once, so the socket must have room: the peer
 * would drop whatever came to follow the frame. */
static bool try_to_park(struct link *link)
{
    if (link->state != LINK_OPEN || link->is_parking || link->goodbye_end ||
        link->outbox.pieces.first || link->reads.first ||
        poll(&(struct pollfd){.fd = link->socket, .events = POLLOUT}, 1, 0) != 1)
        return false;
    struct outbox_mark mark = outbox_mark(&link->outbox);
    uint64_t sent = link->outbox.sent;
    if (!outbox_copy(&link->outbox, &(struct frame){.type = FRAME_PARK}, sizeof(struct frame)))
        return false;
    link_push(link);
    if (link->outbox.sent == sent)
        outbox_revert(&link->outbox, &mark);
    link->is_parking = link->outbox.sent != sent && !link->outbox.pieces.first;
    return link->is_parking;
}

/* Round robin, from the link that was parked last. */
static void park_one(struct stream *stream)
{
    struct link *link = stream->last_parked;
    for (unsigned rounds = 0; rounds < 2;) {
        link = (struct link *)(link ? link->entry.next : stream->links.first);
        rounds += !link;
        if (!link || pthread_mutex_trylock(&link->lock) != 0)
            continue;
        bool is_parked = try_to_park(link);
        pthread_mutex_unlock(&link->lock);
        if (is_parked)
            break;
    }
    stream->last_parked = link;
}

static void park_while_short(struct progress_task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, parking);
    int lowest_free = fcntl(stream->epoll, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    bool is_short = lowest_free < 0 || fd_is_among_last(lowest_free);
    fd_close(&lowest_free);
    if (is_short && stream->open_links)
        stream_free_descriptors(stream);
}

void stream_free_descriptors(struct stream *stream)
{
    park_one(stream);
    stream->parking.run = park_while_short;
    progress_schedule(&stream->parking, PARKING_INTERVAL);
}
