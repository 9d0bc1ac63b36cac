/* After a rank has failed, asks the hosts each second whether the survivors only wait in calls
 * without a timeout. If all do for long, they wait for the failed rank or for each other. */
#ifndef FARSIDE_LAUNCHER_STUCK_JOB_H
#define FARSIDE_LAUNCHER_STUCK_JOB_H

#include "launcher/net/packet.h"

enum { STUCK_SECONDS = 10 };

/* Takes PACKET_STUCK. */
void stuck_job_receive(const struct packet *packet);
/* Whether that many running ranks have all been stuck for STUCK_SECONDS. Lowers `deadline` to when
 * to call again. */
bool stuck_job_check(unsigned running, uint64_t *deadline);

#endif
