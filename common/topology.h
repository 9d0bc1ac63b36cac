/* This host as hwloc sees it. Loading takes milliseconds, so only those who need it ask. */
#ifndef FARSIDE_TOPOLOGY_H
#define FARSIDE_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

/* Where gaspi_run wants the library's threads of a bound rank to run, as "0-3,8". */
#define PROGRESS_CPUS_VARIABLE "FARSIDE_PROGRESS_CPUS"

/* For hwloc_topology_destroy. NULL, after a line on stderr, on failure. */
hwloc_topology_t topology_load(bool with_devices);

/* The package that the process is bound to, as first asked; -1 if it may run on several. */
int topology_own_package(void);

#endif
