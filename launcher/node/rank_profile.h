/* Sums up what a rank has counted for --profile. */
#ifndef FARSIDE_LAUNCHER_RANK_PROFILE_H
#define FARSIDE_LAUNCHER_RANK_PROFILE_H

#include "common/buffer.h"
#include "common/launch/profile.h"

enum profile_outcome {
    PROFILE_LOST,          /* nothing has come from its host */
    PROFILE_UNINITIALISED, /* gaspi_proc_init has not succeeded */
    PROFILE_UNCOUNTED,     /* its calls went past libGPI2-stats */
    PROFILE_UNFINISHED,    /* it has ended without gaspi_proc_term */
    PROFILE_COMPLETE,
    PROFILE_OUTCOMES,
};

/* The body of PACKET_ENDED. A `struct peer_traffic` follows for each peer that has any. */
struct profile_summary {
    uint64_t outcome;
    uint64_t elapsed; /* from gaspi_proc_init on */
    uint64_t outside; /* of that, what the main thread has spent in no blocking call */
    uint64_t calls[BLOCKING_CALL_COUNT], times[BLOCKING_CALL_COUNT];
};

struct peer_traffic {
    uint64_t peer, bytes[TRAFFIC_KINDS];
};

/* Adds that body for a rank that has just ended, in that phase. */
void rank_profile_put(struct buffer *body, struct profile_head *head, enum activity_phase phase);

#endif
