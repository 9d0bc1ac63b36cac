#include "transports/verbs/rma/command_receive.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "lib/progress/waiter.h"
#include "lib/seam/command_target.h"
#include "transports/verbs/control/control_send.h"
#include "transports/verbs/rma/command_send.h"
#include "transports/verbs/rma/lane.h"
#include "transports/verbs/rma/send_queue.h"

/* A batch as far as it has been served. */
struct served_batch {
    struct list_node node;
    struct verbs_peer *peer;
    const char *parts; /* those that are left */
    size_t size, count, reply_size;
    struct {
        struct command_batch head;
        char replies[BATCH_BYTES];
    } answer;
};

static struct spinlock serving;
/* Batches whose stripes are held, and later ones of the same peers. Each has its parts behind it.
 */
static struct list postponed;

static COLD void refuse(struct verbs_peer *peer)
{
    verbs_peer_suspect(peer, (struct connection_error){.text = "it sent an invalid request"});
}

static enum service serve_parts(struct served_batch *batch)
{
    for (; batch->count; batch->count--) {
        struct command part;
        if (!command_decode(batch->parts, batch->size, VERBS_PART_LIMIT, &part) ||
            batch->reply_size + command_reply_size(&part) > BATCH_BYTES)
            return SERVICE_REFUSED;
        enum service service =
            command_serve(verbs_nic.host, &part, batch->answer.replies + batch->reply_size);
        if (service != SERVED)
            return service;
        batch->reply_size += command_reply_size(&part);
        batch->parts += command_wire_size(&part);
        batch->size -= command_wire_size(&part);
    }
    return batch->size ? SERVICE_REFUSED : SERVED;
}

/* False if it has to be postponed, or has to stay so. */
static bool serve(struct served_batch *batch)
{
    struct verbs_peer *peer = batch->peer;
    /* After a batch that was refused, a later one's count would cover data that is missing. */
    if (peer->has_error || peer->state == PEER_LOST)
        return true;
    LIST_FOR_EACH (earlier, &postponed, struct served_batch, node)
        if (earlier->peer == peer)
            return false;
    spinlock_lock(&serving, SIZE_MAX);
    enum service service = serve_parts(batch);
    spinlock_unlock(&serving);
    if (service == SERVICE_REFUSED)
        refuse(peer);
    else if (service == SERVED)
        control_qp_send(peer, MESSAGE_REPLIES, &batch->answer,
                        sizeof batch->answer.head + batch->reply_size);
    return service != SERVICE_POSTPONED;
}

static void serve_postponed(struct progress_task *task)
{
    pthread_mutex_lock(&verbs_peers.progress);
    struct list batches = postponed;
    postponed = (struct list){0};
    for (struct served_batch *batch;
         (batch = LIST_ITEM(list_take(&batches), struct served_batch, node));) {
        if (serve(batch))
            free(batch);
        else
            list_append(&postponed, &batch->node);
    }
    if (postponed.first)
        progress_schedule(task, POSTPONEMENT);
    pthread_mutex_unlock(&verbs_peers.progress);
}

static COLD void postpone(const struct served_batch *batch)
{
    static struct progress_task task = {.run = serve_postponed};
    struct served_batch *kept = malloc_retrying(sizeof *kept + batch->size, "an accumulate");
    if (!kept) {
        verbs_peer_suspect(batch->peer,
                           (struct connection_error){.action = "keep its request", .code = ENOMEM});
        return;
    }
    *kept = *batch;
    kept->parts = memcpy(kept + 1, batch->parts, batch->size);
    list_append(&postponed, &kept->node);
    progress_schedule(&task, POSTPONEMENT);
}

void commands_handle_batch(struct verbs_peer *peer, const char *message, size_t size)
{
    struct served_batch batch; /* without an initialiser, which would clear all replies */
    if (size < sizeof batch.answer.head) {
        refuse(peer);
        return;
    }
    memcpy(&batch.answer.head, message, sizeof batch.answer.head);
    batch.peer = peer;
    batch.parts = message + sizeof batch.answer.head;
    batch.size = size - sizeof batch.answer.head;
    batch.count = batch.answer.head.parts;
    batch.reply_size = 0;
    waiters_receive_messages();
    if (!serve(&batch))
        postpone(&batch);
}

void commands_close(void)
{
    while (postponed.first)
        free(LIST_ITEM(list_take(&postponed), struct served_batch, node));
}

void commands_handle_replies(struct verbs_peer *peer, const char *message, size_t size)
{
    struct command_batch head = {.queue = LANE_COUNT};
    if (size >= sizeof head)
        memcpy(&head, message, sizeof head);
    struct verbs_link *link =
        head.queue < LANE_COUNT ? verbs_lane_lock_link(head.queue, peer->entry.rank) : NULL;
    int ended =
        link ? commands_take_replies(link, head.parts, message + sizeof head, size - sizeof head)
             : -1;
    if (ended < 0)
        refuse(peer);
    if (!link)
        return;
    for (; ended > 0; ended--)
        send_queue_end_first(link);
    verbs_lane_progress_and_unlock(link->lane);
}

bool commands_try_synchronize(void)
{
    bool is_free = spinlock_try(&serving);
    if (is_free)
        spinlock_unlock(&serving);
    return is_free;
}
