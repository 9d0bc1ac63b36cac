/* A reduce-scatter. A small one is an allreduce. Otherwise each host takes the hosts in turn,
 * itself first: each of its members reduces the block of one member there, and sends it to that
 * one. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/node/node_ring.h"

/* Of the blocks from position `first` on, below `end`, each local member reduces one. */
static void reduce_on_host(struct collective *collective, unsigned first, unsigned end, char *sum,
                           size_t start, size_t length)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    struct part own = {0};
    ring_begin_exchange(collective);
    for (unsigned member = 0; member < team->local_count && first + member < end; member++) {
        struct part part = block_part(team, &arguments->sent, first + member, start, length);
        if (member == team->local_index)
            own = part;
        else if (part.size)
            ring_post(collective, member, arguments->input + part.offset, part.size,
                      LEND_IF_MAPPED);
    }
    for (unsigned distance = 1; own.size && distance < team->local_count; distance++)
        ring_read(collective, local_after(team, team->local_index, distance),
                  ACTION_COMBINE_OURS_FIRST, sum,
                  distance == 1 ? arguments->input + own.offset : sum, own.size, 0);
    ring_end_exchange(collective);
}

static void cross_hosts(struct collective *collective, unsigned distance, unsigned group,
                        size_t start)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    bool is_alone = team->local_count == 1;
    unsigned target = (team->host + distance) % team->host_count;
    unsigned receiver = team->host_starts[target] + group * team->local_count + team->local_index;
    if (receiver < team->host_starts[target + 1]) {
        struct part part = block_part(team, &arguments->sent, receiver, start, LANE_PART);
        if (part.size)
            network_send(collective, team->members[receiver],
                         is_alone ? arguments->input + part.offset : collective->workspace.bytes,
                         part.size);
    }
    unsigned source = (team->host + team->host_count - distance) % team->host_count;
    unsigned width = team_count_on(team, source);
    struct part own = block_part(team, &arguments->sent, team->position, start, LANE_PART);
    if (own.size && team->local_index / width == group)
        network_add(collective, ACTION_COMBINE_OURS_FIRST,
                    team->members[team->host_starts[source] + team->local_index % width],
                    arguments->output + start,
                    is_alone && distance == 1 ? arguments->input + own.offset
                                              : arguments->output + start,
                    own.size);
}

/* The turns go by pass, distance between hosts, and group of as many blocks as there are members
 * here. Each of those has a turn for each part on this host, and one for the network. */
static gaspi_return_t reduce_directly(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    size_t length = smaller(arguments->sent.largest, LANE_PART);
    size_t part = smaller(EXCHANGE_BYTES / team->local_count / CACHE_LINE * CACHE_LINE, NODE_PART);
    size_t turns = 1 + (team->local_count > 1 ? count_parts(length, part) : 0);
    size_t groups = count_parts(team->most_locals, team->fewest_locals);
    size_t turn = collective->turn % turns;
    unsigned group = (unsigned)(collective->turn / turns % groups);
    unsigned distance = (unsigned)(collective->turn / turns / groups % team->host_count);
    size_t start = collective->turn / turns / groups / team->host_count * length;
    unsigned target = (team->host + distance) % team->host_count;
    unsigned first = team->host_starts[target] + group * team->local_count;
    if (distance && turns > 1 && scratch_reserve(collective, &collective->workspace, length))
        return GASPI_ERR_MEMALLOC;
    if (turn + 1 == turns && distance) {
        cross_hosts(collective, distance, group, start);
    } else if (turn + 1 < turns && first < team->host_starts[target + 1]) {
        size_t offset = turn * part;
        char *sum = distance                           ? collective->workspace.bytes + offset
                    : start + offset < arguments->size ? arguments->output + start + offset
                                                       : NULL;
        reduce_on_host(collective, first, team->host_starts[target + 1], sum, start + offset,
                       part_size(length, offset, part));
    }
    return phase_of(collective, count_parts(arguments->sent.largest, length) * team->host_count *
                                    groups * turns);
}

gaspi_return_t reduce_scatter_start(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    const struct blocks *blocks = &arguments->sent;
    if (team->size == 1) {
        if (arguments->size)
            collective_add_copy(collective, arguments->output,
                                arguments->input + block_offset(blocks, 0), arguments->size);
        return GASPI_SUCCESS;
    }
    if (blocks->total > SLOT_BYTES)
        return reduce_directly(collective);
    if (scratch_reserve(collective, &collective->workspace, SLOT_BYTES))
        return GASPI_ERR_MEMALLOC;
    char *vector = collective->workspace.bytes;
    size_t own = 0;
    for (size_t index = 0, offset = 0; index < team->size; index++) {
        size_t size = block_size(blocks, (unsigned)index);
        if (size)
            copy_bytes(vector + offset, arguments->input + block_offset(blocks, (unsigned)index),
                       size);
        if (index == team->index)
            own = offset;
        offset += size;
    }
    round_add(collective, vector, vector, blocks->total);
    collective_add_copy(collective, arguments->output, vector + own, arguments->size);
    return GASPI_SUCCESS;
}
