/* Questions about segments. */
#include "lib/memory/annotations.h"
#include "lib/memory/remote_segment.h"
#include "lib/state/answer.h"
#include "lib/state/config.h"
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
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (count && !list)
        return GASPI_ERR_NULLPTR;
    gaspi_segment_id_t ids[SEGMENT_IDS];
    if (count > list_ids(ids))
        return GASPI_ERROR;
    for (gaspi_number_t i = 0; i < count; i++)
        list[i] = ids[i];
    return GASPI_SUCCESS;
}

#pragma weak gaspi_segment_avail_local = pgaspi_segment_avail_local
gaspi_return_t pgaspi_segment_avail_local(gaspi_segment_id_t *available)
{
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (!available)
        return GASPI_ERR_NULLPTR;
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
        return GASPI_ERR_NULLPTR;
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
    gaspi_return_t status = runtime_enter_as(ORDER_NOTHING);
    return status ? status : runtime_leave(find_pointer(id, pointer));
}

static gaspi_return_t find_mapping(gaspi_segment_id_t id, gaspi_rank_t rank,
                                   gaspi_pointer_t *pointer)
{
    if (!pointer)
        return GASPI_ERR_NULLPTR;
    if (rank >= runtime.job.rank_count)
        return GASPI_ERR_INV_RANK;
    annotations_allow_polling();
    rcu_read_lock();
    gaspi_return_t status = remote_segment_expose(id, rank, pointer);
    rcu_read_unlock();
    return status;
}

gaspi_return_t gaspix_segment_ptr(gaspi_segment_id_t id, gaspi_rank_t rank,
                                  gaspi_pointer_t *pointer)
{
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(find_mapping(id, rank, pointer));
}

static gaspi_return_t find_size(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_size_t *size)
{
    if (!size)
        return GASPI_ERR_NULLPTR;
    if (rank >= runtime.job.rank_count)
        return GASPI_ERR_INV_RANK;
    struct descriptor descriptor;
    bool is_registered = remote_segment_describe(id, rank, &descriptor);
    *size = descriptor.size;
    return is_registered ? GASPI_SUCCESS : GASPI_ERR_INV_SEG;
}

#pragma weak gaspi_segment_size = pgaspi_segment_size
gaspi_return_t pgaspi_segment_size(gaspi_segment_id_t id, gaspi_rank_t rank, gaspi_size_t *size)
{
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(find_size(id, rank, size));
}
