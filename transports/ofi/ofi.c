#include "transports/ofi/ofi.h"

#include "common/cancel.h"
#include "common/shortage.h"
#include "lib/gpu/gpu.h"
#include "transports/ofi/backlog.h"
#include "transports/ofi/lane.h"
#include "transports/ofi/liveness.h"
#include "transports/ofi/polling.h"
#include "transports/ofi/receive.h"
#include "transports/ofi/send.h"

enum { DESCRIPTION_MAX = 512 };

struct ofi ofi;

static bool send_key_message(struct peer_entry *peer, const struct key_message *message,
                             bool may_fail)
{
    struct request request = {.head = message, .head_size = sizeof *message};
    for (unsigned pauses = 0; !send_message((struct ofi_peer *)peer,
                                            (struct record_head){.type = RECORD_KEY}, &request);) {
        if (may_fail)
            return false;
        if (!await_memory(&pauses, "a segment's key"))
            return ofi.transport->act(ofi.transport, peer->rank, PEER_ACTION_ABANDON);
    }
    return true;
}

/* Its peer is due, since this happens as a packet is received. */
static void leave_to_polling(struct peer_entry *peer)
{
    (void)peer;
}

static bool has_passed_fence(struct peer_entry *peer)
{
    ofi_lock();
    bool is_in_use = ofi_lanes_use_void_key((struct ofi_peer *)peer);
    ofi_unlock();
    if (is_in_use)
        ofi.awaits_fence = true;
    return !is_in_use;
}

static struct peer_entry *create_peer(struct peer_table *table)
{
    (void)table;
    struct ofi_peer *peer = calloc(1, sizeof *peer);
    return (struct peer_entry *)peer;
}

static void free_peer(struct peer_entry *entry)
{
    struct ofi_peer *peer = (struct ofi_peer *)entry;
    for (unsigned queue = 0; queue < LANE_COUNT; queue++) {
        if (peer->links[queue])
            backlog_drop(peer->links[queue], GASPI_ERR_NOINIT);
        free(peer->links[queue]);
    }
    send_drop(peer);
    receive_drop(peer);
    keys_free(entry);
    free(peer->cause);
    free(peer);
}

static void ofi_close(struct transport *transport)
{
    ofi_lock(); /* against a late LEAVE_SHUT_OUT */
    ofi.is_shut = true;
    ofi_polling_stop();
    endpoint_close();
    ofi_unlock();
    receive_detoured();
    peer_table_close(&ofi.peers, free_peer);
    while (ofi.dropped.first)
        backlog_free_operation(ofi_operation_of(list_take(&ofi.dropped)));
    while (ofi.spare_operations.first)
        free(ofi_operation_of(list_take(&ofi.spare_operations)));
    for (unsigned queue = 0; queue < LANE_COUNT; queue++)
        free(ofi.lanes[queue]);
    for (struct region *region; (region = keys_take_offer(&ofi.keys));)
        free(region->of_transport[transport->host->index]);
}

static bool ofi_is_wanted(const gaspi_config_t *configuration)
{
    return configuration->network == GASPI_OFI || provider_has_card();
}

static bool open_endpoint(void)
{
    return endpoint_open(ofi.host, !ofi.host->required && ofi.host->config->network != GASPI_OFI);
}

static void prepare(struct transport *transport)
{
    const struct transport_host *host = transport->host;
    ofi = (struct ofi){.host = host,
                       .transport = transport,
                       .token = token_of(&host->secret),
                       .peers = {.host = host, .create = create_peer},
                       .receive_lock = PTHREAD_MUTEX_INITIALIZER,
                       .key_lock = PTHREAD_MUTEX_INITIALIZER,
                       .keys = {.peers = &ofi.peers,
                                .lock = &ofi.key_lock,
                                .send = send_key_message,
                                .resume = leave_to_polling,
                                .fence = leave_to_polling,
                                .has_passed_fence = has_passed_fence}};
}

static gaspi_return_t ofi_open(struct transport *transport, void *address, size_t *size)
{
    const struct transport_host *host = transport->host;
    char text[DESCRIPTION_MAX];
    prepare(transport);
    /* A host that goes on without ofi says why once. */
    bool is_quiet = !host->required && host->local_rank != 0;
    if (is_quiet)
        log_capture(text, sizeof text);
    bool is_open = libfabric_call_guarded(open_endpoint);
    if (is_quiet)
        log_capture(NULL, 0);
    if (is_open && !(is_open = peer_table_open(&ofi.peers)))
        out_of_memory("the table of peers");
    if (!is_open) {
        ofi_close(transport);
        return GASPI_ERR_DEVICE;
    }
    transport->pins_memory = endpoint.provider.pins;
    ofi_polling_start();
    memcpy(address, &endpoint.address, *size = endpoint.address_size);
    if (host->config->net_info || host->config->dev_config.params.ofi.provider_info) {
        provider_describe(&endpoint.provider, text, sizeof text);
        log_line("ofi uses the %s, %s", text, endpoint.wait_fd < 0 ? "polled" : "with FI_WAIT_FD");
    }
    return GASPI_SUCCESS;
}

/* A host that would not use ofi only tells what it could have. */
static bool survey(void)
{
    endpoint = (struct ofi_endpoint){.wait_fd = -1};
    return ofi.host->required || provider_has_card()
               ? open_endpoint()
               : libfabric_load() && provider_choose(&endpoint.provider, ofi.host, false);
}

static gaspi_return_t ofi_describe(struct transport *transport, FILE *report)
{
    char text[DESCRIPTION_MAX] = "none can serve";
    prepare(transport);
    bool can_serve = libfabric_call_guarded(survey);
    if (can_serve)
        provider_describe(&endpoint.provider, text, sizeof text);
    (void)fprintf(report, "  %s\n", text);
    endpoint_close();
    return can_serve ? GASPI_SUCCESS : GASPI_ERR_DEVICE;
}

static bool ofi_reaches(gaspi_rank_t rank, const struct contact *contact)
{
    static atomic_flag is_logged = ATOMIC_FLAG_INIT;
    size_t size = offsetof(struct endpoint_address, name);
    bool is_alike = contact->size > size && memcmp(contact->address, &endpoint.address, size) == 0;
    if (!is_alike && !atomic_flag_test_and_set(&is_logged))
        log_line("uses tcp instead of ofi for rank %u, as its provider or kind of address differs; "
                 "give all ranks the same libfabric and FI_PROVIDER",
                 rank);
    return is_alike;
}

static gaspi_return_t ofi_post(struct lane *lane, const struct request *request)
{
    struct ofi_peer *peer;
    switch (request->opcode) {
    case OPCODE_SEND:
        peer = (struct ofi_peer *)peer_table_get(&ofi.peers, request->rank);
        return peer && send_message(peer, (struct record_head){.type = RECORD_MESSAGE}, request)
                   ? GASPI_SUCCESS
                   : GASPI_ERR_MEMALLOC;
    case OPCODE_REMOTE_FLUSH:
        send_flush_remote(request);
        return GASPI_SUCCESS;
    case OPCODE_FLUSH:
        ofi_lane_flush(lane, request->completion);
        return GASPI_SUCCESS;
    default:
        return ofi_lane_post(lane, request);
    }
}

/* Completions are released as they are read, by whichever thread receives. */
static bool ofi_progress(struct lane *lane, enum progress_kind kind)
{
    (void)lane;
    if (kind == PROGRESS_HAND_BACK)
        poll_owner_release(&ofi.poll_owner);
    return kind == PROGRESS_RECEIVE && ofi_polling_receive();
}

/* Returns 0 or a negative error of libfabric. */
static int register_data(struct ofi_registration *registration, const struct region *region)
{
    ofi_lock();
    int result = endpoint_register(registration, region->data, region->size, region->gpu,
                                   FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE);
    ofi_unlock();
    return result;
}

static void register_gpu_data(struct ofi_registration *registration, struct region *region)
{
    if (endpoint.provider.gpu_obstacle)
        region->staging_cause = endpoint.provider.gpu_obstacle;
    else if (!region->gpu->rdma_capable)
        region->staging_cause = STAGING_CAUSE_ALLOCATION;
    else if (register_data(registration, region) != 0)
        region->staging_cause =
            "libfabric's provider cannot register it; FI_LOG_LEVEL=warn tells why";
    else
        region->descriptor.flags |= SEGMENT_DIRECT;
}

static gaspi_return_t ofi_register_region(struct transport *transport, struct region *region)
{
    struct ofi_registration *registration = calloc(1, sizeof *registration);
    if (!registration)
        return out_of_memory("a segment");
    int result = 0;
    if (region->size && region->gpu)
        register_gpu_data(registration, region);
    else if (region->size)
        result = register_data(registration, region);
    if (result == 0 && keys_offer(&ofi.keys, region, registration->target, (struct target){0}, 0)) {
        region->is_pinned = endpoint.provider.pins;
        region->of_transport[transport->host->index] = registration;
        return GASPI_SUCCESS;
    }
    ofi_lock();
    endpoint_deregister(registration);
    ofi_unlock();
    free(registration);
    if (result == 0)
        return out_of_memory("a segment");
    log_line("the provider %s cannot register a segment of %zu bytes: %s; check `ulimit -l`, and "
             "that the memory is writable",
             endpoint.address.provider, region->size, libfabric.strerror(-result));
    return result == -FI_ENOMEM ? GASPI_ERR_MEMALLOC : GASPI_ERR_DEVICE;
}

static bool ofi_deregister_region(struct transport *transport, struct region *region)
{
    struct ofi_registration *registration = region->of_transport[transport->host->index];
    if (!ofi_lock_unless_stuck())
        return false;
    bool is_needed = ofi_lanes_need_region(region);
    ofi_unlock();
    /* A thread that is receiving may have found the region. */
    if (is_needed || (!registration->is_unused && pthread_mutex_trylock(&ofi.receive_lock) != 0))
        return false;
    if (!registration->is_unused)
        pthread_mutex_unlock(&ofi.receive_lock);
    registration->is_unused = true;
    if (!keys_recall(&ofi.keys, region))
        return false;
    ofi_lock();
    endpoint_deregister(registration);
    ofi_unlock();
    free(registration);
    return true;
}

static struct remote_segment *ofi_attach(struct transport *transport, gaspi_rank_t rank,
                                         const struct descriptor *descriptor)
{
    (void)transport;
    return keys_attach(&ofi.keys, rank, descriptor);
}

static bool ofi_act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    return transport->companion->act(transport->companion, rank, action);
}

static bool ofi_leave(struct transport *transport, enum leave_step step)
{
    (void)transport;
    if (step != LEAVE_SHUT_OUT)
        return ofi.is_shut ||
               (step == LEAVE_DELIVER ? ofi_liveness_deliver() : ofi_liveness_say_goodbye());
    if (!atomic_exchange(&ofi.is_shut, true) && ofi_lock_patiently()) {
        endpoint_shut_out();
        ofi_unlock();
    }
    return true;
}

const struct transport ofi_transport = {
    .name = "ofi",
    .capabilities = CAN_MOVE_GPU_MEMORY | CAN_WAKE_WAITERS | CAN_SET_NOTIFICATIONS | CAN_KILL |
                    CAN_REPORT_REFUSALS | CAN_POLL_MESSAGES | CAN_POLL_DATA | CAN_READ_DIRECTLY,
    .least_transfer = COPY_MAX + 1,
    .write = ofi_lane_write,
    .post = ofi_post,
    .progress = ofi_progress,
    .open_lane = ofi_lane_open,
    .register_region = ofi_register_region,
    .deregister_region = ofi_deregister_region,
    .attach = ofi_attach,
    .detach = keys_detach,
    .reaches = ofi_reaches,
    .act = ofi_act,
    .open = ofi_open,
    .describe = ofi_describe,
    .leave = ofi_leave,
    .close = ofi_close,
    .take_loss = ofi_polling_take_loss,
    .take_message = receive_keep_detoured,
    .is_wanted = ofi_is_wanted,
};
