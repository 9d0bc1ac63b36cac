/* Gives a connection its slot (qp_share.h), and closes it when that is reclaimed. The peer is then
 * PEER_IDLE again, with its keys and links, and the next message dials it.
 *
 * Each end holds new messages back, and waits until its earlier ones are acknowledged. Then the one
 * that asks sends MESSAGE_CLOSE, and the other MESSAGE_CLOSED. So once that is sent, all data of
 * both ends has arrived. If it gets lost, the next hello stands in for it. All is called under
 * `progress`. */
#ifndef FARSIDE_VERBS_CLOSING_H
#define FARSIDE_VERBS_CLOSING_H

#include "transports/verbs/control/control_send.h"

/* Whether the connection has a slot. If not, the peer is dialed as soon as it has. */
bool closing_admit(struct verbs_peer *peer, enum slot_kind kind);
/* Whether this rank must notice the peer's death, and so stays connected to it. */
bool closing_is_barred(const struct verbs_peer *peer);
void closing_handle_message(struct verbs_peer *peer, enum message_kind kind);

enum closing_outcome {
    OUTCOME_OPEN,
    OUTCOME_CLOSED,
    OUTCOME_UNHEARD, /* closed, but the peer may learn that only from a hello */
};
/* For each run of a connected peer's task. Unless it stays open, the caller disconnects it. */
enum closing_outcome closing_advance(struct verbs_peer *peer);

#endif
