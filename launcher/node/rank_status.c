#include "launcher/node/rank_status.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/launch/activity.h"
#include "launcher/net/router.h"
#include "launcher/node/active_threads.h"
#include "launcher/node/rank_profile.h"
#include "launcher/util/descendants.h"
#include "launcher/util/fatal.h"

static char *pages;
static struct activity *copy;

static struct activity_head *page_of(unsigned local_rank)
{
    return (struct activity_head *)(pages + activity_page_size(job_plan->rank_count) * local_rank);
}

static size_t profile_at(unsigned local_rank)
{
    return profile_offset(job_plan->rank_count, job_plan->local_count, local_rank);
}

/* Not a mapped file, since a full disk would turn a rank's store into SIGBUS. */
void rank_status_start(struct shared_handle *handle)
{
    unsigned count = job_plan->local_count;
    size_t size = job_plan->has_profile ? profile_at(count)
                                        : activity_page_size(job_plan->rank_count) * count;
    pages = shared_create("farside-activity", size, handle);
    if (!pages)
        *handle = (struct shared_handle){.fd = -1};
    copy = must_have(malloc(activity_size(job_plan->rank_count)));
}

void rank_status_put_profile(unsigned local_rank, struct buffer *body)
{
    if (pages && job_plan->has_profile)
        rank_profile_put(body, (struct profile_head *)(pages + profile_at(local_rank)),
                         page_of(local_rank)->phase);
}

/* Fills `copy`, and gives its age. False unless the entry is a thread's present wait. */
static bool read_entry(struct activity_head *page, unsigned index, int *milliseconds)
{
    const struct activity *activity = activity_at(page, job_plan->rank_count, index);
    unsigned state = activity->state;
    uint64_t time = activity->time;
    if (state == ACTIVITY_FREE)
        return false;
    memcpy(copy, activity, activity_size(job_plan->rank_count));
    if (copy->state != state || activity->state != state || activity->time != time)
        return false; /* it is changing, so that thread is not stuck there */
    uint64_t age = larger(clock_now(), time) - time;
    *milliseconds = (int)smaller(age / MILLISECOND, INT_MAX);
    return state == ACTIVITY_BLOCKED || (state == ACTIVITY_POLLED && age < POLL_MEMORY);
}

int rank_status_time_stuck(unsigned local_rank, pid_t process)
{
    if (!pages || page_of(local_rank)->phase != ACTIVITY_UP)
        return 0;
    int shortest = INT_MAX;
    unsigned blocked = 0;
    for (unsigned index = 0; index < ACTIVITY_ENTRIES; index++) {
        int milliseconds;
        if (!read_entry(page_of(local_rank), index, &milliseconds))
            continue;
        if (copy->state != ACTIVITY_BLOCKED || copy->has_timeout)
            return 0;
        shortest = milliseconds < shortest ? milliseconds : shortest;
        blocked++;
    }
    /* A blocked thread counts as active, as it polls or sleeps with a limit. */
    bool is_stuck =
        blocked > 0 && !descendants_is_stopped(process) && active_threads_count(process) <= blocked;
    return is_stuck ? shortest : 0;
}

static void send_activity(struct packet packet, const struct activity *activity, int milliseconds)
{
    bool has_members = activity->collective_id && !activity->has_all_ranks;
    packet.value = milliseconds;
    packet.bytes = activity;
    packet.size = has_members ? activity_size(job_plan->rank_count) : sizeof *activity;
    router_send(packet);
}

static void send_text(struct packet packet, const char *text)
{
    struct activity activity = {0};
    (void)snprintf(activity.text, sizeof activity.text, "%s", text);
    send_activity(packet, &activity, 0);
}

void rank_status_report(unsigned rank, unsigned local_rank, pid_t process, int query)
{
    struct packet packet = {
        .kind = PACKET_ACTIVITY, .to = HEAD_NODE, .rank = rank, .detail = query};
    static const char *const phases[] = {
        [ACTIVITY_BEFORE_INIT] = "not yet in gaspi_proc_init",
        [ACTIVITY_JOINING] = "in gaspi_proc_init",
        [ACTIVITY_UP] = "not waiting in any GASPI call",
        [ACTIVITY_LEAVING] = "in or past gaspi_proc_term",
    };
    if (!pages) {
        send_text(packet, "unknown, as the host has given gaspi_run no shared memory");
        return;
    }
    struct activity_head *page = page_of(local_rank);
    unsigned phase = page->phase % COUNT_OF(phases);
    bool is_stuck = rank_status_time_stuck(local_rank, process) > 0;
    bool has_told = descendants_is_stopped(process);
    if (has_told)
        send_text(packet, "stopped by a signal");
    for (unsigned index = 0; index < ACTIVITY_ENTRIES && phase == ACTIVITY_UP; index++) {
        int milliseconds;
        if (read_entry(page, index, &milliseconds)) {
            copy->is_rank_stuck = is_stuck;
            send_activity(packet, copy, milliseconds);
            has_told = true;
        }
    }
    if (!has_told)
        send_text(packet, phases[phase]);
}
