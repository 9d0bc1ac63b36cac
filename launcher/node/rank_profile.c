#include "launcher/node/rank_profile.h"

#include "launcher/plan/plan.h"
#include "launcher/util/fatal.h"

/* NULL for one that is unused, since reading it would make its pages real. */
static const struct profile_shard *shard_at(struct profile_head *head, unsigned index)
{
    return head->used_shards >> index & 1 ? profile_shard_at(head, job_plan->rank_count, index)
                                          : NULL;
}

static struct profile_summary sum_calls(struct profile_head *head)
{
    bool is_complete = head->ended != 0;
    uint64_t end = is_complete ? head->ended : fast_clock_read(&head->clock);
    struct profile_summary summary = {.outcome =
                                          is_complete ? PROFILE_COMPLETE : PROFILE_UNFINISHED,
                                      .elapsed = end - smaller(head->began, end)};
    summary.outside = summary.elapsed;
    for (unsigned index = 0; index < SHARDS; index++) {
        const struct profile_shard *shard = shard_at(head, index);
        for (size_t call = 0; shard && call < BLOCKING_CALL_COUNT; call++) {
            const struct call_account *account = &shard->accounts[call];
            /* The call in which a rank has died may well be where its time went. */
            bool is_open = !is_complete && account->open_since;
            uint64_t time = account->time + (is_open ? end - smaller(account->open_since, end) : 0);
            summary.calls[call] += account->calls + is_open;
            summary.times[call] += time;
            if (index == head->main_shard)
                summary.outside -= smaller(time, summary.outside);
        }
    }
    return summary;
}

static void put_traffic(struct buffer *body, struct profile_head *head, unsigned peer)
{
    struct peer_traffic traffic = {.peer = peer};
    bool has_any = false;
    for (unsigned index = 0; index < SHARDS; index++) {
        const struct profile_shard *shard = shard_at(head, index);
        for (size_t kind = 0; shard && kind < TRAFFIC_KINDS; kind++) {
            traffic.bytes[kind] += shard->bytes[peer][kind];
            has_any |= traffic.bytes[kind] > 0;
        }
    }
    if (has_any)
        must_add(body, &traffic, sizeof traffic);
}

void rank_profile_put(struct buffer *body, struct profile_head *head, enum activity_phase phase)
{
    struct profile_summary summary = {.outcome = phase < ACTIVITY_UP ? PROFILE_UNINITIALISED
                                                                     : PROFILE_UNCOUNTED};
    if (head->began)
        summary = sum_calls(head);
    must_add(body, &summary, sizeof summary);
    for (unsigned peer = 0; head->began && peer < job_plan->rank_count; peer++)
        put_traffic(body, head, peer);
}
