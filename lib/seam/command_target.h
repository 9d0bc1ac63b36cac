/* The target's side of a command's parts. It trusts nothing that has come over the network. */
#ifndef FARSIDE_COMMAND_TARGET_H
#define FARSIDE_COMMAND_TARGET_H

#include "lib/seam/transport.h"

/* Reads the part that the bytes begin with, and refers to them. False if it is cut short, exceeds
 * the limit of command_count_parts, or is wrong in itself. */
bool command_decode(const char *bytes, size_t size, size_t limit, struct command *part);

/* These two look for regions: see `find_region` for the lock that they need. */

/* Whether the part lies within its segment, and is aligned there. Any part fits a deleted one. */
bool command_fits(const struct transport_host *host, const struct command *part);
/* Carries the part out and counts it, unless it does not fit. `reply` gets command_reply_size
 * bytes in any case. It waits for the stripes. */
bool command_serve(const struct transport_host *host, struct command *part, char *reply);

#endif
