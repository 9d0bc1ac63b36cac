/* The posting calls for lists. */
#include "lib/rma/posting.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

#pragma weak gaspi_write_list = pgaspi_write_list
gaspi_return_t pgaspi_write_list(gaspi_number_t count, gaspi_segment_id_t *local_ids,
                                 gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                 gaspi_segment_id_t *remote_ids, gaspi_offset_t *remote_offsets,
                                 gaspi_size_t *sizes, gaspi_queue_id_t queue,
                                 gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit_list(GASPI_OP_WRITE_LIST, GASPI_TAG_NULL, count, local_ids, local_offsets,
                               rank, remote_ids, remote_offsets, sizes, 0, 0, 0, queue);
}

#pragma weak gaspi_read_list = pgaspi_read_list
gaspi_return_t pgaspi_read_list(gaspi_number_t count, gaspi_segment_id_t *local_ids,
                                gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                gaspi_segment_id_t *remote_ids, gaspi_offset_t *remote_offsets,
                                gaspi_size_t *sizes, gaspi_queue_id_t queue,
                                gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit_list(GASPI_OP_READ_LIST, GASPI_TAG_NULL, count, local_ids, local_offsets,
                               rank, remote_ids, remote_offsets, sizes, 0, 0, 0, queue);
}

#pragma weak gaspi_write_list_notify = pgaspi_write_list_notify
gaspi_return_t pgaspi_write_list_notify(gaspi_number_t count, gaspi_segment_id_t *local_ids,
                                        gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                        gaspi_segment_id_t *remote_ids,
                                        gaspi_offset_t *remote_offsets, gaspi_size_t *sizes,
                                        gaspi_segment_id_t notified_id, gaspi_notification_id_t id,
                                        gaspi_notification_t value, gaspi_queue_id_t queue,
                                        gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit_list(GASPI_OP_WRITE_LIST_NOTIFY, GASPI_TAG_NULL, count, local_ids,
                               local_offsets, rank, remote_ids, remote_offsets, sizes, notified_id,
                               id, value, queue);
}

#pragma weak gaspi_read_list_notify = pgaspi_read_list_notify
gaspi_return_t pgaspi_read_list_notify(gaspi_number_t count, gaspi_segment_id_t *local_ids,
                                       gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                       gaspi_segment_id_t *remote_ids,
                                       gaspi_offset_t *remote_offsets, gaspi_size_t *sizes,
                                       gaspi_segment_id_t notified_id, gaspi_notification_id_t id,
                                       gaspi_queue_id_t queue, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return posting_submit_list(GASPI_OP_READ_LIST_NOTIFY, GASPI_TAG_NULL, count, local_ids,
                               local_offsets, rank, remote_ids, remote_offsets, sizes, notified_id,
                               id, 1, queue);
}
