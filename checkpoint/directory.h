/* The saves of one name in GASPI_CHECKPOINT_DIR. Each is a directory with a file for each part. It
 * is written as NAME.SERIAL.partial, and committed by its rename to NAME.SERIAL. A failure has a
 * line with the path and the cause. */
#ifndef FARSIDE_CHECKPOINT_DIRECTORY_H
#define FARSIDE_CHECKPOINT_DIRECTORY_H

#include <limits.h>

#include "checkpoint/part_file.h"

#define SERIAL_MAX UINT64_C(999999999999999999)

/* Longer ones leave no room in PATH_MAX for the names below them. */
enum { DIRECTORY_MAX = PATH_MAX - 128 };

struct save_series {
    char directory[DIRECTORY_MAX]; /* empty if there are no files */
    char name[NAME_ROOM];
};

enum save_state { SAVE_COMMITTED, SAVE_PARTIAL, SAVE_REMOVED };

void directory_part_path(char path[PATH_MAX], const struct save_series *series, uint64_t serial,
                         enum save_state state, uint64_t member);

/* For one member, before a save: makes the directory if it is missing, removes what failed saves
 * have left, and gives the highest serial in use. */
bool directory_prepare(const struct save_series *series, uint64_t *highest);
/* For each member, before it writes its part. */
bool directory_make_partial(const struct save_series *series, uint64_t serial);
/* For one member, once all parts are synced. It also removes all saves before the previous one,
 * which is the latest that has sound headers and lengths, and is not among the `rejected`. */
bool directory_commit(const struct save_series *series, const struct save_label *label,
                      struct serial_range rejected);
/* Removes a save that nobody will commit. */
void directory_discard(const struct save_series *series, uint64_t serial);

enum search_result { SEARCH_DONE, SEARCH_SHORTAGE, SEARCH_FAILED };

/* Finds the latest committed save with a serial below `limit` whose first part has a sound header.
 * The label's serial is 0 if there is none. It fails if the directory cannot be listed. */
enum search_result directory_find(const struct save_series *series, uint64_t limit,
                                  struct save_label *label);
/* As part_open for a committed part. It must have that label; one with no members is filled in. */
enum part_verdict directory_open_part(struct part_reader *reader, char path[PATH_MAX],
                                      const struct save_series *series, struct save_label *label,
                                      uint64_t member);

#endif
