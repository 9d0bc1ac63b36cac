/* Pending operations: work that goes on in steps, whether or not the program calls again. The
 * progress thread advances them on a timer, and so does a caller that waits for one. */
#ifndef FARSIDE_PENDING_H
#define FARSIDE_PENDING_H

#include "common/list.h"
#include "lib/progress/completion.h"
#include "lib/progress/waiter.h"

struct pending_op {
    /* True once the operation is over. Runs in one thread at a time, and never waits. */
    bool (*step)(struct pending_op *op);
    struct completion completion; /* held from the start until the last step */
    /* A step may set the time until the next one. With 0 the pauses grow. */
    uint64_t pause;
    struct list_node node;
};

/* Takes the first step in this thread. */
void pending_start(struct pending_op *op);
/* For a step that has got somewhere: the next ones follow soon. */
void pending_note_progress(void);
/* The same outside a step. */
void pending_look_soon(void);
/* Has the progress thread take the next steps now. Signal-safe. */
void pending_hurry(void);
/* After a failure the operation goes on. */
gaspi_return_t pending_wait(const struct pending_op *op, struct waiter *waiter);
/* At shutdown: completes all operations with NOINIT, without another step. */
void pending_close(void);

#endif
