/* Requests keep their order with plain writes and notifications, although transports carry them in
 * different ways. A flush makes them visible to every rank. */
#include <string.h>

#include "tests/suite/requests.h"

enum { SIZE = 1024, LARGE = 160 << 10, SOURCES = 0, TARGET = 2 * LARGE, SPARE = 3 * LARGE };
enum { SEGMENT_SIZE = 4 * LARGE, WORD = SEGMENT_SIZE - 8 };
enum { SIGNAL, EARLIER, DONE };

/* Ways to replace the target's bytes with a source's. */
enum carrier { PLAIN, PLAIN_LARGE, DATA, SMALL_BLOCKS, LARGE_BLOCKS, ACCUMULATE, FETCH, CARRIERS };
enum signal { NOTIFY, WRITE_NOTIFY, PURE_COUNT, COUNTED_WRITE, COUNTED_ACCUMULATE, SIGNALS };

static size_t size_of(enum carrier carrier)
{
    return carrier == PLAIN_LARGE ? SIZE + scaled(LARGE - SIZE) : SIZE;
}

/* There are two sources, so that two carriers can be under way. */
static void carry(enum carrier carrier, unsigned source, gaspi_rank_t rank,
                  gaspi_segment_id_t segment, uint64_t seed)
{
    static const gaspi_offset_t halves[] = {SIZE / 2, 0};
    size_t offset = SOURCES + source * (size_t)LARGE;
    fill(base_of(ALLOCATED) + offset, size_of(carrier), seed);
    gaspix_request_t request = {.action = GASPIX_WRITE,
                                .rank = rank,
                                .local.offset = offset,
                                .remote = {.segment = segment, .offset = TARGET},
                                .result.offset = SPARE + (1 + source) * SIZE,
                                .size = SIZE,
                                .operation = GASPIX_OP_REPLACE};
    if (carrier == PLAIN || carrier == PLAIN_LARGE) {
        OK(gaspi_write(ALLOCATED, offset, rank, segment, TARGET, size_of(carrier), 0, BLOCK));
        return;
    }
    if (carrier == DATA) {
        request.data = base_of(ALLOCATED) + offset;
    } else if (carrier == SMALL_BLOCKS) {
        request.size = 8;
        request.repeat[0] = 8;
        request.repeat[1] = SIZE / 64;
        request.local.stride[0] = request.remote.stride[0] = SIZE / 8;
        request.local.stride[1] = request.remote.stride[1] = 8;
    } else if (carrier == LARGE_BLOCKS) {
        request.size = SIZE / 2;
        request.repeat[0] = 2;
        request.local.at = request.remote.at = halves;
    } else {
        request.action = carrier == ACCUMULATE ? GASPIX_ACCUMULATE : GASPIX_FETCH_ACCUMULATE;
    }
    OK(gaspix_post(&request, 0, BLOCK));
}

static void give_signal(enum signal signal, gaspi_segment_id_t segment, gaspi_queue_id_t queue)
{
    if (signal == NOTIFY)
        OK(gaspi_notify(segment, next, SIGNAL, 1, queue, BLOCK));
    else if (signal == WRITE_NOTIFY)
        OK(gaspi_write_notify(BOUND, 0, next, segment, SPARE, 8, SIGNAL, 1, queue, BLOCK));
    else
        REQUEST(queue, .action = signal == COUNTED_ACCUMULATE ? GASPIX_ACCUMULATE : GASPIX_WRITE,
                .rank = next, .local.segment = BOUND,
                .remote = {.segment = segment, .offset = SPARE},
                .size = signal == PURE_COUNT ? 0 : 8, .operation = GASPIX_OP_SUM,
                .arrived = {segment, SIGNAL, 1});
}

static void end_round(void)
{
    OK(gaspi_wait(0, BLOCK));
    OK(gaspi_wait(1, BLOCK));
    SYNC();
}

/* Each round has two choices of memory. A smaller scale draws one of the four pairs. */
static bool is_drawn(unsigned round)
{
    return scaled(10) == 10 || round % 4 == mix(test_seed(), round / 4) % 4;
}

static void signal_after_carrier(gaspi_queue_id_t queue)
{
    new_segments(SEGMENT_SIZE);
    for (unsigned round = 0; round < CARRIERS * SIGNALS * 4; round++) {
        if (!is_drawn(round))
            continue;
        enum carrier carrier = round / 4 / SIGNALS;
        gaspi_segment_id_t written = round % 2, signalled = round / 2 % 2;
        carry(carrier, 0, next, written, mix(round, me));
        if (queue != 0)
            OK(gaspi_wait(0, BLOCK));
        give_signal(round / 4 % SIGNALS, signalled, queue);
        EQUAL(TAKE(signalled, SIGNAL), 1);
        VERIFY(base_of(written) + TARGET, size_of(carrier), mix(round, previous));
        end_round();
    }
}

static void any_signal_follows_any_write(void)
{
    signal_after_carrier(0);
}

static void any_signal_on_another_queue_follows_a_waited_write(void)
{
    signal_after_carrier(1);
}

static void of_any_two_writes_the_later_stays(void)
{
    new_segments(SEGMENT_SIZE);
    for (unsigned round = 0; round < CARRIERS * CARRIERS * 2; round++) {
        enum carrier first = round / 2 / CARRIERS, second = round / 2 % CARRIERS;
        gaspi_segment_id_t segment = round % 2;
        if (!is_drawn(round))
            continue;
        carry(first, 0, next, segment, mix(~round, me));
        carry(second, 1, next, segment, mix(round, me));
        give_signal(NOTIFY, segment, 0);
        TAKE(segment, SIGNAL);
        VERIFY(base_of(segment) + TARGET, size_of(second), mix(round, previous));
        end_round();
        if (second == FETCH)
            VERIFY(base_of(ALLOCATED) + SPARE + 2UL * SIZE, SIZE, mix(~round, me));
    }
}

static void counts_and_notifications_follow_each_other(void)
{
    new_segments(SEGMENT_SIZE);
    for (unsigned round = 0; round < 2 * SIGNALS * 4; round++) {
        gaspi_segment_id_t earlier = round % 2, later = round / 2 % 2;
        if (!is_drawn(round))
            continue;
        if (round / 4 % 2)
            OK(gaspi_notify(earlier, next, EARLIER, 7, 0, BLOCK));
        else
            REQUEST(0, .action = GASPIX_WRITE, .rank = next, .data = &round, .size = sizeof round,
                    .remote = {.segment = BOUND, .offset = TARGET},
                    .arrived = {earlier, EARLIER, 7});
        give_signal(round / 8, later, 0);
        TAKE(later, SIGNAL);
        EQUAL(peek(earlier, EARLIER), 7);
        TAKE(earlier, EARLIER);
        end_round();
    }
}

static void a_typed_atomic_follows_a_waited_write(void)
{
    new_segments(SEGMENT_SIZE);
    for (unsigned round = 0; round < CARRIERS * 4; round++) {
        gaspi_segment_id_t written = round % 2, added = round / 2 % 2;
        if (!is_drawn(round))
            continue;
        carry(round / 4, 0, next, written, mix(round, me));
        OK(gaspi_wait(0, BLOCK));
        add_to_word(added, WORD, next, 1);
        while (add_to_word(added, WORD, me, 0) == 0)
            relax();
        VERIFY(base_of(written) + TARGET, size_of(round / 4), mix(round, previous));
        EQUAL(add_to_word(added, WORD, me, ~0UL), 1);
        end_round();
    }
}

enum report { BY_WAIT, BY_DONE, BY_TAG, REPORTS };

static void flush(gaspi_rank_t rank, enum report report)
{
    REQUEST(0, .action = GASPIX_FLUSH, .rank = rank, .done = {BOUND, DONE, report == BY_DONE},
            .tag = report == BY_TAG);
    if (report == BY_DONE)
        TAKE_COUNT(BOUND, DONE, 1);
    else
        OK(report == BY_TAG ? await_tag(0, 1) : gaspi_wait(0, BLOCK));
}

/* Each rank tells the previous one, which then reads from the target. */
static void a_flush_makes_writes_visible_to_a_third_rank(void)
{
    new_segments(SEGMENT_SIZE);
    gaspi_rank_t next_but_one = (gaspi_rank_t)((me + 2) % ranks);
    for (unsigned round = 0; round < CARRIERS * REPORTS * 4; round++) {
        enum carrier carrier = round / 4 / REPORTS;
        gaspi_segment_id_t segment = round % 2;
        if (!is_drawn(round))
            continue;
        carry(carrier, 0, next, segment, mix(round, me));
        flush(round / 2 % 2 ? GASPIX_ANY_RANK : next, round / 4 % REPORTS);
        OK(gaspi_notify(ALLOCATED, previous, SIGNAL, 1, 1, BLOCK));
        TAKE(ALLOCATED, SIGNAL);
        OK(gaspi_read(BOUND, 0, next_but_one, segment, TARGET, size_of(carrier), 1, BLOCK));
        OK(gaspi_wait(1, BLOCK));
        VERIFY(base_of(BOUND), size_of(carrier), mix(round, next));
        end_round();
    }
}

static void a_flush_completes_reads(void)
{
    size_t size = scaled(LARGE / 64) * 16UL;
    new_segments(SEGMENT_SIZE);
    fill(base_of(ALLOCATED), size, me);
    fill(base_of(BOUND), size, me);
    SYNC();
    for (unsigned round = 0; round < REPORTS * 4; round++) {
        uint8_t *landing = memset(base_of(ALLOCATED) + TARGET, 0, ranks * size);
        bool is_for_all = round / 2 % 2;
        for (gaspi_rank_t rank = 0; rank < ranks; rank++)
            REQUEST(0, .action = GASPIX_READ, .rank = rank, .remote.segment = round % 2,
                    .local.offset = TARGET + rank * size, .size = size);
        flush(is_for_all ? GASPIX_ANY_RANK : next, round / 4);
        for (gaspi_rank_t rank = 0; rank < ranks; rank++)
            if (is_for_all || rank == next)
                VERIFY(landing + rank * size, size, rank);
        OK(gaspi_wait(0, BLOCK));
    }
}

static void a_flush_counts_at_its_rank_and_needs_no_request(void)
{
    new_segments(SEGMENT_SIZE);
    for (enum report report = 0; report < REPORTS; report++) {
        flush(next, report);
        flush(me, report);
        flush(GASPIX_ANY_RANK, report);
    }
    for (enum carrier carrier = 0; carrier < CARRIERS; carrier++) {
        carry(carrier, 0, next, BOUND, mix(carrier, me));
        REQUEST(0, .action = GASPIX_FLUSH, .rank = next, .arrived = {ALLOCATED, SIGNAL, 2},
                .done = {ALLOCATED, DONE, 1});
        EQUAL(TAKE(ALLOCATED, SIGNAL), 2);
        VERIFY(base_of(BOUND) + TARGET, size_of(carrier), mix(carrier, previous));
        EQUAL(TAKE(ALLOCATED, DONE), 1);
        end_round();
    }
}

const struct test request_order_tests[] = {
    {TEST(any_signal_follows_any_write, 4)},
    {TEST(any_signal_on_another_queue_follows_a_waited_write, 4)},
    {TEST(of_any_two_writes_the_later_stays, 4)},
    {TEST(counts_and_notifications_follow_each_other, 4)},
    {TEST(a_typed_atomic_follows_a_waited_write, 4)},
    {TEST(a_flush_makes_writes_visible_to_a_third_rank, 4)},
    {TEST(a_flush_completes_reads, 4)},
    {TEST(a_flush_counts_at_its_rank_and_needs_no_request, 4)},
    {0},
};
