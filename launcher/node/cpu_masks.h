/* Decides whether this host's ranks are bound, and holds their CPUs. */
#ifndef FARSIDE_LAUNCHER_CPU_MASKS_H
#define FARSIDE_LAUNCHER_CPU_MASKS_H

#include <stdbool.h>

/* Before gaspi_run has threads. Exits with a message if the host lacks the CPUs. */
void cpu_masks_choose(void);
/* The value of PROGRESS_CPUS_VARIABLE; empty for a rank that is not bound. */
const char *cpu_masks_for_progress(unsigned local_rank);
/* Sends the line of --report-bindings, if that was given. */
void cpu_masks_report(unsigned rank, unsigned local_rank);
/* Binds the calling process. Only makes a system call, so it is safe after a fork. */
bool cpu_masks_apply(unsigned local_rank);

#endif
