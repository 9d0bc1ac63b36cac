/* Remote keys, for transports whose NIC accesses registered memory. A key is requested on first
 * use, and kept until the owner recalls it. It is returned when all that was posted with it has
 * completed. The owner deregisters a segment only when every holder has returned the key or is
 * lost, so no stale key ever reaches a NIC. */
#ifndef FARSIDE_KEYS_H
#define FARSIDE_KEYS_H

#include <stdlib.h>

#include "transports/common/peer_table.h"

/* A place in another rank's registered memory. */
struct target {
    uint64_t address, rkey;
};

struct segment_name {
    uint32_t generation, id;
};

enum key_state {
    KEY_REQUESTED,
    KEY_HELD,
    KEY_VOID, /* the segment is gone, and requests to it are dropped */
};

struct key {
    /* The largest transfer for the fast paths: without a notification, with one behind it, and with
     * one in its immediate data. 0 unless held. */
    _Atomic size_t fast_max, fast_notify_max, fast_immediate_max;
    _Atomic enum key_state state;      /* changes under the exchange's lock */
    uint32_t alias;                    /* a short name that the owner gave the segment, or 0 */
    struct target data, notifications; /* set before KEY_HELD, as is `alias` */
    _Atomic size_t references;         /* by remote segments, backlogs and the peer's lists */
    struct segment_name segment;
    struct key *next;
    struct nic_atomic *atomics; /* those that wait for the grant, under the lock */
};

struct keyed_remote {
    struct remote_segment remote;
    struct key *key;
};

enum key_message_kind { KEY_REQUEST, KEY_GRANT, KEY_REFUSAL, KEY_RECALL, KEY_RETURN };

struct key_message {
    uint32_t kind, alias;
    struct segment_name segment;
    struct target data, notifications; /* only in a grant */
};

/* The transport sets all but `offers`, and may leave out `post_atomic` and `set_fast_limits`. */
struct key_exchange {
    struct peer_table *peers;
    pthread_mutex_t *lock;

    /* Called under the lock. The first two return false without memory. */

    /* Reliable and in order; KEY_RETURN must not pass an atomic either. Unless it `may_fail`, it
     * waits for memory, and gives the peer up if none comes. */
    bool (*send)(struct peer_entry *peer, const struct key_message *message, bool may_fail);
    bool (*post_atomic)(struct peer_entry *peer, struct nic_atomic *atomic, struct target data);
    void (*set_fast_limits)(const struct peer_entry *peer, struct key *key);

    /* Called without it. */

    void (*resume)(struct peer_entry *peer); /* a key that requests may wait for is held or void */
    /* Marks all that has been posted to the peer, by whichever thread saw a key as held. Once that
     * has completed, the transport calls `keys_return_recalled`. */
    void (*fence)(struct peer_entry *peer);
    bool (*has_passed_fence)(struct peer_entry *peer);

    struct key_offer *offers;
};

static inline struct key *key_of(const struct remote_segment *remote)
{
    return CONTAINER_OF(remote, struct keyed_remote, remote)->key;
}

static inline enum key_state key_state(const struct key *key)
{
    /* Pairs with the store in handle_answer, which follows those of the targets. */
    return atomic_load_explicit(&key->state, memory_order_acquire);
}

static inline struct key *key_retain(struct key *key)
{
    key->references++;
    return key;
}

static inline void key_release(struct key *key)
{
    if (--key->references == 0)
        free(key);
}

/* The transport's `attach`, `detach` and OPCODE_ATOMIC. */
struct remote_segment *keys_attach(struct key_exchange *exchange, gaspi_rank_t rank,
                                   const struct descriptor *descriptor);
void keys_detach(struct remote_segment *remote);
gaspi_return_t keys_atomic(struct key_exchange *exchange, const struct request *request);

/* Lets peers request the key to a region that has been registered. False without memory. */
bool keys_offer(struct key_exchange *exchange, struct region *region, struct target data,
                struct target notifications, uint32_t alias);
/* A step of `deregister_region`: recalls the key, and is true once nobody holds it any more. */
bool keys_recall(struct key_exchange *exchange, const struct region *region);

/* These three make upcalls, and so are called one at a time for a peer. */
void keys_handle_message(struct key_exchange *exchange, struct peer_entry *peer, const void *body,
                         size_t size);
void keys_return_recalled(struct key_exchange *exchange, struct peer_entry *peer);
/* The peer is lost: voids our keys to its segments, and stops counting it as a holder of ours. */
void keys_forget(struct key_exchange *exchange, struct peer_entry *peer);

/* For `close`: frees a peer's keys. */
void keys_free(struct peer_entry *peer);
/* For `close`: ends one offer, and returns its region. NULL if none is left. */
struct region *keys_take_offer(struct key_exchange *exchange);

#endif
