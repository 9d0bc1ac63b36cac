/* What one of `count` participants sends and receives in a collective, as plain data.
 *
 * The steps form *rounds*: some sends, then some receives, of which only the last may combine. A
 * round's steps run side by side, and a send may wait for its receive. Messages from one
 * participant to another keep their order. */
#ifndef FARSIDE_SCHEDULE_H
#define FARSIDE_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum action {
    ACTION_SEND,
    ACTION_RECEIVE,
    /* Both partners put the lower participant's operand first, and so get the same bits. */
    ACTION_COMBINE_THEIRS_FIRST,
    ACTION_COMBINE_OURS_FIRST,
};

struct step {
    uint16_t action;
    uint16_t peer;
    uint16_t level;      /* in recursive doubling: it grows, and is the same at both ends */
    size_t first, count; /* a range of the vector, in elements */
};

/* At most five steps for each of the 16 bits of a rank. */
enum { SCHEDULE_MAX = 5 * 16 };

struct schedule {
    unsigned length;
    struct step steps[SCHEDULE_MAX];
};

/* Dissemination. */
void schedule_barrier(struct schedule *schedule, unsigned self, unsigned count);
/* A binomial tree. */
void schedule_broadcast(struct schedule *schedule, unsigned self, unsigned count, unsigned root,
                        uint32_t elements);
/* Bruck's algorithm, in place; participant i contributes element i. */
void schedule_allgather(struct schedule *schedule, unsigned self, unsigned count);
/* A scatter and an allgather: twice the rounds, and the root sends about twice the vector. */
void schedule_broadcast_split(struct schedule *schedule, unsigned self, unsigned count,
                              unsigned root, uint32_t elements);
/* Binomial trees in which each subtree is a range of participants. In the first two, participant i
 * contributes or gets element i. */
void schedule_gather(struct schedule *schedule, unsigned self, unsigned count, unsigned root);
void schedule_scatter(struct schedule *schedule, unsigned self, unsigned count, unsigned root);
void schedule_reduce(struct schedule *schedule, unsigned self, unsigned count, unsigned root,
                     uint32_t elements);
/* Pairwise: element i goes to participant i, and what comes from i is element count + i, in the
 * same round. That takes batches of up to `width` partners, which run in order from 0. False if
 * there is no such batch. */
bool schedule_alltoall(struct schedule *schedule, unsigned self, unsigned count, unsigned width,
                       size_t batch);
/* An inclusive scan by recursive doubling. */
void schedule_scan(struct schedule *schedule, unsigned self, unsigned count, uint32_t elements);
/* Recursive doubling: the fewest rounds, each with the whole vector. */
void schedule_allreduce_whole(struct schedule *schedule, unsigned self, unsigned count,
                              uint32_t elements);
/* Reduce-scatter and allgather: twice the rounds, and about twice the vector in all. */
void schedule_allreduce_split(struct schedule *schedule, unsigned self, unsigned count,
                              uint32_t elements);

/* Where the round that starts at that step ends. */
unsigned schedule_end_of_round(const struct schedule *schedule, unsigned start);

/* Replaces each element i with those from bounds[i] up to bounds[i + 1]. */
void schedule_stretch(struct schedule *schedule, const unsigned *bounds);

#endif
