/* The bytes that wait for a socket. Small ones are copied together, large ones are referred to or
 * made late. */
#ifndef FARSIDE_OUTBOX_H
#define FARSIDE_OUTBOX_H

#include <stdint.h>

#include "common/list.h"
#include "lib/progress/completion.h"

enum { PRODUCED_MAX = 160 << 10 };

/* Makes its bytes only when the socket is about to take them. */
struct producer {
    /* Writes the next ones, at most PRODUCED_MAX, and returns how many. */
    size_t (*produce)(struct producer *producer, char *room);
    void (*destroy)(struct producer *producer);
};

struct outbox {
    struct list pieces;
    size_t producer_count;
    char *produced;               /* while there are producers: the latest bytes of the first */
    _Atomic uint64_t added, sent; /* bytes so far; only these may be read without a lock */
};

/* A state to return to, as long as nothing has been sent since. */
struct outbox_mark {
    struct list_node *last;
    size_t last_size;
    uint64_t added;
};

/* Adds one or more bytes in one piece, for the caller to fill. NULL without memory. */
char *outbox_extend(struct outbox *outbox, size_t size);
/* The same, in a piece of its own. The file, unless -1, is passed along with the first byte and
 * then closed. The completion, unless NULL, is held until the last byte is sent or dropped. */
char *outbox_add_apart(struct outbox *outbox, size_t size, int file, struct completion *completion);
/* These return false without memory. */
bool outbox_copy(struct outbox *outbox, const void *bytes, size_t size);
/* As `outbox_add_apart`, but the bytes are copied only if they are still unsent at
 * `outbox_end_borrowing`, before which nothing else is added. */
bool outbox_borrow(struct outbox *outbox, const void *bytes, size_t size,
                   struct completion *completion);
void outbox_end_borrowing(struct outbox *outbox);
/* `source` names the memory's owner, and `is_reply` says that a peer has asked for the bytes. */
bool outbox_refer(struct outbox *outbox, const void *bytes, size_t size, const void *source,
                  bool is_reply);
/* For that many bytes in all. The outbox destroys the producer, unless this fails. */
bool outbox_defer(struct outbox *outbox, struct producer *producer, size_t size,
                  const void *source);

struct outbox_mark outbox_mark(const struct outbox *outbox);
void outbox_revert(struct outbox *outbox, const struct outbox_mark *mark);

/* Whether this rank's own writes still need that source. */
bool outbox_needs(const struct outbox *outbox, const void *source);
/* Zeros will be sent in place of what is left of that source. */
void outbox_drop_source(struct outbox *outbox, const void *source);

/* Sends what the socket takes, up to a limit for fairness. False, with errno, if it has failed. */
bool outbox_send(struct outbox *outbox, int socket);
/* Drops everything, as if it had been sent. */
void outbox_clear(struct outbox *outbox);

static inline uint64_t outbox_size(const struct outbox *outbox)
{
    return outbox->added - outbox->sent;
}

#endif
