#include "transports/stream/link.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/log.h"
#include "lib/util/remote_access.h"

#define REWATCH_DELAY (20 * MILLISECOND)
#define STUCK_AFTER (20 * MILLISECOND)

void link_rewatch(struct progress_task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, rewatching);
    pthread_mutex_lock(&link->lock);
    link_update_watch(link);
    if (link->state == LINK_IDLE)
        link_push(link); /* a watched link does not stay parked */
    pthread_mutex_unlock(&link->lock);
}

static void free_read(struct pending_read *read)
{
    free(read->command);
    free(read);
}

unsigned link_forget_reads(struct link *link, struct list_node *last_kept)
{
    unsigned count = 0;
    for (struct list_node *node; (node = list_take_after(&link->reads, last_kept)); count++)
        free_read(LIST_ITEM(node, struct pending_read, node));
    return count;
}

bool link_lock_is_stuck(struct link *link)
{
    if (UNLIKELY(pthread_mutex_trylock(&link->lock) != 0)) {
        struct timespec limit = clock_timespec(clock_read(CLOCK_REALTIME) + STUCK_AFTER);
        if (pthread_mutex_timedlock(&link->lock, &limit) != 0)
            return true;
    }
    pthread_mutex_unlock(&link->lock);
    return false;
}

void link_update_watch(struct link *link)
{
    bool is_wanted = link->state == LINK_OPEN &&
                     (link->is_blocked || !(link->is_polled_directly || link->is_paused));
    if (!is_wanted && !link->is_in_epoll)
        return;
    int operation = !is_wanted ? EPOLL_CTL_DEL : link->is_in_epoll ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = (link->is_paused ? 0 : EPOLLIN) |
                                          (link->is_blocked ? EPOLLOUT : 0),
                                .data.u32 = link->entry.rank};
    if (epoll_ctl(link->stream->epoll, operation, link->socket, &event) == 0) {
        link->is_in_epoll = is_wanted;
        return;
    }
    if (!atomic_exchange(&link->stream->has_logged_shortage, true))
        log_line(
            "cannot watch the connection to rank %u, and keeps trying: %m; free some memory, or "
            "raise the sysctl fs.epoll.max_user_watches",
            link->entry.rank);
    progress_schedule(&link->rewatching, REWATCH_DELAY);
}

void link_poll_directly(struct link *link, bool is_polled_directly)
{
    pthread_mutex_lock(&link->lock);
    link->is_polled_directly = is_polled_directly;
    link_update_watch(link);
    pthread_mutex_unlock(&link->lock);
}

void link_set_blocked(struct link *link, bool is_blocked)
{
    if (link->is_blocked == is_blocked)
        return;
    link->is_blocked = is_blocked;
    link->stream->blocked_links += is_blocked ? 1 : UINT_MAX;
    link_update_watch(link);
}

static void send_now(struct link *link)
{
    int cancel_state = cancel_disable();
    bool may_send = !link->send_error && !link->is_parking;
    if (may_send && !outbox_send(&link->outbox, link->socket)) {
        /* The peer may have said goodbye first, so the receiving side judges what has happened. The
         * shutdown makes sure that it reaches the end of the stream. */
        link->send_error = errno;
        shutdown(link->socket, SHUT_RDWR);
    }
    cancel_restore(cancel_state);
    link_set_blocked(link, may_send && link->outbox.pieces.first && !link->send_error);
}

void link_push(struct link *link)
{
    if (LIKELY(link->state == LINK_OPEN) && !link->is_blocked) {
        send_now(link);
    } else if (link->state == LINK_IDLE) {
        link->state = LINK_CONNECTING;
        progress_request(&link->dialling);
    }
}

void link_resume_sending(struct link *link)
{
    pthread_mutex_lock(&link->lock);
    if (link->state == LINK_OPEN)
        send_now(link);
    pthread_mutex_unlock(&link->lock);
    stream_wake_waiters(link->stream);
}

bool link_add_data(struct link *link, const struct frame *frame, const struct region *region,
                   size_t offset)
{
    bool is_copied = frame->size <= COPY_LIMIT;
    char *room = outbox_extend(&link->outbox, sizeof *frame + (is_copied ? frame->size : 0));
    if (!room)
        return false;
    memcpy(room, frame, sizeof *frame);
    remote_access_begin();
    if (is_copied && frame->size)
        memcpy(room + sizeof *frame, region->data + offset, frame->size);
    remote_access_end();
    return is_copied || outbox_refer(&link->outbox, region->data + offset, frame->size, region,
                                     frame->type == FRAME_REPLY);
}

bool link_add_read(struct link *link, const struct frame *frame, struct pending_read read)
{
    struct pending_read *kept = malloc(sizeof *kept);
    if (!kept || (frame && !outbox_copy(&link->outbox, frame, sizeof *frame))) {
        free(kept);
        return false;
    }
    *kept = read;
    list_append(&link->reads, &kept->node);
    link->reads_posted++;
    return true;
}

static void note_message(struct link *link, const struct frame *frame)
{
    link->socket_messages++;
    link->told = frame->offset;
    link_push(link);
}

static bool add_large_message(struct link *link, const struct frame *frame,
                              const struct request *request)
{
    struct outbox_mark mark = outbox_mark(&link->outbox);
    char *room = outbox_extend(&link->outbox, sizeof *frame + request->head_size);
    if (!room ||
        !outbox_borrow(&link->outbox, request->body, request->body_size, request->completion)) {
        outbox_revert(&link->outbox, &mark);
        return false;
    }
    memcpy(mempcpy(room, frame, sizeof *frame), request->head, request->head_size);
    note_message(link, frame);
    outbox_end_borrowing(&link->outbox);
    return true;
}

bool link_add_message(struct link *link, const struct request *request, bool is_for_transport)
{
    struct frame frame = {.type = request->file ? FRAME_FILE : FRAME_MESSAGE,
                          .is_for_transport = is_for_transport,
                          .offset = link->inbox.applied,
                          .size = (uint32_t)(request->head_size + request->body_size)};
    if (request->body_size > COPY_LIMIT && !request->file)
        return add_large_message(link, &frame, request);
    size_t size = sizeof frame + frame.size;
    char *room = request->file || request->completion
                     ? outbox_add_apart(&link->outbox, size, request->file ? *request->file : -1,
                                        request->completion)
                     : outbox_extend(&link->outbox, size);
    if (!room)
        return false;
    if (request->file)
        *request->file = -1;
    room = mempcpy(mempcpy(room, &frame, sizeof frame), request->head, request->head_size);
    if (request->body_size)
        memcpy(room, request->body, request->body_size);
    note_message(link, &frame);
    return true;
}

/* With the link's lock. */
static bool complete_confirmed(struct link *link)
{
    unsigned count = 0;
    for (struct pending_read *read;
         (read = LIST_ITEM(link->reads.first, struct pending_read, node)) && read->covered &&
         read->covered <= link->confirmed;
         count++) {
        list_take(&link->reads);
        free(read);
    }
    if (count)
        link->reads_completed += count;
    return count != 0;
}

void link_complete_read(struct link *link)
{
    pthread_mutex_lock(&link->lock);
    struct pending_read *read = LIST_ITEM(link->reads.first, struct pending_read, node);
    pthread_mutex_unlock(&link->lock);
    /* The region is not deregistered while the read is listed. A closed one has taken no data. */
    if (read->notifications && !read->notifications->is_closed)
        notification_set(read->notifications, read->id, 1);
    pthread_mutex_lock(&link->lock);
    list_take(&link->reads);
    link->reads_completed++;
    complete_confirmed(link);
    pthread_mutex_unlock(&link->lock);
    free_read(read);
}

bool link_confirm(struct link *link, uint64_t bytes)
{
    if (bytes <= link->confirmed)
        return false;
    pthread_mutex_lock(&link->lock);
    link->confirmed = bytes;
    bool has_completed = complete_confirmed(link);
    pthread_mutex_unlock(&link->lock);
    return has_completed;
}

void stream_wake_waiters(struct stream *stream)
{
    for (unsigned queue = 0; queue < LANE_COUNT; queue++) {
        const struct stream_lane *lane = stream->lanes[queue];
        if (lane)
            futex_event_signal(lane->lane.wakeup);
    }
    futex_event_signal(stream->host->wakeup);
    stream->host->note_progress();
}
