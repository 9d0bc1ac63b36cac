/* Reads the completion queue: in callers while they wait, and else in the progress thread. */
#ifndef FARSIDE_OFI_POLLING_H
#define FARSIDE_OFI_POLLING_H

#include "transports/ofi/state.h"

void ofi_polling_start(void);
void ofi_polling_stop(void);
/* PROGRESS_RECEIVE. */
bool ofi_polling_receive(void);
/* The transport's `take_loss`: loses the peer once all that it has sent is in. */
void ofi_polling_take_loss(gaspi_rank_t rank, enum peer_report loss, const char *cause);

#endif
