/* gaspi_allreduce and gaspi_allreduce_user: checking, copying and resuming. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/calls/entry.h"
#include "lib/coll/calls/mirror.h"
#include "lib/coll/engine/round.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

struct reduction {
    const char *send;
    char *receive;
    size_t count, size;
    struct reducer reducer;
};

static ALWAYS_INLINE struct signature signature_of(const struct reduction *reduction)
{
    const struct kernel *kernel = reduction->reducer.kernel;
    size_t element_size = reduction->size ? reduction->reducer.element_size : 0;
    return (struct signature){reduction->size,
                              kernel ? signature_kind(GASPIX_COLL_ALLREDUCE, kernel, 0)
                                     : KIND_HAS_OPERATOR |
                                           ((uint32_t)element_size & (KIND_HAS_OPERATOR - 1))};
}

static ALWAYS_INLINE void adopt_operator(struct reducer *open, const struct reducer *given)
{
    open->function = given->function;
    open->state = given->state;
    open->timeout = given->timeout;
    open->output = given->output;
}

/* A call that may time out works on a copy, as it must take the input now and leave the output
 * alone until the end. Between hosts a small vector is copied too, so that a death leaves it as it
 * was. */
static ALWAYS_INLINE gaspi_return_t begin_built_in(struct collective *collective,
                                                   const struct reduction *reduction)
{
    static coll_phase *const phases[] = {allreduce_start, NULL};
    struct coll_arguments *arguments = &collective->arguments;
    size_t size = reduction->size;
    bool is_small = size <= SLOT_BYTES;
    collective->uses_copy =
        !is_blocking(reduction->reducer.timeout) || (is_small && collective->team->host_count > 1);
    if ((collective->uses_copy && scratch_reserve(collective, &collective->copies, size)) ||
        engine_begin(collective, signature_of(reduction), is_small ? no_phases : phases))
        return GASPI_ERR_MEMALLOC;
    arguments->input = collective->uses_copy ? collective->copies.bytes : reduction->send;
    arguments->output = collective->uses_copy ? collective->copies.bytes : reduction->receive;
    if (collective->uses_copy && size)
        copy_bytes(arguments->output, reduction->send, size);
    if (LIKELY(is_small))
        round_add(collective, arguments->input, arguments->output, size);
    else if (!collective->uses_copy)
        engine_hold_segments(collective, size, size);
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE void place_vectors(struct collective *collective, size_t length)
{
    struct reducer *reducer = &collective->reducer;
    reducer->partial = collective->copies.bytes;
    reducer->operand = reducer->partial + length;
    reducer->result = reducer->operand + length;
}

/* The operator gets only the library's own vectors as operands, since it may write to them. The
 * result ends in the arguments' output, or else in the reducer's `partial`. */
static gaspi_return_t begin_with_operator(struct collective *collective,
                                          const struct reduction *reduction)
{
    static coll_phase *const phases[] = {operator_allreduce_start, NULL};
    const struct team *team = collective->team;
    struct reducer *reducer = &collective->reducer;
    size_t size = reduction->size;
    size_t length = round_up(larger(size, 1), CACHE_LINE);
    bool is_small = size <= SLOT_BYTES || allreduce_is_one_round(team, size);
    if (scratch_reserve(collective, &collective->copies, (3U + is_small) * length) ||
        engine_begin(collective, signature_of(reduction), is_small ? no_phases : phases))
        return GASPI_ERR_MEMALLOC;
    collective->uses_copy = true;
    adopt_operator(reducer, &reduction->reducer);
    place_vectors(collective, length);
    char *vector = collective->arguments.output = is_small ? reducer->result + length : NULL;
    if (size)
        copy_bytes(is_small ? vector : reducer->partial, reduction->send, size);
    if (is_small)
        round_add(collective, vector, vector, size);
    return GASPI_SUCCESS;
}

/* The step takes the input at once, and writes the output only at its end. But a call that
 * continues it may name another output, so the result goes straight there only if none can follow.
 */
static ALWAYS_INLINE gaspi_return_t run_node_step(struct collective *collective,
                                                  const struct reduction *reduction,
                                                  struct waiter *waiter)
{
    bool is_built_in = reduction->reducer.kernel != NULL;
    size_t length = round_up(larger(reduction->size, 1), CACHE_LINE);
    char *result = reduction->receive;
    if ((collective->uses_copy = !is_built_in || !is_blocking(waiter->timeout))) {
        if (scratch_reserve(collective, &collective->copies, 3 * length))
            return GASPI_ERR_MEMALLOC;
        result = is_built_in ? collective->copies.bytes : NULL;
    }
    const char *value = reduction->send;
    if (!is_built_in) {
        adopt_operator(&collective->reducer, &reduction->reducer);
        place_vectors(collective, length);
    } else if (collective->uses_copy && reduction->size) {
        copy_bytes(result, value, reduction->size); /* the step reads its own value again */
        value = result;
    }
    collective->arguments.output = result;
    return engine_run_node_step(collective, signature_of(reduction), value, result, reduction->size,
                                waiter);
}

static ALWAYS_INLINE gaspi_return_t run_new(struct collective *collective,
                                            const struct reduction *reduction,
                                            struct waiter *waiter)
{
    /* Field by field: wider loads would stall on the stores that have just filled them in. */
    collective->reducer.kernel = reduction->reducer.kernel;
    collective->reducer.element_size = reduction->reducer.element_size;
    collective->arguments.size = reduction->size;
    if (LIKELY(reduction->size <= SLOT_BYTES && engine_is_at_node_step(collective)))
        return run_node_step(collective, reduction, waiter);
    collective->has_agreed = false;
    gaspi_return_t status = reduction->reducer.kernel ? begin_built_in(collective, reduction)
                                                      : begin_with_operator(collective, reduction);
    return status ? status : engine_finish(collective, waiter);
}

static gaspi_return_t resume(struct collective *collective, const struct reduction *reduction)
{
    struct reducer *open = &collective->reducer;
    if (collective->state == COLLECTIVE_BROKEN)
        return GASPI_SUCCESS;
    /* A blocking call that has lacked memory is in the middle of the program's own vectors. */
    if (!open->kernel != !reduction->reducer.kernel ||
        collective->arguments.size != reduction->size ||
        open->element_size != reduction->reducer.element_size ||
        (!collective->uses_copy && (reduction->send != collective->arguments.input ||
                                    reduction->receive != collective->arguments.output)))
        return refuse_while_open();
    adopt_operator(open, &reduction->reducer);
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE gaspi_return_t reduce(struct collective *collective,
                                           const struct reduction *reduction, struct waiter *waiter)
{
    gaspi_return_t status;
    if (LIKELY(collective->state == COLLECTIVE_CLOSED))
        status = run_new(collective, reduction, waiter);
    else if ((status = resume(collective, reduction)) == GASPI_SUCCESS)
        status = engine_finish(collective, waiter);
    if (!collective->uses_copy || collective->state != COLLECTIVE_CLOSED)
        return status;
    const char *result =
        collective->arguments.output ? collective->arguments.output : collective->reducer.partial;
    if (status == GASPI_SUCCESS && reduction->size && result != reduction->receive)
        copy_bytes(reduction->receive, result, reduction->size);
    scratch_trim(&collective->copies);
    return status;
}

static COLD gaspi_return_t reduce_mirrored(struct collective *collective,
                                           struct reduction reduction, struct waiter *waiter)
{
    struct mirrors mirrors = {.sent = {(char *)reduction.send, 1, .size = reduction.size},
                              .received = {reduction.receive, 1, .size = reduction.size}};
    layout_measure(&mirrors.sent);
    layout_measure(&mirrors.received);
    gaspi_return_t status = mirrors_enter(collective, &mirrors);
    if (status != GASPI_SUCCESS)
        return status;
    reduction.send = mirrors.sent.buffer;
    reduction.receive = mirrors.received.buffer;
    if (reduction.reducer.output)
        reduction.reducer.output = reduction.receive;
    return mirrors_leave(collective, &mirrors, reduce(collective, &reduction, waiter));
}

static ALWAYS_INLINE gaspi_return_t reduce_on(gaspi_group_t group,
                                              const struct reduction *reduction)
{
    if (reduction->size && (!reduction->send || !reduction->receive))
        return refuse_null(reduction->send ? "the result" : "the input");
    struct waiter waiter =
        WAITER_FOR(reduction->reducer.timeout,
                   reduction->reducer.kernel ? "gaspi_allreduce on group %u"
                                             : "gaspi_allreduce_user on group %u",
                   group);
    struct collective *collective;
    gaspi_return_t status = collective_enter(group, CHANNEL_REDUCE, &waiter, &collective);
    if (status != GASPI_SUCCESS)
        return status;
    status = mirrors_may_be_needed() ? reduce_mirrored(collective, *reduction, &waiter)
                                     : reduce(collective, reduction, &waiter);
    collective_leave(group, collective);
    return status;
}

#pragma weak gaspi_allreduce = pgaspi_allreduce
gaspi_return_t pgaspi_allreduce(gaspi_pointer_t send, gaspi_pointer_t receive, gaspi_number_t count,
                                gaspi_operation_t operation, gaspi_datatype_t type,
                                gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    if (status != GASPI_SUCCESS)
        return status;
    const struct kernel *kernel = kernel_find(operation, type);
    if (!kernel)
        return runtime_leave_fast(refuse_operation(operation, type));
    if (count > config.allreduce_elem_max)
        return runtime_leave_fast(REFUSAL(GASPI_ERR_INV_NUM,
                                          "%u elements exceed gaspi_allreduce_elem_max, %u", count,
                                          config.allreduce_elem_max));
    struct reduction reduction = {
        .send = send,
        .receive = receive,
        .count = count,
        .size = count * kernel->element_size,
        .reducer = {.kernel = kernel, .timeout = timeout, .element_size = kernel->element_size}};
    return runtime_leave_fast(reduce_on(group, &reduction));
}

#pragma weak gaspi_allreduce_user = pgaspi_allreduce_user
gaspi_return_t pgaspi_allreduce_user(gaspi_pointer_t send, gaspi_pointer_t receive,
                                     gaspi_number_t count, gaspi_size_t element_size,
                                     gaspi_reduce_operation_t function, gaspi_reduce_state_t state,
                                     gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    if (status != GASPI_SUCCESS)
        return status;
    if (!function)
        return runtime_leave_fast(refuse_null("the operator"));
    size_t size;
    if (__builtin_mul_overflow(count, element_size, &size) || size > config_allreduce_bytes() ||
        size > SIZE_MAX / 8) {
        status = count > config.allreduce_elem_max ? GASPI_ERR_INV_NUM : GASPI_ERR_INV_SIZE;
        return runtime_leave_fast(
            REFUSAL(status, "%u elements of %lu bytes exceed gaspi_allreduce_buf_size, %zu", count,
                    element_size, config_allreduce_bytes()));
    }
    bool is_direct = is_blocking(timeout) && (uintptr_t)receive % sizeof(long) == 0;
    struct reduction reduction = {.send = send,
                                  .receive = receive,
                                  .count = size ? count : 0,
                                  .size = size,
                                  .reducer = {.function = function,
                                              .state = state,
                                              .timeout = timeout,
                                              .element_size = element_size,
                                              .output = is_direct ? receive : NULL}};
    return runtime_leave_fast(reduce_on(group, &reduction));
}
