#include "transports/stream/stream_lane.h"

#include <stdlib.h>

#include "transports/stream/batch.h"
#include "transports/stream/command_frames.h"

/* A request that has a completion. */
struct tracked_request {
    struct list_node node;
    struct link_position position;
    struct completion *completion;
};

bool stream_lane_open(struct stream *stream, const struct lane *initial)
{
    struct stream_lane *lane = aligned_alloc(CACHE_LINE, round_up(sizeof *lane, CACHE_LINE));
    if (lane)
        *lane = (struct stream_lane){
            .lane = *initial, .stream = stream, .lock = PTHREAD_MUTEX_INITIALIZER};
    stream->lanes[initial->queue] = lane;
    return lane != NULL;
}

static struct outstanding *outstanding_on(const struct stream_lane *lane, struct link *link)
{
    return &link->outstanding[lane->lane.queue];
}

static void release_oldest(struct stream_lane *lane, struct outstanding *outstanding,
                           gaspi_return_t status)
{
    struct tracked_request *oldest =
        LIST_ITEM(list_take(&outstanding->tracked), struct tracked_request, node);
    lane->tracked_count--;
    completion_release(oldest->completion, status);
    free(oldest);
}

void stream_lane_close(struct stream_lane *lane)
{
    for (struct link *link = lane ? lane->active : NULL; link;
         link = outstanding_on(lane, link)->next)
        while (outstanding_on(lane, link)->tracked.first)
            release_oldest(lane, outstanding_on(lane, link), GASPI_ERR_NOINIT);
    free(lane);
}

/* `covered` is 0, or the bytes whose confirmation will do in place of the reply. */
static bool add_remote_flush(struct link *link, uint64_t covered)
{
    return link_add_read(link, &(struct frame){.type = FRAME_READ, .offset = covered},
                         (struct pending_read){.covered = covered});
}

/* Whether the request is complete only once the peer has replied to a read. */
static bool needs_reply(const struct stream *stream, const struct request *request)
{
    return request_reads(request) || !stream->kind->crosses_network ||
           (request->completion && request->completion->level == COMPLETE_VISIBLE);
}

static bool add_writes(struct link *link, const struct request *request)
{
    for (unsigned i = 0; i < larger(request->count, 1); i++) {
        const struct transfer *transfer = request->count ? &request->transfers[i] : NULL;
        struct frame frame = frame_for_write(request, i);
        if (transfer ? !link_add_data(link, &frame, transfer->local, transfer->local_offset)
                     : !outbox_copy(&link->outbox, &frame, sizeof frame))
            return false;
    }
    return true;
}

static bool add_reads(struct link *link, const struct request *request)
{
    for (unsigned i = 0; i < request->count; i++) {
        const struct transfer *transfer = &request->transfers[i];
        struct frame frame = frame_for(FRAME_READ, transfer);
        struct pending_read read = {.destination = transfer->local->data + transfer->local_offset,
                                    .size = frame.size,
                                    .region = transfer->local};
        if (request->notified_region && i + 1 == request->count) {
            read.notifications = request->notified_region->notifications;
            read.id = request->id;
        }
        if (!link_add_read(link, &frame, read))
            return false;
    }
    if (!request->notified_remote)
        return true;
    const struct descriptor *counted = &request->notified_remote->descriptor;
    struct command count = command_for_count(GASPIX_READ, counted->id, counted->generation,
                                             request->id, request->value);
    return link_add_command(link, &count);
}

static bool add_frames(struct link *link, const struct request *request)
{
    bool is_added = request->opcode == OPCODE_COMMAND ? link_add_command(link, request->command)
                    : request->opcode == OPCODE_READ
                        ? add_reads(link, request)
                        : request_is_marker(request) || add_writes(link, request);
    if (!is_added)
        return false;
    if (!request_reads(request))
        return !needs_reply(link->stream, request) || add_remote_flush(link, 0);
    link->last_data_read = link->reads_posted;
    return true;
}

/* All of the request, or none. */
static bool add_request(struct link *link, const struct request *request)
{
    struct outbox_mark mark = outbox_mark(&link->outbox);
    struct list_node *last_read = list_last(&link->reads);
    if (add_frames(link, request))
        return true;
    outbox_revert(&link->outbox, &mark);
    link->reads_posted -= link_forget_reads(link, last_read);
    return false;
}

static void note_posted(struct stream_lane *lane, struct link *link, bool needs_reply)
{
    struct outstanding *outstanding = outstanding_on(lane, link);
    outstanding->posted.sent = link->requests_end = link->outbox.added;
    if (needs_reply)
        outstanding->posted.reads = link->reads_posted;
    outstanding->ends_unconfirmed = !needs_reply;
    /* The library follows each of its own writes with a message, which is all the order it needs.
     */
    outstanding->has_unflushed_writes |= !needs_reply && lane->lane.queue != LIBRARY_QUEUE;
    if (outstanding->is_listed)
        return;
    if (!lane->active)
        lane_set_busy(&lane->lane);
    outstanding->is_listed = true;
    outstanding->next = lane->active;
    lane->active = link;
}

static void push_up_to(struct link *link, const struct link_position *position)
{
    if (link->outbox.sent >= position->sent)
        return;
    pthread_mutex_lock(&link->lock);
    link_push(link);
    pthread_mutex_unlock(&link->lock);
}

/* Whether it is a marker that adds no frame, and only waits for the lane's earlier requests. */
static bool only_waits(struct stream_lane *lane, struct link *link, const struct request *request)
{
    return request->completion && request_is_marker(request) &&
           (link->state == LINK_LOST || request->completion->level != COMPLETE_VISIBLE ||
            !outstanding_on(lane, link)->ends_unconfirmed);
}

/* Across a network a message follows the writes on the socket, and takes them along. */
static bool is_in_order(struct stream_lane *lane, struct link *link,
                        const struct completion *completion)
{
    return completion->level == COMPLETE_ORDERED && lane->stream->kind->crosses_network &&
           link->reads_completed >= outstanding_on(lane, link)->posted.reads;
}

/* With both locks. Returns whether the request is under way, or else sets the status. */
static bool post_locked(struct stream_lane *lane, struct link *link, const struct request *request,
                        gaspi_return_t *status)
{
    if (only_waits(lane, link, request))
        return outstanding_on(lane, link)->is_listed &&
               !is_in_order(lane, link, request->completion);
    if (link->state == LINK_LOST) {
        if (peer_entry_drop_request(&link->entry, request_reads(request), NULL))
            *lane->lane.has_lost_request = true;
        return false;
    }
    if (!add_request(link, request)) {
        *status = GASPI_ERR_MEMALLOC;
        return false;
    }
    note_posted(lane, link, needs_reply(lane->stream, request));
    batch_submit(link, request);
    return true;
}

gaspi_return_t stream_lane_post(struct stream_lane *lane, const struct request *request)
{
    struct link *link = link_to(lane->stream, request->rank);
    struct tracked_request *tracked = link && request->completion ? malloc(sizeof *tracked) : NULL;
    if (!link || (request->completion && !tracked))
        return GASPI_ERR_MEMALLOC;
    gaspi_return_t status = GASPI_SUCCESS;
    pthread_mutex_lock(&lane->lock);
    pthread_mutex_lock(&link->lock);
    if (post_locked(lane, link, request, &status) && tracked) {
        struct outstanding *outstanding = outstanding_on(lane, link);
        *tracked = (struct tracked_request){.position = outstanding->posted,
                                            .completion = request->completion};
        completion_hold(request->completion);
        list_append(&outstanding->tracked, &tracked->node);
        lane->tracked_count++;
        tracked = NULL;
    }
    pthread_mutex_unlock(&link->lock);
    pthread_mutex_unlock(&lane->lock);
    free(tracked);
    return status;
}

/* Another lane's lock comes before that of REMOTE_FLUSH_LANE. */
static void note_unflushed(struct link *link, uint64_t end)
{
    struct stream *stream = link->stream;
    struct stream_lane *flushing = stream->lanes[REMOTE_FLUSH_LANE];
    pthread_mutex_lock(&flushing->lock);
    link->unflushed_end = larger(link->unflushed_end, end);
    if (!link->is_unflushed) {
        link->is_unflushed = true;
        link->next_unflushed = stream->unflushed;
        stream->unflushed = link;
    }
    pthread_mutex_unlock(&flushing->lock);
}

/* Returns whether the link has got that far. Its writes up to there then count as complete. */
static bool complete_up_to(struct link *link, const struct outstanding *outstanding,
                           const struct link_position *position)
{
    bool has_reached = link_has_reached(link, position);
    if (has_reached && outstanding->has_unflushed_writes)
        note_unflushed(link, position->sent);
    return has_reached;
}

static void release_tracked(struct stream_lane *lane, struct link *link)
{
    struct outstanding *outstanding = outstanding_on(lane, link);
    for (const struct tracked_request *oldest;
         (oldest = LIST_ITEM(outstanding->tracked.first, struct tracked_request, node));
         release_oldest(lane, outstanding, GASPI_SUCCESS)) {
        push_up_to(link, &oldest->position);
        if (!complete_up_to(link, outstanding, &oldest->position))
            return;
    }
}

static void progress_locked(struct stream_lane *lane)
{
    bool is_flushed = true;
    for (struct link **next = &lane->active; *next && (is_flushed || lane->tracked_count);) {
        struct link *link = *next;
        struct outstanding *outstanding = outstanding_on(lane, link);
        release_tracked(lane, link);
        if (lane->lane.queue == REMOTE_FLUSH_LANE) /* the send that it waits for may have failed */
            push_up_to(link, &outstanding->posted);
        if (!outstanding->tracked.first &&
            complete_up_to(link, outstanding, &outstanding->posted)) {
            outstanding->has_unflushed_writes = outstanding->is_listed = false;
            *next = outstanding->next;
            continue;
        }
        if (lane->flush && complete_up_to(link, outstanding, &outstanding->flushed))
            release_tracked(lane, link); /* the link may have moved on, and a flush comes last */
        else if (lane->flush)
            is_flushed = false;
        next = &outstanding->next;
    }
    /* Several threads may wait for the remote flush. */
    bool must_wake = is_flushed && lane->flush && lane->lane.queue == REMOTE_FLUSH_LANE;
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    if (must_wake)
        futex_event_signal(lane->lane.wakeup);
    if (!lane->active)
        lane_set_idle(&lane->lane);
}

void stream_lane_progress(struct stream_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    progress_locked(lane);
    pthread_mutex_unlock(&lane->lock);
}

void stream_lane_flush(struct stream_lane *lane, struct completion *completion)
{
    batches_end_bursts(lane->stream);
    pthread_mutex_lock(&lane->lock);
    for (struct link *link = lane->active; link; link = outstanding_on(lane, link)->next) {
        struct outstanding *outstanding = outstanding_on(lane, link);
        outstanding->flushed = outstanding->posted;
        push_up_to(link, &outstanding->posted);
    }
    completion_hold_once(&lane->flush, completion);
    progress_locked(lane);
    pthread_mutex_unlock(&lane->lock);
}

/* With the lock of REMOTE_FLUSH_LANE. False without memory. */
static bool flush_link(struct stream_lane *flushing, struct link *link, bool awaits_send)
{
    pthread_mutex_lock(&link->lock);
    bool is_needed = link->state != LINK_LOST && link->confirmed < link->unflushed_end;
    bool is_added = is_needed && add_remote_flush(link, link->unflushed_end);
    if (is_added) {
        note_posted(flushing, link, true);
        outstanding_on(flushing, link)->flushed = outstanding_on(flushing, link)->posted;
        if (!awaits_send)
            link_push(link);
    }
    pthread_mutex_unlock(&link->lock);
    return is_added || !is_needed;
}

gaspi_return_t stream_flush_remote(struct stream *stream, const struct request *request)
{
    /* A thread that has taken a link off this stack holds the completion already. */
    if (!stream->unflushed)
        return GASPI_SUCCESS;
    struct stream_lane *flushing = stream->lanes[REMOTE_FLUSH_LANE];
    struct link *spared = NULL;
    bool has_memory = true;
    pthread_mutex_lock(&flushing->lock);
    completion_hold_once(&flushing->flush, request->completion);
    struct link *link = stream->unflushed;
    for (struct link *next; link; link = next) {
        enum flush_scope scope = link->entry.rank == request->rank ? request->scope : FLUSH_ALL;
        next = link->next_unflushed;
        if (scope == FLUSH_ALL_BUT_RANK)
            spared = link;
        else if ((has_memory = flush_link(flushing, link, scope == FLUSH_ALL_WITH_SEND)))
            link->is_unflushed = false;
        else
            break;
    }
    if (spared)
        spared->next_unflushed = link;
    stream->unflushed = spared ? spared : link;
    pthread_mutex_unlock(&flushing->lock);
    return has_memory ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

bool stream_lane_is_pending(struct stream_lane *lane, gaspi_rank_t rank)
{
    struct link *link = link_find(lane->stream, rank);
    if (!link)
        return false;
    pthread_mutex_lock(&lane->lock);
    const struct outstanding *outstanding = outstanding_on(lane, link);
    bool is_pending = outstanding->tracked.first || !link_has_reached(link, &outstanding->posted);
    pthread_mutex_unlock(&lane->lock);
    return is_pending;
}
