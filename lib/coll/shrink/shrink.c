/* gaspix_group_shrink: awaits the team's next agreement, and makes a group of its result. */
#include <GASPIX_Recovery.h>
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/coll/engine/revocation.h"
#include "lib/coll/group.h"
#include "lib/coll/shrink/agreement_table.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static gaspi_return_t await_decision(gaspi_group_t id, const struct team *team,
                                     const struct agreement *agreement, struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && !agreement_is_decided(agreement))
        status = groups[id].team == team ? waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_MESSAGE)
                                         : GASPI_ERR_INV_GROUP;
    return status;
}

static gaspi_return_t create_survivors(const struct team *team, const struct agreement *agreement,
                                       gaspi_group_t *survivors)
{
    gaspi_rank_t *ranks = malloc(team->size * sizeof *ranks);
    if (!ranks)
        return out_of_memory("a group");
    unsigned count = 0;
    for (unsigned position = 0; position < team->size; position++)
        if (!agreement_leaves_out(agreement, position))
            ranks[count++] = team->members[position];
    const struct agreement_name *name = agreement_name(agreement);
    /* In a family of its own, the team matches whatever other groups each member has committed. */
    uint64_t family = secret_sign(&(struct secret){{CHANNEL_SHRINK}}, name, sizeof *name) | 2;
    gaspi_return_t status = group_create_committed(ranks, count, family, survivors);
    free(ranks);
    return status;
}

static gaspi_return_t shrink_team(gaspi_group_t id, struct team *team, gaspi_group_t *survivors,
                                  unsigned long *flags, struct waiter *waiter)
{
    coll_revoke(team);
    const struct agreement *agreement = agreements_join(team, flags ? *flags : UINT64_MAX);
    if (!agreement)
        return out_of_memory("a shrink");
    gaspi_return_t status = await_decision(id, team, agreement, waiter);
    if (status != GASPI_SUCCESS)
        return status;
    if (agreement_leaves_out(agreement, team->position)) {
        log_line("a shrink of group %u has left this rank out, as a member has lost it; see that "
                 "rank's line, and end this one",
                 id);
        return GASPI_ERROR;
    }
    if ((status = create_survivors(team, agreement, survivors)) != GASPI_SUCCESS)
        return status;
    if (flags)
        *flags = agreement_flags(agreement);
    agreements_finish(team);
    return GASPI_SUCCESS;
}

static gaspi_return_t shrink(gaspi_group_t id, gaspi_group_t *survivors, unsigned long *flags,
                             gaspi_timeout_t timeout)
{
    if (!survivors)
        return refuse_null("the new group");
    struct waiter waiter = WAITER_FOR(timeout, "gaspix_group_shrink on group %u", id);
    struct team *team;
    gaspi_return_t status = group_enter(id, CHANNEL_SHRINK, &waiter, &team);
    if (status != GASPI_SUCCESS)
        return status;
    status = shrink_team(id, team, survivors, flags, &waiter);
    group_leave(id, CHANNEL_SHRINK);
    return status;
}

gaspi_return_t gaspix_group_shrink(gaspi_group_t group, gaspi_group_t *survivors,
                                   unsigned long *flags, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(shrink(group, survivors, flags, timeout));
}
