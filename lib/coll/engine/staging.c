#include "lib/coll/engine/staging.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/progress/pending.h"
#include "lib/rma/queue.h"
#include "lib/state/runtime.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct staging *stagings;
static _Atomic unsigned open_writes[256]; /* by rank, in rotation */

static bool has_open_write(const struct staging *staging)
{
    for (const struct flow *flow = staging->sends; flow < staging->sends + FLOWS; flow++)
        for (unsigned piece = 0; piece < PIECES; piece++)
            if (flow->writes[piece].is_open)
                return true;
    return false;
}

struct staging *staging_take(void)
{
    pthread_mutex_lock(&lock);
    struct staging *staging = stagings;
    while (staging && (staging->is_taken || has_open_write(staging)))
        staging = staging->next;
    if (!staging && (staging = calloc(1, sizeof *staging))) {
        staging->next = stagings;
        stagings = staging;
    }
    if (staging)
        staging->is_taken = true;
    pthread_mutex_unlock(&lock);
    return staging;
}

/* A transport releases a write's completion only when it is asked to. */
static bool drain(struct pending_op *op)
{
    (void)op;
    queue_progress(&queues[LIBRARY_QUEUE]);
    for (size_t i = 0; i < COUNT_OF(open_writes); i++)
        if (open_writes[i])
            return false;
    return true;
}

static void free_op(struct completion *completion)
{
    free(CONTAINER_OF(completion, struct pending_op, completion));
}

/* True if it was under way. */
static bool cut_off(struct flow *flow)
{
    if (!flow->step)
        return false;
    flow->step = NULL;
    if (flow->window)
        window_revoke(flow->window);
    return true;
}

void staging_put(struct staging *staging)
{
    bool was_busy = false;
    for (unsigned i = 0; i < FLOWS; i++) {
        was_busy |= cut_off(&staging->sends[i]);
        was_busy |= cut_off(&staging->receives[i]);
    }
    if (was_busy && !runtime_is_leaving()) {
        if (staging->region) {
            region_stop_serving(staging->region);
            region_destroy(staging->region);
            staging->region = NULL;
        }
        struct pending_op *op = malloc(sizeof *op);
        if (op) {
            *op = (struct pending_op){.step = drain, .completion.done = free_op};
            pending_start(op);
        }
    }
    pthread_mutex_lock(&lock);
    staging->is_taken = was_busy && runtime_is_leaving();
    pthread_mutex_unlock(&lock);
}

/* Their regions and windows go with the others. */
void stagings_close(void)
{
    for (struct staging *next; stagings; stagings = next) {
        next = stagings->next;
        free(stagings);
    }
    for (size_t i = 0; i < COUNT_OF(open_writes); i++)
        open_writes[i] = 0;
}

static _Atomic unsigned *open_writes_to(gaspi_rank_t rank)
{
    return &open_writes[rank % COUNT_OF(open_writes)];
}

static void end_write(struct completion *completion)
{
    struct flow_write *write = CONTAINER_OF(completion, struct flow_write, completion);
    --*open_writes_to(write->rank);
    write->is_open = false;
    futex_event_signal(&runtime.wakeup);
}

void staging_begin_write(struct flow_write *write, gaspi_rank_t rank)
{
    ++*open_writes_to(rank);
    write->rank = rank;
    write->is_open = true;
    write->completion.status = GASPI_SUCCESS;
    write->completion.done = end_write;
    completion_hold(&write->completion);
}

bool stagings_may_write_to(gaspi_rank_t rank)
{
    return *open_writes_to(rank) != 0;
}
