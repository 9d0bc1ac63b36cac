#include "tests/transports/checker/gpu_keys.h"

#include <errno.h>

#include "tests/gpu/controls.h"
#include "tests/transports/gpu_log.h"

enum { SCATTER_MAX = 64 }; /* bytes that mlx5 can put into a completion */

bool gpu_keys_is_device_memory(const void *address)
{
    const struct stand_in_controls *gpu = stand_in_controls();
    return gpu && gpu->is_device_memory(address);
}

/* Without a shadow mapping, the stand-in has refused, and set errno. */
static struct ibv_mr *register_shadow(struct ibv_pd *pd, void *shadow, size_t size,
                                      uint64_t address, unsigned access, enum key_kind kind)
{
    if (access & (IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING))
        violation("GPU memory registered for atomics or with relaxed order");
    if (!shadow)
        return NULL;
    struct ibv_mr *mr = register_memory(pd, shadow, size, address, access, kind);
    int cause = errno;
    if (!mr)
        stand_in_controls()->card_unmap(shadow);
    errno = cause;
    return mr;
}

struct ibv_mr *gpu_keys_register(struct ibv_pd *pd, void *memory, size_t size, uint64_t address,
                                 unsigned access)
{
    return register_shadow(pd, stand_in_controls()->card_map(memory, size), size, address, access,
                           KEY_PEER_MEMORY);
}

/* Older headers lack it. */
struct ibv_mr *register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t size, uint64_t address,
                               int fd, int access) __asm__("ibv_reg_dmabuf_mr");
struct ibv_mr *register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t size, uint64_t address,
                               int fd, int access)
{
    const struct stand_in_controls *gpu = stand_in_controls();
    if (!gpu)
        violation("a dma-buf that is not a stand-in's has no checks yet");
    return register_shadow(pd, gpu->card_map_dmabuf(fd, offset, size, address), size, address,
                           (unsigned)access, KEY_DMABUF);
}

void gpu_keys_release(const struct ibv_mr *mr)
{
    if (table_find(local_key_name(mr->lkey))->kind != KEY_HOST)
        stand_in_controls()->card_unmap(mr->addr);
}

static void note(const struct record *key, const char *use)
{
    if (key && key->kind != KEY_HOST)
        gpu_log_access(use, key->kind == KEY_DMABUF ? "dma-buf" : "peer memory");
}

void gpu_keys_check_transfer(const struct queue *sends, const struct ibv_send_wr *wr)
{
    bool is_read = wr->opcode == IBV_WR_RDMA_READ;
    const struct record *far_end = table_find(sends->far_name);
    const struct record *local =
        wr->send_flags & IBV_SEND_INLINE ? NULL : table_find(local_key_name(wr->sg_list->lkey));
    if (is_read && local && local->kind != KEY_HOST && sends->signals_all &&
        wr->sg_list->length <= SCATTER_MAX)
        violation("small read into GPU memory with sq_sig_all, which the CPU would copy");
    note(local, is_read ? "read into" : "write from");
    note(far_end ? table_find(remote_key_name(far_end->owner, wr->wr.rdma.rkey)) : NULL,
         is_read ? "read from" : "write into");
}

uint64_t gpu_keys_translate(const struct ibv_sge *piece)
{
    const struct record *key = table_find(local_key_name(piece->lkey));
    return piece->addr - key->start + key->mapping;
}
