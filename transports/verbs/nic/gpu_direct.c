#include "transports/verbs/nic/gpu_direct.h"

#include <errno.h>
#include <unistd.h>

#include "lib/gpu/gpu.h"

/* The order is never relaxed. A remote flush goes to host memory, and so does not push earlier
 * writes along the PCIe path to the GPU; only strict order keeps a later write behind them there.
 * Atomics are left out, as few GPUs complete PCIe's. */
enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE };

/* Both set errno if they return NULL. */

static struct ibv_mr *register_dmabuf(const struct region *region)
{
    struct gpu_dmabuf dmabuf;
    if (!ibverbs.reg_dmabuf_mr ||
        gpu_dmabuf_export(region->gpu, region->data, region->size, &dmabuf) != GPU_OK) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    struct ibv_mr *mr = ibverbs.reg_dmabuf_mr(verbs_nic.pd, dmabuf.offset, region->size,
                                              (uintptr_t)region->data, dmabuf.fd, ACCESS);
    int cause = errno;
    close(dmabuf.fd); /* the registration has its own reference */
    errno = cause;
    return mr;
}

static struct ibv_mr *register_peer_memory(const struct region *region)
{
    if (!gpu_peer_memory_possible(region->gpu)) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    return ibverbs.reg_mr_iova2(verbs_nic.pd, region->data, region->size, (uintptr_t)region->data,
                                ACCESS);
}

struct ibv_mr *gpu_direct_register(struct region *region)
{
    if (!region->gpu->rdma_capable) {
        region->staging_cause = STAGING_CAUSE_ALLOCATION;
        return NULL;
    }
    struct ibv_mr *mr = register_dmabuf(region);
    bool lacks_room = !mr && errno == ENOMEM;
    if (mr || (mr = register_peer_memory(region)))
        return mr;
    region->staging_cause =
        lacks_room || errno == ENOMEM
            ? "the card has no room to register it; check `ulimit -l`, and the GPU's free BAR1 "
              "memory"
            : "the card takes it neither as a dma-buf nor as peer memory; use Linux 5.12, "
              "rdma-core 34 and the GPU's open kernel module, or load nvidia-peermem";
    return NULL;
}
