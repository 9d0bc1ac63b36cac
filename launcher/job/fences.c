#include "launcher/job/fences.h"

#include <pmix.h>
#include <stdlib.h>
#include <string.h>

#include "common/launch/protocol.h"
#include "common/list.h"
#include "launcher/net/router.h"
#include "launcher/util/fatal.h"

struct fence {
    struct list_node node;
    struct buffer bytes; /* the members, then the data */
    bool is_pmi;
    pmix_status_t status;
    unsigned settled;   /* no rank below this is waited for */
    bool has_arrived[]; /* by host, or for PMI-1 by rank */
};

static struct list fences; /* the oldest first */

static size_t members_size(const struct plan *plan, const struct packet *packet)
{
    return packet->detail == FENCE_PMI ? 0 : fence_members_size(plan);
}

static unsigned sender_of(const struct packet *packet)
{
    return packet->detail == FENCE_PMI ? packet->rank : packet->from;
}

/* The oldest fence with the packet's members in which its sender has yet to arrive, or a new one.
 */
static struct fence *find_or_add(const struct plan *plan, const struct packet *packet)
{
    size_t size = members_size(plan, packet);
    bool is_pmi = packet->detail == FENCE_PMI;
    LIST_FOR_EACH (open, &fences, struct fence, node)
        if (open->is_pmi == is_pmi && !open->has_arrived[sender_of(packet)] &&
            (is_pmi || memcmp(open->bytes.bytes, packet->bytes, size) == 0))
            return open;
    size_t sender_count = is_pmi ? plan->rank_count : plan->host_count;
    struct fence *fence = must_have(calloc(1, sizeof *fence + sender_count * sizeof(bool)));
    fence->is_pmi = is_pmi;
    must_add(&fence->bytes, packet->bytes, size);
    list_append(&fences, &fence->node);
    return fence;
}

void fences_arrive(const struct plan *plan, const struct packet *packet)
{
    size_t size = members_size(plan, packet);
    if (packet->size < size)
        return;
    struct fence *fence = find_or_add(plan, packet);
    fence->has_arrived[sender_of(packet)] = true;
    if (packet->size > size)
        must_add(&fence->bytes, (const char *)packet->bytes + size, packet->size - size);
    if (fence->status == PMIX_SUCCESS)
        fence->status = packet->value;
}

static bool is_absent(const struct plan *plan, const struct fence *fence, unsigned rank)
{
    if (fence->is_pmi)
        return !fence->has_arrived[rank];
    unsigned char members = (unsigned char)fence->bytes.bytes[rank / 8];
    return (members >> rank % 8 & 1) && !fence->has_arrived[plan->host_of[rank]];
}

static bool try_close(const struct plan *plan, struct fence *fence,
                      const unsigned char *exit_states)
{
    for (; fence->settled < plan->rank_count; fence->settled++)
        if (is_absent(plan, fence, fence->settled) && exit_states[fence->settled] == RANK_RUNNING)
            return false;
    for (unsigned rank = 0; rank < plan->rank_count; rank++)
        if (is_absent(plan, fence, rank) && fence->status == PMIX_SUCCESS)
            fence->status = PMIX_ERR_PARTIAL_SUCCESS;
    router_send((struct packet){.kind = PACKET_FENCED,
                                .to = EVERY_HOST,
                                .value = fence->status,
                                .detail = fence->is_pmi ? FENCE_PMI : FENCE_PMIX,
                                .bytes = fence->bytes.bytes,
                                .size = fence->bytes.size});
    return true;
}

void fences_try_close(const struct plan *plan, const unsigned char *exit_states)
{
    struct list open = fences;
    fences = (struct list){0};
    for (struct fence *fence; (fence = LIST_ITEM(list_take(&open), struct fence, node));) {
        if (try_close(plan, fence, exit_states)) {
            buffer_free(&fence->bytes);
            free(fence);
        } else {
            list_append(&fences, &fence->node);
        }
    }
}
