/* Lets small requests share a system call. A batch leaves when it is full, when the program waits
 * for anything, and at the latest on a timer.
 *
 * Nobody waits for a plain write or accumulate, so it is always held back. Any other request is
 * *urgent*, and is held back only within a *burst*: requests to one peer in quick succession,
 * beyond the first few. A program that leaves such a request to the timer has its later bursts sent
 * at once.
 */
#ifndef FARSIDE_BATCH_H
#define FARSIDE_BATCH_H

#include "transports/stream/link.h"

/* With the link's lock: sends the request that was just added, now or soon. */
void batch_submit(struct link *link, const struct request *request);
void batches_push_now(struct stream *stream);
/* The task `batch_timer`. */
void batches_on_timer(struct progress_task *task);

/* These two are for a thread that waits. */
static inline void batches_push(struct stream *stream)
{
    if (UNLIKELY(stream->batching))
        batches_push_now(stream);
}

static inline void batches_end_bursts(struct stream *stream)
{
    /* Relaxed: a hint, and any change will do. */
    unsigned waits = atomic_load_explicit(&stream->waits, memory_order_relaxed);
    atomic_store_explicit(&stream->waits, waits + 1, memory_order_relaxed);
}

#endif
