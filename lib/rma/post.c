/* The posting calls. The frequent ones try a fast path, for a valid request by the owner of the
 * queue to a segment that is attached, and leave all else to posting.c. No post but an accumulate
 * ever waits, so the others look at their timeouts only to refuse those of a handler. */
#include "lib/rma/posting.h"
#include "lib/rma/queue.h"
#include "lib/rma/request/check.h"
#include "lib/rma/request/submit.h"
#include "lib/rma/send/send_lane.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

/* Enters an RCU section, and returns the remote segment unless the slow path is needed. */
static ALWAYS_INLINE struct remote_segment *begin_fast(gaspi_queue_id_t id, gaspi_rank_t rank,
                                                       gaspi_segment_id_t remote_id,
                                                       struct queue **queue)
{
    rcu_read_lock_fast();
    if (UNLIKELY(id >= QUEUE_MAX))
        return NULL;
    *queue = &queues[id];
    KEEP_IN_REGISTER(*queue);
    /* Relaxed: only this thread can have stored its id. */
    if (UNLIKELY(atomic_load_explicit(&(*queue)->owner, memory_order_relaxed) != this_thread.id ||
                 rank >= runtime.job.rank_count))
        return NULL;
    return remote_segment_find(remote_id, rank);
}

/* Nothing wraps here, since the size and each offset are known to be small before they are added.
 */
static ALWAYS_INLINE bool transfer_is_valid(const struct region *local, size_t local_offset,
                                            const struct remote_segment *remote,
                                            size_t remote_offset, size_t size)
{
    return LIKELY(
        size - 1 < config.transfer_size_max && (local_offset | remote_offset) <= PTRDIFF_MAX &&
        local_offset + size <= local->host_size && remote_offset + size <= remote->host_size);
}

static ALWAYS_INLINE bool notification_is_valid(gaspi_notification_id_t id,
                                                gaspi_notification_t value)
{
    return LIKELY(id < config.notification_num && value);
}

/* queue_take_entries for the owner, which is alone in changing `posted`. */
static ALWAYS_INLINE bool take_entry(struct queue *queue, gaspi_rank_t rank)
{
    /* Relaxed: rcu_read_unlock hands these on to the queue's next owner. */
    uint64_t posted = atomic_load_explicit(&queue->posted, memory_order_relaxed) + 1;
    if (UNLIKELY(posted > atomic_load_explicit(&queue->limit, memory_order_relaxed)))
        return false;
    atomic_store_explicit(&queue->posted, posted, memory_order_relaxed);
    atomic_store_explicit(&queue->last_post[rank], posted, memory_order_relaxed);
    return true;
}

static ALWAYS_INLINE struct lane *lane_to(struct queue *queue, unsigned transport_index)
{
    /* Pairs with the store in lane_of of queue.c. */
    return atomic_load_explicit(queue->lanes + transport_index, memory_order_acquire);
}

static ALWAYS_INLINE gaspi_return_t end_fast(struct queue *queue, gaspi_return_t status)
{
    if (UNLIKELY(status != GASPI_SUCCESS))
        status = queue_refund(queue, 1, status);
    rcu_read_unlock();
    return status;
}

/* For a parameter on the stack, which compilers would otherwise load ahead of the fast path. */
typedef const volatile gaspi_timeout_t slow_path_timeout;

/* These have their callers' parameters, so that a call of them compiles to a jump. */
static NOINLINE gaspi_return_t write_slow(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                                          gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                                          gaspi_offset_t remote_offset, gaspi_size_t size,
                                          gaspi_queue_id_t queue, gaspi_timeout_t timeout)
{
    rcu_read_unlock();
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(this_call.function);
    return posting_submit(GASPI_OP_WRITE, GASPI_TAG_NULL, local_id, local_offset, rank, remote_id,
                          remote_offset, size, 0, 0, queue);
}

static NOINLINE gaspi_return_t read_slow(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                                         gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                                         gaspi_offset_t remote_offset, gaspi_size_t size,
                                         gaspi_queue_id_t queue, gaspi_timeout_t timeout)
{
    rcu_read_unlock();
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(this_call.function);
    return posting_submit(GASPI_OP_READ, GASPI_TAG_NULL, local_id, local_offset, rank, remote_id,
                          remote_offset, size, 0, 0, queue);
}

static NOINLINE gaspi_return_t write_notify_slow(gaspi_segment_id_t local_id,
                                                 gaspi_offset_t local_offset, gaspi_rank_t rank,
                                                 gaspi_segment_id_t remote_id,
                                                 gaspi_offset_t remote_offset, gaspi_size_t size,
                                                 gaspi_notification_id_t id,
                                                 gaspi_notification_t value, gaspi_queue_id_t queue,
                                                 gaspi_timeout_t timeout)
{
    rcu_read_unlock();
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(this_call.function);
    return posting_submit(GASPI_OP_WRITE_NOTIFY, GASPI_TAG_NULL, local_id, local_offset, rank,
                          remote_id, remote_offset, size, id, value, queue);
}

/* With the ids looked up, a transfer's arguments fit the registers. These two turn them back into
 * ids for the slow path. */
static NOINLINE gaspi_return_t write_resolved_slow(const struct queue *queue,
                                                   const struct region *local, size_t local_offset,
                                                   const struct remote_segment *remote,
                                                   size_t remote_offset, size_t size)
{
    return write_slow(local->descriptor.id, local_offset, remote->rank, remote->descriptor.id,
                      remote_offset, size, (gaspi_queue_id_t)(queue - queues), GASPI_TEST);
}

static NOINLINE gaspi_return_t read_resolved_slow(const struct queue *queue,
                                                  const struct region *local, size_t local_offset,
                                                  const struct remote_segment *remote,
                                                  size_t remote_offset, size_t size)
{
    return read_slow(local->descriptor.id, local_offset, remote->rank, remote->descriptor.id,
                     remote_offset, size, (gaspi_queue_id_t)(queue - queues), GASPI_TEST);
}

/* A copy of a fast path for each call that takes it, since no register is left for its name. */
#define RESOLVED(name, body, function)                                                             \
    static NOINLINE gaspi_return_t name(struct queue *queue, const struct region *local,           \
                                        size_t local_offset, struct remote_segment *remote,        \
                                        size_t remote_offset, size_t size)                         \
    {                                                                                              \
        return body(function, queue, local, local_offset, remote, remote_offset, size);            \
    }

static ALWAYS_INLINE gaspi_return_t write_as(const char *function, struct queue *queue,
                                             const struct region *local, size_t local_offset,
                                             struct remote_segment *remote, size_t remote_offset,
                                             size_t size)
{
    if (transfer_is_valid(local, local_offset, remote, remote_offset, size)) {
        unsigned index = remote->transport_index;
        struct lane *lane;
        if (remote->data && queue_is_idle(queue, index) && !transfer_is_large(size)) {
            if (take_entry(queue, remote->rank)) {
                copy_bytes(remote->data + remote_offset, local->data + local_offset, size);
                return end_fast(queue, GASPI_SUCCESS);
            }
        } else if ((lane = lane_to(queue, index)) && take_entry(queue, remote->rank)) {
            return end_fast(queue, remote->transport->write(lane, local, local_offset, remote,
                                                            remote_offset, size));
        }
    }
    NOTE_CALL_OF(function);
    return write_resolved_slow(queue, local, local_offset, remote, remote_offset, size);
}

RESOLVED(write_resolved, write_as, "gaspi_write")
RESOLVED(post_write_resolved, write_as, "gaspix_post")

#pragma weak gaspi_write = pgaspi_write
gaspi_return_t pgaspi_write(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                            gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                            gaspi_offset_t remote_offset, gaspi_size_t size,
                            gaspi_queue_id_t queue_id, slow_path_timeout timeout)
{
    struct queue *queue;
    struct remote_segment *remote = begin_fast(queue_id, rank, remote_id, &queue);
    const struct region *local;
    if (LIKELY(remote && (local = region_find(local_id))))
        return write_resolved(queue, local, local_offset, remote, remote_offset, size);
    NOTE_CALL();
    return write_slow(local_id, local_offset, rank, remote_id, remote_offset, size, queue_id,
                      timeout);
}

static ALWAYS_INLINE gaspi_return_t read_as(const char *function, struct queue *queue,
                                            const struct region *local, size_t local_offset,
                                            struct remote_segment *remote, size_t remote_offset,
                                            size_t size)
{
    if (transfer_is_valid(local, local_offset, remote, remote_offset, size)) {
        unsigned index = remote->transport_index;
        struct lane *lane;
        if (remote->data && queue_is_idle(queue, index)) {
            if (take_entry(queue, remote->rank)) {
                copy_bytes(local->data + local_offset, remote->data + remote_offset, size);
                return end_fast(queue, GASPI_SUCCESS);
            }
        } else if ((lane = lane_to(queue, index)) && take_entry(queue, remote->rank)) {
            return end_fast(queue, remote->transport->read(lane, local, local_offset, remote,
                                                           remote_offset, size));
        }
    }
    NOTE_CALL_OF(function);
    return read_resolved_slow(queue, local, local_offset, remote, remote_offset, size);
}

RESOLVED(read_resolved, read_as, "gaspi_read")
RESOLVED(post_read_resolved, read_as, "gaspix_post")

#pragma weak gaspi_read = pgaspi_read
gaspi_return_t pgaspi_read(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                           gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                           gaspi_offset_t remote_offset, gaspi_size_t size,
                           gaspi_queue_id_t queue_id, slow_path_timeout timeout)
{
    struct queue *queue;
    struct remote_segment *remote = begin_fast(queue_id, rank, remote_id, &queue);
    const struct region *local;
    if (LIKELY(remote && (local = region_find(local_id))))
        return read_resolved(queue, local, local_offset, remote, remote_offset, size);
    NOTE_CALL();
    return read_slow(local_id, local_offset, rank, remote_id, remote_offset, size, queue_id,
                     timeout);
}

#pragma weak gaspi_notify = pgaspi_notify
gaspi_return_t pgaspi_notify(gaspi_segment_id_t remote_id, gaspi_rank_t rank,
                             gaspi_notification_id_t id, gaspi_notification_t value,
                             gaspi_queue_id_t queue_id, gaspi_timeout_t timeout)
{
    struct queue *queue;
    struct remote_segment *remote = begin_fast(queue_id, rank, remote_id, &queue);
    if (LIKELY(remote) && notification_is_valid(id, value)) {
        struct lane *lane;
        if (remote->notifications && queue_is_idle(queue, remote->transport_index)) {
            if (take_entry(queue, remote->rank)) {
                notification_set(remote->notifications, id, value);
                return end_fast(queue, GASPI_SUCCESS);
            }
        } else if ((lane = lane_to(queue, remote->transport_index)) &&
                   take_entry(queue, remote->rank)) {
            return end_fast(queue, remote->transport->notify(lane, remote, id, value));
        }
    }
    NOTE_CALL();
    return write_notify_slow(0, 0, rank, remote_id, 0, 0, id, value, queue_id, timeout);
}

#pragma weak gaspi_write_notify = pgaspi_write_notify
gaspi_return_t pgaspi_write_notify(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                                   gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                                   gaspi_offset_t remote_offset, gaspi_size_t size,
                                   gaspi_notification_id_t id, gaspi_notification_t value,
                                   gaspi_queue_id_t queue_id, slow_path_timeout timeout)
{
    struct queue *queue;
    struct remote_segment *remote = begin_fast(queue_id, rank, remote_id, &queue);
    const struct region *local;
    if (LIKELY(remote && (local = region_find(local_id))) &&
        transfer_is_valid(local, local_offset, remote, remote_offset, size) &&
        notification_is_valid(id, value)) {
        unsigned index = remote->transport_index;
        struct lane *lane;
        if (remote->data && queue_is_idle(queue, index) && !transfer_is_large(size)) {
            if (take_entry(queue, rank)) {
                copy_bytes(remote->data + remote_offset, local->data + local_offset, size);
                notification_set(remote->notifications, id, value);
                return end_fast(queue, GASPI_SUCCESS);
            }
        } else if ((lane = lane_to(queue, index)) && take_entry(queue, rank)) {
            return end_fast(queue,
                            remote->transport->write_notify(lane, local, local_offset, remote,
                                                            remote_offset, size, id, value));
        }
    }
    NOTE_CALL();
    return write_notify_slow(local_id, local_offset, rank, remote_id, remote_offset, size, id,
                             value, queue_id, timeout);
}

#pragma weak gaspi_read_notify = pgaspi_read_notify
gaspi_return_t pgaspi_read_notify(gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                                  gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                                  gaspi_offset_t remote_offset, gaspi_size_t size,
                                  gaspi_notification_id_t id, gaspi_queue_id_t queue,
                                  gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit(GASPI_OP_READ_NOTIFY, GASPI_TAG_NULL, local_id, local_offset, rank,
                          remote_id, remote_offset, size, id, 1, queue);
}

/* Whether it is one block, with no list, `done` or tag. */
static ALWAYS_INLINE bool is_plain(const gaspix_request_t *request)
{
    const unsigned long *reserved = request->reserved;
    return !(reserved[0] | reserved[1] | reserved[2] | reserved[3] | request->tag |
             (uintptr_t)request->local.at | (uintptr_t)request->remote.at |
             (request->repeat[0] | request->repeat[1]) >> 1) &&
           !request->done.value;
}

/* NULL unless the request's source is valid. */
static ALWAYS_INLINE const char *find_source(const gaspix_request_t *request)
{
    if (request->data)
        return request->size <= REQUEST_DATA_MAX ? request->data : NULL;
    const struct region *local = region_find(request->local.segment);
    return local && range_fits(request->local.offset, request->size, local->host_size)
               ? local->data + request->local.offset
               : NULL;
}

static ALWAYS_INLINE bool accumulate_at_once(struct queue *queue, const gaspix_request_t *request,
                                             const struct remote_segment *remote,
                                             const char *source)
{
    size_t offset = request->remote.offset;
    size_t size = request->size;
    char *target = remote->data + offset;
    const struct kernel *kernel = request->operation <= GASPIX_OP_XOR
                                      ? kernel_find_extension(request->operation, request->type)
                                      : NULL;
    if (!kernel || size > REQUEST_DATA_MAX ||
        (((uintptr_t)target | size) & (kernel->element_size - 1)))
        return false;
    struct stripe_range stripes =
        stripes_of(remote->notifications->stripes, remote->size, offset, offset + size);
    if (!stripes_lock(stripes))
        return false;
    bool has_entry = take_entry(queue, remote->rank);
    /* As in copy_bytes. */
    atomic_thread_fence(memory_order_release);
    if (has_entry)
        kernel_combine(kernel, target, target, source, kernel_count(kernel, size));
    stripes_unlock(stripes);
    return has_entry;
}

/* A write or a small accumulate into mapped memory. False, with nothing done, for anything else. */
static ALWAYS_INLINE bool apply_at_once(struct queue *queue, const gaspix_request_t *request,
                                        const struct remote_segment *remote)
{
    size_t size = request->size;
    const gaspix_count_t *arrived = &request->arrived;
    const struct remote_segment *counted =
        arrived->value ? remote_segment_find(arrived->segment, remote->rank) : NULL;
    const char *source = find_source(request);
    if (!source || !remote->data || transfer_is_large(size) || size > config.transfer_size_max ||
        !range_fits(request->remote.offset, size, remote->size) ||
        !queue_is_idle(queue, remote->transport_index) ||
        (arrived->value &&
         !(counted && counted->notifications && arrived->id < config.notification_num)))
        return false;
    if (request->action == GASPIX_WRITE && take_entry(queue, remote->rank))
        copy_bytes(remote->data + request->remote.offset, source, size);
    else if (request->action != GASPIX_ACCUMULATE ||
             !accumulate_at_once(queue, request, remote, source))
        return false;
    if (counted)
        notification_add(counted->notifications, arrived->id, arrived->value);
    return true;
}

static NOINLINE gaspi_return_t post_resolved(const gaspix_request_t *request, struct queue *queue,
                                             gaspi_timeout_t timeout,
                                             const struct remote_segment *remote)
{
    bool is_done = apply_at_once(queue, request, remote);
    rcu_read_unlock();
    if (is_done)
        return GASPI_SUCCESS;
    NOTE_CALL_OF("gaspix_post");
    return request_submit(request, (gaspi_queue_id_t)(queue - queues), timeout);
}

/* In an RCU section. NULL unless this thread owns the queue, which has had a send to that inbox. */
static ALWAYS_INLINE struct send_stream *find_stream(const gaspix_request_t *request,
                                                     gaspi_queue_id_t id, struct send_lane **lane)
{
    /* Relaxed: only this thread can have stored its id. */
    if (UNLIKELY(id >= QUEUE_MAX ||
                 atomic_load_explicit(&queues[id].owner, memory_order_relaxed) != this_thread.id ||
                 request->rank >= runtime.job.rank_count || !(*lane = send_lane_of(&queues[id]))))
        return NULL;
    /* The stream of counts, whose number is no inbox, never has an open packet. */
    return send_lane_find_stream(*lane, request->rank, request->inbox);
}

/* With the lane's lock. Whether the message has joined a packet that an earlier one has opened. */
static ALWAYS_INLINE bool append_at_once(struct send_stream *stream,
                                         const gaspix_request_t *request)
{
    size_t size = request->size;
    const char *source = find_source(request);
    if (UNLIKELY(!source || !is_plain(request) || request->arrived.value ||
                 size > smaller(SEND_SIZE_MAX, config.transfer_size_max) ||
                 !send_stream_has_room(stream, record_span(size)) ||
                 !take_entry(stream->queue, request->rank)))
        return false;
    copy_bytes(send_stream_add(stream, (struct packet_record){.size = (uint32_t)size}), source,
               size);
    return true;
}

static NOINLINE gaspi_return_t post_send(const gaspix_request_t *request, gaspi_queue_id_t queue_id,
                                         gaspi_timeout_t timeout)
{
    rcu_read_lock_fast();
    struct send_lane *lane;
    struct send_stream *stream = find_stream(request, queue_id, &lane);
    bool is_done = false;
    if (LIKELY(stream && spinlock_try(&lane->lock))) {
        is_done = append_at_once(stream, request);
        spinlock_unlock(&lane->lock);
    }
    rcu_read_unlock();
    if (LIKELY(is_done))
        return GASPI_SUCCESS;
    NOTE_CALL_OF("gaspix_post");
    return request_submit(request, queue_id, timeout);
}

gaspi_return_t gaspix_post(const gaspix_request_t *request, gaspi_queue_id_t queue_id,
                           gaspi_timeout_t timeout)
{
    if (request && request->action == GASPIX_SEND)
        return post_send(request, queue_id, timeout);
    struct queue *queue;
    struct remote_segment *remote =
        request && is_plain(request) && request->size
            ? begin_fast(queue_id, request->rank, request->remote.segment, &queue)
            : NULL;
    if (!remote) {
        rcu_read_unlock();
        NOTE_CALL();
        return request_submit(request, queue_id, timeout);
    }
    const struct region *local =
        request->data || request->arrived.value ? NULL : region_find(request->local.segment);
    if (request->action == GASPIX_WRITE && local)
        return post_write_resolved(queue, local, request->local.offset, remote,
                                   request->remote.offset, request->size);
    if (request->action == GASPIX_READ && local)
        return post_read_resolved(queue, local, request->local.offset, remote,
                                  request->remote.offset, request->size);
    return post_resolved(request, queue, timeout, remote);
}
