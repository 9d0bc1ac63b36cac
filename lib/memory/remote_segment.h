/* The segments that ranks have registered here, the own ones included. */
#ifndef FARSIDE_REMOTE_SEGMENT_H
#define FARSIDE_REMOTE_SEGMENT_H

#include "lib/memory/region.h"
#include "lib/net/message.h"
#include "lib/util/observer.h"

/* By segment id, then by rank. NULL until first used. */
extern INTERNAL struct remote_segment *_Atomic *_Atomic remote_segments[SEGMENT_IDS];

/* Told the rank of an attached segment that calls no longer find, before its grace period. */
extern struct observers remote_segment_retirements;

/* NULL unless it is attached already. Valid until the end of the RCU section. */
static inline struct remote_segment *remote_segment_find(gaspi_segment_id_t id, gaspi_rank_t rank)
{
    /* These pair with the stores in remote_segments_reserve and open_remote. */
    struct remote_segment *_Atomic *by_rank =
        atomic_load_explicit(&remote_segments[id], memory_order_acquire);
    return by_rank ? atomic_load_explicit(&by_rank[rank], memory_order_acquire) : NULL;
}

/* As remote_segment_find, but attaches the segment if need be, and refuses the call if there is
 * none. */
gaspi_return_t remote_segment_get(gaspi_segment_id_t id, gaspi_rank_t rank,
                                  struct remote_segment **remote);
/* In an RCU section: the address of its data, or NULL. That stays mapped until a newer segment of
 * that id and rank is attached. */
gaspi_return_t remote_segment_expose(gaspi_segment_id_t id, gaspi_rank_t rank, void **data);
/* Explains a code of range_check, or INV_SEG for a call that needs host memory. */
COLD void remote_segment_explain_place(gaspi_return_t code, const struct remote_segment *remote,
                                       size_t offset, size_t size);
/* False if nothing is registered. */
bool remote_segment_describe(gaspi_segment_id_t id, gaspi_rank_t rank,
                             struct descriptor *descriptor);

/* Outside the table, as for a peer's region with the id LIBRARY_SEGMENT. */
gaspi_return_t remote_segment_attach(gaspi_rank_t rank, const struct descriptor *descriptor,
                                     struct remote_segment **made);
void remote_segment_detach(struct remote_segment *remote);
/* Keeps it attached beyond the RCU section that has found it. */
void remote_segment_retain(struct remote_segment *remote);
void remote_segment_drop(struct remote_segment *remote);

/* After this, registering that id cannot fail. */
bool remote_segments_reserve(gaspi_segment_id_t id);
/* Replaces an older segment of that id. */
gaspi_return_t remote_segment_register(gaspi_rank_t rank, const struct descriptor *descriptor);
void remote_segment_unregister_own(gaspi_segment_id_t id);

void remote_segments_close(void);

/* Registers the message handler, and the observer of peers. */
void remote_segments_open(void);

#endif
