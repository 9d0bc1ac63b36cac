/* What is reported to the program. An event is the first member of its watch or tagged operation,
 * and is allocated with that, so reporting it cannot fail. */
#ifndef FARSIDE_EVENT_H
#define FARSIDE_EVENT_H

#include <GASPIX_Events.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/list.h"

struct event {
    struct list_node node;
    gaspi_tag_t tag;
    gaspi_return_t status;
    _Atomic bool is_shared; /* with a plan, which reuses it; the second to let go of it frees it */
};

static inline void event_free(struct event *event)
{
    if (!event->is_shared || !atomic_exchange(&event->is_shared, false))
        free(event);
}

/* NULL if the list is empty. */
static inline struct event *event_take(struct list *events)
{
    return LIST_ITEM(list_take(events), struct event, node);
}

static inline void events_free(struct list *events)
{
    while (events->first)
        event_free(event_take(events));
}

#endif
