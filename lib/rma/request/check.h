/* Checks a gaspix_request_t, and turns it into a command. */
#ifndef FARSIDE_REQUEST_CHECK_H
#define FARSIDE_REQUEST_CHECK_H

#include "lib/seam/request.h"

enum { REQUEST_DATA_MAX = 1024 };

/* Valid until the end of the RCU section, and while the program's lists and data are. */
struct checked_request {
    /* In the simplest form of its shape. Empty for a flush, and then without a remote segment. */
    struct command command;
    struct remote_segment *arrival_segment; /* NULL without `arrived` */
    unsigned inbox;             /* of a send, whose command has only a source and a count */
    uint64_t spared_inboxes;    /* a bit for each whose handler a flush does not wait for */
    struct region *done_region; /* NULL without `done` */
};

/* In an RCU section. */
gaspi_return_t request_check(const gaspix_request_t *request, struct checked_request *checked);

#endif
