/* Which of the program's calls a thread is in, for messages about it. Calls note that on their slow
 * paths, so it is current only below those. */
#ifndef FARSIDE_CALL_SITE_H
#define FARSIDE_CALL_SITE_H

#include "common/common.h"

struct call_site {
    const char *function; /* the library's, perhaps with its profiling name */
    const void *caller;   /* the return address */
};

extern INTERNAL THREAD_LOCAL struct call_site this_call;

/* In the exported function itself. */
#define NOTE_CALL() ((void)(this_call = (struct call_site){__func__, __builtin_return_address(0)}))
/* In a slow path that it jumps to, where the caller is unknown. */
#define NOTE_CALL_OF(name) ((void)(this_call = (struct call_site){.function = (name)}))

static inline const char *call_name(struct call_site site)
{
    return !site.function ? "a call" : site.function + (site.function[0] == 'p');
}

#endif
