/* Compares the kernels of one instruction set with a scalar reference, bit for bit. This is a
 * program of its own, as Check cannot skip a test. */
#include <check.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/common.h"
#include "lib/util/kernel.h"
#include "tests/unit/run_case.h"

enum { TYPES = GASPI_TYPE_ULONG + 1, OPERATIONS = GASPIX_OP_MAXLOC - GASPIX_OP_MIN + 1 };
/* Six operations are for all types, and three for all but float and double. */
enum { KERNELS = 6 * TYPES + 3 * (TYPES - 2), SKIPPED = 77 };
/* Past two turns of a loop over four vectors of 16 elements, with every tail. */
enum { COUNT_MAX = 3 * 64, ALIGNMENT = 64, ROOM = COUNT_MAX * 16 + 2 * ALIGNMENT };

static enum instruction_set set;
static unsigned seed = 1;

union value {
    int as_int;
    unsigned as_uint;
    float as_float;
    double as_double;
    long as_long;
    unsigned long as_ulong;
};

/* Only MINLOC and MAXLOC have the index. The rest of a narrow value is their padding. */
struct element {
    union value value;
    long index;
};

/* Each is also taken with the top bit set. That gives zeros, subnormals, one and the next number,
 * the largest numbers, infinities, signalling and quiet NaNs, and the limits of the integers. */
static const unsigned narrow_specials[] = {0,          1,          0x007fffff, 0x00800000,
                                           0x3f800000, 0x3f800001, 0x7f7fffff, 0x7f800000,
                                           0x7f800001, 0x7fc00000, 0x7fc12345, 0x7fffffff};
static const unsigned long wide_specials[] = {0,
                                              1,
                                              0x000fffffffffffff,
                                              0x0010000000000000,
                                              0x3ff0000000000000,
                                              0x3ff0000000000001,
                                              0x7fefffffffffffff,
                                              0x7ff0000000000000,
                                              0x7ff0000000000001,
                                              0x7ff8000000000000,
                                              0x7ff8000080012345,
                                              0x7fffffffffffffff};
enum { SPECIALS = 2 * COUNT_OF(wide_specials) };

static size_t size_of(gaspi_datatype_t type)
{
    return type == GASPI_TYPE_INT || type == GASPI_TYPE_UINT || type == GASPI_TYPE_FLOAT ? 4 : 8;
}

static union value special(gaspi_datatype_t type, unsigned index)
{
    if (size_of(type) == 4)
        return (union value){.as_uint = narrow_specials[index / 2] | (index % 2) << 31};
    return (union value){.as_ulong = wide_specials[index / 2] | (index % 2UL) << 63};
}

static unsigned draw(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

static union value any_value(gaspi_datatype_t type)
{
    if (draw(2))
        return special(type, draw(SPECIALS));
    union value value = {.as_ulong = 0};
    for (int i = 0; i < 4; i++)
        value.as_ulong = value.as_ulong << 16 | draw(1 << 16);
    return value;
}

/* Few indices, so that they tie too. */
static struct element as_element(gaspi_datatype_t type, union value value)
{
    static const long indices[] = {LONG_MIN, -1, 0, 1L << 32, LONG_MAX};
    struct element element = {.index = indices[draw(COUNT_OF(indices))]};
    memset(&element.value, (int)draw(256), sizeof element.value);
    memcpy(&element.value, &value, size_of(type));
    return element;
}

static bool is_less(gaspi_datatype_t type, union value a, union value b)
{
    switch (type) {
    case GASPI_TYPE_INT:
        return a.as_int < b.as_int;
    case GASPI_TYPE_UINT:
        return a.as_uint < b.as_uint;
    case GASPI_TYPE_FLOAT:
        return a.as_float < b.as_float;
    case GASPI_TYPE_DOUBLE:
        return a.as_double < b.as_double;
    case GASPI_TYPE_LONG:
        return a.as_long < b.as_long;
    default:
        return a.as_ulong < b.as_ulong;
    }
}

static bool is_floating(gaspi_datatype_t type)
{
    return type == GASPI_TYPE_FLOAT || type == GASPI_TYPE_DOUBLE;
}

static bool is_nan(gaspi_datatype_t type, union value a)
{
    return is_floating(type) && (size_of(type) == 4 ? a.as_uint << 1 > 0x7f800000U << 1
                                                    : a.as_ulong << 1 > 0x7ff0000000000000UL << 1);
}

/* With C's NAN for any NaN, and zeros after a narrow value. */
static union value canonical(gaspi_datatype_t type, union value a)
{
    union value result = {.as_ulong = 0};
    if (size_of(type) == 4)
        result.as_uint = is_nan(type, a) ? 0x7fc00000 : a.as_uint;
    else
        result.as_ulong = is_nan(type, a) ? 0x7ff8000000000000 : a.as_ulong;
    return result;
}

static union value computed(gaspix_operation_t operation, gaspi_datatype_t type, union value a,
                            union value b)
{
    bool adds = operation == GASPIX_OP_SUM;
    if (is_nan(type, a) || is_nan(type, b))
        return is_nan(type, a) ? a : b;
    if (operation == GASPIX_OP_MIN)
        return is_less(type, b, a) ? b : a;
    if (operation == GASPIX_OP_MAX)
        return is_less(type, a, b) ? b : a;
    if (operation == GASPIX_OP_AND)
        a.as_ulong &= b.as_ulong;
    else if (operation == GASPIX_OP_OR)
        a.as_ulong |= b.as_ulong;
    else if (operation == GASPIX_OP_XOR)
        a.as_ulong ^= b.as_ulong;
    else if (type == GASPI_TYPE_FLOAT)
        a.as_float = adds ? a.as_float + b.as_float : a.as_float * b.as_float;
    else if (type == GASPI_TYPE_DOUBLE)
        a.as_double = adds ? a.as_double + b.as_double : a.as_double * b.as_double;
    else if (size_of(type) == 4)
        a.as_uint = adds ? a.as_uint + b.as_uint : a.as_uint * b.as_uint;
    else
        a.as_ulong = adds ? a.as_ulong + b.as_ulong : a.as_ulong * b.as_ulong;
    return a;
}

static struct element located(gaspix_operation_t operation, gaspi_datatype_t type, struct element a,
                              struct element b)
{
    if (is_nan(type, a.value) != is_nan(type, b.value))
        return is_nan(type, a.value) ? a : b;
    if (is_less(type, a.value, b.value))
        return operation == GASPIX_OP_MINLOC ? a : b;
    if (is_less(type, b.value, a.value))
        return operation == GASPIX_OP_MINLOC ? b : a;
    if (a.index != b.index)
        return a.index < b.index ? a : b;
    /* +0 before -0 */
    return canonical(type, a.value).as_ulong < canonical(type, b.value).as_ulong ? a : b;
}

static struct element reference(const struct kernel *kernel, struct element a, struct element b)
{
    gaspix_operation_t operation = (gaspix_operation_t)(GASPIX_OP_MIN + kernel->operation);
    if (operation >= GASPIX_OP_MINLOC)
        a = located(operation, kernel->type, a, b);
    else
        a.value = computed(operation, kernel->type, a.value, b.value);
    a.value = canonical(kernel->type, a.value);
    return a;
}

/* Where the result goes. */
enum place { OVER_FIRST, OVER_SECOND, APART, PLACES };

/* Compares all of the memory, so a stray store shows too. */
static void compare(const struct kernel *kernel, const struct element *first,
                    const struct element *second, size_t count, enum place place)
{
    _Alignas(ALIGNMENT) char memory[PLACES][ROOM];
    char expected[PLACES][ROOM];
    size_t size = kernel->element_size;
    size_t offsets[PLACES];
    for (int i = 0; i < PLACES; i++)
        offsets[i] = draw(2) ? draw(ALIGNMENT) : 0;
    char *a = memory[OVER_FIRST] + offsets[OVER_FIRST];
    char *b = memory[OVER_SECOND] + offsets[OVER_SECOND];
    memset(memory, 0x5a, sizeof memory);
    for (size_t i = 0; i < count; i++) {
        memcpy(a + i * size, &first[i], size);
        memcpy(b + i * size, &second[i], size);
    }
    memcpy(expected, memory, sizeof memory);
    for (size_t i = 0; i < count; i++) {
        struct element result = reference(kernel, first[i], second[i]);
        memcpy(expected[place] + offsets[place] + i * size, &result, size);
    }
    kernel->combine(memory[place] + offsets[place], a, b, count);
    if (memcmp(memory, expected, sizeof memory) != 0)
        ck_abort_msg("%s of %s: wrong with %zu elements, place %d, offsets %zu %zu %zu",
                     kernel_operation_name(kernel->operation), kernel_type_name(kernel->type),
                     count, place, offsets[0], offsets[1], offsets[2]);
}

static bool is_for_collectives(gaspix_operation_t operation, gaspi_datatype_t type)
{
    if (operation >= GASPIX_OP_AND && operation <= GASPIX_OP_XOR)
        return !is_floating(type);
    return (operation >= GASPIX_OP_MIN && operation <= GASPIX_OP_PRODUCT) ||
           operation == GASPIX_OP_MINLOC || operation == GASPIX_OP_MAXLOC;
}

static const struct kernel *kernel_number(int number)
{
    for (unsigned i = 0;; i++) {
        gaspix_operation_t operation = (gaspix_operation_t)(GASPIX_OP_MIN + i / TYPES);
        gaspi_datatype_t type = (gaspi_datatype_t)(i % TYPES);
        if (!is_for_collectives(operation, type) || number-- > 0)
            continue;
        const struct kernel *kernel = kernel_find_in(set, operation, type);
        ck_assert(kernel->operation == i / TYPES && kernel->type == type);
        ck_assert_uint_eq(kernel->element_size,
                          operation >= GASPIX_OP_MINLOC ? sizeof(struct element) : size_of(type));
        return kernel;
    }
}

START_TEST(every_length_gives_the_reference)
{
    const struct kernel *kernel = kernel_number(_i);
    struct element first[COUNT_MAX];
    struct element second[COUNT_MAX];
    for (size_t count = 0; count <= COUNT_MAX; count++) {
        for (size_t i = 0; i < count; i++) {
            first[i] = as_element(kernel->type, any_value(kernel->type));
            second[i] = as_element(kernel->type, any_value(kernel->type));
        }
        for (enum place place = 0; place < PLACES; place++)
            compare(kernel, first, second, count, place);
    }
}

START_TEST(special_values_give_the_same_alone_in_the_body_and_in_the_tail)
{
    enum { EVERY_WIDTH = 64 + 32 + 16 + 8 + 4 + 2 + 1 };
    const struct kernel *kernel = kernel_number(_i);
    struct element first[EVERY_WIDTH];
    struct element second[EVERY_WIDTH];
    for (unsigned pair = 0; pair < SPECIALS * SPECIALS; pair++) {
        for (size_t i = 0; i < EVERY_WIDTH; i++) {
            first[i] = as_element(kernel->type, special(kernel->type, pair / SPECIALS));
            second[i] = as_element(kernel->type, special(kernel->type, pair % SPECIALS));
        }
        compare(kernel, first, second, 1, draw(PLACES));
        compare(kernel, first, second, EVERY_WIDTH, draw(PLACES));
    }
}

/* Every size, in rows that lie apart, and in rows that overlap by any amount in either direction.
 */
START_TEST(a_row_is_copied_as_by_memmove)
{
    enum { BLOCKS = 3, HALF = BLOCKS * (ROW_BLOCK_MAX + ALIGNMENT) + ALIGNMENT };
    static char actual[3 * HALF], expected[3 * HALF], original[3 * HALF];
    for (size_t at = 0; at < sizeof original; at++)
        original[at] = (char)draw(256);
    for (unsigned size = ROW_BLOCK_MIN; size <= ROW_BLOCK_MAX; size++) {
        size_t from = HALF + draw(ALIGNMENT);
        size_t places[] = {draw(ALIGNMENT), from - size, from - draw(size), from + draw(size),
                           from + size};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            struct block_row row = {.to = actual + places[i],
                                    .from = actual + from,
                                    .size = size,
                                    .count = 1 + draw(BLOCKS)};
            row.to_stride = size + draw(ALIGNMENT);
            row.from_stride = draw(size + ALIGNMENT);
            memcpy(actual, original, sizeof actual);
            memcpy(expected, original, sizeof expected);
            kernel_copy_row_in(set, &row);
            for (size_t block = 0; block < row.count; block++)
                memmove(expected + places[i] + block * row.to_stride,
                        expected + from + block * row.from_stride, size);
            ck_assert_msg(memcmp(actual, expected, sizeof actual) == 0, "size %u, place %zu", size,
                          i);
        }
    }
}

START_TEST(the_widest_set_is_chosen)
{
    const struct kernel *widest = NULL;
    for (int wider = SET_AVX512; !widest; wider--)
        widest = kernel_find_in((enum instruction_set)wider, GASPIX_OP_MAX, GASPI_TYPE_LONG);
    ck_assert_ptr_eq(kernel_find(GASPI_OP_MAX, GASPI_TYPE_LONG), widest);
    ck_assert_ptr_eq(kernel_find_extension(GASPIX_OP_MAX, GASPI_TYPE_LONG), widest);
}

START_TEST(each_call_finds_only_its_own_operations)
{
    for (int operation = -1; operation <= GASPIX_OP_MAXLOC + 1; operation++) {
        for (int number = -1; number <= TYPES; number++) {
            gaspi_datatype_t type = (gaspi_datatype_t)number;
            bool is_type = number >= 0 && number < TYPES;
            ck_assert_int_eq(kernel_find((gaspi_operation_t)operation, type) != NULL,
                             is_type && operation >= GASPI_OP_MIN && operation <= GASPI_OP_SUM);
            ck_assert_int_eq(kernel_find_extension((gaspix_operation_t)operation, type) != NULL,
                             is_type && is_for_collectives((gaspix_operation_t)operation, type));
        }
    }
}

START_TEST(any_number_has_a_name)
{
    ck_assert_str_eq(kernel_operation_name(GASPI_OP_MIN), "MIN");
    ck_assert_str_eq(kernel_operation_name(GASPIX_OP_XOR - GASPIX_OP_MIN), "XOR");
    ck_assert_str_eq(kernel_operation_name(OPERATIONS - 1), "MAXLOC");
    ck_assert_str_eq(kernel_operation_name(OPERATIONS), "unknown");
    ck_assert_str_eq(kernel_operation_name(UINT_MAX), "unknown");
    ck_assert_str_eq(kernel_type_name(GASPI_TYPE_INT), "INT");
    ck_assert_str_eq(kernel_type_name(GASPI_TYPE_ULONG), "ULONG");
    ck_assert_str_eq(kernel_type_name(TYPES), "unknown");
}

int main(int argc, char **argv)
{
    static const char *const names[] = {
        [SET_BASELINE] = "baseline", [SET_AVX2] = "avx2", [SET_AVX512] = "avx512"};
    while (argc > 1 && strcmp(argv[1], names[set]) != 0) {
        if (++set == COUNT_OF(names)) {
            fputs("usage: kernels [baseline|avx2|avx512]\n", stderr);
            return EXIT_FAILURE;
        }
    }
    if (set != SET_BASELINE && !kernel_find_in(set, GASPIX_OP_SUM, GASPI_TYPE_INT)) {
        printf("This CPU lacks %s.\n", names[set]);
        return SKIPPED;
    }
    const char *chosen_seed = getenv("GASPI_TEST_SEED");
    if (chosen_seed)
        seed = (unsigned)strtoul(chosen_seed, NULL, 10);

    TCase *tests = tcase_create(names[set]);
    tcase_set_timeout(tests, 120); /* only against hangs */
    tcase_add_loop_test(tests, every_length_gives_the_reference, 0, KERNELS);
    tcase_add_loop_test(tests, special_values_give_the_same_alone_in_the_body_and_in_the_tail, 0,
                        KERNELS);
    tcase_add_test(tests, a_row_is_copied_as_by_memmove);
    tcase_add_test(tests, the_widest_set_is_chosen);
    tcase_add_test(tests, each_call_finds_only_its_own_operations);
    tcase_add_test(tests, any_number_has_a_name);
    return run_case("kernels", tests);
}
