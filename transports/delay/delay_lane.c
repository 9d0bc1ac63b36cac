#include "transports/delay/delay_lane.h"

#include "common/cancel.h"
#include "lib/util/remote_access.h"
#include "transports/stream/stream.h"

#define POLL_INTERVAL (200 * MICROSECOND)
#define SLOW_POLL_INTERVAL (2 * MILLISECOND) /* while all requests are with the inner transport */

enum { COPIED_MAX = 64 << 10, NO_RANK = -1 };

struct held_request {
    struct list_node node;
    struct request request; /* for the inner transport */
    struct completion *outer, inner;
    uint64_t serial, due;
    bool is_waiting;
    bool is_buffered;          /* it has a copy, and a flush has let it count as complete */
    struct request_note *note; /* NULL without an observer */
    bool is_observed_complete;
    struct remote_segment *notified;    /* the outer one */
    struct remote_segment *commanded;   /* likewise */
    const struct region *copied_region; /* NULL without a copy */
    struct region buffer;               /* the copy of its source */
    struct remote_segment **remotes;    /* the outer ones, by transfer */
    struct transfer transfers[]; /* then `remotes`, then the bytes of a buffer or a message */
};

/* Forwarding a write can send a message, which must not wait for the write's lane. */
static THREAD_LOCAL bool is_forwarding;

static struct wrapper *wrapper_of(const struct delay_lane *lane)
{
    return lane->outer.transport->instance;
}

static const struct delay_observer *observer_of(const struct delay_lane *lane)
{
    return wrapper_of(lane)->options.observer;
}

/* Whether a flush or a completion waits for the request, or has done so. */
static bool is_needed(const struct delay_lane *lane, const struct held_request *held)
{
    return held->serial <= larger(lane->flush_serial, lane->peers[held->request.rank].needed);
}

static bool is_control(const struct delay_lane *lane)
{
    return lane->outer.queue == CONTROL_LANE;
}

struct delay_lane *delay_lane_open(struct wrapper *wrapper, const struct lane *initial)
{
    const struct transport_host *host = &wrapper->host;
    struct delay_lane *lane = calloc(1, sizeof *lane + host->rank_count * sizeof *lane->peers);
    if (lane) {
        lane->outer = *initial;
        lane->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        lane->random =
            (wrapper->options.seed * host->rank_count + host->rank) * DELAY_LANES + initial->queue;
    }
    return lane;
}

/* A linear congruential generator, whose high bits are the good ones. */
static uint32_t draw(struct delay_lane *lane, uint32_t limit)
{
    lane->random = lane->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(lane->random >> 33) % limit;
}

static uint64_t draw_delay(struct delay_lane *lane)
{
    uint32_t choice = draw(lane, 64);
    return choice < 48 ? 0 : 1 + draw(lane, choice < 63 ? 100 * MICROSECOND : 3 * MILLISECOND);
}

static struct remote_segment *retain(struct remote_segment *outer)
{
    struct wrapped_remote *remote = CONTAINER_OF(outer, struct wrapped_remote, outer);
    remote->references++;
    return remote->inner;
}

static struct held_request *copy_transfers(const struct request *request, bool has_copy)
{
    size_t each = sizeof(struct transfer) + sizeof(struct remote_segment *);
    struct held_request *held =
        calloc(1, sizeof *held + request->count * each + (has_copy ? request->transfers->size : 0));
    struct command *command = held && request->command ? command_keep(request->command) : NULL;
    if (!held || (request->command && !command)) {
        free(held);
        return NULL;
    }
    held->request = *request;
    if ((held->request.command = command)) {
        held->commanded = command->remote;
        command->remote = retain(held->commanded);
    }
    held->request.transfers = held->transfers;
    held->request.completion = &held->inner;
    held->remotes = (struct remote_segment **)(held->transfers + request->count);
    for (unsigned i = 0; i < request->count; i++) {
        held->transfers[i] = request->transfers[i];
        held->remotes[i] = request->transfers[i].remote;
        held->transfers[i].remote = retain(held->remotes[i]);
    }
    if ((held->notified = request->notified_remote))
        held->request.notified_remote = retain(held->notified);
    if (has_copy) {
        struct transfer *transfer = held->transfers;
        held->copied_region = transfer->local;
        held->buffer.data = memcpy(held->remotes + 1,
                                   transfer->local->data + transfer->local_offset, transfer->size);
        transfer->local = &held->buffer;
        transfer->local_offset = 0;
    }
    return held;
}

static struct held_request *copy_message(const struct request *request)
{
    size_t size = request->head_size + request->body_size;
    struct held_request *held = calloc(1, sizeof *held + size);
    if (!held)
        return NULL;
    char *body = mempcpy(held->transfers, request->head, request->head_size);
    if (request->body_size)
        memcpy(body, request->body, request->body_size);
    held->request = (struct request){.opcode = OPCODE_SEND,
                                     .rank = request->rank,
                                     .completion = request->completion,
                                     .head = held->transfers,
                                     .head_size = size};
    return held;
}

static void finish(const struct delay_lane *lane, struct held_request *held, gaspi_return_t status)
{
    if (held->note)
        observer_of(lane)->destroy(held->note);
    for (unsigned i = 0; held->remotes && i < held->request.count; i++)
        wrapped_remote_release(held->remotes[i]);
    if (held->notified)
        wrapped_remote_release(held->notified);
    if (held->commanded) {
        wrapped_remote_release(held->commanded);
        free((void *)held->request.command);
    }
    if (held->outer)
        completion_release(held->outer, status);
    free(held);
}

void delay_lane_close(struct delay_lane *lane)
{
    while (lane->held.first)
        finish(lane, LIST_ITEM(list_take(&lane->held), struct held_request, node),
               GASPI_ERR_NOINIT);
    free(lane);
}

static gaspi_return_t post_inner(struct delay_lane *lane, const struct request *request,
                                 struct request_note *note)
{
    const struct delay_observer *observer = observer_of(lane);
    bool was_forwarding = is_forwarding;
    is_forwarding = true;
    if (note)
        observer->before_forward(note);
    else if (observer && request->opcode == OPCODE_SEND)
        observer->before_send(request->rank);
    remote_access_begin(); /* shm copies here, in the place of a NIC */
    gaspi_return_t status = lane->inner->transport->post(lane->inner, request);
    remote_access_end();
    if (note)
        observer->after_forward(note);
    is_forwarding = was_forwarding;
    return status;
}

/* Forwards what is due, and for `hurried` all messages and all that a flush has covered. False if
 * the inner transport lacks memory. */
static bool forward(struct delay_lane *lane, int hurried)
{
    uint64_t now = clock_now();
    LIST_FOR_EACH (held, &lane->held, struct held_request, node) {
        gaspi_rank_t rank = held->request.rank;
        bool is_due = held->due == DELAY_UNTIL_NEEDED ? is_needed(lane, held) : held->due <= now;
        bool is_hurried =
            rank == hurried && (is_control(lane) || held->serial <= lane->flush_serial);
        if (!held->is_waiting || !(is_due || is_hurried))
            continue;
        /* A write that is complete already must not fail a later wait. */
        bool is_dropped = held->is_buffered && stream_is_lost(lane->inner->transport, rank);
        if (!is_dropped && post_inner(lane, &held->request, held->note) != GASPI_SUCCESS)
            return false;
        held->is_waiting = false;
        lane->peers[rank].waiting--;
        wrapper_of(lane)->buffered[rank] -= held->is_buffered;
    }
    return true;
}

/* Requests to one peer complete in order. One that is observed stays until the program has asked
 * for it, which keeps the lane busy. True if any has been released. */
static bool release_completed(struct delay_lane *lane)
{
    bool has_released = false;
    bool is_flushed = true;
    uint64_t pass = ++lane->passes;
    for (struct list_node *previous = NULL, *node = lane->held.first, *next; node; node = next) {
        struct held_request *held = LIST_ITEM(node, struct held_request, node);
        struct peer_order *peer = &lane->peers[held->request.rank];
        next = node->next;
        bool is_done =
            !held->is_waiting && completion_is_done(&held->inner) && peer->blocked_pass != pass;
        if (held->note && !held->is_observed_complete && is_needed(lane, held) &&
            (is_done || held->is_buffered)) {
            held->is_observed_complete = true;
            observer_of(lane)->complete(held->note);
        }
        if (!is_done) {
            peer->blocked_pass = pass;
            is_flushed &= held->is_buffered || held->serial > lane->flush_serial;
        }
        if (is_done && (!held->note || held->is_observed_complete)) {
            list_remove(&lane->held, previous, node);
            finish(lane, held, GASPI_SUCCESS);
            has_released = true;
        } else {
            previous = node;
        }
    }
    has_released |= is_flushed && lane->flush;
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    if (!lane->held.first && !is_control(lane))
        lane_set_idle(&lane->outer);
    return has_released;
}

static void progress_locked(struct delay_lane *lane)
{
    const struct wrapper *wrapper = wrapper_of(lane);
    int cancel_state = cancel_disable();
    forward(lane, NO_RANK);
    if (!is_control(lane))
        lane->inner->transport->progress(lane->inner, PROGRESS_COMPLETIONS);
    bool has_released = release_completed(lane);
    if (has_released)
        futex_event_signal(wrapper->host.wakeup);
    if (has_released && (wrapper->outer->capabilities & CAN_WAKE_WAITERS)) {
        futex_event_signal(lane->outer.wakeup);
        wrapper->host.note_progress();
    }
    cancel_restore(cancel_state);
}

/* A write that is complete must take effect before any later request to its peer. */
static bool forward_buffered(struct wrapper *wrapper, const struct delay_lane *own,
                             gaspi_rank_t rank)
{
    bool has_memory = true;
    for (unsigned queue = 0; queue < LANE_COUNT && wrapper->buffered[rank] && !is_forwarding;
         queue++) {
        struct delay_lane *lane = wrapper->lanes[queue];
        if (!lane)
            continue;
        pthread_mutex_lock(&lane->lock);
        if (lane != own)
            has_memory &= forward(lane, rank);
        pthread_mutex_unlock(&lane->lock);
    }
    return has_memory;
}

static bool may_copy(const struct delay_lane *lane, const struct request *request)
{
    return !(lane->outer.transport->capabilities & CAN_COMPLETE_VISIBLY) &&
           request->opcode == OPCODE_WRITE && !request->completion && request->count == 1 &&
           request->transfers->size <= COPIED_MAX &&
           !stream_is_lost(lane->inner->transport, request->rank);
}

/* NULL without memory. `delay` comes in as drawn. */
static struct held_request *hold(struct delay_lane *lane, const struct request *request,
                                 uint64_t *delay)
{
    if (request->opcode == OPCODE_SEND)
        return copy_message(request);
    const struct delay_observer *observer = observer_of(lane);
    struct request_note *note = NULL;
    if (observer && lane->outer.queue != LIBRARY_QUEUE &&
        !(note = observer->post(request, lane->outer.queue, delay)))
        return NULL;
    bool has_copy = *delay && may_copy(lane, request) && (note || draw(lane, 2));
    if (has_copy && !request->value &&
        !note) /* nobody waits for it, so it may as well be very late */
        *delay += MILLISECOND;
    struct held_request *held = copy_transfers(request, has_copy);
    if (held)
        held->note = note;
    else if (note)
        observer->destroy(note);
    return held;
}

static gaspi_return_t post_locked(struct delay_lane *lane, const struct request *request)
{
    struct wrapper *wrapper = wrapper_of(lane);
    struct peer_order *peer = &lane->peers[request->rank];
    bool is_message = request->opcode == OPCODE_SEND;
    bool is_read =
        request->opcode == OPCODE_READ ||
        (request->opcode == OPCODE_COMMAND && request->command->intent.action == GASPIX_READ);
    /* A read must follow the writes that are complete already. */
    bool is_hurried =
        is_message ? request->file != NULL : is_read && wrapper->buffered[request->rank];
    if (is_hurried && !forward(lane, request->rank))
        return GASPI_ERR_MEMALLOC;
    uint64_t delay = is_hurried || observer_of(lane) ? 0 : draw_delay(lane);
    if (is_message && !delay && !peer->waiting)
        return post_inner(lane, request, NULL);

    struct held_request *held = hold(lane, request, &delay);
    if (!held)
        return GASPI_ERR_MEMALLOC;
    uint64_t *last_due = &peer->due[is_read];
    if (!peer->waiting) /* a request that was hurried holds up no later one */
        peer->due[0] = peer->due[1] = 0;
    if (request->opcode == OPCODE_READ && !request->count) /* a flush that counts */
        *last_due = larger(*last_due, peer->due[0]);
    if (delay == DELAY_UNTIL_NEEDED)
        held->due = delay;
    else
        held->due = *last_due = larger(*last_due, clock_now() + delay);
    held->serial = ++wrapper->last_serial;
    if ((held->outer = request->completion)) {
        held->inner.level = held->outer->level;
        completion_hold(held->outer);
        peer->needed = held->serial;
    }
    held->is_waiting =
        delay || peer->waiting || post_inner(lane, &held->request, held->note) != GASPI_SUCCESS;
    peer->waiting += held->is_waiting;
    if (!lane->held.first || held->is_waiting)
        progress_schedule(&wrapper->timer, POLL_INTERVAL);
    list_append(&lane->held, &held->node);
    if (!is_message)
        lane_set_busy(&lane->outer);
    return GASPI_SUCCESS;
}

gaspi_return_t delay_lane_post(struct delay_lane *lane, const struct request *request)
{
    int cancel_state = cancel_disable();
    gaspi_return_t status = GASPI_ERR_MEMALLOC;
    if (forward_buffered(wrapper_of(lane), lane, request->rank)) {
        pthread_mutex_lock(&lane->lock);
        status = post_locked(lane, request);
        pthread_mutex_unlock(&lane->lock);
    }
    cancel_restore(cancel_state);
    return status;
}

void delay_lane_flush(struct delay_lane *lane, struct completion *completion)
{
    pthread_mutex_lock(&lane->lock);
    completion_hold_once(&lane->flush, completion);
    lane->flush_serial = wrapper_of(lane)->last_serial;
    LIST_FOR_EACH (held, &lane->held, struct held_request, node) {
        if (held->copied_region && held->is_waiting && !held->is_buffered &&
            !stream_is_lost(lane->inner->transport, held->request.rank)) {
            held->is_buffered = true;
            wrapper_of(lane)->buffered[held->request.rank]++;
        }
    }
    progress_locked(lane);
    pthread_mutex_unlock(&lane->lock);
}

void delay_lane_progress(struct delay_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    progress_locked(lane);
    pthread_mutex_unlock(&lane->lock);
}

/* A lock that is taken may belong to a thread that a signal handler has interrupted. */
void delay_lanes_progress(struct progress_task *timer)
{
    struct wrapper *wrapper = CONTAINER_OF(timer, struct wrapper, timer);
    bool has_held = false;
    for (unsigned queue = 0; queue < DELAY_LANES; queue++) {
        struct delay_lane *lane = wrapper->lanes[queue];
        if (!lane || pthread_mutex_trylock(&lane->lock) != 0) {
            has_held |= lane != NULL;
            continue;
        }
        progress_locked(lane);
        has_held |= lane->held.first != NULL;
        pthread_mutex_unlock(&lane->lock);
    }
    if (has_held)
        progress_schedule(timer, delay_lanes_survey(wrapper, NULL).has_waiting
                                     ? POLL_INTERVAL
                                     : SLOW_POLL_INTERVAL);
}

static void survey_request(const struct delay_lane *lane, const struct held_request *held,
                           struct holdings *holdings)
{
    const struct region *region = holdings->region;
    /* A read's notification may have told the program that it is complete. */
    bool has_notified = held->request.notified_region && !held->is_waiting;
    if (held->note && region && !is_needed(lane, held) && !has_notified)
        observer_of(lane)->outlive(held->note, region);
    /* The observer is still to look at the source. */
    holdings->uses_region |=
        held->note && region && !held->is_observed_complete && is_needed(lane, held) &&
        (held->copied_region == region || request_uses_region(&held->request, region));
    holdings->has_waiting |= held->is_waiting;
    if (held->is_buffered)
        holdings->oldest_buffered = smaller(holdings->oldest_buffered, held->serial);
    /* The inner transport knows which regions its own requests use. */
    if (held->is_waiting && held->request.opcode != OPCODE_SEND)
        holdings->uses_region |= request_uses_region(&held->request, holdings->region);
}

struct holdings delay_lanes_survey(struct wrapper *wrapper, const struct region *region)
{
    struct holdings holdings = {.region = region, .oldest_buffered = UINT64_MAX};
    for (unsigned queue = 0; queue < DELAY_LANES; queue++) {
        struct delay_lane *lane = wrapper->lanes[queue];
        if (!lane)
            continue;
        if (pthread_mutex_trylock(&lane->lock) != 0)
            return (struct holdings){.uses_region = true, .has_waiting = true};
        LIST_FOR_EACH (held, &lane->held, struct held_request, node)
            survey_request(lane, held, &holdings);
        pthread_mutex_unlock(&lane->lock);
    }
    return holdings;
}
