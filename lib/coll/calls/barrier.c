#include "lib/coll/calls/entry.h"
#include "lib/coll/engine/round.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

static ALWAYS_INLINE gaspi_return_t synchronise(struct collective *collective,
                                                struct waiter *waiter)
{
    const struct signature signature = {.kind = GASPIX_COLL_BARRIER};
    if (LIKELY(engine_is_at_node_step(collective)))
        return engine_run_node_step(collective, signature, NULL, NULL, 0, waiter);
    if (collective->state == COLLECTIVE_CLOSED) {
        if (engine_begin(collective, signature, no_phases))
            return GASPI_ERR_MEMALLOC;
        round_add_comparison(collective);
    }
    return engine_finish(collective, waiter);
}

#pragma weak gaspi_barrier = pgaspi_barrier
gaspi_return_t pgaspi_barrier(gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    if (status != GASPI_SUCCESS)
        return status;
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_barrier on group %u", group);
    struct collective *collective;
    status = collective_enter(group, CHANNEL_BARRIER, &waiter, &collective);
    if (status == GASPI_SUCCESS) {
        status = synchronise(collective, &waiter);
        collective_leave(group, collective);
    }
    return runtime_leave_fast(status);
}
