#include "transports/verbs/nic/rail.h"

#include <sys/mman.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/secret.h"

enum { SENDS = 4, NAPS_PER_SEND = 64, RECEIVE_SIZE = sizeof(struct ibv_grh) };

struct endpoint {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_ah *handle; /* of the sender */
    struct ibv_mr *mr;     /* of the receiver */
};

static bool endpoint_open(struct endpoint *end, const struct port *port, uint32_t queue_key)
{
    end->pd = ibverbs.alloc_pd(port->context);
    end->cq = end->pd ? ibverbs.create_cq(port->context, SENDS + 1, NULL, NULL, 0) : NULL;
    struct ibv_qp_init_attr init = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .qp_type = IBV_QPT_UD,
        .cap = {.max_send_wr = SENDS, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
    };
    end->qp = end->cq ? ibverbs.create_qp(end->pd, &init) : NULL;
    return end->qp && port_start_datagrams(port, end->qp, queue_key) == 0;
}

static void endpoint_close(const struct endpoint *end)
{
    if (end->qp)
        ibverbs.destroy_qp(end->qp);
    if (end->handle)
        ibverbs.destroy_ah(end->handle);
    if (end->mr)
        ibverbs.dereg_mr(end->mr);
    if (end->cq)
        ibverbs.destroy_cq(end->cq);
    if (end->pd)
        ibverbs.dealloc_pd(end->pd);
}

static bool post_receive(struct endpoint *receiver, void *memory)
{
    receiver->mr = ibverbs.reg_mr_iova2(receiver->pd, memory, RECEIVE_SIZE, (uintptr_t)memory,
                                        IBV_ACCESS_LOCAL_WRITE);
    if (!receiver->mr)
        return false;
    struct ibv_sge sge = {(uintptr_t)memory, RECEIVE_SIZE, receiver->mr->lkey};
    struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *refused;
    return ibv_post_recv(receiver->qp, &wr, &refused) == 0;
}

/* It counts naps and not time, so that a busy host does not look like a separate rail. */
static bool send_until_received(const struct endpoint *sender, const struct endpoint *receiver,
                                uint32_t queue_key)
{
    struct ibv_send_wr wr = {.opcode = IBV_WR_SEND,
                             .send_flags = IBV_SEND_SIGNALED,
                             .wr.ud = {sender->handle, receiver->qp->qp_num, queue_key}};
    for (unsigned naps = 0; naps < SENDS * NAPS_PER_SEND; naps++) {
        struct ibv_send_wr *refused;
        if (naps % NAPS_PER_SEND == 0 && ibv_post_send(sender->qp, &wr, &refused) != 0)
            return false;
        sleep_uncancelled(MILLISECOND);
        struct ibv_wc wc;
        if (ibv_poll_cq(receiver->cq, 1, &wc) == 1)
            return wc.status == IBV_WC_SUCCESS;
    }
    return false;
}

static bool reaches(const struct port *from, const struct port *to, void *memory)
{
    /* On a separate rail, the LID is some other host's. A random key keeps that from taking the
     * datagram for its own. Keys with the top bit set are privileged. */
    uint32_t queue_key;
    if (!random_fill(&queue_key, sizeof queue_key))
        return false;
    queue_key >>= 1;
    struct endpoint sender = {0};
    struct endpoint receiver = {0};
    struct ibv_ah_attr route = port_route(from, to->attributes.lid, &to->gid.gid);
    if (endpoint_open(&sender, from, queue_key) && endpoint_open(&receiver, to, queue_key) &&
        post_receive(&receiver, memory))
        sender.handle = ibverbs.create_ah(sender.pd, &route);
    bool has_arrived = sender.handle && send_until_received(&sender, &receiver, queue_key);
    endpoint_close(&sender);
    endpoint_close(&receiver);
    return has_arrived;
}

bool rails_are_joined(const struct port *one, const struct port *other)
{
    void *memory =
        mmap(NULL, RECEIVE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    bool are_joined = reaches(one, other, memory) && reaches(other, one, memory);
    munmap(memory, RECEIVE_SIZE);
    return are_joined;
}
