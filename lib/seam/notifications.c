#include "lib/seam/notifications.h"

#include "common/cancel.h"

enum { SCAN_BLOCK = 64 };

void (*notification_alert_owner)(gaspi_rank_t owner);

/* Plain loads, which the compiler vectorises. They are a hint only: a slot that is missed is found
 * by the next scan, and one that is seen is loaded again in the proper way. */
__attribute__((no_sanitize("thread"))) static NOINLINE size_t
skip_unset_blocks(const struct notifications *notifications, size_t id, size_t end)
{
    const gaspi_notification_t *slots = (const gaspi_notification_t *)notifications->slots;
    for (; id + SCAN_BLOCK <= end; id += SCAN_BLOCK) {
        gaspi_notification_t any = 0;
#pragma GCC unroll 16
        for (size_t i = 0; i < SCAN_BLOCK; i++)
            any |= slots[id + i];
        if (any)
            break;
    }
    return id;
}

size_t notification_find(const struct notifications *notifications, size_t id, size_t end)
{
    while (id < end) {
        if (end - id >= SCAN_BLOCK)
            id = skip_unset_blocks(notifications, id, end);
        for (size_t stop = smaller(id + SCAN_BLOCK, end); id < stop; id++)
            if (notification_is_set(notifications, id))
                return id;
    }
    return end;
}

void notification_announce(struct notifications *notifications, gaspi_notification_id_t id)
{
    /* Its fence also pairs with that in notifications_ask_for. */
    futex_event_signal(&notifications->wakeup);
    if (notifications->interest & INTEREST_IN_HINTS) {
        size_t hint = id / SLOTS_PER_HINT % HINTS;
        notifications->hints[hint / 64] |= UINT64_C(1) << hint % 64;
    }
    if ((notifications->interest & INTEREST_IN_ALERT) &&
        (atomic_fetch_and(&notifications->interest, ~(unsigned)INTEREST_IN_ALERT) &
         INTEREST_IN_ALERT))
        notification_alert_owner(notifications->owner);
}

void notifications_log_arrival(struct notifications *notifications, size_t offset, size_t size)
{
    if (offset >= UINT64_MAX / ARRIVAL_SIZES)
        return;
    uint64_t entry = offset * ARRIVAL_SIZES + smaller(size, ARRIVAL_SIZES - 1);
    for (size_t i = 0; i < ARRIVALS; i++)
        if (atomic_compare_exchange_strong(&notifications->arrivals[i], &(uint64_t){0}, entry))
            return;
}

void notifications_ask_for(struct notifications *notifications, enum interest interest)
{
    if (!(atomic_fetch_or(&notifications->interest, interest | INTEREST_IN_EVENTS) &
          INTEREST_IN_EVENTS))
        sleep_uncancelled(STORE_DELAY);
    /* Pairs with the fence in notification_announce. */
    atomic_thread_fence(memory_order_seq_cst);
}
