/* Writes, reads and lists move exactly the bytes that they name. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/gpu_memory.h"

enum { LIST_MAX = 255, MARGIN = 32 };

static void expect_only(uint8_t *area, size_t offset, size_t size, uint64_t seed)
{
    VERIFY(area + offset, size, seed);
    VERIFY_ALL_ARE(area, offset, 0);
    VERIFY_ALL_ARE(area + offset + size, MARGIN, 0);
    set_bytes(area + offset, 0, size);
}

/* Moves one size with each of the four calls, at offsets that depend on the round. */
static void move_each_way(size_t size, unsigned round)
{
    size_t from = round % 9, to = round % 17, stride = size + 2UL * MARGIN;
    uint8_t *landing = base_of(1);
    fill(base_of(0) + from, size, mix(round, me));
    SYNC();
    OK(gaspi_write(0, from, next, 1, to, size, 0, BLOCK));
    OK(gaspi_write_notify(0, from, next, 1, stride + to, size, 1, round + 1, 0, BLOCK));
    OK(gaspi_read(1, 2 * stride + to, next, 0, from, size, 0, BLOCK));
    OK(gaspi_read_notify(1, 3 * stride + to, next, 0, from, size, 2, 0, BLOCK));
    EQUAL(TAKE(1, 2), 1);
    expect_only(landing + 3 * stride, to, size, mix(round, next));
    EQUAL(TAKE(1, 1), round + 1);
    expect_only(landing + stride, to, size, mix(round, previous));
    expect_only(landing, to, size, mix(round, previous));
    OK(gaspi_wait(0, BLOCK));
    expect_only(landing + 2 * stride, to, size, mix(round, next));
    SYNC();
}

static void sizes_around_powers_of_two(void)
{
    size_t largest = scaled(MIB);
    new_segment(0, largest + MARGIN);
    new_segment(1, 4 * (largest + 3UL * MARGIN));
    unsigned round = 0;
    for (size_t power = 2; power <= largest; power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++)
            move_each_way(size, round++);
    EXPECT(is_quiet(0));
}

static void every_small_size(void)
{
    enum { LARGEST = 300, STRIDE = LARGEST + 2 * MARGIN };
    fill(new_segment(0, LARGEST), LARGEST, me);
    uint8_t *landing = new_segment(1, (LARGEST + 1UL) * STRIDE);
    for (size_t size = 1; size <= LARGEST; size++)
        OK(gaspi_write(0, 0, next, 1, size * STRIDE + size % 13, size, 0, BLOCK));
    tell(1, next, 0, 1);
    TAKE(1, 0);
    for (size_t size = 1; size <= LARGEST; size++)
        expect_only(landing + size * STRIDE, size % 13, size, previous);
}

static void empty_transfers_ignore_their_ranges(void)
{
    enum { UNUSED = 250 };
    uint8_t *data = new_segment(0, 8);
    fill(data, 8, me);
    OK(gaspi_write(0, 8, next, 0, 8, 0, 0, BLOCK));
    OK(gaspi_read(0, SIZE_MAX, next, 0, SIZE_MAX, 0, 0, BLOCK));
    OK(gaspi_write(UNUSED, 0, next, UNUSED, 0, 0, 0, BLOCK));
    OK(gaspi_read(UNUSED, 0, next, UNUSED, 0, 0, 0, BLOCK));
    OK(gaspi_write_notify(UNUSED, 99, next, 0, 99, 0, 1, 7, 0, BLOCK));
    OK(gaspi_read_notify(0, 99, next, UNUSED, 99, 0, 2, 0, BLOCK));

    gaspi_segment_id_t segment = UNUSED;
    gaspi_offset_t offset = 99;
    gaspi_size_t size = 0;
    for (gaspi_number_t count = 0; count <= 1; count++) {
        OK(gaspi_write_list(count, &segment, &offset, next, &segment, &offset, &size, 0, BLOCK));
        OK(gaspi_read_list(count, &segment, &offset, next, &segment, &offset, &size, 0, BLOCK));
        OK(gaspi_write_list_notify(count, &segment, &offset, next, &segment, &offset, &size, 0,
                                   3 + count, 8, 0, BLOCK));
        OK(gaspi_read_list_notify(count, &segment, &offset, next, &segment, &offset, &size, 0,
                                  5 + count, 0, BLOCK));
        EQUAL(TAKE(0, 3 + count), 8);
        EQUAL(TAKE(0, 5 + count), 1);
    }
    EQUAL(TAKE(0, 1), 7);
    EQUAL(TAKE(0, 2), 1);
    VERIFY(data, 8, me);
}

static void own_rank_with_overlapping_ranges(void)
{
    static const size_t sizes[] = {1, 7, 8, 15, 33, 64, 129, 4097, 300001};
    static const size_t offsets[] = {0, 1, 8, 19, 20, 21, 28, 70};
    enum { SIZE = 300100, FROM = 20 };
    uint8_t *data = new_segment(0, SIZE), *expected = allocate(SIZE);
    for (size_t i = 0; i < COUNT(sizes) * COUNT(offsets) * 2; i++) {
        size_t size = sizes[i / 2 / COUNT(offsets)], to = offsets[i / 2 % COUNT(offsets)];
        size_t span = size + 99;
        fill(data, span, i);
        move_bytes(expected, data, span);
        memmove(expected + to, expected + FROM, size);
        if (i % 2)
            OK(gaspi_write_notify(0, FROM, me, 0, to, size, 0, 1, 0, BLOCK));
        else
            OK(gaspi_read_notify(0, to, me, 0, FROM, size, 0, 0, BLOCK));
        TAKE(0, 0);
        if (!are_same_bytes(data, expected, span))
            fail(HERE, "moving %zu bytes from %d to %zu went wrong", size, FROM, to);
        OK(gaspi_wait(0, BLOCK));
    }
    free(expected);
}

enum { SLOT = 700 };

struct list {
    gaspi_segment_id_t sources[LIST_MAX], targets[LIST_MAX];
    gaspi_offset_t from[LIST_MAX], to[LIST_MAX];
    gaspi_size_t sizes[LIST_MAX];
};

/* From segments 0 and 1 to 2 and 3, in reverse order, with some elements empty. */
static struct list longest_list(void)
{
    struct list list;
    for (size_t i = 0; i < LIST_MAX; i++) {
        list.sources[i] = i % 2;
        list.targets[i] = i % 3 ? 2 : 3;
        list.from[i] = i * SLOT;
        list.to[i] = (LIST_MAX - 1 - i) * SLOT;
        list.sizes[i] = i % 10 == 4 ? 0 : 1 + mix(i, 0) % (SLOT - MARGIN);
    }
    return list;
}

static void prepare_lists(void)
{
    for (gaspi_segment_id_t segment = 0; segment < 4; segment++)
        new_segment(segment, (size_t)LIST_MAX * SLOT);
    new_segment(4, 0);
    struct list list = longest_list();
    for (size_t i = 0; i < LIST_MAX; i++)
        fill(base_of(list.sources[i]) + list.from[i], SLOT, mix(i, me));
    SYNC();
}

static void expect_list_from(gaspi_rank_t rank)
{
    struct list list = longest_list();
    for (size_t i = 0; i < LIST_MAX; i++)
        expect_only(base_of(list.targets[i]) + list.to[i], 0, list.sizes[i], mix(i, rank));
}

/* The arrays may be reused on return. */
static void spoil(struct list *list)
{
    explicit_bzero(list, sizeof *list);
}

static void write_lists(void)
{
    prepare_lists();
    struct list list = longest_list();
    OK(gaspi_write_list_notify(LIST_MAX, list.sources, list.from, next, list.targets, list.to,
                               list.sizes, 4, 7, 77, 0, BLOCK));
    spoil(&list);
    EQUAL(TAKE(4, 7), 77);
    expect_list_from(previous);
    SYNC();

    list = longest_list();
    OK(gaspi_write_list(LIST_MAX, list.sources, list.from, previous, list.targets, list.to,
                        list.sizes, 0, BLOCK));
    spoil(&list);
    tell(4, previous, 0, 1);
    TAKE(4, 0);
    expect_list_from(next);
    EXPECT(is_quiet(2) && is_quiet(3));
}

static void read_lists(void)
{
    prepare_lists();
    struct list list = longest_list();
    OK(gaspi_read_list_notify(LIST_MAX, list.targets, list.to, next, list.sources, list.from,
                              list.sizes, 4, 7, 0, BLOCK));
    spoil(&list);
    EQUAL(TAKE(4, 7), 1);
    expect_list_from(next);

    list = longest_list();
    OK(gaspi_read_list(LIST_MAX, list.targets, list.to, previous, list.sources, list.from,
                       list.sizes, 0, BLOCK));
    spoil(&list);
    OK(gaspi_wait(0, BLOCK));
    expect_list_from(previous);
    EXPECT(is_quiet(0) && is_quiet(4));
}

static void one_gib_in_one_request(void)
{
    OK(gaspi_segment_create(0, me < 2 ? GIB + 1 : 0, ALL, BLOCK, GASPI_MEM_UNINITIALIZED));
    /* Samples suffice, and keep the test short. */
    const size_t sample = 64, step = (GIB - sample) / 64;
    if (me == 0) {
        for (size_t at = 0; at < GIB; at += step)
            fill(base_of(0) + at, sample, at);
        RETURNS(GASPI_ERR_INV_COMMSIZE, gaspi_write(0, 0, 1, 0, 0, GIB + 1, 0, BLOCK));
        OK(gaspi_write_notify(0, 0, 1, 0, 1, GIB, 0, 1, 0, GASPI_TEST));
    } else if (me == 1) {
        TAKE(0, 0);
        for (size_t at = 0; at < GIB; at += step)
            VERIFY(base_of(0) + 1 + at, sample, at);
    }
}

const struct test transfers_tests[] = {
    {TEST(sizes_around_powers_of_two, 4)},
    {TEST(every_small_size, 4)},
    {TEST(empty_transfers_ignore_their_ranges, 4)},
    {TEST(own_rank_with_overlapping_ranges, 4)},
    {TEST(write_lists, 4)},
    {TEST(read_lists, 4)},
    {TEST(one_gib_in_one_request, 4), .full_scale_only = true},
    {0},
};
