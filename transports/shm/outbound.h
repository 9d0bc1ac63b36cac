/* The sender's side of the rings: their making, and messages. */
#ifndef FARSIDE_OUTBOUND_H
#define FARSIDE_OUTBOUND_H

#include "transports/shm/write_queue.h"

struct outbound {
    struct outbound *next;
    struct link *link;
    struct ring_area *area;
    struct ring_producer messages; /* under the link's lock */
    struct write_queue writes;
    /* The records of each ring that were there at the backstop's last look. */
    _Atomic uint32_t due_messages, due_writes;
};

extern INTERNAL struct outbound *_Atomic outbounds; /* a stack */

/* Declares `item`. */
#define OUTBOUNDS_FOR_EACH(item)                                                                   \
    for (struct outbound * (item) = outbounds; (item); (item) = (item)->next)

/* Counts a request that rings would have sped up, and makes them once that pays. */
void outbound_note_demand(struct link *link, bool is_large);
/* False if the message has to go over the socket. */
bool outbound_send(struct outbound *outbound, const struct request *request);
/* If a message before that index is still in the ring, has the target's progress thread take it.
 * True if no message is left to look after. */
bool outbound_wake_target(struct outbound *outbound, uint32_t due);
void outbounds_close(void);

#endif
