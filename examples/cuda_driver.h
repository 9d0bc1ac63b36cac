/* The few calls of CUDA's driver that heat_gpu.c makes, loaded at run time so that it builds
 * without the toolkit. A program that nvcc builds would use cudaMalloc, cudaMemcpy and <<< >>>
 * instead. */
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* A device's address has 64 bits, like a pointer. */
static struct {
    unsigned (*init)(unsigned flags);
    unsigned (*count_devices)(int *count);
    unsigned (*get_device)(int *device, int ordinal);
    unsigned (*retain_context)(void **context, int device);
    unsigned (*set_context)(void *context);
    unsigned (*allocate)(void **address, size_t size);
    unsigned (*free)(void *address);
    unsigned (*copy)(void *to, const void *from, size_t size);
    unsigned (*load_module)(void **module, const void *ptx);
    unsigned (*unload_module)(void *module);
    unsigned (*get_kernel)(void **kernel, void *module, const char *name);
    unsigned (*launch)(void *kernel, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                       unsigned threads_x, unsigned threads_y, unsigned threads_z,
                       unsigned shared_bytes, void *stream, void **arguments, void **extra);
    unsigned (*synchronize)(void *stream);
} cuda;

/* Ends the rank if the call fails. */
#define CUDA(call) cuda_must(cuda.call, #call)

static inline void cuda_must(unsigned status, const char *call)
{
    if (status == 0)
        return;
    (void)fprintf(stderr, "CUDA: %s has failed with status %u\n", call, status);
    exit(EXIT_FAILURE);
}

static inline void *cuda_find(const char *symbol)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    void *function = library ? dlsym(library, symbol) : NULL;
    if (function)
        return function;
    (void)fprintf(stderr, "this example needs an NVIDIA GPU and its driver: %s\n", dlerror());
    exit(EXIT_FAILURE);
}

static inline void cuda_load(void)
{
    *(void **)&cuda.init = cuda_find("cuInit");
    *(void **)&cuda.count_devices = cuda_find("cuDeviceGetCount");
    *(void **)&cuda.get_device = cuda_find("cuDeviceGet");
    *(void **)&cuda.retain_context = cuda_find("cuDevicePrimaryCtxRetain");
    *(void **)&cuda.set_context = cuda_find("cuCtxSetCurrent");
    *(void **)&cuda.allocate = cuda_find("cuMemAlloc_v2");
    *(void **)&cuda.free = cuda_find("cuMemFree_v2");
    *(void **)&cuda.copy = cuda_find("cuMemcpy");
    *(void **)&cuda.load_module = cuda_find("cuModuleLoadData");
    *(void **)&cuda.unload_module = cuda_find("cuModuleUnload");
    *(void **)&cuda.get_kernel = cuda_find("cuModuleGetFunction");
    *(void **)&cuda.launch = cuda_find("cuLaunchKernel");
    *(void **)&cuda.synchronize = cuda_find("cuStreamSynchronize");
    CUDA(init(0));
}

/* As cudaSetDevice, with a host's ranks taking its GPUs in turn. */
static inline void cuda_choose_device(int local_rank)
{
    int count;
    int device;
    void *context;
    CUDA(count_devices(&count));
    CUDA(get_device(&device, local_rank % count));
    CUDA(retain_context(&context, device));
    CUDA(set_context(context));
}

#endif
