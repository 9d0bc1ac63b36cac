/* gaspix_post, for any request. lib/rma/post.c has its fast path. */
#ifndef FARSIDE_REQUEST_SUBMIT_H
#define FARSIDE_REQUEST_SUBMIT_H

#include <GASPIX_RMA.h>

gaspi_return_t request_submit(const gaspix_request_t *request, gaspi_queue_id_t queue,
                              gaspi_timeout_t timeout);

#endif
