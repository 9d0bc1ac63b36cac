/* Reliable (RC) queue pairs. All are connected with ibv_modify_qp, also where librdmacm serves. */
#ifndef FARSIDE_VERBS_QUEUE_PAIR_H
#define FARSIDE_VERBS_QUEUE_PAIR_H

#include "transports/verbs/nic/nic.h"

/* What the other end must know of a queue pair. */
struct qp_address {
    uint32_t number, first_packet;
};

/* The route to a peer, and what both ends can do. */
struct path {
    struct ibv_ah_attr route;
    enum ibv_mtu mtu;
    uint8_t reads; /* outstanding at once */
};

/* The path that follows from the published addresses alone. */
struct path path_to(const struct nic_address *address);

struct queue_pair_shape {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    uint32_t sends, receives, inline_size;
};

/* Both set errno when they fail. A queue pair that could not be connected is of no further use.
 * Connecting may block unless the address has been resolved (resolver.h). */
struct ibv_qp *queue_pair_create(const struct queue_pair_shape *shape, struct qp_address *local);
bool queue_pair_connect(struct ibv_qp *qp, const struct path *path, struct qp_address local,
                        struct qp_address remote);
/* How long after a packet was first sent it may be sent for the last time. */
uint64_t queue_pair_retry_time(void);

/* Moves it to the error state, which ends all traffic. Unfinished requests complete with an
 * error. */
void queue_pair_halt(struct ibv_qp *qp);
/* Accepts NULL, and sets the pointer to NULL. */
void queue_pair_destroy(struct ibv_qp **qp);

/* A signalled write of no bytes. It completes behind all that was posted before, and needs nothing
 * from the peer but a living queue pair. */
bool queue_pair_ping(struct ibv_qp *qp, const struct nic_address *peer, uint64_t wr_id);

#endif
