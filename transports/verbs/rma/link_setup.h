/* Opens and closes the links to a peer. Their queue pairs' numbers travel as control messages, and
 * they use the path of the control queue pair. A link's far end, the responder, belongs to no queue
 * of the peer, so links in opposite directions never meet. All is called under `progress`. */
#ifndef FARSIDE_VERBS_LINK_SETUP_H
#define FARSIDE_VERBS_LINK_SETUP_H

#include "transports/verbs/control/control_send.h"

/* Closes the links and responders whose slots are reclaimed, and opens those that are needed and
 * have one. */
void links_advance(struct verbs_peer *peer);
void links_handle_message(struct verbs_peer *peer, const void *body, size_t size);

/* For the key exchange. The peer's task runs when a link has passed its fence. */
void links_resume(struct peer_entry *peer);
void links_fence(struct peer_entry *peer);
bool links_have_passed_fence(struct peer_entry *peer);

void links_close_idle(struct verbs_peer *peer);
/* Halts all links and responders, except the links of a lane whose lock cannot be had. */
void links_halt(void);
/* The peer is lost: ends both directions, drops the requests, and frees the links. If it sets
 * `has_draining_links`, the peer's task runs soon, and must call it again. */
void links_drop(struct verbs_peer *peer);

#endif
