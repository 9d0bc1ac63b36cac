/* This rank's share of the card's queue pairs. Each reliable queue pair needs a slot. When none is
 * free, requests wait in order, and the oldest holders are asked to close, idle ones first.
 *
 * A link waits for a responder, both wait for a connection, and an outgoing connection waits for an
 * incoming one. Each kind always has a slot of its own, so these waits form no cycle, even if all
 * ranks are short at once. All is called under `progress`. */
#ifndef FARSIDE_VERBS_QP_SHARE_H
#define FARSIDE_VERBS_QP_SHARE_H

#include "lib/progress/progress_thread.h"

enum slot_kind {
    SLOT_OUTGOING, /* a control queue pair that this rank has dialed */
    SLOT_INCOMING,
    SLOT_LINK,
    SLOT_RESPONDER,
    SLOT_KEPT, /* a control queue pair in the ring of watches, which is never reclaimed */
    SLOT_KINDS
};

enum slot_state {
    SLOT_NONE,
    SLOT_WAITING,
    SLOT_GRANTED, /* its queue pair is not connected yet */
    SLOT_IN_USE,
    SLOT_RECLAIMED, /* its holder is to close the queue pair */
    SLOT_STATES
};

/* All zeros at first. */
struct qp_slot {
    struct qp_slot *previous, *next;
    struct progress_task *task; /* runs when the slot is granted after a wait, or reclaimed */
    bool (*is_idle)(struct qp_slot *slot); /* NULL if only the other end can tell */
    uint64_t since;                        /* in this state */
    enum slot_kind kind;
    enum slot_state state;
};

/* The lock is `progress`. */
void qp_share_open(pthread_mutex_t *lock);
/* Whether any request has had to wait. */
bool qp_share_has_run_out(void);
bool qp_share_is_awaited(enum slot_kind kind);

static inline bool qp_slot_is_held(const struct qp_slot *slot)
{
    return slot->state >= SLOT_GRANTED;
}

/* True if the slot is held, of whatever kind. Otherwise it waits, and keeps its place if it did. */
bool qp_slot_acquire(struct qp_slot *slot, enum slot_kind kind, struct progress_task *task);
/* Starts the turn of a held slot, after which it can be reclaimed. */
void qp_slot_use(struct qp_slot *slot, bool (*is_idle)(struct qp_slot *slot));
/* Makes a slot that is in use or reclaimed SLOT_KEPT. If there is no room, its turn starts anew. */
void qp_slot_keep(struct qp_slot *slot);
/* In any state. */
void qp_slot_release(struct qp_slot *slot);

#endif
