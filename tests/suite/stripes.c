/* An accumulate whose stripe is held for long, as by a neighbour that is stopped in the middle of
 * one. No call can bring that about for sure, so the owner takes the stripes in their memory. */
#include <GASPIX_RMA.h>

#include "lib/seam/notifications.h"
#include "tests/suite/suite.h"

enum { OWNER = 0, SENDER = 1, BYSTANDER = 2 };
enum { DATA = 1, ARRIVED = 0, ASKED = 1, CELLS = 20000, REQUESTS = 30 };

static void set_holder(uint32_t holder)
{
    const gaspi_notification_t *slots;
    OK(gaspix_notification_ptr(DATA, &slots));
    struct notifications *notifications = CONTAINER_OF(slots, struct notifications, slots);
    for (size_t i = 0; i < STRIPES; i++)
        notifications->stripes[i].holder = holder;
}

/* Its accumulates go through the owner's CPU, as the memory is bound. */
static void send_all(long *own)
{
    gaspix_request_t request = {.rank = OWNER,
                                .local.segment = DATA,
                                .remote.segment = DATA,
                                .result = {.segment = DATA, .offset = CELLS * sizeof *own},
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_LONG};
    for (size_t i = 0; i < CELLS; i++)
        own[i] = 1;
    for (unsigned i = 0; i < REQUESTS; i++) {
        request.action = i % 3 == 1 ? GASPIX_FETCH_ACCUMULATE : GASPIX_ACCUMULATE;
        request.size = (i == 2 ? CELLS : 1) * sizeof *own;
        OK(gaspix_post(&request, 1, BLOCK));
    }
    OK(gaspi_notify(DATA, OWNER, ARRIVED, 1, 1, BLOCK));
    let_go(BYSTANDER);
    OK(gaspi_wait(1, BLOCK));
    /* The other rank's atomic comes before or after the last fetch. */
    EQUAL(own[CELLS] % 1000, REQUESTS - 2);
}

static void a_held_stripe_holds_up_only_its_senders(void)
{
    static long cells[CELLS + 1];
    memset(cells, 0, sizeof cells);
    new_segment(0, 0);
    OK(gaspi_segment_use(DATA, cells, sizeof cells, ALL, BLOCK, 0));
    if (me == OWNER)
        set_holder(OWNER + 1);
    SYNC();
    if (me == SENDER) {
        send_all(cells);
    } else if (me == BYSTANDER) {
        hold_back(1);
        nap(20);
        OK(gaspi_proc_ping(OWNER, BLOCK));
        tell(DATA, OWNER, ASKED, 1);
        OK(gaspix_atomic(DATA, 0, OWNER, GASPIX_OP_SUM, GASPI_TYPE_LONG, &(long){1000}, NULL, NULL,
                         BLOCK));
    } else {
        gaspi_notification_id_t id;
        TAKE(DATA, ASKED);
        TIMES_OUT(gaspi_notify_waitsome(DATA, ARRIVED, 1, &id, 20));
        OK(gaspi_proc_ping(BYSTANDER, BLOCK));
        EQUAL(cells[0], 0);
        set_holder(0);
        TAKE(DATA, ARRIVED);
    }
    SYNC();
    EXPECT(me != OWNER || (cells[0] == REQUESTS + 1000 && cells[CELLS - 1] == 1));
}

/* Each rank tries another call on its own segment, since each takes 2 s. */
static void calls_time_out_with_nothing_done(void)
{
    const long *cell = (void *)new_segment(DATA, sizeof *cell);
    const long one = 1;
    gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                .rank = me,
                                .remote.segment = DATA,
                                .data = &one,
                                .size = sizeof one,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_LONG,
                                .arrived = {DATA, ARRIVED, 1},
                                .done = {DATA, ARRIVED, me == 2},
                                .tag = me == 2};
    for (long is_free = 0; is_free <= 1; is_free++) {
        set_holder(is_free ? 0 : next + 1U);
        RETURNS(is_free ? GASPI_SUCCESS : GASPI_TIMEOUT,
                me ? gaspix_post(&request, 0, GASPI_TEST)
                   : gaspix_atomic(DATA, 0, me, GASPIX_OP_SUM, GASPI_TYPE_LONG, &one, NULL, NULL,
                                   GASPI_TEST));
        EQUAL(*cell, is_free);
        EQUAL(queue_size(0), is_free && me);
        EQUAL(is_quiet(DATA), !(is_free && me));
    }
    gaspi_number_t reported;
    gaspi_tag_t tags[2];
    OK(gaspi_request_wait(0, 2, &reported, tags, (gaspi_status_t[2]){0}, BLOCK));
    EQUAL(reported, me == 2);
}

const struct test stripes_tests[] = {
    {TEST(a_held_stripe_holds_up_only_its_senders, 3)},
    {TEST(calls_time_out_with_nothing_done, 3), .full_scale_only = true},
    {0},
};
