#include "tests/suite/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 128, GAP_MAX = 40, CACHE_LINE = 64, REUSED = 0xC3 };

/* The choices that a seed makes. The send buffer's precede the receive buffer's. */
enum choice {
    PATTERN,
    ROOT,
    MAGNITUDE,
    SHAPE,
    SIZE,
    REDUCTION,
    VARIED,
    BLOCK_SIZES,
    DATA,
    OVERLAP,
    SHIFT,
    NONSENSE,
    TIMEOUTS,
    LAYOUT,
    ARRAYS = LAYOUT + 2,
    MEMORY = ARRAYS + 2,
    ALIGNMENT = MEMORY + 2,
};

static uint64_t own_choice(const struct trial *trial, enum choice choice)
{
    return mix(mix(trial->recipe.seed, choice), me);
}

bool is_reduction(gaspix_pattern_t pattern)
{
    return pattern >= GASPIX_COLL_REDUCE && pattern <= GASPIX_COLL_EXCLUSIVE_SCAN;
}

bool has_root(gaspix_pattern_t pattern)
{
    return pattern == GASPIX_COLL_BROADCAST || pattern == GASPIX_COLL_REDUCE ||
           pattern == GASPIX_COLL_GATHER || pattern == GASPIX_COLL_SCATTER;
}

static bool sends_blocks(gaspix_pattern_t pattern)
{
    return pattern == GASPIX_COLL_SCATTER || pattern == GASPIX_COLL_REDUCE_SCATTER ||
           pattern == GASPIX_COLL_ALLTOALL;
}

static bool receives_blocks(gaspix_pattern_t pattern)
{
    return pattern == GASPIX_COLL_GATHER || pattern == GASPIX_COLL_ALLGATHER ||
           pattern == GASPIX_COLL_ALLTOALL;
}

/* Every magnitude is as likely. Half are at a power of two, or a few elements from it. */
static size_t random_size(size_t most, size_t element, uint64_t seed)
{
    unsigned magnitudes = 64 - (unsigned)__builtin_clzl(most / element);
    size_t power = (size_t)1 << mix(seed, MAGNITUDE) % magnitudes;
    size_t count =
        mix(seed, SHAPE) % 2 ? power + mix(seed, SIZE) % power : power + 1 - mix(seed, SIZE) % 3;
    return count * element < most ? count * element : most;
}

struct recipe random_recipe(gaspi_group_t group, size_t size_max, uint64_t seed)
{
    gaspi_rank_t members[MEMBERS_MAX];
    gaspi_number_t count;
    OK(gaspi_group_size(group, &count));
    OK(gaspi_group_ranks(group, members));
    struct recipe recipe = {.pattern = 1 + mix(seed, PATTERN) % PATTERNS,
                            .group = group,
                            .root = members[mix(seed, ROOT) % count],
                            .reduction = random_reduction(mix(seed, REDUCTION)),
                            .is_varied = mix(seed, VARIED) % 2,
                            .seed = seed,
                            .is_irregular = true};
    if (sends_blocks(recipe.pattern) || receives_blocks(recipe.pattern))
        size_max /= count;
    recipe.size = random_size(
        size_max, is_reduction(recipe.pattern) ? element_size(recipe.reduction) : 1, seed);
    return recipe;
}

/* The model: whose data reaches whom, how much of it, and which. */

static bool reaches(const struct trial *trial, unsigned from, unsigned to)
{
    switch (trial->recipe.pattern) {
    case GASPIX_COLL_BARRIER:
        return false;
    case GASPIX_COLL_BROADCAST:
    case GASPIX_COLL_SCATTER:
        return from == trial->root;
    case GASPIX_COLL_REDUCE:
    case GASPIX_COLL_GATHER:
        return to == trial->root;
    case GASPIX_COLL_SCAN:
        return from <= to;
    case GASPIX_COLL_EXCLUSIVE_SCAN:
        return from < to;
    default:
        return true;
    }
}

static size_t size_between(const struct trial *trial, unsigned from, unsigned to)
{
    const struct recipe *recipe = &trial->recipe;
    bool by_sender = receives_blocks(recipe->pattern), by_receiver = sends_blocks(recipe->pattern);
    size_t element = is_reduction(recipe->pattern) ? element_size(recipe->reduction) : 1;
    size_t count = recipe->size / element;
    if (!recipe->is_varied || !(by_sender || by_receiver))
        return count * element;
    uint64_t bits =
        mix(mix(recipe->seed, BLOCK_SIZES), by_sender * from * MEMBERS_MAX + by_receiver * to);
    const size_t counts[] = {0, count, bits / 4 % (count + 1), count >> bits / 4 % 16};
    return counts[bits % COUNT(counts)] * element;
}

static uint64_t seed_between(const struct trial *trial, unsigned from, unsigned to)
{
    return mix(mix(trial->recipe.seed, DATA),
               from * MEMBERS_MAX + sends_blocks(trial->recipe.pattern) * to);
}

static void store_input(const struct trial *trial, uint8_t *input)
{
    for (unsigned to = 0; to < trial->sent.count; to++) {
        uint8_t *block = input + trial->sent.offsets[to];
        uint64_t seed = seed_between(trial, trial->own, to);
        if (is_reduction(trial->recipe.pattern))
            store_combined(block, trial->sent.sizes[to], trial->recipe.reduction, &seed, 1);
        else
            fill(block, trial->sent.sizes[to], seed);
    }
}

static void store_output(const struct trial *trial, uint8_t *output)
{
    const struct blocks *blocks = &trial->received;
    uint64_t seeds[MEMBERS_MAX];
    unsigned sources = 0;
    for (unsigned from = 0; from < trial->count; from++)
        if (reaches(trial, from, trial->own))
            seeds[sources++] = seed_between(trial, from, trial->own);
    if (sources > 0 && is_reduction(trial->recipe.pattern)) {
        store_combined(output, blocks->sizes[0], trial->recipe.reduction, seeds, sources);
        clear_padding(output, blocks->sizes[0], trial->recipe.reduction);
        return;
    }
    for (unsigned i = 0; i < sources; i++)
        fill(output + blocks->offsets[i], blocks->sizes[i], seeds[i]);
}

unsigned trial_sources(const struct trial *trial)
{
    unsigned sources = 0;
    for (unsigned from = 0; from < trial->count; from++)
        if (trial->recipe.pattern == GASPIX_COLL_BARRIER ||
            (reaches(trial, from, trial->own) && size_between(trial, from, trial->own) > 0))
            sources |= 1U << trial->members[from];
    return sources & ~(1U << me);
}

/* The buffers. */

static struct blocks lay_out(const struct trial *trial, bool is_output)
{
    gaspix_pattern_t pattern = trial->recipe.pattern;
    struct blocks blocks = {0};
    for (unsigned i = 0; i < trial->count; i++) {
        unsigned from = is_output ? i : trial->own, to = is_output ? trial->own : i;
        if (reaches(trial, from, to))
            blocks.sizes[blocks.count++] = size_between(trial, from, to);
    }
    /* The last member's input goes nowhere, but nothing says that it may be missing. */
    if (pattern == GASPIX_COLL_EXCLUSIVE_SCAN && !is_output)
        blocks.sizes[blocks.count++] = size_between(trial, trial->own, trial->own);
    blocks.is_by_member = blocks.count && (is_output ? receives_blocks : sends_blocks)(pattern);
    if (!blocks.is_by_member)
        blocks.count = blocks.count > 0;

    uint64_t bits = own_choice(trial, LAYOUT + is_output);
    blocks.has_gaps = trial->recipe.is_irregular && blocks.is_by_member && bits % 2;
    for (unsigned i = 0; i < blocks.count; i++) {
        size_t block = blocks.has_gaps ? (bits / 2 - i) % blocks.count : i;
        blocks.offsets[block] = blocks.extent + (blocks.has_gaps ? mix(bits, i) % GAP_MAX : 0);
        blocks.extent = blocks.offsets[block] + blocks.sizes[block];
    }
    return blocks;
}

/* Returns where in the region its buffers begin. */
static size_t make_region(struct trial *trial, unsigned which, size_t extent)
{
    struct region *region = &trial->regions[which];
    size_t room = trial->recipe.room_in_segments, start = GUARD;
    uint64_t memory = own_choice(trial, MEMORY + which) % 4;
    if (trial->recipe.is_irregular && own_choice(trial, ALIGNMENT + which) % 2)
        start += own_choice(trial, ALIGNMENT + which) / 2 % CACHE_LINE;
    /* Half the time all members choose alike, which may allow another algorithm. */
    if (mix(trial->recipe.seed, MEMORY) % 2)
        memory = mix(trial->recipe.seed, MEMORY) / 2 % 3;
    region->size = start + extent + GUARD;
    region->is_on_heap = room == 0 || memory > 1;
    region->bytes = region->is_on_heap ? allocate(region->size)
                                       : base_of((gaspi_segment_id_t)memory) + which * room;
    region->expected = allocate(region->size);
    fill(region->bytes, region->size, own_choice(trial, DATA) + which);
    return start;
}

/* How far the receive buffer begins behind the send buffer. False if they are apart. */
static bool choose_overlap(const struct trial *trial, ptrdiff_t *shift)
{
    const struct blocks *in = &trial->sent, *out = &trial->received;
    *shift = 0;
    if (trial->recipe.pattern == GASPIX_COLL_BROADCAST)
        return true;
    if (!trial->recipe.is_irregular)
        return false;
    switch (own_choice(trial, OVERLAP) % 6) {
    case 0:
        return true;
    case 1: /* the own block stays where it is */
        *shift = (ptrdiff_t)(in->offsets[in->is_by_member ? trial->own : 0] -
                             out->offsets[out->is_by_member ? trial->own : 0]);
        return true;
    case 2:
        *shift =
            (ptrdiff_t)(own_choice(trial, SHIFT) % (in->extent + out->extent + 1) - out->extent);
        return true;
    default:
        return false;
    }
}

static void make_buffers(struct trial *trial)
{
    size_t input_at, output_at;
    ptrdiff_t shift;
    struct region *first = &trial->regions[0], *last = first;
    if (choose_overlap(trial, &shift)) {
        input_at = shift < 0 ? (size_t)-shift : 0;
        output_at = shift > 0 ? (size_t)shift : 0;
        size_t input_end = input_at + trial->sent.extent;
        size_t output_end = output_at + trial->received.extent;
        size_t start = make_region(trial, 0, input_end > output_end ? input_end : output_end);
        input_at += start;
        output_at += start;
    } else {
        input_at = make_region(trial, 0, trial->sent.extent);
        output_at = make_region(trial, 1, trial->received.extent);
        last++;
    }
    store_input(trial, first->bytes + input_at);
    for (struct region *region = first; region <= last; region++)
        memcpy(region->expected, region->bytes, region->size);
    trial->description.send = first->bytes + input_at;
    trial->description.receive = trial->output = last->bytes + output_at;
    trial->expected_output = last->expected + output_at;
    store_output(trial, trial->expected_output);
}

/* The description. */

static void describe_blocks(const struct trial *trial, bool is_output, const gaspi_size_t **sizes,
                            const gaspi_offset_t **offsets)
{
    static const gaspi_size_t nonsense[MEMBERS_MAX] = {UINT64_MAX, 1, UINT64_MAX};
    const struct blocks *blocks = is_output ? &trial->received : &trial->sent;
    uint64_t needless = trial->recipe.is_irregular ? own_choice(trial, ARRAYS + is_output) : 1;
    if (needless % 4 == 0 || (blocks->is_by_member && trial->recipe.is_varied))
        *sizes = blocks->is_by_member ? blocks->sizes : nonsense;
    if (needless % 3 == 0 || blocks->has_gaps)
        *offsets = blocks->is_by_member ? blocks->offsets : nonsense;
}

static void spoil_unused_fields(struct trial *trial)
{
    gaspix_collective_t *c = &trial->description;
    const struct blocks *in = &trial->sent, *out = &trial->received;
    uint64_t bits = own_choice(trial, NONSENSE);
    if (!has_root(c->pattern))
        c->root = (gaspi_rank_t)bits;
    if (!is_reduction(c->pattern)) {
        c->operation = bits % 64;
        c->type = bits / 64 % 8;
    }
    bool has_arrays = (in->is_by_member || out->is_by_member) &&
                      (!in->is_by_member || c->send_sizes) &&
                      (!out->is_by_member || c->receive_sizes);
    if (has_arrays || c->pattern == GASPIX_COLL_BARRIER)
        c->size = bits;
    if (bits >> 63 && (in->extent == 0 || c->pattern == GASPIX_COLL_BROADCAST))
        c->send = NULL;
    if (bits >> 63 && out->extent == 0)
        c->receive = NULL;
}

struct trial *trial_prepare(struct recipe recipe)
{
    struct trial *trial = allocate(sizeof *trial);
    if (!recipe.reduction.operation)
        recipe.reduction = (struct reduction){GASPIX_OP_SUM, GASPI_TYPE_DOUBLE};
    trial->recipe = recipe;
    OK(gaspi_group_size(recipe.group, &trial->count));
    EXPECT(trial->count <= MEMBERS_MAX);
    OK(gaspi_group_ranks(recipe.group, trial->members));
    for (unsigned i = 0; i < trial->count; i++) {
        trial->own += trial->members[i] < me;
        trial->root += trial->members[i] < recipe.root;
    }
    trial->sent = lay_out(trial, false);
    trial->received = lay_out(trial, true);

    gaspix_collective_t *c = &trial->description;
    *c = (gaspix_collective_t){.pattern = recipe.pattern,
                               .group = recipe.group,
                               .root = recipe.root,
                               .size = size_between(trial, trial->own, trial->own),
                               .operation = recipe.reduction.operation,
                               .type = recipe.reduction.type};
    make_buffers(trial);
    describe_blocks(trial, false, &c->send_sizes, &c->send_offsets);
    describe_blocks(trial, true, &c->receive_sizes, &c->receive_offsets);
    if (recipe.is_irregular)
        spoil_unused_fields(trial);
    return trial;
}

/* Running and checking. */

/* The library may keep the buffers and arrays, but not the description. */
static gaspi_return_t call(const struct trial *trial, gaspi_timeout_t timeout)
{
    gaspix_collective_t *copy = allocate(sizeof *copy);
    *copy = trial->description;
    gaspi_return_t result = gaspix_collective(copy, timeout);
    explicit_bzero(copy, sizeof *copy);
    free(copy);
    return result;
}

gaspi_return_t trial_finish(const struct trial *trial, gaspi_timeout_t timeout)
{
    gaspi_return_t result;
    for (reach(HERE); (result = call(trial, timeout)) == GASPI_TIMEOUT; relax())
        EXPECT(timeout != BLOCK);
    return result;
}

gaspi_return_t trial_run(const struct trial *trial)
{
    const gaspi_timeout_t timeouts[] = {BLOCK, BLOCK, GASPI_TEST, 1};
    uint64_t bits = own_choice(trial, TIMEOUTS);
    if (mix(trial->recipe.seed, TIMEOUTS) % 4 == 0)
        return trial_finish(trial, BLOCK);
    if (bits % 16 == 0)
        nap(1);
    reach(HERE);
    gaspi_return_t result = call(trial, timeouts[bits / 16 % 4]);
    return result == GASPI_TIMEOUT ? trial_finish(trial, timeouts[bits / 64 % 4]) : result;
}

_Noreturn static void fail_with(const struct trial *trial, const char *what, ptrdiff_t number)
{
    const struct recipe *recipe = &trial->recipe;
    fail(HERE,
         "%s %td: pattern %d at member %u of %u, root %u, size %zu%s, operation %d, type %d, "
         "send %p%s, receive %p%s, trial %" PRIx64,
         what, number, recipe->pattern, trial->own, trial->count, trial->root, recipe->size,
         recipe->is_varied ? " at most" : "", recipe->reduction.operation, recipe->reduction.type,
         trial->description.send, trial->sent.has_gaps ? " with gaps" : "",
         trial->description.receive, trial->received.has_gaps ? " with gaps" : "", recipe->seed);
}

static void compare(const struct trial *trial)
{
    for (const struct region *region = trial->regions; region < trial->regions + 2; region++) {
        if (region->size == 0 || memcmp(region->bytes, region->expected, region->size) == 0)
            continue;
        size_t at = 0;
        while (at < region->size && region->bytes[at] == region->expected[at])
            at++;
        if (region == trial->regions && trial->regions[1].size > 0)
            fail_with(trial, "the input's memory has changed at byte", (ptrdiff_t)at);
        fail_with(trial, "the output is wrong at byte", region->bytes + at - trial->output);
    }
}

void trial_check(struct trial *trial, gaspi_return_t result)
{
    const struct blocks *blocks = &trial->received;
    if (result != GASPI_SUCCESS && result != GASPI_ERROR)
        fail_with(trial, "the call has returned", result);
    for (unsigned i = 0; i < blocks->count; i++) {
        size_t at = blocks->offsets[i];
        if (result == GASPI_ERROR)
            memcpy(trial->expected_output + at, trial->output + at, blocks->sizes[i]);
        else if (is_reduction(trial->recipe.pattern))
            clear_padding(trial->output, blocks->sizes[i], trial->recipe.reduction);
    }
    compare(trial);
}

void trial_reuse(struct trial *trial)
{
    for (struct region *region = trial->regions; region < trial->regions + 2; region++) {
        if (region->size > 0) {
            memset(region->bytes, REUSED, region->size);
            memset(region->expected, REUSED, region->size);
        }
    }
}

void trial_discard(struct trial *trial)
{
    compare(trial);
    for (struct region *region = trial->regions; region < trial->regions + 2; region++) {
        if (region->is_on_heap)
            free(region->bytes);
        free(region->expected);
    }
    free(trial);
}

void trial_play(struct recipe recipe)
{
    struct trial *trial = trial_prepare(recipe);
    gaspi_return_t result = trial_run(trial);
    if (result != GASPI_SUCCESS)
        fail_with(trial, "the call has returned", result);
    trial_check(trial, result);
    trial_reuse(trial);
    trial_discard(trial);
}
