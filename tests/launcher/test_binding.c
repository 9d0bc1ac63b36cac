#include <string.h>

#include "common/common.h"
#include "launcher/node/binding.h"
#include "tests/launcher/units.h"

/* For each rank, its CPUs and those of its progress thread. */
static const struct {
    enum bind_to bind_to;
    unsigned rank_count, cpus_per_rank;
    const char *allowed, *chosen;
} choices[] = {
    {BIND_TO_CORE, 5, 0, "0-7", "0-1/0-1 2-3/2-3 4-5/4-5 6-7/6-7 0-1/0-1 "},
    {BIND_TO_CORE, 2, 0, "3,6-7", "3/3 6-7/6-7 "},
    {BIND_TO_CORE, 1, 0, "0-7", "0-1/2-3 "},
    {BIND_TO_NUMA, 3, 0, "0-7", "0-3/0-3 4-7/4-7 0-3/0-3 "},
    {BIND_TO_NUMA, 1, 0, "5-6", "5-6/5-6 "},
    {BIND_TO_AUTO, 2, 0, "0-7", "0-3/0-3 4-7/4-7 "},
    {BIND_TO_AUTO, 3, 0, "0-7", "0-1/0-1 2-3/2-3 4-7/4-7 "},
    {BIND_TO_AUTO, 3, 0, "2,5", "2/2 2/2 5/5 "},
    {BIND_TO_AUTO, 2, 2, "0-7", "0,2/1,3 4,6/5,7 "},
    {BIND_TO_AUTO, 2, 3, "0-7", "0-2/3 4-6/7 "},
    {BIND_TO_AUTO, 3, 2, "0-7", "0-1/0-1 2-3/2-3 4,6/5,7 "},
    {BIND_TO_AUTO, 2, 3, "0-5", "0-2/0-2 3-5/3-5 "},
    {BIND_TO_AUTO, 3, 1, "0,2,4,6", "0/0 2/2 4/6 "},
    {BIND_TO_CORE, 1, 1, "4-7", "4/5 "},
};

static hwloc_topology_t load(const char *description)
{
    hwloc_topology_t topology;
    ck_assert_int_eq(hwloc_topology_init(&topology), 0);
    ck_assert_int_eq(hwloc_topology_set_synthetic(topology, description), 0);
    ck_assert_int_eq(hwloc_topology_load(topology), 0);
    return topology;
}

static void append(char *text, hwloc_const_cpuset_t cpus, char end)
{
    text += strlen(text);
    text += hwloc_bitmap_list_snprintf(text, 10, cpus);
    memcpy(text, (char[]){end, '\0'}, 2);
}

START_TEST(places_ranks_and_progress_threads)
{
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(allowed, choices[_i].allowed);
    const struct binding_request request = {load("pack:2 [numa] [numa] core:2 pu:2"), allowed,
                                            choices[_i].rank_count, choices[_i].bind_to,
                                            choices[_i].cpus_per_rank};
    hwloc_cpuset_t ranks[5] = {0};
    char chosen[120] = "";
    for (unsigned rank = 0; rank < request.rank_count; rank++)
        ranks[rank] = binding_choose(&request, rank);
    for (unsigned rank = 0; rank < request.rank_count; rank++) {
        hwloc_cpuset_t spare = binding_choose_spare(&request, ranks, rank);
        append(chosen, ranks[rank], '/');
        append(chosen, spare, ' ');
        hwloc_bitmap_free(spare);
    }
    ck_assert_str_eq(chosen, choices[_i].chosen);
    for (unsigned rank = 0; rank < request.rank_count; rank++)
        hwloc_bitmap_free(ranks[rank]);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(request.topology);
}

static void check_shares(const struct binding_request *request)
{
    hwloc_cpuset_t left = hwloc_bitmap_dup(request->allowed);
    bool is_right = true;
    for (unsigned rank = 0; rank < request->rank_count; rank++) {
        hwloc_cpuset_t cpus = binding_choose(request, rank);
        is_right &= hwloc_bitmap_weight(cpus) == (int)request->cpus_per_rank &&
                    hwloc_bitmap_isincluded(cpus, left);
        hwloc_bitmap_andnot(left, left, cpus);
        hwloc_bitmap_free(cpus);
    }
    hwloc_bitmap_free(left);
    ck_assert(is_right);
}

START_TEST(gives_each_rank_its_own_cpus_under_every_mask)
{
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    struct binding_request request = {.topology = load("pack:2 core:2 pu:2"), .allowed = allowed};
    for (unsigned long mask = 1; mask < 1 << 8; mask++) {
        hwloc_bitmap_from_ulong(allowed, mask);
        unsigned count = (unsigned)hwloc_bitmap_weight(allowed);
        for (request.rank_count = 1; request.rank_count <= count; request.rank_count++)
            for (request.cpus_per_rank = count / request.rank_count; request.cpus_per_rank > 0;
                 request.cpus_per_rank--)
                check_shares(&request);
    }
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(request.topology);
}

TCase *binding_tests(void)
{
    TCase *tests = tcase_create("binding");
    tcase_add_loop_test(tests, places_ranks_and_progress_threads, 0, COUNT_OF(choices));
    tcase_add_test(tests, gives_each_rank_its_own_cpus_under_every_mask);
    return tests;
}
