/* The functions that can block, whose calls and time are counted. */
#ifndef FARSIDE_BLOCKING_CALLS_H
#define FARSIDE_BLOCKING_CALLS_H

/* A row has a function, and how the names of its counters end. The order gives the counters their
 * numbers, so new rows go last. */
#define BLOCKING_CALLS(ROW) FIRST_BLOCKING_CALLS(ROW) LATER_BLOCKING_CALLS(ROW)

/* GPI-2 has fixed the numbers of these three's times. */
#define FIRST_BLOCKING_CALLS(ROW)                                                                  \
    ROW(gaspi_barrier, Barrier)                                                                    \
    ROW(gaspi_wait, Wait)                                                                          \
    ROW(gaspi_notify_waitsome, WaitSome)

#define LATER_BLOCKING_CALLS(ROW)                                                                  \
    ROW(gaspi_proc_init, ProcInit)                                                                 \
    ROW(gaspi_proc_term, ProcTerm)                                                                 \
    ROW(gaspi_proc_kill, ProcKill)                                                                 \
    ROW(gaspi_proc_ping, ProcPing)                                                                 \
    ROW(gaspi_connect, Connect)                                                                    \
    ROW(gaspi_disconnect, Disconnect)                                                              \
    ROW(gaspi_group_commit, GroupCommit)                                                           \
    ROW(gaspi_segment_register, SegmentRegister)                                                   \
    ROW(gaspi_segment_create, SegmentCreate)                                                       \
    ROW(gaspi_segment_use, SegmentUse)                                                             \
    ROW(gaspi_segment_delete, SegmentDelete)                                                       \
    ROW(gaspi_queue_create, QueueCreate)                                                           \
    ROW(gaspi_queue_purge, QueuePurge)                                                             \
    ROW(gaspi_request_wait, RequestWait)                                                           \
    ROW(gaspi_atomic_fetch_add, FetchAdd)                                                          \
    ROW(gaspi_atomic_compare_swap, CompareSwap)                                                    \
    ROW(gaspi_passive_send, PassiveSend)                                                           \
    ROW(gaspi_passive_receive, PassiveReceive)                                                     \
    ROW(gaspi_passive_queue_purge, PassivePurge)                                                   \
    ROW(gaspi_allreduce, Allreduce)                                                                \
    ROW(gaspi_allreduce_user, AllreduceUser)                                                       \
    ROW(gaspi_threads_sync, ThreadsSync)                                                           \
    ROW(gaspi_threads_sync_all, ThreadsSyncAll)                                                    \
    ROW(gaspix_broadcast, Broadcast)                                                               \
    ROW(gaspix_allgather, Allgather)                                                               \
    ROW(gaspix_allgatherv, Allgatherv)                                                             \
    ROW(gaspix_alltoall, Alltoall)                                                                 \
    ROW(gaspix_alltoallv, Alltoallv)                                                               \
    ROW(gaspix_collective, Collective)                                                             \
    ROW(gaspix_group_shrink, GroupShrink)                                                          \
    ROW(gaspix_eq_wait, EqWait)                                                                    \
    ROW(gaspix_post, Accumulate) /* its other actions never wait */                                \
    ROW(gaspix_notify_take, NotifyTake)                                                            \
    ROW(gaspix_atomic, Atomic)                                                                     \
    ROW(gaspix_lock, Lock)                                                                         \
    ROW(gaspix_unlock, Unlock)                                                                     \
    ROW(gaspix_plan_create, PlanCreate)                                                            \
    ROW(gaspix_plan_wait, PlanWait)                                                                \
    ROW(gaspix_segment_sync, SegmentSync)                                                          \
    ROW(gaspix_checkpoint_save, CheckpointSave)                                                    \
    ROW(gaspix_checkpoint_load, CheckpointLoad)

#define AS_ENUMERATOR(function, name) IN_##function,
enum blocking_call { BLOCKING_CALLS(AS_ENUMERATOR) BLOCKING_CALL_COUNT };
#undef AS_ENUMERATOR

#endif
