/* The bound on the memory that handlers' posts hold, since no queue entries bound it. */
#ifndef FARSIDE_BUDGET_H
#define FARSIDE_BUDGET_H

#include "lib/rma/queue.h"

enum {
    BUDGET_BYTES = 256 << 20,
    BUDGET_FOR_REQUEST = 256, /* more than a transport keeps of a request, without its data */
    BUDGET_FOR_BLOCK = 128,
};

/* For a handler, before a post that may hold that many bytes in a transport. Refuses it if the
 * budget is used up. */
gaspi_return_t budget_admit(struct queue *queue, gaspi_rank_t rank, size_t bytes);

/* A transport copies only small transfers. */
static inline size_t budget_for_transfer(size_t size)
{
    return BUDGET_FOR_BLOCK + smaller(size, 64 << 10);
}

/* For sends, which count their own memory. */
void budget_charge(size_t bytes);
void budget_release(size_t bytes);

/* After the transports and the sends are closed. */
void budget_close(void);

#endif
