/* The intra-node step of a collective; see node_area.h. These run steps of the engine, whose value
 * fits a slot. */
#ifndef FARSIDE_NODE_STEP_H
#define FARSIDE_NODE_STEP_H

#include "lib/coll/node/node_area.h"

/* Contributes `from`, and combines the values of all local members into `to`. With the program's
 * operator that may be NULL, for the reducer's `partial`. */
gaspi_return_t node_step_collect(struct collective *collective, struct coll_step *step);
/* The same, but it waits by itself, for as long as there is nothing else to look for. */
gaspi_return_t node_step_collect_waiting(struct collective *collective, const void *value,
                                         void *result, size_t size, struct waiter *waiter);

/* With several hosts, only the leader collects. It then releases the others, with its `from`. */
gaspi_return_t node_step_release(struct collective *collective, struct coll_step *step);
gaspi_return_t node_step_await_release(struct collective *collective, struct coll_step *step);

#endif
