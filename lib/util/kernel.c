#include "lib/util/kernel.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

#ifdef __clang__
/* Sanitized loops cannot be vectorised, which is no fault. */
#pragma clang diagnostic ignored "-Wpass-failed"
#else
/* A loop this short runs at half speed if it straddles a cache line. */
#pragma GCC optimize("align-loops=64")
#endif

#define MINIMUM(a, b) ((b) < (a) ? (b) : (a))
#define MAXIMUM(a, b) ((b) > (a) ? (b) : (a))
#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))
/* Which NaN arithmetic gives depends on the CPU, and on how the compiler orders the operands. */
#define CANONICAL_SUM(a, b) (isnan((a) + (b)) ? NAN : (a) + (b))
#define CANONICAL_PRODUCT(a, b) (isnan((a) * (b)) ? NAN : (a) * (b))
#define NAN_OR_MINIMUM(a, b)                                                                       \
    __extension__({                                                                                \
        __typeof__(a) least = MINIMUM(a, b);                                                       \
        isunordered(a, b) ? NAN : least;                                                           \
    })
#define NAN_OR_MAXIMUM(a, b)                                                                       \
    __extension__({                                                                                \
        __typeof__(a) most = MAXIMUM(a, b);                                                        \
        isunordered(a, b) ? NAN : most;                                                            \
    })

/* One element, the commonest case, skips the loop's preparations and stays in one cache line. */
#define DEFINE_KERNEL(attributes, name, type, operation)                                           \
    attributes __attribute__((aligned(64))) static void name(void *result, const void *first,      \
                                                             const void *second, size_t count)     \
    {                                                                                              \
        typedef __typeof__(type) __attribute__((may_alias, aligned(1))) element;                   \
        if (LIKELY(count == 1)) {                                                                  \
            type a = *(const element *)first;                                                      \
            type b = *(const element *)second;                                                     \
            *(element *)result = operation(a, b);                                                  \
            return;                                                                                \
        }                                                                                          \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                     \
        {                                                                                          \
            type a = ((const element *)first)[i];                                                  \
            type b = ((const element *)second)[i];                                                 \
            ((element *)result)[i] = operation(a, b);                                              \
        }                                                                                          \
    }

#define LESS(a, b) ((a) < (b))
#define GREATER(a, b) ((a) > (b))
#define UNCHANGED(a) (a)
#define NAN_OR_LESS(a, b) (isnan(a) ? !isnan(b) : (a) < (b))
#define NAN_OR_GREATER(a, b) (isnan(a) ? !isnan(b) : (a) > (b))
#define CANONICAL(a) (isnan(a) ? NAN : (a))

#define PAIR_OF(type)                                                                              \
    struct {                                                                                       \
        type value;                                                                                \
        long index;                                                                                \
    }

/* Pairs of equal value and index can still differ, as +0 and -0 do. Their sum settles that in
 * either order. */
#define DEFINE_LOCATION_KERNEL(name, type, beats, canonical)                                       \
    static void name(void *result, const void *first, const void *second, size_t count)            \
    {                                                                                              \
        PAIR_OF(type) a, b;                                                                        \
        for (size_t at = 0; at < count * sizeof a; at += sizeof a) {                               \
            memcpy(&a, (const char *)first + at, sizeof a);                                        \
            memcpy(&b, (const char *)second + at, sizeof b);                                       \
            if (beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index))        \
                a = b;                                                                             \
            else if (a.index == b.index && a.value == 0 && b.value == 0)                           \
                a.value += b.value;                                                                \
            a.value = canonical(a.value);                                                          \
            char *element = (char *)result + at;                                                   \
            memset(element, 0, sizeof a);                                                          \
            memcpy(element, &a.value, sizeof a.value);                                             \
            memcpy(element + offsetof(__typeof__(a), index), &a.index, sizeof a.index);            \
        }                                                                                          \
    }

DEFINE_LOCATION_KERNEL(minloc_int, int, LESS, UNCHANGED)
DEFINE_LOCATION_KERNEL(minloc_uint, unsigned, LESS, UNCHANGED)
DEFINE_LOCATION_KERNEL(minloc_float, float, NAN_OR_LESS, CANONICAL)
DEFINE_LOCATION_KERNEL(minloc_double, double, NAN_OR_LESS, CANONICAL)
DEFINE_LOCATION_KERNEL(minloc_long, long, LESS, UNCHANGED)
DEFINE_LOCATION_KERNEL(minloc_ulong, unsigned long, LESS, UNCHANGED)
DEFINE_LOCATION_KERNEL(maxloc_int, int, GREATER, UNCHANGED)
DEFINE_LOCATION_KERNEL(maxloc_uint, unsigned, GREATER, UNCHANGED)
DEFINE_LOCATION_KERNEL(maxloc_float, float, NAN_OR_GREATER, CANONICAL)
DEFINE_LOCATION_KERNEL(maxloc_double, double, NAN_OR_GREATER, CANONICAL)
DEFINE_LOCATION_KERNEL(maxloc_long, long, GREATER, UNCHANGED)
DEFINE_LOCATION_KERNEL(maxloc_ulong, unsigned long, GREATER, UNCHANGED)

#define INDEX_OF(operation) ((unsigned)(operation)-GASPIX_OP_MIN)

enum { TYPES = GASPI_TYPE_ULONG + 1, OPERATIONS = INDEX_OF(GASPIX_OP_MAXLOC) + 1 };

_Static_assert(INDEX_OF(GASPIX_OP_MIN) == GASPI_OP_MIN && INDEX_OF(GASPIX_OP_MAX) == GASPI_OP_MAX &&
                   INDEX_OF(GASPIX_OP_SUM) == GASPI_OP_SUM,
               "one table serves both kinds of operation");

#define ENTRY(operation, id, element, combine)                                                     \
    [INDEX_OF(operation)] = {combine, sizeof(element), INDEX_OF(operation), id}

/* Signed integers wrap like unsigned ones, so `wrapping` names the type whose arithmetic serves. */
#define COMMON_ENTRIES(set, id, type, name, wrapping)                                              \
    ENTRY(GASPIX_OP_MIN, id, type, set##_min_##name),                                              \
        ENTRY(GASPIX_OP_MAX, id, type, set##_max_##name),                                          \
        ENTRY(GASPIX_OP_SUM, id, type, set##_sum_##wrapping),                                      \
        ENTRY(GASPIX_OP_PRODUCT, id, type, set##_product_##wrapping),                              \
        ENTRY(GASPIX_OP_MINLOC, id, PAIR_OF(type), minloc_##name),                                 \
        ENTRY(GASPIX_OP_MAXLOC, id, PAIR_OF(type), maxloc_##name)
#define FLOATING_ROW(set, id, type) [id] = {COMMON_ENTRIES(set, id, type, type, type)}
#define INTEGER_ROW(set, id, type, name, wrapping)                                                 \
    [id] = {COMMON_ENTRIES(set, id, type, name, wrapping),                                         \
            ENTRY(GASPIX_OP_AND, id, type, set##_and_##wrapping),                                  \
            ENTRY(GASPIX_OP_OR, id, type, set##_or_##wrapping),                                    \
            ENTRY(GASPIX_OP_XOR, id, type, set##_xor_##wrapping)}

#define DEFINE_SIGNED_KERNELS(set, attributes, type)                                               \
    DEFINE_KERNEL(attributes, set##_min_##type, type, MINIMUM)                                     \
    DEFINE_KERNEL(attributes, set##_max_##type, type, MAXIMUM)
#define DEFINE_UNSIGNED_KERNELS(set, attributes, type, name)                                       \
    DEFINE_KERNEL(attributes, set##_min_##name, type, MINIMUM)                                     \
    DEFINE_KERNEL(attributes, set##_max_##name, type, MAXIMUM)                                     \
    DEFINE_KERNEL(attributes, set##_sum_##name, type, SUM)                                         \
    DEFINE_KERNEL(attributes, set##_product_##name, type, PRODUCT)                                 \
    DEFINE_KERNEL(attributes, set##_and_##name, type, AND)                                         \
    DEFINE_KERNEL(attributes, set##_or_##name, type, OR)                                           \
    DEFINE_KERNEL(attributes, set##_xor_##name, type, XOR)
#define DEFINE_FLOATING_KERNELS(set, attributes, type)                                             \
    DEFINE_KERNEL(attributes, set##_min_##type, type, NAN_OR_MINIMUM)                              \
    DEFINE_KERNEL(attributes, set##_max_##type, type, NAN_OR_MAXIMUM)                              \
    DEFINE_KERNEL(attributes, set##_sum_##type, type, CANONICAL_SUM)                               \
    DEFINE_KERNEL(attributes, set##_product_##type, type, CANONICAL_PRODUCT)

/* Defines the table `set`, and kernels with names like avx2_min_int. */
#define DEFINE_SET(set, attributes)                                                                \
    DEFINE_SIGNED_KERNELS(set, attributes, int)                                                    \
    DEFINE_SIGNED_KERNELS(set, attributes, long)                                                   \
    DEFINE_UNSIGNED_KERNELS(set, attributes, unsigned, uint)                                       \
    DEFINE_UNSIGNED_KERNELS(set, attributes, unsigned long, ulong)                                 \
    DEFINE_FLOATING_KERNELS(set, attributes, float)                                                \
    DEFINE_FLOATING_KERNELS(set, attributes, double)                                               \
    static const struct kernel set[TYPES][OPERATIONS] = {                                          \
        INTEGER_ROW(set, GASPI_TYPE_INT, int, int, uint),                                          \
        INTEGER_ROW(set, GASPI_TYPE_UINT, unsigned, uint, uint),                                   \
        FLOATING_ROW(set, GASPI_TYPE_FLOAT, float),                                                \
        FLOATING_ROW(set, GASPI_TYPE_DOUBLE, double),                                              \
        INTEGER_ROW(set, GASPI_TYPE_LONG, long, long, ulong),                                      \
        INTEGER_ROW(set, GASPI_TYPE_ULONG, unsigned long, ulong, ulong),                           \
    };

/* Hardware prefetchers do not follow the gaps, so each line asks for its twin in the next block. */
#define DEFINE_ROW_COPY(set, attributes, width)                                                    \
    attributes static void set##_copy_row(struct block_row row)                                    \
    {                                                                                              \
        typedef char __attribute__((vector_size(width), may_alias, aligned(1))) vector;            \
        size_t last = row.size - ROW_BLOCK_MIN;                                                    \
        for (size_t block = 0; block < row.count; block++) {                                       \
            char *to = row.to + block * row.to_stride;                                             \
            const char *from = row.from + block * row.from_stride;                                 \
            if (UNLIKELY((uintptr_t)to - (uintptr_t)from + row.size < 2 * row.size)) {             \
                memmove(to, from, row.size);                                                       \
                continue;                                                                          \
            }                                                                                      \
            for (size_t at = 0;; at = smaller(at + ROW_BLOCK_MIN, last)) {                         \
                __builtin_prefetch((const void *)((uintptr_t)from + row.from_stride + at));        \
                __builtin_prefetch((const void *)((uintptr_t)to + row.to_stride + at), 1);         \
                _Pragma("GCC unroll 4") for (size_t i = 0; i < ROW_BLOCK_MIN / (width); i++)(      \
                    (vector *)(to + at))[i] = ((const vector *)(from + at))[i];                    \
                if (at == last)                                                                    \
                    break;                                                                         \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_SET(baseline, )
DEFINE_ROW_COPY(baseline, , 16)
#ifdef __x86_64__
DEFINE_ROW_COPY(avx2, __attribute__((target("avx2"))), 32)
DEFINE_ROW_COPY(avx512, __attribute__((target("avx512f"))), 64)
DEFINE_SET(avx2, __attribute__((target("avx2"))))
DEFINE_SET(avx512, __attribute__((target("avx512f"))))
#endif

typedef const struct kernel kernels_of_type[OPERATIONS];

/* NULL if this CPU lacks the set. */
static kernels_of_type *table_of(enum instruction_set set)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (set == SET_AVX512 && __builtin_cpu_supports("avx512f"))
        return avx512;
    if (set == SET_AVX2 && __builtin_cpu_supports("avx2"))
        return avx2;
#endif
    return set == SET_BASELINE ? baseline : NULL;
}

static enum instruction_set fastest_set;
static kernels_of_type *fastest = baseline;

/* Not an ifunc, which would run before a sanitizer is ready. */
__attribute__((constructor)) static void choose_set(void)
{
    for (enum instruction_set set = SET_BASELINE; set <= SET_AVX512 && table_of(set); set++)
        fastest = table_of(fastest_set = set);
}

void kernel_copy_row_in(enum instruction_set set, const struct block_row *row)
{
    static void (*const copies[])(struct block_row row) = {
        baseline_copy_row,
#ifdef __x86_64__
        avx2_copy_row,
        avx512_copy_row,
#endif
    };
    copies[set](*row);
}

void kernel_copy_row(const struct block_row *row)
{
    kernel_copy_row_in(fastest_set, row);
}

void kernel_combine_in_default_mode(const struct kernel *kernel, void *result, const void *first,
                                    const void *second, size_t count)
{
    fenv_t programs;
    fegetenv(&programs);
    fesetenv(FE_DFL_ENV);
    kernel->combine(result, first, second, count);
    fesetenv(&programs);
}

const struct kernel *kernel_find(gaspi_operation_t operation, gaspi_datatype_t type)
{
    if ((size_t)type >= TYPES || (size_t)operation > GASPI_OP_SUM)
        return NULL;
    return &fastest[type][operation];
}

static const struct kernel *look_up(kernels_of_type *table, gaspix_operation_t operation,
                                    gaspi_datatype_t type)
{
    unsigned index = INDEX_OF(operation);
    if ((size_t)type >= TYPES || index >= OPERATIONS || !table[type][index].combine)
        return NULL;
    return &table[type][index];
}

const struct kernel *kernel_find_extension(gaspix_operation_t operation, gaspi_datatype_t type)
{
    return look_up(fastest, operation, type);
}

const struct kernel *kernel_find_in(enum instruction_set set, gaspix_operation_t operation,
                                    gaspi_datatype_t type)
{
    kernels_of_type *table = table_of(set);
    return table ? look_up(table, operation, type) : NULL;
}

const char *kernel_operation_name(unsigned index)
{
    static const char *const names[OPERATIONS] = {"MIN",   "MAX",          "SUM",    "PRODUCT",
                                                  "AND",   "OR",           "XOR",    "REPLACE",
                                                  "FETCH", "COMPARE_SWAP", "MINLOC", "MAXLOC"};
    return index < OPERATIONS ? names[index] : "unknown";
}

const char *kernel_type_name(unsigned type)
{
    static const char *const names[TYPES] = {"INT", "UINT", "FLOAT", "DOUBLE", "LONG", "ULONG"};
    return type < TYPES ? names[type] : "unknown";
}
