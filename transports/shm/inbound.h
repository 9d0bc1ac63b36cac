/* The target's side of the rings. */
#ifndef FARSIDE_INBOUND_H
#define FARSIDE_INBOUND_H

#include "transports/stream/link.h"

/* The hooks of `struct stream_kind`. */
void inbound_accept(struct link *link, const void *message, size_t size, int file);
void inbound_catch_up(struct link *link, bool is_last);

/* For a waiting thread. These are true if something came. */
bool inbounds_poll(void);
bool inbounds_hand_back(void);

/* For a region that is not served any more. False while a neighbour's write is being copied. */
bool inbounds_forget_region(const struct region *region);
void inbounds_close(void);

#endif
