/* Lets tests run on GPU memory. GASPI_TEST_GPU is "allocated", for GASPIX_MEM_GPU, or a kind of
 * tests/gpu/device_memory.h. Without it all memory is the host's. */
#ifndef FARSIDE_SUITE_GPU_MEMORY_H
#define FARSIDE_SUITE_GPU_MEMORY_H

#include "tests/suite/suite.h"

bool has_gpu(void);
/* Whether the CPU must keep off the memory of that kind, as it need not with pinned memory. */
bool has_device_memory(void);
bool may_be_on_gpu(const void *address);
/* NULL unless there is device memory, and a stand-in has it. */
const struct stand_in_controls *stand_in(void);

/* Zeros of that kind, or of the host. */
uint8_t *gpu_new(size_t size);
void gpu_delete(uint8_t *memory, size_t size);

/* Collective: zeros of that kind, or of the host if `is_on_host`. */
uint8_t *new_gpu_segment(gaspi_segment_id_t segment, size_t size, gaspi_group_t group,
                         bool is_on_host);
/* Deletes any segment, and at once frees what new_gpu_segment has bound. */
void delete_segment(gaspi_segment_id_t segment);

/* These take memory of any kind. */
void move_bytes(void *to, const void *from, size_t size);
void set_bytes(void *to, uint8_t byte, size_t size);
bool are_same_bytes(const void *one, const void *other, size_t size);
/* The bytes in host memory, until view_end. They are not copied if they are there already. */
const uint8_t *view_begin(const void *data, size_t size);
void view_end(const uint8_t *view, const void *data);

#endif
