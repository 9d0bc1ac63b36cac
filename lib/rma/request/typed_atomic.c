#include "lib/rma/request/typed_atomic.h"

#include "lib/memory/remote_segment.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/rma/atomic.h"
#include "lib/seam/command_target.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"
#include "lib/util/remote_access.h"

/* The status of an attempt, here or at the owner, that has to be repeated. */
#define STRIPE_IS_HELD GASPI_QUEUE_FULL

struct typed_attempt {
    struct typed_operands operands;
    const struct kernel *kernel;
    gaspi_return_t status;
    uint64_t old;
};

static bool resolve(gaspix_operation_t operation, gaspi_datatype_t type,
                    const struct kernel **kernel)
{
    return operation_resolve(operation == GASPIX_OP_COMPARE_SWAP ? GASPIX_OP_REPLACE : operation,
                             type, kernel);
}

static void copy_element(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else
        memcpy(to, from, sizeof(uint32_t));
}

static gaspi_return_t apply(struct typed_attempt *attempt, char *data,
                            struct notifications *notifications, size_t segment_size)
{
    const struct typed_operands *operands = &attempt->operands;
    size_t size = element_size_of(operands->type);
    char *element = data + operands->offset;
    struct stripe_range stripes =
        stripes_of(notifications->stripes, segment_size, operands->offset, operands->offset + size);
    if (!stripes_lock(stripes))
        return STRIPE_IS_HELD;
    /* As in copy_bytes. */
    atomic_thread_fence(memory_order_release);
    copy_element(&attempt->old, element, size);
    if (attempt->kernel)
        kernel_combine(attempt->kernel, element, &attempt->old, &operands->operand, 1);
    else if (operands->operation == GASPIX_OP_REPLACE ||
             (operands->operation == GASPIX_OP_COMPARE_SWAP && attempt->old == operands->expected))
        copy_element(element, &operands->operand, size);
    stripes_unlock(stripes);
    return GASPI_SUCCESS;
}

static gaspi_return_t check_element(const struct descriptor *descriptor,
                                    const struct typed_operands *operands)
{
    size_t size = element_size_of(operands->type);
    if (UNLIKELY(descriptor_is_on_gpu(descriptor)))
        return GASPI_ERR_INV_SEG;
    if (operands->offset < descriptor->size &&
        ((descriptor->address + operands->offset) & (size - 1)))
        return GASPI_ERR_UNALIGN_OFF;
    return range_check(operands->offset, size, descriptor->size, GASPI_ERR_INV_REM_OFF);
}

static void attempt_in_region(struct region *region, void *context)
{
    struct typed_attempt *attempt = context;
    attempt->status = check_element(&region->descriptor, &attempt->operands);
    remote_access_begin();
    if (attempt->status == GASPI_SUCCESS)
        attempt->status = apply(attempt, region->data, region->notifications, region->size);
    remote_access_end();
}

static void on_request(const struct message *message)
{
    struct typed_attempt attempt = {0};
    const struct typed_operands *operands = &attempt.operands;
    if (!message_read(message, &attempt.operands, sizeof attempt.operands))
        return;
    attempt.status = GASPI_ERR_INV_SEG;
    if (!resolve(operands->operation, operands->type, &attempt.kernel))
        attempt.status = GASPI_ERROR;
    else if (operands->segment < LIBRARY_SEGMENT)
        region_visit((gaspi_segment_id_t)operands->segment, operands->generation, attempt_in_region,
                     &attempt);
    rpc_reply(message->sender, message->head.subject, attempt.status, attempt.old);
}

/* Sets the generation if the owner has to be asked. */
static gaspi_return_t attempt_here(struct typed_attempt *attempt, gaspi_rank_t rank)
{
    struct remote_segment *remote;
    rcu_read_lock();
    gaspi_return_t status =
        remote_segment_get((gaspi_segment_id_t)attempt->operands.segment, rank, &remote);
    if (status == GASPI_SUCCESS &&
        (status = check_element(&remote->descriptor, &attempt->operands)))
        remote_segment_explain_place(status, remote, attempt->operands.offset,
                                     element_size_of(attempt->operands.type));
    if (status == GASPI_SUCCESS && atomic_is_for_cpu(remote, MESSAGE_TYPED_ATOMIC))
        status = apply(attempt, remote->data, remote->notifications, remote->size);
    else if (status == GASPI_SUCCESS)
        attempt->operands.generation = remote->descriptor.generation;
    rcu_read_unlock();
    return status;
}

static gaspi_return_t ask_owner(struct typed_attempt *attempt, gaspi_rank_t rank,
                                struct waiter *waiter)
{
    struct rpc_request request = {.type = MESSAGE_TYPED_ATOMIC,
                                  .rank = rank,
                                  .key = &attempt->operands,
                                  .key_size = sizeof attempt->operands,
                                  .body = &attempt->operands,
                                  .body_size = sizeof attempt->operands,
                                  .least_timeout = ATOMIC_LEAST_TIMEOUT_MS};
    gaspi_return_t status = rpc_call(&request, waiter, &attempt->old);
    if (status == GASPI_ERROR)
        peer_fail(rank, NULL);
    return status;
}

static NOINLINE gaspi_return_t go_on(struct typed_attempt *attempt, gaspi_rank_t rank,
                                     gaspi_timeout_t timeout)
{
    int cancel_state = cancel_disable();
    struct waiter waiter = WAITER_FOR(timeout, "gaspix_atomic on segment %u of rank %u",
                                      attempt->operands.segment, rank);
    gaspi_return_t status;
    do {
        bool is_for_owner = attempt->operands.generation;
        status = is_for_owner ? ask_owner(attempt, rank, &waiter) : attempt_here(attempt, rank);
        if (status == STRIPE_IS_HELD && is_for_owner) /* which has other work */
            sleep_uncancelled(POSTPONEMENT);
        if (status == STRIPE_IS_HELD)
            waiter.timeout = larger(timeout, ATOMIC_LEAST_TIMEOUT_MS);
        else if (is_for_owner || !attempt->operands.generation)
            break;
    } while ((status = atomic_pause_for_stripes(&waiter)) == GASPI_SUCCESS);
    cancel_restore(cancel_state);
    return status;
}

static gaspi_return_t perform(struct typed_attempt *attempt, gaspi_rank_t rank, const void *operand,
                              const void *expected, void *old, gaspi_timeout_t timeout)
{
    struct typed_operands *operands = &attempt->operands;
    size_t size = element_size_of(operands->type);
    bool needs_operand = operands->operation != GASPIX_OP_FETCH;
    bool needs_expected = operands->operation == GASPIX_OP_COMPARE_SWAP;
    if ((needs_operand && !operand) || (needs_expected && !expected))
        return refuse_null(operand ? "the expected value" : "the operand");
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    if (needs_operand)
        copy_element(&operands->operand, operand, size);
    if (needs_expected)
        copy_element(&operands->expected, expected, size);
    gaspi_return_t status = attempt_here(attempt, rank);
    if (status == STRIPE_IS_HELD || operands->generation)
        status = go_on(attempt, rank, timeout);
    if (status == GASPI_SUCCESS && old)
        copy_element(old, &attempt->old, size);
    return status;
}

gaspi_return_t gaspix_atomic(gaspi_segment_id_t segment, gaspi_offset_t offset, gaspi_rank_t rank,
                             gaspix_operation_t operation, gaspi_datatype_t type,
                             const void *operand, const void *expected, void *old,
                             gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    if (status != GASPI_SUCCESS)
        return status;
    struct typed_attempt attempt = {.operands = {.offset = offset,
                                                 .segment = segment,
                                                 .operation = (uint8_t)operation,
                                                 .type = (uint8_t)type}};
    return runtime_leave_fast(resolve(operation, type, &attempt.kernel)
                                  ? perform(&attempt, rank, operand, expected, old, timeout)
                                  : refuse_operation(operation, type));
}

/* gaspi_run's reports come on a thread of their own. Without them the neighbour is asked now and
 * then, as the progress thread, which would notice its end, may be the one that waits. */
static bool has_ended(unsigned holder)
{
    static _Atomic uint64_t next_question;
    gaspi_rank_t rank = (gaspi_rank_t)holder;
    if (holder >= runtime.job.rank_count || peer_is(rank, PEER_DEAD | PEER_EXITED))
        return true;
    if (rank == runtime.job.rank || runtime.job.launcher == LAUNCHER_GASPI_RUN ||
        clock_now() < next_question)
        return false;
    int cancel_state = cancel_disable();
    bool is_confirmed = route_act(rank, PEER_ACTION_CONFIRM_END);
    cancel_restore(cancel_state);
    if (!is_confirmed)
        next_question = clock_now() + SECOND / 2;
    return is_confirmed;
}

void typed_atomics_open(void)
{
    stripe_user = (struct stripe_user){runtime.job.rank + 1U, has_ended};
    message_register(MESSAGE_TYPED_ATOMIC, on_request);
}
