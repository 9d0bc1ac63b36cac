/* What a thread may call while it runs the handler of an inbox. */
#ifndef FARSIDE_IN_HANDLER_H
#define FARSIDE_IN_HANDLER_H

#include <GASPI_types.h>
#include <stdbool.h>

#include "common/common.h"

/* The thread's id is then THREAD_ID_SLOW, so only slow paths need to look at this. */
extern INTERNAL THREAD_LOCAL bool is_in_handler;

/* Each call that has a timeout asks this first. */
static inline bool handler_forbids(gaspi_timeout_t timeout)
{
    return UNLIKELY(is_in_handler) && timeout != GASPI_TEST;
}

/* Also ends the RCU section that a fast path has begun. */
COLD gaspi_return_t refuse_timeout_in_handler(const char *function);

#endif
