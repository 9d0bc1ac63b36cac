#include "lib/rma/gpu/pipeline.h"

#include <stdlib.h>

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/util/remote_access.h"

enum { TRANSFERS_PER_POST = 64 };

_Static_assert((int)CHUNK_SIZE_MAX <= (int)COPIER_SLOT_SIZE, "a chunk fits a slot");

static struct open_chunk *chunk_at(struct gpu_pipeline *pipeline, unsigned count)
{
    return &pipeline->window[count % PIPELINE_WINDOW];
}

static bool has_failed(const struct gpu_operation *operation)
{
    return operation->forwarded.status != GASPI_SUCCESS;
}

static void fail(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    operation->forwarded.status = GASPI_ERROR;
    pipeline->is_broken = true;
    pipeline->commons->failure_round += !pipeline->commons->queue->has_failure;
    pipeline->failure_round = pipeline->commons->failure_round;
    queue_note_failure(pipeline->commons->queue);
}

/* As in a transport, a write to a rank that has left in good order is harmless. */
static void lose(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    if (peer_is(pipeline->rank, PEER_LEFT) && !operation_is_read(operation))
        return;
    peer_fail(pipeline->rank, NULL);
    pipeline->commons->queue->has_lost_request = true;
    operation->forwarded.status = GASPI_ERROR;
}

/* Copies */

enum end { END_HERE, END_THERE };

static enum end source_of(const struct gpu_operation *operation)
{
    return operation_is_read(operation) ? END_THERE : END_HERE;
}

static enum end destination_of(const struct gpu_operation *operation)
{
    return operation_is_read(operation) ? END_HERE : END_THERE;
}

static const struct gpu_device *device_at(const struct gpu_operation *operation, enum end end)
{
    return end == END_HERE ? operation->device_here : operation->device_there;
}

static char *address_at(const struct gpu_operation *operation, enum end end, struct gpu_piece piece)
{
    return end == END_HERE ? operation->here.memory + piece.here
                           : operation->there.memory + piece.there;
}

/* Between one end and packed bytes, which for GPU memory are those of the chunk's slot. */
static void copy_packed(const struct open_chunk *chunk, enum end end, char *packed)
{
    const struct gpu_operation *operation = chunk->operation;
    bool is_source = end == source_of(operation);
    remote_access_begin();
    for (size_t at = chunk->start; at < chunk->end;) {
        struct gpu_piece piece = operation_piece(operation, at, chunk->end);
        char *to = is_source ? packed : address_at(operation, end, piece);
        char *from = is_source ? address_at(operation, end, piece) : packed;
        if (device_at(operation, end))
            copier_add(chunk->slot, to, from, piece.size);
        else
            copy_bytes(to, from, piece.size);
        at += piece.size;
        packed += piece.size;
    }
    remote_access_end();
}

static void copy_between_gpus(const struct open_chunk *chunk)
{
    const struct gpu_operation *operation = chunk->operation;
    for (size_t at = chunk->start; at < chunk->end;) {
        struct gpu_piece piece = operation_piece(operation, at, chunk->end);
        copier_add(chunk->slot, address_at(operation, destination_of(operation), piece),
                   address_at(operation, source_of(operation), piece), piece.size);
        at += piece.size;
    }
}

/* False if the slot must be waited for. After a failure the chunk has none. */
static bool take_slot(struct gpu_pipeline *pipeline, struct open_chunk *chunk)
{
    struct copier *copier = pipeline->path == PATH_COPY ? pipeline->copier
                                                        : copier_for(&pipeline->commons->copiers,
                                                                     chunk->operation->device_here);
    if (!copier)
        fail(pipeline, chunk->operation);
    return !copier || (chunk->slot = copier_take(copier));
}

/* False until the chunk's copies, if it has any, are over. */
static bool await_copies(struct gpu_pipeline *pipeline, const struct open_chunk *chunk)
{
    enum gpu_result result = chunk->slot ? copier_poll(chunk->slot) : GPU_OK;
    if (result != GPU_OK && result != GPU_PENDING)
        fail(pipeline, chunk->operation);
    return result != GPU_PENDING;
}

static void give_slot_back(struct open_chunk *chunk)
{
    if (chunk->slot)
        copier_give_back(chunk->slot);
    chunk->slot = NULL;
}

/* Issuing */

/* The next bytes of the operation, but no more than that many. */
static struct open_chunk next_chunk(struct gpu_operation *operation, size_t most)
{
    size_t start = operation->issued_bytes;
    return (struct open_chunk){operation, operation_is_read(operation) ? CHUNK_READ : CHUNK_WRITE,
                               start, start + smaller(most, shape_bytes(&operation->shape) - start),
                               NULL};
}

static void open_chunk(struct gpu_pipeline *pipeline, const struct open_chunk *chunk)
{
    struct gpu_operation *operation = chunk->operation;
    *chunk_at(pipeline, pipeline->issued++) = *chunk;
    operation->open_chunks++;
    operation->issued_bytes += chunk->end - chunk->start;
    operation->is_issued = operation->issued_bytes == shape_bytes(&operation->shape);
}

/* As memmove does, it begins at the end of a block that moves up. */
static struct open_chunk next_overlapping_chunk(struct gpu_operation *operation)
{
    size_t size = operation->shape.size;
    size_t within = operation->issued_bytes % size;
    struct open_chunk chunk = next_chunk(operation, smaller(size - within, COPIER_SLOT_SIZE));
    struct gpu_piece piece = operation_piece(operation, chunk.start, chunk.end);
    if ((uintptr_t)address_at(operation, destination_of(operation), piece) >
        (uintptr_t)address_at(operation, source_of(operation), piece)) {
        chunk.end = (chunk.start / size + 1) * size - within;
        chunk.start = chunk.end - piece.size;
    }
    return chunk;
}

static bool issue_copy(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    bool needs_buffer = operation->overlaps || !operation->device_here || !operation->device_there;
    struct open_chunk chunk =
        operation->overlaps ? next_overlapping_chunk(operation)
                            : next_chunk(operation, needs_buffer ? COPIER_SLOT_SIZE : SIZE_MAX);
    if (!(chunk.slot = copier_take(pipeline->copier)))
        return false;
    if (!needs_buffer)
        copy_between_gpus(&chunk);
    else
        copy_packed(&chunk, source_of(operation), chunk.slot->buffer);
    if (needs_buffer && device_at(operation, destination_of(operation)))
        copy_packed(&chunk, destination_of(operation), chunk.slot->buffer);
    copier_start(chunk.slot);
    open_chunk(pipeline, &chunk);
    return true;
}

static bool issue_staged(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    /* One range fewer, since a chunk may begin within a block. */
    struct open_chunk chunk = next_chunk(
        operation, smaller(CHUNK_SIZE_MAX, (CHUNK_RANGES_MAX - 1) * operation->shape.size));
    if (!operation->remote)
        chunk.kind = operation->request.adds ? CHUNK_ADD : CHUNK_SET;
    if (chunk.kind == CHUNK_WRITE && operation->device_here && !take_slot(pipeline, &chunk))
        return false;
    if (chunk.slot) {
        copy_packed(&chunk, END_HERE, chunk.slot->buffer);
        copier_start(chunk.slot);
    }
    open_chunk(pipeline, &chunk);
    return true;
}

/* False if the request is to be posted again later. */
static bool forward(struct gpu_pipeline *pipeline, struct gpu_operation *operation,
                    const struct request *request)
{
    gaspi_return_t status = queue_forward(pipeline->commons->queue, request);
    if (status == GASPI_TIMEOUT || status == GASPI_ERR_MEMALLOC)
        return false;
    if (status != GASPI_SUCCESS)
        fail(pipeline, operation);
    return true;
}

static bool issue_direct(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    bool is_read = operation_is_read(operation);
    size_t total = shape_bytes(&operation->shape);
    /* The target may poll such a word, so the writes before it must have been flushed. */
    if (total <= sizeof(uint64_t) && pipeline->issued != pipeline->ended)
        return false;
    struct transfer transfers[TRANSFERS_PER_POST];
    struct request request = {.opcode = is_read ? OPCODE_READ : OPCODE_WRITE,
                              .rank = pipeline->rank,
                              .completion = &operation->forwarded,
                              .transfers = transfers};
    size_t at = operation->issued_bytes;
    if (!at)
        operation->forwarded.level = is_read ? COMPLETE_LOCAL : COMPLETE_VISIBLE;
    for (; at < total && request.count < TRANSFERS_PER_POST; at += operation->shape.size) {
        struct gpu_piece piece = operation_piece(operation, at, total);
        transfers[request.count++] = (struct transfer){operation->local, piece.here,
                                                       operation->remote, piece.there, piece.size};
    }
    if (!forward(pipeline, operation, &request))
        return false;
    operation->issued_bytes = at;
    operation->is_issued = at == total;
    if (at == total && !is_read && (operation->remote->descriptor.flags & SEGMENT_NEEDS_FLUSH))
        open_chunk(pipeline, &(struct open_chunk){.operation = operation, .kind = CHUNK_FLUSH});
    return true;
}

static bool is_notification(const struct gpu_operation *operation)
{
    return !operation->command && !operation->request.count && operation->request.value;
}

/* A notification joins the operations before it if their path can keep it behind them. */
static enum gpu_path path_without_gpu(const struct gpu_pipeline *pipeline,
                                      const struct gpu_operation *operation)
{
    const struct request *request = &operation->request;
    if (!is_notification(operation) || operation == pipeline_oldest(pipeline) ||
        pipeline->is_reading != operation_is_read(operation))
        return PATH_FORWARD;
    if (pipeline->path == PATH_STAGED && !pipeline->is_reading)
        return PATH_STAGED;
    return pipeline->path == PATH_COPY &&
                   (request->notified_region || request->notified_remote->notifications)
               ? PATH_COPY
               : PATH_FORWARD;
}

/* Lets the operation's path take over once all earlier operations are over. False until then. */
static bool enter_path(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    enum gpu_path path = operation->path;
    bool is_oldest = operation == pipeline_oldest(pipeline);
    struct copier *copier = path == PATH_COPY ? pipeline->copier : NULL;
    if (path == PATH_COPY && operation->remote) {
        /* An import is open for the streams of one device only. */
        const struct gpu_device *device =
            device_at(operation, operation->import ? END_THERE : destination_of(operation));
        copier = copier_for(&pipeline->commons->copiers,
                            device ? device : device_at(operation, source_of(operation)));
        if (!copier) {
            fail(pipeline, operation);
            return true;
        }
    }
    /* No transport would keep a read's local notification behind the read. */
    if (operation->request.notified_region && path == PATH_FORWARD && !is_oldest)
        return false;
    /* Data lands in host memory at another step of its path than in a GPU. */
    bool is_to_gpu = operation->remote
                         ? !operation_is_read(operation) && !operation->remote->host_size
                         : pipeline->is_to_gpu;
    if (path == pipeline->path && copier == pipeline->copier && is_to_gpu == pipeline->is_to_gpu &&
        (path == PATH_FORWARD || pipeline->is_reading == operation_is_read(operation)))
        return true;
    if (!is_oldest || !completion_is_done(&pipeline->marker))
        return false;
    if (path == PATH_COPY || path == PATH_STAGED) {
        pipeline->marker.level = path == PATH_STAGED ? COMPLETE_ORDERED : COMPLETE_VISIBLE;
        struct request marker = {
            .opcode = OPCODE_WRITE, .rank = pipeline->rank, .completion = &pipeline->marker};
        if (queue_forward(pipeline->commons->queue, &marker) != GASPI_SUCCESS)
            return false;
    }
    pipeline->path = path;
    pipeline->copier = copier;
    pipeline->is_to_gpu = is_to_gpu;
    pipeline->is_reading = operation_is_read(operation);
    return true;
}

static bool issue_some(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    /* These need nothing more of the peer. end_operation sets or drops them. */
    if (operation->ends_read || (pipeline->has_lost_data && is_notification(operation) &&
                                 operation->request.notified_region)) {
        if (pipeline->path != PATH_COPY && operation != pipeline_oldest(pipeline))
            return false;
        operation->path = PATH_COPY;
        return operation->is_issued = true;
    }
    if (pipeline->is_broken || pipeline->has_lost_peer) {
        if (pipeline->is_broken)
            fail(pipeline, operation);
        else if (!request_is_marker(&operation->request) && !operation->request.notified_region)
            lose(pipeline, operation);
        operation->path = operation->remote ? operation->path : PATH_UNKNOWN;
        return operation->is_issued = true;
    }
    if (!operation->remote)
        operation->path = path_without_gpu(pipeline, operation);
    else if (operation->path == PATH_UNKNOWN)
        operation->path = operation_choose_path(operation);
    if (operation->path == PATH_UNKNOWN || !enter_path(pipeline, operation) ||
        !completion_is_done(&pipeline->marker) ||
        pipeline->issued - pipeline->ended == PIPELINE_WINDOW)
        return false;
    if (pipeline->is_broken)
        return true;
    switch (operation->path) {
    case PATH_COPY: /* a notification is set at its end */
        return operation->remote ? issue_copy(pipeline, operation) : (operation->is_issued = true);
    case PATH_STAGED:
        return issue_staged(pipeline, operation);
    case PATH_DIRECT:
        return issue_direct(pipeline, operation);
    default:
        return operation->is_issued = forward(pipeline, operation, &operation->request);
    }
}

static bool issue_next(struct gpu_pipeline *pipeline)
{
    struct gpu_operation *operation = pipeline->unissued;
    if (!operation || !issue_some(pipeline, operation))
        return false;
    if (operation->is_issued)
        pipeline->unissued = LIST_ITEM(operation->node.next, struct gpu_operation, node);
    return true;
}

/* Messages */

static gaspi_return_t send_chunk(struct gpu_pipeline *pipeline, const struct open_chunk *chunk)
{
    struct pipeline_commons *commons = pipeline->commons;
    const struct gpu_operation *operation = chunk->operation;
    const struct descriptor *descriptor =
        &(operation->remote ? operation->remote : operation->request.notified_remote)->descriptor;
    struct chunk_lead *lead = &commons->lead;
    lead->message = (struct message_head){.type = MESSAGE_CHUNK};
    lead->head = (struct chunk_head){.kind = (uint8_t)chunk->kind,
                                     .queue = (uint8_t)(commons->queue - queues),
                                     .segment = descriptor->id,
                                     .is_first = pipeline->sent == pipeline->answered,
                                     .generation = descriptor->generation,
                                     .size = (uint32_t)(chunk->end - chunk->start),
                                     .id = operation->request.id,
                                     .value = operation->request.value};
    struct gpu_piece piece = {0};
    for (size_t at = chunk->start; at < chunk->end; at += piece.size) {
        piece = operation_piece(operation, at, chunk->end);
        lead->ranges[lead->head.range_count++] = (struct chunk_range){piece.there, piece.size};
    }
    const char *data = chunk->slot ? chunk->slot->buffer : commons->packed;
    if (chunk->kind == CHUNK_WRITE && !chunk->slot)
        copy_packed(chunk, END_HERE, commons->packed);
    size_t lead_size = (size_t)((char *)(lead->ranges + lead->head.range_count) - (char *)lead);
    return message_send_tracked(pipeline->rank, &lead->message, lead_size, data,
                                chunk->kind == CHUNK_WRITE ? lead->head.size : 0);
}

/* A chunk that is not sent counts as answered. So the earlier ones must have been. */
static bool send_next(struct gpu_pipeline *pipeline)
{
    if (pipeline->sent == pipeline->issued)
        return false;
    struct open_chunk *chunk = chunk_at(pipeline, pipeline->sent);
    if (pipeline->path != PATH_COPY) {
        if (!await_copies(pipeline, chunk) || !completion_is_done(&chunk->operation->forwarded))
            return false;
    }
    if (pipeline->path == PATH_COPY || pipeline->is_broken) {
        if (pipeline->answered != pipeline->sent)
            return false;
        if (pipeline->path != PATH_COPY)
            fail(pipeline, chunk->operation);
        pipeline->answered++;
    } else if (send_chunk(pipeline, chunk) == GASPI_SUCCESS) {
        give_slot_back(chunk);
    } else {
        return false;
    }
    pipeline->sent++;
    return true;
}

/* A read of a segment that has been deleted brings no data. */
static bool take_answer(struct gpu_pipeline *pipeline)
{
    if (pipeline->answered == pipeline->sent)
        return false;
    struct open_chunk *chunk = chunk_at(pipeline, pipeline->answered);
    struct gpu_operation *operation = chunk->operation;
    struct kept_message *answer = LIST_ITEM(pipeline->answers.first, struct kept_message, node);
    if (!answer && !pipeline->has_lost_peer)
        return false;
    if (!answer) {
        lose(pipeline, operation);
    } else if (answer->head.detail != GASPI_SUCCESS) {
        fail(pipeline, operation);
    } else if (chunk->kind == CHUNK_READ && answer->size == chunk->end - chunk->start) {
        if (!operation->device_here)
            copy_packed(chunk, END_HERE, answer->body);
        else if (!take_slot(pipeline, chunk))
            return false;
        if (chunk->slot) {
            memcpy(chunk->slot->buffer, answer->body, answer->size);
            copy_packed(chunk, END_HERE, chunk->slot->buffer);
            copier_start(chunk->slot);
        }
    }
    list_take(&pipeline->answers);
    free(answer);
    pipeline->answered++;
    return true;
}

/* Ending */

/* Only the oldest operation's chunks end, so that host memory changes behind the notifications of
 * earlier ones. */
static bool end_chunk(struct gpu_pipeline *pipeline)
{
    struct open_chunk *chunk = chunk_at(pipeline, pipeline->ended);
    struct gpu_operation *operation = pipeline_oldest(pipeline);
    if (!operation || pipeline->ended == pipeline->answered || chunk->operation != operation ||
        !await_copies(pipeline, chunk))
        return false;
    if (pipeline->path == PATH_COPY && !has_failed(operation) &&
        !device_at(operation, destination_of(operation)))
        copy_packed(chunk, destination_of(operation), chunk->slot->buffer);
    give_slot_back(chunk);
    operation->open_chunks--;
    pipeline->ended++;
    return true;
}

/* A transport may release a dead peer's completions with SUCCESS. */
static bool may_have_lost_data(const struct gpu_pipeline *pipeline,
                               const struct gpu_operation *operation)
{
    return has_failed(operation) ||
           ((operation->path == PATH_DIRECT || operation->path == PATH_FORWARD) &&
            peer_is(pipeline->rank, PEER_CORRUPT));
}

static void end_notification(struct gpu_pipeline *pipeline, struct gpu_operation *operation)
{
    if (pipeline->is_broken) {
        fail(pipeline, operation);
    } else if (pipeline->has_lost_data && operation->request.notified_region) {
        pipeline->commons->queue->has_lost_request = true;
        operation->forwarded.status = GASPI_ERROR;
    } else {
        request_notify_mapped(&operation->request);
    }
}

static bool end_operation(struct gpu_pipeline *pipeline)
{
    struct gpu_operation *operation = pipeline_oldest(pipeline);
    if (!operation || !operation->is_issued || operation->open_chunks ||
        !completion_is_done(&operation->forwarded))
        return false;
    if (operation->path == PATH_DIRECT && operation_is_read(operation) && operation->device_here &&
        gpu_flush_needed() && gpu_flush_writes() != GPU_OK)
        fail(pipeline, operation);
    if (operation->path == PATH_COPY && !operation->remote)
        end_notification(pipeline, operation);
    pipeline->has_lost_data |= may_have_lost_data(pipeline, operation);
    list_take(&pipeline->operations);
    operation_destroy(operation, operation->forwarded.status);
    /* From now on requests pass the pipeline by, so the next operation needs a marker. */
    if (!pipeline->operations.first) {
        pipeline->path = PATH_UNKNOWN;
        pipeline->has_lost_data = false;
    }
    return true;
}

void pipeline_append(struct gpu_pipeline *pipeline, struct list *operations)
{
    if (!pipeline->unissued)
        pipeline->unissued = LIST_ITEM(operations->first, struct gpu_operation, node);
    while (operations->first)
        list_append(&pipeline->operations, list_take(operations));
}

/* A transport releases completions only when it is asked to. */
static void ask_transport(const struct gpu_pipeline *pipeline)
{
    const struct gpu_operation *oldest = pipeline_oldest(pipeline);
    if (completion_is_done(&pipeline->marker) &&
        (!oldest || completion_is_done(&oldest->forwarded)))
        return;
    struct lane *lane = pipeline->commons->queue->lanes[route_index(pipeline->rank)];
    lane->transport->progress(lane, PROGRESS_COMPLETIONS);
}

bool pipeline_advance(struct gpu_pipeline *pipeline)
{
    ask_transport(pipeline);
    bool has_moved = false;
    /* Bounded, as a post must return while copies go on ending. */
    for (unsigned steps = 0;
         steps < 64 * PIPELINE_WINDOW &&
         (issue_next(pipeline) || send_next(pipeline) || take_answer(pipeline) ||
          end_operation(pipeline) || end_chunk(pipeline));
         steps++)
        has_moved = true;
    return has_moved;
}
