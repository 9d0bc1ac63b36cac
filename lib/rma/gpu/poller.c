#include "lib/rma/gpu/poller.h"

#include "common/clock.h"
#include "common/common.h"

#define SHORTEST_PAUSE (20 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND) /* the work may wait for a rank that is stopped */

static void on_timer(struct progress_task *task)
{
    struct gpu_poller *poller = CONTAINER_OF(task, struct gpu_poller, task);
    bool is_lively = atomic_exchange(&poller->is_prompt, false);
    enum poll_outcome outcome = poller->poll();
    uint64_t now = clock_now();
    if (is_lively || outcome == POLL_MOVED)
        poller->last_move = now;
    if (outcome != POLL_IDLE)
        progress_schedule(task,
                          smaller(SHORTEST_PAUSE + (now - poller->last_move) / 8, LONGEST_PAUSE));
}

void gpu_poller_open(struct gpu_poller *poller, enum poll_outcome (*poll)(void))
{
    poller->task.run = on_timer;
    poller->poll = poll;
    poller->is_prompt = false;
}

void gpu_poller_cover(struct gpu_poller *poller)
{
    /* on_timer sees the work, or this thread sees the flag cleared. Pairs with its exchange. */
    if (!atomic_exchange(&poller->is_prompt, true))
        progress_schedule(&poller->task, SHORTEST_PAUSE);
}
