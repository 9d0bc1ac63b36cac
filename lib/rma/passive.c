/* The receiving side of passive messages. */
#include "lib/rma/passive.h"

#include <stdlib.h>
#include <string.h>

#include "common/list.h"
#include "common/shortage.h"
#include "lib/net/rpc.h"
#include "lib/rma/loan.h"
#include "lib/rma/offer.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"
#include "lib/util/spinlock.h"

struct offer {
    struct list_node node;
    uint64_t rpc;
    size_t size;
    gaspi_rank_t sender;
    const char *data;            /* NULL until a receive has begun to borrow it */
    struct borrowing *borrowing; /* NULL for a copy */
    bool is_claimed;             /* by a receive that begins to borrow it, without the lock */
    bool has_failed;             /* to be borrowed */
    bool is_answered;            /* it was retracted while it was being borrowed */
    _Alignas(struct borrowing) char bytes[];
};

struct polling_receive {
    const struct passive_buffer *buffer;
    bool has_message;
    gaspi_rank_t sender;
    uint64_t rpc;
};

/* Set while this thread's receive pauses, in which it may run message handlers. */
static THREAD_LOCAL struct polling_receive *polling_receive;

static struct spinlock lock;
static struct list offers;
static _Atomic unsigned offer_count;

/* With the lock. Takes the one behind `previous`, or for NULL the oldest. NULL if there is none. */
static struct offer *remove_offer(struct list_node *previous)
{
    struct offer *offer = LIST_ITEM(list_take_after(&offers, previous), struct offer, node);
    offer_count -= offer != NULL;
    return offer;
}

static void free_offer(struct offer *offer)
{
    if (offer && offer->borrowing)
        borrowing_end(offer->borrowing);
    free(offer);
}

/* Saves the copy into an offer, if this thread has polled for the message and none is older. */
static bool hand_over(const struct message *message)
{
    struct polling_receive *receive = polling_receive;
    if (!receive || offer_count || message->size > receive->buffer->size)
        return false;
    const struct region *region;
    rcu_read_lock();
    bool is_there = passive_buffer_locate(receive->buffer, &region) == GASPI_SUCCESS &&
                    !(region && region->gpu);
    if (is_there && region)
        memcpy(region->data + receive->buffer->offset, message->body, message->size);
    rcu_read_unlock();
    if (is_there) {
        receive->sender = message->sender;
        receive->rpc = message->head.subject;
        receive->has_message = true;
        polling_receive = NULL;
    }
    return is_there;
}

static void passive_on_offer(const struct message *message)
{
    struct loan loan;
    bool lends = message->head.detail == OFFER_LENDS;
    if (lends ? !message_read(message, &loan, sizeof loan) : hand_over(message))
        return;
    struct offer *offer = malloc_retrying(
        sizeof *offer + (lends ? sizeof(struct borrowing) : message->size), "a passive message");
    if (!offer) {
        rpc_reply(message->sender, message->head.subject, GASPI_ERR_MEMALLOC, 0);
        return;
    }
    *offer = (struct offer){.rpc = message->head.subject,
                            .size = lends ? loan.size : message->size,
                            .sender = message->sender,
                            .data = lends ? NULL : offer->bytes,
                            .borrowing = lends ? (struct borrowing *)offer->bytes : NULL};
    if (lends)
        *offer->borrowing = (struct borrowing){.loan = loan};
    else if (message->size)
        memcpy(offer->bytes, message->body, message->size);
    spinlock_lock(&lock, SIZE_MAX);
    list_append(&offers, &offer->node);
    offer_count++;
    spinlock_unlock(&lock);
    futex_event_signal(&runtime.wakeup);
}

/* An offer that a receive has taken already gets its answer from there. One that is being borrowed
 * is left for a receive to free. */
static void passive_on_retract(const struct message *message)
{
    uint64_t rpc = message->head.subject;
    spinlock_lock(&lock, SIZE_MAX);
    struct list_node *previous = NULL;
    bool is_found = false;
    struct offer *removed = NULL;
    LIST_FOR_EACH (offer, &offers, struct offer, node) {
        if ((is_found = offer->sender == message->sender && offer->rpc == rpc)) {
            offer->is_answered = true;
            if (!offer->borrowing || !(offer->is_claimed || offer->borrowing->remote))
                removed = remove_offer(previous);
            break;
        }
        previous = &offer->node;
    }
    spinlock_unlock(&lock);
    if (is_found)
        rpc_reply(message->sender, rpc, GASPI_SUCCESS, OFFER_WITHDRAWN);
    free(removed);
}

void passive_detach(void)
{
    LIST_FOR_EACH (offer, &offers, struct offer, node)
        if (offer->borrowing)
            borrowing_end(offer->borrowing);
    loans_close();
}

void passive_close(void)
{
    while (offers.first)
        free(remove_offer(NULL));
}

/* With the lock. The oldest offer that no thread and no read is busy with, or NULL. */
static struct offer *find_offer(struct list_node **previous)
{
    *previous = NULL;
    LIST_FOR_EACH (offer, &offers, struct offer, node) {
        if (!offer->is_claimed &&
            (!offer->borrowing || completion_is_done(&offer->borrowing->read)))
            return offer;
        *previous = &offer->node;
    }
    return NULL;
}

static void borrow(struct offer *offer)
{
    const char *data = borrowing_begin(offer->borrowing, offer->sender);
    spinlock_lock(&lock, SIZE_MAX);
    offer->is_claimed = false;
    offer->has_failed = !data;
    offer->data = data;
    spinlock_unlock(&lock);
    futex_event_signal(&runtime.wakeup);
}

static bool is_lost(const struct offer *offer)
{
    return offer->borrowing && (offer->is_answered || offer->has_failed ||
                                !borrowing_is_sound(offer->borrowing, offer->sender));
}

enum outcome { NO_OFFER, LOOK_AGAIN, OFFER_RECEIVED };

/* A message that does not fit stays on offer. */
static gaspi_return_t take_offer(const struct passive_buffer *buffer, gaspi_rank_t *sender,
                                 enum outcome *outcome)
{
    const struct region *region;
    struct list_node *previous;
    rcu_read_lock();
    gaspi_return_t status = passive_buffer_locate(buffer, &region);
    spinlock_lock(&lock, SIZE_MAX);
    struct offer *offer = status == GASPI_SUCCESS ? find_offer(&previous) : NULL;
    bool is_void = offer && is_lost(offer);
    size_t excessive_size = 0;
    gaspi_rank_t its_sender = 0;
    if (offer && !is_void && offer->size > buffer->size) {
        excessive_size = offer->size;
        its_sender = offer->sender;
        offer = NULL;
    }
    bool must_borrow = offer && !is_void && !offer->data;
    if (must_borrow)
        offer->is_claimed = true;
    else if (offer)
        remove_offer(previous);
    spinlock_unlock(&lock);
    if (excessive_size)
        status = REFUSAL(GASPI_ERR_INV_COMMSIZE,
                         "the message of rank %u has %zu bytes, and the capacity is %zu",
                         its_sender, excessive_size, (size_t)buffer->size);
    if (offer && !is_void && !must_borrow && region) {
        status = region_store(region, buffer->offset, offer->data, offer->size);
        is_void = is_lost(offer);
    }
    rcu_read_unlock();
    *outcome = !offer ? NO_OFFER : is_void || must_borrow ? LOOK_AGAIN : OFFER_RECEIVED;
    if (must_borrow) {
        borrow(offer);
    } else if (offer) {
        if (!is_void)
            *sender = offer->sender;
        if (!offer->is_answered)
            rpc_reply(offer->sender, offer->rpc,
                      is_void || status == GASPI_SUCCESS ? GASPI_SUCCESS : GASPI_ERR_DEVICE,
                      is_void ? OFFER_WITHDRAWN : OFFER_TAKEN);
        free_offer(offer);
    }
    return status;
}

static gaspi_return_t check_buffer(const struct passive_buffer *buffer)
{
    rcu_read_lock();
    gaspi_return_t status = passive_buffer_check(buffer);
    rcu_read_unlock();
    return status;
}

static gaspi_return_t receive(const struct passive_buffer *buffer, gaspi_rank_t *sender,
                              gaspi_timeout_t timeout)
{
    if (!sender)
        return refuse_null("the sender");
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_passive_receive", 0);
    waiter.wait_reason.kind = AWAITS_SENDER;
    gaspi_return_t status = check_buffer(buffer);
    for (enum outcome outcome = NO_OFFER; status == GASPI_SUCCESS && outcome != OFFER_RECEIVED;) {
        bool is_reading = borrowings_progress();
        outcome = NO_OFFER;
        if (offer_count)
            status = take_offer(buffer, sender, &outcome);
        if (status != GASPI_SUCCESS || outcome != NO_OFFER)
            continue;
        if (waiter_should_check(&waiter))
            runtime_test_cancel(NULL, NULL);
        struct polling_receive polling = {.buffer = buffer};
        polling_receive = &polling;
        status =
            waiter_pause(&waiter, &runtime.wakeup,
                         WAIT_FOR_MESSAGE | (is_reading ? WAIT_FOR_COMPLETION : WAIT_PASSIVELY));
        polling_receive = NULL;
        if (polling.has_message) {
            *sender = polling.sender;
            rpc_reply(polling.sender, polling.rpc, GASPI_SUCCESS, OFFER_TAKEN);
            return GASPI_SUCCESS;
        }
    }
    return status;
}

#pragma weak gaspi_passive_receive = pgaspi_passive_receive
gaspi_return_t pgaspi_passive_receive(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                      gaspi_rank_t *sender, gaspi_size_t size,
                                      gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    struct passive_buffer buffer = {.segment = segment, .offset = offset, .size = size};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(receive(&buffer, sender, timeout));
}

void passive_open(void)
{
    message_register(MESSAGE_OFFER, passive_on_offer);
    message_register(MESSAGE_RETRACT, passive_on_retract);
}
