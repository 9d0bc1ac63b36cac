/* The owner's side of locks: it queues the claims that have to wait, acts for ranks that cannot
 * reach the word, and ends the holds of ranks that are gone. Claims and releases are RPCs. */
#ifndef FARSIDE_LOCK_OWNER_H
#define FARSIDE_LOCK_OWNER_H

#include "lib/lock/lock_word.h"
#include "lib/seam/descriptor.h"

/* The first two are the values of gaspix_lock_mode_t. */
enum lock_step { LOCK_CLAIM_EXCLUSIVE, LOCK_CLAIM_SHARED, LOCK_RELEASE };

/* The body of MESSAGE_LOCK. */
struct lock_call {
    uint64_t offset;
    uint32_t generation;
    uint16_t segment, step;
};

/* The reply to a claim that MESSAGE_LOCK_WITHDRAWAL has found waiting. */
#define LOCK_WITHDRAWN GASPI_QUEUE_FULL

gaspi_return_t lock_check_place(const struct descriptor *descriptor, size_t offset);

/* Registers the message handlers and the observers. */
void lock_owner_open(void);
/* After the transports are closed. */
void lock_owner_close(void);

#endif
