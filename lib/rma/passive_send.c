/* The sending side of passive messages. */
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/net/rpc.h"
#include "lib/rma/loan.h"
#include "lib/rma/offer.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* Unless a receive has taken a lent message by then, the sender sends a copy. Only then can it be
 * cancelled, or its segment be deleted. */
enum { LOAN_MILLISECONDS = 10 };

struct passive_send {
    struct rpc_request request;
    struct passive_buffer buffer;
    struct region *lent; /* NULL unless a loan is open */
};

static COLD gaspi_return_t send_from_gpu(const struct passive_send *send, struct message_head head,
                                         const struct region *region)
{
    char *copy = malloc(send->buffer.size);
    if (!copy)
        return out_of_memory("a passive message");
    gaspi_return_t status = region_load(region, send->buffer.offset, copy, send->buffer.size);
    if (status == GASPI_SUCCESS)
        status = message_send(send->request.rank, head, copy, send->buffer.size);
    free(copy);
    return status;
}

static gaspi_return_t issue_copy(const struct rpc_request *request, uint64_t rpc)
{
    struct passive_send *send = CONTAINER_OF(request, struct passive_send, request);
    struct message_head head = {.type = MESSAGE_OFFER, .detail = OFFER_HAS_COPY, .subject = rpc};
    const struct region *region = send->lent;
    rcu_read_lock();
    gaspi_return_t status = region ? GASPI_SUCCESS : passive_buffer_locate(&send->buffer, &region);
    if (status == GASPI_SUCCESS && region && region->gpu)
        status = send_from_gpu(send, head, region);
    else if (status == GASPI_SUCCESS)
        status =
            message_send(request->rank, head, region ? region->data + send->buffer.offset : NULL,
                         send->buffer.size);
    rcu_read_unlock();
    if (send->lent)
        region_end_loan(send->lent);
    send->lent = NULL;
    return status;
}

static gaspi_return_t issue_loan(const struct rpc_request *request, uint64_t rpc)
{
    const struct passive_send *send = CONTAINER_OF(request, struct passive_send, request);
    struct message_head head = {.type = MESSAGE_OFFER, .detail = OFFER_LENDS, .subject = rpc};
    struct loan loan = {send->lent->descriptor, send->buffer.offset, send->buffer.size};
    return message_send(request->rank, head, &loan, sizeof loan);
}

/* Checks the buffer, and begins a loan if that pays. Only a call that blocks can lend: after a
 * timeout the program may change the buffer, while the message stays on offer. */
static gaspi_return_t prepare(struct passive_send *send, gaspi_timeout_t timeout)
{
    rcu_read_lock();
    gaspi_return_t status = passive_buffer_check(&send->buffer);
    if (status == GASPI_SUCCESS && send->buffer.size > config.passive_transfer_size_max)
        status = refuse_size(send->buffer.size, "gaspi_passive_transfer_size_max",
                             config.passive_transfer_size_max);
    struct region *region = region_find((gaspi_segment_id_t)send->buffer.segment);
    if (status == GASPI_SUCCESS && region && is_blocking(timeout) &&
        loan_pays(region, send->buffer.size, send->request.rank))
        region_begin_loan(send->lent = region);
    rcu_read_unlock();
    return status;
}

/* Ends the loan. TIMEOUT if a timed-out send is to be continued instead. */
static gaspi_return_t lend(struct passive_send *send, struct waiter *waiter, uint64_t *fate)
{
    struct rpc_request *request = &send->request;
    request->issue = issue_loan;
    request->withdraw_after = LOAN_MILLISECONDS;
    gaspi_return_t status = rpc_call(request, waiter, fate);
    request->issue = issue_copy;
    request->withdraw_after = 0;
    request->is_new = status == GASPI_SUCCESS;
    if (status == GASPI_SUCCESS && *fate == OFFER_WITHDRAWN)
        status = rpc_call(request, waiter, fate);
    if (send->lent)
        region_end_loan(send->lent);
    send->lent = NULL;
    return status;
}

static gaspi_return_t send_buffer(struct passive_buffer buffer, gaspi_rank_t rank,
                                  gaspi_timeout_t timeout)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct passive_send send = {.request = {.type = MESSAGE_OFFER,
                                            .rank = rank,
                                            .key = &buffer,
                                            .key_size = sizeof buffer,
                                            .any_key_continues = true,
                                            .issue = issue_copy,
                                            .is_cancellable = true,
                                            .withdrawal = MESSAGE_RETRACT},
                                .buffer = buffer};
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_passive_send to rank %u", rank);
    waiter.wait_reason.kind = AWAITS_RECEIVER;
    uint64_t fate = OFFER_WITHDRAWN;
    gaspi_return_t status = prepare(&send, timeout);
    if (send.lent && (status = lend(&send, &waiter, &fate)) == GASPI_TIMEOUT)
        status = GASPI_SUCCESS;
    /* A purge in another thread may have withdrawn the offer that this call continues. */
    while (status == GASPI_SUCCESS && fate == OFFER_WITHDRAWN)
        status = rpc_call(&send.request, &waiter, &fate);
    if (status == GASPI_ERROR)
        peer_fail(rank, NULL);
    return status;
}

#pragma weak gaspi_passive_send = pgaspi_passive_send
gaspi_return_t pgaspi_passive_send(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                   gaspi_rank_t rank, gaspi_size_t size, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    struct passive_buffer buffer = {.segment = segment, .offset = offset, .size = size};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(send_buffer(buffer, rank, timeout));
}

static gaspi_return_t purge(gaspi_timeout_t timeout)
{
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_passive_queue_purge", 0);
    uint64_t newest = rpc_newest();
    gaspi_return_t status = GASPI_SUCCESS;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++)
        for (uint64_t offer;
             status == GASPI_SUCCESS && (offer = rpc_find_open(MESSAGE_OFFER, rank, newest));)
            status = rpc_withdraw(offer, MESSAGE_RETRACT, &waiter);
    return status;
}

#pragma weak gaspi_passive_queue_purge = pgaspi_passive_queue_purge
gaspi_return_t pgaspi_passive_queue_purge(gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(purge(timeout));
}
