/* A segment's notifications, as they lie in memory that its owner and its neighbours share. */
#ifndef FARSIDE_NOTIFICATIONS_H
#define FARSIDE_NOTIFICATIONS_H

#include <GASPI_types.h>
#include <stdbool.h>

#include "common/common.h"
#include "lib/seam/stripe.h"
#include "lib/util/futex_event.h"

/* What the owner of a segment wants of whoever sets a notification. The first two are for its event
 * queues.
 *
 * While it wants nothing, a sender saves the fence between its store and its look at `interest` and
 * `wakeup`, so that it need not wait for the slot's cache line. A store that is on its way when the
 * owner begins to want something is then not announced. So the owner looks at the slots once more
 * after STORE_DELAY, which is far longer than a CPU keeps a store back. */
enum interest {
    INTEREST_IN_HINTS = 1,
    INTEREST_IN_ALERT = 2,   /* send it MESSAGE_ALERT; the sender that clears this bit does */
    INTEREST_IN_EVENTS = 4,  /* it has wanted one of those two, and may do so again */
    INTEREST_IN_WAKE_UP = 8, /* its threads sleep often */
};

enum { HINTS = 512, SLOTS_PER_HINT = 128 };
enum { ARRIVALS = 64, ARRIVAL_SIZES = 1 << 24 };

/* A segment's notifications, with the futex event that their waiters sleep on. */
struct notifications {
    _Alignas(128) struct futex_event wakeup;
    _Atomic unsigned interest;
    gaspi_rank_t owner;
    _Atomic bool is_deleted; /* for neighbours, whose mappings stay */
    _Atomic bool is_closed;  /* the owner lets no peer begin an access to the data any more */
    _Alignas(
        128) _Atomic uint64_t hints[HINTS / 64]; /* a bit for each block of slots, in rotation */
    struct stripe stripes[STRIPES];
    _Atomic uint64_t arrivals[ARRIVALS]; /* each is 0, or an offset * ARRIVAL_SIZES + a size */
    _Alignas(128) _Atomic gaspi_notification_t slots[];
};

/* Set by the core: sends INTEREST_IN_ALERT's message. */
extern void (*notification_alert_owner)(gaspi_rank_t owner);

/* Wakes the sleepers, and does what `interest` asks for. */
void notification_announce(struct notifications *notifications, gaspi_notification_id_t id);

static ALWAYS_INLINE void notification_announce_if_wanted(struct notifications *notifications,
                                                          gaspi_notification_id_t id)
{
    /* Relaxed, and ordered by the compiler alone: see `enum interest`. */
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_load_explicit(&notifications->interest, memory_order_relaxed) ||
                 futex_event_is_armed(&notifications->wakeup)))
        notification_announce(notifications, id);
}

/* Sets a notification in memory that is mapped here, behind this thread's earlier stores. */
static inline void notification_set(struct notifications *notifications, gaspi_notification_id_t id,
                                    gaspi_notification_t value)
{
    /* Pairs with the acquire load in notify_waitsome and the exchange in notify_reset. */
    atomic_store_explicit(&notifications->slots[id], value, memory_order_release);
    notification_announce_if_wanted(notifications, id);
}

/* The same for a count. */
static inline void notification_add(struct notifications *notifications, gaspi_notification_id_t id,
                                    gaspi_notification_t value)
{
    /* Pairs with the same, and with the exchange in notification_take. */
    atomic_fetch_add_explicit(&notifications->slots[id], value, memory_order_release);
    notification_announce_if_wanted(notifications, id);
}

static inline void notification_update(struct notifications *notifications,
                                       gaspi_notification_id_t id, gaspi_notification_t value,
                                       bool adds)
{
    if (adds)
        notification_add(notifications, id, value);
    else
        notification_set(notifications, id, value);
}

/* Subtracts the count, unless the slot holds less. */
static inline bool notification_take(struct notifications *notifications, size_t id,
                                     gaspi_notification_t count)
{
    _Atomic gaspi_notification_t *slot = notifications->slots + id;
    /* Relaxed: only a first guess. The exchange pairs with notification_add and _set. */
    gaspi_notification_t held = atomic_load_explicit(slot, memory_order_relaxed);
    while (held >= count)
        if (atomic_compare_exchange_weak_explicit(slot, &held, held - count, memory_order_acquire,
                                                  memory_order_relaxed))
            return true;
    return false;
}

static ALWAYS_INLINE bool notification_is_set(const struct notifications *notifications, size_t id)
{
    /* Pairs with the store in notification_set, or follows a NIC's ordered writes. */
    return atomic_load_explicit(notifications->slots + id, memory_order_acquire) != 0;
}

/* Returns the old value. */
static ALWAYS_INLINE gaspi_notification_t notification_reset(struct notifications *notifications,
                                                             size_t id)
{
    /* Pairs with the store in notification_set. */
    return atomic_exchange_explicit(notifications->slots + id, 0, memory_order_acquire);
}

/* Under ThreadSanitizer, before a write with a notification: leaves its range for the owner, who
 * shows it to the sanitizer. What does not fit is left out. */
void notifications_log_arrival(struct notifications *notifications, size_t offset, size_t size);

/* The first that is set from `id` on, or `end`. */
size_t notification_find(const struct notifications *notifications, size_t id, size_t end);

/* Slots that are set from now on are announced in that way, and a later scan finds earlier ones.
 * For one thread at a time. The first call for a segment takes STORE_DELAY. */
void notifications_ask_for(struct notifications *notifications, enum interest interest);

#endif
