/* gaspix_lock and gaspix_unlock. A rank that has the lock's word mapped changes it by itself while
 * nobody waits. All else is asked of the owner. */
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/lock/claim_table.h"
#include "lib/net/peer.h"
#include "lib/net/rpc.h"
#include "lib/rma/queue.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* A neighbour is likely to let go within these few microseconds, which saves asking the owner. */
enum { SPINS = 200 };

enum { KEY_SIZE = offsetof(struct lock_claim, rank) };

struct claim_call {
    struct rpc_request request;
    struct lock_claim *claim;
};

static gaspi_return_t issue(const struct rpc_request *request, uint64_t rpc)
{
    struct lock_claim *claim = CONTAINER_OF(request, struct claim_call, request)->claim;
    claim->rpc = rpc;
    return message_send(request->rank, (struct message_head){.type = MESSAGE_LOCK, .subject = rpc},
                        &claim->call, sizeof claim->call);
}

/* Makes the claim's call, or continues it. */
static gaspi_return_t ask_owner(struct lock_claim *claim, struct waiter *waiter)
{
    struct claim_call call = {{.type = MESSAGE_LOCK,
                               .rank = claim->rank,
                               .key = claim,
                               .key_size = KEY_SIZE,
                               .issue = issue},
                              claim};
    gaspi_return_t status = rpc_call(&call.request, waiter, NULL);
    if (status == GASPI_ERROR && peer_is(claim->rank, PEER_SILENT))
        peer_fail(claim->rank, NULL);
    return status;
}

static void forget(struct lock_claim *claim)
{
    if (claim->state != CLAIM_HELD)
        rpcs_forget(MESSAGE_LOCK, claim, KEY_SIZE);
    claim_remove(claim);
}

/* A lock's place. `word` is NULL unless it is mapped, and valid until the end of the RCU section.
 */
struct located_lock {
    _Atomic uint64_t *word;
    uint32_t generation;
    unsigned transport_index;
    struct lock_claim *claim; /* the thread's, or NULL */
    bool has_lost_claim;      /* with a segment that has been deleted */
};

/* NULL unless this rank may change it by itself. */
static _Atomic uint64_t *mapped_word(const struct remote_segment *remote, size_t offset)
{
    return remote->data && !remote->notifications->is_deleted &&
                   !peer_is(remote->rank, PEER_CORRUPT)
               ? (void *)(remote->data + offset)
               : NULL;
}

static ALWAYS_INLINE gaspi_return_t locate(gaspi_segment_id_t segment, size_t offset,
                                           gaspi_rank_t rank, struct located_lock *lock)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct remote_segment *remote = remote_segment_find(segment, rank);
    gaspi_return_t status = remote ? GASPI_SUCCESS : remote_segment_get(segment, rank, &remote);
    struct lock_claim *claim = claim_find(segment, offset, rank);
    bool is_stale = claim && (status ? status == GASPI_ERR_INV_SEG
                                     : claim->call.generation != remote->descriptor.generation);
    if (UNLIKELY(is_stale))
        forget(claim);
    if (status != GASPI_SUCCESS)
        return status;
    if ((status = lock_check_place(&remote->descriptor, offset))) {
        remote_segment_explain_place(status, remote, offset, GASPIX_LOCK_SIZE);
        return status;
    }
    *lock = (struct located_lock){mapped_word(remote, offset), remote->descriptor.generation,
                                  remote->transport_index, is_stale ? NULL : claim, is_stale};
    return GASPI_SUCCESS;
}

static void free_markers(struct completion *completion)
{
    free(completion);
}

/* Posts a marker on each queue. `markers` then has a hold of its own. */
static gaspi_return_t begin_markers(struct lock_claim *claim)
{
    struct completion *markers = malloc(sizeof *markers);
    if (!markers)
        return out_of_memory("an unlock");
    *markers = (struct completion){.pending = 1, .level = COMPLETE_ORDERED, .done = free_markers};
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned id = 0; id <= PLAN_QUEUE && status == GASPI_SUCCESS; id++)
        status = queue_post_marker(&queues[id], claim->rank, markers);
    if (status != GASPI_SUCCESS) {
        completion_release(markers, status);
        return out_of_memory("an unlock");
    }
    claim->markers = markers;
    return GASPI_SUCCESS;
}

/* Where that leaves writes under way, the release follows them, and its reply shows that they are
 * visible. */
static gaspi_return_t complete_requests(struct lock_claim *claim, struct waiter *waiter)
{
    gaspi_return_t status = claim->markers ? GASPI_SUCCESS : begin_markers(claim);
    while (status == GASPI_SUCCESS && claim->markers->pending > 1) {
        for (unsigned id = 0; id <= PLAN_QUEUE; id++)
            queue_progress(&queues[id]);
        if (claim->markers->pending > 1)
            status = waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED);
    }
    if (status == GASPI_SUCCESS) {
        completion_release(claim->markers, GASPI_SUCCESS);
        claim->markers = NULL;
    }
    return status;
}

static bool release_word(const struct lock_claim *claim)
{
    rcu_read_lock();
    const struct remote_segment *remote =
        remote_segment_find((gaspi_segment_id_t)claim->call.segment, claim->rank);
    _Atomic uint64_t *word = remote && remote->descriptor.generation == claim->call.generation
                                 ? mapped_word(remote, claim->call.offset)
                                 : NULL;
    bool is_released = word && lock_word_release(word, runtime.job.rank);
    rcu_read_unlock();
    return is_released;
}

/* Ends the claim, whatever its state, unless the status is TIMEOUT or MEMALLOC. */
static gaspi_return_t give_up(struct lock_claim *claim, struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    if (claim->state == CLAIM_WAITING) {
        struct message_head head = {.type = MESSAGE_LOCK_WITHDRAWAL, .subject = claim->rpc};
        if (message_send(claim->rank, head, NULL, 0) != GASPI_SUCCESS)
            return out_of_memory("a message");
        claim->state = CLAIM_WITHDRAWING;
    }
    if (claim->state == CLAIM_WITHDRAWING) {
        if ((status = ask_owner(claim, waiter)) == GASPI_SUCCESS)
            claim->state = CLAIM_HELD;
        else if (status == LOCK_WITHDRAWN || status == GASPI_ERR_MEMALLOC)
            status = GASPI_SUCCESS;
    }
    if (claim->state == CLAIM_HELD &&
        (status = complete_requests(claim, waiter)) == GASPI_SUCCESS && !release_word(claim)) {
        claim->call.step = LOCK_RELEASE;
        claim->state = CLAIM_RELEASING;
        /* No RPC goes to a marked rank, but one that was cut off from a third may live on. */
        if (peer_is(claim->rank, PEER_CORRUPT))
            message_send_retrying(claim->rank, (struct message_head){.type = MESSAGE_LOCK},
                                  &claim->call, sizeof claim->call);
    }
    if (claim->state == CLAIM_RELEASING)
        status = ask_owner(claim, waiter);
    if (status != GASPI_TIMEOUT && status != GASPI_ERR_MEMALLOC)
        claim_remove(claim);
    return status;
}

static NOINLINE gaspi_return_t unlock_slow(struct lock_claim *claim, gaspi_timeout_t timeout)
{
    struct waiter waiter = {
        .timeout = timeout,
        .wait_reason = {.format = "gaspix_unlock", .kind = AWAITS_RELEASE, .claim = claim}};
    int cancel_state = cancel_disable();
    gaspi_return_t status = give_up(claim, &waiter);
    cancel_restore(cancel_state);
    return status;
}

static NOINLINE gaspi_return_t await_grant(struct lock_claim *claim, gaspi_timeout_t timeout)
{
    struct waiter waiter = {
        .timeout = timeout,
        .wait_reason = {.format = "gaspix_lock", .kind = AWAITS_GRANT, .claim = claim}};
    int cancel_state = cancel_disable();
    gaspi_return_t status = ask_owner(claim, &waiter);
    cancel_restore(cancel_state);
    if (status == GASPI_SUCCESS)
        claim->state = CLAIM_HELD;
    else if (status != GASPI_TIMEOUT)
        claim_remove(claim);
    return status;
}

static bool take_word(_Atomic uint64_t *word, gaspix_lock_mode_t mode, gaspi_timeout_t timeout)
{
    for (unsigned spins = 0; !lock_word_try(word, runtime.job.rank, mode); spins++) {
        if (spins == SPINS || timeout == GASPI_TEST || (*word & LOCK_QUEUED))
            return false;
        cpu_pause();
    }
    return true;
}

static gaspi_return_t refuse_claim(const char *state, gaspi_segment_id_t segment, size_t offset,
                                   gaspi_rank_t rank)
{
    return REFUSAL(GASPI_ERROR, "this thread %s the lock at offset %zu in segment %u of rank %u",
                   state, offset, segment, rank);
}

/* Sets `claim` to the thread's earlier one, or to a new one, which is held if the word allows. */
static gaspi_return_t begin_claim(gaspi_segment_id_t segment, size_t offset, gaspi_rank_t rank,
                                  gaspix_lock_mode_t mode, gaspi_timeout_t timeout,
                                  struct lock_claim **claim)
{
    struct located_lock lock;
    rcu_read_lock();
    gaspi_return_t status = locate(segment, offset, rank, &lock);
    if (status == GASPI_SUCCESS && !(*claim = lock.claim)) {
        *claim =
            claim_add((struct lock_call){offset, lock.generation, segment, (uint16_t)mode}, rank);
        if (!*claim)
            status = out_of_memory("a lock");
        else if (lock.word && take_word(lock.word, mode, timeout))
            (*claim)->state = CLAIM_HELD;
    } else if (status == GASPI_SUCCESS && lock.claim->state == CLAIM_HELD && !lock.claim->markers) {
        status = refuse_claim("already holds", segment, offset, rank);
    }
    rcu_read_unlock();
    return status;
}

static bool is_being_given_up(const struct lock_claim *claim)
{
    return claim->markers || claim->state == CLAIM_WITHDRAWING || claim->state == CLAIM_RELEASING;
}

static gaspi_return_t lock(gaspi_segment_id_t segment, size_t offset, gaspi_rank_t rank,
                           gaspix_lock_mode_t mode, gaspi_timeout_t timeout)
{
    if (mode != GASPIX_EXCLUSIVE && mode != GASPIX_SHARED)
        return REFUSAL(GASPI_ERROR, "there is no mode %u", mode);
    struct lock_claim *claim = NULL;
    gaspi_return_t status;
    /* An unlock that has timed out ends first. */
    while ((status = begin_claim(segment, offset, rank, mode, timeout, &claim)) == GASPI_SUCCESS &&
           UNLIKELY(is_being_given_up(claim)))
        if ((status = unlock_slow(claim, timeout)) != GASPI_SUCCESS)
            break;
    if (status != GASPI_SUCCESS || claim->state == CLAIM_HELD)
        return status;
    return claim->call.step == mode
               ? await_grant(claim, timeout)
               : refuse_claim("has a claim in another mode on", segment, offset, rank);
}

gaspi_return_t gaspix_lock(gaspi_segment_id_t segment, gaspi_offset_t offset, gaspi_rank_t rank,
                           gaspix_lock_mode_t mode, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    return status ? status : runtime_leave_fast(lock(segment, offset, rank, mode, timeout));
}

static bool are_queues_idle(unsigned transport_index)
{
    unsigned busy = 0;
    for (unsigned id = 0; id <= PLAN_QUEUE; id++) /* pairs with lane_set_idle */
        busy |= atomic_load_explicit(&queues[id].busy_lanes, memory_order_acquire);
    return !(busy & (1U << transport_index | 1U << GPU_INDEX));
}

static gaspi_return_t unlock(gaspi_segment_id_t segment, size_t offset, gaspi_rank_t rank,
                             gaspi_timeout_t timeout)
{
    struct located_lock lock;
    rcu_read_lock();
    gaspi_return_t status = locate(segment, offset, rank, &lock);
    if (status == GASPI_SUCCESS && !lock.claim)
        status = lock.has_lost_claim ? GASPI_ERR_INV_SEG
                                     : refuse_claim("has no claim on", segment, offset, rank);
    bool is_released = status == GASPI_SUCCESS && lock.claim->state == CLAIM_HELD && lock.word &&
                       are_queues_idle(lock.transport_index) &&
                       lock_word_release(lock.word, runtime.job.rank);
    rcu_read_unlock();
    if (is_released)
        claim_remove(lock.claim);
    return is_released || status != GASPI_SUCCESS ? status : unlock_slow(lock.claim, timeout);
}

gaspi_return_t gaspix_unlock(gaspi_segment_id_t segment, gaspi_offset_t offset, gaspi_rank_t rank,
                             gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    return status ? status : runtime_leave_fast(unlock(segment, offset, rank, timeout));
}
