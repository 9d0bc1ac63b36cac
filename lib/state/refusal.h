/* Refusing a call for its arguments, with a line on stderr for the first of each function and code.
 * The function is the one in `this_call`. What programs provoke in normal use, such as a timeout or
 * a query about a missing segment, is returned without these. All of them are signal-safe. */
#ifndef FARSIDE_REFUSAL_H
#define FARSIDE_REFUSAL_H

#include "lib/state/runtime.h"

/* Gives the code. The rest is for printf, and should hold the bad value and its limit. */
#define REFUSAL(code, ...) (refusal_explain(code, __VA_ARGS__), (code))

COLD __attribute__((format(printf, 2, 3))) void refusal_explain(gaspi_return_t code,
                                                                const char *format, ...);

/* The same for a range that a segment of `total` bytes has refused with that code: it starts or
 * ends outside, or is not aligned. */
COLD void refusal_explain_range(gaspi_return_t code, unsigned segment, unsigned rank, size_t offset,
                                size_t size, size_t total);

/* The frequent ones. */

static inline gaspi_return_t refuse_null(const char *what)
{
    return REFUSAL(GASPI_ERR_NULLPTR, "the pointer to %s is NULL", what);
}

static inline gaspi_return_t refuse_rank(unsigned rank)
{
    return REFUSAL(GASPI_ERR_INV_RANK, "there is no rank %u in a job of %u", rank,
                   runtime.job.rank_count);
}

static inline gaspi_return_t refuse_queue(unsigned queue)
{
    return REFUSAL(GASPI_ERR_INV_QUEUE, "there is no queue %u", queue);
}

static inline gaspi_return_t refuse_event_queue(unsigned long handle)
{
    return REFUSAL(GASPI_ERR_INV_QUEUE, "there is no event queue %lu", handle);
}

static inline gaspi_return_t refuse_segment(unsigned segment)
{
    return REFUSAL(GASPI_ERR_INV_SEG, "this rank has no segment %u", segment);
}

static inline gaspi_return_t refuse_notification(size_t id, unsigned limit)
{
    return REFUSAL(GASPI_ERR_INV_NOTIF_ID,
                   "notification %zu is not below gaspi_notification_num, %u", id, limit);
}

static inline gaspi_return_t refuse_size(size_t size, const char *limit_name, size_t limit)
{
    return REFUSAL(GASPI_ERR_INV_COMMSIZE, "%zu bytes exceed %s, %zu", size, limit_name, limit);
}

static inline gaspi_return_t refuse_operation(unsigned operation, unsigned type)
{
    return REFUSAL(GASPI_ERROR, "it has no operation %u for type %u", operation, type);
}

static inline gaspi_return_t refuse_range(gaspi_return_t code, unsigned segment, unsigned rank,
                                          size_t offset, size_t size, size_t total)
{
    refusal_explain_range(code, segment, rank, offset, size, total);
    return code;
}

#endif
