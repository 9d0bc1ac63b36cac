/* The state of the transport, of its peers and of its lanes.
 *
 * Locks are taken in this order: `receive_lock`, `key_lock`, `lock`, the companion's links. Upcalls
 * are made with the first alone. All fields are under `lock`, unless they say otherwise. */
#ifndef FARSIDE_OFI_STATE_H
#define FARSIDE_OFI_STATE_H

#include "common/buffer.h"
#include "lib/util/spinlock.h"
#include "transports/common/poll_owner.h"
#include "transports/ofi/endpoint.h"
#include "transports/ofi/wire.h"

enum ofi_operation_kind {
    OFI_WRITE,
    OFI_READ,
    OFI_COPY, /* a write in a record */
    OFI_COMMAND,
    /* These wait for earlier operations, and later RDMA may pass them. */
    OFI_NOTIFY,
    OFI_COUNT_READS,
    OFI_NOTIFY_HERE,
    OFI_COMPLETE,
};

/* One step of a request. */
struct ofi_operation {
    struct post_context context;
    struct list_node node;
    enum ofi_operation_kind kind;
    struct ofi_link *link; /* NULL once it is dropped */
    uint64_t serial;
    uint64_t position; /* in the stream, that it waits for */
    bool has_position;
    bool is_offered;
    bool is_posted; /* the provider has it */
    bool is_done;
    bool adds;
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    struct key *key;
    const struct region *region;
    size_t local_offset, remote_offset, size;
    struct completion *completion;
    struct command *command;
    size_t parts, replies;  /* so far */
    uint64_t awaited_until; /* once it is dropped */
};

/* One queue's requests to one peer. */
struct ofi_link {
    struct ofi_lane *lane;
    struct ofi_peer *peer;
    uint64_t end; /* of its last record */
    bool is_busy, is_listed;
    struct ofi_link *next_listed, *next_of_peer;
    struct list backlog, started; /* of operations, each in order */
    uint64_t serial;              /* of the last one */
    unsigned transfers;           /* that have started */
    unsigned barriers;            /* operations that have started, and that no record may pass */
    size_t awaited_bytes;         /* of replies */
    /* A flush waits for the operations up to its serial, and then for its position. */
    enum { FLUSH_NONE, FLUSH_AWAITS_SERIAL, FLUSH_AWAITS_POSITION } flush;
    uint64_t flush_mark;
};

struct ofi_lane {
    struct lane lane;
    struct ofi_link *listed; /* includes all that are busy */
    size_t busy_links, flushing_links;
    struct completion *flush;
};

struct ofi_peer {
    struct peer_entry entry;
    struct ofi_link *links[LANE_COUNT], *first_link;
    /* Those that are busy, and on which a new record would have to wait for nothing. */
    struct ofi_link *clear_links[LANE_COUNT];
    bool has_address, is_due, is_unflushed, wants_ack;
    fi_addr_t address;
    uint64_t token;
    struct list_node due_node, unflushed_node;

    /* The stream to the peer, as positions. `unacked` has its bytes from `acked` to `end`. What is
     * *transmitted* is with the provider, and what is *detoured* is with the companion. */
    struct buffer unacked;
    uint64_t acked, transmitted, sent, detoured, end;
    uint64_t asked; /* an acknowledgement up to here is coming */
    uint64_t data_end,
        notifications_end;         /* of the last record with data, and the last other of a lane */
    uint64_t goodbye_end;          /* or 0 */
    uint64_t flush_end;            /* that the remote flush waits for, or 0 */
    uint64_t fast_limit;           /* up to which a write's fast path may add records */
    struct list sends, departures; /* of packet buffers, and of messages with a completion */
    unsigned send_count;
    unsigned leading_writes; /* unfinished ones, which only the provider keeps records behind */

    /* The stream from the peer. The first three are under the receive lock alone. */
    struct buffer unparsed;
    struct list early_packets;
    bool is_postponed;
    _Atomic uint64_t applied;
    uint64_t told, ack_due;
    _Atomic bool is_heard; /* it then owes this rank a goodbye */

    /* See liveness.h. */
    uint64_t acked_at_tick;
    unsigned transfers;   /* that the provider has been offered, and has not completed */
    bool has_transferred; /* since the last tick */
    unsigned stalled_ticks, answers;
    bool is_probed;
    int last_error;
    bool has_failed_transfer, is_probed_since_failure;
    bool has_verdict; /* this and the next three are for the progress thread alone */
    enum peer_report verdict;
    char *cause;
    unsigned verdict_delays;
};

extern INTERNAL struct ofi {
    struct spinlock lock;
    struct peer_table peers;
    const struct transport_host *host;
    struct transport *transport;
    struct ofi_lane *lanes[LANE_COUNT];
    struct list due;     /* peers with something to send or to finish */
    struct list dropped; /* operations that the provider still has */
    struct list spare_operations;
    size_t spare_count;
    struct list unflushed; /* peers whose lanes' records may not be acknowledged */
    _Atomic bool has_unflushed;
    struct completion *remote_flush;
    size_t flushing_peers;
    bool is_task_due; /* the task's timer has been set since it last ran */
    _Atomic bool is_shut, has_left;
    _Atomic bool awaits_fence; /* a recalled key is still in use */
    struct poll_owner poll_owner;
    bool is_delegated; /* the companion says all goodbyes; for the progress thread alone */

    pthread_mutex_t receive_lock, key_lock;
    struct key_exchange keys;
    uint64_t token;
    struct list_node *_Atomic detoured_packets; /* a stack */
    struct progress_task resuming; /* continues postponed streams, and carries verdicts out */
} ofi;

#define OFI_PEERS_FOR_EACH(item) PEER_TABLE_FOR_EACH (item, &ofi.peers, struct ofi_peer)

static inline void ofi_lock(void)
{
    spinlock_lock(&ofi.lock, SIZE_MAX);
}

static inline void ofi_unlock(void)
{
    spinlock_unlock(&ofi.lock);
}

/* For the progress thread, which must not wait for a thread that a signal handler has interrupted.
 */
static inline bool ofi_lock_unless_stuck(void)
{
    return spinlock_lock(&ofi.lock, 2);
}

/* The same, where the step is not tried again. */
static inline bool ofi_lock_patiently(void)
{
    return spinlock_lock(&ofi.lock, 4000);
}

/* Where the last record of any lane ends. */
static inline uint64_t ofi_requests_end(const struct ofi_peer *peer)
{
    return larger(peer->data_end, peer->notifications_end);
}

static inline void ofi_make_due(struct ofi_peer *peer)
{
    if (!peer->is_due)
        list_append(&ofi.due, &peer->due_node);
    peer->is_due = true;
}

#endif
