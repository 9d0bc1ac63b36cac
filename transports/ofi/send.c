#include "transports/ofi/send.h"

#include "common/cancel.h"
#include "lib/util/remote_access.h"

/* How long small writes wait for others to share their packet, if the program makes no other call.
 */
#define BATCH_DELAY (200 * MICROSECOND)

/* A stopped peer must leave room in the provider's queue for the others. */
enum { SENDS_MAX = 16 };

struct departure {
    struct list_node node;
    uint64_t position;
    struct completion *completion;
};

char *send_add(struct ofi_peer *peer, struct record_head head)
{
    char *room = buffer_extend(&peer->unacked, sizeof head + head.size, NULL);
    peer->fast_limit = 0;
    if (!room)
        return NULL;
    peer->end += sizeof head + head.size;
    return mempcpy(room, &head, sizeof head);
}

bool send_reserve(struct ofi_peer *peer, size_t size)
{
    if (buffer_room(&peer->unacked) >= size)
        return true;
    peer->fast_limit = 0;
    size *= 2; /* so that the next reservation finds room */
    if (!buffer_extend(&peer->unacked, size, NULL))
        return false;
    peer->unacked.size -= size;
    return true;
}

bool send_is_acked(struct ofi_peer *peer, uint64_t position)
{
    peer->wants_ack |= larger(peer->acked, peer->asked) < position;
    return peer->acked >= position;
}

void send_ensure_progress(void)
{
    if (!ofi.is_task_due && !ofi.poll_owner.is_left_to_callers) {
        ofi.is_task_due = true;
        progress_schedule(&ofi.poll_owner.task, BATCH_DELAY);
    }
}

bool send_resolve(struct ofi_peer *peer)
{
    if (LIKELY(peer->has_address))
        return true;
    struct contact contact = {0};
    if (!ofi.host->find_contact(ofi.host->index, peer->entry.rank, &contact))
        return false;
    peer->token = token_of(&contact.secret);
    int result =
        fi_av_insert(endpoint.av, contact.address + offsetof(struct endpoint_address, name), 1,
                     &peer->address, 0, NULL);
    if (result != 1)
        peer->last_error = result ? -result : FI_EADDRNOTAVAIL;
    return peer->has_address = result == 1;
}

static struct packet_head head_for(const struct ofi_peer *peer, uint64_t start, uint32_t flags)
{
    /* Pairs with the store in parse of receive.c. */
    return (struct packet_head){peer->token, start,
                                atomic_load_explicit(&peer->applied, memory_order_acquire),
                                ofi.host->rank, flags};
}

static bool send_packet(struct ofi_peer *peer, size_t size)
{
    struct packet_buffer *buffer = send_resolve(peer) ? endpoint_take_buffer() : NULL;
    if (!buffer)
        return false;
    uint64_t end = peer->sent + size;
    bool asks = (peer->wants_ack && end == peer->end) ||
                end >= larger(peer->asked, peer->acked) + STREAM_WINDOW / 4;
    struct packet_head head = head_for(peer, peer->sent, asks ? PACKET_WANTS_ACK : 0);
    memcpy(buffer->bytes, &head, sizeof head);
    if (size)
        memcpy(buffer->bytes + sizeof head, peer->unacked.bytes + (peer->sent - peer->acked), size);
    buffer->context.kind = POST_SEND;
    struct fi_msg message = {.msg_iov = &(struct iovec){buffer->bytes, sizeof head + size},
                             .desc = &buffer->descriptor,
                             .iov_count = 1,
                             .addr = peer->address,
                             .context = &buffer->context};
    remote_access_begin();
    ssize_t result = fi_sendmsg(endpoint.ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE);
    remote_access_end();
    if (result != 0) {
        peer->last_error = result == -FI_EAGAIN ? peer->last_error : (int)-result;
        list_append(&endpoint.spare_buffers, &buffer->node);
        return false;
    }
    buffer->peer = peer;
    buffer->start = peer->sent;
    buffer->end = peer->sent = end;
    buffer->is_complete = false;
    list_append(&peer->sends, &buffer->node);
    peer->send_count++;
    peer->told = head.acked;
    peer->asked = asks ? end : peer->asked;
    peer->wants_ack &= end != peer->end;
    return true;
}

bool send_push(struct ofi_peer *peer, bool only_full)
{
    size_t most = endpoint.provider.packet_size - sizeof(struct packet_head);
    /* What follows a failed write must not take effect. */
    while (peer->send_count < SENDS_MAX && !peer->has_failed_transfer && !peer->entry.is_lost &&
           !ofi.is_shut) {
        size_t size = smaller(smaller(peer->end, peer->acked + STREAM_WINDOW) - peer->sent, most);
        bool owes_ack = peer->told < peer->ack_due && peer->told < peer->applied;
        if (only_full ? size < most
                      : !size && !owes_ack && !(peer->wants_ack && peer->sent == peer->end))
            break;
        send_ensure_progress();
        if (!send_packet(peer, size))
            return false;
    }
    return true;
}

static void release_departures(struct ofi_peer *peer)
{
    bool has_released = false;
    for (struct departure *first;
         (first = LIST_ITEM(peer->departures.first, struct departure, node)) &&
         first->position <= peer->transmitted;
         has_released = true) {
        list_take(&peer->departures);
        completion_release(first->completion, GASPI_SUCCESS);
        free(first);
    }
    if (has_released)
        futex_event_signal(ofi.host->wakeup);
}

void send_on_completion(struct packet_buffer *buffer, int error)
{
    struct ofi_peer *peer = buffer->peer;
    buffer->is_complete = true;
    buffer->has_failed = error;
    peer->last_error = error ? error : peer->last_error;
    while ((buffer = LIST_ITEM(peer->sends.first, struct packet_buffer, node)) &&
           buffer->is_complete) {
        /* Behind a failed packet only acknowledgements count, until they have caught up. */
        if (!buffer->has_failed && buffer->start <= peer->transmitted)
            peer->transmitted = larger(peer->transmitted, buffer->end);
        list_append(&endpoint.spare_buffers, list_take(&peer->sends));
        peer->send_count--;
    }
    release_departures(peer);
    ofi_make_due(peer);
}

void send_on_ack(struct ofi_peer *peer, uint64_t acked)
{
    if (acked <= peer->acked || acked > peer->end)
        return;
    buffer_take(&peer->unacked, acked - peer->acked);
    peer->acked = acked;
    peer->transmitted = larger(peer->transmitted, acked);
    peer->sent = larger(peer->sent, acked);
    peer->fast_limit = 0;
    release_departures(peer);
    if (!peer->flush_end || acked < peer->flush_end)
        return;
    peer->flush_end = 0;
    if (--ofi.flushing_peers == 0) {
        completion_release_if_held(&ofi.remote_flush);
        futex_event_signal(ofi.host->wakeup);
    }
}

static bool detour(struct ofi_peer *peer, uint32_t flags, size_t size)
{
    struct packet_head head = head_for(peer, peer->detoured, flags);
    struct request request = {.opcode = OPCODE_SEND,
                              .rank = peer->entry.rank,
                              .head = &head,
                              .head_size = sizeof head,
                              .body = size ? peer->unacked.bytes + (peer->detoured - peer->acked)
                                           : NULL,
                              .body_size = size};
    if (transport_post_control(ofi.transport->companion, &request) != GASPI_SUCCESS)
        return false;
    peer->detoured += size;
    return true;
}

void send_detour(struct ofi_peer *peer, unsigned flag)
{
    enum { MOST = 64 << 10 };
    peer->detoured = larger(peer->detoured, peer->acked);
    while (flag == PACKET_PROBE && !peer->leading_writes && peer->detoured < peer->end &&
           detour(peer, 0, smaller(peer->end - peer->detoured, MOST)))
        continue;
    if (detour(peer, flag, 0) && flag == PACKET_PROBE) {
        peer->is_probed = true;
        peer->is_probed_since_failure = peer->has_failed_transfer;
    }
}

void send_drop(struct ofi_peer *peer)
{
    send_on_ack(peer, peer->end);
    buffer_free(&peer->unacked);
    peer->fast_limit = 0;
}

static bool add_message(struct ofi_peer *peer, struct record_head head,
                        const struct request *request)
{
    struct departure *departure = request->completion ? malloc(sizeof *departure) : NULL;
    char *room = departure || !request->completion ? send_add(peer, head) : NULL;
    if (!room) {
        free(departure);
        return false;
    }
    if (request->head_size)
        memcpy(room, request->head, request->head_size);
    remote_access_begin();
    if (request->body_size)
        memcpy(room + request->head_size, request->body, request->body_size);
    remote_access_end();
    if (departure) {
        *departure = (struct departure){.position = peer->end, .completion = request->completion};
        completion_hold(request->completion);
        list_append(&peer->departures, &departure->node);
    }
    if (!send_push(peer, false))
        ofi_make_due(peer);
    return true;
}

bool send_message(struct ofi_peer *peer, struct record_head head, const struct request *request)
{
    head.size = (uint32_t)(request->head_size + request->body_size);
    int cancel_state = cancel_disable();
    ofi_lock();
    bool is_taken = peer->entry.is_lost || ofi.is_shut || add_message(peer, head, request);
    ofi_unlock();
    cancel_restore(cancel_state);
    return is_taken;
}

void send_flush_remote(const struct request *request)
{
    /* A thread that has cleared this holds the completion already. */
    if (!ofi.has_unflushed)
        return;
    int cancel_state = cancel_disable();
    ofi_lock();
    struct list unflushed = ofi.unflushed;
    ofi.unflushed = (struct list){0};
    for (struct ofi_peer *peer;
         (peer = LIST_ITEM(list_take(&unflushed), struct ofi_peer, unflushed_node));) {
        enum flush_scope scope = request->rank == peer->entry.rank ? request->scope : FLUSH_ALL;
        if (scope == FLUSH_ALL_BUT_RANK) {
            list_append(&ofi.unflushed, &peer->unflushed_node);
            continue;
        }
        peer->is_unflushed = false;
        peer->fast_limit = 0;
        uint64_t end = ofi_requests_end(peer);
        if (send_is_acked(peer, end))
            continue;
        ofi.flushing_peers += !peer->flush_end;
        peer->flush_end = end;
        if (scope == FLUSH_ALL_WITH_SEND || !send_push(peer, false))
            ofi_make_due(peer);
        send_ensure_progress();
    }
    if (ofi.flushing_peers)
        completion_hold_once(&ofi.remote_flush, request->completion);
    ofi.has_unflushed = ofi.unflushed.first != NULL;
    ofi_unlock();
    cancel_restore(cancel_state);
}
