/* Turns requests into operations, and tells the core what is complete. */
#ifndef FARSIDE_OFI_LANE_H
#define FARSIDE_OFI_LANE_H

#include "transports/ofi/state.h"

/* The transport's operations. */
struct lane *ofi_lane_open(const struct lane *initial);
gaspi_return_t ofi_lane_write(struct lane *lane, const struct region *local, size_t local_offset,
                              struct remote_segment *remote, size_t remote_offset, size_t size);
gaspi_return_t ofi_lane_post(struct lane *base, const struct request *request);
void ofi_lane_flush(struct lane *base, struct completion *completion);

/* The rest is called with the lock. */

/* Advances the links and streams of the peers that are due. Those that must be retried stay so. */
void ofi_lanes_serve_due(void);
/* Ends the requests to a peer that has been lost, and reports those that have failed. */
void ofi_lanes_drop(struct ofi_peer *peer, const char *cause);
bool ofi_lanes_are_busy(const struct ofi_peer *peer);
bool ofi_lanes_need_region(const struct region *region);
bool ofi_lanes_use_void_key(const struct ofi_peer *peer);

#endif
