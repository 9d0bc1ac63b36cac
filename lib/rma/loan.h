/* Large passive messages, which the receiver reads from the sender's segment. The sender *lends*
 * that range for a short while, and sends a copy if no receive has taken the message by then. */
#ifndef FARSIDE_LOAN_H
#define FARSIDE_LOAN_H

#include "lib/memory/region.h"

/* The body of an offer that lends. */
struct loan {
    struct descriptor descriptor;
    uint64_t offset, size;
};

/* Whether reading that much from the region is faster for the rank than getting a copy. */
bool loan_pays(const struct region *region, size_t size, gaspi_rank_t rank);

/* The receiver's side. All zeros but `loan` at first. */
struct borrowing {
    struct loan loan;
    struct remote_segment *remote;
    /* Memory that is not mapped is first read into a buffer of the library. So a sender that is
     * stopped holds up no receive, and one that dies leaves the program's memory alone. */
    char *buffer;
    struct completion read;
};

/* Returns where the message is once `read` is done, or NULL if the sender must send a copy. */
const char *borrowing_begin(struct borrowing *borrowing, gaspi_rank_t sender);
/* Whether what has been read so far is the message. */
bool borrowing_is_sound(const struct borrowing *borrowing, gaspi_rank_t sender);
/* May be repeated. */
void borrowing_end(struct borrowing *borrowing);
/* Advances the reads. False if none is under way. */
bool borrowings_progress(void);

/* After all borrowings have ended, and before the transports close. */
void loans_close(void);

#endif
