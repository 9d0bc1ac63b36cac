/* GPU memory for network cards: its export, and the flush of what they have written. */
#include "lib/gpu/call.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#define MOST_ENROLLED 64

atomic_uint gpu_devices_to_flush;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The first gpu_devices_to_flush are in use. */
static struct enrolled_device {
    struct gpu_device device;
    unsigned count;
} enrolled[MOST_ENROLLED];

enum gpu_result gpu_dmabuf_export(const struct gpu_memory *memory, const void *address, size_t size,
                                  struct gpu_dmabuf *dmabuf)
{
    *dmabuf = (struct gpu_dmabuf){.fd = -1};
    if (!memory->rdma_capable)
        return GPU_UNSUPPORTED;
    size_t offset = (uintptr_t)address - (uintptr_t)memory->base;
    if (size == 0 || offset > memory->size || size > memory->size - offset)
        return GPU_INVALID;
    struct gpu_info info;
    enum gpu_result result = gpu_describe(&memory->device, &info);
    if (result != GPU_OK || !info.dmabuf)
        return result == GPU_OK ? GPU_UNSUPPORTED : result;

    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = (uintptr_t)address % page;
    size_t rounded = (lead + size + page - 1) / page * page;
    uint64_t start = 0;
    int fd = -1;
    struct driver_call call;
    if (driver_call_begin(&call, &memory->device))
        call.status = call.driver->export_dmabuf(&fd, &start, (char *)address - lead, rounded);
    if (call.status == DRIVER_SUCCESS) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        *dmabuf = (struct gpu_dmabuf){fd, start + lead, (size_t)start + rounded};
    }
    return driver_call_end_attempt(&call, "export GPU memory");
}

bool gpu_peer_memory_possible(const struct gpu_memory *memory)
{
    struct gpu_info info;
    return memory->rdma_capable && gpu_describe(&memory->device, &info) == GPU_OK &&
           info.peer_memory;
}

/* The device's place, or the first free one. */
static unsigned place_of(const struct gpu_device *device)
{
    unsigned place = 0, used = atomic_load(&gpu_devices_to_flush);
    while (place < used && !gpu_same_device(&enrolled[place].device, device))
        place++;
    return place;
}

enum gpu_result gpu_flush_enrol(const struct gpu_device *device)
{
    struct gpu_info info;
    enum gpu_result result = gpu_describe(device, &info);
    if (result != GPU_OK || !info.needs_flush)
        return result;
    if (!info.has_flush)
        return GPU_UNSUPPORTED;
    pthread_mutex_lock(&lock);
    unsigned place = place_of(device);
    if (place == MOST_ENROLLED) {
        result = GPU_UNSUPPORTED;
    } else if (place < atomic_load(&gpu_devices_to_flush)) {
        enrolled[place].count++;
    } else {
        enrolled[place] = (struct enrolled_device){*device, 1};
        atomic_store(&gpu_devices_to_flush, place + 1);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

void gpu_flush_withdraw(const struct gpu_device *device)
{
    pthread_mutex_lock(&lock);
    unsigned place = place_of(device), used = atomic_load(&gpu_devices_to_flush);
    if (place < used && --enrolled[place].count == 0) {
        enrolled[place] = enrolled[used - 1];
        atomic_store(&gpu_devices_to_flush, used - 1);
    }
    pthread_mutex_unlock(&lock);
}

enum gpu_result gpu_flush_writes(void)
{
    /* A copy, so that threads flush side by side. */
    struct gpu_device devices[MOST_ENROLLED];
    pthread_mutex_lock(&lock);
    unsigned used = atomic_load(&gpu_devices_to_flush);
    for (unsigned place = 0; place < used; place++)
        devices[place] = enrolled[place].device;
    pthread_mutex_unlock(&lock);

    enum gpu_result worst = GPU_OK;
    for (unsigned place = 0; place < used; place++) {
        struct driver_call call;
        if (driver_call_begin(&call, &devices[place]))
            call.status = call.driver->flush_writes();
        if (driver_call_end(&call, "flush a card's writes to GPU memory") != GPU_OK)
            worst = GPU_FAILED;
    }
    return worst;
}
