/* Where the calling thread runs. */
#include "lib/runtime/affinity.h"

#include <PGASPI.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/topology.h"
#include "lib/state/refusal.h"

enum { NUMA_NODE_MAX = 15 };

#pragma weak gaspi_set_socket_affinity = pgaspi_set_socket_affinity
gaspi_return_t pgaspi_set_socket_affinity(gaspi_uchar node)
{
    NOTE_CALL();
    if (node > NUMA_NODE_MAX)
        return REFUSAL(GASPI_ERROR, "NUMA node %u is above the last, %d", node, NUMA_NODE_MAX);
    hwloc_topology_t topology = topology_load(false);
    if (!topology)
        return GASPI_ERROR;
    hwloc_obj_t found = hwloc_get_numanode_obj_by_os_index(topology, node);
    bool is_pinned = found && hwloc_set_cpubind(topology, found->cpuset, HWLOC_CPUBIND_THREAD) == 0;
    if (found && !is_pinned)
        log_line(
            "cannot pin a thread to NUMA node %d: %m; choose a node whose CPUs the job may use",
            node);
    if (!found)
        refusal_explain(GASPI_ERROR, "this host has no NUMA node %u", node);
    hwloc_topology_destroy(topology);
    return is_pinned ? GASPI_SUCCESS : GASPI_ERROR;
}

/* Not among the settings, since GPI-2 starts with any value. */
static bool is_pinning_wanted(void)
{
    static _Atomic bool has_complained;
    const char *text = getenv("GASPI_SET_NUMA_SOCKET");
    if (!text)
        return false;
    char *end;
    long value = strtol(text, &end, 10);
    bool is_sound = !end[strspn(end, " \t\r\n")] && (value == 0 || value == 1);
    if (!is_sound && !atomic_exchange(&has_complained, true))
        log_line(
            "GASPI_SET_NUMA_SOCKET is \"%.40s\"; set it to a whole number from 0 to 1 (whether "
            "ranks are pinned to NUMA nodes, which they now are not)",
            text);
    return is_sound && value;
}

void affinity_pin_if_asked(gaspi_rank_t local_rank)
{
    if (is_pinning_wanted() &&
        (local_rank > NUMA_NODE_MAX ||
         pgaspi_set_socket_affinity((gaspi_uchar)local_rank) != GASPI_SUCCESS))
        log_line("cannot be pinned to NUMA node %u; with -N, start one rank per node", local_rank);
}

#pragma weak gaspi_numa_socket = pgaspi_numa_socket
gaspi_return_t pgaspi_numa_socket(gaspi_uchar *node)
{
    NOTE_CALL();
    gaspi_rank_t local_rank;
    gaspi_return_t status = pgaspi_proc_local_rank(&local_rank);
    if (status != GASPI_SUCCESS)
        return status;
    if (!node)
        return refuse_null("the result");
    if (!is_pinning_wanted())
        return GASPI_ERR_ENV;
    *node = (gaspi_uchar)local_rank;
    return GASPI_SUCCESS;
}

#pragma weak gaspi_print_affinity_mask = pgaspi_print_affinity_mask
void pgaspi_print_affinity_mask(void)
{
    hwloc_topology_t topology = topology_load(false);
    if (!topology)
        return;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    char *mask = NULL;
    stdio_plug(); /* hwloc reads how many CPUs the kernel allows for */
    if (cpus && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0 &&
        hwloc_bitmap_taskset_asprintf(&mask, cpus) >= 0)
        pgaspi_printf("affinity mask: %s\n", mask);
    stdio_unplug();
    free(mask);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}
