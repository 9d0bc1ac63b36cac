#include "lib/coll/calls/persistent.h"

#include "common/shortage.h"
#include "lib/coll/calls/mirror.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/group.h"
#include "lib/memory/region.h"
#include "lib/state/runtime.h"

static size_t count_entries(const struct buffer_layout *layout)
{
    return (layout->sizes ? layout->count : 0U) + (layout->offsets ? layout->count : 0U);
}

/* Returns the room that is left. */
static size_t *keep_arrays(struct buffer_layout *layout, size_t *room)
{
    if (layout->sizes) {
        layout->sizes = memcpy(room, layout->sizes, layout->count * sizeof *room);
        room += layout->count;
    }
    if (layout->offsets) {
        layout->offsets = memcpy(room, layout->offsets, layout->count * sizeof *room);
        room += layout->count;
    }
    return room;
}

static struct region *hold_region_of(const struct buffer_layout *layout)
{
    return layout->total
               ? region_hold_around(layout->buffer + layout->start, layout->end - layout->start)
               : NULL;
}

gaspi_return_t persistent_create(const gaspix_collective_t *description, struct persistent **made)
{
    struct checked_call call;
    struct team *original = NULL;
    struct persistent *persistent = NULL;
    gaspi_return_t status = description_check(description, &call, &original);
    if (status == GASPI_SUCCESS && (status = mirror_refuse_if_needed(&call.sent)) == GASPI_SUCCESS)
        status = mirror_refuse_if_needed(&call.received);
    if (status == GASPI_SUCCESS &&
        !(persistent = malloc(sizeof *persistent +
                              (count_entries(&call.sent) + count_entries(&call.received)) *
                                  sizeof *persistent->arrays)))
        status = out_of_memory("a plan's collective");
    if (!persistent) {
        if (original)
            team_drop(original);
        return status;
    }
    *persistent = (struct persistent){.input_region = hold_region_of(&call.sent),
                                      .output_region = hold_region_of(&call.received),
                                      .group = description->group,
                                      .pattern = description->pattern,
                                      .root = description->root,
                                      .original = original,
                                      .call = call};
    persistent->call.description = NULL;
    keep_arrays(&persistent->call.received,
                keep_arrays(&persistent->call.sent, persistent->arrays));
    *made = persistent;
    return GASPI_SUCCESS;
}

/* Block by block, what one member adds to the checksum its peer takes away. */
static void weigh_blocks(struct persistent *persistent)
{
    const struct team *team = persistent->collective->team;
    const struct checked_call *call = &persistent->call;
    struct size_balance *balance = &persistent->balance;
    unsigned root = team->indices[call->root];
    for (unsigned block = 0; block < call->sent.count; block++) {
        unsigned receiver = persistent->pattern == GASPIX_COLL_GATHER ? root : block;
        balance->sent += layout_size_at(&call->sent, block);
        balance->checksum +=
            layout_size_at(&call->sent, block) * block_weight(team->index << 16 | receiver);
    }
    for (unsigned block = 0; block < call->received.count; block++) {
        unsigned sender = persistent->pattern == GASPIX_COLL_SCATTER ? root : block;
        balance->expected += layout_size_at(&call->received, block);
        balance->checksum -=
            layout_size_at(&call->received, block) * block_weight(sender << 16 | team->index);
    }
}

gaspi_return_t persistent_join(struct persistent *persistent)
{
    if (persistent->phases)
        return GASPI_SUCCESS;
    if (!persistent->collective) {
        struct team *team;
        gaspi_return_t status =
            group_duplicate_team(persistent->group, persistent->original, &team);
        if (status != GASPI_SUCCESS)
            return status;
        team->is_persistent = true;
        persistent->collective = &team->channels[CHANNEL_GENERAL];
    }
    struct collective *collective = persistent->collective;
    const gaspix_collective_t signed_fields = {.pattern = persistent->pattern,
                                               .root = persistent->root};
    struct checked_call call = persistent->call;
    call.description = &signed_fields;
    coll_phase *const *phases;
    if ((!collective->steps && collective_make_steps(collective)) ||
        description_settle(collective, &call, &persistent->signature, &phases))
        return GASPI_ERR_MEMALLOC;
    persistent->arguments = collective->arguments;
    persistent->phases = phases;
    return GASPI_SUCCESS;
}

void persistent_destroy(struct persistent *persistent)
{
    if (persistent->collective)
        group_free_duplicate(persistent->collective->team);
    if (persistent->input_region)
        region_drop(persistent->input_region);
    if (persistent->output_region)
        region_drop(persistent->output_region);
    team_drop(persistent->original);
    free(persistent);
}

static gaspi_return_t add_up_balances(struct collective *collective)
{
    char *balance = collective->arguments.output;
    round_add(collective, balance, balance, sizeof(struct size_balance));
    return GASPI_SUCCESS;
}

/* The first collective of a mixed channel begins by comparing the signatures. Those lack the sizes
 * of three patterns. */
static COLD void begin_agreement(struct persistent *persistent)
{
    static coll_phase *const with_balance[] = {add_up_balances, NULL};
    struct collective *collective = persistent->collective;
    gaspix_pattern_t pattern = persistent->pattern;
    bool are_sizes_private = pattern == GASPIX_COLL_GATHER || pattern == GASPIX_COLL_SCATTER ||
                             pattern == GASPIX_COLL_ALLTOALL;
    if (are_sizes_private) {
        weigh_blocks(persistent);
        collective->reducer.kernel = kernel_find_extension(GASPIX_OP_SUM, GASPI_TYPE_ULONG);
        collective->arguments.output = (char *)&persistent->balance;
    }
    engine_begin(collective, persistent->signature, are_sizes_private ? with_balance : no_phases);
}

/* Such a run needs no barrier to bound how far a member runs ahead, and its signature never
 * changes. */
static void settle_node_step(struct persistent *persistent)
{
    struct collective *collective = persistent->collective;
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &persistent->arguments;
    size_t size = persistent->pattern == GASPIX_COLL_BARRIER ? 0 : arguments->size;
    persistent->is_node_step = (persistent->pattern == GASPIX_COLL_BARRIER ||
                                persistent->pattern == GASPIX_COLL_ALLREDUCE) &&
                               size <= SLOT_BYTES && team->area && team->host_count == 1 &&
                               !routes.needs_remote_flush;
    if (!persistent->is_node_step)
        return;
    collective_reset(collective, persistent->signature, no_phases);
    round_add(collective, arguments->input, arguments->output, size);
    unexpected_lock();
    for (size_t serial = 0; serial < HISTORY_LENGTH; serial++)
        team->unexpected->history[CHANNEL_GENERAL][serial] = persistent->signature;
    unexpected_unlock();
}

static COLD gaspi_return_t end_agreement(struct persistent *persistent)
{
    const struct size_balance *balance = &persistent->balance;
    persistent->collective->reducer.kernel = persistent->call.kernel;
    if ((persistent->has_agreed = !balance->checksum)) {
        settle_node_step(persistent);
        return GASPI_SUCCESS;
    }
    log_line("the members of a plan's collective disagree on the size of a block: together they "
             "send %lu bytes and expect %lu; give sender and receiver the same size",
             balance->sent, balance->expected);
    return GASPI_ERROR;
}

/* Lets transfers use the buffer in place, as engine_hold_segments does. */
static void lend_region(struct collective *collective, struct region *region,
                        const struct buffer_layout *layout, struct region **lent)
{
    if (region && region_contains(region, layout->buffer, layout->end)) {
        region_retain(*lent = region);
        collective->has_resources = true;
    }
}

void persistent_begin_phases(struct persistent *persistent)
{
    struct collective *collective = persistent->collective;
    const struct checked_call *call = &persistent->call;
    if (UNLIKELY(!persistent->has_agreed)) {
        begin_agreement(persistent);
        return;
    }
    collective->arguments = persistent->arguments; /* an algorithm may have changed them */
    if (collective->uses_copy)
        layout_pack(&call->sent, collective->copies.bytes);
    /* It cannot fail, as persistent_join has made the steps. */
    engine_begin(collective, persistent->signature, persistent->phases);
    if (larger(call->sent.end, call->received.end) >= LEAST_IN_PLACE) {
        lend_region(collective, collective->uses_copy ? NULL : persistent->input_region,
                    &call->sent, &collective->input_region);
        lend_region(collective, persistent->output_region, &call->received,
                    &collective->output_region);
    }
}

gaspi_return_t persistent_poll_engine(struct persistent *persistent, bool checks,
                                      uint64_t slice_end)
{
    gaspi_return_t status = engine_poll(persistent->collective, checks, slice_end);
    return status == GASPI_SUCCESS && UNLIKELY(!persistent->has_agreed) ? end_agreement(persistent)
                                                                        : status;
}
