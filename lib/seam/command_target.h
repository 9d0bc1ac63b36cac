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

enum service {
    SERVED,
    SERVICE_REFUSED, /* the part does not fit */
    /* Its stripes are held, perhaps by a stopped rank. Nothing was done. Try again later, and keep
     * the sender's later requests back meanwhile. Never for GASPIX_READ. */
    SERVICE_POSTPONED,
};

#define POSTPONEMENT (5 * MILLISECOND)

/* Carries the part out and counts it. `reply` gets command_reply_size bytes, which are zeros if it
 * is refused. */
enum service command_serve(const struct transport_host *host, struct command *part, char *reply);

#endif
