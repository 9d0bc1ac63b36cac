/* Locks among ranks that live. request_failures.c has those that do not. */
#include <pthread.h>
#include <string.h>

#include "tests/suite/requests.h"

enum { HOME = 0, LOCK = GASPIX_LOCK_SIZE, GUARDED = 2 * GASPIX_LOCK_SIZE, SCRATCH = GUARDED + 64 };
enum { THREADS = 2, SIZE = SCRATCH + 16 * THREADS };

static void for_both_kinds(size_t size, void (*body)(gaspi_segment_id_t segment))
{
    new_segments(size);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        body(segment);
        SYNC();
        /* Nothing of the test is left to hold it. */
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
        OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
        SYNC();
    }
}

/* For a lock that cannot be had. The ping follows the claim to the owner. */
static void queue_up(gaspi_segment_id_t segment, gaspix_lock_mode_t mode)
{
    TIMES_OUT(gaspix_lock(segment, LOCK, HOME, mode, GASPI_TEST));
    OK(gaspi_proc_ping(HOME, BLOCK));
}

struct contest {
    gaspi_segment_id_t segment;
    _Atomic unsigned long increments;
};

/* False if the claim was withdrawn, perhaps just as it was granted. */
static bool claim(gaspi_segment_id_t segment, gaspix_lock_mode_t mode, uint64_t choice)
{
    if (choice % 4 > 0) {
        POLL(gaspix_lock(segment, LOCK, HOME, mode, choice % 4 == 1 ? GASPI_TEST : BLOCK));
        return true;
    }
    return !needs_retry(HERE, "gaspix_lock", gaspix_lock(segment, LOCK, HOME, mode, GASPI_TEST));
}

/* Two words are equal whenever the lock is free. Only the unlock completes their writes. */
static void read_or_increment(unsigned thread, void *context)
{
    struct contest *contest = context;
    gaspi_segment_id_t segment = contest->segment;
    size_t scratch = SCRATCH + 16UL * thread;
    const unsigned long *words = (void *)(base_of(ALLOCATED) + scratch);
    gaspi_queue_id_t queue = (gaspi_queue_id_t)(3 * thread);
    for (unsigned step = 0; step < 2 + scaled(100); step++) {
        uint64_t seed = mix(mix(test_seed(), step), me * THREADS + thread);
        gaspix_lock_mode_t mode = mix(seed, 0) % 3 ? GASPIX_EXCLUSIVE : GASPIX_SHARED;
        bool is_held = claim(segment, mode, mix(seed, 1));
        if (is_held) {
            OK(gaspi_read(ALLOCATED, scratch, HOME, segment, GUARDED, 16, queue, BLOCK));
            OK(gaspi_wait(queue, BLOCK));
            EQUAL(words[0], words[1]);
        }
        if (is_held && mode == GASPIX_EXCLUSIVE) {
            for (size_t i = 0; i < 2; i++)
                REQUEST((gaspi_queue_id_t)(queue + 1 + i), .action = GASPIX_WRITE, .rank = HOME,
                        .remote = {.segment = segment, .offset = GUARDED + 8 * i},
                        .data = &(unsigned long){words[0] + 1}, .size = 8);
            contest->increments++;
        }
        POLL(gaspix_unlock(segment, LOCK, HOME, mix(seed, 2) % 4 ? BLOCK : GASPI_TEST));
    }
}

static void contend(gaspi_segment_id_t segment)
{
    struct contest contest = {.segment = segment};
    in_threads(THREADS, read_or_increment, &contest);
    unsigned long total = contest.increments;
    OK(gaspi_allreduce(&total, &total, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, ALL, BLOCK));
    EQUAL(add_to_word(segment, GUARDED, HOME, 0), total);
}

static void writers_exclude_everybody(void)
{
    for_both_kinds(SIZE, contend);
}

struct meeting {
    gaspi_segment_id_t segment;
    pthread_barrier_t barrier;
};

/* One more thread meets the other ranks while all hold the lock, and tries to have it alone. */
static void share_or_intrude(unsigned thread, void *context)
{
    struct meeting *meeting = context;
    bool intrudes = thread == THREADS;
    if (!intrudes)
        OK(gaspix_lock(meeting->segment, LOCK, HOME, GASPIX_SHARED, BLOCK));
    pthread_barrier_wait(&meeting->barrier);
    if (intrudes) {
        SYNC();
        TIMES_OUT(gaspix_lock(meeting->segment, LOCK, HOME, GASPIX_EXCLUSIVE, 2));
    }
    pthread_barrier_wait(&meeting->barrier);
    if (intrudes) {
        OK(gaspix_lock(meeting->segment, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
        EQUAL(add_to_word(meeting->segment, GUARDED, HOME, 0), ranks * THREADS);
    } else {
        add_to_word(meeting->segment, GUARDED, HOME, 1);
    }
    OK(gaspix_unlock(meeting->segment, LOCK, HOME, BLOCK));
}

static void share(gaspi_segment_id_t segment)
{
    struct meeting meeting = {.segment = segment};
    EQUAL(pthread_barrier_init(&meeting.barrier, NULL, THREADS + 1), 0);
    in_threads(THREADS + 1, share_or_intrude, &meeting);
    pthread_barrier_destroy(&meeting.barrier);
}

static void all_threads_share_one_lock(void)
{
    for_both_kinds(SIZE, share);
}

/* The shared claim would suit the holder, but does not pass the exclusive one before it. */
static void queue_in_turn(gaspi_segment_id_t segment)
{
    static const gaspi_rank_t order[] = {HOME, 3, 1, 2};
    unsigned turn = 0;
    while (order[turn] != me)
        turn++;
    gaspix_lock_mode_t mode = turn % 2 ? GASPIX_EXCLUSIVE : GASPIX_SHARED;
    if (me == HOME) {
        OK(gaspix_lock(segment, LOCK, HOME, mode, BLOCK));
    } else {
        hold_back(1);
        queue_up(segment, mode);
    }
    let_go(order[(turn + 1) % ranks]);
    if (me == HOME)
        hold_back(1);
    else
        OK(gaspix_lock(segment, LOCK, HOME, mode, BLOCK));
    EQUAL(add_to_word(segment, GUARDED, HOME, 1), turn);
    OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
}

static void claims_are_granted_in_order(void)
{
    for_both_kinds(SIZE, queue_in_turn);
}

static void withdraw(gaspi_segment_id_t segment)
{
    if (me == 1)
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_SHARED, BLOCK));
    SYNC();
    if (me == 2)
        queue_up(segment, GASPIX_EXCLUSIVE);
    SYNC();
    if (me == 3)
        queue_up(segment, GASPIX_SHARED);
    SYNC();
    if (me == 2) {
        RETURNS(GASPI_ERROR, gaspix_lock(segment, LOCK, HOME, GASPIX_SHARED, BLOCK));
        TIMES_OUT(gaspix_lock(segment, LOCK, HOME, GASPIX_EXCLUSIVE, 2));
        OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
    }
    if (me == 3)
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_SHARED, BLOCK));
    SYNC();
    RETURNS(me % 2 ? GASPI_SUCCESS : GASPI_ERROR, gaspix_unlock(segment, LOCK, HOME, BLOCK));
}

static void a_withdrawal_lets_the_next_claim_in(void)
{
    for_both_kinds(SIZE, withdraw);
}

static void abandon_grant(gaspi_segment_id_t segment)
{
    if (me == 1)
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
    SYNC();
    if (me == 2)
        queue_up(segment, GASPIX_EXCLUSIVE);
    SYNC();
    if (me == 1) {
        OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
        queue_up(segment, GASPIX_SHARED);
    }
    SYNC();
    if (me == 1)
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_SHARED, BLOCK));
    if (me == 1 || me == 2)
        OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
}

static void a_claim_that_timed_out_is_granted_all_the_same(void)
{
    for_both_kinds(SIZE, abandon_grant);
}

enum { LOCKS = 2 * 4 * 5 };

static gaspi_return_t lock_number(unsigned number, gaspix_lock_mode_t mode)
{
    return gaspix_lock(number % 2, (number / 8 * 4UL + me) * GASPIX_LOCK_SIZE, number / 2 % 4, mode,
                       BLOCK);
}

static gaspi_return_t unlock_number(unsigned number)
{
    return gaspix_unlock(number % 2, (number / 8 * 4UL + me) * GASPIX_LOCK_SIZE, number / 2 % 4,
                         BLOCK);
}

static void unlock_anothers(unsigned thread, void *unused)
{
    (void)thread, (void)unused;
    for (unsigned number = 0; number < LOCKS; number++)
        RETURNS(GASPI_ERROR, unlock_number(number));
}

/* Locks differ in any of segment, rank and offset. */
static void one_thread_holds_many(void)
{
    new_segments((size_t)LOCKS / 2 * GASPIX_LOCK_SIZE);
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned number = 0; number < LOCKS; number++)
            OK(lock_number(number, (number / 3 + round) % 2));
        for (unsigned number = 0; number < LOCKS; number++)
            RETURNS(GASPI_ERROR, lock_number(number, number % 2));
        in_threads(1, unlock_anothers, NULL);
        for (unsigned i = 0; i < LOCKS; i++) {
            OK(unlock_number((i * 7 + round) % LOCKS));
            RETURNS(GASPI_ERROR, unlock_number((i * 7 + round) % LOCKS));
        }
    }
}

enum { QUEUES = 4, PIECE_MAX = 160 << 10, SOURCES = SIZE + QUEUES * PIECE_MAX };
enum { LANDING = SOURCES + QUEUES * PIECE_MAX, FETCHED = LANDING + QUEUES * PIECE_MAX };

static void post_pieces(gaspi_segment_id_t segment, size_t piece, uint64_t seed)
{
    fill(base_of(BOUND) + SOURCES, QUEUES * piece, seed);
    for (gaspi_queue_id_t queue = 0; queue != QUEUES; queue++)
        REQUEST(queue, .action = queue % 2 ? GASPIX_WRITE : GASPIX_ACCUMULATE, .rank = HOME,
                .local = {.segment = BOUND, .offset = SOURCES + queue * piece},
                .remote = {.segment = segment, .offset = SIZE + queue * piece}, .size = piece,
                .operation = GASPIX_OP_REPLACE);
}

/* Each holder finds what the last one has posted, in the other kind of memory than the lock's. */
static void hand_over(gaspi_segment_id_t segment)
{
    size_t piece = scaled(PIECE_MAX / 8) * 8UL;
    uint8_t *memory = base_of(ALLOCATED);
    for (unsigned round = 0; round < 2; round++) {
        OK(gaspix_lock(segment, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
        unsigned long turn = add_to_word(segment, GUARDED, HOME, 1);
        OK(gaspi_read(ALLOCATED, LANDING, HOME, !segment, SIZE, QUEUES * piece, QUEUES, BLOCK));
        OK(gaspi_wait(QUEUES, BLOCK));
        if (turn > 0)
            VERIFY(memory + LANDING, QUEUES * piece, turn - 1);
        post_pieces(!segment, piece, turn);
        memset(memory + FETCHED, 0, 64);
        OK(gaspi_read(ALLOCATED, FETCHED, HOME, segment, FETCHED + 64, 64, QUEUES, BLOCK));
        OK(gaspix_unlock(segment, LOCK, HOME, BLOCK));
        VERIFY(memory + FETCHED, 64, HOME);
        EXPECT(queue_size(0) > 0);
    }
}

static void an_unlock_completes_all_queues(void)
{
    new_segments(FETCHED + 128);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        fill(base_of(segment) + FETCHED + 64, 64, me);
        SYNC();
        hand_over(segment);
    }
}

static void deletion_ends_holds_and_claims(void)
{
    new_segments(SIZE);
    gaspi_segment_id_t passing = MEMORY_KINDS;
    for (unsigned kind = 0; kind < MEMORY_KINDS; kind++) {
        static _Alignas(GASPIX_LOCK_SIZE) uint8_t memory[SIZE];
        OK(gaspi_segment_use(passing, kind == BOUND ? memory : NULL, SIZE, ALL, BLOCK, 0));
        memset(base_of(passing), 0, SIZE);
        SYNC();
        if (me == 1)
            OK(gaspix_lock(passing, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
        SYNC();
        if (me > 1)
            queue_up(passing, GASPIX_SHARED);
        SYNC();
        OK(gaspi_segment_delete(passing));
        if (me == 2)
            RETURNS(GASPI_ERR_INV_SEG, gaspix_lock(passing, LOCK, HOME, GASPIX_SHARED, BLOCK));
        SYNC();
        if (me == 1)
            RETURNS(GASPI_ERR_INV_SEG, gaspix_unlock(passing, LOCK, HOME, BLOCK));
        /* Rank 3 has left its claim standing. It means nothing to the next segment. */
        new_segment(passing, SIZE);
        OK(gaspix_lock(passing, LOCK, HOME, GASPIX_EXCLUSIVE, BLOCK));
        OK(gaspix_unlock(passing, LOCK, HOME, BLOCK));
        SYNC();
        OK(gaspi_segment_delete(passing));
    }
}

const struct test locks_tests[] = {
    {TEST(writers_exclude_everybody, 4)},
    {TEST(all_threads_share_one_lock, 4)},
    {TEST(claims_are_granted_in_order, 4)},
    {TEST(a_withdrawal_lets_the_next_claim_in, 4)},
    {TEST(a_claim_that_timed_out_is_granted_all_the_same, 4)},
    {TEST(one_thread_holds_many, 4)},
    {TEST(an_unlock_completes_all_queues, 4)},
    {TEST(deletion_ends_holds_and_claims, 4)},
    {0},
};
