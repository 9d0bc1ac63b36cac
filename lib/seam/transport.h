/* The seam between the core and the transports.
 *
 * A transport moves bytes. The core has checked every argument before it calls one, and keeps the
 * queue accounting, the timeouts and the state vector. No operation waits for a peer: what cannot
 * go out now is kept, and goes out with no further call by the program.
 *
 * GPU memory. `register_region` succeeds for a region with `gpu` whether or not the NIC can reach
 * its data, and sets SEGMENT_DIRECT or `staging_cause`; a transport without a NIC sets neither. The
 * notifications are host memory, and any request may set them. A transport gets a transfer with GPU
 * memory at either end only if each such end has SEGMENT_DIRECT. It then comes through `post`, as
 * OPCODE_WRITE or OPCODE_READ without a notification, and the CPU must not touch its data at either
 * end. No command and no atomic names GPU memory. Flushing the NIC's writes within the GPU is the
 * core's job. */
#ifndef FARSIDE_TRANSPORT_H
#define FARSIDE_TRANSPORT_H

#include <stdio.h>

#include "common/secret.h"
#include "lib/seam/request.h"

enum { ADDRESS_MAX = 1536 }; /* bytes to publish; all addresses together must fit RECORD_MAX */

/* Each with what the core does for a transport that lacks it. */
enum capability {
    /* The ranks that it joins can share memory. Otherwise collectives among them send messages. */
    CAN_SHARE_MEMORY = 1 << 0,
    /* It signals a lane's `wakeup`, and calls `note_progress`. Otherwise waiters take short naps.
     */
    CAN_WAKE_WAITERS = 1 << 1,
    /* Every completed write is visible. Otherwise a collective begins with OPCODE_REMOTE_FLUSH. */
    CAN_COMPLETE_VISIBLY = 1 << 2,
    /* A notification is set when its write is visible. Otherwise whoever looks for one, or ends a
     * collective, first calls for PROGRESS_NOTIFICATIONS. */
    CAN_SET_NOTIFICATIONS = 1 << 3,
    /* OPCODE_ATOMIC, on segments with SEGMENT_NIC_ATOMICS. Otherwise an RPC asks the owner. */
    CAN_DO_ATOMICS = 1 << 4,
    /* Otherwise a segment that /proc hides stays unmapped. */
    CAN_PASS_FILES = 1 << 5,
    /* PEER_ACTION_KILL. Otherwise the order to die is an ordinary message. */
    CAN_KILL = 1 << 6,
    /* REPORT_REFUSED. Otherwise a rank that dies during start-up is found by the timeout. */
    CAN_REPORT_REFUSALS = 1 << 7,
    /* PROGRESS_RECEIVE brings messages, and with both flags data too. Otherwise those are the
     * progress thread's job. */
    CAN_POLL_MESSAGES = 1 << 8,
    CAN_POLL_DATA = 1 << 9,
    /* A read is as a rule no work for the peer. Otherwise a large passive message travels in its
       offer. */
    CAN_READ_DIRECTLY = 1 << 10,
    /* It writes from and to windows, which are not registered. Otherwise a collective's bytes pass
     * through a region of the library, unless they lie in a segment. */
    CAN_USE_WINDOWS = 1 << 11,
    /* It is the one that sets SEGMENT_DIRECT. Otherwise GPU memory is staged in messages. */
    CAN_MOVE_GPU_MEMORY = 1 << 12,
};

enum progress_kind {
    /* On any lane: releases the completions that are due. The core calls for this while it awaits a
     * transfer or a flush. Sends and atomics must complete without it. */
    PROGRESS_COMPLETIONS,
    /* The rest is for the control lane. A waiting thread receives in the progress thread's place,
     * which saves a thread switch. */
    PROGRESS_RECEIVE,
    /* Sets the notifications of all requests that their senders have seen complete. */
    PROGRESS_NOTIFICATIONS,
    /* The thread stops calling for those two, and leaves them to the progress thread. */
    PROGRESS_HAND_BACK,
};

enum peer_action {
    PEER_ACTION_WATCH,   /* connect in the background, so that the peer's end is noticed */
    PEER_ACTION_ABANDON, /* it is dead: deliver what has come, then lose it and drop its requests */
    PEER_ACTION_DISCONNECT, /* give up what is costly to keep for it, losing no request */
    /* On the progress thread: have it call `obey_kill`, by a way that neither queues behind other
     * traffic nor takes its locks, which an interrupted thread may hold. */
    PEER_ACTION_KILL,
    PEER_ACTION_RESUME, /* continue it if it is stopped; after a failure the core asks the launcher
                         */
    /* True only if it has died, or is through with gaspi_proc_term. It needs no progress thread,
       and takes no lock. */
    PEER_ACTION_CONFIRM_END,
    /* With CAN_DO_ATOMICS, for a neighbour: connect in the background. True once that is done. */
    PEER_ACTION_CONNECT,
};

/* The steps of a shutdown. The progress thread repeats each until it is true. */
enum leave_step {
    LEAVE_DELIVER, /* completed requests reach their targets' hosts, so closing cannot lose them */
    LEAVE_GOODBYE, /* say goodbye to the connected peers, behind everything sent so far */
    /* The same, but wait only for silent hosts, until `silence_limit` has run out, and for messages
     * that this rank itself has held back. */
    LEAVE_OVERDUE,
    /* A NIC, which does not look at `is_closed`, ends all its accesses to regions. This step may
     * also come from a signal handler, and during `close`. */
    LEAVE_SHUT_OUT,
};

/* The one channel on which a transport reports trouble with a peer. */
enum peer_report {
    /* A *loss*: nothing more will come from the peer. It is an upcall, once, after the peer's last
     * message. SEVERED and DEAD mark the peer corrupt. */
    REPORT_LEFT,    /* it said goodbye, or the launcher has seen it exit in good order */
    REPORT_REFUSED, /* it did not listen any more at the first contact; it has left or died */
    REPORT_SEVERED, /* the two cannot talk any more, though it may live; each marks the other */
    REPORT_DEAD,    /* it has ended without a goodbye or stayed silent; other ranks will probe it */

    /* Marks the peer corrupt, so that gaspi_wait fails. Report it before completing a read that got
     * no data, or a write that may not have reached a peer that has not LEFT. Any thread, any lock
     * held. */
    REPORT_LOST_REQUEST,

    /* On the progress thread, just before a loss. The core judges whether the whole host is gone.
     */
    REPORT_SILENT_HOST, /* on a working connection, not even its kernel answers any more */
    REPORT_NO_ANSWER,   /* its host does not answer an attempt to connect */
};

/* Where a peer listens, as that transport published it. */
struct contact {
    struct secret secret; /* known to the job alone; whoever connects must prove to know it */
    size_t size;
    unsigned char address[ADDRESS_MAX];
};

/* What the core offers a transport. It stays valid until `close` returns. */
struct transport_host {
    unsigned index; /* of this transport, below TRANSPORT_MAX */
    gaspi_rank_t rank, rank_count;
    gaspi_rank_t local_rank, local_count;
    bool launcher_reports_deaths;
    int launcher_pid; /* whose descendants this host's ranks are, or 0 */
    const gaspi_config_t *config;
    struct secret secret;       /* this rank's */
    bool required;              /* the user asked for this transport: say why it cannot be had */
    struct futex_event *wakeup; /* that of the control lane */
    /* Nanoseconds of a host's silence after which its ranks are given up. This is a little longer
     * than any outage or shortage that must be ridden out. */
    uint64_t silence_limit;

    /* False if the peer has published no address for this transport. */
    bool (*find_contact)(unsigned index, gaspi_rank_t rank, struct contact *contact);
    /* NULL if deleted. A region found stays valid until `deregister_region` is called for it, which
     * comes after this has stopped finding it: look it up under a lock that that takes. */
    struct region *(*find_region)(gaspi_segment_id_t id, uint32_t generation);
    /* The peer's first mark prints the cause, which ends with a remedy. NULL stands for the usual
     * cause of the peer's loss. */
    void (*report)(gaspi_rank_t rank, enum peer_report report, const char *cause);
    /* Call it wherever a lane's `wakeup` is signalled. Any thread, any lock held. */
    void (*note_progress)(void);
    /* Whether the launcher has seen the peer exit in good order. Not every launcher tells. */
    bool (*has_exited)(gaspi_rank_t rank);
    /* Whether another rank has lost the peer, which has not answered this rank's probe since. */
    bool (*is_suspected)(gaspi_rank_t rank);
    /* Whether it is the next living rank. All others count on this rank to notice its death. */
    bool (*is_successor)(gaspi_rank_t rank);

    /* Upcalls. They come only from the progress thread, PROGRESS_RECEIVE or PROGRESS_HAND_BACK, one
     * at a time for a peer. They may post to the control lane and call `act`: hold no lock that
     * those take. */

    /* The message has any alignment. The core closes the file, which is -1 if none came. */
    void (*deliver)(gaspi_rank_t sender, const void *message, size_t size, int file);
    void (*obey_kill)(void); /* does not return */
};

/* A transport defines a constant one, and the core works on a copy. Operations that name a default
 * may be NULL. Any thread may call them, unless they say otherwise. */
struct transport {
    /* Fast paths for the most frequent requests. By default they call `post`. */
    gaspi_return_t (*write)(struct lane *lane, const struct region *local, size_t local_offset,
                            struct remote_segment *remote, size_t remote_offset, size_t size);
    gaspi_return_t (*read)(struct lane *lane, const struct region *local, size_t local_offset,
                           struct remote_segment *remote, size_t remote_offset, size_t size);
    gaspi_return_t (*notify)(struct lane *lane, struct remote_segment *remote,
                             gaspi_notification_id_t id, gaspi_notification_t value);
    gaspi_return_t (*write_notify)(struct lane *lane, const struct region *local,
                                   size_t local_offset, struct remote_segment *remote,
                                   size_t remote_offset, size_t size, gaspi_notification_id_t id,
                                   gaspi_notification_t value);

    /* Posts all of the request or, with an error code, none of it. A request to a lost peer
     * succeeds and is dropped. It may report a lost request, but makes no upcall. */
    gaspi_return_t (*post)(struct lane *lane, const struct request *request);
    /* True if PROGRESS_RECEIVE or PROGRESS_HAND_BACK has moved something. The thread may be
     * cancellable in those two. */
    bool (*progress)(struct lane *lane, enum progress_kind kind);
    /* Called before a queue's first post here. The lane lasts until `close`. NULL without memory.
     */
    struct lane *(*open_lane)(const struct lane *initial);

    /* Prepares a new region for remote access, and may add to its descriptor's flags. By default
     * it does nothing. */
    gaspi_return_t (*register_region)(struct transport *transport, struct region *region);
    /* A step of a pending operation. Once this rank's requests no longer touch the deleted region,
     * it ends remote access, and is true when no peer can touch the memory any more. Requests that
     * do not use the region must not hold it up. Late traffic must harm nobody. For a
     * window it waits for nothing, and unfinished writes carry any bytes. */
    bool (*deregister_region)(struct transport *transport, struct region *region);
    /* Allocates a remote segment, by default an unmapped one. The core fills in all but `data`,
     * `notifications` and `lacks_file`. NULL without memory. */
    struct remote_segment *(*attach)(struct transport *transport, gaspi_rank_t rank,
                                     const struct descriptor *descriptor);
    /* No thread posts to it any more, but earlier requests may be unfinished. By default `free`. */
    void (*detach)(struct remote_segment *remote);

    /* False leaves a peer with that address to the next transport. Both ends must come to the same
     * result. By default it is true. */
    bool (*reaches)(gaspi_rank_t rank, const struct contact *contact);
    /* False if it cannot be done. */
    bool (*act)(struct transport *transport, gaspi_rank_t rank, enum peer_action action);

    /* Starts listening, and fills in the address to publish. Descriptors and timers may be given to
     * the progress thread, which starts once every rank has published. Leaves nothing on failure.
     */
    gaspi_return_t (*open)(struct transport *transport, void *address, size_t *address_size);
    /* Optional, for gaspi_info in place of `open`: lists the ports or addresses of this host. The
     * result is ERR_DEVICE if none can be used, and ERR_ENV if a setting is at fault. */
    gaspi_return_t (*describe)(struct transport *transport, FILE *report);
    bool (*leave)(struct transport *transport, enum leave_step step);
    /* Frees everything but remote segments, which were detached before. Releases the completions of
     * unfinished writes and reads, and may forget others. No other thread is in the transport. */
    void (*close)(struct transport *transport);

    /* Optional, for a network that cannot tell what has become of a peer. tcp is then opened as its
     * *companion*, in which no caller polls, and which says goodbye after this transport. These two
     * get the companion's losses and messages for the peers that are routed here, as upcalls. */
    void (*take_loss)(gaspi_rank_t rank, enum peer_report loss, const char *cause);
    void (*take_message)(gaspi_rank_t sender, const void *message, size_t size);
    /* Optional. False keeps the transport closed unless GASPI_TRANSPORT names it. */
    bool (*is_wanted)(const gaspi_config_t *configuration);

    const char *name;
    bool is_local; /* it reaches the ranks of the own host only */
    /* Its NIC writes to a region's pages behind the kernel's back. `open` may set this. */
    bool pins_memory;
    unsigned capabilities;
    /* From this size on, each block of a shape is a transfer. Smaller ones are packed in commands.
     */
    size_t least_transfer;

    /* Set in the copy. */
    const struct transport_host *host;
    struct lane control;         /* for messages and atomics */
    void *instance;              /* for the transport's use */
    struct transport *companion; /* see `take_loss`; set after `open` */
};

/* Makes the copy, with the defaults filled in. */
void transport_instantiate(struct transport *copy, const struct transport *original,
                           const struct transport_host *host);

/* Fills in what `attach` leaves to the core. */
void remote_segment_fill(struct remote_segment *remote, struct transport *transport,
                         gaspi_rank_t rank, const struct descriptor *descriptor);

static inline gaspi_return_t transport_post_control(struct transport *transport,
                                                    const struct request *request)
{
    return transport->post(&transport->control, request);
}

/* The default fast paths. */
gaspi_return_t transport_post_write(struct lane *lane, const struct region *local,
                                    size_t local_offset, struct remote_segment *remote,
                                    size_t remote_offset, size_t size);
gaspi_return_t transport_post_read(struct lane *lane, const struct region *local,
                                   size_t local_offset, struct remote_segment *remote,
                                   size_t remote_offset, size_t size);
gaspi_return_t transport_post_notify(struct lane *lane, struct remote_segment *remote,
                                     gaspi_notification_id_t id, gaspi_notification_t value);
gaspi_return_t transport_post_write_notify(struct lane *lane, const struct region *local,
                                           size_t local_offset, struct remote_segment *remote,
                                           size_t remote_offset, size_t size,
                                           gaspi_notification_id_t id, gaspi_notification_t value);

#endif
