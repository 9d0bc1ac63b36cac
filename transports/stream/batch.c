#include "transports/stream/batch.h"

#include "common/clock.h"

#define PLAIN_DELAY (500 * MICROSECOND)
#define URGENT_DELAY (200 * MICROSECOND)
#define BURST_GAP (3 * MICROSECOND) /* about one send */
/* A burst that has rested for this long was not about to be waited for. */
#define ABANDONED_AFTER (50 * MICROSECOND)

/* Setting and serving the timer costs about as much as this many sends. */
enum { EAGER_REQUESTS = 3 };
enum { RETRY_BURSTS = 128 };
/* A smaller batch lets the receiver begin earlier. */
enum { PLAIN_BYTES = 256 << 10, URGENT_BYTES = 60 << 10 };

/* Returns whether it is the first on the stack. */
static bool list_link(struct link *link)
{
    struct stream *stream = link->stream;
    struct link *top = stream->batching;
    do
        link->batch.next = top;
    while (!atomic_compare_exchange_weak(&stream->batching, &top, link));
    return !top;
}

static void hold_back(struct link *link, bool is_urgent)
{
    struct link_batch *batch = &link->batch;
    if (link->state != LINK_OPEN ||
        outbox_size(&link->outbox) >= (is_urgent ? URGENT_BYTES : PLAIN_BYTES)) {
        link_push(link);
        return;
    }
    if ((!batch->is_listed && list_link(link)) || (is_urgent && !batch->is_urgent))
        progress_schedule(&link->stream->batch_timer, is_urgent ? URGENT_DELAY : PLAIN_DELAY);
    batch->is_listed = true;
    batch->is_urgent |= is_urgent;
}

static bool is_small(const struct request *request)
{
    for (unsigned i = 0; i < request->count; i++)
        if (request->transfers[i].size > COPY_LIMIT)
            return false;
    return request->opcode != OPCODE_COMMAND || shape_bytes(&request->command->shape) <= COPY_LIMIT;
}

void batch_submit(struct link *link, const struct request *request)
{
    struct link_batch *batch = &link->batch;
    if (!is_small(request)) {
        link_push(link);
        return;
    }
    if (!request_reads(request) && !request->value && !request_is_marker(request)) {
        hold_back(link, false);
        return;
    }
    /* Relaxed: see batches_end_bursts. */
    unsigned waits = atomic_load_explicit(&link->stream->waits, memory_order_relaxed);
    if (waits != batch->waits || clock_now() - batch->last_post > BURST_GAP) {
        /* The program may have changed its ways, so it is tried again now and then. */
        if (batch->is_eager && batch->burst > EAGER_REQUESTS &&
            ++batch->eager_bursts % RETRY_BURSTS == 0)
            batch->is_eager = false;
        batch->waits = waits;
        batch->burst = 0;
    }
    if (++batch->burst > EAGER_REQUESTS && !batch->is_eager)
        hold_back(link, true);
    else
        link_push(link);
    batch->end = link->outbox.added;
    batch->last_post = clock_now();
}

static void push_listed(struct stream *stream, bool is_timer)
{
    for (struct link *next = atomic_exchange(&stream->batching, NULL); next;) {
        struct link *link = next;
        struct link_batch *batch = &link->batch;
        next = batch->next;
        if (link_lock_is_stuck(link)) {
            list_link(link);
            progress_schedule(&stream->batch_timer, PLAIN_DELAY);
            continue;
        }
        pthread_mutex_lock(&link->lock);
        if (is_timer && link->outbox.sent < batch->end && !link->is_blocked &&
            clock_now() - batch->last_post > ABANDONED_AFTER)
            batch->is_eager = true;
        batch->is_listed = batch->is_urgent = false;
        link_push(link);
        pthread_mutex_unlock(&link->lock);
    }
}

void batches_push_now(struct stream *stream)
{
    push_listed(stream, false);
}

void batches_on_timer(struct progress_task *task)
{
    push_listed(CONTAINER_OF(task, struct stream, batch_timer), true);
}
