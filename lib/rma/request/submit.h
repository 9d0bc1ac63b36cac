/* gaspix_post, for any request. lib/rma/post.c has its fast path. */
#ifndef FARSIDE_REQUEST_SUBMIT_H
#define FARSIDE_REQUEST_SUBMIT_H

#include <GASPIX_RMA.h>

#include "lib/rma/queue.h"
#include "lib/rma/request/check.h"

gaspi_return_t request_submit(const gaspix_request_t *request, gaspi_queue_id_t queue,
                              gaspi_timeout_t timeout);

/* For plans, which check a request once and post it many times. In an RCU section. It takes no
 * entry, and leaves `done` to the caller. TIMEOUT if the stripes cannot be had now. */
gaspi_return_t request_post_checked(struct queue *queue, gaspi_rank_t rank,
                                    const struct checked_request *checked,
                                    struct completion *completion);
/* How many transfers that would post, which it lists unless `transfers` is NULL. 0 if the request
 * is of another kind. */
size_t request_list_transfers(const struct checked_request *checked, struct transfer *transfers);

#endif
