/* A few watched slots of a segment are polled one by one. Beyond that, the owner asks senders for
 * *hints*: a bit for each block of slots in which something was set. A NIC that writes slots leaves
 * no hints, so then the whole watched range is scanned. */
#include "lib/events/watch.h"

#include "common/shortage.h"
#include "lib/events/eq.h"
#include "lib/memory/region.h"
#include "lib/memory/segment.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/config.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"
#include "lib/util/spinlock.h"

enum {
    POLLED_SLOTS_MAX = 32,
    EQ_BUCKETS = 1024,
    TAG_BUCKETS_MIN = 64, /* a power of two, as all later counts */
};

/* A watch is on three lists: its segment's, and a bucket of each of two hash tables. */
enum watch_list { BY_SEGMENT, BY_EQ, BY_TAG, LISTS };

struct watch {
    struct event event;
    struct watch *next[LISTS], **link[LISTS];
    struct watch_set *set;
    gaspix_eq_t eq;
    gaspi_notification_t *values;
    gaspi_notification_id_t first;
    gaspi_number_t count, missing;
    gaspi_rank_t sender;
};

/* The watches of one segment. */
struct watch_set {
    struct watch_set *next;
    struct notifications *notifications;
    struct watch *watches;
    size_t slots;      /* that they span together */
    size_t start, end; /* of a range that holds them all */
    bool has_many;     /* too many to poll */
    bool is_silent;    /* a NIC may set slots, with neither hint nor alert */
    struct watch *by_id[];
};

static struct {
    _Alignas(CACHE_LINE) struct spinlock spinlock;
    _Atomic unsigned contenders; /* threads that wait for the lock; pollers leave it to them */
    _Atomic size_t count, silent_count; /* of watches, and of those in silent sets */
    unsigned peer_changes;              /* at the last poll */
    struct event_batch *batch;          /* of the thread that is polling, or NULL */
    struct watch *spare;
    struct watch_set *sets;
    struct watch **by_tag; /* `few_by_tag`, or a larger table */
    size_t tag_buckets;
    struct watch_set *by_segment[SEGMENT_IDS];
    struct watch *by_eq[EQ_BUCKETS], *few_by_tag[TAG_BUCKETS_MIN];
} all = {.by_tag = all.few_by_tag, .tag_buckets = TAG_BUCKETS_MIN};

static void lock(void)
{
    if (spinlock_try(&all.spinlock))
        return;
    all.contenders++;
    spinlock_lock(&all.spinlock, SIZE_MAX);
    all.contenders--;
}

static void unlock(void)
{
    spinlock_unlock(&all.spinlock);
}

bool watches_are_pending(void)
{
    return all.count != 0;
}

bool watches_are_silent(void)
{
    return all.silent_count != 0;
}

static void push(struct watch **first, struct watch *watch, enum watch_list list)
{
    watch->next[list] = *first;
    watch->link[list] = first;
    if (*first)
        (*first)->link[list] = &watch->next[list];
    *first = watch;
}

static void unlink_all(struct watch *watch)
{
    for (enum watch_list list = 0; list < LISTS; list++) {
        *watch->link[list] = watch->next[list];
        if (watch->next[list])
            watch->next[list]->link[list] = watch->link[list];
    }
}

static struct watch **tag_bucket(gaspix_eq_t eq, gaspi_tag_t tag)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (eq * golden_ratio + tag) * golden_ratio;
    return &all.by_tag[hash >> (64 - __builtin_ctzl(all.tag_buckets))];
}

/* The new table is left empty. */
static void replace_tag_table(struct watch **table, size_t buckets)
{
    if (all.by_tag != all.few_by_tag)
        free(all.by_tag);
    memset(all.few_by_tag, 0, sizeof all.few_by_tag);
    all.by_tag = table;
    all.tag_buckets = buckets;
}

/* Without memory, the buckets only get longer. */
static COLD void grow_tag_table(void)
{
    struct watch **table = calloc(4 * all.tag_buckets, sizeof(struct watch *));
    if (!table)
        return;
    replace_tag_table(table, 4 * all.tag_buckets);
    for (struct watch_set *set = all.sets; set; set = set->next)
        for (struct watch *watch = set->watches; watch; watch = watch->next[BY_SEGMENT])
            push(tag_bucket(watch->eq, watch->event.tag), watch, BY_TAG);
}

static void deliver(struct watch *watch)
{
    struct event_batch *batch = all.batch;
    if (!batch || batch->eq != watch->eq || batch->count == batch->room) {
        eq_deliver(watch->eq, &watch->event);
        return;
    }
    batch->events[batch->count++] = (gaspix_event_t){watch->event.tag, watch->event.status};
    if (all.spare)
        free(watch);
    else
        all.spare = watch;
}

static void finish(struct watch_set *set, struct watch *watch, gaspi_return_t status)
{
    for (size_t id = watch->first; watch->missing && id < watch->first + watch->count; id++)
        if (set->by_id[id] == watch)
            set->by_id[id] = NULL;
    unlink_all(watch);
    set->slots -= watch->count;
    if (set->has_many && set->slots <= POLLED_SLOTS_MAX / 2) {
        set->has_many = false;
        set->notifications->interest &= ~(unsigned)INTEREST_IN_HINTS;
    }
    /* Relaxed: under the lock, and a count that is too high only costs a poll. */
    atomic_store_explicit(&all.count, all.count - 1, memory_order_relaxed);
    if (set->is_silent)
        all.silent_count--;
    if (!all.count && all.by_tag != all.few_by_tag)
        replace_tag_table(all.few_by_tag, TAG_BUCKETS_MIN);
    watch->event.status = status;
    deliver(watch);
}

/* For a slot that is set. True if that has finished a watch. */
static bool collect(struct watch_set *set, size_t id)
{
    struct watch *watch = set->by_id[id];
    gaspi_notification_t value = watch ? notification_reset(set->notifications, id) : 0;
    if (!value)
        return false;
    set->by_id[id] = NULL;
    if (watch->values)
        watch->values[id - watch->first] = value;
    if (--watch->missing)
        return false;
    finish(set, watch, GASPI_SUCCESS);
    return true;
}

/* True if it is finished. */
static bool poll_watch(struct watch_set *set, struct watch *watch)
{
    size_t end = watch->first + watch->count;
    for (size_t id = watch->first; id < end; id++)
        if (notification_is_set(set->notifications, id) && set->by_id[id] == watch &&
            collect(set, id))
            return true;
    return false;
}

/* True if a watch was finished. */
static bool scan(struct watch_set *set, size_t id, size_t end)
{
    bool has_finished = false;
    for (; (id = notification_find(set->notifications, id, end)) < end; id++)
        has_finished |= collect(set, id);
    return has_finished;
}

static bool follow_hint(struct watch_set *set, size_t hint)
{
    bool has_finished = false;
    for (size_t id = hint * SLOTS_PER_HINT; id < set->end; id += (size_t)HINTS * SLOTS_PER_HINT)
        has_finished |= scan(set, id, smaller(id + SLOTS_PER_HINT, set->end));
    return has_finished;
}

/* A hint that has led to an event stays set until the next poll, so that the cost of clearing it
 * delays no event. */
static void follow_hints(struct watch_set *set)
{
    for (size_t word = 0; word < HINTS / 64; word++) {
        _Atomic uint64_t *hints = &set->notifications->hints[word];
        for (uint64_t left = *hints; left; left &= left - 1) {
            size_t bit = (size_t)__builtin_ctzl(left);
            if (follow_hint(set, word * 64 + bit))
                continue;
            *hints &= ~(UINT64_C(1) << bit);
            /* Pairs with the fence in notification_announce. */
            atomic_thread_fence(memory_order_seq_cst);
            follow_hint(set, word * 64 + bit);
        }
    }
}

static void stop_polling(struct watch_set *set)
{
    set->has_many = true;
    if (set->is_silent)
        return;
    notifications_ask_for(set->notifications, INTEREST_IN_HINTS);
    scan(set, set->start, set->end);
}

static void poll_set(struct watch_set *set)
{
    if (set->has_many && set->is_silent) {
        scan(set, set->start, set->end);
    } else if (set->has_many) {
        follow_hints(set);
    } else {
        for (struct watch *watch = set->watches, *next; watch; watch = next) {
            next = watch->next[BY_SEGMENT];
            poll_watch(set, watch);
        }
    }
}

/* Corrupt is not enough: only once the sender is silent has all that it sent arrived. */
static bool has_died(gaspi_rank_t sender)
{
    return sender != GASPIX_ANY_RANK && peer_is(sender, PEER_SILENT) &&
           peer_is(sender, PEER_CORRUPT);
}

static void examine(struct watch_set *set, struct watch *watch)
{
    bool has_lost_sender = has_died(watch->sender);
    if (!poll_watch(set, watch) && has_lost_sender)
        finish(set, watch, GASPI_ERROR);
}

/* After a peer's loss. All watches are checked, since the peer may have died between setting a slot
 * and setting its hint. */
static COLD void examine_all(void)
{
    all.peer_changes = peers.changes;
    for (struct watch_set *set = all.sets; set; set = set->next) {
        for (struct watch *watch = set->watches, *next; watch; watch = next) {
            next = watch->next[BY_SEGMENT];
            examine(set, watch);
        }
    }
}

bool watches_poll(struct event_batch *batch, bool wants_alert)
{
    if (!watches_are_pending())
        return true;
    if (batch && routes.needs_notification_progress)
        routes_progress_notifications();
    if (all.contenders || !spinlock_try(&all.spinlock))
        return false;
    all.batch = batch;
    for (struct watch_set *set = all.sets; set; set = set->next) {
        if (wants_alert && set->watches)
            notifications_ask_for(set->notifications, INTEREST_IN_ALERT);
        poll_set(set);
    }
    if (UNLIKELY(all.peer_changes != peers.changes))
        examine_all();
    all.batch = NULL;
    unlock();
    return true;
}

/* A watch whose notifications have all come by now succeeds all the same. */
static void end_early(struct watch *watch, gaspi_return_t status)
{
    if (!eq_exists(watch->eq) || !poll_watch(watch->set, watch))
        finish(watch->set, watch, status);
}

void watches_cancel(gaspix_eq_t eq, const gaspi_tag_t *tag)
{
    enum watch_list list = tag ? BY_TAG : BY_EQ;
    lock();
    struct watch *next = tag ? *tag_bucket(eq, *tag) : all.by_eq[eq % EQ_BUCKETS];
    while (next) {
        struct watch *watch = next;
        next = watch->next[list];
        if (watch->eq == eq && (!tag || watch->event.tag == *tag))
            end_early(watch, GASPI_ERROR);
    }
    unlock();
}

static void end_segment(unsigned segment)
{
    lock();
    struct watch_set *set = all.by_segment[segment];
    if (set) {
        for (struct watch *watch = set->watches, *next; watch; watch = next) {
            next = watch->next[BY_SEGMENT];
            end_early(watch, GASPI_ERR_INV_SEG);
        }
        struct watch_set **link = &all.sets;
        while (*link != set)
            link = &(*link)->next;
        *link = set->next;
        all.by_segment[segment] = NULL;
        free(set);
    }
    unlock();
}

void watches_close(void)
{
    for (struct watch_set *set; (set = all.sets); free(set)) {
        all.sets = set->next;
        for (struct watch *watch; (watch = set->watches); free(watch))
            set->watches = watch->next[BY_SEGMENT];
    }
    memset(all.by_segment, 0, sizeof all.by_segment);
    memset(all.by_eq, 0, sizeof all.by_eq);
    replace_tag_table(all.few_by_tag, TAG_BUCKETS_MIN);
    all.count = all.silent_count = 0;
    free(all.spare);
    all.spare = NULL;
}

/* NULL without memory. */
static struct watch_set *set_for(const struct region *region)
{
    struct watch_set **place = &all.by_segment[region->descriptor.id];
    if (*place)
        return *place;
    struct watch_set *set =
        calloc(1, sizeof *set + config.notification_num * sizeof(struct watch *));
    if (set) {
        set->notifications = region->notifications;
        set->is_silent = region->has_silent_notifications;
        set->next = all.sets;
        *place = all.sets = set;
    }
    return set;
}

static void insert(struct watch_set *set, struct watch *watch)
{
    size_t end = watch->first + watch->count;
    for (size_t id = watch->first; id < end; id++)
        set->by_id[id] = watch;
    if (watch->values)
        memset(watch->values, 0, watch->count * sizeof *watch->values);
    set->start = set->watches ? smaller(set->start, watch->first) : watch->first;
    set->end = set->watches ? larger(set->end, end) : end;
    if (all.count > 2 * all.tag_buckets)
        grow_tag_table();
    watch->set = set;
    push(&set->watches, watch, BY_SEGMENT);
    push(&all.by_eq[watch->eq % EQ_BUCKETS], watch, BY_EQ);
    push(tag_bucket(watch->eq, watch->event.tag), watch, BY_TAG);
    set->slots += watch->count;
    all.count++;
    if (set->is_silent)
        all.silent_count++;
}

/* The lock keeps the region, as its deletion passes through end_segment. */
static gaspi_return_t add_locked(gaspi_segment_id_t segment, const struct watch *wanted)
{
    const struct region *region = region_find(segment);
    if (!region)
        return refuse_segment(segment);
    if (!eq_exists(wanted->eq))
        return refuse_event_queue(wanted->eq);
    if (!wanted->count)
        return gaspix_eq_post(wanted->eq, wanted->event.tag);
    struct watch_set *set = set_for(region);
    for (size_t i = 0; set && i < wanted->count; i++)
        if (set->by_id[wanted->first + i])
            return REFUSAL(GASPI_ERR_INV_NOTIF_ID,
                           "notification %zu of segment %u is being watched already",
                           wanted->first + i, segment);
    if (!set || (!all.spare && !(all.spare = malloc(sizeof *all.spare))))
        return out_of_memory("a watch");
    struct watch *watch = all.spare;
    all.spare = NULL;
    *watch = *wanted;
    insert(set, watch);
    if (eq_sleepers)
        notifications_ask_for(set->notifications, INTEREST_IN_ALERT);
    examine(set, watch);
    if (!set->has_many && set->slots > POLLED_SLOTS_MAX)
        stop_polling(set);
    return GASPI_SUCCESS;
}

gaspi_return_t watches_add(gaspi_segment_id_t segment, gaspi_notification_id_t first,
                           gaspi_number_t count, gaspi_notification_t *values, gaspi_rank_t sender,
                           gaspix_eq_t eq, gaspi_tag_t tag)
{
    if (count && (size_t)first + count > config.notification_num)
        return refuse_notification((size_t)first + count - 1, config.notification_num);
    if (sender != GASPIX_ANY_RANK && sender >= runtime.job.rank_count)
        return refuse_rank(sender);
    lock();
    gaspi_return_t status = add_locked(segment, &(struct watch){.event.tag = tag,
                                                                .eq = eq,
                                                                .values = values,
                                                                .first = first,
                                                                .count = count,
                                                                .missing = count,
                                                                .sender = sender});
    unlock();
    return status;
}

void watches_open(void)
{
    static struct observer observer = {.notify = end_segment};
    observers_add(&segment_deletions, &observer);
}
