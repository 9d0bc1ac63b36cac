#include "launcher/net/child_link.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "launcher/net/heartbeat.h"
#include "launcher/util/fatal.h"

/* How long a host may send nothing but heartbeats once the job is over, and its grace too. */
#define ENDING_TIMEOUT (8 * SECOND)
/* For the agent to clean up after its goodbye, and for older logins to end after the current. */
#define CLOSING_TIMEOUT (3 * SECOND)
#define OLD_LOGIN_TIMEOUT SECOND
#define SHORTEST_RECONNECT_PAUSE (200 * MILLISECOND)

/* An agent keeps the login with the highest serial, so its first parent cannot take it back. */
enum { FIRST_ADOPTED_SERIAL = 1 << 30 };

static void (*pass_on)(const struct packet *packet);
static void (*send_packet)(struct packet packet);

void child_links_start(void (*receive)(const struct packet *packet),
                       void (*send)(struct packet packet))
{
    pass_on = receive;
    send_packet = send;
}

static uint64_t reconnect_interval(void)
{
    return plan_host_timeout(job_plan) / 3;
}

/* After this much silence, any outage that the job must survive is over. */
static uint64_t last_reconnect_time(void)
{
    return plan_host_timeout(job_plan) + silence_interval(plan_host_timeout(job_plan));
}

static bool is_starting(const struct child_link *link)
{
    return link->current && !link->current->has_banner;
}

static bool start_heartbeat(const struct child_link *link, struct login *login)
{
    pid_t heartbeat = heartbeat_start(&login->io, link->host);
    login->heartbeat = heartbeat > 0 ? heartbeat : 0;
    return heartbeat > 0;
}

struct child_link *child_link_open(unsigned host, const struct buffer *packed_plan)
{
    struct login *login = login_start(host, true);
    struct child_link *link = must_have(malloc(sizeof *link));
    *link = (struct child_link){.host = host,
                                .logins = login,
                                .current = login,
                                .reconnect_time = NEVER,
                                .timeout = NEVER,
                                .deadline = clock_now() + job_plan->timeout_seconds * SECOND};
    must(login && start_heartbeat(link, login) ? 0 : -1, "start a remote shell");
    child_link_send(link, &(struct packet){.kind = PACKET_PLAN,
                                           .to = host,
                                           .bytes = packed_plan->bytes,
                                           .size = packed_plan->size});
    return link;
}

struct child_link *child_link_adopt(unsigned host, uint64_t silence)
{
    struct child_link *link = must_have(malloc(sizeof *link));
    *link = (struct child_link){.host = host,
                                .last_serial = FIRST_ADOPTED_SERIAL,
                                .is_adopted = true,
                                .is_tentative = true,
                                .silence = {.last_look = clock_now(), .length = silence},
                                .timeout = NEVER,
                                .deadline = NEVER};
    return link;
}

static void drop_login(struct child_link *link, struct login *login, int signal)
{
    struct login **place = &link->logins;
    while (*place != login)
        place = &(*place)->next;
    *place = login->next;
    if (link->current == login)
        link->current = NULL;
    login_end(login, signal);
}

static void cancel_reconnects(struct child_link *link)
{
    for (struct login *login = link->logins, *next; login; login = next) {
        next = login->next;
        if (!login->has_banner && login != link->current)
            drop_login(link, login, SIGTERM);
    }
}

static void close_with_signal(struct child_link *link, int signal)
{
    cancel_reconnects(link);
    while (link->logins)
        drop_login(link, link->logins, signal);
    link->state = LINK_CLOSED;
}

void child_link_close(struct child_link *link)
{
    close_with_signal(link, 0);
}

static void expect_within(struct child_link *link, uint64_t timeout)
{
    link->deadline = timeout == NEVER ? NEVER : clock_now() + timeout;
}

void child_link_send(struct child_link *link, const struct packet *packet)
{
    bool is_last = packet->kind == PACKET_STOP || packet->kind == PACKET_FINISH;
    if (is_last && is_starting(link)) {
        child_link_close(link);
    } else if (is_last && link->state == LINK_OPEN) {
        /* A job that has run to its end waits for the last output through an outage. */
        uint64_t outage =
            packet->kind == PACKET_FINISH ? silence_limit(plan_host_timeout(job_plan)) : 0;
        link->timeout = smaller(link->timeout, ENDING_TIMEOUT + job_plan->grace + outage);
        expect_within(link, link->timeout);
    }
    if (link->state == LINK_OPEN && link->current)
        packet_put(&link->current->io.unsent, packet);
}

/* Reports the host as lost. `signal`, unless 0, ends shells that would wait for it for minutes. */
static void give_up(struct child_link *link, const char *cause, int status, int signal)
{
    if (link->state == LINK_OPEN) {
        send_packet((struct packet){.kind = PACKET_LOST,
                                    .to = HEAD_NODE,
                                    .value = status,
                                    .detail = (int)link->host,
                                    .bytes = cause,
                                    .size = strlen(cause)});
        child_link_send(
            link,
            &(struct packet){.kind = PACKET_TERMINATE, .to = link->host, .value = SPARE_CHILDREN});
        if (link->current)
            login_write(link->current);
    }
    close_with_signal(link, signal);
}

static void report_silence(struct child_link *link, uint64_t length)
{
    link->is_reported = length > 0;
    send_packet((struct packet){.kind = PACKET_SILENT,
                                .to = HEAD_NODE,
                                .value = (int)(length / MILLISECOND),
                                .detail = (int)link->host});
}

static void reconnect_within(struct child_link *link, uint64_t pause)
{
    uint64_t time = link->silence.length + pause;
    if (link->silence.length < last_reconnect_time())
        time = smaller(time, last_reconnect_time());
    link->reconnect_time = smaller(link->reconnect_time, time);
}

static void reconnect_after_failure(struct child_link *link)
{
    reconnect_within(link, larger(link->silence.length / 4, SHORTEST_RECONNECT_PAUSE));
}

static void reconnect(struct child_link *link)
{
    struct login *login = login_start(link->host, false);
    link->reconnect_time = NEVER;
    link->has_reconnected = true;
    if (login) {
        login->next = link->logins;
        link->logins = login;
        reconnect_within(link, reconnect_interval());
    } else {
        reconnect_after_failure(link);
    }
    /* A report has the head node adopt this host's children. An adopted host's silence began with
     * its parent's, so it first gets time to answer. */
    uint64_t doubt = (link->is_adopted && !link->has_answered ? 2 : 1) * reconnect_interval();
    if (link->silence.length >= doubt)
        report_silence(link, link->silence.length);
}

static void ask_to_attach(struct child_link *link, struct login *login)
{
    login->serial = ++link->last_serial;
    link->is_tentative = false; /* from now on the agent may drop its old parent */
    packet_put(&login->io.unsent, &(struct packet){.kind = PACKET_ATTACH,
                                                   .from = job_plan->self,
                                                   .to = link->host,
                                                   .value = (int)login->serial,
                                                   .bytes = job_plan->job_name,
                                                   .size = strlen(job_plan->job_name)});
}

/* Makes a newer login, on which the agent has answered, the current one. */
static void switch_to(struct child_link *link, struct login *login)
{
    if (link->current)
        login_close_output(link->current);
    link->current = login;
    link->has_reconnected = false;
    if (!start_heartbeat(link, login))
        login_close_output(login); /* so it ends, and we reconnect */
    child_link_send(link, &(struct packet){.kind = PACKET_HEARTBEAT, .to = link->host});
    if (link->is_adopted && !link->has_answered)
        send_packet((struct packet){.kind = PACKET_ADOPTED,
                                    .to = plan_parent_of(job_plan, link->host),
                                    .detail = (int)link->host});
}

static bool is_plausible(const struct child_link *link, const struct packet *packet)
{
    /* Only the head node concludes that a rank was lost. */
    if (packet->kind == PACKET_ENDED && packet->detail == END_LOST)
        return false;
    if ((packet->kind == PACKET_LOST || packet->kind == PACKET_SILENT) &&
        (packet->detail <= HEAD_NODE || (unsigned)packet->detail >= job_plan->host_count ||
         plan_parent_of(job_plan, (unsigned)packet->detail) != packet->from))
        return false;
    return packet->kind >= PACKET_READY && packet->kind < PACKET_ATTACH &&
           packet->to < job_plan->host_count && packet->from < job_plan->host_count &&
           packet->rank < job_plan->rank_count &&
           plan_is_in_subtree(job_plan, packet->from, link->host);
}

/* Once an agent has ended, any user of its host can take its socket's name and get a new login's
 * streams. So the agent must give the job's secret name on them first. */
static bool leads_to_agent(struct login *login, const struct packet *packet)
{
    login->is_authenticated |= packet->kind == PACKET_HEARTBEAT &&
                               packet->size == strlen(job_plan->job_name) &&
                               memcmp(packet->bytes, job_plan->job_name, packet->size) == 0;
    return login->serial == 0 || login->is_authenticated;
}

static void take_packet(struct child_link *link, struct login *login, const struct packet *packet)
{
    if (packet->kind == PACKET_ABSENT || !leads_to_agent(login, packet)) {
        /* While the current login works, the new one has more likely reached another machine. */
        char cause[CAUSE_MAX + 32];
        (void)snprintf(cause, sizeof cause, "%s%sits agent has ended", link->cause,
                       *link->cause ? "; " : "");
        if (!link->current)
            give_up(link, cause, 0, 0);
        return;
    }
    if (login->io.out >= 0 && (!link->current || login->serial > link->current->serial))
        switch_to(link, login);
    link->has_answered = true;
    if (packet->kind == PACKET_GOODBYE && packet->from == link->host) {
        child_link_send(link, &(struct packet){.kind = PACKET_GOODBYE, .to = link->host});
        link->state = LINK_CLOSING;
        expect_within(link, CLOSING_TIMEOUT);
    } else if (packet->kind != PACKET_HEARTBEAT) {
        expect_within(link, link->timeout);
    }
    if (packet->kind != PACKET_HEARTBEAT)
        pass_on(packet);
}

/* Returns whether the agent was heard. The link may be closed afterwards. */
static bool read_login(struct child_link *link, struct login *login)
{
    bool had_banner = login->has_banner;
    enum login_result outcome = login_read(login);
    if (outcome == LOGIN_OTHER_VERSION)
        give_up(link, "its gaspi_run is of another version; install the same on all hosts", 0, 0);
    if (outcome != LOGIN_HEARD)
        return false;
    if (!had_banner && login == link->current)
        expect_within(link, NEVER);
    else if (!had_banner)
        ask_to_attach(link, login);
    while (link->state == LINK_OPEN) {
        struct packet packet;
        enum packet_result result = packet_take(&login->io.received, &packet);
        if (result == PACKET_INCOMPLETE)
            return login == link->current;
        if (result == PACKET_TAKEN && is_plausible(link, &packet))
            take_packet(link, login, &packet);
        else
            give_up(link,
                    "something else writes to the remote shell's output; check the login scripts",
                    0, 0);
    }
    if (link->state == LINK_CLOSING)
        buffer_take(&login->io.received, login->io.received.size);
    return false;
}

static void note_end_of(struct child_link *link, struct login *login)
{
    char cause[CAUSE_MAX];
    bool is_current = login == link->current;
    bool has_own_message = login_explain(login, cause) && login->has_banner && login->serial == 0;
    if (link->state == LINK_OPEN && (has_own_message || (is_current && is_starting(link)))) {
        give_up(link, cause, login->shell_status, 0);
        return;
    }
    login_close_output(login);
    drop_login(link, login, 0);
    if (is_current || !*link->cause)
        memcpy(link->cause, cause, sizeof cause);
    if (is_current && link->state == LINK_CLOSING)
        expect_within(link, OLD_LOGIN_TIMEOUT);
    if (is_current)
        reconnect_within(link, 0);
    else if (!link->current || link->is_reported)
        reconnect_after_failure(link);
}

static void end_silence(struct child_link *link)
{
    /* TCP backs off in each direction by itself, so the agent may not hear the old login yet. */
    if (link->has_reconnected)
        reconnect(link);
    link->has_reconnected = false;
    link->reconnect_time = reconnect_interval();
    *link->cause = '\0';
    if (link->is_reported)
        report_silence(link, 0);
}

static void check_silence(struct child_link *link, bool may_reconnect)
{
    uint64_t limit = silence_limit(plan_host_timeout(job_plan));
    if (!link->has_answered && !link->is_adopted)
        limit = larger(limit, job_plan->timeout_seconds * SECOND);
    if (link->silence.length < limit) {
        if (link->silence.length >= link->reconnect_time && may_reconnect)
            reconnect(link);
    } else if (!link->is_tentative) {
        char cause[CAUSE_MAX + 128];
        (void)snprintf(cause, sizeof cause,
                       "it has fallen silent%s%s%s; check it and the network, or raise "
                       "GASPI_HOST_TIMEOUT (%u s)",
                       *link->cause ? " (" : "", link->cause, *link->cause ? ")" : "",
                       job_plan->host_timeout_seconds);
        give_up(link, cause, 0, SIGKILL);
    }
}

static void check_deadline(struct child_link *link)
{
    char cause[CAUSE_MAX] = "it does not answer";
    if (is_starting(link))
        (void)snprintf(cause, sizeof cause,
                       "no answer in %u s; check it, or raise GASPI_LAUNCH_TIMEOUT",
                       job_plan->timeout_seconds);
    if (link->state == LINK_CLOSING && (!link->logins || clock_now() >= link->deadline))
        close_with_signal(link, SIGKILL);
    else if (clock_now() >= link->deadline && !link->is_tentative)
        give_up(link, cause, 0, 0);
}

void child_link_work(struct child_link *link, bool may_reconnect)
{
    /* This process may have been stopped, so it reads before it measures the child's silence. */
    const struct login *earlier = link->current;
    bool has_heard = false;
    for (struct login *login = link->logins; login;
         login = link->state == LINK_CLOSED ? NULL : login->next)
        has_heard |= read_login(link, login);
    silence_look(&link->silence, has_heard, plan_host_timeout(job_plan));
    if (link->state == LINK_CLOSING || link->current != earlier)
        cancel_reconnects(link);
    if (has_heard && link->has_answered && link->state == LINK_OPEN)
        end_silence(link);
    for (struct login *login = link->logins, *next; login && link->state != LINK_CLOSED;
         login = next) {
        next = login->next;
        if (login_is_over(login))
            note_end_of(link, login);
    }
    if (link->state != LINK_CLOSED)
        check_deadline(link);
    if (link->state == LINK_OPEN && !is_starting(link))
        check_silence(link, may_reconnect);
}

uint64_t child_link_next_time(const struct child_link *link)
{
    uint64_t pause = silence_interval(plan_host_timeout(job_plan));
    if (link->reconnect_time > link->silence.length)
        pause = smaller(pause, link->reconnect_time - link->silence.length);
    uint64_t time = link->silence.last_look + pause;
    if (!link->is_tentative)
        time = smaller(time, link->deadline);
    for (const struct login *login = link->logins; login; login = login->next)
        time = smaller(time, login->deadline);
    return time;
}
