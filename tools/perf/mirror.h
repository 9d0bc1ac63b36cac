/* Memory that is measured, with a copy for the CPU to fill and check if it is on a GPU. */
#ifndef PERF_MIRROR_H
#define PERF_MIRROR_H

#include "lib/gpu/gpu.h"

struct mirror {
    char *measured, *host; /* the same, unless on a GPU */
    struct gpu_memory allocation;
};

/* Before gaspi_proc_init, which chooses the card. False if this rank sees no GPU. */
bool mirror_choose_gpu(void);
/* After it: takes the GPU that GASPI_GPU_AFFINITY names for this rank, if any. */
void mirror_open_gpu(void);
void mirror_close_gpu(void);
/* NULL with host memory. */
const struct gpu_info *mirror_gpu(void);

/* For the memory of a segment. */
void mirror_attach(struct mirror *mirror, void *measured, size_t size);
void mirror_detach(struct mirror *mirror);
/* False if there is no memory. */
bool mirror_allocate(struct mirror *mirror, size_t size);
void mirror_free(struct mirror *mirror);

void mirror_upload(const struct mirror *mirror, size_t offset, size_t size);
void mirror_download(const struct mirror *mirror, size_t offset, size_t size);

#endif
