/* The accounts of all queues. A queue holds what was asked for, however the provider rounds. */
#ifndef FARSIDE_TESTS_CHECKER_QUEUES_H
#define FARSIDE_TESTS_CHECKER_QUEUES_H

#include <pthread.h>

#include "tests/transports/checker/table.h"

#pragma GCC visibility push(hidden)

/* The provider gets its address as the request's id. */
struct request {
    struct queue *queue;
    uint64_t id;
    uint32_t lkey; /* of the first piece */
    uint32_t rkey;
    uint64_t round; /* see counts.c */
    bool is_pending, has_lkey;
};

enum queue_kind { SEND_QUEUE, RECEIVE_QUEUE, SHARED_QUEUE, COMPLETION_QUEUE };

struct queue {
    struct queue *next;
    const void *object; /* the provider's; NULL once destroyed */
    enum queue_kind kind;
    uint32_t depth, pending, sge_max;
    struct queue *completions; /* where a queue pair's own queue completes */
    struct queue *shared;      /* what else feeds a completion queue */

    /* Of a send queue and its queue pair. */
    enum ibv_qp_state state;
    uint32_t oldest, inline_max, message_max, far_number;
    uint8_t reads;
    uint64_t far_name;
    struct record *own_end;
    enum ibv_wc_status injected;      /* replaces the status of the next flush */
    struct stalled *stalled;          /* not yet with the provider */
    uint64_t read_round, fence_round; /* see counts.c */
    bool signals_all, is_reordered;
    struct held *parts, *deferred; /* see reorder.c */
    unsigned part_count;
    struct request extra; /* stands for the requests that reordering adds */

    struct request requests[];
};

/* Guards all accounts, and is held over the provider's posts and polls. */
extern pthread_mutex_t queues_lock;
void queues_enter(void);
void queues_leave(void);
/* The queue pair that this thread is posting a send to, or NULL. */
extern _Thread_local const struct ibv_qp *volatile posting_to;

struct queue *queue_of(const void *object, enum queue_kind kind);
/* Its queue pair neither sends nor answers any more. */
void queue_halt(struct queue *sends);
/* For each send queue that is not destroyed. */
void queues_visit_sends(void (*visit)(struct queue *sends, void *context), void *context);
bool queues_use_key(const struct ibv_mr *mr);

void check_local_key(const struct ibv_sge *piece, unsigned access);
void check_remote_key(const struct record *far_end, uint32_t rkey, uint64_t address,
                      uint64_t length, unsigned access);

int checked_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused);
int checked_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused);
int checked_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
                          struct ibv_recv_wr **refused);
int checked_poll_cq(struct ibv_cq *cq, int wanted, struct ibv_wc *completions);

#pragma GCC visibility pop

#endif
