/* A rank stalls, dies or leaves in the middle of an accumulate, or while it has to do with locks.
 */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/requests.h"

enum { HOME = 0, VICTIM = 2, DEAD = 1 << VICTIM, SURVIVORS = 0xF & ~DEAD };
enum { BINS = 64, SIZE = 1024, ARRIVED = 0, DONE, IN_FAULT };

/* An accumulate's `data` begins before a page without access and ends in it. The fault's handler
 * thus runs in the middle of the accumulate, or on other transports of packing it. */
static struct {
    char *page;
    size_t page_size;
    bool is_fatal;
    volatile sig_atomic_t has_struck;
} trap;

static void stall_or_die(int signal_number)
{
    (void)signal_number;
    nap(30);
    if (trap.is_fatal)
        raise(SIGKILL);
    trap.has_struck = true;
    mprotect(trap.page, trap.page_size, PROT_READ);
}

static void add_to_bins(gaspi_segment_id_t segment, const unsigned long *terms)
{
    REQUEST(0, .action = GASPIX_ACCUMULATE, .rank = HOME, .remote.segment = segment, .data = terms,
            .size = BINS * sizeof *terms, .operation = GASPIX_OP_SUM, .type = GASPI_TYPE_ULONG);
}

/* It adds zeros, so whatever it writes back late shows as a lost update. */
static void accumulate_into_trap(gaspi_segment_id_t segment, bool is_fatal)
{
    struct sigaction usual;
    trap.page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * trap.page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED);
    trap.page = pages + trap.page_size;
    trap.is_fatal = is_fatal;
    trap.has_struck = false;
    EQUAL(mprotect(trap.page, trap.page_size, PROT_NONE), 0);
    EQUAL(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall_or_die}, &usual), 0);
    add_to_bins(segment, (unsigned long *)trap.page - BINS / 2 - 1);
    EXPECT(trap.has_struck);
    EQUAL(sigaction(SIGSEGV, &usual, NULL), 0);
    EQUAL(munmap(pages, 2 * trap.page_size), 0);
}

/* Until the victim is through or dead, and once more. */
static void count_beside_victim(gaspi_segment_id_t segment, gaspi_group_t others)
{
    unsigned long ones[BINS], total = 0;
    for (size_t bin = 0; bin < BINS; bin++)
        ones[bin] = 1;
    for (bool is_over = false; !is_over; total++, nap(1)) {
        is_over = peek(segment, IN_FAULT) || corrupt_ranks();
        add_to_bins(segment, ones);
        add_to_word(segment, BINS / 2 * sizeof *ones, HOME, 1);
        OK(gaspi_wait(0, BLOCK));
    }
    OK(gaspi_allreduce(&total, &total, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, others, BLOCK));
    for (size_t bin = 0; me == HOME && bin < BINS; bin++)
        EQUAL(((unsigned long *)base_of(segment))[bin], bin == BINS / 2 ? 2 * total : total);
}

static void an_accumulate_stalls(void)
{
    new_segments(SIZE);
    gaspi_group_t others = new_group(SURVIVORS);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        if (me == VICTIM) {
            accumulate_into_trap(segment, false);
            for (gaspi_rank_t rank = 0; rank < ranks; rank++)
                tell(segment, rank, IN_FAULT, 1);
        } else {
            count_beside_victim(segment, others);
        }
        SYNC();
    }
}

static void expect_requests_to_fail(gaspi_segment_id_t segment)
{
    for (gaspix_action_t action = GASPIX_WRITE; action <= GASPIX_FLUSH; action++) {
        for (size_t blocks = 1; blocks <= 2; blocks++) {
            REQUEST(1, .action = action, .rank = VICTIM, .size = 8, .repeat = {blocks},
                    .local.offset = SIZE / 2, .result.offset = SIZE / 2,
                    .remote = {.segment = segment, .stride = {16}}, .operation = GASPIX_OP_SUM,
                    .arrived = {segment, ARRIVED, 1}, .done = {ALLOCATED, DONE, 1},
                    .tag = blocks - 1);
            RETURNS(GASPI_ERROR, blocks > 1 ? await_tag(1, 1) : gaspi_wait(1, BLOCK));
            OK(gaspi_queue_purge(1, BLOCK));
        }
    }
    RETURNS(GASPI_ERROR, gaspix_atomic(segment, 0, VICTIM, GASPIX_OP_FETCH, GASPI_TYPE_INT, NULL,
                                       NULL, NULL, BLOCK));
    RETURNS(GASPI_ERROR, gaspix_lock(segment, SIZE / 2, VICTIM, GASPIX_SHARED, BLOCK));
    EQUAL(peek(ALLOCATED, DONE), 0);
}

/* It fails only if a request that it covers has. */
static void flush_all_ranks(void)
{
    gaspix_request_t flush = {
        .action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK, .done = {ALLOCATED, DONE, 1}, .tag = 1};
    OK(gaspi_write(BOUND, 0, VICTIM, BOUND, 0, 8, 2, BLOCK));
    OK(gaspix_post(&flush, 2, BLOCK));
    RETURNS(GASPI_ERROR, await_tag(2, 1));
    EQUAL(peek(ALLOCATED, DONE), 0);
    OK(gaspi_queue_purge(2, BLOCK));
    OK(gaspi_write(BOUND, SIZE / 2, HOME, BOUND, SIZE - 8, 8, 2, BLOCK));
    OK(gaspix_post(&flush, 2, BLOCK));
    OK(await_tag(2, 1));
    TAKE_COUNT(ALLOCATED, DONE, 1);
}

static void a_rank_dies_in_an_accumulate(void)
{
    gaspi_pointer_t mapped;
    start(NULL);
    new_segments(SIZE);
    gaspi_group_t survivors = new_group(SURVIVORS);
    OK(gaspix_segment_ptr(ALLOCATED, VICTIM, &mapped));
    if (me == VICTIM)
        fill(base_of(ALLOCATED), SIZE, VICTIM);
    SYNC();
    if (me == VICTIM) {
        hold_back(ranks - 1U);
        accumulate_into_trap(ALLOCATED, true);
    }
    OK(gaspi_notify(0, VICTIM, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1, 7,
                    BLOCK));
    count_beside_victim(ALLOCATED, survivors);
    EQUAL(corrupt_ranks(), DEAD);
    if (mapped)
        VERIFY(mapped, SIZE, VICTIM);
    OK(gaspi_barrier(survivors, BLOCK));
    expect_requests_to_fail(ALLOCATED);
    expect_requests_to_fail(BOUND);
    flush_all_ranks();
    roll_call(survivors, SURVIVORS, 1);
    /* What a rank holds for a dead one is freed a second later, but not this. */
    if (mapped && scaled(10) == 10) {
        nap(1200);
        memset(mapped, 0, SIZE);
    }
    stop();
}

/* The offsets of locks, by what the victim has to do with them. */
enum { HELD = 0, SHARED = 64, AWAITED = 128, UNCONTENDED = 192, OWNED = 256 };

static void queue_up(gaspi_segment_id_t segment, gaspi_offset_t lock, gaspi_rank_t owner)
{
    TIMES_OUT(gaspix_lock(segment, lock, owner, GASPIX_EXCLUSIVE, GASPI_TEST));
    OK(gaspi_proc_ping(owner, BLOCK));
}

static void take_and_release(gaspi_segment_id_t segment, gaspi_offset_t lock, unsigned marked)
{
    OK(gaspix_lock(segment, lock, HOME, GASPIX_EXCLUSIVE, BLOCK));
    EQUAL(corrupt_ranks() & marked, marked);
    OK(gaspix_unlock(segment, lock, HOME, BLOCK));
}

static void entangle_victim(gaspi_segment_id_t segment)
{
    if (me == VICTIM) {
        OK(gaspix_lock(segment, HELD, HOME, GASPIX_EXCLUSIVE, BLOCK));
        OK(gaspix_lock(segment, UNCONTENDED, HOME, GASPIX_EXCLUSIVE, BLOCK));
    }
    if (me == 1) {
        OK(gaspix_lock(segment, AWAITED, HOME, GASPIX_EXCLUSIVE, BLOCK));
        OK(gaspix_lock(segment, OWNED, VICTIM, GASPIX_EXCLUSIVE, BLOCK));
    }
    if (me == 1 || me == VICTIM)
        OK(gaspix_lock(segment, SHARED, HOME, GASPIX_SHARED, BLOCK));
    SYNC();
    if (me == VICTIM)
        queue_up(segment, AWAITED, HOME);
    SYNC();
    if (me == 3) {
        queue_up(segment, HELD, HOME);
        queue_up(segment, AWAITED, HOME);
        queue_up(segment, OWNED, VICTIM);
    }
    if (me == HOME)
        queue_up(segment, SHARED, HOME);
}

static void disentangle(gaspi_segment_id_t segment, gaspi_group_t survivors)
{
    if (me == 3) {
        take_and_release(segment, HELD, DEAD);
        RETURNS(GASPI_ERROR, gaspix_lock(segment, OWNED, VICTIM, GASPIX_EXCLUSIVE, BLOCK));
    }
    OK(gaspi_barrier(survivors, BLOCK));
    /* The living holders keep theirs. */
    if (me != 1)
        TIMES_OUT(gaspix_lock(segment, me == 3 ? AWAITED : SHARED, HOME, GASPIX_EXCLUSIVE, 2));
    OK(gaspi_barrier(survivors, BLOCK));
    if (me == 1) {
        OK(gaspix_unlock(segment, AWAITED, HOME, BLOCK));
        OK(gaspix_unlock(segment, SHARED, HOME, BLOCK));
        take_and_release(segment, UNCONTENDED, DEAD);
        RETURNS(GASPI_ERROR, gaspix_unlock(segment, OWNED, VICTIM, BLOCK));
    } else {
        take_and_release(segment, me == 3 ? AWAITED : SHARED, me == HOME ? DEAD : 0);
    }
    OK(gaspi_barrier(survivors, BLOCK));
}

static void lose_claimant(bool dies)
{
    start(NULL);
    new_segments(SIZE);
    gaspi_group_t survivors = new_group(SURVIVORS);
    entangle_victim(ALLOCATED);
    entangle_victim(BOUND);
    if (me == VICTIM) {
        hold_back(ranks - 1U);
        if (dies)
            raise(SIGKILL);
    } else {
        OK(gaspi_notify(0, VICTIM, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1, 7,
                        BLOCK));
        disentangle(ALLOCATED, survivors);
        disentangle(BOUND, survivors);
        EQUAL(corrupt_ranks(), DEAD);
    }
    stop();
}

static void a_holder_waiter_and_owner_dies(void)
{
    lose_claimant(true);
}

static void a_holder_waiter_and_owner_leaves(void)
{
    lose_claimant(false);
}

const struct test request_failures_tests[] = {
    {TEST(an_accumulate_stalls, 4)},
    {TEST(a_rank_dies_in_an_accumulate, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(a_holder_waiter_and_owner_dies, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(a_holder_waiter_and_owner_leaves, 4), .owns_job = true},
    {0},
};
