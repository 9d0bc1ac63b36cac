#include "transports/common/poll_owner.h"

bool poll_owner_defer(struct poll_owner *poll_owner)
{
    /* Stored before is_polled is read. poll_owner_release does the reverse, so one of the two sees
     * the other's store. */
    poll_owner->is_left_to_callers = true;
    bool is_polled = atomic_exchange(&poll_owner->is_polled, false);
    if (is_polled)
        progress_schedule(&poll_owner->task, POLL_TAKEOVER_DELAY);
    else
        poll_owner->is_left_to_callers = false;
    return is_polled;
}

void poll_owner_release(struct poll_owner *poll_owner)
{
    poll_owner->is_polled = false;
    if (poll_owner->is_left_to_callers)
        progress_request(&poll_owner->task);
}
