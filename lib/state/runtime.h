/* The state of the process as a whole, and what each call does on its way in and out. */
#ifndef FARSIDE_RUNTIME_H
#define FARSIDE_RUNTIME_H

#include <PGASPI.h>
#include <stdatomic.h>

#include "common/cancel.h"
#include "common/common.h"
#include "lib/state/call_site.h"
#include "lib/state/job_info.h"
#include "lib/util/futex_event.h"
#include "lib/util/rcu.h"
#include "lib/util/sanitizer.h"

enum phase {
    PHASE_DOWN,
    PHASE_JOINING, /* gaspi_proc_init waits for the other ranks */
    PHASE_UP,
    PHASE_LEAVING,   /* gaspi_proc_term is under way */
    PHASE_ABANDONED, /* it has interrupted a call, so the next gaspi_proc_init frees the rest */
    PHASE_FORKED,    /* this is a child of the process that called gaspi_proc_init */
};

struct runtime {
    _Atomic enum phase phase;
    _Atomic bool has_been_up; /* and so `job` is valid, for good */
    struct job job;
    int pid;
    bool is_checking;                /* GASPI_CHECK */
    _Atomic bool may_have_gpu;       /* so a collective's buffer may be GPU memory */
    _Atomic bool knows_gpu_segments; /* of any rank, now or earlier */
    /* Signalled for all that messages cause. On its own cache line, since sleepers write to it. */
    _Alignas(CACHE_LINE) struct futex_event wakeup;
};

extern INTERNAL struct runtime runtime;

/* Tells the sanitizer of other ranks' writes so far, in a call that orders that much. */
extern void (*runtime_catch_up_sanitizer)(enum call_order order);

COLD void runtime_enter_sanitizer(enum call_order order);
COLD gaspi_return_t runtime_leave_sanitizer(gaspi_return_t status);

/* After SUCCESS, nothing is torn down until runtime_leave_fast. For the calls that are too quick to
 * pay for disabling cancellation; see cancel.h. */
static inline gaspi_return_t runtime_enter_fast_as(enum call_order order)
{
    if (UNLIKELY(!this_thread.is_listed) && !rcu_register_thread())
        return GASPI_ERR_MEMALLOC;
    /* Relaxed: only this thread changes it, and the fence orders it before the load of `phase`. */
    unsigned char calls = atomic_load_explicit(&this_thread.calls, memory_order_relaxed);
    atomic_store_explicit(&this_thread.calls, (unsigned char)(calls + 1), memory_order_relaxed);
    rcu_fence_if_slow();
    /* Pairs with the store that ends gaspi_proc_init. */
    if (LIKELY(atomic_load_explicit(&runtime.phase, memory_order_acquire) == PHASE_UP)) {
        if (UNLIKELY(sanitizer))
            runtime_enter_sanitizer(order);
        return GASPI_SUCCESS;
    }
    /* Pairs with the load in grace_period_is_over. */
    atomic_store_explicit(&this_thread.calls, calls, memory_order_release);
    /* Ends a grace period's wait for this thread, which might else rarely be seen outside. */
    if (!calls && this_thread.is_call_awaited)
        this_thread.is_call_awaited = false;
    return GASPI_ERR_NOINIT;
}

/* To say that a call orders more than it does only hides races from ThreadSanitizer. */
static inline gaspi_return_t runtime_enter_fast(void)
{
    return runtime_enter_fast_as(ORDER_ALL);
}

/* Takes this thread's blocked wait out of gaspi_run's status report. */
COLD void runtime_withdraw_wait(void);

static inline gaspi_return_t runtime_leave_fast(gaspi_return_t status)
{
    if (UNLIKELY(this_thread.published_wait))
        runtime_withdraw_wait();
    if (UNLIKELY(sanitizer))
        status = runtime_leave_sanitizer(status);
    unsigned char calls = atomic_load_explicit(&this_thread.calls, memory_order_relaxed);
    /* Pairs with the load in grace_period_is_over. */
    atomic_store_explicit(&this_thread.calls, (unsigned char)(calls - 1), memory_order_release);
    return status;
}

/* The same for all other calls, with cancellation disabled in between. */
gaspi_return_t runtime_enter(void);
gaspi_return_t runtime_enter_as(enum call_order order);
gaspi_return_t runtime_leave(gaspi_return_t status);

/* For a call that sleeps until another rank acts: acts on pthread_cancel, as the program's state
 * allows. The thread then passes `held` to `release`, unless that is NULL, and leaves the call. */
COLD void runtime_test_cancel(void (*release)(void *held), void *held);

/* For calls that read nothing that gaspi_proc_term frees. */
static inline bool runtime_is_up(void)
{
    return runtime.phase == PHASE_UP;
}

static inline bool runtime_is_leaving(void)
{
    enum phase phase = runtime.phase;
    return phase == PHASE_LEAVING || phase == PHASE_ABANDONED;
}

#endif
