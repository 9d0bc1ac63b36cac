#include "lib/rma/tags.h"

#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"

/* A handler's tags take no entries, which bound those of other threads. */
enum { UNTAKEN_TAGS_MAX = 1 << 20 };

/* One queue's tagged operations. Under the queue's lock, but for the atomic members. */
static struct tag_table {
    _Alignas(CACHE_LINE) _Atomic gaspix_eq_t binding;
    size_t under_way;
    struct list_node *_Atomic finished; /* a stack of those that need only be reported */
    /* Complete, for gaspi_request_wait. The oldest `without_entries` of them hold no entries. */
    struct list complete;
    size_t complete_count, without_entries;
    unsigned complete_entries;
} tables[QUEUE_MAX];

static _Alignas(
    CACHE_LINE) _Atomic unsigned pending; /* a bit for each queue with operations under way */

static const struct event_sink *sink;

static unsigned bit_of(const struct queue *queue)
{
    return 1U << (queue - queues);
}

static struct tag_table *table_of(const struct queue *queue)
{
    return &tables[queue - queues];
}

static struct tag_table *lock(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    return table_of(queue);
}

static void report(struct queue *queue, struct tagged *tagged)
{
    struct tag_table *table = table_of(queue);
    bool is_lost = peer_is(tagged->rank, PEER_CORRUPT);
    if (is_lost || tagged->completion.status == GASPI_ERROR)
        tagged->event.status = GASPI_ERROR;
    if (is_lost)
        queue->has_lost_request = true;
    if (tagged->eq != GASPIX_EQ_NONE) {
        queue_release_entries(queue, tagged->entries);
        sink->deliver(tagged->eq, &tagged->event);
    } else {
        list_append(&table->complete, &tagged->event.node);
        table->complete_count++;
        table->complete_entries += tagged->entries;
    }
    futex_event_signal(&queue->wakeup);
}

/* It may run under a transport's lock, which comes after the queue's. */
static void note_finished(struct completion *completion)
{
    struct tagged *tagged = CONTAINER_OF(completion, struct tagged, completion);
    stack_push(&tables[tagged->queue].finished, &tagged->event.node);
}

/* The oldest first. */
static struct list take_finished(struct tag_table *table)
{
    struct list newest_first = {.first = atomic_exchange(&table->finished, NULL)};
    struct list oldest_first = {0};
    for (struct list_node *node; (node = list_take(&newest_first)); oldest_first.first = node)
        node->next = oldest_first.first;
    return oldest_first;
}

static void report_finished(struct queue *queue)
{
    struct tag_table *table = table_of(queue);
    if (!table->finished)
        return;
    for (struct list finished = take_finished(table); finished.first; table->under_way--)
        report(queue, CONTAINER_OF(event_take(&finished), struct tagged, event));
    if (!table->under_way)
        pending &= ~bit_of(queue);
}

static void reap(struct queue *queue)
{
    if (table_of(queue)->under_way) {
        queue_progress(queue);
        report_finished(queue);
    }
}

static gaspi_return_t accept_locked(struct queue *queue, unsigned entries)
{
    if (!(queue->busy_lanes & QUEUE_HAS_TAGS))
        queue->busy_lanes |= QUEUE_HAS_TAGS;
    if (is_in_handler &&
        table_of(queue)->under_way + table_of(queue)->complete_count >= UNTAKEN_TAGS_MAX)
        return REFUSAL(GASPI_ERR_MEMALLOC,
                       "%d tags of the queue have not been taken, which is the limit for a handler",
                       UNTAKEN_TAGS_MAX);
    if (is_in_handler || queue_hold_entries(queue, entries))
        return GASPI_SUCCESS;
    reap(queue);
    return queue_hold_entries(queue, entries) ? GASPI_SUCCESS : GASPI_QUEUE_FULL;
}

gaspi_return_t tags_accept(struct queue *queue, gaspi_tag_t tag, gaspi_rank_t rank,
                           unsigned entries, struct tagged **tagged)
{
    *tagged = malloc(sizeof **tagged);
    if (!*tagged)
        return out_of_memory("a request");
    queue_note_target(queue, rank);
    if (is_in_handler)
        entries = 0;
    struct tag_table *table = lock(queue);
    gaspix_eq_t eq = table->binding;
    **tagged = (struct tagged){.event.tag = tag,
                               .completion = {.pending = 1, .done = note_finished},
                               .queue = (gaspi_queue_id_t)(queue - queues),
                               .eq = sink->exists(eq) ? eq : GASPIX_EQ_NONE,
                               .rank = rank,
                               .entries = entries};
    gaspi_return_t status = accept_locked(queue, entries);
    pthread_mutex_unlock(&queue->lock);
    if (status != GASPI_SUCCESS)
        free(*tagged);
    return status;
}

gaspi_return_t tags_follow(struct queue *queue, struct tagged *tagged, gaspi_return_t status)
{
    struct tag_table *table = lock(queue);
    /* If the transport releases the completion last, `note_finished` takes over. */
    bool is_under_way = tagged->completion.pending > 1 && --tagged->completion.pending > 0;
    if (is_under_way) {
        if (table->under_way++ == 0)
            pending |= bit_of(queue);
    } else if (status == GASPI_SUCCESS) {
        report_finished(queue);
        report(queue, tagged);
    } else {
        queue_release_entries(queue, tagged->entries);
        free(tagged);
    }
    pthread_mutex_unlock(&queue->lock);
    if (is_under_way) {
        futex_event_signal(&queue->wakeup);
        sink->note_pending();
    }
    return status == GASPI_ERR_MEMALLOC ? out_of_memory("a request") : status;
}

bool tags_are_pending(void)
{
    return pending != 0;
}

bool tags_reap(void)
{
    bool has_seen_all = true;
    for (unsigned left = pending; left; left &= left - 1) {
        struct queue *queue = &queues[__builtin_ctz(left)];
        if (pthread_mutex_trylock(&queue->lock) == 0) {
            reap(queue);
            pthread_mutex_unlock(&queue->lock);
        } else {
            has_seen_all = false;
        }
    }
    return has_seen_all;
}

gaspi_number_t tags_take(struct queue *queue, gaspi_number_t room, gaspi_tag_t *tags,
                         gaspi_status_t *statuses, bool *is_empty)
{
    struct tag_table *table = lock(queue);
    reap(queue);
    gaspi_number_t count = 0;
    unsigned entries = 0;
    for (struct event *event; count < room && (event = event_take(&table->complete));) {
        tags[count] = event->tag;
        statuses[count++].error = event->status;
        if (table->without_entries)
            table->without_entries--;
        else
            entries += CONTAINER_OF(event, struct tagged, event)->entries;
        free(event);
    }
    table->complete_count -= count;
    table->complete_entries -= entries;
    if (entries)
        queue_release_entries(queue, entries);
    *is_empty = queue->held == 0 && !table->under_way;
    pthread_mutex_unlock(&queue->lock);
    return count;
}

void tags_free_complete(struct queue *queue)
{
    struct tag_table *table = lock(queue);
    reap(queue);
    queue_release_entries(queue, table->complete_entries);
    table->complete_entries = 0;
    table->without_entries = table->complete_count;
    pthread_mutex_unlock(&queue->lock);
}

void tags_close(void)
{
    for (struct tag_table *table = tables; table < tables + QUEUE_MAX; table++) {
        struct list finished = take_finished(table);
        events_free(&finished);
        events_free(&table->complete);
        *table = (struct tag_table){0};
    }
    pending = 0;
}

void tags_bind(const struct queue *queue, gaspix_eq_t eq)
{
    table_of(queue)->binding = eq;
}

void tags_open(const struct event_sink *event_sink)
{
    sink = event_sink;
}
