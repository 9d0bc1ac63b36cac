/* The input is a series of steps on connections to and from a stream, over sockets of the target's
 * own. Only who knows the secret may open a link or kill, and nobody can lock a rank out. */
#include <sys/un.h>
#include <unistd.h>

#include "lib/events/monitor.h"
#include "tests/fuzz/fake_progress.h"
#include "tests/fuzz/fuzz.h"
#include "transports/stream/connect/handshake.h"
#include "transports/stream/link.h"
#include "transports/stream/stream.h"

/* No step speaks for the last rank. */
enum { OWN = 1, RANKS = 4, LAST = RANKS - 1, CONNECTIONS = 4, STEPS_MAX = 40 };
static const uint32_t frame_types[] = {CHANNEL_HELLO,    CHANNEL_CHALLENGE, HANDSHAKE_CONNECT,
                                       HANDSHAKE_ACCEPT, HANDSHAKE_YIELD,   HANDSHAKE_KILL,
                                       HANDSHAKE_SEVERED};
enum step { CONNECT, ACCEPT, SAY, SAY_UNKNOWING, SEND_BYTES, REPEAT, DIAL, WAIT, STEP_KINDS };

static const struct secret own_secret = {{1, 2}}, wrong_secret = {{5, 6}};
static const struct secret peer_secrets[RANKS] = {{{3, 0}}, {{3, 1}}, {{3, 2}}, {{3, 3}}};

struct listener {
    int socket;
    union socket_address address;
    socklen_t size;
};

/* The target's end of a connection, on which it plays that rank. */
struct played {
    struct channel channel;
    gaspi_rank_t rank;
};

static struct transport transport;
static struct stream *stream;
static struct listener own, of_peers;
static struct played connections[CONNECTIONS];
static bool has_proved[RANKS], has_ordered_kill;

static struct listener listen_anywhere(void)
{
    struct listener listener = {.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0),
                                .address.any.sa_family = AF_UNIX,
                                .size = sizeof listener.address};
    struct sockaddr *address = (struct sockaddr *)&listener.address;
    /* The kernel picks a free abstract name. */
    REQUIRE(bind(listener.socket, address, sizeof(sa_family_t)) == 0);
    REQUIRE(listen(listener.socket, STEPS_MAX) == 0);
    REQUIRE(getsockname(listener.socket, address, &listener.size) == 0);
    return listener;
}

static unsigned list_addresses(const struct contact *contact, struct candidate *candidates)
{
    (void)contact;
    candidates[0] = candidates[1] = (struct candidate){of_peers.address, of_peers.size, false};
    return 2;
}

static bool find_contact(unsigned index, gaspi_rank_t rank, struct contact *contact)
{
    (void)index;
    contact->secret = peer_secrets[rank];
    return true;
}

static bool has_exited(gaspi_rank_t rank)
{
    (void)rank;
    return false;
}

static struct region *find_region(gaspi_segment_id_t id, uint32_t generation)
{
    (void)id, (void)generation;
    return NULL;
}

static void require_proof(gaspi_rank_t rank)
{
    REQUIRE(rank < RANKS && rank != OWN && has_proved[rank]);
}

static void deliver(gaspi_rank_t sender, const void *message, size_t size, int file)
{
    (void)file;
    (void)message, (void)size;
    require_proof(sender);
}

static void report(gaspi_rank_t rank, enum peer_report loss, const char *cause)
{
    (void)cause;
    if (loss == REPORT_DEAD || loss == REPORT_SEVERED || loss == REPORT_LOST_REQUEST)
        require_proof(rank);
}

static void obey_kill(void)
{
    REQUIRE(has_ordered_kill);
}

static void connect_as(struct played *connection, gaspi_rank_t rank)
{
    channel_close(&connection->channel);
    int fd = socket_connect(socket_open(AF_UNIX), &own.address.any, own.size);
    REQUIRE(fd >= 0);
    channel_start(&connection->channel, fd, true, &own_secret);
    connection->rank = rank;
}

static void accept_as(struct played *connection, gaspi_rank_t rank)
{
    channel_close(&connection->channel);
    int fd = accept4(of_peers.socket, NULL, NULL, SOCK_NONBLOCK);
    if (fd >= 0)
        channel_start(&connection->channel, fd, false, &peer_secrets[rank]);
    connection->rank = rank;
}

/* At any stage. A HELLO or a CHALLENGE that is due is left to the channel. */
static void send_frame(struct played *connection, uint32_t type)
{
    struct channel *channel = &connection->channel;
    const struct connect_request body = {.rank = connection->rank};
    size_t size = type == HANDSHAKE_CONNECT  ? sizeof body
                  : type == HANDSHAKE_ACCEPT ? sizeof body.history
                  : type >= CHANNEL_HELLO    ? sizeof(struct secret)
                                             : 0;
    if ((type == CHANNEL_HELLO && channel->stage == CHANNEL_CONNECTING) ||
        (type == CHANNEL_CHALLENGE && channel->stage == CHANNEL_AWAITS_HELLO))
        channel_advance(channel, &(struct channel_frame){0});
    else if (channel->stage != CHANNEL_CLOSED)
        channel_send(channel, type, &body, size);
}

static void say(struct played *connection, uint32_t type)
{
    bool dials = connection->channel.is_dialler;
    has_ordered_kill |= dials && type == HANDSHAKE_KILL;
    if (connection->rank < RANKS)
        has_proved[connection->rank] |= dials
                                            ? type == HANDSHAKE_CONNECT
                                            : type == HANDSHAKE_ACCEPT || type == HANDSHAKE_SEVERED;
    send_frame(connection, type);
}

/* The last frame that `source` has received, under any type. */
static void repeat(int socket, const struct channel *source, uint32_t type)
{
    struct channel_header header = source->header;
    header.type = type;
    send(socket, &header, sizeof header, MSG_NOSIGNAL);
    send(socket, source->small_body, smaller(header.size, CHANNEL_SMALL_BODY), MSG_NOSIGNAL);
}

static void take_step(struct input *input)
{
    static const gaspi_rank_t ranks[] = {0, 2, OWN, RANKS, UINT16_MAX};
    enum step step = take_byte(input) % STEP_KINDS;
    uint8_t choice = take_byte(input);
    struct played *connection = &connections[choice % CONNECTIONS];
    choice /= CONNECTIONS;
    uint32_t type = frame_types[choice % COUNT_OF(frame_types)];
    struct channel *channel = &connection->channel;
    if (channel->stage >= CHANNEL_AWAITS_CHALLENGE)
        channel_advance(channel, &(struct channel_frame){0});
    if (step == CONNECT) {
        connect_as(connection, ranks[choice % COUNT_OF(ranks)]);
    } else if (step == ACCEPT) {
        accept_as(connection, ranks[choice % 2]);
    } else if (step == SAY) {
        say(connection, type);
    } else if (step == SAY_UNKNOWING) {
        struct played stranger = *connection;
        stranger.channel.key = wrong_secret;
        send_frame(&stranger, type);
    } else if (step == SEND_BYTES) {
        struct input part = take_part(input, choice);
        send(channel_interest(channel).fd, part.bytes, part.size, MSG_NOSIGNAL);
    } else if (step == REPEAT) {
        repeat(channel_interest(channel).fd, &connections[choice % CONNECTIONS].channel, type);
    } else if (step == DIAL && choice % 4 == 3) {
        REQUIRE(stream_act(&transport, ranks[choice / 4 % 2], PEER_ACTION_KILL));
    } else if (step == DIAL) {
        stream_act(&transport, ranks[choice % 2], PEER_ACTION_WATCH);
    } else {
        fake_progress_pass_time();
    }
}

static void work(void)
{
    fake_progress_work();
    for (gaspi_rank_t rank = 0; rank < (gaspi_rank_t)RANKS; rank++)
        if (link_find(stream, rank) && link_find(stream, rank)->state == LINK_OPEN)
            REQUIRE(has_proved[rank]);
}

static enum channel_event exchange(struct played *connection, uint32_t type,
                                   struct channel_frame *answer)
{
    say(connection, type);
    work();
    return channel_advance(&connection->channel, answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct stream_kind kind = {.list_addresses = list_addresses};
    static const gaspi_config_t config = {0};
    static struct futex_event wakeup;
    const struct transport_host host = {.rank = OWN,
                                        .rank_count = RANKS,
                                        .config = &config,
                                        .secret = own_secret,
                                        .silence_limit = NEVER,
                                        .wakeup = &wakeup,
                                        .find_contact = find_contact,
                                        .find_region = find_region,
                                        .note_progress = monitor_note_progress,
                                        .has_exited = has_exited,
                                        .deliver = deliver,
                                        .report = report,
                                        .obey_kill = obey_kill};
    own = listen_anywhere();
    of_peers = listen_anywhere();
    transport.host = &host;
    REQUIRE(stream_open(&transport, &kind, own.socket) == GASPI_SUCCESS);
    stream = transport.instance;
    memset(has_proved, 0, sizeof has_proved);
    has_ordered_kill = false;

    struct input input = {bytes, size};
    for (unsigned steps = 0; steps < STEPS_MAX && input.size > 0; steps++) {
        take_step(&input);
        work();
    }
    has_accepted |= stream->open_links > 0;
    connect_as(connections, LAST);
    struct channel_frame answer;
    REQUIRE(exchange(connections, CHANNEL_HELLO, &answer) == CHANNEL_AUTHENTICATED);
    REQUIRE(exchange(connections, HANDSHAKE_CONNECT, &answer) == CHANNEL_FRAME);
    REQUIRE(answer.type == HANDSHAKE_ACCEPT);
    REQUIRE(link_find(stream, LAST)->state == LINK_OPEN);

    progress_forget_tasks();
    stream_close(&transport);
    progress_thread_close();
    close(of_peers.socket);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        channel_close(&connections[i].channel);
    memset(connections, 0, sizeof connections);
    return 0;
}
