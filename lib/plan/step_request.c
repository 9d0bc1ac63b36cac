#include "lib/plan/step_request.h"

#include "common/shortage.h"
#include "lib/net/route.h"
#include "lib/plan/target_watch.h"
#include "lib/rma/request/submit.h"
#include "lib/state/refusal.h"

/* A chain's count arrives only behind its last write, so a longer chain would hold up a pipeline.
 */
enum { CHAIN_BYTES = 64 << 10 };

_Atomic uint64_t plan_changes;

/* Forgets the lists and data that the action ignores, as those pointers may hold anything. */
static void drop_unused_fields(gaspix_request_t *request)
{
    gaspix_action_t action = request->action;
    bool moves = action != GASPIX_FLUSH && request->size;
    bool fetches = action == GASPIX_FETCH_ACCUMULATE;
    bool has_source =
        moves && action != GASPIX_READ && !(fetches && request->operation == GASPIX_OP_FETCH);
    if (!has_source)
        request->data = NULL;
    if (!(has_source && !request->data) && !(moves && action == GASPIX_READ))
        request->local.at = NULL;
    if (!moves || action > GASPIX_FETCH_ACCUMULATE)
        request->remote.at = NULL;
    if (!moves || !fetches)
        request->result.at = NULL;
}

gaspi_return_t step_request_create(const gaspix_request_t *description, struct step_request **made)
{
    if (description->tag != GASPI_TAG_NULL)
        return REFUSAL(GASPI_ERROR,
                       "a step's request has the tag %lu, and only a start can have one",
                       (unsigned long)description->tag);
    struct checked_request checked;
    gaspi_return_t status = request_check(description, &checked);
    if (status != GASPI_SUCCESS)
        return status;

    gaspix_request_t copy = *description;
    drop_unused_fields(&copy);
    gaspix_place_t *places[] = {&copy.local, &copy.remote, &copy.result};
    size_t blocks = larger(copy.repeat[0], 1) * larger(copy.repeat[1], 1);
    size_t data_size = copy.data ? blocks * copy.size : 0;
    size_t entries = 0;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        entries += places[i]->at ? blocks : 0;
    struct step_request *request =
        calloc(1, sizeof *request + entries * sizeof *request->copies + data_size);
    if (!request)
        return out_of_memory("a plan");
    gaspi_offset_t *room = request->copies;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (places[i]->at) {
            places[i]->at = memcpy(room, places[i]->at, blocks * sizeof *room);
            room += blocks;
        }
    }
    if (copy.data)
        copy.data = memcpy(room, copy.data, data_size);
    request->description = copy;
    request->checked = checked;
    request->completion.level = copy.action == GASPIX_FLUSH ? COMPLETE_VISIBLE : COMPLETE_LOCAL;
    *made = request;
    return GASPI_SUCCESS;
}

static gaspi_return_t look_up(struct step_request *request)
{
    struct checked_request checked;
    gaspi_return_t status = request_check(&request->description, &checked);
    if (status != GASPI_SUCCESS)
        return status;
    const struct command_intent *known = &request->checked.command.intent;
    if (checked.command.intent.generation != known->generation ||
        checked.command.intent.counted_generation != known->counted_generation)
        return GASPI_ERR_INV_SEG;
    request->checked = checked;
    if (!target_watch(checked.command.remote) || !target_watch(checked.arrival_segment))
        return out_of_memory("a plan");
    gaspi_rank_t rank = request->description.rank;
    if (rank == GASPIX_ANY_RANK)
        return GASPI_SUCCESS;
    return queue_prepare_for_plan(rank, rank == runtime.job.rank ? OWN_INDEX : route_index(rank))
               ? GASPI_SUCCESS
               : out_of_memory("a plan");
}

static void prepare(struct step_request *request, struct transfer *transfers)
{
    const struct checked_request *checked = &request->checked;
    request->prepared = (struct request){
        .opcode = command_has_reply(&checked->command) ? OPCODE_READ : OPCODE_WRITE,
        .rank = request->description.rank,
        .completion = &request->completion,
        .count = (unsigned)request_list_transfers(checked, transfers),
        .adds = true,
        .transfers = transfers,
        .notified_remote = checked->arrival_segment,
        .id = (gaspi_notification_id_t)checked->command.intent.id,
        .value = checked->command.intent.value};
}

/* The bytes that a step could add to a chain, which takes only writes of one block that start with
 * the plan. Those are transfers whether or not the target is mapped, so chains never change. */
static size_t chainable_bytes(const struct plan_step *step)
{
    const struct step_request *request = step->request;
    return request && !step->after.notifications && request->prepared.count &&
                   shape_blocks(&request->checked.command.shape) == 1 &&
                   request->prepared.opcode == OPCODE_WRITE &&
                   request->prepared.rank != runtime.job.rank
               ? shape_bytes(&request->checked.command.shape)
               : SIZE_MAX / 2;
}

static bool can_share_count(const struct request *chain, const struct request *next)
{
    return !chain->value || !next->value ||
           (chain->notified_remote == next->notified_remote && chain->id == next->id &&
            chain->value <= UINT32_MAX - next->value);
}

/* The next request's transfers lie behind the chain's, which start at `transfers`. */
static void append(struct request *chain, struct transfer *transfers, const struct request *next)
{
    for (unsigned i = 0; i < next->count; i++) {
        struct transfer transfer = next->transfers[i];
        struct transfer *last = &transfers[chain->count - 1];
        if (last->local == transfer.local && last->remote == transfer.remote &&
            last->local_offset + last->size == transfer.local_offset &&
            last->remote_offset + last->size == transfer.remote_offset)
            last->size += transfer.size;
        else
            transfers[chain->count++] = transfer;
    }
    if (next->value) {
        chain->notified_remote = next->notified_remote;
        chain->id = next->id;
        chain->value += next->value;
    }
}

/* Makes one request of neighbouring steps that write to one rank: one doorbell, one system call or
 * one atomic addition then serves them all. */
static void form_chain(struct step_list *list, unsigned first)
{
    struct plan_step *head = &list->steps[first];
    size_t bytes = chainable_bytes(head);
    for (head->length = 1; first + head->length < list->count; head->length++) {
        const struct plan_step *step = head + head->length;
        if (!head->request || !step->request ||
            (bytes += chainable_bytes(step)) > smaller(CHAIN_BYTES, config.transfer_size_max))
            return;
        struct request *chain = &head->request->prepared;
        const struct request *next = &step->request->prepared;
        if (next->rank != chain->rank || chain->count + next->count > TRANSFER_LIST_MAX ||
            !can_share_count(chain, next))
            return;
        append(chain, list->transfers + (chain->transfers - list->transfers), next);
    }
}

gaspi_return_t step_requests_prepare(struct step_list *list)
{
    size_t total = 0;
    uint64_t inboxes = 0;
    for (const struct plan_step *step = list->steps; step < list->steps + list->count; step++) {
        gaspi_return_t status = step->request ? look_up(step->request) : GASPI_SUCCESS;
        if (status != GASPI_SUCCESS)
            return status;
        if (step->request && step->request->description.action == GASPIX_SEND)
            inboxes |= UINT64_C(1) << step->request->checked.inbox;
        total += step->request ? request_list_transfers(&step->request->checked, NULL) : 0;
    }
    struct transfer *transfers = realloc(list->transfers, (total + 1) * sizeof *transfers);
    if (!transfers)
        return out_of_memory("a plan");
    list->transfers = transfers;
    for (struct plan_step *step = list->steps; step < list->steps + list->count; step++) {
        if (step->request) {
            step->request->checked.spared_inboxes = ~inboxes; /* which only other plans use */
            prepare(step->request, transfers);
            transfers += step->request->prepared.count;
        }
    }
    for (unsigned first = 0; first < list->count; first += list->steps[first].length)
        form_chain(list, first);
    return GASPI_SUCCESS;
}

/* The queue carries other plans' requests too, so only this plan's ranks are flushed. */
static gaspi_return_t flush_all_ranks(const struct step_list *list, struct step_request *request)
{
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned i = 0; i < list->rank_count && status == GASPI_SUCCESS; i++)
        status = request_post_checked(&queues[PLAN_QUEUE], list->ranks[i], &request->checked,
                                      &request->completion);
    return status;
}

gaspi_return_t step_request_post(const struct step_list *list, struct step_request *request)
{
    gaspi_rank_t rank = request->prepared.rank;
    if (request->prepared.count)
        return queue_post(&queues[PLAN_QUEUE], &request->prepared);
    return rank == GASPIX_ANY_RANK ? flush_all_ranks(list, request)
                                   : request_post_checked(&queues[PLAN_QUEUE], rank,
                                                          &request->checked, &request->completion);
}
