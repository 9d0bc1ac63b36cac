/* Commands on a connection: each part is a frame, and so is each reply. Large ones are packed only
 * when the socket takes them, so they need no memory that grows with their size. */
#ifndef FARSIDE_COMMAND_FRAMES_H
#define FARSIDE_COMMAND_FRAMES_H

#include "transports/stream/link.h"

/* With the link's lock. False without memory; the caller then reverts the outbox and the reads. */
bool link_add_command(struct link *link, const struct command *command);

/* With the receive lock, for a whole payload. */
enum parse_result link_serve_command(struct link *link, const char *bytes, size_t size);
enum parse_result link_take_reply(struct link *link, struct pending_read *read, const char *bytes,
                                  size_t size);

#endif
