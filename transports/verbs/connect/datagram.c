#include "transports/verbs/connect/datagram.h"

#include <errno.h>

#include "transports/verbs/control/verbs_peer.h"
#include "transports/verbs/nic/work_request.h"

enum {
    DEPTH_MIN = 64,
    DEPTH_MAX = 1024,
    BATCH = 16,             /* a hello costs a new queue pair, which may take milliseconds */
    QUEUE_KEY = 0x46415253, /* any, but keys with the top bit set are privileged */
};

struct datagram_buffer {
    struct ibv_grh header; /* every receive leaves room for it */
    struct verbs_handshake message;
};

static struct {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    struct datagram_buffer *packets; /* `depth` for receiving, then as many for sending */
    uint32_t depth, next_send;
    struct ibv_ah *handles[DEPTH_MAX]; /* of the sends in flight */
    struct progress_task task;
    datagram_handler *handle;
} datagrams;

static bool post_receive(uint64_t index)
{
    struct ibv_sge sge = {(uintptr_t)&datagrams.packets[index], sizeof(struct datagram_buffer),
                          datagrams.mr->lkey};
    struct ibv_recv_wr wr = {.wr_id = index, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *refused;
    errno = ibv_post_recv(datagrams.qp, &wr, &refused);
    return errno == 0;
}

static void release_handle(uint64_t index)
{
    if (datagrams.handles[index])
        ibverbs.destroy_ah(datagrams.handles[index]);
    datagrams.handles[index] = NULL;
}

bool datagram_send(const struct nic_address *address, const struct verbs_handshake *message)
{
    uint32_t index = datagrams.next_send; /* sends complete in order */
    if (datagrams.handles[index])
        return true; /* as if it were lost on the way */
    struct path path = path_to(address);
    datagrams.handles[index] = ibverbs.create_ah(verbs_nic.pd, &path.route);
    if (!datagrams.handles[index])
        return false;

    struct verbs_handshake *copy = &datagrams.packets[datagrams.depth + index].message;
    *copy = *message;
    struct ibv_sge sge = {(uintptr_t)copy, sizeof *copy, datagrams.mr->lkey};
    struct ibv_send_wr wr = {.wr.ud = {datagrams.handles[index], address->datagram_qp, QUEUE_KEY}};
    if (wr_post_signalled(datagrams.qp, wr, IBV_WR_SEND, 0, datagrams.depth + index, &sge))
        datagrams.next_send = (index + 1) % datagrams.depth;
    else
        release_handle(index);
    return true;
}

/* A failed send stops a datagram queue pair's send queue until it is told to go on. */
static void resume_sending(void)
{
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS};
    ibverbs.modify_qp(datagrams.qp, &sending, IBV_QP_STATE);
}

static void handle_completion(const struct ibv_wc *wc)
{
    if (wc->wr_id >= datagrams.depth) {
        release_handle(wc->wr_id - datagrams.depth);
        if (wc->status != IBV_WC_SUCCESS)
            resume_sending();
        return;
    }
    struct verbs_handshake message = datagrams.packets[wc->wr_id].message;
    if (wc->status != IBV_WC_WR_FLUSH_ERR)
        post_receive(wc->wr_id);
    if (wc->status == IBV_WC_SUCCESS && wc->byte_len == sizeof(struct datagram_buffer))
        datagrams.handle(&message);
}

static void handle_completions(struct progress_task *task)
{
    pthread_mutex_lock(&verbs_peers.progress);
    ibv_req_notify_cq(datagrams.cq, 0);
    struct ibv_wc wc;
    uint32_t count = 0;
    while (count < BATCH && ibv_poll_cq(datagrams.cq, 1, &wc) == 1) {
        handle_completion(&wc);
        count++;
    }
    if (count == BATCH)
        progress_request(task); /* other work gets its turn */
    pthread_mutex_unlock(&verbs_peers.progress);
}

static bool start(void)
{
    struct ibv_qp_init_attr init = {
        .send_cq = datagrams.cq,
        .recv_cq = datagrams.cq,
        .qp_type = IBV_QPT_UD,
        .cap = {.max_send_wr = datagrams.depth,
                .max_recv_wr = datagrams.depth,
                .max_send_sge = 1,
                .max_recv_sge = 1},
    };
    datagrams.qp = ibverbs.create_qp(verbs_nic.pd, &init);
    if (!datagrams.qp)
        return false;
    int cause = port_start_datagrams(&verbs_nic.port, datagrams.qp, QUEUE_KEY);
    if (!cause)
        cause = ibv_req_notify_cq(datagrams.cq, 0);
    errno = cause;
    for (uint32_t index = 0; !cause && index < datagrams.depth; index++)
        if (!post_receive(index))
            return false;
    return !cause;
}

bool datagram_open(datagram_handler *handle)
{
    const struct ibv_device_attr *limits = &verbs_nic.limits;
    /* All peers may call at once, and answer this rank's calls. */
    size_t depth = smaller(DEPTH_MAX, larger(DEPTH_MIN, 2 * (size_t)verbs_nic.host->rank_count));
    depth = smaller(depth, smaller((size_t)limits->max_qp_wr, (size_t)limits->max_cqe / 2));
    datagrams.depth = (uint32_t)depth;
    datagrams.next_send = 0;
    datagrams.handle = handle;
    datagrams.task.run = handle_completions;
    datagrams.cq = nic_create_cq(2 * depth, &datagrams.task);
    if (datagrams.cq)
        datagrams.mr = nic_allocate(2 * depth * sizeof(struct datagram_buffer), 0);
    if (!datagrams.mr)
        return false;
    datagrams.packets = datagrams.mr->addr;
    if (!start()) {
        nic_log_failure("set up a datagram queue pair");
        return false;
    }
    verbs_nic.address.datagram_qp = datagrams.qp->qp_num;
    return true;
}

void datagram_close(void)
{
    queue_pair_destroy(&datagrams.qp);
    for (size_t index = 0; index < datagrams.depth; index++)
        release_handle(index);
    nic_destroy_cq(datagrams.cq);
    nic_free(datagrams.mr);
    datagrams.cq = NULL;
    datagrams.mr = NULL;
}
