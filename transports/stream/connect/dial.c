#include "transports/stream/connect/dial.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "transports/stream/link_lifecycle.h"
#include "transports/stream/receive.h"

#define NEXT_ADDRESS_DELAY (100 * MILLISECOND)
#define LATE_ADDRESS_DELAY (2 * MILLISECOND)
#define SHORTEST_REDIAL_DELAY MILLISECOND
#define LONGEST_REDIAL_DELAY (250 * MILLISECOND)
/* The kernel doubles its pauses between SYNs, so a connect is started afresh after this time. */
#define CONNECT_TIMEOUT (1500 * MILLISECOND)
/* Time for a firewall's refusals to stop, or for the launcher to report how the peer has ended. */
#define REFUSAL_TIMEOUT (2 * SECOND)
#define SILENCE_WARNING_DELAY (40 * SECOND)

enum { EARLY_ADDRESSES = 3 };

struct dial_attempt {
    struct progress_watch watch;
    struct channel channel; /* once it is open, CONNECT has gone out */
    struct link *link;
    struct candidate candidate;
    uint32_t packets; /* received, at the last check for silence */
};

struct dialler {
    struct secret secret;
    uint64_t opening_time;
    uint64_t first_refusal; /* when the current run of refused rounds began, or 0 */
    unsigned rounds;
    bool has_warned, has_reached_host;
    bool has_other_delay; /* since the last check, a delay had a cause other than the network */
    int cause;            /* of the most promising address's last failure, or 0 */

    /* Of this round. */
    uint64_t round_began;
    unsigned started, running;
    bool was_refused, should_repeat;

    unsigned count;
    struct dial_attempt attempts[];
};

static bool has_attempt_reached(const struct dialler *dialler, enum channel_stage least)
{
    for (unsigned i = 0; i < dialler->started; i++)
        if (dialler->attempts[i].channel.stage >= least)
            return true;
    return false;
}

bool dialler_is_committed(const struct link *link)
{
    return link->dialler && has_attempt_reached(link->dialler, CHANNEL_OPEN);
}

bool dialler_has_reached_host(const struct link *link)
{
    return link->dialler && link->dialler->has_reached_host;
}

/* Returns its socket, or -1 if it has ended before. */
static int end_attempt(struct dial_attempt *attempt)
{
    int socket = channel_detach(&attempt->channel);
    if (socket >= 0) {
        progress_remove(socket);
        attempt->link->dialler->running--;
        attempt->link->stream->attempts--;
    }
    return socket;
}

static void close_attempt(struct dial_attempt *attempt)
{
    const struct link *link = attempt->link;
    bool is_committed = attempt->channel.stage == CHANNEL_OPEN && !link->is_for_kill;
    int socket = end_attempt(attempt);
    /* The peer may have accepted the connection, and would take a bare close for a death. */
    if (is_committed && link->stream->links.leaving_since && !link->connections)
        send(socket, &(struct frame){.type = FRAME_GOODBYE}, sizeof(struct frame), MSG_NOSIGNAL);
    fd_close(&socket);
}

static void close_other_attempts(struct dialler *dialler, const struct dial_attempt *kept)
{
    for (struct dial_attempt *other = dialler->attempts;
         other < dialler->attempts + dialler->started; other++)
        if (other != kept)
            close_attempt(other);
}

void dialler_cancel(struct link *link)
{
    if (!link->dialler)
        return;
    close_other_attempts(link->dialler, NULL);
    progress_cancel(&link->dialling);
    free(link->dialler);
    link->dialler = NULL;
}

void link_give_up(struct link *link, enum peer_report loss, const char *cause)
{
    dialler_cancel(link);
    link_reset_liveness(link);
    pthread_mutex_lock(&link->stream->receive_lock);
    while (link_receive(link))
        continue;
    link_lose(link, loss, cause);
    free(link->inbox.message);
    link->inbox.message = NULL;
    pthread_mutex_unlock(&link->stream->receive_lock);
}

static void end_kill(struct link *link)
{
    dialler_cancel(link);
    link->state = LINK_LOST;
}

static void give_up(struct link *link, enum peer_report loss, const char *cause)
{
    if (link->is_for_kill)
        end_kill(link);
    else
        link_give_up(link, loss, cause);
}

/* A peer that leaves says goodbye on each open connection. Where that was parked and this rank was
 * stopped, the peer may have given up making a new one. */
static bool owes_goodbye(const struct link *link)
{
    return link->connections && link->last_end != END_PARKED;
}

static bool has_left(const struct link *link)
{
    return !owes_goodbye(link) && link->stream->host->has_exited(link->entry.rank);
}

/* If the peer has a proven address, that is the first, and refusals at others do not count. */
static bool has_peer_refused(const struct dialler *dialler)
{
    return dialler->was_refused && dialler->attempts->candidate.is_proven;
}

static void restart(struct link *link)
{
    struct dialler *dialler = link->dialler;
    close_other_attempts(dialler, NULL);
    dialler->started = 0;
    dialler->was_refused = dialler->should_repeat = false;
    progress_cancel(&link->dialling);
    progress_schedule(
        &link->dialling,
        smaller(SHORTEST_REDIAL_DELAY << smaller(dialler->rounds++, 8), LONGEST_REDIAL_DELAY));
}

/* Whether to dial on after a refusal, which may have come from a firewall or another program. */
static bool may_be_false_refusal(struct link *link)
{
    const struct stream *stream = link->stream;
    /* The launcher's report names the cause, and spares a log line from each connected rank. */
    if (link->connections && stream->host->launcher_reports_deaths &&
        !stream->host->has_exited(link->entry.rank))
        return true;
    if (!stream_spans_hosts(stream) || stream->links.leaving_since)
        return false;
    if (link->dialler->running && !has_peer_refused(link->dialler))
        return true;
    /* A link that only probes or watches the peer has no requests to lose, so it does not wait. */
    pthread_mutex_lock(&link->lock);
    bool has_requests = link->requests_end != 0;
    pthread_mutex_unlock(&link->lock);
    return link->connections ? link->last_end == END_RESET : has_requests;
}

static void handle_refusal(struct link *link)
{
    struct dialler *dialler = link->dialler;
    if (!dialler->first_refusal)
        dialler->first_refusal = clock_now();
    if (has_left(link))
        give_up(link, REPORT_LEFT, NULL);
    else if (may_be_false_refusal(link) && clock_now() < dialler->first_refusal + REFUSAL_TIMEOUT)
        restart(link);
    else if (owes_goodbye(link) ||
             (link->connections && !link->stream->host->launcher_reports_deaths))
        give_up(link, REPORT_DEAD,
                link->last_end == END_RESET
                    ? "its connection was reset, and it takes no new one; see why it "
                      "has ended, or else check the firewall"
                    : "it has ended without gaspi_proc_term; see why it did");
    else
        give_up(link, REPORT_REFUSED, NULL);
}

static void give_up_silent(struct link *link)
{
    char cause[256];
    errno = link->dialler->cause ? link->dialler->cause : ETIMEDOUT;
    (void)snprintf(cause, sizeof cause,
                   "cannot reach rank %u: %m; check its host and the firewall, or name the network "
                   "in GASPI_TCP_INTERFACE",
                   link->entry.rank);
    if (!link->is_for_kill)
        link->stream->host->report(link->entry.rank,
                                   link->connections ? REPORT_SILENT_HOST : REPORT_NO_ANSWER, NULL);
    give_up(link, REPORT_DEAD, cause);
}

/* Packets count only from the second check on, since another program may accept and close. */
static bool has_heard_on(struct dial_attempt *attempt)
{
    uint32_t before = attempt->packets;
    bool is_local = !attempt->link->stream->kind->crosses_network;
    attempt->packets = is_local ? before + 1 : socket_count_packets(attempt->channel.socket);
    return before && attempt->packets != before;
}

void dialler_check_silence(struct link *link)
{
    struct dialler *dialler = link->dialler;
    bool has_heard = dialler->has_other_delay || dialler->first_refusal;
    int connected = -1;
    for (struct dial_attempt *attempt = dialler->attempts;
         attempt < dialler->attempts + dialler->started; attempt++) {
        if (attempt->channel.stage > CHANNEL_CONNECTING) {
            connected = attempt->channel.socket;
            has_heard |= has_heard_on(attempt);
        }
    }
    uint64_t silence = link_measure_silence(link, has_heard, connected);
    dialler->has_reached_host =
        dialler->has_other_delay || (connected >= 0 && !socket_count_unacknowledged(connected));
    dialler->has_other_delay = false;
    if (has_left(link))
        give_up(link, REPORT_LEFT, NULL);
    else if (silence >= link->stream->host->silence_limit)
        give_up_silent(link);
}

static void note_failure(struct dial_attempt *attempt, int cause)
{
    struct link *link = attempt->link;
    struct dialler *dialler = link->dialler;
    errno = cause;
    if (attempt == dialler->attempts)
        dialler->cause = cause;
    if (is_shortage(cause) && !atomic_exchange(&link->stream->has_logged_shortage, true))
        log_line("cannot connect to rank %u, and keeps trying: %m; %s", link->entry.rank,
                 resource_remedy(cause));
    if (cause == EMFILE || cause == ENFILE)
        stream_free_descriptors(link->stream);
    /* EPROTO means another program at the peer's port, so the peer does not listen there either. */
    if (cause == ECONNREFUSED || cause == EPROTO) {
        /* Another network's firewall may refuse while the job's own network is out. */
        dialler->was_refused |= attempt->candidate.is_proven || attempt == dialler->attempts;
        return;
    }
    /* A Unix socket gives EAGAIN if a stopped rank's backlog is full. A peer that closes is
     * shutting down, which the next round shows, or short of room. */
    bool has_other_delay = is_shortage(cause) || cause == EAGAIN;
    dialler->has_other_delay |= has_other_delay;
    dialler->should_repeat |= has_other_delay || cause == ECONNRESET || cause == EPIPE;
}

/* The next three return 0, or the errno with which the attempt has failed. */
static int send_request(struct dial_attempt *attempt)
{
    struct link *link = attempt->link;
    if (link->is_for_kill) {
        if (!channel_send(&attempt->channel, HANDSHAKE_KILL, NULL, 0))
            return errno;
        end_kill(link);
        return 0;
    }
    close_other_attempts(link->dialler, attempt);
    link->dialler->first_refusal = 0;
    link->dialler->was_refused = false;
    const struct connect_request request = {link_history(link), link->stream->host->rank};
    return channel_send(&attempt->channel, HANDSHAKE_CONNECT, &request, sizeof request) ? 0 : errno;
}

static int handle_answer(struct dial_attempt *attempt, const struct channel_frame *answer)
{
    struct link *link = attempt->link;
    struct history theirs;
    if (answer->type == HANDSHAKE_YIELD) {
        link->dialler->has_other_delay = true;
        restart(link); /* the peer's own connection is about to be accepted */
    } else if (answer->type == HANDSHAKE_SEVERED) {
        give_up(link, REPORT_SEVERED, cause_lost_bytes);
    } else if (answer->type == HANDSHAKE_ACCEPT && answer->size == sizeof theirs) {
        memcpy(&theirs, answer->body, sizeof theirs);
        int socket = end_attempt(attempt);
        dialler_cancel(link);
        link_establish(link, socket, &theirs);
    } else {
        return EPROTO;
    }
    return 0;
}

static int advance(struct dial_attempt *attempt)
{
    struct channel *channel = &attempt->channel;
    struct channel_frame answer;
    if (channel->stage == CHANNEL_CONNECTING &&
        !progress_change(channel->socket, EPOLLIN, &attempt->watch))
        return errno;
    enum channel_event event = channel_advance(channel, &answer);
    if (event == CHANNEL_AUTHENTICATED)
        return send_request(attempt);
    if (event == CHANNEL_FRAME)
        return handle_answer(attempt, &answer);
    return event == CHANNEL_QUIET ? 0 : errno;
}

static void on_ready(struct progress_watch *watch, uint32_t events)
{
    (void)events;
    struct dial_attempt *attempt = CONTAINER_OF(watch, struct dial_attempt, watch);
    struct link *link = attempt->link;
    int cause = advance(attempt);
    if (cause) {
        close_attempt(attempt);
        note_failure(attempt, cause);
        link_dial(&link->dialling);
    }
}

/* Leaves the last descriptors to the program and to accept, unless no other dial is under way. */
static int open_socket(struct link *link, int family)
{
    struct stream *stream = link->stream;
    int fd = socket_open(family);
    /* An old attempt does not count, as it may be waiting for a stopped rank. */
    bool is_other_dialling = stream->attempts > link->dialler->running &&
                             clock_now() < stream->last_attempt_time + CONNECT_TIMEOUT;
    if (fd >= 0 && is_other_dialling && !link->is_for_kill && fd_is_among_last(fd)) {
        fd_close(&fd);
        errno = EAGAIN;
    }
    if (fd >= 0 && stream->kind->tune)
        stream->kind->tune(fd);
    return fd;
}

static void start_attempt(struct link *link)
{
    struct dialler *dialler = link->dialler;
    if (dialler->started == 0)
        dialler->round_began = clock_now();
    struct dial_attempt *attempt = &dialler->attempts[dialler->started++];
    const struct candidate *candidate = &attempt->candidate;
    int fd = socket_connect(open_socket(link, candidate->address.any.sa_family),
                            &candidate->address.any, candidate->size);
    attempt->watch.ready = on_ready;
    attempt->packets = 0;
    if (fd >= 0 && progress_add(fd, EPOLLOUT, &attempt->watch)) {
        channel_start(&attempt->channel, fd, true, &dialler->secret);
        dialler->running++;
        link->stream->attempts++;
        link->stream->last_attempt_time = clock_now();
    } else {
        fd_close(&fd);
        note_failure(attempt, errno);
    }
}

static bool open_dialler(struct link *link)
{
    const struct stream *stream = link->stream;
    struct contact contact;
    struct candidate candidates[CANDIDATES_MAX];
    unsigned count = stream->host->find_contact(stream->host->index, link->entry.rank, &contact)
                         ? stream->kind->list_addresses(&contact, candidates)
                         : 0;
    if (!count) {
        give_up(link, has_left(link) ? REPORT_LEFT : REPORT_REFUSED, NULL);
        return false;
    }
    struct dialler *dialler = calloc(1, sizeof *dialler + count * sizeof *dialler->attempts);
    if (!dialler) {
        progress_schedule(&link->dialling, LONGEST_REDIAL_DELAY / 10);
        return false;
    }
    *dialler =
        (struct dialler){.secret = contact.secret, .opening_time = clock_now(), .count = count};
    for (unsigned i = 0; i < count; i++)
        dialler->attempts[i] = (struct dial_attempt){.link = link, .candidate = candidates[i]};
    link->dialler = dialler;
    link_reset_liveness(link);
    stream_schedule_liveness(link->stream);
    return true;
}

/* The silent listener may be another program, or the peer, stopped. So the dialler waits on. */
static void warn_of_silence(struct link *link)
{
    struct dialler *dialler = link->dialler;
    if (clock_now() < dialler->opening_time + SILENCE_WARNING_DELAY || dialler->has_warned)
        return;
    dialler->has_warned = true;
    log_line("rank %u does not answer, and is still waited for; unless it is stopped, check the "
             "firewall, or name the network in GASPI_TCP_INTERFACE",
             link->entry.rank);
}

void link_dial(struct progress_task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, dialling);
    if (link->state != LINK_CONNECTING || dialler_is_committed(link) ||
        (!link->dialler && !open_dialler(link)))
        return;
    struct dialler *dialler = link->dialler;
    for (unsigned running = dialler->running;
         !has_peer_refused(dialler) && dialler->started < dialler->count;) {
        start_attempt(link);
        if (dialler->running > running) {
            progress_schedule(task, dialler->started < EARLY_ADDRESSES ? NEXT_ADDRESS_DELAY
                                                                       : LATE_ADDRESS_DELAY);
            return;
        }
    }
    bool is_decided = has_peer_refused(dialler);
    if (!is_decided && has_attempt_reached(dialler, CHANNEL_AWAITS_CHALLENGE)) {
        warn_of_silence(link);
        progress_schedule(task, CONNECT_TIMEOUT);
    } else if (dialler->running && !is_decided &&
               clock_now() < dialler->round_began + CONNECT_TIMEOUT) {
        progress_schedule(task, NEXT_ADDRESS_DELAY);
    } else if (is_decided || (dialler->was_refused && !dialler->should_repeat)) {
        handle_refusal(link);
    } else {
        dialler->first_refusal = 0;
        restart(link);
    }
}
