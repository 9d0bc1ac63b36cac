/* Writing and reading the file of one part. A failure has a line with the path and the cause. */
#ifndef FARSIDE_CHECKPOINT_PART_FILE_H
#define FARSIDE_CHECKPOINT_PART_FILE_H

#include "checkpoint/format.h"

/* In ascending order of weight, since members take the maximum. */
enum part_verdict {
    PART_SOUND,
    PART_DAMAGED,
    PART_UNKNOWN, /* this rank lacks the memory or the descriptor to find out */
};

struct part_reader {
    const char *path;
    int fd;
    struct part_header header;
};

/* Logs that the action has failed on that path, with errno as the cause. Gives false. */
bool complain_of_file(const char *action, const char *path);

/* Creates the file and starts its writeback. Gives the descriptor for part_sync, or -1. */
int part_write(const char *path, const struct part_header *header, const void *data);
/* Waits until the file is on storage, and closes it. */
bool part_sync(const char *path, int *fd);

/* Checks the header, and the file's length against it. part_close must follow in any case. */
enum part_verdict part_open(struct part_reader *reader, const char *path);
/* Checks the data, and leaves it in `data` unless that is NULL. */
enum part_verdict part_read(struct part_reader *reader, void *data);
/* Logs why the file cannot be loaded. */
enum part_verdict part_reject(const struct part_reader *reader, const char *cause);
void part_close(struct part_reader *reader);

/* Whether it is a plain file that this release may have written, whole or cut. Logs nothing. */
bool part_is_ours(const char *path);

#endif
