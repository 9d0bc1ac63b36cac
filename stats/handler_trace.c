#include "stats/handler_trace.h"

#include <stdlib.h>

#include "common/list.h"
#include "stats/counters.h"
#include "stats/trace.h"

struct traced_handler {
    struct list_node node;
    unsigned inbox;
    gaspix_handler_t handler;
    void *state;
};

/* A stack. They are used again and never freed, as another thread may be about to serve one. */
static struct list_node *_Atomic known;

static void run_traced(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    const struct traced_handler *traced = state;
    const uint64_t values[] = {traced->inbox, sender, size};
    struct trace_span span = {.name = "handler", .keys = "inbox, sender, size", .values = values};
    bool is_traced = !statistics_are_paused;
    if (is_traced)
        span_begin(&span, GASPI_TEST);
    traced->handler(sender, data, size, traced->state);
    if (is_traced)
        span_end(&span, GASPI_SUCCESS);
}

static struct traced_handler *find_or_add(struct traced_handler wanted)
{
    LIST_FOR_EACH (traced, &(struct list){.first = known}, struct traced_handler, node)
        if (traced->inbox == wanted.inbox && traced->handler == wanted.handler &&
            traced->state == wanted.state)
            return traced;
    struct traced_handler *added = malloc(sizeof *added);
    if (added) {
        *added = wanted;
        stack_push(&known, &added->node);
    }
    return added;
}

void handler_trace_wrap(unsigned inbox, gaspix_handler_t *handler, void **state)
{
    struct traced_handler *traced =
        find_or_add((struct traced_handler){.inbox = inbox, .handler = *handler, .state = *state});
    if (traced) {
        *handler = run_traced;
        *state = traced;
    }
}
