#include "lib/rma/send/budget.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "lib/state/refusal.h"

enum { CHARGE_BYTES = 64 << 10 };

/* Plain posts have no completions. So a marker follows each CHARGE_BYTES of them to one rank, and
 * they are charged until it is complete. */
struct budget_marker {
    struct completion completion;
    size_t bytes;
};

static _Atomic size_t held;
/* By queue and rank: bytes since the last marker. For the thread whose turn it is. */
static size_t *unmarked;

void budget_charge(size_t bytes)
{
    held += bytes;
}

void budget_release(size_t bytes)
{
    held -= bytes;
}

static void release_marker(struct completion *completion)
{
    struct budget_marker *marker = CONTAINER_OF(completion, struct budget_marker, completion);
    budget_release(marker->bytes);
    free(marker);
}

static bool post_marker(struct queue *queue, gaspi_rank_t rank, size_t bytes)
{
    struct budget_marker *marker = malloc(sizeof *marker);
    if (!marker)
        return false;
    *marker = (struct budget_marker){{.pending = 1, .done = release_marker}, bytes};
    budget_charge(bytes);
    gaspi_return_t status = queue_post_marker(queue, rank, &marker->completion);
    completion_release(&marker->completion, GASPI_SUCCESS);
    queue_progress(queue);
    return status == GASPI_SUCCESS;
}

static bool count_bytes(struct queue *queue, gaspi_rank_t rank, size_t bytes)
{
    size_t ranks = runtime.job.rank_count;
    if (!unmarked && !(unmarked = calloc(LANE_COUNT * ranks, sizeof *unmarked)))
        return false;
    size_t *count = &unmarked[(size_t)(queue - queues) * ranks + rank];
    if (*count >= CHARGE_BYTES) {
        if (!post_marker(queue, rank, *count))
            return false;
        *count = 0;
    }
    *count += bytes;
    return true;
}

gaspi_return_t budget_admit(struct queue *queue, gaspi_rank_t rank, size_t bytes)
{
    for (unsigned id = 0; id < QUEUE_MAX && held >= BUDGET_BYTES; id++)
        queue_progress(&queues[id]);
    if (held >= BUDGET_BYTES)
        return REFUSAL(
            GASPI_ERR_MEMALLOC,
            "%d MiB of handlers' posts wait to leave, which is the limit; see that their "
            "targets run and serve their inboxes",
            BUDGET_BYTES >> 20);
    return !bytes || count_bytes(queue, rank, bytes) ? GASPI_SUCCESS : out_of_memory("a request");
}

void budget_close(void)
{
    free(unmarked);
    unmarked = NULL;
    held = 0;
}
