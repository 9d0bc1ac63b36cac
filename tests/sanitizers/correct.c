/* usage: correct allocated|bound term|exit|kill
 * A correct program, in which only calls of GASPI order the accesses of threads and ranks. */
#include <unistd.h>

#include "common.h"

enum { LARGE = 300 << 10, ROUNDS = 4 };
enum { LOCK = SEGMENT_SIZE - GASPIX_LOCK_SIZE, WORD = LOCK - 8, SUM = WORD - 8, FLAG = SUM - 8 };
enum { ARRIVED, READY, THERE, BACK, COUNTED, WATCHED };

/* In no segment. Volatile keeps each access. */
static volatile int shared;

static void fill(char *start, size_t size, int rank, int round)
{
    memset(start, rank * ROUNDS + round + 1, size);
}

static void check(const char *start, size_t size, int rank, int round)
{
    for (size_t i = 0; i < size; i += 1 + i / 2)
        EXPECT(start[i] == (char)(rank * ROUNDS + round + 1));
    EXPECT(start[size - 1] == start[0]);
}

/* As a structure with padding does. */
static void make_uninitialised(char *start, size_t size)
{
    char *volatile fresh = malloc(size);
    EXPECT(fresh);
    memcpy(start, fresh, size); // NOLINT(clang-analyzer-*): meant
    free(fresh);
}

static void exchange_halos(size_t size)
{
    for (int round = 0; round < ROUNDS; round++) {
        make_uninitialised(memory + HALO, size);
        notify(previous, READY, 1);
        fill(memory, size, me, round);
        take(READY);
        if (round % 2) {
            OK(gaspi_write(SEGMENT, 0, next, SEGMENT, HALO, size, 0, BLOCK));
            notify(next, ARRIVED, 0);
        } else {
            OK(gaspi_write_notify(SEGMENT, 0, next, SEGMENT, HALO, size, ARRIVED, 1, 0, BLOCK));
        }
        take(ARRIVED);
        check(memory + HALO, size, previous, round);
        OK(gaspi_wait(0, BLOCK));
    }
}

static void exchange_small_halos(void)
{
    exchange_halos(100);
}

static void exchange_large_halos(void)
{
    exchange_halos(LARGE);
}

static void send_padding(void)
{
    make_uninitialised(memory, LARGE);
    OK(gaspi_write(SEGMENT, 0, next, SEGMENT, HALO, 100, 0, BLOCK));
    OK(gaspi_write(SEGMENT, 0, next, SEGMENT, HALO, LARGE, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    OK(gaspi_barrier(ALL, BLOCK));
    fill(memory + HALO, LARGE, me, 0);
    OK(gaspi_barrier(ALL, BLOCK));
    OK(gaspi_read(SEGMENT, 0, next, SEGMENT, HALO, LARGE, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    check(memory, LARGE, next, 0);
}

static void *store_and_tell_next_rank(void *unused)
{
    shared = 1;
    notify(next, THERE, 0);
    take(THERE);
    notify(previous, BACK, 0);
    return unused;
}

static void *await_answer_and_load(void *unused)
{
    take(BACK);
    EXPECT(shared == 1);
    return unused;
}

static void hand_over_through_a_rank(void)
{
    run_beside(await_answer_and_load, store_and_tell_next_rank);
}

static void *post_write(void *unused)
{
    fill(memory, LARGE, me, 1);
    OK(gaspi_write_notify(SEGMENT, 0, next, SEGMENT, HALO, LARGE, ARRIVED, 1, 0, BLOCK));
    notify(me, READY, 1);
    return unused;
}

static void *wait_and_reuse_source(void *unused)
{
    take(READY);
    OK(gaspi_wait(0, BLOCK));
    fill(memory, LARGE, me, 2);
    take(ARRIVED);
    check(memory + HALO, LARGE, previous, 1);
    return unused;
}

static void wait_for_another_thread(void)
{
    run_beside(wait_and_reuse_source, post_write);
}

static void *count_under_lock(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        OK(gaspix_lock(SEGMENT, LOCK, 0, GASPIX_EXCLUSIVE, BLOCK));
        shared++;
        OK(gaspix_unlock(SEGMENT, LOCK, 0, BLOCK));
    }
    return unused;
}

static void *count_under_atomic(void *unused)
{
    gaspi_atomic_value_t old;
    for (int round = 0; round < ROUNDS; round++) {
        do
            OK(gaspi_atomic_compare_swap(SEGMENT, WORD, next, 0, 1, &old, BLOCK));
        while (old && usleep(1000) == 0);
        shared++;
        OK(gaspi_atomic_compare_swap(SEGMENT, WORD, next, 1, 0, &old, BLOCK));
    }
    return unused;
}

static void exclude_each_other(void)
{
    run_beside(count_under_lock, count_under_lock);
    run_beside(count_under_atomic, count_under_atomic);
    EXPECT(shared == 4 * ROUNDS);
}

static void *accumulate(void *number)
{
    int thread = *(int *)number;
    long one = 1;
    shared += thread;
    OK(gaspix_post(&(gaspix_request_t){.action = GASPIX_ACCUMULATE,
                                       .rank = next,
                                       .remote = {.segment = SEGMENT, .offset = SUM},
                                       .data = &one,
                                       .size = sizeof one,
                                       .operation = GASPIX_OP_SUM,
                                       .type = GASPI_TYPE_LONG,
                                       .arrived = {SEGMENT, COUNTED, 1},
                                       .done = {SEGMENT, COUNTED, 1}},
                   0, BLOCK));
    return NULL;
}

static void *take_count(void *unused)
{
    OK(gaspix_notify_take(SEGMENT, COUNTED, 2, BLOCK));
    EXPECT(shared == 1 && *(long *)(void *)(memory + SUM) == 1);
    return unused;
}

static void count_arrivals(void)
{
    run_beside(take_count, accumulate);
}

static gaspix_eq_t eq;
static gaspi_notification_t watched;
enum { POSTED = 1, READ, NOTIFIED };

static void *cause_events(void *unused)
{
    OK(gaspix_notify_watch(SEGMENT, WATCHED, 1, &watched, previous, eq, NOTIFIED));
    shared = 1;
    OK(gaspix_eq_post(eq, POSTED));
    OK(gaspi_operation_submit(GASPI_OP_READ, READ, SEGMENT, HALO, next, SEGMENT, 0, 100, 0, 0, 2,
                              BLOCK));
    OK(gaspi_write_notify(SEGMENT, 0, next, SEGMENT, HALO + 100, 100, WATCHED, 7, 0, BLOCK));
    return unused;
}

static void *await_events(void *unused)
{
    for (int left = 3; left; left--) {
        gaspix_event_t event;
        gaspi_number_t count;
        OK(gaspix_eq_wait(eq, 1, &event, &count, BLOCK));
        OK(event.status);
        if (event.tag == POSTED) {
            EXPECT(shared == 1);
        } else if (event.tag == READ) {
            check(memory + HALO, 100, next, 3);
        } else {
            EXPECT(watched == 7);
            check(memory + HALO + 100, 100, previous, 3);
        }
    }
    return unused;
}

static void use_event_queue(void)
{
    fill(memory, 100, me, 3);
    OK(gaspix_eq_create(&eq));
    OK(gaspix_queue_bind(2, eq));
    OK(gaspi_barrier(ALL, BLOCK));
    run_beside(await_events, cause_events);
    OK(gaspix_eq_delete(eq));
}

static gaspi_group_t groups[2];

static void *run_collectives(void *number)
{
    gaspi_group_t group = groups[*(int *)number];
    for (size_t size = 40; size < LARGE; size *= 80) {
        char *mine = malloc(size);
        char *all = malloc(size * ranks);
        EXPECT(mine && all);
        OK(gaspix_allgather(mine, all, size, group, BLOCK)); /* all padding */
        for (gaspi_rank_t root = 0; root < ranks; root++)
            OK(gaspix_broadcast(mine, size, root, group, BLOCK));
        for (int round = 0; round < ROUNDS; round++) {
            fill(mine, size, me, round);
            OK(gaspix_allgather(mine, all, size, group, BLOCK));
            check(all + size * next, size, next, round);
        }
        free(mine);
        free(all);
    }
    for (int round = 0; round < ROUNDS; round++) {
        int one = 1;
        int sum;
        OK(gaspi_allreduce(&one, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_INT, group, BLOCK));
        EXPECT(sum == ranks);
    }
    return NULL;
}

static void use_two_groups(void)
{
    for (int i = 0; i < 2; i++) {
        OK(gaspi_group_create(&groups[i]));
        for (gaspi_rank_t rank = 0; rank < ranks; rank++)
            OK(gaspi_group_add(groups[i], rank));
        OK(gaspi_group_commit(groups[i], BLOCK));
    }
    run_beside(run_collectives, run_collectives);
}

static void *send_message(void *unused)
{
    fill(memory, 1000, me, 1);
    OK(gaspi_passive_send(SEGMENT, 0, next, 1000, BLOCK));
    return unused;
}

static void *receive_message(void *unused)
{
    gaspi_rank_t sender;
    OK(gaspi_passive_receive(SEGMENT, HALO, &sender, 1000, BLOCK));
    check(memory + HALO, 1000, sender, 1);
    return unused;
}

static void pass_message(void)
{
    run_beside(send_message, receive_message);
}

static void *take_turns(void *number)
{
    int id;
    OK(gaspi_threads_register(&id));
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 == *(int *)number)
            shared++;
        if (round < ROUNDS / 2)
            gaspi_threads_sync();
        else
            OK(gaspi_threads_sync_all(ALL, BLOCK));
    }
    return NULL;
}

static void use_team(void)
{
    OK(gaspi_threads_init_user(2));
    run_beside(take_turns, take_turns);
    EXPECT(shared == ROUNDS);
}

static void *wait_for_good(void *unused)
{
    take(WATCHED);
    return unused;
}

static void cancel_waiter(void)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, wait_for_good, NULL) == 0);
    EXPECT(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

/* Rank 0 reads what a flag covers, and only then gets a notification from the same sender. */
static void poll_flag(void)
{
    const long set = 1;
    if (me == 0 && ranks > 1) {
        while (!__atomic_load_n((long *)(void *)(memory + FLAG), __ATOMIC_ACQUIRE))
            usleep(1000);
        check(memory + HALO, 100, 1, 1);
        take(ARRIVED);
    } else if (me == 1) {
        fill(memory, 100, me, 1);
        memcpy(memory + 100, &set, sizeof set);
        OK(gaspi_write(SEGMENT, 0, 0, SEGMENT, HALO, 100, 0, BLOCK));
        OK(gaspi_write(SEGMENT, 100, 0, SEGMENT, FLAG, sizeof set, 0, BLOCK));
        notify(0, ARRIVED, 0);
    }
}

static void poll_notification(void)
{
    const gaspi_notification_t *slots;
    OK(gaspix_notification_ptr(SEGMENT, &slots));
    fill(memory, 100, me, 2);
    OK(gaspi_write_notify(SEGMENT, 0, next, SEGMENT, HALO, 100, ARRIVED, 1, 0, BLOCK));
    while (!__atomic_load_n(&slots[ARRIVED], __ATOMIC_ACQUIRE))
        usleep(1000);
    check(memory + HALO, 100, previous, 2);
}

int main(int count, char **arguments)
{
    /* The last ends the checking of transfers. */
    static void (*const steps[])(void) = {exchange_small_halos,
                                          exchange_large_halos,
                                          send_padding,
                                          hand_over_through_a_rank,
                                          wait_for_another_thread,
                                          exclude_each_other,
                                          count_arrivals,
                                          use_event_queue,
                                          use_two_groups,
                                          pass_message,
                                          use_team,
                                          cancel_waiter,
                                          poll_flag,
                                          poll_notification};
    EXPECT(count == 3);
    bool binds = strcmp(arguments[1], "bound") == 0;
    join_job(binds);
    memset(memory + FLAG, 0, SEGMENT_SIZE - FLAG);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        shared = 0;
        OK(gaspi_barrier(ALL, BLOCK));
        steps[i]();
        OK(gaspi_wait(0, BLOCK));
        OK(gaspi_barrier(ALL, BLOCK));
    }
    if (strcmp(arguments[2], "kill") == 0 && me == 0)
        OK(gaspi_proc_kill(1, BLOCK));
    else if (strcmp(arguments[2], "kill") == 0)
        take(WATCHED);
    if (strcmp(arguments[2], "exit") == 0)
        return EXIT_SUCCESS;
    OK(gaspi_proc_term(BLOCK));
    if (binds)
        free(memory);
    return EXIT_SUCCESS;
}
