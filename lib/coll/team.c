#include "lib/coll/team.h"

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

struct observers team_endings;

static unsigned host_of(gaspi_rank_t rank)
{
    return routes.shares_memory ? runtime.job.host_of[rank] : rank;
}

static int compare_places(const void *first, const void *second)
{
    gaspi_rank_t a = *(const gaspi_rank_t *)first;
    gaspi_rank_t b = *(const gaspi_rank_t *)second;
    return host_of(a) != host_of(b) ? (int)host_of(a) - (int)host_of(b) : a - b;
}

static void place_members(struct team *team)
{
    qsort(team->members, team->size, sizeof *team->members, compare_places);
    for (unsigned position = 0; position < team->size; position++) {
        gaspi_rank_t rank = team->members[position];
        if (position == 0 || host_of(rank) != host_of(team->members[position - 1])) {
            team->host_starts[team->host_count] = position;
            team->leaders[team->host_count++] = rank;
        }
        if (rank == runtime.job.rank) {
            team->position = position;
            team->host = team->host_count - 1;
        }
    }
    team->host_starts[team->host_count] = team->size;
    team->local_index = team->position - team->host_starts[team->host];
    team->fewest_locals = team->local_count = team_count_on(team, team->host);
    for (unsigned host = 0; host < team->host_count; host++) {
        team->fewest_locals = (unsigned)smaller(team->fewest_locals, team_count_on(team, host));
        team->most_locals = (unsigned)larger(team->most_locals, team_count_on(team, host));
    }
}

bool team_find(const struct team *team, gaspi_rank_t rank, unsigned *position)
{
    if (rank < team->size && team->members[rank] == rank) {
        *position = rank;
        return true;
    }
    const gaspi_rank_t *member =
        rank < runtime.job.rank_count
            ? bsearch(&rank, team->members, team->size, sizeof rank, compare_places)
            : NULL;
    if (member)
        *position = (unsigned)(member - team->members);
    return member != NULL;
}

unsigned team_host_at(const struct team *team, unsigned position)
{
    unsigned low = 0;
    for (unsigned high = team->host_count; high - low > 1;) {
        unsigned middle = (low + high) / 2;
        *(team->host_starts[middle] <= position ? &low : &high) = middle;
    }
    return low;
}

gaspi_rank_t team_find_marked(const struct team *team)
{
    unsigned position;
    for (unsigned count = peers.corrupt_count, i = 0; i < count; i++)
        if (team_find(team, peers.corrupt[i], &position))
            return peers.corrupt[i];
    return runtime.job.rank;
}

static void index_members(struct team *team, const gaspi_rank_t *ascending)
{
    team->is_in_order = true;
    for (unsigned index = 0, position = 0; index < team->size; index++) {
        team_find(team, ascending[index], &position);
        team->positions[index] = (gaspi_rank_t)position;
        team->indices[position] = (gaspi_rank_t)index;
        team->is_in_order &= position == index;
    }
    team->index = team->indices[team->position];
}

static void open_channel(struct collective *collective, struct team *team, enum channel channel)
{
    const struct team_name *name = &team->unexpected->name;
    collective->team = team;
    collective->channel = channel;
    collective->tag = channel;
    collective->global_id = secret_sign(&(struct secret){{channel}}, name, sizeof *name);
}

struct team *team_form(const gaspi_rank_t *members, unsigned size, uint64_t family)
{
    size_t hosts = routes.shares_memory ? smaller(size, runtime.job.host_count) : size;
    struct team *team = calloc(1, sizeof *team + (hosts + 1) * sizeof *team->host_starts +
                                      (3 * (size_t)size + hosts) * sizeof *members);
    if (!team)
        return NULL;
    team->host_starts = (unsigned *)(team + 1);
    team->leaders = (gaspi_rank_t *)(team->host_starts + hosts + 1);
    team->members = memcpy(team->leaders + hosts, members, size * sizeof *members);
    team->indices = team->members + size;
    team->positions = team->indices + size;
    team->size = size;
    team->holders = 1;
    place_members(team);
    index_members(team, members);
    uint64_t hash = secret_sign(&(struct secret){{family}}, members, size * sizeof *members);
    if (!(team->unexpected = unexpected_open(hash, team->members, size, team->position))) {
        free(team);
        return NULL;
    }
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        open_channel(&team->channels[channel], team, channel);
    open_channel(&team->area_setup, team, CHANNEL_OF_SETUP);
    return team;
}
