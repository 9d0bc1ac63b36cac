/* Gives every rank some bytes of each, through the launcher's PMI-1 key-value space. */
#ifndef FARSIDE_BOOTSTRAP_PMI_ALLGATHER_H
#define FARSIDE_BOOTSTRAP_PMI_ALLGATHER_H

#include "common/launch/table.h"
#include "lib/state/job_info.h"
#include "lib/util/futex_event.h"

/* Copies the bytes, at most RECORD_MAX, and never waits. The connection is open. */
void pmi_allgather_start(const struct job *job, const void *bytes, size_t size,
                         struct futex_event *wakeup);
/* TIMEOUT until `wakeup` is signalled. Success hands the table over, once. An error has had its
 * line on stderr. */
gaspi_return_t pmi_allgather_test(struct table *table);

#endif
