/* Says why a host that has an RDMA device uses tcp, in one line for all its ranks. */
#ifndef FARSIDE_FALLBACK_H
#define FARSIDE_FALLBACK_H

#include <GASPI_types.h>
#include <stdbool.h>

/* Around the attempt to open verbs: keeps the cause of a failure, instead of each rank logging it.
 */
void fallback_begin_attempt(void);
void fallback_end_attempt(bool has_failed);
/* In a build without verbs, instead of those. */
void fallback_note_missing_transport(void);

/* Once all ranks have published their addresses. `lacks_verbs` is true for one that has published
 * none for verbs, and NULL if init has failed before. */
void fallback_explain(bool (*lacks_verbs)(gaspi_rank_t rank));

#endif
