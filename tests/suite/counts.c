/* The notifications that count: `arrived`, `done` and gaspix_notify_take. */
#include <poll.h>
#include <string.h>

#include "tests/suite/requests.h"

enum { ARRIVED, DONE, SIZE = 256 << 10, HOME = 2, THREADS = 2 };

static void add_at(gaspi_rank_t rank, gaspi_segment_id_t segment, gaspi_notification_t value,
                   gaspi_queue_id_t queue)
{
    REQUEST(queue, .action = GASPIX_WRITE, .rank = rank, .arrived = {segment, ARRIVED, value});
}

static void a_take_subtracts_all_or_nothing(void)
{
    new_segments(0);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        OK(gaspix_notify_take(segment, ARRIVED, 0, GASPI_TEST));
        add_at(next, segment, 3, 0);
        add_at(previous, segment, 4, 0);
        TAKE_COUNT(segment, ARRIVED, 5);
        TIMES_OUT(gaspix_notify_take(segment, ARRIVED, 3, GASPI_TEST));
        TIMES_OUT(gaspix_notify_take(segment, ARRIVED, UINT32_MAX, 1));
        EQUAL(TAKE(segment, ARRIVED), 2);
    }
}

static void counts_wrap(void)
{
    new_segments(0);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        OK(gaspi_notify(segment, next, ARRIVED, UINT32_MAX - 1, 0, BLOCK));
        for (unsigned i = 0; i < 2; i++)
            REQUEST(0, .action = GASPIX_WRITE, .rank = next,
                    .arrived = {segment, ARRIVED, 1 + i * 3}, .done = {segment, DONE, UINT32_MAX});
        tell(segment, next, DONE + 1, 1);
        TAKE(segment, DONE + 1);
        EQUAL(peek(segment, ARRIVED), 3);
        while (peek(segment, DONE) != UINT32_MAX - 1)
            relax();
        TAKE_COUNT(segment, DONE, UINT32_MAX - 1);
    }
}

struct tally {
    gaspi_segment_id_t segment;
    unsigned additions;
    _Atomic unsigned collected;
};

/* At the home, two more threads collect: one takes, and one resets. */
static void add_or_collect(unsigned thread, void *context)
{
    struct tally *tally = context;
    for (unsigned i = 0; thread < THREADS && i < tally->additions; i++)
        REQUEST((gaspi_queue_id_t)thread, .action = i % 2 ? GASPIX_WRITE : GASPIX_ACCUMULATE,
                .rank = HOME, .remote = {.segment = tally->segment, .offset = 8UL * thread},
                .data = &i, .size = i % 3 ? 0 : sizeof i, .operation = GASPIX_OP_MAX,
                .arrived = {tally->segment, ARRIVED, 2});
    for (; thread >= THREADS && tally->collected < 2U * ranks * THREADS * tally->additions;
         relax()) {
        gaspi_notification_t value = 0;
        if (thread == THREADS)
            OK(gaspi_notify_reset(tally->segment, ARRIVED, &value));
        else if (gaspix_notify_take(tally->segment, ARRIVED, 3, GASPI_TEST) == GASPI_SUCCESS)
            value = 3;
        tally->collected += value;
    }
}

static void no_addition_is_lost_to_takes_or_resets(void)
{
    new_segments(8UL * THREADS);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        struct tally tally = {.segment = segment, .additions = scaled(2000)};
        in_threads(me == HOME ? THREADS + 2 : THREADS, add_or_collect, &tally);
        EQUAL(tally.collected, me == HOME ? 2U * ranks * THREADS * tally.additions : 0);
        SYNC();
        EXPECT(is_quiet(segment));
    }
}

/* Contiguous, or else transposed at both ends, which moves the same bytes in small blocks. */
static gaspix_request_t transfer_of(gaspix_action_t action, gaspi_segment_id_t segment, size_t size,
                                    bool is_shaped)
{
    gaspix_request_t request = {.action = action,
                                .rank = next,
                                .local.segment = !segment,
                                .remote = {.segment = segment, .offset = SIZE},
                                .result.segment = !segment,
                                .size = is_shaped ? 32 : size,
                                .operation = action == GASPIX_FETCH_ACCUMULATE ? GASPIX_OP_FETCH
                                                                               : GASPIX_OP_REPLACE};
    if (is_shaped) {
        request.repeat[0] = 2;
        request.repeat[1] = size / 64;
        request.local.stride[0] = request.remote.stride[0] = request.result.stride[0] = size / 2;
        request.local.stride[1] = request.remote.stride[1] = request.result.stride[1] = 32;
    }
    return request;
}

static size_t size_in_round(unsigned round)
{
    return round / 4 % 2 ? 64 : scaled(SIZE / 64) * 64UL;
}

static void arrived_gives_read_data_back_to_its_owner(void)
{
    new_segments(2UL * SIZE);
    for (unsigned round = 0; round < 16; round++) {
        gaspi_segment_id_t segment = round % 2;
        size_t size = size_in_round(round);
        gaspix_request_t request = transfer_of(round / 8 ? GASPIX_READ : GASPIX_FETCH_ACCUMULATE,
                                               segment, size, round / 2 % 2);
        request.arrived = (gaspix_count_t){ALLOCATED, ARRIVED, 1};
        fill(base_of(segment) + SIZE, size, mix(round, me));
        SYNC();
        OK(gaspix_post(&request, 0, BLOCK));
        TAKE_COUNT(ALLOCATED, ARRIVED, 1);
        memset(base_of(segment) + SIZE, 0, size);
        OK(gaspi_wait(0, BLOCK));
        VERIFY(base_of(!segment), size, mix(round, next));
    }
}

/* A source is spoiled as soon as `done` allows it. */
static void both_counts_come_without_any_call(void)
{
    new_segments(2UL * SIZE);
    for (unsigned round = 0; round < 32; round++) {
        gaspix_action_t action = GASPIX_WRITE + round / 8;
        gaspi_segment_id_t segment = round % 2;
        size_t size = size_in_round(round);
        bool is_read = action == GASPIX_READ || action == GASPIX_FETCH_ACCUMULATE;
        uint8_t *near = base_of(!segment), *far = base_of(segment) + SIZE;
        gaspix_request_t request = transfer_of(action, segment, size, round / 2 % 2);
        request.arrived = (gaspix_count_t){segment, ARRIVED, 1};
        request.done = (gaspix_count_t){segment, DONE, 1};
        fill(is_read ? far : near, size, mix(round, me));
        SYNC();
        OK(gaspix_post(&request, 0, BLOCK));
        while (peek(segment, DONE) != 1 + round / 2)
            relax();
        if (is_read)
            VERIFY(near, size, mix(round, next));
        memset(near, 0, size);
        while (peek(segment, ARRIVED) != 1 + round / 2)
            relax();
        if (!is_read)
            VERIFY(far, size, mix(round, previous));
        EQUAL(queue_size(0), 1 + round);
    }
}

static void post_late_or_sleep(unsigned thread, void *segment_id)
{
    gaspi_segment_id_t segment = *(gaspi_segment_id_t *)segment_id;
    if (thread > 0) {
        TAKE_COUNT(segment, thread == 1 ? ARRIVED : DONE, 2);
        return;
    }
    gaspix_request_t request = transfer_of(GASPIX_READ, segment, 64, true);
    request.arrived = (gaspix_count_t){segment, ARRIVED, 1};
    request.done = (gaspix_count_t){segment, DONE, 1};
    for (unsigned i = 0; i < 2; i++) {
        nap(10);
        OK(gaspix_post(&request, 0, BLOCK));
    }
}

static void counts_wake_threads_that_sleep(void)
{
    new_segments(2UL * SIZE);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        in_threads(3, post_late_or_sleep, &segment);
        EXPECT(is_quiet(segment));
    }
}

/* Returns the OR of the tags. */
static gaspi_tag_t await_events(gaspix_eq_t eq, unsigned count, bool uses_descriptor)
{
    gaspi_tag_t tags = 0;
    for (gaspi_number_t taken; count > 0; count -= taken) {
        struct pollfd file = {.events = POLLIN};
        gaspix_event_t event = {0};
        if (uses_descriptor && gaspix_eq_arm(eq, &file.fd) == GASPI_SUCCESS)
            EQUAL(poll(&file, 1, -1), 1);
        OK(gaspix_eq_wait(eq, 1, &event, &taken, BLOCK));
        OK(event.status);
        tags |= event.tag;
    }
    return tags;
}

static void watches_and_event_queues_see_requests(void)
{
    gaspix_eq_t eq;
    new_segments(2UL * SIZE);
    OK(gaspix_eq_create(&eq));
    OK(gaspix_queue_bind(1, eq));
    for (unsigned round = 0; round < 16; round++) {
        gaspi_segment_id_t segment = round % 2;
        gaspi_notification_t values[2];
        gaspix_request_t request = transfer_of(GASPIX_WRITE + round / 4, segment, 64, true);
        request.arrived = (gaspix_count_t){segment, ARRIVED, 5};
        request.done = (gaspix_count_t){segment, DONE, 6};
        request.tag = round % 3 ? 2 : GASPI_TAG_NULL;
        OK(gaspix_notify_watch(segment, ARRIVED, 2, values, previous, eq, 1));
        OK(gaspix_post(&request, 1, BLOCK));
        EQUAL(await_events(eq, 1 + !!request.tag, round / 2 % 2), 1 | request.tag);
        EXPECT(values[ARRIVED] == 5 && values[DONE] == 6);
        SYNC();
    }
    OK(gaspix_eq_delete(eq));
}

static void a_full_queue_takes_nothing(void)
{
    gaspi_number_t room;
    const unsigned long one = 1;
    OK(gaspi_queue_size_max(&room));
    new_segments(8);
    gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                .rank = next,
                                .data = &one,
                                .size = sizeof one,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_ULONG,
                                .arrived = {BOUND, ARRIVED, 1}};
    for (gaspi_number_t i = 0; i < room; i++)
        OK(gaspix_post(&request, 0, BLOCK));
    RETURNS(GASPI_QUEUE_FULL, gaspix_post(&request, 0, BLOCK));
    request.done = (gaspix_count_t){BOUND, DONE, 1};
    for (request.action = GASPIX_WRITE; request.action <= GASPIX_FLUSH; request.action++)
        RETURNS(GASPI_QUEUE_FULL, gaspix_post(&request, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    TAKE_COUNT(BOUND, ARRIVED, room);
    EQUAL(*(unsigned long *)base_of(ALLOCATED), room);
    EXPECT(is_quiet(BOUND));
}

static void a_flush_counts_behind_earlier_reads(void)
{
    size_t bytes = scaled(8 * MIB);
    uint8_t *data = new_segment(0, bytes);
    fill(data, bytes, me);
    SYNC();
    if (me == 1) {
        OK(gaspi_read(0, 0, 0, 0, 0, bytes, 0, BLOCK));
        OK(gaspix_post(&(gaspix_request_t){.action = GASPIX_FLUSH, .arrived = {0, ARRIVED, 1}}, 0,
                       BLOCK));
        OK(gaspi_wait(0, BLOCK));
        VERIFY(data, bytes, 0);
    } else if (me == 0) {
        OK(gaspix_notify_take(0, ARRIVED, 1, BLOCK));
        memset(data + bytes / 2, 0, bytes - bytes / 2);
    }
}

const struct test counts_tests[] = {
    {TEST(a_flush_counts_behind_earlier_reads, 4)},
    {TEST(a_take_subtracts_all_or_nothing, 4)},
    {TEST(counts_wrap, 4)},
    {TEST(no_addition_is_lost_to_takes_or_resets, 4)},
    {TEST(arrived_gives_read_data_back_to_its_owner, 4)},
    {TEST(both_counts_come_without_any_call, 4)},
    {TEST(counts_wake_threads_that_sleep, 4)},
    {TEST(watches_and_event_queues_see_requests, 4)},
    {TEST(a_full_queue_takes_nothing, 4)},
    {0},
};
