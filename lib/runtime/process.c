/* Start-up, which wires the layers together, and the calls that say who this rank is. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/shortage.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/check/check.h"
#include "lib/coll/calls/mirror.h"
#include "lib/coll/engine/revocation.h"
#include "lib/coll/group.h"
#include "lib/coll/shrink/agreement_table.h"
#include "lib/coll/ucc/offload.h"
#include "lib/coll/unexpected_queue.h"
#include "lib/events/monitor.h"
#include "lib/fault/backtrace.h"
#include "lib/fault/detector.h"
#include "lib/fault/kill.h"
#include "lib/inbox/handler.h"
#include "lib/lock/lock_owner.h"
#include "lib/memory/annotations.h"
#include "lib/memory/attachment.h"
#include "lib/memory/file/file_sync.h"
#include "lib/memory/region.h"
#include "lib/memory/remote_segment.h"
#include "lib/memory/segment.h"
#include "lib/net/peer.h"
#include "lib/net/ping.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/net/shared_file.h"
#include "lib/plan/background.h"
#include "lib/progress/progress_thread.h"
#include "lib/rma/atomic.h"
#include "lib/rma/gpu/chunk_server.h"
#include "lib/rma/gpu/gpu_lane.h"
#include "lib/rma/passive.h"
#include "lib/rma/queue.h"
#include "lib/rma/queue_table.h"
#include "lib/rma/request/typed_atomic.h"
#include "lib/rma/send/send_lane.h"
#include "lib/runtime/affinity.h"
#include "lib/runtime/shutdown.h"
#include "lib/runtime/statistics.h"
#include "lib/runtime/wait_reason.h"
#include "lib/state/answer.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/runtime.h"

static bool has_published; /* in the current gaspi_proc_init */

static gaspi_return_t cannot_start_thread(void)
{
    log_line("cannot set up the progress thread: %m; %s", resource_remedy(errno));
    return errno == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERROR;
}

/* A child shares its parent's shared memory and connections, but is no rank. Its calls, such as
 * those of exit handlers, must not reach them. */
static void disable_in_child(void)
{
    runtime.phase = PHASE_FORKED;
    queues_hide();
    regions_hide();
    fds_close_in_child();
}

static bool watch_forks(void)
{
    static bool is_watching;
    is_watching = is_watching || pthread_atfork(NULL, NULL, disable_in_child) == 0;
    return is_watching;
}

static void register_handlers(void)
{
    ping_open();
    shared_files_open();
    kill_open();
    remote_segments_open();
    segments_open();
    file_syncs_open();
    atomics_open();
    typed_atomics_open();
    lock_owner_open();
    passive_open();
    handlers_open(queues_prepare_for_handlers);
    send_lanes_open();
    gpu_lanes_open();
    chunk_server_open();
    events_open();
    agreements_open();
    attachments_open();
    unexpected_register_handlers();
    revocations_open();
    plans_open();
}

static gaspi_return_t open_transports(void)
{
    struct transport_host host = {
        .rank = runtime.job.rank,
        .rank_count = runtime.job.rank_count,
        .local_rank = runtime.job.local_rank,
        .local_count = runtime.job.local_count,
        .launcher_reports_deaths = runtime.job.launcher == LAUNCHER_GASPI_RUN,
        .launcher_pid = runtime.job.launcher_pid,
        .config = &config,
        .wakeup = &runtime.wakeup,
        .silence_limit = detector_silence_limit(),
        .find_region = region_find_for_transport,
        .report = detector_on_report,
        .note_progress = monitor_note_progress,
        .has_exited = peer_has_exited,
        .is_suspected = detector_is_probing,
        .is_successor = detector_is_successor,
        .deliver = message_deliver,
        .obey_kill = kill_obey,
    };
    gaspi_return_t status = routes_open(&host, check_open());
    return status == GASPI_SUCCESS ? routes_publish(offload_mode()) : status;
}

/* Everything up to publishing where this rank listens. After TIMEOUT it starts over. */
static gaspi_return_t prepare(void)
{
    if (!settings_load())
        return GASPI_ERR_ENV;
    backtrace_open();
    /* The kernel registers a process for membarrier much faster before it has threads. */
    if (!rcu_register_thread() || !watch_forks())
        return out_of_memory("a thread");
    if (!runtime.has_been_up) {
        const struct job *job;
        gaspi_return_t status = bootstrap_join(&config, &runtime.wakeup, &job);
        if (status != GASPI_SUCCESS)
            return status;
        runtime.job = *job;
        runtime.pid = getpid();
        log_set_rank(job->rank);
    }
    wait_reasons_open();
    wait_reasons_note_phase(ACTIVITY_JOINING);
    affinity_pin_if_asked(runtime.job.local_rank);
    register_handlers();
    if (!detector_open() || !peers_open() || !messages_open() || !rpcs_open() || !queues_open() ||
        !groups_open())
        return out_of_memory("the tables of ranks, queues and groups");
    /* Once this rank has published, the others count on it. So all that can fail comes first. */
    progress_thread_hold();
    return progress_thread_open() && progress_thread_start() ? open_transports()
                                                             : cannot_start_thread();
}

static gaspi_return_t advance(void)
{
    if (!has_published) {
        stdio_plug(); /* for whatever libc and the other libraries open */
        gaspi_return_t status = prepare();
        stdio_unplug();
        if (status != GASPI_SUCCESS)
            return status;
        has_published = true;
    }
    gaspi_return_t status = bootstrap_is_complete();
    if (status == GASPI_SUCCESS)
        routes_explain_fallback();
    return status;
}

static gaspi_return_t await_others(gaspi_timeout_t timeout)
{
    uint64_t deadline = deadline_of(timeout);
    for (;;) {
        uint32_t armed = futex_event_arm(&runtime.wakeup);
        gaspi_return_t status = advance();
        uint64_t now = clock_now();
        if (status != GASPI_TIMEOUT || now >= deadline)
            return status;
        futex_event_sleep(&runtime.wakeup, armed, smaller(LONGEST_SLEEP, deadline - now));
    }
}

static gaspi_return_t initialise(gaspi_timeout_t timeout)
{
    if (runtime.phase == PHASE_UP || runtime.phase == PHASE_LEAVING)
        return GASPI_ERR_INITED;
    gaspi_return_t status = shutdown_complete(timeout);
    if (status != GASPI_SUCCESS)
        return status;
    if (runtime.phase == PHASE_FORKED) {
        log_line(
            "cannot start in the forked child of a rank; fork before gaspi_proc_init, or exec");
        return GASPI_ERROR;
    }
    if (runtime.phase == PHASE_DOWN) {
        config_freeze(true);
        runtime.phase = PHASE_JOINING;
        has_published = false;
    }
    status = await_others(timeout);
    if (status == GASPI_SUCCESS) {
        annotations_open();
        mirrors_open();
        queues_create_configured();
        check_start();
        progress_thread_release();
        detector_start();
        wait_reasons_note_phase(ACTIVITY_UP);
        if (!runtime.has_been_up && runtime.job.rank == 0)
            statistics_explain_missing_trace();
        runtime.has_been_up = true;
        runtime.phase = PHASE_UP;
    } else if (status != GASPI_TIMEOUT) {
        wait_reasons_note_phase(ACTIVITY_BEFORE_INIT);
        shutdown_free_all();
        progress_thread_close();
        config_freeze(false);
        runtime.phase = PHASE_DOWN;
    }
    return status;
}

#pragma weak gaspi_proc_init = pgaspi_proc_init
gaspi_return_t pgaspi_proc_init(gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    /* PMIx, hwloc and rdma-core compute with floating-point numbers, and their threads inherit the
     * program's traps. */
    fenv_t floating_point;
    feholdexcept(&floating_point);
    int cancel_state = cancel_disable();
    tsan_release_for(ORDER_ALL);
    tsan_ignore_begin();
    gaspi_return_t status = initialise(timeout);
    tsan_ignore_end();
    fesetenv(&floating_point);
    cancel_restore(cancel_state);
    return status;
}

#pragma weak gaspi_initialized = pgaspi_initialized
gaspi_return_t pgaspi_initialized(gaspi_number_t *initialized)
{
    return ANSWER(initialized, runtime_is_up());
}

#pragma weak gaspi_proc_rank = pgaspi_proc_rank
gaspi_return_t pgaspi_proc_rank(gaspi_rank_t *rank)
{
    return runtime.has_been_up ? ANSWER(rank, runtime.job.rank) : GASPI_ERR_NOINIT;
}

#pragma weak gaspi_proc_num = pgaspi_proc_num
gaspi_return_t pgaspi_proc_num(gaspi_rank_t *count)
{
    return runtime.has_been_up ? ANSWER(count, runtime.job.rank_count) : GASPI_ERR_NOINIT;
}

#pragma weak gaspi_proc_local_rank = pgaspi_proc_local_rank
gaspi_return_t pgaspi_proc_local_rank(gaspi_rank_t *rank)
{
    return runtime_is_up() ? ANSWER(rank, runtime.job.local_rank) : GASPI_ERR_NOINIT;
}

#pragma weak gaspi_proc_local_num = pgaspi_proc_local_num
gaspi_return_t pgaspi_proc_local_num(gaspi_rank_t *count)
{
    return runtime_is_up() ? ANSWER(count, runtime.job.local_count) : GASPI_ERR_NOINIT;
}
