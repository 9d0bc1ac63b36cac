#include "lib/coll/engine/network.h"

#include "common/shortage.h"
#include "lib/coll/engine/flow.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

static gaspi_return_t block_on(struct collective *collective, gaspi_rank_t rank, unsigned flags)
{
    collective->obstacle = (struct obstacle){.wakeup = &runtime.wakeup,
                                             .wait_flags = WAIT_FOR_MESSAGE | flags,
                                             .awaited = rank,
                                             .patience = NEVER};
    return COLL_AGAIN;
}

/* The sends of a round, or its receives. They begin in order. */
struct direction {
    struct coll_step *steps;
    unsigned count;
    unsigned *begun;
    bool is_sending;
};

static struct flow *flows_of(const struct collective *collective, const struct direction *direction)
{
    struct staging *staging = collective->staging;
    return !staging ? NULL : direction->is_sending ? staging->sends : staging->receives;
}

static gaspi_return_t receive_message(struct collective *collective, const struct coll_step *step)
{
    struct coll_message *message = collective_take(collective, collective->tag, step->peer);
    if (!message)
        return COLL_AGAIN;
    gaspi_return_t status = collective_compare(collective, &message->envelope.validity);
    if (status == GASPI_SUCCESS && !collective->validity.has_failed && message->size != step->size)
        status = collective_refuse_size(collective, step->size, message->size);
    if (status == GASPI_SUCCESS)
        collective_absorb(collective, step, 0, message->bytes, step->size);
    free(message);
    return status;
}

static gaspi_return_t begin_flow(struct collective *collective, const struct direction *direction,
                                 struct coll_step *step)
{
    if (!collective->staging && !(collective->staging = staging_take()))
        return out_of_memory("a collective");
    collective->has_resources = true;
    unsigned count = (unsigned)smaller(direction->count, FLOWS);
    struct flow *flows = flows_of(collective, direction);
    for (unsigned index = 0; index < count; index++) {
        if (!flows[index].step) {
            flow_begin(&flows[index], step, index, count);
            return GASPI_SUCCESS;
        }
    }
    return COLL_AGAIN;
}

static gaspi_return_t begin_next(struct collective *collective, const struct direction *direction)
{
    struct coll_step *step = &direction->steps[*direction->begun];
    const struct flow *flows = flows_of(collective, direction);
    for (unsigned index = 0; flows && index < FLOWS; index++)
        if (flows[index].step && flows[index].step->peer == step->peer)
            return COLL_AGAIN;
    if (step->size > COLL_MESSAGE_MAX || step->is_flow)
        return begin_flow(collective, direction, step);
    if (!direction->is_sending)
        return receive_message(collective, step);
    return collective_send(collective, collective->tag, step->peer, step->from, step->size, 0);
}

/* Notes in `obstacle` whom the direction waits for, unless a silent peer is noted there. */
static void note_awaited(struct obstacle *obstacle, gaspi_rank_t rank)
{
    if (obstacle->awaited == runtime.job.rank || peer_is(rank, PEER_SILENT))
        obstacle->awaited = rank;
}

static gaspi_return_t advance_direction(struct collective *collective,
                                        const struct direction *direction,
                                        struct obstacle *obstacle)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (*direction->begun < direction->count &&
           (status = begin_next(collective, direction)) == GASPI_SUCCESS) {
        ++*direction->begun;
        collective->has_progressed = true;
    }
    if (status != GASPI_SUCCESS && status != COLL_AGAIN)
        return status;
    struct flow *flows = flows_of(collective, direction);
    for (struct flow *flow = flows; flows && flow < flows + FLOWS; flow++) {
        if (!flow->step)
            continue;
        status =
            direction->is_sending ? flow_send(collective, flow) : flow_receive(collective, flow);
        if (status != GASPI_SUCCESS && status != COLL_AGAIN)
            return status;
        if (flow->step)
            note_awaited(obstacle, flow->step->peer);
        if (flow->step && flow->writes_done < flow->writes_posted)
            obstacle->wait_flags = WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED;
    }
    if (*direction->begun < direction->count)
        note_awaited(obstacle, direction->steps[*direction->begun].peer);
    return GASPI_SUCCESS;
}

/* The round's first step stands for the others. */
static gaspi_return_t run_round(struct collective *collective, struct coll_step *first)
{
    struct direction sends = {first, first->round_sends, &collective->sends_begun, true};
    struct direction receives = {first + sends.count, 1U + first->span - sends.count,
                                 &collective->receives_begun, false};
    bool had_progressed = collective->has_progressed;
    collective->has_sent |= sends.count != 0;
    for (;; had_progressed = true, collective->searched = 0) {
        unsigned arrivals = collective->team->unexpected->arrivals;
        struct obstacle obstacle = {.awaited = runtime.job.rank};
        collective->has_progressed = false;
        /* Messages leave before anything is combined into their bytes, and grants before writes. */
        bool are_grants_first = receives.count && receives.steps->size > COLL_MESSAGE_MAX &&
                                sends.count && sends.steps->size > COLL_MESSAGE_MAX;
        gaspi_return_t status =
            advance_direction(collective, are_grants_first ? &receives : &sends, &obstacle);
        if (status == GASPI_SUCCESS)
            status =
                advance_direction(collective, are_grants_first ? &sends : &receives, &obstacle);
        if (status != GASPI_SUCCESS || obstacle.awaited == runtime.job.rank) {
            if (status == GASPI_SUCCESS)
                collective->sends_begun = collective->receives_begun = 0;
            collective->searched = 0;
            return status;
        }
        if (!collective->has_progressed) {
            collective->has_progressed = had_progressed;
            collective->searched = arrivals + UINT64_C(1);
            return block_on(collective, obstacle.awaited, obstacle.wait_flags);
        }
    }
}

void network_add(struct collective *collective, enum action action, gaspi_rank_t rank, void *to,
                 const void *ours, size_t size)
{
    struct coll_step *steps = collective->steps;
    unsigned count = collective->step_count;
    struct coll_step step = {.run = run_round,
                             .to = to,
                             .from = ours,
                             .size = size,
                             .peer = rank,
                             .action = (uint8_t)action};
    const struct coll_step *last = &steps[count - (count > 0)];
    bool joins =
        count && last->run == run_round &&
        (last->action == ACTION_SEND || (last->action == ACTION_RECEIVE && action != ACTION_SEND));
    step.round_start = joins ? last->round_start : count;
    collective_add(collective, step);
    steps[step.round_start].span = (uint16_t)(count - step.round_start);
    steps[step.round_start].round_sends += action == ACTION_SEND;
}

static gaspi_rank_t rank_in_lane(const struct team *team, const struct lane_vector *vector,
                                 unsigned host)
{
    unsigned start = team->host_starts[host];
    unsigned count = team_count_on(team, host);
    unsigned shift = vector->first_position ? *vector->first_position - start : 0;
    return team->members[start + (shift < count ? (shift + vector->lane) % count : vector->lane)];
}

const char *network_add_schedule(struct collective *collective, const struct schedule *schedule,
                                 const struct lane_vector *vector)
{
    const char *ours = vector->input;
    for (const struct step *step = schedule->steps; step < schedule->steps + schedule->length;
         step++) {
        size_t offset = step->first * vector->element_size;
        size_t size = step->count * vector->element_size;
        network_add(collective, step->action, rank_in_lane(collective->team, vector, step->peer),
                    size && step->action != ACTION_SEND ? vector->output + offset : NULL,
                    size && step->action != ACTION_RECEIVE ? ours + offset : NULL, size);
        if (step->action != ACTION_SEND)
            ours = vector->output;
    }
    return ours;
}

/* A member that is marked but may still live may lack writes that were waited for. */
static gaspi_return_t await_flush(struct collective *collective)
{
    const struct team *team = collective->team;
    if (!routes_are_flushed())
        return block_on(collective, runtime.job.rank, 0);
    for (unsigned count = peers.corrupt_count, i = 0, position; i < count; i++)
        if (!peer_is(peers.corrupt[i], PEER_REPORTED | PEER_LEFT) &&
            team_find(team, peers.corrupt[i], &position))
            return block_on(collective, peers.corrupt[i], 0);
    return GASPI_SUCCESS;
}

/* In a barrier or a reduction of two without offload, each member's message follows its writes to
 * the other. So only the writer must wait for that remote flush, and can do so after the exchange.
 */
static gaspi_return_t run_flush(struct collective *collective, struct coll_step *step)
{
    (void)step;
    const struct team *team = collective->team;
    bool is_pair = team->size == 2 && team->host_count == 2 && collective->skips_offload;
    gaspi_rank_t other = is_pair ? team->members[!team->position] : runtime.job.rank;
    if (!collective->is_flushing &&
        !routes_flush_remote(is_pair ? FLUSH_ALL_BUT_RANK : FLUSH_ALL, other))
        return out_of_memory("the confirmation of writes");
    gaspi_return_t status = await_flush(collective);
    collective->is_flushing = status != GASPI_SUCCESS;
    if (status != GASPI_SUCCESS || !is_pair)
        return status;
    if (!routes_flush_remote(FLUSH_ALL_WITH_SEND, other))
        return out_of_memory("the confirmation of writes");
    collective->owes_flush = routes_are_flushing() || peers.corrupt_count;
    return GASPI_SUCCESS;
}

void network_add_flush(struct collective *collective)
{
    collective_add(collective, (struct coll_step){.run = run_flush});
}

gaspi_return_t network_await_departures(struct collective *collective)
{
    for (const struct coll_step *step = collective->steps;
         step < collective->steps + collective->step_count; step++)
        if (step->run == run_round && step->action == ACTION_SEND && !message_has_left(step->peer))
            return block_on(collective, step->peer, 0);
    gaspi_return_t status = collective->owes_flush ? await_flush(collective) : GASPI_SUCCESS;
    if (status == GASPI_SUCCESS)
        collective->has_sent = collective->owes_flush = false;
    return status;
}
