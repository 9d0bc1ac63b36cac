/* The steps of a collective that cross the network. They come in rounds, as in schedule.h. Up to
 * COLL_MESSAGE_MAX bytes travel in a message, and more in a flow. Both ends must know the size. */
#ifndef FARSIDE_NETWORK_H
#define FARSIDE_NETWORK_H

#include "lib/coll/team.h"

/* Adds a step to the last round, or starts a round if it cannot belong to that. `ours` is what is
 * sent, or the operand. */
void network_add(struct collective *collective, enum action action, gaspi_rank_t rank, void *to,
                 const void *ours, size_t size);

static inline void network_send(struct collective *collective, gaspi_rank_t rank, const void *bytes,
                                size_t size)
{
    network_add(collective, ACTION_SEND, rank, NULL, bytes, size);
}

static inline void network_receive(struct collective *collective, gaspi_rank_t rank, void *to,
                                   size_t size)
{
    network_add(collective, ACTION_RECEIVE, rank, to, NULL, size);
}

/* Makes the last step a flow, so that its bytes do not wait at the receiver. Both ends do this. */
static inline void network_make_flow(struct collective *collective)
{
    collective->steps[collective->step_count - 1].is_flow = true;
}

/* One member of each host, with its vector in a schedule among the hosts. */
struct lane_vector {
    const char *input; /* until the first bytes have come */
    char *output;
    size_t element_size;
    unsigned lane; /* the members' local index */
    /* Unless NULL, the lanes of that member's host are counted from it, in rotation. */
    const unsigned *first_position;
};

/* Adds the steps of a schedule. Returns where the vector is after them. */
const char *network_add_schedule(struct collective *collective, const struct schedule *schedule,
                                 const struct lane_vector *vector);

/* Adds the step that has the writes that the program has waited for reach their targets. */
void network_add_flush(struct collective *collective);

/* For the engine, after the steps of a turn. Then nothing sent depends on this process any more. */
gaspi_return_t network_await_departures(struct collective *collective);

#endif
