/* NVIDIA's GPUs, through the driver interface in libcuda. */
#include "lib/gpu/cuda_api.h"
#include "lib/gpu/vendors.h"

#include <dlfcn.h>
#include <string.h>

static struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define MEMBER(name, suffix, parameters) unsigned(*name) parameters;
    CUDA_FUNCTIONS(MEMBER)
    CUDA_OPTIONAL_FUNCTIONS(MEMBER)
} cuda;

static bool resolve(void *library)
{
    bool complete = true;
#define FIND(name, suffix, parameters) *(void **)&cuda.name = dlsym(library, #name #suffix);
#define REQUIRE(name, suffix, parameters) complete &= cuda.name != NULL;
    CUDA_FUNCTIONS(FIND)
    CUDA_OPTIONAL_FUNCTIONS(FIND)
    CUDA_FUNCTIONS(REQUIRE)
    return complete;
}

static cuda_address number(const void *address)
{
    return (uintptr_t)address;
}

static void *pointer(cuda_address address)
{
    return (void *)(uintptr_t)address;
}

static const char *status_name(unsigned status)
{
    const char *name = NULL;
    return cuda.cuGetErrorName(status, &name) == DRIVER_SUCCESS ? name : NULL;
}

static unsigned count_devices(int *count)
{
    unsigned status = cuda.cuInit(0);
    return status ? status : cuda.cuDeviceGetCount(count);
}

/* Zero for one that is newer than the driver. */
static int attribute(int device, unsigned which)
{
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, which, device) == DRIVER_SUCCESS ? value : 0;
}

static unsigned describe(int ordinal, struct gpu_info *info)
{
    int device = 0;
    struct driver_uuid uuid;
    unsigned status = cuda.cuDeviceGet(&device, ordinal);
    if (!status)
        status = cuda.cuDeviceGetName(info->name, GPU_NAME_SIZE - 1, device);
    if (!status)
        status = cuda.cuDeviceGetPCIBusId(info->bus_id, GPU_BUS_ID_SIZE - 1, device);
    if (!status)
        status = cuda.cuDeviceTotalMem(&info->memory_size, device);
    if (!status)
        status = cuda.cuDeviceGetUuid(&uuid, device);
    if (status)
        return status;
    memcpy(info->uuid, uuid.bytes, sizeof info->uuid);
    info->ipc = attribute(device, CUDA_DEVICE_UNIFIED_ADDRESSING);
    info->dmabuf = cuda.cuMemGetHandleForAddressRange && attribute(device, CUDA_DEVICE_DMABUF);
    info->peer_memory = attribute(device, CUDA_DEVICE_RDMA);
    info->needs_flush = attribute(device, CUDA_DEVICE_WRITES_ORDERING) < CUDA_ORDERED_FOR_OWNER;
    info->has_flush = attribute(device, CUDA_DEVICE_FLUSH_OPTIONS) & CUDA_FLUSH_BY_HOST;
    return DRIVER_SUCCESS;
}

static unsigned current_device(struct gpu_device *device)
{
    cuda_context context = NULL;
    int current = 0, count = 0;
    unsigned status = cuda.cuCtxGetCurrent(&context);
    if (status || !context)
        return status ? status : DRIVER_NO_DEVICE;
    status = cuda.cuCtxGetDevice(&current);
    if (!status)
        status = cuda.cuDeviceGetCount(&count);
    /* The driver does not promise that a device's handle is its ordinal. */
    for (int ordinal = 0, handle = 0; !status && ordinal < count; ordinal++) {
        status = cuda.cuDeviceGet(&handle, ordinal);
        if (!status && handle == current) {
            *device = (struct gpu_device){GPU_CUDA, ordinal, context};
            return DRIVER_SUCCESS;
        }
    }
    return status ? status : DRIVER_NO_DEVICE;
}

/* The primary context is never released, since a struct gpu_device is a plain value. */
static unsigned open_device(int ordinal, struct gpu_device *device)
{
    int handle = 0;
    cuda_context context = NULL;
    unsigned status = cuda.cuDeviceGet(&handle, ordinal);
    if (!status)
        status = cuda.cuDevicePrimaryCtxRetain(&context, handle);
    *device = (struct gpu_device){GPU_CUDA, ordinal, context};
    return status;
}

/* Each collective classifies its buffers, and must not retain the context every time. */
static unsigned open_device_once(int ordinal, struct gpu_device *device)
{
    enum { MOST_KEPT = 64 };
    static void *_Atomic kept[MOST_KEPT];
    if (ordinal >= MOST_KEPT)
        return open_device(ordinal, device);
    *device = (struct gpu_device){GPU_CUDA, ordinal, kept[ordinal]};
    if (device->context)
        return DRIVER_SUCCESS;
    unsigned status = open_device(ordinal, device);
    if (!status)
        kept[ordinal] = device->context;
    return status;
}

static unsigned classify(const void *address, struct gpu_memory *memory)
{
    unsigned type = 0, managed = 0, ipc = 0, rdma = 0;
    int ordinal = 0;
    void *context = NULL, *pool = NULL;
    cuda_address base = 0;
    size_t size = 0;
    unsigned asked[] = {CUDA_POINTER_MEMORY_TYPE,    CUDA_POINTER_IS_MANAGED,
                        CUDA_POINTER_IS_IPC_CAPABLE, CUDA_POINTER_IS_RDMA_CAPABLE,
                        CUDA_POINTER_DEVICE_ORDINAL, CUDA_POINTER_CONTEXT,
                        CUDA_POINTER_POOL,           CUDA_POINTER_RANGE_START,
                        CUDA_POINTER_RANGE_SIZE};
    void *answers[] = {&type, &managed, &ipc, &rdma, &ordinal, &context, &pool, &base, &size};
    unsigned status =
        cuda.cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, number(address));
    if (status || (type != CUDA_MEMORY_DEVICE && !managed))
        return status;

    memory->allocation = managed ? GPU_MANAGED : pool ? GPU_POOL : ipc ? GPU_PLAIN : GPU_VMM;
    memory->rdma_capable =
        memory->allocation == GPU_PLAIN || (memory->allocation == GPU_VMM && rdma);
    memory->base = pointer(base);
    memory->size = size;
    memory->device = (struct gpu_device){GPU_CUDA, ordinal, context};
    /* Memory from VMM or a pool belongs to no context, and managed memory maybe to no device. */
    return context ? DRIVER_SUCCESS : open_device_once(ordinal < 0 ? 0 : ordinal, &memory->device);
}

static unsigned exchange_capture_mode(unsigned *mode)
{
    return cuda.cuThreadExchangeStreamCaptureMode(mode);
}

static unsigned enter(const struct gpu_device *device, int *previous)
{
    *previous = 0;
    return cuda.cuCtxPushCurrent(device->context);
}

static void leave(int previous)
{
    (void)previous;
    cuda_context context;
    cuda.cuCtxPopCurrent(&context);
}

/* Memory from VMM refuses the attribute, which then has to be set for the whole context. */
static void synchronise_copies(const void *address)
{
    unsigned yes = 1, flags = 0;
    if (cuda.cuPointerSetAttribute(&yes, CUDA_POINTER_SYNC_MEMOPS, number(address)) &&
        cuda.cuCtxSetFlags && cuda.cuCtxGetFlags(&flags) == DRIVER_SUCCESS)
        cuda.cuCtxSetFlags(flags | CUDA_CONTEXT_SYNC_MEMOPS);
}

static unsigned allocate(void **address, size_t size)
{
    cuda_address allocated = 0;
    unsigned status = cuda.cuMemAlloc(&allocated, size);
    *address = pointer(allocated);
    return status;
}

static unsigned free_memory(void *address)
{
    return cuda.cuMemFree(number(address));
}

static unsigned allocate_pinned(void **address, size_t size)
{
    return cuda.cuMemHostAlloc(address, size, DRIVER_HOST_PORTABLE);
}

static unsigned free_pinned(void *address)
{
    return cuda.cuMemFreeHost(address);
}

static unsigned create_stream(void **stream)
{
    cuda_stream created = NULL;
    unsigned status = cuda.cuStreamCreate(&created, DRIVER_STREAM_NON_BLOCKING);
    *stream = created;
    return status;
}

static unsigned destroy_stream(void *stream)
{
    return cuda.cuStreamDestroy(stream);
}

static unsigned await_stream(void *stream)
{
    return cuda.cuStreamSynchronize(stream);
}

static unsigned zero(void *address, size_t size, void *stream)
{
    return cuda.cuMemsetD8Async(number(address), 0, size, stream);
}

static unsigned copy(void *to, const void *from, size_t size, void *stream)
{
    return cuda.cuMemcpyAsync(number(to), number(from), size, stream);
}

static struct cuda_copy_side side(const void *address, size_t pitch)
{
    return (struct cuda_copy_side){
        .memory_type = CUDA_MEMORY_UNIFIED, .address = number(address), .pitch = pitch};
}

static unsigned copy_rows(const struct driver_rows *rows, void *stream)
{
    struct cuda_copy_2d request = {side(rows->from, rows->from_pitch),
                                   side(rows->to, rows->to_pitch), rows->width, rows->count};
    return cuda.cuMemcpy2DAsync(&request, stream);
}

static unsigned create_event(void **event)
{
    cuda_event created = NULL;
    unsigned status = cuda.cuEventCreate(&created, DRIVER_EVENT_DISABLE_TIMING);
    *event = created;
    return status;
}

static unsigned destroy_event(void *event)
{
    return cuda.cuEventDestroy(event);
}

static unsigned record_event(void *event, void *stream)
{
    return cuda.cuEventRecord(event, stream);
}

static unsigned query_event(void *event)
{
    return cuda.cuEventQuery(event);
}

static unsigned export_ipc(struct driver_ipc_handle *handle, void *base)
{
    return cuda.cuIpcGetMemHandle(handle, number(base));
}

static unsigned open_ipc(void **base, const struct driver_ipc_handle *handle)
{
    cuda_address opened = 0;
    unsigned status = cuda.cuIpcOpenMemHandle(&opened, *handle, DRIVER_IPC_LAZY_PEER_ACCESS);
    *base = pointer(opened);
    return status;
}

static unsigned close_ipc(void *base)
{
    return cuda.cuIpcCloseMemHandle(number(base));
}

static unsigned export_dmabuf(int *fd, uint64_t *offset, void *start, size_t size)
{
    *offset = 0;
    return cuda.cuMemGetHandleForAddressRange(fd, number(start), size, DRIVER_HANDLE_DMABUF, 0);
}

static unsigned flush_writes(void)
{
    return cuda.cuFlushGPUDirectRDMAWrites(CUDA_FLUSH_CURRENT_CONTEXT, CUDA_FLUSH_TO_OWNER);
}

const struct gpu_driver cuda_driver = {
    .vendor = GPU_CUDA,
    .stem = "libcuda.so",
    .files = {"libcuda.so.1"},
    .resolve = resolve,
    .status_name = status_name,
    .count_devices = count_devices,
    .describe = describe,
    .current_device = current_device,
    .open_device = open_device,
    .classify = classify,
    .exchange_capture_mode = exchange_capture_mode,
    .enter = enter,
    .leave = leave,
    .synchronise_copies = synchronise_copies,
    .allocate = allocate,
    .free = free_memory,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_pinned,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .await_stream = await_stream,
    .zero = zero,
    .copy = copy,
    .copy_rows = copy_rows,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .query_event = query_event,
    .export_ipc = export_ipc,
    .open_ipc = open_ipc,
    .close_ipc = close_ipc,
    .export_dmabuf = export_dmabuf,
    .flush_writes = flush_writes,
};
