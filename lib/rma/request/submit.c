#include "lib/rma/request/submit.h"

#include <stdlib.h>

#include "lib/memory/annotations.h"
#include "lib/net/peer.h"
#include "lib/rma/atomic.h"
#include "lib/rma/request/check.h"
#include "lib/rma/request/follower.h"
#include "lib/rma/send/budget.h"
#include "lib/rma/send/send_lane.h"
#include "lib/rma/tags.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* Whether each block is better moved as a transfer of its own, by a NIC, the kernel or both ranks.
 * Reads land in any order, which a listed destination does not allow. */
static bool suits_transfers(const struct command *command)
{
    const struct remote_segment *remote = command->remote;
    if (command_is_atomic(command) || !(command->source_region || command->result_region))
        return false;
    if (shape_blocks(&command->shape) == 1)
        return true;
    return !command->result.at && !command_moves_gpu_memory(command) &&
           (remote->data ? transfer_is_large(command->shape.size)
                         : command->shape.size >= remote->transport->least_transfer);
}

static void list_transfers(const struct command *command, struct transfer *transfers)
{
    const struct shape *shape = &command->shape;
    bool is_read = command_has_reply(command);
    for (size_t row = 0; row < shape->repeat[1]; row++)
        for (size_t i = 0; i < shape->repeat[0]; i++)
            *transfers++ = (struct transfer){
                is_read ? command->result_region : command->source_region,
                place_locate(is_read ? &command->result : &command->source, shape, i, row),
                command->remote, place_locate(&command->target, shape, i, row), shape->size};
}

size_t request_list_transfers(const struct checked_request *checked, struct transfer *transfers)
{
    const struct command *command = &checked->command;
    if (!command->remote || !suits_transfers(command))
        return 0;
    if (transfers)
        list_transfers(command, transfers);
    return shape_blocks(&command->shape);
}

static gaspi_return_t post_transfers(struct queue *queue, const struct command *command,
                                     struct request *request)
{
    const struct shape *shape = &command->shape;
    bool is_read = command_has_reply(command);
    struct transfer few[16];
    struct transfer *transfers = shape_blocks(shape) <= COUNT_OF(few)
                                     ? few
                                     : malloc(shape_blocks(shape) * sizeof *transfers);
    if (!transfers)
        return GASPI_ERR_MEMALLOC;
    list_transfers(command, transfers);
    request->count = (unsigned)shape_blocks(shape);
    request->opcode = is_read ? OPCODE_READ : OPCODE_WRITE;
    request->transfers = transfers;
    gaspi_return_t status = queue_post(queue, request);
    request->transfers = NULL;
    if (transfers != few)
        free(transfers);
    return status;
}

static gaspi_return_t post_to_rank(struct queue *queue, gaspi_rank_t rank,
                                   const struct checked_request *checked,
                                   struct completion *completion)
{
    const struct command *command = &checked->command;
    struct request request = {.opcode = OPCODE_WRITE,
                              .rank = rank,
                              .completion = completion,
                              .adds = true,
                              .notified_remote = checked->arrival_segment,
                              .id = command->intent.id,
                              .value = command->intent.value};
    if (command->intent.action == GASPIX_SEND)
        return send_lane_post(queue, rank, checked->inbox, command, completion);
    if (command->intent.action == GASPIX_FLUSH) {
        bool has_counted = false;
        gaspi_return_t status = send_lane_await_handlers(
            queue, rank, checked->spared_inboxes, &command->intent, completion, &has_counted);
        if (status != GASPI_SUCCESS || has_counted)
            return status ? status : queue_post_marker(queue, rank, completion);
    }
    if (command->intent.action == GASPIX_FLUSH && request.value)
        request.opcode = OPCODE_READ;
    if (!command->shape.size)
        return request.value || completion ? queue_post(queue, &request) : GASPI_SUCCESS;
    if (suits_transfers(command))
        return post_transfers(queue, command, &request);
    request.opcode = OPCODE_COMMAND;
    request.command = command;
    return queue_post(queue, &request);
}

gaspi_return_t request_post_checked(struct queue *queue, gaspi_rank_t rank,
                                    const struct checked_request *checked,
                                    struct completion *completion)
{
    return post_to_rank(queue, rank, checked, completion);
}

static gaspi_return_t flush_all_ranks(struct queue *queue, struct completion *completion)
{
    gaspi_return_t status = GASPI_SUCCESS;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count && status == GASPI_SUCCESS; rank++) {
        status = send_lane_await_handlers(queue, rank, 0, &(struct command_intent){0}, completion,
                                          &(bool){false});
        if (status == GASPI_SUCCESS)
            status = queue_post_marker(queue, rank, completion);
    }
    return status;
}

/* `tagged` is the tag's completion, or NULL. */
static gaspi_return_t post_followed(struct queue *queue, const gaspix_request_t *request,
                                    const struct checked_request *checked,
                                    struct completion *tagged)
{
    /* A flush needs a completion to state its level, even if nobody looks at that. */
    static struct completion unreported = {.level = COMPLETE_VISIBLE};
    bool is_flush = request->action == GASPIX_FLUSH;
    bool is_for_all = request->rank == GASPIX_ANY_RANK;
    struct follower *follower = NULL;
    struct completion *completion = tagged;
    if (checked->done_region || (is_for_all && tagged)) {
        if (!(follower = follower_create(queue, request->rank)))
            return GASPI_ERR_MEMALLOC;
        completion = &follower->completion;
    }
    if (is_flush && sanitizer)
        annotations_before_flush();
    if (is_flush && completion)
        completion->level = COMPLETE_VISIBLE;
    else if (is_flush)
        completion = &unreported;
    gaspi_return_t status = is_for_all ? flush_all_ranks(queue, completion)
                                       : post_to_rank(queue, request->rank, checked, completion);
    if (follower && status == GASPI_SUCCESS)
        follower_start(follower, request->done, checked->done_region, tagged);
    else if (follower)
        follower_cancel(follower);
    return status;
}

/* What a transport may keep of the request. */
static COLD size_t budget_for(const struct command *command)
{
    const struct shape *shape = &command->shape;
    if (command->intent.action == GASPIX_SEND)
        return 0;
    return BUDGET_FOR_REQUEST +
           (shape->size && suits_transfers(command)
                ? shape_blocks(shape) * budget_for_transfer(shape->size)
                : shape_bytes(shape) + shape_blocks(shape) * 3 * sizeof(list_entry));
}

static gaspi_return_t post_in_section(struct queue *queue, const gaspix_request_t *request)
{
    struct checked_request checked;
    gaspi_return_t status = request_check(request, &checked);
    if (status != GASPI_SUCCESS)
        return status;
    gaspi_rank_t rank = request->rank == GASPIX_ANY_RANK ? runtime.job.rank : request->rank;
    if (is_in_handler && (status = budget_admit(queue, rank, budget_for(&checked.command))))
        return status;
    if (request->tag != GASPI_TAG_NULL) {
        struct tagged *tagged;
        status = tags_accept(queue, request->tag, rank, 1, &tagged);
        return status ? status
                      : tags_follow(queue, tagged,
                                    post_followed(queue, request, &checked, &tagged->completion));
    }
    if (!queue_take_entries(queue, rank, 1))
        return GASPI_QUEUE_FULL;
    status = post_followed(queue, request, &checked, NULL);
    return status == GASPI_SUCCESS ? status : queue_refund(queue, 1, status);
}

/* TIMEOUT if the stripes cannot be had now. */
static gaspi_return_t try_to_post(const gaspix_request_t *request, gaspi_queue_id_t id)
{
    struct queue *queue = queue_find(id);
    if (!queue)
        return refuse_queue(id);
    queue_read_lock_for(queue, request->tag);
    gaspi_return_t status = post_in_section(queue, request);
    rcu_read_unlock();
    return status;
}

/* Outside RCU sections, which must not wait for other ranks. */
static COLD gaspi_return_t retry(const gaspix_request_t *request, gaspi_queue_id_t queue,
                                 gaspi_timeout_t timeout)
{
    struct waiter waiter =
        WAITER_FOR(larger(timeout, ATOMIC_LEAST_TIMEOUT_MS),
                   "gaspix_post, behind another accumulate into segment %u of rank %u",
                   request->remote.segment, request->rank);
    gaspi_return_t status;
    while ((status = atomic_pause_for_stripes(&waiter)) == GASPI_SUCCESS &&
           (status = try_to_post(request, queue)) == GASPI_TIMEOUT)
        continue;
    return status;
}

gaspi_return_t request_submit(const gaspix_request_t *request, gaspi_queue_id_t queue,
                              gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler("gaspix_post");
    gaspi_return_t status = runtime_enter_fast_as(ORDER_BEFORE_RANKS);
    if (status != GASPI_SUCCESS)
        return status;
    status = request ? try_to_post(request, queue) : refuse_null("the request");
    return runtime_leave_fast(status == GASPI_TIMEOUT ? retry(request, queue, timeout) : status);
}
