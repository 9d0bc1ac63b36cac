#include "transports/verbs/rma/lane.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/cancel.h"
#include "transports/verbs/rma/registration.h"
#include "transports/verbs/rma/send_queue.h"

enum {
    CQ_WANTED = 4095, /* providers add one and round up to a power of two */
    /* mlx5 adds 196 bytes to each entry, and rounds the send queue up to a power of two. */
    LINK_INLINE_MAX = 60,
    PROGRESS_THREAD_NAPS = 100,
};

struct verbs_lane *_Atomic verbs_lanes[LANE_COUNT];

void verbs_lane_lock(struct verbs_lane *lane)
{
    spinlock_lock(&lane->spinlock, SIZE_MAX);
}

struct verbs_link *verbs_lane_lock_link(size_t queue, gaspi_rank_t rank)
{
    struct verbs_lane *lane = verbs_lanes[queue];
    if (!lane)
        return NULL;
    verbs_lane_lock(lane);
    struct verbs_link *link = lane->links[rank];
    if (!link)
        verbs_lane_unlock(lane);
    return link;
}

static void visit_active(struct verbs_lane *lane)
{
    lane->needs_visit = lane->needs_progress_thread = false;
    bool is_flushed = true;
    for (struct verbs_link **next = &lane->active; *next;) {
        struct verbs_link *link = *next;
        send_queue_advance(link);
        send_queue_release_trackers(link, link->retired, GASPI_SUCCESS);
        if (link->flush_backlog || link->retired < link->flush_mark)
            is_flushed = false;
        if (send_queue_is_idle(link)) {
            send_queue_revoke_budget(link);
            send_queue_learn_burst(link);
            link->is_active = false;
            *next = link->next_active;
        } else {
            next = &link->next_active;
        }
    }
    if (is_flushed)
        completion_release_if_held(&lane->flush);
    if (is_flushed && lane->has_sleeper) {
        lane->has_sleeper = false;
        futex_event_signal(lane->lane.wakeup);
    }
    if (!lane->active && lane->is_busy) {
        lane->is_busy = false;
        lane_set_idle(&lane->lane);
    }
}

void verbs_lane_progress(struct verbs_lane *lane)
{
    for (;;) {
        send_queues_poll(lane);
        if (lane->needs_visit) {
            int cancel_state = cancel_disable(); /* a doorbell may be a write(2) */
            visit_active(lane);
            cancel_restore(cancel_state);
        }
        bool awaits_reads = lane->reader_count && !lane->poll_owner.is_left_to_callers;
        if (!(lane->needs_progress_thread || awaits_reads || lane->has_sleeper) || lane->is_armed)
            return;
        /* The loop polls once more, since what completed before the arming raises no event. */
        lane->is_armed = true;
        int cancel_state = cancel_disable();
        if (ibv_req_notify_cq(lane->cq, 0) != 0)
            progress_schedule(&lane->poll_owner.task, MILLISECOND);
        cancel_restore(cancel_state);
    }
}

void verbs_lane_progress_and_unlock(struct verbs_lane *lane)
{
    bool was_flushing = lane->flush != NULL;
    lane->needs_visit = true;
    verbs_lane_progress(lane);
    bool has_finished = was_flushing && !lane->flush;
    verbs_lane_unlock(lane);
    if (has_finished)
        futex_event_signal(lane->lane.wakeup);
}

static void serve(struct progress_task *task)
{
    struct verbs_lane *lane = CONTAINER_OF(task, struct verbs_lane, poll_owner.task);
    /* The lock's holder may be in a signal handler that waits for this thread. */
    if (!spinlock_lock(&lane->spinlock, PROGRESS_THREAD_NAPS)) {
        progress_schedule(task, MILLISECOND);
        return;
    }
    lane->is_armed = false;
    poll_owner_defer(&lane->poll_owner);
    verbs_lane_progress_and_unlock(lane);
}

void verbs_lanes_poll_reads(void)
{
    for (unsigned left = verbs_reading_lanes; left; left &= left - 1) {
        struct verbs_lane *lane = verbs_lanes[__builtin_ctz(left)];
        if (!verbs_lane_try_lock(lane))
            continue;
        poll_owner_note_poll(&lane->poll_owner);
        send_queues_poll(lane);
        if (lane->needs_visit)
            verbs_lane_progress_and_unlock(lane);
        else
            verbs_lane_unlock(lane);
    }
}

/* Arms the completion queue for a pending flush. */
static void note_sleeper(struct verbs_lane *lane)
{
    if (!(*lane->lane.busy_lanes & lane->lane.bit) || !spinlock_lock(&lane->spinlock, 0))
        return;
    lane->has_sleeper = lane->flush != NULL;
    if (lane->has_sleeper)
        verbs_lane_progress(lane);
    verbs_lane_unlock(lane);
}

void verbs_lanes_release(void)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++)
        if (verbs_lanes[queue])
            note_sleeper(verbs_lanes[queue]);
    for (unsigned left = verbs_reading_lanes; left; left &= left - 1)
        poll_owner_release(&verbs_lanes[__builtin_ctz(left)]->poll_owner);
}

void verbs_lanes_tick(void)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_lane *lane = verbs_lanes[queue];
        if (!lane || !spinlock_lock(&lane->spinlock, PROGRESS_THREAD_NAPS))
            continue;
        send_queues_poll(lane);
        for (struct verbs_link *link = lane->active; link; link = link->next_active)
            send_queue_probe(link);
        if (!lane->active)
            send_queue_trim_spare(lane, SPARE_OPERATIONS);
        verbs_lane_progress_and_unlock(lane);
    }
}

void verbs_lane_flush(struct verbs_lane *lane, struct completion *completion)
{
    verbs_lane_lock(lane);
    completion_hold_once(&lane->flush, completion);
    for (struct verbs_link *link = lane->active; link; link = link->next_active) {
        send_queue_revoke_budget(link);
        link->flush_backlog = link->backlog_length;
        if (!link->flush_backlog)
            link->flush_mark = send_queue_mark_placed(link);
    }
    lane->needs_visit = true;
    verbs_lane_progress(lane);
    verbs_lane_unlock(lane);
}

static bool lane_needs_region(struct verbs_lane *lane, const struct region *region)
{
    if (!spinlock_lock(&lane->spinlock, 0))
        return true;
    send_queues_poll(lane);
    bool is_needed = false;
    for (struct verbs_link *link = lane->active; link; link = link->next_active)
        is_needed |= send_queue_mark_region(link, region);
    verbs_lane_progress_and_unlock(lane);
    return is_needed;
}

bool verbs_lanes_need_region(const struct region *region)
{
    /* The backlogs are checked first, as operations move from there to the send queues. */
    bool is_needed = registration_of(region, verbs_nic.host->index)->backlog != 0;
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_lane *lane = verbs_lanes[queue];
        is_needed |= lane && lane_needs_region(lane, region);
    }
    return is_needed;
}

/* Where the provider has thread domains, the lane's queue pairs get a doorbell of their own and
 * take no lock. The lane's lock already keeps their users apart. */
static void choose_domain(struct verbs_lane *lane)
{
    struct ibv_context *context = verbs_nic.port.context;
    lane->thread_domain = ibv_alloc_td(context, &(struct ibv_td_init_attr){0});
    struct ibv_parent_domain_init_attr init = {.pd = verbs_nic.pd, .td = lane->thread_domain};
    if (lane->thread_domain)
        lane->pd = ibv_alloc_parent_domain(context, &init);
    if (!lane->pd)
        lane->pd = verbs_nic.pd;
}

static void prepare(struct work_request *work, enum ibv_wr_opcode opcode)
{
    work->prepared_flags = opcode == IBV_WR_RDMA_READ ? 0 : IBV_SEND_INLINE;
    wr_build(&work->wr, opcode, work->prepared_flags, 0, &work->sge);
}

static void prepare_notification(struct work_request *chained, struct work_request *notify,
                                 enum ibv_wr_opcode opcode, const void *bytes, uint32_t size)
{
    prepare(chained, IBV_WR_RDMA_WRITE);
    chained->wr.next = &notify->wr;
    prepare(notify, opcode);
    notify->sge = (struct ibv_sge){.addr = (uintptr_t)bytes, .length = size};
}

static size_t lane_size(void)
{
    return sizeof(struct verbs_lane) + verbs_nic.host->rank_count * sizeof(struct verbs_link *);
}

static void free_operations(struct list *list)
{
    while (list->first) {
        struct operation *operation = operation_of(list_take(list));
        if (operation->key)
            key_release(operation->key);
        free(operation->command);
        free(operation);
    }
}

static void destroy(struct verbs_lane *lane)
{
    VERBS_PEERS_FOR_EACH (peer) {
        struct verbs_link *link = lane->links[peer->entry.rank];
        if (!link)
            continue;
        queue_pair_destroy(&link->qp);
        nic_free(link->messages);
        free_operations(&link->backlog);
        free_operations(&link->readers);
        send_queue_release_trackers(link, UINT64_MAX, GASPI_ERR_NOINIT);
        free(link);
    }
    send_queue_trim_spare(lane, 0);
    nic_destroy_cq(lane->cq);
    if (lane->pd && lane->pd != verbs_nic.pd)
        ibverbs.dealloc_pd(lane->pd);
    if (lane->thread_domain)
        ibv_dealloc_td(lane->thread_domain);
    munmap(lane, lane_size());
}

struct lane *verbs_lane_open(const struct lane *initial)
{
    const struct ibv_device_attr *limits = &verbs_nic.limits;
    /* Mapped, so that the table of links takes memory only where it is used. */
    struct verbs_lane *lane =
        mmap(NULL, lane_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (lane == MAP_FAILED)
        return NULL;
    lane->lane = *initial;
    lane->inline_max = smaller(verbs_nic.inline_max, LINK_INLINE_MAX);
    lane->message_max = verbs_nic.port.attributes.max_msg_sz;
    lane->poll_owner.task.run = serve;
    /* One entry of each queue is kept for WR_IS_LAST. */
    size_t entries = smaller(LINK_DEPTH_MAX, (size_t)limits->max_qp_wr) - 1;
    lane->probe_room = (entries + 9) / 16;
    lane->run_max = entries / 2;
    lane->depth = entries - lane->probe_room;
    lane->capacity = lane->room = smaller(CQ_WANTED, (size_t)limits->max_cqe) - 1;

    prepare(&lane->write, IBV_WR_RDMA_WRITE);
    prepare(&lane->read, IBV_WR_RDMA_READ);
    prepare(&lane->immediate, IBV_WR_RDMA_WRITE_WITH_IMM);
    prepare_notification(&lane->chained, &lane->notify, IBV_WR_SEND, &lane->notify.message,
                         sizeof(struct notify_message));
    prepare_notification(&lane->trusted_chained, &lane->trusted_notify, IBV_WR_RDMA_WRITE,
                         &lane->notify.message.value, sizeof(gaspi_notification_t));
    lane->read.wr.wr_id = WR_IS_READ;

    if (send_queue_reserve(lane, SPARE_OPERATIONS))
        lane->cq = nic_create_cq(lane->capacity + 1, &lane->poll_owner.task);
    if (!lane->cq) {
        destroy(lane);
        return NULL;
    }
    choose_domain(lane);
    /* Under `lock`, so that whoever voids a key or loses a peer either sees this lane, or is seen
     * by the lane's first post. */
    pthread_mutex_lock(&verbs_peers.lock);
    verbs_lanes[initial->queue] = lane;
    pthread_mutex_unlock(&verbs_peers.lock);
    return &lane->lane;
}

void verbs_lanes_close(void)
{
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        struct verbs_lane *lane = atomic_exchange(&verbs_lanes[queue], NULL);
        if (lane)
            destroy(lane);
    }
    verbs_reading_lanes = 0;
}
