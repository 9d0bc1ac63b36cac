/* Hands the leaders' step of barriers and built-in reductions to UCC, if all leaders agree. */
#ifndef FARSIDE_OFFLOAD_H
#define FARSIDE_OFFLOAD_H

#include "lib/coll/team.h"
#include "lib/coll/ucc/offload_team.h"

/* This rank's mode, to be published at start-up. Does not load UCC. */
enum offload_mode offload_mode(void);

/* Whether the channel's leaders try to offload. All members come to the same answer. */
bool offload_is_wanted(const struct collective *collective);

/* A leader brackets the steps of a barrier, or of a reduction from `value` into `result`, with
 * these two. They are skipped if UCC does the job. The offer is NULL where nothing is offloaded. */
struct coll_step *offload_offer(struct collective *collective, const void *value, void *result,
                                size_t size);

static inline void offload_end_offer(const struct collective *collective, struct coll_step *offer)
{
    if (offer)
        offer->software_steps = (uint32_t)(collective->steps + collective->step_count - offer - 1);
}

/* Waits for nobody. */
void offload_close(struct collective *collective);

#endif
