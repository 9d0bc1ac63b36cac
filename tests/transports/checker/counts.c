/* Round trips are counted by a logical clock. A request ends one round after it was posted, or
 * after the reads and atomics that its fence awaits. Polling its completion moves the clock there.
 */
#include "tests/transports/checker/counts.h"

#include "common/common.h"

static _Thread_local bool is_counted;
static struct checker_counts counts;
static uint64_t first_round, current_round, last_round;

struct checker_counts checker_take_counts(void)
{
    queues_enter();
    struct checker_counts taken = counts;
    taken.round_trips = (unsigned)(current_round - first_round);
    counts = (struct checker_counts){0};
    first_round = current_round = last_round;
    is_counted = true;
    queues_leave();
    return taken;
}

void count_doorbell(const struct ibv_send_wr *chain)
{
    if (!is_counted)
        return;
    counts.doorbells++;
    counts.chains += chain->next != NULL;
}

void count_request(struct request *request, const struct ibv_send_wr *wr)
{
    if (!is_counted)
        return;
    struct queue *sends = request->queue;
    counts.inline_max = sends->inline_max;
    counts.requests++;
    counts.completions += (wr->send_flags & IBV_SEND_SIGNALED) != 0;
    if (wr->send_flags & IBV_SEND_FENCE) {
        counts.fences++;
        sends->fence_round = sends->read_round;
    }
    request->round = larger(current_round, sends->fence_round) + 1;
    last_round = larger(last_round, request->round);
    if (wr->opcode == IBV_WR_RDMA_READ || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
        wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
        sends->read_round = request->round;
}

void count_completion(const struct request *request)
{
    current_round = larger(current_round, request->round);
}
