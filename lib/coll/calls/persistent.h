/* A *persistent collective* is checked once and run many times. It has a duplicate of its group's
 * team, so its nth run matches the other members' nth whatever else they run. Its first run
 * is an *agreement*, which moves no data: the members compare their descriptions.
 *
 * One thread at a time calls these, and none of them waits. */
#ifndef FARSIDE_PERSISTENT_H
#define FARSIDE_PERSISTENT_H

#include "lib/coll/calls/general.h"
#include "lib/coll/engine/engine.h"
#include "lib/net/peer.h"

/* The members' sums show whether senders and receivers agree on the sizes of all blocks. */
struct size_balance {
    uint64_t sent, expected, checksum;
};

struct persistent {
    struct collective *collective; /* NULL until it has joined */
    struct signature signature;
    coll_phase *const *phases; /* NULL until it is settled */
    struct coll_arguments arguments;
    struct region *input_region, *output_region; /* held, if the buffers lie in segments */
    bool has_agreed;
    bool is_node_step; /* each run is one intra-node step, which stays in the engine's list */
    struct size_balance balance;
    gaspi_group_t group;
    gaspix_pattern_t pattern;
    gaspi_rank_t root;
    struct team *original;    /* held */
    struct checked_call call; /* with `arrays` in place of the program's */
    size_t arrays[];
};

/* Checks and copies the description, which has no effect on the group. */
gaspi_return_t persistent_create(const gaspix_collective_t *description, struct persistent **made);
/* Takes its place in the group's order, and the memory that it needs. It may be repeated. */
gaspi_return_t persistent_join(struct persistent *persistent);
void persistent_destroy(struct persistent *persistent);

/* For the two below. */
void persistent_begin_phases(struct persistent *persistent);
gaspi_return_t persistent_poll_engine(struct persistent *persistent, bool checks,
                                      uint64_t slice_end);

static ALWAYS_INLINE void persistent_begin(struct persistent *persistent)
{
    struct collective *collective = persistent->collective;
    if (!persistent->is_node_step) {
        persistent_begin_phases(persistent);
        return;
    }
    if (UNLIKELY(collective->uses_copy))
        layout_pack(&persistent->call.sent, collective->copies.bytes);
    collective->next_step = 0;
    collective->stall.since = 0;
    collective->state = COLLECTIVE_RUNNING;
    engine_count(collective);
}

/* As engine_poll. A node step needs the engine only in trouble, as it takes about 100 ns. */
static ALWAYS_INLINE gaspi_return_t persistent_poll(struct persistent *persistent, bool checks,
                                                    uint64_t slice_end)
{
    struct collective *collective = persistent->collective;
    /* Relaxed: a later look checks. */
    if (!persistent->is_node_step ||
        UNLIKELY(checks || collective_is_revoked(collective, collective->serial) ||
                 atomic_load_explicit(&peers.corrupt_count, memory_order_relaxed)))
        return persistent_poll_engine(persistent, checks, slice_end);
    collective->has_progressed = false;
    if ((collective->is_left_open =
             node_step_collect(collective, collective->steps) != GASPI_SUCCESS))
        return COLL_AGAIN;
    collective->state = COLLECTIVE_CLOSED;
    engine_note_end(collective);
    return GASPI_SUCCESS;
}

/* Whether its group has been deleted or shrunk. */
static inline bool persistent_has_lost_group(const struct persistent *persistent)
{
    return team_has_ended(persistent->original);
}

/* While it is set, the collective's messages hurry the pending operations. */
static inline _Atomic bool *persistent_unattended_flag(const struct persistent *persistent)
{
    return &persistent->collective->team->unexpected->channels[CHANNEL_GENERAL].is_unattended;
}

#endif
