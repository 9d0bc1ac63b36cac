/* Chooses the NIC, the port, the GID and the partition that this rank uses. */
#ifndef FARSIDE_VERBS_PORT_H
#define FARSIDE_VERBS_PORT_H

#include "lib/seam/transport.h"
#include "transports/verbs/nic/port_route.h"

/* Opens the port's NIC. A failure is logged, unless the host has no RDMA at all and the user has
 * not asked for verbs. */
bool port_choose(const struct transport_host *host, struct port *port);

/* The obstacle is NULL for a usable port, and the port is NULL if a whole NIC is unusable. */
typedef void port_observer(const struct port *port, const char *obstacle);
/* For gaspi_info: reports each port of this host, whatever GASPI_VERBS_DEVICE says. */
void port_survey(port_observer *observe);

/* In units of 0.5 Gb/s. */
unsigned port_rate(const struct ibv_port_attr *attributes);

#endif
