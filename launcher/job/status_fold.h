/* Lets ranks share a line of the status report if their waits differ only as their ranks do. */
#ifndef FARSIDE_LAUNCHER_STATUS_FOLD_H
#define FARSIDE_LAUNCHER_STATUS_FOLD_H

#include "launcher/job/status_entry.h"

/* Where that makes several texts equal, it writes their numbers in terms of the rank r, as in
 * "gaspi_passive_send to rank (r+1)%8". */
void status_fold(struct status_entry *entries, size_t count, unsigned rank_count);

#endif
