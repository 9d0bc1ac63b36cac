/* Posting and polling. As on mlx5, a send queue's entry is free only once its own or a later
 * completion has been polled, and destroying a queue pair removes its completions. */
#include <signal.h>
#include <stdlib.h>

#include "tests/transports/checker/counts.h"
#include "tests/transports/checker/gpu_keys.h"
#include "tests/transports/checker/reorder.h"

/* Any request may complete, since a failing queue pair completes even unsignalled ones. */
static void check_completion_room(const struct queue *completions)
{
    uint32_t pending = completions->pending;
    if (completions->shared)
        pending += completions->shared->pending;
    if (pending > completions->depth)
        violation("completion queue overrun: %u requests for %u entries", pending,
                  completions->depth);
}

static struct request *admit(struct queue *queue, uint64_t id, const struct ibv_sge *keyed)
{
    if (queue->pending == queue->depth)
        violation("%s queue overrun: all %u entries are taken",
                  queue->kind == SEND_QUEUE ? "send" : "receive", queue->depth);
    /* Receives may complete in any order. */
    uint32_t index = (queue->oldest + queue->pending) % queue->depth;
    while (queue->requests[index].is_pending)
        index = (index + 1) % queue->depth;
    queue->requests[index] = (struct request){.queue = queue,
                                              .id = id,
                                              .lkey = keyed ? keyed->lkey : 0,
                                              .is_pending = true,
                                              .has_lkey = keyed != NULL};
    queue->pending++;
    if (queue->completions) {
        queue->completions->pending++;
        check_completion_room(queue->completions);
    }
    return &queue->requests[index];
}

static void retire(struct request *request)
{
    request->is_pending = false;
    request->queue->pending--;
    if (request->queue->completions)
        request->queue->completions->pending--;
}

struct demands {
    const char *name;
    unsigned local_access, remote_access;
};

static struct demands demands_of(enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_SEND:
        return (struct demands){"send", 0, 0};
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return (struct demands){"write", 0, IBV_ACCESS_REMOTE_WRITE};
    case IBV_WR_RDMA_READ:
        return (struct demands){"read", IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_REMOTE_READ};
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return (struct demands){"atomic", IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_REMOTE_ATOMIC};
    default:
        violation("opcode %d has no checks yet", opcode);
    }
}

static void check_far_end(const struct queue *sends, const struct ibv_send_wr *wr, uint32_t length)
{
    struct demands demands = demands_of(wr->opcode);
    const struct record *far_end = table_find(sends->far_name);
    if (!far_end || !demands.remote_access)
        return;
    if (demands.local_access) {
        check_limit("max_rd_atomic", 1, sends->reads);
        check_limit("the other end's max_dest_rd_atomic", sends->reads, far_end->reads_served);
    }
    if (demands.remote_access == IBV_ACCESS_REMOTE_ATOMIC)
        check_remote_key(far_end, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, length,
                         demands.remote_access);
    else if (length)
        check_remote_key(far_end, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, length,
                         demands.remote_access);
}

/* Returns the request's length. */
static uint32_t check_send(const struct queue *sends, const struct ibv_send_wr *wr)
{
    struct demands demands = demands_of(wr->opcode);
    bool is_inline = wr->send_flags & IBV_SEND_INLINE;
    if (sends->state < IBV_QPS_RTS)
        violation("send posted before the queue pair is ready");
    check_limit("max_send_sge", wr->num_sge, sends->sge_max);
    long long length = 0;
    for (int i = 0; i < wr->num_sge; i++) {
        length += wr->sg_list[i].length;
        if (!is_inline && wr->sg_list[i].length)
            check_local_key(&wr->sg_list[i], demands.local_access);
    }
    check_limit("max_msg_sz", length, sends->message_max);
    if (is_inline && demands.local_access)
        violation("inline flag on a read or an atomic");
    if (is_inline)
        check_limit("max_inline_data", length, sends->inline_max);
    if (demands.remote_access == IBV_ACCESS_REMOTE_ATOMIC &&
        (length != sizeof(uint64_t) || wr->wr.atomic.remote_addr % sizeof(uint64_t)))
        violation("atomic is not on 8 aligned bytes");
    if (sends->far_name && sends->state == IBV_QPS_RTS)
        check_far_end(sends, wr, (uint32_t)length);
    if (length && (demands.remote_access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)))
        gpu_keys_check_transfer(sends, wr);
    return (uint32_t)length;
}

/* The request is flushed, so it really has no effect. Empty ones are probes, whose number varies.
 */
static void maybe_break(struct ibv_qp *qp, struct queue *sends, const struct ibv_send_wr *wr)
{
    int status = qp->qp_type == IBV_QPT_RC ? fault_fires(demands_of(wr->opcode).name) : 0;
    if (!status)
        return;
    queue_halt(sends);
    sends->injected = (enum ibv_wc_status)status;
    REAL(ibv_modify_qp)(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

struct stalled {
    struct stalled *next;
    struct ibv_send_wr wr;
    struct ibv_sge piece;
};

static bool maybe_stall(struct queue *sends, const struct ibv_send_wr *wr)
{
    if (!sends->stalled && (wr->opcode != IBV_WR_RDMA_READ || !fault_fires("stall")))
        return false;
    if (wr->opcode != IBV_WR_RDMA_READ || wr->num_sge != 1)
        violation("only plain reads can be stalled");
    struct stalled **end = &sends->stalled;
    while (*end)
        end = &(*end)->next;
    *end = allocate(sizeof **end);
    **end = (struct stalled){.wr = *wr, .piece = *wr->sg_list};
    (*end)->wr.sg_list = &(*end)->piece;
    return true;
}

static void end_stall(struct ibv_qp *qp, struct queue *sends)
{
    struct ibv_send_wr *refused;
    for (struct stalled *stalled; (stalled = sends->stalled); free(stalled)) {
        sends->stalled = stalled->next;
        if (nic_of(qp->context)->provider.post_send(qp, &stalled->wr, &refused) != 0)
            violation("the provider refused a stalled read");
    }
}

static int post_one_send(struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
    struct queue *sends = queue_of(qp, SEND_QUEUE);
    uint32_t length = check_send(sends, wr);
    int cause = length ? fault_fires("ibv_post_send") : 0;
    if (cause)
        return cause;
    if (length)
        maybe_break(qp, sends, wr);
    bool has_key = length && !(wr->send_flags & IBV_SEND_INLINE);
    struct request *request = admit(sends, wr->wr_id, has_key ? wr->sg_list : NULL);
    bool is_atomic = demands_of(wr->opcode).remote_access == IBV_ACCESS_REMOTE_ATOMIC;
    request->rkey = is_atomic ? wr->wr.atomic.rkey : wr->wr.rdma.rkey;
    count_request(request, wr);
    struct ibv_send_wr copy = *wr, *refused;
    copy.wr_id = (uintptr_t)request;
    copy.next = NULL;
    if (sends->is_reordered)
        reorder_post(sends, &copy);
    else if (!maybe_stall(sends, &copy))
        cause = nic_of(qp->context)->provider.post_send(qp, &copy, &refused);
    if (cause)
        retire(request);
    return cause;
}

int checked_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused)
{
    int cause = 0;
    queues_enter();
    posting_to = qp;
    int signal_number = fault_fires("signal");
    if (signal_number)
        (void)raise(signal_number);
    end_stall(qp, queue_of(qp, SEND_QUEUE));
    count_doorbell(wr);
    while (wr && (cause = post_one_send(qp, wr)) == 0)
        wr = wr->next;
    posting_to = NULL;
    queues_leave();
    if (cause)
        *refused = wr;
    return cause;
}

/* To the queue pair, or else to the shared queue. */
static int post_one_receive(struct ibv_qp *qp, struct ibv_srq *srq, const struct ibv_recv_wr *wr)
{
    struct queue *queue = qp ? queue_of(qp, RECEIVE_QUEUE) : queue_of(srq, SHARED_QUEUE);
    check_limit("max_recv_sge", wr->num_sge, queue->sge_max);
    for (int i = 0; i < wr->num_sge; i++)
        check_local_key(&wr->sg_list[i], IBV_ACCESS_LOCAL_WRITE);
    int cause = fault_fires(qp ? "ibv_post_recv" : "ibv_post_srq_recv");
    if (cause)
        return cause;
    struct request *request = admit(queue, wr->wr_id, wr->num_sge ? wr->sg_list : NULL);
    struct ibv_recv_wr copy = *wr, *refused;
    copy.wr_id = (uintptr_t)request;
    copy.next = NULL;
    cause = qp ? nic_of(qp->context)->provider.post_recv(qp, &copy, &refused)
               : nic_of(srq->context)->provider.post_srq_recv(srq, &copy, &refused);
    if (cause)
        retire(request);
    return cause;
}

static int post_receives(struct ibv_qp *qp, struct ibv_srq *srq, struct ibv_recv_wr *wr,
                         struct ibv_recv_wr **refused)
{
    int cause = 0;
    queues_enter();
    while (wr && (cause = post_one_receive(qp, srq, wr)) == 0)
        wr = wr->next;
    queues_leave();
    if (cause)
        *refused = wr;
    return cause;
}

int checked_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    return post_receives(qp, NULL, wr, refused);
}

int checked_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    return post_receives(NULL, srq, wr, refused);
}

/* The key may have gone while the request was on its way. The error alone proves nothing, as the
 * kernel may take a killed process's keys before its queue pairs. */
static void check_lost_key(const struct queue *sends, const struct request *request)
{
    const struct record *far_end = table_find(sends->far_name);
    const struct record *key =
        far_end ? table_find(remote_key_name(far_end->owner, request->rkey)) : NULL;
    if (key && !key->is_alive && far_end->is_alive)
        violation("remote key %#x deregistered under an unfinished request", request->rkey);
}

static void strike_number(struct queue *sends, void *number)
{
    if (((const struct ibv_qp *)sends->object)->qp_num == *(uint32_t *)number)
        *(uint32_t *)number = 0;
}

static bool is_destroyed(uint32_t qp_number)
{
    queues_visit_sends(strike_number, &qp_number);
    return qp_number != 0;
}

/* False if the program is not to see the completion. */
static bool account_completion(struct ibv_wc *wc)
{
    struct request *request = (struct request *)(uintptr_t)wc->wr_id;
    struct queue *queue = request->queue;
    if (!queue->object)
        return false;
    if (request == &queue->extra) { /* it has failed, and the program's next one says why */
        if (!queue->injected)
            queue->injected = wc->status;
        return false;
    }
    wc->wr_id = request->id;
    if (wc->status == IBV_WC_REM_ACCESS_ERR)
        check_lost_key(queue, request);
    if (queue->kind != SEND_QUEUE) {
        queue->oldest = (uint32_t)(request - queue->requests + 1) % queue->depth;
        retire(request);
        return queue->kind != SHARED_QUEUE || !is_destroyed(wc->qp_num);
    }
    count_completion(request);
    while (request->is_pending) {
        retire(&queue->requests[queue->oldest]);
        queue->oldest = (queue->oldest + 1) % queue->depth;
    }
    if (wc->status != IBV_WC_SUCCESS && queue->far_name)
        queue_halt(queue);
    if (wc->status != IBV_WC_SUCCESS && queue->injected) {
        wc->status = queue->injected;
        wc->vendor_err = CHECKER_VENDOR_ERROR;
        queue->injected = IBV_WC_SUCCESS;
    }
    return true;
}

static void end_deferral_for(struct queue *sends, void *cq)
{
    if (sends->completions->object == cq)
        reorder_end_deferral(sends);
}

int checked_poll_cq(struct ibv_cq *cq, int wanted, struct ibv_wc *completions)
{
    const struct nic *nic = nic_of(cq->context);
    int count = 0, polled = 0;
    queues_enter();
    check_completion_room(queue_of(cq, COMPLETION_QUEUE)); /* a shared queue may have grown */
    queues_visit_sends(end_deferral_for, cq);
    while (count < wanted && (polled = nic->provider.poll_cq(cq, 1, &completions[count])) == 1)
        count += account_completion(&completions[count]);
    queues_leave();
    return count ? count : (polled < 0 ? polled : 0);
}
