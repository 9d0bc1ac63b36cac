/* Read-copy-update (RCU), and the state of each of the program's threads.
 *
 * A thread reads shared structures inside a read *section*, which costs it two plain stores.
 * Whoever frees such a structure first unlinks it, and then waits for the sections under way.
 * membarrier(2) makes up for the fence that the readers save. */
#ifndef FARSIDE_RCU_H
#define FARSIDE_RCU_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/common.h"

/* The id of a thread that must fence by itself: it is not listed, the kernel has no membarrier, or
 * a sanitizer must hear of its calls. */
#define THREAD_ID_SLOW UINT64_MAX

enum section { SECTION_OUTSIDE, SECTION_INSIDE, SECTION_AWAITED };

struct thread_state {
    uint64_t id; /* never 0, and never reused */
    _Atomic unsigned char section;
    _Atomic unsigned char calls; /* nested calls under way; unlike sections, they may block */
    bool is_listed;
    _Atomic bool is_call_awaited; /* by a grace period */
    unsigned char uncancellable_calls;
    unsigned char call_order;         /* under a sanitizer, of the innermost call */
    int cancel_state;                 /* the program's, while there are such calls */
    _Atomic unsigned *published_wait; /* the state of its entry in gaspi_run's status report */
    struct thread_state *next;
};

extern INTERNAL THREAD_LOCAL struct thread_state this_thread;

/* Before a thread's first section or call. False without memory. */
bool rcu_register_thread(void);

/* Protects nothing unless the thread's id then turns out not to be THREAD_ID_SLOW. */
static inline void rcu_read_lock_fast(void)
{
    /* This overwrites SECTION_AWAITED too, so it pairs with rcu_synchronize as rcu_read_unlock
     * does. */
    atomic_store_explicit(&this_thread.section, SECTION_INSIDE, memory_order_release);
    /* With the membarrier in rcu_fence_all_threads this acts as a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void rcu_fence_if_slow(void)
{
    /* Both pair with rcu_fence_all_threads. */
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(this_thread.id == THREAD_ID_SLOW))
        atomic_thread_fence(memory_order_seq_cst);
}

/* For a listed thread. Sections do not nest, and do not wait for other ranks. */
static inline void rcu_read_lock(void)
{
    rcu_read_lock_fast();
    rcu_fence_if_slow();
}

static inline void rcu_read_unlock(void)
{
    /* Pairs with the loads of mark_section's mark, after which what was read here is freed. */
    atomic_store_explicit(&this_thread.section, SECTION_OUTSIDE, memory_order_release);
}

/* Whether this thread is in the library already, as when a signal handler has interrupted it. */
static inline bool thread_is_in_library(void)
{
    return this_thread.section != SECTION_OUTSIDE || this_thread.calls != 0;
}

/* Whether no other thread that has called the library is alive. */
bool rcu_has_one_thread(void);

/* Waits until the sections that are open now have ended. */
void rcu_synchronize(void);

/* rcu_synchronize in steps, for the progress thread, which must not wait. */
struct grace_period {
    bool covers_calls; /* and not only sections; one period at a time may */
    bool has_begun;
};

/* The first call begins the period. True once all that was open then has ended, and the next call
 * begins a new one. A thread that enters later sees all stores from before the period. */
bool grace_period_is_over(struct grace_period *period);

#endif
