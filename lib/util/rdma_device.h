/* The host's RDMA devices as the kernel lists them, whether or not rdma-core can use them. */
#ifndef FARSIDE_RDMA_DEVICE_H
#define FARSIDE_RDMA_DEVICE_H

#include <stdbool.h>

#define RDMA_DEVICES "/sys/class/infiniband"

bool rdma_device_exists(void);

#endif
