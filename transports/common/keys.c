#include "transports/common/keys.h"

#include <limits.h>
#include <string.h>

/* The key to a local segment, and the ranks that hold it. Under the lock. */
struct key_offer {
    struct key_offer *next;
    struct region *region;
    struct key_message grant;
    bool is_recalled;
    size_t holder_count;
    uint8_t holders[]; /* a bit per rank */
};

/* The owner's side. */

static bool holds(const struct key_offer *offer, gaspi_rank_t rank)
{
    return offer->holders[rank / CHAR_BIT] & 1U << rank % CHAR_BIT;
}

static void set_holding(struct key_offer *offer, gaspi_rank_t rank, bool is_holding)
{
    if (holds(offer, rank) == is_holding)
        return;
    offer->holders[rank / CHAR_BIT] ^= (uint8_t)(1U << rank % CHAR_BIT);
    offer->holder_count = is_holding ? offer->holder_count + 1 : offer->holder_count - 1;
}

/* The place in the list that points to the offer, or to NULL. */
static struct key_offer **find_offer(struct key_exchange *exchange, uint32_t generation)
{
    struct key_offer **link = &exchange->offers;
    while (*link && (*link)->grant.segment.generation != generation)
        link = &(*link)->next;
    return link;
}

static struct region *remove_offer(struct key_offer **link)
{
    struct key_offer *offer = *link;
    struct region *region = offer->region;
    *link = offer->next;
    free(offer);
    return region;
}

bool keys_offer(struct key_exchange *exchange, struct region *region, struct target data,
                struct target notifications, uint32_t alias)
{
    struct key_offer *offer =
        calloc(1, sizeof *offer + exchange->peers->host->rank_count / CHAR_BIT + 1);
    if (!offer)
        return false;
    offer->region = region;
    offer->grant = (struct key_message){KEY_GRANT,
                                        alias,
                                        {region->descriptor.generation, region->descriptor.id},
                                        data,
                                        notifications};
    pthread_mutex_lock(exchange->lock);
    offer->next = exchange->offers;
    exchange->offers = offer;
    pthread_mutex_unlock(exchange->lock);
    return true;
}

bool keys_recall(struct key_exchange *exchange, const struct region *region)
{
    pthread_mutex_lock(exchange->lock);
    struct key_offer **link = find_offer(exchange, region->descriptor.generation), *offer = *link;
    struct key_message recall = {.kind = KEY_RECALL, .segment = offer->grant.segment};
    for (struct peer_entry *peer = exchange->peers->first; peer && !offer->is_recalled;
         peer = peer->next)
        if (holds(offer, peer->rank))
            exchange->send(peer, &recall, false);
    offer->is_recalled = true;
    bool is_unheld = offer->holder_count == 0;
    if (is_unheld)
        remove_offer(link);
    pthread_mutex_unlock(exchange->lock);
    return is_unheld;
}

struct region *keys_take_offer(struct key_exchange *exchange)
{
    return exchange->offers ? remove_offer(&exchange->offers) : NULL;
}

static void handle_request(struct key_exchange *exchange, struct peer_entry *peer,
                           struct segment_name segment)
{
    struct key_message refusal = {.kind = KEY_REFUSAL, .segment = segment};
    pthread_mutex_lock(exchange->lock);
    struct key_offer *offer =
        peer->table->host->find_region((gaspi_segment_id_t)segment.id, segment.generation)
            ? *find_offer(exchange, segment.generation)
            : NULL;
    if (offer)
        set_holding(offer, peer->rank, true);
    exchange->send(peer, offer ? &offer->grant : &refusal, false);
    pthread_mutex_unlock(exchange->lock);
}

static void handle_return(struct key_exchange *exchange, const struct peer_entry *peer,
                          uint32_t generation)
{
    pthread_mutex_lock(exchange->lock);
    struct key_offer *offer = *find_offer(exchange, generation);
    if (offer && offer->is_recalled)
        set_holding(offer, peer->rank, false);
    pthread_mutex_unlock(exchange->lock);
    futex_event_signal(peer->table->host->wakeup);
}

/* The holder's side. */

/* The place in the peer's list that points to the key, or to NULL. Under the lock. */
static struct key **find_key(struct peer_entry *peer, uint32_t generation)
{
    struct key **link = &peer->keys;
    while (*link && (*link)->segment.generation != generation)
        link = &(*link)->next;
    return link;
}

/* Takes the key off the peer's list. Under the lock. */
static void make_void(struct key **link)
{
    struct key *key = *link;
    key->state = KEY_VOID;
    key->fast_max = key->fast_notify_max = key->fast_immediate_max = 0;
    *link = key->next;
}

/* Under the lock. NULL without memory. */
static struct key *find_or_request(struct key_exchange *exchange, struct peer_entry *peer,
                                   struct segment_name segment)
{
    struct key **link = find_key(peer, segment.generation);
    if (*link)
        return *link;
    struct key *key = malloc(sizeof *key);
    struct key_message request = {.kind = KEY_REQUEST, .segment = segment};
    if (!key || !exchange->send(peer, &request, true)) {
        free(key);
        return NULL;
    }
    *key = (struct key){
        .state = peer->is_lost ? KEY_VOID : KEY_REQUESTED, .references = 1, .segment = segment};
    *link = key;
    return key;
}

struct remote_segment *keys_attach(struct key_exchange *exchange, gaspi_rank_t rank,
                                   const struct descriptor *descriptor)
{
    struct peer_entry *peer = peer_table_get(exchange->peers, rank);
    struct keyed_remote *keyed = peer ? calloc(1, sizeof *keyed) : NULL;
    if (!keyed)
        return NULL;
    pthread_mutex_lock(exchange->lock);
    struct key *key = find_or_request(
        exchange, peer, (struct segment_name){descriptor->generation, descriptor->id});
    if (key)
        keyed->key = key_retain(key);
    pthread_mutex_unlock(exchange->lock);
    if (key)
        return &keyed->remote;
    free(keyed);
    return NULL;
}

void keys_detach(struct remote_segment *remote)
{
    key_release(key_of(remote));
    free(CONTAINER_OF(remote, struct keyed_remote, remote));
}

static gaspi_return_t start_atomic(struct key_exchange *exchange, struct peer_entry *peer,
                                   struct nic_atomic *atomic)
{
    if (peer->is_lost)
        return GASPI_ERROR;
    struct key *key = find_or_request(
        exchange, peer,
        (struct segment_name){atomic->operands.generation, atomic->operands.segment});
    if (!key)
        return GASPI_ERR_MEMALLOC;
    if (key->state == KEY_HELD)
        return exchange->post_atomic(peer, atomic, key->data) ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
    struct nic_atomic **end = &key->atomics;
    while (*end)
        end = &(*end)->next;
    atomic->next = NULL;
    *end = atomic;
    return GASPI_SUCCESS;
}

gaspi_return_t keys_atomic(struct key_exchange *exchange, const struct request *request)
{
    struct peer_entry *peer = peer_table_get(exchange->peers, request->rank);
    if (!peer)
        return GASPI_ERR_MEMALLOC;
    pthread_mutex_lock(exchange->lock);
    gaspi_return_t status = start_atomic(exchange, peer, request->atomic);
    if (status == GASPI_SUCCESS) /* its release needs the lock first */
        completion_hold(&request->atomic->completion);
    pthread_mutex_unlock(exchange->lock);
    return status;
}

static void fail_atomics(struct nic_atomic *atomic, gaspi_return_t status)
{
    for (struct nic_atomic *next; atomic; atomic = next) {
        next = atomic->next;
        completion_release(&atomic->completion, status);
    }
}

static void handle_answer(struct key_exchange *exchange, struct peer_entry *peer,
                          const struct key_message *answer)
{
    pthread_mutex_lock(exchange->lock);
    struct key **link = find_key(peer, answer->segment.generation), *key = *link;
    if (!key || key->state != KEY_REQUESTED) {
        pthread_mutex_unlock(exchange->lock);
        return;
    }
    struct nic_atomic *waiting = key->atomics;
    key->atomics = NULL;
    if (answer->kind == KEY_GRANT) {
        key->alias = answer->alias;
        key->data = answer->data;
        key->notifications = answer->notifications;
        key->state = KEY_HELD;
        if (exchange->set_fast_limits)
            exchange->set_fast_limits(peer, key);
        while (waiting && exchange->post_atomic(peer, waiting, key->data))
            waiting = waiting->next;
    } else {
        make_void(link);
        key_release(key);
    }
    pthread_mutex_unlock(exchange->lock);
    fail_atomics(waiting, answer->kind == KEY_GRANT ? GASPI_ERR_MEMALLOC : GASPI_ERR_INV_SEG);
    exchange->resume(peer);
}

static void handle_recall(struct key_exchange *exchange, struct peer_entry *peer,
                          uint32_t generation)
{
    pthread_mutex_lock(exchange->lock);
    struct key **link = find_key(peer, generation), *key = *link;
    if (key) {
        make_void(link);
        key->next = peer->recalled_keys;
        peer->recalled_keys = key;
    }
    pthread_mutex_unlock(exchange->lock);
    exchange->fence(peer);
    keys_return_recalled(exchange, peer);
}

static void release_all(struct key **list)
{
    for (struct key *key; (key = *list); key_release(key))
        *list = key->next;
}

void keys_return_recalled(struct key_exchange *exchange, struct peer_entry *peer)
{
    if (!peer->recalled_keys || !exchange->has_passed_fence(peer))
        return;
    pthread_mutex_lock(exchange->lock);
    for (const struct key *key = peer->recalled_keys; key; key = key->next)
        exchange->send(peer, &(struct key_message){.kind = KEY_RETURN, .segment = key->segment},
                       false);
    pthread_mutex_unlock(exchange->lock);
    release_all(&peer->recalled_keys);
}

void keys_handle_message(struct key_exchange *exchange, struct peer_entry *peer, const void *body,
                         size_t size)
{
    struct key_message message;
    if (size != sizeof message)
        return;
    memcpy(&message, body, sizeof message);
    if (message.kind == KEY_REQUEST)
        handle_request(exchange, peer, message.segment);
    else if (message.kind == KEY_RECALL)
        handle_recall(exchange, peer, message.segment.generation);
    else if (message.kind == KEY_RETURN)
        handle_return(exchange, peer, message.segment.generation);
    else
        handle_answer(exchange, peer, &message);
}

void keys_forget(struct key_exchange *exchange, struct peer_entry *peer)
{
    pthread_mutex_lock(exchange->lock);
    struct key *keys = peer->keys;
    while (peer->keys)
        make_void(&peer->keys);
    for (struct key_offer *offer = exchange->offers; offer; offer = offer->next)
        set_holding(offer, peer->rank, false);
    pthread_mutex_unlock(exchange->lock);
    for (const struct key *key = keys; key; key = key->next)
        fail_atomics(key->atomics, GASPI_ERROR);
    release_all(&keys);
    release_all(&peer->recalled_keys);
}

void keys_free(struct peer_entry *peer)
{
    release_all(&peer->keys);
    release_all(&peer->recalled_keys);
}
