/* A broadcast goes in passes. In each, the root posts to its host, every lane sends its slice to
 * the other hosts, and there the lanes post their slices. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_ring.h"

enum { LEAST_SLICE = 256 << 10 };
/* Up to so many hosts, or below that size, a tree is faster than a scatter and an allgather. */
enum { TREE_HOSTS = 4, SPLIT_BYTES = 128 << 10 };
/* Parts that are copied twice are small, so that the readers start early. */
enum { COPIED_PART = 64 << 10 };

struct broadcast_pass {
    char *bytes;
    size_t size;
    unsigned lanes;
    size_t slice; /* the length of each lane's */
};

/* A neighbour of several copies faster from the ring than the kernel does from the poster. */
static void share_part(struct collective *collective, const struct broadcast_pass *pass,
                       unsigned first, size_t start, size_t length)
{
    const struct team *team = collective->team;
    ring_begin_exchange(collective);
    for (unsigned distance = 0, own = own_lane(team, first); distance < team->local_count;
         distance++) {
        unsigned lane = local_after(team, own, distance);
        if (lane >= pass->lanes)
            continue;
        size_t size =
            part_size(part_size(pass->size, lane * pass->slice, pass->slice), start, length);
        char *bytes = size ? pass->bytes + lane * pass->slice + start : NULL;
        if (distance == 0)
            ring_post(collective, ALL_LOCALS, bytes, size, LEND_IF_MAPPED);
        else
            ring_copy(collective, local_after(team, first, lane), bytes, size);
    }
    if (pass->lanes > 1 || team->local_index != first)
        ring_end_exchange(collective);
}

static void cross_hosts(struct collective *collective, const struct broadcast_pass *pass,
                        unsigned lane)
{
    const struct team *team = collective->team;
    const unsigned *root = &collective->arguments.root;
    if (lane >= pass->lanes)
        return;
    size_t size = part_size(pass->size, lane * pass->slice, pass->slice);
    char *bytes = size ? pass->bytes + lane * pass->slice : NULL;
    struct schedule schedule;
    (team->host_count > TREE_HOSTS && size >= SPLIT_BYTES ? schedule_broadcast_split
                                                          : schedule_broadcast)(
        &schedule, team->host, team->host_count, team_host_at(team, *root), (uint32_t)size);
    network_add_schedule(collective, &schedule, &(struct lane_vector){bytes, bytes, 1, lane, root});
}

gaspi_return_t broadcast_start(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    unsigned first = first_in_lanes(team, arguments->root);
    if (LIKELY(arguments->size <= COPIED_PART)) {
        struct broadcast_pass whole = {arguments->output, arguments->size, 1, arguments->size};
        if (team->host_count > 1)
            cross_hosts(collective, &whole, own_lane(team, first));
        if (team->local_count > 1)
            share_part(collective, &whole, first, 0, whole.size);
        return GASPI_SUCCESS;
    }
    unsigned lanes = team->host_count > 1 ? count_lanes(team, arguments->size, LEAST_SLICE) : 1;
    size_t slice = smaller(round_up(count_parts(arguments->size, lanes), CACHE_LINE), LANE_PART);
    size_t length = lanes * slice;
    bool has_root = team_is_local(team, arguments->root);
    size_t part = team->host_count > 1 ? NODE_PART : COPIED_PART;
    size_t shares = team->local_count > 1 ? count_parts(has_root ? length : slice, part) : 0;
    size_t start = collective->turn / (shares + 1) * length;
    size_t turn = collective->turn % (shares + 1);
    struct broadcast_pass pass = {arguments->output + start,
                                  part_size(arguments->size, start, length), lanes, slice};
    /* The other lanes of the root's host need the bytes first. */
    size_t crossing = has_root && lanes > 1 ? shares : 0;
    if (turn == crossing) {
        if (team->host_count > 1)
            cross_hosts(collective, &pass, own_lane(team, first));
    } else {
        if (has_root)
            pass = (struct broadcast_pass){pass.bytes, pass.size, 1, length};
        size_t offset = (turn - (turn > crossing)) * part;
        if (offset < pass.size)
            share_part(collective, &pass, first, offset, part);
    }
    return phase_of(collective, count_parts(arguments->size, length) * (shares + 1));
}
