/* A UCC context with one UCC team, for one channel of one set of leaders. With a UCC team of its
 * own, a channel posts in the same order everywhere, whatever other threads do.
 *
 * UCC's teardown is collective, so none is ever destroyed. That of a deleted group is kept as a
 * spare for the next group with the same leaders. */
#ifndef FARSIDE_OFFLOAD_TEAM_H
#define FARSIDE_OFFLOAD_TEAM_H

#include "lib/util/kernel.h"

/* The leaders use the lowest of their modes. */
enum offload_mode { OFFLOAD_NEVER, OFFLOAD_TO_HARDWARE, OFFLOAD_ALWAYS };

enum { OFFLOAD_TEAM_BYTES = 1 << 20 };

struct offload_team;

struct offload_team_plan {
    uint64_t key;  /* stands for the leaders and the channel */
    uint64_t name; /* the same at all leaders, and for no other UCC team */
    unsigned self, count;
    bool is_for_barriers;
    enum offload_mode mode;
};

/* The state of the builder, the thread that creates a UCC team. */
enum offload_team_state { BUILD_FAILED, BUILD_BUSY, BUILD_GATHERING, BUILD_BUILT };

struct offload_team_gather {
    const void *own;
    char *all;
    size_t size; /* of each leader's part; may be 0 */
};

enum offload_team_outcome { OUTCOME_DONE, OUTCOME_PENDING, OUTCOME_REFUSED, OUTCOME_BROKEN };

/* Whether UCC's plug-in for SHARP is installed. */
bool offload_may_reach_hardware(void);
/* Why this process cannot build another UCC team, with the remedy, or NULL. */
const char *offload_obstacle(void);

/* Starts building, on a thread of its own since UCC blocks there. NULL after an obstacle. */
struct offload_team *offload_team_build(const struct offload_team_plan *plan);
/* With BUILD_GATHERING, the builder waits for that allgather, and for offload_team_gathered. */
enum offload_team_state offload_team_state(struct offload_team *ucc_team,
                                           struct offload_team_gather *gather);
void offload_team_gathered(struct offload_team *ucc_team);

/* NULL if there is none. Leaders whose spares have the same mark hold the same UCC team, in
 * sync. */
struct offload_team *offload_team_take_spare(uint64_t key, uint64_t *mark, enum offload_mode *mode);
/* All leaders have built it, or taken the same spare. */
void offload_team_accept(struct offload_team *ucc_team);
/* At any time. UCC no longer depends on the caller's memory, and nothing is waited for. */
void offload_team_release(struct offload_team *ucc_team);

/* OFFLOAD_TEAM_BYTES, in which reductions take place. A NIC may write there until they are done. */
void *offload_team_buffer(struct offload_team *ucc_team);
/* A barrier if the kernel is NULL. Never OUTCOME_DONE. */
enum offload_team_outcome offload_team_post(struct offload_team *ucc_team,
                                            const struct kernel *kernel, size_t count);
enum offload_team_outcome offload_team_test(struct offload_team *ucc_team);

#endif
