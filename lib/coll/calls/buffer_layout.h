/* Buffers as the program describes them. */
#ifndef FARSIDE_BUFFER_LAYOUT_H
#define FARSIDE_BUFFER_LAYOUT_H

#include "lib/coll/collective.h"

struct buffer_layout {
    char *buffer;
    unsigned count;                /* of blocks; 0 if this member does not use the buffer */
    gaspi_size_t size;             /* of each, unless there are `sizes` */
    const gaspi_size_t *sizes;     /* optional */
    const gaspi_offset_t *offsets; /* likewise */

    /* Set by layout_measure. */
    size_t total, largest, start, end;
    size_t size_bits;         /* all sizes, ORed together */
    bool has_equal_sizes;     /* which is then `size` */
    bool is_packed;           /* the blocks follow each other from the buffer's start */
    uint64_t size_hash, hash; /* of the sizes, and of the offsets too */
};

gaspi_return_t layout_measure_arrays(struct buffer_layout *layout);

/* INV_SIZE if the blocks exceed any memory, and NULLPTR if they have bytes but no buffer. */
static ALWAYS_INLINE gaspi_return_t layout_measure(struct buffer_layout *layout)
{
    if (UNLIKELY(layout->sizes || layout->offsets) && layout->count)
        return layout_measure_arrays(layout);
    size_t size = layout->count ? layout->size : 0;
    if (__builtin_mul_overflow(size, layout->count, &layout->total) ||
        layout->total > PTRDIFF_MAX / 2)
        return GASPI_ERR_INV_SIZE;
    layout->largest = layout->size_bits = layout->size_hash = layout->hash = layout->size = size;
    layout->start = 0;
    layout->end = layout->total;
    layout->sizes = NULL;
    layout->has_equal_sizes = layout->is_packed = true;
    return layout->total && !layout->buffer ? GASPI_ERR_NULLPTR : GASPI_SUCCESS;
}

/* Gives the code, which has come from layout_measure. `side` is "send" or "receive". */
COLD gaspi_return_t layout_refuse(gaspi_return_t code, const struct buffer_layout *layout,
                                  const char *side);

static inline size_t layout_size_at(const struct buffer_layout *layout, unsigned index)
{
    return layout->sizes ? layout->sizes[index] : layout->size;
}

/* The signature's size, and what it adds to the kind, where all members know all sizes. */
static inline struct signature layout_signature(const struct buffer_layout *layout, uint32_t kind)
{
    return layout->has_equal_sizes
               ? (struct signature){layout->size, kind}
               : (struct signature){layout->size_hash, kind | KIND_SIZES_DIFFER};
}

/* The bytes that layout_keep needs for its arrays. */
static inline size_t layout_arrays_size(const struct buffer_layout *layout)
{
    return layout->has_equal_sizes && layout->is_packed ? 0 : sizeof(size_t) * 2 * layout->count;
}

void layout_keep_arrays(const struct buffer_layout *layout, bool is_copy, size_t *arrays,
                        struct blocks *blocks);

/* Describes the blocks to the algorithms: where they are or, with `is_copy`, in a packed copy. */
static ALWAYS_INLINE void layout_keep(const struct buffer_layout *layout, bool is_copy,
                                      void *arrays, struct blocks *blocks)
{
    *blocks =
        (struct blocks){.size = layout->size, .largest = layout->largest, .total = layout->total};
    if (UNLIKELY(layout_arrays_size(layout)))
        layout_keep_arrays(layout, is_copy, arrays, blocks);
}

/* Between the buffer and a packed copy. */
void layout_pack(const struct buffer_layout *layout, char *packed);
void layout_unpack(const struct buffer_layout *layout, const char *packed);

#endif
