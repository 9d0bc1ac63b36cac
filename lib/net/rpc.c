#include "lib/net/rpc.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/state/runtime.h"
#include "lib/util/spinlock.h"

struct rpc {
    struct rpc *next;
    uint64_t id;
    enum message_type type, withdrawal;
    gaspi_rank_t rank;
    bool is_awaited, is_withdrawn;
    pthread_t caller;
    unsigned char key[RPC_KEY_MAX];
    _Atomic bool has_reply;
    gaspi_return_t status;
    uint64_t value;
};

static struct spinlock lock;
static struct rpc **rpcs; /* a list for each rank */
static size_t open_counts[MESSAGE_TYPE_COUNT];
static _Atomic uint64_t last_serial;

/* An RPC's id is a serial number, followed by the rank. */
enum { RANK_BITS = 16 };

/* With the lock, as are the next two. NULL if there is none. */
static struct rpc *find(uint64_t id)
{
    gaspi_rank_t rank = (gaspi_rank_t)id;
    struct rpc *rpc = rank < runtime.job.rank_count ? rpcs[rank] : NULL;
    while (rpc && rpc->id != id)
        rpc = rpc->next;
    return rpc;
}

static void forget(struct rpc *rpc)
{
    struct rpc **link = &rpcs[rpc->rank];
    while (*link != rpc)
        link = &(*link)->next;
    *link = rpc->next;
    open_counts[rpc->type]--;
    free(rpc);
}

static struct rpc *find_timed_out(const struct rpc_request *request)
{
    struct rpc *found = NULL;
    for (struct rpc *rpc = rpcs[request->rank]; rpc; rpc = rpc->next) {
        if (rpc->is_awaited || rpc->type != request->type)
            continue;
        bool is_own = pthread_equal(rpc->caller, pthread_self());
        bool is_alike =
            !request->key_size || memcmp(rpc->key, request->key, request->key_size) == 0;
        if (is_own && (is_alike || request->any_key_continues))
            return rpc;
        if (is_alike)
            found = rpc;
    }
    return found;
}

static struct rpc *claim(const struct rpc_request *request, bool *is_new)
{
    spinlock_lock(&lock, SIZE_MAX);
    struct rpc *rpc = request->is_new ? NULL : find_timed_out(request);
    *is_new = !rpc;
    if (!rpc && (rpc = malloc(sizeof *rpc))) {
        *rpc = (struct rpc){.next = rpcs[request->rank],
                            .id = ++last_serial << RANK_BITS | request->rank,
                            .type = request->type,
                            .withdrawal = request->withdrawal,
                            .rank = request->rank};
        if (request->key_size)
            memcpy(rpc->key, request->key, request->key_size);
        rpcs[request->rank] = rpc;
        open_counts[rpc->type]++;
    }
    if (rpc) {
        rpc->is_awaited = true;
        rpc->caller = pthread_self();
    }
    spinlock_unlock(&lock);
    return rpc;
}

static void release(struct rpc *rpc, bool stays_open)
{
    spinlock_lock(&lock, SIZE_MAX);
    rpc->is_awaited = false;
    if (!stays_open)
        forget(rpc);
    spinlock_unlock(&lock);
}

static void send_withdrawal(const struct rpc *rpc)
{
    message_send_retrying(
        rpc->rank, (struct message_head){.type = rpc->withdrawal, .subject = rpc->id}, NULL, 0);
}

/* A cancelled RPC must not stay open, or another thread's request would continue it. */
static void cancel(void *held)
{
    send_withdrawal(held);
    release(held, false);
}

static gaspi_return_t issue(const struct rpc_request *request, uint64_t rpc)
{
    if (request->issue)
        return request->issue(request, rpc);
    struct message_head head = {.type = request->type, .subject = rpc};
    return message_send(request->rank, head, request->body, request->body_size);
}

static gaspi_return_t await_reply(struct rpc *rpc, struct waiter *waiter, uint64_t *value,
                                  bool is_cancellable)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS) {
        /* Read before `has_reply`, since a peer falls silent only after its last reply. */
        bool is_silent = peer_is(rpc->rank, PEER_SILENT);
        if (rpc->has_reply) {
            if (value && rpc->status == GASPI_SUCCESS)
                *value = rpc->value;
            return rpc->status;
        }
        if (is_cancellable && waiter_should_check(waiter))
            runtime_test_cancel(cancel, rpc);
        status = is_silent ? GASPI_ERROR : waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_MESSAGE);
    }
    return status;
}

static gaspi_return_t await_or_withdraw(struct rpc *rpc, struct waiter *waiter, uint64_t *value,
                                        gaspi_timeout_t delay)
{
    struct waiter brief = waiter_start(delay);
    gaspi_return_t status = await_reply(rpc, &brief, value, false);
    if (status == GASPI_TIMEOUT || status == GASPI_ERR_NOINIT)
        send_withdrawal(rpc);
    return status == GASPI_TIMEOUT ? await_reply(rpc, waiter, value, false) : status;
}

gaspi_return_t rpc_call(const struct rpc_request *request, struct waiter *waiter, uint64_t *value)
{
    bool is_new;
    struct rpc *rpc = claim(request, &is_new);
    if (!rpc)
        return out_of_memory("a message");
    gaspi_return_t status = !is_new && request->withdraw_after ? GASPI_TIMEOUT : GASPI_SUCCESS;
    if (is_new) {
        waiter->timeout = larger(waiter->timeout, request->least_timeout);
        status = peer_is(request->rank, PEER_CORRUPT) ? GASPI_ERROR : issue(request, rpc->id);
        if (status == GASPI_ERR_MEMALLOC)
            out_of_memory("a message");
    }
    if (status == GASPI_SUCCESS)
        status = request->withdraw_after
                     ? await_or_withdraw(rpc, waiter, value, request->withdraw_after)
                     : await_reply(rpc, waiter, value, request->is_cancellable);
    release(rpc, status == GASPI_TIMEOUT);
    return status;
}

void rpc_reply(gaspi_rank_t caller, uint64_t rpc, gaspi_return_t status, uint64_t value)
{
    struct message_head head = {.type = MESSAGE_REPLY, .detail = status, .subject = rpc};
    message_send_retrying(caller, head, &value, sizeof value);
}

static void rpc_on_reply(const struct message *message)
{
    spinlock_lock(&lock, SIZE_MAX);
    struct rpc *rpc = find(message->head.subject);
    if (rpc && !rpc->has_reply && message_read(message, &rpc->value, sizeof rpc->value)) {
        rpc->status = message->head.detail;
        rpc->has_reply = true;
    }
    spinlock_unlock(&lock);
    futex_event_signal(&runtime.wakeup);
}

uint64_t rpc_newest(void)
{
    return (last_serial + 1) << RANK_BITS;
}

uint64_t rpc_find_open(enum message_type type, gaspi_rank_t rank, uint64_t newest)
{
    spinlock_lock(&lock, SIZE_MAX);
    const struct rpc *rpc = rpcs[rank];
    while (rpc && (rpc->type != type || rpc->is_awaited || rpc->id >= newest))
        rpc = rpc->next;
    uint64_t id = rpc ? rpc->id : 0;
    spinlock_unlock(&lock);
    return id;
}

/* Another thread may continue the RPC, and free it, whenever the lock is open. */
static gaspi_return_t try_to_withdraw(uint64_t id, enum message_type withdrawal)
{
    gaspi_rank_t rank = (gaspi_rank_t)id;
    bool is_silent = peer_is(rank, PEER_SILENT | PEER_CORRUPT);
    spinlock_lock(&lock, SIZE_MAX);
    struct rpc *rpc = find(id);
    bool is_over = !rpc || rpc->has_reply || is_silent;
    bool must_send = !is_over && !rpc->is_withdrawn;
    if (must_send)
        rpc->is_withdrawn = true;
    if (is_over && rpc && !rpc->is_awaited)
        forget(rpc);
    spinlock_unlock(&lock);
    struct message_head head = {.type = withdrawal, .subject = id};
    if (!must_send || message_send(rank, head, NULL, 0) == GASPI_SUCCESS)
        return is_over ? GASPI_SUCCESS : GASPI_TIMEOUT;
    spinlock_lock(&lock, SIZE_MAX);
    if ((rpc = find(id)))
        rpc->is_withdrawn = false;
    spinlock_unlock(&lock);
    return out_of_memory("a message");
}

gaspi_return_t rpc_withdraw(uint64_t id, enum message_type withdrawal, struct waiter *waiter)
{
    gaspi_return_t status = try_to_withdraw(id, withdrawal);
    /* A second try before the first pause, since this rank answers itself at once. */
    while (status == GASPI_TIMEOUT && (status = try_to_withdraw(id, withdrawal)) == GASPI_TIMEOUT) {
        gaspi_return_t pause = waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_MESSAGE);
        if (pause != GASPI_SUCCESS)
            return pause;
    }
    return status;
}

void rpcs_forget(enum message_type type, const void *key, size_t key_size)
{
    spinlock_lock(&lock, SIZE_MAX);
    for (gaspi_rank_t rank = 0; open_counts[type] && rank < runtime.job.rank_count; rank++) {
        for (struct rpc *rpc = rpcs[rank], *next; rpc; rpc = next) {
            next = rpc->next;
            if (!rpc->is_awaited && rpc->type == type && memcmp(rpc->key, key, key_size) == 0)
                forget(rpc);
        }
    }
    spinlock_unlock(&lock);
}

/* Forgets the RPCs that have timed out, and that the ended rank will never answer. */
static void forget_unanswered(unsigned rank)
{
    spinlock_lock(&lock, SIZE_MAX);
    for (struct rpc *rpc = rpcs[rank], *next; rpc; rpc = next) {
        next = rpc->next;
        if (!rpc->is_awaited && !rpc->has_reply && peer_is(rpc->rank, PEER_SILENT))
            forget(rpc);
    }
    spinlock_unlock(&lock);
}

bool rpcs_open(void)
{
    static struct observer observer = {.notify = forget_unanswered};
    observers_add(&peers.on_release, &observer);
    message_register(MESSAGE_REPLY, rpc_on_reply);
    rpcs = calloc(runtime.job.rank_count, sizeof(struct rpc *));
    return rpcs != NULL;
}

void rpcs_close(void)
{
    for (gaspi_rank_t rank = 0; rpcs && rank < runtime.job.rank_count; rank++)
        for (struct rpc *rpc; (rpc = rpcs[rank]); free(rpc))
            rpcs[rank] = rpc->next;
    memset(open_counts, 0, sizeof open_counts);
    free(rpcs);
    rpcs = NULL;
}
