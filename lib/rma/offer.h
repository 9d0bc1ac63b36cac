/* What both sides of a passive message know. The sender makes an *offer*, an RPC that a receive
 * answers. */
#ifndef FARSIDE_OFFER_H
#define FARSIDE_OFFER_H

#include "lib/memory/region.h"
#include "lib/state/refusal.h"

/* The `detail` of an offer. Its body is the message, or a `struct loan`. */
enum { OFFER_HAS_COPY, OFFER_LENDS };

/* The value that answers an offer. */
enum { OFFER_TAKEN, OFFER_WITHDRAWN };

/* A range of a local segment. */
struct passive_buffer {
    size_t segment, offset, size;
};

/* In an RCU section. An empty buffer is valid wherever it is, and has no region. */
static inline gaspi_return_t passive_buffer_locate(const struct passive_buffer *buffer,
                                                   const struct region **found)
{
    *found = NULL;
    if (!buffer->size)
        return GASPI_SUCCESS;
    const struct region *region = region_find((gaspi_segment_id_t)buffer->segment);
    if (!region)
        return GASPI_ERR_INV_SEG;
    gaspi_return_t status =
        range_check(buffer->offset, buffer->size, region->size, GASPI_ERR_INV_LOC_OFF);
    if (status == GASPI_SUCCESS)
        *found = region;
    return status;
}

/* The same at the start of a call, which it refuses for a bad buffer. */
static inline gaspi_return_t passive_buffer_check(const struct passive_buffer *buffer)
{
    if (!buffer->size)
        return GASPI_SUCCESS;
    gaspi_segment_id_t id = (gaspi_segment_id_t)buffer->segment;
    const struct region *region = region_find(id);
    if (!region)
        return refuse_segment(id);
    gaspi_return_t status =
        range_check(buffer->offset, buffer->size, region->size, GASPI_ERR_INV_LOC_OFF);
    return status ? refuse_range(status, id, runtime.job.rank, buffer->offset, buffer->size,
                                 region->size)
                  : status;
}

#endif
