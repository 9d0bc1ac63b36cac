/* A lane serves one GASPI queue. It has one completion queue, and one link for each peer that the
 * queue has posted to. A link is a queue pair that carries requests one way.
 *
 * A failing queue pair completes even its unsignalled requests. So each request counts against the
 * send queue and the completion queue alike, until a completion retires it. The fast paths check a
 * single number for all that, the link's budget: credits that are set aside for unsignalled
 * requests. The post that renews the budget is signalled.
 *
 * The completion of a write does not show that it is in the target's memory. That of a *remote
 * flush* behind it does: an atomic that adds 0 to the target's scratch word, or without atomics a
 * read of that word.
 *
 * A *burst* is the work requests that the program posts to a link until it is idle again, as a rule
 * through gaspi_wait. Programs repeat themselves. So once a short burst is as long as the last one,
 * the link asks for the completion that gaspi_wait will need, which then posts nothing. */
#ifndef FARSIDE_VERBS_LANE_STATE_H
#define FARSIDE_VERBS_LANE_STATE_H

#include "lib/util/spinlock.h"
#include "transports/common/poll_owner.h"
#include "transports/verbs/control/verbs_peer.h"
#include "transports/verbs/nic/work_request.h"
#include "transports/verbs/rma/notifier.h"
#include "transports/verbs/rma/pending_writes.h"

enum {
    LINK_DEPTH_MAX = 128,
    BURST_MAX = 16, /* beside longer ones a round trip matters less, and their posts stay cheap */
};

/* A signalled request's wr_id has its sequence number on the link in the low half, and the rank
 * above that. Any wr_id may have these flags. */
#define WR_IS_READ (UINT64_C(1) << 48)
#define WR_IS_LAST (UINT64_C(1) << 49)  /* the last that a halted link completes */
#define WR_IS_FLUSH (UINT64_C(1) << 50) /* a remote flush */

enum operation_kind {
    OPERATION_WRITE,
    OPERATION_WRITE_FLAG, /* a word without a notification, which the target may be polling */
    OPERATION_READ,
    OPERATION_NOTIFY,
    OPERATION_NOTIFY_READER, /* a read's notification, which this rank's CPU stores */
    OPERATION_COUNT,         /* a notification that adds */
    OPERATION_COUNT_READ,    /* the same, once the reads before it are complete */
    OPERATION_COMMAND,
    OPERATION_MARKER,
};

/* Part of a request, in a backlog. */
struct operation {
    struct list_node node;
    struct key *key;               /* NULL unless it names a remote segment by itself */
    const struct region *local;    /* NULL unless a work request or a reader uses one */
    struct command *command;       /* kept */
    struct operation *tracker;     /* on the last operation of a request that has a completion */
    struct completion *completion; /* only in such a tracker */
    uint64_t local_address, remote_offset, size;
    uint64_t number; /* of the work request that a tracker or OPERATION_NOTIFY_READER awaits */
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    enum operation_kind kind;
};

static inline struct operation *operation_of(struct list_node *node)
{
    return LIST_ITEM(node, struct operation, node);
}

/* A part of a command in a backlog. */
struct part_cursor {
    const struct operation *operation; /* NULL behind the last */
    size_t part;
    size_t operations_passed;
};

/* See command_send.h. */
struct command_flow {
    struct part_cursor unsent; /* at the first operation of which something is not sent */
    size_t answered_parts;     /* of the backlog's first operation */
    size_t unanswered_parts, unanswered_batches;
};

enum link_state {
    LINK_CLOSED,
    LINK_REQUESTED,
    LINK_READY,
    LINK_FAILED, /* its requests wait until the peer is lost */
    /* The peer has left, and the queue pair is halted. The requests wait until the completions have
     * shown whether a read is unfinished. */
    LINK_DRAINING,
};

/* Under the lane's lock. */
struct verbs_link {
    struct ibv_send_wr *refused;
    struct ibv_qp *qp;
    int budget; /* 0 unless the link is ready, active and without a backlog */
    /* The local region that posts within the budget may hand to the NIC, and its lkey. */
    const struct region *region;
    uint32_t lkey;

    bool has_unflushed; /* writes or sends since the last remote flush; never with `is_trusted` */
    bool owes_flush;    /* a remote flush must be its next work request */
    bool is_trusted;    /* to place writes in order */

    bool is_active; /* in the lane's list */
    bool has_lost_read, is_drained, is_fenced;
    bool is_closing; /* it posts no more of its backlog before it has a new queue pair */
    enum link_state state;
    unsigned drain_polls; /* by the peer's task, while LINK_DRAINING */
    struct verbs_lane *lane;
    struct verbs_peer *peer;
    struct verbs_link *next_active;
    struct qp_address qp_address;
    struct ibv_mr *messages; /* sources of notifications, on a NIC without inline data */

    /* Sequence numbers of work requests. `granted` is those posted plus the budget. A mark is the
     * number up to which a flush, a key's recall, a tracker or a segment's deletion awaits
     * completion. */
    uint64_t granted, signalled, retired, last_flush;
    uint64_t flush_mark, fence_mark, completion_mark, region_mark;
    /* The numbers at which the burst began and is expected to end. Remote flushes and pings are no
     * part of it, and so move both on. */
    uint64_t burst_start, burst_end;

    struct list backlog;
    size_t backlog_length, flush_backlog; /* and how many of them a flush waits for */
    struct list readers;                  /* notifications that wait for posted reads */
    struct list trackers;
    struct command_flow commands;
    struct pending_writes pending;
    struct stall_probe stall;

    /* Under `progress` instead. */
    struct qp_slot slot;
    bool is_recalled; /* the peer needs the responder's slot */

    /* Indexed by the number of an unfinished work request: the local region that it, or the
     * requests just before it, may touch. */
    const struct region *regions[LINK_DEPTH_MAX];
};

/* A work request with all that it points to. */
struct work_request {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
    struct notify_message message;
    unsigned prepared_flags; /* the send flags that the fast paths count on */
};

struct verbs_lane {
    _Alignas(CACHE_LINE) struct lane lane;
    struct spinlock spinlock;
    size_t inline_max, message_max;
    /* Prepared for the fast paths. */
    struct work_request write, read, chained, notify, immediate;
    struct work_request trusted_chained, trusted_notify;

    struct ibv_td *thread_domain;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    size_t capacity, room;    /* of the completion queue */
    size_t depth, probe_room; /* of each send queue, and what it has beyond that for probes */
    size_t run_max; /* of unsignalled requests, so that a full send queue has a signalled one */
    struct verbs_link *active; /* those with unfinished requests or a budget */
    struct completion *flush;  /* NULL unless one is pending */
    bool is_busy;
    bool needs_visit;           /* something has changed for the active links */
    bool needs_progress_thread; /* even if the program never calls again */
    bool is_armed;
    bool has_sleeper;    /* which may be waiting for `flush` */
    size_t reader_count; /* of all links */
    struct poll_owner poll_owner;

    struct list_node *spare; /* a stack, so that a post finds its operation in the cache */
    size_t spare_count;
    struct work_request chain[LINK_DEPTH_MAX];
    struct verbs_link *links[]; /* by rank */
};

/* Set under `lock`. */
extern struct verbs_lane *_Atomic verbs_lanes[LANE_COUNT];

static inline struct verbs_lane *verbs_lane_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct verbs_lane, lane);
}

static inline bool verbs_lane_try_lock(struct verbs_lane *lane)
{
    return spinlock_try(&lane->spinlock);
}

static inline void verbs_lane_unlock(struct verbs_lane *lane)
{
    spinlock_unlock(&lane->spinlock);
}

#endif
