#include "transports/ofi/backlog.h"

#include "lib/util/remote_access.h"
#include "transports/ofi/send.h"

enum { TRANSFERS_MAX = 32, SPARE_MAX = 256, AWAITED_BYTES_MAX = 256 << 10 };
enum { BYPASS_ROOM = COPY_MAX + 2 * sizeof(struct record_head) };

/* An event ends the wait; nothing tells when a shortage is over. */
enum start { STARTED, FINISHED, MUST_WAIT, MUST_RETRY };

struct ofi_operation *backlog_new_operation(enum ofi_operation_kind kind)
{
    struct ofi_operation *operation = ofi_operation_of(list_take(&ofi.spare_operations));
    ofi.spare_count -= operation != NULL;
    if (operation || (operation = malloc(sizeof *operation)))
        *operation = (struct ofi_operation){.context.kind = POST_TRANSFER, .kind = kind};
    return operation;
}

void backlog_free_operation(struct ofi_operation *operation)
{
    if (operation->key)
        key_release(operation->key);
    free(operation->command);
    if (ofi.spare_count == SPARE_MAX) {
        free(operation);
        return;
    }
    list_append(&ofi.spare_operations, &operation->node);
    ofi.spare_count++;
}

static char *add_record(struct ofi_link *link, struct record_head head)
{
    struct ofi_peer *peer = link->peer;
    char *room = send_add(peer, head);
    if (!room)
        return NULL;
    link->end = peer->end;
    *(head.type == RECORD_WRITE || head.type == RECORD_COMMAND ? &peer->data_end
                                                               : &peer->notifications_end) =
        peer->end;
    /* The library follows each of its own writes with a message, which is all the order it needs.
     */
    if (!peer->is_unflushed && link->lane->lane.queue != LIBRARY_QUEUE) {
        list_append(&ofi.unflushed, &peer->unflushed_node);
        ofi.has_unflushed = peer->is_unflushed = true;
    }
    return room;
}

static bool add_write(struct ofi_link *link, struct segment_name segment, size_t offset,
                      const char *bytes, size_t size)
{
    char *room = add_record(link, (struct record_head){.type = RECORD_WRITE,
                                                       .segment = (uint16_t)segment.id,
                                                       .size = (uint32_t)size,
                                                       .generation = segment.generation,
                                                       .offset = offset});
    if (!room)
        return false;
    remote_access_begin();
    copy_bytes(room, bytes, size);
    remote_access_end();
    return true;
}

static bool add_update(struct ofi_link *link, struct segment_name segment,
                       gaspi_notification_id_t id, gaspi_notification_t value, bool adds)
{
    return add_record(link, (struct record_head){.type = adds ? RECORD_ADD : RECORD_SET,
                                                 .segment = (uint16_t)segment.id,
                                                 .generation = segment.generation,
                                                 .value = value,
                                                 .offset = id});
}

static bool add_notification(const struct ofi_operation *operation)
{
    return add_update(operation->link, operation->key->segment, operation->id, operation->value,
                      operation->adds);
}

static bool may_add_record(const struct ofi_link *link)
{
    return !link->barriers && link->peer->unacked.size < UNACKED_MAX;
}

bool backlog_bypass(struct ofi_link *link, const struct request *request)
{
    const struct transfer *transfer = request->transfers;
    /* With room for the records, adding them cannot fail. */
    if (request->opcode != OPCODE_WRITE || request->count > 1 || request->completion ||
        (request->count && !backlog_copies(transfer)) || link->backlog.first ||
        !may_add_record(link) || !send_reserve(link->peer, BYPASS_ROOM))
        return false;
    if (request->count)
        add_write(link, key_of(transfer->remote)->segment, transfer->remote_offset,
                  transfer->local->data + transfer->local_offset, transfer->size);
    if (request->value)
        add_update(link, key_of(request->notified_remote)->segment, request->id, request->value,
                   request->adds);
    return true;
}

static enum start start_copy(const struct ofi_operation *operation)
{
    if (!may_add_record(operation->link))
        return MUST_WAIT;
    return add_write(operation->link, operation->key->segment, operation->remote_offset,
                     operation->region->data + operation->local_offset, operation->size)
               ? FINISHED
               : MUST_RETRY;
}

static enum start start_command(struct ofi_operation *operation)
{
    struct ofi_link *link = operation->link;
    bool has_reply = command_has_reply(operation->command);
    for (size_t count = command_count_parts(operation->command, OFI_PART_LIMIT);
         operation->parts < count; operation->parts++) {
        if (!may_add_record(link) || link->awaited_bytes >= AWAITED_BYTES_MAX)
            return MUST_WAIT;
        struct command part = command_part(operation->command, OFI_PART_LIMIT, operation->parts);
        char *room =
            add_record(link, (struct record_head){.type = RECORD_COMMAND,
                                                  .queue = link->lane->lane.queue,
                                                  .size = (uint32_t)command_wire_size(&part)});
        if (!room)
            return MUST_RETRY;
        command_encode(&part, room);
        link->awaited_bytes +=
            has_reply ? sizeof(struct record_head) + command_reply_size(&part) : 0;
    }
    return has_reply ? STARTED : FINISHED;
}

/* Writes that take their common bytes from the same source may land in any order. */
static bool overlaps_unfinished_write(const struct ofi_operation *later)
{
    LIST_FOR_EACH (earlier, &later->link->started, struct ofi_operation, node)
        if (earlier->kind == OFI_WRITE && earlier->key == later->key &&
            larger(earlier->size, later->size) > endpoint.provider.ordered_writes &&
            earlier->remote_offset < later->remote_offset + later->size &&
            later->remote_offset < earlier->remote_offset + earlier->size &&
            (earlier->region != later->region || earlier->local_offset - earlier->remote_offset !=
                                                     later->local_offset - later->remote_offset))
            return true;
    return false;
}

/* The target may be polling a word. One from or to a GPU has no record to keep it in order. */
static bool would_pass_its_data(const struct ofi_operation *word)
{
    if (word->size <= sizeof(uint64_t))
        LIST_FOR_EACH (earlier, &word->link->started, struct ofi_operation, node)
            if (earlier->kind == OFI_WRITE && earlier->size > sizeof(uint64_t))
                return true;
    return false;
}

static ssize_t post_transfer(struct ofi_operation *operation)
{
    struct ofi_registration *registration = operation->region->of_transport[ofi.host->index];
    struct target target = operation->key->data;
    struct fi_msg_rma message = {
        .msg_iov =
            &(struct iovec){operation->region->data + operation->local_offset, operation->size},
        .desc = &registration->descriptor,
        .iov_count = 1,
        .addr = operation->link->peer->address,
        .rma_iov = &(struct fi_rma_iov){target.address + operation->remote_offset, operation->size,
                                        target.rkey},
        .rma_iov_count = 1,
        .context = &operation->context};
    remote_access_begin();
    ssize_t result = operation->kind == OFI_READ
                         ? fi_readmsg(endpoint.ep, &message, FI_COMPLETION)
                         : fi_writemsg(endpoint.ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    remote_access_end();
    return result;
}

static enum start start_transfer(struct ofi_operation *operation)
{
    struct ofi_link *link = operation->link;
    struct ofi_peer *peer = link->peer;
    bool is_write = operation->kind == OFI_WRITE;
    enum key_state state = key_state(operation->key);
    if (state == KEY_VOID)
        peer->transfers -= operation->is_offered;
    if (state != KEY_HELD)
        return state == KEY_VOID ? FINISHED : MUST_WAIT;
    /* It follows the data in earlier records: a read only that of requests that may be complete. */
    if (!operation->has_position)
        operation->position =
            is_write ? peer->data_end : smaller(peer->data_end, peer->transmitted);
    operation->has_position = true;
    if (!send_is_acked(peer, operation->position) || link->transfers == TRANSFERS_MAX ||
        peer->has_failed_transfer ||
        (is_write && (overlaps_unfinished_write(operation) || would_pass_its_data(operation))))
        return MUST_WAIT;
    bool needs_ack = is_write && endpoint.provider.completes_early;
    peer->transfers += !operation->is_offered;
    operation->is_offered = true;
    send_ensure_progress();
    if (!send_resolve(peer) || (needs_ack && !send_reserve(peer, sizeof(struct record_head))))
        return MUST_RETRY;
    ssize_t result = post_transfer(operation);
    if (result != 0) {
        peer->last_error = result == -FI_EAGAIN ? peer->last_error : (int)-result;
        return MUST_RETRY;
    }
    operation->is_posted = true;
    link->transfers++;
    link->barriers += is_write && !endpoint.provider.orders_sends;
    peer->leading_writes += is_write && endpoint.provider.orders_sends;
    if (needs_ack) {
        add_record(link, (struct record_head){.type = RECORD_EMPTY});
        send_is_acked(peer, operation->position = link->end);
    }
    return STARTED;
}

static enum start start(struct ofi_operation *operation)
{
    struct ofi_link *link = operation->link;
    switch (operation->kind) {
    case OFI_WRITE:
    case OFI_READ:
        return start_transfer(operation);
    case OFI_COPY:
        return start_copy(operation);
    case OFI_COMMAND:
        return start_command(operation);
    case OFI_NOTIFY:
    case OFI_COUNT_READS:
        if (link->barriers || (operation->kind == OFI_COUNT_READS && link->started.first)) {
            link->barriers++;
            return STARTED;
        }
        return !may_add_record(link)         ? MUST_WAIT
               : add_notification(operation) ? FINISHED
                                             : MUST_RETRY;
    default:
        operation->position = link->end;
        operation->has_position = !link->barriers;
        return STARTED;
    }
}

static bool has_reached_level(struct ofi_operation *operation)
{
    struct ofi_link *link = operation->link;
    if (!operation->has_position)
        operation->position = link->end;
    operation->has_position = true;
    enum completion_level level = operation->completion->level;
    /* Later messages follow the link's records in the stream. */
    return level == COMPLETE_VISIBLE
               ? send_is_acked(link->peer, operation->position)
               : level == COMPLETE_ORDERED || link->peer->transmitted >= operation->position;
}

/* For the oldest that has started. */
static enum start finish(struct ofi_operation *operation)
{
    struct ofi_link *link = operation->link;
    switch (operation->kind) {
    case OFI_WRITE:
    case OFI_READ:
        if (!operation->is_done || link->peer->acked < operation->position)
            return MUST_WAIT;
        link->transfers--;
        link->barriers -= operation->kind == OFI_WRITE && !endpoint.provider.orders_sends;
        return FINISHED;
    case OFI_NOTIFY:
    case OFI_COUNT_READS:
        if (!add_notification(operation))
            return MUST_RETRY;
        link->barriers--;
        return FINISHED;
    case OFI_NOTIFY_HERE:
        notification_set(operation->region->notifications, operation->id, operation->value);
        return FINISHED;
    case OFI_COMPLETE:
        if (!has_reached_level(operation))
            return MUST_WAIT;
        completion_release(operation->completion, GASPI_SUCCESS);
        return FINISHED;
    default:
        return operation->replies == operation->parts ? FINISHED : MUST_WAIT;
    }
}

bool backlog_advance(struct ofi_link *link)
{
    for (;;) {
        enum start oldest = MUST_WAIT;
        while (link->started.first &&
               (oldest = finish(ofi_operation_of(link->started.first))) == FINISHED)
            backlog_free_operation(ofi_operation_of(list_take(&link->started)));
        enum start next =
            link->backlog.first ? start(ofi_operation_of(link->backlog.first)) : MUST_WAIT;
        if (next == STARTED)
            list_append(&link->started, list_take(&link->backlog));
        else if (next == FINISHED)
            backlog_free_operation(ofi_operation_of(list_take(&link->backlog)));
        else
            return next != MUST_RETRY && oldest != MUST_RETRY;
    }
}

void backlog_on_completion(struct ofi_operation *operation, int error)
{
    operation->is_posted = false;
    if (!operation->link)
        return;
    struct ofi_peer *peer = operation->link->peer;
    if (error) {
        peer->last_error = error;
        peer->has_failed_transfer = true;
        return;
    }
    operation->is_done = true;
    peer->leading_writes -= operation->kind == OFI_WRITE && endpoint.provider.orders_sends;
    peer->transfers--;
    peer->has_transferred = true;
    peer->answers = 0;
    ofi_make_due(peer);
}

static bool awaits_reply(const struct ofi_operation *operation)
{
    return operation->command && command_has_reply(operation->command) &&
           operation->replies < operation->parts;
}

bool backlog_take_reply(struct ofi_link *link, const char *reply, size_t size)
{
    struct ofi_operation *operation = ofi_operation_of(link->started.first);
    while (operation && !awaits_reply(operation))
        operation = ofi_operation_of(operation->node.next);
    operation = operation ? operation : ofi_operation_of(link->backlog.first);
    if (!operation || !awaits_reply(operation))
        return false;
    struct command part = command_part(operation->command, OFI_PART_LIMIT, operation->replies);
    if (size != command_reply_size(&part))
        return false;
    command_take_reply(&part, reply);
    operation->replies++;
    link->awaited_bytes -= sizeof(struct record_head) + size;
    return true;
}

void backlog_drop(struct ofi_link *link, gaspi_return_t status)
{
    /* The provider may never give a lost peer's transfers back, but a severed one can still answer.
     */
    uint64_t patience = link->peer->entry.loss == REPORT_SEVERED ? ofi.host->silence_limit : SECOND;
    for (struct ofi_operation *operation;
         (operation = ofi_operation_of(
              list_take(link->started.first ? &link->started : &link->backlog)));) {
        if (operation->completion)
            completion_release(operation->completion, status);
        operation->link = NULL;
        operation->awaited_until = clock_now() + patience;
        if (operation->is_posted)
            list_append(&ofi.dropped, &operation->node);
        else
            backlog_free_operation(operation);
    }
}
