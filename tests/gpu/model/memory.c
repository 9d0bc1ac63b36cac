/* Device memory, whose addresses the CPU cannot touch, and pinned memory. */
#include "tests/gpu/model/model.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUBBISH 0xd5
#define PLAIN_LEAD 512

struct allocation *model_allocations;
bool model_synchronous[MODEL_MOST_DEVICES];

size_t model_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

struct allocation *allocation_at(const void *address)
{
    struct allocation *allocation = model_allocations;
    while (allocation && (uintptr_t)address - (uintptr_t)allocation->base >= allocation->size)
        allocation = allocation->next;
    return allocation;
}

struct allocation *allocation_of(const void *address, size_t size)
{
    struct allocation *allocation = allocation_at(address);
    if (allocation && size > allocation->size - (size_t)((const char *)address - allocation->base))
        model_violation("%zu bytes at %p leave their allocation", size, address);
    if (allocation && !allocation->accessible)
        model_violation("the device has no access to %p", address);
    return allocation;
}

char *allocation_bytes(const struct allocation *allocation, const void *address)
{
    if (!allocation || allocation->kind == GPU_HOST_MEMORY)
        return (char *)address;
    return allocation->view + model_page_size() + allocation->lead +
           ((const char *)address - allocation->base);
}

static struct allocation layout(enum gpu_allocation kind, size_t size)
{
    size_t page = model_page_size(), lead = kind == GPU_PLAIN ? PLAIN_LEAD : 0;
    return (struct allocation){.kind = kind,
                               .device = vendor_current_device(),
                               .size = size,
                               .lead = lead,
                               .span = (lead + size + page - 1) / page * page,
                               .fd = -1,
                               .rdma_capable = kind == GPU_PLAIN,
                               .accessible = kind != GPU_VMM};
}

static size_t file_size(const struct allocation *allocation)
{
    return model_page_size() + 2 * allocation->span;
}

static struct allocation *enlist(const struct allocation *allocation)
{
    struct allocation *listed = malloc(sizeof *listed);
    if (!listed)
        model_violation("the host is out of memory");
    *listed = *allocation;
    listed->next = model_allocations;
    return model_allocations = listed;
}

struct allocation *allocation_map(enum gpu_allocation kind, int fd, size_t size, void *place)
{
    struct allocation made = layout(kind, size);
    struct stat file;
    made.fd = fd;
    made.view = mmap(NULL, file_size(&made), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *start = mmap(place, made.span, PROT_NONE, MAP_SHARED | (place ? MAP_FIXED : 0), fd,
                       (off_t)model_page_size());
    if (made.view == MAP_FAILED || start == MAP_FAILED || fstat(fd, &file) != 0)
        model_violation("cannot map %zu bytes: %m", size);
    made.inode = file.st_ino;
    made.base = start + made.lead;
    return enlist(&made);
}

void allocation_unmap(struct allocation *allocation)
{
    if (model_copy_uses(allocation))
        model_violation("a copy of the memory at %p is still under way", (void *)allocation->base);
    struct allocation **link = &model_allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    if (allocation->kind != GPU_HOST_MEMORY) {
        munmap(allocation->view, file_size(allocation));
        close(allocation->fd);
    }
    /* The addresses of memory from VMM stay reserved. */
    if (allocation->kind != GPU_VMM)
        munmap(allocation->base - allocation->lead, allocation->span);
    free(allocation);
}

static size_t room_on(int device)
{
    size_t room = model_state == STAND_IN_FULL ? 0 : model_settings.capacity;
    for (const struct allocation *other = model_allocations; other && room; other = other->next)
        if (other->kind != GPU_HOST_MEMORY && other->device == device && !other->opens)
            room -= other->size;
    return room;
}

unsigned model_allocate(enum gpu_allocation kind, void **address, size_t size, void *place)
{
    if (size == 0)
        return DRIVER_INVALID_VALUE;
    if (size > room_on(vendor_current_device()))
        return DRIVER_OUT_OF_MEMORY;
    struct allocation planned = layout(kind, size);
    int fd = memfd_create("gpu-stand-in", MFD_CLOEXEC);
    if (fd < 0)
        return DRIVER_OUT_OF_MEMORY;
    if (ftruncate(fd, (off_t)file_size(&planned)) != 0)
        model_violation("cannot make a file for %zu bytes: %m", size);
    struct allocation *allocation = allocation_map(kind, fd, size, place);
    memset(allocation_bytes(allocation, allocation->base), RUBBISH, size);
    model_counts[STAND_IN_ALLOCATIONS]++;
    *address = allocation->base;
    return DRIVER_SUCCESS;
}

unsigned model_allocate_pinned(void **address, size_t size, unsigned flags)
{
    if (size == 0)
        return DRIVER_INVALID_VALUE;
    if (model_state == STAND_IN_FULL)
        return DRIVER_OUT_OF_MEMORY;
    struct allocation made = layout(GPU_HOST_MEMORY, size);
    made.portable = flags & DRIVER_HOST_PORTABLE;
    made.base = mmap(NULL, made.span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made.base == MAP_FAILED)
        return DRIVER_OUT_OF_MEMORY;
    *address = memset(enlist(&made)->base, RUBBISH, size);
    model_counts[STAND_IN_PINNED]++;
    return DRIVER_SUCCESS;
}

unsigned model_free(void *address, unsigned kinds)
{
    struct allocation *allocation = allocation_at(address);
    if (!allocation || allocation->base != address || allocation->opens ||
        !(kinds & 1U << allocation->kind))
        model_violation("%p is no allocation that this function frees", address);
    if (allocation->kind == GPU_PLAIN && model_open_elsewhere(allocation))
        model_violation("another process has a handle open for %p", address);
    model_counts[allocation->kind == GPU_HOST_MEMORY ? STAND_IN_PINNED : STAND_IN_ALLOCATIONS]--;
    allocation_unmap(allocation);
    return DRIVER_SUCCESS;
}

unsigned model_make_synchronous(const void *address)
{
    struct allocation *allocation = allocation_at(address);
    if (!allocation)
        return DRIVER_INVALID_VALUE;
    if (allocation->kind == GPU_VMM)
        return DRIVER_NOT_SUPPORTED;
    allocation->synchronous = true;
    return DRIVER_SUCCESS;
}

void model_move(void *to, const void *from, size_t size, int fill)
{
    const struct allocation *target = allocation_of(to, size);
    bool seen_by_card = target && target->kind != GPU_HOST_MEMORY && card_view_lock(target);
    if (from)
        memmove(allocation_bytes(target, to), allocation_bytes(allocation_of(from, size), from),
                size);
    else
        memset(allocation_bytes(target, to), fill, size);
    if (seen_by_card)
        card_view_update(target, to, size);
}
