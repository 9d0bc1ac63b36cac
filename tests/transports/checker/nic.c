/* What the device says of itself, and the calls that need no accounts. */
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tests/transports/checker/fabric.h"
#include "tests/transports/checker/reorder.h"

#undef ibv_query_port

/* Only grows, so it is read without a lock. The newest entry for an address is the right one. */
static struct nic *_Atomic nics;

const struct nic *nic_of(const struct ibv_context *context)
{
    for (const struct nic *nic = nics; nic; nic = nic->next)
        if (nic->context == context)
            return nic;
    violation("unknown device context");
}

static void lower(int *limit, const char *name)
{
    int wanted = option(name, INT_MAX);
    if (wanted < *limit)
        *limit = wanted;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *limits)
{
    int cause = REAL(ibv_query_device)(context, limits);
    if (cause)
        return cause;
    lower(&limits->max_qp, "max_qp");
    lower(&limits->max_qp_wr, "max_qp_wr");
    lower(&limits->max_cqe, "max_cqe");
    lower(&limits->max_sge, "max_sge");
    lower(&limits->max_srq, "max_srq");
    lower(&limits->max_srq_wr, "max_srq_wr");
    lower(&limits->max_qp_rd_atom, "max_qp_rd_atom");
    lower(&limits->max_qp_init_rd_atom, "max_qp_init_rd_atom");
    limits->atomic_cap = (enum ibv_atomic_cap)option("atomic_cap", (int)limits->atomic_cap);
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *result)
{
    int cause = REAL(ibv_query_port)(context, port, result);
    struct ibv_port_attr *attributes = (struct ibv_port_attr *)result;
    uint32_t wanted = (uint32_t)option("max_msg_sz", INT_MAX);
    if (!cause && wanted < attributes->max_msg_sz)
        attributes->max_msg_sz = wanted;
    fabric_describe_port(attributes);
    return cause;
}

uint32_t nic_message_max(struct ibv_context *context, uint8_t port)
{
    struct ibv_port_attr attributes = {0};
    ibv_query_port(context, port, (struct _compat_ibv_port_attr *)&attributes);
    return attributes.max_msg_sz;
}

/* Pretended thread domains change nothing, but the program takes its paths for them. */
struct parent_domain {
    struct ibv_pd pd;
    struct ibv_pd *real;
};
#define PARENT_HANDLE UINT32_MAX

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *wanted)
{
    (void)wanted;
    struct ibv_td *td = allocate(sizeof *td);
    td->context = context;
    return td;
}

static int dealloc_td(struct ibv_td *td)
{
    free(td);
    return 0;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *wanted)
{
    struct parent_domain *parent = allocate(sizeof *parent);
    *parent = (struct parent_domain){{.context = context, .handle = PARENT_HANDLE}, wanted->pd};
    return &parent->pd;
}

struct ibv_pd *real_domain(struct ibv_pd *pd)
{
    return pd->handle == PARENT_HANDLE ? ((struct parent_domain *)pd)->real : pd;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = fault_fires(__func__) ? NULL : REAL(ibv_open_device)(device);
    if (!context)
        return NULL;
    struct nic *nic = allocate(sizeof *nic);
    nic->context = context;
    nic->provider = context->ops;
    ibv_query_device(context, &nic->limits);
    nic->next = nics;
    while (!atomic_compare_exchange_weak(&nics, &nic->next, nic))
        continue;

    context->ops.post_send = checked_post_send;
    context->ops.post_recv = checked_post_recv;
    context->ops.post_srq_recv = checked_post_srq_recv;
    context->ops.poll_cq = checked_poll_cq;
    if (option("thread_domains", 0)) {
        struct verbs_context *extended = verbs_get_ctx(context);
        extended->alloc_td = alloc_td;
        extended->dealloc_td = dealloc_td;
        extended->alloc_parent_domain = alloc_parent_domain;
    }
    return context;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    return fault_fires(__func__) ? NULL : REAL(ibv_alloc_pd)(context);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    if (pd->handle == PARENT_HANDLE) {
        free(pd);
        return 0;
    }
    if (REAL(ibv_dealloc_pd)(pd) == EBUSY)
        violation("domain destroyed while in use");
    reorder_stop();
    return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    return fault_fires(__func__) ? NULL : REAL(ibv_create_comp_channel)(context);
}
