/* Which of a host's CPUs each of its ranks gets. A CPU is a hardware thread, as for the kernel. */
#ifndef FARSIDE_LAUNCHER_BINDING_H
#define FARSIDE_LAUNCHER_BINDING_H

#include <hwloc.h>

#include "launcher/plan/cmd_line.h"

struct binding_request {
    hwloc_topology_t topology;
    hwloc_const_cpuset_t allowed;
    unsigned rank_count;
    /* With CORE or NUMA, and no CPUs per rank, the ranks go round those places. Otherwise each gets
     * an equal share of the host, or that many CPUs of it, which must exist. */
    enum bind_to bind_to;
    unsigned cpus_per_rank;
};

/* The CPUs of a local rank, for hwloc_bitmap_free. */
hwloc_cpuset_t binding_choose(const struct binding_request *request, unsigned local_rank);

/* Given the CPUs of all ranks, those for one rank's progress thread, for hwloc_bitmap_free: the
 * nearest that are spare, if there is one for each rank near them, and else the rank's own. */
hwloc_cpuset_t binding_choose_spare(const struct binding_request *request,
                                    const hwloc_cpuset_t *ranks, unsigned local_rank);

#endif
