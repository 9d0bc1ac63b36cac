/* gaspix_broadcast, gaspix_allgather and gaspix_alltoall: checking, copying and resuming. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/calls/buffer_layout.h"
#include "lib/coll/calls/entry.h"
#include "lib/coll/calls/mirror.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

struct transfer_call {
    gaspix_pattern_t pattern;
    bool is_uniform;
    gaspi_rank_t root;
    struct buffer_layout sent, received;
};

static ALWAYS_INLINE gaspi_return_t measure(const struct team *team, struct transfer_call *call,
                                            unsigned *root)
{
    bool is_broadcast = call->pattern == GASPIX_COLL_BROADCAST;
    bool is_alltoall = call->pattern == GASPIX_COLL_ALLTOALL;
    if (!call->is_uniform && (!call->received.sizes || (is_alltoall && !call->sent.sizes)))
        return refuse_null("the sizes");
    if (is_broadcast && !team_find(team, call->root, root))
        return refuse_root(team, call->root);
    call->received.count = is_broadcast ? 1 : team->size;
    call->sent.count = is_alltoall ? team->size : !is_broadcast;
    gaspi_return_t received = layout_measure(&call->received);
    if (call->pattern == GASPIX_COLL_ALLGATHER)
        call->sent.size = layout_size_at(&call->received, team->index);
    gaspi_return_t sent =
        received == GASPI_ERR_INV_SIZE ? GASPI_SUCCESS : layout_measure(&call->sent);
    if (sent)
        return layout_refuse(sent, &call->sent, "send");
    return received ? layout_refuse(received, &call->received, "receive") : received;
}

static ALWAYS_INLINE uint64_t hash_of(const struct transfer_call *call)
{
    uint64_t hash = hash_step(call->root, call->pattern * 2U + call->is_uniform);
    return hash_step(hash_step(hash, call->sent.hash), call->received.hash);
}

static ALWAYS_INLINE gaspi_return_t open_pattern(struct collective *collective,
                                                 const struct transfer_call *call)
{
    static coll_phase *const broadcast[] = {broadcast_start, NULL};
    static coll_phase *const allgather[] = {allgather_start, NULL};
    static coll_phase *const uniform_alltoall[] = {uniform_alltoall_start, NULL};
    static coll_phase *const alltoall[] = {alltoall_start, NULL};
    uint32_t kind = signature_kind(call->pattern, NULL, call->root);
    if (call->pattern == GASPIX_COLL_ALLTOALL && !call->is_uniform)
        return engine_begin(collective, (struct signature){.kind = kind | KIND_SIZES_DIFFER},
                            alltoall);
    return engine_begin(collective, layout_signature(&call->received, kind),
                        call->pattern == GASPIX_COLL_BROADCAST   ? broadcast
                        : call->pattern == GASPIX_COLL_ALLGATHER ? allgather
                                                                 : uniform_alltoall);
}

/* A call that may time out works on copies, as it must take the input now and leave the output
 * alone until the end. */
static ALWAYS_INLINE gaspi_return_t begin(struct collective *collective,
                                          const struct transfer_call *call, unsigned root,
                                          bool uses_copy)
{
    struct coll_arguments *arguments = &collective->arguments;
    size_t sent_arrays = layout_arrays_size(&call->sent);
    size_t input_size = round_up(call->sent.total, CACHE_LINE);
    if (scratch_reserve(collective, &collective->arrays,
                        sent_arrays + layout_arrays_size(&call->received) + 1) ||
        (uses_copy &&
         scratch_reserve(collective, &collective->copies, input_size + call->received.total + 1)) ||
        open_pattern(collective, call))
        return GASPI_ERR_MEMALLOC;
    collective->uses_copy = uses_copy;
    collective->call_hash = hash_of(call);
    arguments->input = uses_copy ? collective->copies.bytes : call->sent.buffer;
    arguments->output = uses_copy ? collective->copies.bytes + input_size : call->received.buffer;
    arguments->size = call->received.size;
    arguments->root = root;
    layout_keep(&call->sent, uses_copy, collective->arrays.bytes, &arguments->sent);
    layout_keep(&call->received, uses_copy, collective->arrays.bytes + sent_arrays,
                &arguments->received);
    if (!uses_copy)
        engine_hold_segments(collective, call->sent.end, call->received.end);
    else if (call->pattern != GASPIX_COLL_BROADCAST)
        layout_pack(&call->sent, collective->copies.bytes);
    else if (root == collective->team->position)
        layout_pack(&call->received, arguments->output);
    return GASPI_SUCCESS;
}

/* A blocking call that has lacked memory is in the middle of the program's own buffers. */
static bool continues(const struct collective *collective, const struct transfer_call *call)
{
    const struct coll_arguments *arguments = &collective->arguments;
    return collective->state == COLLECTIVE_BROKEN ||
           (hash_of(call) == collective->call_hash &&
            (collective->uses_copy || (call->sent.buffer == arguments->input &&
                                       call->received.buffer == arguments->output)));
}

static ALWAYS_INLINE gaspi_return_t run(struct collective *collective, struct transfer_call *call,
                                        struct waiter *waiter)
{
    unsigned root = 0;
    gaspi_return_t status = measure(collective->team, call, &root);
    if (status != GASPI_SUCCESS)
        return status;
    if (collective->state != COLLECTIVE_CLOSED)
        status = continues(collective, call) ? GASPI_SUCCESS : refuse_while_open();
    else
        status = begin(collective, call, root, !is_blocking(waiter->timeout));
    if (status == GASPI_SUCCESS)
        status = engine_finish(collective, waiter);
    if (!collective->uses_copy || collective->state != COLLECTIVE_CLOSED)
        return status;
    if (status == GASPI_SUCCESS &&
        (call->pattern != GASPIX_COLL_BROADCAST || root != collective->team->position))
        layout_unpack(&call->received, collective->arguments.output);
    scratch_trim(&collective->copies);
    return status;
}

static COLD gaspi_return_t run_mirrored(struct collective *collective, struct transfer_call call,
                                        struct waiter *waiter)
{
    unsigned root = 0;
    struct transfer_call measured = call;
    gaspi_return_t status = measure(collective->team, &measured, &root);
    struct mirrors mirrors = {measured.sent, measured.received,
                              .is_received_the_input = call.pattern == GASPIX_COLL_BROADCAST &&
                                                       root == collective->team->position};
    if (status != GASPI_SUCCESS || (status = mirrors_enter(collective, &mirrors)))
        return status;
    call.sent.buffer = mirrors.sent.buffer;
    call.received.buffer = mirrors.received.buffer;
    return mirrors_leave(collective, &mirrors, run(collective, &call, waiter));
}

static ALWAYS_INLINE gaspi_return_t run_on(gaspi_group_t group, gaspi_timeout_t timeout,
                                           const char *wait_reason, struct transfer_call *call)
{
    gaspi_return_t status = runtime_enter_fast();
    if (status != GASPI_SUCCESS)
        return status;
    struct waiter waiter = WAITER_FOR(timeout, wait_reason, group, call->root);
    struct collective *collective;
    status = collective_enter(group, CHANNEL_TRANSFER, &waiter, &collective);
    if (status == GASPI_SUCCESS) {
        status = mirrors_may_be_needed() ? run_mirrored(collective, *call, &waiter)
                                         : run(collective, call, &waiter);
        collective_leave(group, collective);
    }
    return runtime_leave_fast(status);
}

static NOINLINE gaspi_return_t run_with_blocks(gaspi_group_t group, gaspi_timeout_t timeout,
                                               const char *wait_reason, struct transfer_call *call)
{
    return run_on(group, timeout, wait_reason, call);
}

gaspi_return_t gaspix_broadcast(gaspi_pointer_t buffer, gaspi_size_t size, gaspi_rank_t root,
                                gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return run_on(group, timeout, "gaspix_broadcast on group %u from rank %u",
                  &(struct transfer_call){GASPIX_COLL_BROADCAST, true, root,
                                          .received = {buffer, .size = size}});
}

gaspi_return_t gaspix_allgather(gaspi_const_pointer_t send, gaspi_pointer_t receive,
                                gaspi_size_t block_size, gaspi_group_t group,
                                gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return run_with_blocks(group, timeout, "gaspix_allgather on group %u",
                           &(struct transfer_call){GASPIX_COLL_ALLGATHER, true,
                                                   .sent = {.buffer = (char *)send},
                                                   .received = {receive, .size = block_size}});
}

gaspi_return_t gaspix_allgatherv(gaspi_const_pointer_t send, gaspi_pointer_t receive,
                                 const gaspi_size_t *sizes, const gaspi_offset_t *offsets,
                                 gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return run_with_blocks(group, timeout, "gaspix_allgatherv on group %u",
                           &(struct transfer_call){GASPIX_COLL_ALLGATHER, false,
                                                   .sent = {.buffer = (char *)send},
                                                   .received = {receive, .sizes = sizes, offsets}});
}

gaspi_return_t gaspix_alltoall(gaspi_const_pointer_t send, gaspi_pointer_t receive,
                               gaspi_size_t block_size, gaspi_group_t group,
                               gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return run_with_blocks(group, timeout, "gaspix_alltoall on group %u",
                           &(struct transfer_call){GASPIX_COLL_ALLTOALL, true,
                                                   .sent = {(char *)send, .size = block_size},
                                                   .received = {receive, .size = block_size}});
}

gaspi_return_t gaspix_alltoallv(gaspi_const_pointer_t send, const gaspi_size_t *send_sizes,
                                const gaspi_offset_t *send_offsets, gaspi_pointer_t receive,
                                const gaspi_size_t *receive_sizes,
                                const gaspi_offset_t *receive_offsets, gaspi_group_t group,
                                gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return run_with_blocks(
        group, timeout, "gaspix_alltoallv on group %u",
        &(struct transfer_call){GASPIX_COLL_ALLTOALL, false,
                                .sent = {(char *)send, .sizes = send_sizes, send_offsets},
                                .received = {receive, .sizes = receive_sizes, receive_offsets}});
}
