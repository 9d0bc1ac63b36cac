/* The state of a plan. Whoever holds its lock may advance it, and never waits meanwhile. */
#ifndef FARSIDE_COMM_PLAN_H
#define FARSIDE_COMM_PLAN_H

#include <GASPIX_Plans.h>
#include <limits.h>

#include "lib/coll/calls/persistent.h"
#include "lib/memory/region.h"
#include "lib/progress/pending.h"
#include "lib/rma/event.h"
#include "lib/rma/request/check.h"
#include "lib/state/call_site.h"

/* A count on a local notification. A segment's deletion breaks the plan before its memory goes. */
struct local_count {
    struct notifications *notifications; /* NULL for none */
    gaspi_notification_t value;
    gaspi_notification_id_t id;
    gaspi_segment_id_t segment;
};

struct step_request {
    /* With transfers, all that is posted: they may be those of a *chain* of steps. Else the request
     * is posted from `checked`. */
    struct request prepared;
    struct completion completion;
    struct local_count done;
    struct checked_request checked;
    gaspix_request_t description; /* with `copies` in place of the program's lists and data */
    gaspi_offset_t copies[];
};

struct plan_step {
    struct local_count after, done;
    struct step_request *request;
    struct persistent *collective;
    unsigned successor; /* the next step that takes from the same notification, or 0 */
    unsigned length;    /* of the chain that it begins; 1 without one */
};

#define NO_STEP UINT_MAX

/* What a run waits for. */
enum plan_need {
    PLAN_NEEDS_COUNT = 1,
    PLAN_NEEDS_COMPLETION = 2,
    PLAN_NEEDS_COLLECTIVE = 4,
    PLAN_NEEDS_RETRY = 8, /* for stripes, or memory */
};

/* What creation has settled, and how far the run is. A *step set* has a bit for each step. */
struct step_list {
    unsigned count, words; /* of steps, and of a step set */
    /* Step sets: those that no earlier step holds up, at a run's start and now; and those begun but
     * not complete. */
    uint64_t *first_eligible, *eligible, *under_way;
    unsigned left;     /* steps of the run that are not complete */
    unsigned unposted; /* a step that has taken its count, and holds up all others; or NO_STEP */
    unsigned needs;
    gaspi_return_t shortage; /* that the last look has met, or SUCCESS */
    bool has_requests, has_collectives;
    bool is_single;         /* it is one collective, request or chain, which starts with the plan */
    bool has_silent_counts; /* a NIC may set a notification that a step takes from */
    uint64_t changes;       /* `plan_changes` when the requests were prepared */
    struct transfer *transfers;
    gaspi_rank_t *ranks; /* that the requests address, once each */
    unsigned rank_count;
    uint64_t segments[SEGMENT_IDS / 64]; /* a bit for each of this rank's that it uses */
    struct call_site site;               /* of its creation */
    struct plan_step steps[];
};

/* It stays until the shutdown, and serves the next plan with its index. */
struct comm_plan {
    _Alignas(CACHE_LINE) struct spinlock lock;
    _Atomic gaspix_plan_t handle; /* 0 for none */
    struct step_list *list;       /* after a deletion, until its requests are complete */
    unsigned index;
    bool is_running;
    bool is_broken;   /* the next run fails, or the last one has */
    bool is_agreeing; /* the run is that of its creation */
    gaspi_return_t result;
    _Atomic unsigned runs; /* that have begun */

    gaspix_eq_t eq;
    gaspi_tag_t tag;
    struct event *event;

    _Atomic unsigned waiters; /* threads that wait for it */
    _Atomic unsigned pollers; /* those of them that advance it */
    struct futex_event wakeup;
    struct futex_event *borrowed_wakeup; /* a collective's, on which a waiter sleeps instead */

    /* See background.h. */
    struct pending_op op;
    bool is_listed;  /* `op` is pending */
    bool is_ticking; /* its next step is due within a tick */
    bool is_timed;   /* its steps poll the present run, at pauses that grow */
    bool is_armed;   /* what the run waits for raises an alert */
    _Atomic bool expects_wait;
    bool is_deleted;          /* and its requests are still under way */
    _Atomic uint64_t started; /* the time of a start that expected no wait, until that comes */
    unsigned runs_seen;       /* for `op` alone, as is the next */
    uint64_t quiet_since;

    /* Under the table's lock. */
    bool is_taken;
    uint64_t creation; /* the hash of the steps, while no call is in an unfinished creation; or 0 */
};

static inline void plan_lock(struct comm_plan *plan)
{
    spinlock_lock(&plan->lock, SIZE_MAX);
}

static inline void plan_unlock(struct comm_plan *plan)
{
    spinlock_unlock(&plan->lock);
}

static inline void step_set_add(uint64_t *set, unsigned step)
{
    set[step / 64] |= UINT64_C(1) << step % 64;
}

static inline void step_set_remove(uint64_t *set, unsigned step)
{
    set[step / 64] &= ~(UINT64_C(1) << step % 64);
}

/* The first from that step on, or NO_STEP. */
static ALWAYS_INLINE unsigned step_set_find(const struct step_list *list, const uint64_t *set,
                                            unsigned step)
{
    uint64_t mask = UINT64_MAX << step % 64;
    for (unsigned word = step / 64; word < list->words; word++, mask = UINT64_MAX)
        if (set[word] & mask)
            return word * 64 + (unsigned)__builtin_ctzl(set[word] & mask);
    return NO_STEP;
}

/* Declares `step`, an index. The body may change the set. */
#define FOR_EACH_STEP(step, list, set)                                                             \
    for (unsigned(step) = step_set_find(list, set, 0); (step) != NO_STEP;                          \
         (step) = step_set_find(list, set, (step) + 1))

#endif
