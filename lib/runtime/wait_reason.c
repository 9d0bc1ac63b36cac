#include "lib/runtime/wait_reason.h"

#include <sys/mman.h>

#include "lib/bootstrap/bootstrap.h"
#include "lib/coll/team.h"
#include "lib/runtime/wait_details.h"
#include "lib/state/runtime.h"

static struct activity_head *_Atomic page;
static char *mapping;
static size_t mapping_size;
static THREAD_LOCAL unsigned own_index; /* 1 + that of the entry which this thread has used last */

void wait_reasons_close(void)
{
    if (atomic_exchange(&page, NULL))
        munmap(mapping, mapping_size);
}

static struct activity *entry_at(unsigned index)
{
    return activity_at(page, runtime.job.rank_count, index);
}

void wait_reasons_note_phase(enum activity_phase phase)
{
    if (page)
        page->phase = phase;
}

/* Another thread's polled entry is left to it, unless that is out of date. */
static bool claim(unsigned index)
{
    struct activity *entry = entry_at(index);
    unsigned state = entry->state;
    bool is_available = state == ACTIVITY_FREE ||
                        (state == ACTIVITY_POLLED && (entry->thread == (uintptr_t)&this_thread ||
                                                      entry->time + POLL_MEMORY < clock_now()));
    return is_available && atomic_compare_exchange_strong(&entry->state, &state, ACTIVITY_CHANGING);
}

static bool claim_any(void)
{
    if (own_index && claim(own_index - 1))
        return true;
    for (unsigned index = 0; index < ACTIVITY_ENTRIES; index++) {
        if (claim(index)) {
            own_index = index + 1;
            return true;
        }
    }
    return false;
}

static void list_members(struct activity *entry, const struct team *team)
{
    entry->has_all_ranks = team->size == runtime.job.rank_count;
    if (entry->has_all_ranks)
        return;
    memset(entry->members, 0, runtime.job.rank_count / CHAR_BIT + 1);
    for (const gaspi_rank_t *rank = team->members; rank < team->members + team->size; rank++)
        entry->members[*rank / CHAR_BIT] |= (unsigned char)(1U << *rank % CHAR_BIT);
}

/* A blocked wait stays in the report until its call returns. It is rewritten only if it has
 * changed, since the launcher misses it meanwhile. */
static void publish(const struct waiter *waiter, uint64_t time, bool has_timed_out)
{
    enum {
        START = offsetof(struct activity, collective_id),
        SIZE = offsetof(struct activity, members) - START
    };
    const struct wait_reason *wait_reason = &waiter->wait_reason;
    bool is_told = page && wait_reason->format;
    struct activity details;
    memset(&details, 0, sizeof details);
    if (is_told)
        wait_details_describe(wait_reason, &details);
    /* A wait within a wait, or after one in the same call, leaves the first in the report. */
    if (!has_timed_out && this_thread.published_wait &&
        (!is_told || entry_at(own_index - 1)->time != time ||
         memcmp((char *)entry_at(own_index - 1) + START, (char *)&details + START, SIZE) == 0))
        return;
    runtime_withdraw_wait();
    if (!is_told || !claim_any())
        return;
    struct activity *own = entry_at(own_index - 1);
    memcpy((char *)own + START, (char *)&details + START, SIZE);
    if (wait_reason->kind == AWAITS_COLLECTIVE)
        list_members(own, wait_reason->collective->team);
    own->has_timeout = waiter->deadline != NEVER;
    own->thread = (uintptr_t)&this_thread;
    own->time = time;
    own->state = has_timed_out ? ACTIVITY_POLLED : ACTIVITY_BLOCKED;
    this_thread.published_wait = has_timed_out ? NULL : &own->state;
}

void wait_reasons_open(void)
{
    waiter_publish = publish;
    size_t size = activity_page_size(runtime.job.rank_count);
    mapping_size = size * runtime.job.local_count;
    mapping = bootstrap_map_activity(mapping_size);
    if (mapping)
        page = (struct activity_head *)(mapping + size * runtime.job.local_rank);
}
