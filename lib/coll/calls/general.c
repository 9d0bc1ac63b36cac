/* gaspix_collective: checking a description, and resuming it. */
#include "lib/coll/calls/general.h"

#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/calls/buffer_layout.h"
#include "lib/coll/calls/entry.h"
#include "lib/coll/calls/mirror.h"
#include "lib/coll/engine/round.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

/* What a member has in a buffer. */
enum buffer_role {
    ROLE_NONE,
    ROLE_VECTOR,
    ROLE_VECTOR_AT_ROOT,
    ROLE_VECTOR_BUT_FIRST,
    ROLE_BLOCKS,
    ROLE_BLOCKS_AT_ROOT,
    ROLE_OWN_BLOCK, /* as the other buffer has it, if that is in use */
};

static const struct pattern {
    coll_phase *phases[2];
    enum buffer_role sent, received;
    bool reduces, has_root;
    bool are_sizes_private; /* only sender and receiver know a block's */
} patterns[] = {
    [GASPIX_COLL_BARRIER] = {.phases = {round_synchronise}},
    [GASPIX_COLL_BROADCAST] = {{broadcast_start}, ROLE_NONE, ROLE_VECTOR, .has_root = true},
    [GASPIX_COLL_REDUCE] =
        {{reduce_start}, ROLE_VECTOR, ROLE_VECTOR_AT_ROOT, .reduces = true, .has_root = true},
    [GASPIX_COLL_ALLREDUCE] = {{allreduce_start}, ROLE_VECTOR, ROLE_VECTOR, .reduces = true},
    [GASPIX_COLL_REDUCE_SCATTER] = {{reduce_scatter_start},
                                    ROLE_BLOCKS,
                                    ROLE_OWN_BLOCK,
                                    .reduces = true},
    [GASPIX_COLL_SCAN] = {{inclusive_scan_start}, ROLE_VECTOR, ROLE_VECTOR, .reduces = true},
    [GASPIX_COLL_EXCLUSIVE_SCAN] = {{exclusive_scan_start},
                                    ROLE_VECTOR,
                                    ROLE_VECTOR_BUT_FIRST,
                                    .reduces = true},
    [GASPIX_COLL_GATHER] = {{gather_start},
                            ROLE_OWN_BLOCK,
                            ROLE_BLOCKS_AT_ROOT,
                            .has_root = true,
                            .are_sizes_private = true},
    [GASPIX_COLL_SCATTER] = {{scatter_start},
                             ROLE_BLOCKS_AT_ROOT,
                             ROLE_OWN_BLOCK,
                             .has_root = true,
                             .are_sizes_private = true},
    [GASPIX_COLL_ALLGATHER] = {{allgather_start}, .sent = ROLE_OWN_BLOCK, .received = ROLE_BLOCKS},
    [GASPIX_COLL_ALLTOALL] = {{alltoall_start},
                              ROLE_BLOCKS,
                              ROLE_BLOCKS,
                              .are_sizes_private = true},
};

static bool has_blocks(enum buffer_role role, bool is_root)
{
    return role == ROLE_BLOCKS || (role == ROLE_BLOCKS_AT_ROOT && is_root);
}

static void take_role(struct buffer_layout *layout, enum buffer_role role, const struct team *team,
                      bool is_root)
{
    if (has_blocks(role, is_root)) {
        layout->count = team->size;
        return;
    }
    layout->count = role == ROLE_VECTOR || role == ROLE_OWN_BLOCK ||
                    (role == ROLE_VECTOR_AT_ROOT && is_root) ||
                    (role == ROLE_VECTOR_BUT_FIRST && team->index != 0);
    layout->sizes = NULL;
    layout->offsets = NULL;
}

static ALWAYS_INLINE gaspi_return_t check(const struct team *team, struct checked_call *call)
{
    const gaspix_collective_t *description = call->description;
    const struct pattern *pattern = call->pattern;
    if (pattern->has_root && !team_find(team, description->root, &call->root))
        return refuse_root(team, description->root);
    bool is_root = call->root == team->position;
    struct buffer_layout *sent = &call->sent;
    struct buffer_layout *received = &call->received;
    take_role(sent, pattern->sent, team, is_root);
    take_role(received, pattern->received, team, is_root);
    if (pattern->sent == ROLE_OWN_BLOCK)
        sent->size = layout_size_at(received, team->index);
    if (pattern->received == ROLE_OWN_BLOCK)
        received->size = layout_size_at(sent, team->index);
    gaspi_return_t of_sent = layout_measure(sent);
    gaspi_return_t of_received = layout_measure(received);
    if (of_sent == GASPI_ERR_INV_SIZE)
        return layout_refuse(of_sent, sent, "send");
    if (of_received == GASPI_ERR_INV_SIZE)
        return layout_refuse(of_received, received, "receive");
    if (call->kernel && (sent->size_bits & (call->kernel->element_size - 1)))
        return REFUSAL(GASPI_ERR_INV_SIZE,
                       "a block, of up to %zu bytes, is not whole elements of %zu", sent->largest,
                       (size_t)call->kernel->element_size);
    if (description->pattern == GASPIX_COLL_ALLTOALL &&
        layout_size_at(sent, team->index) != layout_size_at(received, team->index))
        return REFUSAL(GASPI_ERR_INV_SIZE, "this rank sends itself %zu bytes, and receives %zu",
                       layout_size_at(sent, team->index), layout_size_at(received, team->index));
    if (of_sent)
        return layout_refuse(of_sent, sent, "send");
    return of_received ? layout_refuse(of_received, received, "receive") : of_received;
}

static bool is_same_layout(const struct blocks *a, const struct blocks *b, unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        if (block_size(a, index) != block_size(b, index) ||
            block_offset(a, index) != block_offset(b, index))
            return false;
    return true;
}

/* Whether the buffers overlap in another way than the algorithms allow. */
static ALWAYS_INLINE bool needs_copy(const struct collective *collective,
                                     const struct checked_call *call)
{
    const struct coll_arguments *arguments = &collective->arguments;
    const struct team *team = collective->team;
    uintptr_t input = (uintptr_t)call->sent.buffer;
    uintptr_t output = (uintptr_t)call->received.buffer;
    if (LIKELY(input + call->sent.end <= output + call->received.start ||
               output + call->received.end <= input + call->sent.start) ||
        !call->sent.total || !call->received.total)
        return false;
    if (call->pattern->sent == ROLE_OWN_BLOCK)
        return input != output + block_offset(&arguments->received, team->index);
    if (call->pattern->received == ROLE_OWN_BLOCK)
        return !call->sent.is_packed ||
               output != input + block_offset(&arguments->sent, team->index);
    return input != output ||
           !is_same_layout(&arguments->sent, &arguments->received, call->sent.count);
}

static ALWAYS_INLINE struct signature signature_of(const struct checked_call *call)
{
    const struct pattern *pattern = call->pattern;
    uint32_t kind = signature_kind(call->description->pattern, call->kernel,
                                   pattern->has_root ? call->description->root : 0);
    if (pattern->are_sizes_private)
        return (struct signature){.kind = kind};
    return layout_signature(pattern->reduces ? &call->sent : &call->received, kind);
}

static ALWAYS_INLINE gaspi_return_t take_arguments(struct collective *collective,
                                                   const struct checked_call *call)
{
    struct coll_arguments *arguments = &collective->arguments;
    size_t sent_arrays = layout_arrays_size(&call->sent);
    if (scratch_reserve(collective, &collective->arrays,
                        sent_arrays + layout_arrays_size(&call->received) + 1))
        return GASPI_ERR_MEMALLOC;
    arguments->input = call->sent.buffer;
    arguments->output = call->received.buffer;
    bool is_sized_by_input =
        call->pattern->sent == ROLE_VECTOR || call->pattern->sent == ROLE_OWN_BLOCK;
    arguments->size = is_sized_by_input ? call->sent.size : call->received.size;
    arguments->root = call->root;
    layout_keep(&call->sent, false, collective->arrays.bytes, &arguments->sent);
    layout_keep(&call->received, false, collective->arrays.bytes + sent_arrays,
                &arguments->received);
    if ((collective->uses_copy = needs_copy(collective, call))) {
        if (scratch_reserve(collective, &collective->copies, call->sent.total))
            return GASPI_ERR_MEMALLOC;
        layout_keep(&call->sent, true, collective->arrays.bytes, &arguments->sent);
        arguments->input = collective->copies.bytes;
    }
    collective->reducer.kernel = call->kernel;
    collective->reducer.element_size = call->kernel ? call->kernel->element_size : 1;
    return GASPI_SUCCESS;
}

static gaspi_return_t begin(struct collective *collective, const struct checked_call *call)
{
    if (take_arguments(collective, call))
        return GASPI_ERR_MEMALLOC;
    if (collective->uses_copy)
        layout_pack(&call->sent, collective->copies.bytes);
    if (engine_begin(collective, signature_of(call), call->pattern->phases))
        return GASPI_ERR_MEMALLOC;
    engine_hold_segments(collective, collective->uses_copy ? 0 : call->sent.end,
                         call->received.end);
    return GASPI_SUCCESS;
}

uint64_t description_hash(const gaspix_collective_t *description)
{
    const uint64_t fields[] = {description->pattern,
                               description->root,
                               (uintptr_t)description->send,
                               (uintptr_t)description->receive,
                               description->size,
                               (uintptr_t)description->send_sizes,
                               (uintptr_t)description->receive_sizes,
                               (uintptr_t)description->send_offsets,
                               (uintptr_t)description->receive_offsets,
                               description->operation,
                               description->type};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        hash = hash_step(hash + 1, fields[i]);
    return hash;
}

static ALWAYS_INLINE gaspi_return_t run(struct collective *collective, struct checked_call *call,
                                        struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    if (UNLIKELY(collective->state == COLLECTIVE_RUNNING || collective->state == COLLECTIVE_OVER)) {
        if (description_hash(call->description) != collective->call_hash)
            return (status = check(collective->team, call)) ? status : refuse_while_open();
    } else if ((status = check(collective->team, call)) != GASPI_SUCCESS ||
               (collective->state == COLLECTIVE_CLOSED && (status = begin(collective, call)))) {
        return status;
    }
    status = engine_finish(collective, waiter);
    if (UNLIKELY(collective->state == COLLECTIVE_RUNNING))
        collective->call_hash = description_hash(call->description);
    else if (UNLIKELY(collective->uses_copy))
        scratch_trim(&collective->copies);
    return status;
}

static COLD gaspi_return_t run_mirrored(struct collective *collective, struct checked_call *call,
                                        struct waiter *waiter)
{
    struct checked_call checked = *call;
    gaspi_return_t status = check(collective->team, &checked);
    struct mirrors mirrors = {checked.sent, checked.received,
                              .is_received_the_input =
                                  call->description->pattern == GASPIX_COLL_BROADCAST &&
                                  checked.root == collective->team->position};
    if (status != GASPI_SUCCESS || (status = mirrors_enter(collective, &mirrors)))
        return status;
    call->sent.buffer = mirrors.sent.buffer;
    call->received.buffer = mirrors.received.buffer;
    return mirrors_leave(collective, &mirrors, run(collective, call, waiter));
}

/* Checks what needs no group. */
static ALWAYS_INLINE gaspi_return_t describe(const gaspix_collective_t *description,
                                             struct checked_call *call)
{
    if (!description)
        return refuse_null("the description");
    const unsigned long *reserved = description->reserved;
    if (description->pattern < GASPIX_COLL_BARRIER || description->pattern >= COUNT_OF(patterns))
        return REFUSAL(GASPI_ERROR, "it has no pattern %u", description->pattern);
    if (reserved[0] | reserved[1] | reserved[2] | reserved[3])
        return REFUSAL(GASPI_ERROR, "the field `reserved` is not zero");
    *call = (struct checked_call){.description = description,
                                  .pattern = &patterns[description->pattern],
                                  .sent = {.buffer = (char *)description->send,
                                           .size = description->size,
                                           .sizes = description->send_sizes,
                                           .offsets = description->send_offsets},
                                  .received = {.buffer = description->receive,
                                               .size = description->size,
                                               .sizes = description->receive_sizes,
                                               .offsets = description->receive_offsets}};
    if (call->pattern->reduces &&
        !(call->kernel = kernel_find_extension(description->operation, description->type)))
        return refuse_operation(description->operation, description->type);
    return GASPI_SUCCESS;
}

gaspi_return_t description_check(const gaspix_collective_t *description, struct checked_call *call,
                                 struct team **team)
{
    gaspi_return_t status = describe(description, call);
    if (status == GASPI_SUCCESS &&
        (status = group_hold_team(description->group, team)) == GASPI_SUCCESS)
        status = check(*team, call);
    return status;
}

gaspi_return_t description_settle(struct collective *collective, const struct checked_call *call,
                                  struct signature *signature, coll_phase *const **phases)
{
    *signature = signature_of(call);
    *phases = call->pattern->phases;
    return take_arguments(collective, call);
}

static gaspi_return_t run_on_group(const gaspix_collective_t *description, gaspi_timeout_t timeout)
{
    struct checked_call call;
    gaspi_return_t status = describe(description, &call);
    if (status != GASPI_SUCCESS)
        return status;
    gaspi_group_t group = description->group;
    struct waiter waiter = WAITER_FOR(timeout, "gaspix_collective on group %u with pattern %u",
                                      group, description->pattern);
    struct collective *collective;
    status = collective_enter(group, CHANNEL_GENERAL, &waiter, &collective);
    if (status != GASPI_SUCCESS)
        return status;
    status = mirrors_may_be_needed() ? run_mirrored(collective, &call, &waiter)
                                     : run(collective, &call, &waiter);
    collective_leave(group, collective);
    return status;
}

gaspi_return_t gaspix_collective(const gaspix_collective_t *collective, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_fast();
    return status ? status : runtime_leave_fast(run_on_group(collective, timeout));
}
