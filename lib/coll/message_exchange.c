#include "lib/coll/message_exchange.h"

#include <stdlib.h>

#include "common/log.h"
#include "lib/coll/coll_wait.h"
#include "lib/net/peer.h"

enum { FRAGMENT = 64 << 10 };

void exchange_begin(struct collective *collective, const gaspi_rank_t *ranks, void *vector,
                    size_t element_size)
{
    struct message_exchange *exchange = &collective->exchange;
    exchange->ranks = ranks;
    exchange->vector = vector;
    exchange->element_size = element_size;
    exchange->step = 0;
    exchange->done = 0;
    exchange->is_received = false;
}

static gaspi_return_t await_message(struct collective *collective, struct waiter *waiter,
                                    gaspi_rank_t sender, struct coll_message **message)
{
    struct unexpected_queue *unexpected = collective->team->unexpected;
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned searched = unexpected->arrivals - 1; status == GASPI_SUCCESS;) {
        /* Checked before the search, since a peer falls silent only after its last message. */
        bool is_silent = peer_is(sender, PEER_SILENT);
        unsigned arrivals = unexpected->arrivals;
        if (arrivals != searched &&
            (*message = unexpected_take(unexpected, collective->tag, sender))) {
            coll_wait_end(collective, waiter);
            return GASPI_SUCCESS;
        }
        searched = arrivals;
        status = is_silent ? coll_miss_member(collective, waiter, sender)
                           : coll_pause(collective, waiter, sender);
    }
    return status;
}

static gaspi_return_t send_range(struct collective *collective, gaspi_rank_t rank,
                                 const char *range, size_t size)
{
    struct message_exchange *exchange = &collective->exchange;
    do {
        size_t fragment = smaller(size - exchange->done, FRAGMENT);
        gaspi_return_t status = coll_message_send(
            collective->team->unexpected, collective->tag, rank, &collective->reducer.validity,
            fragment ? range + exchange->done : NULL, fragment);
        if (status != GASPI_SUCCESS)
            return status;
        exchange->done += fragment;
    } while (exchange->done < size);
    return GASPI_SUCCESS;
}

/* The program's operator needs the whole vector, so its fragments are only collected here. */
static void absorb(struct reducer *reducer, enum action action, char *range, size_t offset,
                   const struct coll_message *message)
{
    char *ours = range + offset;
    if (action == ACTION_RECEIVE)
        memcpy(ours, message->bytes, message->size);
    else if (!reducer->kernel)
        memcpy(reducer->operand + offset, message->bytes, message->size);
    else if (action == ACTION_COMBINE_OURS_FIRST)
        kernel_combine(reducer->kernel, ours, ours, message->bytes,
                       message->size / reducer->element_size);
    else
        kernel_combine(reducer->kernel, ours, message->bytes, ours,
                       message->size / reducer->element_size);
}

static gaspi_return_t receive_range(struct collective *collective, struct waiter *waiter,
                                    const struct step *step, char *range, size_t size)
{
    struct message_exchange *exchange = &collective->exchange;
    struct reducer *reducer = &collective->reducer;
    while (!exchange->is_received) {
        struct coll_message *message = NULL;
        gaspi_return_t status =
            await_message(collective, waiter, exchange->ranks[step->peer], &message);
        if (status != GASPI_SUCCESS)
            return status;
        size_t expected = smaller(size - exchange->done, FRAGMENT);
        validity_merge(&reducer->validity, &message->validity);
        if (message->size != expected && !reducer->validity.other_signature)
            log_line("rank %u is in a collective of another size; all members must agree",
                     message->sender);
        reducer->validity.has_failed |= message->size != expected;
        if (range && !reducer->validity.has_failed)
            absorb(reducer, step->action, range, exchange->done, message);
        free(message);
        exchange->done += expected;
        exchange->is_received = exchange->done == size;
    }
    if (step->action == ACTION_RECEIVE || reducer->kernel || !size)
        return GASPI_SUCCESS;
    return reducer_call_operator(reducer, range, reducer->operand, step->count,
                                 step->action == ACTION_COMBINE_THEIRS_FIRST);
}

static gaspi_return_t await_sent(struct collective *collective, struct waiter *waiter)
{
    const struct message_exchange *exchange = &collective->exchange;
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned i = 0; i < exchange->schedule.length && status == GASPI_SUCCESS; i++) {
        const struct step *step = &exchange->schedule.steps[i];
        gaspi_rank_t rank = exchange->ranks[step->peer];
        while (step->action == ACTION_SEND && !message_has_left(rank) &&
               (status = coll_pause(collective, waiter, rank)) == GASPI_SUCCESS)
            continue;
    }
    if (status == GASPI_SUCCESS)
        coll_wait_end(collective, waiter);
    return status;
}

gaspi_return_t exchange_run(struct collective *collective, struct waiter *waiter)
{
    struct message_exchange *exchange = &collective->exchange;
    for (; exchange->step < exchange->schedule.length; exchange->step++) {
        const struct step *step = &exchange->schedule.steps[exchange->step];
        size_t size = step->count * exchange->element_size;
        char *range = size ? exchange->vector + step->first * exchange->element_size : NULL;
        gaspi_return_t status =
            step->action == ACTION_SEND
                ? send_range(collective, exchange->ranks[step->peer], range, size)
                : receive_range(collective, waiter, step, range, size);
        if (status != GASPI_SUCCESS)
            return status;
        exchange->done = 0;
        exchange->is_received = false;
    }
    gaspi_return_t status = await_sent(collective, waiter);
    if (status == GASPI_SUCCESS && collective->owes_flush) {
        status = coll_await_flush(collective, waiter);
        collective->owes_flush = status != GASPI_SUCCESS;
    }
    return status;
}
