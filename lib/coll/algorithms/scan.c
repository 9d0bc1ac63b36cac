/* Scans. On few hosts, or if it is large, the vector passes from member to member. Otherwise each
 * member combines those of the members before it on its host, and each host's last member gets the
 * *carry*, which combines all earlier hosts. Unless hosts have ranges of ranks, each member counts
 * as a host. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_ring.h"

/* Up to so many hosts, a chain's few messages beat a few rounds. */
enum { CHAIN_HOSTS = 8 };

struct scan_place {
    unsigned host, hosts;
    unsigned member, members; /* on this host */
    char *prefix, *carry, *total;
};

static void combine(const struct collective *collective, void *result, const void *first,
                    const void *second, size_t size)
{
    const struct kernel *kernel = collective->reducer.kernel;
    if (size)
        kernel_combine(kernel, result, first, second, kernel_count(kernel, size));
}

static gaspi_rank_t last_of(const struct team *team, unsigned host)
{
    return team
        ->members[team->is_in_order ? team->host_starts[host + 1] - 1 : team->positions[host]];
}

static void combine_on_host(struct collective *collective, const struct scan_place *place)
{
    const struct coll_arguments *arguments = &collective->arguments;
    ring_begin_exchange(collective);
    if (place->member + 1 < place->members)
        ring_post(collective, ALL_LOCALS, arguments->input, arguments->size, LEND_NEVER);
    for (unsigned member = 0; member < place->member; member++)
        ring_read(collective, member, member ? ACTION_COMBINE_OURS_FIRST : ACTION_RECEIVE,
                  place->prefix, place->prefix, arguments->size, 0);
    if (place->members > 1)
        ring_end_exchange(collective);
}

/* In recursive doubling the totals move on by one host, and those are scanned. */
static void get_carry(struct collective *collective, const struct scan_place *place)
{
    const struct team *team = collective->team;
    size_t size = collective->arguments.size;
    if (place->member)
        combine(collective, place->total, place->prefix, collective->arguments.input, size);
    else
        collective_add_copy(collective, place->total, collective->arguments.input, size);
    if (place->host + 1 < place->hosts)
        network_send(collective, last_of(team, place->host + 1), place->total, size);
    if (!place->host)
        return;
    network_receive(collective, last_of(team, place->host - 1), place->carry, size);
    struct schedule schedule;
    schedule_scan(&schedule, place->host - 1, place->hosts - 1, 1);
    for (const struct step *step = schedule.steps; step < schedule.steps + schedule.length; step++)
        network_add(collective, step->action, last_of(team, step->peer + 1U), place->carry,
                    place->carry, size);
}

static void pass_carry_on(struct collective *collective, const struct scan_place *place)
{
    size_t size = collective->arguments.size;
    bool is_last = place->member + 1 == place->members;
    if (!place->host || place->members == 1)
        return;
    ring_begin_exchange(collective);
    if (is_last) {
        ring_post(collective, ALL_LOCALS, place->carry, size, LEND_NEVER);
    } else {
        ring_copy(collective, place->members - 1, place->carry, size);
        ring_end_exchange(collective);
    }
}

static gaspi_return_t scan_by_hosts(struct collective *collective, bool is_inclusive)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    size_t size = arguments->size;
    if (scratch_reserve(collective, &collective->workspace, 3 * size + 1))
        return GASPI_ERR_MEMALLOC;
    char *bytes = collective->workspace.bytes;
    struct scan_place place = {team->index,  team->size,      0, 1, bytes,
                               bytes + size, bytes + 2 * size};
    if (team->is_in_order)
        place = (struct scan_place){team->host,        team->host_count, team->local_index,
                                    team->local_count, place.prefix,     place.carry,
                                    place.total};
    if (collective->turn == 0) {
        combine_on_host(collective, &place);
    } else if (collective->turn == 1 && place.hosts > 1) {
        if (place.member + 1 == place.members)
            get_carry(collective, &place);
    } else if (collective->turn == 2) {
        pass_carry_on(collective, &place);
    } else {
        const char *before = place.member ? place.prefix : place.carry;
        if (place.member && place.host)
            combine(collective, place.prefix, place.carry, place.prefix, size);
        if (team->index && is_inclusive)
            combine(collective, arguments->output, before, arguments->input, size);
        else if (team->index || is_inclusive)
            collective_add_copy(collective, arguments->output,
                                team->index ? before : arguments->input, size);
        return GASPI_SUCCESS;
    }
    return COLL_AGAIN;
}

/* A member's exchange for a part lies behind that of the neighbour before it. */
static void pass_part(struct collective *collective, enum action action, unsigned index, char *to,
                      const char *ours, size_t size)
{
    const struct team *team = collective->team;
    unsigned position = team->positions[index];
    if (!team_is_local(team, position)) {
        network_add(collective, action, team->members[position], to, ours, size);
        return;
    }
    unsigned neighbour = position - team_first_local(team);
    collective->exchange = (uint32_t)(collective->turn / 2 * team->local_count + team->local_index +
                                      (action == ACTION_SEND));
    if (action == ACTION_SEND) {
        ring_post(collective, neighbour, ours, size, LEND_NEVER);
    } else {
        ring_read(collective, neighbour, action, to, ours, size, 0);
        ring_end_exchange(collective);
    }
}

static gaspi_return_t scan_in_chain(struct collective *collective, bool is_inclusive)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    size_t start = collective->turn / 2 * NODE_PART;
    size_t size = part_size(arguments->size, start, NODE_PART);
    bool has_next = team->index + 1 < team->size;
    if (!is_inclusive && scratch_reserve(collective, &collective->workspace, 2 * size))
        return GASPI_ERR_MEMALLOC;
    const char *input = arguments->input + start;
    char *output = team->index || is_inclusive ? arguments->output + start : NULL;
    /* In place, the prefix must not overwrite the input before that is used. */
    char *prefix = is_inclusive || output != input ? output : collective->workspace.bytes + size;
    if (collective->turn % 2 == 0) {
        if (team->index)
            pass_part(collective, is_inclusive ? ACTION_COMBINE_THEIRS_FIRST : ACTION_RECEIVE,
                      team->index - 1, prefix, input, size);
        return COLL_AGAIN;
    }
    const char *sum = !team->index ? input : is_inclusive ? output : collective->workspace.bytes;
    if (team->index && !is_inclusive && has_next)
        combine(collective, collective->workspace.bytes, prefix, input, size);
    if (has_next)
        pass_part(collective, ACTION_SEND, team->index + 1, NULL, sum, size);
    if (output)
        collective_add_copy(collective, output, team->index ? prefix : input, size);
    return phase_of(collective, 2 * count_parts(arguments->size, NODE_PART));
}

/* Recursive doubling combines into what it sends, which only a message allows. */
static gaspi_return_t scan(struct collective *collective, bool is_inclusive)
{
    size_t size = collective->arguments.size;
    bool is_short = collective->team->host_count <= CHAIN_HOSTS;
    return size > COLL_MESSAGE_MAX || (size && is_short) ? scan_in_chain(collective, is_inclusive)
                                                         : scan_by_hosts(collective, is_inclusive);
}

gaspi_return_t inclusive_scan_start(struct collective *collective)
{
    return scan(collective, true);
}

gaspi_return_t exclusive_scan_start(struct collective *collective)
{
    return scan(collective, false);
}
