/* The files behind this rank's segments, by segment id, and their way to storage. A file outlasts
 * its region, so that it is written once nothing can change the data any more. */
#ifndef FARSIDE_FILE_TABLE_H
#define FARSIDE_FILE_TABLE_H

#include <stdint.h>

#include "lib/memory/file/backing_file.h"

/* False while the id's entry is in use. */
bool file_table_claim(gaspi_segment_id_t id);
/* Fills a claimed entry, before the segment is made. */
void file_table_enter(gaspi_segment_id_t id, const struct backing_file *file, const char *path);
/* Frees a claimed entry, and leaves its file, if any, to the caller. */
void file_table_withdraw(gaspi_segment_id_t id);
/* Whether that is the data of the id's file. */
bool file_table_holds(gaspi_segment_id_t id, const void *memory);

/* A *write-back* puts all that a segment holds at its first step on storage. */
struct write_back {
    gaspi_segment_id_t id;
    uint64_t serial; /* of the file, among those that the id has had */
    size_t offset;
    uint64_t failures_before;
    /* The result. */
    bool is_file_gone;
    int cause; /* an errno, for which there has been a line, or 0 */
};

/* For the file that the id has now. It takes no lock. */
struct write_back write_back_of(gaspi_segment_id_t id);
/* Blocks for the storage of one piece. True once it is over. */
bool write_back_step(struct write_back *write_back);

/* These write back, and give false if that fails. They are signal-safe. */
bool file_table_close(gaspi_segment_id_t id);
bool file_table_close_all(void);
bool file_table_write_all(void); /* for a shutdown that frees nothing */
/* Whether a thread waits for storage in a write-back. Signal-safe. */
bool file_table_is_writing(void);

#endif
