/* The first phase of each pattern, which chooses the algorithm. All work on `arguments`.
 *
 * Input and output are apart, or the same for a vector or an all-to-all, or the one is this
 * member's block of the other. Large data between hosts is split into *lanes*, each of which is
 * carried by one member of every host. */
#ifndef FARSIDE_ALGORITHMS_H
#define FARSIDE_ALGORITHMS_H

#include "lib/coll/team.h"

coll_phase broadcast_start, reduce_start, allreduce_start, reduce_scatter_start, gather_start,
    scatter_start, allgather_start, inclusive_scan_start, exclusive_scan_start;

/* For small blocks. Other phases may follow it. */
coll_phase small_allgather;

/* With the program's operator, from and into the reducer's `partial`. For more than one round. */
coll_phase operator_allreduce_start;

/* The second also works if only sender and receiver know a block's size. If those disagree, it
 * fails at all members, who stay in step. */
coll_phase uniform_alltoall_start, alltoall_start;

/* Whether an allreduce of that size is a single full round. */
bool allreduce_is_one_round(const struct team *team, size_t size);

/* So much goes to a neighbour, or through a lane, at a time. */
enum { NODE_PART = 256 << 10, LANE_PART = 1 << 20 };

/* How many lanes get at least that many bytes each. */
static inline unsigned count_lanes(const struct team *team, size_t size, size_t least)
{
    return size < 2 * least ? 1 : (unsigned)smaller(size / least, team->fewest_locals);
}

/* Lanes count from the root on its host, and from the leader elsewhere. */
static inline unsigned first_in_lanes(const struct team *team, unsigned root)
{
    return team_is_local(team, root) ? root - team_first_local(team) : 0;
}

/* The local index that lies so far behind another, in rotation. */
static inline unsigned local_after(const struct team *team, unsigned index, unsigned distance)
{
    index += distance;
    return index < team->local_count ? index : index - team->local_count;
}

static inline unsigned own_lane(const struct team *team, unsigned first)
{
    return local_after(team, team->local_index, team->local_count - first);
}

/* The part of a member's block that has that length and starts there. */
struct part {
    size_t offset, size;
};

static inline struct part block_part(const struct team *team, const struct blocks *blocks,
                                     unsigned position, size_t start, size_t length)
{
    unsigned index = team->indices[position];
    size_t size = part_size(block_size(blocks, index), start, length);
    return (struct part){size ? block_offset(blocks, index) + start : 0, size};
}

#endif
