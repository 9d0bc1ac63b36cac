// Sends the pieces of requests, as late and as far out of order as the endpoint allows.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

// The most packets to one peer that await the carrier or an answer.
enum { WINDOW = 128 };

static bool overlap(const struct request *a, const struct request *b)
{
    return a->key == b->key && a->address < b->address + b->size &&
           b->address < a->address + a->size;
}

static bool must_follow(uint64_t order, const struct request *later, const struct request *earlier)
{
    static const uint64_t bits[3][3] = {
        [SEND] = {FI_ORDER_SAS, FI_ORDER_SAW, FI_ORDER_SAR},
        [WRITE] = {FI_ORDER_WAS, FI_ORDER_WAW | FI_ORDER_RMA_WAW, FI_ORDER_WAR | FI_ORDER_RMA_WAR},
        [READ] = {FI_ORDER_RAS, FI_ORDER_RAW | FI_ORDER_RMA_RAW, FI_ORDER_RAR | FI_ORDER_RMA_RAR}};
    if (!(order & bits[later->kind][earlier->kind]))
        return false;
    // Between writes, the order holds only at one address and up to a size (fi_endpoint(3)).
    return later->kind != WRITE || earlier->kind != WRITE ||
           (overlap(later, earlier) && later->size <= profile.waw_size &&
            earlier->size <= profile.waw_size);
}

// The carrier keeps order, so a request waits only until the earlier one has left.
static bool is_held(struct domain *domain, struct peer *peer, const struct request *request)
{
    for (const struct request *earlier = TAILQ_FIRST(&peer->requests);
         domain->order && earlier != request; earlier = TAILQ_NEXT(earlier, link))
        if (earlier->piece_count && must_follow(domain->order, request, earlier))
            return true;
    return false;
}

// The source is read only here.
static void send_packet(struct peer *peer, struct request *request, struct piece *piece)
{
    size_t size = piece->end - piece->offset;
    size = size < MAX_PAYLOAD ? size : MAX_PAYLOAD;
    struct header header = {.kind = request->region_closed ? PROBE : request->kind,
                            .key = request->key,
                            .address = request->address,
                            .offset = piece->offset,
                            .total = request->size,
                            .size = (uint32_t)size};
    if (request->wants_answer || request->region_closed)
        header.request = (uintptr_t)request;
    bool has_data = size && (header.kind == SEND || header.kind == WRITE);
    struct packet *packet = has_data
                                ? carrier_queue(peer, header, request->buffer + piece->offset, size)
                                : carrier_queue(peer, header, NULL, 0);
    packet->request = header.request ? NULL : request;
    request->open_packets++;
    peer->open_packets++;
    piece->offset += size;
    if (piece->offset == piece->end)
        *piece = request->pieces[--request->piece_count];
}

// Returns when the peer next needs this call.
uint64_t initiator_advance(struct domain *domain, struct peer *peer)
{
    if (peer->dead)
        return NEVER;
    uint64_t next = NEVER, time = TAILQ_EMPTY(&peer->requests) ? 0 : now();
    struct request *request;
    TAILQ_FOREACH (request, &peer->requests, link) {
        if (!request->piece_count || peer->open_packets == WINDOW || is_held(domain, peer, request))
            continue;
        while (request->piece_count && peer->open_packets < WINDOW) {
            struct piece *first = request->pieces;
            for (unsigned i = 1; i < request->piece_count; i++)
                if (request->pieces[i].due <= first->due)
                    first = &request->pieces[i];
            if (first->due > time) {
                next = first->due < next ? first->due : next;
                break;
            }
            send_packet(peer, request, first);
        }
    }
    uint64_t retry = carrier_flush(domain, peer);
    return retry < next ? retry : next;
}

void initiator_start(struct domain *domain, struct peer *peer, struct request *request)
{
    unsigned count = 1;
    if (request->kind != SEND && request->size >= MAX_PIECES)
        count += (unsigned)(draw(&domain->random) % MAX_PIECES);
    for (unsigned i = 0; i < count; i++)
        request->pieces[i] =
            (struct piece){request->size * i / count, request->size * (i + 1) / count,
                           due_time(domain, request->kind != SEND)};
    request->piece_count = count;
    TAILQ_INSERT_TAIL(&peer->requests, request, link);
    peer->request_count++;
    if (peer->dead)
        initiator_lose_peer(domain, peer);
    else
        wake_at(domain, initiator_advance(domain, peer));
}

static void request_free(struct peer *peer, struct request *request)
{
    TAILQ_REMOVE(&peer->requests, request, link);
    peer->request_count--;
    free(request->completion);
    free(request->copy);
    free(request);
}

void initiator_packet_done(struct domain *domain, struct peer *peer, struct request *request)
{
    peer->open_packets--;
    if (--request->open_packets || request->piece_count)
        return;
    complete(domain, request, 0);
    request_free(peer, request);
}

void initiator_take_answer(struct domain *domain, struct peer *peer, const struct packet *packet)
{
    struct request *request = (struct request *)(uintptr_t)packet->header.request;
    REQUIRE(!request->region_closed,
            "a region was closed under an unfinished request to a live peer");
    if (packet->payload_size)
        memcpy(request->buffer + packet->header.offset, packet->payload, packet->payload_size);
    initiator_packet_done(domain, peer, request);
}

// Without an error, the requests get no completion.
void initiator_drop(struct domain *domain, struct peer *peer, int error)
{
    for (struct request *request = TAILQ_FIRST(&peer->requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (error)
            complete(domain, request, error);
        request_free(peer, request);
    }
}

void initiator_lose_peer(struct domain *domain, struct peer *peer)
{
    peer->dead = true;
    if (profile.dead_peer_error)
        initiator_drop(domain, peer, profile.dead_peer_error);
}
