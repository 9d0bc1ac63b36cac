/* A neighbour's segment is mapped, and the core then copies by itself. What is left for this
 * transport is bound memory, large writes and messages. They go through rings to a neighbour that
 * waits, else by the kernel's copy, else over a Unix socket to the neighbour's progress thread. */
#include "transports/shm/shm.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "transports/shm/backstop.h"
#include "transports/shm/inbound.h"
#include "transports/shm/shm_lane.h"
#include "transports/shm/shm_remote.h"
#include "transports/stream/batch.h"
#include "transports/stream/stream.h"

struct shm_address {
    pid_t pid;
    socklen_t size;
    union socket_address socket;
};

static struct {
    const struct transport_host *host;
    struct transport *transport;
    pthread_mutex_t lock;
    void *regions; /* the first that is registered; each links to the next by `of_transport` */
} shm = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool read_address(const struct contact *contact, struct shm_address *address)
{
    *address = (struct shm_address){0};
    memcpy(address, contact->address, smaller(contact->size, sizeof *address));
    return address->size <= sizeof address->socket;
}

static unsigned list_addresses(const struct contact *contact, struct candidate *candidates)
{
    struct shm_address address;
    if (!read_address(contact, &address))
        return 0;
    *candidates = (struct candidate){.address = address.socket, .size = address.size};
    return 1;
}

static gaspi_return_t shm_open_transport(struct transport *transport, void *published,
                                         size_t *published_size)
{
    const struct transport_host *host = transport->host;
    static const struct stream_kind kind = {
        .list_addresses = list_addresses, .deliver = inbound_accept, .catch_up = inbound_catch_up};
    struct shm_address address = {
        .pid = getpid(), .size = sizeof(sa_family_t), .socket.local.sun_family = AF_UNIX};
    /* Bound without a name, the socket gets an abstract one, which leaves no file behind. */
    int listener = socket_listen(socket_open(AF_UNIX), &address.socket, &address.size);
    if (listener < 0) {
        log_line("cannot listen for the ranks of this host: %m; %s", resource_remedy(errno));
        return errno == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERR_DEVICE;
    }
    *published_size = offsetof(struct shm_address, socket) + address.size;
    memcpy(published, &address, *published_size);
    /* Under Yama's ptrace_scope of 1, siblings could otherwise not copy from each other. */
    if (host->local_count > 1 && host->launcher_pid && setting_number(SETTING_SHM_CROSS_COPY))
        prctl(PR_SET_PTRACER, host->launcher_pid);
    shm.host = host;
    shm_remotes_open();
    shm.transport = transport;
    shm.regions = NULL;
    return stream_open(transport, &kind, listener);
}

/* Lets no neighbour begin a copy. True once none is in the middle of one. */
static bool close_gate(struct region *region)
{
    struct gate *gate = gate_behind(region->notifications, &region->descriptor);
    gate->is_closed = true;
    for (gaspi_rank_t rank = 0; rank < shm.host->rank_count; rank++) {
        if (gate->copies[rank] && !stream_is_lost(shm.transport, rank)) {
            stream_act(shm.transport, rank, PEER_ACTION_WATCH); /* it may have died in the copy */
            return false;
        }
    }
    return true;
}

static void **link_behind(struct region *region)
{
    return &region->of_transport[shm.host->index];
}

static gaspi_return_t shm_register_region(struct transport *transport, struct region *region)
{
    (void)transport;
    pthread_mutex_lock(&shm.lock);
    *link_behind(region) = shm.regions;
    shm.regions = region;
    pthread_mutex_unlock(&shm.lock);
    return GASPI_SUCCESS;
}

static bool shm_deregister_region(struct transport *transport, struct region *region)
{
    /* The write queues come first, since they pass requests on to the stream. */
    if (shm_lanes_need_region(region) || !stream_deregister_region(transport, region) ||
        !inbounds_forget_region(region) || !close_gate(region))
        return false;
    pthread_mutex_lock(&shm.lock);
    void **link = &shm.regions;
    while (*link != region)
        link = link_behind(*link);
    *link = *link_behind(region);
    pthread_mutex_unlock(&shm.lock);
    return true;
}

/* The copies must end before the goodbye, after which a neighbour's death would go unnoticed. */
static bool shm_leave(struct transport *transport, enum leave_step step)
{
    bool are_closed = true;
    if (step == LEAVE_GOODBYE || step == LEAVE_OVERDUE) {
        pthread_mutex_lock(&shm.lock);
        for (struct region *region = shm.regions; region; region = *link_behind(region))
            are_closed &= close_gate(region);
        pthread_mutex_unlock(&shm.lock);
    }
    return are_closed && stream_leave(transport, step);
}

static gaspi_return_t send_message(struct lane *control, const struct request *request)
{
    struct link *link = link_to(control->transport->instance, request->rank);
    struct outbound *outbound = link ? link->outbound : NULL;
    if (outbound && outbound_send(outbound, request)) {
        backstop_cover(outbound);
        return GASPI_SUCCESS;
    }
    gaspi_return_t status = stream_post(control, request);
    if (link && !outbound)
        outbound_note_demand(link, false);
    return status;
}

static gaspi_return_t shm_post(struct lane *lane, const struct request *request)
{
    if (request->opcode == OPCODE_SEND)
        return send_message(lane, request);
    if (request->opcode == OPCODE_FLUSH) {
        shm_lane_flush(lane, request->completion);
        return GASPI_SUCCESS;
    }
    struct outbound *outbound = NULL;
    gaspi_return_t status = shm_lane_post(lane, request, &outbound);
    if (outbound && outbound->writes.lane)
        backstop_cover(outbound);
    return status;
}

static bool shm_progress(struct lane *lane, enum progress_kind kind)
{
    if (kind == PROGRESS_RECEIVE) {
        batches_push(lane->transport->instance);
        bool has_received = inbounds_poll();
        return backstop_poll(has_received) || has_received;
    }
    if (kind == PROGRESS_HAND_BACK) {
        bool has_received = inbounds_hand_back();
        return backstop_hand_back() || has_received;
    }
    if (lane != &lane->transport->control)
        shm_lane_progress(lane);
    return false;
}

static void shm_close(struct transport *transport)
{
    shm_lanes_close();
    backstop_close();
    outbounds_close();
    inbounds_close();
    stream_close(transport);
}

/* Returns 0 or the errno of connecting to the rank's listener. `listener` then has the pid, in this
 * PID namespace, of the process that listens there, or 0. */
static int call_listener(gaspi_rank_t rank, struct shm_address *address, struct ucred *listener)
{
    struct contact contact;
    *listener = (struct ucred){0};
    if (!shm.host->find_contact(shm.host->index, rank, &contact) ||
        !read_address(&contact, address))
        return EINVAL;
    int fd = fd_above_stdio(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int cause = fd >= 0 && connect(fd, &address->socket.any, address->size) == 0 ? 0 : errno;
    if (!cause)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, listener, &(socklen_t){sizeof *listener});
    fd_close(&fd);
    return cause;
}

static bool shm_act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    struct shm_address address = {0};
    struct ucred listener;
    if (action == PEER_ACTION_CONFIRM_END)
        return call_listener(rank, &address, &listener) == ECONNREFUSED;
    if (action == PEER_ACTION_RESUME)
        return call_listener(rank, &address, &listener) == 0 && address.pid > 0 &&
               listener.pid == address.pid && kill(address.pid, SIGCONT) == 0;
    return stream_act(transport, rank, action);
}

const struct transport shm_transport = {
    .name = "shm",
    .is_local = true,
    .capabilities = CAN_SHARE_MEMORY | CAN_WAKE_WAITERS | CAN_COMPLETE_VISIBLY |
                    CAN_SET_NOTIFICATIONS | CAN_PASS_FILES | CAN_KILL | CAN_REPORT_REFUSALS |
                    CAN_POLL_MESSAGES | CAN_POLL_DATA | CAN_READ_DIRECTLY,
    .least_transfer = 8 << 10, /* which pays for a system call, if the memory is not mapped */
    .post = shm_post,
    .progress = shm_progress,
    .open_lane = shm_lane_open,
    .register_region = shm_register_region,
    .deregister_region = shm_deregister_region,
    .attach = shm_attach,
    .detach = shm_detach,
    .act = shm_act,
    .open = shm_open_transport,
    .leave = shm_leave,
    .close = shm_close,
};
