/* What members tell each other about collectives that do not end.
 *
 * A member that gives one up *revokes* it and all later ones on its channel, as in MPI's ULFM. Each
 * member passes that on over distances that double. It fails only those that have to wait.
 *
 * A member that has waited for long sends an *inquiry* to the one that it waits for, whose library
 * answers whether it has begun that collective, and with what signature. */
#ifndef FARSIDE_REVOCATION_H
#define FARSIDE_REVOCATION_H

#include "lib/coll/team.h"

/* For a shrink: revokes, on all channels, the collectives that this member has not finished. */
COLD void coll_revoke(const struct team *team);
/* Whether a team that is held has been retired, or revoked for a shrink. */
bool team_has_ended(const struct team *team);

COLD void collective_revoke(const struct collective *collective, struct revocation revocation);

static inline bool collective_is_revoked(const struct collective *collective, uint64_t serial)
{
    /* Relaxed: the cause is read under the lock. */
    uint64_t revoked = atomic_load_explicit(
        &collective->team->unexpected->channels[collective->channel].revoked, memory_order_relaxed);
    return revoked - 1 < serial;
}

/* What has revoked that collective of the channel, a shrink before all else. Its serial is 0 if
 * nothing has. */
struct revocation collective_find_revocation(const struct collective *collective, uint64_t serial);

/* The channel's revocations, if any, go to that member first. */
void collective_inquire(struct collective *collective, gaspi_rank_t rank);
/* False until the last inquiry has been answered. */
bool collective_find_answer(const struct collective *collective, struct inquiry_answer *answer);

/* Registers the message handlers, and the observer of peers. */
void revocations_open(void);

#endif
