#include "lib/coll/engine/round.h"

#include "lib/coll/engine/network.h"
#include "lib/coll/ucc/offload.h"

/* Combines the reducer's operand into the vector. */
static gaspi_return_t run_operator(struct collective *collective, struct coll_step *step)
{
    const struct reducer *reducer = &collective->reducer;
    bool is_ours_first = step->action == ACTION_COMBINE_OURS_FIRST;
    gaspi_return_t status = collective_call_operator(
        collective, reducer->result, is_ours_first ? step->to : reducer->operand,
        is_ours_first ? reducer->operand : step->to, step->size);
    if (status == GASPI_SUCCESS && !collective->validity.has_failed)
        memcpy(step->to, reducer->result, step->size);
    return status;
}

static void add_with_operator(struct collective *collective, const struct schedule *schedule,
                              char *vector, size_t size)
{
    for (const struct step *step = schedule->steps; step < schedule->steps + schedule->length;
         step++) {
        gaspi_rank_t rank = collective->team->leaders[step->peer];
        if (step->action == ACTION_SEND || step->action == ACTION_RECEIVE) {
            network_add(collective, step->action, rank, vector, vector, size);
            continue;
        }
        network_receive(collective, rank, collective->reducer.operand, size);
        collective_add(collective, (struct coll_step){.run = run_operator,
                                                      .to = vector,
                                                      .size = size,
                                                      .action = (uint8_t)step->action});
    }
}

static void add_among_leaders(struct collective *collective, const void *value, void *result,
                              size_t size)
{
    const struct team *team = collective->team;
    struct schedule schedule;
    if (collective->channel == CHANNEL_BARRIER)
        schedule_barrier(&schedule, team->host, team->host_count);
    else
        schedule_allreduce_whole(&schedule, team->host, team->host_count, (uint32_t)size);
    struct coll_step *offer = offload_offer(collective, value, result, size);
    if (size && !collective->reducer.kernel)
        add_with_operator(collective, &schedule, result, size);
    else
        network_add_schedule(collective, &schedule,
                             &(struct lane_vector){value, result, .element_size = 1});
    offload_end_offer(collective, offer);
}

void round_add_between_hosts(struct collective *collective, const void *value, void *result,
                             size_t size)
{
    const struct team *team = collective->team;
    struct coll_step step = {.to = result, .from = value, .size = size};
    if (team->size == 1) {
        collective_add_copy(collective, result, value, size);
    } else if (team->local_count == 1) {
        add_among_leaders(collective, value, result, size);
    } else if (team->local_index != 0) {
        step.run = node_step_await_release;
        collective_add(collective, step);
    } else {
        step.run = node_step_collect;
        collective_add(collective, step);
        add_among_leaders(collective, result, result, size);
        collective_add(collective,
                       (struct coll_step){.run = node_step_release, .from = result, .size = size});
    }
}

gaspi_return_t round_synchronise(struct collective *collective)
{
    round_add_comparison(collective);
    return GASPI_SUCCESS;
}
