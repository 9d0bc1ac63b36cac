/* An open port, and how packets leave it: partition, service level, traffic class, flow label. */
#ifndef FARSIDE_VERBS_PORT_ROUTE_H
#define FARSIDE_VERBS_PORT_ROUTE_H

#include <stdbool.h>

#include "transports/verbs/nic/rdma_core.h"

enum { PARTITION_MASK = 0x7fff, FULL_MEMBER = 0x8000 }; /* the parts of a P_Key */

struct port {
    struct ibv_context *context;
    struct ibv_port_attr attributes;
    struct ibv_gid_entry gid;
    uint16_t pkey_index, partition;
    uint8_t number;
};

static inline bool port_is_roce(const struct port *port)
{
    return port->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
}

/* The route that follows from the other port's address alone. Any thread. */
struct ibv_ah_attr port_route(const struct port *port, uint16_t lid, const union ibv_gid *gid);
/* The same for a route that librdmacm has found. Later routes take over its level and class. */
struct ibv_ah_attr port_adopt_route(const struct port *port, const struct ibv_ah_attr *found);

/* RoCE v2 derives the UDP source port from this, by which switches pick one of several paths. */
uint32_t flow_label_of(uint32_t qp_number, uint32_t other_qp_number);

/* Makes a new datagram queue pair ready to send. Returns 0 or an errno. */
int port_start_datagrams(const struct port *port, struct ibv_qp *qp, uint32_t queue_key);

#endif
