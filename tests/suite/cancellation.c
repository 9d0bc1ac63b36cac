/* A thread that is ended with pthread_cancel holds nothing. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/suite/suite.h"

static void *cancel_and_join(pthread_t thread)
{
    void *result;
    pthread_cancel(thread);
    reach(HERE);
    EQUAL(pthread_join(thread, &result), 0);
    return result;
}

static gaspi_return_t sleep_and_keep_first(void *first, void *second, void *result, void *state,
                                           gaspi_number_t count, gaspi_size_t size,
                                           gaspi_timeout_t timeout)
{
    (void)second, (void)state, (void)timeout;
    nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
    memcpy(result, first, count * size);
    return GASPI_SUCCESS;
}

static void use_requests_and_locks(gaspi_segment_id_t id)
{
    OK(gaspix_segment_ptr(id, next, &(gaspi_pointer_t){0}));
    OK(gaspix_lock(id, GASPIX_LOCK_SIZE, 0, GASPIX_EXCLUSIVE, BLOCK));
    OK(gaspix_atomic(id, 24, next, GASPIX_OP_SUM, GASPI_TYPE_INT, &(int){1}, NULL, NULL, BLOCK));
    for (gaspix_action_t action = GASPIX_WRITE; action <= GASPIX_FLUSH; action++)
        OK(gaspix_post(&(gaspix_request_t){.action = action,
                                           .rank = 0,
                                           .local = {.segment = id, .offset = 128UL + 8UL * action},
                                           .result = {.segment = id, .offset = 128},
                                           .remote = {.segment = id, .offset = 32},
                                           .size = 8,
                                           .operation = GASPIX_OP_MAX,
                                           .done = {id, 1, 1}},
                       0, BLOCK));
    OK(gaspix_unlock(id, GASPIX_LOCK_SIZE, 0, BLOCK));
}

/* Any cancellation point that is left open ends the thread before it has come through. */
static void *call_while_cancelled(void *has_come_through)
{
    static _Alignas(GASPIX_LOCK_SIZE) uint8_t bound[16 * KIB];
    gaspi_atomic_value_t old;
    gaspi_group_t group;
    gaspix_eq_t eq;
    gaspix_event_t event;
    gaspi_number_t count;
    int descriptor;
    long value = 1;
    pthread_cancel(pthread_self());
    OK(gaspi_group_create(&group));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        OK(gaspi_group_add(group, rank));
    OK(gaspi_barrier(group, BLOCK));
    OK(gaspi_allreduce_user(&value, &value, 1, 8, sleep_and_keep_first, NULL, group, BLOCK));
    OK(gaspix_broadcast(&value, sizeof value, 0, group, BLOCK));
    OK(gaspix_collective(&(gaspix_collective_t){.pattern = GASPIX_COLL_BARRIER, .group = group},
                         BLOCK));
    OK(gaspi_segment_create(0, sizeof bound, group, BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_use(1, bound, sizeof bound, group, BLOCK, 0));
    for (gaspi_segment_id_t id = 0; id < 2; id++) {
        OK(gaspi_proc_ping(next, BLOCK));
        OK(gaspi_atomic_fetch_add(id, 0, next, 1, &old, BLOCK));
        /* Not gaspi_read, whose short way ends in a cancellation point of Soft-RoCE's. */
        OK(gaspi_read_notify(id, 8, next, id, 16, 8, 0, 0, BLOCK));
        use_requests_and_locks(id);
        OK(gaspi_wait(0, BLOCK));
    }
    OK(gaspix_eq_create(&eq));
    OK(gaspix_eq_arm(eq, &descriptor));
    OK(gaspix_eq_post(eq, 1));
    OK(gaspix_eq_wait(eq, 1, &event, &count, GASPI_TEST));
    OK(gaspix_eq_delete(eq));
    OK(gaspi_barrier(ALL, BLOCK));
    gaspi_group_t survivors;
    OK(gaspix_group_shrink(group, &survivors, NULL, BLOCK));
    OK(gaspi_group_delete(survivors));
    OK(gaspi_segment_delete(0));
    OK(gaspi_segment_delete(1));
    OK(gaspi_group_delete(group));
    *(bool *)has_come_through = true;
    pthread_testcancel();
    return NULL;
}

static void calls_end_before_their_thread(void)
{
    bool has_come_through = false;
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, call_while_cancelled, &has_come_through), 0);
    EXPECT(cancel_and_join(thread) == PTHREAD_CANCELED && has_come_through);
}

static void *receive(void *unused)
{
    static gaspi_rank_t sender;
    gaspi_passive_receive(0, 0, &sender, 8, BLOCK);
    return unused;
}

static void *send(void *unused)
{
    gaspi_passive_send(0, 0, next, 8, BLOCK);
    return unused;
}

static void *wait_for_notification(void *unused)
{
    static gaspi_notification_id_t id;
    gaspi_notify_waitsome(0, 1, 1, &id, BLOCK);
    return unused;
}

static void *wait_for_count(void *unused)
{
    gaspix_notify_take(0, 2, 2, BLOCK);
    return unused;
}

static void *wait_for_event(void *eq)
{
    static gaspix_event_t event;
    static gaspi_number_t count;
    gaspix_eq_wait(*(gaspix_eq_t *)eq, 1, &event, &count, BLOCK);
    return NULL;
}

static void waits_for_others_can_be_cancelled(void)
{
    void *(*const waits[])(void *) = {receive, send, wait_for_notification, wait_for_count,
                                      wait_for_event};
    gaspix_eq_t eq;
    gaspi_rank_t sender;
    new_segment(0, 64);
    OK(gaspix_eq_create(&eq));
    tell(0, me, 2, 1);
    for (size_t i = 0; i < COUNT(waits); i++) {
        pthread_t thread;
        EQUAL(pthread_create(&thread, NULL, waits[i], &eq), 0);
        nap(me * 2U);
        EXPECT(cancel_and_join(thread) == PTHREAD_CANCELED);
        SYNC();
    }
    EQUAL(TAKE(0, 2), 1);
    /* The ping follows the withdrawal of the cancelled send. */
    OK(gaspi_proc_ping(next, BLOCK));
    SYNC();
    TIMES_OUT(gaspi_passive_receive(0, 8, &sender, 8, GASPI_TEST));
    pass_round(0, 32, 1);
    SYNC();
    stop();
    start(NULL);
}

const struct test cancellation_tests[] = {
    {TEST(calls_end_before_their_thread, 4)},
    {TEST(waits_for_others_can_be_cancelled, 4)},
    {0},
};
