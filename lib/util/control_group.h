/* The limits of this process's control groups, of version 1 or 2. */
#ifndef FARSIDE_CONTROL_GROUP_H
#define FARSIDE_CONTROL_GROUP_H

#include <stdint.h>

enum group_resource {
    RESOURCE_MEMORY, /* in bytes */
    RESOURCE_CPU,    /* in thousandths of a CPU */
};

enum { WHOLE_CPU = 1000 };

/* UINT64_MAX if there is none. `root` is the directory that holds /proc and /sys, usually "". */
uint64_t control_group_limit(const char *root, enum group_resource resource);

#endif
