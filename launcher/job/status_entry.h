/* What the head node has learnt of one thread's wait, or of a rank without any. */
#ifndef FARSIDE_LAUNCHER_STATUS_ENTRY_H
#define FARSIDE_LAUNCHER_STATUS_ENTRY_H

#include "common/launch/activity.h"

struct status_entry {
    unsigned rank;
    int milliseconds;
    struct activity *activity;
};

static inline bool activity_has_member(const struct activity *activity, unsigned rank)
{
    return activity->has_all_ranks || activity->members[rank / CHAR_BIT] >> rank % CHAR_BIT & 1;
}

#endif
