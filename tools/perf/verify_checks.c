#include "tools/perf/verify_checks.h"

#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>

#include "common/clock.h"
#include "common/common.h"
#include "common/silence.h"
#include "tools/perf/pattern.h"
#include "tools/perf/report.h"
#include "tools/perf/world.h"

enum { SEGMENT = 0 };
enum { QUEUE, OTHER_QUEUE, LOAD_QUEUE };
enum { WRITTEN, OVERWRITTEN, SIGNALLED, READ, LOADED }; /* notifications */
enum { BLOCKS = 16, BLOCK_MAX = 32 << 10, LOAD_SIZE = 256 << 10, LOAD_WRITES = 8, ADDITIONS = 8 };

typedef char blocks[BLOCKS][BLOCK_MAX];

/* Each check has a target of its own, so that it needs no barrier and nothing else fences it. */
static struct verify_memory {
    blocks source, stale, notified, overlapped, flagged, waited, signalled, read;
    char load_source[LOAD_SIZE], load[LOAD_SIZE];
    uint64_t flag_source;
    _Atomic uint64_t flag;
    gaspi_atomic_value_t counter;
} * memory;

#define AT(field) offsetof(struct verify_memory, field)

/* Inline, of one packet and of several. Small ones follow large ones, which they might pass. */
static const size_t sizes[BLOCKS] = {32768, 9,    4097, 64,   16384, 24,   1000, 200,
                                     8191,  4096, 60,   2048, 32767, 1025, 256,  16};

static const struct verify_pass *current;
static const char *current_check;

gaspi_timeout_t verify_patience(void)
{
    return 3 * host_timeout() / MILLISECOND;
}

static void must_pass(const char *call, gaspi_return_t status)
{
    if (status == GASPI_SUCCESS)
        return;
    char ahead[NI_MAXHOST], behind[NI_MAXHOST];
    report_name_host(current->ahead, ahead);
    report_name_host(current->behind, behind);
    world_fail("FAILED: %s in the check %s, from rank %u on %s to rank %u on %s: %s", call,
               current_check, current->behind, behind, current->ahead, ahead,
               gaspi_error_str(status));
}

#define PATIENTLY(function, ...) must_pass(#function, function(__VA_ARGS__, verify_patience()))

static uint64_t seed_of(gaspi_rank_t sender, unsigned block)
{
    return pattern_seed(current->stamp, sender, block);
}

static void write_block(size_t from, size_t to, size_t block)
{
    PATIENTLY(gaspi_write, SEGMENT, from + block * BLOCK_MAX, current->ahead, SEGMENT,
              to + block * BLOCK_MAX, sizes[block], QUEUE);
}

static void write_blocks(size_t to, size_t count)
{
    for (size_t block = 0; block < count; block++)
        write_block(AT(source), to, block);
}

/* The last one first, which has had the least time. */
static bool have_arrived(blocks target)
{
    for (unsigned block = BLOCKS; block-- > 0;)
        if (!pattern_matches(target[block], sizes[block], seed_of(current->behind, block)))
            return false;
    return true;
}

static void notify(gaspi_notification_id_t id, gaspi_queue_id_t queue)
{
    PATIENTLY(gaspi_notify, SEGMENT, current->ahead, id, current->stamp, queue);
}

static gaspi_notification_t take(gaspi_notification_id_t id)
{
    gaspi_notification_t value;
    PATIENTLY(gaspi_notify_waitsome, SEGMENT, id, 1, &id);
    MUST(gaspi_notify_reset, SEGMENT, id, &value);
    return value;
}

static void post_load(unsigned count)
{
    while (count--)
        PATIENTLY(gaspi_write, SEGMENT, AT(load_source), current->ahead, SEGMENT, AT(load),
                  LOAD_SIZE, LOAD_QUEUE);
}

static bool notification_follows_data(struct verify_pass *pass)
{
    const size_t last = BLOCKS - 1;
    write_blocks(AT(notified), last);
    PATIENTLY(gaspi_write_notify, SEGMENT, AT(source) + last * BLOCK_MAX, pass->ahead, SEGMENT,
              AT(notified) + last * BLOCK_MAX, sizes[last], WRITTEN, pass->stamp, QUEUE);
    return take(WRITTEN) == pass->stamp && have_arrived(memory->notified);
}

static bool last_write_stays(struct verify_pass *pass)
{
    for (size_t block = 0; block < BLOCKS; block++) {
        write_block(AT(stale), AT(overlapped), block);
        write_block(AT(source), AT(overlapped), block);
    }
    notify(OVERWRITTEN, QUEUE);
    return take(OVERWRITTEN) == pass->stamp && have_arrived(memory->overlapped);
}

static bool polled_word_follows_data(struct verify_pass *pass)
{
    write_blocks(AT(flagged), BLOCKS);
    PATIENTLY(gaspi_write, SEGMENT, AT(flag_source), pass->ahead, SEGMENT, AT(flag),
              sizeof memory->flag_source, QUEUE);
    uint64_t deadline = clock_now() + verify_patience() * MILLISECOND;
    /* Pairs with the placing of that write by the rank behind. */
    while (atomic_load_explicit(&memory->flag, memory_order_acquire) != pass->stamp) {
        if (clock_now() > deadline)
            must_pass("polling a word", GASPI_TIMEOUT);
        sched_yield();
    }
    return have_arrived(memory->flagged);
}

static bool waited_data_precedes_other_queues(struct verify_pass *pass)
{
    write_blocks(AT(signalled), BLOCKS);
    PATIENTLY(gaspi_wait, QUEUE);
    notify(SIGNALLED, OTHER_QUEUE);
    return take(SIGNALLED) == pass->stamp && have_arrived(memory->signalled);
}

static bool waited_data_precedes_barrier(struct verify_pass *pass)
{
    (void)pass;
    write_blocks(AT(waited), BLOCKS);
    PATIENTLY(gaspi_wait, QUEUE);
    PATIENTLY(gaspi_barrier, GASPI_GROUP_ALL);
    return have_arrived(memory->waited);
}

static bool read_precedes_its_notification(struct verify_pass *pass)
{
    gaspi_segment_id_t segments[BLOCKS] = {SEGMENT};
    gaspi_offset_t to[BLOCKS], from[BLOCKS];
    gaspi_size_t lengths[BLOCKS];
    for (size_t block = 0; block < BLOCKS; block++) {
        to[block] = AT(read) + block * BLOCK_MAX;
        from[block] = AT(source) + block * BLOCK_MAX;
        lengths[block] = sizes[block];
    }
    PATIENTLY(gaspi_read_list_notify, BLOCKS, segments, to, pass->behind, segments, from, lengths,
              SEGMENT, READ, QUEUE);
    return take(READ) == 1 && have_arrived(memory->read);
}

static gaspi_atomic_value_t fetch_add(gaspi_rank_t rank, gaspi_atomic_value_t addend)
{
    gaspi_atomic_value_t old;
    PATIENTLY(gaspi_atomic_fetch_add, SEGMENT, AT(counter), rank, addend, &old);
    return old;
}

/* Adds 2 to the counter, in both ways. False if that has gone back. */
static bool add_twice(gaspi_rank_t rank)
{
    gaspi_atomic_value_t expected = fetch_add(rank, 1) + 1, old;
    for (;; expected = old) {
        PATIENTLY(gaspi_atomic_compare_swap, SEGMENT, AT(counter), rank, expected, expected + 1,
                  &old);
        if (old <= expected)
            return old == expected;
    }
}

/* The owner and the ranks on both sides of it meet on each counter. */
static bool atomics_exclude_each_other(struct verify_pass *pass)
{
    static gaspi_atomic_value_t before;
    const gaspi_rank_t owners[] = {pass->ahead, world.rank, pass->behind};
    bool holds = true;
    for (size_t i = 0; i < ADDITIONS * COUNT_OF(owners); i++)
        holds &= add_twice(owners[i % COUNT_OF(owners)]);
    PATIENTLY(gaspi_barrier, GASPI_GROUP_ALL);
    gaspi_atomic_value_t sum = fetch_add(world.rank, 0) - before;
    before += sum;
    return holds && sum == COUNT_OF(owners) * ADDITIONS * 2;
}

static bool load_arrives(struct verify_pass *pass)
{
    PATIENTLY(gaspi_wait, LOAD_QUEUE);
    uint64_t start = clock_now();
    fetch_add(pass->ahead, 0);
    uint64_t middle = clock_now();
    post_load(LOAD_WRITES);
    notify(LOADED, LOAD_QUEUE);
    PATIENTLY(gaspi_wait, LOAD_QUEUE);
    /* On a stream, gaspi_wait returns before the data has arrived, and a reply only afterwards. */
    fetch_add(pass->ahead, 0);
    pass->round_trip = (double)(middle - start) / SECOND;
    pass->bandwidth = (double)LOAD_WRITES * LOAD_SIZE * SECOND / (double)(clock_now() - middle);
    return take(LOADED) == pass->stamp &&
           pattern_matches(memory->load, LOAD_SIZE, seed_of(pass->behind, BLOCKS));
}

/* In this order: `read` needs a barrier behind the filling of the sources. */
const struct verify_check verify_checks[VERIFY_CHECKS] = {
    {"notify", "a notification follows its data", notification_follows_data},
    {"overlap", "of writes that overlap, the last one stays", last_write_stays},
    {"flag", "a polled word follows its data", polled_word_follows_data},
    {"wait", "waited data precedes other queues", waited_data_precedes_other_queues},
    {"barrier", "waited data precedes a barrier", waited_data_precedes_barrier},
    {"read", "a read's notification follows its data", read_precedes_its_notification},
    {"atomics", "atomics exclude each other", atomics_exclude_each_other},
    {"load", "large writes arrive whole", load_arrives},
};

void verify_checks_open(void)
{
    gaspi_pointer_t start;
    MUST(gaspi_segment_create, SEGMENT, sizeof *memory, GASPI_GROUP_ALL, verify_patience(),
         GASPI_MEM_INITIALIZED);
    MUST(gaspi_segment_ptr, SEGMENT, &start);
    memory = start;
}

void verify_checks_run(struct verify_pass *pass, bool is_wrong[VERIFY_CHECKS])
{
    current = pass;
    for (unsigned block = 0; block < BLOCKS; block++) {
        pattern_fill(memory->source[block], sizes[block], seed_of(world.rank, block));
        pattern_poison(memory->stale[block], sizes[block], seed_of(world.rank, block));
    }
    pattern_fill(memory->load_source, LOAD_SIZE, seed_of(world.rank, BLOCKS));
    memory->flag_source = pass->stamp;
    for (unsigned check = 0; check < VERIFY_CHECKS; check++) {
        current_check = verify_checks[check].name;
        post_load(1);
        is_wrong[check] = !verify_checks[check].holds(pass);
    }
    PATIENTLY(gaspi_wait, QUEUE);
    PATIENTLY(gaspi_wait, OTHER_QUEUE);
}
