// Serves the packets that arrive.
#include "shim.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A card has pinned the pages, and reads them whatever their protection.
static char *read_pinned(const char *data, size_t size)
{
    char *copy = allocate(size + 1);
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    REQUIRE(pread(memory, copy, size, (off_t)(uintptr_t)data) == (ssize_t)size,
            "registered memory has been unmapped");
    close(memory);
    return copy;
}

// Gives the messages to the receives, both in their order.
void target_match(struct domain *domain)
{
    struct request *receive = TAILQ_FIRST(&domain->receives);
    struct packet *message = TAILQ_FIRST(&domain->unexpected);
    // Each caller has added one to its list, so there is at most one pair.
    if (!receive || !message)
        return;
    REQUIRE(!receive->region_closed, "a message arrives for a receive whose region is closed");
    REQUIRE(message->payload_size <= receive->size,
            "a message of %zu bytes is truncated by a receive of %zu", message->payload_size,
            receive->size);
    if (message->payload_size)
        memcpy(receive->buffer, message->payload, message->payload_size);
    receive->completion->entry.len = message->payload_size;
    complete(domain, receive, 0);
    TAILQ_REMOVE(&domain->receives, receive, link);
    TAILQ_REMOVE(&domain->unexpected, message, link);
    domain->receive_count--;
    free(receive);
    free(message);
}

void target_take(struct domain *domain, const struct packet *packet)
{
    struct header header = packet->header;
    // An endpoint that is gone had this port before.
    if (header.to != domain->name)
        return;
    struct peer *peer = peer_named(domain, header.from);
    if (header.kind == WRITE || header.kind == READ)
        REQUIRE(peer->inserted || !profile.known_peers,
                "a write or read comes from a peer that is not in the target's address vector");

    const char *data = NULL;
    if (header.kind == ANSWER) {
        if (!peer->dead)
            initiator_take_answer(domain, peer, packet);
        return;
    }
    if (header.kind == SEND) {
        size_t size = sizeof *packet + packet->payload_size;
        struct packet *message = memcpy(allocate(size), packet, size);
        TAILQ_INSERT_TAIL(&domain->unexpected, message, link);
        target_match(domain);
    } else if (header.kind == WRITE) {
        memcpy(remote_bytes(domain, &header, FI_REMOTE_WRITE), packet->payload, header.size);
    } else if (header.kind == READ) {
        data = remote_bytes(domain, &header, FI_REMOTE_READ);
    }
    if (header.request && !peer->dead) {
        header.kind = ANSWER;
        char *copy = data ? read_pinned(data, header.size) : NULL;
        carrier_queue(peer, header, copy, data ? header.size : 0);
        free(copy);
    }
}
