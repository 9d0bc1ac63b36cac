#include "transports/stream/receive.h"

#include <errno.h>
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/seam/command_target.h"
#include "lib/util/remote_access.h"
#include "transports/stream/command_frames.h"
#include "transports/stream/link_lifecycle.h"

/* A large payload is worth a call of its own, which saves copying it. */
enum { DIRECT_BYTES = 16 << 10, RECEIVE_LIMIT = 2 << 20 };
enum { FRAMES_BETWEEN_LARGE = 6 }; /* such as those that announce and confirm them */

/* `region` is NULL, and all is well, if the segment has been deleted. */
static bool find_range(const struct link *link, struct region **region)
{
    const struct frame *frame = &link->inbox.frame;
    *region =
        frame->size ? link->stream->host->find_region(frame->segment, frame->generation) : NULL;
    return frame_fits(frame, *region, link->stream->host->config);
}

static enum parse_result begin_write(struct link *link)
{
    struct inbox *inbox = &link->inbox;
    struct region *region;
    if (!find_range(link, &region))
        return BAD_FRAME;
    if (UNLIKELY(sanitizer == SANITIZER_THREAD) && region && inbox->frame.value)
        notifications_log_arrival(region->notifications, inbox->frame.offset, inbox->frame.size);
    inbox->region = region;
    inbox->destination = region ? region->data + inbox->frame.offset : NULL;
    return PARSE_OK;
}

static enum parse_result serve_read(struct link *link)
{
    struct region *region;
    if (!find_range(link, &region))
        return BAD_FRAME;
    const struct frame *read = &link->inbox.frame;
    struct frame reply = {.type = FRAME_REPLY, .size = region ? read->size : 0};
    link->inbox.missing = 0;
    bool is_added;
    unsigned pauses = 0;
    do {
        pthread_mutex_lock(&link->lock);
        struct outbox_mark mark = outbox_mark(&link->outbox);
        bool is_needed = read->size || !read->offset || read->offset > link->told;
        link->inbox.has_replied |= is_needed;
        is_added = !is_needed || link_add_data(link, &reply, region, read->offset);
        if (!is_added) {
            outbox_revert(&link->outbox, &mark);
            link_push(link); /* what leaves frees memory */
        }
        pthread_mutex_unlock(&link->lock);
    } while (!is_added && await_memory(&pauses, "the reply to a read"));
    return is_added ? PARSE_OK : NO_MEMORY;
}

/* For a payload that is used as a whole: from the buffer if it is all there, and else assembled. */
static enum parse_result begin_whole(struct inbox *inbox, size_t available)
{
    if (inbox->frame.size > MESSAGE_MAX)
        return BAD_FRAME;
    if (inbox->frame.size <= available)
        return PARSE_OK;
    inbox->destination = inbox->message = malloc_retrying(inbox->frame.size, "a message");
    return inbox->message ? PARSE_OK : NO_MEMORY;
}

static enum parse_result begin_reply(struct link *link, size_t available)
{
    pthread_mutex_lock(&link->lock);
    struct pending_read *read = LIST_ITEM(link->reads.first, struct pending_read, node);
    pthread_mutex_unlock(&link->lock);
    uint32_t size = link->inbox.frame.size;
    link->inbox.commanding = read && read->command ? read : NULL;
    if (link->inbox.commanding)
        return begin_whole(&link->inbox, available);
    if (!read || (size && size != read->size))
        return BAD_FRAME;
    const struct region *region = link->inbox.region = read->region;
    if (!region || !region->notifications->is_closed)
        link->inbox.destination = read->destination;
    return PARSE_OK;
}

static enum parse_result begin_frame(struct link *link, size_t available)
{
    struct inbox *inbox = &link->inbox;
    inbox->missing = inbox->frame.size;
    inbox->is_large = inbox->frame.size >= 4 * DIRECT_BYTES && inbox->frame.type != FRAME_READ;
    inbox->large_expected = inbox->is_large ? FRAMES_BETWEEN_LARGE
                                            : inbox->large_expected - (inbox->large_expected > 0);
    inbox->destination = NULL;
    switch (inbox->frame.type) {
    case FRAME_WRITE:
        return begin_write(link);
    case FRAME_READ:
        return serve_read(link);
    case FRAME_REPLY:
        return begin_reply(link, available);
    case FRAME_MESSAGE:
    case FRAME_FILE:
    case FRAME_COMMAND:
        return begin_whole(inbox, available);
    case FRAME_GOODBYE:
        return PEER_HAS_LEFT;
    case FRAME_PARK:
        inbox->frame_bytes = 0;
        return available || inbox->frame.size ? BAD_FRAME : PEER_PARKS;
    default:
        return BAD_FRAME;
    }
}

static void push_replies(struct link *link)
{
    if (!link->inbox.has_replied)
        return;
    link->inbox.has_replied = false;
    pthread_mutex_lock(&link->lock);
    link_push(link);
    pthread_mutex_unlock(&link->lock);
}

/* A message whose file was dropped on the way is dropped too. */
static void deliver(struct link *link, const char *message)
{
    const struct stream_kind *kind = link->stream->kind;
    struct inbox *inbox = &link->inbox;
    const struct frame *frame = &inbox->frame;
    inbox->has_completed_read |= link_confirm(link, frame->offset);
    /* The message may end a collective, whose remote flush must not depend on this rank after that.
     */
    push_replies(link);
    inbox->messages++;
    if (kind->catch_up)
        kind->catch_up(link, false);
    int file = -1;
    if (frame->type == FRAME_FILE) {
        if ((file = inbox->files[0]) < 0)
            return;
        inbox->files[0] = inbox->files[1];
        inbox->files[1] = -1;
    }
    if (!frame->is_for_transport || !kind->deliver) {
        link->stream->host->deliver(link->entry.rank, message, frame->size, file);
        return;
    }
    kind->deliver(link, message, frame->size, file);
    fd_close(&file);
}

static enum parse_result postpone(struct inbox *inbox, const void *bytes, size_t size)
{
    return !size || buffer_add(&inbox->postponed, bytes, size, "an accumulate") ? POSTPONED
                                                                                : NO_MEMORY;
}

static enum parse_result serve_command(struct link *link, const char *payload)
{
    struct inbox *inbox = &link->inbox;
    enum parse_result result = link_serve_command(link, payload, inbox->frame.size);
    if (result == POSTPONED)
        result = postpone(inbox, &inbox->frame, sizeof inbox->frame);
    return result == POSTPONED ? postpone(inbox, payload, inbox->frame.size) : result;
}

/* `payload` is in the buffer, if all of it came at once. */
static enum parse_result end_frame(struct link *link, const char *payload)
{
    const struct transport_host *host = link->stream->host;
    struct inbox *inbox = &link->inbox;
    const struct frame *frame = &inbox->frame;
    const char *message = inbox->message ? inbox->message : payload;
    const struct region *region = inbox->region;
    enum parse_result result = PARSE_OK;
    inbox->frame_bytes = 0;
    inbox->region = NULL;
    if (frame->type == FRAME_WRITE && frame->value) {
        if (!region || frame->notified_segment != frame->segment ||
            frame->notified_generation != frame->generation || region->notifications->is_closed)
            region = host->find_region(frame->notified_segment, frame->notified_generation);
        if (region)
            notification_update(region->notifications, frame->id, frame->value, frame->adds);
    } else if (frame->type == FRAME_COMMAND) {
        result = serve_command(link, message);
    } else if (frame->type == FRAME_REPLY && inbox->commanding) {
        result = link_take_reply(link, inbox->commanding, message, frame->size);
    } else if (frame->type == FRAME_REPLY) {
        link_complete_read(link);
        inbox->has_completed_read = true;
    } else if (frame->type == FRAME_MESSAGE || frame->type == FRAME_FILE) {
        deliver(link, message);
    }
    if (inbox->message) {
        free(inbox->message);
        inbox->message = NULL;
    }
    return result;
}

static enum parse_result advance(struct link *link, const char *payload, size_t size)
{
    struct inbox *inbox = &link->inbox;
    inbox->missing -= size;
    if (inbox->destination)
        inbox->destination += size;
    return inbox->missing ? PARSE_OK : end_frame(link, payload);
}

static enum parse_result parse(struct link *link, const char *bytes, size_t size)
{
    struct inbox *inbox = &link->inbox;
    while (size) {
        if (inbox->frame_bytes < sizeof inbox->frame) {
            size_t part = smaller(size, sizeof inbox->frame - inbox->frame_bytes);
            memcpy((char *)&inbox->frame + inbox->frame_bytes, bytes, part);
            inbox->frame_bytes += part;
            bytes += part;
            size -= part;
            if (inbox->frame_bytes < sizeof inbox->frame)
                break;
            enum parse_result result = begin_frame(link, size);
            if (result != PARSE_OK)
                return result;
        }
        size_t part = smaller(size, inbox->missing);
        remote_access_begin();
        if (inbox->destination)
            copy_bytes(inbox->destination, bytes, part);
        remote_access_end();
        enum parse_result result = advance(link, bytes, part);
        if (result != PARSE_OK)
            return result == POSTPONED ? postpone(inbox, bytes + part, size - part) : result;
        bytes += part;
        size -= part;
    }
    return PARSE_OK;
}

static void end_connection(struct link *link, enum parse_result result)
{
    if (result == PEER_HAS_LEFT)
        link_lose(link, REPORT_LEFT, NULL);
    else if (result == PEER_PARKS)
        link_break(link, END_PARKED);
    else
        link_lose(link, REPORT_SEVERED,
                  result == NO_MEMORY
                      ? "there was no memory here for its request; free some memory"
                      : "it sent an invalid request; all ranks need the same gaspi_config_t and "
                        "version of Farside");
}

static void set_paused(struct link *link, bool is_paused)
{
    pthread_mutex_lock(&link->lock);
    link->is_paused = is_paused;
    link_update_watch(link);
    pthread_mutex_unlock(&link->lock);
    if (is_paused)
        progress_schedule(&link->resuming, POSTPONEMENT);
}

/* All that has been received has been through the parser. */
static void conclude(struct link *link, enum parse_result result)
{
    if (LIKELY(result == PARSE_OK)) /* pairs with the load in link_add_message */
        atomic_store_explicit(&link->inbox.applied, link->inbox.received, memory_order_release);
    else if (result == POSTPONED)
        set_paused(link, true);
    else
        end_connection(link, result);
}

/* The kernel ends a read with the bytes that carry a descriptor, so there is at most one. */
static ssize_t receive_with_file(struct link *link, void *bytes, size_t size)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t received = recvmsg(link->socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int))) {
        int file;
        memcpy(&file, CMSG_DATA(header), sizeof file);
        int *place = &link->inbox.files[link->inbox.files[0] >= 0];
        fd_close(place);
        *place = fd_above_stdio(file);
    }
    return received;
}

/* Returns the number of bytes, counting the end of the connection as one. */
static size_t receive_once(struct link *link, bool *has_more)
{
    struct inbox *inbox = &link->inbox;
    char *buffer = link->stream->buffer;
    if (UNLIKELY(inbox->region && inbox->region->notifications->is_closed))
        inbox->destination = NULL;
    bool is_direct = inbox->frame_bytes == sizeof inbox->frame && inbox->destination &&
                     inbox->missing >= DIRECT_BYTES;
    /* One large frame is likely to follow another, and little of it should pass the buffer. */
    size_t wanted = is_direct               ? smaller(inbox->missing, RECEIVE_LIMIT)
                    : inbox->large_expected ? DIRECT_BYTES
                                            : RECEIVE_BUFFER;
    remote_access_begin();
    char *place = is_direct ? inbox->destination : buffer;
    ssize_t size = link->stream->kind->crosses_network ? recv(link->socket, place, wanted, 0)
                                                       : receive_with_file(link, place, wanted);
    remote_access_end();
    *has_more = size == (ssize_t)wanted;
    if (size < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM || errno == ENOBUFS))
        return 0;
    if (size < 0 && errno == EFAULT) {
        link_lose(link, REPORT_SEVERED, cause_bad_memory);
        return 1;
    }
    if (size <= 0) {
        link_break(link, size == 0 ? END_CLOSED : END_RESET);
        return 1;
    }
    inbox->received += (size_t)size;
    conclude(link,
             is_direct ? advance(link, buffer, (size_t)size) : parse(link, buffer, (size_t)size));
    return (size_t)size;
}

static void act_on_received(struct link *link)
{
    push_replies(link);
    if (link->inbox.has_completed_read)
        stream_wake_waiters(link->stream);
    link->inbox.has_completed_read = false;
}

bool link_receive(struct link *link)
{
    size_t received = 0;
    for (bool has_more = true; has_more && received < RECEIVE_LIMIT && link->state == LINK_OPEN &&
                               !link->inbox.postponed.size;)
        received += receive_once(link, &has_more);
    act_on_received(link);
    return received != 0;
}

void link_resume_receiving(struct progress_task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, resuming);
    /* The holder of either lock may be in a signal handler that waits for this thread. */
    if (link_lock_is_stuck(link) || pthread_mutex_trylock(&link->stream->receive_lock) != 0) {
        progress_schedule(task, POSTPONEMENT / 50);
        return;
    }
    struct buffer postponed = link->inbox.postponed;
    link->inbox.postponed = (struct buffer){0};
    if (link->state != LINK_LOST) {
        set_paused(link, false);
        conclude(link, parse(link, postponed.bytes, postponed.size));
        act_on_received(link);
    }
    pthread_mutex_unlock(&link->stream->receive_lock);
    buffer_free(&postponed);
}
