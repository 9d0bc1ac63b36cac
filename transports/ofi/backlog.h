/* Carries a link's operations out in the order that the seam demands. Nothing orders RDMA with
 * records or with other RDMA, unless the provider says so. All is called with the lock. */
#ifndef FARSIDE_OFI_BACKLOG_H
#define FARSIDE_OFI_BACKLOG_H

#include "transports/ofi/state.h"

/* Whether a write travels in a record. The CPU at each end copies that, so neither may be a GPU's.
 */
static inline bool backlog_copies(const struct transfer *transfer)
{
    return transfer->size <= COPY_MAX && !transfer->local->gpu &&
           !descriptor_is_on_gpu(&transfer->remote->descriptor);
}

/* Links wait while their peer's stream holds this much. */
enum { UNACKED_MAX = 2 * STREAM_WINDOW };

static inline struct ofi_operation *ofi_operation_of(struct list_node *node)
{
    return LIST_ITEM(node, struct ofi_operation, node);
}

/* NULL without memory. */
struct ofi_operation *backlog_new_operation(enum ofi_operation_kind kind);
void backlog_free_operation(struct ofi_operation *operation);

/* Puts a small write or a notification straight into the stream. False if it needs operations. */
bool backlog_bypass(struct ofi_link *link, const struct request *request);
/* Starts and finishes what it can. False if it is to be tried again soon. */
bool backlog_advance(struct ofi_link *link);
void backlog_on_completion(struct ofi_operation *operation, int error);
/* False if no part awaits that reply. */
bool backlog_take_reply(struct ofi_link *link, const char *reply, size_t size);
/* Ends all operations, and their completions with that status. */
void backlog_drop(struct ofi_link *link, gaspi_return_t status);

#endif
