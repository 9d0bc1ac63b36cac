#include "transports/common/gpu_affinity.h"

#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/log.h"
#include "common/settings.h"

enum { GPUS_MAX = 64 };

bool gpu_affinity_expects_gpu(void)
{
    return *setting_text(SETTING_GPU_AFFINITY) || gpu_in_use();
}

/* The host's ranks take the list's entries in turn. */
static const char *entry_for(const char *list, unsigned local_rank)
{
    unsigned count = 1;
    for (const char *comma = list; (comma = strchr(comma, ',')); comma++)
        count++;
    for (unsigned skipped = 0; skipped < local_rank % count; skipped++)
        list += strcspn(list, ",") + 1;
    return list;
}

static bool find_by_ordinal(long ordinal, char bus_id[GPU_BUS_ID_SIZE])
{
    struct gpu_info gpus[GPUS_MAX];
    size_t count = smaller(gpu_list(gpus, GPUS_MAX), GPUS_MAX);
    for (const struct gpu_info *gpu = gpus; gpu < gpus + count; gpu++) {
        if (gpu->ordinal == ordinal) {
            memcpy(bus_id, gpu->bus_id, GPU_BUS_ID_SIZE);
            return true;
        }
    }
    return false;
}

bool gpu_affinity_bus_id(unsigned local_rank, char bus_id[GPU_BUS_ID_SIZE])
{
    const char *list = setting_text(SETTING_GPU_AFFINITY);
    if (!*list)
        return gpu_current_bus_id(bus_id);
    const char *entry = entry_for(list, local_rank);
    size_t length = strcspn(entry, ",");
    if (length && strspn(entry, "0123456789") == length &&
        find_by_ordinal(strtol(entry, NULL, 10), bus_id))
        return true;
    log_line("GASPI_GPU_AFFINITY names the GPU \"%.*s\", which this rank does not see; set it to "
             "numbers that gaspi_info lists",
             (int)smaller(length, 32), entry);
    return false;
}

/* hwloc_get_common_ancestor_obj compares depths, which I/O objects lack. */
unsigned gpu_affinity_nearness(hwloc_topology_t topology, const char *bus_id,
                               const struct hwloc_obj *card)
{
    const struct hwloc_obj *gpu = card ? hwloc_get_pcidev_by_busidstring(topology, bus_id) : NULL;
    unsigned count = 0;
    for (const struct hwloc_obj *above = gpu; above; above = above->parent)
        for (const struct hwloc_obj *other = card; other; other = other->parent)
            count += other == above;
    return count;
}
