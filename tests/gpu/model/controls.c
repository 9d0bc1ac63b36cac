/* The one symbol of a stand-in that no driver has. */
#include "tests/gpu/model/model.h"

static bool is_device_memory(const void *address)
{
    model_lock();
    const struct allocation *allocation = allocation_at(address);
    bool on_device = allocation && allocation->kind != GPU_HOST_MEMORY;
    model_unlock();
    return on_device;
}

const struct stand_in_controls gpu_stand_in = {
    .set_state = model_set_state,
    .set_capturing = model_set_capturing,
    .count = model_count,
    .calls_of = model_calls_of,
    .is_device_memory = is_device_memory,
    .card_map = card_map,
    .card_map_dmabuf = card_map_dmabuf,
    .card_unmap = card_unmap,
};
