/* Applies a reduction's operator, built in or the program's. */
#ifndef FARSIDE_REDUCER_H
#define FARSIDE_REDUCER_H

#include "lib/coll/signature.h"

struct reducer {
    const struct kernel *kernel; /* NULL for the program's operator */
    gaspi_reduce_operation_t function;
    gaspi_reduce_state_t state;
    gaspi_timeout_t timeout;
    size_t element_size;
    char *partial, *operand, *result; /* for the program's operator: as large as the vector */
    char *theirs; /* in a large reduction: the operand, or a neighbour's post in its place */
    char *output; /* the program's, if the last result may go straight there; or NULL */
};

/* The result becomes the partial one. */
static inline void reducer_keep_result(struct reducer *reducer)
{
    char *result = reducer->result;
    reducer->result = reducer->partial;
    reducer->partial = result;
}

/* Calls the program's operator, unless the collective has failed. The three do not overlap. TIMEOUT
 * if the operator asks to be called again. */
gaspi_return_t reducer_call_operator(const struct reducer *reducer, struct validity *validity,
                                     void *result, void *first, void *second, size_t size);

#endif
