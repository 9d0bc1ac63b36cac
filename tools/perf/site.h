/* What `gaspi_perf --verify` says about the hosts, their cards and the ranks' settings. */
#ifndef PERF_SITE_H
#define PERF_SITE_H

#include <GASPI.h>
#include <stddef.h>

/* As gaspi_proc_init, and notes what the transports have chosen. */
gaspi_return_t site_init(void);

/* All ranks call it, and rank 0 prints. */
void site_report(void);

/* All ranks call it. Rank 0 gets their records in the order of ranks, to free, and the others NULL.
 */
void *site_gather(const void *record, size_t size);

#endif
