/* The state of each rank that this one has had contact with.
 *
 * Three kinds of lock guard the transport:
 * - `verbs_peers.progress` is held by whoever handles events: the progress thread, or a caller in
 *   `poll`. Upcalls to the core are made under it alone.
 * - `verbs_peers.lock` guards what the program's threads use: the sending side of the control queue
 *   pairs, their buffers, keys and registrations.
 * - Each lane has a spinlock.
 * They are taken in the order `progress`, a lane's, `lock`. */
#ifndef FARSIDE_VERBS_PEER_H
#define FARSIDE_VERBS_PEER_H

#include "common/list.h"
#include "transports/common/peer_table.h"
#include "transports/verbs/control/qp_share.h"
#include "transports/verbs/nic/queue_pair.h"
#include "transports/verbs/nic/resolver.h"
#include "transports/verbs/nic/stall_probe.h"

enum verbs_peer_state {
    PEER_IDLE,
    PEER_DIALING,  /* our hello is out */
    PEER_ACCEPTED, /* its hello is answered, but it may not be ready to receive */
    PEER_CONNECTED,
    PEER_SUSPECT, /* something failed, and we are finding out whether it lives */
    PEER_LOST,
};

/* How far a connected peer's control queue pair is closed (closing.h). */
enum closing_step {
    CLOSING_NONE,
    CLOSING_ASKING, /* MESSAGE_CLOSE waits for earlier messages */
    CLOSING_ASKED,
    CLOSING_AGREED,    /* MESSAGE_CLOSED waits for earlier messages */
    CLOSING_CONFIRMED, /* it is sent */
    CLOSING_UNHEARD,   /* it has failed */
    CLOSING_OVER,      /* it has come */
};

/* What has gone wrong with a connection. One of `text`, `action` and `status` is set. */
struct connection_error {
    const char *text;
    const char *action;        /* that has kept failing, with the errno in `code` */
    enum ibv_wc_status status; /* of a completion, with the vendor's error in `code` */
    uint32_t code;
    bool suggests_death; /* in a way that a stopped rank does not */
};

static inline struct connection_error error_of_completion(const struct ibv_wc *wc)
{
    return (struct connection_error){.status = wc->status,
                                     .code = wc->vendor_err,
                                     .suggests_death = wc->status == IBV_WC_RETRY_EXC_ERR};
}

/* The sending side of a control queue pair (control_send.h). Under `lock`. */
struct control_sender {
    struct list queue; /* what waits for a connection, for room or for a buffer */
    struct list later; /* what waits for the end of a pause */
    bool is_paused;
    bool owes_stay; /* MESSAGE_STAY is not posted yet */
    unsigned credits_spent, credits_owed;
    unsigned in_flight;     /* work requests */
    _Atomic size_t unsent;  /* messages that are not yet acknowledged */
    bool has_goodbye;       /* it is queued or sent, and nothing may follow */
    bool must_deliver;      /* closing has held up messages before the goodbye */
    bool has_core_messages; /* at any time so far */
    uint64_t progress;      /* counts posts and completions */
    struct stall_probe stall;
    bool is_starved;
    struct verbs_peer *next_starved;
};

struct verbs_peer {
    struct peer_entry entry;
    _Atomic enum verbs_peer_state state; /* changes under both locks */

    /* Any thread sets these, then requests the task. */
    struct progress_task task;
    _Atomic bool is_wanted, is_abandoned, must_disconnect;
    _Atomic bool seems_dead;
    _Atomic bool is_error_claimed, has_error; /* set before and after `error` is stored */
    struct connection_error error;

    /* Under `progress`. */
    bool has_contact, is_overdue, has_draining_links;
    bool falls_back;  /* it is the turn of datagrams, though librdmacm could serve */
    uint8_t patience; /* further pauses in such a turn */
    struct nic_address address;
    struct secret secret;
    struct resolution resolution;
    struct list held; /* messages that wait for the resolution */
    struct path path;
    struct rdma_cm_id *id;
    struct ibv_qp *qp; /* carries messages and atomics, both ways */
    struct qp_address qp_address;
    uint32_t attempt, accepted_attempt;
    unsigned tries; /* in the present state */
    /* Clock times. Each `_since` is 0 while that condition does not hold. */
    uint64_t due, links_due, dialing_since, unreachable_since, short_since, last_shortage;
    struct qp_slot slot; /* of `qp` */
    enum closing_step closing;
    uint64_t closing_since, closings;
    unsigned link_ends;                         /* links and responders that are connected */
    struct ibv_qp *responders[LANE_COUNT];      /* our ends of the peer's links */
    struct responder_claim *claims[LANE_COUNT]; /* link_setup.c */
    char *assembly;                             /* of a message that comes in fragments */
    size_t assembled;
    struct nic_atomic *failed_atomics; /* they fail once the peer's loss gives a cause */

    /* Under `lock`. */
    struct control_sender sender;
};

struct verbs_peer_table {
    pthread_mutex_t progress, lock;
    struct peer_table table;
    struct key_exchange keys;
    struct ibv_cq *control_cq; /* of all control queue pairs */
};
extern struct verbs_peer_table verbs_peers;

#define VERBS_PEERS_FOR_EACH(peer) PEER_TABLE_FOR_EACH (peer, &verbs_peers.table, struct verbs_peer)

/* NULL before the first contact. */
static inline struct verbs_peer *verbs_peer_find(gaspi_rank_t rank)
{
    return (struct verbs_peer *)verbs_peers.table.by_rank[rank];
}

/* Creates it on first use; NULL without memory. */
static inline struct verbs_peer *verbs_peer(gaspi_rank_t rank)
{
    return (struct verbs_peer *)peer_table_get(&verbs_peers.table, rank);
}

/* Reports that the connection cannot go on. The peer's task then finds out whether the peer lives.
 * Any thread, any lock held. */
COLD void verbs_peer_suspect(struct verbs_peer *peer, struct connection_error error);

/* The rest is called under `progress`. */
/* Has the peer's task take its next step after the delay. */
void verbs_peer_defer(struct verbs_peer *peer, uint64_t nanoseconds);
/* The action has failed with errno, and the caller will try again. If such failures last for the
 * host's `silence_limit`, this gives the connection up. */
COLD void verbs_peer_note_shortage(struct verbs_peer *peer, const char *action);
void verbs_peer_end_shortage(struct verbs_peer *peer);

/* Whether all data of both ends has arrived, so that a failure of the queue pair does no harm. */
static inline bool verbs_peer_is_closed(const struct verbs_peer *peer)
{
    return peer->closing >= CLOSING_CONFIRMED;
}

/* While this is true, whatever needs the peer's address waits for the next run of its task. */
static inline bool verbs_peer_is_resolving(struct verbs_peer *peer)
{
    return resolution_is_pending(&peer->resolution, &peer->address, &peer->task);
}

typedef void held_handler(struct verbs_peer *peer, const void *message);
/* Handles a message now, or if the address is being resolved, in `verbs_peer_handle_held`. */
void verbs_peer_when_resolved(struct verbs_peer *peer, held_handler *handle, const void *message,
                              size_t size);
void verbs_peer_handle_held(struct verbs_peer *peer);

#endif
