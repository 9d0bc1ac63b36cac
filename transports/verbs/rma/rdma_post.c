#include "transports/verbs/rma/rdma_post.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "lib/util/rcu.h"
#include "transports/verbs/rma/lane.h"
#include "transports/verbs/rma/send_queue.h"

/* The slow path, through the backlog. */

static void append_transfers(struct verbs_link *link, const struct request *request)
{
    bool is_read = request->opcode == OPCODE_READ;
    for (unsigned i = 0; i < request->count; i++) {
        const struct transfer *transfer = &request->transfers[i];
        bool is_flag = transfer->size <= WORD_MAX && !request->value;
        struct operation operation = {
            .kind = is_read ? OPERATION_READ : (is_flag ? OPERATION_WRITE_FLAG : OPERATION_WRITE),
            .key = key_of(transfer->remote),
            .local = transfer->local,
            .local_address = (uintptr_t)transfer->local->data + transfer->local_offset,
            .remote_offset = transfer->remote_offset,
            .size = transfer->size,
        };
        send_queue_append(link, &operation);
    }
    if (!request->value)
        return;
    enum operation_kind sets = is_read ? OPERATION_NOTIFY_READER : OPERATION_NOTIFY;
    enum operation_kind adds = is_read ? OPERATION_COUNT_READ : OPERATION_COUNT;
    struct operation operation = {
        .kind = request->adds ? adds : sets,
        .key = request->notified_remote ? key_of(request->notified_remote) : NULL,
        .local = request->notified_region,
        .size = sizeof request->value,
        .id = request->id,
        .value = request->value,
    };
    send_queue_append(link, &operation);
}

static struct verbs_link *link_to(struct verbs_lane *lane, struct verbs_peer *peer)
{
    struct verbs_link *link = lane->links[peer->entry.rank];
    if (link)
        return link;
    link = calloc(1, sizeof *link);
    if (link) {
        link->lane = lane;
        link->peer = peer;
        link->pending = PENDING_WRITES_NONE;
        lane->links[peer->entry.rank] = link;
    }
    return link;
}

static bool is_needless_marker(const struct verbs_lane *lane, const struct request *request)
{
    const struct verbs_link *link = lane->links[request->rank];
    return request_is_marker(request) &&
           (!link || (send_queue_is_idle(link) && !link->trackers.first));
}

static gaspi_return_t post_locked(struct verbs_lane *lane, const struct request *request)
{
    if (is_needless_marker(lane, request))
        return GASPI_SUCCESS;
    struct verbs_peer *peer = verbs_peer_find(request->rank); /* which attach has created */
    /* While a lost peer's link exists, the request joins it, so that it completes in order. */
    if (peer->state == PEER_LOST && !lane->links[peer->entry.rank]) {
        if (peer_entry_drop_request(&peer->entry, request_reads(request), NULL))
            *lane->lane.has_lost_request = true;
        return GASPI_SUCCESS;
    }
    struct verbs_link *link = link_to(lane, peer);
    struct command *command = NULL;
    if (!link || !send_queue_reserve(lane, request->count + 2) ||
        (request->opcode == OPCODE_COMMAND && !(command = command_keep(request->command))))
        return GASPI_ERR_MEMALLOC;
    if (link->state == LINK_CLOSED && !link->backlog.first)
        progress_request(&peer->task);
    send_queue_revoke_budget(link);
    send_queue_activate(link);
    if (command || request_is_marker(request))
        send_queue_append(
            link, &(struct operation){.kind = command ? OPERATION_COMMAND : OPERATION_MARKER,
                                      .command = command});
    else
        append_transfers(link, request);
    if (request->completion)
        send_queue_track(link, request->completion);
    send_queue_advance(link);
    if (link->granted == link->burst_end)
        send_queue_end_burst(link);
    if (link->state == LINK_READY && (!send_queue_is_open(link) || link->readers.first))
        verbs_lane_progress(lane);
    return GASPI_SUCCESS;
}

gaspi_return_t verbs_post_transfers(struct lane *base, const struct request *request)
{
    struct verbs_lane *lane = verbs_lane_of(base);
    int cancel_state = cancel_disable();
    verbs_lane_lock(lane);
    gaspi_return_t status = post_locked(lane, request);
    verbs_lane_unlock(lane);
    cancel_restore(cancel_state);
    return status;
}

/* The fast paths fill in prepared work requests. Each has three tiers. The first serves a request
 * within the link's budget that needs no other check. The second (`_checked`) renews the budget
 * with a signalled request, switches the link's region, and checks a write against the pending
 * ones. The third is the slow path, for whatever has to wait, be fenced or be split.
 * The first tier ends in a jump to the second, with the lane locked and the SGE and the
 * notification filled in, so that it saves no registers. */

/* For one of a key's limits. */
static ALWAYS_INLINE bool fits(const _Atomic size_t *limit, size_t size)
{
    /* Pairs with the stores in set_fast_limits of verbs.c, which follow those of the targets. */
    return size <= atomic_load_explicit(limit, memory_order_acquire);
}

/* Charges the budget even if the answer is no; `refund` follows then. */
static ALWAYS_INLINE bool charge(struct verbs_link *link, int count)
{
    if (UNLIKELY(!link))
        return false;
    link->budget -= count;
    return LIKELY(link->budget >= 0);
}

static ALWAYS_INLINE bool spend(struct verbs_link *link, int count, const _Atomic size_t *limit,
                                size_t size)
{
    return charge(link, count) && LIKELY(fits(limit, size));
}

/* False if the request must take the slow path. */
static ALWAYS_INLINE bool refund(struct verbs_link *link, int count,
                                 const struct remote_segment *remote, size_t size)
{
    if (!link)
        return false;
    link->budget += count;
    return fits(&key_of(remote)->fast_max, size) && (link->budget || send_queue_is_open(link));
}

static ALWAYS_INLINE bool take_room(struct verbs_link *link, int count)
{
    if (link->budget < count)
        return send_queue_renew_budget(link, (size_t)count);
    link->budget -= count;
    return true;
}

static ALWAYS_INLINE void fill_sge(struct work_request *work, const struct region *local,
                                   size_t local_offset, size_t size)
{
    work->sge.addr = (uintptr_t)local->data + local_offset;
    work->sge.length = (uint32_t)size;
    /* Keeps the compiler from joining two plain stores in a vector register, which costs more. */
    atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE size_t local_offset_of(const struct work_request *work,
                                            const struct region *local)
{
    return work->sge.addr - (uintptr_t)local->data;
}

/* For a write that is not inline; `ring_doorbell_checked` undoes it. */
static ALWAYS_INLINE void use_key(const struct verbs_link *link, struct work_request *work)
{
    work->wr.send_flags = 0;
    work->sge.lkey = link->lkey;
}

/* The first tier's part of a write of a word. False unless it continues the open run. */
static ALWAYS_INLINE bool join_word_run(struct verbs_link *link, struct work_request *work,
                                        const struct key *key, size_t *remote_offset, size_t size)
{
    /* The offset turns into the address and back in place, which saves a register. */
    *remote_offset += key->data.address;
    KEEP_IN_REGISTER(*remote_offset);
    if (UNLIKELY(*remote_offset < link->pending.word_end)) {
        atomic_signal_fence(memory_order_seq_cst);
        *remote_offset -= key->data.address;
        return false;
    }
    work->wr.wr.rdma.remote_addr = *remote_offset;
    work->wr.wr.rdma.rkey = (uint32_t)key->data.rkey;
    link->pending.word_end = *remote_offset + size;
    return true;
}

/* The same for a block. */
static ALWAYS_INLINE bool join_block_run(const struct verbs_lane *lane, struct verbs_link *link,
                                         struct work_request *work, const struct region *local,
                                         const struct key *key, size_t remote_offset, size_t size)
{
    uint64_t address = key->data.address + remote_offset;
    if (address < link->pending.block_end || (size > lane->inline_max && link->region != local))
        return false;
    link->pending.block_end = address + size;
    wr_aim(&work->wr, &key->data, remote_offset);
    if (size > lane->inline_max)
        use_key(link, work);
    return true;
}

/* The second tier's part of a write, which is the first of `count` work requests. */
static ALWAYS_INLINE bool start_run(struct verbs_link *link, int count, struct work_request *work,
                                    const struct region *local, const struct key *key,
                                    size_t remote_offset, size_t size)
{
    wr_aim(&work->wr, &key->data, remote_offset);
    if (!send_queue_admit_write(link, local, work->sge.addr, work->wr.wr.rdma.remote_addr, size,
                                work == &link->lane->write && size <= WORD_MAX) ||
        !take_room(link, count))
        return false;
    if (size > link->lane->inline_max) {
        send_queue_switch_region(link, local, (size_t)count);
        use_key(link, work);
    }
    return true;
}

static ALWAYS_INLINE void fill_message(struct verbs_lane *lane, gaspi_notification_id_t id,
                                       gaspi_notification_t value)
{
    lane->notify.message.id = id;
    /* As in fill_sge. */
    atomic_signal_fence(memory_order_seq_cst);
    lane->notify.message.value = value;
}

/* A notification that is written has to be fenced, unless the order is trusted. */
static ALWAYS_INLINE bool may_notify(const struct verbs_link *link, const struct key *key)
{
    return link->is_trusted || fits(&key->fast_notify_max, sizeof(struct notify_message));
}

/* Returns the work request that carries the notification which fill_message has stored. */
static ALWAYS_INLINE struct work_request *aim_notification(struct verbs_link *link,
                                                           const struct key *key)
{
    struct verbs_lane *lane = link->lane;
    if (link->is_trusted) {
        wr_aim(&lane->trusted_notify.wr, &key->notifications,
               lane->notify.message.id * sizeof(gaspi_notification_t));
        return &lane->trusted_notify;
    }
    link->has_unflushed = true;
    lane->notify.message.segment = key->segment;
    return &lane->notify;
}

/* Searches for the link, so that the fast paths need not keep it in a register. */
static COLD gaspi_return_t handle_refusal(struct verbs_lane *lane)
{
    for (struct verbs_link *link = lane->active; link; link = link->next_active)
        if (link->refused)
            send_queue_refuse(link);
    verbs_lane_unlock(lane);
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE void restore_flags(struct work_request *work)
{
    work->wr.send_flags = work->prepared_flags;
}

static COLD void leave_cancelled(struct verbs_lane *lane)
{
    struct work_request *works[] = {
        &lane->write,           &lane->read,           &lane->chained,  &lane->notify,
        &lane->trusted_chained, &lane->trusted_notify, &lane->immediate};
    for (size_t i = 0; i < COUNT_OF(works); i++)
        restore_flags(works[i]);
    verbs_lane_unlock(lane);
    rcu_read_unlock();
}

static ALWAYS_INLINE void unwind_post(struct verbs_lane *const *lane)
{
    if (*lane)
        leave_cancelled(*lane);
}

/* Some providers' doorbell is a write(2), which is a cancellation point. Disabling cancellation
 * would cost every post, while this cleanup, which needs -fexceptions, costs none. If the doorbell
 * has not rung, the link's next probe rings it. */
static ALWAYS_INLINE int post_prepared(struct verbs_lane *lane, struct verbs_link *link,
                                       struct work_request *first)
{
    struct verbs_lane *held __attribute__((cleanup(unwind_post))) = lane;
    int cause = ibv_post_send(link->qp, &first->wr, &link->refused);
    held = NULL; // NOLINT(clang-analyzer-deadcode.DeadStores)
    return cause;
}

static ALWAYS_INLINE gaspi_return_t ring_doorbell(struct verbs_lane *lane, struct verbs_link *link,
                                                  struct work_request *first)
{
    int cause = post_prepared(lane, link, first);
    /* Or the compiler works out the lock's address once, which costs an instruction. */
    KEEP_IN_REGISTER(lane);
    if (UNLIKELY(cause))
        return handle_refusal(lane);
    verbs_lane_unlock(lane);
    return GASPI_SUCCESS;
}

/* Signals the last request if it has renewed the budget, and leaves the flags as prepared. */
static NOINLINE gaspi_return_t ring_doorbell_checked(struct verbs_lane *lane,
                                                     struct work_request *first,
                                                     struct verbs_link *link,
                                                     struct work_request *last)
{
    if (link->signalled == send_queue_posted(link)) {
        last->wr.wr_id = (last->wr.wr_id & WR_IS_READ) | send_queue_wr_id(link, link->signalled);
        last->wr.send_flags |= IBV_SEND_SIGNALED;
    }
    if (post_prepared(lane, link, first) != 0)
        send_queue_refuse(link);
    restore_flags(first);
    restore_flags(last);
    if (link->signalled == link->burst_end)
        send_queue_end_burst(link);
    verbs_lane_unlock(lane);
    return GASPI_SUCCESS;
}

static NOINLINE gaspi_return_t write_checked(struct verbs_lane *lane, const struct region *local,
                                             struct verbs_link *link, struct remote_segment *remote,
                                             size_t remote_offset, size_t size)
{
    if (refund(link, 1, remote, size) &&
        start_run(link, 1, &lane->write, local, key_of(remote), remote_offset, size))
        return ring_doorbell_checked(lane, &lane->write, link, &lane->write);
    size_t local_offset = local_offset_of(&lane->write, local);
    verbs_lane_unlock(lane);
    return transport_post_write(&lane->lane, local, local_offset, remote, remote_offset, size);
}

static NOINLINE gaspi_return_t write_block(struct verbs_lane *lane, const struct region *local,
                                           struct verbs_link *link, struct remote_segment *remote,
                                           size_t remote_offset, size_t size)
{
    if (!join_block_run(lane, link, &lane->write, local, key_of(remote), remote_offset, size))
        return write_checked(lane, local, link, remote, remote_offset, size);
    return size <= lane->inline_max ? ring_doorbell(lane, link, &lane->write)
                                    : ring_doorbell_checked(lane, &lane->write, link, &lane->write);
}

gaspi_return_t verbs_write(struct lane *base, const struct region *local, size_t local_offset,
                           struct remote_segment *remote, size_t remote_offset, size_t size)
{
    struct verbs_lane *lane = verbs_lane_of(base);
    if (UNLIKELY(!verbs_lane_try_lock(lane)))
        return transport_post_write(base, local, local_offset, remote, remote_offset, size);
    fill_sge(&lane->write, local, local_offset, size);
    struct verbs_link *link = lane->links[remote->rank];
    const struct key *key = key_of(remote);
    if (!spend(link, 1, &key->fast_max, size))
        return write_checked(lane, local, link, remote, remote_offset, size);
    if (UNLIKELY(size > WORD_MAX))
        return write_block(lane, local, link, remote, remote_offset, size);
    if (!join_word_run(link, &lane->write, key, &remote_offset, size))
        return write_checked(lane, local, link, remote, remote_offset, size);
    return ring_doorbell(lane, link, &lane->write);
}

static NOINLINE gaspi_return_t read_checked(struct verbs_lane *lane, const struct region *local,
                                            struct verbs_link *link, struct remote_segment *remote,
                                            size_t remote_offset, size_t size)
{
    if (refund(link, 1, remote, size) && take_room(link, 1)) {
        send_queue_switch_region(link, local, 1);
        lane->read.sge.lkey = link->lkey;
        wr_aim(&lane->read.wr, &key_of(remote)->data, remote_offset);
        return ring_doorbell_checked(lane, &lane->read, link, &lane->read);
    }
    size_t local_offset = local_offset_of(&lane->read, local);
    verbs_lane_unlock(lane);
    return transport_post_read(&lane->lane, local, local_offset, remote, remote_offset, size);
}

gaspi_return_t verbs_read(struct lane *base, const struct region *local, size_t local_offset,
                          struct remote_segment *remote, size_t remote_offset, size_t size)
{
    struct verbs_lane *lane = verbs_lane_of(base);
    if (UNLIKELY(!verbs_lane_try_lock(lane)))
        return transport_post_read(base, local, local_offset, remote, remote_offset, size);
    fill_sge(&lane->read, local, local_offset, size);
    struct verbs_link *link = lane->links[remote->rank];
    const struct key *key = key_of(remote);
    if (!spend(link, 1, &key->fast_max, size) || UNLIKELY(link->region != local))
        return read_checked(lane, local, link, remote, remote_offset, size);
    lane->read.sge.lkey = link->lkey;
    wr_aim(&lane->read.wr, &key->data, remote_offset);
    return ring_doorbell(lane, link, &lane->read);
}

static NOINLINE gaspi_return_t notify_checked(struct verbs_lane *lane,
                                              struct remote_segment *remote,
                                              struct verbs_link *link)
{
    const struct key *key = key_of(remote);
    if (refund(link, 1, remote, sizeof(struct notify_message)) && may_notify(link, key) &&
        take_room(link, 1)) {
        struct work_request *work = aim_notification(link, key);
        return ring_doorbell_checked(lane, work, link, work);
    }
    struct notify_message message = lane->notify.message;
    verbs_lane_unlock(lane);
    return transport_post_notify(&lane->lane, remote, message.id, message.value);
}

gaspi_return_t verbs_notify(struct lane *base, struct remote_segment *remote,
                            gaspi_notification_id_t id, gaspi_notification_t value)
{
    struct verbs_lane *lane = verbs_lane_of(base);
    if (UNLIKELY(!verbs_lane_try_lock(lane)))
        return transport_post_notify(base, remote, id, value);
    fill_message(lane, id, value);
    struct verbs_link *link = lane->links[remote->rank];
    const struct key *key = key_of(remote);
    if (!spend(link, 1, &key->fast_notify_max, sizeof(struct notify_message)))
        return notify_checked(lane, remote, link);
    link->has_unflushed = true;
    lane->notify.message.segment = key->segment;
    return ring_doorbell(lane, link, &lane->notify);
}

static NOINLINE gaspi_return_t write_notify_checked(struct verbs_lane *lane,
                                                    const struct region *local,
                                                    struct verbs_link *link,
                                                    struct remote_segment *remote,
                                                    size_t remote_offset, size_t size)
{
    const struct key *key = key_of(remote);
    struct work_request *chained = &lane->chained;
    if (link && link->is_trusted) {
        lane->trusted_chained.sge = chained->sge;
        chained = &lane->trusted_chained;
    }
    if (refund(link, 2, remote, size) && may_notify(link, key) &&
        start_run(link, 2, chained, local, key, remote_offset, size))
        return ring_doorbell_checked(lane, chained, link, aim_notification(link, key));
    size_t local_offset = local_offset_of(chained, local);
    struct notify_message message = lane->notify.message;
    verbs_lane_unlock(lane);
    return transport_post_write_notify(&lane->lane, local, local_offset, remote, remote_offset,
                                       size, message.id, message.value);
}

static NOINLINE gaspi_return_t write_block_notify(struct verbs_lane *lane,
                                                  const struct region *local,
                                                  struct verbs_link *link,
                                                  struct remote_segment *remote,
                                                  size_t remote_offset, size_t size)
{
    if (!join_block_run(lane, link, &lane->chained, local, key_of(remote), remote_offset, size))
        return write_notify_checked(lane, local, link, remote, remote_offset, size);
    return size <= lane->inline_max
               ? ring_doorbell(lane, link, &lane->chained)
               : ring_doorbell_checked(lane, &lane->chained, link, &lane->notify);
}

static NOINLINE gaspi_return_t write_then_notify(struct verbs_lane *lane,
                                                 const struct region *local, size_t local_offset,
                                                 struct remote_segment *remote,
                                                 size_t remote_offset, size_t size,
                                                 gaspi_notification_id_t id,
                                                 gaspi_notification_t value)
{
    fill_sge(&lane->chained, local, local_offset, size);
    fill_message(lane, id, value);
    struct verbs_link *link = lane->links[remote->rank];
    const struct key *key = key_of(remote);
    if (!spend(link, 2, &key->fast_notify_max, size))
        return write_notify_checked(lane, local, link, remote, remote_offset, size);
    lane->notify.message.segment = key->segment;
    if (UNLIKELY(size > WORD_MAX))
        return write_block_notify(lane, local, link, remote, remote_offset, size);
    if (!join_word_run(link, &lane->chained, key, &remote_offset, size))
        return write_notify_checked(lane, local, link, remote, remote_offset, size);
    return ring_doorbell(lane, link, &lane->chained);
}

static NOINLINE gaspi_return_t write_immediate_checked(struct verbs_lane *lane,
                                                       const struct region *local,
                                                       struct verbs_link *link,
                                                       struct remote_segment *remote,
                                                       size_t remote_offset, size_t size)
{
    struct work_request *work = &lane->immediate;
    if (refund(link, 1, remote, size) &&
        start_run(link, 1, work, local, key_of(remote), remote_offset, size))
        return ring_doorbell_checked(lane, work, link, work);
    size_t local_offset = local_offset_of(work, local);
    struct notify_message message = immediate_unpack(work->wr.imm_data);
    verbs_lane_unlock(lane);
    return transport_post_write_notify(&lane->lane, local, local_offset, remote, remote_offset,
                                       size, message.id, message.value);
}

static NOINLINE gaspi_return_t write_block_immediate(struct verbs_lane *lane,
                                                     const struct region *local,
                                                     struct verbs_link *link,
                                                     struct remote_segment *remote,
                                                     size_t remote_offset, size_t size)
{
    struct work_request *work = &lane->immediate;
    if (!join_block_run(lane, link, work, local, key_of(remote), remote_offset, size))
        return write_immediate_checked(lane, local, link, remote, remote_offset, size);
    return size <= lane->inline_max ? ring_doorbell(lane, link, work)
                                    : ring_doorbell_checked(lane, work, link, work);
}

gaspi_return_t verbs_write_notify(struct lane *base, const struct region *local,
                                  size_t local_offset, struct remote_segment *remote,
                                  size_t remote_offset, size_t size, gaspi_notification_id_t id,
                                  gaspi_notification_t value)
{
    struct verbs_lane *lane = verbs_lane_of(base);
    if (UNLIKELY(!verbs_lane_try_lock(lane)))
        return transport_post_write_notify(base, local, local_offset, remote, remote_offset, size,
                                           id, value);
    const struct key *key = key_of(remote);
    if (UNLIKELY(!fits(&key->fast_immediate_max, size) || !immediate_holds(id, value)))
        return write_then_notify(lane, local, local_offset, remote, remote_offset, size, id, value);
    fill_sge(&lane->immediate, local, local_offset, size);
    lane->immediate.wr.imm_data = immediate_pack(key->alias, id, value);
    struct verbs_link *link = lane->links[remote->rank];
    if (!charge(link, 1))
        return write_immediate_checked(lane, local, link, remote, remote_offset, size);
    if (UNLIKELY(size > WORD_MAX))
        return write_block_immediate(lane, local, link, remote, remote_offset, size);
    if (!join_word_run(link, &lane->immediate, key, &remote_offset, size))
        return write_immediate_checked(lane, local, link, remote, remote_offset, size);
    return ring_doorbell(lane, link, &lane->immediate);
}
