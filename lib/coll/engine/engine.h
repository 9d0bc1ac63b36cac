/* The engine runs all collectives: in the caller, and after a timeout as a pending operation.
 * A call enters its channel (calls/entry.h), begins a collective unless one is open, and finishes
 * it. */
#ifndef FARSIDE_ENGINE_H
#define FARSIDE_ENGINE_H

#include "lib/coll/engine/advance.h"
#include "lib/coll/engine/revocation.h"
#include "lib/coll/node/node_step.h"
#include "lib/net/route.h"

/* Adds the steps that come before a collective's own. */
void engine_add_preparations(struct collective *collective);

/* Returns the next serial. */
static ALWAYS_INLINE uint64_t engine_count(struct collective *collective)
{
    uint64_t serial = ++collective->serial;
    /* Pairs with the load in on_inquiry. */
    atomic_store_explicit(&collective->team->unexpected->channels[collective->channel].begun,
                          serial, memory_order_release);
    return serial;
}

/* Opens the next collective. The caller may add its first steps, unless the channel is mixed. */
static ALWAYS_INLINE gaspi_return_t engine_begin(struct collective *collective,
                                                 struct signature signature,
                                                 coll_phase *const *phases)
{
    const struct team *team = collective->team;
    if (collective_reset(collective, signature, phases) != GASPI_SUCCESS)
        return GASPI_ERR_MEMALLOC;
    bool is_mixed = collective_is_mixed(collective);
    if (is_mixed)
        team->unexpected->history[collective->channel][(collective->serial + 1) % HISTORY_LENGTH] =
            signature;
    uint64_t serial = engine_count(collective);
    collective->state = COLLECTIVE_RUNNING;
    if (UNLIKELY(!team->area || routes.needs_remote_flush ||
                 (is_mixed && serial % BARRIER_INTERVAL == 1)))
        engine_add_preparations(collective);
    return GASPI_SUCCESS;
}

/* For the status report; see activity_bit_of. */
extern _Atomic uint64_t engine_left_open;

enum { LEAST_IN_PLACE = 4 << 10 };

void engine_find_segments(struct collective *collective, size_t input_extent, size_t output_extent);

/* Lets transfers use the buffers in place where they lie in segments. After engine_begin. */
static inline void engine_hold_segments(struct collective *collective, size_t input_extent,
                                        size_t output_extent)
{
    if (larger(input_extent, output_extent) >= LEAST_IN_PLACE)
        engine_find_segments(collective, input_extent, output_extent);
}

/* Runs the open collective until it is over, which closes it. After TIMEOUT it goes on in the
 * background. After a lack of memory or descriptors it waits for the next call. */
gaspi_return_t engine_finish(struct collective *collective, struct waiter *waiter);

/* In place of engine_finish, for a caller that does its own waiting: COLL_AGAIN until the
 * collective is over. With `checks` it gives up a wait that is hopeless. `slice_end` is the
 * collective's `background_end`. */
gaspi_return_t engine_poll(struct collective *collective, bool checks, uint64_t slice_end);
/* Gives up the open collective and all later ones, and tells the members. */
COLD void engine_break(struct collective *collective);

static inline void engine_note_end(const struct collective *collective)
{
    /* Relaxed: a shrink that depends on it is ordered behind this call by the program. */
    atomic_store_explicit(&collective->team->unexpected->channels[collective->channel].ended,
                          collective->serial, memory_order_relaxed);
}

/* Whether a small barrier or reduction would be nothing but one intra-node step. */
static ALWAYS_INLINE bool engine_is_at_node_step(const struct collective *collective)
{
    return collective->state == COLLECTIVE_CLOSED && collective->steps && collective->team->area &&
           collective->team->host_count == 1 && !routes.needs_remote_flush &&
           !collective_is_revoked(collective, collective->serial + 1);
}

COLD gaspi_return_t engine_take_over(struct collective *collective, struct waiter *waiter,
                                     gaspi_return_t status, const void *value, void *result,
                                     size_t size);

/* Then this begins and finishes it. The step comes first, and the engine's state only if it is
 * needed, as these calls take well under 100 ns. Not for mixed channels. */
static ALWAYS_INLINE gaspi_return_t engine_run_node_step(struct collective *collective,
                                                         struct signature signature,
                                                         const void *value, void *result,
                                                         size_t size, struct waiter *waiter)
{
    collective->validity = (struct validity){.size = signature.size, .kind = signature.kind};
    engine_count(collective);
    gaspi_return_t status = node_step_collect_waiting(collective, value, result, size, waiter);
    if (UNLIKELY(status != GASPI_SUCCESS || collective->validity.trouble))
        return engine_take_over(collective, waiter, status, value, result, size);
    engine_note_end(collective);
    return GASPI_SUCCESS;
}

/* Take the collective from the progress thread, and give it back. */
COLD void engine_attend(struct collective *collective);
COLD void engine_leave(struct collective *collective);

/* Ends what is open, and frees all. No caller is in the collective. */
void engine_close(struct collective *collective);

#endif
