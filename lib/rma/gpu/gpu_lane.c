#include "lib/rma/gpu/gpu_lane.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "lib/net/peer.h"
#include "lib/rma/gpu/pipeline.h"
#include "lib/rma/gpu/poller.h"
#include "lib/rma/request/follower.h"
#include "lib/state/runtime.h"
#include "lib/util/spinlock.h"

/* A signal handler may have interrupted the lock's holder, and wait for the progress thread. */
enum { MOST_NAPS = 100 };

struct gpu_lane {
    struct lane lane;
    struct list_node *_Atomic answers; /* that no pipeline has yet */
    struct spinlock lock;              /* of the rest */
    struct gpu_pipeline *active;       /* those that have operations */
    uint64_t last_serial, flushed_serial;
    struct completion *flush; /* NULL unless one is pending */
    struct pipeline_commons commons;
    struct gpu_pipeline *pipelines[]; /* by rank */
};

static struct gpu_poller poller;

static struct gpu_lane *lane_of(const struct queue *queue)
{
    return (struct gpu_lane *)queue->lanes[GPU_INDEX]; /* its first member */
}

/* From here on with the lock. A peer is silent only after its last answer has come. */
static void hand_out_answers(struct gpu_lane *lane)
{
    for (struct gpu_pipeline *pipeline = lane->active; pipeline; pipeline = pipeline->next_active)
        pipeline->has_lost_peer = peer_is(pipeline->rank, PEER_SILENT);
    for (struct list answers = {.first = kept_messages_take(&lane->answers)}; answers.first;) {
        struct kept_message *answer = LIST_ITEM(list_take(&answers), struct kept_message, node);
        struct gpu_pipeline *pipeline = lane->pipelines[answer->sender];
        if (pipeline && pipeline->answered != pipeline->sent)
            list_append(&pipeline->answers, &answer->node);
        else
            free(answer);
    }
}

static bool advance(struct gpu_lane *lane)
{
    if (!lane->active)
        return false;
    int cancel_state = cancel_disable();
    hand_out_answers(lane);
    bool has_moved = false;
    bool is_flushed = true;
    for (struct gpu_pipeline **link = &lane->active, *pipeline; (pipeline = *link);) {
        has_moved |= pipeline_advance(pipeline);
        const struct gpu_operation *oldest = pipeline_oldest(pipeline);
        is_flushed &= !oldest || oldest->serial > lane->flushed_serial;
        if (oldest)
            link = &pipeline->next_active;
        else
            *link = pipeline->next_active;
    }
    if (!lane->active) {
        lane_set_idle(&lane->lane);
        followers_unwatch(lane->commons.queue);
    }
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    if (has_moved)
        queue_wake_waiters(lane->commons.queue);
    cancel_restore(cancel_state);
    return has_moved;
}

static gaspi_return_t append(struct gpu_lane *lane, const struct request *request)
{
    struct gpu_pipeline **pipeline = &lane->pipelines[request->rank];
    if (!*pipeline && !(*pipeline = calloc(1, sizeof **pipeline)))
        return GASPI_ERR_MEMALLOC;
    (*pipeline)->commons = &lane->commons;
    (*pipeline)->rank = request->rank;
    struct list operations = {0};
    gaspi_return_t status = operations_create(request, &operations);
    if (status != GASPI_SUCCESS)
        return status;
    LIST_FOR_EACH (operation, &operations, struct gpu_operation, node)
        operation->serial = ++lane->last_serial;
    if (!lane->active) {
        lane_set_busy(&lane->lane);
        followers_watch(lane->commons.queue);
    }
    if (!pipeline_oldest(*pipeline)) {
        (*pipeline)->next_active = lane->active;
        lane->active = *pipeline;
    }
    pipeline_append(*pipeline, &operations);
    return GASPI_SUCCESS;
}

/* Whether a request must not pass the pipeline by. A broken one is whole again once it is empty,
 * and gaspi_wait has reported the failure. */
static bool is_in_the_way(struct gpu_pipeline *pipeline)
{
    if (!pipeline || pipeline_oldest(pipeline))
        return pipeline != NULL;
    pipeline->is_broken &= pipeline->commons->queue->has_failure &&
                           pipeline->failure_round == pipeline->commons->failure_round;
    return pipeline->is_broken;
}

/* From here on without the lock. */
static gaspi_return_t post_flush(struct lane *base, const struct request *request)
{
    struct gpu_lane *lane = CONTAINER_OF(base, struct gpu_lane, lane);
    if (!spinlock_lock(&lane->lock, runtime_is_leaving() ? MOST_NAPS : SIZE_MAX))
        return GASPI_SUCCESS;
    lane->flushed_serial = lane->last_serial;
    if (lane->active)
        completion_hold_once(&lane->flush, request->completion);
    spinlock_unlock(&lane->lock);
    return GASPI_SUCCESS;
}

/* The poller makes up for a turn that is missed here. */
static bool try_to_advance(struct gpu_lane *lane)
{
    if (!spinlock_try(&lane->lock))
        return false;
    bool has_moved = advance(lane);
    spinlock_unlock(&lane->lock);
    return has_moved;
}

static bool make_progress(struct lane *base, enum progress_kind kind)
{
    (void)kind;
    if (try_to_advance(CONTAINER_OF(base, struct gpu_lane, lane)))
        gpu_poller_cover(&poller);
    return false;
}

static enum poll_outcome poll_lanes(void)
{
    bool has_moved = false;
    bool is_idle = true;
    for (const struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        has_moved |= !queue_is_idle(queue, GPU_INDEX) && try_to_advance(lane_of(queue));
        is_idle &= queue_is_idle(queue, GPU_INDEX);
    }
    return is_idle ? POLL_IDLE : has_moved ? POLL_MOVED : POLL_WAITING;
}

static struct gpu_lane *open_lane(struct queue *queue)
{
    /* The queue uses these two operations of any lane. */
    static struct transport operations = {.post = post_flush, .progress = make_progress};
    struct gpu_lane *lane = lane_of(queue);
    if (lane ||
        !(lane = calloc(1, sizeof *lane + runtime.job.rank_count * sizeof(struct gpu_pipeline *))))
        return lane;
    lane->commons.queue = queue;
    lane->lane = (struct lane){
        .transport = &operations, .busy_lanes = &queue->busy_lanes, .bit = 1U << GPU_INDEX};
    if (!atomic_compare_exchange_strong(&queue->lanes[GPU_INDEX], &(struct lane *){NULL},
                                        &lane->lane))
        free(lane);
    waiters_receive_messages(); /* for the answers */
    return lane_of(queue);
}

static gaspi_return_t post(struct queue *queue, const struct request *request)
{
    bool moves_gpu_memory = request_moves_gpu_memory(request);
    if (!moves_gpu_memory && queue_is_idle(queue, GPU_INDEX) && !queue->has_failure)
        return queue_forward(queue, request);
    struct gpu_lane *lane = open_lane(queue);
    if (!lane)
        return GASPI_ERR_MEMALLOC;
    queue_disown(queue);
    int cancel_state = cancel_disable();
    spinlock_lock(&lane->lock, SIZE_MAX);
    bool is_kept = is_in_the_way(lane->pipelines[request->rank]) || moves_gpu_memory;
    gaspi_return_t status = is_kept ? append(lane, request) : GASPI_SUCCESS;
    if (is_kept)
        advance(lane);
    spinlock_unlock(&lane->lock);
    if (is_kept)
        gpu_poller_cover(&poller);
    cancel_restore(cancel_state);
    return is_kept ? status : queue_forward(queue, request);
}

/* A handler must not call into a transport's lanes, as advancing does. */
static void hurry(void)
{
    progress_request(&poller.task);
    gpu_poller_cover(&poller);
}

static void on_answer(const struct message *message)
{
    struct gpu_lane *lane =
        message->head.subject < LANE_COUNT ? lane_of(&queues[message->head.subject]) : NULL;
    if (!lane)
        return;
    kept_messages_push(&lane->answers, message);
    hurry();
}

void gpu_lanes_open(void)
{
    gpu_poller_open(&poller, poll_lanes);
    gpu_imports_open(hurry);
    message_register(MESSAGE_CHUNK_ANSWER, on_answer);
    queue_post_to_gpu_lane = post;
}

void gpu_lanes_stop(void)
{
    for (const struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        struct gpu_lane *lane = lane_of(queue);
        if (!lane)
            continue;
        copiers_destroy(&lane->commons.copiers);
        for (struct gpu_pipeline *active = lane->active; active; active = active->next_active)
            LIST_FOR_EACH (operation, &active->operations, struct gpu_operation, node)
                operation_drop_remotes(operation);
    }
    gpu_imports_close();
}

static void close_lane(struct gpu_lane *lane)
{
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        struct gpu_pipeline *pipeline = lane->pipelines[rank];
        while (pipeline && pipeline->operations.first)
            operation_destroy(
                LIST_ITEM(list_take(&pipeline->operations), struct gpu_operation, node),
                GASPI_ERR_NOINIT);
        if (pipeline)
            kept_messages_free(pipeline->answers.first);
        free(pipeline);
    }
    if (lane->active)
        followers_unwatch(lane->commons.queue);
    kept_messages_free(kept_messages_take(&lane->answers));
    free(lane);
}

void gpu_lanes_close(void)
{
    for (struct queue *queue = queues; queue < queues + LANE_COUNT; queue++) {
        if (lane_of(queue))
            close_lane(lane_of(queue));
        queue->lanes[GPU_INDEX] = NULL;
    }
}
