/* The node-shared area: the memory that a team's members on one host share.
 *
 * It holds a tree of slots for each channel. In an *intra-node step* every member fills its leaf,
 * and the last child of a tree node to arrive combines the children into that node. Everybody reads
 * the few slots of the top level. So nobody waits for anybody on the way up, which matters when
 * ranks outnumber cores, and the order of combining is fixed.
 *
 * Larger data passes through rings, one for each member and channel; see node_ring.h. */
#ifndef FARSIDE_NODE_AREA_H
#define FARSIDE_NODE_AREA_H

#include "lib/coll/node/combine_tree.h"
#include "lib/coll/team.h"

enum {
    SLOT_BYTES = 8 << 10,
    RING_BYTES = 2 << 20,
};

/* A small value shares its cache line with the step number that announces it. */
struct node_slot {
    _Alignas(CACHE_LINE) _Atomic uint64_t step_number;
    struct validity validity;
    _Alignas(16) char bytes[];
};

struct arrival_counter {
    _Alignas(CACHE_LINE) _Atomic unsigned arrivals;
};

struct node_area_channel {
    /* For intra-node steps, and then by member: for those who wait for its posts or its reads. */
    struct spaced_event *wakeups;
    struct arrival_counter *counters; /* by tree node */
    char *slots;                      /* by tree node, then by the parity of the step */
    size_t slot_size;
    char *rings;      /* by member: a head, and the cells */
    char *ring_bytes; /* by member */
};

/* This process's mapping of the area. */
struct node_area {
    char *mapping;
    size_t size;
    _Atomic int fd; /* the leader's, until all have mapped it */
    struct combine_tree tree;
    struct node_area_channel channels[ENGINE_CHANNELS + 1]; /* the last is for setting it up */
    int *packages;                                          /* by local index */
    size_t ring_cells; /* a power of two; each takes a CACHE_LINE, and the head takes two */
};

/* The leader creates the area, and the others attach `team->area_handle`. NULL sets errno. */
struct node_area *node_area_map(struct team *team);
/* Call it once a step has been completed, which shows that all members have mapped the area. */
void node_area_close_file(struct node_area *area);
void node_area_close(struct team *team);

/* Two slots for each tree node are enough: nobody gets to the step after next while another member
 * still reads this step's slots. */
static inline struct node_slot *node_area_slot(const struct node_area_channel *channel,
                                               unsigned node, uint64_t step_count)
{
    return (struct node_slot *)(channel->slots +
                                (2 * (size_t)node + step_count % 2) * channel->slot_size);
}

/* The tree node through which the leader hands out what it got from the other hosts. */
static inline unsigned node_area_root(const struct node_area *area)
{
    return area->tree.root.id;
}

#endif
