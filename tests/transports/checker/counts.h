/* What requests would cost on a card; see `struct checker_counts`. Under `queues_lock`. */
#ifndef FARSIDE_TESTS_CHECKER_COUNTS_H
#define FARSIDE_TESTS_CHECKER_COUNTS_H

#include "tests/transports/checker/queues.h"

#pragma GCC visibility push(hidden)

void count_doorbell(const struct ibv_send_wr *chain);
void count_request(struct request *request, const struct ibv_send_wr *wr);
void count_completion(const struct request *request);

#pragma GCC visibility pop

#endif
