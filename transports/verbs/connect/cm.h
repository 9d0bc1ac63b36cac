/* The RDMA connection manager (librdmacm), which carries the handshake between ports that have an
 * IP address. It knows the site's routes, service levels and classes, and its kernel side tells
 * when a process has ended. It never touches a queue pair: it only carries the numbers. */
#ifndef FARSIDE_VERBS_CM_H
#define FARSIDE_VERBS_CM_H

#include "transports/verbs/connect/handshake_wire.h"
#include "transports/verbs/control/verbs_peer.h"

/* Called under `progress`. The message is HANDSHAKE_NONE if the event carries none. */
typedef void cm_handler(const struct rdma_cm_event *event, const struct verbs_handshake *message);

/* Listens, and adds the listener to the NIC's address. If that fails, datagrams serve instead. */
void cm_open(cm_handler *handle);
void cm_close(void);

bool cm_reaches(const struct nic_address *address);
/* A large job tries datagrams first. On InfiniBand each connection costs the subnet manager a path
 * query, and a listener drops requests beyond its backlog, which come again only after seconds. A
 * watch is worth that, since a rank's end then shows at once. */
bool cm_comes_first(const struct verbs_peer *peer);
/* Starts to resolve the peer's address. Events then lead to the route, and to the hello. */
bool cm_connect(struct verbs_peer *peer);
/* Once the address is resolved. By default Linux answers ARP for all of a host's addresses on each
 * interface, so with two IPoIB ports the answer may name the one where the peer does not listen. */
bool cm_joins_right_ports(const struct verbs_peer *peer);
bool cm_resolve_route(struct rdma_cm_id *id);
/* Puts in the route and the MTU that librdmacm has found. */
bool cm_refine_path(struct rdma_cm_id *id, struct path *path);

#endif
