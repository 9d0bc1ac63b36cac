#include "lib/util/control_group.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/fd.h"

/* Where a limit is, by resource and version. A quota of CPU time counts for each period, which
 * version 2 puts behind it in the same file. */
static const struct limit_files {
    const char *controller, *limit, *period;
} limit_files[][2] = {
    [RESOURCE_MEMORY] = {{"memory", "memory.limit_in_bytes", NULL}, {"", "memory.max", NULL}},
    [RESOURCE_CPU] = {{"cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"}, {"", "cpu.max", NULL}},
};

static FILE *open_text(const char *directory, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path)
        return NULL;
    stdio_plug();
    FILE *file = fopen(path, "re");
    stdio_unplug();
    return file;
}

/* The file's first number, and its second unless that is missing. "max" reads as 0. */
static long long read_numbers(const char *directory, const char *name, long long *second)
{
    char text[64] = "";
    FILE *file = open_text(directory, name);
    if (!file)
        return 0;
    char *rest = fgets(text, sizeof text, file);
    (void)fclose(file);
    long long first = rest ? strtoll(text, &rest, 10) : 0;
    if (first && *rest == ' ')
        *second = strtoll(rest, NULL, 10);
    return first;
}

static uint64_t read_limit(const char *directory, const struct limit_files *files)
{
    long long period = 0;
    long long limit = read_numbers(directory, files->limit, &period);
    if (limit <= 0)
        return UINT64_MAX;
    if (files->period)
        period = read_numbers(directory, files->period, &period);
    return period > 0 ? (uint64_t)limit * WHOLE_CPU / (uint64_t)period : (uint64_t)limit;
}

/* A group is bound by the limits of all its ancestors. */
static uint64_t lowest_limit(const char *root, const char *group, const struct limit_files *files)
{
    char path[PATH_MAX];
    int mount = snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s", root, files->controller);
    if (mount < 0 || (size_t)mount + strlen(group) >= sizeof path)
        return UINT64_MAX;
    memcpy(path + mount, group, strlen(group) + 1);
    uint64_t limit = read_limit(path, files);
    for (char *slash; (slash = strrchr(path + mount, '/'));) {
        *slash = '\0';
        limit = smaller(limit, read_limit(path, files));
    }
    return limit;
}

/* Lines read "1:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2. */
uint64_t control_group_limit(const char *root, enum group_resource resource)
{
    uint64_t limit = UINT64_MAX;
    FILE *groups = open_text(root, "proc/self/cgroup");
    if (!groups)
        return limit;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        for (const char *name; group && (name = strsep(&controllers, ","));) {
            const struct limit_files *files = &limit_files[resource][!*name];
            if (strcmp(name, files->controller) == 0)
                limit = smaller(limit, lowest_limit(root, group, files));
        }
    }
    (void)fclose(groups);
    return limit;
}
