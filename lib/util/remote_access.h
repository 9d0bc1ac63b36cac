/* Brackets an access to a segment on behalf of a peer, for a library that is built with
 * ThreadSanitizer. What orders it with the program's own accesses runs through other processes,
 * where the sanitizer cannot follow. So it is hidden, as a neighbour's or a network card's access
 * is anyway. Other builds hide all their accesses; see sanitizer.h. */
#ifndef FARSIDE_REMOTE_ACCESS_H
#define FARSIDE_REMOTE_ACCESS_H

#include "lib/util/sanitizer.h"

static inline void remote_access_begin(void)
{
    if (IS_BUILT_WITH_TSAN)
        AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

static inline void remote_access_end(void)
{
    if (IS_BUILT_WITH_TSAN)
        AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

#endif
