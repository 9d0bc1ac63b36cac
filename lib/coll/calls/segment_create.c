/* gaspi_segment_create and gaspi_segment_use: the members of a group exchange descriptors. */
#include <string.h>

#include "common/shortage.h"
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/calls/entry.h"
#include "lib/coll/engine/round.h"
#include "lib/memory/remote_segment.h"
#include "lib/memory/segment.h"
#include "lib/state/runtime.h"

/* By id: the generation of a segment whose collective creation has not been completed. */
static _Atomic uint32_t unfinished[SEGMENT_IDS];

/* After a failure, all are registered again. */
static gaspi_return_t register_all(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct descriptor *descriptors = (const struct descriptor *)collective->arguments.output;
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned position = 0; position < team->size && status == GASPI_SUCCESS; position++)
        if (position != team->position)
            status = remote_segment_register(team->members[position],
                                             &descriptors[team->indices[position]]);
    return status == GASPI_ERR_MEMALLOC ? out_of_memory("a peer's segment") : status;
}

static gaspi_return_t begin(struct collective *collective, const struct descriptor *descriptor)
{
    static coll_phase *const phases[] = {small_allgather, register_all, round_synchronise, NULL};
    size_t total = collective->team->size * sizeof *descriptor;
    if (scratch_reserve(collective, &collective->arrays, sizeof *descriptor) ||
        scratch_reserve(collective, &collective->copies, total) ||
        engine_begin(collective, (struct signature){sizeof *descriptor, GASPIX_COLL_ALLGATHER},
                     phases))
        return GASPI_ERR_MEMALLOC;
    collective->arguments = (struct coll_arguments){
        .input = memcpy(collective->arrays.bytes, descriptor, sizeof *descriptor),
        .output = collective->copies.bytes,
        .received = {sizeof *descriptor, .largest = sizeof *descriptor, .total = total}};
    return GASPI_SUCCESS;
}

static bool is_unfinished(const struct descriptor *descriptor)
{
    struct descriptor current;
    return remote_segment_describe(descriptor->id, runtime.job.rank, &current) &&
           current.generation == descriptor->generation &&
           current.generation == unfinished[descriptor->id];
}

/* `offered` is what an open exchange on the team has told the members, or NULL. */
static gaspi_return_t obtain(gaspi_segment_id_t id, size_t size, void *memory,
                             const struct descriptor *offered, struct descriptor *descriptor)
{
    if (offered && is_unfinished(offered)) {
        *descriptor = *offered;
        return offered->id == id ? GASPI_SUCCESS : GASPI_ERR_ACTIVE_COLL;
    }
    /* The program has given up creating it on another group, as it does after a death. */
    if (remote_segment_describe(id, runtime.job.rank, descriptor) && is_unfinished(descriptor))
        segment_delete(id);
    gaspi_return_t status = segment_create(id, size, memory);
    if (status != GASPI_SUCCESS)
        return status;
    remote_segment_describe(id, runtime.job.rank, descriptor);
    unfinished[id] = descriptor->generation;
    return GASPI_SUCCESS;
}

static gaspi_return_t create_on(struct collective *collective, gaspi_segment_id_t id, size_t size,
                                void *memory, struct waiter *waiter)
{
    const struct team *team = collective->team;
    struct descriptor offered = {0};
    struct descriptor descriptor;
    bool is_resumed = collective->state != COLLECTIVE_CLOSED;
    if (is_resumed)
        memcpy(&offered, collective->arguments.input, sizeof offered);
    gaspi_return_t status = obtain(id, size, memory, is_resumed ? &offered : NULL, &descriptor);
    if (status != GASPI_SUCCESS)
        return status;
    /* The segment on offer has been deleted since. The members must have this one before they
     * return. */
    if (is_resumed && offered.generation != descriptor.generation)
        for (unsigned member = 0; member < team->size && status == GASPI_SUCCESS; member++)
            status = segment_register(id, team->members[member], waiter->timeout);
    if (status == GASPI_SUCCESS && !is_resumed)
        status = begin(collective, &descriptor);
    if (status == GASPI_SUCCESS)
        status = engine_finish(collective, waiter);

    if (status == GASPI_SUCCESS)
        unfinished[id] = 0;
    else if (status == GASPI_ERROR)
        segment_delete(id);
    return status;
}

static gaspi_return_t create(gaspi_segment_id_t id, size_t size, void *memory, gaspi_group_t group,
                             gaspi_timeout_t timeout)
{
    struct descriptor existing;
    if (remote_segment_describe(id, runtime.job.rank, &existing) && !is_unfinished(&existing))
        return GASPI_ERR_INV_SEG;
    struct waiter waiter = WAITER_FOR(timeout,
                                      memory ? "gaspi_segment_use of segment %u on group %u"
                                             : "gaspi_segment_create of segment %u on group %u",
                                      id, group);
    struct collective *collective;
    gaspi_return_t status = collective_enter(group, CHANNEL_SEGMENT, &waiter, &collective);
    if (status != GASPI_SUCCESS)
        return status;
    status = create_on(collective, id, size, memory, &waiter);
    collective_leave(group, collective);
    return status;
}

#pragma weak gaspi_segment_create = pgaspi_segment_create
gaspi_return_t pgaspi_segment_create(gaspi_segment_id_t id, gaspi_size_t size, gaspi_group_t group,
                                     gaspi_timeout_t timeout, gaspi_alloc_t policy)
{
    (void)policy;
    return pgaspi_segment_use(id, NULL, size, group, timeout, 0);
}

#pragma weak gaspi_segment_use = pgaspi_segment_use
gaspi_return_t pgaspi_segment_use(gaspi_segment_id_t id, gaspi_pointer_t memory, gaspi_size_t size,
                                  gaspi_group_t group, gaspi_timeout_t timeout,
                                  gaspi_memory_description_t description)
{
    (void)description;
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(create(id, size, memory, group, timeout));
}
