#include "launcher/node/binding.h"

#include <stdbool.h>
#include <stdlib.h>

#include "common/common.h"
#include "launcher/util/fatal.h"

/* The allowed CPUs of each core, CPU or NUMA node that has some, in the topology's order. */
struct places {
    hwloc_cpuset_t *cpus;
    unsigned count;
    unsigned least_size;
};

static struct places list_places(const struct binding_request *request, hwloc_obj_type_t type)
{
    int depth = hwloc_get_type_or_below_depth(request->topology, type);
    size_t most = hwloc_get_nbobjs_by_depth(request->topology, depth);
    struct places places = {must_have(calloc(most + 1, sizeof(hwloc_cpuset_t))), 0, UINT_MAX};
    for (hwloc_obj_t object = hwloc_get_obj_by_depth(request->topology, depth, 0); object;
         object = object->next_cousin) {
        /* A NUMA node with other memory for the same CPUs, such as HBM, does not count again. */
        if (!hwloc_bitmap_intersects(object->cpuset, request->allowed) ||
            (object->prev_cousin &&
             hwloc_bitmap_isequal(object->cpuset, object->prev_cousin->cpuset)))
            continue;
        hwloc_cpuset_t cpus = places.cpus[places.count++] = must_have(hwloc_bitmap_alloc());
        hwloc_bitmap_and(cpus, object->cpuset, request->allowed);
        places.least_size = (unsigned)smaller(places.least_size, (size_t)hwloc_bitmap_weight(cpus));
    }
    return places;
}

static void free_places(struct places places)
{
    for (unsigned i = 0; i < places.count; i++)
        hwloc_bitmap_free(places.cpus[i]);
    free(places.cpus);
}

/* Ranks share a core only if whole cores would leave one of them short. */
static struct places list_units_to_share(const struct binding_request *request)
{
    struct places cores = list_places(request, HWLOC_OBJ_CORE);
    if (cores.count / request->rank_count * cores.least_size >= larger(request->cpus_per_rank, 1))
        return cores;
    free_places(cores);
    return list_places(request, HWLOC_OBJ_PU);
}

/* Takes one CPU of each place in turn, so that cores fill up last. Empties the places. */
static void take_cpus(hwloc_cpuset_t *places, size_t count, size_t wanted, hwloc_cpuset_t taken)
{
    for (bool has_found = true; has_found;) {
        has_found = false;
        for (size_t i = 0; i < count && wanted > 0; i++) {
            int cpu = hwloc_bitmap_first(places[i]);
            if (cpu < 0)
                continue;
            hwloc_bitmap_clr(places[i], (unsigned)cpu);
            hwloc_bitmap_set(taken, (unsigned)cpu);
            wanted--;
            has_found = true;
        }
    }
}

hwloc_cpuset_t binding_choose(const struct binding_request *request, unsigned local_rank)
{
    bool goes_round = request->bind_to >= BIND_TO_CORE && request->cpus_per_rank == 0;
    struct places places =
        !goes_round ? list_units_to_share(request)
                    : list_places(request, request->bind_to == BIND_TO_NUMA ? HWLOC_OBJ_NUMANODE
                                                                            : HWLOC_OBJ_CORE);
    hwloc_cpuset_t cpus = must_have(hwloc_bitmap_alloc());
    if (places.count == 0) {
        hwloc_bitmap_copy(cpus, request->allowed);
    } else if (goes_round) {
        hwloc_bitmap_copy(cpus, places.cpus[local_rank % places.count]);
    } else {
        size_t first = (size_t)local_rank * places.count / request->rank_count;
        size_t end = ((size_t)local_rank + 1) * places.count / request->rank_count;
        take_cpus(places.cpus + first, larger(end - first, 1),
                  request->cpus_per_rank ? request->cpus_per_rank : SIZE_MAX, cpus);
    }
    free_places(places);
    return cpus;
}

hwloc_cpuset_t binding_choose_spare(const struct binding_request *request,
                                    const hwloc_cpuset_t *ranks, unsigned local_rank)
{
    hwloc_cpuset_t spare = must_have(hwloc_bitmap_alloc());
    hwloc_obj_t near = hwloc_get_obj_covering_cpuset(request->topology, ranks[local_rank]);
    if (request->rank_count >= (unsigned)hwloc_bitmap_weight(request->allowed))
        near = NULL;
    for (; near; near = near->parent) {
        int sharers = 0;
        hwloc_bitmap_and(spare, near->cpuset, request->allowed);
        for (unsigned other = 0; other < request->rank_count; other++) {
            sharers += hwloc_bitmap_intersects(ranks[other], near->cpuset);
            hwloc_bitmap_andnot(spare, spare, ranks[other]);
        }
        if (hwloc_bitmap_weight(spare) >= sharers)
            return spare;
    }
    hwloc_bitmap_copy(spare, ranks[local_rank]);
    return spare;
}
