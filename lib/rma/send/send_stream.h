/* A *send stream* holds one queue's messages for one inbox of one rank, as packets, until they have
 * left this process. Positions are those of lib/inbox/packet.h. All but `handled` is under the lock
 * of the queue's send lane. */
#ifndef FARSIDE_SEND_STREAM_H
#define FARSIDE_SEND_STREAM_H

#include "common/list.h"
#include "lib/inbox/packet.h"
#include "lib/rma/queue.h"

struct outgoing_packet {
    struct list_node node;
    uint64_t end;              /* its position, once it is no longer open */
    size_t size, room;         /* bytes of records */
    size_t charge;             /* against the handlers' budget */
    struct completion awaited; /* the handlers that a flush's count comes after */
    bool wants_receipt;
    char records[];
};

/* The packets up to a position, in the transport. */
struct packet_departure {
    struct completion completion;
    uint64_t end;
    struct queue *queue;
};

struct send_stream {
    struct outgoing_packet *open; /* takes further records; follows `closed`; may be NULL */
    unsigned inbox;
    gaspi_rank_t rank;
    struct queue *queue;
    struct send_stream *next_of_rank;
    struct list closed;
    size_t last_size; /* of a packet, as a guess for the next */

    uint64_t failed; /* the end of the last packet that was emptied */

    /* Positions, in falling order. */
    uint64_t closed_end;
    uint64_t marked;          /* `marker` follows the queue's requests from before this */
    uint64_t ordered;         /* what is sent cannot pass those requests any more */
    uint64_t sent;            /* to the transport */
    uint64_t left;            /* needs this process no more */
    _Atomic uint64_t handled; /* by the latest receipt, which may come before `left` */

    uint64_t asked;           /* the position of the latest request for a receipt */
    uint64_t flushed;         /* that of the latest GASPIX_FLUSH */
    uint64_t released;        /* `handled`, as far as `until_handled` has been released */
    _Atomic bool has_stalled; /* it waits for a receipt */
    struct completion marker;
    /* New packets use one while the other drains, so that `left` moves under steady traffic. */
    struct packet_departure departures[2];
    unsigned current_departure;
    struct list until_left, until_handled; /* completions, each with a position */

    /* For the lane. */
    bool is_active;
    struct send_stream *next_active;
    uint64_t wait_left, wait_handled; /* what gaspi_wait needs */
};

/* NULL without memory. */
struct send_stream *send_stream_create(struct queue *queue, gaspi_rank_t rank, unsigned inbox);
/* Releases its completions with NOINIT. */
void send_stream_destroy(struct send_stream *stream);

/* The position behind all that was added. */
uint64_t send_stream_end(const struct send_stream *stream);

/* Sees that the open packet has room for that many further bytes. False without memory. */
bool send_stream_reserve(struct send_stream *stream, size_t bytes);

static inline bool send_stream_has_room(const struct send_stream *stream, size_t bytes)
{
    return stream->open && stream->open->size + bytes <= stream->open->room;
}

/* Into reserved room. Returns where the body goes. */
static inline char *send_stream_add(struct send_stream *stream, struct packet_record head)
{
    struct outgoing_packet *packet = stream->open;
    char *record = packet->records + packet->size;
    packet->size += record_span(head.size);
    return record_begin(record, head);
}

/* Lets the open packet take no more. */
void send_stream_close_packet(struct send_stream *stream);

/* These two are false without memory. They hold the completion until all up to that position has
 * left, or until all so far has been handled. */
bool send_stream_await_leaving(struct send_stream *stream, uint64_t position,
                               struct completion *completion);
bool send_stream_await_handlers(struct send_stream *stream, struct completion *completion);

/* Sends what can go, the open packet only if asked, and releases the completions that are due. True
 * if it has got anywhere. */
bool send_stream_advance(struct send_stream *stream, bool sends_open);

static inline bool send_stream_is_idle(const struct send_stream *stream)
{
    return !stream->open && stream->left == stream->closed_end && !stream->until_handled.first;
}

/* Whether a packet waits for room in the inbox. */
bool send_stream_is_blocked(const struct send_stream *stream);

#endif
