#include "tools/perf/report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "config.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"
#include "tools/perf/mirror.h"
#include "tools/perf/world.h"

static bool is_csv;
static char host[NI_MAXHOST], peer_host[NI_MAXHOST];
static char pair_route[64], all_routes[64];

/* The transports from here to those ranks, as in "shm+tcp". */
static void name_routes(unsigned first, unsigned last, char *text, size_t capacity)
{
    bool is_used[TRANSPORT_MAX] = {false};
    for (unsigned rank = first; rank <= last; rank++)
        if (rank != world.rank)
            is_used[route_index((gaspi_rank_t)rank)] = true;
    (void)snprintf(text, capacity, "self");
    size_t length = 0;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        if (is_used[index])
            length += (size_t)snprintf(text + length, capacity - length, "%s%s", length ? "+" : "",
                                       routes.open[index]->name);
}

void report_name_host(gaspi_rank_t rank, char name[NI_MAXHOST])
{
    if (!bootstrap_host_name(rank, name, NI_MAXHOST))
        (void)snprintf(name, NI_MAXHOST, "host-%u", runtime.job.host_of[rank]);
}

void report_end_line(void)
{
    if (putchar('\n') == EOF || fflush(stdout) != 0)
        world_fail("cannot write the results: %s", strerror(errno));
}

void report_begin(bool as_csv)
{
    is_csv = as_csv;
    report_name_host(0, host);
    report_name_host(world.peer, peer_host);
    name_routes(world.peer, world.peer, pair_route, sizeof pair_route);
    name_routes(0, world.rank_count - 1U, all_routes, sizeof all_routes);
    if (is_csv) {
        printf("test,bytes,threads,latency_us,MB_per_s,Mops_per_s,overlap_percent,data,"
               "ranks,route,host,peer_host");
    } else {
        printf("# %s\n", PACKAGE_STRING);
        if (mirror_gpu())
            printf("# Memory: GPU, at rank 0 %s device %d (%s)\n",
                   gpu_vendor_name(mirror_gpu()->vendor), mirror_gpu()->ordinal,
                   mirror_gpu()->name);
        printf("# Pair: rank 0 on %s and rank %u on %s, route %s\n", host, world.peer, peer_host,
               pair_route);
        printf("# Collectives: %u rank%s on %u host%s, route %s\n", world.rank_count,
               world.rank_count == 1 ? "" : "s", runtime.job.host_count,
               runtime.job.host_count == 1 ? "" : "s", all_routes);
        printf("%-17s %10s %7s %12s %12s %12s %9s  %s", "test", "bytes", "threads", "latency_us",
               "MB/s", "Mops/s", "overlap_%", "data");
    }
    report_end_line();
}

static void print_cell(int width, int decimals, double value)
{
    if (is_csv && isnan(value))
        printf(",");
    else if (is_csv)
        printf(",%.*f", decimals, value);
    else if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f", width, decimals, value);
}

/* Four significant digits, and no exponent. */
static void print_figure(double value)
{
    int decimals = 0;
    double scaled = value;
    for (; scaled < 1000 && decimals < 9; decimals++)
        scaled *= 10;
    print_cell(12, decimals, value);
}

void report_row(const struct measurement *row)
{
    bool is_collective = test_has(row->test, IS_COLLECTIVE);
    bool has_data = !is_collective || test_has(row->test, IS_SIZED);
    printf("%-*s", is_csv ? 0 : 17, row->test->name);
    print_cell(10, 0, (double)row->size);
    print_cell(7, 0, row->threads);
    print_figure(row->latency * 1e6);
    print_figure(row->bandwidth / 1e6);
    print_figure(row->rate / 1e6);
    print_cell(9, 0, row->overlap * 100);
    printf("%s%s", is_csv ? "," : "  ",
           row->is_wrong ? "WRONG"
           : has_data    ? "ok"
           : is_csv      ? ""
                         : "-");
    if (is_csv && is_collective)
        printf(",%u,%s,%s,", world.rank_count, all_routes, host);
    else if (is_csv)
        printf(",%d,%s,%s,%s", world.peer == 0 ? 1 : 2, pair_route, host, peer_host);
    report_end_line();
}
