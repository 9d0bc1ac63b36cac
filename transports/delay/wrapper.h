/* The state of the delay transport. */
#ifndef FARSIDE_DELAY_WRAPPER_H
#define FARSIDE_DELAY_WRAPPER_H

#include <pthread.h>
#include <stdlib.h>

#include "common/list.h"
#include "lib/progress/progress_thread.h"
#include "transports/delay/delay_options.h"

/* Held requests keep it beyond `detach`. */
struct wrapped_remote {
    struct remote_segment outer;
    struct remote_segment *inner;
    _Atomic unsigned references;
};

/* The requests of one lane that are not complete yet, in the order of posting. */
struct delay_lane {
    struct lane outer;
    struct lane *inner;
    pthread_mutex_t lock;
    struct list held;
    uint64_t random, passes;
    struct completion *flush;   /* NULL unless one is pending */
    uint64_t flush_serial;      /* of the last request that it covers */
    struct futex_event unheard; /* the inner lane's `wakeup`, if waking is withheld */
    struct peer_order {
        uint64_t due[2];       /* of the last write or message, and of the last read */
        uint64_t needed;       /* the serial of the last request with a completion */
        unsigned waiting;      /* requests that have not been forwarded */
        uint64_t blocked_pass; /* in which an incomplete request was met */
    } peers[];
};

enum { CONTROL_LANE = LANE_COUNT, DELAY_LANES };

struct wrapper {
    struct transport *outer, inner;
    struct transport_host host;
    struct delay_options options;
    struct delay_lane *_Atomic lanes[DELAY_LANES];
    _Atomic uint64_t last_serial;
    _Atomic unsigned *buffered; /* by rank: writes that count as complete, and still wait */
    struct progress_task timer;

    pthread_mutex_t remote_flush_lock;
    struct completion *remote_flush; /* NULL unless one is pending */
    uint64_t remote_flush_serial;    /* 0 once the inner transport has been asked */
    struct completion inner_flush;
};

static inline void wrapped_remote_release(struct remote_segment *outer)
{
    struct wrapped_remote *remote = CONTAINER_OF(outer, struct wrapped_remote, outer);
    if (--remote->references == 0) {
        remote->inner->transport->detach(remote->inner);
        free(remote);
    }
}

#endif
