/* Blocks of equal size in rows, where they lie, and copying and combining them. */
#ifndef FARSIDE_SHAPE_H
#define FARSIDE_SHAPE_H

#include "lib/util/kernel.h"

struct shape {
    size_t size;      /* of a block; 0 if the shape is empty */
    size_t repeat[2]; /* blocks in a row, and rows; at least 1 */
};

/* A list may lie in a message, which has any alignment. */
typedef gaspi_offset_t __attribute__((may_alias, aligned(1))) list_entry;

/* Where a shape's blocks lie in a segment or a buffer. */
struct place {
    char *memory; /* NULL if it is not in this process, or not used */
    size_t offset;
    size_t stride[2];     /* 0 with a list */
    const list_entry *at; /* optional: each block's distance from `offset`, row after row */
};

/* The offsets that a place's blocks touch. */
struct extent {
    size_t start, end;
    size_t distances; /* of all blocks from the place's offset, ORed, which shows their alignment */
};

static inline size_t shape_blocks(const struct shape *shape)
{
    return shape->repeat[0] * shape->repeat[1];
}

static inline size_t shape_bytes(const struct shape *shape)
{
    return shape->size * shape_blocks(shape);
}

/* A place without gaps. */
static inline struct place place_packed(const void *memory, const struct shape *shape)
{
    return (struct place){.memory = (char *)memory,
                          .stride = {shape->size, shape->size * shape->repeat[0]}};
}

static ALWAYS_INLINE size_t place_locate(const struct place *place, const struct shape *shape,
                                         size_t block, size_t row)
{
    return place->offset + (place->at ? place->at[row * shape->repeat[0] + block]
                                      : block * place->stride[0] + row * place->stride[1]);
}

/* For a shape that is not empty. False if the arithmetic overflows. */
bool place_measure(const struct place *place, const struct shape *shape, struct extent *extent);

/* These take the blocks in order, row after row. */
void shape_copy(const struct shape *shape, const struct place *to, const struct place *from);
void shape_combine(const struct shape *shape, const struct kernel *kernel, const struct place *to,
                   const struct place *from);
/* Also leaves the old values in `old`, which may be `from`. Without a kernel it replaces. */
void shape_exchange(const struct shape *shape, const struct kernel *kernel, const struct place *to,
                    const struct place *from, const struct place *old);

#endif
