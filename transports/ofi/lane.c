#include "transports/ofi/lane.h"

#include "common/cancel.h"
#include "lib/util/remote_access.h"
#include "transports/ofi/backlog.h"
#include "transports/ofi/send.h"

#define PEER_LINKS_FOR_EACH(item, peer)                                                            \
    for (struct ofi_link * (item) = (peer)->first_link; (item); (item) = (item)->next_of_peer)

static struct ofi_lane *ofi_lane_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct ofi_lane, lane);
}

struct lane *ofi_lane_open(const struct lane *initial)
{
    struct ofi_lane *lane = malloc(sizeof *lane);
    if (!lane)
        return NULL;
    *lane = (struct ofi_lane){.lane = *initial};
    ofi.lanes[initial->queue] = lane;
    return &lane->lane;
}

static uint64_t oldest_serial(struct ofi_link *link)
{
    struct list_node *oldest = link->started.first ? link->started.first : link->backlog.first;
    return oldest ? ofi_operation_of(oldest)->serial : link->serial + 1;
}

/* After any change of the link. Returns whether a flush has ended. */
static bool settle(struct ofi_link *link)
{
    struct ofi_lane *lane = link->lane;
    uint64_t transmitted = link->peer->transmitted;
    bool is_busy = link->started.first || link->backlog.first || transmitted < link->end;
    if (is_busy && !link->is_busy && lane->busy_links++ == 0)
        lane_set_busy(&lane->lane);
    if (is_busy && !link->is_listed) {
        link->is_listed = true;
        link->next_listed = lane->listed;
        lane->listed = link;
    }
    if (link->flush == FLUSH_AWAITS_SERIAL && oldest_serial(link) > link->flush_mark) {
        link->flush = FLUSH_AWAITS_POSITION;
        link->flush_mark = link->end;
    }
    bool is_flushed = link->flush == FLUSH_AWAITS_POSITION && transmitted >= link->flush_mark;
    if (is_flushed) {
        link->flush = FLUSH_NONE;
        if (--lane->flushing_links == 0)
            completion_release_if_held(&lane->flush);
    }
    if (!is_busy && link->is_busy && --lane->busy_links == 0)
        lane_set_idle(&lane->lane);
    link->is_busy = is_busy;
    link->peer->clear_links[lane->lane.queue] =
        is_busy && !link->backlog.first && !link->barriers ? link : NULL;
    return is_flushed;
}

static void wake_waiters(const struct ofi_link *link)
{
    futex_event_signal(link->lane->lane.wakeup);
    ofi.host->note_progress();
}

/* False if it is to be tried again soon. */
static bool advance(struct ofi_link *link)
{
    uint64_t oldest = oldest_serial(link);
    bool is_through = backlog_advance(link);
    if (settle(link) || oldest != oldest_serial(link) || !link->is_busy)
        wake_waiters(link);
    return is_through;
}

static void serve(struct ofi_peer *peer)
{
    bool is_through = true;
    peer->fast_limit = 0;
    PEER_LINKS_FOR_EACH(link, peer)
    if (link->is_busy)
        is_through &= advance(link);
    if (!send_push(peer, false) || !is_through) {
        ofi_make_due(peer);
        send_ensure_progress();
    }
}

void ofi_lanes_serve_due(void)
{
    struct list due = ofi.due;
    ofi.due = (struct list){0};
    for (struct ofi_peer *peer; (peer = LIST_ITEM(list_take(&due), struct ofi_peer, due_node));) {
        peer->is_due = false;
        serve(peer);
    }
}

/* NULL without memory. */
static struct ofi_link *link_of(struct ofi_lane *lane, struct ofi_peer *peer)
{
    struct ofi_link **place = &peer->links[lane->lane.queue];
    if (!*place && (*place = malloc(sizeof **place))) {
        **place = (struct ofi_link){.lane = lane, .peer = peer, .next_of_peer = peer->first_link};
        peer->first_link = *place;
    }
    return *place;
}

static struct ofi_operation *add(struct list *list, enum ofi_operation_kind kind)
{
    struct ofi_operation *operation = backlog_new_operation(kind);
    if (operation)
        list_append(list, &operation->node);
    return operation;
}

static bool add_transfer(struct list *list, enum opcode opcode, const struct transfer *transfer)
{
    enum ofi_operation_kind kind = opcode == OPCODE_READ      ? OFI_READ
                                   : backlog_copies(transfer) ? OFI_COPY
                                                              : OFI_WRITE;
    /* Each piece that completes shows that the fabric works. */
    enum { PIECE_MAX = 8 << 20 };
    size_t most = kind == OFI_COPY
                      ? COPY_MAX
                      : smaller(PIECE_MAX, endpoint.provider.info->ep_attr->max_msg_size);
    for (size_t done = 0, size; done < transfer->size; done += size) {
        struct ofi_operation *operation = add(list, kind);
        if (!operation)
            return false;
        operation->key = key_retain(key_of(transfer->remote));
        operation->region = transfer->local;
        operation->local_offset = transfer->local_offset + done;
        operation->remote_offset = transfer->remote_offset + done;
        operation->size = size = smaller(transfer->size - done, most);
    }
    return true;
}

static bool add_notification(struct list *list, const struct request *request)
{
    bool is_read = request->opcode == OPCODE_READ;
    struct ofi_operation *operation = add(list, !is_read                   ? OFI_NOTIFY
                                                : request->notified_remote ? OFI_COUNT_READS
                                                                           : OFI_NOTIFY_HERE);
    if (!operation)
        return false;
    operation->key = request->notified_remote ? key_retain(key_of(request->notified_remote)) : NULL;
    operation->region = request->notified_remote ? NULL : request->notified_region;
    operation->id = request->id;
    operation->value = request->value;
    operation->adds = request->adds || is_read;
    return true;
}

static bool add_operations(struct list *list, const struct request *request)
{
    struct ofi_operation *operation = NULL;
    for (unsigned i = 0; i < request->count; i++)
        if (!add_transfer(list, request->opcode, &request->transfers[i]))
            return false;
    if (request->opcode == OPCODE_COMMAND
            ? !(operation = add(list, OFI_COMMAND)) ||
                  !(operation->command = command_keep(request->command))
            : request->value && !add_notification(list, request))
        return false;
    if (request->completion && (operation = add(list, OFI_COMPLETE))) {
        operation->completion = request->completion;
        completion_hold(request->completion);
    }
    return !request->completion || operation;
}

/* All of the request, or none. */
static bool enqueue(struct ofi_link *link, const struct request *request)
{
    struct list operations = {0};
    bool is_added = add_operations(&operations, request);
    for (struct ofi_operation *operation; (operation = ofi_operation_of(list_take(&operations)));) {
        if (!is_added) {
            backlog_free_operation(operation);
            continue;
        }
        operation->link = link;
        operation->serial = ++link->serial;
        list_append(&link->backlog, &operation->node);
    }
    return is_added;
}

/* The next writes may fill the packet, as far as the stream's buffer has room. */
static void open_fast_path(struct ofi_peer *peer)
{
    size_t packet = endpoint.provider.packet_size;
    if (peer->is_unflushed && peer->unacked.size < UNACKED_MAX)
        peer->fast_limit = peer->end + smaller(buffer_room(&peer->unacked),
                                               packet - (peer->end - peer->sent) % packet);
}

static gaspi_return_t post(struct ofi_link *link, const struct request *request)
{
    struct ofi_peer *peer = link->peer;
    if (peer->entry.is_lost || ofi.is_shut) {
        if (!request_is_marker(request) &&
            peer_entry_drop_request(&peer->entry, request_reads(request), NULL))
            *link->lane->lane.has_lost_request = true;
        return GASPI_SUCCESS;
    }
    bool is_through = backlog_bypass(link, request);
    if (!is_through) {
        if (!enqueue(link, request))
            return GASPI_ERR_MEMALLOC;
        is_through = backlog_advance(link);
    }
    if (settle(link) || request->completion)
        wake_waiters(link);
    /* Nobody waits for a plain write before its sender's next call. */
    bool may_share_packet =
        !request->value && !request->completion && !request_reads(request) && !peer->wants_ack;
    if (!send_push(peer, may_share_packet) || may_share_packet || !is_through) {
        ofi_make_due(peer);
        send_ensure_progress();
        open_fast_path(peer);
    }
    return GASPI_SUCCESS;
}

gaspi_return_t ofi_lane_post(struct lane *base, const struct request *request)
{
    struct ofi_peer *peer = (struct ofi_peer *)peer_table_get(&ofi.peers, request->rank);
    int cancel_state = cancel_disable();
    ofi_lock();
    struct ofi_link *link = peer ? link_of(ofi_lane_of(base), peer) : NULL;
    gaspi_return_t status = link ? post(link, request) : GASPI_ERR_MEMALLOC;
    ofi_unlock();
    cancel_restore(cancel_state);
    return status;
}

/* The copy is a call unless the size is a constant. */
static ALWAYS_INLINE gaspi_return_t write_as(struct lane *lane, const struct region *local,
                                             size_t local_offset, struct remote_segment *remote,
                                             size_t remote_offset, size_t size)
{
    /* Relaxed: attaching the segment has made the entry. */
    struct ofi_peer *peer = (struct ofi_peer *)atomic_load_explicit(
        &ofi.peers.by_rank[remote->rank], memory_order_relaxed);
    if (LIKELY(spinlock_try(&ofi.lock))) {
        struct ofi_link *link = peer->clear_links[lane->queue];
        uint64_t end = peer->end + sizeof(struct record_head) + size;
        if (LIKELY(end <= peer->fast_limit && link)) {
            link->end = peer->end = peer->data_end = end;
            struct record_head *head = (void *)(peer->unacked.bytes + peer->unacked.size);
            peer->unacked.size += sizeof *head + size;
            head->type = RECORD_WRITE;
            head->segment = remote->descriptor.id;
            head->size = (uint32_t)size;
            head->generation = remote->descriptor.generation;
            head->value = 0;
            head->offset = remote_offset;
            remote_access_begin();
            memcpy(head + 1, local->data + local_offset, size);
            remote_access_end();
            ofi_unlock();
            return GASPI_SUCCESS;
        }
        ofi_unlock();
    }
    return transport_post_write(lane, local, local_offset, remote, remote_offset, size);
}

static NOINLINE gaspi_return_t write_any(struct lane *lane, const struct region *local,
                                         size_t local_offset, struct remote_segment *remote,
                                         size_t remote_offset, size_t size)
{
    return size <= COPY_MAX
               ? write_as(lane, local, local_offset, remote, remote_offset, size)
               : transport_post_write(lane, local, local_offset, remote, remote_offset, size);
}

gaspi_return_t ofi_lane_write(struct lane *lane, const struct region *local, size_t local_offset,
                              struct remote_segment *remote, size_t remote_offset, size_t size)
{
    return size == sizeof(uint64_t)
               ? write_as(lane, local, local_offset, remote, remote_offset, sizeof(uint64_t))
               : write_any(lane, local, local_offset, remote, remote_offset, size);
}

void ofi_lane_flush(struct lane *base, struct completion *completion)
{
    struct ofi_lane *lane = ofi_lane_of(base);
    int cancel_state = cancel_disable();
    ofi_lock();
    for (struct ofi_link **next = &lane->listed, *link; (link = *next);) {
        if (!link->is_busy) {
            link->is_listed = false;
            *next = link->next_listed;
            continue;
        }
        lane->flushing_links += link->flush == FLUSH_NONE;
        link->flush = FLUSH_AWAITS_SERIAL;
        link->flush_mark = link->serial;
        ofi_make_due(link->peer);
        next = &link->next_listed;
    }
    if (lane->flushing_links)
        completion_hold_once(&lane->flush, completion);
    if (!ofi.is_shut)
        ofi_lanes_serve_due();
    ofi_unlock();
    cancel_restore(cancel_state);
}

static bool has_operation(const struct ofi_link *link,
                          bool (*matches)(const struct ofi_operation *operation,
                                          const void *subject),
                          const void *subject)
{
    const struct list *lists[] = {&link->started, &link->backlog};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_FOR_EACH (operation, lists[i], struct ofi_operation, node)
            if (matches(operation, subject))
                return true;
    return false;
}

static bool lacks_data(const struct ofi_operation *operation, const void *unused)
{
    (void)unused;
    return operation->kind == OFI_READ
               ? !operation->is_done
               : operation->command && command_has_reply(operation->command) &&
                     operation->replies < command_count_parts(operation->command, OFI_PART_LIMIT);
}

static bool notify_here(const struct ofi_operation *operation, const void *unused)
{
    (void)unused;
    if (operation->kind == OFI_NOTIFY_HERE)
        notification_set(operation->region->notifications, operation->id, operation->value);
    return false;
}

void ofi_lanes_drop(struct ofi_peer *peer, const char *cause)
{
    PEER_LINKS_FOR_EACH(link, peer)
    {
        bool has_data = !has_operation(link, lacks_data, NULL);
        if (has_data) /* so the reads have succeeded */
            has_operation(link, notify_here, NULL);
        if (link->is_busy && peer_entry_drop_request(&peer->entry, !has_data, cause))
            *link->lane->lane.has_lost_request = true;
    }
    send_drop(peer);
    PEER_LINKS_FOR_EACH(link, peer)
    {
        backlog_drop(link, GASPI_SUCCESS);
        settle(link);
        wake_waiters(link);
    }
}

bool ofi_lanes_are_busy(const struct ofi_peer *peer)
{
    PEER_LINKS_FOR_EACH(link, peer)
    if (link->is_busy)
        return true;
    return false;
}

static bool uses_region(const struct ofi_operation *operation, const void *region)
{
    const struct command *command = operation->command;
    return (operation->region == region && !operation->is_done) ||
           (command && (command->source_region == region || command->result_region == region));
}

bool ofi_lanes_need_region(const struct region *region)
{
    LIST_FOR_EACH (operation, &ofi.dropped, struct ofi_operation, node)
        if (operation->is_posted && operation->region == region &&
            clock_now() < operation->awaited_until)
            return true;
    OFI_PEERS_FOR_EACH(peer)
    PEER_LINKS_FOR_EACH(link, peer)
    if (has_operation(link, uses_region, region))
        return true;
    return false;
}

static bool transfers_with_void_key(const struct ofi_operation *operation, const void *unused)
{
    (void)unused;
    return operation->kind <= OFI_READ && key_state(operation->key) == KEY_VOID &&
           (operation->is_posted ||
            (operation->is_done && operation->link->peer->acked < operation->position));
}

bool ofi_lanes_use_void_key(const struct ofi_peer *peer)
{
    PEER_LINKS_FOR_EACH(link, peer)
    if (has_operation(link, transfers_with_void_key, NULL))
        return true;
    return false;
}
