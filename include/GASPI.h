/* These conventions hold for every GASPI function, unless its own description differs.
 *
 * - Any thread may call it between gaspi_proc_init and gaspi_proc_term. At other times it gives
 *   GASPI_ERR_NOINIT; "any phase" lifts that.
 * - It checks its arguments before it does anything, so a call that is refused has no effect. A
 *   null pointer gives GASPI_ERR_NULLPTR. A rank, group, queue or segment that does not exist gives
 *   GASPI_ERR_INV_RANK, GASPI_ERR_INV_GROUP, GASPI_ERR_INV_QUEUE or GASPI_ERR_INV_SEG.
 * - A timeout is the milliseconds that it may wait for others. GASPI_TEST does what needs no
 *   waiting, and GASPI_BLOCK never times out. After GASPI_TIMEOUT, calling again with any timeout
 *   continues the same operation, which takes effect once.
 * - A signal that the program handles neither fails it nor restarts its timeout.
 * - pthread_cancel acts inside it only while it waits in gaspi_notify_waitsome,
 *   gaspi_passive_send, gaspi_passive_receive, gaspix_notify_take or gaspix_eq_wait. The thread
 *   then holds nothing, and a message that has not been taken is withdrawn. On Soft-RoCE it can
 *   also end a post.
 * - If it lacks memory or another resource, it names the cause and a remedy on stderr, and can be
 *   repeated. */
#ifndef GASPI_H
#define GASPI_H

#include "GASPI_types.h"

/* Parameter names stand in comments, where a program's macros cannot reach them. */

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Configuration and version.
 *
 * To change a limit, read the configuration, alter its fields and set it, in the same way on all
 * ranks. The fields and their defaults are those of gaspi_config_t.
 *
 * - GASPI_ERR_CONFIG: A value is out of range.
 * - GASPI_ERR_INITED: The configuration was set while the library is initialised.
 */

/* The current settings. Any phase. */
gaspi_return_t gaspi_config_get(gaspi_config_t * /*config*/);

/* Replaces the settings, before gaspi_proc_init. A value out of range gives GASPI_ERR_CONFIG and
 * changes nothing. */
gaspi_return_t gaspi_config_set(gaspi_config_t /*config*/);

/* The version of the interface, 1.6. Any phase. */
gaspi_return_t gaspi_version(float * /*version*/);

/*
 * Joining and leaving a job.
 *
 * A job is a fixed set of processes, its ranks, which gaspi_run or another launcher starts. A
 * program that is started by itself is a job of one rank.
 *
 * A rank's death neither ends nor hangs the others. Each of them comes to see it as
 * GASPI_STATE_CORRUPT in the state vector, for good. A rank that is slow, or has left in good
 * order, is not marked. Two living ranks whose connection has lost data mark only each other.
 *
 * - GASPI_ERR_ENV: The process is one of several tasks of a launcher that offers neither PMIx nor
 *   PMI-1, or a variable of its environment has a bad value.
 * - GASPI_ERR_INITED: The library is initialised already.
 * - GASPI_ERR_SN_PORT, GASPI_ERR_SN: In a start without a launcher, the port is in use, or a rank
 *   has left.
 * - GASPI_ERR_INV_RANK: A rank tried to kill itself.
 */

/* Joins the job. One thread of every rank calls it. Afterwards the configured queues exist, with
 * ids from 0, and GASPI_GROUP_ALL is ready unless the topology is GASPI_TOPOLOGY_NONE. */
gaspi_return_t gaspi_proc_init(gaspi_timeout_t /*timeout*/);

/* Delivers what was posted and frees everything. It is no barrier, so pass one first if others may
 * still need this rank's segments. Other threads' calls end with GASPI_ERR_NOINIT, and are waited
 * for. Once it has succeeded, nothing lands in bound memory, and gaspi_proc_init may follow, on all
 * ranks. */
gaspi_return_t gaspi_proc_term(gaspi_timeout_t /*timeout*/);

/* The caller's rank, from 0. Signal-safe, and still answers after gaspi_proc_term. */
gaspi_return_t gaspi_proc_rank(gaspi_rank_t * /*rank*/);

/* The number of ranks. Signal-safe, and still answers after gaspi_proc_term. */
gaspi_return_t gaspi_proc_num(gaspi_rank_t * /*count*/);

/* Ends another rank at once, with exit status 255 and without running its handlers. It succeeds if
 * that rank is dead already. */
gaspi_return_t gaspi_proc_kill(gaspi_rank_t /*rank*/, gaspi_timeout_t /*timeout*/);

/* Connects to a rank, which takes no part. Optional: every operation connects by itself. */
gaspi_return_t gaspi_connect(gaspi_rank_t /*rank*/, gaspi_timeout_t /*timeout*/);

/* Gives up the connection to a rank. Nothing that was posted is lost. */
gaspi_return_t gaspi_disconnect(gaspi_rank_t /*rank*/, gaspi_timeout_t /*timeout*/);

/* Which ranks are known here to have failed. Needs room for one gaspi_state_t per rank. */
gaspi_return_t gaspi_state_vec_get(gaspi_state_vector_t /*states*/);

/*
 * Groups of ranks, for collectives.
 *
 * Each member creates the group, adds all members, itself included, and commits it. Other ranks
 * take no part, and may be dead. Ids are local: members are matched by their member list and, among
 * groups with the same list, by the order of their commits.
 *
 * - GASPI_ERR_MANY_GRP: As many groups exist as gaspi_group_max allows.
 * - GASPI_ERR_INV_RANK: The rank is a member already.
 * - GASPI_ERR_INV_GROUP: The caller commits a group that it is not in, or deletes GASPI_GROUP_ALL.
 */

/* Makes an empty group, with the lowest free id from 1. */
gaspi_return_t gaspi_group_create(gaspi_group_t * /*group*/);

/* Adds a member, before the commit. */
gaspi_return_t gaspi_group_add(gaspi_group_t /*group*/, gaspi_rank_t /*rank*/);

/* Makes the group usable for collectives. Every member calls it, but it waits for no other. */
gaspi_return_t gaspi_group_commit(gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/);

/* Forgets a group, on this rank only. Threads that wait in it get GASPI_ERR_INV_GROUP. */
gaspi_return_t gaspi_group_delete(gaspi_group_t /*group*/);

/* The number of groups here, GASPI_GROUP_ALL included. */
gaspi_return_t gaspi_group_num(gaspi_number_t * /*count*/);

/* The number of members. */
gaspi_return_t gaspi_group_size(gaspi_group_t /*group*/, gaspi_number_t * /*count*/);

/* The members in ascending order. Needs room for gaspi_group_size of them. */
gaspi_return_t gaspi_group_ranks(gaspi_group_t /*group*/, gaspi_rank_t * /*members*/);

/*
 * Segments: memory that other ranks can reach.
 *
 * The program picks a segment's id. Transfers name memory by rank, segment and offset in bytes, and
 * work once the owner has registered the segment with the caller. Each segment also has
 * notifications of its own, which lie outside its data and start at 0. A segment of size 0 has only
 * those.
 *
 * A segment may lie in the memory of a CUDA or HIP device: bind such a pointer, or allocate with
 * GASPIX_MEM_GPU. Wait for the kernels that use the data before a post. Where data is said to be
 * visible, it is so for kernels that are launched afterwards. If a GPU fails during a request,
 * gaspi_wait gives GASPI_ERROR, and the queue's requests to that rank fail until then.
 *
 * - GASPI_ERR_INV_SEG: The id of a new segment is in use, or not below gaspi_segment_max.
 * - GASPI_ERR_MEMALLOC: There is not enough memory.
 * - GASPI_ERR_INV_SIZE: The GPU memory to bind leaves its allocation.
 * - GASPI_ERR_DEVICE: There is no GPU, or it has failed.
 * - GASPI_ERROR: The memory to bind is neither readable nor a GPU's, the rank to register with is
 *   dead, or gaspi_segment_list was asked for more ids than there are.
 */

/* Allocates a segment, aligned to 64 bytes or more; GASPI_MEM_INITIALIZED fills it with zeros.
 * GASPIX_MEM_GPU allocates zeros on the calling thread's current GPU. Others can use it once it is
 * registered. */
gaspi_return_t gaspi_segment_alloc(gaspi_segment_id_t /*segment*/, gaspi_size_t /*size*/,
                                   gaspi_alloc_t /*policy*/);

/* Makes the caller's memory a segment, or allocates if it is null. The description is ignored. */
gaspi_return_t gaspi_segment_bind(gaspi_segment_id_t /*segment*/, gaspi_pointer_t /*memory*/,
                                  gaspi_size_t /*size*/,
                                  gaspi_memory_description_t /*description*/);

/* Lets a rank, which takes no part, use the caller's segment. */
gaspi_return_t gaspi_segment_register(gaspi_segment_id_t /*segment*/, gaspi_rank_t /*rank*/,
                                      gaspi_timeout_t /*timeout*/);

/* Collective: allocates, registers with all members and waits for them, so that transfers among
 * them may start on return. Sizes and ids may differ. */
gaspi_return_t gaspi_segment_create(gaspi_segment_id_t /*segment*/, gaspi_size_t /*size*/,
                                    gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/,
                                    gaspi_alloc_t /*policy*/);

/* As gaspi_segment_create, over the caller's memory. */
gaspi_return_t gaspi_segment_use(gaspi_segment_id_t /*segment*/, gaspi_pointer_t /*memory*/,
                                 gaspi_size_t /*size*/, gaspi_group_t /*group*/,
                                 gaspi_timeout_t /*timeout*/,
                                 gaspi_memory_description_t /*description*/);

/* Removes a local segment without telling others. Bound memory stays the caller's. Writes that were
 * posted from it still arrive. Later writes to it vanish, and later reads of it give unspecified
 * data. The id may be used again at once. Only for bound or GPU memory, or a file, does it wait,
 * until this rank's requests and the peers' accesses to that memory are over. */
gaspi_return_t gaspi_segment_delete(gaspi_segment_id_t /*segment*/);

/* The number of local segments. */
gaspi_return_t gaspi_segment_num(gaspi_number_t * /*count*/);

/* The lowest `count` ids in use, ascending. */
gaspi_return_t gaspi_segment_list(gaspi_number_t /*count*/, gaspi_segment_id_t * /*segments*/);

/* The address of a local segment. */
gaspi_return_t gaspi_segment_ptr(gaspi_segment_id_t /*segment*/, gaspi_pointer_t * /*start*/);

/*
 * One-sided writes, reads and notifications.
 *
 * These calls post a request to a queue, and return before the transfer is done. It then advances
 * without any call on either side. The target may be the caller itself. A post takes queue entries
 * that only gaspi_wait frees: one, or one for each non-empty element and notification of a list.
 * After GASPI_QUEUE_FULL or GASPI_TIMEOUT nothing was posted. A size of 0 moves nothing and takes
 * no entry, but a notification that goes with it is still set.
 *
 * What is ordered:
 *
 * - Writes and notifications that share a queue and a target take effect in the order of posting,
 *   whatever their segments and threads. So whoever sees a notification also sees those before it,
 *   and of writes that overlap the last one stays.
 * - A program that polls its memory sees them arrive in that order too, except on an RDMA fabric
 *   that places data out of order, as with adaptive routing or relaxed PCIe ordering, for which
 *   verbs asks by default. There, seeing a write tells only this: if it has at most 8 bytes and no
 *   notification, then the earlier writes of more than 8 bytes have arrived.
 * - Nothing is ordered across queues or targets, or between a read and another request.
 * - gaspi_wait says that a write's source is free, not that its data has arrived. But the target
 *   sees that data once it sees a later notification on any queue, passive message or atomic from
 *   the writer. All ranks see it after a barrier or reduction with the writer.
 *
 * A post to a dead rank succeeds and is dropped; gaspi_wait reports it.
 *
 * - GASPI_QUEUE_FULL: The queue has too few entries left. Call gaspi_wait, and post again.
 * - GASPI_ERR_INV_SEG: The local segment is missing, or the remote one is not registered here.
 * - GASPI_ERR_INV_LOC_OFF, GASPI_ERR_INV_REM_OFF: The offset is at or past the end of its segment.
 * - GASPI_ERR_INV_COMMSIZE: The range runs past the end of a segment, or is larger than
 *   gaspi_transfer_size_max.
 * - GASPI_ERR_INV_NOTIF_ID: The id is not below gaspi_notification_num.
 * - GASPI_ERR_INV_NOTIF_VAL: The value is 0.
 * - GASPI_ERR_INV_NUM: A list has more than 255 elements.
 */

/* Posts a copy to a rank. Leave the source alone until gaspi_wait succeeds. */
gaspi_return_t gaspi_write(gaspi_segment_id_t /*local_segment*/, gaspi_offset_t /*local_offset*/,
                           gaspi_rank_t /*rank*/, gaspi_segment_id_t /*remote_segment*/,
                           gaspi_offset_t /*remote_offset*/, gaspi_size_t /*size*/,
                           gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* Posts a copy from a rank. The data is here once gaspi_wait succeeds. */
gaspi_return_t gaspi_read(gaspi_segment_id_t /*local_segment*/, gaspi_offset_t /*local_offset*/,
                          gaspi_rank_t /*rank*/, gaspi_segment_id_t /*remote_segment*/,
                          gaspi_offset_t /*remote_offset*/, gaspi_size_t /*size*/,
                          gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* Posts a notification, whose value must not be 0. Whoever sees it also sees the queue's earlier
 * writes to that rank. */
gaspi_return_t gaspi_notify(gaspi_segment_id_t /*remote_segment*/, gaspi_rank_t /*rank*/,
                            gaspi_notification_id_t /*id*/, gaspi_notification_t /*value*/,
                            gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* A write and then a notification on the remote segment, in one request. */
gaspi_return_t gaspi_write_notify(gaspi_segment_id_t /*local_segment*/,
                                  gaspi_offset_t /*local_offset*/, gaspi_rank_t /*rank*/,
                                  gaspi_segment_id_t /*remote_segment*/,
                                  gaspi_offset_t /*remote_offset*/, gaspi_size_t /*size*/,
                                  gaspi_notification_id_t /*id*/, gaspi_notification_t /*value*/,
                                  gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* A read that sets a notification of the local segment to 1 when its data is here. */
gaspi_return_t gaspi_read_notify(gaspi_segment_id_t /*local_segment*/,
                                 gaspi_offset_t /*local_offset*/, gaspi_rank_t /*rank*/,
                                 gaspi_segment_id_t /*remote_segment*/,
                                 gaspi_offset_t /*remote_offset*/, gaspi_size_t /*size*/,
                                 gaspi_notification_id_t /*id*/, gaspi_queue_id_t /*queue*/,
                                 gaspi_timeout_t /*timeout*/);

/* Posts up to 255 writes to one rank, all or none. The arrays are free again on return. */
gaspi_return_t gaspi_write_list(gaspi_number_t /*count*/, gaspi_segment_id_t * /*local_segments*/,
                                gaspi_offset_t * /*local_offsets*/, gaspi_rank_t /*rank*/,
                                gaspi_segment_id_t * /*remote_segments*/,
                                gaspi_offset_t * /*remote_offsets*/, gaspi_size_t * /*sizes*/,
                                gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* Posts up to 255 reads from one rank, all or none. The arrays are free again on return. */
gaspi_return_t gaspi_read_list(gaspi_number_t /*count*/, gaspi_segment_id_t * /*local_segments*/,
                               gaspi_offset_t * /*local_offsets*/, gaspi_rank_t /*rank*/,
                               gaspi_segment_id_t * /*remote_segments*/,
                               gaspi_offset_t * /*remote_offsets*/, gaspi_size_t * /*sizes*/,
                               gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/* A list of writes and then a notification on a remote segment. */
gaspi_return_t
gaspi_write_list_notify(gaspi_number_t /*count*/, gaspi_segment_id_t * /*local_segments*/,
                        gaspi_offset_t * /*local_offsets*/, gaspi_rank_t /*rank*/,
                        gaspi_segment_id_t * /*remote_segments*/,
                        gaspi_offset_t * /*remote_offsets*/, gaspi_size_t * /*sizes*/,
                        gaspi_segment_id_t /*notified_segment*/, gaspi_notification_id_t /*id*/,
                        gaspi_notification_t /*value*/, gaspi_queue_id_t /*queue*/,
                        gaspi_timeout_t /*timeout*/);

/* A list of reads that sets a notification of a local segment to 1 when all their data is here. */
gaspi_return_t gaspi_read_list_notify(gaspi_number_t /*count*/,
                                      gaspi_segment_id_t * /*local_segments*/,
                                      gaspi_offset_t * /*local_offsets*/, gaspi_rank_t /*rank*/,
                                      gaspi_segment_id_t * /*remote_segments*/,
                                      gaspi_offset_t * /*remote_offsets*/, gaspi_size_t * /*sizes*/,
                                      gaspi_segment_id_t /*notified_segment*/,
                                      gaspi_notification_id_t /*id*/, gaspi_queue_id_t /*queue*/,
                                      gaspi_timeout_t /*timeout*/);

/* Empties the queue: its reads have arrived, and the sources of its writes may be reused. Other
 * threads may post and wait meanwhile. It gives GASPI_ERROR, once, if a request went to a dead
 * rank; the other requests have then completed, and the queue goes on working. */
gaspi_return_t gaspi_wait(gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/*
 * Receiving notifications.
 *
 * A notification is a 32-bit slot of a segment, in which 0 means unset. A new value overwrites the
 * old; it is neither added nor queued. So let a sender use an id again only when it knows that the
 * last value was taken. A thread that sees a slot set, through either call, also sees the data that
 * the notification covers.
 *
 * - GASPI_ERR_INV_NOTIF_ID: An id is not below gaspi_notification_num.
 */

/* Waits until one of `count` local notifications from `first` on is set, and names the lowest. It
 * stays set, and all threads that wait for it wake. A count of 0 succeeds at once.
 *
 * The call names no sender, so it waits on if that has died. To notice, give it a timeout and then
 * look at gaspi_state_vec_get. */
gaspi_return_t gaspi_notify_waitsome(gaspi_segment_id_t /*segment*/,
                                     gaspi_notification_id_t /*first*/, gaspi_number_t /*count*/,
                                     gaspi_notification_id_t * /*found*/,
                                     gaspi_timeout_t /*timeout*/);

/* Atomically takes a local notification's value and leaves 0, so of several threads only one gets
 * it. For an unset one it gives 0. `old_value` may be null. */
gaspi_return_t gaspi_notify_reset(gaspi_segment_id_t /*segment*/, gaspi_notification_id_t /*id*/,
                                  gaspi_notification_t * /*old_value*/);

/*
 * Queues of requests.
 *
 * A queue is local, and reaches all ranks. It is the unit of ordering and of gaspi_wait, so
 * transfers that should complete separately belong on separate queues. By default there are 8
 * queues of 1024 entries.
 *
 * - GASPI_ERROR: All 16 queues exist already.
 */

/* Adds a queue, on this rank only. Threads that each have their own do not contend. */
gaspi_return_t gaspi_queue_create(gaspi_queue_id_t * /*queue*/, gaspi_timeout_t /*timeout*/);

/* Removes a queue. The others keep their ids. */
gaspi_return_t gaspi_queue_delete(gaspi_queue_id_t /*queue*/);

/* The entries taken since the last gaspi_wait, even by transfers that have long finished. */
gaspi_return_t gaspi_queue_size(gaspi_queue_id_t /*queue*/, gaspi_number_t * /*entries*/);

/* The number of queues that exist. */
gaspi_return_t gaspi_queue_num(gaspi_number_t * /*count*/);

/* Empties a queue after a failure. Its requests may or may not have taken effect. */
gaspi_return_t gaspi_queue_purge(gaspi_queue_id_t /*queue*/, gaspi_timeout_t /*timeout*/);

/*
 * Atomic operations on any rank's memory.
 *
 * They act on an unsigned 64-bit word of a segment, use no queue, and are done on return. They are
 * atomic against each other, the owner's included, but not against writes or plain stores. After
 * GASPI_TIMEOUT the same call collects the result, and never repeats the operation.
 *
 * - GASPI_ERR_UNALIGN_OFF: The word is not aligned to 8 bytes.
 * - GASPI_ERR_INV_REM_OFF: The word is outside the segment.
 * - GASPI_ERROR: The rank is dead.
 */

/* Adds to the word, wrapping around, and gives its value from before. */
gaspi_return_t gaspi_atomic_fetch_add(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                                      gaspi_rank_t /*rank*/, gaspi_atomic_value_t /*addend*/,
                                      gaspi_atomic_value_t * /*old_value*/,
                                      gaspi_timeout_t /*timeout*/);

/* Stores `desired` if the word holds `expected`. Succeeds either way: `old_value` tells which. */
gaspi_return_t gaspi_atomic_compare_swap(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                                         gaspi_rank_t /*rank*/, gaspi_atomic_value_t /*expected*/,
                                         gaspi_atomic_value_t /*desired*/,
                                         gaspi_atomic_value_t * /*old_value*/,
                                         gaspi_timeout_t /*timeout*/);

/*
 * Passive messages, for a receiver that does not know who sends next.
 *
 * Each side names a segment of its own, which need not be registered. Messages from one sender keep
 * their order. A thread that waits for one sleeps, and holds up no other; a message to the own rank
 * is the usual way to stop it.
 *
 * - GASPI_ERR_INV_COMMSIZE: The message is larger than gaspi_passive_transfer_size_max or the
 *   receiver's capacity, or runs past the end of the segment.
 * - GASPI_ERROR: The receiver is dead.
 */

/* Succeeds once a receive has taken the message. After a timeout it stays on offer, and the next
 * send to that rank continues it. */
gaspi_return_t gaspi_passive_send(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                                  gaspi_rank_t /*rank*/, gaspi_size_t /*size*/,
                                  gaspi_timeout_t /*timeout*/);

/* Sleeps until any rank sends. The message may be shorter than `capacity`, and its length is not
 * reported. A timeout consumes nothing. */
gaspi_return_t gaspi_passive_receive(gaspi_segment_id_t /*segment*/, gaspi_offset_t /*offset*/,
                                     gaspi_rank_t * /*sender*/, gaspi_size_t /*capacity*/,
                                     gaspi_timeout_t /*timeout*/);

/* Withdraws the messages that are still on offer. */
gaspi_return_t gaspi_passive_queue_purge(gaspi_timeout_t /*timeout*/);

/*
 * Barriers and reductions.
 *
 * All members of a committed group call them, in the same order. They leave queues as they are.
 * Different threads may work on different groups at once.
 *
 * One that has timed out stays open, and the next call of its kind on that group continues it. A
 * barrier and a reduction may be open together. A reduction takes its input in the first call, and
 * leaves its result alone after GASPI_TIMEOUT. Up to 8 KiB it does so after GASPI_ERROR too.
 *
 * - GASPI_ERR_INV_NUM: The count is above gaspi_allreduce_elem_max.
 * - GASPI_ERR_INV_SIZE: The vector of gaspi_allreduce_user is larger than gaspi_allreduce_buf_size.
 * - GASPI_ERR_ACTIVE_COLL: The other kind of reduction is open on the group.
 * - GASPI_ERROR: The members disagree on a reduction's count, operation or type, the program's
 *   operator has failed, or a member is dead and the timeout is GASPI_BLOCK. With any other timeout
 * a dead member gives GASPI_TIMEOUT, so look at gaspi_state_vec_get before calling again.
 */

/* Waits until all members have called it. */
gaspi_return_t gaspi_barrier(gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/);

/* Combines the members' vectors element by element; all get the same bits. The vectors may lie
 * in any memory, also a GPU's, and may be one and the same. A minimum or maximum with a NaN is NaN.
 */
gaspi_return_t gaspi_allreduce(gaspi_pointer_t /*input*/, gaspi_pointer_t /*result*/,
                               gaspi_number_t /*count*/, gaspi_operation_t /*operation*/,
                               gaspi_datatype_t /*type*/, gaspi_group_t /*group*/,
                               gaspi_timeout_t /*timeout*/);

/* As gaspi_allreduce with the program's own operator, which must be associative and commutative. It
 * runs in the calling thread on whole vectors, with a result apart from both operands, and is
 * handed `state`. If it returns GASPI_TIMEOUT, so does this call, which can then be continued. */
gaspi_return_t gaspi_allreduce_user(gaspi_pointer_t /*input*/, gaspi_pointer_t /*result*/,
                                    gaspi_number_t /*count*/, gaspi_size_t /*element_size*/,
                                    gaspi_reduce_operation_t /*operation*/,
                                    gaspi_reduce_state_t /*state*/, gaspi_group_t /*group*/,
                                    gaspi_timeout_t /*timeout*/);

/*
 * Limits.
 *
 * They answer in any phase. Those that have no number here are changed with gaspi_config_set.
 */

/* How many groups can exist, GASPI_GROUP_ALL included. */
gaspi_return_t gaspi_group_max(gaspi_number_t * /*count*/);

/* How many segments can exist. Ids stay below this. */
gaspi_return_t gaspi_segment_max(gaspi_number_t * /*count*/);

/* How many queues can exist: 16. */
gaspi_return_t gaspi_queue_max(gaspi_number_t * /*count*/);

/* The entries of one queue. */
gaspi_return_t gaspi_queue_size_max(gaspi_number_t * /*entries*/);

/* The notifications of one segment. */
gaspi_return_t gaspi_notification_num(gaspi_number_t * /*count*/);

/* The smallest write or read: 0. */
gaspi_return_t gaspi_transfer_size_min(gaspi_size_t * /*size*/);

/* The largest write or read. */
gaspi_return_t gaspi_transfer_size_max(gaspi_size_t * /*size*/);

/* The smallest passive message that is portable: 1. */
gaspi_return_t gaspi_passive_transfer_size_min(gaspi_size_t * /*size*/);

/* The largest passive message. */
gaspi_return_t gaspi_passive_transfer_size_max(gaspi_size_t * /*size*/);

/* The largest value of an atomic word. */
gaspi_return_t gaspi_atomic_max(gaspi_atomic_value_t * /*value*/);

/* The most elements in gaspi_allreduce. */
gaspi_return_t gaspi_allreduce_elem_max(gaspi_number_t * /*count*/);

/* The most bytes in gaspi_allreduce_user. */
gaspi_return_t gaspi_allreduce_buf_size(gaspi_size_t * /*size*/);

/* The configured gaspi_topology_t. */
gaspi_return_t gaspi_build_infrastructure(gaspi_number_t * /*topology*/);

/* The configured network, which need not be the one in use. */
gaspi_return_t gaspi_network_type(gaspi_network_t * /*network*/);

/*
 * Time, and words for errors.
 *
 * These work in any phase.
 */

/* Monotonic time since the library was loaded. A float grows coarse: time short steps in ticks. */
gaspi_return_t gaspi_time_get(gaspi_time_t * /*milliseconds*/);

/* A monotonic count. Divide by gaspi_cpu_frequency for microseconds. */
gaspi_return_t gaspi_time_ticks(gaspi_cycles_t * /*ticks*/);

/* Describes a code in a string that the caller frees. Prints nothing. */
gaspi_return_t gaspi_print_error(gaspi_return_t /*code*/, gaspi_string_t * /*text*/);

/* Another name for gaspi_print_error. */
gaspi_return_t gaspi_error_message(gaspi_return_t /*code*/, gaspi_string_t * /*text*/);

/* Does nothing; a profiler may override it. */
gaspi_return_t gaspi_pcontrol(gaspi_pointer_t /*argument*/);

/*
 * Counters of calls, bytes and waiting time.
 *
 * These work in any phase. Only libGPI2-stats counts; with libGPI2 every counter reads 0.
 *
 * - GASPI_ERROR: The counter is not below gaspi_statistic_counter_max.
 */

/* 0 pauses counting. It starts at 1. */
gaspi_return_t gaspi_statistic_verbosity_level(gaspi_number_t /*level*/);

/* The number of counters. */
gaspi_return_t gaspi_statistic_counter_max(gaspi_number_t * /*count*/);

/* Describes a counter. The strings belong to the library. */
gaspi_return_t gaspi_statistic_counter_info(gaspi_statistic_counter_t /*counter*/,
                                            gaspi_statistic_argument_t * /*argument*/,
                                            gaspi_string_t * /*name*/,
                                            gaspi_string_t * /*description*/,
                                            gaspi_number_t * /*level*/);

/* Reads a counter. The argument is ignored. */
gaspi_return_t gaspi_statistic_counter_get(gaspi_statistic_counter_t /*counter*/,
                                           gaspi_number_t /*argument*/, unsigned long * /*value*/);

/* Reads a counter of time. */
gaspi_return_t gaspi_statistic_counter_get_f(gaspi_statistic_counter_t /*counter*/,
                                             gaspi_number_t /*argument*/, float * /*milliseconds*/);

/* Sets a counter to 0. */
gaspi_return_t gaspi_statistic_counter_reset(gaspi_statistic_counter_t /*counter*/);

/* Prints all counters, if the library keeps them. */
void gaspi_statistic_print_counters(void);

#ifdef __cplusplus
}
#endif

#endif
