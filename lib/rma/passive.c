#include "lib/rma/passive.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/list.h"
#include "common/shortage.h"
#include "lib/memory/region.h"
#include "lib/net/peer.h"
#include "lib/net/rpc.h"
#include "lib/state/config.h"
#include "lib/state/runtime.h"

struct offer {
    struct list_node node;
    uint64_t rpc;
    size_t size;
    gaspi_rank_t sender;
    char bytes[];
};

/* The value that answers an offer. */
enum { OFFER_TAKEN, OFFER_WITHDRAWN };

/* A range of a local segment. */
struct passive_buffer {
    size_t segment, offset, size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list offers;
static _Atomic unsigned offer_count;

/* With the lock. Takes the one behind `previous`, or for NULL the oldest. NULL if there is none. */
static struct offer *remove_offer(struct list_node *previous)
{
    struct offer *offer = LIST_ITEM(list_take_after(&offers, previous), struct offer, node);
    offer_count -= offer != NULL;
    return offer;
}

static void passive_on_offer(const struct message *message)
{
    struct offer *offer = malloc_retrying(sizeof *offer + message->size, "a passive message");
    if (!offer) {
        rpc_reply(message->sender, message->head.subject, GASPI_ERR_MEMALLOC, 0);
        return;
    }
    *offer = (struct offer){
        .rpc = message->head.subject, .size = message->size, .sender = message->sender};
    if (message->size)
        memcpy(offer->bytes, message->body, message->size);
    pthread_mutex_lock(&lock);
    list_append(&offers, &offer->node);
    offer_count++;
    pthread_mutex_unlock(&lock);
    futex_event_signal(&runtime.wakeup);
}

/* An offer that a receive has taken already gets its answer from there. */
static void passive_on_retract(const struct message *message)
{
    uint64_t rpc = message->head.subject;
    pthread_mutex_lock(&lock);
    struct list_node *previous = NULL;
    LIST_FOR_EACH (other, &offers, struct offer, node) {
        if (other->sender == message->sender && other->rpc == rpc)
            break;
        previous = &other->node;
    }
    struct offer *offer = remove_offer(previous);
    pthread_mutex_unlock(&lock);
    if (offer)
        rpc_reply(message->sender, rpc, GASPI_SUCCESS, OFFER_WITHDRAWN);
    free(offer);
}

void passive_close(void)
{
    while (offers.first)
        free(remove_offer(NULL));
}

/* In an RCU section. An empty buffer is valid wherever it is, and has no address. */
static gaspi_return_t locate(const struct passive_buffer *buffer, char **address)
{
    *address = NULL;
    if (!buffer->size)
        return GASPI_SUCCESS;
    const struct region *region = region_find((gaspi_segment_id_t)buffer->segment);
    if (!region)
        return GASPI_ERR_INV_SEG;
    gaspi_return_t status =
        range_check(buffer->offset, buffer->size, region->size, GASPI_ERR_INV_LOC_OFF);
    if (status == GASPI_SUCCESS)
        *address = region->data + buffer->offset;
    return status;
}

static gaspi_return_t check_buffer(const struct passive_buffer *buffer)
{
    char *address;
    rcu_read_lock();
    gaspi_return_t status = locate(buffer, &address);
    rcu_read_unlock();
    return status;
}

static gaspi_return_t issue_offer(const struct rpc_request *request, uint64_t rpc)
{
    const struct passive_buffer *buffer = request->key;
    struct message_head head = {.type = MESSAGE_OFFER, .subject = rpc};
    char *address;
    rcu_read_lock();
    gaspi_return_t status = locate(buffer, &address);
    if (status == GASPI_SUCCESS)
        status = message_send(request->rank, head, address, buffer->size);
    rcu_read_unlock();
    return status;
}

static gaspi_return_t send_buffer(const struct passive_buffer *buffer, gaspi_rank_t rank,
                                  gaspi_timeout_t timeout)
{
    if (rank >= runtime.job.rank_count)
        return GASPI_ERR_INV_RANK;
    gaspi_return_t status = check_buffer(buffer);
    if (status != GASPI_SUCCESS)
        return status;
    if (buffer->size > config.passive_transfer_size_max)
        return GASPI_ERR_INV_COMMSIZE;
    struct rpc_request request = {.type = MESSAGE_OFFER,
                                  .rank = rank,
                                  .key = buffer,
                                  .key_size = sizeof *buffer,
                                  .any_key_continues = true,
                                  .issue = issue_offer,
                                  .is_cancellable = true,
                                  .withdrawal = MESSAGE_RETRACT};
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_passive_send to rank %u", rank);
    /* A purge in another thread may have withdrawn the offer that this call continues. */
    for (uint64_t fate = OFFER_WITHDRAWN; status == GASPI_SUCCESS && fate == OFFER_WITHDRAWN;)
        status = rpc_call(&request, &waiter, &fate);
    if (status == GASPI_ERROR)
        peer_fail(rank, NULL);
    return status;
}

#pragma weak gaspi_passive_send = pgaspi_passive_send
gaspi_return_t pgaspi_passive_send(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                   gaspi_rank_t rank, gaspi_size_t size, gaspi_timeout_t timeout)
{
    struct passive_buffer buffer = {.segment = segment, .offset = offset, .size = size};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(send_buffer(&buffer, rank, timeout));
}

/* `taken` stays NULL if another thread was faster. A message that does not fit stays on offer. */
static gaspi_return_t take_offer(const struct passive_buffer *buffer, struct offer **taken)
{
    char *address;
    rcu_read_lock();
    gaspi_return_t status = locate(buffer, &address);
    pthread_mutex_lock(&lock);
    const struct offer *oldest = LIST_ITEM(offers.first, struct offer, node);
    if (status == GASPI_SUCCESS && oldest && oldest->size > buffer->size)
        status = GASPI_ERR_INV_COMMSIZE;
    if (status == GASPI_SUCCESS)
        *taken = remove_offer(NULL);
    pthread_mutex_unlock(&lock);
    if (*taken && address)
        memcpy(address, (*taken)->bytes, (*taken)->size);
    rcu_read_unlock();
    return status;
}

static gaspi_return_t receive(const struct passive_buffer *buffer, gaspi_rank_t *sender,
                              gaspi_timeout_t timeout)
{
    if (!sender)
        return GASPI_ERR_NULLPTR;
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_passive_receive", 0);
    struct offer *offer = NULL;
    gaspi_return_t status = check_buffer(buffer);
    while (status == GASPI_SUCCESS && !offer) {
        if (waiter.will_sleep && !offer_count)
            runtime_test_cancel(NULL, NULL);
        status = offer_count
                     ? take_offer(buffer, &offer)
                     : waiter_pause(&waiter, &runtime.wakeup, WAIT_FOR_MESSAGE | WAIT_PASSIVELY);
    }
    if (offer) {
        *sender = offer->sender;
        rpc_reply(offer->sender, offer->rpc, GASPI_SUCCESS, OFFER_TAKEN);
        free(offer);
    }
    return status;
}

#pragma weak gaspi_passive_receive = pgaspi_passive_receive
gaspi_return_t pgaspi_passive_receive(gaspi_segment_id_t segment, gaspi_offset_t offset,
                                      gaspi_rank_t *sender, gaspi_size_t size,
                                      gaspi_timeout_t timeout)
{
    struct passive_buffer buffer = {.segment = segment, .offset = offset, .size = size};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(receive(&buffer, sender, timeout));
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
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(purge(timeout));
}

void passive_open(void)
{
    message_register(MESSAGE_OFFER, passive_on_offer);
    message_register(MESSAGE_RETRACT, passive_on_retract);
}
