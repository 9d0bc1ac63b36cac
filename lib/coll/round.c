#include "lib/coll/round.h"

#include "common/shortage.h"
#include "lib/coll/coll_wait.h"
#include "lib/coll/message_exchange.h"
#include "lib/coll/node/node_setup.h"
#include "lib/coll/ucc/offload.h"
#include "lib/net/peer.h"
#include "lib/state/runtime.h"

/* In a barrier or a reduction of two without offload, each member's message follows its writes to
 * the other. So only the writer must wait for that remote flush, and can do so after the exchange.
 */
static bool may_flush_with_exchange(const struct collective *collective)
{
    const struct team *team = collective->team;
    return team->size == 2 && team->host_count == 2 && collective->skips_offload;
}

static gaspi_rank_t other_member(const struct team *team)
{
    return team->members[!team->position];
}

static gaspi_return_t flush_remote(struct collective *collective, struct waiter *waiter)
{
    bool is_pair = may_flush_with_exchange(collective);
    gaspi_rank_t other = is_pair ? other_member(collective->team) : runtime.job.rank;
    if (!collective->is_flushing &&
        !routes_flush_remote(is_pair ? FLUSH_ALL_BUT_RANK : FLUSH_ALL, other))
        return out_of_memory("the confirmation of writes");
    gaspi_return_t status = coll_await_flush(collective, waiter);
    collective->is_flushing = status == GASPI_TIMEOUT;
    if (status != GASPI_SUCCESS || !is_pair)
        return status;
    if (!routes_flush_remote(FLUSH_ALL_WITH_SEND, other))
        return out_of_memory("the confirmation of writes");
    collective->owes_flush = routes_are_flushing() || peers.corrupt_count;
    return GASPI_SUCCESS;
}

gaspi_return_t round_prepare_fully(struct collective *collective, struct waiter *waiter)
{
    struct team *team = collective->team;
    gaspi_return_t status = GASPI_SUCCESS;
    int cancel_state = cancel_disable();
    if (team->local_count > 1 && !team->area)
        status = node_area_set_up(team, waiter);
    if (status == GASPI_SUCCESS && routes.needs_remote_flush)
        status = flush_remote(collective, waiter);
    cancel_restore(cancel_state);
    return status;
}

gaspi_return_t round_run_fully(struct collective *collective, struct waiter *waiter,
                               const struct round *round)
{
    const struct team *team = collective->team;
    bool has_neighbours = team->local_count > 1;
    if (!collective->is_exchanging) {
        if (team->local_index != 0)
            return node_step_await_release(collective, waiter, round->value, round->result,
                                           round->count);
        gaspi_return_t status = GASPI_SUCCESS;
        if (has_neighbours)
            status =
                node_step_collect(collective, waiter, round->value, round->result, round->count);
        else if (round->count && round->result != round->value)
            memmove(round->result, round->value, round->count * collective->reducer.element_size);
        if (status != GASPI_SUCCESS || !round->plan)
            return status;
        round->plan(collective, round);
    }
    int cancel_state = cancel_disable();
    gaspi_return_t status =
        collective->is_offered ? offload_run(collective, waiter) : exchange_run(collective, waiter);
    cancel_restore(cancel_state);
    collective->is_exchanging = status != GASPI_SUCCESS;
    if (status == GASPI_SUCCESS && has_neighbours)
        node_step_release(collective, round->result, round->count);
    return status;
}

void round_plan_barrier(struct collective *collective, const struct round *round)
{
    (void)round;
    const struct team *team = collective->team;
    schedule_barrier(&collective->exchange.schedule, team->host, team->host_count);
    exchange_begin(collective, team->leaders, NULL, 0);
}
