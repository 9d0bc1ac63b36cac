#include "lib/rma/request/check.h"

#include "lib/inbox/packet.h"
#include "lib/memory/remote_segment.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static gaspi_return_t check_action(const gaspix_request_t *request, struct command *command)
{
    const unsigned long *reserved = request->reserved;
    if (reserved[0] | reserved[1] | reserved[2] | reserved[3])
        return REFUSAL(GASPI_ERROR, "the field `reserved` is not zero");
    if (request->action < GASPIX_WRITE || request->action > GASPIX_SEND)
        return REFUSAL(GASPI_ERROR, "it has no action %u", request->action);
    bool is_for_all = request->action == GASPIX_FLUSH && request->rank == GASPIX_ANY_RANK &&
                      !request->arrived.value;
    if (request->rank >= runtime.job.rank_count && !is_for_all)
        return refuse_rank(request->rank);
    if (request->action == GASPIX_SEND && request->inbox >= INBOXES)
        return REFUSAL(GASPI_ERR_INV_NUM, "inbox %u is not below %d", request->inbox, INBOXES);
    command->intent.action = (uint8_t)request->action;
    if (request->action != GASPIX_ACCUMULATE && request->action != GASPIX_FETCH_ACCUMULATE)
        return GASPI_SUCCESS;
    if (!operation_resolve(request->operation, request->type, &command->kernel) ||
        (request->action == GASPIX_ACCUMULATE && request->operation == GASPIX_OP_FETCH))
        return refuse_operation(request->operation, request->type);
    command->intent.operation = (uint8_t)request->operation;
    command->intent.type = (uint8_t)request->type;
    return request->size & (element_size_of(request->type) - 1)
               ? REFUSAL(GASPI_ERR_INV_SIZE, "%lu bytes are not whole elements of %zu",
                         request->size, element_size_of(request->type))
               : GASPI_SUCCESS;
}

/* The strides are known not to overflow. */
static bool blocks_are_apart(const size_t stride[2], const struct shape *shape)
{
    const size_t *repeat = shape->repeat;
    unsigned inner = repeat[0] == 1 || (repeat[1] > 1 && stride[1] < stride[0]);
    unsigned outer = !inner;
    return (repeat[inner] == 1 || stride[inner] >= shape->size) &&
           (repeat[outer] == 1 ||
            stride[outer] >= (repeat[inner] - 1) * stride[inner] + shape->size);
}

/* For a shape of several blocks. */
static bool resolve_blocks(const gaspix_place_t *given, const struct shape *shape,
                           bool is_destination, struct place *place, struct extent *extent)
{
    if ((place->at = given->at))
        return place_measure(place, shape, extent);
    place->stride[0] = given->stride[0] ? given->stride[0] : shape->size;
    place->stride[1] = given->stride[1];
    if (!given->stride[1] && shape->repeat[1] > 1 &&
        __builtin_mul_overflow(shape->repeat[0], place->stride[0], &place->stride[1]))
        return false;
    return place_measure(place, shape, extent) &&
           (!is_destination || blocks_are_apart(place->stride, shape));
}

/* The place is all zeros but for its memory. */
static ALWAYS_INLINE gaspi_return_t check_place(const gaspix_place_t *given,
                                                const struct shape *shape, bool is_destination,
                                                size_t segment_size, gaspi_return_t bad_offset,
                                                struct place *place, struct extent *extent)
{
    if (given->offset >= segment_size)
        return bad_offset;
    place->offset = given->offset;
    if (shape_blocks(shape) == 1 && !given->at)
        *extent = (struct extent){.start = given->offset, .end = given->offset + shape->size};
    else if (!resolve_blocks(given, shape, is_destination, place, extent))
        return GASPI_ERR_INV_COMMSIZE;
    return extent->end <= segment_size ? GASPI_SUCCESS : GASPI_ERR_INV_COMMSIZE;
}

static COLD void explain_place(gaspi_return_t code, const gaspix_place_t *given,
                               const struct shape *shape, gaspi_rank_t rank, size_t total)
{
    if (shape_blocks(shape) == 1 && !given->at)
        refusal_explain_range(code, given->segment, rank, given->offset, shape->size, total);
    else if (given->at)
        refusal_explain(code,
                        "%zu listed blocks of %zu bytes from offset %lu on do not fit segment %u "
                        "of rank %u, which has %zu bytes",
                        shape_blocks(shape), shape->size, given->offset, given->segment, rank,
                        total);
    else
        refusal_explain(code,
                        "%zu x %zu blocks of %zu bytes at offset %lu, with strides %lu and %lu, "
                        "overlap or do not fit segment %u of rank %u, which has %zu bytes",
                        shape->repeat[0], shape->repeat[1], shape->size, given->offset,
                        given->stride[0], given->stride[1], given->segment, rank, total);
}

static ALWAYS_INLINE gaspi_return_t check_local(const gaspix_place_t *given,
                                                const struct shape *shape, bool is_destination,
                                                const struct region **region, struct place *place)
{
    if (!(*region = region_find(given->segment)))
        return refuse_segment(given->segment);
    place->memory = (*region)->data;
    gaspi_return_t status = check_place(given, shape, is_destination, (*region)->size,
                                        GASPI_ERR_INV_LOC_OFF, place, &(struct extent){0});
    if (status != GASPI_SUCCESS)
        explain_place(status, given, shape, runtime.job.rank, (*region)->size);
    return status;
}

static gaspi_return_t check_source(const gaspix_request_t *request, struct command *command)
{
    if (request->action == GASPIX_READ || command->intent.operation == GASPIX_OP_FETCH)
        return GASPI_SUCCESS;
    if (!request->data)
        return check_local(&request->local, &command->shape, false, &command->source_region,
                           &command->source);
    command->source = place_packed(request->data, &command->shape);
    return shape_bytes(&command->shape) <= REQUEST_DATA_MAX
               ? GASPI_SUCCESS
               : refuse_size(shape_bytes(&command->shape), "the limit for `data`",
                             REQUEST_DATA_MAX);
}

static gaspi_return_t check_target(const gaspix_request_t *request, struct command *command)
{
    struct remote_segment *remote = remote_segment_find(request->remote.segment, request->rank);
    gaspi_return_t status =
        remote ? GASPI_SUCCESS
               : remote_segment_get(request->remote.segment, request->rank, &remote);
    if (status != GASPI_SUCCESS)
        return status;
    command->remote = remote;
    command->intent.segment = remote->descriptor.id;
    command->intent.generation = remote->descriptor.generation;
    command->target.memory = remote->data;
    bool is_destination = command->source.memory != NULL;
    status = check_place(&request->remote, &command->shape, is_destination, remote->size,
                         GASPI_ERR_INV_REM_OFF, &command->target, &command->extent);
    if (status != GASPI_SUCCESS)
        explain_place(status, &request->remote, &command->shape, request->rank, remote->size);
    if (status != GASPI_SUCCESS || !command_is_atomic(command))
        return status;
    size_t misalignment =
        (remote->descriptor.address + request->remote.offset) | command->extent.distances;
    return misalignment & (element_size_of(request->type) - 1)
               ? REFUSAL(GASPI_ERR_UNALIGN_OFF,
                         "a block from offset %lu on in segment %u of rank %u is not aligned to "
                         "%zu bytes",
                         request->remote.offset, request->remote.segment, request->rank,
                         element_size_of(request->type))
               : GASPI_SUCCESS;
}

/* Joins the blocks of a row where no place has gaps, and makes rows of one block a single row. */
static void simplify(struct command *command)
{
    struct shape *shape = &command->shape;
    struct place *places[3] = {&command->target};
    size_t count = 1;
    if (command->source.memory)
        places[count++] = &command->source;
    if (command->result.memory)
        places[count++] = &command->result;
    while (shape_blocks(shape) > 1) {
        for (size_t i = 0; i < count; i++)
            if (shape->repeat[0] > 1 && places[i]->stride[0] != shape->size)
                return;
        *shape = (struct shape){shape->size * shape->repeat[0], {shape->repeat[1], 1}};
        for (size_t i = 0; i < count; i++)
            places[i]->stride[0] = places[i]->stride[1];
    }
}

/* The CPU carries these out. */
static gaspi_return_t check_on_host(const struct command *command, const char *action)
{
    return UNLIKELY(command_moves_gpu_memory(command))
               ? REFUSAL(GASPI_ERR_INV_SEG, "%s cannot use a segment in GPU memory", action)
               : GASPI_SUCCESS;
}

static gaspi_return_t check_send(const gaspix_request_t *request, struct command *command)
{
    gaspi_return_t status = check_source(request, command);
    return status ? status : check_on_host(command, "GASPIX_SEND");
}

static gaspi_return_t check_shape(const gaspix_request_t *request, struct command *command)
{
    struct shape *shape = &command->shape;
    *shape = (struct shape){request->size,
                            {larger(request->repeat[0], 1), larger(request->repeat[1], 1)}};
    size_t bytes;
    if (__builtin_mul_overflow(shape->repeat[0], shape->repeat[1], &bytes) ||
        __builtin_mul_overflow(bytes, shape->size, &bytes) || bytes > config.transfer_size_max)
        return REFUSAL(GASPI_ERR_INV_COMMSIZE,
                       "%zu x %zu blocks of %zu bytes exceed gaspi_transfer_size_max, %lu",
                       shape->repeat[0], shape->repeat[1], shape->size, config.transfer_size_max);
    if (request->action == GASPIX_SEND)
        return bytes <= SEND_SIZE_MAX
                   ? check_send(request, command)
                   : refuse_size(bytes, "the limit for a message", SEND_SIZE_MAX);
    gaspi_return_t status = check_source(request, command);
    if (status == GASPI_SUCCESS && command_has_reply(command))
        status = check_local(request->action == GASPIX_READ ? &request->local : &request->result,
                             shape, true, &command->result_region, &command->result);
    if (status == GASPI_SUCCESS)
        status = check_target(request, command);
    if (status == GASPI_SUCCESS && command_is_atomic(command))
        status = check_on_host(command, "an accumulate");
    if (status == GASPI_SUCCESS && shape_blocks(shape) > 1)
        simplify(command);
    return status;
}

static gaspi_return_t check_counts(const gaspix_request_t *request, struct checked_request *checked)
{
    const gaspix_count_t *arrived = &request->arrived;
    const gaspix_count_t *done = &request->done;
    if (arrived->value && arrived->id >= config.notification_num)
        return refuse_notification(arrived->id, config.notification_num);
    if (done->value && done->id >= config.notification_num)
        return refuse_notification(done->id, config.notification_num);
    if (done->value && !(checked->done_region = region_find(done->segment)))
        return refuse_segment(done->segment);
    if (!arrived->value)
        return GASPI_SUCCESS;
    gaspi_return_t status =
        remote_segment_get(arrived->segment, request->rank, &checked->arrival_segment);
    if (status != GASPI_SUCCESS)
        return status;
    struct command_intent *intent = &checked->command.intent;
    intent->counted_segment = arrived->segment;
    intent->counted_generation = checked->arrival_segment->descriptor.generation;
    intent->id = arrived->id;
    intent->value = arrived->value;
    return GASPI_SUCCESS;
}

gaspi_return_t request_check(const gaspix_request_t *request, struct checked_request *checked)
{
    /* Copied, as compilers clear a structure of this size with an instruction that is slow to
     * start. */
    static const struct checked_request empty = {.command.shape.repeat = {1, 1}};
    *checked = empty;
    checked->inbox = request->inbox;
    checked->spared_inboxes = 0;
    gaspi_return_t status = check_action(request, &checked->command);
    if (status == GASPI_SUCCESS && request->action != GASPIX_FLUSH && request->size)
        status = check_shape(request, &checked->command);
    return status == GASPI_SUCCESS ? check_counts(request, checked) : status;
}
