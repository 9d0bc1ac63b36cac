#include "transports/shm/inbound.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/cancel.h"
#include "lib/util/remote_access.h"
#include "lib/util/spinlock.h"
#include "transports/shm/claim.h"
#include "transports/shm/shm_remote.h"
#include "transports/stream/polling.h"

/* A poll looks at this many senders, so that many rings do not slow a wait for other things. */
enum { RINGS_PER_POLL = 8, SOURCES = 8 };

struct inbound {
    struct ring_area *area;
    struct link *link;
    _Atomic bool is_closed; /* the sender is lost */

    struct spinlock write_lock;              /* of the rest, and of claims in the ring of writes */
    struct region *region;                   /* that was last written to, or NULL */
    struct remote_segment *sources[SOURCES]; /* of large writes, by id in rotation */
};

static struct inbound *inbounds[RINGS_MAX];
static _Atomic unsigned inbound_count;

void inbound_accept(struct link *link, const void *message, size_t size, int file)
{
    struct shared_handle handle;
    if (size != sizeof handle || link->inbound || inbound_count == RINGS_MAX)
        return;
    memcpy(&handle, message, size);
    if (file >= 0)
        handle = (struct shared_handle){.inode = handle.inode, .fd = file};
    struct inbound *inbound = calloc(1, sizeof *inbound);
    if (!inbound || !(inbound->area = shared_attach(&handle, sizeof *inbound->area))) {
        free(inbound);
        return;
    }
    inbound->link = link;
    inbound->area->socket_messages = link->inbox.messages;
    link->inbound = inbounds[inbound_count] = inbound;
    inbound_count++;
}

/* Relaxed: the head is checked again under a lock, or by an exchange. */
static bool has_work(const struct ring *ring)
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    return ring_has_record(ring, head_index(head));
}

/* With the receive lock. */
static bool deliver_messages(struct inbound *inbound)
{
    struct ring *ring = &inbound->area->messages;
    const struct link *link = inbound->link;
    /* Relaxed: only the holder of the lock changes it. */
    uint32_t first = head_index(atomic_load_explicit(&ring->head, memory_order_relaxed));
    uint32_t index = first;
    for (; index - first < RING_SLOTS && !inbound->is_closed && ring_has_record(ring, index);
         index++) {
        size_t size;
        const char *message = ring_record(ring, index, &size);
        link->stream->host->deliver(link->entry.rank, message, size, -1);
        /* Pairs with the load in outbound.c's look_at_messages, after which the slot is reused. */
        atomic_store_explicit(&ring->head, head_at(index + 1), memory_order_release);
    }
    return index != first;
}

static bool poll_messages(struct inbound *inbound)
{
    struct stream *stream = inbound->link->stream;
    if (pthread_mutex_trylock(&stream->receive_lock) != 0)
        return false;
    int cancel_state = cancel_disable();
    bool has_received = deliver_messages(inbound);
    pthread_mutex_unlock(&stream->receive_lock);
    stream_hand_back(stream); /* the progress thread may have found the lock taken */
    cancel_restore(cancel_state);
    return has_received;
}

/* From here on with `write_lock`. NULL if the segment has been deleted. */
static struct region *find_region(struct inbound *inbound, gaspi_segment_id_t id,
                                  uint32_t generation)
{
    const struct region *last = inbound->region;
    if (!last || last->descriptor.generation != generation || last->notifications->is_closed)
        inbound->region = inbound->link->stream->host->find_region(id, generation);
    return inbound->region;
}

/* Also finds the region that is written to. A bad record is left to the socket, which reports it.
 */
static bool is_valid(struct inbound *inbound, const struct frame *frame, size_t record_size,
                     struct region **region)
{
    *region = frame->size ? find_region(inbound, frame->segment, frame->generation) : NULL;
    size_t rest = frame->size <= SMALL_WRITE_MAX ? frame->size : sizeof(struct write_source);
    return record_size == sizeof *frame + rest &&
           frame_fits(frame, *region, inbound->link->stream->host->config);
}

static void notify(struct inbound *inbound, const struct frame *frame)
{
    struct region *region =
        frame->value ? find_region(inbound, frame->notified_segment, frame->notified_generation)
                     : NULL;
    if (region)
        notification_update(region->notifications, frame->id, frame->value, frame->adds);
}

static const char *read_frame(const struct ring *ring, uint32_t index, struct frame *frame,
                              size_t *record_size)
{
    const char *record = ring_record(ring, index, record_size);
    memcpy(frame, record, sizeof *frame);
    return record + sizeof *frame;
}

/* The claim keeps the sender from reusing any slot. */
static void apply_small_writes(struct inbound *inbound, uint32_t first)
{
    struct ring *ring = &inbound->area->writes;
    uint32_t index = first;
    bool has_failed = false;
    for (; ring_has_record(ring, index); index++) {
        struct frame frame;
        struct region *region;
        size_t size;
        const char *data = read_frame(ring, index, &frame, &size);
        if (frame.size > SMALL_WRITE_MAX ||
            (has_failed = !is_valid(inbound, &frame, size, &region)))
            break;
        remote_access_begin();
        if (region)
            copy_bytes(region->data + frame.offset, data, frame.size);
        remote_access_end();
        notify(inbound, &frame);
    }
    claim_finish(ring, index - first, has_failed);
    /* Pairs with the load in await_small. */
    atomic_store_explicit(&inbound->area->applied, index, memory_order_release);
}

/* NULL without memory. */
static struct remote_segment *attach_source(struct inbound *inbound,
                                            const struct descriptor *descriptor)
{
    struct remote_segment **source = &inbound->sources[descriptor->id % SOURCES];
    if (*source && (*source)->descriptor.generation == descriptor->generation)
        return *source;
    struct transport *transport = inbound->link->stream->transport;
    gaspi_rank_t sender = inbound->link->entry.rank;
    int cancel_state = cancel_disable();
    if (*source)
        shm_detach(*source);
    if ((*source = shm_attach(transport, sender, descriptor)))
        remote_segment_fill(*source, transport, sender, descriptor);
    cancel_restore(cancel_state);
    return *source;
}

struct large_write {
    struct inbound *inbound;
    struct frame frame;
    size_t record_size;
    const char *source; /* in the ring, and so valid only under a claim */
};

static bool fetch_range(void *context, size_t offset, size_t size)
{
    const struct large_write *write = context;
    struct region *region;
    struct write_source source;
    if (!is_valid(write->inbound, &write->frame, write->record_size, &region))
        return false;
    if (!region)
        return true;
    memcpy(&source, write->source, sizeof source);
    struct remote_segment *remote = attach_source(write->inbound, &source.descriptor);
    if (!remote || source.offset > remote->host_size ||
        write->frame.size > remote->host_size - source.offset)
        return false;
    struct transfer transfer = {region, write->frame.offset + offset, remote,
                                source.offset + offset, size};
    remote_access_begin();
    /* The kernel turns bound memory that cannot be written into an error, and not a crash. */
    bool is_copied = memory_kind_of(&region->descriptor)->is_lent
                         ? shm_cross_copy(OPCODE_READ, &transfer)
                         : shm_copy(OPCODE_READ, &transfer);
    remote_access_end();
    return is_copied;
}

/* Applies the small writes that are next, or one piece of a large one. What is read of a record
 * before the claim may be stale, but then the claim fails. */
static bool apply_writes(struct inbound *inbound)
{
    struct ring *ring = &inbound->area->writes;
    uint64_t head = ring->head;
    if (inbound->is_closed || !ring_has_record(ring, head_index(head)))
        return false;
    struct large_write write = {.inbound = inbound};
    write.source = read_frame(ring, head_index(head), &write.frame, &write.record_size);
    if (write.frame.size <= SMALL_WRITE_MAX) {
        if (!claim_small(ring, head))
            return false;
        apply_small_writes(inbound, head_index(head));
        return true;
    }
    enum claim_result result =
        claim_piece(ring, head, PARTY_TARGET, false, write.frame.size, fetch_range, &write);
    if (result == CLAIM_WHOLE) {
        notify(inbound, &write.frame);
        claim_finish(ring, 1, false);
    }
    return result != CLAIM_REFUSED;
}

static void detach_sources(struct inbound *inbound)
{
    for (struct remote_segment **source = inbound->sources; source < inbound->sources + SOURCES;
         *source++ = NULL)
        if (*source)
            shm_detach(*source);
}

static bool poll_writes(struct inbound *inbound)
{
    if (!spinlock_try(&inbound->write_lock))
        return false;
    bool has_applied = apply_writes(inbound);
    spinlock_unlock(&inbound->write_lock);
    return has_applied;
}

/* A sender that has died may have left writes behind, which still arrive if they can. */
static void close_inbound(struct inbound *inbound)
{
    /* The lock's holder may be in a signal handler that waits for this thread. */
    enum { MOST_NAPS = 100 };
    bool is_locked = spinlock_lock(&inbound->write_lock, MOST_NAPS);
    while (is_locked && apply_writes(inbound))
        continue;
    inbound->is_closed = true;
    inbound->area->is_polled = false;
    if (is_locked) {
        detach_sources(inbound);
        spinlock_unlock(&inbound->write_lock);
    }
}

void inbound_catch_up(struct link *link, bool is_last)
{
    struct inbound *inbound = link->inbound;
    if (!inbound)
        return;
    deliver_messages(inbound);
    inbound->area->socket_messages = link->inbox.messages;
    if (is_last)
        close_inbound(inbound);
}

static ALWAYS_INLINE bool poll_inbound(struct inbound *inbound)
{
    const struct ring_area *area = inbound->area;
    bool has_applied = has_work(&area->writes) && poll_writes(inbound);
    return (has_work(&area->messages) && poll_messages(inbound)) || has_applied;
}

bool inbounds_poll(void)
{
    static THREAD_LOCAL unsigned next;
    unsigned count = inbound_count;
    bool has_received = false;
    for (size_t left = smaller(count, RINGS_PER_POLL); left; left--) {
        next = next + 1 < count ? next + 1 : 0;
        struct inbound *inbound = inbounds[next];
        /* Relaxed: both are only hints here. */
        if (UNLIKELY(!atomic_load_explicit(&inbound->area->is_polled, memory_order_relaxed)))
            atomic_store_explicit(&inbound->area->is_polled, !inbound->is_closed,
                                  memory_order_relaxed);
        has_received |= poll_inbound(inbound);
    }
    return has_received;
}

bool inbounds_hand_back(void)
{
    bool has_received = false;
    for (unsigned i = 0; i < inbound_count; i++) {
        if (inbounds[i]->area->is_polled)
            inbounds[i]->area->is_polled = false;
        has_received |= poll_inbound(inbounds[i]);
    }
    return has_received;
}

bool inbounds_forget_region(const struct region *region)
{
    for (unsigned i = 0; i < inbound_count; i++) {
        struct inbound *inbound = inbounds[i];
        if (!spinlock_lock(&inbound->write_lock, 0))
            return false;
        if (inbound->region == region)
            inbound->region = NULL;
        spinlock_unlock(&inbound->write_lock);
    }
    return true;
}

void inbounds_close(void)
{
    while (inbound_count) {
        struct inbound *inbound = inbounds[--inbound_count];
        detach_sources(inbound);
        munmap(inbound->area, sizeof *inbound->area);
        free(inbound);
    }
}
