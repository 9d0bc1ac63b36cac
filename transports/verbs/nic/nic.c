#include "transports/verbs/nic/nic.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "transports/verbs/nic/pinning.h"

enum {
    INLINE_WANTED = 64,  /* more would make every entry of every send queue larger */
    INLINE_USEFUL = 256, /* beyond this, letting the NIC fetch the data is as fast */
    READS_WANTED = 16,
};

struct verbs_nic verbs_nic;
static struct ibv_comp_channel *channel;
static struct ibv_mr *scratch;

static const char *nic_name(void)
{
    return verbs_nic.port.context->device->name;
}

/* `wanted` is the memory that the action would have pinned, unless that is the transport's own. */
static void explain(char *text, size_t size, const char *action, size_t wanted)
{
    bool may_be_limit = errno == ENOMEM || errno == EPERM || errno == EAGAIN;
    uint64_t needed = may_be_limit ? pinning_limit_needed(wanted) : 0;
    if (needed)
        (void)snprintf(text, size,
                       "cannot %s on %s: %m; `ulimit -l` is %llu KiB, and this rank needs %llu KiB "
                       "so far, queues included; raise it, best to unlimited",
                       action, nic_name(),
                       (unsigned long long)resource_limit(RLIMIT_MEMLOCK).rlim_cur >> 10,
                       (unsigned long long)needed >> 10);
    else if (errno == EFAULT)
        (void)snprintf(
            text, size,
            "cannot %s on %s: %m; the memory must be mapped, writable and fit for pinning", action,
            nic_name());
    else if (errno == ETIMEDOUT)
        (void)snprintf(text, size,
                       "cannot %s on %s: %m; check that both ports are up and on one fabric, or "
                       "choose them with GASPI_VERBS_DEVICE",
                       action, nic_name());
    else
        (void)snprintf(text, size,
                       "cannot %s on %s: %m; compare the job's needs with `ibv_devinfo -v` and the "
                       "host's free memory, and see dmesg",
                       action, nic_name());
}

void nic_explain(char *text, size_t size, const char *action)
{
    explain(text, size, action, 0);
}

void nic_log_failure(const char *action)
{
    char text[EXPLANATION_MAX];
    nic_explain(text, sizeof text, action);
    log_line("%s", text);
}

static struct ibv_mr *register_range(char *start, size_t size, int access)
{
    /* Unlike an older ibv_reg_mr, this drops optional flags that the kernel does not know. */
    return ibverbs.reg_mr_iova2(verbs_nic.pd, start, size, (uintptr_t)start, (unsigned)access);
}

static struct ibv_mr *register_around(char *memory, size_t size, int access)
{
    struct ibv_mr *mr = register_range(memory, size, access);
    /* With forks guarded, libibverbs calls madvise, which refuses to split a huge page. */
    static const size_t huge_pages[] = {(size_t)2 << 20, (size_t)1 << 30};
    for (size_t i = 0; !mr && errno == EINVAL && i < COUNT_OF(huge_pages); i++) {
        size_t lead = (uintptr_t)memory % huge_pages[i];
        mr = register_range(memory - lead, round_up(lead + size, huge_pages[i]), access);
    }
    return mr;
}

struct ibv_mr *nic_register(void *memory, size_t size, int access, const char *purpose)
{
    struct ibv_mr *mr = register_around(memory, size, access);
    /* A driver should ignore an optional flag that it lacks, but may refuse it. */
    if (!mr && errno == EOPNOTSUPP && (access & IBV_ACCESS_RELAXED_ORDERING))
        mr = register_around(memory, size, access & ~IBV_ACCESS_RELAXED_ORDERING);
    if (!mr) {
        char action[96], text[EXPLANATION_MAX];
        (void)snprintf(action, sizeof action, "register %zu bytes for %s", size, purpose);
        explain(text, sizeof text, action, size);
        log_line("%s", text);
    }
    return mr;
}

void nic_deregister(struct ibv_mr *mr)
{
    if (mr)
        ibverbs.dereg_mr(mr);
}

struct ibv_mr *nic_try_allocate(size_t size, int access)
{
    /* Shared, so that no fork makes the pages copy-on-write under the NIC. */
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    struct ibv_mr *mr = register_range(memory, size, access | IBV_ACCESS_LOCAL_WRITE);
    if (!mr)
        munmap(memory, size);
    return mr;
}

struct ibv_mr *nic_allocate(size_t size, int access)
{
    struct ibv_mr *mr = nic_try_allocate(size, access);
    if (!mr)
        nic_log_failure("allocate and register buffers");
    return mr;
}

void nic_free(struct ibv_mr *mr)
{
    if (!mr)
        return;
    void *memory = mr->addr;
    size_t size = mr->length;
    ibverbs.dereg_mr(mr);
    munmap(memory, size);
}

struct ibv_cq *nic_create_cq(size_t size, struct progress_task *task)
{
    struct ibv_context *context = verbs_nic.port.context;
    /* The ranks of a host spread their interrupts over the vectors. */
    int vectors = context->num_comp_vectors;
    int vector = vectors > 0 ? verbs_nic.host->local_rank % vectors : 0;
    struct ibv_cq *cq = ibverbs.create_cq(context, (int)size, task, channel, vector);
    if (!cq)
        nic_log_failure("create a completion queue");
    return cq;
}

bool nic_arm_cq(struct ibv_cq *cq)
{
    errno = ibv_req_notify_cq(cq, 0);
    if (!errno)
        return true;
    nic_log_failure("arm a completion queue");
    return false;
}

void nic_destroy_cq(struct ibv_cq *cq)
{
    if (cq)
        ibverbs.destroy_cq(cq);
}

bool nic_watch(int fd, struct progress_watch *watch)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && progress_add(fd, EPOLLIN, watch);
}

static void handle_completion_event(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    struct ibv_cq *cq;
    void *context;
    if (ibverbs.get_cq_event(channel, &cq, &context) != 0) {
        if (errno == EIO) /* the NIC is gone, and the descriptor ready for good */
            progress_remove(channel->fd);
        return;
    }
    ibverbs.ack_cq_events(cq, 1);
    struct progress_task *task = context;
    task->run(task);
}

/* Failed queue pairs show in completions too. This logs only the causes that those lack. */
static void handle_async_event(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    struct ibv_async_event event;
    if (ibverbs.get_async_event(verbs_nic.port.context, &event) != 0) {
        if (errno == EIO)
            progress_remove(verbs_nic.port.context->async_fd);
        return;
    }
    enum ibv_event_type type = event.event_type;
    if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR ||
        (type == IBV_EVENT_PORT_ERR && event.element.port_num == verbs_nic.port.number))
        log_line("%s reports \"%s\"; check the card and its link with ibv_devinfo and dmesg",
                 nic_name(), ibverbs.event_type_str(type));
    ibverbs.ack_async_event(&event);
}

/* No attribute gives the inline limit, but a queue pair that asks for too much is refused. */
static bool probe_inline_max(void)
{
    struct ibv_cq *cq = nic_create_cq(1, NULL);
    if (!cq)
        return false;
    struct ibv_qp *qp;
    for (uint32_t size = INLINE_WANTED;; size /= 2) {
        struct ibv_qp_init_attr init = {
            .send_cq = cq,
            .recv_cq = cq,
            .qp_type = IBV_QPT_RC,
            .cap = {.max_send_wr = 1, .max_send_sge = 1, .max_inline_data = size},
        };
        qp = ibverbs.create_qp(verbs_nic.pd, &init);
        /* Send queue entries come in few sizes, so the first request may be exceeded for free. */
        verbs_nic.inline_max = (uint32_t)smaller(size == INLINE_WANTED ? INLINE_USEFUL : size,
                                                 init.cap.max_inline_data);
        if (qp || size == 0)
            break;
    }
    if (qp)
        ibverbs.destroy_qp(qp);
    else
        nic_log_failure("create a reliable queue pair");
    nic_destroy_cq(cq);
    return qp;
}

static enum ibv_mtu choose_mtu(void)
{
    enum ibv_mtu mtu = verbs_nic.port.attributes.active_mtu;
    unsigned wanted = verbs_nic.host->config->dev_config.params.ib.mtu;
    while (wanted && mtu > IBV_MTU_256 && 128U << mtu > wanted)
        mtu--;
    return mtu;
}

static bool prepare(void)
{
    static struct progress_watch on_completion = {handle_completion_event};
    static struct progress_watch on_async_event = {handle_async_event};
    const struct port *port = &verbs_nic.port;
    if (ibverbs.query_device(port->context, &verbs_nic.limits) == 0)
        verbs_nic.pd = ibverbs.alloc_pd(port->context);
    if (verbs_nic.pd)
        channel = ibverbs.create_comp_channel(port->context);
    if (!channel || !nic_watch(channel->fd, &on_completion) ||
        !nic_watch(port->context->async_fd, &on_async_event)) {
        nic_log_failure("set up verbs");
        return false;
    }
    if (!probe_inline_max())
        return false;
    bool has_atomics = verbs_nic.limits.atomic_cap != IBV_ATOMIC_NONE;
    scratch = nic_allocate(CACHE_LINE + sizeof(uint64_t),
                           IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                               (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0));
    if (!scratch)
        return false;
    verbs_nic.flush_result =
        (struct ibv_sge){(uintptr_t)scratch->addr + CACHE_LINE, sizeof(uint64_t), scratch->lkey};

    struct nic_address *address = &verbs_nic.address;
    address->gid = port->gid.gid;
    address->scratch = (struct target){.address = (uintptr_t)scratch->addr, .rkey = scratch->rkey};
    address->lid = port->attributes.lid;
    address->partition = port->partition;
    address->is_roce = port_is_roce(port);
    address->mtu = (uint8_t)choose_mtu();
    address->reads_served = (uint8_t)smaller(READS_WANTED, (size_t)verbs_nic.limits.max_qp_rd_atom);
    address->has_atomics = has_atomics;
    address->trusts_order = strcasecmp(setting_text(SETTING_VERBS_ORDER), "trust") == 0;
    return true;
}

gaspi_return_t nic_open(const struct transport_host *host)
{
    verbs_nic = (struct verbs_nic){.host = host};
    if (!port_choose(host, &verbs_nic.port))
        return GASPI_ERR_DEVICE;
    if (pinning_is_allowed(host) && prepare())
        return GASPI_SUCCESS;
    nic_close();
    return GASPI_ERR_DEVICE;
}

void nic_close(void)
{
    nic_free(scratch);
    scratch = NULL;
    if (channel) {
        progress_remove(channel->fd);
        ibverbs.destroy_comp_channel(channel);
        channel = NULL;
    }
    if (verbs_nic.pd)
        ibverbs.dealloc_pd(verbs_nic.pd);
    progress_remove(verbs_nic.port.context->async_fd);
    ibverbs.close_device(verbs_nic.port.context);
}

void nic_arm_unless_polled(struct poll_owner *poll_owner, struct ibv_cq *cq)
{
    if (!poll_owner_defer(poll_owner) && ibv_req_notify_cq(cq, 0) != 0)
        progress_schedule(&poll_owner->task, POLL_TAKEOVER_DELAY);
}
