/* A lane's progress, its flush, and its part of the transport's table. */
#ifndef FARSIDE_VERBS_LANE_H
#define FARSIDE_VERBS_LANE_H

#include "transports/verbs/rma/lane_state.h"

void verbs_lane_lock(struct verbs_lane *lane);
/* Returns the link with its lane locked, or NULL if there is none. */
struct verbs_link *verbs_lane_lock_link(size_t queue, gaspi_rank_t rank);

struct lane *verbs_lane_open(const struct lane *initial);
void verbs_lane_flush(struct verbs_lane *lane, struct completion *completion);
bool verbs_lanes_need_region(const struct region *region);
/* For the program's threads: stores the notifications of the reads that are complete. */
void verbs_lanes_poll_reads(void);
/* For a thread that is about to sleep: leaves reads and flushes to the progress thread. */
void verbs_lanes_release(void);
void verbs_lanes_tick(void);
void verbs_lanes_close(void);

/* The rest is called under the lane's lock. */

/* Polls, advances the active links, and arms the completion queue if they will need more of
 * that. */
void verbs_lane_progress(struct verbs_lane *lane);
/* For a thread that is not the waiter: makes progress, unlocks, and wakes the waiter. */
void verbs_lane_progress_and_unlock(struct verbs_lane *lane);

#endif
