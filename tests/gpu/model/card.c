/*
 * Device memory as a network card sees it. If the device needs a flush, that is a second copy, the
 * card's view. Whatever the device gets is written there too, but only a flush copies it back.
 * Neighbours write both as well, so a lock on the file's second byte keeps them from a flush.
 * The view is reached through the file, as ThreadSanitizer would take a card's writes for races.
 */
#include "tests/gpu/model/model.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define DMABUF_MAGIC 0x646d61627566ULL

/* What the file of a dma-buf holds. */
struct dmabuf_record {
    uint64_t magic;
    const char *start;
    size_t size;
};

static atomic_bool *view_in_use(const struct allocation *allocation)
{
    return &((struct shared_page *)allocation->view)->card_view_in_use;
}

static off_t view_offset(const struct allocation *allocation, const void *address)
{
    return allocation_bytes(allocation, address) - allocation->view + (off_t)allocation->span;
}

static void set_lock(const struct allocation *allocation, short type)
{
    struct flock lock = {.l_type = type, .l_start = 1, .l_len = 1};
    while (fcntl(allocation->fd, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR)
            model_violation("cannot lock the card's view: %m");
}

bool card_view_lock(const struct allocation *allocation)
{
    if (!atomic_load(view_in_use(allocation)))
        return false;
    set_lock(allocation, F_WRLCK);
    return true;
}

void card_view_update(const struct allocation *allocation, const void *address, size_t size)
{
    if (pwrite(allocation->fd, allocation_bytes(allocation, address), size,
               view_offset(allocation, address)) != (ssize_t)size)
        model_violation("cannot write the card's view: %m");
    set_lock(allocation, F_UNLCK);
}

unsigned model_flush(void)
{
    if (!model_settings.flush)
        return DRIVER_NOT_SUPPORTED;
    model_counts[STAND_IN_FLUSHES]++;
    for (const struct allocation *each = model_allocations; each; each = each->next) {
        if (each->kind == GPU_HOST_MEMORY || each->opens ||
            each->device != vendor_current_device() || !card_view_lock(each))
            continue;
        if (pread(each->fd, allocation_bytes(each, each->base), each->size,
                  view_offset(each, each->base)) != (ssize_t)each->size)
            model_violation("cannot read the card's view: %m");
        set_lock(each, F_UNLCK);
    }
    return DRIVER_SUCCESS;
}

unsigned model_dmabuf_export(int *fd, const void *address, size_t size)
{
    if ((uintptr_t)address % model_page_size() || size % model_page_size())
        model_violation("%zu bytes at %p are not whole host pages", size, address);
    const struct allocation *allocation = model_allocations;
    size_t offset = 0;
    for (; allocation; allocation = allocation->next) {
        offset = (uintptr_t)address - ((uintptr_t)allocation->base - allocation->lead);
        if (offset < allocation->span)
            break;
    }
    if (allocation && (allocation->kind == GPU_MANAGED || allocation->kind == GPU_POOL))
        model_violation("a dma-buf of managed memory or of a pool has crashed a driver");
    if (!model_settings.dmabuf)
        return DRIVER_NOT_SUPPORTED;
    if (!allocation || !allocation->rdma_capable || size == 0 || size > allocation->span - offset)
        return DRIVER_INVALID_VALUE;
    struct dmabuf_record record = {DMABUF_MAGIC, address, size};
    *fd = memfd_create("gpu-stand-in-dmabuf", 0);
    if (*fd < 0)
        return DRIVER_OUT_OF_MEMORY;
    if (write(*fd, &record, sizeof record) != sizeof record)
        model_violation("cannot write a dma-buf's record: %m");
    return DRIVER_SUCCESS;
}

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

static void *map_range(const void *address, size_t size)
{
    const struct allocation *allocation = allocation_of(address, size);
    if (!allocation || !allocation->rdma_capable || model_state >= STAND_IN_FAULTED)
        return refuse(EFAULT);
    if (!allocation->synchronous && !model_synchronous[allocation->device])
        model_violation("without SYNC_MEMOPS, a card could send old data from %p", address);
    model_counts[STAND_IN_CARD_MAPPINGS]++;
    if (model_settings.ordered)
        return allocation_bytes(allocation, address);
    if (!atomic_load(view_in_use(allocation))) {
        set_lock(allocation, F_WRLCK);
        atomic_store(view_in_use(allocation), true);
        card_view_update(allocation, allocation->base, allocation->size);
    }
    return allocation->view + view_offset(allocation, address);
}

void *card_map(const void *address, size_t size)
{
    model_lock();
    void *shadow = model_settings.peer_memory ? map_range(address, size) : refuse(EFAULT);
    model_unlock();
    return shadow;
}

void *card_map_dmabuf(int fd, uint64_t offset, size_t size, uint64_t iova)
{
    struct dmabuf_record record;
    if (pread(fd, &record, sizeof record, 0) != sizeof record || record.magic != DMABUF_MAGIC)
        return refuse(EBADF);
    if (offset > record.size || size > record.size - offset ||
        iova % model_page_size() != offset % model_page_size())
        return refuse(EINVAL);
    model_lock();
    if (iova != (uintptr_t)record.start + offset)
        model_violation("the iova is not the address of that offset in the dma-buf");
    void *shadow = model_settings.dmabuf_register ? map_range(record.start + offset, size)
                                                  : refuse(EOPNOTSUPP);
    model_unlock();
    return shadow;
}

void card_unmap(void *shadow)
{
    model_lock();
    model_counts[STAND_IN_CARD_MAPPINGS] -= shadow != NULL;
    model_unlock();
}
