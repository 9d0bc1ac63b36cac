/* gaspix_abort: the one call with which the library ends the process on the program's word. */
#include <GASPIX_Recovery.h>
#include <PGASPI.h>
#include <stdio.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/signals.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/state/runtime.h"
#include "lib/util/thread.h"

#define FLUSH_TIME (2 * SECOND)
#define KILL_TIME (10 * SECOND)

static _Atomic bool is_flushed;

static void *flush_all(void *unused)
{
    (void)fflush(NULL);
    is_flushed = true;
    return unused;
}

/* fflush(NULL) locks every stream, and so waits for ever behind a thread that reads stdin. */
static void flush_streams(void)
{
    (void)fflush(stdout);
    (void)fflush(stderr);
    if (runtime.phase == PHASE_FORKED || !thread_start(NULL, flush_all, NULL))
        flush_all(NULL);
    for (uint64_t end = clock_now() + FLUSH_TIME; !is_flushed && clock_now() < end;)
        sleep_uncancelled(MILLISECOND);
}

static void kill_other_ranks(void)
{
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++)
        if (rank != runtime.job.rank)
            pgaspi_proc_kill(rank, GASPI_TEST);
    uint64_t end = clock_now() + KILL_TIME;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        uint64_t now = clock_now();
        if (rank != runtime.job.rank)
            pgaspi_proc_kill(rank, now < end ? (end - now) / MILLISECOND : GASPI_TEST);
    }
}

void gaspix_abort(int status)
{
    /* Only the low byte reaches the parent, and a failure must not turn into a success. */
    if (status != 0 && (status & 0xff) == 0)
        status = 1;
    cancel_disable();
    flush_streams();
    signals_block(); /* the launcher's SIGTERM would replace the status */
    if (runtime.phase != PHASE_FORKED && !bootstrap_abort(status) && runtime_is_up())
        kill_other_ranks();
    _exit(status);
}
