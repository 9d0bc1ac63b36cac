#include "lib/rma/queue_table.h"

#include "lib/rma/tags.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void start_queue(struct queue *queue)
{
    queue->takeovers = 0;
    queue->unwaited = queue->waited = 0;
    tags_free_complete(queue);
    tags_bind(queue, GASPIX_EQ_NONE);
    queue_reset_limit(queue);
    queue->has_lost_request = queue->has_failure = false;
    if (sanitizer)
        queue->busy_lanes |= QUEUE_HAS_TAGS;
}

void queues_create_configured(void)
{
    for (unsigned id = 0; id < config.queue_num; id++)
        start_queue(&queues[id]);
}

static gaspi_return_t create(gaspi_queue_id_t *id)
{
    if (!id)
        return refuse_null("the result");
    pthread_mutex_lock(&table_lock);
    gaspi_queue_id_t unused = 0;
    while (queue_find(unused))
        unused++;
    if (unused < QUEUE_MAX)
        start_queue(&queues[unused]);
    pthread_mutex_unlock(&table_lock);
    if (unused == QUEUE_MAX)
        return REFUSAL(GASPI_ERROR, "all %d queues exist already", QUEUE_MAX);
    *id = unused;
    return GASPI_SUCCESS;
}

#pragma weak gaspi_queue_create = pgaspi_queue_create
gaspi_return_t pgaspi_queue_create(gaspi_queue_id_t *id, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(create(id));
}

/* The lanes stay, so requests under way go on, and the next queue with this id finds them ready. */
#pragma weak gaspi_queue_delete = pgaspi_queue_delete
gaspi_return_t pgaspi_queue_delete(gaspi_queue_id_t id)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    bool existed = id < QUEUE_MAX && atomic_exchange(&queues[id].limit, 0) != 0;
    return existed ? GASPI_SUCCESS : refuse_queue(id);
}

#pragma weak gaspi_queue_num = pgaspi_queue_num
gaspi_return_t pgaspi_queue_num(gaspi_number_t *count)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (!count)
        return refuse_null("the result");
    *count = 0;
    for (unsigned id = 0; id < QUEUE_MAX; id++)
        *count += queues[id].limit != 0;
    return GASPI_SUCCESS;
}

#pragma weak gaspi_queue_size = pgaspi_queue_size
gaspi_return_t pgaspi_queue_size(gaspi_queue_id_t id, gaspi_number_t *size)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (!size)
        return refuse_null("the result");
    const struct queue *queue = queue_find(id);
    if (!queue)
        return GASPI_ERR_INV_QUEUE;
    /* Other threads may post and wait in between, which can only make the room seem larger. */
    uint64_t posted = queue->posted;
    uint64_t room = larger(queue->limit, posted) - posted;
    *size = (gaspi_number_t)(config.queue_size_max - smaller(room, config.queue_size_max));
    return GASPI_SUCCESS;
}
