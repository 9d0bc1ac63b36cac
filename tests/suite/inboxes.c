/* GASPIX_SEND, inboxes and their handlers. */
#include <GASPIX_Messages.h>
#include <signal.h>
#include <string.h>

#include "tests/suite/requests.h"

enum { INBOX = 7, OTHER = 63, LARGEST = 64 << 10, RANKS = 4 };
enum { ARRIVED, DONE, FLUSHED, REPLIED };
/* Of LARGEST bytes: more than an inbox takes from one queue. */
enum { OVERFLOWING = 24 };

#define SEND(queue, ...) REQUEST((queue), .action = GASPIX_SEND, __VA_ARGS__)
#define SEND_IN_HANDLER(queue, ...)                                                                \
    gaspix_post(&(gaspix_request_t){.action = GASPIX_SEND, __VA_ARGS__}, (queue), GASPI_TEST)

/* The checks of suite.h note their place, which only the test's own thread may do. */
#define INSIST(condition) ((condition) ? (void)0 : fail(HERE, "not %s", #condition))

static void count_message(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *count)
{
    (void)sender, (void)data, (void)size;
    ++*(_Atomic unsigned *)count;
}

static void await_count(const _Atomic unsigned *count, unsigned wanted)
{
    for (reach(HERE); *count < wanted;)
        relax();
}

/* Leaves the inboxes as the next test of the job expects them. */
static void stop_serving(void)
{
    for (gaspi_queue_id_t queue = 0; queue < 2; queue++) {
        REQUEST(queue, .action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK);
        OK(gaspi_wait(queue, BLOCK));
    }
    SYNC();
    OK(gaspix_inbox_serve(INBOX, NULL, NULL));
    OK(gaspix_inbox_serve(OTHER, NULL, NULL));
}

static size_t size_of(unsigned number)
{
    static const size_t sizes[] = {0, 1, 8, 9, 24, 1000, 1024, 4097, LARGEST - 1, LARGEST};
    return sizes[mix(test_seed(), number) % (number % 16 ? 6 : COUNT(sizes))];
}

struct numbering {
    unsigned next[RANKS];
    _Atomic unsigned running;
};

static void check_numbered(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    struct numbering *numbering = state;
    INSIST(numbering->running++ == 0 && sender < ranks && (uintptr_t)data % 16 == 0);
    unsigned number = numbering->next[sender]++;
    INSIST(size == size_of(number));
    VERIFY(data, size, mix(sender, number));
    numbering->running--;
}

/* Half are sent before the inboxes have handlers. The source is changed at once. */
static void messages_come_whole_once_and_in_order(void)
{
    static struct numbering numberings[2];
    memset(numberings, 0, sizeof numberings);
    uint8_t *source = new_segment(0, LARGEST);
    unsigned count = 20 + scaled(500);
    for (unsigned number = 0; number < count; number++) {
        if (number == count / 2) {
            OK(gaspix_inbox_serve(INBOX, check_numbered, &numberings[0]));
            OK(gaspix_inbox_serve(OTHER, check_numbered, &numberings[1]));
        }
        size_t size = size_of(number);
        fill(source, size, mix(me, number));
        bool is_last = number + 1 == count;
        for (gaspi_rank_t rank = 0; rank < ranks; rank++)
            SEND(rank % 2, .rank = rank, .inbox = INBOX, .size = size,
                 .data = size <= KIB && number % 2 ? source : NULL,
                 .arrived = {0, ARRIVED, is_last || number % 5 == 0});
        SEND(0, .rank = next, .inbox = OTHER, .size = size, .arrived = {0, ARRIVED, is_last});
    }
    TAKE_COUNT(0, ARRIVED, ranks * ((count - 2) / 5 + 2) + 1);
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        EQUAL(numberings[0].next[rank], count);
    EQUAL(numberings[1].next[previous], count);
    stop_serving();
    EXPECT(is_quiet(0));
}

static void keep_message(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *kept)
{
    (void)sender;
    strncat(kept, data, size);
}

static void shapes_are_packed(void)
{
    char kept[16] = "";
    memcpy(new_segment(0, 16), "abcdefghijkl", sizeof "abcdefghijkl");
    OK(gaspix_inbox_serve(INBOX, keep_message, kept));
    SEND(0, .rank = next, .inbox = INBOX, .local = {.offset = 1, .stride = {3, 6}}, .size = 2,
         .repeat = {2, 2}, .remote.segment = 99);
    SEND(0, .rank = next, .inbox = INBOX, .local.at = (gaspi_offset_t[]){9, 0, 9}, .size = 1,
         .repeat = {3}, .arrived = {0, ARRIVED, 1});
    TAKE_COUNT(0, ARRIVED, 1);
    EQUAL(strcmp(kept, "bcefhikljaj"), 0);
    stop_serving();
}

static void check_written(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *count)
{
    const size_t *write = data; /* its segment and its size */
    VERIFY(base_of((gaspi_segment_id_t)write[0]) + MIB, write[1], write[0] + write[1]);
    count_message(sender, data, size, count);
}

/* Neither rank makes a call while it waits. */
static void a_handler_sees_earlier_writes(void)
{
    static const size_t sizes[] = {8, 1000, 70000, 300000};
    _Atomic unsigned count = 0;
    unsigned sent = 0;
    new_segments(2 * MIB);
    OK(gaspix_inbox_serve(INBOX, check_written, (void *)&count));
    for (size_t i = 0; i < MEMORY_KINDS * COUNT(sizes); i++) {
        gaspi_segment_id_t segment = i % MEMORY_KINDS;
        size_t write[] = {segment, sizes[i / MEMORY_KINDS]};
        fill(base_of(segment), write[1], write[0] + write[1]);
        OK(gaspi_write(segment, 0, next, segment, MIB, write[1], 0, BLOCK));
        for (unsigned copy = 0; copy < 2; copy++, sent++)
            SEND(0, .rank = next, .inbox = INBOX, .data = write, .size = sizeof write);
        await_count(&count, sent);
        OK(gaspi_wait(0, BLOCK));
        SYNC();
    }
    stop_serving();
}

static void only_arrived_and_a_flush_wait_for_the_handler(void)
{
    _Atomic unsigned count = 0;
    new_segment(0, 8);
    SEND(0, .rank = next, .inbox = INBOX, .arrived = {0, ARRIVED, 1}, .done = {0, DONE, 1},
         .tag = 5);
    TAKE_COUNT(0, DONE, 1);
    OK(await_tag(0, 5));
    OK(gaspi_wait(0, BLOCK));
    REQUEST(0, .action = GASPIX_FLUSH, .rank = next, .arrived = {0, FLUSHED, 1},
            .done = {0, DONE, 1});
    REQUEST(0, .action = GASPIX_FLUSH, .rank = GASPIX_ANY_RANK, .done = {0, DONE, 1});
    OK(gaspi_notify(0, next, REPLIED, 1, 0, BLOCK));
    TAKE(0, REPLIED);
    TIMES_OUT(gaspi_wait(0, 20));
    EXPECT(is_quiet(0));
    SYNC();
    OK(gaspix_inbox_serve(INBOX, count_message, (void *)&count));
    TAKE_COUNT(0, FLUSHED, 1);
    EXPECT(count == 1 && peek(0, ARRIVED) == 1);
    TAKE_COUNT(0, DONE, 2);
    stop_serving();
}

/* The messages of a flush were handled before the handler was removed, and others wait since. */
static void a_flush_waits_only_for_its_own_messages(void)
{
    _Atomic unsigned count = 0;
    OK(gaspix_inbox_serve(INBOX, count_message, (void *)&count));
    SEND(0, .rank = next, .inbox = INBOX);
    await_count(&count, 1);
    OK(gaspix_inbox_serve(INBOX, NULL, NULL));
    SYNC();
    SEND(1, .rank = next, .inbox = INBOX);
    OK(gaspi_wait(1, BLOCK));
    REQUEST(0, .action = GASPIX_FLUSH, .rank = next);
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    EQUAL(count, 1);
    OK(gaspix_inbox_serve(INBOX, count_message, (void *)&count));
    stop_serving();
    EQUAL(count, 2);
}

static void overfill(gaspi_rank_t rank)
{
    for (unsigned i = 0; i < OVERFLOWING; i++)
        SEND(0, .rank = rank, .inbox = INBOX, .size = LARGEST, .arrived = {0, ARRIVED, 1});
    TIMES_OUT(gaspi_wait(0, 20));
}

static void a_full_inbox_holds_up_only_sends_to_it(void)
{
    _Atomic unsigned count = 0;
    new_segment(0, LARGEST);
    OK(gaspix_inbox_serve(OTHER, count_message, (void *)&count));
    if (me == 0) {
        overfill(1);
        SEND(0, .rank = 1, .inbox = OTHER, .arrived = {0, REPLIED, 1}, .tag = 3);
        OK(await_tag(0, 3));
        REQUEST(0, .action = GASPIX_WRITE, .rank = 1, .size = 8, .arrived = {0, REPLIED, 1},
                .done = {0, DONE, 1});
        TAKE_COUNT(0, DONE, 1);
        TIMES_OUT(gaspi_wait(0, GASPI_TEST));
    } else if (me == 1) {
        TAKE_COUNT(0, REPLIED, 2);
    }
    SYNC();
    OK(gaspix_inbox_serve(INBOX, count_message, (void *)&count));
    if (me == 1) /* while the sender is in no call that could send */
        TAKE_COUNT(0, ARRIVED, OVERFLOWING);
    SYNC();
    stop_serving();
    EQUAL(count, me == 1 ? OVERFLOWING + 1 : 0);
}

static void try_calls(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *posts)
{
    (void)data, (void)size;
    gaspi_notification_id_t id;
    gaspi_atomic_value_t old;
    gaspix_request_t send = {.action = GASPIX_SEND, .rank = sender, .inbox = OTHER};
    const gaspi_return_t refused[] = {gaspix_post(&send, 1, 1),
                                      gaspi_write(0, 0, sender, 0, 8, 8, 1, BLOCK),
                                      gaspi_read(0, 0, sender, 0, 8, 8, 1, BLOCK),
                                      gaspi_notify(0, sender, FLUSHED, 1, 1, BLOCK),
                                      gaspi_write_notify(0, 0, sender, 0, 8, 8, 9, 1, 1, BLOCK),
                                      gaspi_wait(2, BLOCK),
                                      gaspi_notify_waitsome(0, DONE, 1, &id, BLOCK),
                                      gaspix_notify_take(0, DONE, 0, BLOCK),
                                      gaspi_atomic_fetch_add(0, 0, me, 1, &old, BLOCK),
                                      gaspi_barrier(ALL, 1),
                                      gaspi_proc_term(BLOCK),
                                      gaspix_inbox_serve(OTHER, NULL, NULL)};
    for (size_t i = 0; i < COUNT(refused); i++)
        if (refused[i] != GASPI_ERROR)
            fail(HERE, "call %zu gives %d", i, refused[i]);
    INSIST(gaspi_notify_waitsome(0, DONE, 1, &id, GASPI_TEST) == GASPI_SUCCESS);
    INSIST(gaspix_notify_take(0, FLUSHED, 1, GASPI_TEST) == GASPI_TIMEOUT);
    for (unsigned i = 0; i < *(unsigned *)posts; i++) {
        INSIST(gaspi_write(0, 0, sender, 0, 8, 8, 1, GASPI_TEST) == GASPI_SUCCESS);
        INSIST(SEND_IN_HANDLER(1, .rank = sender, .inbox = OTHER, .tag = !i,
                               .arrived = {0, REPLIED, 1}) == GASPI_SUCCESS);
    }
}

/* The queue is full, and owned by the thread that may run the handler. */
static void a_handler_never_waits_or_lacks_room(void)
{
    _Atomic unsigned count = 0;
    unsigned posts = 100 + scaled(2000);
    new_segment(0, 16);
    tell(0, me, DONE, 1);
    while (gaspi_write(0, 0, me, 0, 0, 8, 1, BLOCK) == GASPI_SUCCESS)
        continue;
    gaspi_number_t full = queue_size(1);
    OK(gaspix_inbox_serve(INBOX, try_calls, &posts));
    OK(gaspix_inbox_serve(OTHER, count_message, (void *)&count));
    if (me < 2) {
        SEND(0, .rank = !me, .inbox = INBOX, .arrived = {0, ARRIVED, 1});
        TAKE_COUNT(0, ARRIVED, 1);
        TAKE_COUNT(0, REPLIED, posts);
        EQUAL(count, posts);
        EQUAL(queue_size(1), full);
        OK(await_tag(1, 1));
    }
    stop_serving();
}

static void flood(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *accepted)
{
    (void)data, (void)size;
    gaspi_return_t status;
    while (!(status = SEND_IN_HANDLER(1, .rank = sender, .inbox = OTHER, .size = LARGEST)))
        INSIST(++*(unsigned *)accepted < 300 * MIB / LARGEST);
    INSIST(status == GASPI_ERR_MEMALLOC);
    INSIST(gaspi_write(0, 0, sender, 0, 0, 8, 1, GASPI_TEST) == GASPI_ERR_MEMALLOC);
}

static void what_handlers_post_is_bounded(void)
{
    unsigned accepted = 0;
    _Atomic unsigned count = 0;
    new_segment(0, LARGEST);
    OK(gaspix_inbox_serve(INBOX, flood, &accepted));
    for (unsigned round = 1; me == 0 && round <= 2; round++) {
        SEND(0, .inbox = INBOX, .arrived = {0, ARRIVED, 1});
        OK(gaspix_inbox_serve(OTHER, count_message, (void *)&count));
        TAKE_COUNT(0, ARRIVED, 1);
        EXPECT(accepted >= 250 * MIB / LARGEST);
        await_count(&count, accepted);
        count = accepted = 0;
    }
    stop_serving();
}

struct slow_state {
    _Atomic unsigned begun, ended;
};

static void be_slow(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)sender, (void)data, (void)size;
    struct slow_state *slow = state;
    slow->begun++;
    nap(5);
    slow->ended++;
}

static void removing_a_handler_waits_for_it_and_keeps_the_rest(void)
{
    enum { MESSAGES = 40 };
    struct slow_state slow = {0};
    _Atomic unsigned rest = 0;
    for (unsigned i = 0; i < MESSAGES; i++)
        SEND(0, .rank = next, .inbox = INBOX);
    OK(gaspix_inbox_serve(INBOX, be_slow, &slow));
    await_count(&slow.begun, 2);
    OK(gaspix_inbox_serve(INBOX, NULL, NULL));
    unsigned ended = slow.ended;
    OK(gaspix_inbox_serve(INBOX, count_message, (void *)&rest));
    stop_serving();
    EQUAL(slow.begun, ended);
    EQUAL(rest, MESSAGES - ended);
}

/* Rank 1 leaves with its messages unwaited. Ranks 2 and 3 fill each other's inboxes, and leave
 * while a handler runs. */
static void ranks_leave_with_messages_under_way(void)
{
    static struct slow_state slow;
    static _Atomic unsigned count;
    start(NULL);
    new_segment(0, LARGEST);
    if (me > 0)
        overfill(me == 1 ? 0 : 5 - me);
    SYNC();
    if (me == 0) {
        OK(gaspix_inbox_serve(INBOX, count_message, (void *)&count));
        TAKE_COUNT(0, ARRIVED, OVERFLOWING);
    } else if (me > 1) {
        OK(gaspix_inbox_serve(OTHER, be_slow, &slow));
        for (unsigned i = 0; i < 100; i++)
            SEND(1, .rank = me, .inbox = OTHER);
        await_count(&slow.begun, 1);
    }
    stop();
    EQUAL(slow.begun, slow.ended);
    EQUAL(count, me == 0 ? OVERFLOWING : 0);
}

/* The victim's complete messages outlive it. Its full inbox fails the waits that it held up. */
static void a_sender_with_a_full_inbox_dies(void)
{
    enum { VICTIM = 1, MESSAGES = 50 };
    static _Atomic unsigned count;
    start(NULL);
    new_segment(0, LARGEST);
    if (me == VICTIM) {
        hold_back(2);
        for (unsigned i = 0; i < MESSAGES; i++)
            SEND(0, .inbox = OTHER, .size = 8);
        OK(gaspi_wait(0, BLOCK));
        raise(SIGKILL);
    }
    if (me == 0) {
        overfill(VICTIM);
    } else {
        SEND(0, .rank = VICTIM, .inbox = INBOX);
        OK(gaspi_wait(0, BLOCK));
    }
    REQUEST(0, .action = GASPIX_FLUSH, .rank = VICTIM, .done = {0, DONE, 1}, .tag = 1);
    /* The victim may be dead before this is complete. */
    OK(gaspi_notify(0, VICTIM, FIRST_RESERVED_NOTIFICATION + me, 1, 0, BLOCK));
    RETURNS(GASPI_ERROR, await_tag(0, 1));
    RETURNS(GASPI_ERROR, gaspi_wait(0, BLOCK));
    EQUAL(peek(0, DONE), 0);
    SEND(0, .rank = VICTIM, .inbox = INBOX);
    RETURNS(GASPI_ERROR, gaspi_wait(0, BLOCK));
    OK(gaspix_inbox_serve(OTHER, count_message, (void *)&count));
    await_count(&count, me == 0 ? MESSAGES : 0);
    stop();
}

static void term_waits_for_no_handler_of_others(void)
{
    start(NULL);
    new_segment(0, LARGEST);
    if (me == 0) {
        for (unsigned i = 0; i < OVERFLOWING; i++)
            SEND(0, .rank = 1, .inbox = INBOX, .size = LARGEST);
        REQUEST(0, .action = GASPIX_FLUSH, .rank = 1, .arrived = {0, FLUSHED, 1});
        OK(gaspi_proc_term(BLOCK));
        return;
    }
    for (reach(HERE); gaspi_proc_ping(0, BLOCK) == GASPI_SUCCESS;)
        nap(10);
    EQUAL(peek(0, FLUSHED), 0);
    OK(gaspi_proc_term(BLOCK));
}

const struct test inboxes_tests[] = {
    {TEST(messages_come_whole_once_and_in_order, RANKS)},
    {TEST(shapes_are_packed, RANKS)},
    {TEST(a_handler_sees_earlier_writes, RANKS)},
    {TEST(only_arrived_and_a_flush_wait_for_the_handler, RANKS)},
    {TEST(a_flush_waits_only_for_its_own_messages, RANKS)},
    {TEST(a_full_inbox_holds_up_only_sends_to_it, RANKS)},
    {TEST(a_handler_never_waits_or_lacks_room, RANKS)},
    {TEST(what_handlers_post_is_bounded, RANKS), .full_scale_only = true},
    {TEST(removing_a_handler_waits_for_it_and_keeps_the_rest, RANKS)},
    {TEST(ranks_leave_with_messages_under_way, RANKS), .owns_job = true},
    {TEST(a_sender_with_a_full_inbox_dies, 3), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(term_waits_for_no_handler_of_others, 2), .owns_job = true},
    {0},
};
