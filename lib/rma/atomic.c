/* All atomics on a word must exclude each other, so the owner's descriptor says who may act: CPUs,
 * its NIC, or both. A rank that can use neither asks the owner's progress thread. */
#include "lib/rma/atomic.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/memory/remote_segment.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"
#include "lib/util/remote_access.h"

enum { WORD = sizeof(uint64_t) };

/* An atomic in a NIC, and the RPC that its result answers. */
struct pending_atomic {
    struct nic_atomic atomic;
    gaspi_rank_t caller;
    uint64_t rpc;
};

static ALWAYS_INLINE uint64_t apply(void *address, enum atomic_kind kind, uint64_t operand,
                                    uint64_t desired)
{
    _Atomic uint64_t *word = address;
    if (kind == ATOMIC_FETCH_ADD)
        return atomic_fetch_add(word, operand);
    atomic_compare_exchange_strong(word, &operand, desired);
    return operand;
}

static gaspi_return_t check_word(const struct descriptor *descriptor, size_t offset)
{
    if (offset >= descriptor->size)
        return GASPI_ERR_INV_REM_OFF;
    if ((offset | descriptor->address) % WORD)
        return GASPI_ERR_UNALIGN_OFF;
    return range_check(offset, WORD, descriptor->size, GASPI_ERR_INV_REM_OFF);
}

static void reply_with_result(struct completion *completion)
{
    struct pending_atomic *pending =
        CONTAINER_OF(completion, struct pending_atomic, atomic.completion);
    rpc_reply(pending->caller, pending->rpc, completion->status, pending->atomic.old);
    free(pending);
}

static gaspi_return_t post_to_nic(struct transport *transport, gaspi_rank_t owner,
                                  const struct atomic_operands *operands, gaspi_rank_t caller,
                                  uint64_t rpc)
{
    struct pending_atomic *pending = malloc(sizeof *pending);
    if (!pending)
        return GASPI_ERR_MEMALLOC;
    *pending = (struct pending_atomic){
        .atomic = {.operands = *operands, .completion.done = reply_with_result},
        .caller = caller,
        .rpc = rpc};
    gaspi_return_t status = transport_post_control(
        transport,
        &(struct request){.opcode = OPCODE_ATOMIC, .rank = owner, .atomic = &pending->atomic});
    if (status != GASPI_SUCCESS)
        free(pending);
    return status; // NOLINT(clang-analyzer-unix.Malloc): the transport has it now
}

struct atomic_attempt {
    struct atomic_operands operands;
    gaspi_return_t status;
    uint64_t old;
    bool needs_nic;
    struct region *on_gpu; /* in use, or NULL */
};

static void attempt_on_cpu(struct region *region, void *context)
{
    struct atomic_attempt *attempt = context;
    const struct atomic_operands *operands = &attempt->operands;
    attempt->status = check_word(&region->descriptor, operands->offset);
    if (attempt->status != GASPI_SUCCESS)
        return;
    if (region->gpu) {
        region_begin_use(attempt->on_gpu = region);
        return;
    }
    attempt->needs_nic = region->descriptor.flags & SEGMENT_NO_CPU_ATOMICS;
    if (attempt->needs_nic)
        return;
    remote_access_begin();
    attempt->old = apply(region->data + operands->offset, operands->kind, operands->operand,
                         operands->desired);
    remote_access_end();
}

/* Two copies under a lock exclude other ranks, though no kernel. */
static void attempt_on_gpu(struct atomic_attempt *attempt)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct atomic_operands *operands = &attempt->operands;
    _Atomic uint64_t word = 0;
    pthread_mutex_lock(&lock);
    attempt->status = region_load(attempt->on_gpu, operands->offset, (void *)&word, WORD);
    attempt->old = apply((void *)&word, operands->kind, operands->operand, operands->desired);
    if (attempt->status == GASPI_SUCCESS && word != attempt->old)
        attempt->status = region_store(attempt->on_gpu, operands->offset, (void *)&word, WORD);
    pthread_mutex_unlock(&lock);
    region_end_use(attempt->on_gpu);
}

static void atomic_on_request(const struct message *message)
{
    struct atomic_attempt attempt = {.status = GASPI_ERR_INV_SEG};
    if (!message_read(message, &attempt.operands, sizeof attempt.operands))
        return;
    if (attempt.operands.segment < SEGMENT_IDS && attempt.operands.kind <= ATOMIC_COMPARE_SWAP)
        region_visit((gaspi_segment_id_t)attempt.operands.segment, attempt.operands.generation,
                     attempt_on_cpu, &attempt);
    if (attempt.on_gpu)
        attempt_on_gpu(&attempt);
    if (attempt.needs_nic)
        attempt.status = post_to_nic(route_for_atomics(), runtime.job.rank, &attempt.operands,
                                     message->sender, message->head.subject);
    if (!attempt.needs_nic || attempt.status != GASPI_SUCCESS)
        rpc_reply(message->sender, message->head.subject, attempt.status, attempt.old);
}

static gaspi_return_t issue_to_nic(const struct rpc_request *request, uint64_t rpc)
{
    return post_to_nic(route_for_atomics(), request->rank, request->body, runtime.job.rank, rpc);
}

/* Where CPUs may not act, a neighbour too turns to the owner's NIC by itself. It asks the owner
 * until it is connected, so for good if their ports do not reach each other. */
static bool reaches_nic(const struct remote_segment *remote)
{
    struct transport *nic = route_for_atomics();
    if (!nic || !remote->transport || !(remote->descriptor.flags & SEGMENT_NIC_ATOMICS))
        return false;
    return remote->transport == nic ||
           (remote->transport->is_local && (remote->descriptor.flags & SEGMENT_NO_CPU_ATOMICS) &&
            nic->act(nic, remote->rank, PEER_ACTION_CONNECT));
}

static ALWAYS_INLINE bool cpu_may_act_unless(const struct remote_segment *remote, unsigned flags)
{
    return remote->data && !(remote->descriptor.flags & flags) &&
           !peer_is(remote->rank, PEER_CORRUPT);
}

bool atomic_is_for_cpu(const struct remote_segment *remote, enum message_type type)
{
    return cpu_may_act_unless(remote, type == MESSAGE_ATOMIC ? SEGMENT_NO_CPU_ATOMICS : 0) &&
           !((remote->descriptor.flags & SEGMENT_MAPPED_LATE) &&
             rpc_find_open(type, remote->rank, rpc_newest()));
}

gaspi_return_t atomic_pause_for_stripes(struct waiter *waiter)
{
    return waiter_pause(waiter, &runtime.wakeup, WAIT_FOR_NIC | WAIT_UNSIGNALLED);
}

static gaspi_return_t perform(gaspi_rank_t rank, struct atomic_operands *operands, uint64_t *old,
                              gaspi_timeout_t timeout)
{
    if (!old)
        return refuse_null("the old value");
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct rpc_request request = {.type = MESSAGE_ATOMIC,
                                  .rank = rank,
                                  .key = operands,
                                  .key_size = sizeof *operands,
                                  .body = operands,
                                  .body_size = sizeof *operands,
                                  .least_timeout = ATOMIC_LEAST_TIMEOUT_MS};
    struct remote_segment *remote;
    bool needs_rpc = false;
    rcu_read_lock();
    gaspi_return_t status =
        remote_segment_get((gaspi_segment_id_t)operands->segment, rank, &remote);
    if (status == GASPI_SUCCESS && (status = check_word(&remote->descriptor, operands->offset)))
        refusal_explain_range(status, operands->segment, rank, operands->offset, WORD,
                              remote->size);
    if (status == GASPI_SUCCESS && atomic_is_for_cpu(remote, MESSAGE_ATOMIC)) {
        *old = apply(remote->data + operands->offset, operands->kind, operands->operand,
                     operands->desired);
    } else if (status == GASPI_SUCCESS) {
        needs_rpc = true;
        operands->generation = remote->descriptor.generation;
        if (reaches_nic(remote))
            request.issue = issue_to_nic;
    }
    rcu_read_unlock();

    struct waiter waiter = WAITER_FOR(timeout, "an atomic operation on rank %u", rank);
    if (needs_rpc && (status = rpc_call(&request, &waiter, old)) == GASPI_ERROR)
        peer_fail(rank, NULL);
    return status;
}

static NOINLINE gaspi_return_t perform_slow(enum atomic_kind kind, gaspi_segment_id_t segment,
                                            gaspi_offset_t offset, gaspi_rank_t rank,
                                            uint64_t operand, uint64_t desired, uint64_t *old,
                                            gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(kind == ATOMIC_FETCH_ADD ? "gaspi_atomic_fetch_add"
                                                                  : "gaspi_atomic_compare_swap");
    rcu_read_unlock();
    NOTE_CALL_OF(kind == ATOMIC_FETCH_ADD ? "gaspi_atomic_fetch_add" : "gaspi_atomic_compare_swap");
    struct atomic_operands operands = {.offset = offset,
                                       .operand = operand,
                                       .desired = desired,
                                       .segment = segment,
                                       .kind = (uint16_t)kind};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(perform(rank, &operands, old, timeout));
}

/* Enters an RCU section, and returns the word if this thread may act on it at once. */
static ALWAYS_INLINE void *mapped_word(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                       gaspi_rank_t rank)
{
    rcu_read_lock_fast();
    if (UNLIKELY(this_thread.id == THREAD_ID_SLOW || !runtime_is_up() ||
                 rank >= runtime.job.rank_count))
        return NULL;
    const struct remote_segment *remote = remote_segment_find(segment, rank);
    if (UNLIKELY(!remote || check_word(&remote->descriptor, offset) ||
                 !cpu_may_act_unless(remote, SEGMENT_NO_CPU_ATOMICS | SEGMENT_MAPPED_LATE)))
        return NULL;
    return remote->data + offset;
}

#pragma weak gaspi_atomic_fetch_add = pgaspi_atomic_fetch_add
gaspi_return_t pgaspi_atomic_fetch_add(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                       gaspi_rank_t rank, gaspi_atomic_value_t addend,
                                       gaspi_atomic_value_t *old, gaspi_timeout_t timeout)
{
    void *word = mapped_word(segment, offset, rank);
    if (UNLIKELY(!word || !old))
        return perform_slow(ATOMIC_FETCH_ADD, segment, offset, rank, addend, 0, old, timeout);
    *old = apply(word, ATOMIC_FETCH_ADD, addend, 0);
    rcu_read_unlock();
    return GASPI_SUCCESS;
}

#pragma weak gaspi_atomic_compare_swap = pgaspi_atomic_compare_swap
gaspi_return_t pgaspi_atomic_compare_swap(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                          gaspi_rank_t rank, gaspi_atomic_value_t expected,
                                          gaspi_atomic_value_t desired, gaspi_atomic_value_t *old,
                                          gaspi_timeout_t timeout)
{
    void *word = mapped_word(segment, offset, rank);
    if (UNLIKELY(!word || !old))
        return perform_slow(ATOMIC_COMPARE_SWAP, segment, offset, rank, expected, desired, old,
                            timeout);
    *old = apply(word, ATOMIC_COMPARE_SWAP, expected, desired);
    rcu_read_unlock();
    return GASPI_SUCCESS;
}

void atomics_open(void)
{
    message_register(MESSAGE_ATOMIC, atomic_on_request);
}
