! Calls every procedure of the module GASPIX on three ranks, and checks the results. With an argument,
! rank 1 aborts the job.
program extensions
  use, intrinsic :: ISO_C_BINDING
  use, intrinsic :: ISO_FORTRAN_ENV, only: error_unit
  use GASPI_C_BINDING ! the modules go together
  use GASPI_Ext
  use GASPIX
  implicit none

  interface
    logical(c_bool) function is_numbered_collective(collective, size) bind(C)
      import
      type(gaspix_collective_t), intent(in) :: collective
      integer(c_size_t), value :: size
    end function
    logical(c_bool) function is_numbered_request(request, size) bind(C)
      import
      type(gaspix_request_t), intent(in) :: request
      integer(c_size_t), value :: size
    end function
    integer(c_size_t) function lock_size() bind(C)
      import
    end function
  end interface

  integer(gaspi_segment_id_t), parameter :: segment = -56 ! 200 in C
  integer(gaspi_queue_id_t), parameter :: queue = 1
  integer(gaspi_size_t), parameter :: word = 8

  integer(gaspi_rank_t) :: me, next, previous
  integer(c_long), pointer :: words(:)
  type(c_ptr) :: memory
  character(len=40) :: topic
  integer :: checks

  call begin('start')
  call ok(gaspi_proc_init(GASPI_BLOCK))
  call ok(gaspi_proc_rank(me))
  if (command_argument_count() > 0 .and. me == 1) call gaspix_abort(7)
  next = int(mod(me + 1, 3), gaspi_rank_t)
  previous = int(mod(me + 2, 3), gaspi_rank_t)
  call ok(gaspi_segment_create(segment, 32 * word, GASPI_GROUP_ALL, GASPI_BLOCK, &
                               int(GASPI_MEM_INITIALIZED, gaspi_alloc_t)))
  call ok(gaspi_segment_ptr(segment, memory))
  call c_f_pointer(memory, words, [32])
  words(1) = 100 + me
  call collective_layout()
  call request_layout()
  call tagged_operations()
  call events()
  call shapes()
  call accumulates()
  call locks()
  call messages()
  call blocks()
  call descriptions()
  call plans()
  call file_segments()
  call checkpoints()
  call shrinking()
  call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
  call ok(gaspi_proc_term(GASPI_BLOCK))
  print '("rank ", i0, " has passed")', me

contains

  include 'checks.inc'

  subroutine ok(status)
    integer(gaspi_return_t), intent(in) :: status
    call check(status == GASPI_SUCCESS)
  end subroutine

  type(c_ptr) function address(number)
    integer, intent(in) :: number
    address = transfer(int(number, c_intptr_t), address)
  end function

  subroutine collective_layout()
    type(gaspix_collective_t) :: c
    call begin('collective_layout')
    call check(c%pattern == 0 .and. c%group == 0 .and. c%size == 0 .and. all(c%reserved == 0))
    call check(.not. c_associated(c%send) .and. .not. c_associated(c%receive_offsets))
    c = gaspix_collective_t(pattern=1, group=2, root=3, send=address(4), receive=address(5), &
                            size=6, send_sizes=address(7), receive_sizes=address(8), &
                            send_offsets=address(9), receive_offsets=address(10), operation=11, &
                            type=12, reserved=[13, 14, 15, 16])
    call check(logical(is_numbered_collective(c, c_sizeof(c))))
  end subroutine

  type(gaspix_place_t) function numbered_place(first)
    integer, intent(in) :: first
    numbered_place = gaspix_place_t(segment=int(first, gaspi_segment_id_t), offset=first + 1, &
                                    stride=first + [2, 3], at=address(first + 4))
  end function

  subroutine request_layout()
    type(gaspix_request_t) :: r
    call begin('request_layout')
    call check(r%action == 0 .and. r%inbox == 0 .and. all(r%repeat == 0) .and. all(r%reserved == 0))
    call check(all(r%remote%stride == 0) .and. r%arrived%value == 0 .and. r%done%value == 0)
    call check(.not. c_associated(r%data) .and. .not. c_associated(r%result%at))
    r = gaspix_request_t(action=1, rank=2, local=numbered_place(3), remote=numbered_place(8), &
                         data=address(13), size=14, repeat=[15, 16], operation=17, type=18, &
                         result=numbered_place(19), inbox=24, &
                         arrived=gaspix_count_t(segment=25, id=26, value=27), &
                         done=gaspix_count_t(segment=28, id=29, value=30), tag=31, &
                         reserved=[32, 33, 34, 35])
    call check(logical(is_numbered_request(r, c_sizeof(r))))
    call check(lock_size() == GASPIX_LOCK_SIZE)
  end subroutine

  subroutine expect_tag(tag)
    integer(gaspi_tag_t), intent(in) :: tag
    integer(gaspi_tag_t), target :: tags(2)
    type(gaspi_status_t), target :: statuses(2)
    integer(gaspi_number_t) :: count
    statuses%error = GASPI_ERROR
    call ok(gaspi_request_wait(queue, 2, count, c_loc(tags), c_loc(statuses), GASPI_BLOCK))
    call check(count == 1 .and. tags(1) == tag .and. statuses(1)%error == GASPI_SUCCESS)
  end subroutine

  subroutine tagged_operations()
    integer(gaspi_tag_t), parameter :: wide_tag = 2_gaspi_tag_t**40
    integer(gaspi_segment_id_t), target :: segments(2)
    integer(gaspi_offset_t), target :: to(2), from(2)
    integer(gaspi_size_t), target :: sizes(2)
    integer(gaspi_number_t) :: requests
    call begin('tagged_operations')
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
    call ok(gaspi_operation_get_num_requests(GASPI_OP_READ_LIST, 2, requests))
    call check(requests == 1)
    call ok(gaspi_operation_submit(GASPI_OP_READ, wide_tag, segment, word, next, segment, &
                                   0 * word, word, 0, 0, queue, GASPI_BLOCK))
    call expect_tag(wide_tag)
    segments = segment
    to = [2, 3] * word
    from = 0
    sizes = word
    call ok(gaspi_operation_list_submit(GASPI_OP_READ_LIST, wide_tag + 1, 2, c_loc(segments), &
                                        c_loc(to), previous, c_loc(segments), c_loc(from), &
                                        c_loc(sizes), segment, 0, 0, queue, GASPI_BLOCK))
    call expect_tag(wide_tag + 1)
    call check(all(words(2:4) == 100 + [next, previous, previous]))
  end subroutine

  subroutine expect_event(eq, tag, status)
    integer(gaspix_eq_t), intent(in) :: eq
    integer, intent(in) :: tag, status
    type(gaspix_event_t), target :: got(2)
    integer(gaspi_number_t) :: count
    call ok(gaspix_eq_wait(eq, 2, c_loc(got), count, GASPI_BLOCK))
    call check(count == 1 .and. got(1)%tag == tag .and. got(1)%status == status)
  end subroutine

  subroutine events()
    integer(gaspix_eq_t) :: eq
    integer(gaspi_int) :: descriptor
    integer(gaspi_notification_t), target, volatile :: values(1)
    integer(gaspi_notification_t), pointer :: slots(:)
    integer(gaspi_notification_id_t) :: id
    call begin('events')
    call ok(gaspix_eq_create(eq))
    descriptor = -1
    call ok(gaspix_eq_arm(eq, descriptor))
    call check(descriptor >= 0)
    call ok(gaspix_eq_post(eq, 1_gaspi_tag_t))
    call expect_event(eq, 1, GASPI_SUCCESS)

    call ok(gaspix_queue_bind(queue, eq))
    call ok(gaspi_operation_submit(GASPI_OP_NOTIFY, 2_gaspi_tag_t, segment, word, next, segment, &
                                   word, 0 * word, 4, 10 + me, queue, GASPI_BLOCK))
    call expect_event(eq, 2, GASPI_SUCCESS)
    call ok(gaspix_queue_bind(queue, GASPIX_EQ_NONE))

    call ok(gaspi_notify_waitsome(segment, 4, 1, id, GASPI_BLOCK))
    call ok(gaspix_notification_ptr(segment, memory))
    call c_f_pointer(memory, slots, [5])
    call check(slots(5) == 10 + previous)
    call ok(gaspix_notify_watch(segment, 4, 1, c_loc(values), previous, eq, 3_gaspi_tag_t))
    call expect_event(eq, 3, GASPI_SUCCESS)
    call check(values(1) == 10 + previous)

    call ok(gaspix_notify_watch(segment, 5, 1, c_null_ptr, GASPIX_ANY_RANK, eq, 4_gaspi_tag_t))
    call ok(gaspix_eq_cancel(eq, 4_gaspi_tag_t))
    call expect_event(eq, 4, GASPI_ERROR)
    call ok(gaspix_eq_delete(eq))
  end subroutine

  ! The place of words(index).
  type(gaspix_place_t) function place(index)
    integer, intent(in) :: index
    place = gaspix_place_t(segment=segment, offset=(index - 1) * word)
  end function

  subroutine shapes()
    integer(c_long), target :: sent(3)
    integer(gaspi_offset_t), target :: reversed(3)
    integer(c_long), pointer :: theirs(:)
    type(gaspix_request_t) :: r
    call begin('shapes')
    call check(gaspix_post(r, queue, GASPI_BLOCK) == GASPI_ERROR)
    sent = 10 * me + [1, 2, 3]
    r = gaspix_request_t(action=GASPIX_WRITE, rank=next, data=c_loc(sent), remote=place(9), &
                         size=word, repeat=[3, 1], arrived=gaspix_count_t(segment, 6, 2))
    r%remote%stride(1) = 2 * word
    call ok(gaspix_post(r, queue, GASPI_BLOCK))
    call ok(gaspix_notify_take(segment, 6, 1, GASPI_BLOCK))
    call check(all(words(9:13:2) == 10 * previous + [1, 2, 3]) .and. all(words(10:12:2) == 0))
    call check(gaspix_notify_take(segment, 6, 2, GASPI_TEST) == GASPI_TIMEOUT)
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))

    reversed = [4, 2, 0] * word
    r = gaspix_request_t(action=GASPIX_READ, rank=next, local=place(14), remote=place(9), &
                         size=word, repeat=[3, 1], done=gaspix_count_t(segment, 7, 1))
    r%remote%at = c_loc(reversed)
    call ok(gaspix_post(request=r, queue=queue, timeout=GASPI_BLOCK))
    call ok(gaspix_notify_take(segment=segment, id=7, count=1, timeout=GASPI_BLOCK))
    call check(all(words(14:16) == sent(3:1:-1)))
    call ok(gaspi_wait(queue, GASPI_BLOCK))

    call ok(gaspix_segment_ptr(segment, me, memory))
    call c_f_pointer(memory, theirs, [1])
    call check(theirs(1) == 100 + me)
    call ok(gaspix_segment_ptr(segment, next, memory))
    if (.not. c_associated(memory)) return
    call c_f_pointer(memory, theirs, [1])
    call check(theirs(1) == 100 + next)
  end subroutine

  subroutine accumulates()
    integer(c_long), target :: operand, expected, old
    call begin('accumulates')
    operand = 2_c_long**(40 + me)
    call ok(gaspix_post(gaspix_request_t(action=GASPIX_ACCUMULATE, rank=2, data=c_loc(operand), &
        remote=place(17), size=word, operation=GASPIX_OP_SUM, type=GASPI_TYPE_LONG), &
        queue, GASPI_BLOCK))
    call ok(gaspi_wait(queue, GASPI_BLOCK))
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
    call ok(gaspix_atomic(segment, 16 * word, 2_gaspi_rank_t, GASPIX_OP_FETCH, GASPI_TYPE_LONG, &
                          c_null_ptr, c_null_ptr, c_loc(old), GASPI_BLOCK))
    call check(old == 7 * 2_c_long**40)

    expected = 0
    call ok(gaspix_atomic(segment, 17 * word, next, GASPIX_OP_COMPARE_SWAP, GASPI_TYPE_LONG, &
                          c_loc(operand), c_loc(expected), c_loc(old), GASPI_BLOCK))
    call check(old == 0)
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(words(18) == 2_c_long**(40 + previous))
  end subroutine

  subroutine messages()
    interface
      subroutine keep_message(sender, data, size, state) bind(C)
        import
        integer(gaspi_rank_t), value :: sender
        type(c_ptr), value :: data, state
        integer(gaspi_size_t), value :: size
      end subroutine
    end interface
    integer(c_long), target, volatile :: kept(3)
    type(gaspix_request_t) :: send
    call begin('messages')
    call check(gaspix_inbox_serve(64, c_funloc(keep_message), c_loc(kept)) == GASPI_ERR_INV_NUM)
    call ok(gaspix_inbox_serve(63, c_funloc(keep_message), c_loc(kept)))
    words(32) = 500 + me
    send = gaspix_request_t(action=GASPIX_SEND, rank=next, inbox=63, size=word, &
                            local=gaspix_place_t(segment, 31 * word), &
                            arrived=gaspix_count_t(segment, 40, 1))
    call ok(gaspix_post(send, queue, GASPI_BLOCK))
    call ok(gaspix_notify_take(segment, 40, 1, GASPI_BLOCK))
    call check(all(kept == [int(previous, c_long), word, 500_c_long + previous]))
    call ok(gaspix_inbox_serve(63, c_null_funptr, c_null_ptr))
    call ok(gaspi_wait(queue, GASPI_BLOCK))
  end subroutine

  subroutine locks()
    integer(gaspi_offset_t), parameter :: lock = 3 * GASPIX_LOCK_SIZE
    integer(gaspi_rank_t), parameter :: owner = 1
    call begin('locks')
    call check(gaspix_unlock(segment, lock, owner, GASPI_BLOCK) == GASPI_ERROR)
    call ok(gaspix_lock(segment, lock, owner, GASPIX_SHARED, GASPI_BLOCK))
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK)) ! all hold it at once
    call ok(gaspix_unlock(segment, lock, owner, GASPI_BLOCK))

    call ok(gaspix_lock(segment, lock, owner, GASPIX_EXCLUSIVE, GASPI_BLOCK))
    call ok(gaspi_read(segment, 19 * word, owner, segment, 18 * word, word, queue, GASPI_BLOCK))
    call ok(gaspi_wait(queue, GASPI_BLOCK))
    words(20) = words(20) + 1
    call ok(gaspi_write(segment, 19 * word, owner, segment, 18 * word, word, queue, GASPI_BLOCK))
    call ok(gaspix_unlock(segment, lock, owner, GASPI_BLOCK))
    call ok(gaspi_wait(queue, GASPI_BLOCK))
    call ok(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK))
    if (me == owner) call check(words(19) == 3)
  end subroutine

  subroutine blocks()
    integer(c_long), target :: sent(3), got(3)
    integer(gaspi_size_t), target :: sizes(3)
    integer(gaspi_offset_t), target :: reversed(3)
    call begin('blocks')
    sent = 10 * me + [0, 1, 2]
    sizes = word
    reversed = [2, 1, 0] * word
    got = sent
    call ok(gaspix_broadcast(c_loc(got), 3 * word, 2_gaspi_rank_t, GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(got == [20, 21, 22]))
    call ok(gaspix_allgather(c_loc(sent), c_loc(got), word, GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(got == [0, 10, 20]))
    call ok(gaspix_allgatherv(c_loc(sent), c_loc(got), c_loc(sizes), c_loc(reversed), &
                              GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(got == [20, 10, 0]))
    call ok(gaspix_alltoall(c_loc(sent), c_loc(got), word, GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(got == me + [0, 10, 20]))
    call ok(gaspix_alltoallv(c_loc(sent), c_loc(sizes), c_null_ptr, c_loc(got), c_loc(sizes), &
                             c_loc(reversed), GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(got == me + [20, 10, 0]))
  end subroutine

  subroutine descriptions()
    type, bind(C) :: located
      real(c_float) :: value
      integer(c_long) :: index
    end type
    type(located), target :: own, least
    integer(c_long), target :: cells, first_cell
    type(gaspix_collective_t) :: c
    call begin('descriptions')
    call check(gaspix_collective(c, GASPI_BLOCK) == GASPI_ERROR)
    c%pattern = GASPIX_COLL_BARRIER
    call ok(gaspix_collective(c, GASPI_BLOCK))

    cells = me + 5
    first_cell = 0
    call ok(gaspix_collective(gaspix_collective_t(pattern=GASPIX_COLL_EXCLUSIVE_SCAN, &
        send=c_loc(cells), receive=c_loc(first_cell), size=c_sizeof(cells), &
        operation=GASPIX_OP_SUM, type=GASPI_TYPE_LONG), GASPI_BLOCK))
    call check(first_cell == 5 * me + me / 2)

    own = located(merge(2.0, -1.0, me == 0), 9 - me)
    least = own
    c = gaspix_collective_t(pattern=GASPIX_COLL_REDUCE, root=1, send=c_loc(own), &
                            receive=c_loc(least), size=c_sizeof(own), &
                            operation=GASPIX_OP_MINLOC, type=GASPI_TYPE_FLOAT)
    call ok(gaspix_collective(collective=c, timeout=GASPI_BLOCK))
    if (me == 1) call check(least%value < 0 .and. least%index == 7)
  end subroutine

  subroutine plans()
    integer(c_long), target, asynchronous :: share
    type(gaspix_collective_t), target :: total
    type(gaspix_request_t), target :: onward
    type(gaspix_step_t) :: steps(3)
    integer(gaspix_plan_t) :: plan
    integer :: run
    call begin('plans')
    total = gaspix_collective_t(pattern=GASPIX_COLL_ALLREDUCE, send=c_loc(share), &
                                receive=c_loc(words(21)), size=word, operation=GASPIX_OP_SUM, &
                                type=GASPI_TYPE_LONG)
    onward = gaspix_request_t(action=GASPIX_WRITE, rank=next, local=place(21), remote=place(22), &
                              size=word, arrived=gaspix_count_t(segment, 9, 1))
    steps(1) = gaspix_step_t(collective=c_loc(total), done=gaspix_count_t(segment, 8, 1))
    steps(2) = gaspix_step_t(after=gaspix_count_t(segment, 8, 1), request=c_loc(onward))
    steps(3) = gaspix_step_t(after=gaspix_count_t(segment, 9, 1))
    call ok(gaspix_plan_create(steps, 3, plan, GASPI_BLOCK))
    do run = 1, 2
      share = run + me
      call ok(gaspix_plan_start(plan, GASPIX_EQ_NONE, GASPI_TAG_NULL))
      call ok(gaspix_plan_wait(plan, GASPI_BLOCK))
      call check(all(words(21:22) == 3 * run + 3))
    end do
    call ok(gaspix_plan_delete(plan))
    call check(gaspix_plan_wait(plan, GASPI_TEST) == GASPI_ERROR)
  end subroutine

  subroutine file_segments()
    integer(gaspi_segment_id_t), parameter :: filed = -55
    integer(c_long), pointer :: kept
    integer(c_long) :: stored
    type(c_ptr) :: start
    character(len=40) :: path
    integer :: file
    interface
      integer(c_int) function process_id() bind(C, name='getpid')
        import
      end function
    end interface
    call begin('file segments')
    write (path, '("/tmp/gaspi-fortran.", i0)') process_id()
    call ok(gaspix_segment_open(filed, trim(path) // c_null_char, word))
    call ok(gaspi_segment_ptr(filed, start))
    call c_f_pointer(start, kept)
    kept = 70 + me
    call ok(gaspix_segment_sync(filed, me, GASPI_BLOCK))
    open (newunit=file, file=path, access='stream', status='old')
    read (file) stored
    close (file, status='delete')
    call check(stored == 70 + me)
    call ok(gaspi_segment_delete(filed))
  end subroutine

  subroutine checkpoints()
    integer(c_long), target :: saved(2), loaded(3)
    integer(gaspi_size_t) :: bytes
    integer(gaspi_long) :: version
    integer(gaspi_number_t) :: members
    call begin('checkpoints')
    saved = [10_c_long + me, 20_c_long + me]
    call ok(gaspix_checkpoint_save('state' // c_null_char, c_loc(saved), 16_gaspi_size_t, &
                                   7_gaspi_long, GASPI_GROUP_ALL, GASPI_BLOCK))
    loaded = 0
    bytes = 24
    call ok(gaspix_checkpoint_load('state' // c_null_char, 2_gaspi_rank_t, c_loc(loaded), bytes, &
                                   version, members, GASPI_GROUP_ALL, GASPI_BLOCK))
    call check(all(loaded == [12, 22, 0]) .and. bytes == 16 .and. version == 7 .and. members == 3)
  end subroutine

  subroutine shrinking()
    integer(gaspi_group_t) :: group, survivors
    integer(gaspi_rank_t) :: rank
    integer(gaspi_long) :: flags
    integer(gaspi_number_t) :: count
    call begin('shrinking')
    call ok(gaspi_group_create(group))
    do rank = 0, 2
      call ok(gaspi_group_add(group, rank))
    end do
    call ok(gaspi_group_commit(group, GASPI_BLOCK))
    flags = ibclr(-1_gaspi_long, 40 + me)
    call ok(gaspix_group_shrink(group, survivors, flags, GASPI_BLOCK))
    call ok(gaspi_group_size(survivors, count))
    call check(survivors /= group .and. count == 3 .and. not(flags) == 7 * 2_gaspi_long**40)
  end subroutine
end program extensions

subroutine keep_message(sender, data, size, state) bind(C)
  use GASPIX
  implicit none
  integer(gaspi_rank_t), value :: sender
  type(c_ptr), value :: data, state
  integer(gaspi_size_t), value :: size
  integer(c_long), pointer :: message, kept(:)
  call c_f_pointer(data, message)
  call c_f_pointer(state, kept, [3])
  kept = [int(sender, c_long), int(size, c_long), message]
end subroutine
