/* What is special about GPU memory. Without GASPI_TEST_GPU the same calls run on host memory. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPI_Lowlevel.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/controls.h"
#include "tests/suite/gpu_memory.h"
#include "tests/suite/requests.h"

enum { ON_GPU, ON_HOST, PLACES, RANKS = 4 };

static void new_pair_of_segments(size_t size)
{
    new_gpu_segment(ON_GPU, size, ALL, false);
    new_gpu_segment(ON_HOST, size, ALL, true);
}

/* More bytes than a pipeline's window holds. */
static void large_transfers_in_each_direction(void)
{
    const size_t size = 2 * MIB + 70001;
    new_pair_of_segments(3 * size);
    for (unsigned way = 0; way < 8; way++) {
        gaspi_segment_id_t here = way % 2, there = way / 2 % 2;
        gaspi_rank_t to = way < 4 ? partner : me;
        fill(base_of(here), size, mix(way, me));
        SYNC();
        OK(gaspi_write_notify(here, 0, to, there, size, size, 0, 1, 0, BLOCK));
        TAKE(there, 0);
        VERIFY(base_of(there) + size, size, mix(way, to));
        SYNC();
        OK(gaspi_read_notify(here, 2 * size, to, there, size, size, 1, 0, BLOCK));
        TAKE(here, 1);
        VERIFY(base_of(here) + 2 * size, size, mix(way, me));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
}

/* The writes from host memory could take a faster path than those before them. */
static void host_requests_stay_behind_gpu_requests(void)
{
    enum { SIZE = 200 << 10 };
    new_pair_of_segments(2 * (size_t)SIZE);
    set_bytes(base_of(ON_GPU), 1, SIZE);
    set_bytes(base_of(ON_HOST), 2, SIZE);
    for (unsigned round = 0; round < 8; round++) {
        gaspi_segment_id_t first = round % 2, target = round / 2 % 2;
        gaspi_rank_t rank = round < 4 ? next : me;
        OK(gaspi_write(first, 0, rank, target, SIZE, SIZE, 0, BLOCK));
        OK(gaspi_write(!first, 0, rank, target, 2 * SIZE - 8, 8, 0, BLOCK));
        OK(gaspi_notify(ON_HOST, rank, 0, 1, 0, BLOCK));
        TAKE(ON_HOST, 0);
        VERIFY_ALL_ARE(base_of(target) + SIZE, SIZE - 8, (uint8_t)(1 + first));
        VERIFY_ALL_ARE(base_of(target) + 2 * (size_t)SIZE - 8, 8, (uint8_t)(2 - first));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
}

static void requests_advance_while_both_ranks_compute(void)
{
    const size_t size = MIB + 1;
    new_pair_of_segments(2 * size);
    fill(base_of(ON_GPU), size, me);
    OK(gaspi_write_notify(ON_GPU, 0, next, ON_GPU, size, size, 0, 1, 0, BLOCK));
    for (reach(HERE); !peek(ON_GPU, 0);)
        relax();
    VERIFY(base_of(ON_GPU) + size, size, previous);
}

static void tags_and_flushes_cover_the_data(void)
{
    enum { SIZE = 100 << 10 };
    new_pair_of_segments(3 * (size_t)SIZE);
    fill(base_of(ON_GPU), SIZE, me);
    OK(gaspi_write(ON_GPU, 0, next, ON_GPU, SIZE, SIZE, 0, BLOCK));
    REQUEST(0, .action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK, .tag = 7);
    OK(await_tag(0, 7));
    SYNC();
    VERIFY(base_of(ON_GPU) + SIZE, SIZE, previous);
    OK(gaspi_operation_submit(GASPI_OP_READ, 8, ON_GPU, 2 * (size_t)SIZE, next, ON_GPU, SIZE, SIZE,
                              0, 0, 1, BLOCK));
    OK(await_tag(1, 8));
    VERIFY(base_of(ON_GPU) + 2 * (size_t)SIZE, SIZE, me);
}

static void a_plan_moves_a_column(void)
{
    enum { ROWS = 300, WIDTH = 8, PITCH = 40, SIZE = ROWS * PITCH };
    new_pair_of_segments(2 * (size_t)SIZE);
    gaspix_request_t request = {.action = GASPIX_WRITE,
                                .rank = next,
                                .local = {.segment = ON_GPU, .stride = {PITCH}},
                                .remote = {.segment = ON_GPU, .offset = SIZE, .stride = {PITCH}},
                                .size = WIDTH,
                                .repeat = {ROWS},
                                .arrived = {ON_HOST, 0, 1}};
    gaspix_step_t steps[] = {{.request = &request}, {.after = {ON_HOST, 0, 1}}};
    gaspix_plan_t plan;
    OK(gaspix_plan_create(steps, COUNT(steps), &plan, BLOCK));
    for (unsigned run = 0; run < 3; run++) {
        static uint8_t source[SIZE], expected[SIZE];
        fill(base_of(ON_GPU), SIZE, mix(run, me));
        OK(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
        OK(gaspix_plan_wait(plan, BLOCK));
        fill(source, SIZE, mix(run, previous));
        for (size_t at = 0; at < SIZE; at += PITCH)
            memcpy(expected + at, source + at, WIDTH);
        EXPECT(are_same_bytes(base_of(ON_GPU) + SIZE, expected, SIZE));
        SYNC();
    }
    OK(gaspix_plan_delete(plan));
}

static void passive_messages_in_each_direction(void)
{
    enum { SIZE = 40000 };
    new_pair_of_segments(SIZE);
    for (unsigned way = 0; way < 4; way++) {
        gaspi_rank_t sender;
        if (me % 2) {
            fill(base_of(way % 2), SIZE, way);
            OK(gaspi_passive_send(way % 2, 0, partner, SIZE, BLOCK));
        } else {
            OK(gaspi_passive_receive(way >= 2, 0, &sender, SIZE, BLOCK));
            VERIFY(base_of(way >= 2), SIZE, way);
        }
    }
}

static void atomics_exclude_each_other(void)
{
    enum { TURNS = 20 };
    new_pair_of_segments(64);
    gaspi_atomic_value_t old, sum = 0, total;
    for (unsigned turn = 0; turn < TURNS; turn++, sum += old)
        OK(gaspi_atomic_fetch_add(ON_GPU, 8, 0, 1, &old, BLOCK));
    OK(gaspi_allreduce(&sum, &total, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, ALL, BLOCK));
    EQUAL(total, RANKS * TURNS * (RANKS * TURNS - 1) / 2);
    OK(gaspi_atomic_compare_swap(ON_GPU, 16, next, 1, 9, &old, BLOCK));
    OK(gaspi_atomic_compare_swap(ON_GPU, 16, next, 0, 5, &old, BLOCK));
    EQUAL(old, 0);
    SYNC();
    EXPECT(are_same_bytes(base_of(ON_GPU) + 16, &(uint64_t){5}, 8));
}

static gaspi_return_t add_vectors(gaspi_pointer_t one, gaspi_pointer_t other, gaspi_pointer_t sum,
                                  gaspi_reduce_state_t state, gaspi_number_t count,
                                  gaspi_size_t size, gaspi_timeout_t timeout)
{
    (void)state, (void)size, (void)timeout;
    for (size_t i = 0; i < count; i++)
        ((unsigned *)sum)[i] = ((unsigned *)one)[i] + ((unsigned *)other)[i];
    return GASPI_SUCCESS;
}

static void reductions_take_any_pointer(void)
{
    enum { ELEMENTS = 200 };
    unsigned mine[ELEMENTS], sums[ELEMENTS];
    for (unsigned i = 0; i < ELEMENTS; i++) {
        mine[i] = i + me;
        sums[i] = RANKS * i + RANKS * (RANKS - 1) / 2;
    }
    uint8_t *send = gpu_new(sizeof mine), *other = gpu_new(sizeof mine);
    for (unsigned way = 0; way < 12; way++) {
        uint8_t *receive = way % 2 ? send : other;
        gaspi_timeout_t timeout = way / 2 % 2 ? GASPI_TEST : BLOCK;
        set_bytes(other, 0, sizeof mine);
        move_bytes(send, mine, sizeof mine);
        gaspix_collective_t description = {.pattern = GASPIX_COLL_ALLREDUCE,
                                           .group = ALL,
                                           .send = send,
                                           .receive = receive,
                                           .size = sizeof mine,
                                           .operation = GASPIX_OP_SUM,
                                           .type = GASPI_TYPE_UINT};
        if (way < 4)
            POLL(gaspi_allreduce(send, receive, ELEMENTS, GASPI_OP_SUM, GASPI_TYPE_UINT, ALL,
                                 timeout));
        else if (way < 8)
            POLL(gaspi_allreduce_user(send, receive, ELEMENTS, sizeof *mine, add_vectors, NULL, ALL,
                                      timeout));
        else
            POLL(gaspix_collective(&description, timeout));
        EXPECT(are_same_bytes(receive, sums, sizeof sums));
    }
    gpu_delete(send, sizeof mine);
    gpu_delete(other, sizeof mine);
}

static void collectives_leave_the_gaps_alone(void)
{
    enum { BLOCK_SIZE = 70000, PITCH = BLOCK_SIZE + 64 };
    uint8_t *send = new_gpu_segment(ON_GPU, RANKS * (size_t)PITCH, ALL, me == 3);
    uint8_t *receive = gpu_new(RANKS * (size_t)PITCH);
    gaspi_size_t sizes[RANKS];
    gaspi_offset_t offsets[RANKS];
    for (size_t rank = 0; rank < RANKS; rank++) {
        sizes[rank] = BLOCK_SIZE;
        offsets[rank] = rank * PITCH + 64;
    }
    set_bytes(receive, 7, RANKS * (size_t)PITCH);
    for (unsigned round = 0; round < 2; round++) {
        gaspi_timeout_t timeout = round ? GASPI_TEST : BLOCK;
        for (size_t rank = 0; rank < RANKS; rank++)
            fill(send + offsets[rank], BLOCK_SIZE, mix(round + 2 * rank, me));
        POLL(gaspix_alltoallv(send, sizes, offsets, receive, sizes, offsets, ALL, timeout));
        for (size_t rank = 0; rank < RANKS; rank++) {
            VERIFY_ALL_ARE(receive + rank * PITCH, 64, 7);
            VERIFY(receive + offsets[rank], BLOCK_SIZE, mix(round + 2U * me, rank));
        }
        fill(send, BLOCK_SIZE, mix(round, me));
        POLL(gaspix_broadcast(send, BLOCK_SIZE, 1, ALL, timeout));
        VERIFY(send, BLOCK_SIZE, mix(round, 1));
    }
    gpu_delete(receive, RANKS * (size_t)PITCH);
}

static void what_needs_the_cpu_is_refused(void)
{
    uint8_t *data = new_gpu_segment(ON_GPU, 256, ALL, false);
    new_gpu_segment(ON_HOST, 256, ALL, true);
    gaspi_return_t code = has_device_memory() ? GASPI_ERR_INV_SEG : GASPI_SUCCESS;
    gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                .rank = next,
                                .size = 8,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_ULONG};
    for (gaspi_segment_id_t local = 0; local != PLACES; local++) {
        request.local = (gaspix_place_t){.segment = local, .offset = 64};
        request.remote = (gaspix_place_t){.segment = !local, .offset = 128};
        RETURNS(code, gaspix_post(&request, 0, BLOCK));
    }
    RETURNS(code, gaspix_atomic(ON_GPU, 128, me, GASPIX_OP_SUM, GASPI_TYPE_ULONG, &(uint64_t){0},
                                NULL, NULL, BLOCK));
    RETURNS(code, gaspix_lock(ON_GPU, 0, next, GASPIX_SHARED, BLOCK));
    RETURNS(code, gaspix_unlock(ON_GPU, 0, next, BLOCK));
    if (!has_device_memory())
        return;
    request = (gaspix_request_t){.action = GASPIX_SEND, .rank = next, .size = 8};
    RETURNS(code, gaspix_post(&request, 0, BLOCK));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++) {
        gaspi_pointer_t pointer = data;
        OK(gaspix_segment_ptr(ON_GPU, rank, &pointer));
        EXPECT(!pointer);
    }
    gaspix_collective_t broadcast = {
        .pattern = GASPIX_COLL_BROADCAST, .group = ALL, .receive = data, .size = 8};
    RETURNS(GASPI_ERROR, gaspix_plan_create(&(gaspix_step_t){.collective = &broadcast}, 1,
                                            &(gaspix_plan_t){0}, BLOCK));
    RETURNS(GASPI_ERR_INV_SIZE, gaspi_segment_bind(9, data, 64 * GIB, 0));
    RETURNS(GASPI_ERR_MEMALLOC, gaspi_segment_alloc(9, 100000 * GIB, GASPIX_MEM_GPU));
    VERIFY_ALL_ARE(data, 256, 0);
}

/* The stand-ins abort if memory is freed that a neighbour has open. */
static void memory_is_freed_under_traffic(void)
{
    enum { SIZE = 300 << 10, DOOMED = PLACES };
    new_pair_of_segments(SIZE);
    for (unsigned round = 0; round < 4; round++) {
        fill(new_gpu_segment(DOOMED, SIZE, ALL, false), SIZE, mix(round, me));
        SYNC();
        OK(gaspi_read(ON_GPU, 0, next, DOOMED, 0, SIZE, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        VERIFY(base_of(ON_GPU), SIZE, mix(round, next));
        SYNC();
        if (me % 2 == round % 2) {
            for (unsigned i = 0; i < 8; i++)
                OK(gaspi_write(i % 2, 0, next, DOOMED, 0, SIZE, 0, BLOCK));
            OK(gaspi_write_notify(DOOMED, 0, next, ON_HOST, 0, SIZE, 0, 1, 1, BLOCK));
        }
        delete_segment(DOOMED);
        if (me % 2 != round % 2) {
            TAKE(ON_HOST, 0);
            VERIFY(base_of(ON_HOST), SIZE, mix(round, previous));
        }
        OK(gaspi_wait(0, BLOCK));
        OK(gaspi_wait(1, BLOCK));
        SYNC();
    }
}

static void expect_nothing_held(void)
{
    for (enum stand_in_count what = STAND_IN_ALLOCATIONS; stand_in() && what < STAND_IN_COUNTS;
         what++)
        EQUAL(stand_in()->count(what), 0);
}

static void open_each_others_memory(void)
{
    start(NULL);
    new_gpu_segment(ON_GPU, 64 * KIB, ALL, false);
    pass_round(ON_GPU, 32 * KIB, 1);
}

static void a_dead_neighbour_holds_up_no_deletion(void)
{
    open_each_others_memory();
    if (me == 1) {
        hold_back(1);
        raise(SIGKILL);
    }
    OK(gaspi_notify(ON_GPU, 1, FIRST_RESERVED_NOTIFICATION, 1, 1, BLOCK));
    reach(HERE);
    /* The read that the death cuts off must set no notification. */
    static const uint64_t unread = 0x5555555555555555;
    for (gaspi_return_t status = GASPI_SUCCESS; status == GASPI_SUCCESS; relax()) {
        gaspi_notification_t value;
        move_bytes(base_of(ON_GPU), &unread, sizeof unread);
        OK(gaspi_read_notify(ON_GPU, 0, 1, ON_GPU, 0, 32 * KIB, 0, 0, BLOCK));
        status = gaspi_wait(0, BLOCK);
        OK(gaspi_notify_reset(ON_GPU, 0, &value));
        EXPECT(!value || !are_same_bytes(base_of(ON_GPU), &unread, sizeof unread));
    }
    EQUAL(corrupt_ranks(), 1 << 1);
    delete_segment(ON_GPU);
    stop();
    expect_nothing_held();
}

static void term_completes_writes_and_closes_handles(void)
{
    enum { SIZE = 500 << 10 };
    start(NULL);
    uint8_t *memory = gpu_new(2 * (size_t)SIZE);
    OK(gaspi_segment_use(ON_GPU, memory, 2 * (size_t)SIZE, ALL, BLOCK, 0));
    pass_round(ON_GPU, SIZE, 1);
    if (me == 0) {
        fill(memory, SIZE, 2);
        OK(gaspi_write_notify(ON_GPU, 0, 1, ON_GPU, SIZE, SIZE, 0, 1, 0, BLOCK));
    } else {
        TAKE(ON_GPU, 0);
        VERIFY(memory + SIZE, SIZE, 2);
    }
    stop();
    gpu_delete(memory, 2 * (size_t)SIZE);
    expect_nothing_held();
}

/* Rank 1's GPU faults, under transfers from it and to it. */
static void ignore_message(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)sender, (void)data, (void)size, (void)state;
}

static void a_fault_is_an_error_and_sets_no_notification(void)
{
    enum { SIZE = 100 << 10 };
    start(NULL);
    new_pair_of_segments(SIZE);
    if (stand_in() && me == 1)
        stand_in()->set_state(STAND_IN_FAULTED);
    gaspi_return_t code = stand_in() ? GASPI_ERROR : GASPI_SUCCESS;
    SYNC();
    /* `data` needs the target's driver on every path, unlike what a card moves. */
    if (me == 0)
        REQUEST(0, .action = GASPIX_WRITE, .rank = 1, .data = &code, .size = sizeof code);
    else
        OK(gaspi_write(ON_GPU, 0, me, ON_HOST, 0, SIZE, 0, BLOCK));
    OK(gaspi_notify(ON_HOST, 1, 0, 1, 0, BLOCK));
    REQUEST(0, .action = GASPIX_SEND, .rank = 1, .arrived = {ON_HOST, 2, 1});
    RETURNS(code, gaspi_wait(0, BLOCK));
    OK(gaspix_inbox_serve(0, ignore_message, NULL));
    REQUEST(0, .action = GASPIX_SEND, .rank = 1);
    REQUEST(0, .action = GASPIX_FLUSH, .rank = 1);
    OK(gaspi_wait(0, BLOCK));
    tell(ON_HOST, partner, 1, 1);
    TAKE(ON_HOST, 1);
    EQUAL(peek(ON_HOST, 2), me == 1 && !stand_in() ? 2 : 0);
    EQUAL(peek(ON_HOST, 0), me == 1 && !stand_in());
    gaspi_atomic_value_t old;
    RETURNS(stand_in() ? GASPI_ERR_DEVICE : GASPI_SUCCESS,
            gaspi_atomic_fetch_add(ON_GPU, 0, 1, 1, &old, BLOCK));
    RETURNS(stand_in() ? GASPI_ERR_DEVICE : GASPI_SUCCESS,
            me == 0 ? gaspi_passive_send(ON_HOST, 0, 1, 8, BLOCK)
                    : gaspi_passive_receive(ON_GPU, 0, &(gaspi_rank_t){0}, 8, BLOCK));
    EQUAL(corrupt_ranks(), 0);
    roll_call(ALL, everybody(), 1);
    OK(gaspi_segment_delete(ON_GPU));
    stop();
}

const struct test gpu_tests[] = {
    {TEST(large_transfers_in_each_direction, RANKS)},
    {TEST(host_requests_stay_behind_gpu_requests, RANKS)},
    {TEST(requests_advance_while_both_ranks_compute, RANKS)},
    {TEST(tags_and_flushes_cover_the_data, RANKS)},
    {TEST(a_plan_moves_a_column, RANKS)},
    {TEST(passive_messages_in_each_direction, RANKS)},
    {TEST(atomics_exclude_each_other, RANKS)},
    {TEST(reductions_take_any_pointer, RANKS)},
    {TEST(collectives_leave_the_gaps_alone, RANKS)},
    {TEST(what_needs_the_cpu_is_refused, RANKS)},
    {TEST(memory_is_freed_under_traffic, RANKS)},
    {TEST(a_dead_neighbour_holds_up_no_deletion, 2), .owns_job = true, .lost = 1,
     .policy = "continue"},
    {TEST(term_completes_writes_and_closes_handles, 2), .owns_job = true},
    {TEST(a_fault_is_an_error_and_sets_no_notification, 2), .owns_job = true},
    {0},
};
