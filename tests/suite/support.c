/* The checks and short forms that suite.h offers. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/suite/gpu_memory.h"

void expect_equal(const char *place, const char *what, uint64_t actual, uint64_t expected)
{
    if (actual != expected)
        fail(place, "%s is %" PRId64 ", not %" PRId64, what, (int64_t)actual, (int64_t)expected);
}

void expect_code(const char *place, const char *call, gaspi_return_t actual,
                 gaspi_return_t expected)
{
    if (actual != expected)
        fail(place, "%s gave %d (%s), not %d (%s)", call, actual, gaspi_error_str(actual), expected,
             gaspi_error_str(expected));
}

bool needs_room(const char *place, const char *call, gaspi_return_t result)
{
    if (result != GASPI_QUEUE_FULL)
        expect_code(place, call, result, GASPI_SUCCESS);
    return result == GASPI_QUEUE_FULL;
}

bool needs_retry(const char *place, const char *call, gaspi_return_t result)
{
    if (result != GASPI_TIMEOUT)
        expect_code(place, call, result, GASPI_SUCCESS);
    return result == GASPI_TIMEOUT;
}

gaspi_notification_t take(const char *place, gaspi_segment_id_t segment, gaspi_notification_id_t id)
{
    gaspi_notification_id_t found;
    gaspi_notification_t value;
    reach(place);
    expect_code(place, "gaspi_notify_waitsome",
                gaspi_notify_waitsome(segment, id, 1, &found, BLOCK), GASPI_SUCCESS);
    expect_equal(place, "the id found", found, id);
    expect_code(place, "gaspi_notify_reset", gaspi_notify_reset(segment, id, &value),
                GASPI_SUCCESS);
    if (value == 0)
        fail(place, "notification %u was reported, but is not set", id);
    return value;
}

void allow_long_vectors(gaspi_config_t *config)
{
    config->allreduce_elem_max = LONG_VECTOR;
}

uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t bits = (a + 1) * 0x9E3779B97F4A7C15U + b;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

void fill(void *data, size_t size, uint64_t seed)
{
    uint8_t *bytes = size && may_be_on_gpu(data) ? allocate(size) : data;
    size_t whole = size - size % sizeof(uint64_t);
    for (size_t at = 0; at < whole; at += sizeof(uint64_t))
        memcpy(bytes + at, &(uint64_t){mix(seed, at)}, sizeof(uint64_t));
    if (whole < size)
        memcpy(bytes + whole, &(uint64_t){mix(seed, whole)}, size - whole);
    if (bytes != data) {
        move_bytes(data, bytes, size);
        free(bytes);
    }
}

/* From the end, which is the part that an early notification would most likely overtake. */
void verify(const char *place, const void *data, size_t size, uint64_t seed)
{
    const uint8_t *bytes = view_begin(data, size);
    size_t at = size - size % sizeof(uint64_t);
    bool same = at == size || memcmp(bytes + at, &(uint64_t){mix(seed, at)}, size - at) == 0;
    while (same && at > 0) {
        at -= sizeof(uint64_t);
        same = memcmp(bytes + at, &(uint64_t){mix(seed, at)}, sizeof(uint64_t)) == 0;
    }
    if (!same)
        fail(place, "pattern %" PRIu64 " is wrong near byte %zu of %zu", seed, at, size);
    view_end(bytes, data);
}

void verify_all_are(const char *place, const void *data, size_t size, uint8_t byte)
{
    const uint8_t *bytes = view_begin(data, size);
    for (size_t at = 0; at < size; at++)
        if (bytes[at] != byte)
            fail(place, "byte %zu of %zu is %u, not %u", at, size, bytes[at], byte);
    view_end(bytes, data);
}

void *allocate(size_t size)
{
    void *memory = calloc(size, 1);
    if (!memory)
        fail(HERE, "no memory for %zu bytes", size);
    return memory;
}

double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void nap(unsigned ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Sleeps, since a yield would hand a whole time slice to any busy process. */
void relax(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

struct worker {
    pthread_t thread;
    unsigned index;
    void (*body)(unsigned thread, void *context);
    void *context;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->body(worker->index, worker->context);
    return NULL;
}

void in_threads(unsigned count, void (*body)(unsigned thread, void *context), void *context)
{
    struct worker *workers = allocate(count * sizeof *workers);
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (struct worker){.index = i, .body = body, .context = context};
        EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        EQUAL(pthread_join(workers[i].thread, NULL), 0);
    free(workers);
}

uint8_t *base_of(gaspi_segment_id_t segment)
{
    gaspi_pointer_t base;
    OK(gaspi_segment_ptr(segment, &base));
    return base;
}

/* With a GPU, one segment in three stays on the host, so that all directions occur. */
uint8_t *new_segment(gaspi_segment_id_t segment, size_t size)
{
    if (has_gpu())
        return new_gpu_segment(segment, size, ALL, (segment + me) % 3 == 2);
    OK(gaspi_segment_create(segment, size, ALL, BLOCK, GASPI_MEM_INITIALIZED));
    return base_of(segment);
}

void tell(gaspi_segment_id_t segment, gaspi_rank_t rank, gaspi_notification_id_t id,
          gaspi_notification_t value)
{
    POST(0, gaspi_notify(segment, rank, id, value, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
}

bool is_quiet(gaspi_segment_id_t segment)
{
    gaspi_number_t count;
    gaspi_notification_id_t id;
    OK(gaspi_notification_num(&count));
    return needs_retry(HERE, "gaspi_notify_waitsome",
                       gaspi_notify_waitsome(segment, 0, count, &id, GASPI_TEST));
}

gaspi_number_t queue_size(gaspi_queue_id_t queue)
{
    gaspi_number_t size;
    OK(gaspi_queue_size(queue, &size));
    return size;
}

void pass_round(gaspi_segment_id_t segment, size_t size, uint64_t seed)
{
    uint8_t *data = base_of(segment);
    fill(data, size, mix(seed, me));
    POST(0, gaspi_write_notify(segment, 0, next, segment, size, size, 0, 1, 0, BLOCK));
    TAKE(segment, 0);
    VERIFY(data + size, size, mix(seed, previous));
    OK(gaspi_wait(0, BLOCK));
    SYNC();
}

void hold_back(unsigned count)
{
    for (; count > 0; count--) {
        gaspi_notification_id_t id;
        OK(gaspi_notify_waitsome(0, FIRST_RESERVED_NOTIFICATION, ranks, &id, BLOCK));
        OK(gaspi_notify_reset(0, id, NULL));
    }
}

void let_go(gaspi_rank_t rank)
{
    tell(0, rank, (gaspi_notification_id_t)FIRST_RESERVED_NOTIFICATION + me, 1);
}

unsigned everybody(void)
{
    return (1U << ranks) - 1;
}

bool is_in(unsigned members, gaspi_rank_t rank)
{
    return members >> rank & 1;
}

gaspi_group_t build_group(unsigned members)
{
    gaspi_group_t group;
    OK(gaspi_group_create(&group));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        if (is_in(members, rank))
            OK(gaspi_group_add(group, rank));
    return group;
}

gaspi_group_t new_group(unsigned members)
{
    gaspi_group_t group = build_group(members);
    if (is_in(members, me))
        OK(gaspi_group_commit(group, BLOCK));
    return group;
}

void roll_call(gaspi_group_t group, unsigned members, unsigned tag)
{
    unsigned mine[] = {1U << me, tag}, sums[2];
    OK(gaspi_allreduce(mine, sums, 2, GASPI_OP_SUM, GASPI_TYPE_UINT, group, BLOCK));
    EQUAL(sums[0], members);
    EQUAL(sums[1], tag * (unsigned)__builtin_popcount(members));
}

unsigned corrupt_ranks(void)
{
    /* One entry too many, which must stay as it is. */
    size_t size = (ranks + 1U) * sizeof(gaspi_state_t);
    gaspi_state_t *states = memset(allocate(size), 0x7F, size);
    OK(gaspi_state_vec_get(states));
    VERIFY_ALL_ARE(states + ranks, sizeof *states, 0x7F);
    unsigned corrupt = 0;
    for (gaspi_rank_t rank = 0; rank < ranks; rank++) {
        if (states[rank] == GASPI_STATE_CORRUPT)
            corrupt |= 1U << rank;
        else
            EQUAL(states[rank], GASPI_STATE_HEALTHY);
    }
    free(states);
    return corrupt;
}
