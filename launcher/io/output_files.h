/* The files of --output-dir, two for each rank. */
#ifndef FARSIDE_LAUNCHER_OUTPUT_FILES_H
#define FARSIDE_LAUNCHER_OUTPUT_FILES_H

/* Makes the directory and empty files, or exits with a message. */
void output_files_create(void);

/* A descriptor that appends to the file, until the next call for that stream; or -1 with errno.
 * Each stream may have a thread of its own. */
int output_files_open(unsigned rank, int stream);

#endif
