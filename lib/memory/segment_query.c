/* Questions about segments. */
#include "lib/memory/annotations.h"
#include "lib/memory/remote_segment.h"
#include "lib/state/answer.h"
#include "lib/state/config.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

/* Returns how many there are. */
static gaspi_number_t list_ids(gaspi_segment_id_t ids[SEGMENT_IDS])
{
    gaspi_number_t count = 0;
    for (unsigned id = 0; id < SEGMENT_IDS; id++)
        if (regions[id])
            ids[count++] = (gaspi_segment_id_t)id;
    return count;
}

#pragma weak gaspi_segment_num = pgaspi_segment_num
gaspi_return_t pgaspi_segment_num(gaspi_number_t *count)
{
    gaspi_segment_id_t ids[SEGMENT_IDS];
    return runtime_is_up() ? ANSWER(count, list_ids(ids)) : GASPI_ERR_NOINIT;
}

#pragma weak gaspi_segment_list = pgaspi_segment_list
gaspi_return_t pgaspi_segment_list(gaspi_number_t count, gaspi_segment_id_t *list)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (count && !list)
        return refuse_null("the list");
    gaspi_segment_id_t ids[SEGMENT_IDS];
    gaspi_number_t existing = list_ids(ids);
    if (count > existing)
        return REFUSAL(GASPI_ERROR, "%u ids are asked for, and %u segments exist", count, existing);
    for (gaspi_number_t i = 0; i < count; i++)
        list[i] = ids[i];
    return GASPI_SUCCESS;
}

#pragma weak gaspi_segment_avail_local = pgaspi_segment_avail_local
gaspi_return_t pgaspi_segment_avail_local(gaspi_segment_id_t *available)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (!available)
        return refuse_null("the result");
    for (unsigned id = 0; id < config.segment_max; id++) {
        if (!regions[id]) {
            *available = (gaspi_segment_id_t)id;
            return GASPI_SUCCESS;
        }
    }
    return GASPI_ERR_MANY_SEG;
}

static gaspi_return_t find_pointer(gaspi_segment_id_t id, gaspi_pointer_t *pointer)
{
    if (!pointer)
        return refuse_null("the result");
    rcu_read_lock();
    const struct region *region = region_find(id);
    if (region)
        *pointer = region->data;
    rcu_read_unlock();
    return region ? GASPI_SUCCESS : GASPI_ERR_INV_SEG;
}

#pragma weak gaspi_segment_ptr = pgaspi_segment_ptr
gaspi_return_t pgaspi_segment_ptr(gaspi_segment_id_t id, gaspi_pointer_t *pointer)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter_as(ORDER_NOTHING);
    return status ? status : runtime_leave(find_pointer(id, pointer));
}

static gaspi_return_t find_mapping(gaspi_segment_id_t id, gaspi_rank_t rank,
                                   gaspi_pointer_t *pointer)
{
    if (!pointer)
        return refuse_null("the result");
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    annotations_allow_polling();
    rcu_read_lock();
    gaspi_return_t status = remote_segment_expose(id, rank, pointer);
    rcu_read_unlock();
    return status;
}

gaspi_return_t gaspix_segment_ptr(gaspi_segment_id_t id, gaspi_rank_t rank,
                                  gaspi_pointer_t *pointer)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(find_mapping(id, rank, pointer));
}

static gaspi_return_t find_size(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_size_t *size)
{
    if (!size)
        return refuse_null("the result");
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct descriptor descriptor;
    bool is_registered = remote_segment_describe(id, rank, &descriptor);
    *size = descriptor.size;
    return is_registered ? GASPI_SUCCESS : GASPI_ERR_INV_SEG;
}

#pragma weak gaspi_segment_size = pgaspi_segment_size
gaspi_return_t pgaspi_segment_size(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_size_t *size)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(find_size(id, rank, size));
}
