/* Remote procedure calls. An RPC that times out stays open, and the same request then continues it,
 * so that it takes effect once. */
#ifndef FARSIDE_RPC_H
#define FARSIDE_RPC_H

#include "lib/net/message.h"
#include "lib/progress/waiter.h"

enum { RPC_KEY_MAX = 48 };

struct rpc_request {
    enum message_type type;
    gaspi_rank_t rank;
    const void *key; /* tells a repeated request from a new one */
    size_t key_size;
    bool any_key_continues; /* the thread's open RPC, even with another key */
    bool is_new;            /* it continues none */
    const void *body;
    size_t body_size;
    /* Sends a new RPC. NULL sends the body to the rank as a message. */
    gaspi_return_t (*issue)(const struct rpc_request *request, uint64_t rpc);
    gaspi_timeout_t least_timeout; /* for a new RPC, whatever the timeout */
    /* If the caller holds nothing else, pthread_cancel may end its wait. The peer then gets this
     * message, as in rpc_withdraw. */
    bool is_cancellable;
    enum message_type withdrawal;
    /* Optional, for a call that blocks: after this long the peer gets that message too, and the
     * call waits for the reply, which pthread_cancel cannot end. Such a call gives TIMEOUT at once
     * where it would continue an RPC. */
    gaspi_timeout_t withdraw_after;
};

/* Waits for the reply. Returns the peer's status, or ERROR if the peer has gone without replying.
 * `value` may be NULL. */
gaspi_return_t rpc_call(const struct rpc_request *request, struct waiter *waiter, uint64_t *value);
/* Callable in a message handler. */
void rpc_reply(gaspi_rank_t caller, uint64_t rpc, gaspi_return_t status, uint64_t value);

/* The id of an RPC to that rank which has timed out, or 0. Only ids below `newest` count. */
uint64_t rpc_find_open(enum message_type type, gaspi_rank_t rank, uint64_t newest);
/* Above the ids of all RPCs so far. */
uint64_t rpc_newest(void);
/* Sends the peer the message `withdrawal`, once, which makes it reply to the RPC at once. Waits for
 * that reply and forgets the RPC, unless another thread continues it meanwhile. */
gaspi_return_t rpc_withdraw(uint64_t rpc, enum message_type withdrawal, struct waiter *waiter);

/* Forgets the RPCs with that key that have timed out. */
void rpcs_forget(enum message_type type, const void *key, size_t key_size);

/* False without memory. */
bool rpcs_open(void);
void rpcs_close(void);

#endif
