#include "tests/transports/checker/fabric.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#define REAL_CM(function) ((__typeof__(&(function)))real_function("librdmacm.so.1", #function))

enum {
    FULL_MEMBER = 0x8000,
    SECOND_RAIL = 0x80, /* in the last byte of an address */
    UNUSED_SERVICE = 1,
};

/* As on a fabric with tenants: the default partition is for management, and the table has gaps. */
static const uint16_t partitions[] = {0x7fff, 0, 0x8012, 0x8034};
enum { PARTITION_COUNT = sizeof partitions / sizeof *partitions };

void fabric_describe_port(struct ibv_port_attr *attributes)
{
    if (option("partitions", 0))
        attributes->pkey_tbl_len = PARTITION_COUNT;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
    if (!option("partitions", 0))
        return REAL(ibv_query_pkey)(context, port, index, pkey);
    check_limit("pkey_tbl_len", index + 1, PARTITION_COUNT);
    *pkey = htons(partitions[index]);
    return 0;
}

static bool crosses_rails(struct ibv_context *context, const struct ibv_ah_attr *route,
                          union ibv_gid *source)
{
    return option("separate_rails", 0) &&
           REAL(ibv_query_gid)(context, route->port_num, route->grh.sgid_index, source) == 0 &&
           ((source->raw[15] ^ route->grh.dgid.raw[15]) & SECOND_RAIL);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *route)
{
    /* As on InfiniBand, no error tells: the address belongs to some port of the sender's rail. */
    struct ibv_ah_attr taken = *route;
    union ibv_gid source;
    if (crosses_rails(pd->context, route, &source))
        taken.grh.dgid = source;
    return fault_fires(__func__) ? NULL : REAL(ibv_create_ah)(real_domain(pd), &taken);
}

int fabric_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *change, int mask)
{
    struct ibv_qp_attr taken = *change;
    if ((mask & IBV_QP_PKEY_INDEX) && option("partitions", 0)) {
        if (taken.pkey_index >= PARTITION_COUNT || !(partitions[taken.pkey_index] & FULL_MEMBER))
            violation("P_Key index %u gives no full membership", taken.pkey_index);
        taken.pkey_index = 0; /* Soft-RoCE has no other */
    }
    if (mask & IBV_QP_AV) {
        union ibv_gid source;
        if (crosses_rails(qp->context, &change->ah_attr, &source))
            violation("a queue pair is connected to another rail");
        if (option("modify_qp_ms", 0))
            usleep((unsigned)option("modify_qp_ms", 0) * 1000);
    }
    return REAL(ibv_modify_qp)(qp, &taken, mask);
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    if (option("rdmacm", 1))
        return REAL_CM(rdma_create_event_channel)();
    errno = ENODEV;
    return NULL;
}

/* With wrong_arp, a request ends where nobody listens, and is rejected for that reason. */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *target,
                      int timeout_ms)
{
    struct sockaddr_in elsewhere;
    if (option("wrong_arp", 0) && target->sa_family == AF_INET) {
        memcpy(&elsewhere, target, sizeof elsewhere);
        elsewhere.sin_port = htons(UNUSED_SERVICE);
        target = (struct sockaddr *)&elsewhere;
    }
    return REAL_CM(rdma_resolve_addr)(id, source, target, timeout_ms);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    int result = REAL_CM(rdma_get_cm_event)(channel, event);
    if (result == 0 && (*event)->event == RDMA_CM_EVENT_ADDR_RESOLVED && option("wrong_arp", 0))
        (*event)->id->route.addr.addr.ibaddr.dgid.raw[15] ^= SECOND_RAIL;
    return result;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    if (option("path_queries", 1))
        return REAL_CM(rdma_resolve_route)(id, timeout_ms);
    errno = ENETUNREACH;
    return -1;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attributes, int *mask)
{
    int result = REAL_CM(rdma_init_qp_attr)(id, attributes, mask);
    if (result == 0 && (*mask & IBV_QP_AV)) {
        struct ibv_ah_attr *route = &attributes->ah_attr;
        route->sl = (uint8_t)option("site_level", route->sl);
        route->grh.traffic_class = (uint8_t)option("site_class", route->grh.traffic_class);
    }
    return result;
}
