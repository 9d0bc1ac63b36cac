#include "transports/verbs/connect/handshake.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "transports/verbs/connect/cm.h"
#include "transports/verbs/connect/control_receive.h"
#include "transports/verbs/connect/datagram.h"
#include "transports/verbs/connect/peer_state.h"
#include "transports/verbs/control/closing.h"

#define FIRST_PAUSE (20 * MILLISECOND)
enum {
    DOUBLINGS_MAX = 6,
    QUIET_PAUSES = 3, /* that end a turn of datagrams, so that the last hello has its answer */
    LARGE_JOB_PATIENCE = 3,
    PATIENCE_MAX = 16,
};

static const char fabric_remedy[] =
    "check that both ports are on one fabric, or choose them with GASPI_VERBS_DEVICE";

static uint64_t sign(const struct secret *secret, const struct verbs_handshake *message)
{
    return secret_sign(secret, message, offsetof(struct verbs_handshake, proof));
}

struct verbs_handshake handshake_compose(const struct verbs_peer *peer,
                                         enum verbs_handshake_kind kind)
{
    struct verbs_handshake message = {
        .qp_address = peer->qp_address,
        .closings = peer->closings,
        .attempt = kind == HANDSHAKE_HELLO ? peer->attempt : peer->accepted_attempt,
        .sender = verbs_nic.host->rank,
        .kind = (uint16_t)kind,
    };
    message.proof = sign(&peer->secret, &message);
    return message;
}

bool handshake_send(struct verbs_peer *peer, enum verbs_handshake_kind kind)
{
    struct verbs_handshake message = handshake_compose(peer, kind);
    return resolution_has_succeeded(&peer->resolution) && datagram_send(&peer->address, &message);
}

static bool find_contact(struct verbs_peer *peer)
{
    const struct transport_host *host = verbs_nic.host;
    if (peer->has_contact)
        return true;
    if (peer->entry.rank == host->rank) {
        peer->address = verbs_nic.address;
    } else {
        struct contact contact;
        if (!host->find_contact(host->index, peer->entry.rank, &contact) ||
            contact.size != sizeof peer->address)
            return false;
        memcpy(&peer->address, contact.address, sizeof peer->address);
        peer->secret = contact.secret;
    }
    peer->has_contact = true;
    return true;
}

struct verbs_peer *handshake_identify(const struct verbs_handshake *message)
{
    const struct transport_host *host = verbs_nic.host;
    if (message->proof != sign(&host->secret, message) || message->sender >= host->rank_count ||
        message->sender == host->rank)
        return NULL;
    struct verbs_peer *peer = verbs_peer(message->sender);
    if (!peer || !find_contact(peer))
        return NULL;
    handshake_note_route(peer, true);
    return peer;
}

void handshake_disconnect(struct verbs_peer *peer)
{
    control_qp_destroy(peer);
    if (peer->id)
        rdmacm.destroy_id(peer->id);
    peer->id = NULL;
}

void handshake_reset(struct verbs_peer *peer, bool must_redial)
{
    control_cq_drain();
    if (peer->state != PEER_CONNECTED)
        return;
    peer->closing = CLOSING_OVER;
    verbs_peer_enter(peer, PEER_IDLE);
    handshake_disconnect(peer);
    peer->closing = CLOSING_NONE;
    peer->closings++;
    peer->attempt = peer->accepted_attempt = 0;
    peer->is_wanted = must_redial;
    control_qp_resume(peer);
    qp_slot_release(&peer->slot);
}

bool handshake_conclude(struct verbs_peer *peer)
{
    control_cq_drain();
    if (peer->state != PEER_CONNECTED ||
        (peer->closing != CLOSING_ASKED && !verbs_peer_is_closed(peer)))
        return false;
    /* Without MESSAGE_CLOSED the peer may as well have died, which a dial shows. */
    handshake_reset(peer, peer->closing == CLOSING_ASKED);
    return true;
}

static bool create(struct verbs_peer *peer)
{
    if (control_qp_create(peer))
        return true;
    verbs_peer_note_shortage(peer, "create a queue pair");
    return false;
}

static bool connect_to(struct verbs_peer *peer, struct qp_address remote)
{
    peer->path = path_to(&peer->address);
    /* The connection manager has resolved the address by itself. */
    if ((peer->id ? cm_refine_path(peer->id, &peer->path)
                  : resolution_has_succeeded(&peer->resolution)) &&
        queue_pair_connect(peer->qp, &peer->path, peer->qp_address, remote) &&
        control_qp_start_receiving(peer)) {
        verbs_peer_end_shortage(peer);
        return true;
    }
    verbs_peer_note_shortage(peer, "connect a queue pair");
    return false;
}

static uint64_t pause_after(size_t tries)
{
    return FIRST_PAUSE << smaller(tries, DOUBLINGS_MAX);
}

static bool is_late(const struct verbs_peer *peer)
{
    return (clock_now() - peer->dialing_since) / MILLISECOND > verbs_nic.host->config->sn_timeout;
}

static void warn_of_silence(struct verbs_peer *peer)
{
    if (peer->is_overdue || !is_late(peer) || peer->sender.unsent == 0)
        return;
    peer->is_overdue = true;
    log_line("rank %u does not answer, and is still being called; unless it is stopped or has "
             "ended, %s",
             peer->entry.rank, fabric_remedy);
}

static void lose_to_fabric(struct verbs_peer *peer, enum peer_report loss, const char *what)
{
    char cause[EXPLANATION_MAX];
    (void)snprintf(cause, sizeof cause, "%s; %s", what, fabric_remedy);
    verbs_peer_lose(peer, loss, cause);
}

void handshake_note_route(struct verbs_peer *peer, bool is_resolved)
{
    if (is_resolved)
        peer->unreachable_since = 0;
    else if (!peer->unreachable_since)
        peer->unreachable_since = clock_now();
}

static bool has_outlasted_limit(uint64_t since)
{
    return since && clock_now() - since >= verbs_nic.host->silence_limit;
}

/* True if the peer is lost. Its silence alone is no reason, as a stopped rank is silent too. */
static bool give_up_if_due(struct verbs_peer *peer)
{
    const struct transport_host *host = verbs_nic.host;
    if (host->has_exited(peer->entry.rank))
        verbs_peer_lose(peer, REPORT_LEFT, NULL);
    else if (has_outlasted_limit(peer->unreachable_since))
        lose_to_fabric(peer, REPORT_DEAD, "its address cannot be resolved");
    else if (has_outlasted_limit(peer->dialing_since) && host->is_suspected(peer->entry.rank))
        lose_to_fabric(peer, REPORT_DEAD, "it does not answer, and another rank has lost it");
    return peer->state == PEER_LOST;
}

const char *handshake_obstacle(const struct nic_address *address)
{
    if (address->is_roce != verbs_nic.address.is_roce)
        return "one of the two is on InfiniBand and one on RoCE; choose their ports with "
               "GASPI_VERBS_DEVICE";
    if (address->partition != verbs_nic.address.partition)
        return "the two are in different partitions; name one with GASPI_VERBS_PKEY";
    if (!address->is_roce && !verbs_nic.host->required &&
        address->gid.global.subnet_prefix != verbs_nic.address.gid.global.subnet_prefix)
        return "the two are in different subnets; choose their ports with GASPI_VERBS_DEVICE, or "
               "set GASPI_TRANSPORT=verbs if a router joins them";
    return NULL;
}

void handshake_dial(struct verbs_peer *peer)
{
    if (!find_contact(peer)) {
        verbs_peer_lose(peer, REPORT_REFUSED, NULL);
        return;
    }
    const char *obstacle = handshake_obstacle(&peer->address);
    if (obstacle) {
        verbs_peer_lose(peer, REPORT_SEVERED, obstacle);
        return;
    }
    if (!closing_admit(peer, SLOT_OUTGOING))
        return;
    if (peer->attempt++ == 0) {
        peer->dialing_since = clock_now();
        peer->falls_back = cm_reaches(&peer->address) && !cm_comes_first(peer);
        peer->patience = peer->falls_back ? LARGE_JOB_PATIENCE : 0;
    }
    bool is_own = peer->entry.rank == verbs_nic.host->rank;
    if (!create(peer) || (is_own && !connect_to(peer, peer->qp_address))) {
        handshake_retry(peer);
        return;
    }
    verbs_peer_enter(peer, is_own ? PEER_CONNECTED : PEER_DIALING);
    if (!is_own && !peer->falls_back && cm_reaches(&peer->address))
        peer->falls_back = !cm_connect(peer);
}

/* Where librdmacm has failed, an outage may be the reason, and once that is over librdmacm serves
 * better than datagrams. So those get a few hellos, and time for an answer, before it tries
 * again. Each turn is longer, or a peer with many callers might never answer in time. */
static void repeat_datagram(struct verbs_peer *peer)
{
    unsigned turn = DOUBLINGS_MAX + (unsigned)peer->patience;
    if (peer->falls_back && peer->tries == turn) {
        peer->falls_back = false;
        peer->patience = (uint8_t)smaller(peer->patience + 1U, PATIENCE_MAX);
        handshake_retry(peer);
        return;
    }
    if (!peer->falls_back || peer->tries < turn - QUIET_PAUSES) {
        if (verbs_peer_is_resolving(peer))
            return;
        bool is_sent = handshake_send(peer, HANDSHAKE_HELLO);
        if (!is_sent || verbs_nic.address.is_roce) /* only RoCE resolves the address to send */
            handshake_note_route(peer, is_sent);
    }
    verbs_peer_defer(peer, pause_after(peer->tries++));
}

void handshake_repeat(struct verbs_peer *peer)
{
    if (give_up_if_due(peer))
        return;
    warn_of_silence(peer);
    if (!peer->id && peer->state == PEER_ACCEPTED) /* the peer may have accepted too */
        handshake_send(peer, HANDSHAKE_WELCOME);
    /* The connection manager repeats its own requests, and a dialer the hello that was accepted. */
    if (peer->id || peer->state == PEER_ACCEPTED)
        verbs_peer_defer(peer, pause_after(DOUBLINGS_MAX));
    else
        repeat_datagram(peer);
}

void handshake_retry(struct verbs_peer *peer)
{
    verbs_peer_enter(peer, PEER_IDLE);
    verbs_peer_defer(peer, pause_after(peer->attempt));
    handshake_disconnect(peer);
}

enum verbs_handshake_kind handshake_answer(struct verbs_peer *peer,
                                           const struct verbs_handshake *hello,
                                           struct rdma_cm_id *id)
{
    if (hello->closings > peer->closings)
        handshake_conclude(peer);
    enum verbs_peer_state state = peer->state;
    if (verbs_peers.table.leaving_since && (state == PEER_LOST || !peer->sender.has_goodbye))
        return HANDSHAKE_GONE;
    if (state >= PEER_SUSPECT)
        return HANDSHAKE_SEVERED;
    if (hello->closings != peer->closings)
        return HANDSHAKE_LATER;
    if (state == PEER_ACCEPTED && !id && hello->attempt == peer->accepted_attempt)
        return HANDSHAKE_WELCOME; /* the first one may be lost */
    if (state == PEER_DIALING && verbs_nic.host->rank < peer->entry.rank) {
        verbs_peer_defer(peer, 0); /* it may have put our hello off for lack of a slot */
        return HANDSHAKE_LATER;
    }
    if (state == PEER_CONNECTED || hello->attempt <= peer->accepted_attempt ||
        !closing_admit(peer, SLOT_INCOMING))
        return HANDSHAKE_LATER;

    /* A new queue pair, as the connection manager takes a number that it has seen for stale. */
    verbs_peer_enter(peer, PEER_ACCEPTED);
    handshake_disconnect(peer);
    peer->dialing_since = clock_now();
    peer->id = id;
    if (create(peer) && connect_to(peer, hello->qp_address)) {
        peer->accepted_attempt = hello->attempt;
        return HANDSHAKE_WELCOME;
    }
    peer->id = NULL;
    handshake_retry(peer);
    return HANDSHAKE_LATER;
}

static void handle_welcome(struct verbs_peer *peer, const struct verbs_handshake *welcome)
{
    /* Each end has accepted a hello that the other had given up, so one must dial again. */
    if (peer->state == PEER_ACCEPTED && !peer->id && welcome->closings == peer->closings &&
        verbs_nic.host->rank < peer->entry.rank) {
        peer->is_wanted = true;
        handshake_retry(peer);
        return;
    }
    if (peer->state != PEER_DIALING || welcome->attempt != peer->attempt ||
        welcome->closings != peer->closings)
        return;
    if (!connect_to(peer, welcome->qp_address) || (peer->id && rdmacm.establish(peer->id) != 0)) {
        handshake_retry(peer);
        return;
    }
    if (peer->sender.unsent == 0)
        control_qp_send(peer, MESSAGE_READY, NULL, 0);
    verbs_peer_enter(peer, PEER_CONNECTED);
}

void handshake_handle(struct verbs_peer *peer, const struct verbs_handshake *message)
{
    switch (message->kind) {
    case HANDSHAKE_WELCOME:
        handle_welcome(peer, message);
        break;
    case HANDSHAKE_GONE:
        control_cq_drain();
        verbs_peer_lose(peer, REPORT_LEFT, NULL);
        break;
    case HANDSHAKE_SEVER:
        handshake_send(peer, HANDSHAKE_SEVERED);
        __attribute__((fallthrough));
    case HANDSHAKE_SEVERED:
        control_cq_drain();
        verbs_peer_lose_to_error(peer, REPORT_SEVERED);
        break;
    default:
        break;
    }
}

static void handle_datagram(struct verbs_peer *peer, const void *datagram)
{
    const struct verbs_handshake *message = datagram;
    if (message->kind == HANDSHAKE_HELLO)
        handshake_send(peer, handshake_answer(peer, message, NULL));
    else
        handshake_handle(peer, message);
}

void handshake_handle_datagram(const struct verbs_handshake *message)
{
    struct verbs_peer *peer = handshake_identify(message);
    bool needs_address = message->kind == HANDSHAKE_HELLO || message->kind == HANDSHAKE_WELCOME ||
                         message->kind == HANDSHAKE_SEVER;
    if (peer && needs_address)
        verbs_peer_when_resolved(peer, handle_datagram, message, sizeof *message);
    else if (peer)
        handshake_handle(peer, message);
}
