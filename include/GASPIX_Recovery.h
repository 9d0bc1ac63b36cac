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
 * Keep a segment in a file.
 *
 * An extension of Farside's. The file holds the data and nothing else. It is sure to be current
 * after a sync, gaspi_segment_delete, gaspi_proc_term or an orderly exit. If the file cannot be
 * written, those two calls still take effect, and give GASPI_ERROR. Each failure of a file has a
 * line on its owner's stderr, with its name and the cause.
 *
 * The segment maps the file on ext4 and tmpfs, and synchronously on DAX. Elsewhere, and where a
 * card would have to pin the pages of a disk's file, it is a copy in memory, which each sync writes
 * whole. A full disk fails the open or a sync, and raises no signal. Do not change or shorten the
 * file by other means while it is open.
 *
 * - GASPI_ERROR: The file cannot be opened, is no regular file, or is another segment's. Or it
 *   cannot be written, or its owner has gone. A later sync of a copy may succeed, but none of a
 *   mapping does.
 * - GASPI_ERR_MEMALLOC: The file system or the memory has no room, or `ulimit -f` is too low.
 * - GASPI_ERR_INV_SEG: For an open, the id is in use or too high. For a sync, the segment is not
 *   registered here, is not on a file, or has been deleted.
 */

/* As gaspi_segment_alloc, on a file, which it creates or extends with zeros, and never shortens. A
 * `size` of 0 takes the file's, and a shorter one its start. It reserves the space, and keeps the
 * file from other segments, of any rank. A new file is readable only by its owner. A call that
 * fails leaves no new file, and no changed size. */
gaspi_return_t gaspix_segment_open(gaspi_segment_id_t /*segment*/, const char * /*path*/,
                                   gaspi_size_t /*size*/);

/* Puts on storage all that the caller has written to that segment of `rank` and waited for, or
 * could read there. The owner need make no call. After GASPI_TIMEOUT the sync goes on, and the same
 * call in the same thread continues it; it covers what came before the first of these calls. A call
 * with GASPI_BLOCK always covers all that came before itself. */
gaspi_return_t gaspix_segment_sync(gaspi_segment_id_t /*segment*/, gaspi_rank_t /*rank*/,
                                   gaspi_timeout_t /*timeout*/);

/*
 * Save and load checkpoints.
 *
 * An extension of Farside's. Both calls are collective, and all members give the same `name`: 1 to
 * 63 letters, digits, _ and -. A name holds for the whole job, whatever the group. Its last two
 * saves are kept, until gaspi_proc_term in memory, and beyond that in files if the variable
 * GASPI_CHECKPOINT_DIR names a directory that all hosts see.
 *
 * They take no segment, queue or notification. On their group they count as a gaspix_collective,
 * so only one of the three may be open there. After GASPI_TIMEOUT or GASPI_ERR_MEMALLOC, a call
 * with the same arguments continues; the other members may need that call. A timeout does not
 * interrupt a copy or the work on a file. The program's buffers are used only during a call.
 *
 * - GASPI_ERR_ACTIVE_COLL: A gaspix_collective, or another save or load, is open on the group.
 * - GASPI_ERR_MEMALLOC: The caller lacks memory or, in a load, a file descriptor.
 * - GASPI_ERR_INV_SIZE: A load has too little room, or a save has 2^62 bytes or more.
 * - GASPI_ERR_INV_RANK: The group that saved had no such member.
 * - GASPI_ERROR: The name is bad. Or the members disagree on the call, the name or the version. Or
 *   a file cannot be written, or the directory listed; a line on stderr names it. Or a load finds
 *   no whole save. Or a member is dead, whatever the timeout; the call may then still succeed at
 *   some members.
 */

/* Keeps `size` bytes of each member in its own memory, in that of a partner, and in a file if there
 * is a directory. The partner is on another host if the group has one. Members give the same
 * `version`, which is only a label, and any size. The first call takes the data.
 *
 * Once it has succeeded at any member, the save is whole. It stays so until the next one is, unless
 * a rank and its partner both die and there are no files. A save that fails may be whole too. */
gaspi_return_t gaspix_checkpoint_save(const char * /*name*/, const void * /*data*/,
                                      gaspi_size_t /*size*/, unsigned long /*version*/,
                                      gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/);

/* Gives all callers the latest save that is whole in their memories or in files, which a job of any
 * size may have written. A damaged file is named on stderr, and the older save is used. The group
 * need not be the one that saved.
 *
 * Each caller asks for one `member`, counted by its place in the group that saved. `size` goes in
 * as the room and comes out as the length; with NULL for `data`, only the length is asked for.
 * `version` and `members`, the size of the group that saved, may be NULL. Only GASPI_SUCCESS writes
 * to `data`. A caller that gets GASPI_ERR_INV_SIZE or GASPI_ERR_INV_RANK has still taken part, and
 * gets `version`, `members` and, with the first, the length. */
gaspi_return_t gaspix_checkpoint_load(const char * /*name*/, gaspi_rank_t /*member*/,
                                      void * /*data*/, gaspi_size_t * /*size*/,
                                      unsigned long * /*version*/, gaspi_number_t * /*members*/,
                                      gaspi_group_t /*group*/, gaspi_timeout_t /*timeout*/);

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
