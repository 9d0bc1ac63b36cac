/* The part of HIP's interface that we call, as of ROCm 6. */
#ifndef FARSIDE_HIP_API_H
#define FARSIDE_HIP_API_H

#include "lib/gpu/driver.h"

enum {
    /* Earlier versions number the types of memory differently. */
    HIP_OLDEST_VERSION = 60000000,

    HIP_MEMORY_HOST = 1,
    HIP_MEMORY_DEVICE = 2,
    HIP_MEMORY_MANAGED = 3,

    HIP_POINTER_SYNC_MEMOPS = 6,
    HIP_POINTER_POOL = 17,

    HIP_COPY_DEFAULT = 4,
};

struct hip_pointer {
    unsigned memory_type;
    int ordinal;
    void *device_address, *host_address;
    int is_managed;
    unsigned flags;
};

/* X(name, parameters) */
// clang-format off
#define HIP_FUNCTIONS(X) \
    X(hipRuntimeGetVersion, (int *)) \
    X(hipGetLastError, (void)) \
    X(hipGetDeviceCount, (int *)) \
    X(hipGetDevice, (int *)) \
    X(hipSetDevice, (int)) \
    X(hipDeviceGetName, (char *, int, int)) \
    X(hipDeviceGetPCIBusId, (char *, int, int)) \
    X(hipDeviceGetUuid, (struct driver_uuid *, int)) \
    X(hipDeviceTotalMem, (size_t *, int)) \
    X(hipThreadExchangeStreamCaptureMode, (unsigned *)) \
    X(hipPointerGetAttributes, (struct hip_pointer *, const void *)) \
    X(hipPointerGetAttribute, (void *, unsigned, void *)) \
    X(hipPointerSetAttribute, (const void *, unsigned, void *)) \
    X(hipMemGetAddressRange, (void **, size_t *, void *)) \
    X(hipMemRetainAllocationHandle, (void **, void *)) \
    X(hipMemRelease, (void *)) \
    X(hipMalloc, (void **, size_t)) \
    X(hipFree, (void *)) \
    X(hipHostMalloc, (void **, size_t, unsigned)) \
    X(hipHostFree, (void *)) \
    X(hipStreamCreateWithFlags, (void **, unsigned)) \
    X(hipStreamDestroy, (void *)) \
    X(hipStreamSynchronize, (void *)) \
    X(hipMemsetAsync, (void *, int, size_t, void *)) \
    X(hipMemcpyAsync, (void *, const void *, size_t, unsigned, void *)) \
    X(hipMemcpy2DAsync, (void *, size_t, const void *, size_t, size_t, size_t, unsigned, void *)) \
    X(hipEventCreateWithFlags, (void **, unsigned)) \
    X(hipEventDestroy, (void *)) \
    X(hipEventRecord, (void *, void *)) \
    X(hipEventQuery, (void *)) \
    X(hipIpcGetMemHandle, (struct driver_ipc_handle *, void *)) \
    X(hipIpcOpenMemHandle, (void **, struct driver_ipc_handle, unsigned)) \
    X(hipIpcCloseMemHandle, (void *))

/* Of the HSA runtime, on which HIP's library depends. */
#define HIP_OPTIONAL_FUNCTIONS(X) \
    X(hsa_amd_portable_export_dmabuf, (const void *, size_t, int *, uint64_t *))
// clang-format on

#endif
