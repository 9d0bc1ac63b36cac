/* Rings in shared memory, from one *sender* to one *target*. They reach a target that polls
 * without the kernel, and are only ever a faster way: the sender sees to it that a record which the
 * target leaves lying takes effect by the socket or by its own copy.
 *
 * Each pair of ranks has its own, so a sender that dies or stops in mid-record holds up no other.
 * tests/models/write_ring.pml and message_ring.pml check the protocols. */
#ifndef FARSIDE_RING_H
#define FARSIDE_RING_H

#include <stdbool.h>

#include "lib/seam/request.h"
#include "transports/stream/frame.h"

enum {
    RINGS_MAX = 32, /* of one rank, in each direction */
    RING_SLOTS = 64,
    RING_INLINE = 56,
    RING_SPILL = 2 * MESSAGE_MAX,
};

struct ring_slot {
    _Alignas(64) _Atomic uint32_t sequence; /* the record's index plus 1, once it is whole */
    uint32_t size;
    union {
        char bytes[RING_INLINE];
        uint32_t position; /* of a larger record, in `spill` */
    };
};

struct ring {
    /* The upper half is the index of the oldest unfinished record. See claim.h for the lower. */
    _Alignas(CACHE_LINE) _Atomic uint64_t head;
    _Alignas(CACHE_LINE) struct ring_slot slots[RING_SLOTS];
    char spill[RING_SPILL];
};

/* Made by the sender. */
struct ring_area {
    /* A hint. The target sets it when it polls, and clears it before it sleeps. The sender clears
     * it when a record is left lying. */
    _Alignas(CACHE_LINE) _Atomic bool is_polled;
    _Atomic uint32_t socket_messages; /* of the sender's that the target has taken */
    /* Follows the head of `writes` past small ones. A waiting sender polls this, so that the head's
     * cache line stays with the target. */
    _Alignas(CACHE_LINE) _Atomic uint32_t applied;
    struct ring messages, writes;
};

/* A record of `writes`. A small write has its data behind the frame, and a large one its source. */
enum { SMALL_WRITE_MAX = 1024 };

struct write_source {
    struct descriptor descriptor;
    uint64_t offset;
};

static inline uint32_t head_index(uint64_t head)
{
    return (uint32_t)(head >> 32);
}

static inline uint64_t head_at(uint32_t index)
{
    return (uint64_t)index << 32;
}

/* The sender's side of a ring. Without the sender's lock, the two indices are hints. */
struct ring_producer {
    struct ring *ring;
    _Atomic uint32_t published, finished; /* records; the second as far as the sender has looked */
    uint32_t spilled;                     /* bytes, since the ring was last empty */
};

/* Relaxed, here and in the next two: the sender's lock orders them. */
static inline uint32_t ring_count_unfinished(const struct ring_producer *producer)
{
    return atomic_load_explicit(&producer->published, memory_order_relaxed) -
           atomic_load_explicit(&producer->finished, memory_order_relaxed);
}

static inline void ring_note_finished(struct ring_producer *producer, uint32_t index)
{
    atomic_store_explicit(&producer->finished, index, memory_order_relaxed);
}

/* Adds a record of two parts. False if there is no room, going by `finished`. */
bool ring_publish(struct ring_producer *producer, const void *lead, size_t lead_size,
                  const void *rest, size_t rest_size);

/* For the target: whether the record of that index is there. */
static inline bool ring_has_record(const struct ring *ring, uint32_t index)
{
    /* Pairs with the store in ring_publish. */
    return atomic_load_explicit(&ring->slots[index % RING_SLOTS].sequence, memory_order_acquire) ==
           index + 1;
}

/* Its bytes. A record that lies outside the ring reads as an empty one. */
const char *ring_record(const struct ring *ring, uint32_t index, size_t *size);

#endif
