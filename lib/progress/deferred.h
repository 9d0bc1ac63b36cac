/* Work that a thread has put off in order to batch it. The thread does it before it next waits,
 * since it may wait for the outcome. A timer must cover a thread that never waits. */
#ifndef FARSIDE_DEFERRED_H
#define FARSIDE_DEFERRED_H

#include "common/common.h"

/* NULL if there is none. The function may set this again. */
extern INTERNAL THREAD_LOCAL void (*deferred_work)(void);

static inline void deferred_work_run(void)
{
    void (*work)(void) = deferred_work;
    if (UNLIKELY(work)) {
        deferred_work = NULL;
        work();
    }
}

#endif
