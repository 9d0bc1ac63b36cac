#include "lib/plan/step_list.h"

#include "common/shortage.h"
#include "lib/plan/step_request.h"
#include "lib/state/refusal.h"

static uint64_t hash_count(uint64_t hash, gaspix_count_t count)
{
    return count.value ? hash_step(hash, (uint64_t)count.value << 32 | (uint64_t)count.id << 8 |
                                             count.segment)
                       : hash;
}

uint64_t steps_hash(const gaspix_step_t *steps, unsigned count)
{
    uint64_t hash = 0;
    for (unsigned index = 0; index < count; index++) {
        const gaspix_request_t *request = steps[index].request;
        const gaspix_collective_t *collective = steps[index].collective;
        hash = hash_count(hash_count(hash + 1, steps[index].after) + 1, steps[index].done);
        if (collective)
            hash = hash_step(hash + collective->group, description_hash(collective));
        if (!request)
            continue;
        const uint64_t fields[] = {request->action,
                                   request->rank,
                                   request->size,
                                   request->local.segment,
                                   request->local.offset,
                                   request->remote.segment,
                                   request->remote.offset,
                                   request->result.segment,
                                   request->result.offset,
                                   request->repeat[0],
                                   request->repeat[1],
                                   request->local.stride[0],
                                   request->local.stride[1],
                                   request->remote.stride[0],
                                   request->remote.stride[1],
                                   request->operation,
                                   request->type,
                                   request->inbox};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            hash = hash_step(hash + 1, fields[i]);
        hash = hash_count(hash_count(hash + 1, request->arrived) + 1, request->done);
    }
    return hash | 1;
}

static void note_region(struct step_list *list, const struct region *region)
{
    if (region)
        list->segments[region->descriptor.id / 64] |= UINT64_C(1) << region->descriptor.id % 64;
}

/* In an RCU section, as are the next two. */
static gaspi_return_t take_count(struct step_list *list, gaspix_count_t given,
                                 struct local_count *count)
{
    if (!given.value)
        return GASPI_SUCCESS;
    if (given.id >= config.notification_num)
        return refuse_notification(given.id, config.notification_num);
    const struct region *region = region_find(given.segment);
    if (!region)
        return refuse_segment(given.segment);
    note_region(list, region);
    *count = (struct local_count){region->notifications, given.value, given.id, given.segment};
    return GASPI_SUCCESS;
}

static gaspi_return_t take_request(struct step_list *list, const gaspix_request_t *given,
                                   struct plan_step *step)
{
    gaspi_return_t status = step_request_create(given, &step->request);
    if (status != GASPI_SUCCESS)
        return status;
    list->has_requests = true;
    if (given->rank != GASPIX_ANY_RANK)
        list->ranks[list->rank_count++] = given->rank;
    note_region(list, step->request->checked.command.source_region);
    note_region(list, step->request->checked.command.result_region);
    return take_count(list, given->done, &step->request->done);
}

static gaspi_return_t take_counts_and_request(struct step_list *list, const gaspix_step_t *given,
                                              struct plan_step *step)
{
    const struct region *awaited = given->after.value ? region_find(given->after.segment) : NULL;
    list->has_silent_counts |= awaited && awaited->has_silent_notifications;
    gaspi_return_t status = take_count(list, given->after, &step->after);
    if (status == GASPI_SUCCESS)
        status = take_count(list, given->done, &step->done);
    return status == GASPI_SUCCESS && given->request ? take_request(list, given->request, step)
                                                     : status;
}

static gaspi_return_t take_step(struct step_list *list, const gaspix_step_t *given, unsigned index)
{
    struct plan_step *step = &list->steps[index];
    const unsigned long *reserved = given->reserved;
    if (reserved[0] | reserved[1] | reserved[2] | reserved[3])
        return REFUSAL(GASPI_ERROR, "the field `reserved` of step %u is not zero", index);
    if (given->request && given->collective)
        return REFUSAL(GASPI_ERROR, "step %u has both a request and a collective", index);
    rcu_read_lock();
    gaspi_return_t status = take_counts_and_request(list, given, step);
    rcu_read_unlock();
    if (status != GASPI_SUCCESS || !given->collective ||
        (status = persistent_create(given->collective, &step->collective)) != GASPI_SUCCESS)
        return status;
    list->has_collectives = true;
    note_region(list, step->collective->input_region);
    note_region(list, step->collective->output_region);
    return GASPI_SUCCESS;
}

static int compare_ranks(const void *first, const void *second)
{
    return *(const gaspi_rank_t *)first - *(const gaspi_rank_t *)second;
}

static void drop_repeated_ranks(struct step_list *list)
{
    qsort(list->ranks, list->rank_count, sizeof *list->ranks, compare_ranks);
    unsigned kept = 0;
    for (unsigned i = 0; i < list->rank_count; i++)
        if (!kept || list->ranks[i] != list->ranks[kept - 1])
            list->ranks[kept++] = list->ranks[i];
    list->rank_count = kept;
}

static int compare_keys(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* Links the steps that take from one notification. A key has that above the step's index. */
static gaspi_return_t link_steps(struct step_list *list)
{
    uint64_t *keys = malloc((list->count + (size_t)1) * sizeof *keys);
    if (!keys)
        return out_of_memory("a plan");
    size_t count = 0;
    for (unsigned index = 0; index < list->count; index += list->steps[index].length) {
        const struct local_count *after = &list->steps[index].after;
        if (after->notifications)
            keys[count++] = ((uint64_t)after->id << 8 | after->segment) << 32 | index;
        else
            step_set_add(list->first_eligible, index);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (i && keys[i] >> 32 == keys[i - 1] >> 32)
            list->steps[(unsigned)keys[i - 1]].successor = (unsigned)keys[i];
        else
            step_set_add(list->first_eligible, (unsigned)keys[i]);
    }
    free(keys);
    const struct plan_step *first = list->steps;
    list->is_single = list->count && first->length == list->count && !count &&
                      (first->request || first->collective);
    return GASPI_SUCCESS;
}

static struct step_list *allocate(unsigned count)
{
    size_t words = (count + (size_t)63) / 64;
    struct step_list *list =
        calloc(1, sizeof *list + count * (sizeof *list->steps + sizeof *list->ranks) +
                      3 * words * sizeof(uint64_t));
    if (!list)
        return NULL;
    list->count = count;
    list->words = (unsigned)words;
    list->first_eligible = (uint64_t *)(list->steps + count);
    list->eligible = list->first_eligible + words;
    list->under_way = list->eligible + words;
    list->ranks = (gaspi_rank_t *)(list->under_way + words);
    list->site = this_call;
    return list;
}

gaspi_return_t step_list_create(const gaspix_step_t *steps, unsigned count, struct step_list **made)
{
    struct step_list *list = allocate(count);
    if (!list)
        return out_of_memory("a plan");
    list->changes = plan_changes;
    gaspi_return_t status = GASPI_SUCCESS;
    for (unsigned index = 0; index < count && status == GASPI_SUCCESS; index++)
        status = take_step(list, &steps[index], index);
    if (status == GASPI_SUCCESS) {
        drop_repeated_ranks(list);
        rcu_read_lock();
        status = step_requests_prepare(list);
        rcu_read_unlock();
    }
    if (status == GASPI_SUCCESS && (status = link_steps(list)) == GASPI_SUCCESS)
        *made = list;
    else
        step_list_destroy(list);
    return status;
}

void step_list_end_collectives(struct step_list *list)
{
    for (struct plan_step *step = list->steps; step < list->steps + list->count; step++) {
        if (step->collective)
            persistent_destroy(step->collective);
        step->collective = NULL;
    }
}

void step_list_destroy(struct step_list *list)
{
    step_list_end_collectives(list);
    for (unsigned index = 0; index < list->count; index++)
        free(list->steps[index].request);
    free(list->transfers);
    free(list);
}
