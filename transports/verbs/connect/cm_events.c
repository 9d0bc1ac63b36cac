#include "transports/verbs/connect/cm_events.h"

#include <errno.h>

#include "transports/verbs/connect/control_receive.h"
#include "transports/verbs/connect/handshake.h"
#include "transports/verbs/connect/peer_state.h"

enum {
    REJECTED_NO_LISTENER = 8, /* "invalid service ID" in the InfiniBand specification */
    REJECTIONS_MAX = 8,
};

static struct rdma_conn_param parameters_for(const struct verbs_handshake *message)
{
    return (struct rdma_conn_param){.private_data = message,
                                    .private_data_len = sizeof *message,
                                    .qp_num = message->qp_address.number};
}

static bool send_hello(struct verbs_peer *peer)
{
    struct verbs_handshake hello = handshake_compose(peer, HANDSHAKE_HELLO);
    struct rdma_conn_param parameters = parameters_for(&hello);
    return rdmacm.connect(peer->id, &parameters) == 0;
}

static void handle_request(struct rdma_cm_id *id, const struct verbs_handshake *hello)
{
    struct verbs_peer *peer = hello->kind == HANDSHAKE_HELLO ? handshake_identify(hello) : NULL;
    if (!peer) {
        rdmacm.reject(id, NULL, 0);
        rdmacm.destroy_id(id);
        return;
    }
    struct verbs_handshake answer = handshake_compose(peer, handshake_answer(peer, hello, id));
    if (answer.kind != HANDSHAKE_WELCOME) {
        rdmacm.reject(id, &answer, sizeof answer);
        rdmacm.destroy_id(id);
        return;
    }
    id->context = peer;
    struct rdma_conn_param parameters = parameters_for(&answer);
    if (rdmacm.accept(id, &parameters) != 0)
        handshake_retry(peer);
}

static void turn_to_datagrams(struct verbs_peer *peer)
{
    peer->falls_back = true;
    handshake_retry(peer);
}

static void handle_rejection(struct verbs_peer *peer, int reason,
                             const struct verbs_handshake *message)
{
    if (reason == REJECTED_NO_LISTENER) {
        bool has_left = verbs_nic.host->has_exited(peer->entry.rank);
        if (!has_left && peer->closings) /* a former peer would have said goodbye */
            verbs_peer_lose_to_error(peer, REPORT_DEAD);
        else
            verbs_peer_lose(peer, has_left ? REPORT_LEFT : REPORT_REFUSED, NULL);
    } else if (handshake_identify(message) == peer) {
        handshake_handle(peer, message);
        if (peer->state == PEER_DIALING)
            handshake_retry(peer);
    } else if (peer->attempt < REJECTIONS_MAX) {
        handshake_retry(peer); /* a listener without memory looks like this */
    } else {
        turn_to_datagrams(peer);
    }
}

/* On RoCE a datagram would need the same address. */
static void handle_address_error(struct verbs_peer *peer, int status)
{
    if (status == -ETIMEDOUT)
        handshake_note_route(peer, false);
    if (status == -ETIMEDOUT && verbs_nic.address.is_roce)
        handshake_retry(peer);
    else
        turn_to_datagrams(peer);
}

static void advance_dial(struct verbs_peer *peer, const struct rdma_cm_event *event,
                         const struct verbs_handshake *message)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        handshake_note_route(peer, true);
        if (!cm_joins_right_ports(peer)) {
            /* For good: that port's rejection would look like the peer's end. */
            peer->address.listener.any.sa_family = AF_UNSPEC;
            handshake_retry(peer);
        } else if (!cm_resolve_route(peer->id)) {
            turn_to_datagrams(peer);
        }
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        if (!send_hello(peer))
            turn_to_datagrams(peer);
        break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        if (handshake_identify(message) == peer)
            handshake_handle(peer, message);
        else
            turn_to_datagrams(peer);
        break;
    case RDMA_CM_EVENT_REJECTED:
        handle_rejection(peer, event->status, message);
        break;
    case RDMA_CM_EVENT_ADDR_ERROR:
        handle_address_error(peer, event->status);
        break;
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
        turn_to_datagrams(peer);
        break;
    default:
        break;
    }
}

void cm_handle_event(const struct rdma_cm_event *event, const struct verbs_handshake *message)
{
    struct verbs_peer *peer = event->id->context;
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        handle_request(event->id, message);
    } else if (!peer) {
        return;
    } else if (peer->state == PEER_DIALING) {
        advance_dial(peer, event, message);
    } else if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        verbs_peer_suspect(peer, (struct connection_error){.text = "the device was removed"});
    } else if (event->event == RDMA_CM_EVENT_DISCONNECTED ||
               event->event == RDMA_CM_EVENT_REJECTED) {
        control_cq_drain();
        if (peer->state == PEER_ACCEPTED && event->event == RDMA_CM_EVENT_REJECTED) {
            handshake_retry(peer); /* the dialer gave up before our welcome came */
        } else if (!handshake_conclude(peer)) {
            verbs_peer_suspect(
                peer, (struct connection_error){.text = "it was closed", .suggests_death = true});
        }
    }
}
