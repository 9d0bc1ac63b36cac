/* Regions that peers lend for a transfer. They need not be registered here, so they are attached
 * apart from the table of remote segments, and cached. */
#ifndef FARSIDE_ATTACHMENT_H
#define FARSIDE_ATTACHMENT_H

#include "lib/seam/descriptor.h"

/* The caller has it to itself until it puts it back. NULL without memory. */
struct remote_segment *attachment_take(gaspi_rank_t rank, const struct descriptor *descriptor);
/* Accepts NULL. */
void attachment_put(struct remote_segment *remote);

void attachments_open(void);
/* Before the transports close. */
void attachments_close(void);

#endif
