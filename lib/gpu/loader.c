#include "lib/gpu/loader.h"

#include "common/log.h"
#include "lib/gpu/vendors.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static struct driver_slot {
    const struct gpu_driver *driver;
    atomic_bool resolved;
    /* How many libraries the process had loaded when this one was not among them. */
    atomic_ullong absent_at;
    bool too_old;
} slots[GPU_LAST_VENDOR + 1] = {
    [GPU_CUDA] = {.driver = &cuda_driver}, [GPU_HIP] = {.driver = &hip_driver}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct library_search {
    const char *stem;
    unsigned long long loads;
    char *path;
};

static int count_loads(struct dl_phdr_info *library, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

static int match_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    struct library_search *search = argument;
    const char *slash = strrchr(library->dlpi_name, '/');
    search->loads = library->dlpi_adds;
    if (strncmp(slash ? slash + 1 : library->dlpi_name, search->stem, strlen(search->stem)) != 0)
        return 0;
    snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

static bool adopt(struct driver_slot *slot, void *library)
{
    pthread_mutex_lock(&lock);
    bool resolved = atomic_load(&slot->resolved);
    if (!resolved && !slot->too_old) {
        resolved = slot->driver->resolve(library);
        slot->too_old = !resolved;
        if (!resolved)
            log_line("%s is too old for segments in GPU memory; use CUDA 11.4, ROCm 6 or later",
                     slot->driver->stem);
        atomic_store(&slot->resolved, resolved);
    }
    pthread_mutex_unlock(&lock);
    return resolved;
}

/* Goes by the loaded libraries' names, as RTLD_NOLOAD alone would search the file system. */
static bool find_loaded(struct driver_slot *slot)
{
    char path[PATH_MAX];
    struct library_search search = {.stem = slot->driver->stem, .path = path};
    void *library = NULL;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (dl_iterate_phdr(match_library, &search))
        library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    bool found = library && adopt(slot, library);
    if (!found)
        atomic_store(&slot->absent_at, search.loads);
    pthread_setcancelstate(cancel_state, NULL);
    return found;
}

static unsigned long long loads_so_far(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    return loads;
}

static bool has_appeared(struct driver_slot *slot, unsigned long long loads)
{
    return loads != atomic_load(&slot->absent_at) && find_loaded(slot);
}

const struct gpu_driver *driver_if_loaded(enum gpu_vendor vendor)
{
    if (vendor == GPU_NO_VENDOR || vendor > GPU_LAST_VENDOR)
        return NULL;
    struct driver_slot *slot = &slots[vendor];
    if (atomic_load(&slot->resolved))
        return slot->driver;
    return has_appeared(slot, loads_so_far()) ? slot->driver : NULL;
}

static bool load(struct driver_slot *slot)
{
    void *library = NULL;
    for (const char *const *file = slot->driver->files; !library && *file; file++)
        library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    return library && adopt(slot, library);
}

const struct gpu_driver *driver_load(enum gpu_vendor vendor, int *devices)
{
    *devices = 0;
    if (vendor == GPU_NO_VENDOR || vendor > GPU_LAST_VENDOR)
        return NULL;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct driver_slot *slot = &slots[vendor];
    bool loaded = atomic_load(&slot->resolved) || find_loaded(slot) || load(slot);
    if (loaded && slot->driver->count_devices(devices) != DRIVER_SUCCESS)
        *devices = 0;
    pthread_setcancelstate(cancel_state, NULL);
    return *devices > 0 ? slot->driver : NULL;
}

bool gpu_in_use(void)
{
    if (atomic_load(&slots[GPU_CUDA].resolved) || atomic_load(&slots[GPU_HIP].resolved))
        return true;
    /* One count for both vendors, as each collective on a host with a GPU comes here. */
    unsigned long long loads = loads_so_far();
    return has_appeared(&slots[GPU_CUDA], loads) || has_appeared(&slots[GPU_HIP], loads);
}
