/* The table of functions for each vendor. */
#ifndef FARSIDE_GPU_VENDORS_H
#define FARSIDE_GPU_VENDORS_H

#include "lib/gpu/driver.h"

extern const struct gpu_driver cuda_driver, hip_driver;

#endif
