#include "lib/rma/gpu/chunk_server.h"

#include <stdlib.h>

#include "common/cancel.h"
#include "common/shortage.h"
#include "lib/memory/copier.h"
#include "lib/memory/region.h"
#include "lib/net/peer.h"
#include "lib/rma/gpu/chunk.h"
#include "lib/rma/gpu/poller.h"
#include "lib/state/runtime.h"
#include "lib/util/remote_access.h"
#include "lib/util/spinlock.h"

/* A chunk whose copy has begun, if it needs one. */
struct served_chunk {
    struct kept_message *message;
    struct region *region; /* in use; NULL if it has been deleted, or the chunk names none */
    struct copier_slot *slot;
    bool has_failed;
};

static struct list_node *_Atomic arrived;
static struct gpu_poller poller;

static struct {
    struct spinlock lock;
    struct list_node *waiting;
    struct served_chunk window[COPIER_SLOTS]; /* so each finds a slot */
    unsigned begun, ended;
    struct copier *copiers;
    char *reply; /* CHUNK_SIZE_MAX bytes */
    /* By rank, a bit for each queue: a chunk has failed, so the notifications behind it must too.
     */
    uint32_t *failures;
} server;

_Static_assert(LANE_COUNT <= 32, "a bit for each queue");

static const struct chunk_head *head_of(const struct kept_message *message)
{
    return (const struct chunk_head *)message->body;
}

static const struct chunk_range *ranges_of(const struct kept_message *message)
{
    return (const struct chunk_range *)(head_of(message) + 1);
}

static char *data_of(struct kept_message *message)
{
    return (char *)(ranges_of(message) + head_of(message)->range_count);
}

static bool is_sound(const struct kept_message *message, const struct region *region)
{
    const struct chunk_head *head = head_of(message);
    if (head->kind > CHUNK_FLUSH || head->range_count > CHUNK_RANGES_MAX ||
        head->size > CHUNK_SIZE_MAX || head->id >= config.notification_num ||
        message->size != sizeof *head + head->range_count * sizeof(struct chunk_range) +
                             (head->kind == CHUNK_WRITE ? head->size : 0))
        return false;
    size_t left = head->size;
    for (const struct chunk_range *range = ranges_of(message);
         range < ranges_of(message) + head->range_count; left -= range++->size)
        if (!range->size || range->size > left ||
            (region && !range_fits(range->offset, range->size, region->size)))
            return false;
    return !left;
}

/* Between the segment and the packed bytes: by the GPU if the chunk has a slot. */
static void copy_ranges(const struct served_chunk *chunk, char *packed)
{
    const struct chunk_head *head = head_of(chunk->message);
    const struct chunk_range *range = ranges_of(chunk->message);
    for (uint32_t i = 0; i < head->range_count; i++, packed += range++->size) {
        char *to = head->kind == CHUNK_WRITE ? chunk->region->data + range->offset : packed;
        char *from = head->kind == CHUNK_WRITE ? packed : chunk->region->data + range->offset;
        if (chunk->slot)
            copier_add(chunk->slot, to, from, range->size);
        else
            copy_bytes(to, from, range->size);
    }
}

static void begin(struct served_chunk *chunk, struct kept_message *message)
{
    const struct chunk_head *head = head_of(message);
    struct region *region =
        head->kind == CHUNK_FLUSH ? NULL : region_use_served(head->segment, head->generation);
    *chunk = (struct served_chunk){message, region, .has_failed = !is_sound(message, region)};
    if (chunk->has_failed || !region || !region->gpu || head->kind > CHUNK_READ)
        return;
    struct copier *copier = copier_for(&server.copiers, &region->gpu->device);
    if ((chunk->has_failed = !copier))
        return;
    chunk->slot = copier_take(copier);
    if (head->kind == CHUNK_WRITE)
        memcpy(chunk->slot->buffer, data_of(message), head->size);
    copy_ranges(chunk, chunk->slot->buffer);
    copier_start(chunk->slot);
}

/* What the CPU does comes last, so that it follows the copies of all earlier chunks. */
static bool take_effect(const struct served_chunk *chunk)
{
    const struct chunk_head *head = head_of(chunk->message);
    if (head->kind == CHUNK_FLUSH)
        return gpu_flush_writes() == GPU_OK;
    if (chunk->slot)
        return copier_poll(chunk->slot) == GPU_OK;
    if (chunk->region && head->kind > CHUNK_READ) {
        notification_update(chunk->region->notifications, (gaspi_notification_id_t)head->id,
                            head->value, head->kind == CHUNK_ADD);
    } else if (chunk->region) {
        remote_access_begin();
        copy_ranges(chunk, head->kind == CHUNK_WRITE ? data_of(chunk->message) : server.reply);
        remote_access_end();
    }
    return true;
}

static void release(struct served_chunk *chunk)
{
    if (chunk->region)
        region_end_use(chunk->region);
    free(chunk->message);
}

static void end(struct served_chunk *chunk)
{
    const struct chunk_head *head = head_of(chunk->message);
    gaspi_rank_t sender = chunk->message->sender;
    uint32_t bit = UINT32_C(1) << head->queue % LANE_COUNT;
    if (head->is_first)
        server.failures[sender] &= ~bit;
    bool has_failed = chunk->has_failed || (server.failures[sender] & bit) || !take_effect(chunk);
    if (has_failed)
        server.failures[sender] |= bit;
    struct message_head answer = {MESSAGE_CHUNK_ANSWER, has_failed ? GASPI_ERROR : GASPI_SUCCESS,
                                  head->queue};
    bool has_data = !has_failed && chunk->region && head->kind == CHUNK_READ;
    message_send_retrying(sender, answer, chunk->slot ? chunk->slot->buffer : server.reply,
                          has_data ? head->size : 0);
    if (chunk->slot)
        copier_give_back(chunk->slot);
    release(chunk);
}

static bool has_memory(void)
{
    if (!server.failures)
        server.failures = calloc(runtime.job.rank_count, sizeof *server.failures);
    if (!server.reply)
        server.reply = malloc(CHUNK_SIZE_MAX);
    return server.failures && server.reply;
}

static bool begin_next(void)
{
    if (server.begun - server.ended == COPIER_SLOTS ||
        (!server.waiting && !(server.waiting = kept_messages_take(&arrived))))
        return false;
    struct kept_message *message = LIST_ITEM(server.waiting, struct kept_message, node);
    server.waiting = message->node.next;
    begin(&server.window[server.begun++ % COPIER_SLOTS], message);
    return true;
}

static bool end_next(void)
{
    struct served_chunk *chunk = &server.window[server.ended % COPIER_SLOTS];
    if (server.ended == server.begun || (chunk->slot && copier_poll(chunk->slot) == GPU_PENDING))
        return false;
    end(chunk);
    server.ended++;
    return true;
}

static enum poll_outcome serve(void)
{
    if (!spinlock_try(&server.lock))
        return POLL_WAITING;
    int cancel_state = cancel_disable();
    bool has_moved = false;
    /* Bounded, as other work waits for this thread. */
    for (unsigned steps = 0;
         steps < 4 * COPIER_SLOTS && has_memory() && (begin_next() || end_next()); steps++)
        has_moved = true;
    bool is_idle = server.ended == server.begun && !server.waiting && !arrived;
    cancel_restore(cancel_state);
    spinlock_unlock(&server.lock);
    return is_idle ? POLL_IDLE : has_moved ? POLL_MOVED : POLL_WAITING;
}

static void on_chunk(const struct message *message)
{
    if (message->size < sizeof(struct chunk_head))
        return;
    kept_messages_push(&arrived, message);
    if (serve() != POLL_IDLE)
        gpu_poller_cover(&poller);
}

void chunk_server_open(void)
{
    gpu_poller_open(&poller, serve);
    message_register(MESSAGE_CHUNK, on_chunk);
}

void chunk_server_close(void)
{
    copiers_destroy(&server.copiers);
    while (server.ended != server.begun)
        release(&server.window[server.ended++ % COPIER_SLOTS]);
    kept_messages_free(server.waiting);
    kept_messages_free(kept_messages_take(&arrived));
    free(server.reply);
    free(server.failures);
    server.waiting = NULL;
    server.reply = NULL;
    server.failures = NULL;
}
