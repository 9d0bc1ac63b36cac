#include "transports/verbs/nic/rdma_core.h"

#include <dlfcn.h>
#include <string.h>

#include "common/common.h"

struct ibverbs ibverbs;
struct rdmacm rdmacm;

struct rdma_symbol {
    const char *name;
    void *pointer; /* where its address goes */
};

static const char *load(const char *file, const struct rdma_symbol *symbols, size_t count)
{
    if (!dlopen(file, RTLD_NOW | RTLD_GLOBAL))
        return dlerror();
    for (size_t i = 0; i < count; i++) {
        /* Not through the handle, so that a preloaded library sees the calls. */
        void *address = dlsym(RTLD_DEFAULT, symbols[i].name);
        if (!address)
            return dlerror();
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return NULL;
}

static void load_optional(const char *name, void *pointer)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    memcpy(pointer, &address, sizeof address);
}

const char *ibverbs_load(void)
{
    static const struct rdma_symbol symbols[] = {
        {"ibv_fork_init", &ibverbs.fork_init},
        {"ibv_get_device_list", &ibverbs.get_device_list},
        {"ibv_free_device_list", &ibverbs.free_device_list},
        {"ibv_open_device", &ibverbs.open_device},
        {"ibv_close_device", &ibverbs.close_device},
        {"ibv_query_device", &ibverbs.query_device},
        {"ibv_query_port", &ibverbs.query_port},
        {"_ibv_query_gid_ex", &ibverbs.query_gid},
        {"ibv_query_pkey", &ibverbs.query_pkey},
        {"ibv_get_async_event", &ibverbs.get_async_event},
        {"ibv_ack_async_event", &ibverbs.ack_async_event},
        {"ibv_alloc_pd", &ibverbs.alloc_pd},
        {"ibv_dealloc_pd", &ibverbs.dealloc_pd},
        {"ibv_reg_mr_iova2", &ibverbs.reg_mr_iova2},
        {"ibv_dereg_mr", &ibverbs.dereg_mr},
        {"ibv_create_comp_channel", &ibverbs.create_comp_channel},
        {"ibv_destroy_comp_channel", &ibverbs.destroy_comp_channel},
        {"ibv_create_cq", &ibverbs.create_cq},
        {"ibv_destroy_cq", &ibverbs.destroy_cq},
        {"ibv_get_cq_event", &ibverbs.get_cq_event},
        {"ibv_ack_cq_events", &ibverbs.ack_cq_events},
        {"ibv_create_srq", &ibverbs.create_srq},
        {"ibv_destroy_srq", &ibverbs.destroy_srq},
        {"ibv_create_qp", &ibverbs.create_qp},
        {"ibv_modify_qp", &ibverbs.modify_qp},
        {"ibv_destroy_qp", &ibverbs.destroy_qp},
        {"ibv_create_ah", &ibverbs.create_ah},
        {"ibv_destroy_ah", &ibverbs.destroy_ah},
        {"ibv_wc_status_str", &ibverbs.wc_status_str},
        {"ibv_event_type_str", &ibverbs.event_type_str},
    };
    const char *problem = load("libibverbs.so.1", symbols, COUNT_OF(symbols));
    if (!problem) {
        load_optional("ibv_is_fork_initialized", &ibverbs.is_fork_initialized);
        load_optional("ibv_reg_dmabuf_mr", &ibverbs.reg_dmabuf_mr);
    }
    return problem;
}

const char *rdmacm_load(void)
{
    static const struct rdma_symbol symbols[] = {
        {"rdma_create_event_channel", &rdmacm.create_event_channel},
        {"rdma_destroy_event_channel", &rdmacm.destroy_event_channel},
        {"rdma_get_cm_event", &rdmacm.get_cm_event},
        {"rdma_ack_cm_event", &rdmacm.ack_cm_event},
        {"rdma_create_id", &rdmacm.create_id},
        {"rdma_destroy_id", &rdmacm.destroy_id},
        {"rdma_bind_addr", &rdmacm.bind_addr},
        {"rdma_listen", &rdmacm.listen},
        {"rdma_resolve_addr", &rdmacm.resolve_addr},
        {"rdma_resolve_route", &rdmacm.resolve_route},
        {"rdma_connect", &rdmacm.connect},
        {"rdma_accept", &rdmacm.accept},
        {"rdma_reject", &rdmacm.reject},
        {"rdma_establish", &rdmacm.establish},
        {"rdma_init_qp_attr", &rdmacm.init_qp_attr},
    };
    return load("librdmacm.so.1", symbols, COUNT_OF(symbols));
}
