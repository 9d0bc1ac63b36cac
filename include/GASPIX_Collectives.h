/* The collectives that GASPI lacks. The conventions of GASPI.h apply. */
#ifndef GASPIX_COLLECTIVES_H
#define GASPIX_COLLECTIVES_H

#include "GASPI.h"
#include "GASPIX_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Broadcast, allgather and all-to-all.
 *
 * An extension of Farside's. They work as gaspi_allreduce does, on any group, and on any memory of
 * the host or a GPU. The first call takes the input, and the output is left alone after
 * GASPI_TIMEOUT and undefined after GASPI_ERROR. One of them may be open on a group, beside a
 * barrier and a reduction.
 *
 * Sizes and offsets are in bytes. Blocks, and the entries of arrays, stand in the order of
 * gaspi_group_ranks. Where an array of offsets is NULL, the blocks follow each other without gaps.
 *
 * - GASPI_ERR_ACTIVE_COLL: One is still open on the group, with another function, root, size or
 *   offset.
 * - GASPI_ERR_INV_SIZE: An offset or a sum of sizes is 2^62 or more.
 * - GASPI_ERROR: A member is dead, as for gaspi_allreduce. Or this member has noticed that the
 *   members disagree on the sizes; its later calls of these on that group then fail too.
 */

/* Copies the root's buffer to all members. The root is a rank of the job, and must be a member.
 * This is no barrier: a member may return before another has called. */
gaspi_return_t gaspix_broadcast(gaspi_pointer_t /*buffer*/, gaspi_size_t /*size*/,
                                gaspi_rank_t /*root*/, gaspi_group_t /*group*/,
                                gaspi_timeout_t /*timeout*/);

/* Gives every member one block of every member. `send` may be the own block in `receive`. */
gaspi_return_t gaspix_allgather(gaspi_const_pointer_t /*send*/, gaspi_pointer_t /*receive*/,
                                gaspi_size_t /*block_size*/, gaspi_group_t /*group*/,
                                gaspi_timeout_t /*timeout*/);

/* The same with a size for each member's block. All members give the same sizes. */
gaspi_return_t gaspix_allgatherv(gaspi_const_pointer_t /*send*/, gaspi_pointer_t /*receive*/,
                                 const gaspi_size_t * /*sizes*/, const gaspi_offset_t * /*offsets*/,
                                 gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/);

/* Block j of member i's `send` becomes block i of member j's `receive`. The two may be equal. */
gaspi_return_t gaspix_alltoall(gaspi_const_pointer_t /*send*/, gaspi_pointer_t /*receive*/,
                               gaspi_size_t /*block_size*/, gaspi_group_t /*group*/,
                               gaspi_timeout_t /*timeout*/);

/* The same with a size for each block, and buffers that do not overlap. If a sender and a receiver
 * disagree on a size, all members get GASPI_ERROR, and the group stays usable. */
gaspi_return_t gaspix_alltoallv(gaspi_const_pointer_t /*send*/, const gaspi_size_t * /*send_sizes*/,
                                const gaspi_offset_t * /*send_offsets*/,
                                gaspi_pointer_t /*receive*/, const gaspi_size_t * /*receive_sizes*/,
                                const gaspi_offset_t * /*receive_offsets*/, gaspi_group_t /*group*/,
                                gaspi_timeout_t /*timeout*/);

/*
 * Any collective, from a description: also reduce, reduce-scatter, scan, gather and scatter.
 *
 * An extension of Farside's. It works on any group and any memory, with no limit on sizes. All
 * members call it in the same order, and it matches no other call. One may be open on a group,
 * beside those of the other calls.
 *
 * Write the description with designated initialisers. Fields that the pattern does not use are
 * ignored, and a buffer that a member does not use may be NULL. Members count in the order of
 * gaspi_group_ranks, but `root` is a rank of the job.
 *
 * - GASPI_ERR_NULLPTR: The description is NULL, or a buffer of which this member uses a byte.
 * - GASPI_ERR_INV_RANK: The root is not a member.
 * - GASPI_ERR_INV_SIZE: A size is not whole elements; a size, an offset or a sum of sizes is 2^62
 *   or more; or this member would send itself another size than it receives.
 * - GASPI_ERR_ACTIVE_COLL: One with other fields is still open on the group.
 * - GASPI_ERROR: The pattern is unknown, the operation is not one for collectives of that type, or
 *   `reserved` is not zero. Or a member is dead, whatever the timeout. Or the members disagree; a
 *   line on stderr then names both values, and later calls of this on that group may fail too.
 */

typedef enum {
    GASPIX_COLL_BARRIER = 1,
    GASPIX_COLL_BROADCAST,
    GASPIX_COLL_REDUCE,
    GASPIX_COLL_ALLREDUCE,
    GASPIX_COLL_REDUCE_SCATTER,
    GASPIX_COLL_SCAN,
    GASPIX_COLL_EXCLUSIVE_SCAN,
    GASPIX_COLL_GATHER,
    GASPIX_COLL_SCATTER,
    GASPIX_COLL_ALLGATHER,
    GASPIX_COLL_ALLTOALL
} gaspix_pattern_t;

typedef struct {
    gaspix_pattern_t pattern;
    gaspi_group_t group;
    gaspi_rank_t root;
    const void *send; /* a broadcast has only `receive` */
    void *receive;
    gaspi_size_t size;                              /* bytes of the vector, or of one block */
    const gaspi_size_t *send_sizes, *receive_sizes; /* by member, instead of `size` */
    const gaspi_offset_t *send_offsets, *receive_offsets;
    gaspix_operation_t operation;
    gaspi_datatype_t type;
    unsigned long reserved[4]; /* must be zero */
} gaspix_collective_t;

/* Runs one collective. The patterns give this in `receive`:
 *
 * - GASPIX_COLL_BARRIER: Nothing. It alone is sure to wait for all members.
 * - GASPIX_COLL_BROADCAST: What the root has there.
 * - GASPIX_COLL_REDUCE, GASPIX_COLL_ALLREDUCE: All vectors combined, at the root or at all members.
 * - GASPIX_COLL_REDUCE_SCATTER: At member i, block i of all members combined.
 * - GASPIX_COLL_SCAN: At member i, the vectors of members 0 to i combined.
 * - GASPIX_COLL_EXCLUSIVE_SCAN: The same without its own. The first member's output is left alone.
 * - GASPIX_COLL_GATHER, GASPIX_COLL_ALLGATHER: A block of each member, at the root or at all.
 * - GASPIX_COLL_SCATTER: At member i, block i of the root.
 * - GASPIX_COLL_ALLTOALL: At member j, block j of each member.
 *
 * A buffer with a block for each member may have an array of sizes, of offsets, or both, in bytes.
 * Without sizes each block has `size`, and without offsets they follow each other without gaps. If
 * the member's other buffer is a single block, that has the size of its own entry. `send` and
 * `receive` may overlap: the result is as if all input were taken first.
 *
 * The operations are GASPIX_OP_MIN, GASPIX_OP_MAX, GASPIX_OP_SUM and GASPIX_OP_PRODUCT, and for
 * integers, which wrap, also GASPIX_OP_AND, GASPIX_OP_OR and GASPIX_OP_XOR. For GASPIX_OP_MINLOC
 * and GASPIX_OP_MAXLOC an element is a `struct { T value; long index; }`; a NaN beats every number,
 * and the lowest index wins a tie. Results repeat to the bit as those of gaspi_allreduce do.
 *
 * After GASPI_TIMEOUT the collective goes on in the background. It keeps the buffers and arrays
 * until a call with equal fields gives another result, or the group is deleted. After GASPI_ERROR
 * the output is undefined.
 *
 * Members that disagree on the pattern, root, size, type or operation never get a wrong result.
 * Whoever would get one, or needs data from a member that disagrees, gets GASPI_ERROR. */
gaspi_return_t gaspix_collective(const gaspix_collective_t * /*collective*/,
                                 gaspi_timeout_t /*timeout*/);

#ifdef __cplusplus
}
#endif

#endif
