/* A team is a committed group: who its members are, where they run, and its collectives under way.
 *
 * A member's *index* is its place in ascending order of rank, as the program sees it. Its
 * *position* is its place when the members stand host by host. */
#ifndef FARSIDE_TEAM_H
#define FARSIDE_TEAM_H

#include <stdlib.h>

#include "common/shared_memory.h"
#include "lib/coll/collective.h"
#include "lib/coll/unexpected_queue.h"
#include "lib/progress/waiter.h"
#include "lib/seam/transport.h"
#include "lib/util/observer.h"

struct team {
    gaspi_rank_t *members;   /* by position */
    gaspi_rank_t *indices;   /* by position */
    gaspi_rank_t *positions; /* by index */
    unsigned size, position, index;
    bool is_in_order; /* each position is the index */
    /* Without shared memory each member counts as a host of its own. */
    unsigned host_count, host;
    unsigned *host_starts; /* positions, and `size` after the last */
    gaspi_rank_t *leaders; /* each host's first member */
    unsigned local_count, local_index;
    unsigned fewest_locals, most_locals; /* on any host */
    struct unexpected_queue *unexpected;
    _Atomic unsigned holders; /* its group, and collectives in the background */
    _Atomic bool is_retired;
    bool is_persistent; /* it serves one persistent collective, and no group */
    struct team *next_retired;
    unsigned vacated_channels;      /* a bit for each that was found unlocked since retiring */
    struct node_area *_Atomic area; /* once set up, if there are other members on this host */
    struct node_area *mapped_area;  /* the same, while it is still being set up too */
    struct shared_handle area_handle;
    uint64_t next_area_request; /* the time at which to ask the leader for its file again */
    uint64_t area_deadline;     /* at which to give that up, once the leader has answered */
    struct spinlock area_lock;
    struct collective channels[CHANNEL_COUNT];
    struct collective area_setup;
};

/* Told when a team has been retired, or revoked for a shrink. Any lock may be held. */
extern struct observers team_endings;

/* Teams match by their members, their family, and their order among teams that share both. NULL
 * without memory. Calls must not overlap. The last holder frees the team. */
struct team *team_form(const gaspi_rank_t *members, unsigned size, uint64_t family);

static inline void team_drop(struct team *team)
{
    if (--team->holders == 0)
        free(team);
}

/* False unless the rank is a member. */
bool team_find(const struct team *team, gaspi_rank_t rank, unsigned *position);
unsigned team_host_at(const struct team *team, unsigned position);
/* A member that is marked corrupt, or the own rank if there is none. */
gaspi_rank_t team_find_marked(const struct team *team);

static inline unsigned team_count_on(const struct team *team, unsigned host)
{
    return team->host_starts[host + 1] - team->host_starts[host];
}

/* The position of this host's leader. */
static inline unsigned team_first_local(const struct team *team)
{
    return team->position - team->local_index;
}

static inline bool team_is_local(const struct team *team, unsigned position)
{
    return position - team_first_local(team) < team->local_count;
}

static inline const gaspi_rank_t *team_locals(const struct team *team)
{
    return team->members + team_first_local(team);
}

#endif
