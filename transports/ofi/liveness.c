#include "transports/ofi/liveness.h"

#include "transports/ofi/backlog.h"
#include "transports/ofi/lane.h"
#include "transports/ofi/send.h"

/* A goodbye that takes longer goes through the companion. */
#define GOODBYE_DELAY (50 * MILLISECOND)

/* An acknowledgement that nobody has asked for comes within one tick. */
enum { STALLED_TICKS = 3 };

static void free_returned_operations(void)
{
    struct list dropped = ofi.dropped;
    ofi.dropped = (struct list){0};
    for (struct ofi_operation *operation; (operation = ofi_operation_of(list_take(&dropped)));) {
        if (operation->is_posted)
            list_append(&ofi.dropped, &operation->node);
        else
            backlog_free_operation(operation);
    }
}

void ofi_liveness_tick(void)
{
    free_returned_operations();
    OFI_PEERS_FOR_EACH(peer)
    {
        if (peer->entry.is_lost)
            continue;
        bool is_waiting = peer->acked < peer->end || ofi_lanes_are_busy(peer);
        bool has_stream_moved = peer->acked != peer->acked_at_tick;
        /* Neither must hide that the other is stuck. */
        bool has_moved = peer->transfers ? peer->has_transferred &&
                                               (has_stream_moved || peer->acked == peer->end)
                                         : has_stream_moved;
        peer->has_transferred = false;
        peer->acked_at_tick = peer->acked;
        peer->stalled_ticks = is_waiting && !has_moved ? peer->stalled_ticks + 1 : 0;
        if (!peer->is_probed && (peer->stalled_ticks >= STALLED_TICKS || peer->has_failed_transfer))
            send_detour(peer, PACKET_PROBE);
        if (peer->told < peer->applied) {
            peer->ack_due = larger(peer->ack_due, peer->applied);
            ofi_make_due(peer);
        }
        if (!is_waiting && !has_moved && peer->unacked.capacity > 4 * (size_t)COPY_MAX) {
            buffer_free(&peer->unacked);
            peer->fast_limit = 0;
        }
    }
    ofi_lanes_serve_due();
}

bool ofi_liveness_deliver(void)
{
    if (endpoint.provider.hands_to_kernel || !ofi_lock_patiently())
        return true;
    bool is_through = true;
    OFI_PEERS_FOR_EACH(peer)
    {
        if (!send_is_acked(peer, ofi_requests_end(peer))) {
            ofi_make_due(peer);
            is_through = false;
        }
    }
    ofi_lanes_serve_due();
    ofi_unlock();
    return is_through;
}

static bool say_goodbye(struct ofi_peer *peer, bool is_late)
{
    /* One that has left waits for the acknowledgement of its own goodbye. */
    if (peer->entry.is_lost)
        return peer->entry.loss != REPORT_LEFT || !peer->send_count || is_late;
    if (!peer->goodbye_end && (peer->end || peer->is_heard)) {
        if (!send_add(peer, (struct record_head){.type = RECORD_GOODBYE}))
            return false;
        peer->goodbye_end = peer->end;
    }
    if (send_is_acked(peer, peer->goodbye_end))
        return true;
    ofi_make_due(peer);
    if (peer->detoured < peer->goodbye_end && is_late && !(peer->is_probed && peer->leading_writes))
        send_detour(peer, PACKET_PROBE);
    return peer->detoured >= peer->goodbye_end || (is_late && peer->leading_writes);
}

/* A signal handler has interrupted the lock's holder. An empty message binds the companion to say
 * goodbye in this transport's place. */
static void delegate_goodbyes(void)
{
    OFI_PEERS_FOR_EACH(peer)
    if (!peer->entry.is_lost)
        transport_post_control(
            ofi.transport->companion,
            &(struct request){.opcode = OPCODE_SEND, .rank = peer->entry.rank, .head = ""});
    ofi.has_left = ofi.is_delegated = true;
}

bool ofi_liveness_say_goodbye(void)
{
    peer_table_note_leaving(&ofi.peers);
    if (!ofi.is_delegated && !ofi_lock_patiently())
        delegate_goodbyes();
    if (ofi.is_delegated)
        return true;
    uint64_t now = clock_now();
    bool is_through = true;
    OFI_PEERS_FOR_EACH(peer)
    is_through &= say_goodbye(peer, now > ofi.peers.leaving_since + GOODBYE_DELAY);
    ofi_lanes_serve_due();
    if (is_through)
        ofi.has_left = true;
    ofi_unlock();
    return is_through;
}

void ofi_liveness_lose(struct ofi_peer *peer, enum peer_report loss, const char *cause)
{
    ofi_lock();
    bool is_first = peer_entry_lose(&peer->entry, loss);
    if (is_first)
        ofi_lanes_drop(peer, cause);
    ofi_unlock();
    if (!is_first)
        return;
    keys_forget(&ofi.keys, &peer->entry);
    peer_entry_report_loss(&peer->entry, cause);
}

void ofi_liveness_sever(struct ofi_peer *peer, const char *cause)
{
    ofi_lock();
    send_detour(peer, PACKET_SEVERS);
    ofi_unlock();
    ofi_liveness_lose(peer, REPORT_SEVERED, cause);
}

/* The peer runs. A failed transfer is then the network's fault, and may have taken effect in part.
 */
void ofi_liveness_on_answer(struct ofi_peer *peer, bool is_postponed)
{
    ofi_lock();
    peer->is_probed = false;
    peer->stalled_ticks = 0;
    peer->answers = is_postponed ? 0 : peer->answers + 1;
    bool has_failed = peer->is_probed_since_failure ||
                      (uint64_t)peer->answers * STALLED_TICKS * OFI_TICK > ofi.host->silence_limit;
    int error = peer->last_error ? peer->last_error : FI_ETIMEDOUT;
    ofi_unlock();
    if (!has_failed)
        return;
    char cause[256];
    (void)snprintf(cause, sizeof cause,
                   "it answers over tcp, but the provider %s has failed to reach it: %s; check the "
                   "fabric, or set GASPI_TRANSPORT=tcp",
                   endpoint.address.provider, libfabric.strerror(error));
    ofi_liveness_sever(peer, cause);
}
