#include "transports/ofi/receive.h"

#include "common/shortage.h"
#include "lib/seam/command_target.h"
#include "lib/util/remote_access.h"
#include "transports/ofi/backlog.h"
#include "transports/ofi/liveness.h"
#include "transports/ofi/send.h"

/* Bytes of a stream that have come before their turn, or a packet from the companion. */
struct kept_packet {
    struct list_node node;
    uint64_t start;
    size_t size;
    gaspi_rank_t sender;
    char bytes[];
};

enum outcome { APPLIED, IS_POSTPONED, IS_INVALID, LACKS_MEMORY };

/* Most records of a packet name the same segment. */
static struct region *region_for(const struct record_head *head, struct region **last)
{
    const struct region *region = *last;
    if (!region || region->descriptor.id != head->segment ||
        region->descriptor.generation != head->generation || region->notifications->is_closed)
        *last = ofi.host->find_region((gaspi_segment_id_t)head->segment, head->generation);
    return *last;
}

static enum outcome apply_write(const struct record_head *head, const char *bytes,
                                const struct region *region)
{
    if (!region)
        return APPLIED;
    if (region->gpu || head->offset >= region->size || head->size > region->size - head->offset)
        return IS_INVALID;
    remote_access_begin();
    copy_bytes(region->data + head->offset, bytes, head->size);
    remote_access_end();
    return APPLIED;
}

static enum outcome serve_command(struct ofi_peer *peer, const struct record_head *head,
                                  const char *bytes)
{
    static char reply[OFI_PART_LIMIT];
    struct command part;
    if (!command_decode(bytes, head->size, OFI_PART_LIMIT, &part) ||
        command_wire_size(&part) != head->size)
        return IS_INVALID;
    enum service service = command_serve(ofi.host, &part, reply);
    if (service != SERVED)
        return service == SERVICE_POSTPONED ? IS_POSTPONED : IS_INVALID;
    struct request request = {.body = reply, .body_size = command_reply_size(&part)};
    for (unsigned pauses = 0;
         command_has_reply(&part) &&
         !send_message(peer, (struct record_head){.type = RECORD_REPLY, .queue = head->queue},
                       &request);)
        if (!await_memory(&pauses, "a reply"))
            return LACKS_MEMORY;
    return APPLIED;
}

static enum outcome take_reply(struct ofi_peer *peer, const struct record_head *head,
                               const char *bytes)
{
    ofi_lock();
    struct ofi_link *link = head->queue < LANE_COUNT ? peer->links[head->queue] : NULL;
    bool is_taken = link && backlog_take_reply(link, bytes, head->size);
    ofi_unlock();
    return is_taken ? APPLIED : IS_INVALID;
}

static void take_goodbye(struct ofi_peer *peer)
{
    ofi_lock();
    peer->applied = peer->ack_due = peer->applied + sizeof(struct record_head);
    send_push(peer, false);
    ofi_unlock();
    ofi_liveness_lose(peer, REPORT_LEFT, NULL);
}

static enum outcome apply(struct ofi_peer *peer, const struct record_head *head, const char *bytes,
                          struct region **last)
{
    switch (head->type) {
    case RECORD_EMPTY:
        return APPLIED;
    case RECORD_WRITE:
        return apply_write(head, bytes, region_for(head, last));
    case RECORD_SET:
    case RECORD_ADD:
        if (head->offset >= ofi.host->config->notification_num)
            return IS_INVALID;
        if (region_for(head, last))
            notification_update((*last)->notifications, (gaspi_notification_id_t)head->offset,
                                head->value, head->type == RECORD_ADD);
        return APPLIED;
    case RECORD_COMMAND:
        return serve_command(peer, head, bytes);
    case RECORD_REPLY:
        return take_reply(peer, head, bytes);
    case RECORD_MESSAGE:
        *last = NULL; /* a handler may end a segment */
        ofi.host->deliver(peer->entry.rank, bytes, head->size, -1);
        return APPLIED;
    case RECORD_KEY:
        keys_handle_message(&ofi.keys, &peer->entry, bytes, head->size);
        return APPLIED;
    case RECORD_GOODBYE:
        take_goodbye(peer);
        return APPLIED;
    default:
        return IS_INVALID;
    }
}

/* Applies the whole records that the bytes begin with, and says how many bytes those were. */
static enum outcome parse(struct ofi_peer *peer, const char *bytes, size_t size, size_t *used)
{
    struct region *last = NULL;
    struct record_head head;
    uint64_t start = peer->applied;
    for (*used = 0; size - *used >= sizeof head && !peer->entry.is_lost;) {
        memcpy(&head, bytes + *used, sizeof head);
        if (head.size > MESSAGE_MAX)
            return IS_INVALID;
        if (size - *used - sizeof head < head.size)
            break;
        enum outcome outcome = apply(peer, &head, bytes + *used + sizeof head, &last);
        if (outcome != APPLIED)
            return outcome;
        *used += sizeof head + head.size;
        /* Pairs with the load in head_for of send.c. */
        atomic_store_explicit(&peer->applied, start + *used, memory_order_release);
    }
    return APPLIED;
}

/* False if the stream is postponed. */
static bool conclude(struct ofi_peer *peer, enum outcome outcome)
{
    if (outcome == IS_INVALID)
        ofi_liveness_sever(peer, "it sent an invalid request; all ranks need the same "
                                 "gaspi_config_t and version of Farside");
    else if (outcome == LACKS_MEMORY)
        ofi_liveness_sever(peer, "there was no memory here for its request; free some memory");
    if (outcome == IS_POSTPONED) {
        peer->is_postponed = true;
        progress_schedule(&ofi.resuming, POSTPONEMENT);
    }
    return outcome != IS_POSTPONED;
}

static enum outcome parse_unparsed(struct ofi_peer *peer)
{
    size_t used;
    enum outcome outcome = parse(peer, peer->unparsed.bytes, peer->unparsed.size, &used);
    buffer_take(&peer->unparsed, used);
    return outcome;
}

static uint64_t received_of(const struct ofi_peer *peer)
{
    return peer->applied + peer->unparsed.size;
}

/* For bytes that begin no later than the stream's end. */
static void extend(struct ofi_peer *peer, uint64_t start, const char *bytes, size_t size)
{
    size_t used = received_of(peer) - start;
    if (used >= size)
        return;
    bytes += used;
    size -= used;
    used = 0;
    bool is_direct = !peer->unparsed.size;
    enum outcome outcome = is_direct ? parse(peer, bytes, size, &used) : APPLIED;
    if (!buffer_add(&peer->unparsed, bytes + used, size - used, "a message"))
        outcome = LACKS_MEMORY;
    else if (!is_direct && !peer->is_postponed)
        outcome = parse_unparsed(peer);
    conclude(peer, outcome);
}

static struct kept_packet *keep(const void *bytes, size_t size)
{
    struct kept_packet *kept = malloc_retrying(sizeof *kept + size, "a message");
    if (kept) {
        *kept = (struct kept_packet){.size = size};
        memcpy(kept->bytes, bytes, size);
    }
    return kept;
}

/* Without memory the bytes are dropped, and come again through the companion. */
static void keep_early(struct ofi_peer *peer, uint64_t start, const char *bytes, size_t size)
{
    struct kept_packet *kept = keep(bytes, size);
    if (!kept)
        return;
    kept->start = start;
    struct kept_packet *last = LIST_ITEM(list_last(&peer->early_packets), struct kept_packet, node);
    if (!last || last->start <= start) {
        list_append(&peer->early_packets, &kept->node);
        return;
    }
    struct list_node **next = &peer->early_packets.first;
    while (LIST_ITEM(*next, struct kept_packet, node)->start <= start)
        next = &(*next)->next;
    kept->node.next = *next;
    *next = &kept->node;
}

static void take_bytes(struct ofi_peer *peer, uint64_t start, const char *bytes, size_t size)
{
    if (start > received_of(peer)) {
        keep_early(peer, start, bytes, size);
        return;
    }
    extend(peer, start, bytes, size);
    for (struct kept_packet *first;
         (first = LIST_ITEM(peer->early_packets.first, struct kept_packet, node)) &&
         !peer->entry.is_lost && first->start <= received_of(peer);
         free(first)) {
        list_take(&peer->early_packets);
        extend(peer, first->start, first->bytes, first->size);
    }
}

static void take_packet(const struct packet_head *head, const char *bytes, size_t size,
                        bool is_detoured)
{
    /* Once its goodbyes are out, this rank makes no new acquaintance. */
    struct ofi_peer *peer =
        (struct ofi_peer *)(ofi.has_left
                                ? ofi.peers.by_rank[head->sender]
                                : peer_table_get_retrying(&ofi.peers, (gaspi_rank_t)head->sender));
    if (!peer || peer->entry.is_lost)
        return;
    ofi_lock();
    peer->is_heard = true;
    if (!is_detoured && !peer->transfers)
        peer->answers = 0;
    if (head->flags & (PACKET_WANTS_ACK | PACKET_PROBE))
        peer->ack_due = larger(peer->ack_due, head->start + size);
    send_on_ack(peer, head->acked);
    ofi_unlock();
    if (size)
        take_bytes(peer, head->start, bytes, size);
    ofi_lock();
    ofi_make_due(peer);
    if (is_detoured && (head->flags & PACKET_PROBE) && !peer->entry.is_lost)
        send_detour(peer, PACKET_ANSWER | (peer->is_postponed ? PACKET_POSTPONED : 0));
    ofi_unlock();
    if (is_detoured && (head->flags & PACKET_SEVERS))
        ofi_liveness_lose(peer, REPORT_SEVERED,
                          "it has given this rank up; see its line for the cause");
    else if (is_detoured && (head->flags & PACKET_ANSWER))
        ofi_liveness_on_answer(peer, head->flags & PACKET_POSTPONED);
    if (peer->entry.is_lost || (!peer->unparsed.size && peer->unparsed.capacity > 4 * MESSAGE_MAX))
        buffer_free(&peer->unparsed);
}

void receive_packet(const char *packet, size_t size)
{
    struct packet_head head;
    if (size < sizeof head)
        return;
    memcpy(&head, packet, sizeof head);
    if (head.token == ofi.token && head.sender < ofi.host->rank_count)
        take_packet(&head, packet + sizeof head, size - sizeof head, false);
}

void receive_keep_detoured(gaspi_rank_t sender, const void *packet, size_t size)
{
    struct kept_packet *kept = size >= sizeof(struct packet_head) ? keep(packet, size) : NULL;
    if (!kept)
        return;
    kept->sender = sender;
    stack_push(&ofi.detoured_packets, &kept->node);
    progress_request(&ofi.poll_owner.task);
}

void receive_detoured(void)
{
    struct list_node *oldest = NULL;
    for (struct list_node *node = atomic_exchange(&ofi.detoured_packets, NULL), *next; node;
         node = next) {
        next = node->next;
        node->next = oldest;
        oldest = node;
    }
    for (struct kept_packet *kept; (kept = LIST_ITEM(oldest, struct kept_packet, node));
         free(kept)) {
        oldest = oldest->next;
        struct packet_head head;
        memcpy(&head, kept->bytes, sizeof head);
        head.sender = kept->sender;
        if (!ofi.is_shut)
            take_packet(&head, kept->bytes + sizeof head, kept->size - sizeof head, true);
    }
}

bool receive_resume(struct ofi_peer *peer)
{
    if (!peer->is_postponed || peer->entry.is_lost)
        return true;
    peer->is_postponed = false;
    bool is_through = conclude(peer, parse_unparsed(peer));
    ofi_lock();
    ofi_make_due(peer);
    ofi_unlock();
    return is_through;
}

void receive_drop(struct ofi_peer *peer)
{
    buffer_free(&peer->unparsed);
    while (peer->early_packets.first)
        free(LIST_ITEM(list_take(&peer->early_packets), struct kept_packet, node));
}
