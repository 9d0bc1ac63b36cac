/* What is visible when, and progress without calls. Each test runs on both kinds of memory. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/gpu_memory.h"

/* Segment 0 is the source, 1 and 2 are the targets, and 3 takes the signals. */
enum { SOURCE, ALLOCATED, BOUND, SIGNALS, THREADS = 3 };

static size_t size;
static uint8_t *bound_memory;

static void set_up(void)
{
    size = scaled(256 * KIB) / 64 * 64 + 64;
    bound_memory = allocate(size);
    new_segment(SOURCE, size);
    new_segment(ALLOCATED, size);
    OK(gaspi_segment_use(BOUND, bound_memory, size, ALL, BLOCK, 0));
    new_segment(SIGNALS, 64);
}

static void tear_down(void)
{
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    OK(gaspi_segment_delete(BOUND));
    free(bound_memory);
}

static gaspi_segment_id_t target_of(unsigned round)
{
    return round % 2 ? BOUND : ALLOCATED;
}

static void write_round(unsigned round, gaspi_rank_t rank, gaspi_queue_id_t queue)
{
    fill(base_of(SOURCE), size, mix(round, me));
    OK(gaspi_write(SOURCE, 0, rank, target_of(round), 0, size, queue, BLOCK));
}

static void notifications_follow_writes_to_other_segments(void)
{
    gaspi_segment_id_t from = SOURCE, to = SIGNALS;
    gaspi_offset_t offset = 0;
    gaspi_size_t length = 8;
    set_up();
    for (unsigned round = 0; round < 6 * scaled(8); round++) {
        write_round(round, next, 0);
        if (round % 3 == 0)
            OK(gaspi_notify(SIGNALS, next, 0, 1, 0, BLOCK));
        else if (round % 3 == 1)
            OK(gaspi_write_notify(SOURCE, 0, next, SIGNALS, 0, 8, 0, 1, 0, BLOCK));
        else
            OK(gaspi_write_list_notify(1, &from, &offset, next, &to, &offset, &length, SIGNALS, 0,
                                       1, 0, BLOCK));
        TAKE(SIGNALS, 0);
        VERIFY(base_of(target_of(round)), size, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
    tear_down();
}

static void write_share(unsigned thread, void *context)
{
    const unsigned *round = context;
    size_t begin = size * thread / THREADS, end = size * (thread + 1) / THREADS;
    OK(gaspi_write(SOURCE, begin, next, target_of(*round), begin, end - begin, 0, BLOCK));
}

static void notification_follows_other_threads_writes(void)
{
    set_up();
    for (unsigned round = 0; round < 2 * scaled(8); round++) {
        fill(base_of(SOURCE), size, mix(round, me));
        in_threads(THREADS, write_share, &round);
        OK(gaspi_notify(SIGNALS, next, 0, 1, 0, BLOCK));
        /* A reset alone must make the data visible too. */
        for (gaspi_notification_t value = 0; !value; relax())
            OK(gaspi_notify_reset(SIGNALS, 0, &value));
        VERIFY(base_of(target_of(round)), size, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
    tear_down();
}

/* Ever shorter writes cover the start of the one before, so a small one that overtakes is lost. */
static void writes_apply_in_posting_order(void)
{
    set_up();
    uint8_t *source = base_of(SOURCE);
    for (size_t length = size / 2; length > 0; length /= 2)
        set_bytes(source + length, (uint8_t)(length % 251), length);
    for (unsigned round = 0; round < 2; round++) {
        for (size_t length = size / 2; length > 0; length /= 2) {
            OK(gaspi_write(SOURCE, length, next, target_of(round), 0, length, 0, BLOCK));
            OK(gaspi_notify(SIGNALS, next, 2 + round, (gaspi_notification_t)length, 0, BLOCK));
        }
        tell(SIGNALS, next, round, 1);
        TAKE(SIGNALS, round);
        EQUAL(TAKE(SIGNALS, 2 + round), 1);
        for (size_t length = size / 2; length > 0; length /= 2)
            VERIFY_ALL_ARE(base_of(target_of(round)) + length / 2, length - length / 2,
                           (uint8_t)(length % 251));
    }
    tear_down();
}

/* Words in a row and scattered ones cover each other, with notifications in between. */
static void overlapping_words_apply_in_posting_order(void)
{
    enum { WORDS = 96, WORD = sizeof(uint64_t), PASSES = 6 };
    uint8_t *source = new_segment(SOURCE, (size_t)PASSES * WORDS * WORD);
    uint8_t *target = new_segment(ALLOCATED, (size_t)WORDS * WORD);
    fill(source, (size_t)PASSES * WORDS * WORD, 1);
    for (unsigned round = 0; round < 4; round++) {
        size_t last_source[WORDS];
        for (size_t i = 0; i < (size_t)PASSES * WORDS; i++) {
            bool is_scattered = (i / WORDS + round) % 3 == 2;
            size_t word = (is_scattered ? mix(round, i) : i) % WORDS;
            last_source[word] = i * WORD;
            if (i % 7 == round)
                POST(0, gaspi_write_notify(SOURCE, i * WORD, next, ALLOCATED, word * WORD, WORD, 1,
                                           1, 0, BLOCK));
            else
                POST(0,
                     gaspi_write(SOURCE, i * WORD, next, ALLOCATED, word * WORD, WORD, 0, BLOCK));
        }
        tell(ALLOCATED, next, 0, 1);
        TAKE(ALLOCATED, 0);
        for (size_t word = 0; word < WORDS; word++)
            if (!are_same_bytes(target + word * WORD, source + last_source[word], WORD))
                fail(HERE, "the word at byte %zu is not the last that was written", word * WORD);
        SYNC();
    }
}

/* A write may arrive as a plain store, so this races by design. It orders nothing. */
__attribute__((no_sanitize("thread"), noinline)) static void poll_word(const uint8_t *word,
                                                                       uint64_t value)
{
    reach(HERE);
    while (may_be_on_gpu(word) ? !are_same_bytes(word, &value, sizeof value)
                               : *(const volatile uint64_t *)word != value)
        relax();
}

/* For data that only a polled word orders, which the thread sanitizer cannot know. */
__attribute__((no_sanitize("thread"), noinline)) static void
verify_polled(const volatile uint8_t *data, size_t length, uint64_t seed)
{
    if (may_be_on_gpu((const void *)data)) {
        VERIFY((const void *)data, length, seed);
        return;
    }
    uint8_t *copy = allocate(length);
    atomic_thread_fence(memory_order_acquire);
    for (size_t i = length; i--;)
        copy[i] = data[i];
    VERIFY(copy, length, seed);
    free(copy);
}

/* The flag directly follows its data in memory, or lies in another segment. */
static void polled_word_follows_larger_writes(void)
{
    set_up();
    size_t length = size - 8;
    uint64_t *value = (uint64_t *)base_of(SIGNALS) + 1;
    for (unsigned round = 0; round < 8; round++) {
        gaspi_segment_id_t target = target_of(round), flagged = round % 4 < 2 ? target : SIGNALS;
        size_t flag = flagged == SIGNALS ? 0 : length;
        fill(base_of(SOURCE), length, mix(round, me));
        move_bytes(value, &(uint64_t){round + 1}, sizeof *value);
        OK(gaspi_write(SOURCE, 0, next, target, 0, length, 0, BLOCK));
        OK(gaspi_write(SIGNALS, 8, next, flagged, flag, 8, 0, BLOCK));
        poll_word(base_of(flagged) + flag, round + 1);
        verify_polled(base_of(target), length, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
    tear_down();
}

/* The target is host memory, which a program can poll. */
static void polled_word_follows_writes_from_a_gpu(void)
{
    enum { FROM, TO, LENGTH = 3000 };
    uint8_t *from = new_gpu_segment(FROM, LENGTH + 8, ALL, false);
    uint8_t *to = new_gpu_segment(TO, LENGTH + 8, ALL, true);
    for (uint64_t round = 1; round <= 8; round++) {
        fill(from, LENGTH, mix(round, me));
        move_bytes(from + LENGTH, &round, sizeof round);
        OK(gaspi_write(FROM, 0, next, TO, 0, LENGTH, 0, BLOCK));
        OK(gaspi_write(FROM, LENGTH, next, TO, LENGTH, sizeof round, 0, BLOCK));
        poll_word(to + LENGTH, round);
        verify_polled(to, LENGTH, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
}

enum signal { BY_NOTIFICATION, BY_MESSAGE, BY_ATOMIC, BY_BARRIER, BY_REDUCTION, SIGNAL_KINDS };

/* From the even rank of each pair to the odd one. */
static void pass_signal(enum signal signal)
{
    gaspi_rank_t sender;
    gaspi_atomic_value_t old = 0;
    bool sends = me % 2 == 0;
    if (signal == BY_BARRIER)
        SYNC();
    else if (signal == BY_REDUCTION)
        roll_call(ALL, everybody(), 0);
    else if (signal == BY_NOTIFICATION && sends)
        tell(SIGNALS, partner, 0, 1);
    else if (signal == BY_NOTIFICATION)
        TAKE(SIGNALS, 0);
    else if (signal == BY_MESSAGE && sends)
        OK(gaspi_passive_send(SIGNALS, 8, partner, 8, BLOCK));
    else if (signal == BY_MESSAGE)
        OK(gaspi_passive_receive(SIGNALS, 8, &sender, 8, BLOCK));
    else if (sends)
        OK(gaspi_atomic_fetch_add(SIGNALS, 0, partner, 1, &old, BLOCK));
    else
        for (; old != 1; relax())
            OK(gaspi_atomic_compare_swap(SIGNALS, 0, me, 1, 0, &old, BLOCK));
}

static void waited_write_is_visible_after_any_signal(void)
{
    set_up();
    for (unsigned round = 0; round < 2 * SIGNAL_KINDS * scaled(4); round++) {
        if (me % 2 == 0) {
            write_round(round, partner, 1);
            OK(gaspi_wait(1, BLOCK));
            set_bytes(base_of(SOURCE), 0, size);
        }
        pass_signal((enum signal)(round / 2 % SIGNAL_KINDS));
        if (me % 2 == 1)
            VERIFY(base_of(target_of(round)), size, mix(round, partner));
        SYNC();
    }
    tear_down();
}

static void waited_write_is_visible_to_all_after_a_barrier(void)
{
    set_up();
    for (unsigned round = 0; round < 2 * scaled(8); round++) {
        write_round(round, next, 1);
        OK(gaspi_wait(1, BLOCK));
        SYNC();
        OK(gaspi_read(SOURCE, 0, previous, target_of(round), 0, size, 2, BLOCK));
        OK(gaspi_wait(2, BLOCK));
        VERIFY(base_of(SOURCE), size, mix(round, (previous + ranks - 1U) % ranks));
        SYNC();
    }
    tear_down();
}

/* After posting, each rank only watches its memory. The ring closes if nobody needs a call. */
/* A barrier of four ranks sends nothing to the previous rank, which could push the write along. */
static void waited_write_is_visible_to_its_target_after_a_barrier(void)
{
    uint64_t *words = (uint64_t *)new_segment(0, 2 * sizeof *words);
    for (uint64_t round = 1; round <= 100; round++) {
        move_bytes(words, &round, sizeof round);
        OK(gaspi_write(0, 0, previous, 0, sizeof *words, sizeof *words, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        SYNC();
        EXPECT(are_same_bytes(words + 1, &round, sizeof round));
        SYNC();
    }
    delete_segment(0);
}

static void requests_advance_without_calls(void)
{
    enum { PIECES = 512 };
    set_up();
    fill(base_of(SOURCE), size, me);
    move_bytes(base_of(SIGNALS) + 8, &(uint64_t){42}, 8);
    const uint8_t *flag = base_of(SIGNALS);
    SYNC();
    for (size_t i = 0; i < PIECES; i++) {
        size_t begin = size * (i / 2) / (PIECES / 2), end = size * (i / 2 + 1) / (PIECES / 2);
        OK(gaspi_write(SOURCE, begin, next, target_of((unsigned)i), begin, end - begin, 0, BLOCK));
    }
    OK(gaspi_write(SIGNALS, 8, next, SIGNALS, 0, 8, 0, BLOCK));
    poll_word(flag, 42);
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    VERIFY(base_of(ALLOCATED), size, previous);
    VERIFY(base_of(BOUND), size, previous);
    tear_down();
}

static void target_need_not_call(void)
{
    gaspi_atomic_value_t old;
    set_up();
    const uint8_t *flag = base_of(SIGNALS);
    fill(base_of(ALLOCATED), size, me);
    fill(bound_memory + 8, size - 8, me);
    SYNC();
    if (me % 2 == 0) {
        OK(gaspi_read(SOURCE, 0, partner, ALLOCATED, 0, size, 5, BLOCK));
        OK(gaspi_wait(5, BLOCK));
        VERIFY(base_of(SOURCE), size, partner);
        OK(gaspi_read(SOURCE, 0, partner, BOUND, 8, size - 8, 5, BLOCK));
        OK(gaspi_wait(5, BLOCK));
        VERIFY(base_of(SOURCE), size - 8, partner);
        OK(gaspi_atomic_fetch_add(BOUND, 0, partner, 1, &old, BLOCK));
        OK(gaspi_segment_alloc(9, 8, GASPI_ALLOC_DEFAULT));
        OK(gaspi_segment_register(9, partner, BLOCK));
        OK(gaspi_disconnect(partner, BLOCK));
        OK(gaspi_connect(partner, BLOCK));
        OK(gaspi_proc_ping(partner, BLOCK));
        OK(gaspi_atomic_fetch_add(SIGNALS, 0, partner, 1, &old, BLOCK));
    } else {
        poll_word(flag, 1);
    }
    tear_down();
}

const struct test ordering_tests[] = {
    {TEST(notifications_follow_writes_to_other_segments, 4)},
    {TEST(notification_follows_other_threads_writes, 4)},
    {TEST(writes_apply_in_posting_order, 4)},
    {TEST(overlapping_words_apply_in_posting_order, 4)},
    {TEST(polled_word_follows_larger_writes, 4)},
    {TEST(polled_word_follows_writes_from_a_gpu, 4)},
    {TEST(waited_write_is_visible_after_any_signal, 4)},
    {TEST(waited_write_is_visible_to_all_after_a_barrier, 4)},
    {TEST(waited_write_is_visible_to_its_target_after_a_barrier, 4)},
    {TEST(requests_advance_without_calls, 4)},
    {TEST(target_need_not_call, 4)},
    {0},
};
