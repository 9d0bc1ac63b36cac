#include "lib/seam/shape.h"

enum { VECTOR_ALIGNMENT = 64 };

static void measure_list(const list_entry *at, size_t count, struct extent *extent)
{
    size_t least = SIZE_MAX;
    size_t most = 0;
    size_t distances = 0;
    for (size_t i = 0; i < count; i++) {
        least = smaller(least, at[i]);
        most = larger(most, at[i]);
        distances |= at[i];
    }
    *extent = (struct extent){least, most, distances};
}

static bool measure_strides(const size_t stride[2], const size_t repeat[2], struct extent *extent)
{
    size_t across, down;
    *extent = (struct extent){.distances = (repeat[0] > 1 ? stride[0] : 0) |
                                           (repeat[1] > 1 ? stride[1] : 0)};
    return !__builtin_mul_overflow(repeat[0] - 1, stride[0], &across) &&
           !__builtin_mul_overflow(repeat[1] - 1, stride[1], &down) &&
           !__builtin_add_overflow(across, down, &extent->end);
}

bool place_measure(const struct place *place, const struct shape *shape, struct extent *extent)
{
    if (place->at)
        measure_list(place->at, shape_blocks(shape), extent);
    else if (!measure_strides(place->stride, shape->repeat, extent))
        return false;
    extent->start += place->offset;
    return !__builtin_add_overflow(extent->end, place->offset, &extent->end) &&
           !__builtin_add_overflow(extent->end, shape->size, &extent->end);
}

typedef void block_function(char *to, const char *from, size_t size, const struct kernel *kernel);

/* Inlined with a constant function, so that each gets loops of its own. */
static ALWAYS_INLINE void for_blocks(const struct shape *shape, const struct place *to,
                                     const struct place *from, block_function *act,
                                     const struct kernel *kernel)
{
    /* Copies, which the stores cannot alias. */
    const struct shape blocks = *shape;
    const struct place target = *to;
    const struct place source = *from;
    for (size_t row = 0; row < blocks.repeat[1]; row++) {
        if (target.at || source.at) {
            for (size_t i = 0; i < blocks.repeat[0]; i++)
                act(target.memory + place_locate(&target, &blocks, i, row),
                    source.memory + place_locate(&source, &blocks, i, row), blocks.size, kernel);
            continue;
        }
        char *target_row = target.memory + target.offset + row * target.stride[1];
        const char *source_row = source.memory + source.offset + row * source.stride[1];
        for (size_t i = 0; i < blocks.repeat[0]; i++)
            act(target_row + i * target.stride[0], source_row + i * source.stride[0], blocks.size,
                kernel);
    }
}

/* Defines move_WIDTH for blocks of that size, and move_ends_WIDTH for up to twice that. */
#define DEFINE_MOVES(width)                                                                        \
    static ALWAYS_INLINE void move_##width(char *to, const char *from, size_t size,                \
                                           const struct kernel *kernel)                            \
    {                                                                                              \
        (void)size, (void)kernel;                                                                  \
        char block[width];                                                                         \
        memcpy(block, from, width);                                                                \
        memcpy(to, block, width);                                                                  \
    }                                                                                              \
    static ALWAYS_INLINE void move_ends_##width(char *to, const char *from, size_t size,           \
                                                const struct kernel *kernel)                       \
    {                                                                                              \
        char end[width];                                                                           \
        memcpy(end, from + size - (width), width);                                                 \
        move_##width(to, from, size, kernel);                                                      \
        memcpy(to + size - (width), end, width);                                                   \
    }

DEFINE_MOVES(4)
DEFINE_MOVES(8)
DEFINE_MOVES(16)
DEFINE_MOVES(32)

static ALWAYS_INLINE void move_any(char *to, const char *from, size_t size,
                                   const struct kernel *kernel)
{
    (void)kernel;
    memmove(to, from, size);
}

static void copy_rows(const struct shape *shape, const struct place *to, const struct place *from)
{
    for (size_t row = 0; row < shape->repeat[1]; row++)
        kernel_copy_row(
            &(struct block_row){.to = to->memory + place_locate(to, shape, 0, row),
                                .from = from->memory + place_locate(from, shape, 0, row),
                                .to_stride = to->stride[0],
                                .from_stride = from->stride[0],
                                .size = shape->size,
                                .count = shape->repeat[0]});
}

void shape_copy(const struct shape *shape, const struct place *to, const struct place *from)
{
    size_t size = shape->size;
    /* As in copy_bytes. */
    atomic_thread_fence(memory_order_release);
    if (size == 8)
        for_blocks(shape, to, from, move_8, NULL);
    else if (size == 4)
        for_blocks(shape, to, from, move_4, NULL);
    else if (size == 16)
        for_blocks(shape, to, from, move_16, NULL);
    else if (size > ROW_BLOCK_MIN && size <= ROW_BLOCK_MAX && shape->repeat[0] > 1 && !to->at &&
             !from->at)
        copy_rows(shape, to, from);
    else if (size < 4 || size > 64)
        for_blocks(shape, to, from, move_any, NULL);
    else if (size < 8)
        for_blocks(shape, to, from, move_ends_4, NULL);
    else if (size < 16)
        for_blocks(shape, to, from, move_ends_8, NULL);
    else if (size <= 32)
        for_blocks(shape, to, from, move_ends_16, NULL);
    else
        for_blocks(shape, to, from, move_ends_32, NULL);
}

static ALWAYS_INLINE void combine(char *to, const char *from, size_t size,
                                  const struct kernel *kernel)
{
    kernel->combine(to, to, from, kernel_count(kernel, size));
}

/* Vectors that straddle two cache lines would cost a quarter more. */
static ALWAYS_INLINE void combine_aligned(char *to, const char *from, size_t size,
                                          const struct kernel *kernel)
{
    size_t head = -(uintptr_t)to % VECTOR_ALIGNMENT;
    combine(to, from, head, kernel);
    combine(to + head, from + head, size - head, kernel);
}

static void combine_in_default_mode(char *to, const char *from, size_t size,
                                    const struct kernel *kernel)
{
    kernel_combine_in_default_mode(kernel, to, to, from, kernel_count(kernel, size));
}

void shape_combine(const struct shape *shape, const struct kernel *kernel, const struct place *to,
                   const struct place *from)
{
    /* As in copy_bytes. */
    atomic_thread_fence(memory_order_release);
    if (kernel_is_floating(kernel) && UNLIKELY(!floating_point_is_default()))
        for_blocks(shape, to, from, combine_in_default_mode, kernel);
    else if (shape->size < 16 * VECTOR_ALIGNMENT)
        for_blocks(shape, to, from, combine, kernel);
    else
        for_blocks(shape, to, from, combine_aligned, kernel);
}

static void exchange_block(char *to, const char *from, char *old, size_t size,
                           const struct kernel *kernel)
{
    char kept[1024];
    for (size_t done = 0; done < size; done += sizeof kept) {
        size_t length = smaller(size - done, sizeof kept);
        copy_bytes(kept, to + done, length);
        if (kernel)
            kernel_combine(kernel, to + done, kept, from + done, kernel_count(kernel, length));
        else
            copy_bytes(to + done, from + done, length);
        copy_bytes(old + done, kept, length);
    }
}

void shape_exchange(const struct shape *shape, const struct kernel *kernel, const struct place *to,
                    const struct place *from, const struct place *old)
{
    for (size_t row = 0; row < shape->repeat[1]; row++)
        for (size_t i = 0; i < shape->repeat[0]; i++)
            exchange_block(to->memory + place_locate(to, shape, i, row),
                           from->memory + place_locate(from, shape, i, row),
                           old->memory + place_locate(old, shape, i, row), shape->size, kernel);
}
