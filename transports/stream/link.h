/* The state of a stream, of its lanes and of its links, and a link's sending side. A link is all
 * that concerns one peer, through any number of connections.
 *
 * Locks are taken in this order: the stream's `receive_lock`, its `owner_lock`, a lane's, a link's.
 * Upcalls are made with the first alone. The locks of shm's rings and lanes come before a lane's.
 */
#ifndef FARSIDE_LINK_H
#define FARSIDE_LINK_H

#include "common/buffer.h"
#include "common/silence.h"
#include "lib/progress/progress_thread.h"
#include "lib/socket/acceptor.h"
#include "transports/common/peer_table.h"
#include "transports/stream/frame.h"
#include "transports/stream/outbox.h"
#include "transports/stream/stream_kind.h"

/* Data above the copy limit is sent straight from the segment. */
enum { COPY_LIMIT = 4096, RECEIVE_BUFFER = 128 << 10 };

/* One more lane than the core has, for the empty reads of OPCODE_REMOTE_FLUSH. */
enum { REMOTE_FLUSH_LANE = LANE_COUNT, LANES };

/* A read whose reply has not come. */
struct pending_read {
    struct list_node node;
    char *destination;
    uint32_t size;
    gaspi_notification_id_t id;
    uint64_t covered;                    /* of a remote flush, as its frame's `offset` */
    const struct region *region;         /* that the destination is in */
    struct notifications *notifications; /* NULL if the reply notifies nothing */
    /* In place of a destination: a kept command, which gets a reply for each part. */
    struct command *command;
    size_t replies; /* so far */
};

/* The bytes that a link must have sent, and the reads that it must have completed, for some
 * requests to be complete. */
struct link_position {
    uint64_t sent, reads;
};

/* What one lane has outstanding on one link; under the lane's lock. */
struct outstanding {
    struct link_position posted, flushed; /* of the last request, and the last before a flush */
    struct list tracked;                  /* the requests that have completions */
    struct link *next;                    /* in the lane's active list */
    bool is_listed;
    bool has_unflushed_writes; /* which are complete once sent, and need a remote flush */
    bool ends_unconfirmed;     /* no reply shows that the last request has taken effect */
};

enum parse_result { PARSE_OK, PEER_HAS_LEFT, PEER_PARKS, BAD_FRAME, NO_MEMORY, POSTPONED };

/* The frame that is coming in; under the receive lock. */
struct inbox {
    struct frame frame;
    size_t frame_bytes;              /* of `frame` that have come */
    size_t missing;                  /* bytes of its payload */
    char *destination;               /* of the next byte, or NULL to discard it */
    const struct region *region;     /* that the destination is in */
    char *message;                   /* assembles a message, command or reply in several reads */
    struct pending_read *commanding; /* the command that the reply is for, or NULL */
    struct buffer postponed;         /* a command whose stripes are held, and what came behind it */
    uint64_t received;               /* bytes, on all connections so far */
    _Atomic uint64_t applied;        /* those of them that have taken effect */
    uint32_t messages;               /* so far */
    int files[2];                    /* for the next FRAME_FILE and the one after it, or -1 */
    unsigned large_expected;         /* for so many more frames */
    bool is_large;                   /* this frame, or the last */
    bool has_replied, has_completed_read; /* `link_receive` acts on these at its end */
};

/* See batch.h. */
struct link_batch {
    bool is_listed; /* on the stream's stack `batching` */
    bool is_urgent; /* it has held an urgent request back since then */
    struct link *next;
    /* The present burst: its length, its last request's time and end in the outbox, and the
     * stream's `waits` when it began. */
    unsigned burst;
    uint64_t last_post, end;
    unsigned waits;
    bool is_eager; /* a burst was left to the timer, so bursts are not held back */
    unsigned eager_bursts;
};

/* An open link goes back to one of the first two if its connection breaks or is *parked*: closed by
 * agreement while idle, to free a descriptor. */
enum link_state { LINK_IDLE, LINK_CONNECTING, LINK_OPEN, LINK_LOST };

/* How a connection has ended. A firewall can cause a reset too. */
enum link_end { END_CLOSED, END_RESET, END_PARKED };

struct link {
    struct peer_entry entry;
    struct stream *stream;
    bool is_for_kill; /* an extra link, which ends with the handshake */

    pthread_mutex_t lock;
    _Atomic enum link_state state;
    int socket;              /* closed only with the receive lock held as well */
    int send_error;          /* an errno once sending has failed on this socket, else 0 */
    bool is_blocked;         /* epoll will say when to send again */
    bool is_polled_directly; /* callers read the socket without asking epoll */
    bool is_paused;          /* nobody reads it, as the inbox has postponed bytes */
    bool is_in_epoll;
    bool is_parking; /* FRAME_PARK has gone out, and nothing may follow it */
    struct link_batch batch;
    _Atomic enum link_end last_end;
    _Atomic uint64_t connections; /* so far */
    struct outbox outbox;
    /* The outbox's `added` after the last request of a lane, and after the goodbye; or 0. */
    uint64_t requests_end, goodbye_end;
    uint32_t socket_messages; /* so far */
    uint64_t confirmed, told; /* bytes that messages have confirmed to this rank, and to the peer */
    struct list reads;
    _Atomic uint64_t reads_posted, reads_completed;
    uint64_t last_data_read; /* `reads_posted` after the last read that is no remote flush */

    struct inbox inbox;
    struct outstanding outstanding[LANES];
    /* Under the lock of REMOTE_FLUSH_LANE: writes have completed that may not have arrived. */
    bool is_unflushed;
    uint64_t unflushed_end; /* in the outbox */
    struct link *next_unflushed;

    /* For shm alone: the rings to and from the peer, or NULL, and how much the first are wanted. */
    struct outbound *_Atomic outbound;
    struct inbound *inbound; /* under the receive lock */
    _Atomic unsigned ring_demand;

    /* For the progress thread alone. */
    struct progress_task dialling, abandoning, rewatching, resuming;
    unsigned abandon_delays;
    struct dialler *dialler; /* NULL unless it is dialling */
    struct liveness {
        /* The socket's counters at the last check. */
        uint32_t packets;        /* from the peer's kernel */
        uint64_t acknowledged;   /* bytes */
        uint64_t window_limited; /* microseconds */
        bool is_window_full;     /* since the check before, as a stopped reader leaves it */
        struct silence silence, stall;
        struct host_probe probe;
    } liveness;
};

struct stream_lane {
    struct lane lane;
    struct stream *stream;
    pthread_mutex_t lock;
    struct link *active;      /* those on which it has something outstanding */
    struct completion *flush; /* NULL unless one is pending */
    size_t tracked_count;
};

struct stream {
    const struct stream_kind *kind;
    struct transport *transport;
    const struct transport_host *host;
    struct peer_table links;
    struct stream_lane *_Atomic lanes[LANES];
    _Atomic unsigned is_flushing;   /* the busy flag of REMOTE_FLUSH_LANE */
    struct link *_Atomic unflushed; /* a stack, under that lane's lock */
    _Atomic unsigned open_links, blocked_links;

    struct link *_Atomic batching; /* a stack of links with bytes that were held back */
    struct progress_task batch_timer;
    _Atomic unsigned waits; /* changes whenever a thread of the program waits */

    pthread_mutex_t receive_lock;
    int epoll; /* of the open links, so that one descriptor stands for them all */
    struct progress_watch on_traffic;
    char *buffer;
    struct link *last_sender;
    unsigned streak; /* of small frames from it */
    unsigned polls;
    uint64_t postponed; /* when a caller has last set `takeover_timer` */

    /* Poll ownership; see polling.h. */
    pthread_mutex_t owner_lock;
    _Atomic bool is_left_to_callers, was_polled;
    struct link *_Atomic last_active; /* the link that is polled directly, or NULL */
    struct progress_task takeover_timer;

    /* For the progress thread alone. */
    int listener;
    struct progress_watch on_connection;
    struct progress_task relisten, liveness, parking;
    struct acceptor acceptor;
    unsigned attempts; /* of all diallers, each with a socket */
    uint64_t last_attempt_time;
    struct link *last_parked;
    _Atomic bool has_logged_shortage; /* of descriptors or memory */
};

#define LINKS_FOR_EACH(item, stream) PEER_TABLE_FOR_EACH (item, &(stream)->links, struct link)

/* Makes the link on first contact. NULL without memory. */
static inline struct link *link_to(struct stream *stream, gaspi_rank_t rank)
{
    return (struct link *)peer_table_get(&stream->links, rank);
}

/* NULL before the first contact. */
static inline struct link *link_find(const struct stream *stream, gaspi_rank_t rank)
{
    return (struct link *)stream->links.by_rank[rank];
}

/* Only then can there be outages and firewalls. */
static inline bool stream_spans_hosts(const struct stream *stream)
{
    return stream->kind->crosses_network && stream->host->local_count < stream->host->rank_count;
}

static inline bool link_has_reached(const struct link *link, const struct link_position *position)
{
    return link->outbox.sent >= position->sent && link->reads_completed >= position->reads;
}

/* Whether a thread holds the link's lock for long, as when a signal handler has interrupted it. The
 * handler may be waiting for the progress thread, which must then keep clear of the link. */
bool link_lock_is_stuck(struct link *link);
/* Completes the oldest read. */
void link_complete_read(struct link *link);
/* Completes the remote flushes that a message has made needless. True if there was one. */
bool link_confirm(struct link *link, uint64_t bytes);
void link_poll_directly(struct link *link, bool is_polled_directly);
void link_resume_sending(struct link *link);
void stream_wake_waiters(struct stream *stream);
/* The task `rewatching`. */
void link_rewatch(struct progress_task *task);

/* The rest is called with the link's lock. */

/* Sends now, or as soon as there is a connection or room. */
void link_push(struct link *link);
/* These return false without memory. */
bool link_add_data(struct link *link, const struct frame *frame, const struct region *region,
                   size_t offset);
/* The frame is NULL for a command, which is added apart. */
bool link_add_read(struct link *link, const struct frame *frame, struct pending_read read);
/* This one also pushes. */
bool link_add_message(struct link *link, const struct request *request, bool is_for_transport);
/* Drops the reads behind that one, or all for NULL, and returns how many. */
unsigned link_forget_reads(struct link *link, struct list_node *last_kept);
/* Tells epoll what the link's state calls for. */
void link_update_watch(struct link *link);
void link_set_blocked(struct link *link, bool is_blocked);

#endif
