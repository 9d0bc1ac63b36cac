/* What this rank can know of the transfers that have arrived anywhere. A target gives each one a
 * *stamp*, and whatever a rank sends carries the latest stamps that have reached it. That includes
 * every write, as a program may poll its memory. So if a request is posted without an earlier
 * transfer's stamp, nothing has ordered the two.
 *
 * Ranks share the clock's slots in rotation, which can only hide a race. */
#ifndef FARSIDE_VECTOR_CLOCK_H
#define FARSIDE_VECTOR_CLOCK_H

#include "lib/net/message.h"

/* False without memory. */
bool vector_clock_open(void);
void vector_clock_close(void);

/* The latest of that target's stamps that has reached this rank. */
uint64_t vector_clock_known(gaspi_rank_t target);
/* Before anything else goes to the rank. */
void vector_clock_tell(gaspi_rank_t rank);
/* Receipts count only from here on. A message may be a barrier's, which follows a remote flush. */
void vector_clock_take_receipts(void);

/* For a transfer that is about to arrive here. Returns its stamp, and answers its origin. A reader
 * gets the clock, and again at each change until its CHECK_READ_END. */
uint64_t vector_clock_stamp(gaspi_rank_t origin, bool is_read);
/* For a notification alone. Its origin gets no receipt, as arriving does not reset it. */
uint64_t vector_clock_stamp_notification(void);

/* For all of the checker's messages but CHECK_ACCESS. */
void vector_clock_handle(const struct message *message);

#endif
