/* What the core asks of a transport: requests, and the lanes that they travel on. */
#ifndef FARSIDE_REQUEST_H
#define FARSIDE_REQUEST_H

#include "lib/progress/completion.h"
#include "lib/seam/command.h"
#include "lib/state/config.h"

enum {
    /* Lanes are numbered as the queues, and the library has a queue of its own. So have plans. */
    PLAN_QUEUE = QUEUE_MAX,
    LIBRARY_QUEUE,
    LANE_COUNT,
    MESSAGE_MAX = (64 << 10) + 256, /* head and body together */
};

/* One transport's share of one queue, embedded in the transport's own structure. */
struct lane {
    struct transport *transport;
    _Atomic unsigned *busy_lanes; /* the queue's; see lane_set_busy */
    unsigned bit;
    gaspi_queue_id_t queue;
    /* The queue's. Set it when a request is dropped and its peer marked. The request's entry may be
     * gone by then, as one thread's wait can overtake another's post. */
    _Atomic bool *has_lost_request;
    /* Signal it when another thread than the waiter has made a completion due. */
    struct futex_event *wakeup;
};

enum opcode {
    /* On a queue's lane. To one peer, writes and their notifications take effect in order, and
     * requests complete in order. A write that is complete takes effect before any later request to
     * that peer, on any lane. Nothing else is ordered. */
    OPCODE_WRITE,
    OPCODE_READ,
    OPCODE_COMMAND, /* ordered as a read if its action is GASPIX_READ, and else as a write */
    /* Completes when all earlier requests of the lane have. A lane's flushes all name the same
     * completion, so a new one only extends the one that is pending, without another hold. It
     * cannot fail. */
    OPCODE_FLUSH,

    /* On the control lane. */
    OPCODE_SEND,   /* reliable and in order; complete once it needs this process no more */
    OPCODE_ATOMIC, /* needs CAN_DO_ATOMICS; the peer may be the own rank */
    /* Only without CAN_COMPLETE_VISIBLY: makes the completed writes of all lanes visible at their
     * targets. It is extended as OPCODE_FLUSH is, but may fail for lack of memory. */
    OPCODE_REMOTE_FLUSH,
};

/* How a remote flush treats the request's rank. A transport may take any scope for the first. */
enum flush_scope {
    FLUSH_ALL,
    FLUSH_ALL_BUT_RANK,
    FLUSH_ALL_WITH_SEND, /* a send to the rank follows at once, and may take its share along */
};

struct transfer {
    const struct region *local;
    size_t local_offset;
    struct remote_segment *remote;
    size_t remote_offset;
    size_t size; /* never 0 */
};

/* A write of this size goes to the transport even if it is mapped, so that the target can help. */
static inline bool transfer_is_large(size_t size)
{
    return size >= 128 << 10;
}

enum atomic_kind { ATOMIC_FETCH_ADD, ATOMIC_COMPARE_SWAP };

/* Names a word at its owner, and what to do with it. */
struct atomic_operands {
    uint64_t offset;
    uint64_t operand; /* what is added, or expected */
    uint64_t desired;
    uint32_t generation;
    uint16_t segment;
    uint16_t kind;
};

/* It stays in place until it is complete, which is never within `post`. The status is INV_SEG if
 * the segment is gone, and ERROR if the peer is. The callback is an upcall. */
struct nic_atomic {
    struct atomic_operands operands;
    uint64_t old;
    struct completion completion;
    struct nic_atomic *next; /* for the transport's use */
};

/* Valid only during `post`, as are the transfers, the command and a send's bytes. Regions stay
 * until they are deregistered. */
struct request {
    enum opcode opcode;
    gaspi_rank_t rank; /* for flushes, see `enum flush_scope` */
    /* Optional for writes, reads, commands and sends. The transport calls completion_hold unless
     * the request is complete or dropped at once, and releases it at the completion's `level`. The
     * callback may run under the transport's locks. */
    struct completion *completion;
    union {
        /* Transfers or a command, then perhaps a notification. A write, which may have no transfer,
         * notifies `notified_remote`. A read sets `notified_region`, or adds to `notified_remote`
         * once its data has been taken, and that of all earlier reads if it has no transfer. A
         * command only adds, and names that count itself too. */
        struct {
            unsigned count;
            bool adds;
            const struct transfer *transfers;
            const struct command *command;
            struct remote_segment *notified_remote;
            const struct region *notified_region;
            gaspi_notification_id_t id;
            gaspi_notification_t value; /* 0 if there is no notification */
        };
        /* A send. */
        struct {
            const void *head, *body;
            size_t head_size, body_size;
            /* Optional, with CAN_PASS_FILES: an open file. The transport that takes it leaves -1.
             * In a shortage at either end, the message is dropped with the file. */
            int *file;
        };
        struct nic_atomic *atomic;
        enum flush_scope scope; /* of a remote flush */
    };
};

/* A *marker* is a write of nothing, with a completion. It completes behind the lane's earlier
 * requests to its rank, once those have reached its level. It is never a lost request. */
static inline bool request_is_marker(const struct request *request)
{
    return request->opcode == OPCODE_WRITE && !request->count && !request->value;
}

/* Whether data comes back, so that it fails even if its peer has left in good order. */
static inline bool request_reads(const struct request *request)
{
    return request->opcode == OPCODE_READ ||
           (request->opcode == OPCODE_COMMAND && command_has_reply(request->command));
}

static inline bool request_moves_gpu_memory(const struct request *request)
{
    for (unsigned i = 0; i < request->count; i++)
        if (request->transfers[i].local->gpu || !request->transfers[i].remote->host_size)
            return true;
    return request->opcode == OPCODE_COMMAND && command_moves_gpu_memory(request->command);
}

/* A lane is busy from a post that does not complete at once until nothing is left. The
 * transport says so under its own lock, and `gaspi_wait` skips the lanes that are idle. */
static inline void lane_set_busy(struct lane *lane)
{
    /* Relaxed: a waiter that must see this is ordered after the post by the program. */
    atomic_fetch_or_explicit(lane->busy_lanes, lane->bit, memory_order_relaxed);
}

static inline void lane_set_idle(struct lane *lane)
{
    /* Pairs with the acquire loads of busy_lanes, which then see the data that was read. */
    atomic_fetch_and_explicit(lane->busy_lanes, ~lane->bit, memory_order_release);
}

bool request_uses_region(const struct request *request, const struct region *region);

/* For a transfer whose remote data is mapped. The two ranges may overlap. */
void transfer_copy(enum opcode opcode, const struct transfer *transfer);
/* Carries out a command whose remote segment is mapped, but for its count. False, with nothing
 * done, if the stripes cannot be had. */
bool request_apply_mapped(const struct request *request);
/* Sets the request's notification, if it has one, which must be mapped. */
void request_notify_mapped(const struct request *request);

#endif
