/* Makes a plan's own list of steps from the program's. */
#ifndef FARSIDE_STEP_LIST_H
#define FARSIDE_STEP_LIST_H

#include "lib/plan/plan.h"

/* Equal for calls with equal steps, and never 0. */
uint64_t steps_hash(const gaspix_step_t *steps, unsigned count);

/* Checks, copies and prepares the steps. It has no effect on groups or other ranks. */
gaspi_return_t step_list_create(const gaspix_step_t *steps, unsigned count,
                                struct step_list **made);
/* Afterwards it holds no group, and no memory of the program. */
void step_list_end_collectives(struct step_list *list);
/* Once no transport holds a completion of it. */
void step_list_destroy(struct step_list *list);

#endif
