/* A team is a committed group: who its members are, where they run, and its collectives under
 * way. */
#ifndef FARSIDE_TEAM_H
#define FARSIDE_TEAM_H

#include "common/shared_memory.h"
#include "lib/coll/reducer.h"
#include "lib/coll/schedule.h"
#include "lib/coll/unexpected_queue.h"
#include "lib/progress/waiter.h"
#include "lib/seam/transport.h"

/* One collective may be open on each channel. */
enum channel {
    CHANNEL_BARRIER,
    CHANNEL_REDUCE,
    CHANNEL_SEGMENT,
    CHANNEL_TRANSFER,
    CHANNEL_SHRINK,
    CHANNEL_COUNT
};

/* Each channel is its own message tag, and the next tag sets up the node-shared area. From here on,
 * each channel has a tag for negotiating offload. */
enum { FIRST_OFFLOAD_TAG = CHANNEL_COUNT + 1 };
_Static_assert(FIRST_OFFLOAD_TAG + CHANNEL_COUNT <= COLL_TAGS, "there are enough tags");

/* How far this member is in an intra-node step. */
struct node_step {
    uint64_t number; /* of steps begun on this channel */
    enum { NODE_STEP_OVER, NODE_STEP_CLIMB, NODE_STEP_COMBINE, NODE_STEP_COLLECT } stage;
    unsigned level;  /* how far it has climbed */
    unsigned folded; /* children combined so far */
};

/* How far this member is in a schedule. */
struct message_exchange {
    const gaspi_rank_t *ranks; /* of the participants */
    char *vector;
    size_t element_size;
    unsigned step;
    size_t done;      /* bytes of that step */
    bool is_received; /* all of them, for the program's operator */
    struct schedule schedule;
};

/* All that a collective needs to go on after a timeout. */
struct collective {
    struct team *team;
    enum channel channel;
    unsigned stage;     /* 0 if none is open; the rest is up to the kind of collective */
    uint64_t global_id; /* the same at all members, for diagnosing hangs */
    unsigned tag;       /* of its messages */
    struct node_step node_step;
    struct reducer reducer;
    size_t count, finished; /* elements */
    char *workspace;
    size_t workspace_size;
    bool uses_copy;     /* the vector is in the workspace */
    const void *output; /* where it is otherwise */
    bool is_flushing, is_exchanging;

    struct offload *offload; /* NULL unless the leaders negotiate or use offload */
    bool owes_flush;         /* a remote flush is to be awaited after the exchange */
    bool skips_offload, is_offered;
    bool has_agreed; /* the members have compared their signatures */
    size_t offered_count;

    uint64_t stalled_since;     /* 0 while it is making progress */
    uint64_t member_lost_since; /* when it first stalled with a member lost, or revoked */
    struct message_exchange exchange;
};

struct team {
    gaspi_rank_t *members; /* host by host, each host's in ascending order */
    unsigned size, position;
    /* Without shared memory each member counts as a host of its own. */
    unsigned host_count, host;
    unsigned *host_starts; /* positions, and `size` after the last */
    gaspi_rank_t *leaders; /* each host's first member */
    unsigned local_count, local_index;
    struct unexpected_queue *unexpected;
    _Atomic bool is_retired;
    struct team *next_retired;
    unsigned vacated_channels;      /* a bit for each that was found unlocked since retiring */
    struct node_area *_Atomic area; /* once set up, if there are other members on this host */
    struct node_area *mapped_area;  /* the same, while it is still being set up too */
    struct shared_handle area_handle;
    uint64_t next_area_request; /* the time at which to ask the leader for its file again */
    struct timed_mutex area_lock;
    struct collective channels[CHANNEL_COUNT];
    struct collective area_setup;
    struct transfer_state *transfer; /* under the lock of its channel */
};

/* Teams match by their members, their family, and their order among teams that share both. NULL
 * without memory. Calls must not overlap. group.c frees the team. */
struct team *team_form(const gaspi_rank_t *members, unsigned size, uint64_t family);

COLD void team_free_large(char **memory, size_t *size);

/* Once a collective is over: frees scratch memory that only a large one needs. */
static inline void team_trim(char **memory, size_t *size)
{
    enum { KEPT_BYTES = 4 << 20 };
    if (UNLIKELY(*size > KEPT_BYTES))
        team_free_large(memory, size);
}

/* False unless the rank is a member. */
bool team_find(const struct team *team, gaspi_rank_t rank, unsigned *position);
unsigned team_host_at(const struct team *team, unsigned position);

static inline const gaspi_rank_t *team_locals(const struct team *team)
{
    return team->members + team->host_starts[team->host];
}

#endif
