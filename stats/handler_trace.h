/* Shows each run of a handler in the trace. */
#ifndef FARSIDE_STATS_HANDLER_TRACE_H
#define FARSIDE_STATS_HANDLER_TRACE_H

#include <GASPIX_Messages.h>

/* Replaces the two by a pair that traces them. Without memory they stay. */
void handler_trace_wrap(unsigned inbox, gaspix_handler_t *handler, void **state);

#endif
