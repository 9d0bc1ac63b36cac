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
 * An extension of Farside's. They work as gaspi_allreduce does, on any group and any memory. The
 * first call takes the input, and the output is left alone after GASPI_TIMEOUT and undefined after
 * GASPI_ERROR. One of them may be open on a group, beside a barrier and a reduction.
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
 * Any collective, from a description.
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

#ifdef __cplusplus
}
#endif

#endif
