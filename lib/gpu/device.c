/* Which GPUs there are, and what they can do. */
#include "lib/gpu/call.h"
#include "lib/gpu/loader.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

const char *gpu_allocation_name(enum gpu_allocation allocation)
{
    static const char *const names[] = {
        [GPU_HOST_MEMORY] = "host memory", [GPU_PLAIN] = "device memory",
        [GPU_VMM] = "memory from VMM",     [GPU_POOL] = "memory from a pool",
        [GPU_MANAGED] = "managed memory",
    };
    return names[allocation];
}

enum gpu_result gpu_describe(const struct gpu_device *device, struct gpu_info *info)
{
    *info = (struct gpu_info){.vendor = device->vendor, .ordinal = device->ordinal};
    const struct gpu_driver *driver = driver_if_loaded(device->vendor);
    if (!driver)
        return GPU_INVALID;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    enum gpu_result result =
        driver_report(device, driver->describe(device->ordinal, info), "query a GPU");
    pthread_setcancelstate(cancel_state, NULL);
    for (char *letter = info->bus_id; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return result;
}

size_t gpu_list(struct gpu_info *list, size_t room)
{
    size_t count = 0;
    for (enum gpu_vendor vendor = GPU_CUDA; vendor <= GPU_LAST_VENDOR; vendor++) {
        int devices;
        driver_load(vendor, &devices);
        for (int ordinal = 0; ordinal < devices && count < room; ordinal++)
            count +=
                gpu_describe(&(struct gpu_device){vendor, ordinal, NULL}, &list[count]) == GPU_OK;
    }
    return count;
}

/* The device that the program has made current. */
static bool chosen_device(struct gpu_device *device)
{
    bool found = false;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (enum gpu_vendor vendor = GPU_CUDA; !found && vendor <= GPU_LAST_VENDOR; vendor++) {
        const struct gpu_driver *driver = driver_if_loaded(vendor);
        found = driver && driver->current_device(device) == DRIVER_SUCCESS;
    }
    pthread_setcancelstate(cancel_state, NULL);
    return found;
}

enum gpu_result gpu_current_device(struct gpu_device *device)
{
    if (chosen_device(device))
        return GPU_OK;
    for (enum gpu_vendor vendor = GPU_CUDA; vendor <= GPU_LAST_VENDOR; vendor++) {
        int devices;
        if (driver_load(vendor, &devices))
            return driver_open_device(vendor, 0, device);
    }
    return GPU_UNSUPPORTED;
}

enum gpu_result gpu_make_current(const struct gpu_info *gpu)
{
    struct gpu_device device;
    int previous;
    const struct gpu_driver *driver = driver_if_loaded(gpu->vendor);
    enum gpu_result result =
        driver ? driver_open_device(gpu->vendor, gpu->ordinal, &device) : GPU_INVALID;
    if (result != GPU_OK)
        return result;
    return driver_report(&device, driver->enter(&device, &previous), "start to use a GPU");
}

bool gpu_current_bus_id(char bus_id[GPU_BUS_ID_SIZE])
{
    struct gpu_device device;
    struct gpu_info info;
    if (!chosen_device(&device) || gpu_describe(&device, &info) != GPU_OK)
        return false;
    memcpy(bus_id, info.bus_id, GPU_BUS_ID_SIZE);
    return true;
}
