#include "lib/runtime/wait_details.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/coll/engine/engine.h"
#include "lib/inbox/inbox.h"
#include "lib/lock/claim_table.h"
#include "lib/plan/plan_report.h"
#include "lib/seam/notifications.h"
#include "lib/state/config.h"

/* So many set notifications are listed, of those within that distance from the awaited ones. */
enum { NEAR_SHOWN = 4, NEAR_DISTANCE = 1024 };

__attribute__((format(printf, 2, 3))) static void append(struct activity *activity,
                                                         const char *format, ...)
{
    size_t length = strlen(activity->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(activity->text + length, sizeof activity->text - length, format, arguments);
    va_end(arguments);
}

/* Relaxed: the value is only shown. */
static unsigned value_of(const struct notifications *notifications, size_t id)
{
    return atomic_load_explicit(notifications->slots + id, memory_order_relaxed);
}

static void list_near(struct activity *activity, const struct notifications *notifications,
                      size_t first, size_t last)
{
    size_t low = first;
    size_t high = last;
    unsigned found = 0;
    for (size_t step = 0; step < NEAR_DISTANCE && found < NEAR_SHOWN; step++) {
        if (low > 0)
            found += value_of(notifications, --low) != 0;
        if (high + 1 < config.notification_num && found < NEAR_SHOWN)
            found += value_of(notifications, ++high) != 0;
    }
    unsigned shown = 0;
    for (size_t id = low; id <= high && shown < found; id++) {
        if (id == first) {
            id = last;
            continue;
        }
        unsigned value = value_of(notifications, id);
        if (value)
            append(activity, "%s%zu=%u", shown++ ? ", " : " (set nearby: ", id, value);
    }
    if (shown)
        append(activity, ")");
}

/* The same on all ranks, and never 0. */
static uint64_t name_of(const struct lock_claim *claim)
{
    uint64_t segment =
        (uint64_t)claim->call.generation << 32 | (uint64_t)claim->rank << 16 | claim->call.segment;
    return hash_step(hash_step(1, segment), claim->call.offset) | 1;
}

static void list_held_locks(struct activity *activity)
{
    const struct lock_claim *held[ACTIVITY_LOCKS];
    size_t count = claims_list_held(held, COUNT_OF(held));
    for (size_t i = 0; i < count; i++)
        activity->held_locks[i] = name_of(held[i]);
}

/* A broadcast, for one, can end without some members. */
static bool needs_all_members(const struct collective *collective)
{
    if (collective->channel == CHANNEL_SHRINK)
        return false;
    unsigned kind = collective->validity.kind;
    unsigned pattern = kind & KIND_PATTERN_MASK;
    if (!collective_is_mixed(collective) || pattern == GASPIX_COLL_BARRIER)
        return true;
    return (pattern == GASPIX_COLL_ALLREDUCE || pattern == GASPIX_COLL_ALLGATHER ||
            pattern == GASPIX_COLL_ALLTOALL) &&
           collective->validity.size > 0 && !(kind & KIND_SIZES_DIFFER);
}

void wait_details_describe(const struct wait_reason *reason, struct activity *activity)
{
    const unsigned *numbers = reason->numbers;
    (void)snprintf(activity->text, sizeof activity->text, reason->format, numbers[0], numbers[1],
                   numbers[2]);
    activity->left_open = engine_left_open;
    list_held_locks(activity);
    switch (reason->kind) {
    case AWAITS_COLLECTIVE:
        activity->collective_id = reason->collective->global_id;
        activity->need = needs_all_members(reason->collective) ? NEEDS_MEMBERS : NEEDS_UNKNOWN;
        break;
    case AWAITS_NOTIFICATIONS:
        activity->need = NEEDS_NOTIFIER;
        list_near(activity, reason->notifications, numbers[1], numbers[2]);
        break;
    case AWAITS_COUNT:
        activity->need = NEEDS_NOTIFIER;
        append(activity, " from %u", value_of(reason->notifications, numbers[1]));
        list_near(activity, reason->notifications, numbers[1], numbers[1]);
        break;
    case AWAITS_RECEIVER:
        activity->need = NEEDS_RECEIVER;
        activity->needed = numbers[0];
        break;
    case AWAITS_SENDER:
        activity->need = NEEDS_SENDER;
        break;
    case AWAITS_GRANT:
    case AWAITS_RELEASE:
        activity->need = reason->kind == AWAITS_GRANT ? NEEDS_LOCK : NEEDS_UNKNOWN;
        activity->needed = name_of(reason->claim);
        append(activity, " at offset %llu in segment %u of rank %u",
               (unsigned long long)reason->claim->call.offset, reason->claim->call.segment,
               reason->claim->rank);
        break;
    case AWAITS_PLAN:
    case AWAITS_OTHER:
        break;
    }
    unsigned unserved = inbox_find_unserved();
    if (unserved < INBOXES)
        append(activity, ", while inbox %u has messages and no handler", unserved);
    plans_describe(reason->kind == AWAITS_PLAN ? reason->plan : NULL, activity);
}
