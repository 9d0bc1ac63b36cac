/* Atomics on words of segments. */
#ifndef FARSIDE_ATOMIC_H
#define FARSIDE_ATOMIC_H

#include "lib/net/message.h"
#include "lib/progress/waiter.h"
#include "lib/seam/descriptor.h"

/* Programs give up atomics that time out, so one that is sent is awaited even under GASPI_TEST. */
enum { ATOMIC_LEAST_TIMEOUT_MS = 2000 };

/* Whether this thread may act on the remote segment itself. The retry of an atomic of that type
 * which has timed out must collect it instead, and one on a dead rank must fail. */
bool atomic_is_for_cpu(const struct remote_segment *remote, enum message_type type);

/* As waiter_pause, between two attempts at stripes, which wake nobody. */
gaspi_return_t atomic_pause_for_stripes(struct waiter *waiter);

/* Registers the message handler. */
void atomics_open(void);

#endif
