/* How a run goes on while no thread polls in gaspix_plan_wait: as a pending operation.
 *
 * A run is *armed* if what it waits for alerts the progress thread. That costs senders a system
 * call, which is wasted if a wait follows the start at once. So a plan whose last run was waited
 * for in that way is not armed at its start. The progress thread instead looks at it in *ticks*,
 * for as long as it keeps being started, and arms a run that it finds unattended. */
#ifndef FARSIDE_PLAN_BACKGROUND_H
#define FARSIDE_PLAN_BACKGROUND_H

#include "lib/plan/plan.h"

/* Each unlocks the plan. The first is for a start, the second for a waiter that stops polling. */
void plan_leave_started(struct comm_plan *plan);
void plan_leave_armed(struct comm_plan *plan);
/* The same for a deleted plan, which is freed once its requests are complete. */
void plan_leave_deleted(struct comm_plan *plan);

/* With its lock: a waiter begins to poll. */
void plan_attend(struct comm_plan *plan);
/* With its lock, at the start of gaspix_plan_wait. */
void plan_note_wait(struct comm_plan *plan);

/* For a new plan, with its lock: does what would slow down its first start. */
void plan_prepare_background(const struct comm_plan *plan);

/* Registers the observers. */
void plans_open(void);

#endif
