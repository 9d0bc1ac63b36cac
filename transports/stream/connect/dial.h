/* The dialling side of the handshake. Some of a peer's addresses may lead nowhere or to another
 * program, so they are tried side by side, a moment apart, until the peer authenticates on one. A
 * round in which none does is repeated, until the peer refuses or its host has been silent for too
 * long. All is called on the progress thread. */
#ifndef FARSIDE_STREAM_DIAL_H
#define FARSIDE_STREAM_DIAL_H

#include "transports/stream/link.h"

/* The task `dialling`. */
void link_dial(struct progress_task *task);
/* Stops dialling, delivers what has come, and then loses the peer. */
void link_give_up(struct link *link, enum peer_report loss, const char *cause);
void dialler_cancel(struct link *link);
/* Whether CONNECT has gone out, which the peer may have accepted already. */
bool dialler_is_committed(const struct link *link);
/* Whether the peer's kernel has accepted the connection, so that only the peer itself is slow. */
bool dialler_has_reached_host(const struct link *link);
/* Gives up if no address has sent a packet for too long. */
void dialler_check_silence(struct link *link);

#endif
