/* Poll ownership of a completion queue. While the program's threads (callers) poll the queue, it
 * stays unarmed, which saves an interrupt and a thread switch for each completion. The progress
 * thread then checks on a timer, and takes over if they have stopped without releasing it. */
#ifndef FARSIDE_POLL_OWNER_H
#define FARSIDE_POLL_OWNER_H

#include "common/clock.h"
#include "lib/progress/progress_thread.h"

/* How long completions may wait after a caller has stopped polling. */
#define POLL_TAKEOVER_DELAY (500 * MICROSECOND)

/* All zeros but the task's `run` at first. */
struct poll_owner {
    struct progress_task task;       /* the completion queue's */
    _Atomic bool is_polled;          /* by a caller, since the progress thread last looked */
    _Atomic bool is_left_to_callers; /* the timer runs */
};

/* Under the completion queue's lock. */
static inline void poll_owner_note_poll(struct poll_owner *poll_owner)
{
    /* Relaxed: the queue's lock orders it before the exchange in poll_owner_defer. */
    atomic_store_explicit(&poll_owner->is_polled, true, memory_order_relaxed);
}

/* For the task, before it polls: starts the timer if callers have polled. */
bool poll_owner_defer(struct poll_owner *poll_owner);
/* For a caller that is about to sleep: has the progress thread take over at once. */
void poll_owner_release(struct poll_owner *poll_owner);

#endif
