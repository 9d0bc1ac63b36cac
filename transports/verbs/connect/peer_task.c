#include "transports/verbs/connect/peer_task.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "transports/verbs/connect/control_receive.h"
#include "transports/verbs/connect/handshake.h"
#include "transports/verbs/connect/peer_state.h"
#include "transports/verbs/control/closing.h"
#include "transports/verbs/rma/link_setup.h"

#define SEVER_INTERVAL (100 * MILLISECOND)
#define DIAL_TURN (2 * SECOND)
#define GOODBYE_TURN (5 * SECOND)
enum {
    SEVER_TRIES = 4,
    DIAL_TURNS_MAX = 16,
    SHUT_OUT_TRIES = 1500, /* ms; longer than the kernel may block on an address (resolver.h) */
};

/* A halted queue pair needs a moment to hand back the shared receive buffers that it has taken.
 * Destroying it at once would lose them. */
static void destroy_connection(struct verbs_peer *peer)
{
    if (peer->qp && peer->tries++ == 0) {
        queue_pair_halt(peer->qp);
        verbs_peer_defer(peer, PEER_LINGER);
    } else if (peer->qp || peer->id) {
        handshake_disconnect(peer);
    }
}

/* A failed queue pair proves no death. The peer is told by datagram that the connection is over,
 * and counts as dead only if it does not answer that either. Meanwhile its goodbye may come. */
static void confirm_failure(struct verbs_peer *peer)
{
    control_cq_drain();
    if (peer->state != PEER_SUSPECT)
        return;
    if (peer->sender.has_goodbye) { /* it may have hung up on our goodbye */
        verbs_peer_lose(peer, REPORT_LEFT, NULL);
    } else if (peer->has_contact && peer->tries < SEVER_TRIES) {
        if (verbs_peer_is_resolving(peer))
            return;
        peer->tries++;
        handshake_send(peer, HANDSHAKE_SEVER);
        verbs_peer_defer(peer, SEVER_INTERVAL);
    } else {
        verbs_peer_lose_to_error(peer, peer->seems_dead ? REPORT_DEAD : REPORT_SEVERED);
    }
}

static void take_step(struct verbs_peer *peer)
{
    enum verbs_peer_state state = peer->state;
    switch (state) {
    case PEER_IDLE:
        if (peer->is_wanted)
            handshake_dial(peer);
        break;
    case PEER_DIALING:
    case PEER_ACCEPTED:
        handshake_repeat(peer);
        break;
    case PEER_CONNECTED:
        break;
    case PEER_SUSPECT:
        confirm_failure(peer);
        break;
    case PEER_LOST:
        destroy_connection(peer);
        break;
    }
}

static void close_if_due(struct verbs_peer *peer)
{
    /* A peer that has the goodbye answers nothing. */
    if (peer->sender.has_goodbye && peer->sender.unsent == 0 &&
        (peer->closing != CLOSING_NONE || peer->slot.state == SLOT_RECLAIMED)) {
        verbs_peer_lose(peer, REPORT_LEFT, NULL);
        return;
    }
    enum closing_outcome outcome = closing_advance(peer);
    if (outcome != OUTCOME_OPEN)
        handshake_reset(peer, outcome == OUTCOME_UNHEARD);
}

/* It grows, or on a slow fabric no dial might ever end within its turn. */
static uint64_t dial_turn(const struct verbs_peer *peer)
{
    return DIAL_TURN * smaller(larger(peer->attempt, 1), DIAL_TURNS_MAX);
}

static void give_slot_back_if_due(struct verbs_peer *peer)
{
    struct qp_slot *slot = &peer->slot;
    enum verbs_peer_state state = peer->state;
    if (state == PEER_CONNECTED) {
        close_if_due(peer);
    } else if (!peer->qp && (state == PEER_LOST || (state == PEER_IDLE && !peer->is_wanted))) {
        qp_slot_release(slot);
    } else if (state <= PEER_DIALING && slot->state == SLOT_GRANTED &&
               qp_share_is_awaited(slot->kind) && clock_now() - slot->since > dial_turn(peer)) {
        /* A peer that is stopped or dead must not keep this rank from all others. */
        handshake_retry(peer);
        qp_slot_release(slot);
    }
}

static void run_peer(struct progress_task *task)
{
    struct verbs_peer *peer = CONTAINER_OF(task, struct verbs_peer, task);
    pthread_mutex_lock(&verbs_peers.progress);
    if (peer->is_abandoned && peer->state != PEER_LOST) {
        control_cq_drain();
        verbs_peer_lose(peer, REPORT_DEAD, NULL);
    }
    verbs_peer_handle_held(peer);
    if (peer->has_error && peer->state < PEER_SUSPECT)
        verbs_peer_enter(peer, PEER_SUSPECT);
    if (peer->state < PEER_SUSPECT) {
        if (atomic_exchange(&peer->must_disconnect, false))
            links_close_idle(peer);
        links_advance(peer);
        keys_return_recalled(&verbs_peers.keys, &peer->entry);
    } else if (peer->has_draining_links) {
        links_drop(peer);
    }
    uint64_t now = clock_now();
    if (now >= peer->due)
        take_step(peer);
    else
        progress_schedule(task, peer->due - now);
    give_slot_back_if_due(peer);
    pthread_mutex_unlock(&verbs_peers.progress);
}

static struct peer_entry *create_peer(struct peer_table *table)
{
    (void)table;
    struct verbs_peer *peer = calloc(1, sizeof *peer);
    if (peer)
        peer->task.run = run_peer;
    return (struct peer_entry *)peer;
}

/* Of the goodbyes that are not delivered. */
static struct {
    size_t count;
    uint64_t since;
} goodbyes;

bool verbs_peers_open(void)
{
    qp_share_open(&verbs_peers.progress);
    goodbyes.count = 0;
    verbs_peers.table = (struct peer_table){.host = verbs_nic.host, .create = create_peer};
    return peer_table_open(&verbs_peers.table);
}

/* True once the peer needs nothing more from this rank. */
static bool say_goodbye(struct verbs_peer *peer)
{
    if (peer->state == PEER_LOST || peer->entry.rank == verbs_nic.host->rank)
        return true;
    if (control_qp_send_goodbye(peer))
        return peer->sender.unsent == 0;
    /* No goodbye is worth a new connection, but the peer may have accepted one already. */
    if (peer->state == PEER_DIALING) {
        if (verbs_peer_is_resolving(peer))
            return false;
        handshake_send(peer, HANDSHAKE_GONE);
    }
    verbs_peer_lose(peer, REPORT_LEFT, NULL);
    return true;
}

/* A stopped rank looks like one behind an outage, but on our own port there can be no outage. */
static bool may_be_in_outage(const struct verbs_peer *peer)
{
    uint64_t limit = larger(verbs_nic.host->silence_limit, queue_pair_retry_time() + SECOND);
    return !gid_equals(&peer->address.gid, &verbs_nic.address.gid) &&
           clock_now() - verbs_peers.table.leaving_since < limit;
}

/* On an open connection, a stopped rank's card takes the last messages. A new connection needs the
 * rank itself, so it is waited for, as by a request that has no link. */
static bool may_give_up_goodbye(const struct verbs_peer *peer)
{
    return !peer->sender.must_deliver && !may_be_in_outage(peer);
}

bool verbs_peers_leave(bool is_overdue)
{
    pthread_mutex_lock(&verbs_peers.progress);
    peer_table_note_leaving(&verbs_peers.table);
    control_cq_drain();
    bool is_done = true;
    size_t count = 0;
    VERBS_PEERS_FOR_EACH (peer) {
        if (!say_goodbye(peer)) {
            count++;
            is_done &= is_overdue && may_give_up_goodbye(peer);
        }
    }
    if (count != goodbyes.count)
        goodbyes.since = clock_now();
    goodbyes.count = count;
    /* Goodbyes that take turns are not late while they get fewer. */
    if (count && qp_share_has_run_out() && clock_now() - goodbyes.since < GOODBYE_TURN)
        is_done = false;
    pthread_mutex_unlock(&verbs_peers.progress);
    return is_done;
}

static bool lock_unless_stuck(pthread_mutex_t *lock, unsigned tries)
{
    for (; pthread_mutex_trylock(lock) != 0; tries--) {
        if (!tries)
            return false;
        sleep_uncancelled(MILLISECOND);
    }
    return true;
}

/* If an interrupted thread holds `progress` for good, no other thread can destroy a queue pair
 * either. A queue pair that the interrupted thread may be posting to is spared, since the hns
 * provider would spin on its lock. */
void verbs_peers_shut_out(void)
{
    bool has_progress = lock_unless_stuck(&verbs_peers.progress, SHUT_OUT_TRIES);
    if (lock_unless_stuck(&verbs_peers.lock, SHUT_OUT_TRIES)) {
        VERBS_PEERS_FOR_EACH (peer)
            queue_pair_halt(peer->qp);
        pthread_mutex_unlock(&verbs_peers.lock);
    }
    links_halt();
    if (has_progress)
        pthread_mutex_unlock(&verbs_peers.progress);
}

void verbs_peers_tick(void)
{
    pthread_mutex_lock(&verbs_peers.progress);
    VERBS_PEERS_FOR_EACH (peer) {
        /* It may have become the successor after its connection was closed. */
        if (peer->state == PEER_IDLE && closing_is_barred(peer) &&
            !atomic_exchange(&peer->is_wanted, true))
            progress_request(&peer->task);
        if (peer->state != PEER_CONNECTED)
            continue;
        if (verbs_nic.host->has_exited(
                peer->entry.rank)) /* confirm_failure looks for its goodbye */
            verbs_peer_suspect(peer, (struct connection_error){.text = "its process has ended",
                                                               .suggests_death = true});
        else
            control_qp_probe(peer);
    }
    control_qps_tick();
    pthread_mutex_unlock(&verbs_peers.progress);
}

void verbs_peer_free(struct peer_entry *entry)
{
    struct verbs_peer *peer = (struct verbs_peer *)entry;
    queue_pair_destroy(&peer->qp);
    for (size_t queue = 0; queue < LANE_COUNT; queue++) {
        queue_pair_destroy(&peer->responders[queue]);
        free(peer->claims[queue]);
    }
    if (peer->id)
        rdmacm.destroy_id(peer->id);
    keys_free(entry);
    control_qp_free_queued(peer);
    while (peer->held.first)
        free(list_take(&peer->held));
    free(peer->assembly);
    free(peer);
}
