/* The caller may be a signal handler that has interrupted a thread holding any lock, malloc's
 * included. So the progress thread does the work, and the caller waits only while that moves on. */
#include "lib/runtime/shutdown.h"

#include <unistd.h>

#include "checkpoint/checkpoint.h"
#include "common/log.h"
#include "common/signals.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/check/check.h"
#include "lib/coll/engine/staging.h"
#include "lib/coll/group.h"
#include "lib/coll/shrink/agreement_table.h"
#include "lib/coll/unexpected_queue.h"
#include "lib/events/monitor.h"
#include "lib/fault/detector.h"
#include "lib/inbox/handler.h"
#include "lib/lock/claim_table.h"
#include "lib/memory/annotations.h"
#include "lib/memory/attachment.h"
#include "lib/memory/copier.h"
#include "lib/memory/file/file_table.h"
#include "lib/memory/gpu_export.h"
#include "lib/memory/gpu_import.h"
#include "lib/memory/region.h"
#include "lib/memory/remote_segment.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/plan/plan_table.h"
#include "lib/progress/progress_thread.h"
#include "lib/progress/worker.h"
#include "lib/rma/gpu/chunk_server.h"
#include "lib/rma/gpu/gpu_lane.h"
#include "lib/rma/passive.h"
#include "lib/rma/queue.h"
#include "lib/rma/request/follower.h"
#include "lib/rma/send/send_lane.h"
#include "lib/rma/wait.h"
#include "lib/runtime/wait_reason.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

#define RETRY_DELAY (200 * MICROSECOND)
#define RETURN_TIME (4 * LONGEST_SLEEP) /* for blocked calls to notice, and return */
#define STUCK_TIME (3 * SECOND)         /* that the progress thread may go without using CPU */
/* A signal handler may have interrupted a copy to a neighbour, which then never ends. */
#define INTERRUPTED_TIME (500 * MILLISECOND)
#define WATCH_INTERVAL (10 * MILLISECOND)

enum stage {
    STAGE_IDLE,
    STAGE_DRAIN,
    STAGE_GOODBYE,
    STAGE_LEFT,   /* nothing is freed, as a call has been interrupted */
    STAGE_FREED,  /* all but the progress thread */
    STAGE_JOINED, /* one of the callers has joined that thread */
};

/* A call that ends during the first grace period may still have made a segment or a queue, which
 * RCU sections can find until the second is over. */
enum { GRACE_PERIODS = 2 };

static void advance(struct progress_task *task);

static struct {
    struct progress_task task;
    _Atomic enum stage stage;
    _Atomic bool has_interrupted_call; /* which cannot be waited for */
    _Atomic bool is_inside_call;       /* the same, but not merely assumed, as it is at exit */
    _Atomic bool awaits_others;        /* other ranks or threads, so the caller's timeout counts */
    _Atomic bool has_lost_files;       /* which all callers are to hear of */
    struct futex_event wakeup;

    /* For the progress thread alone. */
    uint64_t stage_began;
    struct grace_period grace_period;
    unsigned graces_passed;
} leaving = {.task.run = advance, .grace_period.covers_calls = true};

static void enter_stage(enum stage stage)
{
    leaving.stage_began = clock_now();
    leaving.stage = stage;
}

static bool has_stage_lasted(uint64_t time)
{
    return clock_now() > leaving.stage_began + time;
}

static void hide_from_calls(void)
{
    queues_hide();
    regions_hide();
}

static bool have_threads_left(void)
{
    while (leaving.graces_passed < GRACE_PERIODS && grace_period_is_over(&leaving.grace_period)) {
        leaving.graces_passed++;
        hide_from_calls();
    }
    return leaving.graces_passed == GRACE_PERIODS;
}

void shutdown_free_all(void)
{
    annotations_close();
    bootstrap_report_ends(NULL);
    worker_close();
    handlers_close();
    progress_forget_tasks();
    plans_stop();
    groups_close();
    passive_detach();
    attachments_close();
    gpu_lanes_stop();
    remote_segments_close();
    routes_close();
    gpu_lanes_close();
    send_lanes_close();
    chunk_server_close();
    gpu_exports_close();
    copiers_close();
    check_close();
    pending_close();
    plans_close();
    checkpoints_close();
    followers_close();
    lock_owner_close();
    claims_close();
    stagings_close();
    regions_close();
    messages_close();
    events_close();
    queues_close();
    unexpected_close_all();
    agreements_close();
    passive_close();
    rpcs_close();
    detector_close();
    wait_reasons_close();
    bootstrap_forget();
}

/* False if it has to wait. */
static bool take_steps(void)
{
    if (leaving.stage == STAGE_IDLE) {
        hide_from_calls();
        leaving.graces_passed = 0;
        leaving.has_lost_files = false;
        enter_stage(STAGE_DRAIN);
    }
    if (!leaving.has_interrupted_call && !have_threads_left()) {
        leaving.awaits_others = has_stage_lasted(RETURN_TIME);
        return false;
    }
    if (leaving.stage == STAGE_DRAIN) {
        inboxes_discard();
        bool is_stuck = leaving.is_inside_call && has_stage_lasted(INTERRUPTED_TIME);
        leaving.awaits_others = !queues_are_drained(is_stuck) ||
                                (!is_stuck && !gpu_exports_recall_all()) ||
                                !routes_leave(LEAVE_DELIVER);
        if (leaving.awaits_others)
            return false;
        if (!is_stuck)
            gpu_imports_close();
        enter_stage(STAGE_GOODBYE);
    }
    bool is_overdue = has_stage_lasted(GOODBYE_TIME);
    if (leaving.stage == STAGE_GOODBYE &&
        !(routes_leave(is_overdue ? LEAVE_OVERDUE : LEAVE_GOODBYE) && bootstrap_leave())) {
        leaving.awaits_others = is_overdue;
        return false;
    }
    leaving.awaits_others = false;
    /* Only after the goodbye. Before it, a peer would take a closed region for a deleted one, and
     * its reads would succeed without data. */
    regions_shut_out_peers();
    bool may_free = leaving.graces_passed == GRACE_PERIODS;
    if (may_free) {
        shutdown_free_all();
        progress_thread_quit();
    }
    enter_stage(may_free ? STAGE_FREED : STAGE_LEFT);
    return true;
}

static void advance(struct progress_task *task)
{
    /* A caller that was held up may request this only after the next gaspi_proc_init. */
    if (!runtime_is_leaving()) {
        leaving.has_interrupted_call = false;
        return;
    }
    if (take_steps())
        futex_event_signal(&leaving.wakeup);
    else
        progress_schedule(task, RETRY_DELAY);
}

/* The phase is PHASE_LEAVING. If a call was interrupted, as at exit, other threads stay blocked
 * instead of returning errors. */
static void request_steps(bool has_interrupted_call)
{
    if (has_interrupted_call)
        leaving.has_interrupted_call = true;
    else
        waiters_interrupt();
    futex_event_signal(&runtime.wakeup);
    progress_request(&leaving.task);
}

static void begin(bool has_interrupted_call)
{
    enum phase phase = PHASE_UP;
    /* A signal handler's gaspi_proc_term between the change of phase and the request would wait for
     * steps that nobody takes. */
    sigset_t before = signals_block();
    bool is_first = atomic_compare_exchange_strong(&runtime.phase, &phase, PHASE_LEAVING);
    if (is_first || thread_is_in_library())
        leaving.is_inside_call = thread_is_in_library();
    if (is_first)
        wait_reasons_note_phase(ACTIVITY_LEAVING);
    if (is_first || (phase == PHASE_LEAVING && has_interrupted_call))
        request_steps(has_interrupted_call);
    signals_restore(&before);
}

static bool has_ended(void)
{
    enum stage stage = leaving.stage;
    return runtime.phase != PHASE_LEAVING || stage == STAGE_FREED ||
           (stage == STAGE_LEFT && leaving.has_interrupted_call);
}

/* Only the time spent waiting for others counts against the deadline. Also succeeds if the progress
 * thread is stuck. */
static gaspi_return_t await_end(uint64_t deadline)
{
    /* Added up sleep by sleep, so that time in which the process is stopped does not count. */
    uint64_t last_progress = 0;
    uint64_t stuck = 0;
    while (stuck < STUCK_TIME) {
        uint32_t armed = futex_event_arm(&leaving.wakeup);
        if (has_ended())
            return GASPI_SUCCESS;
        if (leaving.awaits_others && clock_now() >= deadline)
            return GASPI_TIMEOUT;
        uint64_t asleep_since = clock_now();
        futex_event_sleep(&leaving.wakeup, armed, WATCH_INTERVAL);
        uint64_t progress = progress_thread_cpu_time();
        /* In a signal handler, the progress thread may be spinning on a lock that this thread
         * holds. It may also be joining a worker that waits for storage. */
        stuck = (progress == last_progress && !file_table_is_writing()) || thread_is_in_library()
                    ? stuck + smaller(clock_now() - asleep_since, WATCH_INTERVAL)
                    : 0;
        last_progress = progress;
    }
    regions_shut_out_peers();
    return GASPI_SUCCESS;
}

/* Of several callers, one joins the progress thread and the others wait for that. It also writes
 * the segments' files, since a progress thread that waited for storage would count as stuck. */
static gaspi_return_t conclude(uint64_t deadline)
{
    if (await_end(deadline) == GASPI_TIMEOUT)
        return GASPI_TIMEOUT;
    sigset_t before = signals_block();
    enum stage stage = STAGE_FREED;
    if (atomic_compare_exchange_strong(&leaving.stage, &stage, STAGE_JOINED)) {
        int cancel_state = cancel_disable();
        progress_thread_close();
        leaving.has_lost_files = !file_table_close_all();
        config_freeze(false);
        leaving.has_interrupted_call = false;
        runtime.phase = PHASE_DOWN;
        leaving.stage = STAGE_IDLE;
        cancel_restore(cancel_state);
    } else if (stage != STAGE_JOINED) {
        leaving.has_lost_files |= !file_table_write_all();
        atomic_compare_exchange_strong(&runtime.phase, &(enum phase){PHASE_LEAVING},
                                       PHASE_ABANDONED);
    }
    while (leaving.stage == STAGE_JOINED)
        sleep_uncancelled(RETRY_DELAY);
    signals_restore(&before);
    return leaving.has_lost_files ? GASPI_ERROR : GASPI_SUCCESS;
}

#pragma weak gaspi_proc_term = pgaspi_proc_term
gaspi_return_t pgaspi_proc_term(gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    if (runtime.phase != PHASE_UP && runtime.phase != PHASE_LEAVING)
        return GASPI_ERR_NOINIT;
    tsan_release_for(ORDER_ALL);
    tsan_ignore_begin();
    begin(thread_is_in_library());
    gaspi_return_t status = conclude(deadline_of(timeout));
    tsan_ignore_end();
    tsan_acquire_for(ORDER_ALL);
    return status;
}

gaspi_return_t shutdown_complete(gaspi_timeout_t timeout)
{
    while (leaving.stage == STAGE_JOINED)
        sleep_uncancelled(RETRY_DELAY);
    if (runtime.phase == PHASE_DOWN)
        leaving.has_interrupted_call = false;
    if (runtime.phase != PHASE_ABANDONED)
        return GASPI_SUCCESS;
    gaspi_return_t status = GASPI_SUCCESS;
    if (!thread_is_in_library()) {
        leaving.has_interrupted_call = false;
        runtime.phase = PHASE_LEAVING;
        request_steps(false);
        status = conclude(deadline_of(timeout));
    }
    if (runtime.phase == PHASE_DOWN)
        return GASPI_SUCCESS;
    runtime.phase = PHASE_ABANDONED;
    if (status == GASPI_TIMEOUT)
        return status;
    log_line("cannot start again while the call that gaspi_proc_term interrupted has not returned; "
             "return from the signal handler or operator first");
    return GASPI_ERROR;
}

/* Not an exit handler, since programs still communicate in their static destructors. */
__attribute__((destructor(101))) static void leave_at_exit(void)
{
    if (runtime.pid != getpid())
        return; /* never started, or a forked child */
    int cancel_state = cancel_disable();
    tsan_ignore_begin();
    begin(true);
    await_end(larger(deadline_of(config.sn_timeout), clock_now() + detector_silence_limit()));
    file_table_write_all();
    bootstrap_finish();
    tsan_ignore_end();
    cancel_restore(cancel_state);
}
