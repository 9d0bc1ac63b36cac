/* The rank's side of gaspi_run --profile. */
#ifndef FARSIDE_STATS_PROFILE_H
#define FARSIDE_STATS_PROFILE_H

#include "common/launch/profile.h"

/* NULL unless gaspi_run has asked for a profile. It stays mapped, as any thread may count. */
extern INTERNAL struct profile_head *_Atomic profile;

/* After each successful init, which first was called at `began`, by a thread with that shard. */
void profile_start(const struct fast_clock *clock, uint64_t began, unsigned shard);
/* After each successful term. Signal-safe. */
void profile_stop(void);

#endif
