/* The input is the size of the pieces in which a remote shell's output comes, and that output. The
 * bodies of its packets go to their decoders. Nothing is started, signalled or printed. */
#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/launch/protocol.h"
#include "common/launch/table.h"
#include "launcher/job/fences.h"
#include "launcher/job/record_exchange.h"
#include "launcher/net/child_link.h"
#include "launcher/net/router.h"
#include "tests/fuzz/fuzz.h"

enum { RANKS = 9, HOSTS = 5, CHILD = 1, PIECE_MAX = 4096 };

static const struct plan plan = {.job_name = "job",
                                 .rank_count = RANKS,
                                 .host_of = (unsigned[RANKS]){0, 1, 1, 2, 3, 3, 4, 4, 1},
                                 .host_count = HOSTS,
                                 .fan_out = 2,
                                 .timeout_seconds = 3600,
                                 .host_timeout_seconds = 3600};
static struct buffer passed; /* the packets that the link has passed on */
static size_t fence_bytes;   /* of data that came in and has not gone out */

/* No input may lead here, and none gets further. */
int kill(pid_t process, int signal)
{
    (void)process, (void)signal;
    abort();
}

static void pass_on(const struct packet *packet)
{
    REQUIRE(packet->kind >= PACKET_READY && packet->kind < PACKET_ATTACH);
    REQUIRE(packet->rank < RANKS && packet->to < HOSTS && packet->from < HOSTS);
    REQUIRE(packet->kind != PACKET_ENDED || packet->detail != END_LOST);
    /* The head node indexes by the host that a report is about. */
    if (packet->kind == PACKET_LOST || packet->kind == PACKET_SILENT)
        REQUIRE(packet->detail > CHILD && packet->detail < HOSTS);
    packet_put(&passed, packet);
}

/* Returns the state in which that leaves the link. */
static enum child_link_state feed(struct input output, size_t piece_size)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    struct login *login = malloc(sizeof *login);
    REQUIRE(login);
    *login = (struct login){.shell = getpid(), .deadline = NEVER, .errors = {.in = -1, .out = -1}};
    bufio_open(&login->io, ends[0], -1);
    struct child_link link = {.host = CHILD,
                              .logins = login,
                              .current = login,
                              .reconnect_time = NEVER,
                              .timeout = NEVER};
    while (output.size > 0 && link.state != LINK_CLOSED) {
        struct input piece = take_part(&output, piece_size);
        REQUIRE(write(ends[1], piece.bytes, piece.size) == (ssize_t)piece.size);
        link.deadline = NEVER;
        child_link_work(&link, true);
    }
    enum child_link_state state = link.state;
    child_link_close(&link);
    close(ends[1]);
    return state;
}

static size_t members_size(const struct packet *fence)
{
    return fence->detail == FENCE_PMI ? 0 : fence_members_size(&plan);
}

void router_send(struct packet packet)
{
    if (packet.kind == PACKET_LOST) { /* the link's own report */
        REQUIRE(packet.detail == CHILD);
        return;
    }
    REQUIRE(packet.kind == PACKET_FENCED && packet.size >= members_size(&packet));
    fence_bytes -= packet.size - members_size(&packet);
}

/* A rank must be able to read the round, and find each record as it came. */
static void try_close(struct record_exchange *exchange)
{
    struct byte_view expected[RANKS];
    for (unsigned rank = 0; rank < RANKS; rank++) {
        struct buffer record = exchange->entries[rank];
        buffer_take(&record, smaller(record.size, sizeof(struct entry_head)));
        expected[rank] = (struct byte_view){copy_of(record.bytes, record.size), record.size};
    }
    struct buffer round = {0};
    struct table table = {0};
    if (record_exchange_try_close(exchange, &round)) {
        REQUIRE(memcmp(round.bytes, exchange->exit_states, RANKS) == 0);
        REQUIRE(table_parse(round.bytes + RANKS, round.size - RANKS, RANKS, &table));
    }
    for (unsigned rank = 0; rank < RANKS; rank++) {
        struct byte_view found =
            table.starts ? table_record(&table, (gaspi_rank_t)rank) : expected[rank];
        REQUIRE(are_equal(found.bytes, found.size, expected[rank].bytes, expected[rank].size));
        free((void *)expected[rank].bytes);
    }
    table_free(&table);
    buffer_free(&round);
}

static void decode(struct record_exchange *exchange, const struct packet *packet)
{
    if (packet->kind == PACKET_RECORD) {
        record_exchange_arrive(exchange, packet->rank, packet->bytes, packet->size);
    } else if (packet->kind == PACKET_ENDED) {
        record_exchange_note_end(exchange, packet->rank, packet->value != 0);
    } else if (packet->kind == PACKET_FENCE) {
        fence_bytes += packet->size - smaller(packet->size, members_size(packet));
        fences_arrive(&plan, packet);
    }
    fences_try_close(&plan, exchange->exit_states);
    try_close(exchange);
}

static void decode_all(struct buffer packets, struct input output)
{
    struct record_exchange exchange;
    record_exchange_init(&exchange, RANKS);
    for (struct packet packet; packet_take(&packets, &packet) == PACKET_TAKEN;) {
        /* Packing it again gives the bytes that it came from. */
        struct buffer again = {0};
        packet_put(&again, &packet);
        REQUIRE(memmem(output.bytes, output.size, again.bytes, again.size));
        buffer_free(&again);
        void *body = copy_of(packet.bytes, packet.size);
        packet.bytes = body;
        decode(&exchange, &packet);
        free(body);
    }
    REQUIRE(packets.size == 0);
    /* Once all ranks have ended, nothing is waited for. */
    for (unsigned rank = 0; rank < RANKS; rank++)
        decode(&exchange, &(struct packet){.kind = PACKET_ENDED, .rank = rank});
    REQUIRE(fence_bytes == 0 && exchange.arrived == 0 && exchange.missing == 0);
    record_exchange_free(&exchange);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input output = {bytes, size};
    size_t piece_size = take_byte(&output) + 1U;
    job_plan = &plan;
    child_links_start(pass_on, router_send);
    enum child_link_state state = feed(output, PIECE_MAX);
    struct buffer at_once = passed;
    passed = (struct buffer){0};
    REQUIRE(feed(output, piece_size) == state);
    REQUIRE(are_equal(passed.bytes, passed.size, at_once.bytes, at_once.size));
    has_accepted |= passed.size > 0;
    decode_all(passed, output);
    buffer_free(&passed);
    buffer_free(&at_once);
    return 0;
}
