/* Moves data between a team's members on one host. Each member *posts* to a ring of its own, for
 * one neighbour or for all, and they read from there. A large post may instead *lend* its bytes:
 * the readers then take them from the poster's segment, or have the kernel copy them. A reader that
 * cannot do so says that, and gets a copy in the ring.
 *
 * Posts and reads belong to an *exchange*, which the members number alike within a collective. In
 * one, a member first posts, at most EXCHANGE_MAX bytes and once for each reader, and then reads.
 * So whoever waits for room waits only for earlier exchanges. Members are given by local index. */
#ifndef FARSIDE_NODE_RING_H
#define FARSIDE_NODE_RING_H

#include "lib/coll/node/node_area.h"

/* Data that can be split is posted in smaller amounts, which stay in the cache. */
enum { EXCHANGE_MAX = RING_BYTES / 2, EXCHANGE_BYTES = 512 << 10, ALL_LOCALS = UINT16_MAX };

/* More members on a host must take care that the posts of all fit the cache. */
enum { FEW_MEMBERS = 8 };

/* Bytes that are lent must stay as they are until ring_await_readers, or the collective's end. */
enum lending {
    LEND_NEVER,
    LEND_IF_MAPPED, /* for readers that combine, or for many */
    LEND_IF_FASTER, /* for members that post as much as they read */
    LEND_IF_LARGE,
};

/* The next posts and reads are in a new exchange. */
static inline void ring_begin_exchange(struct collective *collective)
{
    collective->exchange++;
}

/* These add steps. A post leaves out `gap` bytes at `offset`, which nobody reads. */
void ring_post_with_gap(struct collective *collective, unsigned reader, const void *bytes,
                        size_t size, enum lending lending, size_t offset, size_t gap);
/* Takes `size` bytes from `offset` in the post. `ours` is the operand if the action combines. */
void ring_read(struct collective *collective, unsigned poster, enum action action, void *to,
               const void *ours, size_t size, size_t offset);
/* Stores where a post for this member alone lies, which it may use until the exchange's end. The
 * post must lend nothing. */
void ring_locate(struct collective *collective, unsigned poster, char **place, size_t size);
/* After the reads. Every member needs it if one has posted for all, whether it has read or not. */
void ring_end_exchange(struct collective *collective);
void ring_await_readers(struct collective *collective);

static inline void ring_post(struct collective *collective, unsigned reader, const void *bytes,
                             size_t size, enum lending lending)
{
    ring_post_with_gap(collective, reader, bytes, size, lending, 0, 0);
}

static inline void ring_copy(struct collective *collective, unsigned poster, void *to, size_t size)
{
    ring_read(collective, poster, ACTION_RECEIVE, to, NULL, size, 0);
}

/* For the engine. */

bool ring_is_lending(const struct collective *collective);
/* Gives a copy to the readers that have asked for one. */
void ring_serve_readers(struct collective *collective);
/* The step of ring_await_readers. */
gaspi_return_t ring_settle(struct collective *collective, struct coll_step *step);
/* Takes back what is lent. The ring is then of no more use. */
void ring_withdraw(struct collective *collective);

#endif
