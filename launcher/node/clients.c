#include "launcher/node/clients.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/launch/fd_passing.h"
#include "common/launch/protocol.h"
#include "common/launch/table.h"
#include "launcher/net/bufio.h"
#include "launcher/net/router.h"
#include "launcher/util/fatal.h"

struct client {
    unsigned rank;
    int socket; /* -1 unless a process is connected */
    struct bufio io;
    pid_t process;
    bool awaits_records, awaits_room, is_kill_requested;
};

static struct client *clients, *clients_end; /* by rank */
static struct fd_passing_inbox inbox;
static int poller;
static struct buffer welcome; /* the body of CONTROL_WELCOME */
static int activity_fd;
static unsigned char *exit_states;
static struct buffer records; /* of the last complete exchange */

static int compare_ranks(const void *rank, const void *client)
{
    unsigned other = ((const struct client *)client)->rank;
    return *(const unsigned *)rank < other ? -1 : *(const unsigned *)rank > other;
}

/* NULL for a rank that another process serves. */
static struct client *client_of(unsigned rank)
{
    return bsearch(&rank, clients, (size_t)(clients_end - clients), sizeof *clients, compare_ranks);
}

static void watch(struct client *client, int operation)
{
    struct epoll_event event = {.events = client->awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN,
                                .data.ptr = client};
    must(epoll_ctl(poller, operation, client->socket, &event), "watch a rank");
}

static void flush(struct client *client)
{
    bufio_write(&client->io);
    if (client->awaits_room != (client->io.unsent.size > 0)) {
        client->awaits_room = !client->awaits_room;
        watch(client, EPOLL_CTL_MOD);
    }
}

static void put_head(struct buffer *buffer, enum control_kind kind, size_t value)
{
    must_add(buffer, &(struct control_head){kind, (uint32_t)value}, sizeof(struct control_head));
}

/* False if the descriptor cannot be sent now, and then the head has not been sent either. */
static bool send_head_with_fd(struct client *client, struct control_head head, int fd)
{
    bufio_write(&client->io);
    return fd >= 0 && client->io.unsent.size == 0 &&
           send_with_fds(client->socket, &head, sizeof head, &fd, 1) == sizeof head;
}

static void put_exit_state(struct client *client, unsigned rank)
{
    put_head(&client->io.unsent, exit_states[rank] == RANK_FAILED ? CONTROL_FAILED : CONTROL_EXITED,
             rank);
}

static void put_records(struct client *client)
{
    put_head(&client->io.unsent, CONTROL_COPIED_RECORDS, records.size);
    must_add(&client->io.unsent, records.bytes, records.size);
}

static void handle_message(struct client *client, struct control_head head, const char *body)
{
    if (head.kind == CONTROL_PUBLISH) {
        client->awaits_records = true;
        router_send((struct packet){.kind = PACKET_RECORD,
                                    .to = HEAD_NODE,
                                    .rank = client->rank,
                                    .bytes = body,
                                    .size = head.value});
    } else if (head.kind == CONTROL_COPY_WANTED) {
        put_records(client);
    } else if (head.kind == CONTROL_EXITING_FOR_KILL) {
        client->is_kill_requested = true;
    } else if (head.kind == CONTROL_KILL_CALLED && head.value < job_plan->rank_count) {
        router_send(
            (struct packet){.kind = PACKET_KILL_CALLED, .to = HEAD_NODE, .rank = head.value});
    } else if (head.kind == CONTROL_ABORT) {
        router_send((struct packet){.kind = PACKET_ABORTED,
                                    .to = HEAD_NODE,
                                    .rank = client->rank,
                                    .value = (int)head.value});
    } else if ((head.kind == CONTROL_CONTINUE || head.kind == CONTROL_KILL) &&
               head.value < job_plan->rank_count) {
        router_send((struct packet){.kind = PACKET_SIGNAL,
                                    .to = job_plan->host_of[head.value],
                                    .rank = head.value,
                                    .value = head.kind == CONTROL_KILL ? SIGKILL : SIGCONT});
    }
}

/* False if the rank has sent something malformed. */
static bool take_messages(struct client *client)
{
    struct buffer *received = &client->io.received;
    for (struct control_head head; received->size >= sizeof head;) {
        memcpy(&head, received->bytes, sizeof head);
        size_t size = head.kind == CONTROL_PUBLISH ? head.value : 0;
        if (size > RECORD_MAX)
            return false;
        if (received->size < sizeof head + size)
            break;
        handle_message(client, head, received->bytes + sizeof head);
        buffer_take(received, sizeof head + size);
    }
    return true;
}

/* Reads all that has come, so that afterwards the client is connected only if its process runs. */
static void serve(struct client *client)
{
    if (client->socket < 0)
        return;
    bool is_sound = true;
    while (is_sound && bufio_read(&client->io))
        is_sound = take_messages(client);
    if (is_sound && client->io.in >= 0) {
        flush(client);
        return;
    }
    /* Closing would not remove it while a rank between fork and exec holds a copy. */
    watch(client, EPOLL_CTL_DEL);
    bufio_close(&client->io);
    close(client->socket);
    *client = (struct client){
        .rank = client->rank, .socket = -1, .is_kill_requested = client->is_kill_requested};
}

static void accept_client(uint32_t rank, int socket)
{
    struct client *client = client_of(rank);
    if (client)
        serve(client);
    if (!client || client->socket >= 0) {
        send(socket, &(struct control_head){.kind = CONTROL_TAKEN}, sizeof(struct control_head),
             MSG_DONTWAIT);
        close(socket);
        return;
    }
    struct ucred maker = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    client->socket = socket;
    client->process = maker.pid;
    bufio_open(&client->io, socket, socket);
    watch(client, EPOLL_CTL_ADD);
    if (!send_head_with_fd(client, (struct control_head){CONTROL_WELCOME, job_plan->has_profile},
                           activity_fd))
        put_head(&client->io.unsent, CONTROL_WELCOME, job_plan->has_profile);
    must_add(&client->io.unsent, welcome.bytes, welcome.size);
    for (unsigned other = 0; other < job_plan->rank_count; other++)
        if (exit_states[other] != RANK_RUNNING)
            put_exit_state(client, other);
    flush(client);
}

void clients_work(void *data)
{
    uint32_t rank;
    int socket;
    if (data != &inbox)
        serve(data);
    else
        while (fd_passing_receive(inbox, &rank, &socket, 1))
            accept_client(rank, socket);
}

static void write_welcome(const struct shared_handle *activity)
{
    uint16_t *host_of = plan_number_hosts(job_plan);
    struct buffer names = {0};
    uint16_t host_count = 0;
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        const char *name = job_plan->hosts[job_plan->host_of[rank]];
        if (host_of[rank] == host_count)
            must_have_got(table_put_entry(&names, host_count++, name, strlen(name) + 1));
    }
    const struct welcome head = {.rank_count = job_plan->rank_count,
                                 .host_count = host_count,
                                 .names_size = (uint32_t)names.size,
                                 .outlives_ranks = job_plan->on_failure != ON_FAILURE_ABORT,
                                 .activity = *activity};
    must_add(&welcome, &head, sizeof head);
    must_add(&welcome, host_of, job_plan->rank_count * sizeof *host_of);
    must_add(&welcome, names.bytes, names.size);
    buffer_free(&names);
    free(host_of);
}

void clients_start(struct rank_range range, const char *place, const struct shared_handle *activity,
                   int epoll_set)
{
    poller = epoll_set;
    exit_states = must_have(calloc(job_plan->rank_count, 1));
    clients = clients_end = must_have(calloc(range.count, sizeof *clients));
    for (unsigned rank = 0, index = 0; index < range.first + range.count; rank++)
        if (job_plan->host_of[rank] == job_plan->self && index++ >= range.first)
            *clients_end++ = (struct client){.rank = rank, .socket = -1};
    activity_fd = activity->fd;
    write_welcome(activity);
    inbox = fd_passing_open((struct fd_passing_address){job_plan->job_name, place});
    must(inbox.socket, "make a socket");
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = &inbox};
    must(epoll_ctl(poller, EPOLL_CTL_ADD, inbox.socket, &event), "watch a socket");
}

void clients_note_exit_states(const struct packet *packet)
{
    const unsigned char *update = packet->bytes;
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (exit_states[rank] != RANK_RUNNING || update[rank] == RANK_RUNNING)
            continue;
        exit_states[rank] = update[rank];
        for (struct client *client = clients; client < clients_end; client++)
            if (client->socket >= 0)
                put_exit_state(client, rank);
    }
    for (struct client *client = clients; client < clients_end; client++)
        if (client->socket >= 0)
            flush(client);
}

/* A memfd with one copy for all ranks of the host. -1 if that fails, as under `ulimit -f`. */
static int share_records(void)
{
    int fd = memfd_create("farside-records", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, records.bytes, records.size) != (ssize_t)records.size)
        fd_close(&fd);
    return fd;
}

void clients_note_records(const struct packet *packet)
{
    clients_note_exit_states(packet);
    buffer_free(&records);
    must_add(&records, (const char *)packet->bytes + job_plan->rank_count,
             packet->size - job_plan->rank_count);
    int fd = share_records();
    for (struct client *client = clients; client < clients_end; client++) {
        if (!client->awaits_records)
            continue;
        client->awaits_records = false;
        if (!send_head_with_fd(
                client, (struct control_head){CONTROL_SHARED_RECORDS, (uint32_t)records.size}, fd))
            put_records(client);
        flush(client);
    }
    fd_close(&fd);
}

pid_t clients_process(unsigned rank)
{
    serve(client_of(rank));
    return client_of(rank)->process;
}

bool clients_is_kill_requested(unsigned rank)
{
    serve(client_of(rank));
    return client_of(rank)->is_kill_requested;
}

void clients_note_kill_requested(unsigned rank)
{
    client_of(rank)->is_kill_requested = true;
}
