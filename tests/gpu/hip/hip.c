/* The stand-in for libamdhip64.so, with the one function of the HSA runtime that we call. */
#include "lib/gpu/hip_api.h"
#include "tests/gpu/model/model.h"

#define VERSION 60300000

/* These make the compiler compare our definitions with the library's prototypes. */
#define DECLARE(name, parameters) unsigned name parameters;
HIP_FUNCTIONS(DECLARE)
HIP_OPTIONAL_FUNCTIONS(DECLARE)

const bool vendor_is_hip = true;

static _Thread_local int current_device;
static _Thread_local unsigned last_error;

/* HIP keeps a thread's last failure for hipGetLastError. */
static unsigned end_and_keep(unsigned status)
{
    if (status != DRIVER_SUCCESS && status != DRIVER_NOT_READY)
        last_error = status;
    return model_end(status);
}
#define model_end end_and_keep

int vendor_current_device(void)
{
    return current_device;
}

static unsigned set_device(int device)
{
    if (model_check_device(device))
        return DRIVER_INVALID_DEVICE;
    current_device = device;
    return DRIVER_SUCCESS;
}

static unsigned pointer_attributes(struct hip_pointer *answer, const void *address)
{
    const struct allocation *memory = allocation_at(address);
    if (!memory)
        return DRIVER_INVALID_VALUE;
    *answer = (struct hip_pointer){.memory_type = memory->kind == GPU_HOST_MEMORY ? HIP_MEMORY_HOST
                                                  : memory->kind == GPU_MANAGED ? HIP_MEMORY_MANAGED
                                                                                : HIP_MEMORY_DEVICE,
                                   .ordinal = memory->device,
                                   .device_address = (void *)address,
                                   .is_managed = memory->kind == GPU_MANAGED};
    return DRIVER_SUCCESS;
}

static unsigned pool_of(void **answer, const void *address)
{
    static char pool;
    const struct allocation *memory = allocation_at(address);
    *answer = memory && memory->kind == GPU_POOL ? &pool : NULL;
    return memory ? DRIVER_SUCCESS : DRIVER_INVALID_VALUE;
}

static unsigned address_range(void **base, size_t *size, const void *address)
{
    const struct allocation *memory = allocation_at(address);
    if (!memory)
        return DRIVER_INVALID_VALUE;
    *base = memory->base;
    *size = memory->size;
    return DRIVER_SUCCESS;
}

const char *hipGetErrorName(unsigned status)
{
    return model_status_name(status);
}

unsigned hipGetLastError(void)
{
    unsigned status = last_error;
    last_error = DRIVER_SUCCESS;
    return status;
}

unsigned hipMemcpyAsync(void *to, const void *from, size_t size, unsigned kind, void *stream)
{
    struct driver_rows row = {to, from, .width = size, .count = 1};
    return MODEL_CALL(NEEDS_HEALTH,
                      kind == HIP_COPY_DEFAULT ? model_copy(&row, stream) : DRIVER_NOT_SUPPORTED);
}

unsigned hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                          size_t width, size_t height, unsigned kind, void *stream)
{
    struct driver_rows rows = {to, from, to_pitch, from_pitch, width, height};
    return MODEL_CALL(NEEDS_HEALTH, kind == HIP_COPY_DEFAULT ? model_copy_2d(&rows, stream)
                                                             : DRIVER_NOT_SUPPORTED);
}

unsigned hsa_amd_portable_export_dmabuf(const void *start, size_t size, int *fd, uint64_t *offset)
{
    *offset = 0;
    return MODEL_CALL(NEEDS_HEALTH, model_dmabuf_export(fd, start, size));
}

unsigned hipInit(unsigned flags)
{
    return MODEL_CALL(NEEDS_INIT, flags ? DRIVER_INVALID_VALUE : DRIVER_SUCCESS);
}

unsigned hipRuntimeGetVersion(int *version)
{
    return MODEL_CALL(NEEDS_INIT, model_answer(version, VERSION));
}

unsigned hipGetDeviceCount(int *count)
{
    return MODEL_CALL(NEEDS_INIT, model_answer(count, model_settings.devices));
}

unsigned hipGetDevice(int *device)
{
    return MODEL_CALL(NEEDS_INIT, model_answer(device, current_device));
}

unsigned hipSetDevice(int device)
{
    return MODEL_CALL(NEEDS_INIT, set_device(device));
}

unsigned hipDeviceGetName(char *name, int room, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_device_name(name, room, device));
}

unsigned hipDeviceGetPCIBusId(char *id, int room, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_bus_id(id, room, device));
}

unsigned hipDeviceGetUuid(struct driver_uuid *uuid, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_uuid(uuid, device));
}

unsigned hipDeviceTotalMem(size_t *size, int device)
{
    return MODEL_CALL(NEEDS_INIT, model_total_memory(size, device));
}

unsigned hipThreadExchangeStreamCaptureMode(unsigned *mode)
{
    return MODEL_CALL(NEEDS_INIT, model_exchange_capture_mode(mode));
}

unsigned hipPointerGetAttributes(struct hip_pointer *answer, const void *address)
{
    return MODEL_CALL(NEEDS_INIT, pointer_attributes(answer, address));
}

unsigned hipPointerGetAttribute(void *answer, unsigned attribute, void *address)
{
    return MODEL_CALL(NEEDS_INIT, attribute == HIP_POINTER_POOL ? pool_of(answer, address)
                                                                : DRIVER_NOT_SUPPORTED);
}

unsigned hipPointerSetAttribute(const void *value, unsigned attribute, void *address)
{
    return MODEL_CALL(NEEDS_INIT, attribute == HIP_POINTER_SYNC_MEMOPS && *(const unsigned *)value
                                      ? model_make_synchronous(address)
                                      : DRIVER_INVALID_VALUE);
}

unsigned hipMemGetAddressRange(void **base, size_t *size, void *address)
{
    return MODEL_CALL(NEEDS_INIT, address_range(base, size, address));
}

unsigned hipMemRetainAllocationHandle(void **handle, void *address)
{
    return MODEL_CALL(NEEDS_INIT, model_vmm_retain(handle, address));
}

unsigned hipMalloc(void **address, size_t size)
{
    return MODEL_CALL(NEEDS_RELAXED, model_allocate(GPU_PLAIN, address, size, NULL));
}

unsigned hipMallocAsync(void **address, size_t size, void *stream)
{
    return MODEL_CALL(NEEDS_HEALTH, stream ? DRIVER_NOT_SUPPORTED
                                           : model_allocate(GPU_POOL, address, size, NULL));
}

unsigned hipMallocManaged(void **address, size_t size, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED, flags ? model_allocate(GPU_MANAGED, address, size, NULL)
                                           : DRIVER_INVALID_VALUE);
}

unsigned hipFree(void *address)
{
    return MODEL_RELEASE(model_free(address, FREES_DEVICE));
}

unsigned hipHostMalloc(void **address, size_t size, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED, model_allocate_pinned(address, size, flags));
}

unsigned hipHostFree(void *address)
{
    return MODEL_RELEASE(model_free(address, FREES_PINNED));
}

unsigned hipStreamCreateWithFlags(void **stream, unsigned flags)
{
    return MODEL_CALL(NEEDS_HEALTH, model_stream_create(stream, flags));
}

unsigned hipStreamDestroy(void *stream)
{
    return MODEL_RELEASE(model_stream_destroy(stream));
}

unsigned hipStreamSynchronize(void *stream)
{
    return MODEL_CALL(NEEDS_RELAXED, model_stream_await(stream));
}

unsigned hipMemsetAsync(void *address, int value, size_t size, void *stream)
{
    return MODEL_CALL(NEEDS_HEALTH, model_fill(address, value, size, stream));
}

unsigned hipMemcpy(void *to, const void *from, size_t size, unsigned kind)
{
    return MODEL_CALL(NEEDS_RELAXED, kind == HIP_COPY_DEFAULT ? model_copy_now(to, from, size)
                                                              : DRIVER_NOT_SUPPORTED);
}

unsigned hipEventCreateWithFlags(void **event, unsigned flags)
{
    return MODEL_CALL(NEEDS_HEALTH, model_event_create(event, flags));
}

unsigned hipEventDestroy(void *event)
{
    return MODEL_RELEASE(model_event_destroy(event));
}

unsigned hipEventRecord(void *event, void *stream)
{
    return MODEL_CALL(NEEDS_HEALTH, model_event_record(event, stream));
}

unsigned hipEventQuery(void *event)
{
    return MODEL_CALL(NEEDS_RELAXED, model_event_query(event));
}

unsigned hipIpcGetMemHandle(struct driver_ipc_handle *handle, void *base)
{
    return MODEL_CALL(NEEDS_HEALTH, model_ipc_export(handle, base));
}

unsigned hipIpcOpenMemHandle(void **base, struct driver_ipc_handle handle, unsigned flags)
{
    return MODEL_CALL(NEEDS_RELAXED, model_ipc_open(base, &handle, flags));
}

unsigned hipIpcCloseMemHandle(void *base)
{
    return MODEL_RELEASE(model_ipc_close(base));
}

unsigned hipMemCreate(void **handle, size_t size, const void *properties, size_t flags)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      flags ? DRIVER_INVALID_VALUE : model_vmm_create(handle, size, properties));
}

unsigned hipMemRelease(void *handle)
{
    return MODEL_CALL(NEEDS_INIT, model_vmm_release(handle));
}

unsigned hipMemAddressReserve(void **address, size_t size, size_t alignment, void *hint,
                              size_t flags)
{
    return MODEL_CALL(NEEDS_INIT, alignment || hint || flags ? DRIVER_NOT_SUPPORTED
                                                             : model_vmm_reserve(address, size));
}

unsigned hipMemAddressFree(void *address, size_t size)
{
    return MODEL_CALL(NEEDS_INIT, model_vmm_unreserve(address, size));
}

unsigned hipMemMap(void *address, size_t size, size_t offset, void *handle, size_t flags)
{
    return MODEL_CALL(NEEDS_HEALTH, offset || flags ? DRIVER_INVALID_VALUE
                                                    : model_vmm_map(address, size, handle));
}

unsigned hipMemUnmap(void *address, size_t size)
{
    return MODEL_RELEASE(size ? model_free(address, 1U << GPU_VMM) : DRIVER_INVALID_VALUE);
}

unsigned hipMemSetAccess(void *address, size_t size, const void *access, size_t count)
{
    return MODEL_CALL(NEEDS_HEALTH,
                      access && count ? model_vmm_grant(address, size) : DRIVER_INVALID_VALUE);
}
