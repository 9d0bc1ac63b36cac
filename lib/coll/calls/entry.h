/* The way of a call into its channel, and out again. */
#ifndef FARSIDE_ENTRY_H
#define FARSIDE_ENTRY_H

#include "lib/coll/engine/engine.h"
#include "lib/coll/group.h"
#include "lib/state/refusal.h"

static inline gaspi_return_t refuse_root(const struct team *team, unsigned root)
{
    return REFUSAL(GASPI_ERR_INV_RANK, "the root, rank %u, is not among the group's %u members",
                   root, team->size);
}

static inline gaspi_return_t refuse_while_open(void)
{
    return REFUSAL(GASPI_ERR_ACTIVE_COLL, "another call, or one with other arguments, is still "
                                          "open on the group; continue that first");
}

static ALWAYS_INLINE gaspi_return_t collective_enter(gaspi_group_t group, enum channel channel,
                                                     struct waiter *waiter,
                                                     struct collective **collective)
{
    struct team *team;
    gaspi_return_t status = group_enter(group, channel, waiter, &team);
    if (status != GASPI_SUCCESS)
        return status;
    *collective = &team->channels[channel];
    /* Pairs with the store in step_in_background, after which that leaves the collective alone. */
    if (UNLIKELY(atomic_load_explicit(&(*collective)->has_background, memory_order_acquire)))
        engine_attend(*collective);
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE void collective_leave(gaspi_group_t group, struct collective *collective)
{
    if (UNLIKELY(collective->holds_stepping))
        engine_leave(collective);
    group_leave(group, collective->channel);
}

#endif
