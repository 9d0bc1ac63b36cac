#include "transports/verbs/rma/notifier.h"

#include <errno.h>

#include "common/clock.h"
#include "lib/util/spinlock.h"
#include "transports/common/poll_owner.h"

enum {
    RECEIVES_WANTED = 4095, /* providers add one and round up to a power of two */
    POLL_BATCH = 16,
    /* The lock's holder may be in a signal handler that waits for the progress thread. */
    PROGRESS_THREAD_NAPS = 2000,
};

static struct {
    _Alignas(CACHE_LINE) struct spinlock spinlock;
    struct ibv_cq *cq; /* as large as the receive queue, so it cannot overflow */
    struct ibv_srq *srq;
    struct ibv_mr *messages;
    size_t depth;
    struct poll_owner poll_owner;
    /* A bit for each alias. One that is freed stays taken until the completion queue has been
     * drained, or a late notification would reach the segment that gets the alias next. */
    _Atomic unsigned taken_aliases, freed_aliases;
    struct segment_name aliased[ALIASES];
} notifier;

uint32_t notifier_take_alias(const struct region *region)
{
    const struct descriptor *descriptor = &region->descriptor;
    /* The library's own segments come and go too often to be worth one. */
    if (!notifier.srq || descriptor->id >= verbs_nic.host->config->segment_max)
        return 0;
    for (uint32_t alias = 1; alias < ALIASES; alias++) {
        if (!(atomic_fetch_or(&notifier.taken_aliases, 1U << alias) & 1U << alias)) {
            notifier.aliased[alias] = (struct segment_name){descriptor->generation, descriptor->id};
            return alias;
        }
    }
    return 0;
}

void notifier_free_alias(uint32_t alias)
{
    if (alias)
        notifier.freed_aliases |= 1U << alias;
}

/* Posts the receives that the completions name. */
static bool post_receives(const struct ibv_wc *completions, int count)
{
    struct ibv_sge sges[POLL_BATCH];
    struct ibv_recv_wr chain[POLL_BATCH], *refused;
    for (int i = 0; i < count; i++) {
        uint64_t index = completions[i].wr_id;
        sges[i] =
            (struct ibv_sge){(uintptr_t)((struct notify_message *)notifier.messages->addr + index),
                             sizeof(struct notify_message), notifier.messages->lkey};
        chain[i] = (struct ibv_recv_wr){.wr_id = index,
                                        .next = i + 1 < count ? &chain[i + 1] : NULL,
                                        .sg_list = &sges[i],
                                        .num_sge = 1};
    }
    int cause = ibv_post_srq_recv(notifier.srq, chain, &refused);
    if (cause) {
        errno = cause;
        nic_log_failure("post a receive");
    }
    return !cause;
}

static bool read_message(const struct ibv_wc *wc, struct notify_message *message)
{
    if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        *message = immediate_unpack(wc->imm_data);
        message->segment = notifier.aliased[wc->imm_data >> 2 * IMMEDIATE_FIELD_BITS];
        return true;
    }
    *message = ((const struct notify_message *)notifier.messages->addr)[wc->wr_id];
    return wc->byte_len == sizeof *message;
}

/* A failed receive needs no report: its sender's request fails too. */
static void handle_message(const struct ibv_wc *wc)
{
    const struct transport_host *host = verbs_nic.host;
    struct notify_message message;
    if (wc->status != IBV_WC_SUCCESS || !read_message(wc, &message) ||
        message.id >= host->config->notification_num)
        return;
    struct region *region =
        host->find_region((gaspi_segment_id_t)message.segment.id, message.segment.generation);
    if (region)
        notification_update(region->notifications, message.id, message.value,
                            message.segment.id & NOTIFY_ADDS);
}

/* Handles at least what had arrived. False if more may be left: a flood must not hold the
 * thread. */
static bool poll_all(void)
{
    for (size_t taken = 0; taken < notifier.depth; taken += POLL_BATCH) {
        struct ibv_wc completions[POLL_BATCH];
        int count = ibv_poll_cq(notifier.cq, POLL_BATCH, completions);
        for (int i = 0; i < count; i++)
            handle_message(&completions[i]);
        if (count > 0)
            post_receives(completions, count);
        if (count < POLL_BATCH)
            return true;
    }
    return false;
}

static void serve(struct progress_task *task)
{
    /* A caller that holds the lock is polling, so there is no point in waiting for it. */
    if (!spinlock_lock(&notifier.spinlock, 0)) {
        progress_schedule(task, MILLISECOND);
        return;
    }
    nic_arm_unless_polled(&notifier.poll_owner, notifier.cq);
    bool is_empty = poll_all();
    spinlock_unlock(&notifier.spinlock);
    if (!is_empty)
        progress_request(task);
}

void notifier_poll(void)
{
    if (!notifier.srq)
        return;
    spinlock_lock(&notifier.spinlock, SIZE_MAX);
    poll_owner_note_poll(&notifier.poll_owner);
    poll_all();
    spinlock_unlock(&notifier.spinlock);
}

void notifier_release(void)
{
    poll_owner_release(&notifier.poll_owner);
}

bool notifier_drain(void)
{
    if (!notifier.srq)
        return true;
    if (!spinlock_lock(&notifier.spinlock, PROGRESS_THREAD_NAPS))
        return false;
    unsigned freed = notifier.freed_aliases;
    poll_all();
    if (freed) {
        notifier.freed_aliases &= ~freed;
        notifier.taken_aliases &= ~freed;
    }
    spinlock_unlock(&notifier.spinlock);
    return true;
}

bool notifier_try_synchronize(void)
{
    if (!spinlock_lock(&notifier.spinlock, 0))
        return false;
    spinlock_unlock(&notifier.spinlock);
    return true;
}

void notifier_attach(struct queue_pair_shape *shape)
{
    if (notifier.srq) {
        shape->srq = notifier.srq;
        shape->cq = notifier.cq;
    }
}

void notifier_detach(struct ibv_qp **qp)
{
    if (!*qp)
        return;
    /* Some providers remove a destroyed queue pair's completions. */
    queue_pair_halt(*qp);
    if (notifier_drain())
        queue_pair_destroy(qp);
}

bool notifier_open(void)
{
    const struct ibv_device_attr *limits = &verbs_nic.limits;
    notifier.poll_owner = (struct poll_owner){.task.run = serve};
    notifier.taken_aliases = notifier.freed_aliases = 0;
    notifier.depth =
        smaller(RECEIVES_WANTED, smaller((size_t)limits->max_srq_wr, (size_t)limits->max_cqe));
    /* The control queue pairs have the first shared receive queue. */
    if (limits->max_srq > 1 && notifier.depth) {
        struct ibv_srq_init_attr init = {
            .attr = {.max_wr = (uint32_t)notifier.depth, .max_sge = 1}};
        notifier.srq = ibverbs.create_srq(verbs_nic.pd, &init);
    }
    if (!notifier.srq)
        return true;
    notifier.cq = nic_create_cq(notifier.depth, &notifier.poll_owner.task);
    if (notifier.cq)
        notifier.messages = nic_allocate(notifier.depth * sizeof(struct notify_message), 0);
    if (!notifier.messages)
        return false;
    for (size_t index = 0; index < notifier.depth; index++)
        if (!post_receives(&(struct ibv_wc){.wr_id = index}, 1))
            return false;
    verbs_nic.address.receives_notifications = true;
    return nic_arm_cq(notifier.cq);
}

void notifier_close(void)
{
    if (notifier.srq)
        ibverbs.destroy_srq(notifier.srq);
    nic_destroy_cq(notifier.cq);
    nic_free(notifier.messages);
    notifier.srq = NULL;
    notifier.cq = NULL;
    notifier.messages = NULL;
}
