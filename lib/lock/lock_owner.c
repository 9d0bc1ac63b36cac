#include "lib/lock/lock_owner.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/list.h"
#include "common/shortage.h"
#include "lib/memory/region.h"
#include "lib/memory/segment.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/progress/progress_thread.h"
#include "lib/state/runtime.h"
#include "lib/util/remote_access.h"

/* A claim that waits, or a hold. */
struct claimant {
    struct list_node node;
    gaspi_rank_t rank;
    gaspix_lock_mode_t mode;
    uint64_t rpc;
};

/* It exists while the lock's word has LOCK_QUEUED. */
struct lock_queue {
    struct list_node node;
    struct lock_call name;
    struct list holders, waiters;
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list lock_queues;

gaspi_return_t lock_check_place(const struct descriptor *descriptor, size_t offset)
{
    size_t address = descriptor->address + offset;
    if (UNLIKELY(descriptor_is_on_gpu(descriptor)))
        return GASPI_ERR_INV_SEG;
    if (offset < descriptor->size &&
        (address % sizeof(uint64_t) || (offset % GASPIX_LOCK_SIZE && address % GASPIX_LOCK_SIZE)))
        return GASPI_ERR_UNALIGN_OFF;
    return range_check(offset, GASPIX_LOCK_SIZE, descriptor->size, GASPI_ERR_INV_REM_OFF);
}

/* One access to a lock's word, which is made only while its segment exists. */
struct word_access {
    const struct lock_call *name;
    enum { WORD_CLAIM, WORD_RELEASE, WORD_EXCHANGE } kind;
    gaspi_rank_t rank;
    uint64_t word;         /* for the exchange, in and out */
    gaspi_return_t status; /* TIMEOUT if a claim has to wait */
};

static void access_in_region(struct region *region, void *context)
{
    struct word_access *access = context;
    const struct lock_call *name = access->name;
    /* The observer of deletions may have run already, so no queue must be made any more. */
    if (regions[name->segment] != region && !runtime_is_leaving())
        return;
    if ((access->status = lock_check_place(&region->descriptor, name->offset)) != GASPI_SUCCESS)
        return;
    _Atomic uint64_t *word = (void *)(region->data + name->offset);
    remote_access_begin();
    if (access->kind == WORD_EXCHANGE)
        access->word = atomic_exchange(word, access->word);
    else if (access->kind == WORD_RELEASE)
        access->status = lock_word_release(word, access->rank) ? GASPI_SUCCESS : GASPI_ERROR;
    else if (!lock_word_try(word, access->rank, (gaspix_lock_mode_t)name->step))
        access->status = GASPI_TIMEOUT;
    remote_access_end();
}

static gaspi_return_t access_word(struct word_access *access)
{
    access->status = GASPI_ERR_INV_SEG;
    region_visit((gaspi_segment_id_t)access->name->segment, access->name->generation,
                 access_in_region, access);
    return access->status;
}

static struct claimant *claimant_of(struct list_node *node)
{
    return LIST_ITEM(node, struct claimant, node);
}

static void free_claimants(struct list *claimants)
{
    while (claimants->first)
        free(claimant_of(list_take(claimants)));
}

static bool is_gone(gaspi_rank_t rank)
{
    return peer_is(rank, PEER_SILENT);
}

static void drop_gone(struct list *claimants)
{
    struct list kept = {0};
    for (struct claimant *claimant; (claimant = claimant_of(list_take(claimants)));) {
        if (is_gone(claimant->rank))
            free(claimant);
        else
            list_append(&kept, &claimant->node);
    }
    *claimants = kept;
}

/* Takes out the rank's first one, or with an RPC other than 0 that one. False if there is none. */
static bool drop_one(struct list *claimants, gaspi_rank_t rank, uint64_t rpc)
{
    struct list_node *previous = NULL;
    for (struct list_node *node = claimants->first; node; previous = node, node = node->next) {
        struct claimant *claimant = claimant_of(node);
        if (claimant->rank == rank && (!rpc || claimant->rpc == rpc)) {
            list_remove(claimants, previous, node);
            free(claimant);
            return true;
        }
    }
    return false;
}

/* Moves the holders that are gone to a list of their own, once they are the only obstacle. Until
 * then they stay, so that the next holder learns of them. */
static bool make_room(struct lock_queue *queue, const struct claimant *waiter, struct list *gone)
{
    LIST_FOR_EACH (holder, &queue->holders, struct claimant, node)
        if ((holder->mode == GASPIX_EXCLUSIVE || waiter->mode == GASPIX_EXCLUSIVE) &&
            !is_gone(holder->rank))
            return false;
    struct list kept = {0};
    for (struct claimant *holder; (holder = claimant_of(list_take(&queue->holders)));)
        list_append(is_gone(holder->rank) ? gone : &kept, &holder->node);
    queue->holders = kept;
    return true;
}

static void grant_in_order(struct lock_queue *queue)
{
    struct list gone = {0};
    bool has_room = false;
    for (struct claimant *waiter; (waiter = claimant_of(queue->waiters.first));) {
        if (is_gone(waiter->rank)) {
            free(claimant_of(list_take(&queue->waiters)));
            continue;
        }
        /* Behind a shared grant, further shared ones need no look at the holders. */
        if (!(has_room && waiter->mode == GASPIX_SHARED) && !make_room(queue, waiter, &gone))
            break;
        has_room = waiter->mode == GASPIX_SHARED;
        list_append(&queue->holders, list_take(&queue->waiters));
        LIST_FOR_EACH (lost, &gone, struct claimant, node)
            message_send_retrying(
                waiter->rank,
                (struct message_head){.type = MESSAGE_LOCK_HOLDER_LOST, .subject = lost->rank},
                NULL, 0);
        rpc_reply(waiter->rank, waiter->rpc, GASPI_SUCCESS, 0);
    }
    free_claimants(&gone);
}

static void destroy(struct lock_queue *queue)
{
    struct list_node *previous = NULL;
    for (struct list_node *node = lock_queues.first; node != &queue->node; node = node->next)
        previous = node;
    list_remove(&lock_queues, previous, &queue->node);
    free_claimants(&queue->holders);
    free_claimants(&queue->waiters);
    free(queue);
}

/* After any change. The queue is destroyed once the word can name the holders again. */
static void settle(struct lock_queue *queue)
{
    grant_in_order(queue);
    if (queue->waiters.first)
        return;
    struct word_access access = {.name = &queue->name, .kind = WORD_EXCHANGE};
    unsigned slot = 0;
    LIST_FOR_EACH (holder, &queue->holders, struct claimant, node) {
        if (slot == LOCK_SLOTS)
            return;
        access.word |= lock_slot_with(holder->rank, slot++) |
                       (holder->mode == GASPIX_EXCLUSIVE ? LOCK_EXCLUSIVE : 0);
    }
    access_word(&access);
    destroy(queue);
}

static struct lock_queue *find_queue(const struct lock_call *name)
{
    LIST_FOR_EACH (queue, &lock_queues, struct lock_queue, node)
        if (queue->name.offset == name->offset && queue->name.generation == name->generation &&
            queue->name.segment == name->segment)
            return queue;
    return NULL;
}

/* So that its end is noticed. */
static void watch(gaspi_rank_t rank)
{
    if (rank != runtime.job.rank && !runtime_is_leaving())
        route_act(rank, PEER_ACTION_WATCH);
}

/* Another rank's call must not fail for a passing shortage here. */
static void *allocate_for(gaspi_rank_t claimant, size_t size)
{
    return claimant == runtime.job.rank ? malloc(size) : malloc_retrying(size, "a lock's queue");
}

/* Takes the holders out of the word. */
static gaspi_return_t create_queue(const struct lock_call *name, gaspi_rank_t claimant,
                                   struct lock_queue **made)
{
    struct lock_queue *queue = allocate_for(claimant, sizeof *queue);
    struct claimant *spare[LOCK_SLOTS] = {0};
    bool has_memory = queue != NULL;
    for (unsigned slot = 0; slot < LOCK_SLOTS && has_memory; slot++)
        has_memory = (spare[slot] = allocate_for(claimant, sizeof *spare[slot])) != NULL;
    struct word_access access = {.name = name, .kind = WORD_EXCHANGE, .word = LOCK_QUEUED};
    gaspi_return_t status = has_memory ? access_word(&access) : out_of_memory("a lock's queue");
    struct list holders = {0};
    for (unsigned slot = 0; slot < LOCK_SLOTS; slot++) {
        unsigned holder = lock_slot(access.word, slot);
        if (status != GASPI_SUCCESS || !holder || holder > runtime.job.rank_count) {
            free(spare[slot]);
            continue;
        }
        *spare[slot] = (struct claimant){.rank = (gaspi_rank_t)(holder - 1),
                                         .mode = access.word & LOCK_EXCLUSIVE ? GASPIX_EXCLUSIVE
                                                                              : GASPIX_SHARED};
        list_append(&holders, &spare[slot]->node);
        watch(spare[slot]->rank);
    }
    if (status != GASPI_SUCCESS) {
        free(queue);
        return status;
    }
    *queue = (struct lock_queue){.name = *name, .holders = holders};
    list_append(&lock_queues, &queue->node);
    *made = queue;
    return GASPI_SUCCESS;
}

/* TIMEOUT if the queue has taken the claim, and will reply. */
static gaspi_return_t claim(const struct lock_call *call, gaspi_rank_t rank, uint64_t rpc)
{
    struct lock_queue *queue = find_queue(call);
    gaspi_return_t status =
        queue ? GASPI_TIMEOUT
              : access_word(&(struct word_access){.name = call, .kind = WORD_CLAIM, .rank = rank});
    if (status != GASPI_TIMEOUT)
        return status;
    struct claimant *waiter = allocate_for(rank, sizeof *waiter);
    if (!waiter)
        return out_of_memory("a lock's queue");
    if (!queue && (status = create_queue(call, rank, &queue)) != GASPI_SUCCESS) {
        free(waiter);
        return status;
    }
    *waiter = (struct claimant){.rank = rank, .mode = (gaspix_lock_mode_t)call->step, .rpc = rpc};
    list_append(&queue->waiters, &waiter->node);
    watch(rank);
    settle(queue);
    return GASPI_TIMEOUT;
}

static gaspi_return_t release(const struct lock_call *call, gaspi_rank_t rank)
{
    struct lock_queue *queue = find_queue(call);
    if (!queue)
        return access_word(&(struct word_access){.name = call, .kind = WORD_RELEASE, .rank = rank});
    if (!drop_one(&queue->holders, rank, 0))
        return GASPI_ERROR;
    settle(queue);
    return GASPI_SUCCESS;
}

static void on_call(const struct message *message)
{
    struct lock_call call;
    if (!message_read(message, &call, sizeof call) || call.segment >= LIBRARY_SEGMENT ||
        call.step > LOCK_RELEASE)
        return;
    pthread_mutex_lock(&table_lock);
    gaspi_return_t status = call.step == LOCK_RELEASE
                                ? release(&call, message->sender)
                                : claim(&call, message->sender, message->head.subject);
    pthread_mutex_unlock(&table_lock);
    if (status != GASPI_TIMEOUT)
        rpc_reply(message->sender, message->head.subject, status, 0);
}

/* A claim that is not found has had its reply. */
static void on_withdrawal(const struct message *message)
{
    pthread_mutex_lock(&table_lock);
    LIST_FOR_EACH (queue, &lock_queues, struct lock_queue, node) {
        if (message->head.subject &&
            drop_one(&queue->waiters, message->sender, message->head.subject)) {
            settle(queue);
            rpc_reply(message->sender, message->head.subject, LOCK_WITHDRAWN, 0);
            break;
        }
    }
    pthread_mutex_unlock(&table_lock);
}

static void on_holder_lost(const struct message *message)
{
    if (message->head.subject < runtime.job.rank_count)
        peer_fail((gaspi_rank_t)message->head.subject,
                  "it held a lock when it ended or was cut off; see why it did, or unlock before "
                  "gaspi_proc_term");
}

static struct lock_queue *queue_of(struct list_node *node)
{
    return LIST_ITEM(node, struct lock_queue, node);
}

static void settle_all(struct progress_task *task)
{
    /* The lock's holder may be in a signal handler that waits for this thread. */
    if (pthread_mutex_trylock(&table_lock) != 0) {
        progress_schedule(task, MILLISECOND);
        return;
    }
    for (struct lock_queue *queue = queue_of(lock_queues.first), *next; queue; queue = next) {
        next = queue_of(queue->node.next);
        drop_gone(&queue->waiters);
        settle(queue);
    }
    pthread_mutex_unlock(&table_lock);
}

static void on_peer_change(unsigned rank)
{
    static struct progress_task task = {.run = settle_all};
    if (is_gone((gaspi_rank_t)rank))
        progress_request(&task);
}

static void on_deletion(unsigned segment)
{
    pthread_mutex_lock(&table_lock);
    for (struct lock_queue *queue = queue_of(lock_queues.first), *next; queue; queue = next) {
        next = queue_of(queue->node.next);
        if (queue->name.segment != segment)
            continue;
        LIST_FOR_EACH (waiter, &queue->waiters, struct claimant, node)
            rpc_reply(waiter->rank, waiter->rpc, GASPI_ERR_INV_SEG, 0);
        destroy(queue);
    }
    pthread_mutex_unlock(&table_lock);
}

void lock_owner_open(void)
{
    static struct observer peer_observer = {.notify = on_peer_change};
    static struct observer deletion_observer = {.notify = on_deletion};
    observers_add(&peers.on_change, &peer_observer);
    observers_add(&segment_deletions, &deletion_observer);
    message_register(MESSAGE_LOCK, on_call);
    message_register(MESSAGE_LOCK_WITHDRAWAL, on_withdrawal);
    message_register(MESSAGE_LOCK_HOLDER_LOST, on_holder_lost);
}

void lock_owner_close(void)
{
    while (lock_queues.first)
        destroy(queue_of(lock_queues.first));
}
