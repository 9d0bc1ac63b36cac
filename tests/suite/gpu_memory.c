#include "tests/suite/gpu_memory.h"

#include <limits.h>

#include "tests/gpu/controls.h"
#include "tests/gpu/device_memory.h"

static struct {
    bool is_known, is_wanted;
    bool is_allocated; /* by GASPIX_MEM_GPU, where it can be */
    enum device_kind kind;
    const struct stand_in_controls *stand_in; /* NULL with a real driver */
} gpu;

static struct bound_memory {
    uint8_t *start; /* NULL unless new_gpu_segment has bound it */
    size_t size;
} bound[UCHAR_MAX + 1];

/* The first call comes before there are threads. */
bool has_gpu(void)
{
    if (gpu.is_known)
        return gpu.is_wanted;
    const char *kind = getenv("GASPI_TEST_GPU");
    gpu.is_known = true;
    if (!kind || !*kind)
        return false;
    gpu.is_allocated = strcmp(kind, "allocated") == 0;
    gpu.kind = gpu.is_allocated ? DEVICE_PLAIN : device_kind_named(kind);
    EXPECT(gpu.kind != DEVICE_KINDS && device_available());
    device_select(device_ordinal());
    gpu.stand_in = stand_in_controls();
    return gpu.is_wanted = true;
}

bool has_device_memory(void)
{
    return has_gpu() && gpu.kind != DEVICE_PINNED_HOST;
}

const struct stand_in_controls *stand_in(void)
{
    return has_device_memory() ? gpu.stand_in : NULL;
}

bool may_be_on_gpu(const void *address)
{
    return has_device_memory() && (!gpu.stand_in || gpu.stand_in->is_device_memory(address));
}

uint8_t *gpu_new(size_t size)
{
    if (!has_gpu())
        return allocate(size);
    uint8_t *memory = device_allocate(gpu.kind, size);
    set_bytes(memory, 0, size);
    return memory;
}

void gpu_delete(uint8_t *memory, size_t size)
{
    if (has_gpu())
        device_free(gpu.kind, memory, size);
    else
        free(memory);
}

uint8_t *new_gpu_segment(gaspi_segment_id_t segment, size_t size, gaspi_group_t group,
                         bool is_on_host)
{
    bound[segment].start = NULL;
    if (is_on_host || !size || (has_gpu() && gpu.is_allocated)) {
        OK(gaspi_segment_create(segment, size, group, BLOCK,
                                is_on_host || !has_gpu() ? GASPI_MEM_INITIALIZED : GASPIX_MEM_GPU));
    } else {
        bound[segment] = (struct bound_memory){gpu_new(size), size};
        OK(gaspi_segment_use(segment, bound[segment].start, size, group, BLOCK, 0));
    }
    return base_of(segment);
}

void delete_segment(gaspi_segment_id_t segment)
{
    bool is_bound_here = bound[segment].start && bound[segment].start == base_of(segment);
    OK(gaspi_segment_delete(segment));
    if (is_bound_here)
        gpu_delete(bound[segment].start, bound[segment].size);
    bound[segment].start = NULL;
}

void move_bytes(void *to, const void *from, size_t size)
{
    if (size && (may_be_on_gpu(to) || may_be_on_gpu(from)))
        device_copy(to, from, size);
    else
        memcpy(to, from, size);
}

void set_bytes(void *to, uint8_t byte, size_t size)
{
    if (!size || !may_be_on_gpu(to)) {
        memset(to, byte, size);
        return;
    }
    void *bytes = memset(allocate(size), byte, size);
    device_copy(to, bytes, size);
    free(bytes);
}

const uint8_t *view_begin(const void *data, size_t size)
{
    if (!size || !may_be_on_gpu(data))
        return data;
    uint8_t *view = allocate(size);
    device_copy(view, data, size);
    return view;
}

void view_end(const uint8_t *view, const void *data)
{
    if (view != data)
        free((void *)view);
}

bool are_same_bytes(const void *one, const void *other, size_t size)
{
    const uint8_t *views[] = {view_begin(one, size), view_begin(other, size)};
    bool are_same = memcmp(views[0], views[1], size) == 0;
    view_end(views[0], one);
    view_end(views[1], other);
    return are_same;
}
