/* Seeded vectors for reductions, and their serial combination. The values are such that the order
 * of combining them makes no difference, and floating-point results are exact. */
#ifndef FARSIDE_SUITE_ELEMENTS_H
#define FARSIDE_SUITE_ELEMENTS_H

#include <GASPIX_types.h>

#include "tests/suite/suite.h"

enum { MEMBERS_MAX = 15 }; /* more factors might not be exact in a float */

struct reduction {
    gaspix_operation_t operation;
    gaspi_datatype_t type;
};

struct reduction random_reduction(uint64_t seed);
size_t element_size(struct reduction reduction);

/* Stores the combination of the seeds' vectors, at any alignment. Padding is left as it is. */
void store_combined(void *vector, size_t size, struct reduction reduction, const uint64_t *seeds,
                    unsigned seed_count);
void clear_padding(void *vector, size_t size, struct reduction reduction);

#endif
