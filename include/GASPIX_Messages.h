/* Messages that run a handler at their target. The conventions of GASPI.h apply. */
#ifndef GASPIX_MESSAGES_H
#define GASPIX_MESSAGES_H

#include "GASPIX_RMA.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Inboxes, and the handlers that serve them.
 *
 * An extension of Farside's. gaspix_post with GASPIX_SEND carries up to 64 KiB to one of a rank's
 * 64 inboxes. The inbox's handler runs once for each message, with no call by the target, and for
 * one message at a time. It gets one queue's messages in order, and sees what was written to its
 * rank earlier on that queue. `data` is aligned to 16 bytes, and lasts until the handler returns.
 *
 * A handler runs on a thread of the library, or on one that waits in gaspix_notify_take, and inside
 * no other call. A slow one delays only other handlers and such a take. So hold nothing across a
 * take that a handler needs.
 *
 * A handler's calls with any timeout but GASPI_TEST give GASPI_ERROR. Its posts take no queue entry
 * and never give GASPI_QUEUE_FULL. Once 256 MiB of a rank's handlers' posts wait to leave, further
 * ones give GASPI_ERR_MEMALLOC.
 *
 * Nothing waits for a handler but the message's `arrived` and GASPIX_FLUSH. Messages wait for an
 * inbox that has no handler. A full inbox holds up only sends to it, and so their gaspi_wait.
 * gaspi_proc_term waits for a handler that is running, whose calls then give GASPI_ERR_NOINIT, and
 * discards the messages that are left.
 *
 * - GASPI_ERR_INV_NUM: The inbox is not below 64.
 * - GASPI_ERROR: A handler has called gaspix_inbox_serve, or no thread can be started.
 */

typedef void (*gaspix_handler_t)(gaspi_rank_t sender, const void *data, gaspi_size_t size,
                                 void *state);

/* Gives the inbox a handler, which gets `state` with each message. NULL removes the handler. The
 * call returns once the previous handler no longer runs. */
gaspi_return_t gaspix_inbox_serve(unsigned /*inbox*/, gaspix_handler_t /*handler*/,
                                  void * /*state*/);

#ifdef __cplusplus
}
#endif

#endif
