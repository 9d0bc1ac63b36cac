/* Finds out whether two ports of this host are on one fabric. Their addresses do not tell: separate
 * InfiniBand fabrics often keep the default subnet prefix, and IP subnets may or may not be routed.
 */
#ifndef FARSIDE_VERBS_RAIL_H
#define FARSIDE_VERBS_RAIL_H

#include "transports/verbs/nic/port_route.h"

/* True if a datagram gets from each to the other. It takes up to about a second to be false. */
bool rails_are_joined(const struct port *one, const struct port *other);

#endif
