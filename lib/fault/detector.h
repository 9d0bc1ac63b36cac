/* The failure detector. A rank is dead here on the launcher's word or on this rank's own evidence.
 * What other ranks say is only a reason to probe it, so one broken connection splits no job. */
#ifndef FARSIDE_DETECTOR_H
#define FARSIDE_DETECTOR_H

#include "lib/net/message.h"
#include "lib/seam/transport.h"

/* For how long a rank that leaves tries to deliver its goodbyes to ranks that do not take them. */
#define GOODBYE_TIME (5 * SECOND)

/* Before the transports open. False without memory. */
bool detector_open(void);
/* Once all ranks have published. */
void detector_start(void);
void detector_close(void);

/* For transport_host. */
uint64_t detector_silence_limit(void);
void detector_on_report(gaspi_rank_t rank, enum peer_report report, const char *cause);

/* Whether another rank suspects the peer, which has not answered the probe yet. */
bool detector_is_probing(gaspi_rank_t rank);
/* Whether this rank watches it for all others. */
bool detector_is_successor(gaspi_rank_t rank);
/* Marks a peer that has ended without doing its part of a collective. */
void detector_miss(gaspi_rank_t rank);
/* Another rank has missed the peer there. Probes it, and marks it if it has ended. */
void detector_suspect_absence(gaspi_rank_t rank);

#endif
