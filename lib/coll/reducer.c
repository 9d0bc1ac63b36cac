#include "lib/coll/reducer.h"

#include "common/cancel.h"

gaspi_return_t reducer_call_operator(const struct reducer *reducer, struct validity *validity,
                                     void *result, void *first, void *second, size_t size)
{
    if (validity->has_failed)
        return GASPI_SUCCESS;
    int cancel_state = cancel_disable();
    gaspi_return_t status = reducer->function(first, second, result, reducer->state,
                                              (gaspi_number_t)(size / reducer->element_size),
                                              reducer->element_size, reducer->timeout);
    cancel_restore(cancel_state);
    if (status == GASPI_TIMEOUT)
        return status;
    validity->has_failed = status != GASPI_SUCCESS;
    return GASPI_SUCCESS;
}
