/* The one way in which a transport, or a pending operation, says that work is done: a counter with
 * an optional callback. Several requests may share one. All zeros is a completion that is done. */
#ifndef FARSIDE_COMPLETION_H
#define FARSIDE_COMPLETION_H

#include <GASPI_types.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum completion_level {
    COMPLETE_LOCAL,   /* a write's source may be reused; a read's data is there */
    COMPLETE_VISIBLE, /* a write's data is in the target's memory */
    /* Only for a marker. As the first, but a write may be incomplete if later sends follow it. */
    COMPLETE_ORDERED,
};

struct completion {
    _Atomic unsigned pending;
    _Atomic gaspi_return_t status; /* of a request that has failed, else SUCCESS */
    enum completion_level level;
    void (*done)(struct completion *completion); /* optional; may free the completion */
};

/* For a request that cannot be completed at once. */
static inline void completion_hold(struct completion *completion)
{
    completion->pending++;
}

/* Once for each hold. The completion may be gone afterwards. */
static inline void completion_release(struct completion *completion, gaspi_return_t status)
{
    void (*done)(struct completion *) = completion->done;
    if (status != GASPI_SUCCESS)
        completion->status = status;
    if (--completion->pending == 0 && done)
        done(completion);
}

/* For a flush, which extends the one that is pending. `held` is NULL while there is none. */
static inline void completion_hold_once(struct completion **held, struct completion *completion)
{
    if (!*held)
        completion_hold(completion);
    *held = completion;
}

static inline void completion_release_if_held(struct completion **held)
{
    if (*held)
        completion_release(*held, GASPI_SUCCESS);
    *held = NULL;
}

static inline bool completion_is_done(const struct completion *completion)
{
    return completion->pending == 0;
}

#endif
