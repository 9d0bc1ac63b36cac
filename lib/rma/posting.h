/* The slow path of the standard's posting calls, and of those with a tag. The caller has noted its
 * call site. */
#ifndef FARSIDE_POSTING_H
#define FARSIDE_POSTING_H

#include <GASPI_Lowlevel.h>

gaspi_return_t posting_submit(gaspi_operation_type_t operation, gaspi_tag_t tag,
                              gaspi_segment_id_t local_id, gaspi_offset_t local_offset,
                              gaspi_rank_t rank, gaspi_segment_id_t remote_id,
                              gaspi_offset_t remote_offset, gaspi_size_t size,
                              gaspi_notification_id_t id, gaspi_notification_t value,
                              gaspi_queue_id_t queue);
gaspi_return_t posting_submit_list(gaspi_operation_type_t operation, gaspi_tag_t tag,
                                   gaspi_number_t count, const gaspi_segment_id_t *local_ids,
                                   const gaspi_offset_t *local_offsets, gaspi_rank_t rank,
                                   const gaspi_segment_id_t *remote_ids,
                                   const gaspi_offset_t *remote_offsets, const gaspi_size_t *sizes,
                                   gaspi_segment_id_t notified_id, gaspi_notification_id_t id,
                                   gaspi_notification_t value, gaspi_queue_id_t queue);

#endif
