/* Finds the drivers' libraries. One that has been found stays loaded. */
#ifndef FARSIDE_GPU_LOADER_H
#define FARSIDE_GPU_LOADER_H

#include "lib/gpu/driver.h"

#define GPU_LAST_VENDOR GPU_HIP

/* NULL unless the process has loaded the vendor's library. */
const struct gpu_driver *driver_if_loaded(enum gpu_vendor vendor);
/* Loads and initialises it. NULL if there is none, or it has no device. */
const struct gpu_driver *driver_load(enum gpu_vendor vendor, int *devices);

#endif
