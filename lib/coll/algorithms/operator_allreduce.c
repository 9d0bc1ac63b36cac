/* The program's operator must see whole vectors. So with large ones all members, and not only the
 * leaders, reduce by recursive doubling. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/node/node_ring.h"

static gaspi_return_t run_operator(struct collective *collective, struct coll_step *step)
{
    struct reducer *reducer = &collective->reducer;
    bool is_ours_first = step->action == ACTION_COMBINE_OURS_FIRST;
    char *result = step->is_last && reducer->output ? reducer->output : reducer->result;
    gaspi_return_t status = collective_call_operator(
        collective, result, is_ours_first ? reducer->partial : reducer->theirs,
        is_ours_first ? reducer->theirs : reducer->partial, step->size);
    if (status != GASPI_SUCCESS)
        return status;
    reducer->result = result;
    reducer_keep_result(reducer);
    return GASPI_SUCCESS;
}

/* A vector crosses the network at once, and goes to a neighbour in parts. If there is only one, the
 * operator works on the post. Returns whether a post is read. */
static bool add_transfer(struct collective *collective, const struct step *step, size_t start,
                         size_t length)
{
    const struct team *team = collective->team;
    struct reducer *reducer = &collective->reducer;
    size_t size = collective->arguments.size;
    bool is_sent = step->action == ACTION_SEND;
    bool combines = !is_sent && step->action != ACTION_RECEIVE;
    char *vector = combines ? reducer->operand : reducer->partial;
    reducer->theirs = reducer->operand;
    if (!team_is_local(team, step->peer)) {
        if (!start)
            network_add(collective, is_sent ? ACTION_SEND : ACTION_RECEIVE,
                        team->members[step->peer], vector, vector, size);
        return false;
    }
    unsigned neighbour = step->peer - team_first_local(team);
    if (is_sent)
        ring_post(collective, neighbour, vector + start, part_size(size, start, length),
                  size == length ? LEND_NEVER : LEND_IF_FASTER);
    else if (combines && size == length)
        ring_locate(collective, neighbour, &reducer->theirs, size);
    else
        ring_copy(collective, neighbour, vector + start, part_size(size, start, length));
    return !is_sent;
}

static gaspi_return_t double_recursively(struct collective *collective)
{
    const struct team *team = collective->team;
    size_t size = collective->arguments.size;
    size_t length = size <= EXCHANGE_MAX ? size : EXCHANGE_BYTES;
    size_t parts = count_parts(size, length);
    size_t level = collective->turn / parts;
    size_t part = collective->turn % parts;
    struct schedule schedule;
    schedule_allreduce_whole(&schedule, team->position, team->size, 1);
    const struct step *last = &schedule.steps[schedule.length - 1];
    ring_begin_exchange(collective);
    for (const struct step *step = schedule.steps; step <= last; step++) {
        if (step->level != level)
            continue;
        if (step->action == ACTION_RECEIVE && !part) /* it overwrites what has been lent */
            ring_await_readers(collective);
        bool has_read = add_transfer(collective, step, part * length, length);
        if (has_read && parts > 1)
            ring_end_exchange(collective);
        if (part + 1 == parts && step->action != ACTION_SEND && step->action != ACTION_RECEIVE) {
            ring_await_readers(collective); /* the operator may write to its operands */
            collective_add(collective, (struct coll_step){.run = run_operator,
                                                          .size = size,
                                                          .is_last = step == last,
                                                          .action = (uint8_t)step->action});
        }
        if (has_read && parts == 1)
            ring_end_exchange(collective);
    }
    return phase_of(collective, (last->level + (size_t)1) * parts);
}

gaspi_return_t operator_allreduce_start(struct collective *collective)
{
    static coll_phase *const phases[] = {double_recursively, NULL};
    round_add_comparison(collective);
    return phase_go_on(collective, phases);
}
