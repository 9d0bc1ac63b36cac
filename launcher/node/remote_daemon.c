#include "launcher/node/remote_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/launch/poll_until.h"
#include "launcher/io/input.h"
#include "launcher/io/relay.h"
#include "launcher/net/parent_link.h"
#include "launcher/net/remote_shell.h"
#include "launcher/net/router.h"
#include "launcher/node/agent.h"
#include "launcher/plan/plan_make.h"
#include "launcher/util/descendants.h"
#include "launcher/util/fatal.h"
#include "launcher/util/reaper.h"
#include "launcher/util/signal_names.h"

static struct bufio parent;
static bool is_released;          /* the parent has answered our goodbye */
static struct packet termination; /* the first PACKET_TERMINATE, once one has come */

static struct packet await_packet(enum packet_kind kind, uint64_t deadline)
{
    struct packet packet;
    enum packet_result result;
    while ((result = packet_take(&parent.received, &packet)) == PACKET_INCOMPLETE &&
           parent.in >= 0 && clock_now() < deadline) {
        poll_until(&(struct pollfd){.fd = parent.in, .events = POLLIN}, 1, deadline);
        bufio_read(&parent);
    }
    if (result != PACKET_TAKEN || packet.kind != kind)
        fatal(STATUS_FAILURE, "no plan arrived; the remote shell must pass standard input on");
    return packet;
}

static void send_banner(void)
{
    must(dprintf(STDOUT_FILENO, BANNER), "greet the job");
    /* The streams move to other descriptors, so that no stray read or print disturbs the
     * packets. */
    int in = must(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "copy a descriptor");
    int out = must(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "copy a descriptor");
    int null = must(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
    dup2(null, STDIN_FILENO);
    close(null);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    bufio_open(&parent, in, out);
}

int remote_daemon_attach(unsigned seconds)
{
    send_banner();
    struct packet packet = await_packet(PACKET_ATTACH, clock_now() + seconds * SECOND);
    return parent_link_hand_over(&parent, &packet);
}

void remote_daemon_connect(struct plan *plan)
{
    send_banner();
    struct packet packet = await_packet(PACKET_PLAN, NEVER);
    plan_unpack(packet.bytes, packet.size, packet.to, plan);

    if (!*plan->remote_shell) { /* these were not meant for the ranks */
        unsetenv(SRUN_KEEPS_STEP);
        unsetenv(SRUN_TAKES_NODE);
    }
    plan_read_setting(plan, SETTING_HOST_TIMEOUT); /* it says for how long to wait for memory */
    if (chdir(plan->working_directory) != 0)
        fatal(STATUS_FAILURE, "cannot enter the working directory %s: %m", plan->working_directory);
    setenv("PWD", plan->working_directory, 1);
    /* To find the remote shell that starts this host's children. */
    const char *path = plan_variable(plan, "PATH");
    if (path)
        setenv("PATH", path, 1);
}

static void receive(const struct packet *packet)
{
    if (packet->kind == PACKET_INPUT)
        input_deliver(packet);
    else if (packet->kind == PACKET_GOODBYE)
        is_released = true;
    else if (packet->kind == PACKET_TERMINATE)
        termination = termination.kind == PACKET_TERMINATE ? termination : *packet;
    else
        agent_receive(packet);
}

/* Kills the ranks here, as the reaper would wait for the remote shells first. */
static int abort_agent(int status, bool ends_children)
{
    descendants_signal(SIGKILL, -1);
    if (ends_children)
        router_terminate_children();
    return status;
}

/* Returns one that ends this agent, or 0. Outside an allocation, SIGTERM and its like are about
 * this host alone, which may be shutting down. */
static int take_signals(int signal_fd)
{
    bool is_direct;
    for (int signal; (signal = reaper_read_signal(signal_fd, &is_direct)) != 0;) {
        if (!reaper_is_gone() &&
            (job_plan->is_in_allocation || job_plan->forwarded_signals & signal_bit(signal)))
            router_send((struct packet){
                .kind = PACKET_SIGNALLED, .to = HEAD_NODE, .value = signal, .detail = is_direct});
        else if (signal != SIGUSR1)
            return signal;
    }
    return 0;
}

int remote_daemon_run(const char *directory)
{
    int signal_fd = reaper_watch_signals();
    router_start(&parent, receive);
    int agent_fd = agent_start(directory);
    relay_start();
    if (job_plan->host_of[job_plan->input_rank] == job_plan->self)
        input_start_delivering();

    bool has_agent_ended = false;
    bool has_said_goodbye = false;
    /* The first round does not wait, as commands may have come along with the plan. */
    for (uint64_t deadline = 0; !is_released;) {
        router_work((int[]){signal_fd, agent_fd, relay_fd()}, deadline);
        int signal = take_signals(signal_fd);
        if (signal != 0) {
            dprintf(STDERR_FILENO, MESSAGE_PREFIX "its agent got signal %d (%s)\n", signal,
                    strsignal(signal));
            return abort_agent(STATUS_SIGNALLED + signal, false);
        }
        if (termination.kind == PACKET_TERMINATE && !is_released)
            return abort_agent(STATUS_FAILURE, termination.value != SPARE_CHILDREN);
        if (has_said_goodbye && !parent_link_is_connected())
            return 0;
        /* By now the head node has adopted those of our children that it can reach. */
        if (parent_link_is_cut_off()) {
            dprintf(STDERR_FILENO,
                    MESSAGE_PREFIX "it no longer heard from the job, and ended its ranks; "
                                   "check the network, or raise GASPI_HOST_TIMEOUT\n");
            return abort_agent(STATUS_FAILURE, true);
        }
        relay_work();
        if (!agent_work(&deadline) && !has_agent_ended) {
            has_agent_ended = true;
            relay_finish();
        }
        if (has_agent_ended && !has_said_goodbye && router_is_done()) {
            has_said_goodbye = true;
            router_say_goodbye();
        }
    }
    return 0;
}
