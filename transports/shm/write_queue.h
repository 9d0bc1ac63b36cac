/* The requests of one lane to one neighbour that are not complete at once, because the first of
 * them is a write in the ring. They take effect in order: in the ring, or when it is empty by this
 * rank's own copy or the socket. */
#ifndef FARSIDE_WRITE_QUEUE_H
#define FARSIDE_WRITE_QUEUE_H

#include "lib/util/spinlock.h"
#include "transports/shm/ring.h"
#include "transports/stream/link.h"

/* A lane of the stream, with write queues in front of it. */
struct shm_lane {
    _Alignas(CACHE_LINE) struct lane lane;
    struct lane *stream_lane;
    _Atomic unsigned is_stream_busy;

    struct spinlock lock;       /* of the rest, and of its write queues */
    bool is_busy;               /* as the core was told */
    struct write_queue *active; /* those that are not empty */
    struct completion *flush;   /* NULL unless one is pending */
    struct list spare;          /* of deferred requests */
    size_t spare_count;
};

/* One lane at a time has it. Nothing orders the others' requests with its own. */
struct write_queue {
    struct shm_lane *_Atomic lane; /* NULL while it is empty */
    struct link *link;
    struct ring_area *area;
    _Atomic unsigned bypasses; /* requests that keep clear of the ring, after it was of no use */

    struct write_queue *next_active;
    struct ring_producer producer;
    struct list requests;
    struct list_node *unpublished;         /* the first request that is not in the ring, or NULL */
    uint64_t added, completed, flush_mark; /* counts of requests */
    bool is_copying;        /* a thread of this rank copies the oldest, without the lock */
    uint64_t stalled_since; /* 0 unless the target has left the head lying */
    unsigned stalled_looks;
};

/* Who advances a queue decides how long the target is waited for. */
enum urgency {
    URGENCY_WAIT,    /* a waiting thread gives it some microseconds */
    URGENCY_POST,    /* the same, and a post takes ever larger pieces while it copies alone */
    URGENCY_OVERDUE, /* the target has had its time */
};

/* Whether the ring is worth trying. The answer counts the request among `bypasses`. */
bool write_queue_is_promising(struct write_queue *queue);

/* The rest needs the lane's lock. */

/* Makes sure that adding the request cannot fail. False without memory. */
bool write_queue_reserve(struct shm_lane *lane, const struct request *request);
/* True if the caller must advance the queue: the request is large, or not all in the ring. The
 * queue takes over `command`, which is the request's, kept, or NULL. */
bool write_queue_add(struct write_queue *queue, const struct request *request,
                     struct command *command);
/* Takes one step, and is true if that has changed anything. It opens the lock while it copies,
 * and the queue stays with the lane meanwhile. */
bool write_queue_advance(struct write_queue *queue, enum urgency urgency);
bool write_queue_needs_region(const struct write_queue *queue, const struct region *region);
/* At `close`: completes all requests with NOINIT. */
void write_queue_clear(struct write_queue *queue);

/* Whether a request must follow the lane's earlier ones over the socket. The pid of a lost peer may
 * belong to another process by now. Needs no lock. */
bool shm_lane_must_use_stream(struct shm_lane *lane, const struct link *link);

#endif
