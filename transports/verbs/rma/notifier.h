/* Receives notifications. A peer sends a notify_message on the link, behind its data. The
 * completion of that receive shows that the data is in memory, in whatever order the fabric has
 * placed it, so the CPU may then store the notification. All links share one receive queue.
 *
 * A small write carries its notification as immediate data instead, whose completion shows the
 * same. That makes one work request, and mlx5 uses BlueFlame only for a post of one. The 32 bits
 * have no room for a segment's name, so a few segments have an *alias*, which comes with the key.
 */
#ifndef FARSIDE_VERBS_NOTIFIER_H
#define FARSIDE_VERBS_NOTIFIER_H

#include "transports/verbs/nic/queue_pair.h"

enum { NOTIFY_ADDS = 1 << 8 }; /* in the segment's id: the value is a count */

struct notify_message {
    struct segment_name segment;
    gaspi_notification_id_t id;
    gaspi_notification_t value;
};

enum {
    IMMEDIATE_FIELD_BITS = 14,                      /* of the id, and of the value */
    ALIASES = 1 << (32 - 2 * IMMEDIATE_FIELD_BITS), /* 0 stands for none */
    /* Bytes. Larger writes stay plain ones, which adaptive routing can spread, as in NCCL. */
    IMMEDIATE_WRITE_MAX = 8192,
};

static ALWAYS_INLINE bool immediate_holds(gaspi_notification_id_t id, gaspi_notification_t value)
{
    return (id | value) < 1U << IMMEDIATE_FIELD_BITS;
}

static ALWAYS_INLINE uint32_t immediate_pack(uint32_t alias, gaspi_notification_id_t id,
                                             gaspi_notification_t value)
{
    return (alias << IMMEDIATE_FIELD_BITS | id) << IMMEDIATE_FIELD_BITS | value;
}

/* All but the segment. */
static inline struct notify_message immediate_unpack(uint32_t immediate)
{
    const uint32_t mask = (1U << IMMEDIATE_FIELD_BITS) - 1;
    return (struct notify_message){.id = immediate >> IMMEDIATE_FIELD_BITS & mask,
                                   .value = immediate & mask};
}

/* 0 if the segment gets none. */
uint32_t notifier_take_alias(const struct region *region);
/* Call it when no peer holds the segment's key any more. Accepts 0. */
void notifier_free_alias(uint32_t alias);

/* Sets `receives_notifications` in the NIC's address. `notifier_close` follows even on failure. */
bool notifier_open(void);
void notifier_close(void);

/* Has a queue pair of this shape receive notifications, if this rank does. */
void notifier_attach(struct queue_pair_shape *shape);
/* Destroys such a queue pair without losing a notification or a receive; accepts NULL, and sets it.
 * If `notifier_drain` fails, the queue pair stays, halted, until the next try or `close`. */
void notifier_detach(struct ibv_qp **qp);

/* For the program's threads: stores all notifications that have arrived. */
void notifier_poll(void);
void notifier_release(void);
/* `notifier_poll` for the progress thread. False if another thread is stuck in its poll. */
bool notifier_drain(void);
/* True if no notification is being set in a region that `find_region` has stopped finding. */
bool notifier_try_synchronize(void);

#endif
