#include "lib/seam/descriptor.h"

#include <unistd.h>

#include "common/log.h"
#include "lib/state/config.h"
#include "lib/util/host_memory.h"

/* Smaller segments are not worth reading the control group's files for. */
enum { SURELY_FITS = 16 << 20 };

static gaspi_return_t check_owned(const void *memory, size_t size)
{
    (void)memory;
    if (size <= SURELY_FITS || size <= memory_limit())
        return GASPI_SUCCESS;
    log_line("a segment of %zu bytes exceeds the %lu bytes of this host or its control group; "
             "ask for less",
             size, memory_limit());
    return GASPI_ERR_MEMALLOC;
}

static gaspi_return_t check_bound(const void *memory, size_t size)
{
    if (memory_is_readable(memory, size))
        return GASPI_SUCCESS;
    log_line("cannot bind %zu bytes at %p, which the CPU cannot read; bind host memory, or "
             "that of a CUDA or HIP device",
             size, memory);
    return GASPI_ERROR;
}

/* The driver has vouched for it. */
static gaspi_return_t check_gpu(const void *memory, size_t size)
{
    (void)memory;
    (void)size;
    return GASPI_SUCCESS;
}

const struct memory_kind memory_kinds[MEMORY_TYPES] = {
    [MEMORY_OWNED] = {.check = check_owned, .is_in_file = true},
    [MEMORY_BOUND] = {.check = check_bound, .is_lent = true},
    [MEMORY_FILE] = {.check = check_bound, .is_lent = true},
    [MEMORY_GPU] = {.check = check_gpu, .is_lent = true},
};

struct segment_layout segment_layout(const struct descriptor *descriptor)
{
    size_t page = (size_t)getpagesize();
    size_t data = memory_kind_of(descriptor)->is_in_file ? round_up(descriptor->size, page) : 0;
    size_t slots = config.notification_num * sizeof(gaspi_notification_t);
    size_t trailer = data + round_up(sizeof(struct notifications) + slots, page);
    return (struct segment_layout){data, trailer, trailer + SEGMENT_TRAILER_SIZE};
}
