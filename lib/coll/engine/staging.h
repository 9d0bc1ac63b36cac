/* What a collective needs for large transfers between hosts: their state, windows, and a registered
 * region for the bytes that the network cannot reach in place. Stagings are pooled. */
#ifndef FARSIDE_STAGING_H
#define FARSIDE_STAGING_H

#include "lib/coll/collective.h"
#include "lib/memory/region.h"

enum {
    FLOWS = 8,               /* transfers at a time, in each direction */
    PIECES = 2,              /* of a flow at a time */
    STAGING_BYTES = 1 << 20, /* for each direction, shared by its flows */
};

/* The receiver's leave to write the next bytes of a transfer. */
struct grant {
    struct descriptor descriptor;
    uint64_t offset, size;
};

/* A transfer under way. */
struct flow {
    struct coll_step *step; /* NULL if the flow is free */
    size_t begun, done;     /* bytes that have been granted or posted, and that are through */
    size_t piece_size;      /* of what passes through the staging region */
    size_t staging_offset;  /* of its pieces */
    struct region *window;  /* NULL until one is needed */

    /* The receiver's: where the bytes are written. */
    const struct region *target;

    /* The sender's. */
    struct grant grant; /* what is left of it */
    size_t granted;     /* its whole size */
    unsigned writes_posted, writes_done;
    struct flow_write {
        struct completion completion;
        _Atomic bool is_open; /* until the completion's callback is through with it */
        gaspi_rank_t rank;
        size_t size;
        size_t confirms; /* the size of the grant that it completes, or 0 */
    } writes[PIECES];
};

struct staging {
    struct flow sends[FLOWS], receives[FLOWS];
    struct region *region; /* NULL until it is needed */
    bool is_taken;
    struct staging *next;
};

/* NULL without memory. */
struct staging *staging_take(void);
/* After a failure too: no peer reaches a window any more, and no later collective meets a late
 * write. */
void staging_put(struct staging *staging);
/* After the transports have closed. */
void stagings_close(void);

/* Counts the write from now until it is complete. Sequentially consistent. */
void staging_begin_write(struct flow_write *write, gaspi_rank_t rank);
/* False if no write of a collective to that rank is under way. */
bool stagings_may_write_to(gaspi_rank_t rank);

#endif
