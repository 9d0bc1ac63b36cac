/* An allgather. Small blocks are gathered by each host's leader, and go between the leaders by
 * Bruck's algorithm. A large one goes straight to one member of each other host, who posts it. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_ring.h"

enum { LARGE_BLOCK = 32 << 10, LEAST_QUOTA = 8 };

/* Each local member posts a part of the block at its place from `first` on, below `end`. */
static void share(struct collective *collective, unsigned first, unsigned end, size_t start)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    ring_begin_exchange(collective);
    for (unsigned distance = 0; distance < team->local_count; distance++) {
        unsigned member = local_after(team, team->local_index, distance);
        if (first + member >= end)
            continue;
        struct part part = block_part(team, &arguments->received, first + member, start, NODE_PART);
        char *place = part.size ? arguments->output + part.offset : NULL;
        if (!part.size && start)
            continue;
        if (distance) {
            ring_copy(collective, member, place, part.size);
            continue;
        }
        /* The copy into the ring pays if it serves several readers. */
        const char *bytes =
            place && first + member == team->position ? arguments->input + start : place;
        ring_post(collective, ALL_LOCALS, bytes, part.size,
                  team->local_count == 2 ? LEND_IF_FASTER : LEND_IF_MAPPED);
        collective_add_copy(collective, place, bytes, part.size);
    }
    ring_end_exchange(collective);
}

static gaspi_return_t share_own_blocks(struct collective *collective)
{
    const struct team *team = collective->team;
    share(collective, team_first_local(team), team->host_starts[team->host + 1],
          collective->turn * NODE_PART);
    return phase_of(collective, count_parts(collective->arguments.received.largest, NODE_PART));
}

/* For each distance between hosts, the blocks go in groups of as many as the target has members. */
static gaspi_return_t send_directly(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    size_t groups = count_parts(team->most_locals, team->fewest_locals);
    size_t turns =
        1 + (team->local_count > 1 ? count_parts(arguments->received.largest, NODE_PART) : 0);
    size_t turn = collective->turn % turns;
    unsigned group = (unsigned)(collective->turn / turns % groups);
    unsigned distance = 1 + (unsigned)(collective->turn / turns / groups);
    unsigned target = (team->host + distance) % team->host_count;
    unsigned source = (team->host + team->host_count - distance) % team->host_count;
    unsigned first = team->host_starts[source] + group * team->local_count;
    unsigned end = team->host_starts[source + 1];
    if (turn) {
        share(collective, first, end, (turn - 1) * NODE_PART);
    } else {
        unsigned width = team_count_on(team, target);
        if (team->local_index / width == group)
            network_send(collective,
                         team->members[team->host_starts[target] + team->local_index % width],
                         arguments->input, block_size(&arguments->received, team->index));
        unsigned sender = first + team->local_index;
        if (sender < end) {
            struct part block = block_part(team, &arguments->received, sender, 0, SIZE_MAX);
            network_receive(collective, team->members[sender],
                            block.size ? arguments->output + block.offset : NULL, block.size);
        }
    }
    return phase_of(collective, (team->host_count - 1) * groups * turns);
}

/* The workspace has where each host's parts start, and then the parts unless those are the output.
 */
static void gather_parts(struct collective *collective, char *packed, size_t start, size_t quota)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    unsigned *bounds = (unsigned *)collective->workspace.bytes;
    size_t offset = 0;
    ring_begin_exchange(collective);
    for (unsigned position = 0, host = 0; position < team->size; position++) {
        if (position == team->host_starts[host])
            bounds[host++] = (unsigned)offset;
        size_t size = block_part(team, &arguments->received, position, start, quota).size;
        const char *own = size && position == team->position ? arguments->input + start : NULL;
        if (position == team->position && team->local_index)
            ring_post(collective, 0, own, size, LEND_NEVER);
        else if (position == team->position)
            collective_add_copy(collective, packed + offset, own, size);
        else if (!team->local_index && team_is_local(team, position))
            ring_copy(collective, position - team->position, packed + offset, size);
        offset += size;
    }
    bounds[team->host_count] = (unsigned)offset;
    if (!team->local_index) {
        ring_end_exchange(collective);
        struct schedule schedule;
        schedule_allgather(&schedule, team->host, team->host_count);
        schedule_stretch(&schedule, bounds);
        network_add_schedule(collective, &schedule,
                             &(struct lane_vector){packed, packed, .element_size = 1});
    }
    ring_begin_exchange(collective);
    if (!team->local_index) {
        ring_post(collective, ALL_LOCALS, packed, offset, LEND_NEVER);
        return;
    }
    ring_copy(collective, 0, packed, offset);
    ring_end_exchange(collective);
}

static void unpack(const struct collective *collective, const char *packed, size_t start,
                   size_t quota)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    for (unsigned position = 0; position < team->size; position++) {
        struct part part = block_part(team, &arguments->received, position, start, quota);
        if (part.size)
            copy_bytes(arguments->output + part.offset, packed, part.size);
        packed += part.size;
    }
}

/* In passes, each of which fits a post. */
static gaspi_return_t send_through_leaders(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct blocks *blocks = &collective->arguments.received;
    size_t quota = blocks->total <= EXCHANGE_BYTES
                       ? larger(blocks->largest, 1)
                       : larger(EXCHANGE_BYTES / team->size, LEAST_QUOTA);
    size_t passes = count_parts(blocks->largest, quota);
    bool packs_in_output = passes == 1 && team->is_in_order && !blocks->sizes && blocks->total;
    size_t bounds = round_up((team->host_count + 1) * sizeof(unsigned), CACHE_LINE);
    if (scratch_reserve(collective, &collective->workspace,
                        bounds + (packs_in_output ? 0 : smaller(blocks->total, EXCHANGE_BYTES))))
        return GASPI_ERR_MEMALLOC;
    char *packed =
        packs_in_output ? collective->arguments.output : collective->workspace.bytes + bounds;
    if (collective->turn % 2)
        unpack(collective, packed, collective->turn / 2 * quota, quota);
    else
        gather_parts(collective, packed, collective->turn / 2 * quota, quota);
    return packs_in_output ? GASPI_SUCCESS : phase_of(collective, 2 * passes);
}

gaspi_return_t small_allgather(struct collective *collective)
{
    return collective->team->host_count == 1 ? share_own_blocks(collective)
                                             : send_through_leaders(collective);
}

gaspi_return_t allgather_start(struct collective *collective)
{
    static coll_phase *const large[] = {share_own_blocks, send_directly, NULL};
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    if (team->host_count == 1 || arguments->received.largest < LARGE_BLOCK)
        return small_allgather(collective);
    if (team->local_count > 1)
        return phase_go_on(collective, large);
    struct part own = block_part(team, &arguments->received, team->position, 0, SIZE_MAX);
    if (own.size)
        collective_add_spare_copy(collective, arguments->output + own.offset, arguments->input,
                                  own.size);
    return phase_go_on(collective, large + 1);
}
