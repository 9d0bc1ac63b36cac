/* Ending and deleting beside other threads, and beside ranks that are stopped. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/suite.h"

static uint8_t memory[4096];

static gaspi_return_t run_step(void *first, void *second, void *result, void *step,
                               gaspi_number_t count, gaspi_size_t size, gaspi_timeout_t timeout)
{
    (void)second, (void)timeout;
    (*(void (**)(void))step)();
    memcpy(result, first, count * size);
    return GASPI_SUCCESS;
}

/* Ranks 0 and 1 reduce, and both call the operator. */
static gaspi_return_t reduce_with(gaspi_group_t pair, void (*step)(void))
{
    long value = 1;
    return gaspi_allreduce_user(&value, &value, 1, sizeof value, run_step, &step, pair, BLOCK);
}

static _Atomic bool is_in_operator, may_leave_operator;

static void pass(void)
{
}

static void wait_for_leave(void)
{
    is_in_operator = true;
    while (!may_leave_operator)
        nap(1);
    gaspi_number_t size;
    gaspi_group_size(ALL, &size);
}

static void *reduce_slowly(void *pair)
{
    reduce_with(*(gaspi_group_t *)pair, wait_for_leave);
    return NULL;
}

static pthread_t start_slow_reduction(gaspi_group_t *pair)
{
    pthread_t thread;
    is_in_operator = may_leave_operator = false;
    EQUAL(pthread_create(&thread, NULL, reduce_slowly, pair), 0);
    for (reach(HERE); !is_in_operator;)
        nap(1);
    return thread;
}

static void group_delete_waits_for_no_operator(void)
{
    gaspi_group_t pair = new_group(0x3);
    if (me < 2) {
        pthread_t thread = start_slow_reduction(&pair);
        OK(gaspi_group_delete(pair));
        may_leave_operator = true;
        EQUAL(pthread_join(thread, NULL), 0);
        roll_call(new_group(0x3), 0x3, 1);
    }
}

/* Rank 1 writes until it sees that rank 0 has left, and some more. Both then start again. */
static void expect_no_late_write(void)
{
    if (me == 1) {
        fill(memory, sizeof memory, 1);
        for (unsigned late = 0; late < 20; late += gaspi_proc_ping(0, 10) != GASPI_SUCCESS) {
            OK(gaspi_write(0, 0, 0, 0, 0, sizeof memory, 0, BLOCK));
            gaspi_wait(0, BLOCK);
            nap(5);
        }
        stop();
    } else {
        fill(memory, sizeof memory, 0);
        nap(300);
        VERIFY(memory, sizeof memory, 0);
    }
    OK(gaspi_proc_init(BLOCK));
    new_segment(0, 64);
    pass_round(0, 32, 1);
    SYNC();
    stop();
}

static gaspi_group_t start_with_bound_memory(void)
{
    start(NULL);
    OK(gaspi_segment_use(0, memory, sizeof memory, ALL, BLOCK, 0));
    return new_group(0x3);
}

static void term_waits_for_an_operator(void)
{
    gaspi_group_t pair = start_with_bound_memory();
    if (me == 0) {
        pthread_t thread = start_slow_reduction(&pair);
        TIMES_OUT(gaspi_proc_term(1));
        may_leave_operator = true;
        stop();
        EQUAL(pthread_join(thread, NULL), 0);
    } else {
        OK(reduce_with(pair, pass));
    }
    expect_no_late_write();
}

/* As a signal handler does that then returns. */
static void term_inside_a_call(void)
{
    gaspi_group_t pair = start_with_bound_memory();
    reduce_with(pair, me == 0 ? stop : pass);
    expect_no_late_write();
}

/* 0 on several hosts, where the number would name a stranger. */
static pid_t pid_of(gaspi_rank_t rank)
{
    gaspi_rank_t neighbours;
    OK(gaspi_proc_local_num(&neighbours));
    int pid = me == rank && neighbours == ranks ? getpid() : 0;
    OK(gaspi_allreduce(&pid, &pid, 1, GASPI_OP_MAX, GASPI_TYPE_INT, ALL, BLOCK));
    return pid;
}

static pid_t stopped_rank;

static void term_and_reuse_memory(void)
{
    stop();
    fill(memory, sizeof memory, 2);
    EXPECT(!stopped_rank || kill(stopped_rank, SIGCONT) == 0);
    nap(300);
    VERIFY(memory, sizeof memory, 2);
}

static void no_read_lands_after_a_term_inside_a_call(void)
{
    start_with_bound_memory();
    gaspi_group_t pair = new_group(0x3);
    stopped_rank = pid_of(2);
    SYNC();
    if (me == 0) {
        nap(50);
        EXPECT(!stopped_rank || kill(stopped_rank, SIGSTOP) == 0);
        nap(50);
        OK(gaspi_read(0, 0, 2, 0, 0, sizeof memory, 0, BLOCK));
        reduce_with(pair, term_and_reuse_memory);
        return;
    }
    if (me == 1)
        OK(reduce_with(pair, pass));
    while (gaspi_proc_ping(0, 10) != GASPI_ERROR)
        nap(10);
    stop();
}

/* Rank 1 stays until the process of rank 0 has gone. */
static void term_waits_for_no_reader(void)
{
    size_t size = 4 * MIB;
    setenv("GASPI_HOST_TIMEOUT", "1000", 1); /* so that no patience runs out */
    start(NULL);
    OK(gaspi_segment_use(0, allocate(size), size, ALL, BLOCK, 0));
    void *bound = base_of(0);
    pid_t leaver = pid_of(0);
    if (me == 0) {
        nap(20);
    } else {
        do
            for (unsigned reads = 0; reads < 100; reads++, nap(reads % 5 == 0))
                gaspi_read(0, 0, 0, 0, 0, size, 0, BLOCK);
        while (gaspi_wait(0, BLOCK) == GASPI_SUCCESS && gaspi_proc_ping(0, 10) != GASPI_ERROR);
        for (reach(HERE); leaver && kill(leaver, 0) == 0;)
            nap(10);
    }
    stop();
    free(bound);
}

/* A card has pinned the pages, and still reads them. */
static void a_read_of_protected_memory_ends(void)
{
    uint8_t *bound = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(bound != MAP_FAILED);
    /* libfabric's tcp tells neither end of the fault, so it looks like an outage of the fabric. */
    const char *transport = getenv("GASPI_TRANSPORT");
    if (transport && strcmp(transport, "ofi") == 0)
        setenv("GASPI_HOST_TIMEOUT", "3", 1);
    start(NULL);
    fill(bound, MIB, me);
    OK(gaspi_segment_use(0, bound, MIB, ALL, BLOCK, 0));
    EXPECT(me == 0 || mprotect(bound, MIB, PROT_NONE) == 0);
    SYNC();
    if (me == 0 && gaspi_read(0, 0, 1, 0, 0, MIB, 0, BLOCK) == GASPI_SUCCESS &&
        gaspi_wait(0, BLOCK) == GASPI_SUCCESS)
        VERIFY(bound, MIB, 1);
    gaspi_barrier(ALL, BLOCK);
    stop();
}

enum { ENDERS = 2, CALLERS = 40 };

static _Atomic uint64_t turns; /* a bit for each thread that has called in this round */

/* Any answer will do. The threads go on calling while the library ends and starts again. */
static void keep_calling(unsigned thread, void *is_over)
{
    gaspi_segment_id_t id = thread % 2;
    gaspi_atomic_value_t old;
    gaspi_queue_id_t queue;
    gaspi_group_t group;
    for (unsigned turn = 0; !*(_Atomic bool *)is_over; turn++) {
        if (!(turns >> thread & 1))
            turns |= UINT64_C(1) << thread;
        if (thread < 2 && gaspi_segment_alloc(id, 64, GASPI_ALLOC_DEFAULT) == GASPI_SUCCESS)
            gaspi_segment_delete(id);
        else if (thread == 2 && gaspi_queue_create(&queue, BLOCK) == GASPI_SUCCESS)
            gaspi_queue_delete(queue);
        else if (thread == 3 && gaspi_group_create(&group) == GASPI_SUCCESS)
            gaspi_group_delete(group);
        else if (thread < 6 && gaspi_notify(id, me, 1, 1, 0, BLOCK) == GASPI_QUEUE_FULL)
            gaspi_wait(0, BLOCK);
        else if (thread < 12)
            gaspi_notify_reset(id, turn * 1024 % 65536, NULL);
        else
            gaspi_atomic_fetch_add(id, 0, me, 1, &old, BLOCK);
    }
}

static void *call_in_threads(void *is_over)
{
    in_threads(CALLERS, keep_calling, is_over);
    return NULL;
}

static void end(unsigned thread, void *successes)
{
    (void)thread;
    gaspi_return_t status = gaspi_proc_term(BLOCK);
    EXPECT(status == GASPI_SUCCESS || status == GASPI_ERR_NOINIT);
    *(_Atomic unsigned *)successes += status == GASPI_SUCCESS;
}

static void term_and_init_beside_busy_threads(void)
{
    _Atomic bool is_over = false;
    pthread_t callers;
    start(NULL);
    EQUAL(pthread_create(&callers, NULL, call_in_threads, &is_over), 0);
    for (unsigned round = 0; round < scaled(3); round++) {
        _Atomic unsigned successes = 0;
        for (turns = 0; turns != (UINT64_C(1) << CALLERS) - 1;)
            nap(1);
        in_threads(ENDERS, end, &successes);
        EXPECT(successes > 0);
        OK(gaspi_proc_init(BLOCK));
    }
    is_over = true;
    EQUAL(pthread_join(callers, NULL), 0);
    stop();
}

/* Rank 1 goes on only after both deletions. The write from the deleted segment still arrives. */
static void segment_delete_waits_for_no_stopped_rank(void)
{
    size_t size = scaled(16 * MIB);
    uint8_t *bound = allocate(size);
    OK(gaspi_segment_use(0, bound, size, ALL, BLOCK, 0));
    pid_t pid = pid_of(1);
    if (me == 1) {
        let_go(0);
        TAKE(0, 0);
        VERIFY(bound, size, 7);
    } else if (me == 0) {
        hold_back(1);
        OK(gaspi_segment_bind(1, memory, sizeof memory, 0));
        OK(gaspi_segment_alloc(2, size, GASPI_ALLOC_DEFAULT));
        fill(base_of(2), size, 7);
        EXPECT(!pid || kill(pid, SIGSTOP) == 0);
        nap(50);
        OK(gaspi_write_notify(2, 0, 1, 0, 0, size, 0, 1, 0, BLOCK));
        OK(gaspi_segment_delete(1));
        OK(gaspi_segment_delete(2));
        EXPECT(!pid || kill(pid, SIGCONT) == 0);
    }
    SYNC();
    OK(gaspi_segment_delete(0));
    free(bound);
}

static void send_or_purge(unsigned thread, void *is_purged)
{
    if (thread == 1) {
        OK(gaspi_passive_queue_purge(BLOCK));
        *(_Atomic bool *)is_purged = true;
    }
    for (; !*(_Atomic bool *)is_purged; relax())
        TIMES_OUT(gaspi_passive_send(0, 0, partner, 8, GASPI_TEST));
}

static void a_send_beside_a_purge_is_offered_once(void)
{
    gaspi_rank_t sender;
    new_segment(0, 8);
    for (unsigned round = 0; round < scaled(100); round++) {
        _Atomic bool is_purged = false;
        if (me % 2 == 0) {
            TIMES_OUT(gaspi_passive_send(0, 0, partner, 8, GASPI_TEST));
            in_threads(2, send_or_purge, &is_purged);
        }
        SYNC();
        OK(me % 2 ? gaspi_passive_receive(0, 0, &sender, 8, BLOCK)
                  : gaspi_passive_send(0, 0, partner, 8, BLOCK));
        SYNC();
        TIMES_OUT(gaspi_passive_receive(0, 0, &sender, 8, GASPI_TEST));
        SYNC();
    }
}

const struct test teardown_tests[] = {
    {TEST(group_delete_waits_for_no_operator, 4)},
    {TEST(segment_delete_waits_for_no_stopped_rank, 4)},
    {TEST(a_send_beside_a_purge_is_offered_once, 4)},
    {TEST(term_waits_for_an_operator, 2), .owns_job = true},
    {TEST(term_inside_a_call, 2), .owns_job = true},
    {TEST(no_read_lands_after_a_term_inside_a_call, 3), .owns_job = true},
    {TEST(term_waits_for_no_reader, 2), .owns_job = true},
    {TEST(a_read_of_protected_memory_ends, 2), .owns_job = true},
    {TEST(term_and_init_beside_busy_threads, 1), .owns_job = true},
    {0},
};
