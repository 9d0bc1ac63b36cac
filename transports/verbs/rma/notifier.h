/* Receives notifications. A peer sends a notify_message on the link, behind its data. The
 * completion of that receive shows that the data is in memory, in whatever order the fabric has
 * placed it, so the CPU may then store the notification. All links share one receive queue. */
#ifndef FARSIDE_VERBS_NOTIFIER_H
#define FARSIDE_VERBS_NOTIFIER_H

#include "transports/verbs/nic/queue_pair.h"

enum { NOTIFY_ADDS = 1 << 8 }; /* in the segment's id: the value is a count */

struct notify_message {
    struct segment_name segment;
    gaspi_notification_id_t id;
    gaspi_notification_t value;
};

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
