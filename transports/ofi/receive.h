/* The receiving end of the peers' streams. All but `receive_keep_detoured` are called with the
 * receive lock alone, and make upcalls. Peers that have something to send afterwards are left due.
 */
#ifndef FARSIDE_OFI_RECEIVE_H
#define FARSIDE_OFI_RECEIVE_H

#include "transports/ofi/state.h"

/* For a packet from the provider, which a stranger may have sent. */
void receive_packet(const char *packet, size_t size);
/* The transport's `take_message`: keeps the packet for `receive_detoured`. */
void receive_keep_detoured(gaspi_rank_t sender, const void *packet, size_t size);
void receive_detoured(void);
/* Continues a stream that a held stripe has stopped. False if it is stopped still. */
bool receive_resume(struct ofi_peer *peer);
/* Frees what has not taken effect. */
void receive_drop(struct ofi_peer *peer);

#endif
