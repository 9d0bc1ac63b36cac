#include "transports/verbs/nic/queue_pair.h"

#include <errno.h>

#include "common/clock.h"
#include "common/settings.h"
#include "common/silence.h"
#include "transports/verbs/nic/work_request.h"

#define ACK_TIMEOUT_UNIT UINT64_C(4096) /* ns */

enum {
    PACKET_NUMBER_MASK = 0xffffff,
    RETRIES_MAX = 6, /* Soft-RoCE takes 7 for "forever" */
    EXPONENT_MAX = 31,
    RNR_RETRY_FOREVER = 7, /* a rank that posts no receives is stopped, not dead */
    RNR_TIMER_640_US = 12,
};

struct path path_to(const struct nic_address *address)
{
    return (struct path){
        .route = port_route(&verbs_nic.port, address->lid, &address->gid),
        .mtu = (enum ibv_mtu)smaller(address->mtu, verbs_nic.address.mtu),
        .reads =
            (uint8_t)smaller(address->reads_served, (size_t)verbs_nic.limits.max_qp_init_rd_atom),
    };
}

struct ibv_qp *queue_pair_create(const struct queue_pair_shape *shape, struct qp_address *local)
{
    /* sq_sig_all stays 0. Otherwise mlx5 puts the data of a small read into its completion, and
     * it would reach the segment only when that is polled. */
    struct ibv_qp_init_attr init = {
        .send_cq = shape->cq,
        .recv_cq = shape->cq,
        .srq = shape->srq,
        .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = shape->sends,
                .max_recv_wr = shape->receives,
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = shape->inline_size},
    };
    struct ibv_qp *qp = ibverbs.create_qp(shape->pd, &init);
    if (!qp)
        return NULL;
    /* The first packet number need only differ from that of an earlier owner of the qp_num. */
    *local = (struct qp_address){qp->qp_num, (uint32_t)clock_now() & PACKET_NUMBER_MASK};
    return qp;
}

/* An unacknowledged packet is sent again after 4.096 us * 2^exponent, `count` times. The queue pair
 * fails one such pause after the last. */
struct retries {
    uint8_t exponent, count;
};

/* Picks the shortest pause with which the last try comes after any outage that must be ridden out,
 * and after ARP has recovered from it. Nor may the queue pair fail before `silence_limit` has
 * passed. */
static struct retries choose_retries(void)
{
    uint8_t wanted = (uint8_t)setting_number(SETTING_VERBS_TIMEOUT);
    for (unsigned exponent = 1; !wanted && exponent <= EXPONENT_MAX; exponent++) {
        uint64_t pause = ACK_TIMEOUT_UNIT << exponent;
        for (unsigned count = 1; count <= RETRIES_MAX; count++)
            if (count * pause >= host_timeout() + SECOND &&
                (count + 1) * pause >= verbs_nic.host->silence_limit)
                return (struct retries){(uint8_t)exponent, (uint8_t)count};
    }
    return (struct retries){wanted ? wanted : EXPONENT_MAX, RETRIES_MAX};
}

uint64_t queue_pair_retry_time(void)
{
    struct retries retries = choose_retries();
    return retries.count * (ACK_TIMEOUT_UNIT << retries.exponent);
}

bool queue_pair_connect(struct ibv_qp *qp, const struct path *path, struct qp_address local,
                        struct qp_address remote)
{
    struct retries retries = choose_retries();
    bool has_atomics = verbs_nic.limits.atomic_cap != IBV_ATOMIC_NONE;
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = verbs_nic.port.pkey_index,
        .port_num = verbs_nic.port.number,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                           (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0),
    };
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = path->route,
        .path_mtu = path->mtu,
        .dest_qp_num = remote.number,
        .rq_psn = remote.first_packet,
        .max_dest_rd_atomic = verbs_nic.address.reads_served,
        .min_rnr_timer = RNR_TIMER_640_US,
    };
    if (verbs_nic.address.is_roce)
        receiving.ah_attr.grh.flow_label = flow_label_of(local.number, remote.number);
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = local.first_packet,
        .max_rd_atomic = path->reads,
        .timeout = retries.exponent,
        .retry_cnt = retries.count,
        .rnr_retry = RNR_RETRY_FOREVER,
    };
    int cause = ibverbs.modify_qp(
        qp, &initial, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    if (!cause)
        cause =
            ibverbs.modify_qp(qp, &receiving,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (!cause)
        cause = ibverbs.modify_qp(qp, &sending,
                                  IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
                                      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
    errno = cause;
    return !cause;
}

void queue_pair_halt(struct ibv_qp *qp)
{
    struct ibv_qp_attr halted = {.qp_state = IBV_QPS_ERR};
    if (qp)
        ibverbs.modify_qp(qp, &halted, IBV_QP_STATE);
}

void queue_pair_destroy(struct ibv_qp **qp)
{
    if (*qp)
        ibverbs.destroy_qp(*qp);
    *qp = NULL;
}

bool queue_pair_ping(struct ibv_qp *qp, const struct nic_address *peer, uint64_t wr_id)
{
    struct ibv_send_wr wr = {0};
    wr_aim(&wr, &peer->scratch, 0);
    return wr_post_signalled(qp, wr, IBV_WR_RDMA_WRITE, 0, wr_id, NULL);
}
