#include "transports/verbs/verbs.h"

#include <string.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "transports/verbs/connect/cm_events.h"
#include "transports/verbs/connect/control_receive.h"
#include "transports/verbs/connect/datagram.h"
#include "transports/verbs/connect/handshake.h"
#include "transports/verbs/connect/peer_task.h"
#include "transports/verbs/rma/command_receive.h"
#include "transports/verbs/rma/lane.h"
#include "transports/verbs/rma/link_setup.h"
#include "transports/verbs/rma/rdma_post.h"
#include "transports/verbs/rma/registration.h"

#define TICK_INTERVAL (500 * MILLISECOND)

enum { PORT_NAME_MAX = IBV_SYSFS_NAME_MAX + sizeof ":255" };

/* Queue pairs go first, then what they use: completion queues, memory and domains. */
static void verbs_close(struct transport *transport)
{
    pthread_mutex_lock(&verbs_peers.progress); /* against a late LEAVE_SHUT_OUT */
    verbs_lanes_close();
    commands_close();
    peer_table_close(&verbs_peers.table, verbs_peer_free);
    pthread_mutex_unlock(&verbs_peers.progress);
    cm_close();
    datagram_close();
    notifier_close();
    control_cq_close();
    for (struct region *region; (region = keys_take_offer(&verbs_peers.keys));)
        registration_close(registration_of(region, transport->host->index));
    nic_close();
}

static const char *order_in_words(void)
{
    if (verbs_nic.address.trusts_order)
        return "trusted (notifications by plain write)";
    if (registration_relaxes_order())
        return "safe (notifications by send, relaxed PCIe ordering asked for)";
    return verbs_nic.address.receives_notifications ? "safe (notifications by send)"
                                                    : "safe (notifications by fenced write)";
}

static void log_choices(void)
{
    const struct port *port = &verbs_nic.port;
    struct ibv_ah_attr route = path_to(&verbs_nic.address).route;
    log_line("verbs uses port %u of %s: %s, GID index %u, P_Key %#x, service level %u, traffic "
             "class %u, MTU %u, %u bytes inline, connecting %s, order %s",
             port->number, port->context->device->name, port_is_roce(port) ? "RoCE" : "InfiniBand",
             port->gid.gid_index, port->partition | FULL_MEMBER, route.sl, route.grh.traffic_class,
             128U << verbs_nic.address.mtu, verbs_nic.inline_max,
             cm_reaches(&verbs_nic.address) ? "through librdmacm" : "by datagram",
             order_in_words());
}

/* The transport's one periodic task. It probes connections, retries what a shortage has stopped,
 * and frees what a burst has left. */
static void tick(struct progress_task *task)
{
    progress_schedule(task, TICK_INTERVAL);
    verbs_peers_tick();
    verbs_lanes_tick();
}

/* The fast paths send notifications inline, so a NIC that cannot goes without them. */
static void set_fast_limits(const struct peer_entry *entry, struct key *key)
{
    if (verbs_nic.inline_max < sizeof(struct notify_message))
        return;
    key->fast_max = verbs_nic.port.attributes.max_msg_sz;
    if (!nic_notifies_by_send(&((const struct verbs_peer *)entry)->address))
        return;
    key->fast_notify_max = key->fast_max;
    if (key->alias)
        key->fast_immediate_max = smaller(key->fast_max, IMMEDIATE_WRITE_MAX);
}

static gaspi_return_t start(struct transport *transport)
{
    verbs_peers.keys = (struct key_exchange){.peers = &verbs_peers.table,
                                             .lock = &verbs_peers.lock,
                                             .send = control_qp_send_key,
                                             .post_atomic = control_qp_atomic,
                                             .set_fast_limits = set_fast_limits,
                                             .resume = links_resume,
                                             .fence = links_fence,
                                             .has_passed_fence = links_have_passed_fence};
    const struct transport_host *host = transport->host;
    gaspi_return_t status = nic_open(host);
    if (status != GASPI_SUCCESS)
        return status;
    if (!verbs_peers_open() || !control_cq_open() || !notifier_open() ||
        !datagram_open(handshake_handle_datagram)) {
        verbs_close(transport);
        return GASPI_ERR_DEVICE;
    }
    cm_open(cm_handle_event);
    static struct progress_task tick_task = {.run = tick};
    progress_schedule(&tick_task, TICK_INTERVAL);
    if (host->config->net_info)
        log_choices();
    return GASPI_SUCCESS;
}

static gaspi_return_t verbs_open(struct transport *transport, void *address, size_t *size)
{
    _Static_assert(sizeof verbs_nic.address <= ADDRESS_MAX, "the address must fit");
    stdio_plug();
    gaspi_return_t status = start(transport);
    stdio_unplug();
    memcpy(address, &verbs_nic.address, sizeof verbs_nic.address);
    *size = sizeof verbs_nic.address;
    return status;
}

static void name_port(const struct port *port, char name[PORT_NAME_MAX])
{
    (void)snprintf(name, PORT_NAME_MAX, "%s:%u", port->context->device->name, port->number);
}

static struct {
    FILE *report;
    char chosen[PORT_NAME_MAX];
    bool has_ports;
} survey;

static void print_port(const struct port *port, const char *obstacle)
{
    survey.has_ports = true;
    if (obstacle) {
        (void)fprintf(survey.report, "  unusable: %s\n", obstacle);
        return;
    }
    char name[PORT_NAME_MAX];
    name_port(port, name);
    (void)fprintf(survey.report, "  %s: %s, %s, %g Gb/s, GID index %u\n",
                  strcmp(name, survey.chosen) == 0 ? "chosen" : "active", name,
                  port_is_roce(port) ? "RoCE" : "InfiniBand", port_rate(&port->attributes) / 2.0,
                  port->gid.gid_index);
}

static gaspi_return_t verbs_describe(struct transport *transport, FILE *report)
{
    gaspi_return_t status = start(transport);
    progress_forget_tasks();
    if (status == GASPI_SUCCESS) {
        name_port(&verbs_nic.port, survey.chosen);
        verbs_close(transport);
    }
    survey.report = report;
    port_survey(print_port);
    if (!survey.has_ports)
        (void)fputs("  none found\n", report);
    return status;
}

static gaspi_return_t verbs_post(struct lane *lane, const struct request *request)
{
    switch (request->opcode) {
    case OPCODE_SEND:
        return control_qp_send_core(request);
    case OPCODE_ATOMIC:
        return keys_atomic(&verbs_peers.keys, request);
    case OPCODE_FLUSH:
        verbs_lane_flush(verbs_lane_of(lane), request->completion);
        return GASPI_SUCCESS;
    default:
        return verbs_post_transfers(lane, request);
    }
}

static bool verbs_progress(struct lane *lane, enum progress_kind kind)
{
    if (kind == PROGRESS_RECEIVE) {
        int cancel_state = cancel_disable();
        bool has_received = control_cq_poll();
        cancel_restore(cancel_state);
        return has_received;
    }
    if (kind == PROGRESS_NOTIFICATIONS) {
        notifier_poll();
        verbs_lanes_poll_reads();
    } else if (kind == PROGRESS_HAND_BACK) {
        control_cq_release();
        notifier_release();
        verbs_lanes_release();
    } else if (lane != &lane->transport->control) {
        verbs_lane_lock(verbs_lane_of(lane));
        verbs_lane_progress(verbs_lane_of(lane));
        verbs_lane_unlock(verbs_lane_of(lane));
    }
    return false;
}

static bool verbs_deregister_region(struct transport *transport, struct region *region)
{
    struct registration *registration = registration_of(region, transport->host->index);
    if (!registration->is_unused)
        registration->is_unused = !verbs_lanes_need_region(region) && notifier_try_synchronize() &&
                                  commands_try_synchronize();
    if (!registration->is_unused || !keys_recall(&verbs_peers.keys, region))
        return false;
    registration_close(registration);
    return true;
}

static struct remote_segment *verbs_attach(struct transport *transport, gaspi_rank_t rank,
                                           const struct descriptor *descriptor)
{
    (void)transport;
    return keys_attach(&verbs_peers.keys, rank, descriptor);
}

static bool connect_in_background(struct verbs_peer *peer)
{
    if (peer && peer->state == PEER_IDLE && !atomic_exchange(&peer->is_wanted, true))
        progress_request(&peer->task);
    return peer && peer->state == PEER_CONNECTED && !peer->has_error;
}

static bool verbs_reaches(gaspi_rank_t rank, const struct contact *contact)
{
    static atomic_flag is_logged = ATOMIC_FLAG_INIT;
    struct nic_address address;
    memcpy(&address, contact->address, sizeof address);
    const char *obstacle = handshake_obstacle(&address);
    if (obstacle && !atomic_flag_test_and_set(&is_logged))
        log_line("uses tcp instead of verbs for rank %u, as %s", rank, obstacle);
    return !obstacle;
}

static bool verbs_act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    (void)transport;
    if (action == PEER_ACTION_CONNECT)
        return connect_in_background(verbs_peer(rank));
    struct verbs_peer *peer = action == PEER_ACTION_DISCONNECT ? verbs_peer_find(rank) : NULL;
    if (action == PEER_ACTION_WATCH || action == PEER_ACTION_ABANDON)
        peer = (struct verbs_peer *)peer_table_get_retrying(&verbs_peers.table, rank);
    if (!peer)
        return false;
    if (action == PEER_ACTION_ABANDON)
        peer->is_abandoned = true;
    else if (action == PEER_ACTION_DISCONNECT)
        peer->must_disconnect = true;
    else if (!atomic_exchange(&peer->entry.is_watched, true))
        peer->is_wanted = true;
    else
        return true;
    progress_request(&peer->task);
    return true;
}

static bool verbs_leave(struct transport *transport, enum leave_step step)
{
    (void)transport;
    if (step == LEAVE_SHUT_OUT)
        verbs_peers_shut_out();
    return step == LEAVE_DELIVER || step == LEAVE_SHUT_OUT ||
           verbs_peers_leave(step == LEAVE_OVERDUE);
}

const struct transport verbs_transport = {
    .name = "verbs",
    .pins_memory = true,
    .capabilities = CAN_COMPLETE_VISIBLY | CAN_DO_ATOMICS | CAN_POLL_MESSAGES | CAN_READ_DIRECTLY |
                    CAN_MOVE_GPU_MEMORY,
    .least_transfer = 512, /* about as long to pack and unpack as a work request takes to post */
    .write = verbs_write,
    .read = verbs_read,
    .notify = verbs_notify,
    .write_notify = verbs_write_notify,
    .post = verbs_post,
    .progress = verbs_progress,
    .open_lane = verbs_lane_open,
    .register_region = registration_open,
    .deregister_region = verbs_deregister_region,
    .attach = verbs_attach,
    .detach = keys_detach,
    .reaches = verbs_reaches,
    .act = verbs_act,
    .open = verbs_open,
    .describe = verbs_describe,
    .leave = verbs_leave,
    .close = verbs_close,
};
