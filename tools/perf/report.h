/* Rank 0's output: the routes, and the rows as a table or as CSV. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <GASPI.h>
#include <netdb.h>

#include "tools/perf/measure.h"

void report_begin(bool as_csv);
void report_row(const struct measurement *row);

void report_name_host(gaspi_rank_t rank, char name[NI_MAXHOST]);
/* Ends the process if the line cannot be written. */
void report_end_line(void);

#endif
