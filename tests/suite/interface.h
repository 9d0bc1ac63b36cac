/* Every function that the library exports, with sound arguments, for arguments.c to spoil.
 *
 * `a` holds the arguments that have bad values, and P marks a pointer that is needed. A transfer's
 * own arguments are the second elements of the lists, so that there a sound one comes first. */
#ifndef FARSIDE_INTERFACE_H
#define FARSIDE_INTERFACE_H

#define OUT P(&out)
#define RANGE a.local[1], a.local_offset[1], a.rank, a.remote[1], a.remote_offset[1], a.size[1]
#define LIST                                                                                       \
    a.length, P(a.local), P(a.local_offset), a.rank, P(a.remote), P(a.remote_offset), P(a.size)

/* CALL is for functions that return a code, RUN for the others, and EXTENSION for gaspix_. */
// clang-format off
#define INTERFACE(CALL, RUN, EXTENSION) \
    CALL(ANY_PHASE, config_get, OUT) \
    CALL(BEFORE_INIT, config_set, a.config) \
    CALL(ANY_PHASE, version, OUT) \
    CALL(STARTS, proc_init, BLOCK) \
    CALL(RUNNING, proc_term, BLOCK) \
    CALL(SINCE_INIT, proc_rank, OUT) \
    CALL(SINCE_INIT, proc_num, OUT) \
    CALL(RUNNING, proc_kill, a.rank, BLOCK) \
    CALL(RUNNING, connect, a.rank, BLOCK) \
    CALL(RUNNING, disconnect, a.rank, BLOCK) \
    CALL(RUNNING, state_vec_get, OUT) \
    \
    CALL(RUNNING, group_create, OUT) \
    CALL(RUNNING, group_add, a.group, a.rank) \
    CALL(RUNNING, group_commit, a.group, BLOCK) \
    CALL(RUNNING, group_delete, a.group) \
    CALL(RUNNING, group_num, OUT) \
    CALL(RUNNING, group_size, a.group, OUT) \
    CALL(RUNNING, group_ranks, a.group, OUT) \
    \
    CALL(RUNNING, segment_alloc, a.new_id, a.new_size, GASPI_ALLOC_DEFAULT) \
    CALL(RUNNING, segment_bind, a.new_id, a.memory, a.bound_size, 0) \
    CALL(RUNNING, segment_register, a.local[1], a.rank, BLOCK) \
    CALL(RUNNING, segment_create, a.new_id, a.new_size, a.group, BLOCK, GASPI_ALLOC_DEFAULT) \
    CALL(RUNNING, segment_use, a.new_id, a.memory, a.bound_size, a.group, BLOCK, 0) \
    CALL(RUNNING, segment_delete, a.local[1]) \
    CALL(RUNNING, segment_num, OUT) \
    CALL(RUNNING, segment_list, a.listed, OUT) \
    CALL(RUNNING, segment_ptr, a.local[1], OUT) \
    \
    CALL(RUNNING, write, RANGE, a.queue, BLOCK) \
    CALL(RUNNING, read, RANGE, a.queue, BLOCK) \
    CALL(RUNNING, notify, a.notified, a.rank, a.id, a.value, a.queue, BLOCK) \
    CALL(RUNNING, write_notify, RANGE, a.id, a.value, a.queue, BLOCK) \
    CALL(RUNNING, read_notify, RANGE, a.id, a.queue, BLOCK) \
    CALL(RUNNING, write_list, LIST, a.queue, BLOCK) \
    CALL(RUNNING, read_list, LIST, a.queue, BLOCK) \
    CALL(RUNNING, write_list_notify, LIST, a.notified, a.id, a.value, a.queue, BLOCK) \
    CALL(RUNNING, read_list_notify, LIST, a.notified, a.id, a.queue, BLOCK) \
    CALL(RUNNING, wait, a.queue, BLOCK) \
    CALL(RUNNING, notify_waitsome, a.notified, a.id, a.id_count, OUT, BLOCK) \
    CALL(RUNNING, notify_reset, a.notified, a.id, (void *)&out) \
    CALL(RUNNING, queue_create, OUT, BLOCK) \
    CALL(RUNNING, queue_delete, a.queue) \
    CALL(RUNNING, queue_size, a.queue, OUT) \
    CALL(RUNNING, queue_num, OUT) \
    CALL(RUNNING, queue_purge, a.queue, BLOCK) \
    \
    CALL(RUNNING, atomic_fetch_add, a.remote[1], a.word, a.rank, 1, OUT, BLOCK) \
    CALL(RUNNING, atomic_compare_swap, a.remote[1], a.word, a.rank, 0, 1, OUT, BLOCK) \
    CALL(RUNNING, passive_send, a.local[1], a.local_offset[1], a.rank, a.size[1], BLOCK) \
    CALL(RUNNING, passive_receive, a.local[1], a.local_offset[1], OUT, a.size[1], BLOCK) \
    CALL(RUNNING, passive_queue_purge, BLOCK) \
    CALL(RUNNING, barrier, a.group, BLOCK) \
    CALL(RUNNING, allreduce, OUT, OUT, a.elements, a.operation, a.type, a.group, BLOCK) \
    CALL(RUNNING, allreduce_user, OUT, OUT, a.elements, a.element_size, a.reducer, NULL, a.group, \
         BLOCK) \
    \
    CALL(ANY_PHASE, group_max, OUT) \
    CALL(ANY_PHASE, segment_max, OUT) \
    CALL(ANY_PHASE, queue_size_max, OUT) \
    CALL(ANY_PHASE, notification_num, OUT) \
    CALL(ANY_PHASE, allreduce_elem_max, OUT) \
    CALL(ANY_PHASE, build_infrastructure, OUT) \
    CALL(ANY_PHASE, transfer_size_max, OUT) \
    CALL(ANY_PHASE, passive_transfer_size_max, OUT) \
    CALL(ANY_PHASE, network_type, OUT) \
    CALL(ANY_PHASE, queue_max, OUT) \
    CALL(ANY_PHASE, transfer_size_min, OUT) \
    CALL(ANY_PHASE, passive_transfer_size_min, OUT) \
    CALL(ANY_PHASE, atomic_max, OUT) \
    CALL(ANY_PHASE, allreduce_buf_size, OUT) \
    \
    CALL(ANY_PHASE, time_get, OUT) \
    CALL(ANY_PHASE, time_ticks, OUT) \
    CALL(ACTS, print_error, a.code, OUT) \
    CALL(ACTS, error_message, a.code, OUT) \
    CALL(ANY_PHASE, pcontrol, NULL) \
    CALL(ANY_PHASE, statistic_verbosity_level, UINT_MAX) \
    CALL(ANY_PHASE, statistic_counter_max, OUT) \
    CALL(ANY_PHASE, statistic_counter_info, a.counter, OUT, OUT, OUT, OUT) \
    CALL(ANY_PHASE, statistic_counter_get, a.counter, UINT_MAX, OUT) \
    CALL(ANY_PHASE, statistic_counter_get_f, a.counter, UINT_MAX, OUT) \
    CALL(ANY_PHASE, statistic_counter_reset, a.counter) \
    RUN(ANY_PHASE, statistic_print_counters, ) \
    \
    CALL(ANY_PHASE, initialized, OUT) \
    CALL(RUNNING, proc_local_rank, OUT) \
    CALL(RUNNING, proc_local_num, OUT) \
    CALL(RUNNING, proc_ping, a.rank, BLOCK) \
    CALL(RUNNING, segment_avail_local, OUT) \
    CALL(RUNNING, segment_size, a.remote[1], a.rank, OUT) \
    CALL(ANY_PHASE, rw_list_elem_max, OUT) \
    CALL(ANY_PHASE, cpu_frequency, OUT) \
    CALL(RUNNING, numa_socket, OUT) \
    CALL(ACTS, set_socket_affinity, a.node) \
    RUN(ANY_PHASE, error_str, a.code) \
    RUN(ANY_PHASE, printf, P("%s"), "\n") \
    RUN(ANY_PHASE, printf_to, USHRT_MAX, P("%s"), "\n") \
    RUN(ACTS, print_affinity_mask, ) \
    RUN(ANY_PHASE, delay, ) \
    RUN(ANY_PHASE, notifications_space_size, ) \
    \
    CALL(ANY_PHASE, operation_get_num_requests, a.single, 1, OUT) \
    CALL(RUNNING, operation_submit, a.single, 1, RANGE, a.id, a.value, a.queue, BLOCK) \
    CALL(RUNNING, operation_list_submit, a.listing, 1, LIST, a.notified, a.id, a.value, a.queue, \
         BLOCK) \
    CALL(RUNNING, request_wait, a.queue, a.room, OUT, OUT, OUT, BLOCK) \
    \
    EXTENSION(RUNNING, group_shrink, a.group, OUT, (void *)&out, BLOCK) \
    EXTENSION(RUNNING, segment_open, a.new_id, P("/dev/null/data"), 8) \
    EXTENSION(RUNNING, segment_sync, a.remote[1], a.rank, BLOCK) \
    EXTENSION(RUNNING, checkpoint_save, P(a.name), OUT, a.block, 1, a.group, BLOCK) \
    EXTENSION(RUNNING, checkpoint_load, P(a.name), 0, &out, OUT, NULL, NULL, a.group, BLOCK) \
    EXTENSION(RUNNING, eq_create, OUT) \
    EXTENSION(RUNNING, eq_delete, a.eq) \
    EXTENSION(RUNNING, queue_bind, a.queue, a.eq) \
    EXTENSION(RUNNING, notify_watch, a.notified, a.id, a.id_count, (void *)&out, a.rank, a.eq, 1) \
    EXTENSION(RUNNING, eq_cancel, a.eq, 1) \
    EXTENSION(RUNNING, eq_post, a.eq, 1) \
    EXTENSION(RUNNING, eq_wait, a.eq, a.room, OUT, OUT, BLOCK) \
    EXTENSION(RUNNING, eq_arm, a.eq, OUT) \
    EXTENSION(RUNNING, notification_ptr, a.notified, OUT) \
    EXTENSION(RUNNING, broadcast, OUT, a.block, a.rank, a.group, BLOCK) \
    EXTENSION(RUNNING, allgather, OUT, OUT, a.block, a.group, BLOCK) \
    EXTENSION(RUNNING, allgatherv, OUT, OUT, P(a.blocks), a.places, a.group, BLOCK) \
    EXTENSION(RUNNING, alltoall, OUT, OUT, a.block, a.group, BLOCK) \
    EXTENSION(RUNNING, alltoallv, OUT, P(a.blocks), NULL, OUT, P(a.blocks), a.places, a.group, \
              BLOCK) \
    EXTENSION(RUNNING, collective, \
              P(&(gaspix_collective_t){.pattern = GASPIX_COLL_REDUCE, .group = a.group, \
                                       .root = a.rank, .send = &out, .receive = &out, \
                                       .size = a.block, .operation = GASPIX_OP_SUM, \
                                       .type = a.type}), BLOCK) \
    EXTENSION(RUNNING, post, \
              P(&(gaspix_request_t){.action = GASPIX_WRITE, .rank = a.rank, .size = a.size[1], \
                                    .local = {.segment = a.local[1], .offset = a.local_offset[1]}, \
                                    .remote = {.segment = a.remote[1], \
                                               .offset = a.remote_offset[1]}, \
                                    .arrived = {a.notified, a.id, 1}}), a.queue, BLOCK) \
    EXTENSION(RUNNING, plan_create, \
              P((gaspix_step_t[]){ \
                  {.after = {a.notified, a.id, 1}, \
                   .request = &(gaspix_request_t){ \
                       .action = GASPIX_WRITE, .rank = a.rank, .size = a.size[1], \
                       .local = {.segment = a.local[1], .offset = a.local_offset[1]}, \
                       .remote = {.segment = a.remote[1], .offset = a.remote_offset[1]}}}, \
                  {.collective = &(gaspix_collective_t){ \
                       .pattern = GASPIX_COLL_ALLREDUCE, .group = a.group, .send = &out, \
                       .receive = &out, .size = a.block, .operation = GASPIX_OP_SUM, \
                       .type = a.type}}}), 2, OUT, BLOCK) \
    EXTENSION(RUNNING, plan_start, a.plan, a.eq, 1) \
    EXTENSION(RUNNING, plan_wait, a.plan, BLOCK) \
    EXTENSION(RUNNING, plan_delete, a.plan) \
    EXTENSION(RUNNING, notify_take, a.notified, a.id, 1, BLOCK) \
    EXTENSION(RUNNING, atomic, a.remote[1], a.word, a.rank, GASPIX_OP_COMPARE_SWAP, \
              GASPI_TYPE_LONG, OUT, OUT, (void *)&out, BLOCK) \
    EXTENSION(RUNNING, segment_ptr, a.remote[1], a.rank, OUT) \
    EXTENSION(RUNNING, lock, a.remote[1], a.word, a.rank, a.mode, BLOCK) \
    EXTENSION(RUNNING, unlock, a.remote[1], a.word, a.rank, BLOCK) \
    EXTENSION(RUNNING, inbox_serve, a.inbox, NULL, NULL) \
    \
    CALL(ANY_PHASE, threads_get_num_cores, OUT) \
    CALL(ACTS, threads_init_user, a.team_size) \
    CALL(ACTS, threads_init, OUT) \
    CALL(ACTS, threads_run, a.body, NULL) \
    CALL(ACTS, threads_register, OUT) \
    CALL(ANY_PHASE, threads_get_tid, OUT) \
    CALL(ANY_PHASE, threads_get_total, OUT) \
    RUN(ANY_PHASE, threads_sync, ) \
    CALL(RUNNING, threads_sync_all, a.group, BLOCK) \
    CALL(ACTS, threads_term, )
// clang-format on

#endif
