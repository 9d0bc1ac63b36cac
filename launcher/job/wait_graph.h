/* Finds deadlocks in the graph of who waits for whom. An edge is drawn only where a wait cannot end
 * without that rank. */
#ifndef FARSIDE_LAUNCHER_WAIT_GRAPH_H
#define FARSIDE_LAUNCHER_WAIT_GRAPH_H

#include "launcher/job/status_entry.h"

/* An allocated line for the status report, or NULL. Every rank has an entry, and those of one
 * collective are adjacent. */
char *wait_graph_explain(const struct status_entry *entries, size_t count, unsigned rank_count);

#endif
