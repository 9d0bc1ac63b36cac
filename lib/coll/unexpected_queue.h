/* A team's unexpected queue keeps what arrives for its collectives until they take it. That may be
 * before the team has been formed here. What comes for a deleted team is dropped.
 *
 * Group ids are local, so a team is named by its members and by how many such teams came before. */
#ifndef FARSIDE_UNEXPECTED_QUEUE_H
#define FARSIDE_UNEXPECTED_QUEUE_H

#include "common/list.h"
#include "common/shared_memory.h"
#include "lib/coll/channel.h"
#include "lib/coll/signature.h"
#include "lib/net/message.h"
#include "lib/util/futex_event.h"

enum { COLL_MESSAGE_MAX = 64 << 10, HISTORY_LENGTH = 2 * BARRIER_INTERVAL };

struct team_name {
    uint64_t members; /* their hash */
    uint64_t generation;
};

/* Stands between a message's head, which has the team's name, and its bytes. */
struct envelope {
    struct validity validity;
    uint64_t serial;
    uint32_t tag;
    uint32_t written; /* the bytes that the sender has written in place of sending them */
};

struct coll_message {
    struct list_node node;
    size_t size;
    gaspi_rank_t sender;
    struct envelope envelope;
    _Alignas(max_align_t) char bytes[];
};

enum revocation_cause { CAUSE_LOSS, CAUSE_DISAGREEMENT, CAUSE_GIVEN_UP, CAUSE_SHRINK };

/* Says that a member may never do its part of a channel's collectives, from a serial on. */
struct revocation {
    uint64_t serial; /* 0 if there is none */
    uint32_t cause;
    uint32_t lost;               /* a rank, with CAUSE_LOSS */
    struct signature one, other; /* with CAUSE_DISAGREEMENT */
};

/* What a member has answered to an inquiry about a collective. */
struct inquiry_answer {
    uint64_t inquiry;           /* its number */
    struct signature signature; /* if it has begun that collective on a mixed channel */
    uint32_t channel;
    bool has_begun, is_deleted;
    uint32_t attended_channel; /* another one, in whose collective a thread waits; or any */
    uint64_t attended_serial;  /* of that collective, or 0 */
    bool is_writing;           /* a collective's write may still be on its way from it */
};

struct spaced_event {
    _Alignas(CACHE_LINE) struct futex_event event;
};

/* What other members can learn of a channel, and what they have told about it. */
struct channel_news {
    _Atomic uint64_t begun, ended; /* serials */
    _Atomic uint64_t revoked;      /* the lower serial of the next two, or 0 */
    struct revocation failure, shrink;
    struct inquiry_answer answer; /* the latest */
    struct spaced_event *wakeups; /* in the node-shared area */
    unsigned wakeup_count;
    _Atomic bool is_unattended; /* the program has left an open collective to the library */
};

struct unexpected_queue {
    struct team_name name;
    _Atomic unsigned arrivals;   /* counts messages, so that a waiter searches only after one */
    const gaspi_rank_t *members; /* NULL until the team is formed */
    unsigned size, position;
    _Atomic bool has_area_answer;
    int area_file; /* once the leader has answered; -1 if it has no file any more */
    struct list by_tag[COLL_TAGS];
    struct channel_news channels[ENGINE_CHANNELS];
    /* By serial, in rotation. No member is so far behind that it asks for an overwritten one. */
    struct signature history[MIXED_CHANNELS][HISTORY_LENGTH];
};

/* The queue of the next team with that hash of members. NULL without memory. */
struct unexpected_queue *unexpected_open(uint64_t hash, const gaspi_rank_t *members, unsigned size,
                                         unsigned position);
void unexpected_close(struct unexpected_queue *unexpected);
void unexpected_close_all(void);

/* One lock guards what is not atomic in all queues. */
void unexpected_lock(void);
void unexpected_unlock(void);
/* The queue that a message is for, with the lock held. NULL, and no lock, if it has been deleted.
 */
struct unexpected_queue *unexpected_lock_for(const struct message *message);

/* For a message whose team has been deleted: what is still known of that collective. */
void unexpected_recall(const struct message *message, uint64_t serial,
                       struct inquiry_answer *answer);

/* With the lock: wakes whoever waits for the team's collectives, wherever it sleeps. */
void unexpected_wake(const struct unexpected_queue *unexpected);
void unexpected_wake_all(void);

/* These address the same team at another member. */
struct message_head unexpected_head(const struct unexpected_queue *unexpected,
                                    enum message_type type);
gaspi_return_t coll_message_send(const struct unexpected_queue *unexpected, gaspi_rank_t rank,
                                 const struct envelope *envelope, const void *bytes, size_t size);
void coll_request_area_file(const struct unexpected_queue *unexpected, gaspi_rank_t leader,
                            const struct shared_handle *handle);

/* The sender's oldest message with the tag and the serial, which the caller frees, or NULL. Those
 * of earlier collectives, which a disagreement has left behind, are dropped. */
struct coll_message *unexpected_take(struct unexpected_queue *unexpected, unsigned tag,
                                     uint64_t serial, gaspi_rank_t sender);

/* Registers the message handlers. */
void unexpected_register_handlers(void);

#endif
