// Carries packets between domains, in order, as messages of the real tcp provider on loopback.
#include "shim.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERS = 32, LARGEST_MESSAGE = sizeof(struct header) + MAX_PAYLOAD };

struct carrier {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_cq *cq;
    struct fid_av *av;
    struct fid_ep *ep;
    struct packets sending;
    struct packet *buffers[BUFFERS];
};

static int find_tcp(struct fi_info **info)
{
    struct fi_info *hints = real.dupinfo(NULL);
    if (!hints)
        return -FI_ENOMEM;
    hints->caps = FI_MSG;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup("tcp");

    // FI_PROVIDER is about the played provider. The real library reads it in its first call.
    const char *value = getenv("FI_PROVIDER");
    char *filter = value ? strdup(value) : NULL;
    if (filter)
        setenv("FI_PROVIDER", "tcp", 1);
    int error = real.getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, info);
    if (filter)
        setenv("FI_PROVIDER", filter, 1);
    free(filter);
    real.freeinfo(hints);
    return error;
}

static int post_buffer(struct carrier *carrier, struct packet *buffer)
{
    return (int)fi_recv(carrier->ep, &buffer->header, LARGEST_MESSAGE, NULL, FI_ADDR_UNSPEC,
                        buffer);
}

int carrier_open(struct domain *domain)
{
    struct carrier *carrier = domain->carrier = allocate(sizeof *carrier);
    TAILQ_INIT(&carrier->sending);
    int error = find_tcp(&carrier->info);
    struct fi_info *info = carrier->info;
    if (error || !info)
        return error ? error : -FI_ENODATA;
    // Where tcp has FI_EP_RDM of its own, it needs far less memory than under rxm.
    for (struct fi_info *each = info; each; each = each->next)
        if (!strcmp(each->fabric_attr->prov_name, "tcp"))
            info = each;

    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD, .size = 8192};
    struct fi_av_attr av = {.type = FI_AV_TABLE};
    struct sockaddr_in address = {0};
    size_t size = sizeof address;
    error = real.fabric(info->fabric_attr, &carrier->fabric, NULL);
    error = error ? error : fi_domain(carrier->fabric, info, &carrier->domain, NULL);
    error = error ? error : fi_cq_open(carrier->domain, &cq, &carrier->cq, NULL);
    error = error ? error : fi_av_open(carrier->domain, &av, &carrier->av, NULL);
    error = error ? error : fi_endpoint(carrier->domain, info, &carrier->ep, NULL);
    error = error ? error : fi_ep_bind(carrier->ep, &carrier->cq->fid, FI_TRANSMIT | FI_RECV);
    error = error ? error : fi_ep_bind(carrier->ep, &carrier->av->fid, 0);
    error = error ? error : fi_enable(carrier->ep);
    error = error ? error : fi_getname(&carrier->ep->fid, &address, &size);
    REQUIRE(error || address.sin_addr.s_addr == htonl(INADDR_LOOPBACK),
            "the real provider does not listen on loopback");
    for (int i = 0; i < BUFFERS && !error; i++) {
        carrier->buffers[i] = allocate(sizeof(struct packet) + MAX_PAYLOAD);
        error = post_buffer(carrier, carrier->buffers[i]);
    }
    // The upper bits tell apart the endpoints that have the same port one after another.
    static atomic_ushort serial;
    domain->name = (uint64_t)getpid() << 32 | (uint64_t)serial++ << 16 | address.sin_port;
    return error;
}

void packets_free(struct packets *packets)
{
    for (struct packet *packet = TAILQ_FIRST(packets), *next; packet; packet = next) {
        next = TAILQ_NEXT(packet, link);
        free(packet);
    }
    TAILQ_INIT(packets);
}

void carrier_close(struct domain *domain)
{
    struct carrier *carrier = domain->carrier;
    if (!carrier)
        return;
    // Each object starts with its fid.
    void *objects[] = {carrier->ep, carrier->av, carrier->cq, carrier->domain, carrier->fabric};
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++)
        if (objects[i])
            fi_close(objects[i]);
    real.freeinfo(carrier->info);
    packets_free(&carrier->sending);
    for (int i = 0; i < BUFFERS; i++)
        free(carrier->buffers[i]);
    free(carrier);
    domain->carrier = NULL;
}

int carrier_fd(struct domain *domain)
{
    int fd = -1;
    if (domain->carrier)
        fi_control(&domain->carrier->cq->fid, FI_GETWAIT, &fd);
    return fd;
}

int carrier_trywait(struct domain *domain)
{
    struct fid *cq = &domain->carrier->cq->fid;
    return fi_trywait(domain->carrier->fabric, &cq, 1);
}

fi_addr_t carrier_insert(struct domain *domain, uint64_t name)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = (in_port_t)name, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    fi_addr_t result;
    // tcp crashes later if an insertion has met a lack of memory, so this waits one out.
    free(allocate(1 << 20));
    REQUIRE(fi_av_insert(domain->carrier->av, &address, 1, &result, 0, NULL) == 1,
            "the real provider refuses an address");
    return result;
}

struct packet *carrier_queue(struct peer *peer, struct header header, const void *payload,
                             size_t size)
{
    struct packet *packet = allocate(sizeof *packet + size);
    packet->peer = peer;
    packet->header = header;
    packet->payload_size = size;
    if (size)
        memcpy(packet->payload, payload, size);
    TAILQ_INSERT_TAIL(&peer->outbox, packet, link);
    return packet;
}

// Returns when to call again. The pause grows, as tcp may answer -FI_EAGAIN for a dead peer for
// ever.
uint64_t carrier_flush(struct domain *domain, struct peer *peer)
{
    uint64_t next = NEVER;
    struct packet *packet;
    while (!peer->dead && (packet = TAILQ_FIRST(&peer->outbox))) {
        if (peer->backoff && now() < peer->retry)
            return peer->retry;
        packet->header.from = domain->name;
        packet->header.to = peer->name;
        ssize_t result = fi_send(domain->carrier->ep, &packet->header,
                                 sizeof packet->header + packet->payload_size, NULL,
                                 peer->carrier_address, packet);
        if (result == -FI_EAGAIN) {
            if (peer->backoff < 50 * MILLISECOND)
                peer->backoff += peer->backoff / 8 + 20 * MICROSECOND;
            peer->retry = now() + peer->backoff;
        } else if (result) {
            initiator_lose_peer(domain, peer);
        } else {
            peer->backoff = 0;
            TAILQ_REMOVE(&peer->outbox, packet, link);
            TAILQ_INSERT_TAIL(&domain->carrier->sending, packet, link);
            // The real descriptor need not report a completion that the post itself has written.
            next = 0;
        }
    }
    return next;
}

static void finish(struct domain *domain, struct packet *packet, size_t size, bool failed)
{
    // Only the buffers for receiving have no peer.
    if (!packet->peer) {
        if (!failed) {
            packet->payload_size = size - sizeof packet->header;
            target_take(domain, packet);
        }
        REQUIRE(!post_buffer(domain->carrier, packet), "the real provider refuses a receive");
        return;
    }
    if (failed)
        initiator_lose_peer(domain, packet->peer);
    else if (packet->request && !packet->peer->dead)
        initiator_packet_done(domain, packet->peer, packet->request);
    TAILQ_REMOVE(&domain->carrier->sending, packet, link);
    free(packet);
}

// Returns when to call again, even if the real descriptor stays quiet.
uint64_t carrier_poll(struct domain *domain)
{
    struct carrier *carrier = domain->carrier;
    for (int round = 0; round < 8; round++) {
        struct fi_cq_msg_entry entries[BUFFERS];
        ssize_t count = fi_cq_read(carrier->cq, entries, BUFFERS);
        for (ssize_t i = 0; i < count; i++)
            finish(domain, entries[i].op_context, entries[i].len, false);
        if (count == -FI_EAVAIL) {
            struct fi_cq_err_entry error = {0};
            if (fi_cq_readerr(carrier->cq, &error, 0) == 1 && error.op_context)
                finish(domain, error.op_context, 0, true);
        } else if (count <= 0) {
            return TAILQ_EMPTY(&carrier->sending) ? NEVER : now() + 2 * MILLISECOND;
        }
    }
    return 0;
}
