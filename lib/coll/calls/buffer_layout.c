#include "lib/coll/calls/buffer_layout.h"

#include "lib/state/refusal.h"

/* `packed` is where the block would be without offsets. */
static size_t offset_at(const struct buffer_layout *layout, unsigned index, size_t packed)
{
    return layout->offsets && layout_size_at(layout, index) ? layout->offsets[index] : packed;
}

gaspi_return_t layout_measure_arrays(struct buffer_layout *layout)
{
    const size_t most = PTRDIFF_MAX / 2;
    struct buffer_layout measured = {
        layout->buffer,  layout->count,     layout_size_at(layout, 0), layout->sizes,
        layout->offsets, .start = SIZE_MAX, .has_equal_sizes = true,   .is_packed = true};
    for (unsigned index = 0; index < layout->count; index++) {
        size_t size = layout_size_at(layout, index);
        size_t offset = offset_at(layout, index, measured.total);
        measured.is_packed &= offset == measured.total;
        if (size > most || offset > most || (measured.total += size) > most)
            return GASPI_ERR_INV_SIZE;
        measured.largest = larger(measured.largest, size);
        measured.size_bits |= size;
        measured.has_equal_sizes &= size == measured.size;
        measured.size_hash += size * block_weight(index);
        measured.hash = hash_step(measured.hash + size, offset);
        if (size) {
            measured.start = smaller(measured.start, offset);
            measured.end = larger(measured.end, offset + size);
        }
    }
    measured.start = smaller(measured.start, measured.end);
    *layout = measured;
    return layout->total && !layout->buffer ? GASPI_ERR_NULLPTR : GASPI_SUCCESS;
}

gaspi_return_t layout_refuse(gaspi_return_t code, const struct buffer_layout *layout,
                             const char *side)
{
    if (code == GASPI_ERR_NULLPTR)
        return REFUSAL(code, "the %s buffer, for %zu bytes, is NULL", side, layout->total);
    size_t size = 0;
    size_t offset = 0;
    for (unsigned index = 0; index < layout->count; index++) {
        size = larger(size, layout_size_at(layout, index));
        offset = larger(offset, layout->offsets ? layout->offsets[index] : 0);
    }
    return REFUSAL(
        code, "the %u blocks to %s exceed any memory, with sizes up to %zu and offsets up to %zu",
        layout->count, side, size, offset);
}

void layout_keep_arrays(const struct buffer_layout *layout, bool is_copy, size_t *arrays,
                        struct blocks *blocks)
{
    blocks->sizes = arrays;
    blocks->offsets = arrays + layout->count;
    size_t packed = 0;
    for (unsigned index = 0; index < layout->count; packed += blocks->sizes[index++]) {
        blocks->sizes[index] = layout_size_at(layout, index);
        blocks->offsets[index] = is_copy ? packed : offset_at(layout, index, packed);
    }
}

static void copy_blocks(const struct buffer_layout *layout, char *to_packed,
                        const char *from_packed)
{
    size_t packed = 0;
    for (unsigned index = 0; packed < layout->total; index++) {
        size_t size = layout->is_packed ? layout->total : layout_size_at(layout, index);
        char *block = layout->buffer + (layout->is_packed ? 0 : offset_at(layout, index, packed));
        copy_bytes(to_packed ? to_packed + packed : block, to_packed ? block : from_packed + packed,
                   size);
        packed += size;
    }
}

void layout_pack(const struct buffer_layout *layout, char *packed)
{
    copy_blocks(layout, packed, NULL);
}

void layout_unpack(const struct buffer_layout *layout, const char *packed)
{
    copy_blocks(layout, NULL, packed);
}
