/* Opening the file behind a segment: its lock, its space, and the memory that shows it. */
#ifndef FARSIDE_BACKING_FILE_H
#define FARSIDE_BACKING_FILE_H

#include <GASPI_types.h>
#include <stdbool.h>
#include <stddef.h>

struct backing_file {
    int fd;
    char *data; /* not NULL even for a size of 0 */
    size_t size;
    bool is_copy; /* the data is anonymous memory, and no mapping of the file */
    /* As backing_file_open has found it. */
    size_t old_size;
    bool is_new;
};

/* A size of 0 takes the file's. `will_be_pinned` says that a NIC is going to write to the data. A
 * failure has its line on stderr, and leaves the file as it was. */
gaspi_return_t backing_file_open(struct backing_file *file, const char *path, size_t size,
                                 bool will_be_pinned);
/* Writes nothing. Signal-safe. */
void backing_file_close(struct backing_file *file);
/* Closes a file of which no segment could be made, and takes back its creation or extension. */
void backing_file_undo(struct backing_file *file, const char *path);

/* What the user can do about the errno of a call on such a file. */
const char *backing_file_remedy(int cause);

#endif
