#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_Plans.h>
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>
#include <GASPI_Threads.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/exhaustion/sweep.h"

enum { ALLOCATED, BOUND, REGISTERED, LARGE };

/* A segment holds the source, then a place for each transfer, then a counter and two locks. */
enum { PIECE = 65000, SMALL = 64, PLACES = 8, COUNTER = (1 + PLACES) * PIECE };
enum {
    LOCKS = (COUNTER / GASPIX_LOCK_SIZE + 2) * GASPIX_LOCK_SIZE,
    SIZE = LOCKS + 2 * GASPIX_LOCK_SIZE
};
enum { VECTOR = 12000 }; /* more than one message holds */

#define POST(call)                                                                                 \
    for (gaspi_number_t before = entries(queue); has_failed((announce(#call), (call)));)           \
    EXPECT(entries(queue) == before)

static char pieces[2][PIECE]; /* what each rank sends; never a zero */

static gaspi_number_t entries(gaspi_queue_id_t queue)
{
    gaspi_number_t count;
    EXPECT(gaspi_queue_size(queue, &count) == GASPI_SUCCESS);
    return count;
}

static char *base_of(gaspi_segment_id_t segment)
{
    gaspi_pointer_t base;
    INSIST(gaspi_segment_ptr(segment, &base));
    return base;
}

static void expect_piece(gaspi_segment_id_t segment, size_t place, size_t size)
{
    const char *bytes = base_of(segment) + place * PIECE;
    if (memcmp(bytes, pieces[partner], size) != 0 || (size < PIECE && bytes[size]))
        fail("place %zu of segment %u is wrong", place, segment);
}

static void take(gaspi_segment_id_t segment, gaspi_notification_id_t id)
{
    gaspi_notification_t value;
    INSIST(gaspi_notify_waitsome(segment, id, 1, &id, BLOCK));
    INSIST(gaspi_notify_reset(segment, id, &value));
    EXPECT(value == 1);
}

static void transfer(gaspi_segment_id_t segment, gaspi_queue_id_t queue)
{
    gaspi_segment_id_t ids[] = {segment, segment};
    gaspi_offset_t sources[] = {0, 0};
    gaspi_offset_t written[] = {3 * PIECE, 4 * PIECE}, read[] = {7 * PIECE, 8 * PIECE};
    gaspi_size_t sizes[] = {SMALL, PIECE};
    POST(gaspi_write(segment, 0, partner, segment, PIECE, SMALL, queue, BLOCK));
    POST(gaspi_write_notify(segment, 0, partner, segment, 2 * PIECE, PIECE, 0, 1, queue, BLOCK));
    POST(gaspi_write_list(2, ids, sources, partner, ids, written, sizes, queue, BLOCK));
    POST(gaspi_notify(segment, partner, 1, 1, queue, BLOCK));
    POST(gaspi_read(segment, 5 * PIECE, partner, segment, 0, SMALL, queue, BLOCK));
    POST(gaspi_read_notify(segment, 6 * PIECE, partner, segment, 0, PIECE, 2, queue, BLOCK));
    POST(gaspi_read_list_notify(2, ids, read, partner, ids, sources, sizes, segment, 3, queue,
                                BLOCK));
    POST(gaspi_write_list_notify(1, ids, sources, me, ids, sources, (gaspi_size_t[]){0}, segment, 4,
                                 1, queue, BLOCK));
    for (gaspi_notification_id_t id = 0; id <= 4; id++)
        take(segment, id);
    for (size_t place = 1; place <= PLACES; place++)
        expect_piece(segment, place, place % 2 ? SMALL : PIECE);
    INSIST(gaspi_wait(queue, BLOCK));

    gaspi_atomic_value_t old;
    INSIST(gaspi_atomic_fetch_add(segment, COUNTER, partner, 5, &old, BLOCK));
    EXPECT(old == 0);
    INSIST(gaspi_atomic_compare_swap(segment, COUNTER, partner, 5, 6, &old, BLOCK));
    EXPECT(old == 5);
}

/* Transposed at both ends, a piece moves as it is, in small blocks. */
static void post_requests(gaspi_segment_id_t segment, gaspi_queue_id_t queue)
{
    enum { ARRIVED = 10, DONE, ROWS = 5 };
    memset(base_of(segment) + PIECE, 0, 4 * PIECE);
    INSIST(gaspi_barrier(ALL, BLOCK));
    gaspix_place_t source = {.segment = segment, .stride = {PIECE / ROWS, 8}};
    gaspix_request_t request = {.rank = partner,
                                .size = 8,
                                .repeat = {ROWS, PIECE / ROWS / 8},
                                .type = GASPI_TYPE_LONG,
                                .arrived = {segment, ARRIVED, 1},
                                .done = {segment, DONE, 1}};
    for (request.action = GASPIX_WRITE; request.action <= GASPIX_FLUSH; request.action++) {
        request.local = request.remote = request.result = source;
        gaspix_place_t *destination = request.action == GASPIX_READ               ? &request.local
                                      : request.action == GASPIX_FETCH_ACCUMULATE ? &request.result
                                                                                  : &request.remote;
        destination->offset = request.action * (gaspi_offset_t)PIECE;
        request.operation = request.action == GASPIX_ACCUMULATE ? GASPIX_OP_SUM : GASPIX_OP_FETCH;
        POST(gaspix_post(&request, queue, BLOCK));
    }
    request = (gaspix_request_t){
        .action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK, .done = {segment, DONE, 1}};
    POST(gaspix_post(&request, queue, BLOCK));
    INSIST(gaspix_notify_take(segment, ARRIVED, GASPIX_FLUSH, BLOCK));
    INSIST(gaspix_notify_take(segment, DONE, GASPIX_FLUSH + 1, BLOCK));
    for (size_t place = GASPIX_WRITE; place < GASPIX_FLUSH; place++)
        expect_piece(segment, place, PIECE);
    INSIST(gaspi_wait(queue, BLOCK));

    long old;
    INSIST(gaspix_atomic(segment, COUNTER, partner, GASPIX_OP_SUM, GASPI_TYPE_LONG, &(long){1},
                         NULL, &old, BLOCK));
    EXPECT(old == 6);
    INSIST(gaspix_segment_ptr(segment, partner, &(gaspi_pointer_t){0}));
}

/* Each rank holds one lock at either end, and claims the two others. It withdraws one claim. */
static void contend_for_locks(gaspi_segment_id_t segment)
{
    gaspi_return_t status;
    INSIST(gaspix_lock(segment, LOCKS, partner, GASPIX_EXCLUSIVE, BLOCK));
    INSIST(gaspix_lock(segment, LOCKS + GASPIX_LOCK_SIZE, me, GASPIX_SHARED, BLOCK));
    INSIST(gaspi_barrier(ALL, BLOCK));
    for (gaspi_offset_t lock = 0; lock < 2; lock++) {
        INSIST((status = gaspix_lock(segment, LOCKS + lock * GASPIX_LOCK_SIZE, lock ? partner : me,
                                     GASPIX_EXCLUSIVE, GASPI_TEST)) == GASPI_TIMEOUT
                   ? GASPI_SUCCESS
                   : status);
        EXPECT(status == GASPI_TIMEOUT);
    }
    INSIST(gaspix_unlock(segment, LOCKS + GASPIX_LOCK_SIZE, partner, BLOCK));
    INSIST(gaspi_barrier(ALL, BLOCK));
    INSIST(gaspix_unlock(segment, LOCKS + GASPIX_LOCK_SIZE, me, BLOCK));
    INSIST(gaspix_unlock(segment, LOCKS, partner, BLOCK));
    INSIST(gaspix_lock(segment, LOCKS, me, GASPIX_EXCLUSIVE, BLOCK));
    INSIST(gaspix_unlock(segment, LOCKS, me, BLOCK));
}

static void await_events(gaspi_queue_id_t queue)
{
    gaspix_eq_t eq;
    INSIST(gaspix_eq_create(&eq));
    INSIST(gaspix_queue_bind(queue, eq));
    INSIST(gaspix_eq_arm(eq, &(int){0}));
    INSIST(gaspix_notify_watch(BOUND, 9, 1, NULL, partner, eq, 1));
    INSIST(gaspix_eq_post(eq, 2));
    POST(
        gaspi_operation_submit(GASPI_OP_NOTIFY, 4, 0, 0, partner, BOUND, 0, 0, 9, 1, queue, BLOCK));
    for (gaspi_tag_t seen = 0; seen != 7;) {
        gaspix_event_t event;
        INSIST(gaspix_eq_wait(eq, 1, &event, &(gaspi_number_t){0}, BLOCK));
        EXPECT(event.status == GASPI_SUCCESS && !(seen & event.tag));
        seen |= event.tag;
    }
    INSIST(gaspix_eq_delete(eq));
}

static void pass_messages(void)
{
    gaspi_rank_t sender;
    gaspi_return_t status;
    INSIST(gaspi_segment_alloc(REGISTERED, 2 * PIECE, GASPI_MEM_INITIALIZED));
    INSIST(gaspi_segment_register(REGISTERED, partner, BLOCK));
    for (gaspi_rank_t turn = 0; turn < 2; turn++) {
        if (turn == me)
            INSIST(gaspi_passive_send(ALLOCATED, 0, partner, PIECE, BLOCK));
        else
            INSIST(gaspi_passive_receive(REGISTERED, PIECE, &sender, PIECE, BLOCK));
    }
    expect_piece(REGISTERED, 1, PIECE);
    INSIST(gaspi_barrier(ALL, BLOCK));
    INSIST((status = gaspi_passive_send(ALLOCATED, 0, partner, SMALL, GASPI_TEST)) == GASPI_TIMEOUT
               ? GASPI_SUCCESS
               : status);
    INSIST(gaspi_passive_queue_purge(BLOCK));
    INSIST(gaspi_barrier(ALL, BLOCK));
    EXPECT(gaspi_passive_receive(REGISTERED, 0, &sender, PIECE, GASPI_TEST) == GASPI_TIMEOUT);
}

static gaspi_return_t add(gaspi_pointer_t left, gaspi_pointer_t right, gaspi_pointer_t result,
                          gaspi_reduce_state_t state, gaspi_number_t count, gaspi_size_t size,
                          gaspi_timeout_t timeout)
{
    (void)state, (void)size, (void)timeout;
    for (gaspi_number_t i = 0; i < count; i++)
        ((long *)result)[i] = ((long *)left)[i] + ((long *)right)[i];
    return GASPI_SUCCESS;
}

/* In place, so that a repeated call that began afresh would show. */
static void reduce(gaspi_group_t group, gaspi_number_t count, bool is_built_in)
{
    static long vector[VECTOR];
    for (long i = 0; i < count; i++)
        vector[i] = i + me;
    if (is_built_in)
        INSIST(gaspi_allreduce(vector, vector, count, GASPI_OP_SUM, GASPI_TYPE_LONG, group, BLOCK));
    else
        INSIST(
            gaspi_allreduce_user(vector, vector, count, sizeof *vector, add, NULL, group, BLOCK));
    for (long i = 0; i < count; i++)
        EXPECT(vector[i] == 2 * i + 1);
}

/* The sum is in place, so that a run that began afresh would show. */
static void run_plan(void)
{
    long value = 1;
    const gaspix_step_t steps[] = {
        {.request = &(gaspix_request_t){.action = GASPIX_WRITE,
                                        .rank = partner,
                                        .arrived = {ALLOCATED, 99, 1}}},
        {.after = {ALLOCATED, 99, 1},
         .collective = &(gaspix_collective_t){.pattern = GASPIX_COLL_ALLREDUCE,
                                              .send = &value,
                                              .receive = &value,
                                              .size = sizeof value,
                                              .operation = GASPIX_OP_SUM,
                                              .type = GASPI_TYPE_LONG}}};
    gaspix_plan_t plan;
    INSIST(gaspix_plan_create(steps, 2, &plan, BLOCK));
    INSIST(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
    INSIST(gaspix_plan_wait(plan, BLOCK));
    EXPECT(value == 2);
    INSIST(gaspix_plan_delete(plan));
}

static void move_blocks(gaspi_group_t group)
{
    static char blocks[2][PIECE];
    gaspi_size_t sizes[] = {PIECE, PIECE};
    memcpy(blocks[0], pieces[me], PIECE);
    INSIST(gaspix_broadcast(blocks[0], PIECE, 1, group, BLOCK));
    EXPECT(memcmp(blocks[0], pieces[1], PIECE) == 0);
    INSIST(gaspix_allgather(pieces[me], blocks, PIECE, group, 60000));
    EXPECT(memcmp(blocks, pieces, sizeof blocks) == 0);
    INSIST(gaspix_alltoallv(pieces, sizes, NULL, blocks, sizes, NULL, group, BLOCK));
    EXPECT(memcmp(blocks[partner], pieces[me], PIECE) == 0);
}

static void scan(gaspi_group_t group)
{
    static long terms[VECTOR], sums[VECTOR];
    for (long i = 0; i < VECTOR; i++)
        terms[i] = i;
    gaspix_collective_t collective = {.pattern = GASPIX_COLL_SCAN,
                                      .group = group,
                                      .send = terms,
                                      .receive = sums,
                                      .size = sizeof sums,
                                      .operation = GASPIX_OP_SUM,
                                      .type = GASPI_TYPE_LONG};
    INSIST(gaspix_collective(&collective, BLOCK));
    for (long i = 0; i < VECTOR; i++)
        EXPECT(sums[i] == i * (me + 1));
}

static void *report(void *has_run)
{
    sem_post(has_run);
    return NULL;
}

static void use_helpers(void)
{
    static sem_t has_run;
    char *text;
    INSIST(gaspi_print_error(GASPI_TIMEOUT, &text));
    free(text);
    sem_init(&has_run, 0, 0);
    INSIST(gaspi_threads_init_user(2));
    INSIST(gaspi_threads_run(report, &has_run));
    sem_wait(&has_run);
    INSIST(gaspi_threads_term());
}

static void keep_checkpoint(gaspi_group_t group)
{
    unsigned long part = 100UL + me, version = 0;
    gaspi_size_t size = sizeof part;
    INSIST(gaspix_checkpoint_save("state", &part, size, 7, group, BLOCK));
    INSIST(gaspix_checkpoint_load("state", partner, &part, &size, &version, NULL, group, BLOCK));
    EXPECT(part == 100UL + partner && version == 7);
}

void run_workload(void)
{
    static _Alignas(uint64_t) char memory[SIZE];
    gaspi_group_t group;
    gaspi_queue_id_t queue;
    for (size_t i = 0; !pieces[1][PIECE - 1] && i < sizeof pieces; i++)
        pieces[i / PIECE][i % PIECE] = (char)(1 + i % 127);
    memset(memory, 0, sizeof memory);

    INSIST(gaspi_connect(partner, BLOCK));
    INSIST(gaspi_group_create(&group));
    INSIST(gaspi_group_add(group, me));
    INSIST(gaspi_group_add(group, partner));
    INSIST(gaspi_group_commit(group, BLOCK));
    INSIST(gaspi_queue_create(&queue, BLOCK));
    INSIST(gaspi_segment_create(ALLOCATED, SIZE, group, BLOCK, GASPI_MEM_INITIALIZED));
    INSIST(gaspi_segment_use(BOUND, memory, SIZE, ALL, BLOCK, 0));
    INSIST(gaspi_segment_alloc(LARGE, 32 << 20, GASPI_ALLOC_DEFAULT));
    memcpy(base_of(ALLOCATED), pieces[me], PIECE);
    memcpy(memory, pieces[me], PIECE);
    INSIST(gaspi_barrier(group, BLOCK));

    transfer(ALLOCATED, 0);
    INSIST(gaspi_disconnect(partner, BLOCK));
    transfer(BOUND, queue);
    post_requests(ALLOCATED, queue);
    post_requests(BOUND, 0);
    contend_for_locks(BOUND);
    await_events(queue);
    pass_messages();
    run_plan();
    reduce(group, 1, true);
    reduce(group, VECTOR, true);
    reduce(group, VECTOR, false);
    move_blocks(group);
    scan(group);
    keep_checkpoint(group);
    use_helpers();

    INSIST(gaspi_proc_ping(partner, BLOCK));
    INSIST(gaspi_barrier(ALL, BLOCK));
    unsigned long flags = 4UL | 1UL << me;
    INSIST(gaspix_group_shrink(group, &(gaspi_group_t){0}, &flags, BLOCK));
    EXPECT(flags == 4);
    INSIST(gaspi_queue_delete(queue));
    INSIST(gaspi_group_delete(group));
    INSIST(gaspi_segment_delete(BOUND));
}
