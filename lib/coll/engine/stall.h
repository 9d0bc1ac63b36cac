/* Tells a slow member from one that will never do its part.
 *
 * A member that has ended may have done its part first, so its end alone proves nothing. One that
 * waits for that very rank knows once it is PEER_SILENT, and revokes the collective. But that one
 * may be busy elsewhere, so the others also give up on any member that has not even begun. */
#ifndef FARSIDE_STALL_H
#define FARSIDE_STALL_H

#include "lib/coll/team.h"

/* For a collective that has just been found blocked, with `is_checking`. Returns why to give it up,
 * if it stays blocked on the same member. The serial is 0 if there is no reason. */
struct revocation stall_judge(struct collective *collective);

#endif
