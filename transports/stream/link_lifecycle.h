/* The connections that a link goes through, and its loss.
 *
 * A connection that ends without a goodbye proves no death, so both ends dial again. They then
 * compare the bytes sent and received, and go on where they were if none is missing. */
#ifndef FARSIDE_STREAM_LINK_LIFECYCLE_H
#define FARSIDE_STREAM_LINK_LIFECYCLE_H

#include "transports/stream/connect/handshake.h"
#include "transports/stream/link.h"

/* Causes of a loss. */
extern const char cause_lost_bytes[], cause_bad_memory[];

/* With the receive lock: the connection has ended without a goodbye. */
void link_break(struct link *link, enum link_end end);
/* With the receive lock: drops all that is outstanding, and tells the core. */
void link_lose(struct link *link, enum peer_report loss, const char *cause);

/* The rest is for the progress thread. */

/* Of a link that is not open. */
struct history link_history(const struct link *link);
/* Takes over a connection whose handshake has succeeded. */
void link_establish(struct link *link, int socket, const struct history *theirs);
/* Parks idle connections until the process has descriptors to spare. */
void stream_free_descriptors(struct stream *stream);

/* Starts the timer of `liveness_check`. */
void stream_schedule_liveness(struct stream *stream);
void link_reset_liveness(struct link *link);
/* At each check: for how long the peer's host has been silent. `socket` is one to it, or -1. */
uint64_t link_measure_silence(struct link *link, bool has_heard, int socket);

#endif
