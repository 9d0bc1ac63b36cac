/*
 * Handles for other processes, which open the owner's file through /proc. Each holds a lock on the
 * file's first byte, by which the owner knows of it for as long as it lives.
 */
#include "tests/gpu/model/model.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct exported {
    pid_t owner;
    int fd;
    int host_device;
    ino_t inode;
    size_t size;
};

bool model_open_elsewhere(const struct allocation *allocation)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    return fcntl(allocation->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

unsigned model_ipc_export(struct driver_ipc_handle *handle, void *base)
{
    const struct allocation *allocation = allocation_at(base);
    if (!allocation || allocation->kind != GPU_PLAIN || allocation->opens)
        return DRIVER_INVALID_VALUE;
    if (allocation->base != base)
        model_violation("a handle names a whole allocation, and %p is not its base", base);
    if (!model_settings.ipc)
        return DRIVER_NOT_SUPPORTED;
    struct exported exported;
    memset(&exported, 0, sizeof exported);
    exported.owner = getpid();
    exported.fd = allocation->fd;
    exported.host_device = model_settings.first_device + allocation->device;
    exported.inode = allocation->inode;
    exported.size = allocation->size;
    *handle = (struct driver_ipc_handle){0};
    memcpy(handle->bytes, &exported, sizeof exported);
    return DRIVER_SUCCESS;
}

static struct allocation *open_file(const struct exported *exported)
{
    char path[64];
    struct stat file;
    struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)exported->owner, exported->fd);
    if (stat(path, &file) != 0 || file.st_ino != exported->inode)
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (fstat(fd, &file) == 0 && file.st_ino == exported->inode &&
        fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return allocation_map(GPU_PLAIN, fd, exported->size, NULL);
    close(fd);
    return NULL;
}

unsigned model_ipc_open(void **base, const struct driver_ipc_handle *handle, unsigned flags)
{
    struct exported exported;
    memcpy(&exported, handle->bytes, sizeof exported);
    if (exported.owner == getpid())
        return DRIVER_INVALID_CONTEXT;
    if (flags != DRIVER_IPC_LAZY_PEER_ACCESS || !model_settings.ipc || !model_settings.ipc_open ||
        model_check_device(exported.host_device - model_settings.first_device))
        return DRIVER_INVALID_VALUE;

    struct allocation *allocation = model_allocations;
    while (allocation && !(allocation->opens && allocation->inode == exported.inode &&
                           allocation->device == vendor_current_device()))
        allocation = allocation->next;
    if (!allocation && !(allocation = open_file(&exported)))
        return DRIVER_INVALID_HANDLE;
    allocation->opens++;
    allocation->rdma_capable = false;
    model_counts[STAND_IN_OPEN_HANDLES]++;
    *base = allocation->base;
    return DRIVER_SUCCESS;
}

unsigned model_ipc_close(void *base)
{
    struct allocation *allocation = allocation_at(base);
    if (!allocation || allocation->base != base || !allocation->opens)
        model_violation("%p does not come from a handle", base);
    if (allocation->device != vendor_current_device())
        model_violation("%p was opened for another device", base);
    model_counts[STAND_IN_OPEN_HANDLES]--;
    if (--allocation->opens == 0)
        allocation_unmap(allocation);
    return DRIVER_SUCCESS;
}
