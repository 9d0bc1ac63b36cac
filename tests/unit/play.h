/* Plays the schedules of all members in one process, on symbols instead of numbers. The test fails
 * on a deadlock, on a message that does not fit its receive, on an overlong schedule, on a
 * contribution that is lost, doubled or out of order, and on a round that writes to a range which
 * another of its steps uses.
 *
 * Every send waits for its receive, and a member has one transfer at a time in each direction. The
 * engine begins the same steps in the same order, but allows more: several transfers at a time, and
 * small sends that do not wait. That only lets steps begin sooner, so it adds no deadlock. */
#ifndef FARSIDE_PLAY_H
#define FARSIDE_PLAY_H

#include <stdbool.h>

#include "lib/coll/schedule.h"

enum goal {
    GOAL_BARRIER,   /* nobody ends before all have begun */
    GOAL_BROADCAST, /* all receive the root's vector */
    GOAL_ALLGATHER, /* all receive block i of member i */
    GOAL_GATHER,    /* the root does */
    GOAL_SCATTER,   /* member i receives the root's block i */
    GOAL_ALLTOALL,  /* all receive their element from each other member */
    GOAL_ALLREDUCE, /* all get every contribution once, in the members' order, bracketed alike */
    GOAL_REDUCE,    /* the root does */
    GOAL_SCAN,      /* member i gets those up to its own */
};

/* Why a round may write to a range that it also uses otherwise. */
enum overlap {
    OVERLAP_NONE,
    /* Only with sizes that go as eager messages, which are copied before the round receives. */
    OVERLAP_EAGER,
    /* A receive stores the bytes that are there already. Only here may a range arrive twice. */
    OVERLAP_SAME_BYTES,
    /* The peer has received all of the range in an earlier round than that of its reply. */
    OVERLAP_REPLY,
};

struct game {
    const char *name;
    enum goal goal;
    void (*plan)(struct schedule *schedule, unsigned self, const struct game *game);
    unsigned count, root;
    uint32_t elements;
    enum overlap overlap;
    const unsigned *bounds; /* of the members' blocks; NULL for one element each */
    /* Instead of `plan`, for a schedule that comes in batches. */
    bool (*plan_batch)(struct schedule *schedule, unsigned self, unsigned count, unsigned width,
                       size_t batch);
    unsigned width;
};

struct cost {
    /* The time, if a message takes one unit, and a member sends one and receives one at a time. The
     * two parts of a range that wraps around go together. */
    uint64_t rounds;
    uint64_t messages;
    uint64_t elements, busiest; /* sent by all, and by the member that sends most */
};

struct cost play(const struct game *game);

#endif
