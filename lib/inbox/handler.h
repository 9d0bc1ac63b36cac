/* Runs the program's handlers: on the *handler thread*, which the first handler starts, or on a
 * thread that waits in gaspix_notify_take, which saves a thread switch. */
#ifndef FARSIDE_HANDLER_H
#define FARSIDE_HANDLER_H

#include "lib/inbox/inbox.h"

/* The function is called before the first handler runs. */
void handlers_open(void (*prepare)(void));
/* Once no call is under way. */
void handlers_close(void);

static inline bool handlers_have_work(void)
{
    /* Relaxed: inbox_begin_turn looks again under the lock. */
    return atomic_load_explicit(&inbox_signals.ready, memory_order_relaxed) != 0;
}

/* In a call that is inside no other. Handles one packet, and is false if it could not. The thread
 * must call again, or else handlers_hand_over. */
bool handlers_take_turn(void);
/* Leaves the packets that wait to the handler thread. */
void handlers_hand_over(void);

#endif
