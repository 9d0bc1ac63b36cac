/* Groups as the program sees them: local ids for lists of ranks. */
#ifndef FARSIDE_GROUP_H
#define FARSIDE_GROUP_H

#include "lib/coll/team.h"
#include "lib/net/route.h"

enum { GROUP_IDS = 256 };

struct group {
    /* One for each channel. Holding it also keeps the team from being freed. */
    _Alignas(CACHE_LINE) struct timed_mutex locks[CHANNEL_COUNT];
    struct team *_Atomic team;    /* NULL until committed */
    struct team *_Atomic retired; /* a list of earlier teams that threads may still be in */
    bool exists;
    gaspi_rank_t *members; /* ascending */
    unsigned size, capacity;
};

extern INTERNAL struct group groups[GROUP_IDS];

bool groups_open(void);
void groups_close(void);

gaspi_return_t group_commit(gaspi_group_t id);
/* A new group of these ranks. For `family`, see team_form; the program's own groups have 0 and 1.
 */
gaspi_return_t group_create_committed(const gaspi_rank_t *members, unsigned size, uint64_t family,
                                      gaspi_group_t *id);

/* Commits the group if the program has not. team_drop ends the hold. */
gaspi_return_t group_hold_team(gaspi_group_t id, struct team **team);
/* Another team of the same members, with channels of its own. Duplicates match by their order.
 * INV_GROUP if the original is no longer the group's. */
gaspi_return_t group_duplicate_team(gaspi_group_t id, const struct team *original,
                                    struct team **copy);
void group_free_duplicate(struct team *copy);

/* Frees the retired teams that no thread is in any more. */
COLD void group_free_retired(gaspi_group_t id);

static inline void group_leave(gaspi_group_t id, enum channel channel)
{
    timed_mutex_unlock(&groups[id].locks[channel]);
    /* The fence in timed_mutex_unlock pairs with that in free_retired. */
    if (UNLIKELY(atomic_load_explicit(&groups[id].retired, memory_order_relaxed)))
        group_free_retired(id);
    if (UNLIKELY(routes.needs_notification_progress))
        routes_progress_notifications();
}

/* Locks the channel, and commits the group if the program has not. */
static inline gaspi_return_t group_enter(gaspi_group_t id, enum channel channel,
                                         struct waiter *waiter, struct team **team)
{
    gaspi_return_t status;
    while ((status = timed_mutex_lock(&groups[id].locks[channel], waiter)) == GASPI_SUCCESS &&
           UNLIKELY(!(*team = groups[id].team))) {
        group_leave(id, channel);
        if ((status = group_commit(id)) != GASPI_SUCCESS)
            break;
    }
    if (status == GASPI_SUCCESS) {
        waiter->wait_reason.kind = AWAITS_COLLECTIVE;
        waiter->wait_reason.collective = &(*team)->channels[channel];
    }
    return status;
}

#endif
