#include "launcher/node/agent.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/common.h"
#include "common/launch/poll_until.h"
#include "launcher/io/rank_pipes.h"
#include "launcher/io/relay.h"
#include "launcher/net/router.h"
#include "launcher/node/clients.h"
#include "launcher/node/environment.h"
#include "launcher/node/rank_status.h"
#include "launcher/node/spawn.h"
#include "launcher/node/subagent.h"
#include "launcher/pmi/pmi_server.h"
#include "launcher/pmix/modex.h"
#include "launcher/pmix/server.h"
#include "launcher/util/descendants.h"
#include "launcher/util/fatal.h"
#include "launcher/util/signal_witness.h"

/* For processes that ranks leave running, such as a filter that has yet to write their output. */
#define LEFTOVER_GRACE (500 * MILLISECOND)
/* SIGKILL is repeated, as processes may fork meanwhile. The reaper deals with any that survive. */
#define KILL_INTERVAL (10 * MILLISECOND)
#define KILL_TIMEOUT (5 * SECOND)

/* The ranks that are started before signals and failures are handled again. */
enum { SPAWN_BATCH = 16 };

struct local_rank {
    unsigned rank;
    pid_t process; /* 0 unless running */
};

static struct {
    const char *directory;
    struct shared_handle activity;
    struct local_rank *ranks;    /* of the host */
    struct rank_range own;       /* those that this process serves */
    unsigned ranks_per_subagent; /* 0 unless there are subagents to start */
    unsigned started, running;
    int poller, child_fd;
    bool is_subagent, may_start, is_stopping, is_done;
    uint64_t kill_time; /* NEVER while the job runs */
} agent;

static struct local_rank *own_ranks(void)
{
    return agent.ranks + agent.own.first;
}

static void open_descriptors(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    agent.child_fd = must(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "make a signalfd");
    agent.poller = must(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
    must(epoll_ctl(agent.poller, EPOLL_CTL_ADD, agent.child_fd,
                   &(struct epoll_event){.events = EPOLLIN}),
         "watch a signalfd");
}

static void start_serving(void)
{
    char *place = agent.own.first ? must_format("%s/%u", agent.directory, agent.own.first)
                                  : must_format("%s", agent.directory);
    environment_name_agent(place);
    clients_start(agent.own, place, &agent.activity, agent.poller);
    pmi_server_start(agent.own.count, agent.poller);
    free(place);
}

int agent_start(const char *directory)
{
    agent.directory = directory;
    agent.ranks = must_have(calloc(job_plan->local_count + 1, sizeof *agent.ranks));
    for (unsigned rank = 0, count = 0; rank < job_plan->rank_count; rank++)
        if (job_plan->host_of[rank] == job_plan->self)
            agent.ranks[count++].rank = rank;
    agent.may_start = !job_plan->ping;
    agent.kill_time = NEVER;
    open_descriptors();
    router_send((struct packet){.kind = PACKET_READY, .to = HEAD_NODE});
    if (job_plan->local_count == 0)
        return agent.poller;
    agent.ranks_per_subagent = spawn_prepare(directory);
    server_start(directory);
    rank_status_start(&agent.activity);
    if (agent.ranks_per_subagent == 0) {
        agent.own.count = job_plan->local_count;
        start_serving();
    }
    return agent.poller;
}

static void report_end(const struct local_rank *local, int status)
{
    unsigned rank = local->rank;
    struct buffer profile = {0};
    rank_status_put_profile((unsigned)(local - agent.ranks), &profile);
    struct packet end = {.kind = PACKET_ENDED,
                         .to = HEAD_NODE,
                         .rank = rank,
                         .bytes = profile.bytes,
                         .size = profile.size};
    if (spawn_error(rank) != 0) {
        end.detail = END_UNSTARTED;
        end.value = spawn_error(rank);
    } else if (clients_is_kill_requested(rank)) {
        end.detail = END_KILL_REQUESTED;
    } else {
        end.detail = WIFSIGNALED(status) ? END_SIGNALLED : END_EXITED;
        end.value = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    }
    /* The rank's last output goes first. On the head node, output_say sees to that. */
    if (agent.is_subagent || job_plan->self != HEAD_NODE)
        rank_pipes_drain(rank);
    router_send(end);
    buffer_free(&profile);
}

static void process_ended(pid_t process, int status)
{
    for (struct local_rank *local = own_ranks(); local < own_ranks() + agent.started; local++) {
        if (local->process == process) {
            local->process = 0;
            agent.running--;
            report_end(local, status);
            return;
        }
    }
    if (!agent.is_subagent)
        router_note_exit(process, status);
}

/* False if no child is left. */
static bool reap(void)
{
    struct signalfd_siginfo info;
    int status;
    /* The signal names the child that ended first, whereas waitpid(-1) would take the oldest. */
    while (read(agent.child_fd, &info, sizeof info) > 0)
        if (info.ssi_pid > 0 && waitpid((pid_t)info.ssi_pid, &status, WNOHANG) > 0)
            process_ended((pid_t)info.ssi_pid, status);
    pid_t process;
    while ((process = waitpid(-1, &status, WNOHANG)) > 0)
        process_ended(process, status);
    return process == 0;
}

static bool has_ranks_to_start(void)
{
    return agent.started < agent.own.count && agent.may_start && !agent.is_stopping;
}

/* False if no child is left. */
static bool serve_ranks(void)
{
    for (int i = 0; i < SPAWN_BATCH && has_ranks_to_start(); i++) {
        struct local_rank *local = &own_ranks()[agent.started];
        local->process = spawn_rank(local->rank, agent.own.first + agent.started);
        agent.started++;
        agent.running++;
    }
    struct epoll_event events[64];
    for (int i = epoll_wait(agent.poller, events, COUNT_OF(events), 0); i-- > 0;)
        if (events[i].data.ptr)
            clients_work(events[i].data.ptr);
    pmi_server_work();
    return reap();
}

/* A subagent kills nothing: the agent ends whatever is left of the job, subagents included. */
static _Noreturn void run_subagent(void)
{
    agent.is_subagent = true;
    open_descriptors();
    subagent_watch(agent.poller);
    start_serving();
    relay_start();
    for (;;) {
        serve_ranks();
        relay_work();
        subagent_work(agent_receive, agent.is_stopping);
        if (!has_ranks_to_start() && agent.running == 0 && rank_pipes_are_closed() &&
            subagent_is_idle())
            _exit(0);
        struct pollfd fds[] = {{.fd = agent.poller, .events = POLLIN},
                               {.fd = relay_fd(), .events = POLLIN}};
        poll_until(fds, COUNT_OF(fds), has_ranks_to_start() ? 0 : NEVER);
    }
}

static void start_subagents(void)
{
    /* PMIx does not work in a forked process. */
    for (unsigned index = 0; index < job_plan->local_count; index++)
        environment_register_rank(agent.ranks[index].rank, index);
    agent.own = subagents_start(job_plan->local_count, agent.ranks_per_subagent, agent.activity.fd);
    agent.ranks_per_subagent = 0;
    if (agent.own.count > 0)
        run_subagent();
    subagent_watch(agent.poller);
}

bool agent_work(uint64_t *deadline)
{
    if (agent.ranks_per_subagent > 0 && agent.may_start && !agent.is_stopping)
        start_subagents();
    bool has_children = serve_ranks();
    subagent_work(agent_receive, agent.is_stopping);
    uint64_t now = clock_now();
    *deadline = has_ranks_to_start() ? now : NEVER;
    if (agent.kill_time == NEVER || agent.is_done)
        return !agent.is_done;

    bool is_due = now >= agent.kill_time;
    if (has_children && (is_due || agent.running == 0))
        has_children = descendants_signal(is_due ? SIGKILL : 0, -1) > 0 || agent.running > 0;
    agent.is_done = !has_children || now >= agent.kill_time + KILL_TIMEOUT;
    if (!agent.is_done)
        *deadline = is_due ? now + KILL_INTERVAL : agent.kill_time;
    return !agent.is_done;
}

static void stop(int signal)
{
    if (agent.is_stopping || agent.is_done)
        return;
    agent.is_stopping = true;
    if (agent.is_subagent)
        return;
    agent.kill_time = clock_now() + job_plan->grace;
    /* A SIGTERM to all processes of gaspi_run's file deceives the witness, and two do less harm
     * than none. */
    bool has_group_got_it =
        (signal != SIGTERM || job_plan->is_in_allocation) && signal_witness_has_seen(signal);
    descendants_signal(signal, has_group_got_it ? getpgrp() : -1);
}

/* The one that has called gaspi_proc_init, or else the one that we have started. 0 once it ended.
 */
static pid_t process_of(const struct local_rank *local)
{
    pid_t client = clients_process(local->rank);
    return local->process > 0 && client > 0 ? client : local->process;
}

/* A script around the program would die of the signal, so it gets none. */
static void forward(int signal, bool has_group_got_it)
{
    for (const struct local_rank *local = own_ranks(); local < own_ranks() + agent.started;
         local++) {
        pid_t process = process_of(local);
        if (process > 0 && !(has_group_got_it && getpgid(process) == getpgrp()))
            kill(process, signal);
    }
}

static void answer_stuck_query(int query)
{
    struct packet answer = {
        .kind = PACKET_STUCK, .to = HEAD_NODE, .value = INT_MAX, .detail = query};
    for (unsigned index = 0; index < agent.started; index++) {
        pid_t process = process_of(&own_ranks()[index]);
        if (process == 0)
            continue;
        int milliseconds = rank_status_time_stuck(agent.own.first + index, process);
        if (milliseconds == 0)
            return;
        answer.value = milliseconds < answer.value ? milliseconds : answer.value;
        answer.rank++;
    }
    if (answer.rank > 0)
        router_send(answer);
}

/* For gaspi_proc_kill: a stopped rank needs SIGCONT to act on the request, and a caller that cannot
 * send the request has the agent send SIGKILL. */
static void signal_for_kill(unsigned rank, int signal)
{
    for (struct local_rank *local = own_ranks(); local < own_ranks() + agent.started; local++) {
        if (local->rank != rank || local->process <= 0)
            continue;
        if (signal == SIGKILL)
            clients_note_kill_requested(rank);
        pid_t client = clients_process(rank);
        if (client > 0)
            kill(client, signal);
        kill(local->process, signal);
    }
}

static void answer_status_query(int query, bool is_last)
{
    for (unsigned index = 0; index < agent.started; index++) {
        const struct local_rank *local = &own_ranks()[index];
        if (local->process > 0)
            rank_status_report(local->rank, agent.own.first + index, process_of(local), query);
    }
    if (is_last)
        router_send((struct packet){.kind = PACKET_STATUS_DONE, .to = HEAD_NODE, .detail = query});
}

static void tell_ranks(const struct packet *packet)
{
    if (packet->kind == PACKET_EXIT_STATES && agent.own.count > 0)
        clients_note_exit_states(packet);
    if (packet->kind == PACKET_ALL_RECORDS && agent.own.count > 0)
        clients_note_records(packet);
    if (packet->kind == PACKET_FENCED && packet->detail == FENCE_PMI)
        pmi_server_end_barrier(packet);
    else if (job_plan->local_count > 0 && !agent.is_subagent)
        modex_receive(packet);
}

static bool is_own(unsigned rank)
{
    return agent.own.count > 0 && rank >= own_ranks()[0].rank &&
           rank <= own_ranks()[agent.own.count - 1].rank;
}

void agent_receive(const struct packet *packet)
{
    struct packet forwarding = *packet;
    if (packet->kind == PACKET_FORWARD && !agent.is_subagent) {
        forwarding.detail = signal_witness_has_seen(packet->value);
        packet = &forwarding;
    }
    bool is_last = !subagent_pass_down(packet);
    switch (packet->kind) {
    case PACKET_PRINTED:
        if (is_own(packet->rank))
            relay_note_printed(packet->detail, (size_t)packet->value);
        break;
    case PACKET_START:
        agent.may_start = true;
        break;
    case PACKET_STOP:
        stop(packet->value);
        break;
    case PACKET_FORWARD:
        if (packet->rank == EVERY_HOST || packet->rank == job_plan->self)
            forward(packet->value, packet->detail != 0);
        break;
    case PACKET_STUCK_QUERY:
        answer_stuck_query(packet->detail);
        break;
    case PACKET_FINISH:
        if (agent.kill_time == NEVER)
            agent.kill_time = clock_now() + LEFTOVER_GRACE;
        break;
    case PACKET_STATUS_QUERY:
        answer_status_query(packet->detail, is_last);
        break;
    case PACKET_SIGNAL:
        signal_for_kill(packet->rank, packet->value);
        break;
    default:
        tell_ranks(packet);
    }
}
