#include "checkpoint/partners.h"

#include <stdlib.h>

struct placed_member {
    gaspi_rank_t host, member;
};

static int by_host(const void *first, const void *second)
{
    const struct placed_member *a = first, *b = second;
    return a->host != b->host ? a->host - b->host : a->member - b->member;
}

/* In a ring that is sorted by host, a step of the fullest host's size leaves every host. */
bool partners_choose(const gaspi_rank_t *hosts, unsigned count, gaspi_rank_t *partners)
{
    struct placed_member *ring = malloc(count * sizeof *ring);
    if (!ring)
        return false;
    for (unsigned member = 0; member < count; member++)
        ring[member] = (struct placed_member){hosts[member], (gaspi_rank_t)member};
    qsort(ring, count, sizeof *ring, by_host);
    unsigned fullest = 0, most = 0; /* where that host starts, and its members */
    for (unsigned start = 0, at = 0; at < count; at++) {
        if (ring[at].host != ring[start].host)
            start = at;
        if (at - start + 1 > most) {
            fullest = start;
            most = at - start + 1;
        }
    }
    unsigned others = count - most;
    for (unsigned place = 0; place < count; place++) { /* counted from the fullest host */
        unsigned target = place + most;
        if (!others)
            target = place + 1;
        else if (most > others)
            target = place < most ? most + place % others : place - most;
        partners[ring[(fullest + place) % count].member] = ring[(fullest + target) % count].member;
    }
    free(ring);
    return true;
}
