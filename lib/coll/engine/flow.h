/* A large transfer between hosts. The receiver *grants* a place for the next bytes, the sender
 * writes them there, and then says so in a message. Either side uses the buffer itself where the
 * network can reach it, and otherwise pieces of its staging region in turn. Bytes that are to be
 * combined in place always arrive in those. */
#ifndef FARSIDE_FLOW_H
#define FARSIDE_FLOW_H

#include "lib/coll/engine/staging.h"
#include "lib/coll/team.h"

/* Messages of the open collective. Bytes of a channel and of its grants have different tags. */
gaspi_return_t collective_send(const struct collective *collective, unsigned tag, gaspi_rank_t rank,
                               const void *bytes, size_t size, size_t written);
/* NULL if none has come. The caller frees it. */
struct coll_message *collective_take(const struct collective *collective, unsigned tag,
                                     gaspi_rank_t rank);

/* The flow is one of `count` in its direction, which share the staging region. */
void flow_begin(struct flow *flow, struct coll_step *step, unsigned index, unsigned count);

/* These free the flow once it is through, and are COLL_AGAIN until then. */
gaspi_return_t flow_send(struct collective *collective, struct flow *flow);
gaspi_return_t flow_receive(struct collective *collective, struct flow *flow);

/* Whether the sender may write into a segment of the program, which nothing here can prevent. */
static inline bool flow_exposes_segment(const struct flow *flow)
{
    return flow->step && flow->target && flow->target->descriptor.id != LIBRARY_SEGMENT;
}

#endif
