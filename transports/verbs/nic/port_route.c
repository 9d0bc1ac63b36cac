#include "transports/verbs/nic/port_route.h"

#include "common/settings.h"

enum {
    HOP_LIMIT = 64,
    FLOW_LABEL_MASK = 0xfffff,
    ROCE_V2_CLASS = 106, /* DSCP 26 with ECN, as in UCX */
};

/* As librdmacm has last told them. 0 where the site has set none. */
static _Atomic uint8_t site_level, site_class;

static struct ibv_ah_attr classify(const struct port *port, struct ibv_ah_attr route)
{
    long level = setting_number(SETTING_VERBS_SL);
    long traffic_class = setting_number(SETTING_VERBS_TRAFFIC_CLASS);
    if (level >= 0)
        route.sl = (uint8_t)level;
    if (traffic_class >= 0)
        route.grh.traffic_class = (uint8_t)traffic_class;
    else if (!route.grh.traffic_class && port->gid.gid_type == IBV_GID_TYPE_ROCE_V2)
        route.grh.traffic_class = ROCE_V2_CLASS;
    return route;
}

struct ibv_ah_attr port_route(const struct port *port, uint16_t lid, const union ibv_gid *gid)
{
    struct ibv_ah_attr route = {.dlid = lid, .sl = site_level, .port_num = port->number};
    if (port_is_roce(port) || (port->attributes.flags & IBV_QPF_GRH_REQUIRED) ||
        gid->global.subnet_prefix != port->gid.gid.global.subnet_prefix) {
        route.is_global = true;
        route.grh = (struct ibv_global_route){.dgid = *gid,
                                              .sgid_index = (uint8_t)port->gid.gid_index,
                                              .hop_limit = HOP_LIMIT,
                                              .traffic_class = site_class};
    }
    return classify(port, route);
}

struct ibv_ah_attr port_adopt_route(const struct port *port, const struct ibv_ah_attr *found)
{
    site_level = found->sl;
    site_class = found->grh.traffic_class;
    return classify(port, *found);
}

/* Both ends get the same. An odd factor keeps different sums apart, and spreads close ones. */
uint32_t flow_label_of(uint32_t qp_number, uint32_t other_qp_number)
{
    return (uint32_t)(((uint64_t)qp_number + other_qp_number) * 0x9e377 & FLOW_LABEL_MASK);
}

int port_start_datagrams(const struct port *port, struct ibv_qp *qp, uint32_t queue_key)
{
    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                  .pkey_index = port->pkey_index,
                                  .port_num = port->number,
                                  .qkey = queue_key};
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR};
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS};
    int cause = ibverbs.modify_qp(qp, &initial,
                                  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    if (!cause)
        cause = ibverbs.modify_qp(qp, &receiving, IBV_QP_STATE);
    if (!cause)
        cause = ibverbs.modify_qp(qp, &sending, IBV_QP_STATE | IBV_QP_SQ_PSN);
    return cause;
}
