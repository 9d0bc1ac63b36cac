/* The shared memory in which libGPI2-stats counts for gaspi_run --profile, so that the counts
 * outlive a rank that is killed. It lies behind the pages of activity.h, and has an area for each
 * local rank: a head, then the shards. The launcher reads an area once its rank has ended. */
#ifndef FARSIDE_PROFILE_H
#define FARSIDE_PROFILE_H

#include "common/launch/activity.h"
#include "common/launch/blocking_calls.h"
#include "common/launch/fast_clock.h"

/* Threads take the shards in turn, and so seldom share a cache line. */
enum { SHARDS = 64 };
/* A multiple of any page size, so that a rank can unmap the others' areas. */
enum { PROFILE_ALIGNMENT = 1 << 16 };

enum traffic { TRAFFIC_WRITTEN, TRAFFIC_READ, TRAFFIC_PASSIVE, TRAFFIC_KINDS };

/* All times are those of `clock`. */
struct profile_head {
    _Alignas(CACHE_LINE) _Atomic uint64_t began; /* the first gaspi_proc_init; 0 if none counts */
    _Atomic uint64_t ended;                      /* gaspi_proc_term; 0 while initialised */
    _Atomic uint64_t used_shards;                /* a bit for each */
    _Atomic unsigned main_shard;                 /* of the thread that called gaspi_proc_init */
    struct fast_clock clock;
};

struct call_account {
    _Atomic uint64_t calls, time;
    _Atomic uint64_t open_since; /* 0 unless a call is under way */
};

struct profile_shard {
    struct call_account accounts[BLOCKING_CALL_COUNT];
    _Atomic uint64_t bytes[][TRAFFIC_KINDS]; /* by peer */
};

static inline size_t profile_shard_size(unsigned rank_count)
{
    return round_up(sizeof(struct profile_shard) + sizeof(uint64_t) * TRAFFIC_KINDS * rank_count,
                    CACHE_LINE);
}

/* Where a local rank's area starts. For `local_count`, that is the size of the whole memory. */
static inline size_t profile_offset(unsigned rank_count, unsigned local_count, unsigned local_rank)
{
    size_t area = sizeof(struct profile_head) + SHARDS * profile_shard_size(rank_count);
    return round_up(activity_page_size(rank_count) * local_count, PROFILE_ALIGNMENT) +
           round_up(area, PROFILE_ALIGNMENT) * local_rank;
}

static inline struct profile_shard *profile_shard_at(struct profile_head *head, unsigned rank_count,
                                                     unsigned index)
{
    return (struct profile_shard *)((char *)(head + 1) + index * profile_shard_size(rank_count));
}

#endif
