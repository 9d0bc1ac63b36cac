#include "lib/coll/node/node_area.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"

enum { SKEW = 2048 };

/* Reserves the next bytes of the area. Before it is mapped, this only adds up its size. */
static void *reserve(struct node_area *area, size_t size)
{
    size_t offset = area->size;
    area->size += round_up(size, CACHE_LINE);
    return area->mapping ? area->mapping + offset : NULL;
}

static void lay_out(struct node_area *area, const struct team *team)
{
    size_t locals = team->local_count;
    size_t nodes = 2 * locals;
    /* Room for a post to each member, and for a root that runs ahead as far as it may. */
    for (area->ring_cells = BARRIER_INTERVAL; area->ring_cells < nodes;)
        area->ring_cells *= 2;
    area->size = 0;
    for (unsigned index = 0; index <= ENGINE_CHANNELS; index++) {
        struct node_area_channel *channel = &area->channels[index];
        channel->slot_size =
            index == CHANNEL_REDUCE || index == CHANNEL_GENERAL
                ? round_up(offsetof(struct node_slot, bytes) + SLOT_BYTES, CACHE_LINE)
                : CACHE_LINE;
        channel->wakeups =
            reserve(area, (1 + (index < DATA_CHANNELS ? locals : 0)) * sizeof *channel->wakeups);
        channel->counters = reserve(area, nodes * sizeof *channel->counters);
        channel->slots = reserve(area, 2 * nodes * channel->slot_size);
    }
    area->packages = reserve(area, locals * sizeof *area->packages);
    for (unsigned index = 0; index < DATA_CHANNELS; index++)
        area->channels[index].rings = reserve(area, locals * (2 + area->ring_cells) * CACHE_LINE);
    /* Large buffers from malloc start just after a page does. On AMD's Zen 3, memcpy is ten times
     * slower if the target lies just after the source within its page. */
    area->size = round_up(area->size, (size_t)getpagesize()) + SKEW;
    for (unsigned index = 0; index < DATA_CHANNELS; index++)
        area->channels[index].ring_bytes = reserve(area, locals * RING_BYTES);
}

struct node_area *node_area_map(struct team *team)
{
    struct node_area *area = calloc(1, sizeof *area);
    if (!area || !combine_tree_build(&area->tree, team->local_count, team->local_index, NULL)) {
        free(area);
        return NULL;
    }
    lay_out(area, team);
    bool is_leader = team->local_index == 0;
    area->mapping = is_leader ? shared_create("farside-board", area->size, &team->area_handle)
                              : shared_attach(&team->area_handle, area->size);
    if (!area->mapping) {
        free(area);
        return NULL;
    }
    area->fd = is_leader ? team->area_handle.fd : -1;
    lay_out(area, team);
    unexpected_lock();
    for (unsigned index = 0; index < ENGINE_CHANNELS; index++) {
        team->unexpected->channels[index].wakeups = area->channels[index].wakeups;
        team->unexpected->channels[index].wakeup_count =
            1 + (index < DATA_CHANNELS ? team->local_count : 0);
    }
    unexpected_unlock();
    return area;
}

void node_area_close_file(struct node_area *area)
{
    int fd = atomic_exchange(&area->fd, -1);
    fd_close(&fd);
}

void node_area_close(struct team *team)
{
    struct node_area *area = team->mapped_area;
    if (!area)
        return;
    node_area_close_file(area);
    munmap(area->mapping, area->size);
    free(area);
}
