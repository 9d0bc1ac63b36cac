#include "lib/coll/engine/advance.h"

#include "common/shortage.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_ring.h"
#include "lib/state/runtime.h"

enum { SPARE_BYTES = 64 << 10 }; /* between two looks at what the collective waits for */

coll_phase *const no_phases[] = {NULL};

/* No turn has more than a schedule, three steps for each member of a host, and a few others. */
gaspi_return_t collective_make_steps(struct collective *collective)
{
    size_t count = SCHEDULE_MAX + 3 * (size_t)collective->team->most_locals + 16;
    collective->steps = malloc(count * sizeof *collective->steps);
    return collective->steps ? GASPI_SUCCESS : out_of_memory("a collective");
}

/* A reader that refuses a loan signals only the futex events of its host. */
static gaspi_return_t block(struct collective *collective)
{
    if (collective->spare_copy.size) {
        collective_copy_some(&collective->spare_copy, SPARE_BYTES);
        collective->has_progressed = true;
    }
    if (UNLIKELY(collective->ring) && ring_is_lending(collective)) {
        ring_serve_readers(collective);
        if (collective->obstacle.wakeup == &runtime.wakeup)
            collective->obstacle.wait_flags |= WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED;
    }
    return COLL_AGAIN;
}

gaspi_return_t collective_advance(struct collective *collective)
{
    for (;;) {
        gaspi_return_t status;
        while (collective->next_step < collective->step_count) {
            struct coll_step *step = &collective->steps[collective->next_step];
            if ((status = step->run(collective, step)) != GASPI_SUCCESS)
                return status == COLL_AGAIN ? block(collective) : status;
            collective->next_step += 1U + step->span;
            collective->has_progressed = true;
        }
        if (collective->has_sent && network_await_departures(collective) != GASPI_SUCCESS)
            return block(collective);
        if (!*collective->phases || UNLIKELY(collective->validity.other_kind))
            break;
        if (collective_must_pause(collective))
            return COLL_AGAIN;
        collective->next_step = collective->step_count = 0;
        status = (*collective->phases)(collective);
        if (status == COLL_AGAIN) {
            collective->turn++;
        } else if (status == GASPI_SUCCESS) {
            collective->phases++;
            collective->turn = 0;
        } else {
            collective->step_count = 0;
            return status;
        }
    }
    if (collective->spare_copy.size && collective_run_copy(collective, &collective->spare_copy))
        return COLL_AGAIN;
    return collective->exchange && ring_settle(collective, NULL) != GASPI_SUCCESS
               ? block(collective)
               : GASPI_SUCCESS;
}

gaspi_return_t collective_advance_inner(struct collective *outer, struct collective *inner)
{
    inner->is_checking = outer->is_checking;
    inner->has_progressed = false;
    gaspi_return_t status = collective_advance(inner);
    outer->has_progressed |= inner->has_progressed;
    outer->obstacle = inner->obstacle;
    return status;
}
