/* Runs a collective's phases and steps for as long as none has to wait. */
#ifndef FARSIDE_ADVANCE_H
#define FARSIDE_ADVANCE_H

#include "lib/coll/team.h"

COLD gaspi_return_t collective_make_steps(struct collective *collective);

/* Readies the collective for steps, which are then followed by the phases. */
static ALWAYS_INLINE gaspi_return_t collective_reset(struct collective *collective,
                                                     struct signature signature,
                                                     coll_phase *const *phases)
{
    if (UNLIKELY(!collective->steps) && collective_make_steps(collective) != GASPI_SUCCESS)
        return GASPI_ERR_MEMALLOC;
    collective->validity = (struct validity){.size = signature.size, .kind = signature.kind};
    collective->phases = phases;
    collective->spare_copy.size = collective->stall.since = 0;
    collective->turn = collective->step_count = collective->next_step = collective->exchange = 0;
    return GASPI_SUCCESS;
}

/* SUCCESS at the end, also if the validity shows a failure. COLL_AGAIN sets the obstacle. */
gaspi_return_t collective_advance(struct collective *collective);

/* The same for a step that runs another collective on behalf of its own. */
gaspi_return_t collective_advance_inner(struct collective *outer, struct collective *inner);

/* For a collective that has only steps. */
extern coll_phase *const no_phases[];

#endif
