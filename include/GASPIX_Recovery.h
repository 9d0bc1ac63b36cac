/* Going on after ranks have died, or giving up. The conventions of GASPI.h apply. */
#ifndef GASPIX_RECOVERY_H
#define GASPIX_RECOVERY_H

#include "GASPI.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Agree on the survivors of a group.
 *
 * An extension of Farside's. Every living member calls it, and all get the same result, even if
 * more die during the call. After GASPI_TIMEOUT the agreement goes on in the background, and the
 * same call continues it. The first call takes the input, and only GASPI_SUCCESS writes the output.
 *
 * The first member that calls revokes the group: collectives on it that this member had not
 * finished give GASPI_ERROR at all members, with any timeout. One that it had finished may still
 * fail at a slower member. From then on the group serves only for shrinking again. That holds for
 * GASPI_GROUP_ALL too.
 *
 * - GASPI_ERR_INV_GROUP: The group does not exist, lacks this rank, or was deleted during the call.
 * - GASPI_ERR_MANY_GRP: No group id is free. Delete another group and call again for the result.
 * - GASPI_ERROR: This rank is left out, as a member has marked it or has lost its connection to it.
 *   Its later shrinks of the group fail too.
 */

/* Gives a new, committed group. It lacks each member that has left, that any member had marked
 * corrupt when it called, or that an earlier shrink of `group` has left out. A member that has died
 * after doing its part may still be in. `flags` comes out as the bitwise AND of what the members of
 * the new group have put in; NULL counts as all ones. */
gaspi_return_t gaspix_group_shrink(gaspi_group_t /*group*/, gaspi_group_t * /*survivors*/,
                                   unsigned long * /*flags*/, gaspi_timeout_t /*timeout*/);

/*
 * End the whole job.
 *
 * An extension of Farside's. It may be called in any phase, also before gaspi_proc_init, and ends
 * every rank whatever the failure policy. It flushes the caller's C streams, but no Fortran units,
 * and runs no exit handlers.
 *
 * Without a launcher, the other ranks end as by gaspi_proc_kill. They can then be reached only
 * between gaspi_proc_init and gaspi_proc_term. A child process of a rank ends only itself.
 */

/* Never returns. The caller and gaspi_run exit with `status`, and other launchers are asked to. As
 * with exit, only its low byte counts, but a multiple of 256 other than 0 gives 1. */
void gaspix_abort(int /*status*/);

#ifdef __cplusplus
}
#endif

#endif
