/*
 * A GPU as both stand-ins model it. It checks our logic against the drivers' documents, and says
 * nothing of the drivers themselves. Where those leave a call undefined or slow, it aborts.
 */
#ifndef FARSIDE_TESTS_GPU_MODEL_H
#define FARSIDE_TESTS_GPU_MODEL_H

#include "lib/gpu/driver.h"
#include "tests/gpu/controls.h"

#include <sys/types.h>

#define MODEL_MOST_DEVICES 8

/* Each stand-in defines these. */
extern const bool vendor_is_hip;
/* -1 if the thread has none. */
int vendor_current_device(void);

/* entry.c */

/* Each needs what those before it need. */
enum model_need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_DEVICE,  /* A current one. */
    NEEDS_HEALTH,  /* Fails on a device that has faulted or gone. */
    NEEDS_RELAXED, /* Forbidden during a capture, but in relaxed mode. */
};

/* Counts the call, and evaluates `status` under the model's lock if it has what it needs. */
#define MODEL_CALL(need, status) model_end(model_begin(__func__, need) ? (status) : model_refusal)
/* For a function that releases something even when it then fails. */
#define MODEL_RELEASE(status) MODEL_CALL(NEEDS_DEVICE, model_after_release(status))

extern struct model_settings {
    int devices, first_device;
    size_t capacity;
    bool ordered;
    bool ipc, ipc_open, dmabuf, dmabuf_register, rdma, peer_memory, flush;
} model_settings;

extern enum stand_in_state model_state;
extern long model_counts[STAND_IN_COUNTS];
extern unsigned model_refusal;

bool model_begin(const char *function, enum model_need need);
unsigned model_end(unsigned status);
unsigned model_after_release(unsigned status);
void model_lock(void);
void model_unlock(void);
__attribute__((noreturn, format(printf, 1, 2))) void model_violation(const char *format, ...);
unsigned model_init(void);
unsigned model_exchange_capture_mode(unsigned *mode);
const char *model_status_name(unsigned status);
void model_set_state(enum stand_in_state state);
void model_set_capturing(bool capturing);
long model_count(enum stand_in_count what);
long model_calls_of(const char *function);

/* devices.c */

unsigned model_check_device(int device);
unsigned model_answer(int *answer, int value);
unsigned model_device_name(char *name, int room, int device);
unsigned model_bus_id(char *id, int room, int device);
unsigned model_uuid(struct driver_uuid *uuid, int device);
unsigned model_total_memory(size_t *size, int device);

/* memory.c */

/*
 * An allocation's file has a page with a struct shared_page, the device's bytes, and the same again
 * as a card sees them.
 */
struct shared_page {
    atomic_bool card_view_in_use;
};

struct allocation {
    struct allocation *next;
    enum gpu_allocation kind; /* GPU_HOST_MEMORY is pinned memory, which has no file. */
    int device;
    char *base;
    size_t size;
    /* Plain memory begins within a page, as small allocations do on a GPU. */
    size_t lead, span;
    int fd;
    ino_t inode;
    char *view; /* The whole file, writable. */
    bool rdma_capable, synchronous, portable;
    bool accessible; /* Memory from VMM is not at first. */
    int opens;       /* If it is another process's. */
};

extern struct allocation *model_allocations;
/* Whether a device's context has the flag that makes all copies synchronous. */
extern bool model_synchronous[MODEL_MOST_DEVICES];

size_t model_page_size(void);
/* NULL for pageable host memory. */
struct allocation *allocation_at(const void *address);
/* The same, but the range must not leave the allocation. */
struct allocation *allocation_of(const void *address, size_t size);
/* Maps a file at `place`, or anywhere, and takes over the descriptor. */
struct allocation *allocation_map(enum gpu_allocation kind, int fd, size_t size, void *place);
void allocation_unmap(struct allocation *allocation);
char *allocation_bytes(const struct allocation *allocation, const void *address);
/* At `place`, if that is not NULL. */
unsigned model_allocate(enum gpu_allocation kind, void **address, size_t size, void *place);
unsigned model_allocate_pinned(void **address, size_t size, unsigned flags);
/* `kinds` has a bit for each kind that the function may free. */
unsigned model_free(void *address, unsigned kinds);
#define FREES_DEVICE (1U << GPU_PLAIN | 1U << GPU_POOL | 1U << GPU_MANAGED)
#define FREES_PINNED (1U << GPU_HOST_MEMORY)
unsigned model_make_synchronous(const void *address);
/* Copies at once, between any memory. A NULL source gives bytes of `fill`. */
void model_move(void *to, const void *from, size_t size, int fill);

/* vmm.c */

unsigned model_vmm_create(void **handle, size_t size, const void *properties);
unsigned model_vmm_release(void *handle);
unsigned model_vmm_retain(void **handle, const void *address);
unsigned model_vmm_reserve(void **address, size_t size);
unsigned model_vmm_unreserve(void *address, size_t size);
unsigned model_vmm_map(void *address, size_t size, void *handle);
unsigned model_vmm_grant(void *address, size_t size);

/* streams.c */

unsigned model_stream_create(void **stream, unsigned flags);
unsigned model_stream_destroy(void *stream);
unsigned model_stream_await(void *stream);
unsigned model_copy(const struct driver_rows *rows, void *stream);
unsigned model_copy_2d(const struct driver_rows *rows, void *stream);
unsigned model_fill(void *address, int value, size_t size, void *stream);
unsigned model_copy_now(void *to, const void *from, size_t size);
unsigned model_event_create(void **event, unsigned flags);
unsigned model_event_destroy(void *event);
unsigned model_event_record(void *event, void *stream);
unsigned model_event_query(void *event);
bool model_copy_uses(const struct allocation *allocation);
void model_drop_copies(void);

/* ipc.c */

unsigned model_ipc_export(struct driver_ipc_handle *handle, void *base);
unsigned model_ipc_open(void **base, const struct driver_ipc_handle *handle, unsigned flags);
unsigned model_ipc_close(void *base);
bool model_open_elsewhere(const struct allocation *allocation);

/* card.c */

unsigned model_dmabuf_export(int *fd, const void *address, size_t size);
unsigned model_flush(void);
/* Around a write of the device's bytes. The first says whether the second is due. */
bool card_view_lock(const struct allocation *allocation);
void card_view_update(const struct allocation *allocation, const void *address, size_t size);
void *card_map(const void *address, size_t size);
void *card_map_dmabuf(int fd, uint64_t offset, size_t size, uint64_t iova);
void card_unmap(void *shadow);

#endif
