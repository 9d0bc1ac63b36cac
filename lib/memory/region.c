#include "lib/memory/region.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/shortage.h"
#include "lib/memory/copier.h"
#include "lib/memory/file/file_table.h"
#include "lib/memory/gpu_export.h"
#include "lib/net/route.h"
#include "lib/progress/pending.h"
#include "lib/state/runtime.h"

struct segment {
    struct region region;
    char *mapping;
    struct segment_layout layout;
    _Atomic unsigned holders; /* the table or the deregistration, and blocked calls */
    _Atomic unsigned loans, users;
    struct gpu_memory gpu;
    bool owns_gpu_memory, is_enrolled; /* the latter with gpu_flush_enrol */
    unsigned transports;               /* a bit for each transport with which it is registered */
    struct pending_op deregistration;
    struct segment *next_served;
    _Atomic unsigned char registered[]; /* a bit per rank */
};

struct region *_Atomic regions[SEGMENT_IDS];

/* As `regions`, but peers are served until the end of a shutdown. Only LIBRARY_SEGMENT has more
 * than one in its list. */
static struct segment *_Atomic served[SEGMENT_IDS];
static pthread_mutex_t served_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint32_t last_generation;
/* Windows count apart, as their generations wrap around. Under `served_lock`. */
#define WINDOW_BIT (UINT32_C(1) << 31)
static uint32_t last_window_generation;

static struct segment *segment_of(struct region *region)
{
    return CONTAINER_OF(region, struct segment, region);
}

/* Neighbours keep their mappings until the id is used again, so unmapping frees no page. The head
 * of the notifications stays, as it tells them of the deletion. */
static void discard_pages(const struct segment *segment)
{
    const struct segment_layout *layout = &segment->layout;
    size_t kept_end = layout->notifications_offset +
                      round_up(sizeof(struct notifications), (size_t)getpagesize());
    shared_discard(segment->mapping, layout->notifications_offset);
    shared_discard(segment->mapping + kept_end, layout->trailer_offset - kept_end);
}

/* Once no peer and no copy can touch the data. */
static void release_gpu(struct segment *segment)
{
    if (segment->is_enrolled)
        gpu_flush_withdraw(&segment->gpu.device);
    if (segment->owns_gpu_memory)
        gpu_free(&segment->gpu);
    segment->is_enrolled = segment->owns_gpu_memory = false;
}

void region_drop(struct region *region)
{
    struct segment *segment = segment_of(region);
    if (--segment->holders)
        return;
    release_gpu(segment);
    if (region->notifications->is_deleted && routes.shares_memory)
        discard_pages(segment);
    if (region->is_window) {
        free(region->notifications);
    } else {
        munmap(segment->mapping, segment->layout.file_size);
        fd_close(&region->descriptor.file.fd);
    }
    free(segment);
}

void region_drop_held(void *region)
{
    region_drop(region);
}

struct region *region_hold(gaspi_segment_id_t id)
{
    rcu_read_lock();
    struct region *region = region_find(id);
    if (region)
        segment_of(region)->holders++;
    rcu_read_unlock();
    return region;
}

struct region *region_hold_around(const void *start, size_t size)
{
    struct region *found = NULL;
    rcu_read_lock();
    for (unsigned id = 0; !found && id < config.segment_max; id++) {
        struct region *region = region_find((gaspi_segment_id_t)id);
        if (region && region_contains(region, start, size) && !region->gpu)
            segment_of(found = region)->holders++;
    }
    rcu_read_unlock();
    return found;
}

void region_retain(struct region *region)
{
    segment_of(region)->holders++;
}

void region_begin_loan(struct region *region)
{
    segment_of(region)->holders++;
    segment_of(region)->loans++;
}

void region_end_loan(struct region *region)
{
    segment_of(region)->loans--;
    futex_event_signal(&runtime.wakeup);
    region_drop(region);
}

void region_await_loans(struct region *region)
{
    struct waiter waiter =
        WAITER_FOR(GASPI_BLOCK, "gaspi_segment_delete of segment %u", region->descriptor.id);
    while (segment_of(region)->loans && waiter_pause(&waiter, &runtime.wakeup, 0) == GASPI_SUCCESS)
        continue;
}

static struct region *find_served(gaspi_segment_id_t id, uint32_t generation)
{
    struct segment *segment = served[id];
    while (segment && segment->region.descriptor.generation != generation)
        segment = segment->next_served;
    return segment && generation && !segment->region.notifications->is_closed ? &segment->region
                                                                              : NULL;
}

struct region *region_find_for_transport(gaspi_segment_id_t id, uint32_t generation)
{
    /* The caller's lock keeps the region that it asks for, but not another one with the same id. */
    pthread_mutex_lock(&served_lock);
    struct region *region = find_served(id, generation);
    pthread_mutex_unlock(&served_lock);
    return region;
}

struct region *region_hold_served(gaspi_segment_id_t id, uint32_t generation)
{
    pthread_mutex_lock(&served_lock);
    struct region *region = find_served(id, generation);
    if (region)
        segment_of(region)->holders++;
    pthread_mutex_unlock(&served_lock);
    return region;
}

void region_begin_use(struct region *region)
{
    segment_of(region)->holders++;
    segment_of(region)->users++;
}

struct region *region_use_served(gaspi_segment_id_t id, uint32_t generation)
{
    pthread_mutex_lock(&served_lock);
    struct region *region = find_served(id, generation);
    if (region && region->is_window) /* its memory may go at any time */
        region = NULL;
    if (region)
        region_begin_use(region);
    pthread_mutex_unlock(&served_lock);
    return region;
}

void region_end_use(struct region *region)
{
    if (!--segment_of(region)->users && region->notifications->is_deleted)
        pending_hurry();
    region_drop(region);
}

gaspi_return_t region_store(const struct region *region, size_t offset, const void *from,
                            size_t size)
{
    if (region->gpu)
        return copy_to_gpu(&region->gpu->device, region->data + offset, from, size);
    memcpy(region->data + offset, from, size);
    return GASPI_SUCCESS;
}

gaspi_return_t region_load(const struct region *region, size_t offset, void *to, size_t size)
{
    if (region->gpu)
        return copy_from_gpu(&region->gpu->device, to, region->data + offset, size);
    memcpy(to, region->data + offset, size);
    return GASPI_SUCCESS;
}

bool region_find_ipc_handle(gaspi_segment_id_t id, uint32_t generation,
                            struct gpu_ipc_handle *handle)
{
    struct region *region = region_use_served(id, generation);
    if (!region)
        return false;
    bool is_found = region->gpu && gpu_ipc_export(region->gpu, region->data, handle) == GPU_OK;
    region_end_use(region);
    return is_found;
}

bool region_visit(gaspi_segment_id_t id, uint32_t generation,
                  void (*use)(struct region *region, void *context), void *context)
{
    pthread_mutex_lock(&served_lock);
    struct region *region = find_served(id, generation);
    if (region)
        use(region, context);
    pthread_mutex_unlock(&served_lock);
    return region != NULL;
}

static bool deregister(struct pending_op *op)
{
    struct segment *segment = CONTAINER_OF(op, struct segment, deregistration);
    if (segment->users ||
        (segment->region.gpu && !gpu_exports_recall(segment->region.descriptor.generation)))
        return false;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        if ((segment->transports >> index & 1) &&
            transport->deregister_region(transport, &segment->region))
            segment->transports &= ~(1U << index);
    }
    return !segment->transports;
}

static void end_deregistration(struct completion *completion)
{
    region_drop(&CONTAINER_OF(completion, struct segment, deregistration.completion)->region);
}

static gaspi_return_t register_with_transports(struct segment *segment)
{
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        if (!transport)
            continue;
        gaspi_return_t status = transport->register_region(transport, &segment->region);
        if (status != GASPI_SUCCESS)
            return status;
        segment->transports |= 1U << index;
    }
    return GASPI_SUCCESS;
}

/* Fresh pages are zero, so they are left for the program to touch first, on its NUMA node, unless a
 * transport pins them. */
static struct segment *allocate(gaspi_segment_id_t id, enum memory_type type, size_t size,
                                void *memory)
{
    struct segment *segment = calloc(1, sizeof *segment + runtime.job.rank_count / CHAR_BIT + 1);
    if (!segment) {
        out_of_memory("a segment");
        return NULL;
    }
    struct region *region = &segment->region;
    region->descriptor = (struct descriptor){
        .size = size, .generation = ++last_generation, .id = id, .memory_type = (uint16_t)type};
    segment->layout = segment_layout(&region->descriptor);
    segment->mapping =
        shared_create("farside-segment", segment->layout.file_size, &region->descriptor.file);
    if (!segment->mapping) {
        log_line("cannot make a segment of %zu bytes: %m; %s", size, resource_remedy(errno));
        free(segment);
        return NULL;
    }
    segment->holders = 1;
    segment->deregistration =
        (struct pending_op){.step = deregister, .completion.done = end_deregistration};
    region->data = memory_kinds[type].is_in_file ? segment->mapping : memory;
    region->host_size = region->size = size;
    region->notifications = (void *)(segment->mapping + segment->layout.notifications_offset);
    region->notifications->owner = runtime.job.rank;
    region->descriptor.address = (uintptr_t)region->data;
    return segment;
}

static void serve(struct segment *segment)
{
    gaspi_segment_id_t id = segment->region.descriptor.id;
    pthread_mutex_lock(&served_lock);
    segment->next_served = served[id];
    served[id] = segment;
    pthread_mutex_unlock(&served_lock);
}

static gaspi_return_t register_or_destroy(struct segment *segment)
{
    gaspi_return_t status = register_with_transports(segment);
    if (status != GASPI_SUCCESS)
        pending_start(&segment->deregistration);
    return status;
}

gaspi_return_t region_create(gaspi_segment_id_t id, size_t size, void *memory, struct region **made)
{
    enum memory_type type = memory ? MEMORY_BOUND : MEMORY_OWNED;
    if (memory && file_table_holds(id, memory))
        type = MEMORY_FILE;
    gaspi_return_t status = memory_kinds[type].check(memory, size);
    if (status != GASPI_SUCCESS)
        return status;
    struct segment *segment = allocate(id, type, size, memory);
    if (!segment)
        return GASPI_ERR_MEMALLOC;
    if ((status = register_or_destroy(segment)) != GASPI_SUCCESS)
        return status;
    serve(segment);
    *made = &segment->region;
    return GASPI_SUCCESS;
}

static gaspi_return_t allocate_on_gpu(size_t size, struct gpu_memory *gpu)
{
    enum gpu_result result = gpu_allocate(larger(size, 1), gpu);
    if (result == GPU_UNSUPPORTED)
        log_line("cannot make a segment with GASPIX_MEM_GPU, as this rank finds no GPU; "
                 "gaspi_info lists those of the host");
    return result == GPU_OK     ? GASPI_SUCCESS
           : result == GPU_FULL ? GASPI_ERR_MEMALLOC
                                : GASPI_ERR_DEVICE;
}

/* No peer has the descriptor yet, so no NIC has written. */
static void settle_flags(struct segment *segment)
{
    struct region *region = &segment->region;
    unsigned flags = region->descriptor.flags & SEGMENT_DIRECT; /* atomics are the core's */
    if (flags && !(segment->is_enrolled = gpu_flush_enrol(&segment->gpu.device) == GPU_OK)) {
        flags = 0;
        region->staging_cause = "the driver cannot flush a card's writes to the GPU";
    }
    region->descriptor.flags =
        (uint8_t)(flags && gpu_flush_needed() ? flags | SEGMENT_NEEDS_FLUSH : flags);
}

gaspi_return_t region_create_on_gpu(gaspi_segment_id_t id, size_t size, void *memory,
                                    const struct gpu_memory *gpu, struct region **made)
{
    struct gpu_memory allocated;
    gaspi_return_t status = memory ? GASPI_SUCCESS : allocate_on_gpu(size, &allocated);
    if (status != GASPI_SUCCESS)
        return status;
    struct segment *segment = allocate(id, MEMORY_GPU, size, memory ? memory : allocated.base);
    if (!segment) {
        if (!memory)
            gpu_free(&allocated);
        return GASPI_ERR_MEMALLOC;
    }
    segment->gpu = memory ? *gpu : allocated;
    segment->owns_gpu_memory = !memory;
    segment->region.gpu = &segment->gpu;
    segment->region.host_size = 0;
    if ((status = register_or_destroy(segment)) != GASPI_SUCCESS)
        return status;
    settle_flags(segment);
    serve(segment);
    *made = &segment->region;
    return GASPI_SUCCESS;
}

struct region *window_create(void)
{
    struct segment *segment = calloc(1, sizeof *segment);
    struct notifications *notifications = aligned_alloc(CACHE_LINE, sizeof *notifications);
    if (!segment || !notifications) {
        free(segment);
        free(notifications);
        return NULL;
    }
    memset(notifications, 0, sizeof *notifications);
    segment->holders = 1;
    segment->region =
        (struct region){.notifications = notifications,
                        .descriptor = {.id = LIBRARY_SEGMENT, .memory_type = MEMORY_BOUND},
                        .is_window = true};
    serve(segment);
    return &segment->region;
}

void window_move(struct region *window, void *data, size_t size)
{
    pthread_mutex_lock(&served_lock);
    window->data = data;
    window->descriptor.size = window->host_size = window->size = size;
    window->descriptor.generation = size ? ++last_window_generation | WINDOW_BIT : 0;
    pthread_mutex_unlock(&served_lock);
}

void window_revoke(struct region *window)
{
    pthread_mutex_lock(&served_lock);
    window->descriptor.generation = 0;
    pthread_mutex_unlock(&served_lock);
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        if (transport && (transport->capabilities & CAN_USE_WINDOWS))
            transport->deregister_region(transport, window);
    }
}

bool region_is_served(gaspi_segment_id_t id)
{
    return served[id] != NULL;
}

void region_stop_serving(struct region *region)
{
    struct segment *segment = segment_of(region);
    if (!region->is_window) /* no later call will tell memcheck what has landed there */
        memcheck_define(region->data, region->host_size);
    pthread_mutex_lock(&served_lock);
    struct segment *before = served[region->descriptor.id];
    if (before == segment) {
        served[region->descriptor.id] = segment->next_served;
    } else {
        while (before->next_served != segment)
            before = before->next_served;
        before->next_served = segment->next_served;
    }
    pthread_mutex_unlock(&served_lock);
}

gaspi_return_t region_destroy(struct region *region)
{
    struct segment *segment = segment_of(region);
    struct waiter waiter =
        WAITER_FOR(GASPI_BLOCK, "gaspi_segment_delete of segment %u", region->descriptor.id);
    region->notifications->is_deleted = true;
    segment->holders++;
    futex_event_signal(&region->notifications->wakeup);
    pending_start(&segment->deregistration);
    gaspi_return_t status = memory_kind_of(&region->descriptor)->is_lent
                                ? pending_wait(&segment->deregistration, &waiter)
                                : GASPI_SUCCESS;
    /* Here, since freeing may wait for the program's kernels, as the progress thread must not. */
    if (status == GASPI_SUCCESS)
        release_gpu(segment);
    region_drop(region);
    return status;
}

bool region_is_registered(struct region *region, gaspi_rank_t rank)
{
    return segment_of(region)->registered[rank / CHAR_BIT] >> rank % CHAR_BIT & 1;
}

void region_set_registered(struct region *region, gaspi_rank_t rank)
{
    atomic_fetch_or(&segment_of(region)->registered[rank / CHAR_BIT],
                    (unsigned char)(1U << rank % CHAR_BIT));
}

void regions_hide(void)
{
    for (unsigned id = 0; id < SEGMENT_IDS; id++)
        regions[id] = NULL;
}

void regions_shut_out_peers(void)
{
    /* If an interrupted thread holds the lock for good, no other can free a region either. */
    bool is_locked = false;
    for (unsigned tries = 0; tries < 1000 && !(is_locked = !pthread_mutex_trylock(&served_lock));
         tries++)
        sleep_uncancelled(MILLISECOND);
    for (unsigned id = 0; id < SEGMENT_IDS; id++)
        for (const struct segment *segment = served[id]; segment; segment = segment->next_served)
            segment->region.notifications->is_closed = true;
    if (is_locked)
        pthread_mutex_unlock(&served_lock);
    routes_leave(LEAVE_SHUT_OUT);
}

void regions_close(void)
{
    regions_hide();
    for (unsigned id = 0; id < SEGMENT_IDS; id++) {
        for (struct segment *segment; (segment = served[id]); region_drop(&segment->region))
            region_stop_serving(&segment->region);
    }
}
