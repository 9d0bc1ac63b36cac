/* Requests with strides, lists and `data`, against their serial model. Every rank posts the same
 * request, and compares all bytes in and between the blocks, at both ends. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/gpu_memory.h"
#include "tests/suite/requests.h"

enum { LOCAL, REMOTE, RESULT, AREAS, AREA = 640 << 10, MARGIN = 64, DATA_MAX = 1024 };
enum { ARRIVED, DONE, NOTIFIED };

struct layout {
    size_t stride[2];
    size_t list_room; /* if not 0, the blocks are listed and begin anywhere below this */
};

struct form {
    size_t size, repeat[2];
    struct layout source, destination;
    bool has_data;
};

struct trial {
    uint64_t seed;
    gaspix_request_t request;
    gaspix_place_t *places[AREAS];
    size_t sizes[AREAS]; /* of the part of each area that is compared */
    gaspi_offset_t *lists[AREAS];
    gaspi_rank_t origin; /* of the request that comes here */
    bool has_data;
};

static uint64_t trials;

/* The largest size of an element that suits the form, or 1. */
static size_t alignment_of(const struct form *form)
{
    size_t bits = form->size | form->source.stride[0] | form->source.stride[1] |
                  form->destination.stride[0] | form->destination.stride[1];
    return bits % 4 ? 1 : bits % 8 ? 4 : 8;
}

static void lay_out(struct trial *trial, unsigned area, const struct layout *layout,
                    size_t alignment)
{
    gaspix_place_t *place = trial->places[area];
    uint64_t seed = mix(trial->seed, area);
    /* Only the target's elements have to be aligned. */
    size_t step = area == REMOTE ? alignment : 1;
    place->offset = area * (size_t)AREA + seed % MARGIN / step * step;
    memcpy(place->stride, layout->stride, sizeof place->stride);
    if (layout->list_room) {
        size_t count = count_blocks(&trial->request);
        place->at = trial->lists[area] = allocate(count * sizeof *place->at);
        for (size_t block = 0; block < count; block++)
            trial->lists[area][block] = mix(seed, block) % layout->list_room / step * step;
    }
    trial->sizes[area] = place_end(&trial->request, place) + MARGIN - area * (size_t)AREA;
    EXPECT(trial->sizes[area] <= AREA);
}

static void fill_area(const struct trial *trial, uint8_t *segment, unsigned area, gaspi_rank_t rank)
{
    fill(segment + area * (size_t)AREA, trial->sizes[area], mix(trial->seed, rank * AREAS + area));
}

static void fill_data(const struct trial *trial, uint8_t data[DATA_MAX], gaspi_rank_t rank)
{
    fill(data, DATA_MAX, mix(~trial->seed, rank));
}

/* The lists and the data are the program's again on return, so they are spoiled at once. */
static void post_copy(const struct trial *trial, gaspix_request_t request)
{
    gaspix_place_t *places[AREAS] = {&request.local, &request.remote, &request.result};
    gaspi_offset_t *lists[AREAS] = {0};
    size_t list_size = count_blocks(&request) * sizeof **lists;
    uint8_t data[DATA_MAX];
    for (unsigned area = 0; area < AREAS; area++)
        if (places[area]->at)
            places[area]->at = lists[area] =
                memcpy(allocate(list_size), places[area]->at, list_size);
    if (trial->has_data) {
        fill_data(trial, data, me);
        request.data = data;
    }
    OK(gaspix_post(&request, 0, BLOCK));
    EQUAL(queue_size(0), 1);
    explicit_bzero(data, sizeof data);
    for (unsigned area = 0; area < AREAS; area++) {
        if (lists[area])
            explicit_bzero(lists[area], list_size);
        free(lists[area]);
    }
}

/* Returns once this rank's request is complete, and the origin's has taken effect here. */
static void exchange(const struct trial *trial)
{
    gaspix_request_t request = trial->request;
    gaspi_segment_id_t counted = mix(trial->seed, 10) % MEMORY_KINDS;
    bool counts_arrival = mix(trial->seed, 11) % 2;
    uint64_t report = mix(trial->seed, 12) % 3;
    request.arrived = (gaspix_count_t){counted, ARRIVED, counts_arrival ? 3 : 0};
    request.done = (gaspix_count_t){counted, DONE, report == 1 ? 5 : 0};
    request.tag = report == 2 ? trials : GASPI_TAG_NULL;
    post_copy(trial, request);
    if (request.done.value)
        TAKE_COUNT(counted, DONE, 5);
    else if (request.tag)
        OK(await_tag(0, request.tag));
    else
        OK(gaspi_wait(0, BLOCK));
    if (counts_arrival) {
        TAKE_COUNT(counted, ARRIVED, 3);
    } else {
        OK(gaspi_notify(counted, request.rank, NOTIFIED, 1, 0, BLOCK));
        TAKE(counted, NOTIFIED);
    }
}

/* Compares the areas that this rank has in the request from `origin` to `target`. */
static void compare(const struct trial *trial, gaspi_rank_t origin, gaspi_rank_t target)
{
    static uint8_t model[AREAS * AREA];
    uint8_t data[DATA_MAX];
    gaspix_request_t request = trial->request;
    for (unsigned area = 0; area < AREAS; area++)
        fill_area(trial, model, area, area == REMOTE ? target : origin);
    fill_data(trial, data, origin);
    request.data = trial->has_data ? data : NULL;
    replay_request(&request, model, model, model);
    for (unsigned area = 0; area < AREAS; area++) {
        size_t start = area * (size_t)AREA;
        if (me == (area == REMOTE ? target : origin) &&
            !are_same_bytes(base_of(trial->places[area]->segment) + start, model + start,
                            trial->sizes[area]))
            fail(HERE, "area %u is wrong after action %d on %lu x %lu x %lu bytes, in segment %u",
                 area, request.action, request.repeat[1], request.repeat[0], request.size,
                 request.remote.segment);
    }
}

static void try(const struct form *form, gaspix_action_t action, gaspi_segment_id_t segment,
                bool is_to_self)
{
    size_t alignment = action >= GASPIX_ACCUMULATE ? alignment_of(form) : 1;
    bool is_read = action == GASPIX_READ;
    if ((action >= GASPIX_ACCUMULATE && alignment == 1) || (is_read && form->has_data) ||
        (action >= GASPIX_ACCUMULATE && has_device_memory()))
        return;
    uint64_t seed = mix(test_seed(), ++trials);
    static const gaspix_operation_t operations[] = {GASPIX_OP_SUM, GASPIX_OP_SUM, GASPIX_OP_REPLACE,
                                                    GASPIX_OP_FETCH};
    struct trial trial = {
        .seed = seed,
        .request = {.action = action,
                    .rank = is_to_self ? me : next,
                    .local.segment = mix(seed, 5) % MEMORY_KINDS,
                    .remote.segment = segment,
                    .result.segment = mix(seed, 6) % MEMORY_KINDS,
                    .size = form->size,
                    .repeat = {form->repeat[0], form->repeat[1]},
                    .operation = operations[mix(seed, 7) % (action == GASPIX_ACCUMULATE ? 3 : 4)],
                    .type = alignment == 8 ? GASPI_TYPE_ULONG : GASPI_TYPE_UINT},
        .places = {&trial.request.local, &trial.request.remote, &trial.request.result},
        .origin = is_to_self ? me : previous,
        .has_data = form->has_data};
    lay_out(&trial, LOCAL, is_read ? &form->destination : &form->source, alignment);
    lay_out(&trial, REMOTE, is_read ? &form->source : &form->destination, alignment);
    if (action == GASPIX_FETCH_ACCUMULATE)
        lay_out(&trial, RESULT, &form->destination, alignment);
    for (unsigned area = 0; area < AREAS; area++)
        fill_area(&trial, base_of(trial.places[area]->segment), area, me);
    if (!is_to_self)
        SYNC();
    exchange(&trial);
    compare(&trial, me, trial.request.rank);
    if (!is_to_self)
        compare(&trial, trial.origin, me);
    OK(gaspi_wait(0, BLOCK));
    for (unsigned area = 0; area < AREAS; area++)
        free(trial.lists[area]);
}

static size_t total_of(const struct form *form)
{
    gaspix_request_t request = {.repeat = {form->repeat[0], form->repeat[1]}};
    return form->size * count_blocks(&request);
}

static void expect_quiet_end(void)
{
    SYNC();
    EXPECT(is_quiet(ALLOCATED) && is_quiet(BOUND));
}

/* A smaller scale leaves out the large forms, and takes the kinds of memory in turn. */
static void try_all(const struct form *forms, size_t count, bool is_to_self)
{
    new_segments(AREAS * (size_t)AREA);
    for (size_t i = 0; i < count; i++)
        for (gaspix_action_t action = GASPIX_WRITE; action <= GASPIX_FETCH_ACCUMULATE; action++)
            for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++)
                if (total_of(&forms[i]) <= scaled(AREA) &&
                    (scaled(10) == 10 || segment == (i + action + test_seed()) % MEMORY_KINDS))
                    try(&forms[i], action, segment, is_to_self);
    expect_quiet_end();
}

#define STRIDES(...)                                                                               \
    {                                                                                              \
        .stride = { __VA_ARGS__ }                                                                  \
    }
#define PACKED STRIDES(0)
#define LISTED(room)                                                                               \
    {                                                                                              \
        .list_room = (room)                                                                        \
    }

static const struct form strided[] = {
    {24, {0, 0}, PACKED, PACKED, false},
    {8, {5, 3}, PACKED, PACKED, false},
    {8, {33, 0}, STRIDES(24), STRIDES(40), false},
    {4, {7, 5}, STRIDES(8, 100), STRIDES(12), false},
    {16, {1, 9}, STRIDES(8, 48), STRIDES(8, 32), false}, /* the first strides do not repeat */
    {8, {4, 6}, STRIDES(0, 64), STRIDES(0, 40), false},  /* rows without gaps */
    {8, {6, 9}, PACKED, STRIDES(72, 8), false},          /* a transpose */
    {12, {6, 9}, STRIDES(108, 12), STRIDES(120, 12), false},
    {32, {9, 2}, STRIDES(4, 8), PACKED, false}, /* the source's blocks overlap */
    {3, {11, 2}, STRIDES(5), STRIDES(3, 34), false},
    {200, {5, 2}, STRIDES(208), STRIDES(264), false},
};

static void strides_and_transposes(void)
{
    try_all(strided, COUNT(strided), false);
}

static void the_own_rank_is_a_target(void)
{
    try_all(strided, COUNT(strided), true);
}

static void lists_take_effect_in_their_order(void)
{
    static const struct form forms[] = {
        {8, {1, 1}, LISTED(500), LISTED(500), false},
        {8, {50, 0}, LISTED(4000), PACKED, false},
        {8, {0, 50}, PACKED, LISTED(80), false},
        {20, {7, 6}, LISTED(100), LISTED(100), false},
        {5, {7, 6}, STRIDES(9), LISTED(60), false},
        {1024, {5, 1}, PACKED, LISTED(1500), false},
        {40 * KIB, {3, 1}, LISTED(999), LISTED(50 * KIB), false},
    };
    try_all(forms, COUNT(forms), false);
}

static void data_is_taken_during_the_call(void)
{
    static const struct form forms[] = {
        {1, {0, 0}, PACKED, PACKED, true},          {8, {0, 0}, PACKED, PACKED, true},
        {DATA_MAX, {0, 0}, PACKED, PACKED, true},   {8, {16, 8}, PACKED, STRIDES(16), true},
        {512, {2, 1}, PACKED, STRIDES(1024), true}, {4, {256, 1}, PACKED, LISTED(200), true},
    };
    try_all(forms, COUNT(forms), false);
}

/* From some size on, which each transport has of its own, a block is a transfer. */
static void blocks_round_the_least_transfer(void)
{
    static const size_t edges[] = {64, 512, 8 * KIB, 32 * KIB, 128 * KIB};
    struct form forms[2 * COUNT(edges) + 1] = {{512, {6, 4}, STRIDES(520), STRIDES(600), false}};
    for (size_t i = 1; i < COUNT(forms); i++) {
        size_t size = edges[(i - 1) / 2] - i % 2 * 8;
        forms[i] = (struct form){size, {2, 1}, STRIDES(size + 8), STRIDES(size + 64), false};
    }
    try_all(forms, COUNT(forms), false);
}

/* Parts have whole rows, or blocks of a row, or bytes of a block. They hold about 4 KiB on verbs,
 * and else 64 KiB. */
static void shapes_of_many_parts(void)
{
    static const struct form forms[] = {
        {24, {10, 41}, STRIDES(32), STRIDES(24, 248), false},
        {24, {200, 2}, STRIDES(32), STRIDES(48, 24 + 200 * 48), false},
        {8, {350, 2}, LISTED(999), LISTED(999), false},
        {9000, {2, 1}, LISTED(99), LISTED(5000), false},
        {120, {100, 17}, STRIDES(128), STRIDES(120, 12008), false},
        {120, {700, 2}, STRIDES(128), STRIDES(136), false},
        {8, {4200, 2}, LISTED(9999), LISTED(9999), false},
        {136 * KIB + 8, {1, 2}, LISTED(99), LISTED(70 * KIB), false},
    };
    try_all(forms, COUNT(forms), false);
}

static struct layout random_layout(uint64_t seed, const struct form *form, size_t unit)
{
    size_t gap = mix(seed, 1) % 3 * unit;
    size_t step = form->size + mix(seed, 2) % 3 * unit;
    switch (mix(seed, 0) % 4) {
    case 0:
        return (struct layout)LISTED(1 + mix(seed, 3) % (2 * total_of(form)));
    case 1:
        return (struct layout)STRIDES(step * form->repeat[1] + gap, step);
    case 2:
        return (struct layout)STRIDES(step, step * form->repeat[0] + gap);
    default:
        return (struct layout)STRIDES(gap ? step : 0);
    }
}

static void random_shapes(void)
{
    new_segments(AREAS * (size_t)AREA);
    for (unsigned number = 0; number < scaled(400); number++) {
        uint64_t seed = mix(~test_seed(), number);
        gaspix_action_t action = GASPIX_WRITE + mix(seed, 0) % 4;
        size_t unit = action >= GASPIX_ACCUMULATE ? 4 : 1;
        struct form form = {.size = unit * (1 + mix(seed, 1) % (4U << mix(seed, 2) % 9)),
                            .repeat = {1 + mix(seed, 3) % 8, 1 + mix(seed, 4) % 4}};
        form.source = random_layout(mix(seed, 5), &form, unit);
        form.destination = random_layout(mix(seed, 6), &form, unit);
        form.has_data = total_of(&form) <= DATA_MAX && mix(seed, 7) % 4 == 0;
        try(&form, action, mix(seed, 8) % MEMORY_KINDS, mix(seed, 9) % 8 == 0);
    }
    expect_quiet_end();
}

const struct test shapes_tests[] = {
    {TEST(strides_and_transposes, 4)},
    {TEST(the_own_rank_is_a_target, 4)},
    {TEST(lists_take_effect_in_their_order, 4)},
    {TEST(data_is_taken_during_the_call, 4)},
    {TEST(blocks_round_the_least_transfer, 4)},
    {TEST(shapes_of_many_parts, 4)},
    {TEST(random_shapes, 4)},
    {0},
};
