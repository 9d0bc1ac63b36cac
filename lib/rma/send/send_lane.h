/* A queue's *send lane* holds its GASPIX_SEND requests. To the queue it is one more lane, which
 * gaspi_wait flushes. It is apart from those of the transports, so that a full inbox holds up no
 * other request. */
#ifndef FARSIDE_SEND_LANE_H
#define FARSIDE_SEND_LANE_H

#include "lib/rma/send/send_stream.h"
#include "lib/util/spinlock.h"

struct send_lane {
    struct lane lane;
    struct queue *queue;
    struct spinlock lock;
    struct send_stream *active; /* those that are not idle */
    struct completion *flush;   /* NULL unless one is pending */
    uint64_t last_push;
    _Atomic unsigned obstacle; /* the inbox that holds up the flush, or 0 */
    /* By rank, a list that only grows, so that a receipt finds its stream without the lock. */
    struct send_stream *_Atomic streams[];
};

/* NULL before the first send. */
static inline struct send_lane *send_lane_of(const struct queue *queue)
{
    /* Pairs with the exchange in open_lane. */
    struct lane *lane = atomic_load_explicit(&queue->lanes[SEND_INDEX], memory_order_acquire);
    return (struct send_lane *)lane; /* its first member */
}

static inline struct send_stream *send_lane_find_stream(struct send_lane *lane, gaspi_rank_t rank,
                                                        unsigned inbox)
{
    /* Pairs with the store in get_stream. */
    struct send_stream *stream = atomic_load_explicit(&lane->streams[rank], memory_order_acquire);
    while (stream && stream->inbox != inbox)
        stream = stream->next_of_rank;
    return stream;
}

void send_lanes_open(void);
/* After the transports are closed. */
void send_lanes_close(void);

/* Copies the command's source into a message, with its count. The completion is optional. */
gaspi_return_t send_lane_post(struct queue *queue, gaspi_rank_t rank, unsigned inbox,
                              const struct command *command, struct completion *completion);

/* For GASPIX_FLUSH: holds the completion until the queue's messages to that rank are handled. If
 * there are any, it adds the intent's count behind them, and sets `has_counted`. */
gaspi_return_t send_lane_await_handlers(struct queue *queue, gaspi_rank_t rank,
                                        uint64_t spared_inboxes,
                                        const struct command_intent *intent,
                                        struct completion *completion, bool *has_counted);

/* Rewrites the reason of a gaspi_wait that an inbox holds up, and otherwise sets `usual`. */
void send_lane_explain_wait(const struct queue *queue, const char *usual,
                            struct wait_reason *reason);

#endif
