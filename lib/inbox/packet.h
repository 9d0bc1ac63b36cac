/* A *packet* is a message of the core with *records* from one queue for one inbox.
 *
 * The bytes from one queue to one inbox are numbered by *positions*. A packet may ask for a
 * *receipt*, which returns its end's position once its handlers have run. Receipts are the sender's
 * credits and end its flushes, so the target keeps no state for a sender. */
#ifndef FARSIDE_PACKET_H
#define FARSIDE_PACKET_H

#include <string.h>

#include "common/common.h"
#include "lib/net/message.h"

enum {
    INBOXES = 64,
    /* In place of an inbox, for packets whose counts are added on arrival. */
    COUNTS_ONLY = INBOXES,
    SEND_SIZE_MAX = 64 << 10,
    RECORD_ALIGNMENT = 16,
};

/* For MESSAGE_PACKET, where position 0 asks for no receipt, and for MESSAGE_RECEIPT. */
static inline struct message_head packet_head(enum message_type type, unsigned queue,
                                              unsigned inbox, uint64_t position)
{
    return (struct message_head){type, (int32_t)(queue << 8 | inbox), position};
}

static inline unsigned packet_queue(const struct message_head *head)
{
    return (uint32_t)head->detail >> 8;
}

static inline unsigned packet_inbox(const struct message_head *head)
{
    return (uint32_t)head->detail & 0xff;
}

/* A message for the handler, or the `arrived` of the one before. The body follows, and padding. */
struct packet_record {
    uint32_t size; /* of the body */
    uint16_t id;   /* of a count, as is the segment */
    uint8_t segment;
    uint8_t is_count;
};

struct count_body {
    uint32_t generation, value;
};

static inline size_t record_span(size_t size)
{
    return (sizeof(struct packet_record) + size + RECORD_ALIGNMENT - 1) & -(size_t)RECORD_ALIGNMENT;
}

/* Returns where the body goes. */
static inline char *record_begin(char *record, struct packet_record head)
{
    memset(record + record_span(head.size) - RECORD_ALIGNMENT, 0, RECORD_ALIGNMENT);
    memcpy(record, &head, sizeof head);
    return record + sizeof head;
}

/* False unless the `left` bytes begin with a whole record. */
static inline bool record_read(const char *record, size_t left, struct packet_record *head)
{
    if (left < RECORD_ALIGNMENT)
        return false;
    memcpy(head, record, sizeof *head);
    return head->size <= SEND_SIZE_MAX && record_span(head->size) <= left;
}

#endif
