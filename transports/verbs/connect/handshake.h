/* Sets up a peer's control queue pair. The messages travel through librdmacm (cm.c) or as datagrams
 * (datagram.c), and are signed with the receiver's secret.
 *
 * The dialer sends a hello, the other end a welcome, and the dialer's first control message shows
 * that it is ready. If both dial at once, the lower rank's hello counts. All is called under
 * `progress`. */
#ifndef FARSIDE_VERBS_HANDSHAKE_H
#define FARSIDE_VERBS_HANDSHAKE_H

#include "transports/verbs/connect/handshake_wire.h"
#include "transports/verbs/control/verbs_peer.h"

struct verbs_handshake handshake_compose(const struct verbs_peer *peer,
                                         enum verbs_handshake_kind kind);
/* Sends the message as one datagram, which may get lost. False if there is no route. Not while
 * `verbs_peer_is_resolving`. */
bool handshake_send(struct verbs_peer *peer, enum verbs_handshake_kind kind);
/* Checks the signature, and returns the sender. NULL unless that is a rank of this job. */
struct verbs_peer *handshake_identify(const struct verbs_handshake *message);

/* Why that port cannot be reached, with a remedy; NULL if the two addresses show no reason. The
 * other end comes to the same result. It needs no lock. */
const char *handshake_obstacle(const struct nic_address *address);
void handshake_dial(struct verbs_peer *peer);
/* The step of a connection that is being made: repeats the hello, or gives a silent peer up. */
void handshake_repeat(struct verbs_peer *peer);
/* Gives up the present attempt, so that another may follow. */
void handshake_retry(struct verbs_peer *peer);
/* Notes whether the peer's host has answered for its address, as it does for a stopped rank too. */
void handshake_note_route(struct verbs_peer *peer, bool is_resolved);

/* Returns the answer. `id` is the request, if it came through librdmacm; the peer has taken it
 * over if `peer->id` is set to it. */
enum verbs_handshake_kind handshake_answer(struct verbs_peer *peer,
                                           const struct verbs_handshake *hello,
                                           struct rdma_cm_id *id);
/* Acts on any message but a hello. */
void handshake_handle(struct verbs_peer *peer, const struct verbs_handshake *message);

/* For datagram_open. */
void handshake_handle_datagram(const struct verbs_handshake *message);

/* Destroys the control queue pair and its connection. */
void handshake_disconnect(struct verbs_peer *peer);
/* The same for a connection that both ends have closed (closing.h). Another may follow. */
void handshake_reset(struct verbs_peer *peer, bool must_redial);
/* The peer's end of the connection is gone. False unless the two were closing it. */
bool handshake_conclude(struct verbs_peer *peer);

#endif
