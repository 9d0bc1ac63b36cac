/* A link's credits, its backlog and its completions. All is called under the lane's lock. */
#ifndef FARSIDE_VERBS_SEND_QUEUE_H
#define FARSIDE_VERBS_SEND_QUEUE_H

#include "transports/verbs/rma/lane_state.h"

/* A bit for each queue whose lane has readers. Anybody may read it. */
extern INTERNAL _Atomic unsigned verbs_reading_lanes;

/* Polls the lane's completion queue until it is empty, and retires what has completed. */
void send_queues_poll(struct verbs_lane *lane);
/* Puts the link into its lane's active list. */
void send_queue_activate(struct verbs_link *link);

/* On an open link: accounts for `count` requests that the caller posts now, the last of them
 * signalled, and sets aside a new budget. False if they have to wait. */
bool send_queue_renew_budget(struct verbs_link *link, size_t count);
void send_queue_revoke_budget(struct verbs_link *link);
/* Makes this the link's region, for the `count` work requests that were just accounted for. */
void send_queue_switch_region(struct verbs_link *link, const struct region *region, size_t count);

enum { SPARE_OPERATIONS = TRANSFER_LIST_MAX + 2 }; /* which a lane always keeps */

/* Frees all spare operations but that many. */
void send_queue_trim_spare(struct verbs_lane *lane, size_t kept);
/* Makes sure that so many operations can be appended. */
bool send_queue_reserve(struct verbs_lane *lane, size_t count);
/* The link takes over the operation's command. */
void send_queue_append(struct verbs_link *link, const struct operation *operation);
/* Gives the request that was just appended a completion. This takes a spare operation too. */
void send_queue_track(struct verbs_link *link, struct completion *completion);
/* Releases the completions that await work requests up to that number. */
void send_queue_release_trackers(struct verbs_link *link, uint64_t number, gaspi_return_t status);
/* Takes the first operation off the backlog, once nothing is left to do for it. */
void send_queue_end_first(struct verbs_link *link);
/* True if a read was among the operations. */
bool send_queue_drop_backlog(struct verbs_link *link);

/* Drops the notifications that wait for reads, without storing them. */
void send_queue_drop_readers(struct verbs_link *link);

/* The number of a work request whose completion shows that all writes so far are in the target's
 * memory. If that is a new remote flush, `send_queue_advance` posts it. */
uint64_t send_queue_mark_placed(struct verbs_link *link);
/* Posts what it can of the backlog, and asks for the completions that the marks need. */
void send_queue_advance(struct verbs_link *link);
/* For a link that has become idle: expects the next burst to be like the one that is over. */
void send_queue_learn_burst(struct verbs_link *link);
/* After the post, a signalled one, that has reached `burst_end`: adds the remote flush. */
void send_queue_end_burst(struct verbs_link *link);
/* At each tick. */
void send_queue_probe(struct verbs_link *link);
/* The queue pair is gone: counts all requests as done, so that nobody waits for a mark. */
void send_queue_retire_all(struct verbs_link *link);
/* Whether unfinished work requests may touch the region. Asks for their completion if so. */
bool send_queue_mark_region(struct verbs_link *link, const struct region *region);
/* ibv_post_send has failed, from `link->refused` on. */
COLD void send_queue_refuse(struct verbs_link *link);

static inline uint64_t send_queue_wr_id(const struct verbs_link *link, uint64_t number)
{
    return (uint64_t)link->peer->entry.rank << 32 | (uint32_t)number;
}

static inline uint64_t send_queue_posted(const struct verbs_link *link)
{
    return link->granted - (uint64_t)link->budget;
}

static inline bool send_queue_is_idle(const struct verbs_link *link)
{
    return !link->backlog.first && !link->has_unflushed && link->retired == send_queue_posted(link);
}

/* Whether a new request may go straight to the NIC, given room. */
static inline bool send_queue_is_open(const struct verbs_link *link)
{
    return !link->backlog.first && !link->owes_flush && !link->is_closing &&
           link->state == LINK_READY;
}

/* Records a write that is to be the next work request. False if that must be fenced. */
static ALWAYS_INLINE bool send_queue_admit_write(struct verbs_link *link,
                                                 const struct region *local, uint64_t local_address,
                                                 uint64_t address, size_t size, bool is_flag)
{
    if (link->is_trusted) {
        link->pending.word_end = link->pending.block_end = address + size;
        return true;
    }
    struct write_range write = {.start = address,
                                .end = address + size,
                                .source = local_address,
                                .generation = local->descriptor.generation,
                                .number = send_queue_posted(link) + 1};
    if (!pending_writes_add(&link->pending, write, is_flag))
        return false;
    link->has_unflushed = true;
    return true;
}

#endif
