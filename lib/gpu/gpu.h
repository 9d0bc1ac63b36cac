/*
 * GPUs of any vendor. The driver is loaded at run time, so the build needs no toolkit.
 *
 * Any thread may call any function, also before gaspi_proc_init. A call makes its device current,
 * disables cancellation, relaxes stream capture, and restores all three. One thread at a time uses
 * a stream or an event. The CPU must never touch a GPU's memory.
 */
#ifndef FARSIDE_GPU_H
#define FARSIDE_GPU_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum gpu_result {
    GPU_OK,
    GPU_PENDING,     /* Only from gpu_event_query. */
    GPU_UNSUPPORTED, /* No such GPU, or not for this memory. Prints nothing: take another path. */
    GPU_INVALID,     /* A bad argument. Prints nothing. */
    GPU_FULL,        /* Has printed one line. */
    GPU_FAILED,      /* A fault, or the GPU has gone. The first on each device prints one line. */
};

enum gpu_vendor { GPU_NO_VENDOR, GPU_CUDA, GPU_HIP };

enum gpu_allocation {
    GPU_HOST_MEMORY, /* Also from cudaMallocHost. */
    GPU_PLAIN,       /* cudaMalloc */
    GPU_VMM,         /* cuMemCreate */
    GPU_POOL,        /* cudaMallocAsync */
    GPU_MANAGED,     /* cudaMallocManaged */
};

#define GPU_UUID_SIZE 16
#define GPU_BUS_ID_SIZE 16
#define GPU_NAME_SIZE 96

/* A value that needs no release. It means nothing to another process. */
struct gpu_device {
    enum gpu_vendor vendor;
    int ordinal;
    void *context; /* NULL for HIP. */
};

/* All zeros for host memory. */
struct gpu_memory {
    struct gpu_device device;
    enum gpu_allocation allocation;
    char *base; /* Of the whole allocation. */
    size_t size;
    bool rdma_capable; /* Whether this kind of allocation can be given to a card at all. */
};

static inline bool gpu_same_device(const struct gpu_device *a, const struct gpu_device *b)
{
    return a->vendor == b->vendor && a->ordinal == b->ordinal && a->context == b->context;
}

/* Devices */

struct gpu_info {
    enum gpu_vendor vendor;
    int ordinal;
    char name[GPU_NAME_SIZE];
    char bus_id[GPU_BUS_ID_SIZE]; /* As "0000:3b:00.0", in lower case. */
    uint8_t uuid[GPU_UUID_SIZE];  /* The same in all processes, unlike the ordinal. */
    size_t memory_size;
    bool ipc;
    bool dmabuf;
    bool peer_memory; /* Worth a try: only registering shows whether the kernel module is there. */
    bool needs_flush; /* A card's writes can reach the GPU after a later write to host memory. */
    bool has_flush;   /* With needs_flush but without this, no card may write to the GPU. */
};

/* Loads the drivers, and creates no context. Fills in at most `room`, and returns how many. */
size_t gpu_list(struct gpu_info *list, size_t room);
enum gpu_result gpu_describe(const struct gpu_device *device, struct gpu_info *info);
/* Loads the drivers. A thread without a current device has the first, as in CUDA's runtime. */
enum gpu_result gpu_current_device(struct gpu_device *device);
/* For tools: as cudaSetDevice, with a GPU from gpu_list. The library itself never calls this. */
enum gpu_result gpu_make_current(const struct gpu_info *gpu);
/* Loads no driver. False unless the thread has a current device, as it always has under HIP. */
bool gpu_current_bus_id(char bus_id[GPU_BUS_ID_SIZE]);

static inline const char *gpu_vendor_name(enum gpu_vendor vendor)
{
    return vendor == GPU_HIP ? "HIP" : "CUDA";
}

/* For messages: "device memory", "managed memory" and so on. */
const char *gpu_allocation_name(enum gpu_allocation allocation);

/* Memory */

/*
 * Says what kind of memory a range is, and makes the program's own copies to it synchronous.
 * GPU_INVALID if the range leaves its GPU allocation. Loads no driver: a process that has none
 * has only host memory.
 */
enum gpu_result gpu_classify(const void *address, size_t size, struct gpu_memory *memory);
/* Whether the process has loaded a driver. Makes no system call unless it has loaded a library. */
bool gpu_in_use(void);

/* Zeros on gpu_current_device, at memory->base. GPU_UNSUPPORTED without a GPU. */
enum gpu_result gpu_allocate(size_t size, struct gpu_memory *memory);
/* May wait for the program's kernels. No neighbour may have the memory open. */
void gpu_free(const struct gpu_memory *memory);

/* Pinned host memory for staging, aligned to a page, which all devices of that vendor can use. */
enum gpu_result gpu_pinned_allocate(const struct gpu_device *device, size_t size, void **buffer);
void gpu_pinned_free(const struct gpu_device *device, void *buffer);

/* Copies */

struct gpu_stream {
    struct gpu_device device;
    void *handle;
};

struct gpu_event {
    struct gpu_device device;
    void *handle;
};

/* A stream's copies run in order, and wait for no kernel. Destroying takes a zeroed one too. */
enum gpu_result gpu_stream_create(const struct gpu_device *device, struct gpu_stream *stream);
void gpu_stream_destroy(struct gpu_stream *stream);
/* Blocks until the stream's copies are over. */
enum gpu_result gpu_stream_wait(const struct gpu_stream *stream);

/*
 * Starts a copy. Each side is memory of the stream's vendor, opened by gpu_ipc_open, or pinned.
 * The two must not overlap. Other host memory may make the call block, and the stand-ins abort.
 */
enum gpu_result gpu_copy(const struct gpu_stream *stream, void *to, const void *from, size_t size);
/* The same for `rows` blocks of `width` bytes. Takes any pitches, at worst with a copy per row. */
enum gpu_result gpu_copy_2d(const struct gpu_stream *stream, void *to, size_t to_pitch,
                            const void *from, size_t from_pitch, size_t width, size_t rows);

enum gpu_result gpu_event_create(const struct gpu_device *device, struct gpu_event *event);
void gpu_event_destroy(struct gpu_event *event);
/* The stream must be of the event's device. An event can be recorded again. */
enum gpu_result gpu_event_record(const struct gpu_event *event, const struct gpu_stream *stream);
/* Never blocks. GPU_OK once the copies before the record are over, and GPU_PENDING until then. */
enum gpu_result gpu_event_query(const struct gpu_event *event);

/* Neighbours */

/* Has no padding and no pointer, and names an address for another process of this host. */
struct gpu_ipc_handle {
    uint8_t opaque[64];
    uint8_t uuid[GPU_UUID_SIZE];
    uint64_t offset; /* Of the address in its allocation. */
    uint64_t vendor;
};

struct gpu_ipc_mapping {
    struct gpu_device device;
    char *base;
    char *address; /* What was exported. */
};

/* GPU_UNSUPPORTED for all but GPU_PLAIN. The handle needs no release. */
enum gpu_result gpu_ipc_export(const struct gpu_memory *memory, const void *address,
                               struct gpu_ipc_handle *handle);
/*
 * Opens another process's memory for the streams of `device`. With NULL for that, it loads the
 * driver and takes the GPU that holds the memory, if this process sees it: mapping->device says
 * which. GPU_UNSUPPORTED if the driver refuses, as it does the process's own handles.
 */
enum gpu_result gpu_ipc_open(const struct gpu_ipc_handle *handle, const struct gpu_device *device,
                             struct gpu_ipc_mapping *mapping);
/* Once for each open, after the copies are over, and before the owner frees the memory. */
void gpu_ipc_close(struct gpu_ipc_mapping *mapping);

/* Cards */

struct gpu_dmabuf {
    int fd;          /* The caller closes it. */
    uint64_t offset; /* Of the address in the dma-buf, which starts at a host page. */
    size_t size;     /* Of the dma-buf, in whole host pages. */
};

enum gpu_result gpu_dmabuf_export(const struct gpu_memory *memory, const void *address, size_t size,
                                  struct gpu_dmabuf *dmabuf);
/* Whether to try ibv_reg_mr on the memory's addresses. */
bool gpu_peer_memory_possible(const struct gpu_memory *memory);

/*
 * Call this before a card may write to the device's memory. From then on gpu_flush_writes covers
 * the device, if it needs that. GPU_UNSUPPORTED if it needs a flush and has none. Calls are
 * counted.
 */
enum gpu_result gpu_flush_enrol(const struct gpu_device *device);
void gpu_flush_withdraw(const struct gpu_device *device);

extern atomic_uint gpu_devices_to_flush;

static inline bool gpu_flush_needed(void)
{
    /* Relaxed: enrolment precedes the registration whose key the writer had to learn. */
    return atomic_load_explicit(&gpu_devices_to_flush, memory_order_relaxed) != 0;
}

/* Blocks until later kernels and copies see what cards have written to enrolled devices. */
enum gpu_result gpu_flush_writes(void);

#endif
