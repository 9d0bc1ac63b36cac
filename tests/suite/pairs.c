/* Long exchanges between two ranks, in which the target now waits and now does not. Transports
 * change their ways with that: to rings, to copies by both sides, to batches. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { OWNED, BOUND, LOCAL, HALF = 1 << 20, SIZE = 2 * HALF, LONGEST = 65535 };
enum { ARRIVED, CHECKED, WARMING };

static _Alignas(8) uint8_t bound[SIZE];

static uint64_t draw(uint64_t purpose, uint64_t limit)
{
    return mix(test_seed(), purpose) % limit;
}

/* Sizes on both sides of each threshold. */
static size_t draw_size(uint64_t purpose, size_t most)
{
    static const size_t sizes[] = {1,    8,    24,    25,     1024,   1025,
                                   2048, 5000, 20000, 131071, 131072, HALF / 2};
    size_t size = sizes[draw(purpose, COUNT(sizes))];
    return size <= most ? size : 1 + draw(~purpose, most);
}

/* Exchanges enough for both ranks to be found waiting. */
static void warm_up(void)
{
    for (unsigned round = 0; round < 40; round++) {
        if (me == 1)
            TAKE(BOUND, WARMING);
        OK(gaspi_write_notify(OWNED, 0, partner, BOUND, 0, 8, WARMING, 1, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        if (me == 0)
            TAKE(BOUND, WARMING);
    }
}

static void set_up(void)
{
    memset(bound, 0, SIZE);
    new_segment(OWNED, SIZE);
    OK(gaspi_segment_use(BOUND, bound, SIZE, ALL, BLOCK, 0));
    warm_up();
    SYNC();
}

/* The writes of a round overlap, so the target's own copies in the same order show any overtaking.
 */
static void overlapping_writes_keep_their_order(void)
{
    set_up();
    uint8_t *source = allocate(HALF);
    uint8_t *expected = allocate(SIZE);
    fill(source, HALF, 1);
    memcpy(base_of(OWNED), source, HALF);
    memcpy(bound, source, HALF);
    SYNC();
    for (uint64_t round = 0, step = 0; round < scaled(150); round++) {
        for (uint64_t left = 1 + draw(step++, round % 16 ? 6 : 100); left; left--, step += 8) {
            gaspi_segment_id_t from = (gaspi_segment_id_t)draw(step, 2);
            gaspi_segment_id_t to = (gaspi_segment_id_t)draw(step + 1, 2);
            size_t size = draw_size(step + 2, round % 16 ? HALF : 1024);
            size_t offset = draw(step + 3, HALF - size);
            size_t place = draw(step + 4, 2) ? 0 : draw(step + 5, 64);
            if (me == 0)
                OK(gaspi_write(from, offset, partner, to, HALF + place, size, 0, BLOCK));
            if (me == 0 && draw(step + 6, 8) == 0) /* which no ring takes */
                OK(gaspi_read(from, HALF, partner, to, 0, size, 0, BLOCK));
            memcpy(expected + (size_t)to * HALF + place, source + offset, size);
        }
        if (me == 0) {
            OK(gaspi_notify(OWNED, partner, ARRIVED, 1, 0, BLOCK));
            if (round % 3 == 0)
                OK(gaspi_wait(0, BLOCK));
            TAKE(OWNED, CHECKED);
            OK(gaspi_wait(0, BLOCK));
            continue;
        }
        if (round % 10 == 9)
            nap(1);
        TAKE(OWNED, ARRIVED);
        EQUAL(memcmp(base_of(OWNED) + HALF, expected, HALF), 0);
        EQUAL(memcmp(bound + HALF, expected + HALF, HALF), 0);
        tell(OWNED, partner, CHECKED, 1);
    }
    free(source);
    free(expected);
}

static void await_word(const uint8_t *place, uint64_t value)
{
    for (reach(HERE); atomic_load((const _Atomic uint64_t *)place) != value;)
        relax();
}

/* The target has just waited, and then neither rank makes a call. */
static void bursts_arrive_without_a_call(void)
{
    set_up();
    for (uint64_t round = 1; round <= scaled(20); round++) {
        gaspi_segment_id_t to = (gaspi_segment_id_t)(round % 2);
        size_t size = round % 4 < 2 ? 8 : HALF / 2;
        uint8_t *data = base_of(OWNED);
        fill(data + 16, size, round);
        memcpy(data + 8, &round, sizeof round);
        warm_up();
        for (unsigned i = 0; i < 10; i++)
            OK(gaspi_write_notify(OWNED, 16, partner, to, HALF + 8, size, ARRIVED, 1, 0, BLOCK));
        OK(gaspi_write_notify(OWNED, 8, partner, to, HALF, 8, ARRIVED, 1, 0, BLOCK));
        await_word(base_of(to) + HALF, round);
        VERIFY(base_of(to) + HALF + 8, size, round);
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
}

static void writes_from_a_deleted_segment_arrive(void)
{
    set_up();
    uint8_t *memory = allocate(HALF);
    for (uint64_t round = 0; round < scaled(30); round++) {
        gaspi_segment_id_t to = (gaspi_segment_id_t)(round % 2);
        size_t size = draw_size(round, HALF);
        if (me == 0) {
            OK(gaspi_segment_bind(LOCAL, round % 4 < 2 ? memory : NULL, HALF, 0));
            fill(base_of(LOCAL), size, round);
            OK(gaspi_write_notify(LOCAL, 0, partner, to, HALF, size, ARRIVED, 1, 0, BLOCK));
            OK(gaspi_segment_delete(LOCAL));
            memset(memory, 0, HALF);
            TAKE(OWNED, CHECKED);
            OK(gaspi_wait(0, BLOCK));
        } else {
            TAKE(to, ARRIVED);
            VERIFY(base_of(to) + HALF, size, round);
            tell(OWNED, partner, CHECKED, 1);
        }
    }
    free(memory);
}

/* Some receives come so late that a large message is sent again, as a copy. */
static void messages_of_all_sizes_meet_any_receiver(void)
{
    set_up();
    for (uint64_t round = 0; round < scaled(300); round++) {
        gaspi_segment_id_t segment = (gaspi_segment_id_t)draw(5 * round, 2);
        size_t size = draw_size(5 * round + 1, LONGEST);
        gaspi_timeout_t timeout = draw(5 * round + 2 + me, 3) ? BLOCK : GASPI_TEST;
        uint8_t *data = base_of(segment);
        gaspi_rank_t sender;
        if (draw(5 * round + 4, 2) == me) {
            fill(data, size, round);
            POLL(gaspi_passive_send(segment, 0, partner, size, timeout));
            memset(data, 0, size);
            continue;
        }
        if (round % 25 == 24)
            nap(15);
        POLL(gaspi_passive_receive(segment, HALF, &sender, LONGEST, timeout));
        EQUAL(sender, partner);
        VERIFY(data + HALF, size, round);
    }
}

static void a_blocking_send_continues_the_timed_out_message(void)
{
    set_up();
    uint8_t *data = base_of(OWNED);
    gaspi_rank_t sender;
    if (me == 0) {
        fill(data, LONGEST, 1);
        TIMES_OUT(gaspi_passive_send(OWNED, 0, partner, LONGEST, GASPI_TEST));
        memset(data, 0, LONGEST);
        let_go(partner);
        OK(gaspi_passive_send(OWNED, 0, partner, LONGEST, BLOCK));
    } else {
        hold_back(1);
        nap(30);
        OK(gaspi_passive_receive(OWNED, HALF, &sender, LONGEST, BLOCK));
        VERIFY(data + HALF, LONGEST, 1);
    }
}

static void send_or_delete(unsigned thread, void *unused)
{
    (void)unused;
    if (thread == 0) {
        gaspi_return_t status = gaspi_passive_send(LOCAL, 0, partner, LONGEST, BLOCK);
        if (status == GASPI_ERR_INV_SEG) /* the other thread came first */
            status = gaspi_passive_send(OWNED, 0, partner, LONGEST, BLOCK);
        OK(status);
        return;
    }
    nap(2);
    OK(gaspi_segment_delete(LOCAL));
    let_go(partner);
}

static void deleting_a_blocked_sends_segment_spoils_no_message(void)
{
    set_up();
    uint8_t *data = base_of(OWNED);
    gaspi_rank_t sender;
    if (me == 0) {
        OK(gaspi_segment_alloc(LOCAL, HALF, GASPI_MEM_INITIALIZED));
        fill(base_of(LOCAL), LONGEST, 1);
        fill(data, LONGEST, 1);
        in_threads(2, send_or_delete, NULL);
    } else {
        hold_back(1);
        OK(gaspi_passive_receive(OWNED, HALF, &sender, LONGEST, BLOCK));
        VERIFY(data + HALF, LONGEST, 1);
    }
}

enum { THREADS = 4, SHARE = HALF / THREADS };

static void exchange_in_thread(unsigned thread, void *unused)
{
    (void)unused;
    gaspi_queue_id_t queue = (gaspi_queue_id_t)(thread / 2);
    gaspi_notification_id_t id = (gaspi_notification_id_t)(10 + thread);
    size_t offset = (size_t)thread * SHARE;
    for (uint64_t round = 0; round < scaled(200); round++) {
        uint64_t step = 3 * (round * THREADS + thread);
        gaspi_segment_id_t from = (gaspi_segment_id_t)draw(step, 2);
        gaspi_segment_id_t to = (gaspi_segment_id_t)draw(step + 1, 2);
        size_t size = draw_size(step + 2, SHARE);
        if (round % 2 != me) {
            TAKE(to, id);
            VERIFY(base_of(to) + HALF + offset, size, step);
            continue;
        }
        fill(base_of(from) + offset, size, step);
        OK(gaspi_write_notify(from, offset, partner, to, HALF + offset, size, id, 1, queue, BLOCK));
        OK(gaspi_wait(queue, BLOCK));
    }
}

static void threads_share_queues_to_a_waiting_target(void)
{
    set_up();
    in_threads(THREADS, exchange_in_thread, NULL);
}

const struct test pairs_tests[] = {
    {TEST(overlapping_writes_keep_their_order, 2)},
    {TEST(bursts_arrive_without_a_call, 2)},
    {TEST(writes_from_a_deleted_segment_arrive, 2)},
    {TEST(messages_of_all_sizes_meet_any_receiver, 2)},
    {TEST(a_blocking_send_continues_the_timed_out_message, 2)},
    {TEST(deleting_a_blocked_sends_segment_spoils_no_message, 2)},
    {TEST(threads_share_queues_to_a_waiting_target, 2)},
    {0},
};
