/* Listens on an ephemeral port, and leaves the rest to the stream layer. */
#include "transports/tcp/tcp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/silence.h"
#include "transports/stream/frame.h"
#include "transports/stream/stream.h"
#include "transports/tcp/interfaces.h"

/* The most that the kernel allows, since the stream decides when a host is silent. */
enum { RETRIES = 127 };

static struct {
    const struct transport_host *host;
    struct address_list own;
    struct ip_address last_good; /* of a rank on another host; for the progress thread alone */
} tcp;

static socklen_t compose(const struct ip_address *ip, in_port_t port, union socket_address *socket)
{
    if (ip_is_v4(ip)) {
        socket->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&socket->v4.sin_addr, ip->bytes + sizeof ip->bytes - sizeof socket->v4.sin_addr,
               sizeof socket->v4.sin_addr);
        return sizeof socket->v4;
    }
    socket->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
    memcpy(&socket->v6.sin6_addr, ip->bytes, sizeof ip->bytes);
    return sizeof socket->v6;
}

/* A rank publishes its port, and then its packed addresses. */
static unsigned list_addresses(const struct contact *contact, struct candidate *candidates)
{
    _Static_assert((int)HOST_ADDRESSES_MAX <= (int)CANDIDATES_MAX, "each address is a candidate");
    in_port_t port;
    struct address_list peer;
    if (contact->size < sizeof port)
        return 0;
    memcpy(&port, contact->address, sizeof port);
    interfaces_unpack(contact->address + sizeof port, contact->size - sizeof port, &peer);
    struct address_list ranked = interfaces_rank(&tcp.own, &peer);
    unsigned count = 0;
    for (int is_proven = true; is_proven >= 0; is_proven--) {
        for (const struct ip_address *ip = ranked.addresses; ip < ranked.addresses + ranked.count;
             ip++) {
            if ((ip->prefix && ip_is_in_subnet(&tcp.last_good, ip)) != is_proven)
                continue;
            struct candidate *candidate = &candidates[count++];
            candidate->size = compose(ip, port, &candidate->address);
            candidate->is_proven = is_proven;
        }
    }
    return count;
}

static void note_success(int socket)
{
    union socket_address peer = {0};
    if (getpeername(socket, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return;
    struct ip_address address = ip_of_socket(&peer.any);
    if (!interfaces_include(&tcp.own, &address))
        tcp.last_good = address;
}

/* BBR paces data out at a rate that it learns from steady flows, which delays our bursts. Reno is
 * the one algorithm that every user may choose. */
static void avoid_pacing(int socket)
{
    char name[16] = "";
    getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    if (strcmp(name, "bbr") == 0)
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
}

static void tune(int socket)
{
    avoid_pacing(socket);
    socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    socket_set_option(socket, IPPROTO_TCP, TCP_SYNCNT, RETRIES);
    if (tcp.host->local_count < tcp.host->rank_count) {
        silence_probe(socket);
        socket_set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, RETRIES);
    }
}

/* Listens on the one address if there is just one, else on all. -1 on failure. */
static int listen_on(const struct address_list *list, in_port_t *port)
{
    union socket_address name = {.v4 = {.sin_family = AF_INET}};
    socklen_t size = sizeof name.v4;
    if (list->count <= 1)
        size = compose(list->count ? &list->addresses[0] : &ip_loopback, 0, &name);
    for (unsigned i = 0; list->count > 1 && i < list->count; i++)
        if (!ip_is_v4(&list->addresses[i]))
            size = compose(&(struct ip_address){0}, 0, &name);

    int listener = socket_open(name.any.sa_family);
    if (listener >= 0 && name.any.sa_family == AF_INET6) /* the address may still be tentative */
        socket_set_option(listener, IPPROTO_IP, IP_FREEBIND, 1);
    listener = socket_listen(listener, &name, &size);
    if (listener >= 0)
        avoid_pacing(listener); /* for the connections that it accepts */
    *port = name.any.sa_family == AF_INET ? name.v4.sin_port : name.v6.sin6_port;
    return listener;
}

static gaspi_return_t tcp_open(struct transport *transport, void *published, size_t *published_size)
{
    static const struct stream_kind kind = {.list_addresses = list_addresses,
                                            .tune = tune,
                                            .note_success = note_success,
                                            .crosses_network = true};
    const struct transport_host *host = transport->host;
    const char *wanted = setting_text(SETTING_TCP_INTERFACE);
    tcp.host = host;
    tcp.own.count = 0;
    tcp.last_good = (struct ip_address){0};
    /* A job on one host stays on loopback. */
    if ((*wanted || host->local_count < host->rank_count) && !interfaces_list(wanted, &tcp.own))
        return GASPI_ERR_ENV;
    in_port_t port;
    int listener = listen_on(&tcp.own, &port);
    if (listener < 0) {
        log_line("cannot listen for TCP connections: %m; %s", resource_remedy(errno));
        return errno == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERR_DEVICE;
    }
    if (host->config->net_info)
        log_line("tcp: port %u, on %s", ntohs(port),
                 *wanted         ? wanted
                 : tcp.own.count ? "all interfaces"
                                 : "loopback");
    *published_size =
        sizeof port + interfaces_pack(&tcp.own, mempcpy(published, &port, sizeof port),
                                      ADDRESS_MAX - sizeof port);
    return stream_open(transport, &kind, listener);
}

static gaspi_return_t tcp_describe(struct transport *transport, FILE *report)
{
    (void)transport;
    struct address_list offered = {0};
    bool is_listed = interfaces_list(setting_text(SETTING_TCP_INTERFACE), &offered);
    interfaces_print(&offered, report);
    return !is_listed ? GASPI_ERR_ENV : offered.count ? GASPI_SUCCESS : GASPI_ERR_DEVICE;
}

const struct transport tcp_transport = {
    .name = "tcp",
    .capabilities = CAN_WAKE_WAITERS | CAN_SET_NOTIFICATIONS | CAN_KILL | CAN_REPORT_REFUSALS |
                    CAN_POLL_MESSAGES | CAN_POLL_DATA | CAN_USE_WINDOWS,
    .least_transfer = PART_LIMIT / 2,
    .post = stream_post,
    .progress = stream_progress,
    .open_lane = stream_open_lane,
    .deregister_region = stream_deregister_region,
    .act = stream_act,
    .open = tcp_open,
    .describe = tcp_describe,
    .leave = stream_leave,
    .close = stream_close,
};
