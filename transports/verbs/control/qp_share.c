#include "transports/verbs/control/qp_share.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/settings.h"
#include "transports/verbs/nic/nic.h"

/* A turn is long against the time that connecting takes. */
#define IDLE_TURN (5 * MILLISECOND)
#define BUSY_TURN (50 * MILLISECOND)
/* A holder that has not closed by then may have a stopped peer, so another is asked too. */
#define RECLAIM_PATIENCE (200 * MILLISECOND)
#define RECLAIM_INTERVAL (2 * MILLISECOND)

enum { SHARE_MIN = 8, KEPT_MAX = 2 };

/* The oldest first. */
struct slot_list {
    struct qp_slot *first, *last;
    size_t count;
};

static struct {
    size_t limit; /* of all kinds but SLOT_KEPT */
    struct slot_list lists[SLOT_KINDS][SLOT_STATES];
    struct progress_task task;
    pthread_mutex_t *lock;
    bool has_run_out;
} share;

static void move(struct qp_slot *slot, enum slot_kind kind, enum slot_state state)
{
    if (slot->state != SLOT_NONE) {
        struct slot_list *old = &share.lists[slot->kind][slot->state];
        *(slot->previous ? &slot->previous->next : &old->first) = slot->next;
        *(slot->next ? &slot->next->previous : &old->last) = slot->previous;
        old->count--;
    }
    slot->kind = kind;
    slot->state = state;
    if (state == SLOT_NONE)
        return;
    struct slot_list *list = &share.lists[kind][state];
    slot->since = clock_now();
    slot->previous = list->last;
    slot->next = NULL;
    *(list->last ? &list->last->next : &list->first) = slot;
    list->last = slot;
    list->count++;
}

static size_t waiting(enum slot_kind kind)
{
    return share.lists[kind][SLOT_WAITING].count;
}

static size_t held(enum slot_kind kind)
{
    const struct slot_list *lists = share.lists[kind];
    return lists[SLOT_GRANTED].count + lists[SLOT_IN_USE].count + lists[SLOT_RECLAIMED].count;
}

static bool has_room(enum slot_kind kind)
{
    size_t taken = 0;
    for (enum slot_kind other = 0; other < SLOT_KEPT; other++)
        taken += larger(held(other), 1);
    return held(kind) == 0 || taken < share.limit;
}

/* The kind that holds the fewest goes first. */
static void grant_free_slots(void)
{
    for (;;) {
        enum slot_kind next = SLOT_KINDS;
        for (enum slot_kind kind = 0; kind < SLOT_KEPT; kind++)
            if (waiting(kind) && has_room(kind) && (next == SLOT_KINDS || held(kind) < held(next)))
                next = kind;
        if (next == SLOT_KINDS)
            return;
        struct qp_slot *slot = share.lists[next][SLOT_WAITING].first;
        move(slot, next, SLOT_GRANTED);
        progress_request(slot->task);
    }
}

/* A kind gives up slots for its own requests, and beyond an equal part for those of the others. */
static size_t count_wanted(enum slot_kind kind, uint64_t now)
{
    size_t part = share.limit / SLOT_KEPT, for_others = 0;
    for (enum slot_kind other = 0; other < SLOT_KEPT; other++)
        if (held(other) < part)
            for_others += smaller(waiting(other), part - held(other));
    size_t wanted =
        waiting(kind) + (held(kind) > part ? smaller(for_others, held(kind) - part) : 0);
    for (const struct qp_slot *slot = share.lists[kind][SLOT_RECLAIMED].last;
         wanted && slot && now - slot->since < RECLAIM_PATIENCE; slot = slot->previous)
        wanted--;
    return wanted;
}

/* Returns how many are still wanted. */
static size_t reclaim_oldest(enum slot_kind kind, size_t wanted, bool only_idle, uint64_t now)
{
    uint64_t turn = only_idle ? IDLE_TURN : BUSY_TURN;
    for (struct qp_slot *slot = share.lists[kind][SLOT_IN_USE].first, *next;
         wanted && slot && now - slot->since >= turn; slot = next) {
        next = slot->next;
        if (only_idle && slot->is_idle && !slot->is_idle(slot))
            continue;
        move(slot, kind, SLOT_RECLAIMED);
        progress_request(slot->task);
        wanted--;
    }
    return wanted;
}

static void reclaim(struct progress_task *task)
{
    pthread_mutex_lock(share.lock);
    uint64_t now = clock_now();
    for (enum slot_kind kind = 0; kind < SLOT_KEPT; kind++) {
        reclaim_oldest(kind, reclaim_oldest(kind, count_wanted(kind, now), true, now), false, now);
        if (waiting(kind))
            progress_schedule(task, RECLAIM_INTERVAL);
    }
    pthread_mutex_unlock(share.lock);
}

/* An eighth of the card is left to the kernel and to other libraries, such as MPI. */
static size_t part_of_card(void)
{
    size_t all = (size_t)verbs_nic.limits.max_qp;
    return (all - all / 8) / larger(verbs_nic.host->local_count, 1);
}

void qp_share_open(pthread_mutex_t *lock)
{
    size_t wanted = (size_t)setting_number(SETTING_VERBS_QUEUE_PAIRS);
    size_t total = larger(wanted ? wanted : part_of_card(), SHARE_MIN);
    memset(&share, 0, sizeof share);
    share.limit = total - KEPT_MAX - 1; /* one is for datagrams */
    share.lock = lock;
    share.task.run = reclaim;
    if (verbs_nic.host->config->net_info)
        log_line("verbs uses up to %zu of the card's %d queue pairs", total,
                 verbs_nic.limits.max_qp);
}

bool qp_share_has_run_out(void)
{
    return share.has_run_out;
}

bool qp_share_is_awaited(enum slot_kind kind)
{
    return waiting(kind) != 0;
}

bool qp_slot_acquire(struct qp_slot *slot, enum slot_kind kind, struct progress_task *task)
{
    if (slot->state != SLOT_NONE)
        return qp_slot_is_held(slot);
    slot->task = task;
    bool is_free = has_room(kind); /* then none of its kind is waiting */
    move(slot, kind, is_free ? SLOT_GRANTED : SLOT_WAITING);
    if (!is_free) {
        share.has_run_out = true;
        progress_request(&share.task);
    }
    return is_free;
}

void qp_slot_use(struct qp_slot *slot, bool (*is_idle)(struct qp_slot *slot))
{
    slot->is_idle = is_idle;
    move(slot, slot->kind, SLOT_IN_USE);
}

void qp_slot_keep(struct qp_slot *slot)
{
    move(slot, held(SLOT_KEPT) < KEPT_MAX ? SLOT_KEPT : slot->kind, SLOT_IN_USE);
    grant_free_slots();
}

void qp_slot_release(struct qp_slot *slot)
{
    if (slot->state == SLOT_NONE)
        return;
    move(slot, slot->kind, SLOT_NONE);
    grant_free_slots();
}
