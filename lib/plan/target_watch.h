/* A queue's requests to a deleted segment vanish, but a plan's must fail. So the owner of a segment
 * that a plan addresses tells of its deletion, unless the segment is mapped and shows it. */
#ifndef FARSIDE_TARGET_WATCH_H
#define FARSIDE_TARGET_WATCH_H

#include "lib/seam/descriptor.h"

void target_watches_open(void);
void target_watches_close(void);
/* In an RCU section, as is the next. Both take NULL. False without memory. */
bool target_watch(struct remote_segment *remote);

static inline bool target_is_deleted(const struct remote_segment *remote)
{
    return remote &&
           (remote->notifications ? remote->notifications->is_deleted : remote->is_deleted);
}

#endif
