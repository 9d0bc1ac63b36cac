#include "tools/perf/verify.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "config.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"
#include "tools/perf/report.h"
#include "tools/perf/site.h"
#include "tools/perf/verify_checks.h"
#include "tools/perf/world.h"

enum { WRONG_LINES_MAX = 5 }; /* for each check */

/* The paths from one rank on one transport, each in its best pass. */
struct path_figures {
    char route[16];
    unsigned count;
    gaspi_rank_t slowest, farthest;
    double least_bandwidth, bandwidth_sum, longest_round_trip, round_trip_sum;
};

struct findings {
    struct {
        unsigned passes;
        gaspi_rank_t first_sender;
    } wrong[VERIFY_CHECKS];
    struct path_figures paths[TRANSPORT_MAX];
};

static struct findings own;
static uint32_t passes;

static void note_path(const struct verify_pass *best)
{
    if (best->ahead == world.rank)
        return;
    struct path_figures *paths = &own.paths[route_index(best->ahead)];
    (void)snprintf(paths->route, sizeof paths->route, "%s", route_to(best->ahead)->name);
    if (paths->count++ == 0 || best->bandwidth < paths->least_bandwidth) {
        paths->least_bandwidth = best->bandwidth;
        paths->slowest = best->ahead;
    }
    if (best->round_trip >= paths->longest_round_trip) {
        paths->longest_round_trip = best->round_trip;
        paths->farthest = best->ahead;
    }
    paths->bandwidth_sum += best->bandwidth;
    paths->round_trip_sum += best->round_trip;
}

/* Also the barrier between two passes. */
static bool has_passed_anywhere(uint64_t deadline)
{
    int has_passed = clock_now() >= deadline;
    MUST(gaspi_allreduce, &has_passed, &has_passed, 1, GASPI_OP_MAX, GASPI_TYPE_INT,
         GASPI_GROUP_ALL, verify_patience());
    return has_passed;
}

/* Makes at least one pass between the ranks that are so far apart. */
static void check_distance(unsigned distance, uint64_t deadline)
{
    struct verify_pass best = {
        .ahead = (gaspi_rank_t)((world.rank + distance) % world.rank_count),
        .behind = (gaspi_rank_t)((world.rank + world.rank_count - distance) % world.rank_count),
        .round_trip = INFINITY};
    do {
        struct verify_pass pass = {.ahead = best.ahead, .behind = best.behind, .stamp = ++passes};
        bool is_wrong[VERIFY_CHECKS];
        verify_checks_run(&pass, is_wrong);
        for (unsigned check = 0; check < VERIFY_CHECKS; check++)
            if (is_wrong[check] && own.wrong[check].passes++ == 0)
                own.wrong[check].first_sender = pass.behind;
        if (pass.bandwidth > best.bandwidth)
            best.bandwidth = pass.bandwidth;
        if (pass.round_trip < best.round_trip)
            best.round_trip = pass.round_trip;
    } while (!has_passed_anywhere(deadline));
    note_path(&best);
}

static void print_path(unsigned from, unsigned to)
{
    char from_host[NI_MAXHOST], to_host[NI_MAXHOST];
    report_name_host((gaspi_rank_t)from, from_host);
    report_name_host((gaspi_rank_t)to, to_host);
    printf("from rank %u on %s to rank %u on %s", from, from_host, to, to_host);
    report_end_line();
}

static void print_route(const struct findings *all, unsigned index)
{
    double count = 0, bandwidth_sum = 0, round_trip_sum = 0;
    const struct path_figures *slowest = NULL, *farthest = NULL;
    unsigned slowest_rank = 0, farthest_rank = 0;
    for (unsigned rank = 0; rank < world.rank_count; rank++) {
        const struct path_figures *paths = &all[rank].paths[index];
        if (!paths->count)
            continue;
        count += paths->count;
        bandwidth_sum += paths->bandwidth_sum;
        round_trip_sum += paths->round_trip_sum;
        if (!slowest || paths->least_bandwidth < slowest->least_bandwidth)
            slowest = paths, slowest_rank = rank;
        if (!farthest || paths->longest_round_trip > farthest->longest_round_trip)
            farthest = paths, farthest_rank = rank;
    }
    if (!slowest || !farthest)
        return;
    printf("  %s: %.0f paths\n", slowest->route, count);
    printf("    MB/s: mean %.1f, least %.1f ", bandwidth_sum / count / 1e6,
           slowest->least_bandwidth / 1e6);
    print_path(slowest_rank, slowest->slowest);
    printf("    round trip in us: mean %.2f, most %.2f ", round_trip_sum / count * 1e6,
           farthest->longest_round_trip * 1e6);
    print_path(farthest_rank, farthest->farthest);
}

/* False if the check has failed. */
static bool print_check(const struct findings *all, unsigned check)
{
    unsigned long long wrong = 0;
    for (unsigned rank = 0; rank < world.rank_count; rank++)
        wrong += all[rank].wrong[check].passes;
    printf("  %-8s %-5s  %s", verify_checks[check].name, wrong ? "WRONG" : "ok",
           verify_checks[check].promise);
    if (wrong)
        printf(": not in %llu of %llu trials", wrong,
               (unsigned long long)passes * world.rank_count);
    report_end_line();
    for (unsigned rank = 0, lines = 0; rank < world.rank_count && lines < WRONG_LINES_MAX; rank++)
        if (all[rank].wrong[check].passes) {
            printf("    such as ");
            print_path(all[rank].wrong[check].first_sender, rank);
            lines++;
        }
    return !wrong;
}

static bool print_findings(const struct findings *all, double seconds)
{
    printf("\nPaths, all busy at once\n");
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        print_route(all, index);
    printf("\nChecks, %u times on each rank, in %.1f s\n", passes, seconds);
    bool holds = true;
    for (unsigned check = 0; check < VERIFY_CHECKS; check++)
        holds &= print_check(all, check);
    printf("\nResult: %s",
           holds ? "PASSED"
                 : "FAILED. Unset GASPI_VERBS_ORDER if it is trust; otherwise report this output.");
    report_end_line();
    return holds;
}

int verify(double seconds)
{
    if (world.rank == 0) {
        printf("%s, gaspi_perf --verify: %u rank%s on %u host%s\n\nHosts, cards and settings",
               PACKAGE_STRING, world.rank_count, world.rank_count == 1 ? "" : "s",
               runtime.job.host_count, runtime.job.host_count == 1 ? "" : "s");
        report_end_line();
    }
    site_report();
    verify_checks_open();
    unsigned distances = world.rank_count > 1 ? world.rank_count - 1U : 1;
    uint64_t start = clock_now();
    for (unsigned distance = 1; distance <= distances; distance++)
        check_distance(distance, start + (uint64_t)(seconds * SECOND * distance / distances));
    double elapsed = (double)(clock_now() - start) / SECOND;
    struct findings *all = site_gather(&own, sizeof own);
    bool holds = !all || print_findings(all, elapsed);
    free(all);
    return holds ? EXIT_SUCCESS : EXIT_FAILURE;
}
