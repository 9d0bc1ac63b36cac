/* How sender and target share the oldest record of a ring of writes, through the lower half of
 * its head. A record has one or more *pieces*. The sender claims them from the front and the target
 * from the back, so that each keeps its part of a repeated transfer in its cache. Whoever ends the
 * last piece sets the notification and finishes the record.
 *
 * A piece is never taken away from its claimer, who might be stopped and write it later. */
#ifndef FARSIDE_CLAIM_H
#define FARSIDE_CLAIM_H

#include "transports/shm/ring.h"

enum {
    HEAD_SENDER_COPIES = 1 << 0,
    HEAD_TARGET_COPIES = 1 << 1,
    /* No piece may be claimed, and the sender is to carry out all unfinished records anew. */
    HEAD_RECALLED = 1 << 2,
};

enum party { PARTY_SENDER = HEAD_SENDER_COPIES, PARTY_TARGET = HEAD_TARGET_COPIES };

/* Copies a range of the write. False if that cannot be done. */
typedef bool range_copier(void *context, size_t offset, size_t size);

enum claim_result {
    CLAIM_REFUSED, /* nothing is left to claim, or the head has changed */
    CLAIM_COPIED,  /* or failed, in which case the ring is recalled */
    CLAIM_WHOLE,   /* all data is there: the caller notifies, and then calls `claim_finish` */
};

/* Claims and copies a piece of the large write that `head` stands at. An impatient sender takes
 * more and more at once while the target takes none. */
enum claim_result claim_piece(struct ring *ring, uint64_t head, enum party party, bool is_impatient,
                              size_t size, range_copier *copy, void *context);

/* For the target: claims all small writes from `head` on. */
static inline bool claim_small(struct ring *ring, uint64_t head)
{
    return !(uint32_t)head &&
           atomic_compare_exchange_strong(&ring->head, &head, head | HEAD_TARGET_COPIES);
}

/* Ends the only claim that is left, and finishes that many records. */
void claim_finish(struct ring *ring, uint32_t records, bool has_failed);

#endif
