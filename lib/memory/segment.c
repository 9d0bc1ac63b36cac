#include "lib/memory/segment.h"

#include <pthread.h>

#include "common/shortage.h"
#include "lib/memory/file/file_table.h"
#include "lib/memory/gpu_export.h"
#include "lib/memory/huge_pages.h"
#include "lib/memory/remote_segment.h"
#include "lib/net/ping.h"
#include "lib/net/rpc.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"
#include "lib/util/host_memory.h"

_Static_assert(sizeof(struct descriptor) <= RPC_KEY_MAX, "a descriptor is the key of its call");

struct observers segment_deletions;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

gaspi_return_t classify_memory(const void *start, size_t size, struct gpu_memory *memory)
{
    enum gpu_result result = size ? gpu_classify(start, size, memory) : GPU_UNSUPPORTED;
    if (result == GPU_OK)
        return GASPI_SUCCESS;
    if (result == GPU_INVALID && memory->allocation != GPU_HOST_MEMORY)
        return REFUSAL(GASPI_ERR_INV_SIZE, "%zu bytes at %p leave their allocation on the GPU",
                       size, start);
    *memory = (struct gpu_memory){0};
    return !size || memory_is_readable(start, size) ? GASPI_SUCCESS : GASPI_ERR_DEVICE;
}

static gaspi_return_t create_region(gaspi_segment_id_t id, size_t size, void *memory,
                                    gaspi_alloc_t policy, struct region **region)
{
    struct gpu_memory gpu;
    gaspi_return_t status = classify_memory(memory, memory ? size : 0, &gpu);
    if (status != GASPI_SUCCESS)
        return status;
    bool is_on_gpu =
        memory ? gpu.allocation != GPU_HOST_MEMORY
               : (policy | GASPI_MEM_INITIALIZED) == (GASPIX_MEM_GPU | GASPI_MEM_INITIALIZED);
    if (is_on_gpu)
        runtime.may_have_gpu = runtime.knows_gpu_segments = true;
    /* Fresh pages are zero under any other policy. */
    return is_on_gpu ? region_create_on_gpu(id, size, memory, &gpu, region)
                     : region_create(id, size, memory, region);
}

gaspi_return_t segment_check_new(gaspi_segment_id_t id)
{
    if (id >= config.segment_max)
        return REFUSAL(GASPI_ERR_INV_SEG, "segment %u is not below gaspi_segment_max, %u", id,
                       config.segment_max);
    return region_is_served(id) ? REFUSAL(GASPI_ERR_INV_SEG, "segment %u exists already", id)
                                : GASPI_SUCCESS;
}

gaspi_return_t segment_create(gaspi_segment_id_t id, size_t size, void *memory,
                              gaspi_alloc_t policy)
{
    pthread_mutex_lock(&table_lock);
    struct region *region;
    gaspi_return_t status = segment_check_new(id);
    if (status == GASPI_SUCCESS)
        status = remote_segments_reserve(id) ? create_region(id, size, memory, policy, &region)
                                             : out_of_memory("a segment");
    if (status == GASPI_SUCCESS) {
        regions[id] = region;
        huge_pages_start(region);
        status = remote_segment_register(runtime.job.rank, &region->descriptor);
    }
    pthread_mutex_unlock(&table_lock);
    return status;
}

gaspi_return_t segment_delete(gaspi_segment_id_t id)
{
    pthread_mutex_lock(&table_lock);
    struct region *region = atomic_exchange(&regions[id], NULL);
    if (region) {
        remote_segment_unregister_own(id);
        rcu_synchronize();
        observers_notify(&segment_deletions, id);
    }
    pthread_mutex_unlock(&table_lock);
    if (!region)
        return refuse_segment(id);
    region_await_loans(region);
    region_stop_serving(region);
    rpcs_forget(MESSAGE_REGISTER, &region->descriptor, sizeof region->descriptor);
    bool has_file = region->descriptor.memory_type == MEMORY_FILE;
    gaspi_return_t status = region_destroy(region);
    /* Only a shutdown fails that, and then closes the file. */
    return status == GASPI_SUCCESS && has_file && !file_table_close(id) ? GASPI_ERROR : status;
}

#pragma weak gaspi_segment_alloc = pgaspi_segment_alloc
gaspi_return_t pgaspi_segment_alloc(gaspi_segment_id_t id, gaspi_size_t size, gaspi_alloc_t policy)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(segment_create(id, size, NULL, policy));
}

#pragma weak gaspi_segment_bind = pgaspi_segment_bind
gaspi_return_t pgaspi_segment_bind(gaspi_segment_id_t id, gaspi_pointer_t memory, gaspi_size_t size,
                                   gaspi_memory_description_t description)
{
    NOTE_CALL();
    (void)description;
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(segment_create(id, size, memory, GASPI_ALLOC_DEFAULT));
}

#pragma weak gaspi_segment_delete = pgaspi_segment_delete
gaspi_return_t pgaspi_segment_delete(gaspi_segment_id_t id)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(segment_delete(id));
}

static void segment_on_register(const struct message *message)
{
    struct descriptor descriptor;
    if (!message_read(message, &descriptor, sizeof descriptor))
        return;
    gaspi_return_t status;
    unsigned pauses = 0;
    do
        status = remote_segment_register(message->sender, &descriptor);
    while (status == GASPI_ERR_MEMALLOC && await_memory(&pauses, "a peer's segment"));
    rpc_reply(message->sender, message->head.subject, status, 0);
}

gaspi_return_t segment_register(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct region *region = region_hold(id);
    if (!region)
        return refuse_segment(id);
    gaspi_return_t status = GASPI_SUCCESS;
    if (rank != runtime.job.rank && !region_is_registered(region, rank)) {
        struct rpc_request request = {.type = MESSAGE_REGISTER,
                                      .rank = rank,
                                      .key = &region->descriptor,
                                      .key_size = sizeof region->descriptor,
                                      .body = &region->descriptor,
                                      .body_size = sizeof region->descriptor};
        struct waiter waiter =
            WAITER_FOR(timeout, "gaspi_segment_register of segment %u with rank %u", id, rank);
        status = ping_ignore_if_left(rank, rpc_call(&request, &waiter, NULL));
    }
    if (status == GASPI_SUCCESS)
        region_set_registered(region, rank);
    region_drop(region);
    return status;
}

#pragma weak gaspi_segment_register = pgaspi_segment_register
gaspi_return_t pgaspi_segment_register(gaspi_segment_id_t id, gaspi_rank_t rank,
                                       gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(segment_register(id, rank, timeout));
}

void segments_open(void)
{
    message_register(MESSAGE_REGISTER, segment_on_register);
    gpu_exports_open(region_find_ipc_handle);
}
