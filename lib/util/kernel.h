/* Vector code, chosen for the CPU at run time: the built-in reductions, element by element, and a
 * strided copy. Every instruction set gives the same bits: MIN and
 * MAX keep the first of two equal operands, and any operand, sum or product that is NaN gives C's
 * NAN. In MINLOC and MAXLOC a NaN beats every number, and the lowest index wins a tie. Their
 * results have zeros for padding, and do not depend on the order of the operands. */
#ifndef FARSIDE_KERNEL_H
#define FARSIDE_KERNEL_H

#include <GASPIX_types.h>
#include <GASPI_types.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/common.h"

struct kernel {
    /* Any alignment. The result may be one of the operands, but may not overlap them otherwise. */
    void (*combine)(void *result, const void *first, const void *second, size_t count);
    size_t element_size;
    unsigned operation; /* counted from GASPIX_OP_MIN, so a gaspi_operation_t keeps its value */
    gaspi_datatype_t type;
};

/* Whether this thread rounds to nearest, keeps subnormals and traps nothing. False if unknown. */
static inline bool floating_point_is_default(void)
{
#if defined(__x86_64__)
    enum { FLAGS = 0x3f, DEFAULT_CONTROL = 0x1f80 };
    return (__builtin_ia32_stmxcsr() & ~(unsigned)FLAGS) == DEFAULT_CONTROL;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}

static inline bool kernel_is_floating(const struct kernel *kernel)
{
    return kernel->type == GASPI_TYPE_FLOAT || kernel->type == GASPI_TYPE_DOUBLE;
}

void kernel_combine_in_default_mode(const struct kernel *kernel, void *result, const void *first,
                                    const void *second, size_t count);

/* As `combine`, whatever traps and rounding the program has set. Members may differ in those. */
static ALWAYS_INLINE void kernel_combine(const struct kernel *kernel, void *result,
                                         const void *first, const void *second, size_t count)
{
    if (!kernel_is_floating(kernel) || LIKELY(floating_point_is_default()))
        kernel->combine(result, first, second, count);
    else
        kernel_combine_in_default_mode(kernel, result, first, second, count);
}

/* The elements in that many bytes. Their sizes are powers of two. */
static inline size_t kernel_count(const struct kernel *kernel, size_t size)
{
    return size >> __builtin_ctzl(kernel->element_size);
}

/* The fastest that this CPU runs. NULL if the operation or the type is unknown. */
const struct kernel *kernel_find(gaspi_operation_t operation, gaspi_datatype_t type);

/* The same for the extensions. Also NULL if collectives lack the operation, or lack it for that
 * type. */
const struct kernel *kernel_find_extension(gaspix_operation_t operation, gaspi_datatype_t type);

/* For messages: "MIN" for a kernel's `operation`, "INT" for its `type`, or else "unknown". */
const char *kernel_operation_name(unsigned index);
const char *kernel_type_name(unsigned type);

/* Blocks at even distances. Beyond these sizes, plain moves or the C library are as fast. */
struct block_row {
    char *to;
    const char *from;
    size_t to_stride, from_stride, size, count;
};

enum { ROW_BLOCK_MIN = 64, ROW_BLOCK_MAX = 2048 };

/* As a memmove for each block. */
void kernel_copy_row(const struct block_row *row);

enum instruction_set { SET_BASELINE, SET_AVX2, SET_AVX512 };

/* As kernel_find_extension. Also NULL if this CPU lacks the set. */
const struct kernel *kernel_find_in(enum instruction_set set, gaspix_operation_t operation,
                                    gaspi_datatype_t type);
/* As kernel_copy_row, in a set that this CPU has. */
void kernel_copy_row_in(enum instruction_set set, const struct block_row *row);

#endif
