#include "transports/verbs/nic/pinning.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "lib/util/host_memory.h"
#include "transports/verbs/nic/rdma_core.h"

/* The largest of the fixed limits that distributions set unless they are told otherwise. */
enum { UNTUNED_LIMIT_MAX = 64 << 20 };
/* For what the transport pins by itself: its buffers, and the queues of a few dozen peers. */
enum { OWN_NEEDS = 8 << 20 };

/* CAP_IPC_LOCK lifts the limit, but not within a user namespace, so the kernel is asked. Pages
 * without access are charged, and never allocated. */
static bool may_exceed(rlim_t limit)
{
    size_t size = (size_t)limit + 2 * (size_t)getpagesize();
    void *memory = mmap(NULL, size, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

bool pinning_is_allowed(const struct transport_host *host)
{
    struct rlimit locked = resource_limit(RLIMIT_MEMLOCK);
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){locked.rlim_max, locked.rlim_max}) == 0)
        locked.rlim_cur = locked.rlim_max;
    if (locked.rlim_cur == RLIM_INFINITY || host->required || *setting_text(SETTING_VERBS_DEVICE))
        return true;
    uint64_t share = larger(memory_limit() / 2 / host->local_count, UNTUNED_LIMIT_MAX + 1);
    if (locked.rlim_cur >= share || may_exceed(locked.rlim_cur))
        return true;
    log_line("cannot use verbs: segments may not fit into `ulimit -l` of %llu KiB; raise that to "
             "%llu KiB, best to unlimited, or name the device in GASPI_VERBS_DEVICE if they do",
             (unsigned long long)locked.rlim_cur >> 10,
             (unsigned long long)round_up(share, 1024) >> 10);
    return false;
}

/* What the kernel has charged to the limit: registered memory, and the queues of most cards. */
static uint64_t pinned_bytes(void)
{
    static const char field[] = "VmPin:";
    stdio_plug();
    FILE *status = fopen("/proc/self/status", "re");
    stdio_unplug();
    if (!status)
        return 0;
    uint64_t kib = 0;
    for (char line[128]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            kib = strtoull(line + strlen(field), NULL, 10);
    (void)fclose(status);
    return kib << 10;
}

uint64_t pinning_limit_needed(size_t size)
{
    rlim_t limit = resource_limit(RLIMIT_MEMLOCK).rlim_cur;
    if (limit == RLIM_INFINITY)
        return 0;
    int cause = errno;
    uint64_t pinned = pinned_bytes();
    /* Without /proc, all that the limit allows may be taken. */
    uint64_t needed = round_up((pinned ? pinned : limit) + size + OWN_NEEDS, 1 << 20);
    bool suffices = needed <= limit || may_exceed(limit);
    errno = cause;
    return suffices ? 0 : needed;
}

static bool is_interleaving(void)
{
    enum { INTERLEAVE = 3, WEIGHTED_INTERLEAVE = 6, MODE_MASK = 0xff }; /* of MPOL_ */
    int mode = 0;
    syscall(SYS_get_mempolicy, &mode, NULL, 0UL, NULL, 0UL);
    return (mode & MODE_MASK) == INTERLEAVE || (mode & MODE_MASK) == WEIGHTED_INTERLEAVE;
}

void pinning_prepare_huge_pages(char *mapping, size_t size)
{
    enum { POPULATE_WRITE = 23 }; /* of Linux 5.14; unlike a store, it raises no SIGBUS */
    size_t whole = size / HUGE_PAGE * HUGE_PAGE;
    /* Merging would undo interleaving, and memory that cannot be pinned is not worth filling. */
    if (!whole || !setting_number(SETTING_HUGE_PAGES) || is_interleaving() ||
        pinning_limit_needed(size))
        return;
    /* One small page decides the NUMA node, and leaves the kernel next to nothing to copy. */
    for (size_t offset = 0; offset < whole; offset += HUGE_PAGE)
        if (madvise(mapping + offset, (size_t)getpagesize(), POPULATE_WRITE) != 0)
            return;
    if (!shared_collapse(mapping, whole) && errno == EAGAIN)
        shared_collapse(mapping, whole);
}

static bool are_forks_guarded;

void pinning_guard_forks(void)
{
    enum { FORK_UNNEEDED = 2 }; /* of enum ibv_fork_status, which older headers lack */
    are_forks_guarded =
        (!ibverbs.is_fork_initialized || ibverbs.is_fork_initialized() != FORK_UNNEEDED) &&
        ibverbs.fork_init() == 0;
}

void pinning_share_with_children(void *mapping, size_t size)
{
    if (are_forks_guarded)
        madvise(mapping, size, MADV_DOFORK);
}
