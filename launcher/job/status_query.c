#include "launcher/job/status_query.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/launch/activity.h"
#include "launcher/io/output.h"
#include "launcher/job/status_fold.h"
#include "launcher/job/wait_graph.h"
#include "launcher/job/wireup.h"
#include "launcher/net/router.h"
#include "launcher/util/fatal.h"
#include "launcher/util/ranges.h"

#define ANSWER_TIMEOUT (2 * SECOND)

/* Consecutive entries that differ only in rank and time, and so share a line of the report. */
struct status_run {
    const struct status_entry *first, *end;
};

static struct {
    int serial;
    uint64_t deadline; /* 0 unless a query is under way */
    unsigned answers;
    struct buffer entries;
} query;

void status_query_begin(void)
{
    if (query.deadline)
        return;
    query.deadline = clock_now() + ANSWER_TIMEOUT;
    query.answers = 0;
    router_send(
        (struct packet){.kind = PACKET_STATUS_QUERY, .to = EVERY_HOST, .detail = ++query.serial});
}

static struct activity *add_entry(unsigned rank, int milliseconds, size_t size)
{
    struct status_entry entry = {rank, milliseconds, must_have(calloc(1, size))};
    must_add(&query.entries, &entry, sizeof entry);
    return entry.activity;
}

void status_query_receive(const struct packet *packet)
{
    if (!query.deadline || packet->detail != query.serial)
        return;
    if (packet->kind == PACKET_STATUS_DONE) {
        query.answers++;
        return;
    }
    struct activity *activity =
        add_entry(packet->rank, packet->value, larger(packet->size, sizeof *activity));
    memcpy(activity, packet->bytes, packet->size);
    activity->has_all_ranks = packet->size < activity_size(job_plan->rank_count);
    activity->text[ACTIVITY_TEXT - 1] = '\0';
}

static int compare_activities(const struct activity *a, const struct activity *b)
{
    if (a->collective_id != b->collective_id)
        return a->collective_id < b->collective_id ? -1 : 1;
    return a->state != b->state ? (int)a->state - (int)b->state : strcmp(a->text, b->text);
}

static int compare_entries(const void *first, const void *second)
{
    const struct status_entry *a = first;
    const struct status_entry *b = second;
    int order = compare_activities(a->activity, b->activity);
    return order ? order : (int)a->rank - (int)b->rank;
}

static int compare_runs(const void *first, const void *second)
{
    const struct status_entry *a = ((const struct status_run *)first)->first;
    const struct status_entry *b = ((const struct status_run *)second)->first;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : compare_entries(a, b);
}

/* The members of the run's collective that are not in it. Its entries are adjacent, but form
 * several runs if the members' ids for the group differ. */
static struct ranges find_absent(struct status_run run, struct status_run all)
{
    const struct activity *activity = run.first->activity;
    struct ranges absent = {0};
    if (!activity->collective_id)
        return absent;
    bool *is_present = must_have(calloc(job_plan->rank_count, sizeof *is_present));
    const struct status_entry *entry = run.first;
    while (entry > all.first && entry[-1].activity->collective_id == activity->collective_id)
        entry--;
    for (; entry < all.end && entry->activity->collective_id == activity->collective_id; entry++)
        is_present[entry->rank] = true;
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++)
        if (activity_has_member(activity, rank) && !is_present[rank])
            ranges_add(&absent, rank);
    free(is_present);
    return absent;
}

static void print_run(struct status_run run, struct status_run all)
{
    const struct activity *activity = run.first->activity;
    struct ranges ranks = {0};
    int least = INT_MAX;
    int most = 0;
    for (const struct status_entry *entry = run.first; entry < run.end; entry++) {
        ranges_add(&ranks, entry->rank);
        least = entry->milliseconds < least ? entry->milliseconds : least;
        most = entry->milliseconds > most ? entry->milliseconds : most;
    }
    char duration[64] = "";
    if (activity->state == ACTIVITY_BLOCKED && most - least < 1000)
        (void)snprintf(duration, sizeof duration, ", for %.1f s", most / 1e3);
    else if (activity->state == ACTIVITY_BLOCKED)
        (void)snprintf(duration, sizeof duration, ", for %.1f to %.1f s", least / 1e3, most / 1e3);
    struct ranges absent = find_absent(run, all);
    char absence[sizeof absent.text + 64] = "";
    if (absent.count)
        (void)snprintf(absence, sizeof absence,
                       absent.count > 1 ? "; ranks %s are not in it" : "; rank %s is not in it",
                       absent.text);
    const char *verb = activity->state == ACTIVITY_BLOCKED  ? "blocked in "
                       : activity->state == ACTIVITY_POLLED ? "polling "
                                                            : "";
    output_say(NO_RANK, "  %s %s: %s%s%s%s", ranges_noun(&ranks), ranks.text, verb, activity->text,
               duration, absence);
}

static struct status_run all_entries(void)
{
    const struct status_entry *first = (const struct status_entry *)query.entries.bytes;
    return (struct status_run){first, first ? first + query.entries.size / sizeof *first : NULL};
}

static void account_for_the_rest(void)
{
    bool *is_found = must_have(calloc(job_plan->rank_count, sizeof *is_found));
    struct status_run all = all_entries();
    for (const struct status_entry *entry = all.first; entry != all.end; entry++)
        is_found[entry->rank] = true;
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (is_found[rank])
            continue;
        struct activity *activity = add_entry(rank, 0, sizeof *activity);
        activity->has_ended = wireup_has_ended(rank);
        (void)snprintf(activity->text, sizeof activity->text, "%s",
                       activity->has_ended ? "ended"
                                           : "not started, or on a host that does not answer");
    }
    free(is_found);
}

static void print_entries(void)
{
    account_for_the_rest();
    struct status_run all = all_entries();
    size_t count = (size_t)(all.end - all.first);
    qsort(query.entries.bytes, count, sizeof *all.first, compare_entries);
    char *deadlock = wait_graph_explain(all.first, count, job_plan->rank_count);
    status_fold((struct status_entry *)query.entries.bytes, count, job_plan->rank_count);
    qsort(query.entries.bytes, count, sizeof *all.first, compare_entries);
    struct status_run *runs = must_have(calloc(count + 1, sizeof *runs));
    size_t run_count = 0;
    for (const struct status_entry *entry = all.first; entry < all.end; entry++) {
        if (entry == all.first || compare_activities(entry[-1].activity, entry->activity))
            runs[run_count++].first = entry;
        runs[run_count - 1].end = entry + 1;
    }
    qsort(runs, run_count, sizeof *runs, compare_runs);
    output_say(NO_RANK, "what the ranks are doing:");
    for (size_t i = 0; i < run_count; i++)
        print_run(runs[i], all);
    if (deadlock)
        output_say(NO_RANK, "  %s", deadlock);
    free(deadlock);
    free(runs);
    for (const struct status_entry *entry = all.first; entry < all.end; entry++)
        free(entry->activity);
    buffer_free(&query.entries);
}

uint64_t status_query_work(void)
{
    if (!query.deadline)
        return NEVER;
    if (query.answers < job_plan->host_count && clock_now() < query.deadline)
        return query.deadline;
    print_entries();
    query.deadline = 0;
    return NEVER;
}
