/* The plans of this rank, by their handles. */
#ifndef FARSIDE_PLAN_TABLE_H
#define FARSIDE_PLAN_TABLE_H

#include "lib/plan/plan.h"

enum { PLAN_MAX = 1 << 16 };

struct plan_table {
    struct comm_plan *_Atomic by_index[PLAN_MAX];
    _Atomic uint64_t listed[PLAN_MAX / 64]; /* a bit for each plan with `is_listed` */
    _Atomic unsigned used;                  /* indices, from 0 */
};

/* NULL until the first plan. */
extern INTERNAL struct plan_table *_Atomic plan_table;

/* Handles are never reused. Reports name a plan by this, which counts the rank's plans from 1. */
static inline unsigned plan_number(gaspix_plan_t handle)
{
    return (unsigned)(handle / PLAN_MAX);
}

/* NULL unless it exists. */
static inline struct comm_plan *plan_find_and_lock(gaspix_plan_t handle)
{
    struct plan_table *table = plan_table;
    struct comm_plan *plan = table && handle ? table->by_index[handle % PLAN_MAX] : NULL;
    if (!plan)
        return NULL;
    plan_lock(plan);
    if (plan->handle == handle)
        return plan;
    plan_unlock(plan);
    return NULL;
}

/* The first listed plan from that index on, or NULL. */
struct comm_plan *plans_find_listed(unsigned index);

/* A locked plan without steps or a handle. */
gaspi_return_t plan_allocate(struct comm_plan **made);
/* With its lock, as are the next two. */
void plan_assign_handle(struct comm_plan *plan);
/* Leaves an unfinished creation to the next call with that hash of steps. */
void plan_suspend_creation(struct comm_plan *plan, uint64_t hash);
/* For one without a handle or a waiter, whose requests are complete. */
void plan_free(struct comm_plan *plan);
/* Takes such a creation over. NULL if there is none; else the plan is locked. */
struct comm_plan *plan_resume_creation(uint64_t hash);

/* At shutdown: the first before the groups are closed, the second after the transports and the
 * pending operations. */
void plans_stop(void);
void plans_close(void);

#endif
