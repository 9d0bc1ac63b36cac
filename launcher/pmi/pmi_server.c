/* A barrier is a fence, to which each rank brings what it has put since the last. So every server
 * has all keys afterwards, and answers each get by itself. */
#include "launcher/pmi/pmi_server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/common.h"
#include "launcher/net/bufio.h"
#include "launcher/net/router.h"
#include "launcher/pmi/kvs.h"
#include "launcher/pmi/process_mapping.h"
#include "launcher/util/fatal.h"

struct pmi_client {
    unsigned rank;
    int socket;
    struct bufio io;
    struct buffer puts; /* keys and values in turn, each with its NUL */
    bool is_in_barrier, is_in_spawn;
    long spawns_left;
};

static int poller = -1;
static struct pmi_client *clients, *clients_end;

#define REPLY(client, format, ...) reply(client, must_format(format "\n", __VA_ARGS__))

static void reply(struct pmi_client *client, char *line)
{
    must_add(&client->io.unsent, line, strlen(line));
    free(line);
}

static void publish_mapping(void)
{
    static bool is_published;
    if (is_published)
        return;
    is_published = true;
    char text[PMI_VALUE_MAX];
    uint16_t *host_of = plan_number_hosts(job_plan);
    /* Without it, MPICH's ranks exchange their host names. */
    if (process_mapping_format(host_of, job_plan->rank_count, text))
        kvs_put("PMI_process_mapping", text);
    free(host_of);
}

static void put(struct pmi_client *client, const char *line)
{
    char key[PMI_KEY_MAX + 1];
    char value[PMI_VALUE_MAX + 1];
    if (!pmi_field(line, "key", key, sizeof key) ||
        !pmi_field(line, "value", value, sizeof value)) {
        REPLY(client, "cmd=put_result rc=-1 msg=%s", "key_or_value_missing_or_too_long");
        return;
    }
    kvs_put(key, value);
    must_add(&client->puts, key, strlen(key) + 1);
    must_add(&client->puts, value, strlen(value) + 1);
    REPLY(client, "cmd=put_result rc=0 msg=%s", "success");
}

static void get(struct pmi_client *client, const char *line)
{
    char key[PMI_KEY_MAX + 1];
    publish_mapping();
    const char *value = pmi_field(line, "key", key, sizeof key) ? kvs_get(key) : NULL;
    if (value)
        REPLY(client, "cmd=get_result rc=0 msg=success value=%s", value);
    else
        REPLY(client, "cmd=get_result rc=-1 msg=%s value=unknown", "key_not_found");
}

static void enter_barrier(struct pmi_client *client)
{
    client->is_in_barrier = true;
    router_send((struct packet){.kind = PACKET_FENCE,
                                .to = HEAD_NODE,
                                .rank = client->rank,
                                .detail = FENCE_PMI,
                                .bytes = client->puts.bytes,
                                .size = client->puts.size});
    buffer_free(&client->puts);
}

static long number_in(const char *line, const char *name, long otherwise)
{
    char text[16];
    return pmi_field(line, name, text, sizeof text) ? strtol(text, NULL, 10) : otherwise;
}

/* MPI_Comm_spawn sends a block of lines for each program, and awaits one reply after the last. */
static void refuse_spawn(struct pmi_client *client, const char *line)
{
    client->spawns_left = number_in(line, "totspawns", client->spawns_left);
    client->spawns_left -= number_in(line, "spawnssofar", 0);
    client->is_in_spawn = strcmp(line, "endcmd") != 0;
    if (!client->is_in_spawn && client->spawns_left <= 0)
        REPLY(client, "cmd=spawn_result rc=-1 msg=%s", "not_supported_by_gaspi_run");
}

/* False if the line is no request, or comes while the rank should await the barrier's end. */
static bool answer(struct pmi_client *client, const char *line)
{
    char command[PMI_KEY_MAX];
    if (client->is_in_spawn || pmi_field_is(line, "mcmd", "spawn"))
        refuse_spawn(client, line);
    else if (pmi_field_is(line, "cmd", "abort"))
        router_send((struct packet){.kind = PACKET_ABORTED,
                                    .to = HEAD_NODE,
                                    .rank = client->rank,
                                    .value = (int)number_in(line, "exitcode", STATUS_FAILURE)});
    else if (client->is_in_barrier || !pmi_field(line, "cmd", command, sizeof command))
        return false;
    else if (strcmp(command, "init") == 0)
        REPLY(client, PMI_INIT_REPLY, pmi_field_is(line, "pmi_version", "1") ? 0 : -1);
    else if (strcmp(command, "get_maxes") == 0)
        REPLY(client, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d rc=0", PMI_NAME_MAX,
              PMI_KEY_MAX, PMI_VALUE_MAX);
    else if (strcmp(command, "get_appnum") == 0)
        REPLY(client, "cmd=appnum appnum=%u rc=0", plan_app_of(job_plan, client->rank));
    else if (strcmp(command, "get_universe_size") == 0)
        REPLY(client, "cmd=universe_size size=%u rc=0", job_plan->rank_count);
    else if (strcmp(command, "get_my_kvsname") == 0)
        REPLY(client, "cmd=my_kvsname kvsname=%s rc=0", job_plan->job_name);
    else if (strcmp(command, "put") == 0)
        put(client, line);
    else if (strcmp(command, "get") == 0)
        get(client, line);
    else if (strcmp(command, "barrier_in") == 0)
        enter_barrier(client);
    else if (strcmp(command, "finalize") == 0)
        REPLY(client, "%s", PMI_FINALIZE_REPLY);
    else /* the reply to publish_name is publish_result, and so on */
        REPLY(client, "cmd=%.*s_result rc=-1 info=fail msg=not_supported_by_gaspi_run",
              (int)strcspn(command, "_"), command);
    return true;
}

static void disconnect(struct pmi_client *client)
{
    /* Closing would not remove it while a rank between fork and exec holds a copy. */
    epoll_ctl(poller, EPOLL_CTL_DEL, client->socket, NULL);
    close(client->socket);
    bufio_close(&client->io);
    buffer_free(&client->puts);
    client->is_in_barrier = false;
}

/* A client reads each reply before its next request, so the socket always has room for one. */
static bool flush(struct pmi_client *client)
{
    bufio_write(&client->io);
    return client->io.unsent.size == 0;
}

static bool answer_all(struct pmi_client *client)
{
    struct buffer *received = &client->io.received;
    for (char *end; received->size > 0 && (end = memchr(received->bytes, '\n', received->size));) {
        *end = '\0';
        if (!answer(client, received->bytes) || !flush(client))
            return false;
        buffer_take(received, (size_t)(end + 1 - received->bytes));
    }
    return received->size < PMI_LINE_MAX;
}

void pmi_server_work(void)
{
    struct epoll_event events[64];
    for (int i = poller < 0 ? 0 : epoll_wait(poller, events, COUNT_OF(events), 0); i-- > 0;) {
        struct pmi_client *client = events[i].data.ptr;
        bufio_read(&client->io);
        if (!answer_all(client) || client->io.in < 0)
            disconnect(client);
    }
}

static void put_all(const char *bytes, size_t size)
{
    if (size == 0 || bytes[size - 1] != '\0')
        return;
    const char *end = bytes + size;
    for (const char *key = bytes, *value; key < end && (value = key + strlen(key) + 1) < end;
         key = value + strlen(value) + 1)
        kvs_put(key, value);
}

void pmi_server_end_barrier(const struct packet *packet)
{
    if (poller >= 0)
        put_all(packet->bytes, packet->size);
    for (struct pmi_client *client = clients; client != clients_end; client++) {
        if (!client->is_in_barrier)
            continue;
        client->is_in_barrier = false;
        /* If a rank has ended without arriving, MPICH would go on to wait for it whatever the reply
         * says. A closed connection makes its call fail. */
        REPLY(client, "cmd=barrier_out rc=%d", 0);
        if (packet->value != 0 || !flush(client))
            disconnect(client);
    }
}

int pmi_server_connect(unsigned rank)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket");
    struct pmi_client *client = clients_end++;
    client->rank = rank;
    client->socket = ends[0];
    bufio_open(&client->io, ends[0], ends[0]);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    must(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event), "watch a rank");
    return ends[1];
}

void pmi_server_start(unsigned rank_count, int epoll_set)
{
    clients = clients_end = must_have(calloc(rank_count, sizeof *clients));
    poller = must(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
    must(epoll_ctl(epoll_set, EPOLL_CTL_ADD, poller, &(struct epoll_event){.events = EPOLLIN}),
         "watch an epoll set");
}
