/* The posting calls that take a tag. With GASPI_TAG_NULL they are the slow path of all others: they
 * take any request, and name what is wrong with a bad one. */
#include "lib/rma/posting.h"

#include "lib/rma/queue.h"
#include "lib/rma/send/budget.h"
#include "lib/rma/tags.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* A posting call's arguments, as the program gave them. */
struct posting {
    gaspi_tag_t tag;
    enum opcode opcode;
    gaspi_rank_t rank;
    gaspi_queue_id_t queue;
    gaspi_number_t count;
    const gaspi_segment_id_t *local_ids, *remote_ids;
    const gaspi_offset_t *local_offsets, *remote_offsets;
    const gaspi_size_t *sizes;
    bool is_list; /* then the notification takes a queue entry of its own */
    bool notifies;
    gaspi_segment_id_t notified_id;
    gaspi_notification_id_t id;
    gaspi_notification_t value;
};

/* A bad offset on either side goes before a bad size. */
static COLD gaspi_return_t refuse_transfer(const struct transfer *transfer)
{
    const struct region *local = transfer->local;
    const struct remote_segment *remote = transfer->remote;
    size_t size = transfer->size;
    gaspi_return_t here =
        range_check(transfer->local_offset, size, local->size, GASPI_ERR_INV_LOC_OFF);
    gaspi_return_t there =
        range_check(transfer->remote_offset, size, remote->size, GASPI_ERR_INV_REM_OFF);
    if (here == GASPI_ERR_INV_LOC_OFF || (here && there != GASPI_ERR_INV_REM_OFF))
        return refuse_range(here, local->descriptor.id, runtime.job.rank, transfer->local_offset,
                            size, local->size);
    if (there)
        return refuse_range(there, remote->descriptor.id, remote->rank, transfer->remote_offset,
                            size, remote->size);
    return refuse_size(size, "gaspi_transfer_size_max", config.transfer_size_max);
}

static gaspi_return_t resolve_transfer(const struct posting *posting, unsigned element,
                                       struct transfer *transfer)
{
    *transfer = (struct transfer){.local = region_find(posting->local_ids[element]),
                                  .local_offset = posting->local_offsets[element],
                                  .remote_offset = posting->remote_offsets[element],
                                  .size = posting->sizes[element]};
    if (!transfer->local)
        return refuse_segment(posting->local_ids[element]);
    gaspi_return_t status =
        remote_segment_get(posting->remote_ids[element], posting->rank, &transfer->remote);
    if (status != GASPI_SUCCESS)
        return status;
    bool fits = transfer->size <= config.transfer_size_max &&
                range_fits(transfer->local_offset, transfer->size, transfer->local->size) &&
                range_fits(transfer->remote_offset, transfer->size, transfer->remote->size);
    return fits ? GASPI_SUCCESS : refuse_transfer(transfer);
}

static gaspi_return_t resolve_notification(const struct posting *posting, struct request *request)
{
    gaspi_return_t status = GASPI_SUCCESS;
    if (posting->opcode == OPCODE_WRITE)
        status = remote_segment_get(posting->notified_id, posting->rank, &request->notified_remote);
    else if (!(request->notified_region = region_find(posting->notified_id)))
        status = refuse_segment(posting->notified_id);
    request->id = posting->id;
    request->value = posting->value;
    return status;
}

static gaspi_return_t resolve(const struct posting *posting, struct request *request,
                              struct transfer *transfers)
{
    *request =
        (struct request){.opcode = posting->opcode, .rank = posting->rank, .transfers = transfers};
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned element = 0; element < posting->count && status == GASPI_SUCCESS; element++)
        if (posting->sizes[element])
            status = resolve_transfer(posting, element, &transfers[request->count++]);
    if (status == GASPI_SUCCESS && posting->notifies)
        status = resolve_notification(posting, request);
    return status;
}

static gaspi_return_t dispatch_tagged(struct queue *queue, struct request *request, gaspi_tag_t tag,
                                      unsigned entries)
{
    struct tagged *tagged;
    gaspi_return_t status = tags_accept(queue, tag, request->rank, entries, &tagged);
    if (status != GASPI_SUCCESS)
        return status;
    request->completion = &tagged->completion;
    return tags_follow(queue, tagged, queue_post(queue, request));
}

static COLD gaspi_return_t admit_from_handler(struct queue *queue, const struct request *request)
{
    size_t bytes = BUDGET_FOR_REQUEST;
    for (unsigned i = 0; i < request->count; i++)
        bytes += budget_for_transfer(request->transfers[i].size);
    return budget_admit(queue, request->rank, bytes);
}

static gaspi_return_t post_in_section(struct queue *queue, const struct posting *posting)
{
    struct transfer transfers[larger(posting->count, 1)];
    struct request request;
    gaspi_return_t status = resolve(posting, &request, transfers);
    if (status == GASPI_SUCCESS && is_in_handler)
        status = admit_from_handler(queue, &request);
    if (status != GASPI_SUCCESS)
        return status;
    unsigned entries = request.count + (posting->notifies && (posting->is_list || !request.count));
    if (posting->tag != GASPI_TAG_NULL)
        return dispatch_tagged(queue, &request, posting->tag, entries ? entries : 1);
    if (!entries)
        return GASPI_SUCCESS;
    if (!queue_take_entries(queue, posting->rank, entries))
        return GASPI_QUEUE_FULL;
    status = queue_post(queue, &request);
    return status == GASPI_SUCCESS ? status : queue_refund(queue, entries, status);
}

static gaspi_return_t check_and_post(const struct posting *posting)
{
    if (posting->count > TRANSFER_LIST_MAX)
        return REFUSAL(GASPI_ERR_INV_NUM, "the list has %u elements, and the most is %d",
                       posting->count, TRANSFER_LIST_MAX);
    if (posting->count && !(posting->local_ids && posting->local_offsets && posting->remote_ids &&
                            posting->remote_offsets && posting->sizes))
        return refuse_null("one of the lists");
    if (posting->rank >= runtime.job.rank_count)
        return refuse_rank(posting->rank);
    struct queue *queue = queue_find(posting->queue);
    if (!queue)
        return refuse_queue(posting->queue);
    if (posting->notifies && posting->id >= config.notification_num)
        return refuse_notification(posting->id, config.notification_num);
    if (posting->notifies && !posting->value)
        return REFUSAL(GASPI_ERR_INV_NOTIF_VAL,
                       "the value for notification %u is 0, which means unset", posting->id);

    queue_read_lock_for(queue, posting->tag);
    gaspi_return_t status = post_in_section(queue, posting);
    rcu_read_unlock();
    return status;
}

enum { OPERATIONS = GASPI_OP_READ_LIST_NOTIFY - GASPI_OP_WRITE + 1 };

static const struct posting_kind {
    enum opcode opcode;
    bool is_list, notifies;
} kinds[OPERATIONS] = {
    [GASPI_OP_READ - GASPI_OP_WRITE] = {OPCODE_READ, false, false},
    [GASPI_OP_NOTIFY - GASPI_OP_WRITE] = {OPCODE_WRITE, false, true},
    [GASPI_OP_WRITE_NOTIFY - GASPI_OP_WRITE] = {OPCODE_WRITE, false, true},
    [GASPI_OP_READ_NOTIFY - GASPI_OP_WRITE] = {OPCODE_READ, false, true},
    [GASPI_OP_WRITE_LIST - GASPI_OP_WRITE] = {OPCODE_WRITE, true, false},
    [GASPI_OP_READ_LIST - GASPI_OP_WRITE] = {OPCODE_READ, true, false},
    [GASPI_OP_WRITE_LIST_NOTIFY - GASPI_OP_WRITE] = {OPCODE_WRITE, true, true},
    [GASPI_OP_READ_LIST_NOTIFY - GASPI_OP_WRITE] = {OPCODE_READ, true, true},
};

static const struct posting_kind *kind_of(gaspi_operation_type_t operation)
{
    unsigned index = (unsigned)operation - GASPI_OP_WRITE;
    return index < OPERATIONS ? &kinds[index] : NULL;
}

static gaspi_return_t submit(gaspi_operation_type_t operation, struct posting *posting)
{
    const struct posting_kind *kind = kind_of(operation);
    if (!kind || kind->is_list != posting->is_list)
        return runtime_is_up() ? REFUSAL(GASPI_ERROR, "it has no operation %u", operation)
                               : GASPI_ERR_NOINIT;
    posting->opcode = kind->opcode;
    posting->notifies = kind->notifies;
    if (kind->opcode == OPCODE_READ)
        posting->value = 1;
    gaspi_return_t status = runtime_enter_fast_as(ORDER_BEFORE_RANKS);
    return status ? status : runtime_leave_fast(check_and_post(posting));
}

#pragma weak gaspi_operation_get_num_requests = pgaspi_operation_get_num_requests
gaspi_return_t pgaspi_operation_get_num_requests(gaspi_operation_type_t operation,
                                                 gaspi_number_t elements, gaspi_number_t *requests)
{
    NOTE_CALL();
    (void)elements;
    if (!requests)
        return refuse_null("the result");
    if (!kind_of(operation))
        return REFUSAL(GASPI_ERROR, "there is no operation %u", operation);
    *requests = 1;
    return GASPI_SUCCESS;
}

gaspi_return_t posting_submit(gaspi_operation_type_t operation, gaspi_tag_t tag,
                              gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                              gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                              gaspi_offset_t remote_offset, gaspi_size_t size,
                              gaspi_notification_id_t id, gaspi_notification_t value,
                              gaspi_queue_id_t queue)
{
    struct posting posting = {
        .tag = tag,
        .rank = rank,
        .queue = queue,
        .count = operation != GASPI_OP_NOTIFY,
        .local_ids = &local_id,
        .remote_ids = &remote_id,
        .local_offsets = &local_offset,
        .remote_offsets = &remote_offset,
        .sizes = &size,
        .notified_id = operation == GASPI_OP_READ_NOTIFY ? local_id : remote_id,
        .id = id,
        .value = value,
    };
    return submit(operation, &posting);
}

gaspi_return_t posting_submit_list(gaspi_operation_type_t operation, gaspi_tag_t tag,
                                   gaspi_number_t count, const gaspi_segment_id_t *local_ids,
                                   const gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                   const gaspi_segment_id_t *remote_ids,
                                   const gaspi_offset_t *remote_offsets, const gaspi_size_t *sizes,
                                   gaspi_segment_id_t notified_id, gaspi_notification_id_t id,
                                   gaspi_notification_t value, gaspi_queue_id_t queue)
{
    struct posting posting = {
        .tag = tag,
        .rank = rank,
        .queue = queue,
        .count = count,
        .local_ids = local_ids,
        .remote_ids = remote_ids,
        .local_offsets = local_offsets,
        .remote_offsets = remote_offsets,
        .sizes = sizes,
        .is_list = true,
        .notified_id = notified_id,
        .id = id,
        .value = value,
    };
    return submit(operation, &posting);
}

#pragma weak gaspi_operation_submit = pgaspi_operation_submit
gaspi_return_t pgaspi_operation_submit(gaspi_operation_type_t operation, gaspi_tag_t tag,
                                       gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                                       gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                                       gaspi_offset_t remote_offset, gaspi_size_t size,
                                       gaspi_notification_id_t id, gaspi_notification_t value,
                                       gaspi_queue_id_t queue, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit(operation, tag, local_id, local_offset, rank, remote_id, remote_offset,
                          size, id, value, queue);
}

#pragma weak gaspi_operation_list_submit = pgaspi_operation_list_submit
gaspi_return_t pgaspi_operation_list_submit(gaspi_operation_type_t operation, gaspi_tag_t tag,
                                            gaspi_number_t count, gaspi_segment_id_t *local_ids,
                                            gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                            gaspi_segment_id_t *remote_ids,
                                            gaspi_offset_t *remote_offsets, gaspi_size_t *sizes,
                                            gaspi_segment_id_t notified_id,
                                            gaspi_notification_id_t id, gaspi_notification_t value,
                                            gaspi_queue_id_t queue, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit_list(operation, tag, count, local_ids, local_offsets, rank, remote_ids,
                               remote_offsets, sizes, notified_id, id, value, queue);
}
