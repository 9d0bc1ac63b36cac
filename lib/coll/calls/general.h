/* What gaspix_collective shares with persistent collectives. */
#ifndef FARSIDE_GENERAL_H
#define FARSIDE_GENERAL_H

#include "lib/coll/calls/buffer_layout.h"

struct checked_call {
    const gaspix_collective_t *description;
    const struct pattern *pattern;
    const struct kernel *kernel;
    unsigned root; /* its position */
    struct buffer_layout sent, received;
};

/* Of all fields but the group. */
uint64_t description_hash(const gaspix_collective_t *description);

/* If this sets `team`, even with a refusal, the caller holds it. */
gaspi_return_t description_check(const gaspix_collective_t *description, struct checked_call *call,
                                 struct team **team);
/* Sets the collective's arguments, reducer and `uses_copy`, and gives what engine_begin needs. */
gaspi_return_t description_settle(struct collective *collective, const struct checked_call *call,
                                  struct signature *signature, coll_phase *const **phases);

#endif
