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
        bool has_moved = peer->moves != peer->moves_at_tick;
        peer->moves_at_tick = peer->moves;
        peer->stalled_ticks = is_waiting && !has_moved ? peer->stalled_ticks + 1 : 0;
        if (!peer->is_probed && (peer->stalled_ticks >= STALLED_TICKS || peer->has_failed_transfer))
            send_detour(peer, PACKET_PROBE);
        if (peer->told < peer->applied) {
            peer->ack_due = larger(peer->ack_due, peer->applied);
            ofi_make_due(peer);
        }
        if (!is_waiting && !has_moved && peer->unacked.capacity > COPY_MAX) {
            buffer_free(&peer->unacked);
            peer->fast_limit = 0;
        }
    }
    ofi_lanes_serve_due();
}

static bool say_goodbye(struct ofi_peer *peer)
{
    if (!peer->has_said_goodbye && (peer->end || peer->is_heard) &&
        !(peer->has_said_goodbye = send_add(peer, (struct record_head){.type = RECORD_GOODBYE})))
        return false;
    if (send_is_acked(peer, peer->end))
        return true;
    ofi_make_due(peer);
    if (peer->detoured < peer->end && clock_now() > ofi.peers.leaving_since + GOODBYE_DELAY)
        send_detour(peer, PACKET_PROBE);
    return peer->detoured == peer->end || (peer->is_probed && peer->unfinished_writes);
}

bool ofi_liveness_leave(enum leave_step step)
{
    bool is_through = true;
    if (step != LEAVE_DELIVER)
        peer_table_note_leaving(&ofi.peers);
    OFI_PEERS_FOR_EACH(peer)
    {
        if (peer->entry.is_lost) {
            /* It waits for the acknowledgement of its goodbye. */
            is_through &= step == LEAVE_DELIVER || peer->entry.loss != REPORT_LEFT ||
                          !peer->send_count ||
                          clock_now() > ofi.peers.leaving_since + GOODBYE_DELAY;
        } else if (step != LEAVE_DELIVER) {
            is_through &= say_goodbye(peer);
        } else if (!send_is_acked(peer, peer->requests_end)) {
            ofi_make_due(peer);
            is_through = false;
        }
    }
    ofi_lanes_serve_due();
    if (is_through && step != LEAVE_DELIVER)
        ofi.has_left = true;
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
void ofi_liveness_on_answer(struct ofi_peer *peer)
{
    ofi_lock();
    peer->is_probed = false;
    peer->stalled_ticks = 0;
    bool has_failed =
        peer->has_failed_transfer ||
        (uint64_t)++peer->answers * STALLED_TICKS * OFI_TICK > ofi.host->silence_limit;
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
