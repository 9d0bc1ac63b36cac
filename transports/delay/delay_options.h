/* What the user of the delay transport chooses. */
#ifndef FARSIDE_DELAY_OPTIONS_H
#define FARSIDE_DELAY_OPTIONS_H

#include "lib/seam/transport.h"

/* A delay that lasts until a flush, or a later request's completion, needs the request. */
#define DELAY_UNTIL_NEEDED NEVER

struct request_note; /* the observer's */

/* Follows the requests of the program's queues, and chooses their delays. Nothing else is then
 * delayed. All is called under a lane's lock. */
struct delay_observer {
    /* In the posting thread. NULL without memory. */
    struct request_note *(*post)(const struct request *request, gaspi_queue_id_t queue,
                                 uint64_t *delay);
    /* Just before and after the inner transport gets the request. */
    void (*before_forward)(struct request_note *note);
    void (*after_forward)(struct request_note *note);
    /* The program is about to learn that it is complete. It may not have been forwarded yet. */
    void (*complete)(struct request_note *note);
    /* A region is being deleted, and the program has not asked for the request's completion. */
    void (*outlive)(const struct request_note *note, const struct region *region);
    void (*destroy)(struct request_note *note);
    /* Just before the inner transport gets a message. */
    void (*before_send)(gaspi_rank_t rank);
};

struct delay_options {
    const struct transport *real;
    uint64_t seed;
    unsigned withheld;                     /* capabilities */
    size_t least_transfer;                 /* 0 for the real one's */
    const struct delay_observer *observer; /* optional */
};

#endif
