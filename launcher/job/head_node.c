#include "launcher/job/head_node.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/common.h"
#include "launcher/io/input.h"
#include "launcher/io/output.h"
#include "launcher/job/policy.h"
#include "launcher/job/profile_report.h"
#include "launcher/job/signal_relay.h"
#include "launcher/job/status_query.h"
#include "launcher/job/stuck_job.h"
#include "launcher/job/wireup.h"
#include "launcher/net/router.h"
#include "launcher/node/agent.h"
#include "launcher/util/fatal.h"
#include "launcher/util/reaper.h"
#include "launcher/util/signal_names.h"

/* How long an interrupted or overdue job waits for the reader of its output. */
#define READER_TIMEOUT SECOND

static struct policy policy;
static int signal_fd, output_fd;
static int interruption;
static bool is_overdue;
static uint64_t time_limit; /* NEVER once it has passed */
static unsigned running;    /* ranks whose end is unknown */
static bool *has_answered;  /* by host: it is ready, or never will be */
static unsigned unanswered; /* hosts */

static void stop(int signal)
{
    router_send((struct packet){.kind = PACKET_STOP, .to = EVERY_HOST, .value = signal});
}

static void interrupt(int signal)
{
    /* At a debugger's terminal, Ctrl-C is for the debugger. */
    if (interruption != 0 || (signal == SIGINT && job_plan->debug))
        return;
    interruption = signal;
    policy_stop(&policy, STATUS_SIGNALLED + signal);
    stop(signal);
}

static void take_signals(void)
{
    bool is_direct;
    for (int signal; (signal = reaper_read_signal(signal_fd, &is_direct)) != 0;) {
        if (job_plan->forwarded_signals & signal_bit(signal) && !reaper_is_gone())
            signal_relay_note((struct signal_arrival){signal, HEAD_NODE, is_direct}, clock_now());
        else if (signal == SIGUSR1)
            status_query_begin();
        else
            interrupt(signal);
    }
}

/* A batch system's SIGTERM to the agents may be a mere warning, and otherwise that system kills the
 * job itself. So it ends the job only if the user has said how much time to leave. */
static void relay_signals(uint64_t *deadline)
{
    unsigned lone_host;
    for (int signal; (signal = signal_relay_take(clock_now(), &lone_host, deadline)) != 0;) {
        bool ends_ranks = signal == SIGTERM && !(job_plan->forwarded_signals & signal_bit(signal));
        /* A host that shuts down must not take a job along that is meant to outlive it. */
        if (!ends_ranks || job_plan->on_failure != ON_FAILURE_CONTINUE)
            lone_host = EVERY_HOST;
        if (ends_ranks && job_plan->has_grace && lone_host == EVERY_HOST)
            interrupt(signal);
        else if (signal != interruption)
            router_send((struct packet){
                .kind = PACKET_FORWARD, .to = EVERY_HOST, .rank = lone_host, .value = signal});
    }
}

static const char *host_name(unsigned rank)
{
    return job_plan->hosts[job_plan->host_of[rank]];
}

static void describe(struct rank_end end, const char *consequence)
{
    const char *host = host_name(end.rank);
    if (end.kind == END_EXITED) {
        output_say(end.rank, "rank %u on %s exited with status %d%s", end.rank, host, end.code,
                   consequence);
    } else if (end.kind == END_SIGNALLED) {
        output_say(end.rank, "rank %u on %s was killed by signal %d (%s)%s", end.rank, host,
                   end.code, strsignal(end.code), consequence);
    } else if (end.kind == END_LOST) {
        output_say(end.rank, "rank %u on %s was lost with its host%s", end.rank, host, consequence);
    } else {
        output_say(end.rank, "rank %u on %s cannot run %s: %s%s", end.rank, host,
                   job_plan->apps[plan_app_of(job_plan, end.rank)].command[0], strerror(end.code),
                   end.code == ENOENT ? "; check its interpreter, and that line's ending" : "");
    }
}

static void judge(struct rank_end end)
{
    enum verdict verdict = policy_judge(&policy, end);
    if (verdict != VERDICT_FINE)
        describe(end, verdict == VERDICT_ENDS_JOB ? "; ending the job" : "");
    if (verdict == VERDICT_ENDS_JOB)
        stop(SIGTERM);
}

static void judge_held_ends(uint64_t *deadline)
{
    /* Once all ranks have ended, none can call gaspi_proc_kill. */
    for (struct rank_end end;
         policy_release(&policy, running > 0 ? clock_now() : NEVER, &end, deadline);)
        judge(end);
}

static void rank_ended(struct rank_end end)
{
    if (wireup_has_ended(end.rank))
        return;
    /* A signal to the whole process group reaches us before a rank can have died of it. Reading it
     * first keeps that death from counting as a failure. */
    take_signals();
    end.time = clock_now();
    if (!policy_hold(&policy, end))
        judge(end);
    wireup_note_end(end.rank, end.kind != END_EXITED || end.code != 0);
    if (--running > 0)
        return;
    judge_held_ends(&(uint64_t){NEVER});
    router_send((struct packet){.kind = PACKET_FINISH, .to = EVERY_HOST});
}

static void rank_aborted(const struct packet *packet)
{
    int status = packet->value & 0xff;
    if (!policy_stop(&policy, status == 0 && packet->value != 0 ? STATUS_FAILURE : status))
        return;
    output_say(packet->rank, "rank %u on %s aborted the job with status %d%s%.*s", packet->rank,
               host_name(packet->rank), packet->value, packet->size > 0 ? ": " : "",
               (int)packet->size, (const char *)packet->bytes);
    stop(SIGTERM);
}

/* With -p, all hosts get the chance to answer, so that each that fails is named. */
static void note_answer(unsigned host)
{
    has_answered[host] = true;
    if (--unanswered > 0 || !job_plan->ping)
        return;
    if (policy.is_stopped)
        stop(SIGTERM);
    else
        router_send((struct packet){.kind = PACKET_START, .to = EVERY_HOST});
}

/* A missing or unusable program gives the same exit status on a remote host as here. */
static int start_failure(int wait_status)
{
    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
    return status == STATUS_NOT_FOUND || status == STATUS_CANNOT_RUN ? status : STATUS_FAILURE;
}

/* A host that never started cannot have started its subtree. Otherwise its children are adopted. */
static bool is_lost_with(unsigned host, unsigned lost, bool has_started)
{
    return has_started ? host == lost : plan_is_in_subtree(job_plan, host, lost);
}

static void host_lost(const struct packet *packet)
{
    unsigned lost = (unsigned)packet->detail;
    bool has_started = has_answered[lost];
    take_signals();
    if (job_plan->has_signal_step) {
        output_say(NO_RANK, "the job goes on without a step for Slurm's signals: %.*s",
                   (int)packet->size, (const char *)packet->bytes);
        if (!has_started)
            note_answer(lost);
        return;
    }
    output_say(NO_RANK, "%s %s: %.*s", has_started ? "lost" : "cannot start on",
               job_plan->hosts[lost], (int)packet->size, (const char *)packet->bytes);
    for (unsigned host = lost; host < job_plan->host_count; host++) {
        if (!is_lost_with(host, lost, has_started) || has_answered[host])
            continue;
        if (policy_stop(&policy, start_failure(packet->value)) && !job_plan->ping)
            stop(SIGTERM);
        note_answer(host);
    }
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (is_lost_with(job_plan->host_of[rank], lost, has_started)) {
            output_cut(rank);
            rank_ended((struct rank_end){.rank = rank, .kind = END_LOST});
        }
    }
}

static void receive(const struct packet *packet)
{
    switch (packet->kind) {
    case PACKET_READY:
        note_answer(packet->from);
        break;
    case PACKET_ENDED:
        profile_report_receive(packet);
        rank_ended((struct rank_end){
            .rank = packet->rank, .kind = (enum end_kind)packet->detail, .code = packet->value});
        break;
    case PACKET_ABORTED:
        rank_aborted(packet);
        break;
    case PACKET_RECORD:
    case PACKET_FENCE:
        wireup_receive(packet);
        break;
    case PACKET_OUTPUT:
        output_receive(packet);
        break;
    case PACKET_INPUT_TAKEN:
        input_note_taken();
        break;
    case PACKET_ACTIVITY:
    case PACKET_STATUS_DONE:
        status_query_receive(packet);
        break;
    case PACKET_STUCK:
        stuck_job_receive(packet);
        break;
    case PACKET_BINDING:
        output_say(NO_RANK, "rank %u on %s %.*s", packet->rank, host_name(packet->rank),
                   (int)packet->size, (const char *)packet->bytes);
        break;
    case PACKET_SIGNALLED:
        signal_relay_note((struct signal_arrival){packet->value, packet->from, packet->detail != 0},
                          clock_now());
        break;
    case PACKET_KILL_CALLED:
        policy_note_kill(&policy, packet->rank, clock_now());
        break;
    case PACKET_LOST:
        host_lost(packet);
        break;
    default:
        agent_receive(packet);
    }
}

static void wait_for_events(int agent_fd, uint64_t deadline)
{
    router_work((int[]){signal_fd, output_fd, agent_fd}, deadline);
    take_signals();
    eventfd_t changes;
    eventfd_read(output_fd, &changes);
}

/* At the time limit, or if a failure has left the job stuck, prints the status report and then
 * stops the job. Returns when to call again. */
static uint64_t check_time_limit(void)
{
    static bool must_stop;
    uint64_t check_time = NEVER;
    int failure = policy.first_failure;
    if (failure != 0 && running > 0 && !policy.is_stopped && !job_plan->debug &&
        stuck_job_check(running, &check_time)) {
        must_stop = policy_stop(&policy, failure);
        output_say(NO_RANK,
                   "a rank has failed, and for %d s all others have only waited in calls without a "
                   "timeout; ending the job",
                   STUCK_SECONDS);
        status_query_begin();
    }
    if (clock_now() >= time_limit) {
        time_limit = NEVER;
        is_overdue = running > 0 && policy_stop(&policy, STATUS_TIMED_OUT);
        if (is_overdue) {
            must_stop = true;
            output_say(NO_RANK, "the job has run for %g s, and is ended", job_plan->time_limit);
            status_query_begin();
        }
    }
    uint64_t report_time = status_query_work();
    if (must_stop && report_time == NEVER) {
        must_stop = false;
        stop(SIGTERM);
    }
    return smaller(smaller(report_time, check_time), time_limit);
}

/* False if the time limit passes while the reader keeps the job waiting. */
static bool finish_output(uint64_t reader_limit)
{
    output_finish();
    uint64_t deadline =
        reader_limit == NEVER ? NEVER : larger(reader_limit, clock_now() + READER_TIMEOUT);
    bool is_hurried = false;
    while (!(output_state() & OUTPUT_FINISHED) && clock_now() < deadline) {
        if ((interruption != 0 || is_overdue) && !is_hurried) {
            is_hurried = true;
            deadline = clock_now() + READER_TIMEOUT;
        }
        wait_for_events(-1, deadline);
    }
    if (is_hurried || output_state() & OUTPUT_FINISHED)
        return true;
    output_say(NO_RANK, "the job has run for %g s, and output that nobody has read is dropped",
               job_plan->time_limit);
    for (deadline = clock_now() + READER_TIMEOUT; clock_now() < deadline;)
        wait_for_events(-1, deadline);
    return false;
}

int head_node_run(const char *directory)
{
    policy_init(&policy, job_plan);
    time_limit =
        job_plan->time_limit > 0 ? clock_now() + (uint64_t)(job_plan->time_limit * 1e9) : NEVER;
    uint64_t reader_limit = time_limit;
    running = job_plan->rank_count;
    unanswered = job_plan->host_count;
    has_answered = must_have(calloc(job_plan->host_count, sizeof *has_answered));
    signal_fd = reaper_watch_signals();
    wireup_start();
    router_start(NULL, receive);
    int agent_fd = agent_start(directory);
    output_fd = output_start();
    if (job_plan->host_of[job_plan->input_rank] != HEAD_NODE)
        input_start_sending(job_plan->host_of[job_plan->input_rank]);

    for (uint64_t deadline; agent_work(&deadline) || !router_is_done();) {
        deadline = smaller(deadline, wireup_work());
        relay_signals(&deadline);
        judge_held_ends(&deadline);
        wait_for_events(agent_fd, smaller(deadline, check_time_limit()));
        /* Like any program in a pipeline, the job ends quietly when its reader has. */
        if (output_state() & OUTPUT_UNREAD && policy_stop(&policy, STATUS_SIGNALLED + SIGPIPE))
            stop(SIGTERM);
    }
    if (job_plan->has_profile)
        profile_report_print();
    bool is_in_time = finish_output(reader_limit);

    if (interruption != 0)
        return STATUS_SIGNALLED + interruption;
    int status = policy_status(&policy);
    if (status == 0 && !is_in_time)
        return STATUS_TIMED_OUT;
    return status == 0 && output_state() & OUTPUT_LOST ? STATUS_FAILURE : status;
}
