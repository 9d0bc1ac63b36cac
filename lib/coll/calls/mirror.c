#include "lib/coll/calls/mirror.h"

#include <unistd.h>

#include "lib/coll/calls/entry.h"
#include "lib/memory/copier.h"
#include "lib/memory/region.h"
#include "lib/memory/segment.h"

void mirrors_open(void)
{
    runtime.may_have_gpu = gpu_in_use() || access("/dev/nvidiactl", F_OK) == 0 ||
                           access("/dev/kfd", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

static bool is_in_host_segment(const void *start, size_t size)
{
    struct region *region = region_hold_around(start, size);
    if (region)
        region_drop(region);
    return region != NULL;
}

static gaspi_return_t classify(const struct buffer_layout *layout, struct gpu_memory *memory)
{
    return layout->total &&
                   !is_in_host_segment(layout->buffer + layout->start, layout->end - layout->start)
               ? classify_memory(layout->buffer + layout->start, layout->end - layout->start,
                                 memory)
               : classify_memory(NULL, 0, memory);
}

/* The gaps between the blocks are left alone. */
static gaspi_return_t copy_blocks(const struct buffer_layout *mirror,
                                  const struct gpu_device *device, char *on_gpu, bool is_to_gpu)
{
    gaspi_return_t status = GASPI_SUCCESS;
    size_t packed = 0;
    for (unsigned index = 0; packed < mirror->total && status == GASPI_SUCCESS; index++) {
        size_t size = mirror->is_packed ? mirror->total : layout_size_at(mirror, index);
        size_t offset = mirror->is_packed || !mirror->offsets ? packed : mirror->offsets[index];
        if (size)
            status = is_to_gpu
                         ? copy_to_gpu(device, on_gpu + offset, mirror->buffer + offset, size)
                         : copy_from_gpu(device, mirror->buffer + offset, on_gpu + offset, size);
        packed += size;
    }
    return status;
}

gaspi_return_t mirrors_enter(struct collective *collective, struct mirrors *mirrors)
{
    struct gpu_memory sent;
    struct gpu_memory received;
    gaspi_return_t status = classify(&mirrors->sent, &sent);
    if (status != GASPI_SUCCESS || (status = classify(&mirrors->received, &received)))
        return status;
    bool mirrors_sent = sent.allocation != GPU_HOST_MEMORY;
    bool mirrors_received = received.allocation != GPU_HOST_MEMORY;
    size_t sent_offset = mirrors_received ? round_up(mirrors->received.end, CACHE_LINE) : 0;
    size_t size = sent_offset + (mirrors_sent ? mirrors->sent.end : 0);
    bool is_new = collective->state == COLLECTIVE_CLOSED;
    /* An open collective may be in the middle of the old mirrors. */
    if (!is_new && collective->state != COLLECTIVE_BROKEN && size > collective->mirrors.size)
        return refuse_while_open();
    if (scratch_reserve(collective, &collective->mirrors, size))
        return GASPI_ERR_MEMALLOC;
    if (mirrors_sent) {
        char *on_gpu = mirrors->sent.buffer;
        mirrors->sent.buffer = collective->mirrors.bytes + sent_offset;
        if (is_new)
            status = copy_blocks(&mirrors->sent, &sent.device, on_gpu, false);
    }
    if (mirrors_received) {
        char *on_gpu = mirrors->received.buffer;
        mirrors->received.buffer = collective->mirrors.bytes;
        mirrors->device = received.device;
        if (!mirrors->is_received_the_input)
            mirrors->result_on_gpu = on_gpu;
        else if (is_new && status == GASPI_SUCCESS)
            status = copy_blocks(&mirrors->received, &received.device, on_gpu, false);
    }
    return status;
}

gaspi_return_t mirrors_leave(struct collective *collective, const struct mirrors *mirrors,
                             gaspi_return_t status)
{
    if (status == GASPI_SUCCESS && mirrors->result_on_gpu)
        status = copy_blocks(&mirrors->received, &mirrors->device, mirrors->result_on_gpu, true);
    if (collective->state == COLLECTIVE_CLOSED)
        scratch_trim(&collective->mirrors);
    return status;
}

gaspi_return_t mirror_refuse_if_needed(const struct buffer_layout *layout)
{
    struct gpu_memory memory = {0};
    gaspi_return_t status = mirrors_may_be_needed() ? classify(layout, &memory) : GASPI_SUCCESS;
    return status == GASPI_SUCCESS && memory.allocation != GPU_HOST_MEMORY
               ? REFUSAL(GASPI_ERROR, "a plan's collective cannot have a buffer in GPU memory")
               : status;
}
