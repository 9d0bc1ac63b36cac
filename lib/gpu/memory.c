/* Recognises and allocates GPU memory, and pinned memory. */
#include "lib/gpu/call.h"
#include "lib/gpu/loader.h"

#include <pthread.h>

/* A driver in such a state has never allocated anything. */
static bool is_idle(unsigned status)
{
    return status == DRIVER_NOT_INITIALIZED || status == DRIVER_DEINITIALIZED ||
           status == DRIVER_STUB_LIBRARY || status == DRIVER_NO_DEVICE;
}

static enum gpu_result classify_byte(const char *address, struct gpu_memory *memory)
{
    enum gpu_result result = GPU_OK;
    *memory = (struct gpu_memory){0};
    for (enum gpu_vendor vendor = GPU_CUDA; vendor <= GPU_LAST_VENDOR; vendor++) {
        const struct gpu_driver *driver = driver_if_loaded(vendor);
        if (!driver)
            continue;
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        unsigned status = driver->classify(address, memory);
        if (!is_idle(status))
            result = driver_report(&(struct gpu_device){vendor, memory->device.ordinal, NULL},
                                   status, "tell what memory an address is in");
        pthread_setcancelstate(cancel_state, NULL);
        if (result != GPU_OK || memory->allocation != GPU_HOST_MEMORY)
            break;
    }
    return result;
}

static enum gpu_result check_range(const char *address, size_t size,
                                   const struct gpu_memory *memory)
{
    size_t offset = (uintptr_t)address - (uintptr_t)memory->base;
    if (offset > memory->size || size > memory->size - offset)
        return GPU_INVALID;
    if (memory->allocation != GPU_VMM || size == 0)
        return GPU_OK;
    /* The range of such memory is that of the reserved addresses, which need not all be mapped. */
    struct gpu_memory last;
    enum gpu_result result = classify_byte(address + size - 1, &last);
    return result == GPU_OK && last.allocation != GPU_VMM ? GPU_INVALID : result;
}

enum gpu_result gpu_classify(const void *address, size_t size, struct gpu_memory *memory)
{
    enum gpu_result result = classify_byte(address, memory);
    if (result == GPU_OK && memory->allocation != GPU_HOST_MEMORY)
        result = check_range(address, size, memory);
    if (result != GPU_OK || memory->allocation == GPU_HOST_MEMORY)
        return result;
    struct driver_call call;
    if (driver_call_begin(&call, &memory->device))
        call.driver->synchronise_copies(address);
    return driver_call_end(&call, "use GPU memory");
}

/* On a stream of its own, since the default stream would wait for the program's kernels. */
static unsigned fill_with_zeros(const struct gpu_driver *driver, void *address, size_t size)
{
    void *stream;
    unsigned status = driver->create_stream(&stream);
    if (status)
        return status;
    status = driver->zero(address, size, stream);
    if (!status)
        status = driver->await_stream(stream);
    driver->destroy_stream(stream);
    return status;
}

enum gpu_result gpu_allocate(size_t size, struct gpu_memory *memory)
{
    struct gpu_device device;
    *memory = (struct gpu_memory){0};
    enum gpu_result result = size ? gpu_current_device(&device) : GPU_INVALID;
    if (result != GPU_OK)
        return result;

    struct driver_call call;
    void *base = NULL;
    if (driver_call_begin(&call, &device))
        call.status = call.driver->allocate(&base, size);
    if (call.status == DRIVER_SUCCESS) {
        call.driver->synchronise_copies(base);
        call.status = fill_with_zeros(call.driver, base, size);
        if (call.status == DRIVER_SUCCESS)
            *memory = (struct gpu_memory){device, GPU_PLAIN, base, size, .rdma_capable = true};
        else
            call.driver->free(base);
    }
    return driver_call_end(&call, "allocate GPU memory");
}

void gpu_free(const struct gpu_memory *memory)
{
    struct driver_call call;
    if (driver_call_begin(&call, &memory->device))
        call.status = call.driver->free(memory->base);
    driver_call_end(&call, "free GPU memory");
}

enum gpu_result gpu_pinned_allocate(const struct gpu_device *device, size_t size, void **buffer)
{
    struct driver_call call;
    if (driver_call_begin(&call, device))
        call.status = call.driver->allocate_pinned(buffer, size);
    if (call.status)
        *buffer = NULL;
    return driver_call_end(&call, "pin host memory for staging");
}

void gpu_pinned_free(const struct gpu_device *device, void *buffer)
{
    if (!buffer)
        return;
    struct driver_call call;
    if (driver_call_begin(&call, device))
        call.status = call.driver->free_pinned(buffer);
    driver_call_end(&call, "free pinned memory");
}
