/* Allocated segments: creation, registration and deletion. */
#include <string.h>

#include "tests/suite/suite.h"

static void allocation_is_aligned_and_zeroed(void)
{
    static const size_t sizes[] = {1, 63, 4096, 4097, MIB + 1};
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        size_t size = sizes[i / 2];
        OK(gaspi_segment_alloc(3, size, GASPI_MEM_INITIALIZED));
        uint8_t *data = base_of(3);
        EQUAL((uintptr_t)data % 64, 0);
        VERIFY_ALL_ARE(data, size, 0);
        memset(data, 0xFF, size);
        EXPECT(is_quiet(3));
        OK(gaspi_segment_delete(3));
    }
}

static void ids_are_counted_and_listed(void)
{
    gaspi_segment_id_t list[] = {99, 99, 99, 99}, available;
    gaspi_number_t count;
    OK(gaspi_segment_list(0, list));
    OK(gaspi_segment_alloc(7, 8, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_alloc(0, 8, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_alloc(2, 8, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_num(&count));
    EQUAL(count, 3);
    OK(gaspi_segment_list(2, list));
    EXPECT(list[0] == 0 && list[1] == 2 && list[2] == 99);
    OK(gaspi_segment_list(3, list));
    EXPECT(list[2] == 7 && list[3] == 99);
    RETURNS(GASPI_ERROR, gaspi_segment_list(4, list));
    for (int i = 0; i < 2; i++) {
        OK(gaspi_segment_avail_local(&available));
        EQUAL(available, 1);
    }
    OK(gaspi_segment_delete(0));
    OK(gaspi_segment_avail_local(&available));
    EQUAL(available, 0);
    OK(gaspi_segment_num(&count));
    EQUAL(count, 2);
}

static void id_in_use_is_refused_at_once(void)
{
    uint8_t *data = new_segment(1, 200);
    if (me == 0) {
        RETURNS(GASPI_ERR_INV_SEG, gaspi_segment_alloc(1, 8, GASPI_ALLOC_DEFAULT));
        RETURNS(GASPI_ERR_INV_SEG, gaspi_segment_bind(1, data, 8, 0));
        RETURNS(GASPI_ERR_INV_SEG, gaspi_segment_create(1, 8, ALL, BLOCK, GASPI_ALLOC_DEFAULT));
        RETURNS(GASPI_ERR_INV_SEG, gaspi_segment_use(1, data, 8, ALL, BLOCK, 0));
    }
    EXPECT(base_of(1) == data);
    pass_round(1, 100, 1);
}

static void empty_segment_carries_notifications(void)
{
    gaspi_size_t size = 1;
    OK(gaspi_segment_create(0, 0, ALL, BLOCK, GASPI_MEM_UNINITIALIZED));
    OK(gaspi_segment_size(0, next, &size));
    EQUAL(size, 0);
    tell(0, next, 9, 5);
    EQUAL(TAKE(0, 9), 5);
}

static void members_differ_in_id_and_size(void)
{
    gaspi_segment_id_t mine = (gaspi_segment_id_t)(10 + me),
                       theirs = (gaspi_segment_id_t)(10 + next);
    uint8_t *data = new_segment(mine, 5000UL * (me + 1U));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++) {
        gaspi_size_t size;
        OK(gaspi_segment_size((gaspi_segment_id_t)(10 + rank), rank, &size));
        EQUAL(size, 5000UL * (rank + 1U));
    }
    size_t last = 5000UL * (next + 1U) - 100;
    fill(data, 100, me);
    RETURNS(GASPI_ERR_INV_COMMSIZE, gaspi_write(mine, 0, next, theirs, last + 1, 100, 0, BLOCK));
    OK(gaspi_write_notify(mine, 0, next, theirs, last, 100, 0, 1, 0, BLOCK));
    TAKE(mine, 0);
    VERIFY(data + 5000UL * (me + 1U) - 100, 100, previous);
}

static void registration_is_one_way(void)
{
    enum { ID = FIRST_RESERVED_SEGMENT };
    gaspi_size_t size = 1;
    uint8_t *data = new_segment(0, 64);
    OK(gaspi_segment_alloc(ID, 64, GASPI_MEM_INITIALIZED));
    RETURNS(GASPI_ERR_INV_SEG, gaspi_segment_size(ID, me == 0 ? 1 : 0, &size));
    EQUAL(size, 0);
    SYNC();
    if (me == 0) {
        fill(base_of(ID), 64, 1);
        OK(gaspi_segment_register(ID, 0, BLOCK));
        OK(gaspi_segment_register(ID, 1, BLOCK));
        OK(gaspi_segment_register(ID, 1, BLOCK));
    } else if (me == 1) {
        while (gaspi_segment_size(ID, 0, &size) == GASPI_ERR_INV_SEG)
            relax();
        EQUAL(size, 64);
        OK(gaspi_read_notify(0, 0, 0, ID, 0, 64, 0, 0, BLOCK));
        TAKE(0, 0);
        VERIFY(data, 64, 1);
    }
    SYNC();
    if (me != 1)
        RETURNS(GASPI_ERR_INV_SEG, gaspi_read(0, 0, me == 0 ? 1 : 0, ID, 0, 64, 0, BLOCK));
}

/* The notification may travel faster than a registration that was merely sent. */
static void new_registration_holds_on_return(void)
{
    new_segment(0, 0);
    for (unsigned round = 1; round <= scaled(50); round++) {
        gaspi_size_t size;
        size_t half = 1000UL * (round % 7 + 1);
        OK(gaspi_segment_alloc(1, 2 * half, GASPI_MEM_UNINITIALIZED));
        EXPECT(is_quiet(1));
        OK(gaspi_segment_register(1, previous, BLOCK));
        tell(0, previous, 0, 1);
        TAKE(0, 0);
        OK(gaspi_segment_size(1, next, &size));
        EQUAL(size, 2 * half);
        OK(gaspi_notify(1, next, 1, 1, 0, BLOCK));
        pass_round(1, half, round);
        OK(gaspi_segment_delete(1));
    }
}

static void id_is_recreated_at_once(void)
{
    for (unsigned round = 0; round < scaled(60); round++) {
        size_t half = 1 + mix(round, 0) % (32 * KIB);
        uint8_t *data = new_segment(0, 2 * half);
        VERIFY_ALL_ARE(data, half, 0);
        fill(data, half, mix(round, me));
        OK(gaspi_write_notify(0, 0, next, 0, half, half, 0, round + 1, 0, BLOCK));
        EQUAL(TAKE(0, 0), round + 1);
        VERIFY(data + half, half, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
        OK(gaspi_segment_delete(0));
    }
}

static void deletion_leaves_peers_segments_usable(void)
{
    uint8_t *data = new_segment(0, 64);
    fill(new_segment(1, 64), 64, me);
    SYNC();
    if (me % 2 == 0) {
        OK(gaspi_segment_delete(1));
        OK(gaspi_read(0, 0, partner, 1, 0, 64, 0, BLOCK));
        tell(1, partner, 0, 1);
        VERIFY(data, 64, partner);
    } else {
        TAKE(1, 0);
    }
}

static void unwaited_writes_outlive_their_source(void)
{
    enum { PIECES = 200 };
    size_t piece = scaled(16 * KIB), size = PIECES * piece;
    uint8_t *data = new_segment(0, size);
    OK(gaspi_segment_alloc(1, size, GASPI_MEM_UNINITIALIZED));
    fill(base_of(1), size, me);
    for (size_t at = 0; at < size; at += piece)
        OK(gaspi_write(1, at, next, 0, at, piece, 0, BLOCK));
    OK(gaspi_notify(0, next, 0, 1, 0, BLOCK));
    OK(gaspi_segment_delete(1));
    OK(gaspi_segment_alloc(1, size, GASPI_MEM_INITIALIZED));
    TAKE(0, 0);
    VERIFY(data, size, previous);
}

static void late_traffic_is_harmless(void)
{
    enum { SIZE = 4096 };
    fill(new_segment(0, 2UL * SIZE), SIZE, 1);
    new_segment(1, SIZE);
    OK(gaspi_write_notify(0, 0, next, 1, 0, SIZE, 0, 1, 0, BLOCK));
    TAKE(1, 0);
    OK(gaspi_segment_delete(1));
    OK(gaspi_segment_alloc(2, SIZE, GASPI_MEM_INITIALIZED));
    SYNC();
    for (int i = 0; i < 5; i++) {
        /* Whether the sender knows of the deletion is left open. */
        gaspi_return_t result = gaspi_write_notify(0, 0, next, 1, 0, SIZE, 0, 1, 0, BLOCK);
        EXPECT(result == GASPI_SUCCESS || result == GASPI_ERR_INV_SEG);
    }
    pass_round(0, SIZE, 2);
    VERIFY_ALL_ARE(base_of(2), SIZE, 0);
    EXPECT(is_quiet(2));
}

static void excess_size_gives_memalloc(void)
{
    gaspi_number_t count;
    RETURNS(GASPI_ERR_MEMALLOC, gaspi_segment_alloc(0, 1UL << 46, GASPI_MEM_UNINITIALIZED));
    RETURNS(GASPI_ERR_MEMALLOC, gaspi_segment_alloc(0, SIZE_MAX, GASPI_MEM_INITIALIZED));
    RETURNS(GASPI_ERR_MEMALLOC,
            gaspi_segment_create(0, 1UL << 46, ALL, BLOCK, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_num(&count));
    EQUAL(count, 0);
    new_segment(0, 16);
    pass_round(0, 8, 1);
}

static void offsets_go_beyond_4_gib(void)
{
    const size_t far = 4 * GIB + 64;
    OK(gaspi_segment_create(0, me == 0 ? far + 4096 : 4096, ALL, BLOCK, GASPI_MEM_UNINITIALIZED));
    uint8_t *data = base_of(0);
    fill(data, 1024, me);
    if (me == 0)
        memset(data + far, 0, 4096);
    SYNC();
    if (me == 1) {
        gaspi_atomic_value_t old;
        OK(gaspi_atomic_fetch_add(0, far + 1024, 0, 7, &old, BLOCK));
        OK(gaspi_write_notify(0, 0, 0, 0, far, 1024, 0, 1, 0, BLOCK));
        TAKE(0, 0);
        VERIFY(data + 1024, 1024, 1);
    } else if (me == 0) {
        TAKE(0, 0);
        VERIFY(data + far, 1024, 1);
        VERIFY(data, 1024, 0);
        EQUAL(*(uint64_t *)(data + far + 1024), 7);
        OK(gaspi_write_notify(0, far, 1, 0, 1024, 1024, 0, 1, 0, BLOCK));
    }
}

/* The others get the first segment's descriptor from the exchange that rank 0 left open. */
static void create_given_up_and_begun_again(void)
{
    new_segment(0, 0);
    if (me == 0) {
        TIMES_OUT(gaspi_segment_create(1, 64, ALL, GASPI_TEST, GASPI_MEM_INITIALIZED));
        OK(gaspi_segment_delete(1));
        for (gaspi_rank_t rank = 1; rank < ranks; rank++)
            let_go(rank);
        nap(50); /* the others must not end the creation with the deleted segment */
    } else {
        hold_back(1);
    }
    POLL(gaspi_segment_create(1, 8192, ALL, GASPI_TEST, GASPI_MEM_INITIALIZED));
    pass_round(1, 4096, 5);
}

const struct test segments_tests[] = {
    {TEST(create_given_up_and_begun_again, 4)},
    {TEST(allocation_is_aligned_and_zeroed, 4)},
    {TEST(ids_are_counted_and_listed, 4)},
    {TEST(id_in_use_is_refused_at_once, 4)},
    {TEST(empty_segment_carries_notifications, 4)},
    {TEST(members_differ_in_id_and_size, 4)},
    {TEST(registration_is_one_way, 4)},
    {TEST(new_registration_holds_on_return, 4)},
    {TEST(id_is_recreated_at_once, 4)},
    {TEST(deletion_leaves_peers_segments_usable, 4)},
    {TEST(unwaited_writes_outlive_their_source, 4)},
    {TEST(late_traffic_is_harmless, 4)},
    {TEST(excess_size_gives_memalloc, 4)},
    {TEST(offsets_go_beyond_4_gib, 4), .full_scale_only = true},
    {0},
};
