/* Gather and scatter. Only the root and a block's member know its size. So a record of fixed size
 * for each member passes through a tree of hosts, with that size and, if it fits, the block. Larger
 * blocks go straight between member and root. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_ring.h"

struct block_record {
    uint64_t size;
    char bytes[56];
};

/* Blocks that the root has not asked for yet may add up to so much. */
enum { UNASKED_BYTES = 256 << 10 };
enum { BATCH = 32 }; /* members on other hosts for each turn */

static bool is_large(size_t size)
{
    return size > sizeof(struct block_record){0}.bytes;
}

static bool is_root(const struct collective *collective)
{
    return collective->team->position == collective->arguments.root;
}

/* The member of this host that is in the tree. */
static unsigned agent_of(const struct collective *collective)
{
    return first_in_lanes(collective->team, collective->arguments.root);
}

/* An agent has a record for each position, and any other member only its own. NULL without memory.
 */
static struct block_record *own_record(struct collective *collective)
{
    const struct team *team = collective->team;
    bool is_agent = team->local_index == agent_of(collective);
    if (scratch_reserve(collective, &collective->workspace,
                        (is_agent ? team->size : 1) * sizeof(struct block_record)))
        return NULL;
    return (struct block_record *)collective->workspace.bytes + (is_agent ? team->position : 0);
}

static void fill_record(struct block_record *record, const char *buffer, size_t offset, size_t size)
{
    *record = (struct block_record){.size = size};
    if (size && !is_large(size))
        copy_bytes(record->bytes, buffer + offset, size);
}

static gaspi_return_t use_record(struct collective *collective, const struct block_record *record,
                                 size_t offset, size_t size)
{
    if (record->size != size)
        return collective_refuse_size(collective, size, record->size);
    if (size && !is_large(size))
        copy_bytes(collective->arguments.output + offset, record->bytes, size);
    return GASPI_SUCCESS;
}

static void add_tree(struct collective *collective,
                     void (*plan)(struct schedule *, unsigned, unsigned, unsigned))
{
    const struct team *team = collective->team;
    const unsigned *root = &collective->arguments.root;
    char *records = collective->workspace.bytes;
    struct schedule schedule;
    if (team->host_count == 1)
        return;
    plan(&schedule, team->host, team->host_count, team_host_at(team, *root));
    schedule_stretch(&schedule, team->host_starts);
    network_add_schedule(
        collective, &schedule,
        &(struct lane_vector){records, records, sizeof(struct block_record), 0, root});
}

static void add_to_root(struct collective *collective, enum action action, unsigned position,
                        char *to, const char *from, size_t size)
{
    network_add(collective, action, collective->team->members[position], to, from, size);
    if (size > UNASKED_BYTES / collective->team->size)
        network_make_flow(collective);
}

/* The root's side of the large blocks: first those of other hosts, and then its neighbours' in
 * parts. Those that the root posts have an exchange each, whose number a member can tell from its
 * own size. */
static gaspi_return_t serve_members(struct collective *collective, enum action action)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    bool is_sent = action == ACTION_SEND;
    const struct blocks *blocks = is_sent ? &arguments->sent : &arguments->received;
    size_t batches = team->host_count > 1 ? count_parts(team->size, BATCH) : 0;
    size_t turn = collective->turn;
    for (size_t position = turn * BATCH;
         turn < batches && position < smaller((turn + 1) * BATCH, team->size); position++) {
        struct part block = block_part(team, blocks, (unsigned)position, 0, SIZE_MAX);
        if (!is_large(block.size) || team_is_local(team, (unsigned)position))
            continue;
        if (is_sent)
            network_send(collective, team->members[position], arguments->input + block.offset,
                         block.size);
        else
            add_to_root(collective, action, (unsigned)position, arguments->output + block.offset,
                        NULL, block.size);
    }
    for (unsigned member = 0; turn >= batches && member < team->local_count; member++) {
        unsigned position = team_first_local(team) + member;
        struct part part =
            block_part(team, blocks, position, (turn - batches) * NODE_PART, NODE_PART);
        if (is_sent || !member)
            ring_begin_exchange(collective);
        if (!part.size || member == team->local_index ||
            !is_large(block_size(blocks, team->indices[position])))
            continue;
        if (is_sent)
            ring_post(collective, member, arguments->input + part.offset, part.size, LEND_IF_LARGE);
        else
            ring_copy(collective, member, arguments->output + part.offset, part.size);
    }
    if (!is_sent && turn >= batches)
        ring_end_exchange(collective);
    return phase_of(collective, batches + count_parts(blocks->largest, NODE_PART));
}

static gaspi_return_t deal_with_root(struct collective *collective, enum action action)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    bool is_sent = action == ACTION_SEND;
    if (!team_is_local(team, arguments->root)) {
        if (is_sent)
            add_to_root(collective, action, arguments->root, NULL, arguments->input,
                        arguments->size);
        else
            network_receive(collective, team->members[arguments->root], arguments->output,
                            arguments->size);
        return GASPI_SUCCESS;
    }
    size_t start = collective->turn * NODE_PART;
    size_t size = part_size(arguments->size, start, NODE_PART);
    collective->exchange += is_sent            ? 1
                            : collective->turn ? team->local_count
                                               : team->local_index + 1;
    if (is_sent) {
        ring_post(collective, agent_of(collective), arguments->input + start, size, LEND_IF_LARGE);
    } else {
        ring_copy(collective, agent_of(collective), arguments->output + start, size);
        ring_end_exchange(collective);
    }
    return phase_of(collective, count_parts(arguments->size, NODE_PART));
}

static gaspi_return_t gather_blocks(struct collective *collective)
{
    return is_root(collective) ? serve_members(collective, ACTION_RECEIVE)
                               : deal_with_root(collective, ACTION_SEND);
}

static gaspi_return_t scatter_blocks(struct collective *collective)
{
    return is_root(collective) ? serve_members(collective, ACTION_SEND)
                               : deal_with_root(collective, ACTION_RECEIVE);
}

static gaspi_return_t use_gathered(struct collective *collective)
{
    static coll_phase *const large[] = {gather_blocks, NULL};
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    const struct block_record *records = (const struct block_record *)collective->workspace.bytes;
    for (unsigned position = 0; position < team->size; position++) {
        struct part block = block_part(team, &arguments->received, position, 0, SIZE_MAX);
        if (use_record(collective, &records[position], block.offset, block.size))
            return GASPI_ERROR;
        if (position == team->position && is_large(block.size))
            collective_add_spare_copy(collective, arguments->output + block.offset,
                                      arguments->input, block.size);
    }
    return is_large(arguments->received.largest) ? phase_go_on(collective, large) : GASPI_SUCCESS;
}

gaspi_return_t gather_start(struct collective *collective)
{
    static coll_phase *const at_root[] = {use_gathered, NULL};
    static coll_phase *const large[] = {gather_blocks, NULL};
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    struct block_record *record = own_record(collective);
    if (!record)
        return GASPI_ERR_MEMALLOC;
    fill_record(record, arguments->input, 0, arguments->size);
    ring_begin_exchange(collective);
    if (team->local_index != agent_of(collective)) {
        ring_post(collective, agent_of(collective), record, sizeof *record, LEND_NEVER);
    } else {
        for (unsigned member = 0; member < team->local_count; member++)
            if (member != team->local_index)
                ring_copy(collective, member, record - team->local_index + member, sizeof *record);
        ring_end_exchange(collective);
        add_tree(collective, schedule_gather);
    }
    if (is_root(collective))
        return phase_go_on(collective, at_root);
    return is_large(arguments->size) ? phase_go_on(collective, large) : GASPI_SUCCESS;
}

static gaspi_return_t use_scattered(struct collective *collective)
{
    static coll_phase *const large[] = {scatter_blocks, NULL};
    size_t size = collective->arguments.size;
    if (use_record(collective, own_record(collective), 0, size))
        return GASPI_ERROR;
    return is_large(size) ? phase_go_on(collective, large) : GASPI_SUCCESS;
}

gaspi_return_t scatter_start(struct collective *collective)
{
    static coll_phase *const at_root[] = {scatter_blocks, NULL};
    static coll_phase *const elsewhere[] = {use_scattered, NULL};
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    struct block_record *record = own_record(collective);
    if (!record)
        return GASPI_ERR_MEMALLOC;
    for (unsigned position = 0; is_root(collective) && position < team->size; position++) {
        struct part block = block_part(team, &arguments->sent, position, 0, SIZE_MAX);
        fill_record(record - team->position + position, arguments->input, block.offset, block.size);
    }
    ring_begin_exchange(collective);
    if (team->local_index == agent_of(collective)) {
        add_tree(collective, schedule_scatter);
        ring_post(collective, ALL_LOCALS, record - team->local_index,
                  team->local_count * sizeof *record, LEND_NEVER);
    } else {
        ring_read(collective, agent_of(collective), ACTION_RECEIVE, record, NULL, sizeof *record,
                  team->local_index * sizeof *record);
        ring_end_exchange(collective);
    }
    if (!is_root(collective))
        return phase_go_on(collective, elsewhere);
    if (arguments->size)
        collective_add_spare_copy(collective, arguments->output,
                                  arguments->input + block_offset(&arguments->sent, team->index),
                                  arguments->size);
    return is_large(arguments->sent.largest) ? phase_go_on(collective, at_root) : GASPI_SUCCESS;
}
