#include "transports/stream/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/log.h"
#include "lib/seam/command_target.h"
#include "transports/stream/batch.h"
#include "transports/stream/connect/accept.h"
#include "transports/stream/connect/dial.h"
#include "transports/stream/connect/liveness.h"
#include "transports/stream/link_lifecycle.h"
#include "transports/stream/polling.h"
#include "transports/stream/receive.h"
#include "transports/stream/stream_lane.h"

static void abandon(struct progress_task *task)
{
    enum { MOST_DELAYS = 100 };
    struct link *link = CONTAINER_OF(task, struct link, abandoning);
    pthread_mutex_lock(&link->lock);
    bool is_paused = link->is_paused && link->state != LINK_LOST;
    pthread_mutex_unlock(&link->lock);
    /* What has come is delivered first, unless a stopped rank holds its stripes. */
    if (is_paused && link->abandon_delays++ < MOST_DELAYS)
        progress_schedule(task, POSTPONEMENT);
    else
        link_give_up(link, REPORT_DEAD, NULL);
}

static struct peer_entry *create_link(struct peer_table *table)
{
    struct link *link = malloc(sizeof *link);
    if (link)
        *link = (struct link){.stream = CONTAINER_OF(table, struct stream, links),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .socket = -1,
                              .dialling.run = link_dial,
                              .inbox.files = {-1, -1},
                              .abandoning.run = abandon,
                              .rewatching.run = link_rewatch,
                              .resuming.run = link_resume_receiving};
    return (struct peer_entry *)link;
}

static void free_link(struct peer_entry *entry)
{
    struct link *link = (struct link *)entry;
    dialler_cancel(link);
    link_reset_liveness(link);
    fd_close(&link->socket);
    fd_close(&link->inbox.files[0]);
    fd_close(&link->inbox.files[1]);
    outbox_clear(&link->outbox);
    link_forget_reads(link, NULL);
    free(link->inbox.message);
    buffer_free(&link->inbox.postponed);
    free(link);
}

gaspi_return_t stream_open(struct transport *transport, const struct stream_kind *kind,
                           int listener)
{
    const struct transport_host *host = transport->host;
    struct stream *stream = transport->instance = malloc(sizeof *stream);
    if (stream) {
        *stream = (struct stream){
            .kind = kind,
            .transport = transport,
            .host = host,
            .links = {.host = host, .is_local = !kind->crosses_network, .create = create_link},
            .batch_timer.run = batches_on_timer,
            .liveness.run = liveness_check,
            .receive_lock = PTHREAD_MUTEX_INITIALIZER,
            .owner_lock = PTHREAD_MUTEX_INITIALIZER,
            .epoll = -1,
            .buffer = malloc(RECEIVE_BUFFER),
            .listener = listener};
        struct lane flushing = {.busy_lanes = &stream->is_flushing,
                                .queue = REMOTE_FLUSH_LANE,
                                .bit = 1,
                                .wakeup = host->wakeup};
        if (peer_table_open(&stream->links) && stream->buffer &&
            stream_lane_open(stream, &flushing) && stream_start_polling(stream) &&
            stream_start_accepting(stream))
            return GASPI_SUCCESS;
    }
    log_line("cannot prepare for connections: %m; %s", resource_remedy(errno));
    if (stream)
        stream_close(transport);
    else
        fd_close(&listener);
    return GASPI_ERR_DEVICE;
}

void stream_close(struct transport *transport)
{
    struct stream *stream = transport->instance;
    for (unsigned queue = 0; queue < LANES; queue++)
        stream_lane_close(stream->lanes[queue]);
    stream_stop_accepting(stream);
    peer_table_close(&stream->links, free_link);
    if (stream->epoll >= 0)
        progress_remove(stream->epoll);
    fd_close(&stream->epoll);
    free(stream->buffer);
    free(stream);
}

/* Closing a TCP socket with unread input discards what the peer has not acknowledged. */
static bool has_arrived(const struct link *link, uint64_t end)
{
    bool is_tcp = link->stream->kind->crosses_network;
    return end + (is_tcp ? socket_count_unacknowledged(link->socket) : 0) <= link->outbox.sent;
}

static bool has_delivered_requests(const struct link *link)
{
    if (!link->requests_end)
        return true;
    if (link->state == LINK_OPEN)
        return has_arrived(link, link->requests_end);
    /* Both sides have read all of a connection that they parked. */
    return link->state != LINK_CONNECTING ||
           (link->last_end == END_PARKED && link->outbox.sent >= link->requests_end);
}

static bool have_links_delivered(struct stream *stream)
{
    LINKS_FOR_EACH (link, stream) {
        pthread_mutex_lock(&link->lock);
        if (link->outbox.sent < link->requests_end) /* a flush may wait for a send that failed */
            link_push(link);
        bool has_delivered = has_delivered_requests(link);
        pthread_mutex_unlock(&link->lock);
        if (!has_delivered)
            return false;
    }
    return true;
}

/* With the link's lock. True once the goodbye, and all before it, is sure to arrive. */
static bool say_goodbye(struct link *link)
{
    if (link->state == LINK_LOST)
        return true;
    if (link->is_for_kill)
        return false;
    /* A peer that has never been connected, and has nothing to receive, needs no goodbye. */
    if (!link->connections && !link->outbox.pieces.first) {
        dialler_cancel(link);
        link->state = LINK_IDLE;
        return true;
    }
    if (!link->goodbye_end &&
        outbox_copy(&link->outbox, &(struct frame){.type = FRAME_GOODBYE}, sizeof(struct frame)))
        link->goodbye_end = link->outbox.added;
    link_push(link);
    return link->state == LINK_OPEN && link->goodbye_end && has_arrived(link, link->goodbye_end);
}

/* With the link's lock. Whether the goodbye is held up by an outage, which passes or makes
 * liveness.c end the link. A stopped rank is not waited for, as it may stay stopped. */
static bool awaits_network(const struct link *link)
{
    if (!stream_spans_hosts(link->stream) || link->is_for_kill ||
        clock_now() > link->stream->links.leaving_since + liveness_stall_limit())
        return false;
    return link->state == LINK_OPEN ? !link->liveness.is_window_full
                                    : !dialler_has_reached_host(link);
}

bool stream_leave(struct transport *transport, enum leave_step step)
{
    struct stream *stream = transport->instance;
    if (step == LEAVE_SHUT_OUT)
        return true;
    if (step == LEAVE_DELIVER)
        return !stream->kind->crosses_network || have_links_delivered(stream);
    bool has_left = true;
    peer_table_note_leaving(&stream->links);
    LINKS_FOR_EACH (link, stream) {
        pthread_mutex_lock(&link->lock);
        has_left &= say_goodbye(link) || (step == LEAVE_OVERDUE && !awaits_network(link));
        pthread_mutex_unlock(&link->lock);
    }
    /* Not before: a link that is connecting may have to yield to the peer's own connection. */
    if (has_left)
        stream_stop_accepting(stream);
    return has_left;
}

static bool needs_region(struct stream *stream, const struct region *region)
{
    LINKS_FOR_EACH (link, stream) {
        if (link_lock_is_stuck(link))
            return true;
        pthread_mutex_lock(&link->lock);
        bool is_needed = outbox_needs(&link->outbox, region);
        LIST_FOR_EACH (read, &link->reads, struct pending_read, node)
            is_needed |= read->region == region || read->notifications == region->notifications;
        pthread_mutex_unlock(&link->lock);
        if (is_needed)
            return true;
    }
    return false;
}

bool stream_deregister_region(struct transport *transport, struct region *region)
{
    struct stream *stream = transport->instance;
    if (!region->is_window && needs_region(stream, region))
        return false;
    pthread_mutex_lock(&stream->receive_lock);
    LINKS_FOR_EACH (link, stream) {
        if (link->inbox.region == region) {
            link->inbox.region = NULL;
            link->inbox.destination = NULL;
        }
        pthread_mutex_lock(&link->lock);
        outbox_drop_source(&link->outbox, region);
        pthread_mutex_unlock(&link->lock);
    }
    pthread_mutex_unlock(&stream->receive_lock);
    return true;
}

struct lane *stream_open_lane(const struct lane *initial)
{
    struct stream *stream = initial->transport->instance;
    return stream_lane_open(stream, initial) ? &stream->lanes[initial->queue]->lane : NULL;
}

static gaspi_return_t send_message(struct stream *stream, const struct request *request)
{
    struct link *link = link_to(stream, request->rank);
    if (!link)
        return GASPI_ERR_MEMALLOC;
    pthread_mutex_lock(&link->lock);
    bool is_taken = link->state == LINK_LOST || link_add_message(link, request, false);
    pthread_mutex_unlock(&link->lock);
    return is_taken ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

gaspi_return_t stream_post(struct lane *lane, const struct request *request)
{
    switch (request->opcode) {
    case OPCODE_SEND:
        return send_message(lane->transport->instance, request);
    case OPCODE_REMOTE_FLUSH:
        return stream_flush_remote(lane->transport->instance, request);
    case OPCODE_FLUSH:
        stream_lane_flush(stream_lane_of(lane), request->completion);
        return GASPI_SUCCESS;
    default:
        return stream_lane_post(stream_lane_of(lane), request);
    }
}

bool stream_progress(struct lane *lane, enum progress_kind kind)
{
    struct stream *stream = lane->transport->instance;
    if (kind == PROGRESS_RECEIVE)
        return stream_poll(stream);
    if (kind == PROGRESS_HAND_BACK)
        stream_hand_back(stream);
    else if (kind == PROGRESS_COMPLETIONS)
        stream_lane_progress(
            stream->lanes[lane == &lane->transport->control ? REMOTE_FLUSH_LANE : lane->queue]);
    return false;
}

static void watch(struct stream *stream, gaspi_rank_t rank)
{
    struct link *link = (struct link *)peer_table_get_retrying(&stream->links, rank);
    if (!link || (link->entry.is_watched && link->connections))
        return;
    link->entry.is_watched = true;
    pthread_mutex_lock(&link->lock);
    link_push(link);
    pthread_mutex_unlock(&link->lock);
}

static bool order_kill(struct stream *stream, gaspi_rank_t rank)
{
    struct link *link = (struct link *)peer_table_add(&stream->links, rank, true);
    if (!link)
        return false;
    link->is_for_kill = true;
    link->state = LINK_CONNECTING;
    link_dial(&link->dialling);
    watch(stream, rank);
    return true;
}

bool stream_act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    struct stream *stream = transport->instance;
    struct link *link;
    switch (action) {
    case PEER_ACTION_WATCH:
        watch(stream, rank);
        return true;
    case PEER_ACTION_ABANDON:
        if ((link = (struct link *)peer_table_get_retrying(&stream->links, rank)))
            progress_request(&link->abandoning);
        return link != NULL;
    case PEER_ACTION_KILL:
        return order_kill(stream, rank);
    default:
        return false;
    }
}

bool stream_is_lost(const struct transport *transport, gaspi_rank_t rank)
{
    const struct stream *stream = transport->instance;
    const struct link *link = link_find(stream, rank);
    return link && link->state == LINK_LOST;
}

bool stream_is_pending(struct lane *lane, gaspi_rank_t rank)
{
    return stream_lane_is_pending(stream_lane_of(lane), rank);
}
