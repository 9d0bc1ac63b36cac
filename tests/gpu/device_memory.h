/*
 * GPU memory as a program gets it, from a real driver or a stand-in. GPU_TEST_VENDOR is "cuda", the
 * default, or "hip", and GPU_TEST_DEVICE the device's ordinal. Any thread may call these, and its
 * current device is the same afterwards, except in device_select. A failure aborts.
 */
#ifndef FARSIDE_TESTS_GPU_DEVICE_MEMORY_H
#define FARSIDE_TESTS_GPU_DEVICE_MEMORY_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum device_kind {
    DEVICE_PLAIN,
    DEVICE_VMM,         /* Created for use by cards. */
    DEVICE_VMM_NO_RDMA, /* Not so. */
    DEVICE_POOL,
    DEVICE_MANAGED,
    DEVICE_PINNED_HOST,
    DEVICE_KINDS
};

#define DEVICE_VMM_GRANULE ((size_t)2 << 20)

static inline const char *device_kind_name(enum device_kind kind)
{
    const char *names[] = {"plain", "vmm", "vmm-no-rdma", "pool", "managed", "pinned"};
    return names[kind];
}

/* DEVICE_KINDS if there is none of that name. */
static inline enum device_kind device_kind_named(const char *name)
{
    enum device_kind kind = DEVICE_PLAIN;
    while (kind < DEVICE_KINDS && strcmp(device_kind_name(kind), name) != 0)
        kind++;
    return kind;
}

static inline bool device_is_hip(void)
{
    const char *vendor = getenv("GPU_TEST_VENDOR");
    return vendor && strcmp(vendor, "hip") == 0;
}

static inline int device_ordinal(void)
{
    const char *ordinal = getenv("GPU_TEST_DEVICE");
    return ordinal ? (int)strtol(ordinal, NULL, 10) : 0;
}

static inline void *device_library(void)
{
    return dlopen(device_is_hip() ? "libamdhip64.so" : "libcuda.so.1", RTLD_LAZY);
}

static inline void device_require(unsigned status, const char *cuda, const char *hip)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s has failed with status %u\n", device_is_hip() ? hip : cuda, status);
    abort();
}

static inline void *device_function(const char *cuda, const char *hip)
{
    void *library = device_library();
    void *function = library ? dlsym(library, device_is_hip() ? hip : cuda) : NULL;
    device_require(function == NULL, cuda, hip);
    return function;
}

/* Both vendors' functions take the same registers, as CUDA's addresses have 64 bits. */
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a type
#define DEVICE_TRY(cuda, hip, parameters, ...)                                                     \
    ((unsigned(*) parameters)device_function(cuda, hip))(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
#define DEVICE_CALL(cuda, hip, parameters, ...)                                                    \
    device_require(DEVICE_TRY(cuda, hip, parameters, __VA_ARGS__), cuda, hip)

/* Loads the driver. False if there is none, or no GPU. */
static inline bool device_available(void)
{
    int count = 0;
    return device_library() && DEVICE_TRY("cuInit", "hipInit", (unsigned), 0) == 0 &&
           DEVICE_TRY("cuDeviceGetCount", "hipGetDeviceCount", (int *), &count) == 0 && count > 0;
}

static inline void *device_context(int ordinal)
{
    void *context = NULL;
    DEVICE_CALL("cuInit", "", (unsigned), 0);
    DEVICE_CALL("cuDevicePrimaryCtxRetain", "", (void **, int), &context, ordinal);
    return context;
}

/* As cudaSetDevice. */
static inline void device_select(int ordinal)
{
    if (device_is_hip())
        DEVICE_CALL("", "hipSetDevice", (int), ordinal);
    else
        DEVICE_CALL("cuCtxSetCurrent", "", (void *), device_context(ordinal));
}

static inline int device_enter(void)
{
    int previous = 0;
    if (device_is_hip()) {
        DEVICE_CALL("", "hipGetDevice", (int *), &previous);
        device_select(device_ordinal());
    } else {
        DEVICE_CALL("cuCtxPushCurrent_v2", "", (void *), device_context(device_ordinal()));
    }
    return previous;
}

static inline void device_leave(int previous)
{
    void *context;
    if (device_is_hip())
        device_select(previous);
    else
        DEVICE_CALL("cuCtxPopCurrent_v2", "", (void **), &context);
}

static inline void device_await_default_stream(void)
{
    DEVICE_CALL("cuStreamSynchronize", "hipStreamSynchronize", (void *), NULL);
}

struct device_vmm_properties {
    unsigned type, handle_types, location_type;
    int ordinal;
    void *unused;
    unsigned char compression, rdma_capable, reserved[6];
};

struct device_vmm_access {
    unsigned location_type;
    int ordinal;
    unsigned flags;
};

static inline size_t device_vmm_size(size_t size)
{
    return (size + DEVICE_VMM_GRANULE - 1) / DEVICE_VMM_GRANULE * DEVICE_VMM_GRANULE;
}

static inline void *device_map_vmm(size_t size, bool rdma_capable)
{
    enum { PINNED = 1, ON_DEVICE = 1, READ_WRITE = 3 };
    struct device_vmm_properties properties = {.type = PINNED,
                                               .location_type = ON_DEVICE,
                                               .ordinal = device_ordinal(),
                                               .rdma_capable = rdma_capable};
    struct device_vmm_access access = {ON_DEVICE, device_ordinal(), READ_WRITE};
    void *handle = NULL, *address = NULL;
    DEVICE_CALL("cuMemCreate", "hipMemCreate", (void **, size_t, const void *, size_t), &handle,
                size, &properties, 0);
    DEVICE_CALL("cuMemAddressReserve", "hipMemAddressReserve",
                (void **, size_t, size_t, void *, size_t), &address, size, 0, NULL, 0);
    DEVICE_CALL("cuMemMap", "hipMemMap", (void *, size_t, size_t, void *, size_t), address, size, 0,
                handle, 0);
    DEVICE_CALL("cuMemSetAccess", "hipMemSetAccess", (void *, size_t, const void *, size_t),
                address, size, &access, 1);
    DEVICE_CALL("cuMemRelease", "hipMemRelease", (void *), handle);
    return address;
}

/* The memory holds rubbish. */
static inline void *device_allocate(enum device_kind kind, size_t size)
{
    enum { ATTACH_GLOBAL = 1 };
    void *address = NULL;
    int previous = device_enter();
    if (kind == DEVICE_PLAIN) {
        DEVICE_CALL("cuMemAlloc_v2", "hipMalloc", (void **, size_t), &address, size);
    } else if (kind == DEVICE_POOL) {
        DEVICE_CALL("cuMemAllocAsync", "hipMallocAsync", (void **, size_t, void *), &address, size,
                    NULL);
        device_await_default_stream();
    } else if (kind == DEVICE_MANAGED) {
        DEVICE_CALL("cuMemAllocManaged", "hipMallocManaged", (void **, size_t, unsigned), &address,
                    size, ATTACH_GLOBAL);
    } else if (kind == DEVICE_PINNED_HOST) {
        DEVICE_CALL("cuMemHostAlloc", "hipHostMalloc", (void **, size_t, unsigned), &address, size,
                    0);
    } else {
        address = device_map_vmm(device_vmm_size(size), kind == DEVICE_VMM);
    }
    device_leave(previous);
    return address;
}

static inline void device_free(enum device_kind kind, void *address, size_t size)
{
    int previous = device_enter();
    if (kind == DEVICE_PINNED_HOST) {
        DEVICE_CALL("cuMemFreeHost", "hipHostFree", (void *), address);
    } else if (kind == DEVICE_VMM || kind == DEVICE_VMM_NO_RDMA) {
        DEVICE_CALL("cuMemUnmap", "hipMemUnmap", (void *, size_t), address, device_vmm_size(size));
        DEVICE_CALL("cuMemAddressFree", "hipMemAddressFree", (void *, size_t), address,
                    device_vmm_size(size));
    } else {
        DEVICE_CALL("cuMemFree_v2", "hipFree", (void *), address);
    }
    device_leave(previous);
}

/* In any direction, with any host memory, and over on return. It waits for no other stream. */
static inline void device_copy(void *to, const void *from, size_t size)
{
    enum { ANY_DIRECTION = 4 };
    int previous = device_enter();
    if (device_is_hip())
        DEVICE_CALL("", "hipMemcpy", (void *, const void *, size_t, unsigned), to, from, size,
                    ANY_DIRECTION);
    else
        DEVICE_CALL("cuMemcpy", "", (void *, const void *, size_t), to, from, size);
    device_await_default_stream();
    device_leave(previous);
}

#endif
