#include "stats/profile.h"

#include <pthread.h>

#include "lib/bootstrap/bootstrap.h"

struct profile_head *_Atomic profile;

static void leave_to_parent(void)
{
    profile = NULL;
}

void profile_start(const struct fast_clock *clock, uint64_t began, unsigned shard)
{
    if (!profile) {
        struct profile_head *head = bootstrap_map_profile();
        if (!head || pthread_atfork(NULL, NULL, leave_to_parent) != 0)
            return;
        head->clock = *clock;
        profile = head;
    }
    if (!profile->began)
        profile->began = began;
    profile->main_shard = shard;
    profile->ended = 0;
}

void profile_stop(void)
{
    if (profile)
        profile->ended = fast_clock_read(&profile->clock);
}
