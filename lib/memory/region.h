/* The memory of this rank's segments. */
#ifndef FARSIDE_REGION_H
#define FARSIDE_REGION_H

#include "common/common.h"
#include "lib/seam/transport.h"

/* Every value of the id type has an entry, which saves the hot paths a comparison. */
enum { SEGMENT_IDS = 256 };

/* Programs cannot use this id. All of the library's own regions have it, are told apart by their
 * generations, and are never in `regions`. One that is made of a caller's buffer lends that buffer
 * to peers. */
enum { LIBRARY_SEGMENT = SEGMENT_IDS - 1 };

extern INTERNAL struct region *_Atomic regions[SEGMENT_IDS];

/* Valid until the end of the RCU section. */
static inline struct region *region_find(gaspi_segment_id_t id)
{
    /* Pairs with the store in segment_create. */
    return atomic_load_explicit(&regions[id], memory_order_acquire);
}

static inline bool range_fits(size_t offset, size_t size, size_t total)
{
    size_t end;
    return !__builtin_add_overflow(offset, size, &end) && end <= total;
}

/* The code for a range of one or more bytes; `bad_offset` if it starts outside. */
static inline gaspi_return_t range_check(size_t offset, size_t size, size_t total,
                                         gaspi_return_t bad_offset)
{
    if (offset >= total)
        return bad_offset;
    return size <= total - offset ? GASPI_SUCCESS : GASPI_ERR_INV_COMMSIZE;
}

/* Registers it with the transports, and serves it to peers. Allocates if `memory` is NULL. */
gaspi_return_t region_create(gaspi_segment_id_t id, size_t size, void *memory,
                             struct region **made);
/* The same in a GPU's memory. NULL allocates zeros on the thread's current device. */
gaspi_return_t region_create_on_gpu(gaspi_segment_id_t id, size_t size, void *memory,
                                    const struct gpu_memory *gpu, struct region **made);
bool region_is_served(gaspi_segment_id_t id);
void region_stop_serving(struct region *region);
/* After region_stop_serving. For lent memory, it waits until no request and no peer uses it. */
gaspi_return_t region_destroy(struct region *region);

/* Keeps a region's own mapping beyond an RCU section, even if it is deleted. NULL if there is
 * none. */
struct region *region_hold(gaspi_segment_id_t id);
/* The same for the program's segment of host memory in which that range lies. */
struct region *region_hold_around(const void *start, size_t size);
/* The same for the library's threads, which have no RCU sections. */
struct region *region_hold_served(gaspi_segment_id_t id, uint32_t generation);
/* The same for one that the present RCU section has found. */
void region_retain(struct region *region);
void region_drop(struct region *region);
/* The same, for runtime_test_cancel. */
void region_drop_held(void *region);

/* A *loan* lets a peer read from the region for a while, so its deletion waits for the loan's end.
 * It begins in the RCU section that has found the region. */
void region_begin_loan(struct region *region);
void region_end_loan(struct region *region);
/* Between the region's last RCU section and region_stop_serving. */
void region_await_loans(struct region *region);

/* A region that is *in use* by the core's own copies is held, and is not deregistered. The use
 * begins in the RCU section that has found it, or else while it is served: NULL if it is not. */
void region_begin_use(struct region *region);
struct region *region_use_served(gaspi_segment_id_t id, uint32_t generation);
void region_end_use(struct region *region);

/* These block until the copy is over. ERR_DEVICE if the region's GPU has failed. */
gaspi_return_t region_store(const struct region *region, size_t offset, const void *from,
                            size_t size);
gaspi_return_t region_load(const struct region *region, size_t offset, void *to, size_t size);

/* A *window* is a region of the library with no memory of its own. NULL without memory. It lasts
 * until the shutdown. */
struct region *window_create(void);
/* Peers reach that range through it from now on, with a new descriptor. A size of 0 ends that. */
void window_move(struct region *window, void *data, size_t size);
/* Also cuts off the transfers that are under way. */
void window_revoke(struct region *window);

static inline bool region_contains(const struct region *region, const void *start, size_t size)
{
    return range_fits((uintptr_t)start - (uintptr_t)region->data, size, region->size);
}

/* Which peers have confirmed a registration, so that repeating it is cheap. */
bool region_is_registered(struct region *region, gaspi_rank_t rank);
void region_set_registered(struct region *region, gaspi_rank_t rank);

struct region *region_find_for_transport(gaspi_segment_id_t id, uint32_t generation);
/* For a message handler: calls `use` unless the region is gone. */
bool region_visit(gaspi_segment_id_t id, uint32_t generation,
                  void (*use)(struct region *region, void *context), void *context);

/* For gpu_exports_open. */
struct gpu_ipc_handle;
bool region_find_ipc_handle(gaspi_segment_id_t id, uint32_t generation,
                            struct gpu_ipc_handle *handle);

/* At shutdown: hides the regions from the program's calls, then from peers, and frees them once
 * the transports are closed. The first two are signal-safe. */
void regions_hide(void);
void regions_shut_out_peers(void);
void regions_close(void);

#endif
