#include "lib/coll/node/copy_way.h"

#include "common/clock.h"
#include "common/common.h"
#include "lib/progress/waiter.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* In each period, every way has so many posts in a row, which is a lap of a ring. Of the others,
 * one in so many is timed. */
enum { PERIOD = 1024, TRIALS = 4, TIMING_INTERVAL = 4 };
enum { LARGE = 128 << 10 }; /* from here on, the costs are kept apart */

/* Relaxed throughout: these are estimates. */
static struct way_costs {
    _Atomic uint64_t by_way[WAY_COUNT][2]; /* nanoseconds for each MiB, or 0 */
    _Atomic unsigned choices;
} costs[2];

/* A page fault or another thread's turn makes a copy seem slow, so a cost rises only gradually. */
void copy_way_note(enum copy_way way, enum copy_side side, size_t size, uint64_t began)
{
    _Atomic uint64_t *kept = &costs[size >= LARGE].by_way[way][side];
    uint64_t cost = ((clock_now() - began) << 20) / size;
    uint64_t known = atomic_load_explicit(kept, memory_order_relaxed);
    if (known && cost > known)
        cost = known + smaller(cost - known, known) / 4;
    atomic_store_explicit(kept, cost, memory_order_relaxed);
}

static uint64_t cost_of(const struct way_costs *of_size, enum copy_way way)
{
    return atomic_load_explicit(&of_size->by_way[way][SIDE_POSTER], memory_order_relaxed) +
           atomic_load_explicit(&of_size->by_way[way][SIDE_READER], memory_order_relaxed);
}

enum copy_way copy_way_choose(size_t size, bool may_use_kernel, bool *is_timed)
{
    /* Ranks that take turns on CPUs cannot time anything, and evict each other's rings. */
    if (!waiters_have_own_cpus())
        return may_use_kernel ? WAY_KERNEL : WAY_CACHED;
    struct way_costs *of_size = &costs[size >= LARGE];
    unsigned choice = atomic_fetch_add_explicit(&of_size->choices, 1, memory_order_relaxed);
    unsigned ways = may_use_kernel ? WAY_COUNT : WAY_KERNEL;
    /* The first trials are repeated at once, as they meet fresh pages. */
    unsigned trial =
        (choice < 2 * WAY_COUNT * TRIALS ? choice % (WAY_COUNT * TRIALS) : choice % PERIOD) /
        TRIALS;
    *is_timed = trial < ways || choice % TIMING_INTERVAL == 0;
    if (trial < ways)
        return (enum copy_way)trial;
    enum copy_way best = WAY_CACHED;
    for (enum copy_way way = WAY_STREAMED; way < ways; way++)
        if (cost_of(of_size, way) && cost_of(of_size, way) < cost_of(of_size, best))
            best = way;
    return best;
}

void copy_streamed(char *to, const char *from, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    for (; done + sizeof(__m128i[4]) <= size; done += sizeof(__m128i[4]))
        for (size_t i = done; i < done + sizeof(__m128i[4]); i += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, size - done);
}
