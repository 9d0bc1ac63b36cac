#include "transports/verbs/connect/cm.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

#include "common/settings.h"

enum { RESOLVE_TIMEOUT_MS = 2000, BACKLOG = 1024, SMALL_JOB_MAX = 256 };

static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener;
static cm_handler *handler;

/* Each partition has an IPoIB interface of its own, and routes of its own. */
static bool is_on_our_port(const struct rdma_cm_id *id)
{
    const struct port *port = &verbs_nic.port;
    uint16_t partition = ntohs(id->route.addr.addr.ibaddr.pkey) & PARTITION_MASK;
    return id->verbs && id->port_num == port->number &&
           (port_is_roce(port) || partition == port->partition) &&
           strcmp(id->verbs->device->name, port->context->device->name) == 0;
}

bool cm_reaches(const struct nic_address *address)
{
    return listener && address->listener.any.sa_family == listener->route.addr.src_addr.sa_family;
}

bool cm_comes_first(const struct verbs_peer *peer)
{
    const struct transport_host *host = verbs_nic.host;
    bool watches_us = (peer->entry.rank + 1) % host->rank_count == host->rank;
    return host->rank_count <= SMALL_JOB_MAX || peer->entry.is_watched || watches_us ||
           strcasecmp(setting_text(SETTING_VERBS_CONNECT), "rdmacm") == 0;
}

bool cm_connect(struct verbs_peer *peer)
{
    /* Without a source, the kernel may choose another NIC. */
    union cm_address source = verbs_nic.address.listener;
    if (source.any.sa_family == AF_INET)
        source.v4.sin_port = 0;
    else
        source.v6.sin6_port = 0;
    struct rdma_cm_id *id;
    if (rdmacm.create_id(channel, &id, peer, RDMA_PS_TCP) != 0)
        return false;
    if (rdmacm.resolve_addr(id, &source.any, &peer->address.listener.any, RESOLVE_TIMEOUT_MS)) {
        rdmacm.destroy_id(id);
        return false;
    }
    peer->id = id;
    return true;
}

bool cm_joins_right_ports(const struct verbs_peer *peer)
{
    return is_on_our_port(peer->id) &&
           gid_equals(&peer->id->route.addr.addr.ibaddr.dgid, &peer->address.gid);
}

bool cm_resolve_route(struct rdma_cm_id *id)
{
    return rdmacm.resolve_route(id, RESOLVE_TIMEOUT_MS) == 0;
}

bool cm_refine_path(struct rdma_cm_id *id, struct path *path)
{
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR};
    int mask;
    if (rdmacm.init_qp_attr(id, &receiving, &mask))
        return false;
    path->route = port_adopt_route(&verbs_nic.port, &receiving.ah_attr);
    path->mtu = (enum ibv_mtu)smaller(path->mtu, receiving.path_mtu);
    return true;
}

static void handle_event(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    /* Locked first, so that nobody destroys the event's rdma_cm_id meanwhile. */
    pthread_mutex_lock(&verbs_peers.progress);
    struct rdma_cm_event *unacked;
    if (rdmacm.get_cm_event(channel, &unacked) == 0) {
        struct rdma_cm_event event = *unacked;
        struct verbs_handshake message = {.kind = HANDSHAKE_NONE};
        if (event.param.conn.private_data && event.param.conn.private_data_len >= sizeof message)
            memcpy(&message, event.param.conn.private_data, sizeof message);
        rdmacm.ack_cm_event(unacked); /* or destroying the identifier would wait for it */
        handler(&event, &message);
    }
    pthread_mutex_unlock(&verbs_peers.progress);
}

/* On RoCE the chosen GID is an IP address. On InfiniBand only binding shows an address's port. */
static bool may_be_ours(const struct ifaddrs *interface, union cm_address *address)
{
    if (!interface->ifa_addr || (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return false;
    struct in6_addr as_gid = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (interface->ifa_addr->sa_family == AF_INET) {
        memcpy(&address->v4, interface->ifa_addr, sizeof address->v4);
        memcpy(&as_gid.s6_addr[12], &address->v4.sin_addr, sizeof address->v4.sin_addr);
    } else if (interface->ifa_addr->sa_family == AF_INET6) {
        memcpy(&address->v6, interface->ifa_addr, sizeof address->v6);
        as_gid = address->v6.sin6_addr;
    } else {
        return false;
    }
    return !IN6_IS_ADDR_LINKLOCAL(&as_gid) &&
           (!verbs_nic.address.is_roce ||
            memcmp(&as_gid, &verbs_nic.address.gid, sizeof as_gid) == 0);
}

static void try_listening(union cm_address *address)
{
    struct rdma_cm_id *id;
    if (rdmacm.create_id(channel, &id, NULL, RDMA_PS_TCP) != 0)
        return;
    if (rdmacm.bind_addr(id, &address->any) != 0 || !is_on_our_port(id) ||
        rdmacm.listen(id, BACKLOG) != 0) {
        rdmacm.destroy_id(id);
        return;
    }
    listener = id;
    memcpy(&verbs_nic.address.listener, &id->route.addr.src_storage, sizeof *address);
}

void cm_open(cm_handler *handle)
{
    static struct progress_watch on_event = {handle_event};
    if (strcasecmp(setting_text(SETTING_VERBS_CONNECT), "datagram") == 0 || rdmacm_load() != NULL)
        return;
    handler = handle;
    channel = rdmacm.create_event_channel();
    struct ifaddrs *interfaces;
    if (channel && nic_watch(channel->fd, &on_event) && getifaddrs(&interfaces) == 0) {
        for (struct ifaddrs *next = interfaces; next && !listener; next = next->ifa_next) {
            union cm_address address;
            if (may_be_ours(next, &address))
                try_listening(&address);
        }
        freeifaddrs(interfaces);
    }
    if (!listener)
        cm_close();
}

void cm_close(void)
{
    if (listener)
        rdmacm.destroy_id(listener);
    if (channel) {
        progress_remove(channel->fd);
        rdmacm.destroy_event_channel(channel);
    }
    listener = NULL;
    channel = NULL;
}
