#include "lib/state/runtime.h"

#include "common/launch/activity.h"

THREAD_LOCAL struct call_site this_call;
struct runtime runtime;
void (*runtime_catch_up_sanitizer)(enum call_order order);

/* A signal handler may make a call between any two of these steps, and must leave the count and the
 * saved state as it found them. */
static void disable_cancellation(void)
{
    int state = cancel_disable();
    if (this_thread.uncancellable_calls++ == 0)
        this_thread.cancel_state = state;
}

static void restore_cancellation(void)
{
    int state = this_thread.cancel_state;
    atomic_signal_fence(memory_order_seq_cst);
    if (--this_thread.uncancellable_calls == 0)
        cancel_restore(state);
}

void runtime_withdraw_wait(void)
{
    _Atomic unsigned *state = this_thread.published_wait;
    this_thread.published_wait = NULL;
    if (state)
        *state = ACTIVITY_FREE;
}

void runtime_enter_sanitizer(enum call_order order)
{
    /* Writes that are known by now cannot be an answer to this call. */
    if (sanitizer == SANITIZER_THREAD && runtime_catch_up_sanitizer)
        runtime_catch_up_sanitizer(order);
    tsan_release_for(order);
    tsan_ignore_begin();
    this_thread.call_order = (unsigned char)order;
}

gaspi_return_t runtime_leave_sanitizer(gaspi_return_t status)
{
    enum call_order order = status == GASPI_TIMEOUT ? ORDER_NOTHING : this_thread.call_order;
    this_thread.call_order = ORDER_ALL; /* for a call that this one has interrupted */
    if ((order & ORDER_AFTER_ALL) && runtime_catch_up_sanitizer)
        runtime_catch_up_sanitizer(order);
    tsan_ignore_end();
    tsan_acquire_for(order);
    return status;
}

gaspi_return_t runtime_enter_as(enum call_order order)
{
    disable_cancellation();
    gaspi_return_t status = runtime_enter_fast_as(order);
    if (status != GASPI_SUCCESS)
        restore_cancellation();
    return status;
}

gaspi_return_t runtime_enter(void)
{
    return runtime_enter_as(ORDER_ALL);
}

gaspi_return_t runtime_leave(gaspi_return_t status)
{
    runtime_leave_fast(status);
    restore_cancellation();
    return status;
}

struct holding {
    void (*release)(void *held);
    void *held;
};

static void leave_cancelled(void *argument)
{
    const struct holding *holding = argument;
    if (holding->release)
        holding->release(holding->held);
    this_thread.uncancellable_calls = 0;
    runtime_leave_fast(GASPI_ERROR);
    asan_abandon_frames();
}

void runtime_test_cancel(void (*release)(void *held), void *held)
{
    /* An outer call, or an RCU section that a signal handler has interrupted, holds things that
     * nobody would release. */
    if (this_thread.calls != 1 || this_thread.section != SECTION_OUTSIDE)
        return;
    struct holding holding = {release, held};
    pthread_cleanup_push(leave_cancelled, &holding);
    if (this_thread.uncancellable_calls)
        cancel_restore(this_thread.cancel_state);
    pthread_testcancel();
    if (this_thread.uncancellable_calls)
        cancel_disable();
    pthread_cleanup_pop(false);
}
