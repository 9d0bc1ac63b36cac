#include "lib/coll/coll_wait.h"

#include "common/log.h"
#include "lib/fault/detector.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

#define WATCH_AFTER (100 * MILLISECOND)
#define GIVE_UP_AFTER (2 * SECOND)

void coll_revoke(const struct team *team)
{
    if (atomic_exchange(&team->unexpected->is_revoked, true))
        return;
    for (const gaspi_rank_t *member = team->members; member < team->members + team->size; member++)
        if (*member != runtime.job.rank && !peer_is(*member, PEER_SILENT | PEER_CORRUPT))
            coll_send_revocation(team->unexpected, *member);
}

/* Revokes the team, unless all members are going to learn of the loss by themselves. */
static void revoke_for(const struct team *team, gaspi_rank_t lost)
{
    if (!peer_is(lost, PEER_REPORTED | PEER_LEFT))
        coll_revoke(team);
}

/* A member that is marked corrupt, or the own rank if there is none. */
static gaspi_rank_t marked_member(const struct team *team)
{
    for (unsigned position = 0; peers.corrupt_count && position < team->size; position++)
        if (peer_is(team->members[position], PEER_CORRUPT))
            return team->members[position];
    return runtime.job.rank;
}

/* Such a loss revokes nothing, so with it a revocation comes from a shrink. */
static bool is_shrinking(const struct team *team, gaspi_rank_t lost)
{
    return team->unexpected->is_revoked && peer_is(lost, PEER_REPORTED | PEER_LEFT);
}

gaspi_return_t coll_miss_member(struct collective *collective, const struct waiter *waiter,
                                gaspi_rank_t member)
{
    detector_miss(member);
    revoke_for(collective->team, member);
    return is_shrinking(collective->team, member) ? GASPI_ERROR : coll_failure(waiter);
}

static gaspi_return_t check_severed(struct collective *collective, const struct waiter *waiter)
{
    const struct team *team = collective->team;
    for (unsigned position = 0; peers.corrupt_count && position < team->size; position++)
        if (peer_is(team->members[position], PEER_CORRUPT) &&
            !peer_is(team->members[position], PEER_REPORTED | PEER_LEFT))
            return coll_miss_member(collective, waiter, team->members[position]);
    return GASPI_SUCCESS;
}

/* Without a corrupt member this returns an error even under a timeout, since a program that retries
 * until the state vector names a rank would loop for good. */
static gaspi_return_t give_up(const struct team *team, const struct waiter *waiter,
                              gaspi_return_t status)
{
    gaspi_rank_t marked = marked_member(team);
    if (marked != runtime.job.rank)
        return is_shrinking(team, marked) ? GASPI_ERROR : coll_failure(waiter);
    for (unsigned position = 0; position < team->size; position++)
        if (detector_is_probing(team->members[position]))
            return status;
    log_line("a collective cannot end, as another member has given it up; see that rank's line");
    return GASPI_ERROR;
}

gaspi_return_t coll_wait_check(struct collective *collective, const struct waiter *waiter,
                               gaspi_return_t status, gaspi_rank_t awaited)
{
    const struct team *team = collective->team;
    if (team->is_retired)
        return GASPI_ERR_INV_GROUP;
    uint64_t now = clock_now();
    if (!collective->stalled_since)
        collective->stalled_since = now;
    if (now - collective->stalled_since > WATCH_AFTER && awaited != runtime.job.rank)
        route_act(awaited, PEER_ACTION_WATCH);
    if (!collective->member_lost_since) {
        gaspi_rank_t marked = marked_member(team);
        if (marked != runtime.job.rank)
            revoke_for(team, marked);
        if (marked != runtime.job.rank || team->unexpected->is_revoked)
            collective->member_lost_since = now;
    } else if (now - collective->member_lost_since > GIVE_UP_AFTER) {
        return give_up(team, waiter, status);
    }
    return status;
}

gaspi_return_t coll_pause(struct collective *collective, struct waiter *waiter,
                          gaspi_rank_t awaited)
{
    gaspi_return_t status = waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_MESSAGE);
    return coll_wait_needs_check(waiter, status)
               ? coll_wait_check(collective, waiter, status, awaited)
               : status;
}

gaspi_return_t coll_await_flush(struct collective *collective, struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && !routes_are_flushed())
        status = coll_pause(collective, waiter, runtime.job.rank);
    if (status != GASPI_SUCCESS)
        return status;
    coll_wait_end(collective, waiter);
    return check_severed(collective, waiter);
}
