/* The shared memory in which ranks tell gaspi_run what they are waiting for, for its status report.
 * It has a page for each local rank: a head, then some entries. The launcher reads it at any
 * time. */
#ifndef FARSIDE_ACTIVITY_H
#define FARSIDE_ACTIVITY_H

#include <limits.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/common.h"

/* For how long a call that has timed out counts as being polled. */
#define POLL_MEMORY (2 * SECOND)

enum { ACTIVITY_ENTRIES = 16, ACTIVITY_TEXT = 192, ACTIVITY_LOCKS = 8 };

enum activity_phase { ACTIVITY_BEFORE_INIT, ACTIVITY_JOINING, ACTIVITY_UP, ACTIVITY_LEAVING };
enum activity_state { ACTIVITY_FREE, ACTIVITY_CHANGING, ACTIVITY_BLOCKED, ACTIVITY_POLLED };

/* Without whom a wait cannot end. */
enum activity_need {
    NEEDS_UNKNOWN,
    NEEDS_MEMBERS,  /* all of its collective */
    NEEDS_RECEIVER, /* the rank `needed`, in gaspi_passive_receive */
    NEEDS_LOCK,     /* all holders of the lock `needed` */
    NEEDS_NOTIFIER, /* any rank */
    NEEDS_SENDER,   /* any rank, in gaspi_passive_send */
};

struct activity_head {
    _Alignas(CACHE_LINE) _Atomic unsigned phase;
};

/* One thread's wait. */
struct activity {
    _Atomic unsigned state;
    bool has_all_ranks, has_timeout;
    bool is_rank_stuck, has_ended; /* the launcher sets these in its copy */
    _Atomic uint64_t time;         /* when it began to block, or last timed out */
    _Atomic uintptr_t thread;
    /* From here to the members, an entry is rewritten while it is blocked. */
    uint64_t collective_id; /* the same at all members of the collective; else 0 */
    enum activity_need need;
    uint64_t needed;
    uint64_t held_locks[ACTIVITY_LOCKS]; /* some of the thread's, and then zeros */
    uint64_t left_open;                  /* see activity_bit_of */
    char text[ACTIVITY_TEXT];
    unsigned char members[]; /* a bit for each rank, unless the collective has all */
};

/* A rank that has ever left a collective open by a timeout may have done its part, although it is
 * not in the call. It says so with this bit, which collectives share. */
static inline uint64_t activity_bit_of(uint64_t collective_id)
{
    return UINT64_C(1) << collective_id % 64;
}

static inline size_t activity_size(unsigned rank_count)
{
    return round_up(sizeof(struct activity) + rank_count / CHAR_BIT + 1, sizeof(uint64_t));
}

static inline size_t activity_page_size(unsigned rank_count)
{
    return round_up(sizeof(struct activity_head) + ACTIVITY_ENTRIES * activity_size(rank_count),
                    CACHE_LINE);
}

static inline struct activity *activity_at(struct activity_head *page, unsigned rank_count,
                                           unsigned index)
{
    return (struct activity *)((char *)(page + 1) + index * activity_size(rank_count));
}

#endif
