/* The GPU that a rank works with, and how near to it a card is. A rank chooses its card at init,
 * before any segment could tell. */
#ifndef FARSIDE_GPU_AFFINITY_H
#define FARSIDE_GPU_AFFINITY_H

#include "common/topology.h"
#include "lib/gpu/gpu.h"

/* Whether the process has loaded a GPU's driver, or GASPI_GPU_AFFINITY says that it will. */
bool gpu_affinity_expects_gpu(void);

/* The PCI address of the GPU that GASPI_GPU_AFFINITY names for the rank, or else of the calling
 * thread's current one. False if there is none; a setting that names none has its line on stderr.
 */
bool gpu_affinity_bus_id(unsigned local_rank, char bus_id[GPU_BUS_ID_SIZE]);

/* How many of the GPU's ancestors are also the card's: the machine, a package, and each PCI bridge.
 * 0 if the card is NULL or the topology lacks the GPU. */
unsigned gpu_affinity_nearness(hwloc_topology_t topology, const char *bus_id,
                               const struct hwloc_obj *card);

#endif
