#include "lib/util/rdma_device.h"

#include <dirent.h>
#include <stddef.h>

#include "common/fd.h"

bool rdma_device_exists(void)
{
    stdio_plug();
    DIR *devices = opendir(RDMA_DEVICES);
    stdio_unplug();
    if (!devices)
        return false;
    bool exists = false;
    for (const struct dirent *entry; !exists && (entry = readdir(devices));)
        exists = entry->d_name[0] != '.';
    closedir(devices);
    return exists;
}
