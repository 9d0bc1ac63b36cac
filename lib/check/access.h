/* An *access* tells a target of the request that follows it. The target looks for races between
 * accesses, and for notifications that are overwritten. */
#ifndef FARSIDE_ACCESS_H
#define FARSIDE_ACCESS_H

#include "lib/check/check_report.h"
#include "lib/check/vector_clock.h"
#include "lib/seam/request.h"

enum access_kind { ACCESS_WRITE, ACCESS_READ, ACCESS_FETCH, ACCESS_ACCUMULATE };

struct byte_range {
    uint64_t start, end;
};

enum { ACCESS_RANGES_MAX = 2048, CHECKED_QUEUES = PLAN_QUEUE + 1 };

/* The body of CHECK_ACCESS. A request has one for each run of its blocks in one segment. */
struct access {
    struct site site;
    /* When it was posted: the time, the target's latest stamp that had reached the origin, and for
     * each queue the last request to the target that was complete. */
    uint64_t time, known, completed[CHECKED_QUEUES];
    uint64_t serial; /* counts the origin's requests */
    uint32_t generation, notified_generation;
    uint32_t notified_id;
    uint32_t range_count;
    uint8_t kind, queue, segment, notified_segment;
    uint8_t sets_notification, reads; /* a fetching accumulate does too */
    uint8_t has_hidden_order;         /* the origin can communicate past the checker */
    uint8_t unused;
    struct byte_range ranges[]; /* ascending by their starts */
};

/* For reports: "queue 3", or that it is a plan's. */
enum { QUEUE_TEXT_MAX = 16 };
const char *access_describe_queue(const struct access *access, char text[QUEUE_TEXT_MAX]);

void access_handle(const struct message *message);
void accesses_close(void);

#endif
