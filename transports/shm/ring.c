#include "transports/shm/ring.h"

bool ring_publish(struct ring_producer *producer, const void *lead, size_t lead_size,
                  const void *rest, size_t rest_size)
{
    size_t size = lead_size + rest_size;
    uint32_t unfinished = ring_count_unfinished(producer);
    if (!unfinished)
        producer->spilled = 0;
    if (unfinished == RING_SLOTS || (size > RING_INLINE && size > RING_SPILL - producer->spilled))
        return false;
    /* Relaxed, as is its store: the sender's lock orders them. */
    uint32_t index = atomic_load_explicit(&producer->published, memory_order_relaxed);
    struct ring_slot *slot = &producer->ring->slots[index % RING_SLOTS];
    /* The slot is put together here, since the target's polls take its line between two stores. */
    char bytes[RING_INLINE] = {0};
    char *room = size > RING_INLINE ? producer->ring->spill + producer->spilled : bytes;
    memcpy(room, lead, lead_size);
    if (rest_size)
        memcpy(room + lead_size, rest, rest_size);
    if (size > RING_INLINE) {
        memcpy(bytes, &producer->spilled, sizeof slot->position);
        producer->spilled = (uint32_t)smaller(producer->spilled + round_up(size, 64), RING_SPILL);
    }
    memcpy(slot->bytes, bytes, sizeof bytes);
    slot->size = (uint32_t)size;
    /* Pairs with the load in ring_has_record. */
    atomic_store_explicit(&slot->sequence, index + 1, memory_order_release);
    atomic_store_explicit(&producer->published, index + 1, memory_order_relaxed);
    return true;
}

const char *ring_record(const struct ring *ring, uint32_t index, size_t *size)
{
    const struct ring_slot *slot = &ring->slots[index % RING_SLOTS];
    *size = slot->size;
    if (*size <= RING_INLINE)
        return slot->bytes;
    size_t position = slot->position;
    if (position + *size <= RING_SPILL)
        return ring->spill + position;
    *size = 0;
    return slot->bytes;
}
