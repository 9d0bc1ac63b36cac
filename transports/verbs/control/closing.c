#include "transports/verbs/control/closing.h"

#include "common/clock.h"

#define DRAIN_INTERVAL (10 * MILLISECOND) /* the last completion runs the task sooner */
#define ACK_TIME MILLISECOND              /* for the card to acknowledge MESSAGE_CLOSED */
#define ACK_PATIENCE (200 * MILLISECOND)
#define ANSWER_PATIENCE SECOND /* of a goodbye that waits for the answer to MESSAGE_CLOSE */

bool closing_admit(struct verbs_peer *peer, enum slot_kind kind)
{
    struct qp_slot *slot = &peer->slot;
    /* The dialer holds a slot for us, so we must not wait behind our own dials. */
    if (kind == SLOT_INCOMING && slot->state == SLOT_WAITING && slot->kind != kind)
        qp_slot_release(slot);
    if (qp_slot_acquire(slot, kind, &peer->task))
        return true;
    peer->is_wanted = true;
    return false;
}

bool closing_is_barred(const struct verbs_peer *peer)
{
    return peer->entry.is_watched && verbs_nic.host->is_successor(peer->entry.rank);
}

static void enter(struct verbs_peer *peer, enum closing_step step)
{
    peer->closing = step;
    peer->closing_since = clock_now();
    progress_request(&peer->task);
}

static void stay(struct verbs_peer *peer)
{
    enter(peer, CLOSING_NONE);
    control_qp_resume(peer);
    qp_slot_keep(&peer->slot);
}

void closing_handle_message(struct verbs_peer *peer, enum message_kind kind)
{
    if (peer->state != PEER_CONNECTED)
        return;
    if (peer->closing == CLOSING_ASKED) {
        if (kind == MESSAGE_STAY)
            stay(peer);
        else if (kind == MESSAGE_CLOSED)
            enter(peer, CLOSING_OVER);
        else if (verbs_nic.host->rank > peer->entry.rank) /* both have asked */
            enter(peer, CLOSING_AGREED);
    } else if (kind == MESSAGE_CLOSE && closing_is_barred(peer)) {
        stay(peer);
        control_qp_send(peer, MESSAGE_STAY, NULL, 0);
    } else if (kind == MESSAGE_CLOSE) {
        control_qp_pause(peer);
        enter(peer, CLOSING_AGREED);
    }
}

static bool is_idle(struct qp_slot *slot)
{
    const struct verbs_peer *peer = CONTAINER_OF(slot, struct verbs_peer, slot);
    /* Closing a link takes a message, for which the connection would have to be made again. */
    return peer->sender.unsent == 0 && peer->link_ends == 0;
}

/* True once so much time has passed in this step. Otherwise the task runs then. */
static bool has_waited(struct verbs_peer *peer, uint64_t nanoseconds)
{
    uint64_t passed = clock_now() - peer->closing_since;
    if (passed < nanoseconds)
        progress_schedule(&peer->task, nanoseconds - passed);
    return passed >= nanoseconds;
}

static void send_when_drained(struct verbs_peer *peer, enum message_kind kind,
                              enum closing_step next)
{
    if (control_qp_send_if_drained(peer, kind))
        enter(peer, next);
    else
        progress_schedule(&peer->task, DRAIN_INTERVAL);
}

static void advance_open(struct verbs_peer *peer)
{
    if (peer->slot.state == SLOT_GRANTED) {
        qp_slot_use(&peer->slot, is_idle);
    } else if (peer->slot.state == SLOT_RECLAIMED && closing_is_barred(peer)) {
        qp_slot_keep(&peer->slot);
    } else if (peer->slot.state == SLOT_RECLAIMED) {
        control_qp_pause(peer);
        enter(peer, CLOSING_ASKING);
    }
}

/* A stopped peer's card still takes the goodbye, and without it the peer would take this rank's end
 * for a death. A peer that closes just then may drop what comes behind MESSAGE_CLOSE, so messages
 * that must be delivered wait for the next connection. Each probe's completion runs the task. */
static void advance_asked(struct verbs_peer *peer)
{
    if (peer->sender.has_goodbye && !peer->sender.must_deliver && has_waited(peer, ANSWER_PATIENCE))
        stay(peer);
}

enum closing_outcome closing_advance(struct verbs_peer *peer)
{
    switch (peer->closing) {
    case CLOSING_NONE:
        advance_open(peer);
        break;
    case CLOSING_ASKING:
        if (peer->entry.rank == verbs_nic.host->rank)
            return control_qp_is_drained(peer) ? OUTCOME_CLOSED : OUTCOME_OPEN;
        send_when_drained(peer, MESSAGE_CLOSE, CLOSING_ASKED);
        break;
    case CLOSING_ASKED:
        advance_asked(peer);
        break;
    case CLOSING_AGREED:
        send_when_drained(peer, MESSAGE_CLOSED, CLOSING_CONFIRMED);
        break;
    case CLOSING_CONFIRMED:
        if (control_qp_is_drained(peer))
            return OUTCOME_CLOSED;
        return has_waited(peer, ACK_PATIENCE) ? OUTCOME_UNHEARD : OUTCOME_OPEN;
    case CLOSING_UNHEARD:
        return OUTCOME_UNHEARD;
    case CLOSING_OVER:
        return has_waited(peer, ACK_TIME) ? OUTCOME_CLOSED : OUTCOME_OPEN;
    }
    return OUTCOME_OPEN;
}
