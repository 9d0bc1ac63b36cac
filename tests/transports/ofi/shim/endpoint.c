// Opens, binds, enables and closes the endpoint.
#include "shim.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

TABLE(fi_ops, ep_fid_ops)
TABLE(fi_ops_ep, ep_ops)
TABLE(fi_ops_cm, cm_ops)
TABLE(fi_ops_tagged, tagged_ops)
TABLE(fi_ops_atomic, atomic_ops)
TABLE(fi_ops_collective, collective_ops)

static int bind_endpoint(struct fid *fid, struct fid *other, uint64_t flags)
{
    ENTER(DOMAIN_OF(fid, ep));
    REQUIRE(domain->ep_state == OPEN, "fi_ep_bind comes after fi_enable");
    if (other == &domain->av.fid && !flags)
        domain->av_bound = true;
    else if (other == &domain->cq.fid && !(flags & ~(FI_TRANSMIT | FI_RECV)))
        domain->cq_bound |= flags;
    else
        breach("not played: fi_ep_bind with this object or these flags");
    return 0;
}

static int control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    ENTER(DOMAIN_OF(fid, ep));
    REQUIRE(command == FI_ENABLE, "not played: command %d for an endpoint", command);
    REQUIRE(domain->ep_state == OPEN && domain->av_bound &&
                domain->cq_bound == (FI_TRANSMIT | FI_RECV),
            "fi_enable comes twice, or before a completion queue and an address vector are bound");
    domain->ep_state = ENABLED;
    return 0;
}

// The name is repeated to the provider's length, so that fi_av_insert notices a truncated one.
static int get_name(fid_t fid, void *address, size_t *size)
{
    ENTER(DOMAIN_OF(fid, ep));
    REQUIRE(domain->ep_state == ENABLED, "fi_getname needs an enabled endpoint");
    size_t room = *size;
    *size = profile.name_size;
    if (room < *size)
        return -FI_ETOOSMALL;
    for (size_t offset = 0; offset < *size; offset += sizeof domain->name)
        memcpy((char *)address + offset, &domain->name, sizeof domain->name);
    return 0;
}

static int close_endpoint(struct fid *fid)
{
    ENTER(DOMAIN_OF(fid, ep));
    REQUIRE(domain->ep_state != CLOSED, "an endpoint is closed twice");
    struct region *region;
    LIST_FOREACH (region, &domain->regions, link)
        REQUIRE(!region->bound, "an endpoint is closed before a region that is bound to it");
    carrier_close(domain);
    struct peer *peer;
    LIST_FOREACH (peer, &domain->peers, link) {
        initiator_drop(domain, peer, 0);
        packets_free(&peer->outbox);
    }
    for (struct request *receive = TAILQ_FIRST(&domain->receives), *next; receive; receive = next) {
        next = TAILQ_NEXT(receive, link);
        free(receive->completion);
        free(receive);
    }
    TAILQ_INIT(&domain->receives);
    packets_free(&domain->unexpected);
    domain->ep_state = CLOSED;
    domain->av_bound = false;
    domain->cq_bound = 0;
    return 0;
}

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep, void *context)
{
    ENTER(DOMAIN_OF(fid, fid));
    REQUIRE(domain->ep_state == ABSENT, "not played: a second endpoint");
    // Without a key of its own, an endpoint has its domain's.
    if (info->ep_attr->auth_key)
        check_auth_key(info->ep_attr->auth_key, info->ep_attr->auth_key_size);
    domain->order = info->tx_attr->msg_order & info->rx_attr->msg_order &
                    (profile.order | profile.order_if_asked);
    domain->ep = (struct fid_ep){.fid = {FI_CLASS_EP, context, &ep_fid_ops},
                                 .ops = &ep_ops,
                                 .cm = &cm_ops,
                                 .tagged = &tagged_ops,
                                 .atomic = &atomic_ops,
                                 .collective = &collective_ops};
    posts_attach(&domain->ep);
    domain->ep_state = OPEN;
    *ep = &domain->ep;
    return 0;
}

__attribute__((constructor)) static void assign_operations(void)
{
    ep_fid_ops.close = close_endpoint;
    ep_fid_ops.bind = bind_endpoint;
    ep_fid_ops.control = control;
    cm_ops.getname = get_name;
}
