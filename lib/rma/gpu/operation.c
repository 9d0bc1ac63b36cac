#include "lib/rma/gpu/operation.h"

#include <stdlib.h>

#include "common/log.h"
#include "lib/memory/remote_segment.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static struct region *use(const struct region *region)
{
    if (region)
        region_begin_use((struct region *)region);
    return (struct region *)region;
}

/* An own segment's data and notifications last only as long as its region. */
static bool hold_remote(struct gpu_operation *operation, unsigned index,
                        struct remote_segment *remote)
{
    if (!remote)
        return true;
    remote_segment_retain(operation->held[index] = remote);
    return remote->transport || (operation->used[2 + index] = region_use_served(
                                     remote->descriptor.id, remote->descriptor.generation));
}

static bool blocks_overlap(const struct gpu_operation *operation)
{
    size_t size = operation->shape.size;
    for (size_t start = 0; start < shape_bytes(&operation->shape); start += size) {
        struct gpu_piece piece = operation_piece(operation, start, SIZE_MAX);
        uintptr_t here = (uintptr_t)operation->here.memory + piece.here;
        uintptr_t there = (uintptr_t)operation->there.memory + piece.there;
        if (here < there + size && there < here + size)
            return true;
    }
    return false;
}

static gaspi_return_t describe_move(struct gpu_operation *operation)
{
    const struct command *command = operation->command;
    const struct transfer *transfer = operation->request.transfers;
    bool is_read = operation_is_read(operation);
    operation->remote = operation->held[0];
    if (command) {
        operation->local = is_read ? command->result_region : command->source_region;
        operation->shape = command->shape;
        operation->here = is_read ? command->result : command->source;
        operation->there = command->target;
    } else {
        operation->local = transfer->local;
        operation->shape = (struct shape){transfer->size, {1, 1}};
        operation->here = (struct place){transfer->local->data, .offset = transfer->local_offset};
        operation->there =
            (struct place){transfer->remote->data, .offset = transfer->remote_offset};
    }
    if (operation->local && operation->local->gpu)
        operation->device_here = &operation->local->gpu->device;
    const struct region *own = operation->used[2];
    if (!own || !own->gpu)
        return GASPI_SUCCESS;
    operation->there.memory = own->data;
    operation->device_there = &own->gpu->device;
    operation->overlaps = blocks_overlap(operation);
    return operation->device_here && operation->device_here->vendor != own->gpu->device.vendor
               ? REFUSAL(GASPI_ERR_INV_SEG, "segments %u and %u are on GPUs of two vendors",
                         operation->local->descriptor.id, own->descriptor.id)
               : GASPI_SUCCESS;
}

/* The request has at most one transfer. */
static gaspi_return_t append(struct list *operations, const struct request *request, bool ends_read)
{
    struct gpu_operation *operation = calloc(1, sizeof *operation);
    if (!operation)
        return GASPI_ERR_MEMALLOC;
    list_append(operations, &operation->node);
    operation->request = *request;
    operation->ends_read = ends_read;
    operation->request.completion = &operation->forwarded;
    operation->forwarded.level = request->completion ? request->completion->level : COMPLETE_LOCAL;
    struct remote_segment *remote = NULL;
    if (request->opcode == OPCODE_COMMAND) {
        if (!(operation->request.command = operation->command = command_keep(request->command)))
            return GASPI_ERR_MEMALLOC;
        operation->used[0] = use(request->command->source_region);
        operation->used[1] = use(request->command->result_region);
        remote = request->command->remote;
    } else if (request->count) {
        operation->transfer = *request->transfers;
        operation->request.transfers = &operation->transfer;
        operation->used[0] = use(request->transfers->local);
        remote = request->transfers->remote;
    } else {
        operation->used[0] = use(request->notified_region);
    }
    if (!hold_remote(operation, 0, remote) || !hold_remote(operation, 1, request->notified_remote))
        return GASPI_ERR_INV_SEG;
    return remote && request_moves_gpu_memory(request) ? describe_move(operation) : GASPI_SUCCESS;
}

static gaspi_return_t append_all(struct list *operations, const struct request *request)
{
    if (request->opcode == OPCODE_COMMAND ? !request_moves_gpu_memory(request) : !request->count)
        return append(operations, request, false);
    struct request part = {.opcode = request->opcode,
                           .rank = request->rank,
                           .completion = request->completion,
                           .command = request->command};
    gaspi_return_t status =
        request->opcode == OPCODE_COMMAND ? append(operations, &part, false) : GASPI_SUCCESS;
    for (unsigned i = 0; i < request->count && status == GASPI_SUCCESS; i++) {
        part.count = 1;
        part.transfers = &request->transfers[i];
        status = append(operations, &part, false);
    }
    if (status != GASPI_SUCCESS || !request->value)
        return status;
    part = *request;
    part.opcode = request_reads(request) ? OPCODE_READ : OPCODE_WRITE;
    part.count = 0;
    part.transfers = NULL;
    part.command = NULL;
    return append(operations, &part, request_reads(request) && request->notified_region);
}

gaspi_return_t operations_create(const struct request *request, struct list *operations)
{
    gaspi_return_t status = append_all(operations, request);
    while (status != GASPI_SUCCESS && operations->first)
        operation_destroy(LIST_ITEM(list_take(operations), struct gpu_operation, node), status);
    LIST_FOR_EACH (operation, operations, struct gpu_operation, node)
        if ((operation->outer = request->completion))
            completion_hold(operation->outer);
    return status;
}

static enum gpu_path stage(const struct gpu_operation *operation, const char *cause)
{
    static _Atomic bool is_said;
    if (!is_said && !atomic_exchange(&is_said, true))
        log_line("transfers of GPU memory with rank %u are staged through host memory, which is "
                 "slower: %s",
                 operation->remote->rank, cause);
    return PATH_STAGED;
}

static enum gpu_path choose_for_neighbour(struct gpu_operation *operation)
{
    if (!descriptor_is_on_gpu(&operation->remote->descriptor))
        return stage(operation, "its host memory is not mapped here; use gaspi_segment_create");
    /* Loading the driver would cost this rank a context on the GPU. */
    if (!operation->device_here && !gpu_in_use())
        return stage(operation, "this rank has no GPU driver loaded");
    enum import_state state =
        gpu_import_use(operation->remote, operation->device_here, &operation->import);
    if (state == IMPORT_ASKED)
        return PATH_UNKNOWN;
    if (state != IMPORT_OPEN)
        return operation->remote->notifications && operation->remote->notifications->is_deleted
                   ? PATH_STAGED
                   : stage(operation, "its segment has no IPC handle that opens here; use plain "
                                      "device memory, on a GPU that both ranks see");
    operation->there.memory = operation->import->mapping.address;
    operation->device_there = &operation->import->mapping.device;
    if (!operation->device_here ||
        operation->device_here->vendor == operation->device_there->vendor)
        return PATH_COPY;
    return stage(operation, "its GPU is of another vendor");
}

static bool nic_reaches(const struct descriptor *descriptor)
{
    return !descriptor_is_on_gpu(descriptor) || (descriptor->flags & SEGMENT_DIRECT);
}

enum gpu_path operation_choose_path(struct gpu_operation *operation)
{
    const struct transport *transport = operation->remote->transport;
    const struct region *local = operation->local;
    if (operation->there.memory)
        return PATH_COPY;
    if (transport->is_local)
        return choose_for_neighbour(operation);
    if (!(transport->capabilities & CAN_MOVE_GPU_MEMORY))
        return stage(operation, "the network between the two has no RDMA");
    if (local && !nic_reaches(&local->descriptor))
        return stage(operation, local->staging_cause ? local->staging_cause
                                                     : "the card cannot reach this rank's GPU");
    if (!nic_reaches(&operation->remote->descriptor))
        return stage(operation, "its card cannot reach its segment");
    /* Small blocks are better packed, and a NIC's reads land in any order. */
    bool is_packed = !local || (shape_blocks(&operation->shape) > 1 &&
                                (operation->shape.size < transport->least_transfer ||
                                 (operation_is_read(operation) && operation->here.at)));
    return is_packed ? PATH_STAGED : PATH_DIRECT;
}

void operation_drop_remotes(struct gpu_operation *operation)
{
    for (size_t i = 0; i < COUNT_OF(operation->held); i++) {
        if (operation->held[i])
            remote_segment_drop(operation->held[i]);
        operation->held[i] = NULL;
    }
    if (operation->import)
        gpu_import_end_use(operation->import);
    operation->import = NULL;
}

void operation_destroy(struct gpu_operation *operation, gaspi_return_t status)
{
    operation_drop_remotes(operation);
    for (size_t i = 0; i < COUNT_OF(operation->used); i++)
        if (operation->used[i])
            region_end_use(operation->used[i]);
    if (operation->outer)
        completion_release(operation->outer, status);
    free(operation->command);
    free(operation);
}
