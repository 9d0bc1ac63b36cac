/* The input is the number of a host, and the plan that it gets. */
#include <setjmp.h>

#include "launcher/plan/plan.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"
#include "tests/fuzz/fuzz.h"

static jmp_buf refusal;
static bool is_unpacking;
/* The launcher frees no plan. */
static void **allocations;
static size_t allocation_count;

void fatal(int status, const char *format, ...)
{
    REQUIRE(is_unpacking && status == STATUS_FAILURE && strstr(format, "garbled"));
    longjmp(refusal, 1);
}

void *must_have_got(void *memory)
{
    REQUIRE(memory);
    if (is_unpacking)
        allocations[allocation_count++] = memory;
    return memory;
}

void must_add(struct buffer *buffer, const void *bytes, size_t size)
{
    REQUIRE(buffer_add(buffer, bytes, size, NULL));
}

static bool unpack(struct input input, unsigned self, struct plan *plan)
{
    is_unpacking = true;
    if (setjmp(refusal))
        return is_unpacking = false;
    plan_unpack(input.bytes, input.size, self, plan);
    is_unpacking = false;
    return true;
}

/* An agent indexes by all of these. */
static void check_tree(const struct plan *plan)
{
    REQUIRE(plan->self < plan->host_count && argv_count(plan->hosts) == plan->host_count);
    REQUIRE(plan->local_count <= plan->rank_count && plan->input_rank < plan->rank_count);
    for (unsigned rank = 0; rank < plan->rank_count; rank++)
        REQUIRE(plan->host_of[rank] < plan->host_count &&
                plan->apps[plan_app_of(plan, rank)].command[0]);
    unsigned children = 0;
    for (unsigned host = 1; host < plan->host_count; host++)
        children += plan_parent_of(plan, host) == plan->self;
    REQUIRE(plan_child_count(plan) == children);
}

/* Each host packs the plan again for its children. */
static void check_round_trip(const struct plan *plan, size_t size)
{
    struct buffer first = {0};
    struct buffer second = {0};
    struct plan again;
    plan_pack(plan, &first);
    REQUIRE(first.size <= size);
    REQUIRE(unpack((struct input){(uint8_t *)first.bytes, first.size}, plan->self, &again));
    plan_pack(&again, &second);
    REQUIRE(are_equal(first.bytes, first.size, second.bytes, second.size));
    REQUIRE(!unpack((struct input){(uint8_t *)first.bytes, first.size - 1}, plan->self, &again));
    buffer_free(&first);
    buffer_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    unsigned self = take_byte(&input);
    allocations = calloc(3 * size + 1, sizeof *allocations);
    REQUIRE(allocations);
    struct plan plan;
    if (unpack(input, self, &plan)) {
        has_accepted = true;
        check_tree(&plan);
        check_round_trip(&plan, input.size);
    }
    while (allocation_count > 0)
        free(allocations[--allocation_count]);
    free(allocations);
    return 0;
}
