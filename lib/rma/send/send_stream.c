#include "lib/rma/send/send_stream.h"

#include <stdlib.h>

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/rma/send/budget.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

enum {
    LEAST_ROOM = 256,
    PACKET_BYTES = 32 << 10, /* exceeded only by a packet of one message */
    PACKET_OVERHEAD = 96,    /* positions that a packet takes, for its memory at either end */
    /* The *window* is what a stream may have in its inbox. In a large job it is a share. */
    LEAST_WINDOW = 128 << 10,
    MOST_WINDOW = 1 << 20,
    ALL_WINDOWS = 64 << 20,
    RECEIPTS_PER_WINDOW = 4,
};

struct positioned_completion {
    struct list_node node;
    uint64_t position;
    struct completion *completion;
    size_t charge; /* against the handlers' budget */
};

static uint64_t window(void)
{
    return larger(LEAST_WINDOW, smaller(MOST_WINDOW, (size_t)ALL_WINDOWS / runtime.job.rank_count));
}

static void on_departure(struct completion *completion)
{
    queue_wake_waiters(CONTAINER_OF(completion, struct packet_departure, completion)->queue);
}

struct send_stream *send_stream_create(struct queue *queue, gaspi_rank_t rank, unsigned inbox)
{
    struct send_stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream =
            (struct send_stream){.queue = queue,
                                 .rank = rank,
                                 .inbox = inbox,
                                 .marker.level = COMPLETE_ORDERED,
                                 .departures = {{.completion.done = on_departure, .queue = queue},
                                                {.completion.done = on_departure, .queue = queue}}};
    return stream;
}

static bool release_up_to(struct list *list, uint64_t position, gaspi_return_t status)
{
    bool has_released = false;
    for (struct positioned_completion *first;
         (first = LIST_ITEM(list->first, struct positioned_completion, node)) &&
         first->position <= position;
         has_released = true) {
        list_take(list);
        completion_release(first->completion, status);
        budget_release(first->charge);
        free(first);
    }
    return has_released;
}

void send_stream_destroy(struct send_stream *stream)
{
    release_up_to(&stream->until_left, UINT64_MAX, GASPI_ERR_NOINIT);
    release_up_to(&stream->until_handled, UINT64_MAX, GASPI_ERR_NOINIT);
    while (stream->closed.first)
        free(list_take(&stream->closed));
    free(stream->open);
    free(stream);
}

uint64_t send_stream_end(const struct send_stream *stream)
{
    return stream->closed_end + (stream->open ? PACKET_OVERHEAD + stream->open->size : 0);
}

void send_stream_close_packet(struct send_stream *stream)
{
    struct outgoing_packet *packet = stream->open;
    if (!packet)
        return;
    packet->end = stream->closed_end = send_stream_end(stream);
    stream->last_size = smaller(packet->size, PACKET_BYTES);
    stream->open = NULL;
    list_append(&stream->closed, &packet->node);
}

bool send_stream_reserve(struct send_stream *stream, size_t bytes)
{
    if (send_stream_has_room(stream, bytes))
        return true;
    if (stream->open && stream->open->size + bytes > PACKET_BYTES)
        send_stream_close_packet(stream);
    struct outgoing_packet *old = stream->open;
    size_t room = old ? larger(smaller(2 * old->room, PACKET_BYTES), old->size + bytes)
                      : larger(larger(stream->last_size, LEAST_ROOM), bytes);
    struct outgoing_packet *packet = realloc(old, sizeof *packet + room);
    if (!packet)
        return false;
    if (!old)
        *packet = (struct outgoing_packet){0};
    if (is_in_handler) {
        size_t charge = room - packet->room + (old ? 0 : PACKET_OVERHEAD);
        budget_charge(charge);
        packet->charge += charge;
    }
    packet->room = room;
    stream->open = packet;
    return true;
}

static bool hold_until(struct list *list, uint64_t position, struct completion *completion)
{
    struct positioned_completion *held = malloc(sizeof *held);
    if (!held)
        return false;
    *held = (struct positioned_completion){.position = position,
                                           .completion = completion,
                                           .charge = is_in_handler ? BUDGET_FOR_REQUEST : 0};
    budget_charge(held->charge);
    completion_hold(completion);
    list_append(list, &held->node);
    return true;
}

bool send_stream_await_leaving(struct send_stream *stream, uint64_t position,
                               struct completion *completion)
{
    return hold_until(&stream->until_left, position, completion);
}

bool send_stream_await_handlers(struct send_stream *stream, struct completion *completion)
{
    if (send_stream_end(stream) > larger(stream->asked, stream->flushed)) {
        if (!send_stream_reserve(stream, 0))
            return false;
        stream->open->wants_receipt = true;
        send_stream_close_packet(stream);
    }
    if (!hold_until(&stream->until_handled, stream->closed_end, completion))
        return false;
    stream->flushed = stream->closed_end;
    return true;
}

static bool is_gone(const struct send_stream *stream)
{
    return peer_is(stream->rank, PEER_CORRUPT | PEER_SILENT);
}

/* The last packet may reach beyond the window, and so may all that a leaving rank still has. */
static bool has_credit(const struct send_stream *stream)
{
    return stream->sent < stream->handled + window() || is_gone(stream) || runtime_is_leaving();
}

bool send_stream_is_blocked(const struct send_stream *stream)
{
    return (stream->open || stream->closed.first) && !has_credit(stream);
}

/* A write before them has failed on a GPU, which the queue reports. No handler may run without its
 * data, so they leave empty, which keeps the positions and the receipts. */
static COLD void empty_marked_packets(struct send_stream *stream)
{
    LIST_FOR_EACH (packet, &stream->closed, struct outgoing_packet, node)
        if (packet->end > stream->ordered && packet->end <= stream->marked)
            packet->size = 0;
    stream->failed = stream->marked;
    stream->marker.status = GASPI_SUCCESS;
}

static void note_marker_done(struct send_stream *stream)
{
    if (UNLIKELY(stream->marker.status != GASPI_SUCCESS))
        empty_marked_packets(stream);
    stream->ordered = stream->marked;
}

/* Packets travel on the control lane, so a marker keeps them behind the queue's writes. */
static void order_packets(struct send_stream *stream)
{
    if (!completion_is_done(&stream->marker))
        return;
    note_marker_done(stream);
    if (stream->marked == stream->closed_end ||
        queue_post_marker(stream->queue, stream->rank, &stream->marker) != GASPI_SUCCESS)
        return;
    stream->marked = stream->closed_end;
    if (completion_is_done(&stream->marker))
        note_marker_done(stream);
}

/* False without memory. */
static bool transmit(struct send_stream *stream, const struct outgoing_packet *packet)
{
    bool asks =
        packet->wants_receipt || packet->end - stream->asked >= window() / RECEIPTS_PER_WINDOW;
    struct packet_departure *departure = &stream->departures[stream->current_departure];
    struct message_head head = packet_head(MESSAGE_PACKET, (unsigned)(stream->queue - queues),
                                           stream->inbox, asks ? packet->end : 0);
    if (sanitizer)
        memcheck_define(packet->records, packet->size); /* a program's structures have padding */
    if (!is_gone(stream) && message_send_completing(stream->rank, head, packet->records,
                                                    packet->size, &departure->completion))
        return false;
    stream->sent = departure->end = packet->end;
    if (asks)
        stream->asked = packet->end;
    return true;
}

static void send_packets(struct send_stream *stream)
{
    for (struct outgoing_packet *packet;
         (packet = LIST_ITEM(stream->closed.first, struct outgoing_packet, node)) &&
         packet->end <= stream->ordered && completion_is_done(&packet->awaited) &&
         has_credit(stream) && transmit(stream, packet);) {
        list_take(&stream->closed);
        if (packet->charge)
            budget_release(packet->charge);
        free(packet);
    }
}

static void note_departures(struct send_stream *stream)
{
    const struct packet_departure *current = &stream->departures[stream->current_departure];
    const struct packet_departure *previous = &stream->departures[!stream->current_departure];
    if (!completion_is_done(&previous->completion))
        return;
    bool has_all_left = completion_is_done(&current->completion);
    stream->left = has_all_left ? stream->sent : larger(stream->left, previous->end);
    stream->current_departure ^= !has_all_left;
}

/* As with writes, what goes to a rank that has left in good order vanishes with no error. */
static gaspi_return_t give_up(struct send_stream *stream)
{
    bool is_loss = stream->left < stream->sent || stream->until_handled.first;
    if (is_loss && !peer_is(stream->rank, PEER_LEFT | PEER_EXITED))
        peer_fail(stream->rank, NULL);
    stream->handled = stream->left = stream->sent;
    if (!is_loss || !peer_is(stream->rank, PEER_CORRUPT))
        return GASPI_SUCCESS;
    stream->queue->has_lost_request = true;
    return GASPI_ERROR;
}

bool send_stream_advance(struct send_stream *stream, bool sends_open)
{
    uint64_t before = stream->sent + stream->left;
    /* Sequentially consistent: this thread sees a receipt, or the receipt's handler sees the flag.
     */
    if (!stream->has_stalled && (stream->until_handled.first || !has_credit(stream)))
        stream->has_stalled = true;
    /* A packet that cannot go yet stays open, and so gathers more. */
    if (sends_open && has_credit(stream) && completion_is_done(&stream->marker))
        send_stream_close_packet(stream);
    order_packets(stream);
    send_packets(stream);
    if (!stream->has_stalled && !has_credit(stream)) {
        stream->has_stalled = true;
        send_packets(stream);
    }
    gaspi_return_t status = GASPI_SUCCESS;
    if (is_gone(stream))
        status = give_up(stream);
    else
        note_departures(stream);
    bool has_released =
        release_up_to(&stream->until_left, smaller(stream->left, stream->failed), GASPI_ERROR);
    has_released |= release_up_to(&stream->until_left, stream->left, status);
    stream->released = stream->handled;
    has_released |= release_up_to(&stream->until_handled, stream->released, status);
    return has_released || stream->sent + stream->left != before;
}
