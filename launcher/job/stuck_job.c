#include "launcher/job/stuck_job.h"

#include <limits.h>

#include "common/common.h"
#include "launcher/net/router.h"

static struct {
    int serial;
    uint64_t next_time;
    unsigned stuck_ranks;
    int shortest_wait; /* in milliseconds */
} query;

/* Queries in a row that found all ranks stuck. The age of the waits would not do alone, as other
 * threads may have worked meanwhile, or the whole job may have been suspended. */
static unsigned streak;

void stuck_job_receive(const struct packet *packet)
{
    if (packet->detail != query.serial)
        return;
    query.stuck_ranks += packet->rank;
    query.shortest_wait = packet->value < query.shortest_wait ? packet->value : query.shortest_wait;
}

bool stuck_job_check(unsigned running, uint64_t *deadline)
{
    bool are_all_stuck = query.stuck_ranks == running;
    if (are_all_stuck && streak >= STUCK_SECONDS && query.shortest_wait >= STUCK_SECONDS * 1000)
        return true;
    if (clock_now() >= query.next_time) {
        streak = are_all_stuck ? streak + 1 : 0;
        query.next_time = clock_now() + SECOND;
        query.stuck_ranks = 0;
        query.shortest_wait = INT_MAX;
        router_send((struct packet){
            .kind = PACKET_STUCK_QUERY, .to = EVERY_HOST, .detail = ++query.serial});
    }
    *deadline = smaller(*deadline, query.next_time);
    return false;
}
