/* Registered memory, and the checks of local and remote keys. */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/transports/checker/gpu_keys.h"

#undef ibv_reg_mr

static void publish(uint64_t name, const struct ibv_mr *mr, uint64_t address, unsigned access,
                    enum key_kind kind)
{
    struct record *key = table_add(name);
    key->start = address;
    key->mapping = (uintptr_t)mr->addr;
    key->kind = kind;
    key->length = mr->length;
    key->access = access;
    key->is_alive = true;
}

/* With `copy_on_fork=0`, these two pretend a kernel that does not copy pinned pages at a fork, and
 * do what libibverbs does there. */
static bool is_fork_initialized;

int pretend_fork_status(void) __asm__("ibv_is_fork_initialized"); /* older headers lack it */
int pretend_fork_status(void)
{
    enum { UNNEEDED = 2 };
    return option("copy_on_fork", 1) ? UNNEEDED : is_fork_initialized;
}

int ibv_fork_init(void)
{
    is_fork_initialized = true;
    return 0;
}

static void keep_from_children(void *memory, size_t size, int advice)
{
    size_t lead = (uintptr_t)memory % (size_t)getpagesize();
    if (is_fork_initialized)
        madvise((char *)memory - lead, lead + size, advice);
    else if (!option("copy_on_fork", 1))
        violation("memory registered that a fork would take from the card");
}

struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size, uint64_t address,
                               unsigned access, enum key_kind kind)
{
    if ((access & IBV_ACCESS_REMOTE_ATOMIC) &&
        nic_of(pd->context)->limits.atomic_cap == IBV_ATOMIC_NONE)
        violation("atomic access on a device without atomics");
    struct ibv_mr *mr = fault_fires("ibv_reg_mr") ? NULL
                                                  : REAL(ibv_reg_mr_iova2)(real_domain(pd), memory,
                                                                           size, address, access);
    if (mr) {
        keep_from_children(memory, size, MADV_DONTFORK);
        publish(local_key_name(mr->lkey), mr, address, access, kind);
        publish(remote_key_name(getpid(), mr->rkey), mr, address, access, kind);
    }
    return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *memory, size_t size, uint64_t address,
                                unsigned access)
{
    return gpu_keys_is_device_memory(memory)
               ? gpu_keys_register(pd, memory, size, address, access)
               : register_memory(pd, memory, size, address, access, KEY_HOST);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *memory, size_t size, int access)
{
    return ibv_reg_mr_iova2(pd, memory, size, (uintptr_t)memory, (unsigned)access);
}

bool checker_is_relaxed(uint32_t lkey)
{
    return table_find(local_key_name(lkey))->access & IBV_ACCESS_RELAXED_ORDERING;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    queues_enter();
    if (queues_use_key(mr))
        violation("local key %#x deregistered under an unfinished request", mr->lkey);
    table_add(local_key_name(mr->lkey))->is_alive = false;
    table_add(remote_key_name(getpid(), mr->rkey))->is_alive = false;
    queues_leave();
    keep_from_children(mr->addr, mr->length, MADV_DOFORK);
    gpu_keys_release(mr);
    return REAL(ibv_dereg_mr)(mr);
}

/* NULL if the key allows it. */
static const char *objection(const struct record *key, uint64_t address, uint64_t length,
                             unsigned access)
{
    if (!key)
        return "was never registered";
    if (!key->is_alive)
        return "used after deregistration";
    if (address < key->start || length > key->length || address - key->start > key->length - length)
        return "used outside its range";
    return access & ~key->access ? "lacks the access right" : NULL;
}

void check_local_key(const struct ibv_sge *piece, unsigned access)
{
    const char *wrong =
        objection(table_find(local_key_name(piece->lkey)), piece->addr, piece->length, access);
    if (wrong)
        violation("local key %s: %#x, %u bytes at %#" PRIx64, wrong, piece->lkey, piece->length,
                  piece->addr);
}

void check_remote_key(const struct record *far_end, uint32_t rkey, uint64_t address,
                      uint64_t length, unsigned access)
{
    const char *wrong =
        objection(table_find(remote_key_name(far_end->owner, rkey)), address, length, access);
    /* In this order: an owner that has closed its end first is free to deregister. */
    if (wrong && far_end->is_alive)
        violation("remote key %s: %#x, %" PRIu64 " bytes at %#" PRIx64, wrong, rkey, length,
                  address);
}
