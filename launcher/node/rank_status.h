/* What each of this host's ranks is waiting for. */
#ifndef FARSIDE_LAUNCHER_RANK_STATUS_H
#define FARSIDE_LAUNCHER_RANK_STATUS_H

#include <sys/types.h>

#include "common/buffer.h"
#include "common/shared_memory.h"

/* Makes the shared memory of activity.h. If that fails, only the status report suffers. */
void rank_status_start(struct shared_handle *handle);
/* Sends one PACKET_ACTIVITY or more for a running rank. */
void rank_status_report(unsigned rank, unsigned local_rank, pid_t process, int query);
/* For how many milliseconds a running rank has been blocked in calls without a timeout. 0 unless
 * all its threads are, or wait for one another. */
int rank_status_time_stuck(unsigned local_rank, pid_t process);
/* Under --profile, adds the body of PACKET_ENDED. */
void rank_status_put_profile(unsigned local_rank, struct buffer *body);

#endif
