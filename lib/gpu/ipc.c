/* GPU memory for other processes of this host. */
#include "lib/gpu/call.h"
#include "lib/gpu/loader.h"

#include <string.h>

_Static_assert(sizeof(struct gpu_ipc_handle) == 96, "a handle travels as it is");

enum gpu_result gpu_ipc_export(const struct gpu_memory *memory, const void *address,
                               struct gpu_ipc_handle *handle)
{
    *handle = (struct gpu_ipc_handle){.offset = (uintptr_t)address - (uintptr_t)memory->base,
                                      .vendor = memory->device.vendor};
    if (memory->allocation != GPU_PLAIN)
        return GPU_UNSUPPORTED;
    if (handle->offset >= memory->size)
        return GPU_INVALID;
    struct gpu_info info;
    enum gpu_result result = gpu_describe(&memory->device, &info);
    if (result != GPU_OK)
        return result;
    memcpy(handle->uuid, info.uuid, sizeof handle->uuid);

    struct driver_ipc_handle exported = {0};
    struct driver_call call;
    if (driver_call_begin(&call, &memory->device))
        call.status = call.driver->export_ipc(&exported, memory->base);
    memcpy(handle->opaque, exported.bytes, sizeof handle->opaque);
    return driver_call_end_attempt(&call, "export GPU memory");
}

/* Ordinals differ between processes. */
static enum gpu_result open_holder(const struct gpu_ipc_handle *handle, struct gpu_device *device)
{
    enum gpu_vendor vendor = (enum gpu_vendor)handle->vendor;
    int devices;
    driver_load(vendor, &devices);
    for (int ordinal = 0; ordinal < devices; ordinal++) {
        struct gpu_info info;
        if (gpu_describe(&(struct gpu_device){vendor, ordinal, NULL}, &info) == GPU_OK &&
            memcmp(info.uuid, handle->uuid, sizeof info.uuid) == 0)
            return driver_open_device(vendor, ordinal, device);
    }
    return GPU_UNSUPPORTED;
}

enum gpu_result gpu_ipc_open(const struct gpu_ipc_handle *handle, const struct gpu_device *device,
                             struct gpu_ipc_mapping *mapping)
{
    struct gpu_device opener = device ? *device : (struct gpu_device){0};
    *mapping = (struct gpu_ipc_mapping){0};
    if (handle->vendor == GPU_NO_VENDOR || handle->vendor > GPU_LAST_VENDOR)
        return GPU_INVALID;
    enum gpu_result result = device ? GPU_OK : open_holder(handle, &opener);
    if (result != GPU_OK || opener.vendor != handle->vendor)
        return result == GPU_OK ? GPU_UNSUPPORTED : result;

    struct driver_ipc_handle exported;
    memcpy(exported.bytes, handle->opaque, sizeof exported.bytes);
    struct driver_call call;
    void *base = NULL;
    if (driver_call_begin(&call, &opener))
        call.status = call.driver->open_ipc(&base, &exported);
    if (call.status == DRIVER_SUCCESS)
        *mapping = (struct gpu_ipc_mapping){opener, base, (char *)base + handle->offset};
    return driver_call_end_attempt(&call, "open a neighbour's GPU memory");
}

void gpu_ipc_close(struct gpu_ipc_mapping *mapping)
{
    if (!mapping->base)
        return;
    struct driver_call call;
    if (driver_call_begin(&call, &mapping->device))
        call.status = call.driver->close_ipc(mapping->base);
    driver_call_end_attempt(&call, "close a neighbour's GPU memory");
    *mapping = (struct gpu_ipc_mapping){0};
}
