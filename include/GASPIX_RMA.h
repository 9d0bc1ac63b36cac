/* Shaped, accumulating and counting requests, and locks. The conventions of GASPI.h apply. */
#ifndef GASPIX_RMA_H
#define GASPIX_RMA_H

#include "GASPIX_Events.h"
#include "GASPIX_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Requests with strides, lists, accumulation and counts.
 *
 * An extension of Farside's. A request describes one operation on one rank, and takes one entry of
 * its queue whatever its shape. Write it with designated initialisers: fields that the action does
 * not use are ignored. In the rules of gaspi_write on order and visibility, accumulates count as
 * writes, and `arrived` as a notification. Later requests may pass that of a read or a flush.
 *
 * A request moves blocks of `size` bytes: `repeat[0]` in a row, and `repeat[1]` rows. In each of
 * its places, block i of row j lies at `offset + i * stride[0] + j * stride[1]`. A `stride[0]` of 0
 * means `size`, and a `stride[1]` of 0 means `repeat[0]` times `stride[0]`. A source's blocks may
 * overlap. At a destination, of the strides that repeat, the smaller must be at least `size`, and
 * the larger at least the span of the smaller's blocks; so a transpose is allowed.
 *
 * A place with `at` has one entry for each block, row after row, in place of strides. The list is
 * read during the call. Its blocks may overlap even at a destination, where they take effect in the
 * list's order. Only a `size` of 0 is empty, and its places are ignored.
 *
 * `arrived` and `done` add their values to notifications, wrapping at 2^32. Additions are atomic
 * against each other, gaspix_notify_take and gaspi_notify_reset, but not against gaspi_notify. All
 * other calls on notifications see a slot above 0 as set.
 *
 * - GASPI_ERROR: The action is unknown, the operation is not one for that action and type, or
 *   `reserved` is not zero.
 * - GASPI_QUEUE_FULL: The queue has no entry left. Call gaspi_wait, and post again.
 * - GASPI_ERR_INV_SEG: A local segment is missing, or a remote one is not registered here. Or an
 *   accumulate or a send names a segment in GPU memory.
 * - GASPI_ERR_INV_LOC_OFF, GASPI_ERR_INV_REM_OFF: A place's offset is at or past the end of its
 *   segment.
 * - GASPI_ERR_INV_COMMSIZE: A block leaves its segment, the arithmetic overflows, or strides make a
 *   destination's blocks overlap. Or all blocks together exceed gaspi_transfer_size_max, or with
 *   `data` 1024 bytes, or in a send 64 KiB.
 * - GASPI_ERR_INV_NUM: A send's inbox is not below 64.
 * - GASPI_ERR_INV_SIZE: An accumulate's `size` is not whole elements.
 * - GASPI_ERR_UNALIGN_OFF: An accumulate's elements are not aligned to their size at the target.
 * - GASPI_ERR_INV_NOTIF_ID: An id is not below gaspi_notification_num.
 */

typedef enum {
    GASPIX_WRITE = 1,
    GASPIX_READ,
    GASPIX_ACCUMULATE,
    GASPIX_FETCH_ACCUMULATE,
    GASPIX_FLUSH,
    GASPIX_SEND
} gaspix_action_t;

typedef struct {
    gaspi_segment_id_t segment;
    gaspi_offset_t offset;
    gaspi_size_t stride[2];   /* bytes from block to block, and from row to row */
    const gaspi_offset_t *at; /* instead of strides: where each block lies, from `offset` on */
} gaspix_place_t;

typedef struct {
    gaspi_segment_id_t segment;
    gaspi_notification_id_t id;
    gaspi_notification_t value; /* 0 for none */
} gaspix_count_t;

typedef struct {
    gaspix_action_t action;
    gaspi_rank_t rank;
    gaspix_place_t local, remote;
    const void *data;       /* instead of `local`, as the source: packed, in any host memory */
    gaspi_size_t size;      /* bytes in a block */
    gaspi_size_t repeat[2]; /* blocks in a row, and rows; 0 means 1 */
    gaspix_operation_t operation;
    gaspi_datatype_t type;
    gaspix_place_t result;  /* local; where GASPIX_FETCH_ACCUMULATE leaves the old values */
    unsigned inbox;         /* for GASPIX_SEND */
    gaspix_count_t arrived; /* added to at `rank` once the request has taken effect there */
    gaspix_count_t done;    /* added to here once it is complete in the sense of gaspi_wait */
    gaspi_tag_t tag;
    unsigned long reserved[4]; /* must be zero */
} gaspix_request_t;

/* Posts a request. It, its lists and its `data` may be reused on return. The actions are:
 *
 * - GASPIX_WRITE: Copies from `local` or `data` to `remote`. An empty one with `arrived` only
 *   counts.
 * - GASPIX_READ: Copies from `remote` to `local`. `arrived` tells the owner that it may change the
 *   data again.
 * - GASPIX_ACCUMULATE: Combines the elements of `local` or `data` into `remote`, with no call by
 *   the target.
 * - GASPIX_FETCH_ACCUMULATE: The same, and leaves the old values in `result`.
 * - GASPIX_FLUSH: Completes when the queue's earlier requests to `rank` are done and visible to
 *   every rank. With GASPIX_ANY_RANK it covers all ranks, and can have no `arrived`. It does not
 *   hold back later requests.
 * - GASPIX_SEND: Carries `local` or `data`, packed, to the handler of `inbox`; see
 *   gaspix_inbox_serve. It may be empty. `arrived` and a flush come after the handler has returned.
 *
 * The operations are GASPIX_OP_MIN, GASPIX_OP_MAX, GASPIX_OP_SUM, GASPIX_OP_PRODUCT and
 * GASPIX_OP_REPLACE, and for integers, which wrap, also GASPIX_OP_AND, GASPIX_OP_OR and
 * GASPIX_OP_XOR. GASPIX_OP_FETCH only reads, needs no source, and is for GASPIX_FETCH_ACCUMULATE.
 * Each element changes atomically against other accumulates and gaspix_atomic of that type, the
 * owner's included, but not against gaspi_atomic_fetch_add and gaspi_atomic_compare_swap.
 *
 * A `tag` other than 0 is reported as that of gaspi_operation_submit. A request that fails adds
 * nothing to `done`, and `done` frees no queue entry. If one block's source is another block's
 * destination, the result is unspecified.
 *
 * Accumulates into the same part of a segment take turns. So a rank that is stopped in the middle
 * of one holds up the others, and their senders' later requests to that rank, until it goes on or
 * dies. Only then can this call time out, after 2 s at the least, and nothing was posted. */
gaspi_return_t gaspix_post(const gaspix_request_t * /*request*/, gaspi_queue_id_t /*queue*/,
                           gaspi_timeout_t /*timeout*/);

/* Waits until a local notification holds at least `count`, and subtracts that. The thread then sees
 * all that the additions so far cover. After GASPI_TIMEOUT it has taken nothing. */
gaspi_return_t gaspix_notify_take(gaspi_segment_id_t /*segment*/, gaspi_notification_id_t /*id*/,
                                  gaspi_notification_t /*count*/, gaspi_timeout_t /*timeout*/);

/*
 * Atomic operations on every type.
 *
 * An extension of Farside's. In the rules of gaspi_write on visibility it counts as an atomic.
 *
 * - GASPI_ERR_UNALIGN_OFF: The element is not aligned to its size.
 * - GASPI_ERR_INV_REM_OFF, GASPI_ERR_INV_COMMSIZE: It starts, or ends, outside the segment.
 * - GASPI_ERR_INV_SEG: The segment is not registered here, or is in GPU memory.
 * - GASPI_ERROR: The operation is not one for that type, or the rank is dead.
 */

/* Changes one element, and is done on return. `old` may be NULL. It takes the operations of
 * GASPIX_FETCH_ACCUMULATE, and is atomic against the same things. GASPIX_OP_COMPARE_SWAP also
 * stores `operand` if the element has the bits of `expected`, which no other operation reads. After
 * GASPI_TIMEOUT the same call collects the result, and never repeats the operation. */
gaspi_return_t gaspix_atomic(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                             gaspi_rank_t /*rank*/, gaspix_operation_t /*operation*/,
                             gaspi_datatype_t /*type*/, const void * /*operand*/,
                             const void * /*expected*/, void * /*old*/,
                             gaspi_timeout_t /*timeout*/);

/*
 * Loads and stores in a neighbour's segment.
 *
 * An extension of Farside's. A neighbour is a rank on the same host.
 */

/* The address of a rank's segment in this process. It succeeds with NULL if the segment cannot be
 * mapped, as on another host, over tcp or verbs, on another rank's bound memory, or on a GPU. A
 * later notification, barrier or unlock by the storing thread covers its stores.
 *
 * After a neighbour has deleted the segment, the address holds unspecified data and stores vanish,
 * until the caller next uses that id and rank. It stays valid when the neighbour ends. */
gaspi_return_t gaspix_segment_ptr(gaspi_segment_id_t /*segment*/, gaspi_rank_t /*rank*/,
                                  gaspi_pointer_t * /*memory*/);

/*
 * Shared and exclusive locks in any rank's memory.
 *
 * An extension of Farside's. A lock is GASPIX_LOCK_SIZE bytes of a segment, which are zero at first
 * and then left to these calls. Its offset, or else its address, is a multiple of that size. Claims
 * are granted in the order in which they reach the owner, and a waiter sends nothing meanwhile.
 *
 * A rank's holds and claims end within 1 s of the owner seeing it dead or gone. None of its writes
 * lands at the owner after that. The next holder finds it marked in gaspi_state_vec_get, and so
 * knows that what the lock guards may be half changed. One exception is a neighbour that leaves
 * in the middle of a call, from a signal handler or by exit: that call's copy may go on.
 *
 * - GASPI_ERR_UNALIGN_OFF: The lock is not aligned.
 * - GASPI_ERR_INV_REM_OFF, GASPI_ERR_INV_COMMSIZE: It starts, or ends, outside the segment.
 * - GASPI_ERR_INV_SEG: The segment is not registered here, has been deleted, or is in GPU memory.
 * - GASPI_ERROR: The mode is unknown, or the owner is dead. Or the thread locks what it holds,
 *   continues a claim in another mode, or unlocks without a claim.
 */

typedef enum {
    GASPIX_EXCLUSIVE = 0, /* one thread of one rank */
    GASPIX_SHARED
} gaspix_lock_mode_t;
#define GASPIX_LOCK_SIZE 64

/* Takes the lock for the calling thread. After GASPI_TIMEOUT the claim stands, and may be granted:
 * the same call continues it, and gaspix_unlock withdraws it. */
gaspi_return_t gaspix_lock(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                           gaspi_rank_t /*rank*/, gaspix_lock_mode_t /*mode*/,
                           gaspi_timeout_t /*timeout*/);

/* Completes this rank's reads, writes and accumulates to that rank on all queues, makes them
 * visible, and gives the lock up. Their queue entries are still freed by gaspi_wait. */
gaspi_return_t gaspix_unlock(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                             gaspi_rank_t /*rank*/, gaspi_timeout_t /*timeout*/);

#ifdef __cplusplus
}
#endif

#endif
