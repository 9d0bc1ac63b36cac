#include "tests/suite/elements.h"

#include <string.h>

enum { TYPES = GASPI_TYPE_ULONG + 1, INDEX_OFFSET = 8, PAIR_SIZE = 16 };

struct element {
    uint64_t integer; /* extended to 64 bits as its type demands */
    double real;
    long index;
};

static bool is_floating(gaspi_datatype_t type)
{
    return type == GASPI_TYPE_FLOAT || type == GASPI_TYPE_DOUBLE;
}

static size_t value_size(gaspi_datatype_t type)
{
    return type == GASPI_TYPE_INT || type == GASPI_TYPE_UINT || type == GASPI_TYPE_FLOAT ? 4 : 8;
}

static bool has_index(struct reduction reduction)
{
    return reduction.operation == GASPIX_OP_MINLOC || reduction.operation == GASPIX_OP_MAXLOC;
}

struct reduction random_reduction(uint64_t seed)
{
    static const gaspix_operation_t operations[] = {
        GASPIX_OP_MIN,    GASPIX_OP_MAX, GASPIX_OP_SUM, GASPIX_OP_PRODUCT, GASPIX_OP_MINLOC,
        GASPIX_OP_MAXLOC, GASPIX_OP_AND, GASPIX_OP_OR,  GASPIX_OP_XOR};
    enum { BITWISE = 3 };
    gaspi_datatype_t type = mix(seed, 0) % TYPES;
    size_t choices = COUNT(operations) - (is_floating(type) ? BITWISE : 0);
    return (struct reduction){operations[mix(seed, 1) % choices], type};
}

size_t element_size(struct reduction reduction)
{
    return has_index(reduction) ? PAIR_SIZE : value_size(reduction.type);
}

/* Each operation gets values of which every member's still shows in many results. */
static struct element element_from(uint64_t bits, struct reduction reduction)
{
    static const double factors[] = {-1, 2, -0.5, 3};
    struct element element = {.integer = bits, .real = (int16_t)bits, .index = (long)bits >> 8};
    if (reduction.operation == GASPIX_OP_PRODUCT) {
        element.integer |= 1;
        element.real = factors[bits % COUNT(factors)];
    } else if (reduction.operation == GASPIX_OP_AND) {
        element.integer |= mix(bits, 0) | mix(bits, 1);
    } else if (reduction.operation == GASPIX_OP_OR) {
        element.integer &= mix(bits, 0) & mix(bits, 1);
    } else if (has_index(reduction)) {
        element.integer = bits % 5 - 2;
        element.real = (double)(bits % 5) - 2;
    }
    if (reduction.type == GASPI_TYPE_INT)
        element.integer = (uint64_t)(int32_t)element.integer;
    if (reduction.type == GASPI_TYPE_UINT)
        element.integer = (uint32_t)element.integer;
    return element;
}

static bool is_less(struct element a, struct element b, gaspi_datatype_t type)
{
    if (is_floating(type))
        return a.real < b.real;
    if (type == GASPI_TYPE_INT || type == GASPI_TYPE_LONG)
        return (int64_t)a.integer < (int64_t)b.integer;
    return a.integer < b.integer;
}

static struct element combine(struct element a, struct element b, struct reduction reduction)
{
    switch (reduction.operation) {
    case GASPIX_OP_SUM:
        return (struct element){.integer = a.integer + b.integer, .real = a.real + b.real};
    case GASPIX_OP_PRODUCT:
        return (struct element){.integer = a.integer * b.integer, .real = a.real * b.real};
    case GASPIX_OP_AND:
        return (struct element){.integer = a.integer & b.integer};
    case GASPIX_OP_OR:
        return (struct element){.integer = a.integer | b.integer};
    case GASPIX_OP_XOR:
        return (struct element){.integer = a.integer ^ b.integer};
    default:
        break;
    }
    bool wants_least =
        reduction.operation == GASPIX_OP_MIN || reduction.operation == GASPIX_OP_MINLOC;
    if (is_less(a, b, reduction.type))
        return wants_least ? a : b;
    if (is_less(b, a, reduction.type))
        return wants_least ? b : a;
    return a.index < b.index ? a : b;
}

static void store(uint8_t *place, struct element element, struct reduction reduction)
{
    if (reduction.type == GASPI_TYPE_FLOAT)
        memcpy(place, &(float){(float)element.real}, sizeof(float));
    else if (reduction.type == GASPI_TYPE_DOUBLE)
        memcpy(place, &element.real, sizeof(double));
    else if (value_size(reduction.type) == sizeof(uint32_t))
        memcpy(place, &(uint32_t){(uint32_t)element.integer}, sizeof(uint32_t));
    else
        memcpy(place, &element.integer, sizeof(uint64_t));
    if (has_index(reduction))
        memcpy(place + INDEX_OFFSET, &element.index, sizeof(long));
}

void store_combined(void *vector, size_t size, struct reduction reduction, const uint64_t *seeds,
                    unsigned seed_count)
{
    for (size_t at = 0; at < size; at += element_size(reduction)) {
        struct element result = element_from(mix(seeds[0], at), reduction);
        for (unsigned i = 1; i < seed_count; i++)
            result = combine(result, element_from(mix(seeds[i], at), reduction), reduction);
        store((uint8_t *)vector + at, result, reduction);
    }
}

void clear_padding(void *vector, size_t size, struct reduction reduction)
{
    size_t used = value_size(reduction.type);
    for (size_t at = 0; has_index(reduction) && at < size; at += PAIR_SIZE)
        memset((uint8_t *)vector + at + used, 0, INDEX_OFFSET - used);
}
