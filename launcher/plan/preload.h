/* Brings libGPI2-stats into programs that are linked to libGPI2. */
#ifndef FARSIDE_LAUNCHER_PRELOAD_H
#define FARSIDE_LAUNCHER_PRELOAD_H

#include "launcher/util/variables.h"

/* Changes an environment whose strings are allocated. Exits with a message if this host lacks the
 * library. */
void preload_statistics(struct variables *environment);

#endif
