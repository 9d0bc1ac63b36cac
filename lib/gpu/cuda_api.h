/* The part of CUDA's driver interface that we call. tests/gpu/prototypes.c compares it with cuda.h.
 */
#ifndef FARSIDE_CUDA_API_H
#define FARSIDE_CUDA_API_H

#include "lib/gpu/driver.h"

typedef unsigned long long cuda_address;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;

enum {
    CUDA_POINTER_CONTEXT = 1,
    CUDA_POINTER_MEMORY_TYPE = 2,
    CUDA_POINTER_SYNC_MEMOPS = 6,
    CUDA_POINTER_IS_MANAGED = 8,
    CUDA_POINTER_DEVICE_ORDINAL = 9,
    CUDA_POINTER_IS_IPC_CAPABLE = 10,
    CUDA_POINTER_RANGE_START = 11,
    CUDA_POINTER_RANGE_SIZE = 12,
    CUDA_POINTER_IS_RDMA_CAPABLE = 15,
    CUDA_POINTER_POOL = 17,

    CUDA_MEMORY_HOST = 1,
    CUDA_MEMORY_DEVICE = 2,
    CUDA_MEMORY_UNIFIED = 4,

    CUDA_DEVICE_UNIFIED_ADDRESSING = 41,
    CUDA_DEVICE_RDMA = 116,
    CUDA_DEVICE_FLUSH_OPTIONS = 117,
    CUDA_DEVICE_WRITES_ORDERING = 118,
    CUDA_DEVICE_DMABUF = 124,

    CUDA_CONTEXT_SYNC_MEMOPS = 0x80,
    CUDA_FLUSH_BY_HOST = 1,
    CUDA_FLUSH_CURRENT_CONTEXT = 0,
    CUDA_FLUSH_TO_OWNER = 100,
    CUDA_ORDERED_FOR_OWNER = 100,
};

struct cuda_copy_side {
    size_t x, y;
    unsigned memory_type;
    const void *host;
    cuda_address address;
    void *array;
    size_t pitch;
};

struct cuda_copy_2d {
    struct cuda_copy_side from, to;
    size_t width, height;
};

/*
 * X(name, suffix of its symbol, parameters). A plain name is the oldest ABI of a function, which
 * may have sizes of 32 bits. Drivers since 11.4 have all of these.
 */
// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit, , (unsigned)) \
    X(cuGetErrorName, , (unsigned, const char **)) \
    X(cuDeviceGetCount, , (int *)) \
    X(cuDeviceGet, , (int *, int)) \
    X(cuDeviceGetName, , (char *, int, int)) \
    X(cuDeviceGetPCIBusId, , (char *, int, int)) \
    X(cuDeviceGetUuid, _v2, (struct driver_uuid *, int)) \
    X(cuDeviceTotalMem, _v2, (size_t *, int)) \
    X(cuDeviceGetAttribute, , (int *, unsigned, int)) \
    X(cuDevicePrimaryCtxRetain, , (cuda_context *, int)) \
    X(cuCtxGetCurrent, , (cuda_context *)) \
    X(cuCtxGetDevice, , (int *)) \
    X(cuCtxGetFlags, , (unsigned *)) \
    X(cuCtxPushCurrent, _v2, (cuda_context)) \
    X(cuCtxPopCurrent, _v2, (cuda_context *)) \
    X(cuThreadExchangeStreamCaptureMode, , (unsigned *)) \
    X(cuPointerGetAttributes, , (unsigned, unsigned *, void **, cuda_address)) \
    X(cuPointerSetAttribute, , (const void *, unsigned, cuda_address)) \
    X(cuMemAlloc, _v2, (cuda_address *, size_t)) \
    X(cuMemFree, _v2, (cuda_address)) \
    X(cuMemHostAlloc, , (void **, size_t, unsigned)) \
    X(cuMemFreeHost, , (void *)) \
    X(cuStreamCreate, , (cuda_stream *, unsigned)) \
    X(cuStreamDestroy, _v2, (cuda_stream)) \
    X(cuStreamSynchronize, , (cuda_stream)) \
    X(cuMemsetD8Async, , (cuda_address, unsigned char, size_t, cuda_stream)) \
    X(cuMemcpyAsync, , (cuda_address, cuda_address, size_t, cuda_stream)) \
    X(cuMemcpy2DAsync, _v2, (const struct cuda_copy_2d *, cuda_stream)) \
    X(cuEventCreate, , (cuda_event *, unsigned)) \
    X(cuEventDestroy, _v2, (cuda_event)) \
    X(cuEventRecord, , (cuda_event, cuda_stream)) \
    X(cuEventQuery, , (cuda_event)) \
    X(cuIpcGetMemHandle, , (struct driver_ipc_handle *, cuda_address)) \
    X(cuIpcOpenMemHandle, _v2, (cuda_address *, struct driver_ipc_handle, unsigned)) \
    X(cuIpcCloseMemHandle, , (cuda_address)) \
    X(cuFlushGPUDirectRDMAWrites, , (unsigned, unsigned))

/* Since 11.7 and 12.1. */
#define CUDA_OPTIONAL_FUNCTIONS(X) \
    X(cuMemGetHandleForAddressRange, , (void *, cuda_address, size_t, unsigned, unsigned long long)) \
    X(cuCtxSetFlags, , (unsigned))
// clang-format on

#endif
