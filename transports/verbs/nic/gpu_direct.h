/* Registers a GPU's memory with the NIC: GPUDirect RDMA, or AMD's PeerDirect. */
#ifndef FARSIDE_VERBS_GPU_DIRECT_H
#define FARSIDE_VERBS_GPU_DIRECT_H

#include "transports/verbs/nic/nic.h"

/* For a region with `gpu`. Work requests name the result's bytes by their device addresses. NULL if
 * the NIC cannot reach them; that logs nothing, and sets the region's `staging_cause`. */
struct ibv_mr *gpu_direct_register(struct region *region);

#endif
