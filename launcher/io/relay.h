/* Sends the output of a remote daemon's or a subagent's ranks to the head node, no faster than that
 * can print it. */
#ifndef FARSIDE_LAUNCHER_RELAY_H
#define FARSIDE_LAUNCHER_RELAY_H

#include <stddef.h>

void relay_start(void);

/* Readable when relay_work has something to do. */
int relay_fd(void);
void relay_work(void);
void relay_note_printed(int stream, size_t size);

/* Sends what all pipes hold now, however much is in flight, and stops reading them. */
void relay_finish(void);

#endif
