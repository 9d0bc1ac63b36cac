/* What gpu.h needs of a vendor's driver. */
#ifndef FARSIDE_GPU_DRIVER_H
#define FARSIDE_GPU_DRIVER_H

#include "lib/gpu/gpu.h"

/* CUDA and HIP give these the same numbers. */
enum driver_status {
    DRIVER_SUCCESS = 0,
    DRIVER_INVALID_VALUE = 1,
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_NOT_INITIALIZED = 3,
    DRIVER_DEINITIALIZED = 4,
    DRIVER_STUB_LIBRARY = 34,
    DRIVER_NO_DEVICE = 100,
    DRIVER_INVALID_DEVICE = 101,
    DRIVER_INVALID_CONTEXT = 201,
    DRIVER_ECC_UNCORRECTABLE = 214,
    DRIVER_INVALID_HANDLE = 400,
    DRIVER_NOT_READY = 600,
    DRIVER_ILLEGAL_ADDRESS = 700,
    DRIVER_LAUNCH_FAILED = 719,
    DRIVER_NOT_SUPPORTED = 801,
    DRIVER_UNKNOWN = 999,
};

/* So too these. */
enum {
    DRIVER_CAPTURE_RELAXED = 2,
    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_EVENT_DISABLE_TIMING = 2,
    DRIVER_HOST_PORTABLE = 1,
    DRIVER_IPC_LAZY_PEER_ACCESS = 1,
    DRIVER_HANDLE_DMABUF = 1,
};

struct driver_ipc_handle {
    char bytes[64];
};

struct driver_uuid {
    char bytes[GPU_UUID_SIZE];
};

struct driver_rows {
    void *to;
    const void *from;
    size_t to_pitch, from_pitch, width, count;
};

/* Functions return the driver's status. Those after `leave` run between `enter` and that. */
struct gpu_driver {
    enum gpu_vendor vendor;
    const char *stem;     /* With which the library's file name begins. */
    const char *files[4]; /* To load, in this order. */
    /* False if the library is too old. */
    bool (*resolve)(void *library);
    const char *(*status_name)(unsigned status);
    /* Initialises the driver. */
    unsigned (*count_devices)(int *count);
    unsigned (*describe)(int ordinal, struct gpu_info *info);
    /* DRIVER_NO_DEVICE if the thread has none. */
    unsigned (*current_device)(struct gpu_device *device);
    unsigned (*open_device)(int ordinal, struct gpu_device *device);
    /* Leaves `memory` as it is for host memory. */
    unsigned (*classify)(const void *address, struct gpu_memory *memory);
    unsigned (*exchange_capture_mode)(unsigned *mode);
    unsigned (*enter)(const struct gpu_device *device, int *previous);
    void (*leave)(int previous);

    void (*synchronise_copies)(const void *address);
    unsigned (*allocate)(void **address, size_t size);
    unsigned (*free)(void *address);
    unsigned (*allocate_pinned)(void **address, size_t size);
    unsigned (*free_pinned)(void *address);
    unsigned (*create_stream)(void **stream);
    unsigned (*destroy_stream)(void *stream);
    unsigned (*await_stream)(void *stream);
    unsigned (*zero)(void *address, size_t size, void *stream);
    unsigned (*copy)(void *to, const void *from, size_t size, void *stream);
    unsigned (*copy_rows)(const struct driver_rows *rows, void *stream);
    unsigned (*create_event)(void **event);
    unsigned (*destroy_event)(void *event);
    unsigned (*record_event)(void *event, void *stream);
    unsigned (*query_event)(void *event);
    unsigned (*export_ipc)(struct driver_ipc_handle *handle, void *base);
    unsigned (*open_ipc)(void **base, const struct driver_ipc_handle *handle);
    unsigned (*close_ipc)(void *base);
    unsigned (*export_dmabuf)(int *fd, uint64_t *offset, void *start, size_t size);
    /* NULL if no device of the vendor has a flush. */
    unsigned (*flush_writes)(void);
};

#endif
