/* Finds the links whose hosts have fallen silent, and those whose data does not get through.
 *
 * Both ends of a TCP connection send keepalive probes, so packets keep coming from a living host's
 * kernel, whatever its rank does. If a stopped rank lets the connection fill up, our own probes
 * grow rare, but its kernel has nothing to send and goes on with its own. */
#ifndef FARSIDE_STREAM_LIVENESS_H
#define FARSIDE_STREAM_LIVENESS_H

#include "transports/stream/link.h"

/* The stream's task `liveness`. */
void liveness_check(struct progress_task *task);
/* For how long data may go unacknowledged. After an outage just short of the timeout, the next
 * retransmission can take as long again. */
uint64_t liveness_stall_limit(void);

#endif
