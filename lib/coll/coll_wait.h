/* Waiting inside a collective, and telling a slow member from one that will never come.
 *
 * A member that has ended may have done its part first, so its end alone proves nothing. A member
 * that waits for that very rank knows once it is PEER_SILENT, and marks it corrupt. The others wait
 * for living members, and give up after a while without progress.
 *
 * Two members may also have lost only each other. They then revoke the team, as in MPI's ULFM,
 * since the others have no reason to mark either, and would wait for good. */
#ifndef FARSIDE_COLL_WAIT_H
#define FARSIDE_COLL_WAIT_H

#include "lib/coll/team.h"

static inline void coll_wait_end(struct collective *collective, struct waiter *waiter)
{
    collective->stalled_since = collective->member_lost_since = 0;
    waiter_refresh(waiter);
}

/* What a collective returns when it cannot end for lack of a member. */
static inline gaspi_return_t coll_failure(const struct waiter *waiter)
{
    return is_blocking(waiter->timeout) ? GASPI_ERROR : GASPI_TIMEOUT;
}

/* Tells all members that this one may never do its part. They give up once they have stalled. */
COLD void coll_revoke(const struct team *team);
/* The member is silent, and has not done its part: marks it corrupt. Returns coll_failure. */
COLD gaspi_return_t coll_miss_member(struct collective *collective, const struct waiter *waiter,
                                     gaspi_rank_t member);

/* Waits for the remote flush. Fails if a member that may still live is marked corrupt here, as it
 * may then lack writes that were waited for. */
gaspi_return_t coll_await_flush(struct collective *collective, struct waiter *waiter);

/* Whether the result of a pause calls for `coll_wait_check`. */
static inline bool coll_wait_needs_check(const struct waiter *waiter, gaspi_return_t status)
{
    return UNLIKELY(status == GASPI_TIMEOUT ||
                    (status == GASPI_SUCCESS && waiter_should_check(waiter)));
}

/* Returns `status` unless the wait is hopeless. `awaited` is a member that has not come yet, and
 * gets watched for its end, or the own rank. */
gaspi_return_t coll_wait_check(struct collective *collective, const struct waiter *waiter,
                               gaspi_return_t status, gaspi_rank_t awaited);

/* One pause in waiting for a message, followed by that check. */
gaspi_return_t coll_pause(struct collective *collective, struct waiter *waiter,
                          gaspi_rank_t awaited);

#endif
