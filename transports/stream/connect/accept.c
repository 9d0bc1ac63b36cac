#include "transports/stream/connect/accept.h"

#include <errno.h>
#include <sys/epoll.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "transports/stream/connect/dial.h"
#include "transports/stream/link_lifecycle.h"
#include "transports/stream/receive.h"

#define RELISTEN_DELAY (100 * MILLISECOND)

static void log_shortage(struct stream *stream, int cause)
{
    errno = cause;
    if (!atomic_exchange(&stream->has_logged_shortage, true))
        log_line("cannot accept a connection, and keeps trying: %m; %s", resource_remedy(cause));
}

/* Whether the dialler's connection is the one to use. If the dialler has seen the open connection
 * end, first receives what is left on that one, and closes it. */
static bool should_accept(struct link *link, const struct history *theirs)
{
    if (link->state == LINK_OPEN && theirs->connections >= link->connections) {
        pthread_mutex_lock(&link->stream->receive_lock);
        while (link_receive(link))
            continue;
        /* The rest of a parked connection is still on its way, and that of a paused one unread. */
        pthread_mutex_lock(&link->lock);
        bool is_broken = link->state == LINK_OPEN && !link->is_parking && !link->is_paused;
        pthread_mutex_unlock(&link->lock);
        if (is_broken)
            link_break(link, END_RESET);
        pthread_mutex_unlock(&link->stream->receive_lock);
    }
    /* With fewer connections, the request is stale, or has crossed this end's own. */
    if (link->state != LINK_LOST && theirs->connections < link->connections)
        return false;
    return link->state != LINK_OPEN &&
           !(dialler_is_committed(link) && link->stream->host->rank < link->entry.rank);
}

/* Frees the connection. */
static void answer_connect(struct stream *stream, struct pending_connection *connection,
                           const struct connect_request *request)
{
    const struct history *theirs = &request->history;
    struct link *link = link_to(stream, (gaspi_rank_t)request->rank);
    if (!link)
        log_shortage(stream, ENOMEM);
    if (!link || !should_accept(link, theirs)) {
        channel_send(&connection->channel, HANDSHAKE_YIELD, NULL, 0);
        acceptor_drop(connection);
        return;
    }
    struct history ours = link_history(link);
    if (link->state != LINK_LOST && ours.sent == theirs->received &&
        ours.received == theirs->sent) {
        /* This may fail: if the dialler is gone, what it left in the socket tells how it ended. */
        channel_send(&connection->channel, HANDSHAKE_ACCEPT, &ours, sizeof ours);
        dialler_cancel(link);
        link_establish(link, acceptor_release(connection), theirs);
        return;
    }
    /* The loss is recorded first, since the dialler may exit as soon as it has the answer. */
    link_give_up(link, REPORT_SEVERED, cause_lost_bytes);
    if (link->entry.loss != REPORT_LEFT)
        channel_send(&connection->channel, HANDSHAKE_SEVERED, NULL, 0);
    acceptor_drop(connection);
}

static bool parse_connect(const struct stream *stream, const struct channel_frame *frame,
                          struct connect_request *request)
{
    _Static_assert(sizeof *request <= CHANNEL_SMALL_BODY, "a handshake must need no memory");
    if (frame->type != HANDSHAKE_CONNECT || frame->size != sizeof *request)
        return false;
    memcpy(request, frame->body, sizeof *request);
    return request->rank < stream->host->rank_count && request->rank != stream->host->rank;
}

static void on_handshake_ready(struct progress_watch *watch, uint32_t events)
{
    (void)events;
    struct pending_connection *connection = CONTAINER_OF(watch, struct pending_connection, watch);
    struct stream *stream = CONTAINER_OF(connection->acceptor, struct stream, acceptor);
    struct channel_frame frame;
    struct connect_request request;
    enum channel_event event = channel_advance(&connection->channel, &frame);
    if (event == CHANNEL_FRAME && frame.type == HANDSHAKE_KILL)
        stream->host->obey_kill(); /* without a lock, as the program may hold any of them */
    else if (event == CHANNEL_FRAME && parse_connect(stream, &frame, &request))
        answer_connect(stream, connection, &request);
    else if (event != CHANNEL_QUIET)
        acceptor_drop(connection);
}

static void listen_again(struct progress_task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, relisten);
    if (stream->listener >= 0)
        progress_change(stream->listener, EPOLLIN, &stream->on_connection);
}

static void on_connection(struct progress_watch *watch, uint32_t events)
{
    (void)events;
    struct stream *stream = CONTAINER_OF(watch, struct stream, on_connection);
    struct pending_connection *connection = acceptor_accept(&stream->acceptor, stream->listener);
    int cause = errno;
    if (connection && stream->kind->tune)
        stream->kind->tune(connection->channel.socket);
    if (connection || !is_shortage(cause))
        return;
    log_shortage(stream, cause);
    if (cause != ENOMEM)
        stream_free_descriptors(stream);
    progress_change(stream->listener, 0, &stream->on_connection);
    progress_schedule(&stream->relisten, RELISTEN_DELAY);
}

bool stream_start_accepting(struct stream *stream)
{
    stream->acceptor = (struct acceptor){.key = stream->host->secret,
                                         .peer_count = stream->host->rank_count - 1U,
                                         .spared_count = 1,
                                         .on_ready = on_handshake_ready};
    stream->on_connection.ready = on_connection;
    stream->relisten.run = listen_again;
    return progress_add(stream->listener, EPOLLIN, &stream->on_connection);
}

void stream_stop_accepting(struct stream *stream)
{
    if (stream->listener >= 0) {
        progress_remove(stream->listener);
        shutdown(stream->listener, SHUT_RDWR); /* a forked child may hold it too */
    }
    fd_close(&stream->listener);
    acceptor_drop_all(&stream->acceptor);
}
