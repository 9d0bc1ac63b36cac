#include "lib/progress/pending.h"

#include "lib/progress/progress_thread.h"
#include "lib/state/runtime.h"

#define SHORTEST_PAUSE (200 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND)

/* A stack without a lock, which a signal handler could leave taken. A thread takes all of it, and
 * puts back the operations that are not over. */
static struct list_node *_Atomic unfinished;
static _Atomic uint64_t last_progress;
static _Atomic unsigned hurries;

static void advance_all(struct progress_task *task);

static struct progress_task timer = {.run = advance_all};

static void advance(struct pending_op *op)
{
    unsigned seen = hurries;
    if (op->step(op)) {
        completion_release(&op->completion, GASPI_SUCCESS);
        futex_event_signal(&runtime.wakeup);
        return;
    }
    uint64_t pause = op->pause;
    stack_push(&unfinished, &op->node);
    /* The pauses grow, since an operation may depend on a rank that is stopped. */
    uint64_t start = last_progress;
    progress_schedule(
        &timer, pause ? pause : smaller(SHORTEST_PAUSE + (clock_now() - start) / 8, LONGEST_PAUSE));
    /* The progress thread may have hurried while this thread had the operation. */
    if (hurries != seen)
        progress_request(&timer);
}

static void advance_all(struct progress_task *task)
{
    (void)task;
    for (struct list taken = {.first = atomic_exchange(&unfinished, NULL)}; taken.first;)
        advance(LIST_ITEM(list_take(&taken), struct pending_op, node));
}

void pending_start(struct pending_op *op)
{
    completion_hold(&op->completion);
    pending_note_progress();
    advance(op);
}

void pending_note_progress(void)
{
    last_progress = clock_now();
}

void pending_look_soon(void)
{
    hurries++;
    pending_note_progress();
    progress_schedule(&timer, SHORTEST_PAUSE);
}

void pending_hurry(void)
{
    hurries++;
    progress_request(&timer);
}

gaspi_return_t pending_wait(const struct pending_op *op, struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && !completion_is_done(&op->completion)) {
        status = waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_MESSAGE | WAIT_FOR_NIC);
        advance_all(NULL);
    }
    return status;
}

void pending_close(void)
{
    for (struct list taken = {.first = atomic_exchange(&unfinished, NULL)}; taken.first;)
        completion_release(&LIST_ITEM(list_take(&taken), struct pending_op, node)->completion,
                           GASPI_ERR_NOINIT);
}
