#include "common/topology.h"

#include <fenv.h>
#include <hwloc/glibc-sched.h>
#include <pthread.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"

static hwloc_topology_t load(bool with_devices)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) == 0) {
        /* These would connect to X displays, start OpenCL's drivers, and leak in libpciaccess. The
         * component for Linux finds the same PCI devices. */
        static const char *const unwanted[] = {"gl", "opencl", "pci"};
        for (size_t i = 0; i < COUNT_OF(unwanted); i++)
            hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                          unwanted[i]);
        if (with_devices)
            hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
        if (hwloc_topology_load(topology) == 0)
            return topology;
        hwloc_topology_destroy(topology);
    }
    log_line("hwloc cannot read this host's topology: %m; check that /sys is mounted");
    return NULL;
}

hwloc_topology_t topology_load(bool with_devices)
{
    fenv_t floating_point;
    feholdexcept(&floating_point); /* hwloc must not meet the program's traps */
    stdio_plug();
    hwloc_topology_t topology = load(with_devices);
    stdio_unplug();
    fesetenv(&floating_point);
    return topology;
}

static int own_package = -1;

/* A process that is not bound is spared the milliseconds that the topology takes. */
static void find_package(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0 ||
        CPU_COUNT(&allowed) >= sysconf(_SC_NPROCESSORS_ONLN))
        return;
    hwloc_topology_t topology = topology_load(false);
    if (!topology)
        return;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (cpus &&
        hwloc_cpuset_from_glibc_sched_affinity(topology, cpus, &allowed, sizeof allowed) == 0) {
        hwloc_obj_t package =
            hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, HWLOC_OBJ_PACKAGE, NULL);
        if (package && hwloc_bitmap_isincluded(cpus, package->cpuset))
            own_package = (int)package->logical_index;
    }
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}

int topology_own_package(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_package);
    return own_package;
}
