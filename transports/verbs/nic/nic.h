/* The open NIC: its limits, registered memory and completion queues. */
#ifndef FARSIDE_VERBS_NIC_H
#define FARSIDE_VERBS_NIC_H

#include <netinet/in.h>

#include "common/common.h"
#include "lib/progress/progress_thread.h"
#include "transports/common/keys.h"
#include "transports/common/poll_owner.h"
#include "transports/verbs/nic/port.h"

union cm_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* What a rank publishes, so that others can connect to it. */
struct nic_address {
    union ibv_gid gid;
    /* A word that stays registered for good. Remote flushes and probes are aimed at it. */
    struct target scratch;
    union cm_address listener; /* of librdmacm; AF_UNSPEC without one */
    uint32_t datagram_qp;
    uint16_t lid, partition;
    uint8_t is_roce, mtu;
    uint8_t reads_served; /* RDMA reads and atomics at once, on one queue pair */
    uint8_t has_atomics, receives_notifications, trusts_order;
};

struct verbs_nic {
    const struct transport_host *host;
    struct port port;
    struct ibv_device_attr limits;
    struct ibv_pd *pd;
    uint32_t inline_max;
    struct ibv_sge flush_result; /* takes the results of remote flushes */
    struct nic_address address;
};
extern INTERNAL struct verbs_nic verbs_nic;

static inline bool gid_equals(const union ibv_gid *a, const union ibv_gid *b)
{
    return memcmp(a->raw, b->raw, sizeof a->raw) == 0;
}

/* Whether writes to the rank at that address are taken to land in order. Both must say so. */
static inline bool nic_trusts_order(const struct nic_address *address)
{
    return verbs_nic.address.trusts_order && address->trusts_order;
}

/* Whether notifications to that rank are sends (notifier.h), rather than RDMA writes. */
static inline bool nic_notifies_by_send(const struct nic_address *address)
{
    return address->receives_notifications && !nic_trusts_order(address);
}

gaspi_return_t nic_open(const struct transport_host *host);
void nic_close(void);

enum { EXPLANATION_MAX = 320 };
/* Writes "cannot <action>", with errno and its remedy. */
void nic_explain(char *text, size_t size, const char *action);
/* Logs that explanation. */
void nic_log_failure(const char *action);

/* These return NULL, after a line on stderr, with errno set. */
struct ibv_mr *nic_register(void *memory, size_t size, int access, const char *purpose);
/* Zero-filled memory of the transport's own, at the result's `addr`. */
struct ibv_mr *nic_allocate(size_t size, int access);
/* The same, but logs nothing. */
struct ibv_mr *nic_try_allocate(size_t size, int access);
/* Once the queue is armed, its next completion runs the task on the progress thread. */
struct ibv_cq *nic_create_cq(size_t size, struct progress_task *task);
/* poll_owner_defer, which also arms the queue if no caller has polled. */
void nic_arm_unless_polled(struct poll_owner *poll_owner, struct ibv_cq *cq);

/* Arms a new completion queue, or logs why it cannot. */
bool nic_arm_cq(struct ibv_cq *cq);

/* These accept NULL. */
void nic_deregister(struct ibv_mr *mr);
void nic_free(struct ibv_mr *mr);
void nic_destroy_cq(struct ibv_cq *cq);

/* Has the progress thread watch a descriptor of rdma-core, whose reads then never block. */
bool nic_watch(int fd, struct progress_watch *watch);

#endif
