/* Random plans against a serial model. All ranks derive one list of *operations* from the seed.
 * Each leaves its result in an area of its own, and may take its source from an earlier one's area,
 * so a step that starts too early or too late shows in the data. */
#include <GASPIX_Plans.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/requests.h"

#define RANKS 4
enum { OPERATIONS = 40, INPUT = OPERATIONS, AREAS, WORDS = 1200, PARTS = 4 };
enum { WORD = sizeof(unsigned long), AREA = WORDS * WORD, STEPS_MAX = OPERATIONS * (PARTS + 1) };
enum kind { WRITE, WRITE_IN_PARTS, STRIDED, REVERSED, READ, ACCUMULATE, ALLREDUCE, SCAN, KINDS };

static struct operation {
    enum kind kind;
    gaspi_rank_t origin, target; /* a read's data goes from its target to its origin */
    size_t words;                /* a multiple of PARTS */
    unsigned sources[RANKS];     /* areas, by the rank that runs a step of it */
    unsigned takers[RANKS];      /* later steps that wait for its result */
} operations[OPERATIONS];

static unsigned long model[RANKS][AREAS][WORDS];

static struct {
    gaspi_segment_id_t segment;
    unsigned count;
    gaspix_step_t steps[STEPS_MAX];
    gaspix_request_t requests[STEPS_MAX];
    gaspix_collective_t collectives[STEPS_MAX];
    gaspi_offset_t lists[OPERATIONS][PARTS];
} own;

static bool is_collective(const struct operation *operation)
{
    return operation->kind >= ALLREDUCE;
}

static bool lands_on(const struct operation *operation, gaspi_rank_t rank)
{
    return is_collective(operation) ||
           rank == (operation->kind == READ ? operation->origin : operation->target);
}

static void draw_operations(uint64_t seed)
{
    static const size_t lengths[] = {PARTS, 16, 256, WORDS};
    for (unsigned index = 0; index < OPERATIONS; index++) {
        struct operation *operation = &operations[index];
        uint64_t bits = mix(seed, index);
        *operation = (struct operation){.kind = (enum kind)(bits % KINDS),
                                        .origin = (bits >> 8) % RANKS,
                                        .target = (bits >> 16) % RANKS,
                                        .words = lengths[(bits >> 24) % COUNT(lengths)]};
        if (is_collective(operation) && (bits >> 32) % 2)
            operation->kind = WRITE;
        for (gaspi_rank_t rank = 0; rank < RANKS; rank++) {
            unsigned *source = &operation->sources[rank];
            *source = INPUT;
            if (operation->kind == READ || !(is_collective(operation) || rank == operation->origin))
                continue;
            for (uint64_t attempt = 0; index && attempt < 3 && *source == INPUT; attempt++) {
                unsigned earlier = (unsigned)(mix(bits + attempt, rank) % index);
                if (lands_on(&operations[earlier], rank))
                    operations[ *source = earlier].takers[rank]++;
            }
        }
    }
}

static void replay(unsigned index)
{
    const struct operation *operation = &operations[index];
    gaspi_rank_t origin = operation->origin;
    const unsigned long *from = model[origin][operation->sources[origin]];
    unsigned long *to = model[operation->target][index];
    size_t part = operation->words / PARTS;
    for (size_t i = 0; i < operation->words; i++) {
        if (is_collective(operation)) {
            unsigned long sum = 0;
            for (gaspi_rank_t rank = 0; rank < RANKS; rank++)
                model[rank][index][i] = sum += model[rank][operation->sources[rank]][i];
            for (gaspi_rank_t rank = 0; operation->kind == ALLREDUCE && rank < RANKS; rank++)
                model[rank][index][i] = sum;
        } else if (operation->kind == READ) {
            model[origin][index][i] = model[operation->target][INPUT][i];
        } else if (operation->kind == ACCUMULATE) {
            to[i] += from[i];
        } else if (operation->kind == STRIDED) {
            to[i / part * (WORDS / PARTS) + i % part] = from[i];
        } else {
            to[operation->kind == REVERSED ? (PARTS - 1 - i / part) * part + i % part : i] =
                from[i];
        }
    }
}

static gaspix_count_t count_of(unsigned area, unsigned value)
{
    return (gaspix_count_t){own.segment, area, area == INPUT ? 0 : value};
}

static void add_collective(unsigned index)
{
    const struct operation *operation = &operations[index];
    uint8_t *base = base_of(own.segment);
    gaspix_collective_t *collective = &own.collectives[own.count];
    *collective = (gaspix_collective_t){.pattern = operation->kind == SCAN ? GASPIX_COLL_SCAN
                                                                           : GASPIX_COLL_ALLREDUCE,
                                        .send = base + (size_t)operation->sources[me] * AREA,
                                        .receive = base + (size_t)index * AREA,
                                        .size = operation->words * WORD,
                                        .operation = GASPIX_OP_SUM,
                                        .type = GASPI_TYPE_ULONG};
    own.steps[own.count++] = (gaspix_step_t){.after = count_of(operation->sources[me], 1),
                                             .collective = collective,
                                             .done = count_of(index, operation->takers[me] + 1)};
}

static gaspix_request_t request_of(unsigned index)
{
    const struct operation *operation = &operations[index];
    gaspix_place_t source = {.segment = own.segment,
                             .offset = (size_t)operation->sources[me] * AREA};
    gaspix_place_t result = {.segment = own.segment, .offset = (size_t)index * AREA};
    gaspix_request_t request = {.action = operation->kind == ACCUMULATE ? GASPIX_ACCUMULATE
                                                                        : GASPIX_WRITE,
                                .rank = operation->target,
                                .local = source,
                                .remote = result,
                                .size = operation->words * WORD,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_ULONG};
    if (operation->kind == READ)
        return (gaspix_request_t){.action = GASPIX_READ,
                                  .rank = operation->target,
                                  .local = result,
                                  .remote = source,
                                  .size = request.size,
                                  .done = count_of(index, operation->takers[me] + 1)};
    request.arrived = count_of(index, operation->takers[operation->target] + 1);
    if (operation->kind == WRITE || operation->kind == ACCUMULATE)
        return request;
    request.size /= PARTS;
    request.repeat[0] = operation->kind == WRITE_IN_PARTS ? 1 : PARTS;
    request.remote.stride[0] = AREA / PARTS;
    for (size_t part = 0; operation->kind == REVERSED && part < PARTS; part++) {
        own.lists[index][part] = (PARTS - 1 - part) * request.size;
        request.remote.at = own.lists[index];
    }
    return request;
}

static unsigned parts_of(const struct operation *operation)
{
    return operation->kind == WRITE_IN_PARTS ? PARTS : 1;
}

/* Each part adds one more than the result has takers. The first step on that notification leaves
 * just one for each of them, so they are right only if it holds them up. */
static void add_steps(unsigned index)
{
    const struct operation *operation = &operations[index];
    unsigned parts = parts_of(operation);
    unsigned source = operation->sources[me];
    if (is_collective(operation))
        add_collective(index);
    for (unsigned part = 0; !is_collective(operation) && me == operation->origin && part < parts;
         part++) {
        gaspix_request_t *request = &own.requests[own.count];
        *request = request_of(index);
        request->local.offset += part * request->size;
        request->remote.offset += part * request->size;
        own.steps[own.count++] = (gaspix_step_t){.after = count_of(source, 1), .request = request};
    }
    if (lands_on(operation, me))
        own.steps[own.count++] = (gaspix_step_t){
            .after = count_of(index, parts * (operation->takers[me] + 1) - operation->takers[me])};
}

static gaspix_plan_t create_plan(uint64_t seed)
{
    draw_operations(seed);
    for (const struct operation *operation = operations; operation < operations + OPERATIONS;
         operation++)
        if (operation->sources[operation->origin] != INPUT)
            operations[operation->sources[operation->origin]].takers[operation->origin] +=
                parts_of(operation) - 1;
    own.count = 0;
    for (unsigned index = 0; index < OPERATIONS; index++)
        add_steps(index);
    gaspix_plan_t plan;
    POLL(gaspix_plan_create(own.steps, own.count, &plan, mix(seed, me) % 2 ? BLOCK : GASPI_TEST));
    gaspi_segment_id_t segment = own.segment;
    memset(&own, 0xA5, sizeof own); /* the plan has its own copies */
    own.segment = segment;
    return plan;
}

/* In one of four ways, of which the last leaves the first steps to the progress thread. */
static void run(gaspix_plan_t plan, gaspix_eq_t eq, uint64_t way)
{
    gaspix_event_t event;
    gaspi_number_t count;
    OK(gaspix_plan_start(plan, way == 2 ? eq : GASPIX_EQ_NONE, plan));
    if (way == 2) {
        OK(gaspix_eq_wait(eq, 1, &event, &count, BLOCK));
        EXPECT(event.tag == plan && event.status == GASPI_SUCCESS);
    } else if (way == 3) {
        nap(3);
    }
    POLL(gaspix_plan_wait(plan, way == 1 ? GASPI_TEST : BLOCK));
}

static void plans_equal_a_serial_model(void)
{
    gaspix_eq_t eq;
    OK(gaspix_eq_create(&eq));
    new_segments(sizeof model[0]);
    for (uint64_t round = 0; round < 1 + scaled(8); round++) {
        uint64_t seed = mix(test_seed(), round);
        own.segment = round % MEMORY_KINDS;
        gaspix_plan_t plan = create_plan(seed);
        for (uint64_t turn = 0; turn < 2 + scaled(4); turn++) {
            fill(model, sizeof model, seed + turn);
            memcpy(base_of(own.segment), model[me], sizeof model[me]);
            for (unsigned index = 0; index < OPERATIONS; index++)
                replay(index);
            SYNC();
            run(plan, eq, mix(seed + turn, me) % 4);
            for (size_t area = 0; area < AREAS; area++)
                if (memcmp(base_of(own.segment) + area * AREA, model[me][area], AREA) != 0)
                    fail(HERE, "area %zu is wrong in run %lu of plan %lu", area, turn, round);
            EXPECT(is_quiet(own.segment));
            SYNC();
        }
        OK(gaspix_plan_delete(plan));
    }
    OK(gaspix_eq_delete(eq));
}

const struct test random_plans_tests[] = {
    {TEST(plans_equal_a_serial_model, RANKS)},
    {0},
};
