/* The stand-in for libcuda.so.1. Each device has only its primary context. */
#include "lib/gpu/cuda_api.h"
#include "tests/gpu/model/model.h"

#include <string.h>

#define DEEPEST_STACK 16

/* These make the compiler compare our definitions with the library's prototypes. */
#define DECLARE(name, suffix, parameters) unsigned name##suffix parameters;
CUDA_FUNCTIONS(DECLARE)
CUDA_OPTIONAL_FUNCTIONS(DECLARE)

#define OLD_ABI(name)                                                                              \
    unsigned name(void)                                                                            \
    {                                                                                              \
        model_violation(#name " is the old ABI");                                                  \
    }

// clang-format off
OLD_ABI(cuDeviceGetUuid) OLD_ABI(cuDeviceTotalMem) OLD_ABI(cuCtxPushCurrent) OLD_ABI(cuCtxPopCurrent)
OLD_ABI(cuMemAlloc) OLD_ABI(cuMemFree) OLD_ABI(cuMemGetAddressRange) OLD_ABI(cuMemcpy2DAsync)
OLD_ABI(cuStreamDestroy) OLD_ABI(cuEventDestroy) OLD_ABI(cuIpcOpenMemHandle)

const bool vendor_is_hip = false;
// clang-format on

static struct CUctx_st {
    bool retained;
} contexts[MODEL_MOST_DEVICES];

static _Thread_local cuda_context stack[DEEPEST_STACK];
static _Thread_local int depth;

int vendor_current_device(void)
{
    return depth ? (int)(stack[depth - 1] - contexts) : -1;
}

static void *pointer(cuda_address address)
{
    return (void *)(uintptr_t)address;
}

static unsigned answer_pointer(void *answer, const void *value)
{
    memcpy(answer, &value, sizeof value);
    return DRIVER_SUCCESS;
}

static unsigned device_attribute(int *value, unsigned attribute, int device)
{
    if (attribute == CUDA_DEVICE_UNIFIED_ADDRESSING)
        *value = 1;
    else if (attribute == CUDA_DEVICE_RDMA)
        *value = model_settings.rdma;
    else if (attribute == CUDA_DEVICE_DMABUF)
        *value = model_settings.dmabuf;
    else if (attribute == CUDA_DEVICE_FLUSH_OPTIONS)
        *value = model_settings.flush ? CUDA_FLUSH_BY_HOST : 0;
    else if (attribute == CUDA_DEVICE_WRITES_ORDERING)
        *value = model_settings.ordered ? CUDA_ORDERED_FOR_OWNER : 0;
    else
        return DRIVER_INVALID_VALUE;
    return model_check_device(device);
}

static unsigned retain(cuda_context *context, int device)
{
    if (model_check_device(device))
        return DRIVER_INVALID_DEVICE;
    contexts[device].retained = true;
    *context = &contexts[device];
    return DRIVER_SUCCESS;
}

static unsigned push(cuda_context context)
{
    if ((uintptr_t)context - (uintptr_t)contexts >= sizeof contexts || !context->retained)
        model_violation("%p is no context", (void *)context);
    if (depth == DEEPEST_STACK)
        model_violation("contexts are pushed and not popped");
    stack[depth++] = context;
    return DRIVER_SUCCESS;
}

static unsigned pop(cuda_context *context)
{
    depth--;
    if (context)
        *context = stack[depth];
    return DRIVER_SUCCESS;
}

static unsigned replace(cuda_context context)
{
    depth -= depth > 0;
    return context ? push(context) : DRIVER_SUCCESS;
}

static unsigned get_flags(unsigned *flags)
{
    *flags = model_synchronous[vendor_current_device()] ? CUDA_CONTEXT_SYNC_MEMOPS : 0;
    return DRIVER_SUCCESS;
}

static unsigned set_flags(unsigned flags)
{
    model_synchronous[vendor_current_device()] = flags & CUDA_CONTEXT_SYNC_MEMOPS;
    return DRIVER_SUCCESS;
}

static unsigned pointer_attribute(const struct allocation *found, unsigned attribute, void *answer)
{
    static const char pool;
    const struct allocation *memory = found ? found : &(struct allocation){0};
    bool has_context = found && memory->kind != GPU_VMM && memory->kind != GPU_POOL;
    int type = memory->kind == GPU_HOST_MEMORY ? CUDA_MEMORY_HOST : CUDA_MEMORY_DEVICE;
    switch (attribute) {
    case CUDA_POINTER_CONTEXT:
        return answer_pointer(answer, has_context ? &contexts[memory->device] : NULL);
    case CUDA_POINTER_MEMORY_TYPE:
        return model_answer(answer, found ? type : 0);
    case CUDA_POINTER_SYNC_MEMOPS:
        return model_answer(answer, memory->synchronous);
    case CUDA_POINTER_IS_MANAGED:
        return model_answer(answer, memory->kind == GPU_MANAGED);
    case CUDA_POINTER_DEVICE_ORDINAL:
        return model_answer(answer, memory->device);
    case CUDA_POINTER_IS_IPC_CAPABLE:
        return model_answer(answer, memory->kind == GPU_PLAIN);
    case CUDA_POINTER_IS_RDMA_CAPABLE:
        return model_answer(answer, memory->rdma_capable);
    case CUDA_POINTER_RANGE_START:
        return answer_pointer(answer, memory->base);
    case CUDA_POINTER_RANGE_SIZE:
        *(size_t *)answer = memory->size;
        return DRIVER_SUCCESS;
    case CUDA_POINTER_POOL:
        return answer_pointer(answer, memory->kind == GPU_POOL ? &pool : NULL);
    default:
        return DRIVER_INVALID_VALUE;
    }
}

static unsigned pointer_attributes(unsigned count, const unsigned *attributes, void **answers,
                                   const void *address)
{
    unsigned status = DRIVER_SUCCESS;
    for (unsigned i = 0; !status && i < count; i++)
        status = pointer_attribute(allocation_at(address), attributes[i], answers[i]);
    return status;
}

static unsigned allocate(enum gpu_allocation kind, cuda_address *address, size_t size)
{
    void *allocated = NULL;
    unsigned status = model_allocate(kind, &allocated, size, NULL);
    answer_pointer(address, allocated);
    return status;
}

static unsigned copy_2d(const struct cuda_copy_2d *copy, cuda_stream stream)
{
    const struct cuda_copy_side *to = &copy->to, *from = &copy->from;
    if (to->memory_type != CUDA_MEMORY_UNIFIED || from->memory_type != CUDA_MEMORY_UNIFIED)
        return DRIVER_NOT_SUPPORTED;
    struct driver_rows rows = {pointer(to->address + to->y * to->pitch + to->x),
                               pointer(from->address + from->y * from->pitch + from->x),
                               to->pitch,
                               from->pitch,
                               copy->width,
                               copy->height};
    return model_copy_2d(&rows, stream);
}

static unsigned open_handle(cuda_address *address, const struct driver_ipc_handle *handle,
                            unsigned flags)
{
    void *base = NULL;
    unsigned status = model_ipc_open(&base, handle, flags);
    answer_pointer(address, base);
    return status;
}

unsigned cuMemcpyAsync(cuda_address to, cuda_address from, size_t size, cuda_stream stream)
{
    struct driver_rows row = {pointer(to), pointer(from), .width = size, .count = 1};
    return MODEL_CALL(NEEDS_HEALTH, model_copy(&row, stream));
}

unsigned cuInit(unsigned flags)
{
    return MODEL_CALL(NEEDS_NOTHING, flags ? DRIVER_INVALID_VALUE : model_init());
}

unsigned cuGetErrorName(unsigned status, const char **name)
{
    return MODEL_CALL(NEEDS_NOTHING, answer_pointer(name, model_status_name(status)));
}

unsigned cuDeviceGetCount(int *count)
{
    return MODEL_CALL(NEEDS_INIT, model_answer(count, model_settings.devices));
}

unsigned cuDeviceGet(int *device, int ordinal)
{
    return MODEL_CALL(NEEDS_INIT, model_check_device(*device = ordinal));
}

unsigned cuDeviceGetName(char *name, int room, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_device_name(name, room, device));
}

unsigned cuDeviceGetPCIBusId(char *id, int room, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_bus_id(id, room, device));
}

unsigned cuDeviceGetUuid_v2(struct driver_uuid *uuid, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_uuid(uuid, device));
}

unsigned cuDeviceTotalMem_v2(size_t *size, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_total_memory(size, device));
}

unsigned cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    return MODEL_CALL(NEEDS_INIT, device_attribute(value, attribute, device));
}

unsigned cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    return MODEL_CALL(NEEDS_INIT, retain(context, device));
}

unsigned cuCtxGetCurrent(cuda_context *context)
{
    return MODEL_CALL(NEEDS_INIT, answer_pointer(context, depth ? stack[depth - 1] : NULL));
}

unsigned cuCtxSetCurrent(cuda_context context)
{
    return MODEL_CALL(NEEDS_INIT, replace(context));
}

unsigned cuCtxGetDevice(int *device)
{
    return MODEL_CALL(NEEDS_DEVICE, model_answer(device, vendor_current_device()));
}

unsigned cuCtxGetFlags(unsigned *flags)
{
    return MODEL_CALL(NEEDS_DEVICE, get_flags(flags));
}

unsigned cuCtxSetFlags(unsigned flags)
{
    return MODEL_CALL(NEEDS_DEVICE, set_flags(flags));
}

unsigned cuCtxPushCurrent_v2(cuda_context context)
{
    return MODEL_CALL(NEEDS_INIT, push(context));
}

unsigned cuCtxPopCurrent_v2(cuda_context *context)
{
    return MODEL_CALL(NEEDS_DEVICE, pop(context));
}

unsigned cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    return MODEL_CALL(NEEDS_INIT, model_exchange_capture_mode(mode));
}

unsigned cuPointerGetAttributes(unsigned count, unsigned *attributes, void **answers,
                                cuda_address address)
{
    return MODEL_CALL(NEEDS_INIT, pointer_attributes(count, attributes, answers, pointer(address)));
}

unsigned cuPointerSetAttribute(const void *value, unsigned attribute, cuda_address address)
{
    return MODEL_CALL(NEEDS_DEVICE,
                      attribute == CUDA_POINTER_SYNC_MEMOPS && *(const unsigned *)value
                          ? model_make_synchronous(pointer(address))
                          : DRIVER_INVALID_VALUE);
}

unsigned cuMemAlloc_v2(cuda_address *address, size_t size)
{
    return MODEL_CALL(NEEDS_RELAXED, allocate(GPU_PLAIN, address, size));
}

unsigned cuMemAllocAsync(cuda_address *address, size_t size, cuda_stream stream)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      stream ? DRIVER_NOT_SUPPORTED : allocate(GPU_POOL, address, size));
}

unsigned cuMemAllocManaged(cuda_address *address, size_t size, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED,
                      flags ? allocate(GPU_MANAGED, address, size) : DRIVER_INVALID_VALUE);
}

unsigned cuMemFree_v2(cuda_address address)
{
    return MODEL_RELEASE(model_free(pointer(address), FREES_DEVICE));
}

unsigned cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED, model_allocate_pinned(address, size, flags));
}

unsigned cuMemFreeHost(void *address)
{
    return MODEL_RELEASE(model_free(address, FREES_PINNED));
}

unsigned cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    return MODEL_CALL(NEEDS_HEALTH, model_stream_create((void **)stream, flags));
}

unsigned cuStreamDestroy_v2(cuda_stream stream)
{
    return MODEL_RELEASE(model_stream_destroy(stream));
}

unsigned cuStreamSynchronize(cuda_stream stream)
{
    return MODEL_CALL(NEEDS_RELAXED, model_stream_await(stream));
}

unsigned cuMemsetD8Async(cuda_address address, unsigned char value, size_t size, cuda_stream stream)
{
    return MODEL_CALL(NEEDS_HEALTH, model_fill(pointer(address), value, size, stream));
}

unsigned cuMemcpy(cuda_address to, cuda_address from, size_t size)
{
    return MODEL_CALL(NEEDS_RELAXED, model_copy_now(pointer(to), pointer(from), size));
}

unsigned cuMemcpy2DAsync_v2(const struct cuda_copy_2d *copy, cuda_stream stream)
{
    return MODEL_CALL(NEEDS_HEALTH, copy_2d(copy, stream));
}

unsigned cuEventCreate(cuda_event *event, unsigned flags)
{
    return MODEL_CALL(NEEDS_HEALTH, model_event_create((void **)event, flags));
}

unsigned cuEventDestroy_v2(cuda_event event)
{
    return MODEL_RELEASE(model_event_destroy(event));
}

unsigned cuEventRecord(cuda_event event, cuda_stream stream)
{
    return MODEL_CALL(NEEDS_HEALTH, model_event_record(event, stream));
}

unsigned cuEventQuery(cuda_event event)
{
    return MODEL_CALL(NEEDS_RELAXED, model_event_query(event));
}

unsigned cuIpcGetMemHandle(struct driver_ipc_handle *handle, cuda_address base)
{
    return MODEL_CALL(NEEDS_HEALTH, model_ipc_export(handle, pointer(base)));
}

unsigned cuIpcOpenMemHandle_v2(cuda_address *base, struct driver_ipc_handle handle, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED, open_handle(base, &handle, flags));
}

unsigned cuIpcCloseMemHandle(cuda_address base)
{
    return MODEL_RELEASE(model_ipc_close(pointer(base)));
}

unsigned cuMemGetHandleForAddressRange(void *fd, cuda_address start, size_t size, unsigned type,
                                       unsigned long long flags)
{
    return MODEL_CALL(NEEDS_HEALTH, type != DRIVER_HANDLE_DMABUF || flags
                                        ? DRIVER_INVALID_VALUE
                                        : model_dmabuf_export(fd, pointer(start), size));
}

unsigned cuFlushGPUDirectRDMAWrites(unsigned target, unsigned scope)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      target != CUDA_FLUSH_CURRENT_CONTEXT || scope < CUDA_FLUSH_TO_OWNER
                          ? DRIVER_INVALID_VALUE
                          : model_flush());
}

unsigned cuMemCreate(void **handle, size_t size, const void *properties, size_t flags)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      flags ? DRIVER_INVALID_VALUE : model_vmm_create(handle, size, properties));
}

unsigned cuMemRelease(void *handle)
{
    return MODEL_CALL(NEEDS_INIT, model_vmm_release(handle));
}

unsigned cuMemAddressReserve(void **address, size_t size, size_t alignment, void *hint,
                             size_t flags)
{
    return MODEL_CALL(NEEDS_INIT, alignment || hint || flags ? DRIVER_NOT_SUPPORTED
                                                             : model_vmm_reserve(address, size));
}

unsigned cuMemAddressFree(void *address, size_t size)
{
    return MODEL_CALL(NEEDS_INIT, model_vmm_unreserve(address, size));
}

unsigned cuMemMap(void *address, size_t size, size_t offset, void *handle, size_t flags)
{
    return MODEL_CALL(NEEDS_HEALTH, offset || flags ? DRIVER_INVALID_VALUE
                                                    : model_vmm_map(address, size, handle));
}

unsigned cuMemUnmap(void *address, size_t size)
{
    return MODEL_RELEASE(size ? model_free(address, 1U << GPU_VMM) : DRIVER_INVALID_VALUE);
}

unsigned cuMemSetAccess(void *address, size_t size, const void *access, size_t count)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      access && count ? model_vmm_grant(address, size) : DRIVER_INVALID_VALUE);
}
