/* Creating, connecting and destroying queues. */
#include "tests/transports/checker/queues.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/transports/checker/fabric.h"
#include "tests/transports/checker/reorder.h"

pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue *queues;
static int queue_pair_count;
_Thread_local const struct ibv_qp *volatile posting_to;
static _Thread_local volatile bool has_entered;

void queues_enter(void)
{
    has_entered = true;
    pthread_mutex_lock(&queues_lock);
}

void queues_leave(void)
{
    pthread_mutex_unlock(&queues_lock);
    has_entered = false;
}

struct queue *queue_of(const void *object, enum queue_kind kind)
{
    for (struct queue *queue = queues; queue; queue = queue->next)
        if (queue->object == object && queue->kind == kind)
            return queue;
    violation("queue used after its destruction");
}

static struct queue *add(const void *object, enum queue_kind kind, uint32_t depth, uint32_t sge_max)
{
    size_t count = kind == COMPLETION_QUEUE ? 0 : depth;
    struct queue *queue = allocate(sizeof *queue + count * sizeof(struct request));
    *queue = (struct queue){
        .next = queues, .object = object, .kind = kind, .depth = depth, .sge_max = sge_max};
    queues = queue;
    return queue;
}

/* Frees a queue, and the destroyed ones whose completions it may still have held. */
static void discard(struct queue *gone)
{
    for (struct queue **link = &queues; *link;) {
        struct queue *queue = *link;
        if (queue->shared == gone)
            queue->shared = NULL;
        if (queue == gone || queue->completions == gone)
            *link = queue->next;
        else
            link = &queue->next;
        if (queue->completions == gone)
            free(queue);
    }
    free(gone);
}

void queue_halt(struct queue *sends)
{
    sends->state = IBV_QPS_ERR;
    if (sends->own_end)
        sends->own_end->is_alive = false;
}

void queues_visit_sends(void (*visit)(struct queue *sends, void *context), void *context)
{
    for (struct queue *queue = queues; queue; queue = queue->next)
        if (queue->kind == SEND_QUEUE && queue->object)
            visit(queue, context);
}

bool queues_use_key(const struct ibv_mr *mr)
{
    for (const struct queue *queue = queues; queue; queue = queue->next) {
        if (queue->kind == COMPLETION_QUEUE || !queue->object || queue->state == IBV_QPS_ERR)
            continue;
        for (uint32_t i = 0; i < queue->depth; i++) {
            const struct request *request = &queue->requests[i];
            if (request->is_pending && request->has_lkey && request->lkey == mr->lkey)
                return true;
        }
    }
    return false;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *owner,
                             struct ibv_comp_channel *channel, int vector)
{
    check_limit("max_cqe", size, nic_of(context)->limits.max_cqe);
    int real_size = reorder_is_on() ? 2 * (size + PARTS_MAX) : size;
    struct ibv_cq *cq = fault_fires(__func__)
                            ? NULL
                            : REAL(ibv_create_cq)(context, real_size, owner, channel, vector);
    if (!cq)
        return NULL;
    cq->cqe = size;
    queues_enter();
    add(cq, COMPLETION_QUEUE, (uint32_t)size, 0);
    queues_leave();
    return cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    queues_enter();
    struct queue *completions = queue_of(cq, COMPLETION_QUEUE);
    for (const struct queue *queue = queues; queue; queue = queue->next)
        if (queue->completions == completions && queue->object)
            violation("completion queue destroyed while in use");
    discard(completions);
    queues_leave();
    return REAL(ibv_destroy_cq)(cq);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *wanted)
{
    const struct ibv_device_attr *limits = &nic_of(pd->context)->limits;
    struct ibv_srq_attr size = wanted->attr;
    check_limit("max_srq", 1, limits->max_srq);
    check_limit("max_srq_wr", size.max_wr, limits->max_srq_wr);
    check_limit("max_srq_sge", size.max_sge, limits->max_srq_sge);
    struct ibv_srq *srq =
        fault_fires(__func__) ? NULL : REAL(ibv_create_srq)(real_domain(pd), wanted);
    if (!srq)
        return NULL;
    wanted->attr = size;
    queues_enter();
    add(srq, SHARED_QUEUE, size.max_wr, size.max_sge);
    queues_leave();
    return srq;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    queues_enter();
    discard(queue_of(srq, SHARED_QUEUE));
    queues_leave();
    return REAL(ibv_destroy_srq)(srq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
    const struct ibv_device_attr *limits = &nic_of(pd->context)->limits;
    struct ibv_qp_cap size = wanted->cap;
    check_limit("max_qp_wr", size.max_send_wr, limits->max_qp_wr);
    check_limit("max_qp_wr", size.max_recv_wr, limits->max_qp_wr);
    check_limit("max_sge", size.max_send_sge, limits->max_sge);
    check_limit("max_sge", size.max_recv_sge, limits->max_sge);
    /* No violation, as there is no other way to learn this limit. */
    if (size.max_inline_data > (uint32_t)option("max_inline_data", INT_MAX)) {
        errno = EINVAL;
        return NULL;
    }
    bool is_reordered = reorder_is_on() && wanted->qp_type == IBV_QPT_RC;
    if (is_reordered) {
        wanted->cap.max_send_wr = 2 * (size.max_send_wr + PARTS_MAX);
        wanted->cap.max_inline_data = PART_MAX;
    }
    struct ibv_qp *qp = fault_fires(__func__) ? NULL : REAL(ibv_create_qp)(real_domain(pd), wanted);
    wanted->cap = size;
    if (!qp)
        return NULL;

    queues_enter();
    check_limit("max_qp", ++queue_pair_count, limits->max_qp / option("ranks_per_card", 1));
    struct queue *sends = add(qp, SEND_QUEUE, size.max_send_wr, size.max_send_sge);
    sends->completions = queue_of(wanted->send_cq, COMPLETION_QUEUE);
    sends->inline_max = size.max_inline_data;
    sends->signals_all = wanted->sq_sig_all;
    sends->is_reordered = is_reordered;
    sends->extra.queue = sends;
    struct queue *receives =
        add(qp, RECEIVE_QUEUE, wanted->srq ? 0 : size.max_recv_wr, size.max_recv_sge);
    receives->completions = queue_of(wanted->recv_cq, COMPLETION_QUEUE);
    if (wanted->srq)
        receives->completions->shared = queue_of(wanted->srq, SHARED_QUEUE);
    queues_leave();
    return qp;
}

static void note_change(struct ibv_qp *qp, const struct ibv_qp_attr *change, int mask)
{
    struct queue *sends = queue_of(qp, SEND_QUEUE);
    if (mask & IBV_QP_PORT)
        sends->message_max = nic_message_max(qp->context, change->port_num);
    if (mask & IBV_QP_DEST_QPN) {
        sends->far_number = change->dest_qp_num;
        sends->own_end = table_add(receiver_name(qp->qp_num, sends->far_number, change->rq_psn));
        sends->own_end->owner = getpid();
        sends->own_end->reads_served = change->max_dest_rd_atomic;
        sends->own_end->is_alive = true;
    }
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC) {
        sends->reads = change->max_rd_atomic;
        sends->far_name = receiver_name(sends->far_number, qp->qp_num, change->sq_psn);
    }
    if (mask & IBV_QP_STATE)
        sends->state = change->qp_state;
    if (sends->state == IBV_QPS_ERR)
        queue_halt(sends);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *change, int mask)
{
    /* These two mean a signal handler. The hns provider would spin on the send queue's lock. */
    if (posting_to == qp)
        violation("a queue pair is modified inside a post to it");
    if (has_entered)
        return REAL(ibv_modify_qp)(qp, change, mask);
    const struct ibv_device_attr *limits = &nic_of(qp->context)->limits;
    if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
        check_limit("max_qp_init_rd_atom", change->max_rd_atomic, limits->max_qp_init_rd_atom);
    if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
        check_limit("max_qp_rd_atom", change->max_dest_rd_atomic, limits->max_qp_rd_atom);
    queues_enter();
    reorder_release_all(queue_of(qp, SEND_QUEUE));
    queues_leave();
    int cause = fault_fires(__func__);
    if (!cause)
        cause = fabric_modify_qp(qp, change, mask);
    if (cause)
        return cause;
    queues_enter();
    note_change(qp, change, mask);
    queues_leave();
    return 0;
}

static void retire_all(struct queue *queue)
{
    queue->completions->pending -= queue->pending;
    queue->object = NULL;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    queues_enter();
    struct queue *sends = queue_of(qp, SEND_QUEUE);
    reorder_release_all(sends);
    queue_halt(sends);
    queue_pair_count--;
    retire_all(sends);
    retire_all(queue_of(qp, RECEIVE_QUEUE));
    queues_leave();
    return REAL(ibv_destroy_qp)(qp);
}
