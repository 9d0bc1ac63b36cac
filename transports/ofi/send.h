/* The sending end of a peer's stream. All but `send_message` are called with the lock. */
#ifndef FARSIDE_OFI_SEND_H
#define FARSIDE_OFI_SEND_H

#include "transports/ofi/state.h"

/* Adds a record, and returns the room for its bytes. NULL without memory. */
char *send_add(struct ofi_peer *peer, struct record_head head);
/* Makes sure that records of that size together can be added. */
bool send_reserve(struct ofi_peer *peer, size_t size);
/* Whether the stream has reached that position. If not, the peer is asked to say when it has. */
bool send_is_acked(struct ofi_peer *peer, uint64_t position);

/* Sends what it can, or only full packets. False if it is to be tried again soon. */
bool send_push(struct ofi_peer *peer, bool only_full);
/* False while the peer's address cannot be had. */
bool send_resolve(struct ofi_peer *peer);
/* Has the progress thread poll soon, unless callers do. */
void send_ensure_progress(void);
void send_on_completion(struct packet_buffer *buffer, int error);
void send_on_ack(struct ofi_peer *peer, uint64_t acked);
/* Sends a packet through the companion. A probe takes all that is unacknowledged along. */
void send_detour(struct ofi_peer *peer, unsigned flag);
/* For a lost peer. */
void send_drop(struct ofi_peer *peer);

/* The request's head and body as one record, which leaves at once. False without memory. */
bool send_message(struct ofi_peer *peer, struct record_head head, const struct request *request);
/* OPCODE_REMOTE_FLUSH. */
void send_flush_remote(const struct request *request);

#endif
