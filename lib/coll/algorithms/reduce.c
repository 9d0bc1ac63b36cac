/* Reduce and allreduce. A vector goes in chunks, of which each lane reduces one slice on its host.
 * The lanes then reduce their slices of several chunks between the hosts, and hand out the results.
 */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/node/node_ring.h"
#include "lib/coll/ucc/offload.h"

/* From this size on, sending fewer bytes is worth twice the rounds, if there are more than two. */
enum { SPLIT_BYTES = 32 << 10 };
/* Up to so many hosts, a tree's root receives no more than in a split reduction. */
enum { TREE_HOSTS = 4 };
enum { LEAST_LOCAL_SLICE = 2 << 10, LEAST_NETWORK_SLICE = 128 << 10 };
enum { PAIR_BYTES = 64 << 10 };

struct lane_plan {
    bool is_rooted;
    unsigned lanes, first, lane; /* this member has a slice if its lane is below `lanes` */
    size_t chunk, chunks;        /* the bytes of one, and how many a pass has at most */
    size_t start, size;          /* of the pass */
    bool reduces_in_output;      /* and otherwise in the workspace */
};

static bool is_sent_whole(const struct team *team, size_t size)
{
    return team->host_count == 2 ? size <= COLL_MESSAGE_MAX : size < SPLIT_BYTES;
}

bool allreduce_is_one_round(const struct team *team, size_t size)
{
    return size <= SLOT_BYTES || team->size == 1 ||
           (team->most_locals == 1 && is_sent_whole(team, size));
}

/* Slices start at cache lines, so that no two members write to one. */
static size_t slice_length(const struct lane_plan *plan, size_t chunk_size)
{
    return plan->lanes == 1 ? chunk_size
                            : round_up((chunk_size + plan->lanes - 1) / plan->lanes, CACHE_LINE);
}

/* Within the vector. */
static struct part slice_of(const struct lane_plan *plan, size_t chunk, unsigned lane)
{
    size_t size = part_size(plan->size, chunk * plan->chunk, plan->chunk);
    size_t length = slice_length(plan, size);
    return (struct part){plan->start + chunk * plan->chunk + smaller(lane * length, size),
                         lane < plan->lanes ? part_size(size, lane * length, length) : 0};
}

static char *own_slice(const struct collective *collective, const struct lane_plan *plan,
                       size_t chunk)
{
    return plan->reduces_in_output
               ? collective->arguments.output + slice_of(plan, chunk, plan->lane).offset
               : collective->workspace.bytes + chunk * slice_length(plan, plan->chunk);
}

static void reduce_on_host(struct collective *collective, const struct lane_plan *plan,
                           size_t chunk)
{
    const struct team *team = collective->team;
    const char *input = collective->arguments.input;
    size_t start = plan->start + chunk * plan->chunk;
    size_t size = part_size(plan->size, chunk * plan->chunk, plan->chunk);
    struct part slice = slice_of(plan, chunk, plan->lane);
    ring_begin_exchange(collective);
    if (slice.size < size)
        ring_post_with_gap(collective, plan->lanes == 1 ? plan->first : ALL_LOCALS, input + start,
                           size, LEND_IF_MAPPED, slice.offset - start, slice.size);
    char *sum = slice.size ? own_slice(collective, plan, chunk) : NULL;
    for (unsigned distance = 1; sum && distance < team->local_count; distance++)
        ring_read(collective, local_after(team, team->local_index, distance),
                  ACTION_COMBINE_OURS_FIRST, sum, distance == 1 ? input + slice.offset : sum,
                  slice.size, slice.offset - start);
    if (plan->lanes > 1 || plan->lane == 0)
        ring_end_exchange(collective);
}

static void reduce_between_hosts(struct collective *collective, const struct lane_plan *plan)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    size_t last = count_parts(plan->size, plan->chunk) - 1;
    size_t size = last * slice_length(plan, plan->chunk) + slice_of(plan, last, plan->lane).size;
    if (plan->lane >= plan->lanes || !size)
        return;
    char *sum = own_slice(collective, plan, 0);
    struct lane_vector vector = {team->local_count == 1 ? arguments->input + plan->start : sum, sum,
                                 collective->reducer.element_size, plan->lane,
                                 plan->is_rooted ? &arguments->root : NULL};
    uint32_t count = (uint32_t)kernel_count(collective->reducer.kernel, size);
    struct schedule schedule;
    if (plan->is_rooted && (team->host_count <= TREE_HOSTS || size < SPLIT_BYTES))
        schedule_reduce(&schedule, team->host, team->host_count,
                        team_host_at(team, arguments->root), count);
    else if (is_sent_whole(team, size))
        schedule_allreduce_whole(&schedule, team->host, team->host_count, count);
    else
        schedule_allreduce_split(&schedule, team->host, team->host_count, count);
    struct coll_step *offer =
        offload_is_wanted(collective) ? offload_offer(collective, vector.input, sum, size) : NULL;
    network_add_schedule(collective, &schedule, &vector);
    offload_end_offer(collective, offer);
}

/* In place, a slice is overwritten only once its lane has posted the result, and so has read it. */
static void hand_out(struct collective *collective, const struct lane_plan *plan, size_t chunk)
{
    const struct team *team = collective->team;
    char *output = collective->arguments.output;
    bool gets_result = !plan->is_rooted || plan->lane == 0;
    struct part slice = slice_of(plan, chunk, plan->lane);
    const char *sum = slice.size ? own_slice(collective, plan, chunk) : NULL;
    ring_begin_exchange(collective);
    if (sum && !(plan->is_rooted && gets_result))
        ring_post(collective, plan->is_rooted ? plan->first : ALL_LOCALS, sum, slice.size,
                  LEND_IF_MAPPED);
    if (!gets_result)
        return;
    if (sum)
        collective_add_copy(collective, output + slice.offset, sum, slice.size);
    for (unsigned distance = 1; distance < team->local_count; distance++) {
        unsigned lane = local_after(team, plan->lane, distance);
        slice = slice_of(plan, chunk, lane);
        if (slice.size)
            ring_copy(collective, local_after(team, plan->first, lane), output + slice.offset,
                      slice.size);
    }
    if (plan->lanes > 1 || !plan->is_rooted)
        ring_end_exchange(collective);
}

static struct lane_plan plan_lanes(const struct collective *collective, bool is_rooted)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    bool is_alone = team->host_count == 1;
    struct lane_plan plan = {
        .is_rooted = is_rooted,
        .lanes = offload_is_wanted(collective)
                     ? 1
                     : count_lanes(team, arguments->size,
                                   is_alone ? LEAST_LOCAL_SLICE : LEAST_NETWORK_SLICE),
        .first = is_rooted ? first_in_lanes(team, arguments->root) : 0,
        .chunk = is_alone && team->local_count > FEW_MEMBERS ? NODE_PART / 2 : NODE_PART};
    plan.lane = own_lane(team, plan.first);
    plan.chunks = is_alone ? 1 : (size_t)plan.lanes * LANE_PART / plan.chunk;
    plan.chunks = smaller(plan.chunks, count_parts(arguments->size, plan.chunk));
    plan.reduces_in_output =
        (is_alone || plan.lanes == 1) && (!is_rooted || team->position == arguments->root);
    return plan;
}

/* A pass has a turn for each chunk, one between the hosts, and again one for each chunk. */
static gaspi_return_t reduce_in_lanes(struct collective *collective, bool is_rooted)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    struct lane_plan plan = plan_lanes(collective, is_rooted);
    size_t length = plan.chunks * plan.chunk;
    size_t chunk_turns = team->local_count > 1 ? plan.chunks : 0;
    size_t turns = 2 * chunk_turns + 1;
    size_t turn = collective->turn % turns;
    plan.start = collective->turn / turns * length;
    plan.size = part_size(arguments->size, plan.start, length);
    if (!plan.reduces_in_output && plan.lane < plan.lanes &&
        scratch_reserve(collective, &collective->workspace,
                        plan.chunks * slice_length(&plan, smaller(plan.chunk, arguments->size))))
        return GASPI_ERR_MEMALLOC;
    size_t chunk = turn < chunk_turns ? turn : turn - chunk_turns - 1;
    if (turn == chunk_turns) {
        if (team->host_count > 1)
            reduce_between_hosts(collective, &plan);
    } else if (chunk * plan.chunk < plan.size) {
        if (turn < chunk_turns)
            reduce_on_host(collective, &plan, chunk);
        else if (!is_rooted || team_is_local(team, arguments->root))
            hand_out(collective, &plan, chunk);
    }
    return phase_of(collective, count_parts(arguments->size, length) * turns);
}

static gaspi_return_t allreduce_in_lanes(struct collective *collective)
{
    return reduce_in_lanes(collective, false);
}

/* Of two members on a host, each reads as much of the other as with slices, and waits only once. */
static gaspi_return_t allreduce_in_pair(struct collective *collective)
{
    const struct coll_arguments *arguments = &collective->arguments;
    unsigned own = collective->team->local_index;
    ring_begin_exchange(collective);
    ring_post(collective, !own, arguments->input, arguments->size,
              arguments->input == arguments->output ? LEND_NEVER : LEND_IF_MAPPED);
    ring_read(collective, !own, own ? ACTION_COMBINE_THEIRS_FIRST : ACTION_COMBINE_OURS_FIRST,
              arguments->output, arguments->input, arguments->size, 0);
    ring_end_exchange(collective);
    return GASPI_SUCCESS;
}

/* On the channel of reductions, the first round has the same shape for any arguments. So members
 * that disagree all find out in it, and stay in step. */
gaspi_return_t allreduce_start(struct collective *collective)
{
    static coll_phase *const in_lanes[] = {allreduce_in_lanes, NULL};
    static coll_phase *const in_pair[] = {allreduce_in_pair, NULL};
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    if (allreduce_is_one_round(team, arguments->size)) {
        round_add(collective, arguments->input, arguments->output, arguments->size);
        return GASPI_SUCCESS;
    }
    if (!collective_is_mixed(collective))
        round_add_comparison(collective);
    bool is_pair = team->size == 2 && team->host_count == 1 && arguments->size <= PAIR_BYTES;
    return phase_go_on(collective, is_pair ? in_pair : in_lanes);
}

gaspi_return_t reduce_start(struct collective *collective)
{
    const struct coll_arguments *arguments = &collective->arguments;
    if (collective->team->size > 1 && arguments->size)
        return reduce_in_lanes(collective, true);
    if (arguments->size)
        collective_add_copy(collective, arguments->output, arguments->input, arguments->size);
    else /* a member that takes the vector for a longer one must not get by with none */
        round_add_comparison(collective);
    return GASPI_SUCCESS;
}
