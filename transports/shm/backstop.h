/* Looks after what a target leaves lying in a ring, or has begun and not ended. A waiting thread of
 * the sender does that within microseconds, and otherwise the progress thread on a timer. */
#ifndef FARSIDE_BACKSTOP_H
#define FARSIDE_BACKSTOP_H

#include "transports/shm/outbound.h"

/* After a record may have been added to one of those rings. */
void backstop_cover(struct outbound *outbound);
/* For a waiting thread. True if it has moved a write. */
bool backstop_poll(bool has_received);
/* For a thread that is about to sleep. Likewise. */
bool backstop_hand_back(void);
void backstop_close(void);

#endif
