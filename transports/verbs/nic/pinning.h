/* What pinning memory asks of the process: a limit that allows it, and care at a fork. */
#ifndef FARSIDE_VERBS_PINNING_H
#define FARSIDE_VERBS_PINNING_H

#include "lib/seam/transport.h"

/* Raises the soft limit on locked memory. False if the hard limit could refuse a segment that the
 * host has room for, and the user has not asked for verbs. It logs that. */
bool pinning_is_allowed(const struct transport_host *host);
/* The limit, in bytes, with which that much more and the transport's own needs could be pinned. 0
 * if the present one does. Keeps errno. */
uint64_t pinning_limit_needed(size_t size);

/* Pinned pages cannot be merged, so this gives a fresh shared mapping its huge pages beforehand, on
 * the calling thread's NUMA node. Pinning populates the rest. */
void pinning_prepare_huge_pages(char *mapping, size_t size);

/* Where a fork would make pinned private pages copy-on-write, the NIC could lose them to the
 * child. There, this has libibverbs keep registered memory out of children. Call it before opening
 * a NIC. */
void pinning_guard_forks(void);
/* Lets children inherit a registered shared mapping again, since a fork does not harm that. */
void pinning_share_with_children(void *mapping, size_t size);

#endif
