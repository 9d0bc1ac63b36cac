/* gaspi_segment_create and gaspi_segment_use: the members of a group exchange descriptors. */
#include "common/shortage.h"
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/calls/entry.h"
#include "lib/coll/engine/round.h"
#include "lib/memory/remote_segment.h"
#include "lib/memory/segment.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

/* By id: the generation of a segment whose collective creation has not been completed. */
static _Atomic uint32_t unfinished[SEGMENT_IDS];

/* The program may delete the segment after a timeout, and go on with a new one. */
struct segment_offer {
    struct descriptor exchanged, newest;
    uint32_t known_generation; /* which all members have once the exchange is over */
};

static struct segment_offer *offer_of(const struct collective *collective)
{
    return (struct segment_offer *)collective->arrays.bytes;
}

static bool is_unfinished(const struct descriptor *descriptor)
{
    struct descriptor current;
    return remote_segment_describe(descriptor->id, runtime.job.rank, &current) &&
           current.generation == descriptor->generation &&
           current.generation == unfinished[descriptor->id];
}

/* The progress thread must not let the members return with a segment that has been deleted. */
static gaspi_return_t await_live_offer(struct collective *collective, struct coll_step *step)
{
    (void)step;
    const struct segment_offer *offer = offer_of(collective);
    bool is_live =
        offer->newest.generation == offer->known_generation && is_unfinished(&offer->newest);
    return is_live || !collective->background_end ? GASPI_SUCCESS
                                                  : collective_await_caller(collective);
}

static gaspi_return_t confirm_offer(struct collective *collective)
{
    collective_add(collective, (struct coll_step){.run = await_live_offer});
    return GASPI_SUCCESS;
}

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
    static coll_phase *const phases[] = {small_allgather, register_all, confirm_offer,
                                         round_synchronise, NULL};
    size_t total = collective->team->size * sizeof *descriptor;
    if (scratch_reserve(collective, &collective->arrays, sizeof(struct segment_offer)) ||
        scratch_reserve(collective, &collective->copies, total) ||
        engine_begin(collective, (struct signature){sizeof *descriptor, GASPIX_COLL_ALLGATHER},
                     phases))
        return GASPI_ERR_MEMALLOC;
    struct segment_offer *offer = offer_of(collective);
    *offer = (struct segment_offer){*descriptor, *descriptor, descriptor->generation};
    collective->arguments = (struct coll_arguments){
        .input = (const char *)&offer->exchanged,
        .output = collective->copies.bytes,
        .received = {sizeof *descriptor, .largest = sizeof *descriptor, .total = total}};
    return GASPI_SUCCESS;
}

/* `offered` is the segment of an open creation on the team, or NULL. */
static gaspi_return_t obtain(gaspi_segment_id_t id, size_t size, void *memory, gaspi_alloc_t policy,
                             const struct descriptor *offered, struct descriptor *descriptor)
{
    if (offered && is_unfinished(offered)) {
        *descriptor = *offered;
        return offered->id == id ? GASPI_SUCCESS : refuse_while_open();
    }
    /* The program has given up creating it on another group, as it does after a death. */
    if (remote_segment_describe(id, runtime.job.rank, descriptor) && is_unfinished(descriptor))
        segment_delete(id);
    gaspi_return_t status = segment_create(id, size, memory, policy);
    if (status != GASPI_SUCCESS)
        return status;
    remote_segment_describe(id, runtime.job.rank, descriptor);
    unfinished[id] = descriptor->generation;
    return GASPI_SUCCESS;
}

/* The members must have a segment that replaces the exchanged one before they return. */
static gaspi_return_t resume(struct collective *collective, const struct descriptor *descriptor,
                             gaspi_timeout_t timeout)
{
    const struct team *team = collective->team;
    struct segment_offer *offer = offer_of(collective);
    offer->newest = *descriptor;
    for (unsigned i = 0; offer->known_generation != descriptor->generation && i < team->size; i++) {
        gaspi_return_t status = segment_register(descriptor->id, team->members[i], timeout);
        if (status != GASPI_SUCCESS)
            return status;
    }
    offer->known_generation = descriptor->generation;
    return GASPI_SUCCESS;
}

static gaspi_return_t create_on(struct collective *collective, gaspi_segment_id_t id, size_t size,
                                void *memory, gaspi_alloc_t policy, struct waiter *waiter)
{
    struct descriptor descriptor;
    bool is_resumed = collective->state != COLLECTIVE_CLOSED;
    gaspi_return_t status = obtain(id, size, memory, policy,
                                   is_resumed ? &offer_of(collective)->newest : NULL, &descriptor);
    if (status != GASPI_SUCCESS)
        return status;
    status = is_resumed ? resume(collective, &descriptor, waiter->timeout)
                        : begin(collective, &descriptor);
    if (status == GASPI_SUCCESS)
        status = engine_finish(collective, waiter);

    if (status == GASPI_SUCCESS)
        unfinished[id] = 0;
    else if (status == GASPI_ERROR)
        segment_delete(id);
    return status;
}

static gaspi_return_t create(gaspi_segment_id_t id, size_t size, void *memory, gaspi_alloc_t policy,
                             gaspi_group_t group, gaspi_timeout_t timeout)
{
    struct descriptor existing;
    if (remote_segment_describe(id, runtime.job.rank, &existing) && !is_unfinished(&existing))
        return REFUSAL(GASPI_ERR_INV_SEG, "segment %u exists already", id);
    struct waiter waiter = WAITER_FOR(timeout,
                                      memory ? "gaspi_segment_use of segment %u on group %u"
                                             : "gaspi_segment_create of segment %u on group %u",
                                      id, group);
    struct collective *collective;
    gaspi_return_t status = collective_enter(group, CHANNEL_SEGMENT, &waiter, &collective);
    if (status != GASPI_SUCCESS)
        return status;
    status = create_on(collective, id, size, memory, policy, &waiter);
    collective_leave(group, collective);
    return status;
}

#pragma weak gaspi_segment_create = pgaspi_segment_create
gaspi_return_t pgaspi_segment_create(gaspi_segment_id_t id, gaspi_size_t size, gaspi_group_t group,
                                     gaspi_timeout_t timeout, gaspi_alloc_t policy)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(create(id, size, NULL, policy, group, timeout));
}

#pragma weak gaspi_segment_use = pgaspi_segment_use
gaspi_return_t pgaspi_segment_use(gaspi_segment_id_t id, gaspi_pointer_t memory, gaspi_size_t size,
                                  gaspi_group_t group, gaspi_timeout_t timeout,
                                  gaspi_memory_description_t description)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    (void)description;
    gaspi_return_t status = runtime_enter();
    return status ? status
                  : runtime_leave(create(id, size, memory, GASPI_ALLOC_DEFAULT, group, timeout));
}
