/* Creating, registering and deleting this rank's segments. */
#ifndef FARSIDE_SEGMENT_H
#define FARSIDE_SEGMENT_H

#include <GASPI_types.h>
#include <stddef.h>

#include "lib/gpu/gpu.h"
#include "lib/util/observer.h"

/* Told the id of a segment that calls no longer find, before its memory goes. */
extern struct observers segment_deletions;

/* As gpu_classify, but host memory stays usable once a GPU has failed. INV_SIZE, as a refusal, if
 * the range leaves its allocation. */
gaspi_return_t classify_memory(const void *start, size_t size, struct gpu_memory *memory);

/* Allocates by that policy if `memory` is NULL. */
gaspi_return_t segment_create(gaspi_segment_id_t id, size_t size, void *memory,
                              gaspi_alloc_t policy);
gaspi_return_t segment_register(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_timeout_t timeout);
gaspi_return_t segment_delete(gaspi_segment_id_t id);

/* Registers the message handlers. */
void segments_open(void);

#endif
