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
    MESSAGE_LINK_CLOSE
};

struct link_message {
    struct qp_address qp_address;
    uint16_t queue, kind;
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
    verbs_lane_lock(link->lane);
    link->state = LINK_CLOSED;
    verbs_lane_unlock(link->lane);
    link->peer->links_due = clock_now() + RETRY_PAUSE;
    progress_schedule(&link->peer->task, RETRY_PAUSE);
}

void links_request(struct verbs_peer *peer)
{
    uint64_t now = clock_now();
    if (now < peer->links_due) {
        progress_schedule(&peer->task, peer->links_due - now);
        return;
    }
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_link *link = verbs_lane_lock_link(queue, peer->entry.rank);
        if (!link)
            continue;
        bool is_needed = link->state == LINK_CLOSED && link->backlog.first;
        if (is_needed)
            link->state = LINK_REQUESTED;
        verbs_lane_unlock(link->lane);
        if (is_needed && create(link)) {
            send_message(peer, MESSAGE_LINK_REQUEST, queue, link->qp_address);
        } else if (is_needed) {
            verbs_peer_note_shortage(peer, "create a queue pair");
            retry(link);
        }
    }
}

/* Sets errno if false. */
static bool connect_to(const struct verbs_peer *peer, struct ibv_qp *qp, struct qp_address local,
                       const struct link_message *remote)
{
    return resolution_has_succeeded(&peer->resolution) &&
           queue_pair_connect(qp, &peer->path, local, remote->qp_address);
}

static void handle_request(struct verbs_peer *peer, const struct link_message *request)
{
    struct ibv_qp **responder = &peer->responders[request->queue];
    struct queue_pair_shape shape = {.pd = verbs_nic.pd, .cq = verbs_peers.control_cq, .sends = 1};
    struct qp_address qp_address = {0};
    notifier_attach(&shape);
    notifier_detach(responder);
    if (*responder) { /* not drained yet; the peer will ask again */
        send_message(peer, MESSAGE_LINK_REFUSE, request->queue, qp_address);
        return;
    }
    *responder = queue_pair_create(&shape, &qp_address);
    if (*responder && connect_to(peer, *responder, qp_address, request)) {
        verbs_peer_end_shortage(peer);
        send_message(peer, MESSAGE_LINK_ACCEPT, request->queue, qp_address);
        return;
    }
    verbs_peer_note_shortage(peer, *responder ? "connect a queue pair" : "create a queue pair");
    queue_pair_destroy(responder);
    send_message(peer, MESSAGE_LINK_REFUSE, request->queue, qp_address);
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
        if (is_accepted)
            verbs_peer_note_shortage(peer, "connect a queue pair");
        retry(link);
        return;
    }
    verbs_peer_end_shortage(peer);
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
        notifier_detach(&peer->responders[message->queue]);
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
        bool is_closing = link->state == LINK_READY && send_queue_is_idle(link);
        if (is_closing) {
            send_queue_revoke_budget(link);
            link->state = LINK_CLOSED;
        }
        verbs_lane_unlock(link->lane);
        if (is_closing) {
            queue_pair_destroy(&link->qp);
            send_message(peer, MESSAGE_LINK_CLOSE, queue, link->qp_address);
        }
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
        notifier_detach(&peer->responders[queue]);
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
        nic_free(link->messages);
        free(link);
    }
}
