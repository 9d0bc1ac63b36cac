/* Segments that are deleted while requests are under way, or while a neighbour has their address.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/suite/requests.h"

enum { PASSING = MEMORY_KINDS, FULL_SIZE = 512 << 10, ROWS = 8, ARRIVED = 0, DONE };

static size_t size;

static void begin(void)
{
    size = scaled(FULL_SIZE / KIB) * KIB;
    new_segments(2 * size);
}

/* Bound memory is a mapping of its own, so that any access after the deletion faults. */
static uint8_t *create_passing(unsigned kind, uint64_t seed)
{
    uint8_t *memory = NULL;
    if (kind == BOUND)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED);
    OK(gaspi_segment_use(PASSING, memory, size, ALL, BLOCK, 0));
    fill(base_of(PASSING), size, seed);
    SYNC();
    return memory;
}

static void delete_passing(uint8_t *memory)
{
    OK(gaspi_segment_delete(PASSING));
    EXPECT(!memory || munmap(memory, size) == 0);
}

/* Transposed at both ends, so that it moves a range as it is, in small blocks. */
static gaspix_request_t shaped(gaspix_action_t action, gaspi_segment_id_t local,
                               gaspi_segment_id_t remote)
{
    gaspix_place_t place = {.segment = local, .stride = {size / ROWS, 32}};
    gaspix_request_t request = {.action = action,
                                .rank = next,
                                .local = place,
                                .remote = place,
                                .result = place,
                                .size = 32,
                                .repeat = {ROWS, size / ROWS / 32},
                                .operation = GASPIX_OP_REPLACE};
    request.remote.segment = remote;
    return request;
}

static void requests_to_a_deleted_segment_complete_and_vanish(void)
{
    begin();
    for (unsigned kind = 0; kind < MEMORY_KINDS; kind++) {
        uint8_t *memory = create_passing(kind, 0);
        for (unsigned i = 0; i < 8; i++) {
            if (i == me + 1U)
                delete_passing(memory);
            gaspix_request_t request = shaped(GASPIX_WRITE + i % 4, ALLOCATED, PASSING);
            request.arrived = (gaspix_count_t){i % 3 ? PASSING : BOUND, ARRIVED, 1};
            request.done = (gaspix_count_t){ALLOCATED, DONE, 1};
            OK(gaspix_post(&request, 0, BLOCK));
        }
        /* A successor that the sender does not know of gets nothing. */
        OK(gaspi_segment_alloc(PASSING, size, GASPI_MEM_INITIALIZED));
        TAKE_COUNT(ALLOCATED, DONE, 8);
        TAKE_COUNT(BOUND, ARRIVED, 3);
        OK(gaspi_wait(0, BLOCK));
        SYNC();
        VERIFY_ALL_ARE(base_of(PASSING), size, 0);
        EXPECT(is_quiet(PASSING));
        OK(gaspi_segment_delete(PASSING));
    }
}

static void requests_from_a_deleted_segment_arrive(void)
{
    begin();
    for (unsigned round = 0; round < 8; round++) {
        gaspi_segment_id_t target = round / 2 % 2;
        uint8_t *memory = create_passing(round % 2, mix(round, me));
        gaspix_request_t request =
            shaped(round / 4 ? GASPIX_ACCUMULATE : GASPIX_WRITE, PASSING, target);
        request.arrived = (gaspix_count_t){target, ARRIVED, 1};
        request.done = (gaspix_count_t){PASSING, DONE, 1};
        OK(gaspix_post(&request, 0, BLOCK));
        delete_passing(memory);
        TAKE_COUNT(target, ARRIVED, 1);
        VERIFY(base_of(target), size, mix(round, previous));
        OK(gaspi_wait(0, BLOCK));
    }
}

static void results_for_a_deleted_segment_go_nowhere(void)
{
    begin();
    for (unsigned round = 0; round < 8; round++) {
        gaspi_segment_id_t target = round / 2 % 2;
        fill(base_of(target), size, 1);
        uint8_t *memory = create_passing(round % 2, 0);
        gaspix_request_t request =
            shaped(round / 4 ? GASPIX_FETCH_ACCUMULATE : GASPIX_READ, PASSING, target);
        request.operation = GASPIX_OP_FETCH;
        request.done = (gaspix_count_t){PASSING, DONE, 1};
        request.tag = 1;
        OK(gaspix_post(&request, 0, BLOCK));
        delete_passing(memory);
        OK(gaspi_segment_alloc(PASSING, size, GASPI_MEM_INITIALIZED));
        OK(await_tag(0, 1));
        VERIFY_ALL_ARE(base_of(PASSING), size, 0);
        EXPECT(is_quiet(PASSING));
        OK(gaspi_segment_delete(PASSING));
        SYNC();
    }
}

static uint8_t *address_of(gaspi_segment_id_t segment, gaspi_rank_t rank)
{
    gaspi_pointer_t memory = &memory;
    OK(gaspix_segment_ptr(segment, rank, &memory));
    EXPECT(memory != &memory);
    return memory;
}

/* Whether a neighbour's memory can be mapped depends on the transport. */
static void loads_and_stores_reach_what_is_mapped(void)
{
    begin();
    EXPECT(address_of(ALLOCATED, me) == base_of(ALLOCATED));
    EXPECT(address_of(BOUND, me) == base_of(BOUND));
    EXPECT(!address_of(BOUND, next));
    uint8_t *mapped = address_of(ALLOCATED, next);
    const char *transport = getenv("GASPI_TRANSPORT");
    EXPECT(!mapped || !transport || strcmp(transport, "shm") == 0);
    fill(base_of(ALLOCATED), size, me);
    SYNC();
    if (mapped) {
        VERIFY(mapped, size, next);
        fill(mapped + size, size, ~me);
    }
    tell(BOUND, next, ARRIVED, mapped ? 2 : 1);
    if (TAKE(BOUND, ARRIVED) == 2)
        VERIFY(base_of(ALLOCATED) + size, size, ~previous);
}

static void an_address_outlasts_its_segment(void)
{
    begin();
    for (unsigned round = 0; round < 3; round++) {
        create_passing(ALLOCATED, mix(round, me));
        uint8_t *mapped = address_of(PASSING, next);
        if (mapped)
            VERIFY(mapped, size, mix(round, next));
        SYNC();
        delete_passing(NULL);
        /* Only a use of the successor ends the old address. Its registration is none. */
        create_passing(ALLOCATED, 0);
        pass_round(BOUND, 8, round);
        nap(2);
        if (mapped)
            fill(mapped, size, 1);
        SYNC();
        VERIFY(base_of(PASSING), size, 0);
        delete_passing(NULL);
    }
}

static void a_deleted_segment_has_no_locks(void)
{
    enum { OWNER, HOLDER, LATECOMER };
    new_segment(PASSING, GASPIX_LOCK_SIZE);
    OK(gaspix_segment_ptr(PASSING, OWNER, &(gaspi_pointer_t){NULL})); /* which maps it */
    if (me == HOLDER)
        OK(gaspix_lock(PASSING, 0, OWNER, GASPIX_EXCLUSIVE, BLOCK));
    SYNC();
    if (me == OWNER)
        OK(gaspi_segment_delete(PASSING));
    SYNC();
    if (me == LATECOMER)
        RETURNS(GASPI_ERR_INV_SEG, gaspix_lock(PASSING, 0, OWNER, GASPIX_EXCLUSIVE, BLOCK));
    else if (me == HOLDER)
        RETURNS(GASPI_ERR_INV_SEG, gaspix_unlock(PASSING, 0, OWNER, BLOCK));
}

const struct test request_deletions_tests[] = {
    {TEST(a_deleted_segment_has_no_locks, 4)},
    {TEST(requests_to_a_deleted_segment_complete_and_vanish, 4)},
    {TEST(requests_from_a_deleted_segment_arrive, 4)},
    {TEST(results_for_a_deleted_segment_go_nowhere, 4)},
    {TEST(loads_and_stores_reach_what_is_mapped, 4)},
    {TEST(an_address_outlasts_its_segment, 4)},
    {0},
};
