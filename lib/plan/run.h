/* A plan's runs. The caller holds the plan's lock, and is outside RCU sections. */
#ifndef FARSIDE_PLAN_RUN_H
#define FARSIDE_PLAN_RUN_H

#include "lib/plan/plan.h"

enum look {
    LOOK_QUICK,
    LOOK_CLOSELY,    /* also for collectives that cannot end */
    LOOK_BACKGROUND, /* the same on the progress thread, which has other work too */
};

/* Begins a run, and takes the steps that are due. */
void run_start(struct comm_plan *plan);
/* For a plan's creation: a run of only the agreements of its collectives. It takes no step. */
void run_begin_agreements(struct comm_plan *plan);

/* Polls briefly if the run is one intra-node step, which ends sooner than a wait is set up. */
void run_spin(struct comm_plan *plan);

/* Takes the steps that are due, and notes what the run needs next. True if it has got somewhere. */
bool run_advance(struct comm_plan *plan, enum look look);

/* Fails the run, or else the next one. Afterwards the plan uses no segment and no buffer, but for
 * the requests that it has posted. */
COLD void plan_break(struct comm_plan *plan);

/* For a plan that is not running: whether transports are through with its requests. */
bool plan_is_drained(struct comm_plan *plan);

#endif
