#include "lib/check/access.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/memory/region.h"
#include "lib/net/peer.h"
#include "lib/state/runtime.h"

/* A target remembers so many of the latest accesses, and of their ranges. */
enum { RECORDS_MAX = 4096, RANGES_MAX = 1 << 20 };

struct access_record {
    struct access *access;
    gaspi_rank_t origin;
    uint64_t stamp, time; /* of its arrival */
    struct byte_range span;
};

/* Handlers run one at a time, as there is one transport. */
static struct {
    struct access_record *records; /* in rotation */
    size_t oldest, next;
    size_t ranges;
} history;

static void forget_oldest(void)
{
    struct access *access = history.records[history.oldest++ % RECORDS_MAX].access;
    history.ranges -= access->range_count;
    free(access);
}

void accesses_close(void)
{
    while (history.oldest < history.next)
        forget_oldest();
    free(history.records);
    history.records = NULL;
}

/* Fetches and accumulates are atomic against each other. */
static bool do_conflict(enum access_kind one, enum access_kind other)
{
    return one == ACCESS_WRITE || other == ACCESS_WRITE ||
           (one == ACCESS_READ && other == ACCESS_ACCUMULATE) ||
           (one == ACCESS_ACCUMULATE && other == ACCESS_READ);
}

static bool is_ordered(const struct access_record *earlier, const struct access_record *later)
{
    const struct access *first = earlier->access;
    const struct access *second = later->access;
    if (earlier->origin == later->origin &&
        (first->serial <= second->completed[first->queue] ||
         (first->queue == second->queue && first->kind != ACCESS_READ &&
          second->kind != ACCESS_READ)))
        return true;
    /* Whatever a dead rank has left half done is the survivors' to overwrite. */
    if (peer_is(earlier->origin, PEER_CORRUPT))
        return true;
    /* MPI may have ordered them, unless the second was posted before the first had arrived. */
    return second->has_hidden_order &&
           (runtime.job.host_of[later->origin] != runtime.job.host_of[runtime.job.rank] ||
            second->time >= earlier->time);
}

static bool find_overlap(const struct access *one, const struct access *other,
                         struct byte_range *overlap)
{
    for (size_t i = 0, j = 0; i < one->range_count && j < other->range_count;) {
        *overlap = (struct byte_range){larger(one->ranges[i].start, other->ranges[j].start),
                                       smaller(one->ranges[i].end, other->ranges[j].end)};
        if (overlap->start < overlap->end)
            return true;
        if (one->ranges[i].end <= other->ranges[j].start)
            i++;
        else
            j++;
    }
    return false;
}

const char *access_describe_queue(const struct access *access, char text[QUEUE_TEXT_MAX])
{
    (void)snprintf(text, QUEUE_TEXT_MAX, "queue %u", access->queue);
    return access->queue == PLAN_QUEUE ? "a plan's queue" : text;
}

static _Noreturn void report_race(const struct access_record *earlier,
                                  const struct access_record *later, struct byte_range overlap)
{
    static const char *const verbs[] = {"writes", "reads", "fetches", "accumulates into"};
    const struct access *first = earlier->access;
    const struct access *second = later->access;
    check_begin_failure();
    check_fail("nothing orders two transfers that overlap in segment %u of rank %u, bytes %" PRIu64
               " to %" PRIu64 ": rank %u %s them by %s on %s, and rank %u %s them by %s on "
               "%s; %s",
               first->segment, runtime.job.rank, overlap.start, overlap.end - 1, earlier->origin,
               verbs[first->kind], site_describe(&first->site, (char[SITE_TEXT_MAX]){0}),
               access_describe_queue(first, (char[QUEUE_TEXT_MAX]){0}), later->origin,
               verbs[second->kind], site_describe(&second->site, (char[SITE_TEXT_MAX]){0}),
               access_describe_queue(second, (char[QUEUE_TEXT_MAX]){0}),
               earlier->origin == later->origin
                   ? first->queue == PLAN_QUEUE
                         ? "let the second follow the first's `done`, or gaspix_plan_wait"
                         : "call gaspi_wait between them"
                   : "order them by a notification, a lock, or gaspi_wait and a barrier");
}

static void warn_of_overwrite(const struct access *access, gaspi_rank_t origin, const char *reason)
{
    struct known_site *known = site_keep(&access->site);
    if (known && !atomic_exchange(&known->is_warned_of, true))
        log_line(
            "check: warning: rank %u overwrites notification %u of segment %u of rank %u by %s "
            "%s; unless that is meant, wait for an answer first",
            origin, access->notified_id, access->notified_segment, runtime.job.rank,
            site_describe(&access->site, (char[SITE_TEXT_MAX]){0}), reason);
}

static bool sets_program_notification(const struct access *access)
{
    return access->sets_notification && access->notified_segment != LIBRARY_SEGMENT;
}

static bool set_one_slot(const struct access *one, const struct access *other)
{
    return sets_program_notification(one) && sets_program_notification(other) &&
           one->notified_generation == other->notified_generation &&
           one->notified_id == other->notified_id;
}

/* The records are in the order of their stamps, so only the newest can be unknown to the origin. */
static void look_for_race(const struct access_record *later)
{
    const struct access *second = later->access;
    for (size_t index = history.next; index-- > history.oldest;) {
        const struct access_record *earlier = &history.records[index % RECORDS_MAX];
        if (earlier->stamp <= second->known)
            return;
        const struct access *first = earlier->access;
        struct byte_range overlap;
        if (earlier->span.start < later->span.end && later->span.start < earlier->span.end &&
            first->generation == second->generation && do_conflict(first->kind, second->kind) &&
            !is_ordered(earlier, later) && find_overlap(first, second, &overlap))
            report_race(earlier, later, overlap);
        /* The slot does not show this while the first notification is still behind its access. */
        if (set_one_slot(first, second) && !is_ordered(earlier, later))
            warn_of_overwrite(second, later->origin,
                              "and cannot know that an earlier value was reset");
    }
}

static void look_at_slot(struct region *region, void *context)
{
    uint32_t *id_then_value = context;
    *id_then_value =
        *id_then_value < config.notification_num ? region->notifications->slots[*id_then_value] : 0;
}

static void look_for_overwrite(const struct access *access, gaspi_rank_t origin)
{
    uint32_t value = access->notified_id;
    if (!region_visit(access->notified_segment, access->notified_generation, look_at_slot,
                      &value) ||
        !value)
        return;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "before its value %u was reset", value);
    warn_of_overwrite(access, origin, reason);
}

/* NULL if it is malformed, or there is no memory. */
static struct access *read_access(const struct message *message)
{
    struct access *access =
        message->size >= sizeof *access ? malloc_retrying(message->size, "the checker") : NULL;
    if (!access)
        return NULL;
    memcpy(access, message->body, message->size);
    access->site.function[sizeof access->site.function - 1] = '\0';
    access->site.caller.file[sizeof access->site.caller.file - 1] = '\0';
    if (message->size == sizeof *access + access->range_count * sizeof *access->ranges &&
        access->kind <= ACCESS_ACCUMULATE && access->queue < CHECKED_QUEUES)
        return access;
    free(access);
    return NULL;
}

void access_handle(const struct message *message)
{
    struct access *access = read_access(message);
    if (access && sets_program_notification(access))
        look_for_overwrite(access, message->sender);
    if (!history.records)
        history.records = malloc_retrying(RECORDS_MAX * sizeof *history.records, "the checker");
    if (!access || !(access->range_count || access->sets_notification) || !history.records) {
        free(access);
        return;
    }
    struct access_record record = {
        .access = access, .origin = message->sender, .time = clock_now()};
    if (access->range_count)
        record.span = access->ranges[0];
    for (size_t i = 1; i < access->range_count; i++)
        record.span.end = larger(record.span.end, access->ranges[i].end);
    look_for_race(&record);
    record.stamp = access->range_count ? vector_clock_stamp(message->sender, access->reads)
                                       : vector_clock_stamp_notification();
    history.ranges += access->range_count;
    while (history.next - history.oldest == RECORDS_MAX || history.ranges > RANGES_MAX)
        forget_oldest();
    history.records[history.next++ % RECORDS_MAX] = record;
}
