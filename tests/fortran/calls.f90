! Calls every procedure of the modules on three ranks, and checks the results.

! Multiplies the operands, and leaves its last three arguments in the state.
function multiply(one, other, outcome, state, count, element_size, timeout) bind(C)
  use GASPI_C_BINDING
  implicit none
  integer(gaspi_number_t), value :: count
  integer(c_long), intent(in) :: one(count), other(count)
  integer(c_long), intent(out) :: outcome(count), state(3)
  integer(gaspi_size_t), value :: element_size
  integer(gaspi_timeout_t), value :: timeout
  integer(gaspi_return_t) :: multiply
  outcome = one * other
  state = [int(count, c_long), element_size, int(timeout, c_long)]
  multiply = GASPI_SUCCESS
end function

program calls
  use, intrinsic :: ISO_C_BINDING ! first, or gfortran 12 crashes on c_associated(a, c_loc(b))
  use, intrinsic :: ISO_FORTRAN_ENV, only: error_unit
  use GASPI_C_BINDING
  use GASPI_Ext
  implicit none

  interface
    function multiply(one, other, outcome, state, count, element_size, timeout) bind(C)
      import
      integer(gaspi_number_t), value :: count
      integer(c_long), intent(in) :: one(count), other(count)
      integer(c_long), intent(out) :: outcome(count), state(3)
      integer(gaspi_size_t), value :: element_size
      integer(gaspi_timeout_t), value :: timeout
      integer(gaspi_return_t) :: multiply
    end function

    logical(c_bool) function lies_as_in_c(name, config, field, size) bind(C)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: config, field
      integer(c_size_t), value :: size
    end function

    integer(c_long) function last_noted() bind(C)
      import
    end function

    integer(c_size_t) function strlen(text) bind(C)
      import
      type(c_ptr), value :: text
    end function

    subroutine c_free(memory) bind(C, name="free")
      import
      type(c_ptr), value :: memory
    end subroutine
  end interface

  ! The id of `high` is 200 in C.
  integer(gaspi_segment_id_t), parameter :: low = 0, spare = 1, high = -56
  integer(gaspi_queue_id_t), parameter :: queue = 2
  integer(gaspi_alloc_t), parameter :: zeroed = GASPI_MEM_INITIALIZED
  integer(gaspi_size_t), parameter :: word = 8

  type(gaspi_config_t), target :: config
  integer(gaspi_rank_t) :: me, next, previous
  integer(gaspi_number_t) :: number
  integer(gaspi_size_t) :: bytes
  integer(c_long), pointer :: low_words(:)
  integer(c_long), target :: high_words(0:15)
  character(len=40) :: topic
  integer :: checks

  call compare_layouts()
  call configure()
  call limits()
  call time_and_texts()
  call statistics()
  call start()
  call groups()
  call segments()
  call transfers()
  call lists()
  call queues()
  call atomics()
  call passive_messages()
  call collectives()
  call extensions()
  call finish()

contains

  include 'checks.inc'

  subroutine ok(status)
    integer(gaspi_return_t), intent(in) :: status
    if (status /= GASPI_SUCCESS) write (error_unit, '(a)') text_at(gaspi_error_str(status))
    call check(status == GASPI_SUCCESS)
  end subroutine

  ! These two take a call that stores into `number` or `bytes`, and leave all bits set there.
  subroutine gives_number(status, expected)
    integer(gaspi_return_t), intent(in) :: status
    integer, intent(in) :: expected
    call check(status == GASPI_SUCCESS .and. number == expected)
    number = -1
  end subroutine

  subroutine gives_bytes(status, expected)
    integer(gaspi_return_t), intent(in) :: status
    integer, intent(in) :: expected
    call check(status == GASPI_SUCCESS .and. bytes == expected)
    bytes = -1
  end subroutine

  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(len=:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [strlen(address)])
    text = transfer(letters, repeat(' ', size(letters)))
  end function

  subroutine meet()
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
  end subroutine

  subroutine take(segment, id, expected)
    integer(gaspi_segment_id_t), intent(in) :: segment
    integer, intent(in) :: id, expected
    call gives_number(gaspi_notify_waitsome(segment, id - 1, 2, number, GASPI_BLOCK), id)
    call gives_number(gaspi_notify_reset(segment, id, number), expected)
  end subroutine

  subroutine field(c_name, address, width)
    character(len=*), intent(in) :: c_name
    type(c_ptr), intent(in) :: address
    integer(c_size_t), intent(in) :: width
    call begin('the layout of ' // c_name)
    call check(logical(lies_as_in_c(c_name // c_null_char, c_loc(config), address, width)))
  end subroutine

  subroutine compare_layouts()
    type(gaspi_config_t), pointer :: c
    type(ib_dev_params_t), pointer :: ib
    type(tcp_dev_params_t), pointer :: tcp
    type(ofi_dev_params_t), pointer :: ofi
    c => config
    ib => config%dev_config%params_ib
    tcp => config%dev_config%params_tcp
    ofi => config%dev_config%params_ofi
    call field('', c_loc(c), c_sizeof(c))
    call field('logger', c_loc(c%logger), c_sizeof(c%logger))
    call field('sn_port', c_loc(c%sn_port), c_sizeof(c%sn_port))
    call field('net_info', c_loc(c%net_info), c_sizeof(c%net_info))
    call field('user_net', c_loc(c%user_net), c_sizeof(c%user_net))
    call field('sn_persistent', c_loc(c%sn_persistent), c_sizeof(c%sn_persistent))
    call field('sn_timeout', c_loc(c%sn_timeout), c_sizeof(c%sn_timeout))
    call field('dev_config', c_loc(c%dev_config), c_sizeof(c%dev_config))
    call field('dev_config.network_type', c_loc(c%dev_config%network), &
               c_sizeof(c%dev_config%network))
    call field('dev_config.params.ib.netdev_id', c_loc(ib%netdev_id), c_sizeof(ib%netdev_id))
    call field('dev_config.params.ib.mtu', c_loc(ib%mtu), c_sizeof(ib%mtu))
    call field('dev_config.params.ib.port_check', c_loc(ib%port_check), c_sizeof(ib%port_check))
    call field('dev_config.params.tcp.port', c_loc(tcp%tcp_port), c_sizeof(tcp%tcp_port))
    call field('dev_config.params.ofi.use_shm', c_loc(ofi%use_shm), c_sizeof(ofi%use_shm))
    call field('dev_config.params.ofi.provider_info', c_loc(ofi%provider_info), &
               c_sizeof(ofi%provider_info))
    call field('dev_config.params.ofi.progress_auto', c_loc(ofi%progress_auto), &
               c_sizeof(ofi%progress_auto))
    call field('network', c_loc(c%network), c_sizeof(c%network))
    call field('queue_size_max', c_loc(c%queue_size_max), c_sizeof(c%queue_size_max))
    call field('queue_num', c_loc(c%queue_num), c_sizeof(c%queue_num))
    call field('group_max', c_loc(c%group_max), c_sizeof(c%group_max))
    call field('segment_max', c_loc(c%segment_max), c_sizeof(c%segment_max))
    call field('transfer_size_max', c_loc(c%transfer_size_max), c_sizeof(c%transfer_size_max))
    call field('notification_num', c_loc(c%notification_num), c_sizeof(c%notification_num))
    call field('passive_queue_size_max', c_loc(c%passive_queue_size_max), &
               c_sizeof(c%passive_queue_size_max))
    call field('passive_transfer_size_max', c_loc(c%passive_transfer_size_max), &
               c_sizeof(c%passive_transfer_size_max))
    call field('allreduce_buf_size', c_loc(c%allreduce_buf_size), c_sizeof(c%allreduce_buf_size))
    call field('allreduce_elem_max', c_loc(c%allreduce_elem_max), c_sizeof(c%allreduce_elem_max))
    call field('rw_list_elem_max', c_loc(c%rw_list_elem_max), c_sizeof(c%rw_list_elem_max))
    call field('build_infrastructure', c_loc(c%build_infrastructure), &
               c_sizeof(c%build_infrastructure))
    call field('user_defined', c_loc(c%user_defined), c_sizeof(c%user_defined))
  end subroutine

  subroutine configure()
    call begin('configure')
    call ok(gaspi_config_get(config))
    call check(config%sn_timeout == 30000 .and. config%dev_config%params_tcp%tcp_port == 19000)
    config%rw_list_elem_max = 256
    call check(gaspi_config_set(config) == GASPI_ERR_CONFIG)
    config%rw_list_elem_max = 100
    config%queue_num = 3
    config%queue_size_max = 8
    config%group_max = 7
    config%segment_max = 201
    config%notification_num = 50
    config%transfer_size_max = 4096
    config%passive_transfer_size_max = 512
    config%allreduce_elem_max = 9
    config%allreduce_buf_size = 300
    config%network = GASPI_OFI
    config%build_infrastructure = GASPI_TOPOLOGY_DYNAMIC
    config%user_defined = c_loc(high_words)
    call ok(gaspi_config_set(new_config=config))
    config%user_defined = c_null_ptr
    call ok(gaspi_config_get(config))
    call check(c_associated(config%user_defined, c_loc(high_words)))
  end subroutine

  subroutine limits()
    integer(gaspi_atomic_value_t) :: largest
    real(gaspi_float) :: version
    call begin('limits')
    call gives_number(gaspi_group_max(number), 7)
    call gives_number(gaspi_segment_max(number), 201)
    call gives_number(gaspi_queue_max(number), 16)
    call gives_number(gaspi_queue_size_max(number), 8)
    call gives_number(gaspi_notification_num(number), 50)
    call gives_number(gaspi_allreduce_elem_max(number), 9)
    call gives_number(gaspi_rw_list_elem_max(number), 255)
    call gives_number(gaspi_build_infrastructure(number), GASPI_TOPOLOGY_DYNAMIC)
    call gives_number(gaspi_network_type(number), GASPI_OFI)
    call gives_bytes(gaspi_transfer_size_max(bytes), 4096)
    call gives_bytes(gaspi_transfer_size_min(bytes), 0)
    call gives_bytes(gaspi_passive_transfer_size_max(bytes), 512)
    call gives_bytes(gaspi_passive_transfer_size_min(bytes), 1)
    call gives_bytes(gaspi_allreduce_buf_size(bytes), 300)
    call check(gaspi_notifications_space_size() == 4 * 50 + 64)
    largest = 0
    call ok(gaspi_atomic_max(largest))
    call check(popcnt(largest) == 64)
    call ok(gaspi_version(version))
    call check(abs(version - 1.6) < 1e-6)
  end subroutine

  subroutine time_and_texts()
    integer(gaspi_time_t) :: milliseconds
    integer(gaspi_cycles_t) :: before, after
    real(gaspi_float) :: megahertz
    type(c_ptr) :: copy
    call begin('time_and_texts')
    call ok(gaspi_time_get(milliseconds))
    call check(milliseconds == last_noted())
    call check(milliseconds > huge(0_c_int))
    call ok(gaspi_time_ticks(before))
    call gaspi_delay()
    call ok(gaspi_time_ticks(after))
    call check(0 < before .and. before <= after)
    call ok(gaspi_cpu_frequency(megahertz))
    call check(nint(megahertz) == 1000)

    call check(text_at(gaspi_error_str(GASPI_ERR_INV_RANK)) == 'invalid rank')
    call ok(gaspi_print_error(GASPI_ERR_INV_QUEUE, copy))
    call check(text_at(copy) == 'no such queue')
    call c_free(copy)
    call ok(gaspi_error_message(GASPI_SUCCESS, copy))
    call check(text_at(copy) == 'success')
    call c_free(copy)
  end subroutine

  subroutine statistics()
    type(c_ptr) :: name, description
    integer(gaspi_int) :: argument
    real(gaspi_float) :: milliseconds
    call begin('statistics')
    call ok(gaspi_pcontrol(c_null_ptr))
    call ok(gaspi_statistic_verbosity_level(1))
    call gives_number(gaspi_statistic_counter_max(number), 103)
    argument = -1
    call gives_number(gaspi_statistic_counter_info(1, argument, name, description, number), 1)
    call check(argument == GASPI_STATISTIC_ARGUMENT_NONE)
    call check(text_at(name) == 'BytesRead')
    call check(index(text_at(description), 'reads') > 0)
    call ok(gaspi_statistic_counter_reset(1))
    call check(gaspi_statistic_counter_reset(103) == GASPI_ERROR)
    call gives_bytes(gaspi_statistic_counter_get(1, 0, bytes), 0)
    milliseconds = -1
    call ok(gaspi_statistic_counter_get_f(14, 0, milliseconds))
    call check(nint(milliseconds) == 0)
    call gaspi_statistic_print_counters()
  end subroutine

  subroutine start()
    integer(gaspi_rank_t) :: ranks, local
    call begin('start')
    call gives_number(gaspi_initialized(number), 0)
    call ok(gaspi_proc_init(timeout_ms=GASPI_BLOCK))
    call gives_number(gaspi_initialized(number), 1)
    call ok(gaspi_proc_rank(me))
    call ok(gaspi_proc_num(ranks))
    call check(ranks == 3 .and. 0 <= me .and. me < 3)
    next = int(modulo(me + 1, 3), gaspi_rank_t)
    previous = int(modulo(me - 1, 3), gaspi_rank_t)
    call ok(gaspi_proc_local_rank(local))
    call check(local == me)
    call ok(gaspi_proc_local_num(local))
    call check(local == 3)
    call ok(gaspi_connect(next, GASPI_BLOCK))
    call ok(gaspi_disconnect(next, GASPI_BLOCK))
    call ok(gaspi_proc_ping(next, GASPI_BLOCK))
    call check(gaspi_proc_ping(-1_gaspi_rank_t, GASPI_BLOCK) == GASPI_ERR_INV_RANK)
  end subroutine

  subroutine groups()
    integer(gaspi_group_t) :: group
    integer(gaspi_rank_t), target :: members(3)
    call begin('groups')
    call ok(gaspi_group_create(group))
    call check(group == 1)
    call gives_number(gaspi_group_num(number), 2)
    call ok(gaspi_group_add(group, next))
    call ok(gaspi_group_add(group, me))
    call gives_number(gaspi_group_size(group, number), 2)
    call ok(gaspi_group_add(rank=previous, group=group))
    call ok(gaspi_group_ranks(group, c_loc(members)))
    call check(all(members == [0, 1, 2]))
    call ok(gaspi_group_commit(group, GASPI_BLOCK))
    call ok(gaspi_barrier(group, GASPI_BLOCK))
    call ok(gaspi_group_delete(group))
    call gives_number(gaspi_group_num(number), 1)
  end subroutine

  subroutine segments()
    integer(gaspi_segment_id_t), target :: ids(3)
    type(c_ptr) :: address
    call begin('segments')
    call ok(gaspi_segment_create(low, 16 * word, GASPI_GROUP_ALL, GASPI_BLOCK, zeroed))
    call ok(gaspi_segment_ptr(low, address))
    call c_f_pointer(address, low_words, [16])
    low_words(0:) => low_words
    call check(all(low_words == 0))
    high_words = 0
    call ok(gaspi_segment_use(high, c_loc(high_words), 16 * word, GASPI_GROUP_ALL, GASPI_BLOCK, 0))
    call ok(gaspi_segment_ptr(high, address))
    call check(c_associated(address, c_loc(high_words)))

    call ok(gaspi_segment_avail_local(ids(1)))
    call check(ids(1) == spare)
    call ok(gaspi_segment_alloc(spare, (me + 1) * word, int(GASPI_ALLOC_DEFAULT, gaspi_alloc_t)))
    call ok(gaspi_segment_register(spare, next, GASPI_BLOCK))
    call meet()
    call gives_bytes(gaspi_segment_size(spare, previous, bytes), (previous + 1) * 8)
    call gives_number(gaspi_segment_num(number), 3)
    call ok(gaspi_segment_list(3, c_loc(ids)))
    call check(all(ids == [low, spare, high]))
    call meet()
    call ok(gaspi_segment_delete(spare))
    call ok(gaspi_segment_bind(spare, c_loc(high_words(4)), 5 * word, 0))
    call gives_bytes(gaspi_segment_size(spare, me, bytes), 40)
    call ok(gaspi_segment_ptr(spare, address))
    call check(c_associated(address, c_loc(high_words(4))))
  end subroutine

  ! Word i of a rank's low segment is 100 * rank + i. All transfers go from there to a high one.
  subroutine transfers()
    integer :: i
    call begin('transfers')
    low_words = [(100 * me + i, i = 0, 15)]
    call meet()
    call ok(gaspi_write(low, 5 * word, next, high, 0 * word, word, queue, GASPI_BLOCK))
    call check(last_noted() == -1)
    call ok(gaspi_write(low, 6 * word, next, high, 1 * word, word, queue, huge(0_c_int)))
    call check(last_noted() == huge(0_c_int))
    call ok(gaspi_notify(high, next, 3, 33, queue, GASPI_BLOCK))
    call take(high, 3, 33)
    call check(all(high_words(0:1) == 100 * previous + [5, 6]))

    call ok(gaspi_write_notify(segment_id_local=low, offset_local=7 * word, rank=next, &
                               segment_id_remote=high, offset_remote=2 * word, size=word, &
                               notification_id=6, notification_value=66, queue=queue, &
                               timeout_ms=GASPI_BLOCK))
    call take(high, 6, 66)
    call check(high_words(2) == 100 * previous + 7)

    call ok(gaspi_read(high, 3 * word, next, low, 8 * word, word, queue, GASPI_BLOCK))
    call ok(gaspi_wait(queue, GASPI_BLOCK))
    call check(high_words(3) == 100 * next + 8)
    call ok(gaspi_read_notify(high, 4 * word, next, low, 9 * word, word, 9, queue, GASPI_BLOCK))
    call take(high, 9, 1)
    call check(high_words(4) == 100 * next + 9)
    call ok(gaspi_wait(queue, GASPI_BLOCK))

    call check(gaspi_notify_waitsome(high, 20, 5, number, GASPI_TEST) == GASPI_TIMEOUT)
    call check(gaspi_notify_waitsome(high, 20, 5, number, 2) == GASPI_TIMEOUT)
  end subroutine

  subroutine lists()
    integer(gaspi_segment_id_t), target :: lows(2), highs(2)
    integer(gaspi_offset_t), target :: from(2), to(2)
    integer(gaspi_size_t), target :: sizes(2)
    call begin('lists')
    lows = low
    highs = high
    from = [11, 2] * word
    sizes = word

    to = [5, 6] * word
    call ok(gaspi_write_list(2, c_loc(lows), c_loc(from), next, c_loc(highs), c_loc(to), &
                             c_loc(sizes), queue, GASPI_BLOCK))
    to = [7, 8] * word
    call ok(gaspi_write_list_notify(2, c_loc(lows), c_loc(from), next, c_loc(highs), c_loc(to), &
                                    c_loc(sizes), high, 12, 77, queue, GASPI_BLOCK))
    call take(high, 12, 77)
    call check(all(high_words(5:8) == 100 * previous + [11, 2, 11, 2]))
    call ok(gaspi_wait(queue, GASPI_BLOCK))

    to = [9, 10] * word
    call ok(gaspi_read_list(2, c_loc(highs), c_loc(to), next, c_loc(lows), c_loc(from), &
                            c_loc(sizes), queue, GASPI_BLOCK))
    to = [11, 12] * word
    call ok(gaspi_read_list_notify(2, c_loc(highs), c_loc(to), next, c_loc(lows), c_loc(from), &
                                   c_loc(sizes), high, 15, queue, GASPI_BLOCK))
    call take(high, 15, 1)
    call ok(gaspi_wait(queue, GASPI_BLOCK))
    call check(all(high_words(9:12) == 100 * next + [11, 2, 11, 2]))
  end subroutine

  subroutine queues()
    integer(gaspi_queue_id_t) :: added
    integer :: i
    call begin('queues')
    call ok(gaspi_queue_create(added, GASPI_BLOCK))
    call check(added == 3)
    call gives_number(gaspi_queue_num(number), 4)
    do i = 1, 8
      call ok(gaspi_notify(low, me, 40, i, added, GASPI_BLOCK))
    end do
    call check(gaspi_notify(low, me, 40, 9, added, GASPI_TEST) == GASPI_QUEUE_FULL)
    call gives_number(gaspi_queue_size(added, number), 8)
    call ok(gaspi_queue_purge(added, GASPI_BLOCK))
    call gives_number(gaspi_queue_size(added, number), 0)
    call ok(gaspi_queue_delete(added))
    call gives_number(gaspi_queue_num(number), 3)
  end subroutine

  subroutine atomics()
    integer(gaspi_atomic_value_t), parameter :: large = 2_c_long**40
    integer(gaspi_atomic_value_t) :: old
    call begin('atomics')
    call ok(gaspi_atomic_fetch_add(high, 13 * word, next, large, old, GASPI_BLOCK))
    call check(old == 0)
    call ok(gaspi_atomic_compare_swap(high, 13 * word, next, large, -large - me, old, GASPI_BLOCK))
    call check(old == large)
    call meet()
    call check(high_words(13) == -large - previous)
  end subroutine

  subroutine passive_messages()
    integer(gaspi_rank_t) :: sender
    call begin('passive_messages')
    if (me == 1) call ok(gaspi_passive_send(low, 3 * word, next, word, GASPI_BLOCK))
    if (me == 2) then
      call ok(gaspi_passive_receive(high, 14 * word, sender, word, GASPI_BLOCK))
      call check(sender == 1 .and. high_words(14) == 103)
    end if
    call check(gaspi_passive_receive(high, 14 * word, sender, word, 1) == GASPI_TIMEOUT)
    call ok(gaspi_passive_queue_purge(GASPI_BLOCK))
  end subroutine

  subroutine collectives()
    real(c_double), target :: values(2), largest(2)
    integer(c_long), target :: factors(2), products(2), state(3), noted(3)
    call begin('collectives')
    call meet()
    call check(last_noted() == -1)
    call ok(gaspi_barrier(GASPI_GROUP_ALL, huge(0_c_int)))
    call check(last_noted() == huge(0_c_int))

    values = [me + 5, -me - 1]
    call ok(gaspi_allreduce(c_loc(values), c_loc(largest), 2, GASPI_OP_MAX, GASPI_TYPE_DOUBLE, &
                            GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(nint(largest) == [7, -1]))

    factors = [me + 2, me + 5]
    state = 0
    call ok(gaspi_allreduce_user(c_loc(factors), c_loc(products), 2, word, c_funloc(multiply), &
                                 c_loc(state), GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(products == [24, 210]))
    ! Not every rank need have run the operator.
    state = abs(state)
    call ok(gaspi_allreduce(c_loc(state), c_loc(noted), 3, GASPI_OP_MAX, GASPI_TYPE_LONG, &
                            GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(noted == [2, 8, abs(GASPI_BLOCK)]))
  end subroutine

  ! The script looks at what is printed.
  subroutine extensions()
    integer(c_signed_char) :: node
    call begin('extensions')
    call ok(gaspi_numa_socket(node))
    call check(node == me)
    call check(gaspi_set_socket_affinity(-56_c_signed_char) == GASPI_ERROR)
    call check(last_noted() == 200)
    if (me /= 1) return
    call gaspi_printf('100%s plain text' // c_new_line // c_null_char)
    call gaspi_printf_to(next, 'for the next %d' // c_new_line // c_null_char)
    call gaspi_print_affinity_mask()
  end subroutine

  ! Rank 0 kills rank 2, once both others have said that they need it no more.
  subroutine finish()
    integer(gaspi_int), target :: states(3)
    call begin('finish')
    if (me == 0) then
      call take(low, 10, 1)
      call take(low, 20, 1)
      call ok(gaspi_proc_kill(previous, GASPI_BLOCK))
      call check(gaspi_proc_ping(previous, GASPI_BLOCK) == GASPI_ERROR)
      states = -1
      call ok(gaspi_state_vec_get(c_loc(states)))
      call check(all(states == [GASPI_STATE_HEALTHY, GASPI_STATE_HEALTHY, GASPI_STATE_CORRUPT]))
    else
      call ok(gaspi_notify(low, 0_gaspi_rank_t, 10 * me, 1, queue, GASPI_BLOCK))
      call ok(gaspi_wait(queue, GASPI_BLOCK))
      if (me == 2) call take(low, 30, 1) ! which nobody sends
    end if
    call ok(gaspi_proc_term(GASPI_BLOCK))
    call gives_number(gaspi_initialized(number), 0)
    print '("rank ", i0, " has passed")', me
  end subroutine
end program calls
