#include "transports/verbs/rma/send_queue.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "transports/verbs/rma/command_send.h"
#include "transports/verbs/rma/registration.h"

enum { POLL_BATCH = 16 };

_Atomic unsigned verbs_reading_lanes;

void send_queue_activate(struct verbs_link *link)
{
    struct verbs_lane *lane = link->lane;
    if (link->is_active)
        return;
    link->is_active = true;
    link->next_active = lane->active;
    lane->active = link;
    if (!lane->is_busy) {
        lane->is_busy = true;
        lane_set_busy(&lane->lane);
    }
}

static size_t room_of(const struct verbs_link *link)
{
    size_t taken = link->granted - link->retired; /* probes may take it beyond the depth */
    return taken < link->lane->depth ? smaller(link->lane->depth - taken, link->lane->room) : 0;
}

static void grant(struct verbs_link *link, size_t count)
{
    link->granted += count;
    link->lane->room -= count;
}

static void leave_region(struct verbs_link *link, uint64_t last_use)
{
    if (link->region && last_use > link->retired)
        link->regions[last_use % LINK_DEPTH_MAX] = link->region;
    link->region = NULL;
}

void send_queue_switch_region(struct verbs_link *link, const struct region *region, size_t count)
{
    leave_region(link, send_queue_posted(link) - count);
    link->region = region;
    link->lkey = registration_of(region, verbs_nic.host->index)->data_lkey;
}

void send_queue_revoke_budget(struct verbs_link *link)
{
    leave_region(link, send_queue_posted(link));
    link->granted = send_queue_posted(link);
    link->lane->room += (size_t)link->budget;
    link->budget = 0;
}

bool send_queue_renew_budget(struct verbs_link *link, size_t count)
{
    struct verbs_lane *lane = link->lane;
    send_queue_revoke_budget(link);
    if (room_of(link) < count + lane->run_max)
        send_queues_poll(lane);
    if (room_of(link) < count || link->state != LINK_READY)
        return false;
    send_queue_activate(link);
    grant(link, count);
    link->signalled = link->granted;

    /* An idle link keeps its budget, so all budgets together get half the completion queue at most.
     * Beyond that every post is signalled. */
    size_t run = smaller(lane->run_max, room_of(link));
    if (lane->room - run < lane->capacity / 2)
        run = 0;
    /* The burst's last post must come here too. */
    if (link->burst_end > link->granted)
        run = smaller(run, link->burst_end - link->granted - 1);
    grant(link, run);
    link->budget = (int)run;
    return true;
}

static COLD void fail(struct verbs_link *link, struct connection_error error)
{
    if (link->state == LINK_DRAINING)
        return;
    send_queue_revoke_budget(link);
    link->state = LINK_FAILED;
    verbs_peer_suspect(link->peer, error);
}

void send_queue_refuse(struct verbs_link *link)
{
    for (const struct ibv_send_wr *wr = link->refused; wr; wr = wr->next)
        link->has_lost_read |= (wr->wr_id & WR_IS_READ) != 0;
    link->refused = NULL;
    fail(link, (struct connection_error){.text = "the device refused a request"});
}

static void push_spare(struct verbs_lane *lane, struct operation *operation)
{
    operation->node.next = lane->spare;
    lane->spare = &operation->node;
    lane->spare_count++;
}

static struct operation *pop_spare(struct verbs_lane *lane)
{
    struct operation *operation = operation_of(lane->spare);
    lane->spare = lane->spare->next;
    lane->spare_count--;
    return operation;
}

/* Adds to the `backlog` of the regions that the operation uses. */
static void count_uses(const struct operation *operation, size_t change)
{
    const struct command *command = operation->command;
    const struct region *used[] = {command ? command->source_region : operation->local,
                                   command ? command->result_region : NULL};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        if (used[i])
            registration_of(used[i], verbs_nic.host->index)->backlog += change;
}

static void recycle(struct verbs_lane *lane, struct operation *operation)
{
    if (operation->key)
        key_release(operation->key);
    count_uses(operation, SIZE_MAX);
    free(operation->command);
    push_spare(lane, operation);
}

static void remove_reader(struct verbs_link *link)
{
    if (--link->lane->reader_count == 0)
        verbs_reading_lanes &= ~(1U << link->lane->lane.queue);
    recycle(link->lane, operation_of(list_take(&link->readers)));
}

void send_queue_drop_readers(struct verbs_link *link)
{
    while (link->readers.first)
        remove_reader(link);
}

/* Only a completion shows that a read's data is in memory. */
static void notify_readers(struct verbs_link *link)
{
    for (const struct operation *reader;
         (reader = operation_of(link->readers.first)) && reader->number <= link->retired;
         remove_reader(link))
        notification_set(reader->local->notifications, reader->id, reader->value);
}

static void retire(struct verbs_link *link, size_t count)
{
    link->lane->room += count;
    while (count--)
        link->regions[++link->retired % LINK_DEPTH_MAX] = NULL;
    notify_readers(link);
}

void send_queue_retire_all(struct verbs_link *link)
{
    retire(link, link->granted - link->retired);
    link->retired = link->granted += link->owes_flush;
    link->has_unflushed = link->owes_flush = false;
}

uint64_t send_queue_mark_placed(struct verbs_link *link)
{
    send_queue_revoke_budget(link);
    link->owes_flush = link->has_unflushed;
    return link->granted + link->owes_flush;
}

bool send_queue_mark_region(struct verbs_link *link, const struct region *region)
{
    send_queue_revoke_budget(link);
    uint64_t number = link->granted;
    while (number > link->retired && link->regions[number % LINK_DEPTH_MAX] != region)
        number--;
    link->region_mark = larger(link->region_mark, number);
    return number > link->retired;
}

static void complete(struct verbs_link *link, const struct ibv_wc *wc)
{
    if (UNLIKELY(wc->wr_id & WR_IS_LAST)) {
        link->is_drained = true;
    } else if (UNLIKELY(wc->status != IBV_WC_SUCCESS)) {
        link->has_lost_read |= (wc->wr_id & WR_IS_READ) != 0;
        fail(link, error_of_completion(wc));
    } else if (LIKELY(link->state == LINK_READY)) {
        retire(link, (uint32_t)wc->wr_id - (uint32_t)link->retired);
        if (wc->wr_id & WR_IS_FLUSH)
            link->pending.ordered = larger(link->pending.ordered, link->retired);
    }
}

static void handle_completion(struct verbs_lane *lane, const struct ibv_wc *wc)
{
    if (LIKELY(wc->status == IBV_WC_SUCCESS)) {
        struct verbs_link *link = lane->links[(gaspi_rank_t)(wc->wr_id >> 32)];
        if (link)
            complete(link, wc);
        return;
    }
    for (struct verbs_link *link = lane->active; link; link = link->next_active)
        if (link->state >= LINK_READY && link->qp_address.number == wc->qp_num)
            complete(link, wc);
}

void send_queues_poll(struct verbs_lane *lane)
{
    struct ibv_wc completions[POLL_BATCH];
    int count;
    do {
        count = ibv_poll_cq(lane->cq, POLL_BATCH, completions);
        for (int i = 0; i < count; i++)
            handle_completion(lane, &completions[i]);
        lane->needs_visit |= count != 0;
    } while (count == POLL_BATCH);
    if (count < 0)
        for (struct verbs_link *link = lane->active; link; link = link->next_active)
            fail(link, (struct connection_error){.text = "a completion queue cannot be polled"});
}

bool send_queue_reserve(struct verbs_lane *lane, size_t count)
{
    while (lane->spare_count < count) {
        struct operation *operation = malloc(sizeof *operation);
        if (!operation)
            return false;
        push_spare(lane, operation);
    }
    return true;
}

void send_queue_trim_spare(struct verbs_lane *lane, size_t kept)
{
    while (lane->spare_count > kept)
        free(pop_spare(lane));
}

void send_queue_append(struct verbs_link *link, const struct operation *operation)
{
    struct operation *copy = pop_spare(link->lane);
    *copy = *operation;
    if (copy->key)
        key_retain(copy->key);
    count_uses(copy, 1);
    if (!link->commands.unsent.operation)
        link->commands.unsent.operation = copy;
    list_append(&link->backlog, &copy->node);
    link->backlog_length++;
}

void send_queue_track(struct verbs_link *link, struct completion *completion)
{
    struct operation *tracker = pop_spare(link->lane);
    *tracker = (struct operation){.completion = completion, .number = UINT64_MAX};
    completion_hold(completion);
    list_append(&link->trackers, &tracker->node);
    operation_of(link->backlog.last)->tracker = tracker;
}

void send_queue_release_trackers(struct verbs_link *link, uint64_t number, gaspi_return_t status)
{
    for (struct operation *oldest;
         (oldest = operation_of(link->trackers.first)) && oldest->number <= number;) {
        list_take(&link->trackers);
        completion_release(oldest->completion, status);
        push_spare(link->lane, oldest);
    }
}

static bool reads(const struct operation *operation)
{
    return operation->kind == OPERATION_READ || operation->kind == OPERATION_NOTIFY_READER;
}

/* Takes an operation off the backlog, once all its work requests are accounted for. */
static struct operation *take_first(struct verbs_link *link)
{
    struct operation *operation = operation_of(list_take(&link->backlog));
    link->backlog_length--;
    if (link->commands.unsent.operation == operation)
        link->commands.unsent =
            (struct part_cursor){.operation = operation_of(link->backlog.first)};
    if (link->flush_backlog && --link->flush_backlog == 0)
        link->flush_mark = send_queue_mark_placed(link);
    if (operation->tracker) {
        operation->tracker->number = link->completion_mark =
            reads(operation) ? link->granted : send_queue_mark_placed(link);
        link->lane->needs_visit = true;
    }
    return operation;
}

void send_queue_end_first(struct verbs_link *link)
{
    recycle(link->lane, take_first(link));
}

bool send_queue_drop_backlog(struct verbs_link *link)
{
    bool had_read = false;
    for (const struct operation *first; (first = operation_of(link->backlog.first));) {
        had_read |= reads(first) || (first->command && command_has_reply(first->command));
        send_queue_end_first(link);
    }
    link->commands = (struct command_flow){0};
    return had_read;
}

static void signal_last(struct verbs_link *link, struct work_request *work)
{
    work->wr.send_flags |= IBV_SEND_SIGNALED;
    link->signalled = link->granted;
}

/* Accounts for the link's next work request, and fills in all but its local and remote memory. */
static void begin_work(struct verbs_link *link, struct work_request *work,
                       enum ibv_wr_opcode opcode, uint64_t id_flags)
{
    grant(link, 1);
    wr_build(&work->wr, opcode, 0, send_queue_wr_id(link, link->granted) | id_flags, &work->sge);
    work->wr.next = &work[1].wr;
    if (link->granted - link->signalled > link->lane->run_max)
        signal_last(link, work);
}

static void exclude_from_burst(struct verbs_link *link)
{
    link->burst_start++;
    /* An end that has been reached must not be reached again. */
    if (link->burst_end > link->granted)
        link->burst_end++;
}

static void build_remote_flush(struct verbs_link *link, struct work_request *work)
{
    const struct nic_address *address = &link->peer->address;
    pending_writes_end_run(&link->pending, link->granted);
    exclude_from_burst(link);
    if (address->has_atomics && verbs_nic.address.has_atomics) {
        begin_work(link, work, IBV_WR_ATOMIC_FETCH_AND_ADD, WR_IS_FLUSH);
        wr_aim_atomic(&work->wr, &address->scratch, 0, 0, 0);
    } else {
        begin_work(link, work, IBV_WR_RDMA_READ, WR_IS_FLUSH);
        wr_aim(&work->wr, &address->scratch, 0);
    }
    work->sge = verbs_nic.flush_result;
    signal_last(link, work);
    link->last_flush = link->granted;
    link->has_unflushed = link->owes_flush = false;
}

static void build_notification(struct verbs_link *link, struct operation *operation,
                               struct work_request *work)
{
    bool is_send = nic_notifies_by_send(&link->peer->address);
    begin_work(link, work, is_send ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, 0);
    /* Without inline data, the source must stay in registered memory until the request is done. */
    struct notify_message *message = &work->message;
    if (link->messages) {
        message = (struct notify_message *)link->messages->addr + link->granted % LINK_DEPTH_MAX;
        work->sge.lkey = link->messages->lkey;
    } else {
        work->wr.send_flags |= IBV_SEND_INLINE;
    }
    *message = (struct notify_message){operation->key->segment, operation->id, operation->value};
    if (operation->kind == OPERATION_COUNT)
        message->segment.id |= NOTIFY_ADDS;
    work->sge.addr = is_send ? (uintptr_t)message : (uintptr_t)&message->value;
    work->sge.length = is_send ? sizeof *message : sizeof message->value;
    wr_aim(&work->wr, &operation->key->notifications, operation->id * sizeof message->value);
    link->has_unflushed = !link->is_trusted;
    operation->size = 0;
}

static uint32_t next_size(const struct verbs_link *link, const struct operation *operation)
{
    return (uint32_t)smaller(operation->size, link->lane->message_max);
}

/* Builds at most one message's worth. The operation keeps what is left. */
static void build_transfer(struct verbs_link *link, struct operation *operation,
                           struct work_request *work)
{
    bool is_read = reads(operation);
    uint32_t size = next_size(link, operation);
    begin_work(link, work, is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
               is_read ? WR_IS_READ : 0);
    work->sge =
        (struct ibv_sge){operation->local_address, size,
                         registration_of(operation->local, verbs_nic.host->index)->data_lkey};
    wr_aim(&work->wr, &operation->key->data, operation->remote_offset);
    /* The CPU copies inline data, and must not touch a GPU's. */
    if (!is_read && size <= link->lane->inline_max && !operation->local->gpu)
        work->wr.send_flags |= IBV_SEND_INLINE;
    else
        link->regions[link->granted % LINK_DEPTH_MAX] = operation->local;
    operation->local_address += size;
    operation->remote_offset += size;
    operation->size -= size;
}

/* False if the operation's next work request must stay behind earlier writes, and would not. */
static bool admit(struct verbs_link *link, const struct operation *operation)
{
    if (operation->kind == OPERATION_READ || operation->kind == OPERATION_COUNT)
        return true;
    if (operation->kind == OPERATION_NOTIFY)
        return nic_notifies_by_send(&link->peer->address) ||
               (!link->has_unflushed && link->last_flush <= link->pending.ordered);
    return send_queue_admit_write(link, operation->local, operation->local_address,
                                  operation->key->data.address + operation->remote_offset,
                                  next_size(link, operation),
                                  operation->kind == OPERATION_WRITE_FLAG);
}

/* Builds the operation's next work request, or the remote flush that has to precede it. */
static void build(struct verbs_link *link, struct operation *operation, struct work_request *work)
{
    bool is_fenced = !admit(link, operation);
    if (is_fenced && link->has_unflushed) {
        build_remote_flush(link, work);
        return;
    }
    if (is_fenced) {
        /* The fence holds this request, and so all later ones, until that flush has completed. */
        link->pending.ordered = link->last_flush;
        admit(link, operation);
    }
    if (operation->kind == OPERATION_NOTIFY || operation->kind == OPERATION_COUNT)
        build_notification(link, operation, work);
    else
        build_transfer(link, operation, work);
    if (is_fenced)
        work->wr.send_flags |= IBV_SEND_FENCE;
    const struct operation *next = operation_of(operation->node.next);
    /* Where a completion is awaited, it must not wait for the rest of the chain. */
    if ((operation->tracker && (reads(operation) || link->is_trusted)) ||
        (next && next->kind == OPERATION_NOTIFY_READER))
        signal_last(link, work);
}

static void await_reads(struct verbs_link *link, struct operation *reader)
{
    reader->number = link->completion_mark = link->granted;
    list_append(&link->readers, &reader->node);
    if (link->lane->reader_count++ == 0)
        verbs_reading_lanes |= 1U << link->lane->lane.queue;
    notify_readers(link);
}

static void post_chain(struct verbs_link *link, size_t count)
{
    struct work_request *chain = link->lane->chain;
    chain[count - 1].wr.next = NULL;
    signal_last(link, &chain[count - 1]);
    if (ibv_post_send(link->qp, &chain[0].wr, &link->refused) != 0)
        send_queue_refuse(link);
}

/* For a backlog that begins with a command. */
static void await_idle_link(struct verbs_link *link)
{
    if (link->retired == link->granted) {
        commands_send(link);
        return;
    }
    link->completion_mark = link->granted;
    link->lane->needs_progress_thread = true;
}

static void post_backlog(struct verbs_link *link)
{
    struct verbs_lane *lane = link->lane;
    size_t count = 0;
    while (link->owes_flush || (link->backlog.first && !link->is_closing)) {
        struct operation *operation = link->owes_flush ? NULL : operation_of(link->backlog.first);
        if (operation && operation->kind == OPERATION_MARKER) {
            send_queue_end_first(link);
            continue;
        }
        if (operation && operation_is_command(link, operation)) {
            if ((link->owes_flush = link->has_unflushed))
                continue;
            await_idle_link(link);
            break;
        }
        /* A link that became ready after LEAVE_SHUT_OUT was not halted, and must not fill a
         * segment. */
        if (operation && reads(operation) && UNLIKELY(operation->local->notifications->is_closed)) {
            send_queue_end_first(link);
            continue;
        }
        if (operation && operation->kind == OPERATION_NOTIFY_READER) {
            await_reads(link, take_first(link));
            continue;
        }
        enum key_state state = operation ? key_state(operation->key) : KEY_HELD;
        /* A key that is void because its owner is lost leaves the request to links_drop, which
         * reports it. */
        if (state == KEY_REQUESTED || (state == KEY_VOID && link->peer->entry.is_lost))
            break;
        if (state == KEY_HELD && room_of(link) == 0) {
            lane->needs_progress_thread = true;
            break;
        }
        if (!operation)
            build_remote_flush(link, &lane->chain[count++]);
        else if (state == KEY_HELD)
            build(link, operation, &lane->chain[count++]);
        if (operation && (state == KEY_VOID || operation->size == 0))
            send_queue_end_first(link);
    }
    if (count)
        post_chain(link, count);
}

/* Posts an empty signalled request, whose completion retires the unsignalled ones before it. */
static void ping(struct verbs_link *link)
{
    exclude_from_burst(link);
    grant(link, 1);
    link->signalled = link->granted;
    if (!queue_pair_ping(link->qp, &link->peer->address, send_queue_wr_id(link, link->granted)))
        send_queue_refuse(link);
}

static void close_run(struct verbs_link *link)
{
    send_queue_revoke_budget(link);
    if (!link->owes_flush && room_of(link))
        ping(link);
}

void send_queue_learn_burst(struct verbs_link *link)
{
    uint64_t length = link->granted - link->burst_start;
    link->burst_start = link->granted;
    link->burst_end = length <= BURST_MAX ? link->granted + length : 0;
}

void send_queue_end_burst(struct verbs_link *link)
{
    send_queue_revoke_budget(link);
    if (!link->has_unflushed || !send_queue_is_open(link) || !room_of(link))
        return;
    int cancel_state = cancel_disable(); /* a doorbell may be a write(2) */
    build_remote_flush(link, &link->lane->chain[0]);
    post_chain(link, 1);
    cancel_restore(cancel_state);
}

void send_queue_probe(struct verbs_link *link)
{
    struct verbs_lane *lane = link->lane;
    uint64_t posted = send_queue_posted(link);
    if (link->state != LINK_READY || link->retired == posted ||
        !stall_probe_is_due(&link->stall, posted + link->retired))
        return;
    send_queue_revoke_budget(link);
    if (!lane->room || posted - link->retired == lane->depth + lane->probe_room)
        return;
    if (link->owes_flush) { /* it must be the next request, and probes just as well */
        build_remote_flush(link, &lane->chain[0]);
        post_chain(link, 1);
    } else {
        ping(link);
    }
    link->stall.progress++;
}

void send_queue_advance(struct verbs_link *link)
{
    if (link->state == LINK_READY)
        post_backlog(link);
    if (link->state != LINK_READY)
        return;
    if (link->signalled < larger(larger(link->flush_mark, link->fence_mark),
                                 larger(link->completion_mark, link->region_mark)))
        close_run(link);
    if (link->retired < link->fence_mark) {
        link->lane->needs_progress_thread = true;
    } else if (link->is_fenced) {
        link->is_fenced = false;
        progress_request(&link->peer->task); /* which returns the recalled keys */
    }
}
