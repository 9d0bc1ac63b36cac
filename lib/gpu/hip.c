/* AMD's GPUs, through HIP. A thread's current device takes the place of a context. */
#include "lib/gpu/hip_api.h"
#include "lib/gpu/vendors.h"

#include <dlfcn.h>
#include <string.h>

static struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define MEMBER(name, parameters) unsigned(*name) parameters;
    HIP_FUNCTIONS(MEMBER)
    HIP_OPTIONAL_FUNCTIONS(MEMBER)
    const char *(*hipGetErrorName)(unsigned);
} hip;

static bool resolve(void *library)
{
    bool complete = true;
    int version = 0;
#define FIND(name, parameters) *(void **)&hip.name = dlsym(library, #name);
#define REQUIRE(name, parameters) complete &= hip.name != NULL;
    HIP_FUNCTIONS(FIND)
    HIP_OPTIONAL_FUNCTIONS(FIND)
    FIND(hipGetErrorName, )
    HIP_FUNCTIONS(REQUIRE)
    REQUIRE(hipGetErrorName, )
    /* Without a GPU the call fails, and so does each later one. */
    return complete && (hip.hipRuntimeGetVersion(&version) || version >= HIP_OLDEST_VERSION);
}

/* For a failure that we expect, which the program's hipGetLastError must not find. */
static unsigned quietly(unsigned status)
{
    if (status)
        hip.hipGetLastError();
    return status;
}

static const char *status_name(unsigned status)
{
    return hip.hipGetErrorName(status);
}

static unsigned count_devices(int *count)
{
    return quietly(hip.hipGetDeviceCount(count));
}

static unsigned describe(int ordinal, struct gpu_info *info)
{
    struct driver_uuid uuid;
    unsigned status = hip.hipDeviceGetName(info->name, GPU_NAME_SIZE - 1, ordinal);
    if (!status)
        status = hip.hipDeviceGetPCIBusId(info->bus_id, GPU_BUS_ID_SIZE - 1, ordinal);
    if (!status)
        status = hip.hipDeviceTotalMem(&info->memory_size, ordinal);
    if (!status)
        status = hip.hipDeviceGetUuid(&uuid, ordinal);
    if (status)
        return status;
    memcpy(info->uuid, uuid.bytes, sizeof info->uuid);
    info->ipc = info->peer_memory = true;
    info->dmabuf = hip.hsa_amd_portable_export_dmabuf != NULL;
    /* HIP has no flush, and no attribute that says a card's writes arrive in order without one. */
    info->needs_flush = true;
    info->has_flush = false;
    return DRIVER_SUCCESS;
}

static unsigned open_device(int ordinal, struct gpu_device *device)
{
    *device = (struct gpu_device){GPU_HIP, ordinal, NULL};
    return DRIVER_SUCCESS;
}

static unsigned current_device(struct gpu_device *device)
{
    int ordinal = 0;
    unsigned status = quietly(hip.hipGetDevice(&ordinal));
    return status ? status : open_device(ordinal, device);
}

/* HIP has no attribute for VMM, but only such memory has an allocation handle. */
static enum gpu_allocation allocation_at(void *address)
{
    void *handle = NULL;
    if (!quietly(hip.hipPointerGetAttribute(&handle, HIP_POINTER_POOL, address)) && handle)
        return GPU_POOL;
    if (quietly(hip.hipMemRetainAllocationHandle(&handle, address)))
        return GPU_PLAIN;
    hip.hipMemRelease(handle);
    return GPU_VMM;
}

static unsigned classify(const void *address, struct gpu_memory *memory)
{
    struct hip_pointer found = {0};
    unsigned status = quietly(hip.hipPointerGetAttributes(&found, address));
    /* Some versions refuse ordinary memory. */
    if (status)
        return status == DRIVER_INVALID_VALUE ? DRIVER_SUCCESS : status;
    bool managed = found.is_managed || found.memory_type == HIP_MEMORY_MANAGED;
    if (found.memory_type != HIP_MEMORY_DEVICE && !managed)
        return DRIVER_SUCCESS;

    void *base = NULL;
    status = quietly(hip.hipMemGetAddressRange(&base, &memory->size, (void *)address));
    memory->base = base;
    memory->allocation = managed ? GPU_MANAGED : allocation_at((void *)address);
    memory->rdma_capable = memory->allocation == GPU_PLAIN;
    open_device(found.ordinal < 0 ? 0 : found.ordinal, &memory->device);
    return status;
}

static unsigned exchange_capture_mode(unsigned *mode)
{
    return hip.hipThreadExchangeStreamCaptureMode(mode);
}

/* `previous` is -1 if the device was current already. */
static unsigned enter(const struct gpu_device *device, int *previous)
{
    unsigned status = hip.hipGetDevice(previous);
    if (status || *previous != device->ordinal)
        return status ? status : hip.hipSetDevice(device->ordinal);
    *previous = -1;
    return DRIVER_SUCCESS;
}

static void leave(int previous)
{
    if (previous >= 0)
        hip.hipSetDevice(previous);
}

static void synchronise_copies(const void *address)
{
    unsigned yes = 1;
    quietly(hip.hipPointerSetAttribute(&yes, HIP_POINTER_SYNC_MEMOPS, (void *)address));
}

static unsigned allocate(void **address, size_t size)
{
    return quietly(hip.hipMalloc(address, size));
}

static unsigned free_memory(void *address)
{
    return hip.hipFree(address);
}

static unsigned allocate_pinned(void **address, size_t size)
{
    return quietly(hip.hipHostMalloc(address, size, DRIVER_HOST_PORTABLE));
}

static unsigned free_pinned(void *address)
{
    return hip.hipHostFree(address);
}

static unsigned create_stream(void **stream)
{
    return hip.hipStreamCreateWithFlags(stream, DRIVER_STREAM_NON_BLOCKING);
}

static unsigned destroy_stream(void *stream)
{
    return hip.hipStreamDestroy(stream);
}

static unsigned await_stream(void *stream)
{
    return hip.hipStreamSynchronize(stream);
}

static unsigned zero(void *address, size_t size, void *stream)
{
    return hip.hipMemsetAsync(address, 0, size, stream);
}

static unsigned copy(void *to, const void *from, size_t size, void *stream)
{
    return hip.hipMemcpyAsync(to, from, size, HIP_COPY_DEFAULT, stream);
}

static unsigned copy_rows(const struct driver_rows *rows, void *stream)
{
    return quietly(hip.hipMemcpy2DAsync(rows->to, rows->to_pitch, rows->from, rows->from_pitch,
                                        rows->width, rows->count, HIP_COPY_DEFAULT, stream));
}

static unsigned create_event(void **event)
{
    return hip.hipEventCreateWithFlags(event, DRIVER_EVENT_DISABLE_TIMING);
}

static unsigned destroy_event(void *event)
{
    return hip.hipEventDestroy(event);
}

static unsigned record_event(void *event, void *stream)
{
    return hip.hipEventRecord(event, stream);
}

static unsigned query_event(void *event)
{
    return hip.hipEventQuery(event);
}

static unsigned export_ipc(struct driver_ipc_handle *handle, void *base)
{
    return quietly(hip.hipIpcGetMemHandle(handle, base));
}

static unsigned open_ipc(void **base, const struct driver_ipc_handle *handle)
{
    return quietly(hip.hipIpcOpenMemHandle(base, *handle, DRIVER_IPC_LAZY_PEER_ACCESS));
}

static unsigned close_ipc(void *base)
{
    return hip.hipIpcCloseMemHandle(base);
}

/* The dma-buf may begin before the range. HSA's statuses are not HIP's. */
static unsigned export_dmabuf(int *fd, uint64_t *offset, void *start, size_t size)
{
    return hip.hsa_amd_portable_export_dmabuf(start, size, fd, offset) ? DRIVER_NOT_SUPPORTED
                                                                       : DRIVER_SUCCESS;
}

const struct gpu_driver hip_driver = {
    .vendor = GPU_HIP,
    .stem = "libamdhip64.so",
    .files = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"},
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
};
