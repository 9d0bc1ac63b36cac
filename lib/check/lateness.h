/* How late the checker makes the program's requests. Long delays show what a program gets wrong,
 * and short ones let it get on. So delays are long for the first request from each place in the
 * program, for the first requests of a rank, and in phases that all ranks share. */
#ifndef FARSIDE_LATENESS_H
#define FARSIDE_LATENESS_H

#include "lib/seam/request.h"

void lateness_start(uint64_t seed);
/* For one thread at a time on a queue. */
uint64_t lateness_choose(const struct request *request, gaspi_queue_id_t queue, bool is_new_site);

#endif
