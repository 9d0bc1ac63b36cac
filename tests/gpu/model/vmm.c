/* Memory that the program maps itself. A handle's memory exists while it is mapped, once. */
#include "tests/gpu/device_memory.h"
#include "tests/gpu/model/model.h"

#include <sys/mman.h>

struct vmm_handle {
    size_t size;
    bool rdma_capable;
};

static unsigned make_handle(void **handle, size_t size, bool rdma_capable)
{
    struct vmm_handle *made = malloc(sizeof *made);
    if (!made)
        return DRIVER_OUT_OF_MEMORY;
    *made = (struct vmm_handle){size, rdma_capable};
    *handle = made;
    return DRIVER_SUCCESS;
}

unsigned model_vmm_create(void **handle, size_t size, const void *properties)
{
    const struct device_vmm_properties *asked = properties;
    if (size == 0 || size % DEVICE_VMM_GRANULE)
        return DRIVER_INVALID_VALUE;
    return make_handle(handle, size, asked->rdma_capable);
}

unsigned model_vmm_retain(void **handle, const void *address)
{
    const struct allocation *allocation = allocation_at(address);
    if (!allocation || allocation->kind != GPU_VMM)
        return DRIVER_INVALID_VALUE;
    return make_handle(handle, allocation->size, allocation->rdma_capable);
}

unsigned model_vmm_release(void *handle)
{
    free(handle);
    return DRIVER_SUCCESS;
}

unsigned model_vmm_reserve(void **address, size_t size)
{
    *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *address == MAP_FAILED ? DRIVER_OUT_OF_MEMORY : DRIVER_SUCCESS;
}

unsigned model_vmm_unreserve(void *address, size_t size)
{
    if (allocation_at(address))
        model_violation("%p is still mapped", address);
    return munmap(address, size) == 0 ? DRIVER_SUCCESS : DRIVER_INVALID_VALUE;
}

unsigned model_vmm_map(void *address, size_t size, void *handle)
{
    const struct vmm_handle *memory = handle;
    if (size != memory->size || allocation_at(address))
        return DRIVER_INVALID_VALUE;
    unsigned status = model_allocate(GPU_VMM, &address, size, address);
    if (!status)
        allocation_at(address)->rdma_capable = memory->rdma_capable;
    return status;
}

unsigned model_vmm_grant(void *address, size_t size)
{
    struct allocation *allocation = allocation_at(address);
    if (!allocation || allocation->kind != GPU_VMM || allocation->size != size)
        return DRIVER_INVALID_VALUE;
    allocation->accessible = true;
    return DRIVER_SUCCESS;
}
