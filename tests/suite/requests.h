/* What the tests of GASPIX_RMA.h share: both kinds of memory, and a serial model of a request. */
#ifndef FARSIDE_SUITE_REQUESTS_H
#define FARSIDE_SUITE_REQUESTS_H

#include <GASPIX_RMA.h>

#include "tests/suite/suite.h"

enum { ALLOCATED, BOUND, MEMORY_KINDS, BOUND_MAX = 4 << 20 };

/* Posts a request that is written as its designated initialisers. */
#define REQUEST(queue, ...)                                                                        \
    POST((queue), gaspix_post(&(gaspix_request_t){__VA_ARGS__}, (queue), BLOCK))
#define TAKE_COUNT(segment, id, count) OK(gaspix_notify_take((segment), (id), (count), BLOCK))

/* Makes the segments ALLOCATED and BOUND, zeroed and aligned for locks, on all ranks. */
void new_segments(size_t size);
/* What a local notification holds, without a call that could advance anything. */
gaspi_notification_t peek(gaspi_segment_id_t segment, gaspi_notification_id_t id);
/* By gaspix_atomic. Returns the old value. */
unsigned long add_to_word(gaspi_segment_id_t segment, gaspi_offset_t offset, gaspi_rank_t rank,
                          unsigned long term);
/* Waits until the queue reports that tag, as its only one, and returns the status. */
gaspi_return_t await_tag(gaspi_queue_id_t queue, gaspi_tag_t tag);

size_t count_blocks(const gaspix_request_t *request);
size_t block_offset(const gaspix_request_t *request, const gaspix_place_t *place, size_t block);
/* Where the last byte of any block ends. */
size_t place_end(const gaspix_request_t *request, const gaspix_place_t *place);
/* Does to copies of the three segments what the request does, block by block. Of the operations it
 * knows SUM on unsigned types, REPLACE and FETCH. */
void replay_request(const gaspix_request_t *request, uint8_t *local, uint8_t *remote,
                    uint8_t *result);

#endif
