#include "transports/verbs/rma/link_setup.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "transports/verbs/rma/lane.h"
#include "transports/verbs/rma/send_queue.h"

#define RETRY_PAUSE (100 * MILLISECOND)
#define DRAIN_INTERVAL MILLISECOND
enum { DRAIN_POLLS_MAX = 1000 };

enum link_message_kind {
    MESSAGE_LINK_REQUEST,
    MESSAGE_LINK_ACCEPT,
    MESSAGE_LINK_REFUSE,
    MESSAGE_LINK_CLOSE,
    MESSAGE_LINK_RECALL, /* asks for MESSAGE_LINK_CLOSE */
};

struct link_message {
    struct qp_address qp_address;
    uint16_t queue, kind;
};

/* Lasts from a link's request until its responder is destroyed. */
struct responder_claim {
    struct qp_slot slot;
    struct link_message request;
    bool is_recalled, is_closed;
};

static void send_message(struct verbs_peer *peer, enum link_message_kind kind, size_t queue,
                         struct qp_address qp_address)
{
    struct link_message message = {qp_address, (uint16_t)queue, (uint16_t)kind};
    control_qp_send(peer, MESSAGE_LINK, &message, sizeof message);
}

/* Without the lane's lock, as this takes long. Posts touch none of these fields before
 * LINK_READY. */
static bool create(struct verbs_link *link)
{
    const struct verbs_lane *lane = link->lane;
    if (!link->messages && lane->inline_max < sizeof(struct notify_message)) {
        link->messages = nic_try_allocate(LINK_DEPTH_MAX * sizeof(struct notify_message), 0);
        if (!link->messages)
            return false;
    }
    struct queue_pair_shape shape = {.pd = lane->pd,
                                     .cq = lane->cq,
                                     .sends = (uint32_t)(lane->depth + lane->probe_room + 1),
                                     .inline_size = (uint32_t)lane->inline_max};
    link->qp = queue_pair_create(&shape, &link->qp_address);
    return link->qp;
}

/* Takes a requested link back, to be requested again after a pause. */
static void retry(struct verbs_link *link)
{
    queue_pair_destroy(&link->qp);
    qp_slot_release(&link->slot);
    verbs_lane_lock(link->lane);
    link->state = LINK_CLOSED;
    verbs_lane_unlock(link->lane);
    link->peer->links_due = clock_now() + RETRY_PAUSE;
    progress_schedule(&link->peer->task, RETRY_PAUSE);
}

static void use_slot(struct verbs_peer *peer, struct qp_slot *slot,
                     bool (*is_idle)(struct qp_slot *slot))
{
    peer->link_ends++;
    qp_slot_use(slot, is_idle);
}

static void release_slot(struct verbs_peer *peer, struct qp_slot *slot)
{
    peer->link_ends -= slot->state >= SLOT_IN_USE;
    qp_slot_release(slot);
}

static bool is_link_idle(struct qp_slot *slot)
{
    struct verbs_link *link = CONTAINER_OF(slot, struct verbs_link, slot);
    if (!verbs_lane_try_lock(link->lane))
        return false;
    bool is_idle = send_queue_is_idle(link);
    verbs_lane_unlock(link->lane);
    return is_idle;
}

/* Under the lane's lock. Holds the backlog back, and is true once all that was posted is in the
 * target's memory. Nothing on the next queue pair can then pass it. */
static bool quiesce(struct verbs_link *link)
{
    link->is_closing = true;
    link->completion_mark = send_queue_mark_placed(link);
    link->lane->needs_visit = true;
    verbs_lane_progress(link->lane);
    return link->state == LINK_READY && link->retired == link->granted && !link->owes_flush;
}

/* Closes a link that has no unfinished work request, and unlocks its lane. */
static void close_and_unlock(struct verbs_link *link)
{
    send_queue_revoke_budget(link);
    link->state = LINK_CLOSED;
    link->is_closing = false;
    verbs_lane_unlock(link->lane);
    queue_pair_destroy(&link->qp);
    release_slot(link->peer, &link->slot);
    send_message(link->peer, MESSAGE_LINK_CLOSE, link->lane->lane.queue, link->qp_address);
}

static void close_if_reclaimed(struct verbs_link *link)
{
    if (link->state != LINK_READY || (link->slot.state != SLOT_RECLAIMED && !link->is_recalled))
        return;
    if (quiesce(link)) {
        close_and_unlock(link);
        verbs_lane_lock(link->lane);
    } else {
        progress_schedule(&link->peer->task, DRAIN_INTERVAL);
    }
    futex_event_signal(link->lane->lane.wakeup); /* a flush may have ended meanwhile */
}

static void advance_link(struct verbs_peer *peer, size_t queue, bool may_request)
{
    struct verbs_link *link = verbs_lane_lock_link(queue, peer->entry.rank);
    if (!link)
        return;
    close_if_reclaimed(link);
    if (link->state == LINK_CLOSED && !link->backlog.first)
        qp_slot_release(&link->slot);
    bool is_needed = may_request && link->state == LINK_CLOSED && link->backlog.first &&
                     qp_slot_acquire(&link->slot, SLOT_LINK, &peer->task);
    if (is_needed) {
        link->state = LINK_REQUESTED;
        link->is_recalled = false;
    }
    verbs_lane_unlock(link->lane);
    if (is_needed && create(link)) {
        send_message(peer, MESSAGE_LINK_REQUEST, queue, link->qp_address);
    } else if (is_needed) {
        verbs_peer_note_shortage(peer, "create a queue pair");
        retry(link);
    }
}

/* Sets errno if false. */
static bool connect_to(const struct verbs_peer *peer, struct ibv_qp *qp, struct qp_address local,
                       const struct link_message *remote)
{
    return resolution_has_succeeded(&peer->resolution) &&
           queue_pair_connect(qp, &peer->path, local, remote->qp_address);
}

/* False if the responder has to stay for now. */
static bool close_responder(struct verbs_peer *peer, size_t queue)
{
    struct responder_claim *claim = peer->claims[queue];
    if (!claim)
        return true;
    notifier_detach(&peer->responders[queue]);
    if (peer->responders[queue]) {
        claim->is_closed = true;
        progress_schedule(&peer->task, RETRY_PAUSE);
        return false;
    }
    release_slot(peer, &claim->slot);
    free(claim);
    peer->claims[queue] = NULL;
    return true;
}

static void open_responder(struct verbs_peer *peer, size_t queue)
{
    struct responder_claim *claim = peer->claims[queue];
    struct ibv_qp **responder = &peer->responders[queue];
    struct queue_pair_shape shape = {.pd = verbs_nic.pd, .cq = verbs_peers.control_cq, .sends = 1};
    struct qp_address qp_address = {0};
    notifier_attach(&shape);
    *responder = queue_pair_create(&shape, &qp_address);
    if (*responder && connect_to(peer, *responder, qp_address, &claim->request)) {
        verbs_peer_end_shortage(peer);
        use_slot(peer, &claim->slot, NULL);
        send_message(peer, MESSAGE_LINK_ACCEPT, queue, qp_address);
        return;
    }
    verbs_peer_note_shortage(peer, *responder ? "connect a queue pair" : "create a queue pair");
    queue_pair_destroy(responder);
    close_responder(peer, queue);
    send_message(peer, MESSAGE_LINK_REFUSE, queue, qp_address);
}

static void advance_responder(struct verbs_peer *peer, size_t queue)
{
    struct responder_claim *claim = peer->claims[queue];
    if (!claim)
        return;
    if (claim->is_closed) {
        close_responder(peer, queue);
    } else if (claim->slot.state == SLOT_GRANTED && !verbs_peer_is_resolving(peer)) {
        open_responder(peer, queue);
    } else if (claim->slot.state == SLOT_RECLAIMED && !claim->is_recalled) {
        claim->is_recalled = true;
        send_message(peer, MESSAGE_LINK_RECALL, queue, claim->request.qp_address);
    }
}

void links_advance(struct verbs_peer *peer)
{
    uint64_t now = clock_now();
    if (now < peer->links_due)
        progress_schedule(&peer->task, peer->links_due - now);
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        advance_link(peer, queue, now >= peer->links_due);
        advance_responder(peer, queue);
    }
}

static void handle_request(struct verbs_peer *peer, const struct link_message *request)
{
    size_t queue = request->queue;
    struct responder_claim *claim = close_responder(peer, queue) ? malloc(sizeof *claim) : NULL;
    if (!claim) { /* the peer will ask again */
        send_message(peer, MESSAGE_LINK_REFUSE, queue, (struct qp_address){0});
        return;
    }
    *claim = (struct responder_claim){.request = *request};
    peer->claims[queue] = claim;
    if (qp_slot_acquire(&claim->slot, SLOT_RESPONDER, &peer->task))
        open_responder(peer, queue);
}

/* It names the queue pair, since it may cross that one's closing, or pass a held acceptance. */
static void handle_recall(struct verbs_peer *peer, const struct link_message *recall)
{
    struct verbs_link *link = verbs_lane_lock_link(recall->queue, peer->entry.rank);
    if (!link)
        return;
    if (memcmp(&link->qp_address, &recall->qp_address, sizeof link->qp_address) == 0)
        link->is_recalled = true;
    verbs_lane_unlock(link->lane);
    progress_request(&peer->task);
}

static void handle_answer(struct verbs_peer *peer, const struct link_message *answer)
{
    bool is_accepted = answer->kind == MESSAGE_LINK_ACCEPT;
    struct verbs_link *link = verbs_lane_lock_link(answer->queue, peer->entry.rank);
    if (!link)
        return;
    bool is_expected = link->state == LINK_REQUESTED;
    verbs_lane_unlock(link->lane);
    if (!is_expected)
        return;
    if (!is_accepted || !connect_to(peer, link->qp, link->qp_address, answer)) {
        if (is_accepted) {
            verbs_peer_note_shortage(peer, "connect a queue pair");
            send_message(peer, MESSAGE_LINK_CLOSE, answer->queue, link->qp_address);
        }
        retry(link);
        return;
    }
    verbs_peer_end_shortage(peer);
    use_slot(peer, &link->slot, is_link_idle);
    if (link->is_recalled)
        progress_request(&peer->task);
    verbs_lane_lock(link->lane);
    link->state = LINK_READY;
    link->is_trusted = nic_trusts_order(&peer->address);
    verbs_lane_progress_and_unlock(link->lane);
}

static void handle_message(struct verbs_peer *peer, const void *body)
{
    const struct link_message *message = body;
    if (peer->state == PEER_LOST || message->queue >= LANE_COUNT)
        return;
    if (message->kind == MESSAGE_LINK_REQUEST)
        handle_request(peer, message);
    else if (message->kind == MESSAGE_LINK_CLOSE)
        close_responder(peer, message->queue);
    else if (message->kind == MESSAGE_LINK_RECALL)
        handle_recall(peer, message);
    else
        handle_answer(peer, message);
}

void links_handle_message(struct verbs_peer *peer, const void *body, size_t size)
{
    struct link_message message;
    if (size != sizeof message)
        return;
    memcpy(&message, body, sizeof message);
    if (message.kind == MESSAGE_LINK_REQUEST || message.kind == MESSAGE_LINK_ACCEPT)
        verbs_peer_when_resolved(peer, handle_message, &message, sizeof message);
    else
        handle_message(peer, &message);
}

void links_resume(struct peer_entry *peer)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->rank);
        if (link && link->backlog.first)
            verbs_lane_progress_and_unlock(link->lane);
        else if (link)
            verbs_lane_unlock(link->lane);
    }
}

/* A post that still saw a key as held has its lane's lock, so the fence comes behind it. */
void links_fence(struct peer_entry *peer)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->rank);
        if (!link)
            continue;
        link->fence_mark = send_queue_mark_placed(link);
        link->is_fenced = link->retired < link->fence_mark;
        verbs_lane_progress_and_unlock(link->lane);
    }
}

bool links_have_passed_fence(struct peer_entry *peer)
{
    bool have_passed = true;
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->rank);
        if (link) {
            have_passed &= link->retired >= link->fence_mark;
            verbs_lane_unlock(link->lane);
        }
    }
    return have_passed;
}

void links_close_idle(struct verbs_peer *peer)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->entry.rank);
        if (!link)
            continue;
        if (link->state == LINK_READY && send_queue_is_idle(link))
            close_and_unlock(link);
        else
            verbs_lane_unlock(link->lane);
    }
}

void links_halt(void)
{
    enum { NAPS = 4000 };
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        VERBS_PEERS_FOR_EACH (peer)
            queue_pair_halt(peer->responders[queue]);
        struct verbs_lane *lane = verbs_lanes[queue];
        if (!lane || !spinlock_lock(&lane->spinlock, NAPS))
            continue;
        for (const struct verbs_link *link = lane->active; link; link = link->next_active)
            queue_pair_halt(link->qp);
        verbs_lane_unlock(lane);
    }
}

/* An unsignalled read may have got its data long before the peer left. Halting the queue pair shows
 * whether it has: only unfinished requests then complete, with an error. */
static bool is_draining(struct verbs_link *link)
{
    if (link->state != LINK_DRAINING) {
        if (link->peer->entry.loss != REPORT_LEFT || link->retired == link->granted)
            return false;
        /* The completion queue has one entry for WR_IS_LAST, so the lane's links take turns. */
        for (const struct verbs_link *other = link->lane->active; other; other = other->next_active)
            if (other->state == LINK_DRAINING && !other->is_drained)
                return true;
        link->state = LINK_DRAINING;
        queue_pair_halt(link->qp);
        if (!queue_pair_ping(link->qp, &link->peer->address,
                             send_queue_wr_id(link, 0) | WR_IS_LAST))
            return false;
        send_queues_poll(link->lane);
    }
    return !link->is_drained && link->drain_polls++ < DRAIN_POLLS_MAX;
}

/* False while the link is draining. */
static bool drop(struct verbs_link *link)
{
    struct verbs_lane *lane = link->lane;
    send_queue_revoke_budget(link);
    send_queues_poll(lane);
    if (is_draining(link))
        return false;
    bool is_idle = send_queue_is_idle(link);
    bool lacks_data = send_queue_drop_backlog(link) ||
                      (link->state == LINK_DRAINING && (!link->is_drained || link->has_lost_read));
    if (!is_idle && peer_entry_drop_request(&link->peer->entry, lacks_data, NULL)) {
        *lane->lane.has_lost_request = true;
        send_queue_drop_readers(link);
    }

    /* Only now does the NIC let go of the program's memory, and of the completion queue. */
    link->state = LINK_FAILED;
    queue_pair_destroy(&link->qp);
    send_queues_poll(lane);
    send_queue_retire_all(link);
    return true;
}

void links_drop(struct verbs_peer *peer)
{
    peer->has_draining_links = false;
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        /* The slot is given back even if a halted responder has to stay until `close`. */
        if (!close_responder(peer, queue))
            release_slot(peer, &peer->claims[queue]->slot);
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->entry.rank);
        if (!link)
            continue;
        if (!drop(link)) {
            verbs_lane_unlock(link->lane);
            peer->has_draining_links = true;
            progress_schedule(&peer->task, DRAIN_INTERVAL);
            continue;
        }
        link->lane->links[peer->entry.rank] = NULL;
        verbs_lane_progress_and_unlock(link->lane); /* which takes it off the active list */
        release_slot(peer, &link->slot);
        nic_free(link->messages);
        free(link);
    }
}
