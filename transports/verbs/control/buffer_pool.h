/* Registered buffers for the control queue pairs. Every work request there holds one buffer until
 * its completion is polled, so a completion queue as large as the pool cannot overflow.
 * All is called under `lock`. */
#ifndef FARSIDE_VERBS_BUFFER_POOL_H
#define FARSIDE_VERBS_BUFFER_POOL_H

#include "transports/verbs/control/verbs_peer.h"

enum { FRAGMENT_MAX = 4096 + 64 }; /* a page of payload and the core's message head */

struct fragment_header {
    uint32_t message_size;
    gaspi_rank_t sender;
    uint8_t kind;
    uint8_t credits; /* that it returns */
};

enum buffer_use {
    BUFFER_RECEIVE,
    BUFFER_FRAGMENT,
    BUFFER_LAST_FRAGMENT,
    BUFFER_ATOMIC,
    BUFFER_PROBE
};

struct control_buffer {
    struct control_buffer *next_free;
    struct verbs_peer *peer; /* NULL while free or in the shared receive queue */
    struct nic_atomic *atomic;
    struct completion *completion; /* with BUFFER_LAST_FRAGMENT; may be NULL */
    enum buffer_use use;
    bool is_taken;
    uint32_t lkey;
    uint64_t old_value; /* of the atomic */
    struct fragment_header header;
    char payload[FRAGMENT_MAX];
};

/* What `sends_max` leaves of the limit is kept for receives. */
void buffer_pool_open(size_t limit, size_t sends_max);
void buffer_pool_close(void);

/* NULL if the pool is at its limit or cannot grow. */
struct control_buffer *buffer_pool_take(struct verbs_peer *peer, enum buffer_use use);
/* At each tick: frees what has not been needed lately, and lets the pool grow again. */
void buffer_pool_tick(void);
void buffer_pool_return(struct control_buffer *buffer);
/* Any buffer that the peer holds, or NULL. */
struct control_buffer *buffer_pool_held_by(const struct verbs_peer *peer);

#endif
