/* The lanes of shm. A request is copied at once where that is the fastest way. Otherwise it joins a
 * write queue, or goes over the socket. */
#ifndef FARSIDE_SHM_LANE_H
#define FARSIDE_SHM_LANE_H

#include "transports/shm/outbound.h"

/* These are as the operations of `struct transport`. */
struct lane *shm_lane_open(const struct lane *initial);
/* For a write, a read or a command. It sets `outbound` if the request may have been left in its
 * write queue.
 */
gaspi_return_t shm_lane_post(struct lane *base, const struct request *request,
                             struct outbound **outbound);
void shm_lane_flush(struct lane *base, struct completion *completion);
void shm_lane_progress(struct lane *base);

/* Takes one step of the queue unless its lane is locked. True if that has changed anything. */
bool shm_lanes_advance(struct write_queue *queue, enum urgency urgency);
bool shm_lanes_need_region(const struct region *region);
void shm_lanes_close(void);

#endif
