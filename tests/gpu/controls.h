/* What a test can ask of the stand-in that its process has loaded. */
#ifndef FARSIDE_TESTS_GPU_CONTROLS_H
#define FARSIDE_TESTS_GPU_CONTROLS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum stand_in_state {
    STAND_IN_HEALTHY,
    STAND_IN_FULL,    /* Allocations fail, also those of pinned memory, streams and events. */
    STAND_IN_FAULTED, /* All work fails, and copies that are under way never finish. */
    STAND_IN_GONE,    /* The same, with another status. */
};

enum stand_in_count {
    /* So far. */
    STAND_IN_CALLS,
    STAND_IN_COPIES, /* Asynchronous ones. One in 2D counts once. */
    STAND_IN_QUERIES,
    STAND_IN_FLUSHES,
    /* At present. */
    STAND_IN_ALLOCATIONS,
    STAND_IN_PINNED,
    STAND_IN_STREAMS,
    STAND_IN_EVENTS,
    STAND_IN_OPEN_HANDLES,
    STAND_IN_CARD_MAPPINGS,
    STAND_IN_COUNTS
};

struct stand_in_controls {
    void (*set_state)(enum stand_in_state state);
    /* While the program records a graph, a thread that is not in relaxed mode must not wait,
     * query or allocate. */
    void (*set_capturing)(bool capturing);
    long (*count)(enum stand_in_count what);
    /* By the symbol's name, such as "cuMemAlloc_v2". */
    long (*calls_of)(const char *function);

    /* For a wrapper of the functions that register memory with a card. */
    bool (*is_device_memory)(const void *address);
    /*
     * Host memory that stands for the range, with the same offset in a page, or NULL with errno set
     * where registering would fail. It always has what copies and kernels have written. What is
     * written to it reaches the device at the next flush, or at once if the device needs none.
     */
    void *(*card_map)(const void *address, size_t size);
    /* `iova` must be the device's address. */
    void *(*card_map_dmabuf)(int fd, uint64_t offset, size_t size, uint64_t iova);
    void (*card_unmap)(void *shadow);
};

/* NULL if the process has loaded no driver, or a real one. */
static inline const struct stand_in_controls *stand_in_controls(void)
{
    const char *files[] = {"libcuda.so.1", "libamdhip64.so.6"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        void *library = dlopen(files[i], RTLD_LAZY | RTLD_NOLOAD);
        const struct stand_in_controls *controls = library ? dlsym(library, "gpu_stand_in") : NULL;
        if (controls)
            return controls;
    }
    return NULL;
}

#endif
