/* Segments as transports see them: local ones, remote ones, and the descriptor that links the two.
 */
#ifndef FARSIDE_DESCRIPTOR_H
#define FARSIDE_DESCRIPTOR_H

#include "common/shared_memory.h"
#include "lib/seam/notifications.h"

enum { TRANSPORT_MAX = 4 };
/* The transport index of this rank's own segments, which are always mapped. */
enum { OWN_INDEX = TRANSPORT_MAX };

enum memory_type { MEMORY_OWNED, MEMORY_BOUND, MEMORY_FILE, MEMORY_GPU, MEMORY_TYPES };

/* What differs between kinds of memory. */
struct memory_kind {
    /* Whether a segment can be made of it. A failure has its line on stderr. */
    gaspi_return_t (*check)(const void *memory, size_t size);
    /* The data lies in the segment's shared file, so neighbours can map it. The notifications
     * always do. */
    bool is_in_file;
    /* It is the caller's or a file's, and may go as soon as the region is destroyed. */
    bool is_lent;
};

extern const struct memory_kind memory_kinds[MEMORY_TYPES];

enum segment_flag {
    SEGMENT_NIC_ATOMICS = 1, /* atomics through the owner's NIC exclude each other */
    /* The NIC's atomics and the CPU's do not exclude each other, so only the NIC may act. */
    SEGMENT_NO_CPU_ATOMICS = 2,
    /* Only in a remote segment: it replaces an unmapped one, whose atomics may still be open. */
    SEGMENT_MAPPED_LATE = 4,
    SEGMENT_DIRECT = 8, /* GPU memory that the owner's NIC reaches */
    /* Set by the core: that NIC's writes are not visible until the owner has flushed them. */
    SEGMENT_NEEDS_FLUSH = 16,
};

/* What a rank tells others about a segment. It has no transport's key: those are fetched on first
 * use, so that the owner knows from whom to recall them. */
struct descriptor {
    uint64_t size;
    uint64_t address; /* of the data, in the owner */
    struct shared_handle file;
    uint32_t generation; /* counts the owner's segments, so that a reused id is told apart */
    gaspi_segment_id_t id;
    uint8_t flags;
    uint16_t memory_type;
};

static inline const struct memory_kind *memory_kind_of(const struct descriptor *descriptor)
{
    /* A peer's descriptor may hold anything. */
    return &memory_kinds[smaller(descriptor->memory_type, MEMORY_TYPES - 1)];
}

/* The CPU must then not touch the data; "GPU memory" in transport.h has the rules. */
static inline bool descriptor_is_on_gpu(const struct descriptor *descriptor)
{
    return descriptor->memory_type == MEMORY_GPU;
}

/* A local segment. */
struct region {
    char *data;
    size_t size;
    size_t host_size; /* 0 for GPU memory, which so fails the range checks of the fast paths */
    struct notifications *notifications;
    void *of_transport[TRANSPORT_MAX]; /* by the transport's index */
    struct descriptor descriptor;
    bool has_silent_notifications; /* set by `register_region`: a NIC sets them, and wakes nobody */
    bool is_pinned;                /* likewise: its pages can no longer be merged */
    bool is_window;         /* any memory, for the time of one transfer; see CAN_USE_WINDOWS */
    struct gpu_memory *gpu; /* NULL for host memory; it outlasts the deregistration */
    /* Set by `register_region` if its NIC cannot reach that: why, and a remedy. Never freed. */
    const char *staging_cause;
};

#define STAGING_CAUSE_ALLOCATION                                                                   \
    "no card can register that kind of allocation; use cudaMalloc, hipMalloc or GASPIX_MEM_GPU"

/* A peer's segment, attached on first use. A transport may embed it in a larger structure. */
struct remote_segment {
    /* Set if the data is mapped here. The core then copies by itself while the lane is idle. */
    char *data;
    size_t size;
    size_t host_size;                    /* as in a region */
    struct notifications *notifications; /* set if they are mapped here */
    struct transport *transport;         /* NULL for a segment of this rank */
    unsigned transport_index;
    gaspi_rank_t rank;
    bool lacks_file;                     /* it could be mapped if the owner sent the file */
    bool is_exposed;                     /* the program has its address; for the core's use */
    _Atomic bool is_watched, is_deleted; /* likewise; see lib/plan/target_watch.h */
    _Atomic unsigned holders;            /* likewise */
    struct descriptor descriptor;
    struct remote_segment *next_retired; /* for the core's use */
};

/* A segment's file holds the data, if its kind says so, then the notifications, then a page-aligned
 * trailer that belongs to the shm transport. */
struct segment_layout {
    size_t notifications_offset, trailer_offset, file_size;
};

enum { SEGMENT_TRAILER_SIZE = 512 << 10 };

struct segment_layout segment_layout(const struct descriptor *descriptor);

#endif
