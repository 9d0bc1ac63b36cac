/* The open transports, and which of them leads to each peer. */
#ifndef FARSIDE_ROUTE_H
#define FARSIDE_ROUTE_H

#include "common/common.h"
#include "lib/seam/transport.h"

struct routes {
    struct transport *open[TRANSPORT_MAX]; /* NULL where not open */
    bool shares_memory;                    /* with the other ranks of this host */
    /* An open transport lacks CAN_COMPLETE_VISIBLY, CAN_SET_NOTIFICATIONS or CAN_WAKE_WAITERS. */
    bool needs_remote_flush, needs_notification_progress, has_silent_transport;
};

extern INTERNAL struct routes routes;

/* Opens the transports that this job needs. Each gets a copy of `host`, with its own index, the
 * secret and `find_contact` filled in. `sole`, unless NULL, is the only one, in the place of its
 * namesake. */
gaspi_return_t routes_open(const struct transport_host *host, const struct transport *sole);
/* Publishes their addresses, and a number below 255 that the other ranks need before any message.
 */
gaspi_return_t routes_publish(unsigned options);
/* Once all ranks have published: says why this host uses tcp in spite of an RDMA device. */
void routes_explain_fallback(void);
/* See PROGRESS_NOTIFICATIONS. */
void routes_progress_notifications(void);
/* Begins to make all completed writes visible at their targets. False without memory. */
bool routes_flush_remote(enum flush_scope scope, gaspi_rank_t rank);
/* Whether that has not been seen to end. */
bool routes_are_flushing(void);
/* Makes progress. True once those writes are visible. */
bool routes_are_flushed(void);
/* True once all transports are through with the step. */
bool routes_leave(enum leave_step step);
void routes_close(void);

/* The index of the transport for another rank. */
unsigned route_index(gaspi_rank_t rank);

/* What the rank gave to `routes_publish`; 0 if it has published nothing. */
unsigned route_options(gaspi_rank_t rank);

static inline struct transport *route_to(gaspi_rank_t rank)
{
    return routes.open[route_index(rank)];
}

/* The open transport with CAN_DO_ATOMICS, or NULL. It may be connected to neighbours too, beside
 * their route. That connection carries only atomics, and its reports are ignored. */
struct transport *route_for_atomics(void);

bool route_act(gaspi_rank_t rank, enum peer_action action);

#endif
