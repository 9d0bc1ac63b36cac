/* An all-to-all. Small blocks are padded to one size and packed: for a single post, or for the
 * leader, who has one message for each other host. Large ones go straight from member to member. */
#include "lib/coll/algorithms/algorithms.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/engine/staging.h"
#include "lib/coll/node/node_ring.h"

/* Blocks up to these sizes are packed. A leader packs so much at a time. */
enum { SMALL_ON_HOST = 256, SMALL_BETWEEN_HOSTS = 4 << 10, LEADER_BYTES = 1 << 20 };
enum { LEAST_QUOTA = 8, MOST_PASSES = 8 };
/* Partners at a time: the most, and the fewest on a host. */
enum { WIDE = 32, NARROW = 4 };

/* From here on, `arguments.size` is that of the largest block of any member. */

/* The members' packed parts, each `quota` bytes for each position. */
struct packing {
    size_t start, quota;
    char *own;
    char *rows, *outgoing, *incoming; /* the leader's: with a row for each local member */
};

static void pack(const struct collective *collective, const struct packing *packing)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    for (unsigned position = 0; position < team->size; position++) {
        struct part part =
            block_part(team, &arguments->sent, position, packing->start, packing->quota);
        char *place = packing->own + position * packing->quota;
        if (part.size)
            copy_bytes(place, arguments->input + part.offset, part.size);
        if (part.size < packing->quota)
            memset(place + part.size, 0, packing->quota - part.size);
    }
}

static void unpack(const struct collective *collective, const struct packing *packing)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    for (unsigned position = 0; position < team->size; position++) {
        struct part part =
            block_part(team, &arguments->received, position, packing->start, packing->quota);
        if (part.size)
            copy_bytes(arguments->output + part.offset, packing->own + position * packing->quota,
                       part.size);
    }
}

static void swap_on_host(struct collective *collective, const struct packing *packing)
{
    const struct team *team = collective->team;
    ring_begin_exchange(collective);
    ring_post(collective, ALL_LOCALS, packing->own, team->size * packing->quota, LEND_NEVER);
    for (unsigned distance = 1; distance < team->size; distance++) {
        unsigned member = local_after(team, team->position, distance);
        ring_read(collective, member, ACTION_RECEIVE, packing->own + member * packing->quota, NULL,
                  packing->quota, team->position * packing->quota);
    }
    ring_end_exchange(collective);
}

static void send_to_leader(struct collective *collective, const struct packing *packing)
{
    const struct team *team = collective->team;
    size_t row = team->size * packing->quota;
    ring_begin_exchange(collective);
    if (team->local_index) {
        ring_post(collective, 0, packing->own, row, LEND_NEVER);
        return;
    }
    for (unsigned member = 1; member < team->local_count; member++)
        ring_copy(collective, member, packing->rows + member * row, row);
    ring_end_exchange(collective);
}

/* What goes to a host is ordered by receiver, and then by sender. */
static void swap_between_leaders(struct collective *collective, const struct packing *packing,
                                 size_t batch)
{
    const struct team *team = collective->team;
    size_t quota = packing->quota;
    size_t column = team->local_count * quota;
    if (batch == 0) {
        for (size_t member = 0; member < team->local_count; member++)
            for (size_t position = 0; position < team->size; position++)
                copy_bytes(packing->outgoing + position * column + member * quota,
                           packing->rows + (member * team->size + position) * quota, quota);
        size_t own = team->position * column;
        memcpy(packing->incoming + own, packing->outgoing + own, team->local_count * column);
    }
    struct schedule schedule;
    schedule_alltoall(&schedule, team->host, team->host_count, WIDE, batch);
    for (const struct step *step = schedule.steps; step < schedule.steps + schedule.length;
         step++) {
        size_t offset = team->host_starts[step->peer] * column;
        network_add(collective, step->action, team->leaders[step->peer], packing->incoming + offset,
                    packing->outgoing + offset, team_count_on(team, step->peer) * column);
    }
}

/* Each member's row has an exchange of its own, as all together may exceed one. */
static void receive_from_leader(struct collective *collective, const struct packing *packing)
{
    const struct team *team = collective->team;
    size_t quota = packing->quota;
    size_t row = team->size * quota;
    for (size_t member = 0; member < team->local_count; member++) {
        ring_begin_exchange(collective);
        if (member && member == team->local_index) {
            ring_copy(collective, 0, packing->own, row);
            ring_end_exchange(collective);
        }
        if (team->local_index)
            continue;
        for (unsigned host = 0; host < team->host_count; host++) {
            size_t first = team->host_starts[host];
            size_t width = team_count_on(team, host) * quota;
            copy_bytes(packing->rows + member * row + first * quota,
                       packing->incoming + first * team->local_count * quota + member * width,
                       width);
        }
        if (member)
            ring_post(collective, (unsigned)member, packing->rows + member * row, row, LEND_NEVER);
    }
}

static size_t choose_quota(const struct team *team, size_t largest)
{
    size_t room = team->host_count == 1 ? EXCHANGE_BYTES
                                        : smaller(EXCHANGE_BYTES, LEADER_BYTES / team->most_locals);
    return largest * team->size <= room ? largest : larger(room / team->size, LEAST_QUOTA);
}

static gaspi_return_t swap_packed(struct collective *collective)
{
    const struct team *team = collective->team;
    size_t largest = collective->arguments.size;
    bool is_alone = team->host_count == 1;
    size_t quota = choose_quota(team, largest);
    size_t batches = count_parts(team->host_count, WIDE);
    size_t turns = is_alone ? 2 : batches + 3;
    size_t turn = collective->turn % turns;
    bool is_leader = !is_alone && !team->local_index;
    size_t rows = (size_t)(is_leader ? team->local_count : 1) * team->size * quota;
    if (scratch_reserve(collective, &collective->workspace, (is_leader ? 3 : 1) * rows))
        return GASPI_ERR_MEMALLOC;
    char *bytes = collective->workspace.bytes;
    struct packing packing = {collective->turn / turns * quota, quota, bytes, bytes, bytes, bytes};
    if (is_leader) {
        packing.outgoing += rows;
        packing.incoming += 2 * rows;
    }
    if (turn == 0) {
        pack(collective, &packing);
        (is_alone ? swap_on_host : send_to_leader)(collective, &packing);
    } else if (turn == turns - 1) {
        unpack(collective, &packing);
    } else if (turn == turns - 2) {
        receive_from_leader(collective, &packing);
    } else if (is_leader) {
        swap_between_leaders(collective, &packing, turn - 1);
    }
    return phase_of(collective, count_parts(largest, quota) * turns);
}

/* In place, a part leaves in the turn in which its place is filled, and by way of a copy. */
static bool is_in_place(const struct collective *collective)
{
    return collective->arguments.input == collective->arguments.output;
}

static gaspi_return_t swap_with_neighbours(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    if (team->local_count == 1)
        return GASPI_SUCCESS;
    size_t room = team->local_count > 2 ? EXCHANGE_MAX : EXCHANGE_BYTES;
    unsigned width = (unsigned)larger(smaller(room / arguments->size, WIDE), NARROW);
    size_t length = room / smaller(width, team->local_count - 1) / CACHE_LINE * CACHE_LINE;
    size_t parts = count_parts(arguments->size, length);
    struct schedule schedule;
    schedule_alltoall(&schedule, team->local_index, team->local_count, width,
                      collective->turn / parts);
    ring_begin_exchange(collective);
    for (const struct step *step = schedule.steps; step < schedule.steps + schedule.length;
         step++) {
        bool is_sent = step->action == ACTION_SEND;
        struct part part = block_part(team, is_sent ? &arguments->sent : &arguments->received,
                                      team_first_local(team) + step->peer,
                                      collective->turn % parts * length, length);
        if (part.size && is_sent)
            ring_post(collective, step->peer, arguments->input + part.offset, part.size,
                      is_in_place(collective) ? LEND_NEVER : LEND_IF_FASTER);
        else if (part.size)
            ring_copy(collective, step->peer, arguments->output + part.offset, part.size);
    }
    ring_end_exchange(collective);
    return phase_of(collective, count_parts(team->local_count, width) * parts);
}

static gaspi_return_t swap_with_other_hosts(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    if (team->host_count == 1)
        return GASPI_SUCCESS;
    unsigned width = arguments->size <= COLL_MESSAGE_MAX ? WIDE : FLOWS;
    size_t length = smaller(arguments->size, KEPT_BYTES / smaller(width, team->size));
    size_t parts = count_parts(arguments->size, length);
    if (is_in_place(collective) &&
        scratch_reserve(collective, &collective->workspace, smaller(width, team->size) * length))
        return GASPI_ERR_MEMALLOC;
    struct schedule schedule;
    schedule_alltoall(&schedule, team->position, team->size, width, collective->turn / parts);
    for (size_t i = 0; i < schedule.length; i++) {
        const struct step *step = &schedule.steps[i];
        bool is_sent = step->action == ACTION_SEND;
        struct part part = block_part(team, is_sent ? &arguments->sent : &arguments->received,
                                      step->peer, collective->turn % parts * length, length);
        if (!part.size || team_is_local(team, step->peer))
            continue;
        const char *bytes = is_sent ? arguments->input + part.offset : NULL;
        if (is_sent && is_in_place(collective))
            bytes = memcpy(collective->workspace.bytes + i * length, bytes, part.size);
        network_add(collective, step->action, team->members[step->peer],
                    is_sent ? NULL : arguments->output + part.offset, bytes, part.size);
    }
    return phase_of(collective, count_parts(team->size, width) * parts);
}

static void keep_own_block(struct collective *collective)
{
    const struct team *team = collective->team;
    const struct coll_arguments *arguments = &collective->arguments;
    struct part sent = block_part(team, &arguments->sent, team->position, 0, SIZE_MAX);
    if (sent.size)
        collective_add_spare_copy(
            collective, arguments->output + block_offset(&arguments->received, team->index),
            arguments->input + sent.offset, sent.size);
}

gaspi_return_t uniform_alltoall_start(struct collective *collective)
{
    static coll_phase *const small[] = {swap_packed, NULL};
    static coll_phase *const large[] = {swap_with_neighbours, swap_with_other_hosts, NULL};
    const struct team *team = collective->team;
    size_t largest = collective->arguments.size;
    if (!largest)
        return round_synchronise(collective);
    bool is_small = team->host_count == 1
                        ? largest <= SMALL_ON_HOST
                        : largest <= SMALL_BETWEEN_HOSTS && team->most_locals > 1 &&
                              largest <= MOST_PASSES * choose_quota(team, largest);
    if (!is_small)
        keep_own_block(collective);
    return phase_go_on(collective, is_small ? small : large);
}

struct size_summary {
    uint64_t largest;
    uint64_t balance; /* 0 if senders and receivers agree on the sizes */
};

static void combine_summaries(void *result, const void *first, const void *second, size_t count)
{
    (void)count;
    struct size_summary a, b;
    memcpy(&a, first, sizeof a);
    memcpy(&b, second, sizeof b);
    memcpy(result, &(struct size_summary){larger(a.largest, b.largest), a.balance + b.balance},
           sizeof a);
}

static uint64_t hash_of(unsigned sender, unsigned receiver, size_t size)
{
    return hash_step(hash_step(sender + 1, (uint64_t)receiver << 32), size);
}

/* The copies hold what each member sends here, and then what it should. */
static gaspi_return_t explain_sizes(struct collective *collective)
{
    const size_t *sizes = (const size_t *)collective->copies.bytes;
    unsigned count = collective->team->size;
    unsigned index = 0;
    while (index < count && sizes[index] == sizes[count + index])
        index++;
    if (index < count)
        signatures_explain((struct signature){sizes[index], collective->validity.kind},
                           (struct signature){sizes[count + index], collective->validity.kind});
    collective->validity.has_failed = true;
    return GASPI_SUCCESS;
}

/* The members swap their sizes, in place of their blocks, so that a line can name them. */
static gaspi_return_t swap_sizes(struct collective *collective)
{
    static coll_phase *const phases[] = {swap_packed, explain_sizes, NULL};
    struct coll_arguments *arguments = &collective->arguments;
    unsigned count = collective->team->size;
    if (scratch_reserve(collective, &collective->copies, sizeof(size_t) * 2 * count))
        return GASPI_ERR_MEMALLOC;
    size_t *sizes = (size_t *)collective->copies.bytes;
    for (unsigned index = 0; index < count; index++) {
        sizes[index] = block_size(&arguments->sent, index);
        sizes[count + index] = block_size(&arguments->received, index);
    }
    *arguments =
        (struct coll_arguments){(char *)sizes, (char *)sizes, sizeof *sizes,
                                .sent.size = sizeof *sizes, .received.size = sizeof *sizes};
    return phase_go_on(collective, phases);
}

gaspi_return_t alltoall_start(struct collective *collective)
{
    static const struct kernel kernel = {.combine = combine_summaries,
                                         .element_size = sizeof(struct size_summary)};
    const struct team *team = collective->team;
    struct coll_arguments *arguments = &collective->arguments;
    if (scratch_reserve(collective, &collective->workspace, sizeof(struct size_summary)))
        return GASPI_ERR_MEMALLOC;
    struct size_summary *summary = (struct size_summary *)collective->workspace.bytes;
    if (collective->turn && summary->balance)
        return swap_sizes(collective);
    if (collective->turn) {
        arguments->size = summary->largest;
        return arguments->size ? uniform_alltoall_start(collective) : GASPI_SUCCESS;
    }
    *summary = (struct size_summary){.largest = arguments->sent.largest};
    for (unsigned other = 0; other < team->size; other++)
        summary->balance += hash_of(team->index, other, block_size(&arguments->sent, other)) -
                            hash_of(other, team->index, block_size(&arguments->received, other));
    collective->reducer = (struct reducer){.kernel = &kernel, .element_size = sizeof *summary};
    round_add(collective, summary, summary, sizeof *summary);
    return COLL_AGAIN;
}
