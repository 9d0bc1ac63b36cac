/* The tests between two ranks. Each thread has its own queue, notifications and part of the
 * segment: a word for atomics, an area to send from and one to receive in. */
#include <GASPI_Ext.h>

#include "common/common.h"
#include "tools/perf/mirror.h"
#include "tools/perf/pattern.h"
#include "tools/perf/test.h"
#include "tools/perf/thread_pool.h"
#include "tools/perf/world.h"

enum { SEGMENT = 0, WINDOW_MAX = 64, WINDOW_BYTES = 4 << 20, LIST_PIECES = 8, PAGE = 4096 };
/* A thread's notifications: one for each slot of a window, then these. */
enum { SLOT_END = WINDOW_MAX, SLOT_ACK, SLOTS_PER_THREAD = 1024 };
/* How often a rank that waits asks whether its partner is alive, in milliseconds. */
enum { PING_INTERVAL = 1000 };

static struct mirror memory;
static size_t area_size;
static gaspi_atomic_value_t counted[THREADS_MAX]; /* what each thread's word holds at the target */

static size_t word_offset(unsigned thread)
{
    return thread * (PAGE + 2 * area_size);
}

static size_t source_offset(unsigned thread)
{
    return word_offset(thread) + PAGE;
}

static size_t sink_offset(unsigned thread)
{
    return source_offset(thread) + area_size;
}

static gaspi_notification_id_t id_of(unsigned thread, unsigned slot)
{
    return (gaspi_notification_id_t)(thread * SLOTS_PER_THREAD + slot);
}

unsigned pairs_window(size_t size)
{
    return (unsigned)larger(1, smaller(WINDOW_MAX, WINDOW_BYTES / larger(size, 1)));
}

void pairs_open(size_t largest_size, unsigned threads)
{
    size_t window_bytes = smaller(largest_size, WINDOW_BYTES / WINDOW_MAX) * WINDOW_MAX;
    area_size = round_up(larger(largest_size, window_bytes), PAGE);
    gaspi_pointer_t start;
    MUST(gaspi_segment_create, SEGMENT, word_offset(threads), world.pair, GASPI_BLOCK,
         mirror_gpu() ? GASPIX_MEM_GPU : GASPI_MEM_INITIALIZED);
    MUST(gaspi_segment_ptr, SEGMENT, &start);
    mirror_attach(&memory, start, word_offset(threads));
}

void pairs_close(void)
{
    mirror_detach(&memory);
}

/* A wait for a notification or a message does not notice the partner's death, so a timeout pings.
 */
static bool must_repeat(const char *call, gaspi_return_t status)
{
    if (status != GASPI_TIMEOUT)
        must_succeed(call, status);
    else if (gaspi_proc_ping(world.partner, GASPI_BLOCK) != GASPI_SUCCESS)
        world_fail("rank %u has failed", world.partner);
    return status == GASPI_TIMEOUT;
}

static gaspi_notification_t reset(unsigned thread, unsigned slot)
{
    gaspi_notification_t value;
    MUST(gaspi_notify_reset, SEGMENT, id_of(thread, slot), &value);
    return value;
}

static gaspi_notification_t take(unsigned thread, unsigned slot)
{
    gaspi_notification_id_t found;
    while (must_repeat("gaspi_notify_waitsome", gaspi_notify_waitsome(SEGMENT, id_of(thread, slot),
                                                                      1, &found, PING_INTERVAL)))
        continue;
    return reset(thread, slot);
}

static void notify(const struct batch *batch, unsigned thread, unsigned slot)
{
    MUST(gaspi_notify, SEGMENT, world.partner, id_of(thread, slot), batch->stamp,
         (gaspi_queue_id_t)thread, GASPI_BLOCK);
}

static void drain(unsigned thread)
{
    MUST(gaspi_wait, (gaspi_queue_id_t)thread, GASPI_BLOCK);
}

static void post_list(const struct batch *batch, gaspi_queue_id_t queue, size_t local,
                      size_t remote, gaspi_notification_id_t id)
{
    gaspi_segment_id_t segments[LIST_PIECES] = {SEGMENT};
    gaspi_offset_t locals[LIST_PIECES], remotes[LIST_PIECES];
    gaspi_size_t sizes[LIST_PIECES];
    gaspi_number_t count = batch->size < LIST_PIECES ? 1 : LIST_PIECES;
    size_t piece = batch->size / count;
    /* Backwards, so that no transport can join the pieces. */
    for (size_t i = 0; i < count; i++) {
        size_t start = (count - 1 - i) * piece;
        locals[i] = local + start;
        remotes[i] = remote + start;
        sizes[i] = i == 0 ? batch->size - start : piece;
    }
    gaspi_rank_t rank = world.partner;
    switch (batch->test->traits & (IS_READ | IS_NOTIFYING)) {
    case IS_READ | IS_NOTIFYING:
        MUST(gaspi_read_list_notify, count, segments, locals, rank, segments, remotes, sizes,
             SEGMENT, id, queue, GASPI_BLOCK);
        break;
    case IS_READ:
        MUST(gaspi_read_list, count, segments, locals, rank, segments, remotes, sizes, queue,
             GASPI_BLOCK);
        break;
    case IS_NOTIFYING:
        MUST(gaspi_write_list_notify, count, segments, locals, rank, segments, remotes, sizes,
             SEGMENT, id, batch->stamp, queue, GASPI_BLOCK);
        break;
    default:
        MUST(gaspi_write_list, count, segments, locals, rank, segments, remotes, sizes, queue,
             GASPI_BLOCK);
    }
}

/* Posts the test's operation on that many slots of the window. */
static void post(const struct batch *batch, unsigned thread, unsigned slots)
{
    const unsigned kind = batch->test->traits & (IS_SIZED | IS_LIST | IS_READ | IS_NOTIFYING);
    const gaspi_queue_id_t queue = (gaspi_queue_id_t)thread;
    const gaspi_rank_t rank = world.partner;
    const size_t size = batch->size;
    size_t local = kind & IS_READ ? sink_offset(thread) : source_offset(thread);
    size_t remote = kind & IS_READ ? source_offset(thread) : sink_offset(thread);
    for (unsigned slot = 0; slot < slots; slot++, local += size, remote += size) {
        gaspi_notification_id_t id = id_of(thread, slot);
        if (kind == IS_SIZED)
            MUST(gaspi_write, SEGMENT, local, rank, SEGMENT, remote, size, queue, GASPI_BLOCK);
        else if (kind == (IS_SIZED | IS_READ))
            MUST(gaspi_read, SEGMENT, local, rank, SEGMENT, remote, size, queue, GASPI_BLOCK);
        else if (kind == (IS_SIZED | IS_NOTIFYING))
            MUST(gaspi_write_notify, SEGMENT, local, rank, SEGMENT, remote, size, id, batch->stamp,
                 queue, GASPI_BLOCK);
        else if (kind == (IS_SIZED | IS_READ | IS_NOTIFYING))
            MUST(gaspi_read_notify, SEGMENT, local, rank, SEGMENT, remote, size, id, queue,
                 GASPI_BLOCK);
        else if (kind & IS_LIST)
            post_list(batch, queue, local, remote, id);
        else
            notify(batch, thread, slot);
    }
}

static unsigned slots_of(const struct batch *batch)
{
    return batch->mode == MODE_WINDOW ? pairs_window(batch->size) : 1;
}

static bool run_reads(const struct batch *batch, unsigned thread)
{
    bool is_right = true;
    unsigned slots = slots_of(batch);
    for (uint64_t i = 0; world.is_origin && i < batch->repeats; i++) {
        post(batch, thread, slots);
        compute(batch->steps);
        for (unsigned slot = 0; test_has(batch->test, IS_NOTIFYING) && slot < slots; slot++)
            is_right &= take(thread, slot) == 1;
        drain(thread);
    }
    return is_right;
}

static void ping(const struct batch *batch, unsigned thread)
{
    post(batch, thread, 1);
    if (!test_has(batch->test, IS_NOTIFYING))
        notify(batch, thread, 0);
    drain(thread);
}

static bool play_ping_pong(const struct batch *batch, unsigned thread)
{
    bool is_right = true;
    for (uint64_t i = 0; i < batch->repeats; i++) {
        if (world.is_target && !world.is_origin)
            is_right &= take(thread, 0) == batch->stamp;
        ping(batch, thread);
        if (world.is_origin)
            is_right &= take(thread, 0) == batch->stamp;
    }
    return is_right;
}

/* gaspi_wait only frees the source, so the time runs until the target says that all is there. */
static bool stream_writes(const struct batch *batch, unsigned thread)
{
    bool is_right = true;
    unsigned slots = slots_of(batch);
    if (world.is_origin) {
        for (uint64_t i = 0; i < batch->repeats; i++) {
            post(batch, thread, slots);
            compute(batch->steps);
            drain(thread);
        }
        notify(batch, thread, SLOT_END);
        drain(thread);
    }
    if (world.is_target) {
        take(thread, SLOT_END);
        for (unsigned slot = 0; test_has(batch->test, IS_NOTIFYING) && slot < slots; slot++)
            is_right &= reset(thread, slot) == batch->stamp;
        notify(batch, thread, SLOT_ACK);
        drain(thread);
    }
    if (world.is_origin)
        take(thread, SLOT_ACK);
    return is_right;
}

static bool run_writes(const struct batch *batch, unsigned thread)
{
    return batch->mode == MODE_SINGLE ? play_ping_pong(batch, thread)
                                      : stream_writes(batch, thread);
}

static bool pass_message(const struct batch *batch, unsigned thread, unsigned slot, bool is_sender)
{
    gaspi_rank_t sender = world.partner;
    size_t start = slot * batch->size;
    if (is_sender)
        MUST(gaspi_passive_send, SEGMENT, source_offset(thread) + start, world.partner, batch->size,
             GASPI_BLOCK);
    else
        while (must_repeat("gaspi_passive_receive",
                           gaspi_passive_receive(SEGMENT, sink_offset(thread) + start, &sender,
                                                 batch->size, PING_INTERVAL)))
            continue;
    return sender == world.partner;
}

static bool run_passive(const struct batch *batch, unsigned thread)
{
    bool is_right = true;
    unsigned slots = slots_of(batch);
    for (uint64_t i = 0; i < batch->repeats; i++) {
        for (unsigned slot = 0; slot < slots; slot++)
            is_right &= pass_message(batch, thread, slot, world.is_origin);
        if (batch->mode == MODE_SINGLE)
            is_right &= pass_message(batch, thread, 0, world.is_target);
    }
    return is_right;
}

static bool count_up(const struct batch *batch, unsigned thread, bool by_swapping)
{
    bool is_right = true;
    gaspi_atomic_value_t expected = counted[thread], old;
    for (uint64_t i = 0; world.is_origin && i < batch->repeats; i++, expected++) {
        if (by_swapping)
            MUST(gaspi_atomic_compare_swap, SEGMENT, word_offset(thread), world.partner, expected,
                 expected + 1, &old, GASPI_BLOCK);
        else
            MUST(gaspi_atomic_fetch_add, SEGMENT, word_offset(thread), world.partner, 1, &old,
                 GASPI_BLOCK);
        is_right &= old == expected;
    }
    counted[thread] = expected;
    return is_right;
}

static bool run_fetch_add(const struct batch *batch, unsigned thread)
{
    return count_up(batch, thread, false);
}

static bool run_compare_swap(const struct batch *batch, unsigned thread)
{
    return count_up(batch, thread, true);
}

static bool has_role(const struct batch *batch, bool of_receiver)
{
    if (batch->mode == MODE_SINGLE && test_has(batch->test, IS_PING_PONG))
        return true;
    return test_has(batch->test, IS_READ) == of_receiver ? world.is_origin : world.is_target;
}

static void prepare_areas(const struct batch *batch, unsigned thread)
{
    size_t size = slots_of(batch) * batch->size;
    if (has_role(batch, false)) {
        pattern_fill(memory.host + source_offset(thread), size,
                     pattern_seed(batch->stamp, world.rank, thread));
        mirror_upload(&memory, source_offset(thread), size);
    }
    if (has_role(batch, true)) {
        pattern_poison(memory.host + sink_offset(thread), size,
                       pattern_seed(batch->stamp, world.partner, thread));
        mirror_upload(&memory, sink_offset(thread), size);
    }
}

static bool check_sink(const struct batch *batch, unsigned thread)
{
    size_t size = slots_of(batch) * batch->size;
    if (!has_role(batch, true))
        return true;
    mirror_download(&memory, sink_offset(thread), size);
    return pattern_matches(memory.host + sink_offset(thread), size,
                           pattern_seed(batch->stamp, world.partner, thread));
}

enum {
    POSTS = IS_THREADED | IS_WINDOWED | IS_QUEUED,
    WRITES = POSTS | IS_SIZED | IS_PING_PONG,
    READS = POSTS | IS_SIZED | IS_READ,
    MESSAGES = IS_PASSIVE | IS_SIZED | IS_WINDOWED | IS_PING_PONG,
};

const struct test pair_tests[] = {
    {"write", WRITES, prepare_areas, run_writes, check_sink},
    {"read", READS, prepare_areas, run_reads, check_sink},
    {"notify", POSTS | IS_PING_PONG | IS_NOTIFYING, NULL, run_writes, NULL},
    {"write_notify", WRITES | IS_NOTIFYING, prepare_areas, run_writes, check_sink},
    {"read_notify", READS | IS_NOTIFYING, prepare_areas, run_reads, check_sink},
    {"write_list", WRITES | IS_LIST, prepare_areas, run_writes, check_sink},
    {"read_list", READS | IS_LIST, prepare_areas, run_reads, check_sink},
    {"write_list_notify", WRITES | IS_LIST | IS_NOTIFYING, prepare_areas, run_writes, check_sink},
    {"read_list_notify", READS | IS_LIST | IS_NOTIFYING, prepare_areas, run_reads, check_sink},
    {"fetch_add", IS_ATOMIC | IS_THREADED, NULL, run_fetch_add, NULL},
    {"compare_swap", IS_ATOMIC | IS_THREADED, NULL, run_compare_swap, NULL},
    {"passive", MESSAGES, prepare_areas, run_passive, check_sink},
    {0},
};
