/* No provider tells what has become of a peer, so the companion does. A peer that has *stalled*
 * gets a probe through it, with all that it has not acknowledged. The companion then finds the peer
 * gone, which is its *verdict*, or brings an answer, or waits while the peer is stopped. */
#ifndef FARSIDE_OFI_LIVENESS_H
#define FARSIDE_OFI_LIVENESS_H

#include "transports/ofi/state.h"

#define OFI_TICK (100 * MILLISECOND)

/* With the lock: probes, sends the acknowledgements that nobody has asked for, and frees memory. */
void ofi_liveness_tick(void);
/* LEAVE_DELIVER. */
bool ofi_liveness_deliver(void);
/* LEAVE_GOODBYE. True once each goodbye is acknowledged, or left to the companion. */
bool ofi_liveness_say_goodbye(void);

/* These are called with the receive lock alone, and make upcalls. */
void ofi_liveness_lose(struct ofi_peer *peer, enum peer_report loss, const char *cause);
/* Loses the peer, and has it do likewise. */
void ofi_liveness_sever(struct ofi_peer *peer, const char *cause);
void ofi_liveness_on_answer(struct ofi_peer *peer, bool is_postponed);

#endif
