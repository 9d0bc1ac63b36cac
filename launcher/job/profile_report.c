#include "launcher/job/profile_report.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/io/output.h"
#include "launcher/node/rank_profile.h"
#include "launcher/util/fatal.h"
#include "launcher/util/ranges.h"

enum { PAIRS_SHOWN = 16 };

#define SAY(...) output_say(NO_RANK, __VA_ARGS__)
#define AS_NAME(function, name) #function,
static const char *const call_names[] = {BLOCKING_CALLS(AS_NAME)};

/* The quantities that each rank has. The first are the times of the blocking calls. */
enum { ALL_CALLS = BLOCKING_CALL_COUNT, OUTSIDE, ELAPSED, BYTES_OUT, BYTES_IN, QUANTITIES };

static struct rank_totals {
    enum profile_outcome outcome;
    uint64_t values[QUANTITIES];
} * totals;

static uint64_t calls[ALL_CALLS + 1];

struct rank_pair {
    unsigned rank;
    struct peer_traffic traffic;
};

/* The largest in descending order, and the sum of all others. */
static struct rank_pair pairs[PAIRS_SHOWN];
static struct peer_traffic rest;
static size_t pair_count;

static uint64_t bytes_of(const struct peer_traffic *traffic)
{
    return traffic->bytes[TRAFFIC_WRITTEN] + traffic->bytes[TRAFFIC_READ] +
           traffic->bytes[TRAFFIC_PASSIVE];
}

/* Ties go by rank, so that the table does not depend on the order in which ranks end. */
static bool goes_before(const struct rank_pair *a, const struct rank_pair *b)
{
    if (bytes_of(&a->traffic) != bytes_of(&b->traffic))
        return bytes_of(&a->traffic) > bytes_of(&b->traffic);
    return a->rank != b->rank ? a->rank < b->rank : a->traffic.peer < b->traffic.peer;
}

static void add_pair(struct rank_pair pair)
{
    uint64_t read = pair.traffic.bytes[TRAFFIC_READ];
    uint64_t sent = bytes_of(&pair.traffic) - read;
    totals[pair.rank].values[BYTES_OUT] += sent;
    totals[pair.rank].values[BYTES_IN] += read;
    totals[pair.traffic.peer].values[BYTES_OUT] += read;
    totals[pair.traffic.peer].values[BYTES_IN] += sent;
    pair_count++;
    for (size_t i = 0; i < PAIRS_SHOWN; i++) {
        if (goes_before(&pair, &pairs[i])) {
            struct rank_pair displaced = pairs[i];
            pairs[i] = pair;
            pair = displaced;
        }
    }
    for (size_t kind = 0; kind < TRAFFIC_KINDS; kind++)
        rest.bytes[kind] += pair.traffic.bytes[kind];
}

void profile_report_receive(const struct packet *packet)
{
    struct profile_summary summary;
    if (packet->size < sizeof summary)
        return;
    memcpy(&summary, packet->bytes, sizeof summary);
    if (!totals)
        totals = must_have(calloc(job_plan->rank_count, sizeof *totals));
    struct rank_totals *own = &totals[packet->rank];
    own->outcome = (enum profile_outcome)(summary.outcome % PROFILE_OUTCOMES);
    own->values[OUTSIDE] = summary.outside;
    own->values[ELAPSED] = summary.elapsed;
    for (size_t call = 0; call < BLOCKING_CALL_COUNT; call++) {
        own->values[call] = summary.times[call];
        own->values[ALL_CALLS] += summary.times[call];
        calls[call] += summary.calls[call];
        calls[ALL_CALLS] += summary.calls[call];
    }
    struct rank_pair pair = {.rank = packet->rank};
    for (size_t at = sizeof summary; at + sizeof pair.traffic <= packet->size;
         at += sizeof pair.traffic) {
        memcpy(&pair.traffic, (const char *)packet->bytes + at, sizeof pair.traffic);
        if (pair.traffic.peer < job_plan->rank_count)
            add_pair(pair);
    }
}

/* A quantity over the ranks that have counted. */
struct spread {
    size_t quantity;
    double mean, least, most;
    unsigned count, least_rank, most_rank;
};

static struct spread spread_of(size_t quantity)
{
    struct spread spread = {.quantity = quantity};
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (totals[rank].outcome < PROFILE_UNFINISHED)
            continue;
        double value = (double)totals[rank].values[quantity];
        if (spread.count == 0 || value < spread.least) {
            spread.least = value;
            spread.least_rank = rank;
        }
        if (spread.count == 0 || value > spread.most) {
            spread.most = value;
            spread.most_rank = rank;
        }
        spread.mean += value;
        spread.count++;
    }
    spread.mean /= spread.count ? spread.count : 1;
    return spread;
}

static int compare_means(const void *first, const void *second)
{
    const struct spread *a = first;
    const struct spread *b = second;
    return (a->mean < b->mean) - (a->mean > b->mean);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static void print_time(const char *label, struct spread time, double elapsed)
{
    char count[24] = "";
    if (time.quantity <= ALL_CALLS)
        (void)snprintf(count, sizeof count, "%llu", (unsigned long long)calls[time.quantity]);
    SAY("  %-25s %10s %5.1f%% %10.1f %10.1f %5u %10.1f %5u", label, count,
        100 * ratio(time.mean, elapsed), time.mean / 1e6, time.least / 1e6, time.least_rank,
        time.most / 1e6, time.most_rank);
}

static void print_times(double elapsed)
{
    struct spread times[BLOCKING_CALL_COUNT];
    size_t count = 0;
    for (size_t call = 0; call < BLOCKING_CALL_COUNT; call++)
        if (calls[call])
            times[count++] = spread_of(call);
    qsort(times, count, sizeof *times, compare_means);
    SAY("  %-25s %10s %6s %10s %10s %5s %10s %5s", "time by call", "calls", "share", "mean ms",
        "min ms", "rank", "max ms", "rank");
    for (size_t i = 0; i < count; i++)
        print_time(call_names[times[i].quantity], times[i], elapsed);
    print_time("all these calls", spread_of(ALL_CALLS), elapsed);
    print_time("outside them", spread_of(OUTSIDE), elapsed);
}

static void print_pair(const char *label, const struct peer_traffic *traffic)
{
    SAY("  %-25s %17llu %17llu %17llu", label, (unsigned long long)traffic->bytes[TRAFFIC_WRITTEN],
        (unsigned long long)traffic->bytes[TRAFFIC_READ],
        (unsigned long long)traffic->bytes[TRAFFIC_PASSIVE]);
}

static void print_pairs(void)
{
    char label[64];
    if (pair_count == 0) {
        SAY("  bytes by peer: none in writes, reads or passive messages");
        return;
    }
    SAY("  %-25s %17s %17s %17s", "bytes by peer", "written", "read", "passive");
    for (size_t i = 0; i < smaller(pair_count, PAIRS_SHOWN); i++) {
        (void)snprintf(label, sizeof label, "rank %u, peer %u", pairs[i].rank,
                       (unsigned)pairs[i].traffic.peer);
        print_pair(label, &pairs[i].traffic);
    }
    if (pair_count <= PAIRS_SHOWN)
        return;
    (void)snprintf(label, sizeof label, "the other %zu", pair_count - PAIRS_SHOWN);
    print_pair(label, &rest);
}

static void print_imbalance(const char *label, size_t quantity, double unit)
{
    struct spread spread = spread_of(quantity);
    if (spread.most > 0)
        SAY("  %-25s %8.2f %14.0f %14.0f %5u %14.0f %5u", label, spread.most / spread.mean,
            spread.mean / unit, spread.least / unit, spread.least_rank, spread.most / unit,
            spread.most_rank);
}

static void print_exceptions(void)
{
    static const char *const texts[PROFILE_COMPLETE] = {
        [PROFILE_LOST] =
            "left out: never started, or on a host that was lost or had no shared memory",
        [PROFILE_UNINITIALISED] = "left out: ended before gaspi_proc_init had succeeded",
        [PROFILE_UNCOUNTED] = ("left out: not using libGPI2-stats; if the program is linked "
                               "statically, link libGPI2-stats.a in place of libGPI2.a"),
        [PROFILE_UNFINISHED] = "ended without gaspi_proc_term, and counted until then",
    };
    for (enum profile_outcome outcome = 0; outcome < PROFILE_COMPLETE; outcome++) {
        struct ranges ranks = {0};
        for (unsigned rank = 0; rank < job_plan->rank_count; rank++)
            if (totals[rank].outcome == outcome)
                ranges_add(&ranks, rank);
        if (ranks.count)
            SAY("  %s %s: %s", ranges_noun(&ranks), ranks.text, texts[outcome]);
    }
}

void profile_report_print(void)
{
    if (!totals)
        totals = must_have(calloc(job_plan->rank_count, sizeof *totals));
    struct spread elapsed = spread_of(ELAPSED);
    if (elapsed.count == 0) {
        SAY("there is no profile:");
        print_exceptions();
        return;
    }
    SAY("profile of %u rank%s, over a mean of %.1f ms from gaspi_proc_init on:", elapsed.count,
        elapsed.count > 1 ? "s" : "", elapsed.mean / 1e6);
    print_times(elapsed.mean);
    print_pairs();
    SAY("  %-25s %8s %14s %14s %5s %14s %5s", "imbalance", "max/mean", "mean", "min", "rank", "max",
        "rank");
    print_imbalance("us outside the calls", OUTSIDE, MICROSECOND);
    print_imbalance("bytes out", BYTES_OUT, 1);
    print_imbalance("bytes in", BYTES_IN, 1);
    print_exceptions();
}
