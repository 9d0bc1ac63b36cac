/* rdma-core, loaded on demand so that the same binary runs where it is not installed. Posting and
 * polling need no entry here: they go through the provider's own table. */
#ifndef FARSIDE_VERBS_RDMA_CORE_H
#define FARSIDE_VERBS_RDMA_CORE_H

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

struct ibverbs {
    int (*is_fork_initialized)(void); /* NULL before rdma-core 35 */
    /* NULL before rdma-core 34 */
    struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *pd, uint64_t offset, size_t length,
                                    uint64_t iova, int fd, int access);
    __typeof__(ibv_fork_init) *fork_init;
    __typeof__(ibv_get_device_list) *get_device_list;
    __typeof__(ibv_free_device_list) *free_device_list;
    __typeof__(ibv_open_device) *open_device;
    __typeof__(ibv_close_device) *close_device;
    __typeof__(ibv_query_device) *query_device;
    __typeof__(ibv_query_port) *query_port;
    __typeof__(_ibv_query_gid_ex) *query_gid;
    __typeof__(ibv_query_pkey) *query_pkey;
    __typeof__(ibv_get_async_event) *get_async_event;
    __typeof__(ibv_ack_async_event) *ack_async_event;
    __typeof__(ibv_alloc_pd) *alloc_pd;
    __typeof__(ibv_dealloc_pd) *dealloc_pd;
    __typeof__(ibv_reg_mr_iova2) *reg_mr_iova2;
    __typeof__(ibv_dereg_mr) *dereg_mr;
    __typeof__(ibv_create_comp_channel) *create_comp_channel;
    __typeof__(ibv_destroy_comp_channel) *destroy_comp_channel;
    __typeof__(ibv_create_cq) *create_cq;
    __typeof__(ibv_destroy_cq) *destroy_cq;
    __typeof__(ibv_get_cq_event) *get_cq_event;
    __typeof__(ibv_ack_cq_events) *ack_cq_events;
    __typeof__(ibv_create_srq) *create_srq;
    __typeof__(ibv_destroy_srq) *destroy_srq;
    __typeof__(ibv_create_qp) *create_qp;
    __typeof__(ibv_modify_qp) *modify_qp;
    __typeof__(ibv_destroy_qp) *destroy_qp;
    __typeof__(ibv_create_ah) *create_ah;
    __typeof__(ibv_destroy_ah) *destroy_ah;
    __typeof__(ibv_wc_status_str) *wc_status_str;
    __typeof__(ibv_event_type_str) *event_type_str;
};

struct rdmacm {
    __typeof__(rdma_create_event_channel) *create_event_channel;
    __typeof__(rdma_destroy_event_channel) *destroy_event_channel;
    __typeof__(rdma_get_cm_event) *get_cm_event;
    __typeof__(rdma_ack_cm_event) *ack_cm_event;
    __typeof__(rdma_create_id) *create_id;
    __typeof__(rdma_destroy_id) *destroy_id;
    __typeof__(rdma_bind_addr) *bind_addr;
    __typeof__(rdma_listen) *listen;
    __typeof__(rdma_resolve_addr) *resolve_addr;
    __typeof__(rdma_resolve_route) *resolve_route;
    __typeof__(rdma_connect) *connect;
    __typeof__(rdma_accept) *accept;
    __typeof__(rdma_reject) *reject;
    __typeof__(rdma_establish) *establish;
    __typeof__(rdma_init_qp_attr) *init_qp_attr;
};

extern struct ibverbs ibverbs;
extern struct rdmacm rdmacm;

/* Each returns NULL, or what went wrong. The libraries stay loaded for good. */
const char *ibverbs_load(void);
const char *rdmacm_load(void);

#endif
