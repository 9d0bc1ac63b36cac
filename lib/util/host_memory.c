#include "lib/util/host_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "lib/util/control_group.h"

uint64_t memory_limit(void)
{
    return smaller((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize(),
                   control_group_limit("", RESOURCE_MEMORY));
}

bool memory_is_readable(const void *start, size_t size)
{
    uintptr_t covered = (uintptr_t)start;
    uintptr_t end;
    if (__builtin_add_overflow(covered, size, &end))
        return false;
    stdio_plug();
    FILE *maps = fopen("/proc/self/maps", "re");
    stdio_unplug();
    if (!maps)
        return true; /* take the program's word */
    char *line = NULL;
    size_t capacity = 0;
    /* Lines read "from-to rwxp ...", in ascending order. */
    while (covered < end && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t from = strtoull(line, &rest, 16);
        uintptr_t to = strtoull(rest + 1, &rest, 16);
        if (from <= covered && covered < to && rest[1] == 'r')
            covered = to;
    }
    bool is_refuted = covered < end && feof(maps); /* not if getline has failed */
    free(line);
    (void)fclose(maps);
    return !is_refuted;
}
