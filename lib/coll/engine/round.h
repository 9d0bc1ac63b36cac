/* A *full round* takes a small value through both levels: an intra-node step on each host, a
 * schedule among the hosts' leaders, and the release of each host. All members hear of all
 * signatures in it. These add its steps. */
#ifndef FARSIDE_ROUND_H
#define FARSIDE_ROUND_H

#include "lib/coll/node/node_step.h"

/* Reduces the value with the collective's reducer. It must fit a slot, or a message if each member
 * is alone on its host. The shape does not depend on the size. With the program's operator, the
 * value is the result too. */
void round_add_between_hosts(struct collective *collective, const void *value, void *result,
                             size_t size);

static ALWAYS_INLINE void round_add(struct collective *collective, const void *value, void *result,
                                    size_t size)
{
    if (collective->team->host_count > 1 || collective->team->size == 1)
        round_add_between_hosts(collective, value, result, size);
    else
        collective_add(collective,
                       (struct coll_step){
                           .run = node_step_collect, .to = result, .from = value, .size = size});
}

static ALWAYS_INLINE void round_add_comparison(struct collective *collective)
{
    round_add(collective, NULL, NULL, 0);
}

/* A phase that is a barrier. */
gaspi_return_t round_synchronise(struct collective *collective);

#endif
