#include "lib/fault/detector.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "common/silence.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/progress/progress_thread.h"
#include "lib/state/runtime.h"

/* A rank that leaves goes on trying to deliver its goodbyes for a little longer than this. */
#define REFUSAL_WINDOW (GOODBYE_TIME - GOODBYE_TIME / 10)
/* News of a death can overtake the dead rank's last messages, which must be delivered first. */
#define ANNOUNCEMENT_DELAY (50 * MILLISECOND)
/* At the end of a job all ranks leave, and connecting to each new successor would be wasted. */
#define REWATCH_DELAY (50 * MILLISECOND)
#define RELEASE_DELAY SECOND

/* What another rank has seen of a peer: its death, or its absence from a collective. */
enum suspicion { SUSPICION_OF_DEATH = 1, SUSPICION_OF_ABSENCE = 2 };
/* The detail of MESSAGE_PROBE. */
enum { PROBE_REQUEST, PROBE_REPLY };

static uint64_t opening_time;
static _Atomic unsigned char *suspicions; /* by rank: the suspicions that it has not refuted */

/* Some launchers report no deaths, so each rank keeps a connection to the next living one. */
static void watch_successor(struct progress_task *task)
{
    (void)task;
    gaspi_rank_t successor = peer_successor(1);
    if (successor != runtime.job.rank && !runtime_is_leaving())
        route_act(successor, PEER_ACTION_WATCH);
}

bool detector_is_successor(gaspi_rank_t rank)
{
    return rank == peer_successor(1);
}

/* Each rank passes a suspicion on over distances that double. */
static void spread(gaspi_rank_t suspect, enum suspicion suspicion)
{
    struct message_head head = {
        .type = MESSAGE_SUSPICION, .detail = (int32_t)suspicion, .subject = suspect};
    for (unsigned distance = 1; distance < runtime.job.rank_count; distance *= 2) {
        gaspi_rank_t rank = peer_successor(distance);
        if (rank != runtime.job.rank && !runtime_is_leaving())
            message_send_retrying(rank, head, NULL, 0);
    }
}

static void announce_deaths(struct progress_task *task)
{
    (void)task;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (!peer_is(rank, PEER_DEAD) || !peer_add_state(rank, PEER_DEATH_ANNOUNCED))
            continue;
        route_act(rank, PEER_ACTION_ABANDON);
        if (!peer_is(rank, PEER_REPORTED))
            spread(rank, peer_is(rank, PEER_MISSED) ? SUSPICION_OF_ABSENCE : SUSPICION_OF_DEATH);
    }
}

static void release_ended_peers(struct progress_task *task)
{
    (void)task;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (rank != runtime.job.rank && peer_is(rank, PEER_SILENT | PEER_EXITED) &&
            peer_add_state(rank, PEER_RELEASED))
            observers_notify(&peers.on_release, rank);
    }
}

static struct progress_task releasing = {.run = release_ended_peers};
static struct progress_task watching = {.run = watch_successor};
static struct progress_task announcing = {.run = announce_deaths};

/* For a rank that is marked corrupt already. */
static void note_death(gaspi_rank_t rank)
{
    if (rank != runtime.job.rank && peer_add_state(rank, PEER_DEAD))
        progress_schedule(&announcing, ANNOUNCEMENT_DELAY);
}

static void declare_dead(gaspi_rank_t rank, const char *cause)
{
    peer_fail(rank, cause);
    note_death(rank);
}

bool detector_is_probing(gaspi_rank_t rank)
{
    return suspicions[rank] && !peer_is(rank, PEER_SILENT);
}

void detector_miss(gaspi_rank_t rank)
{
    /* After any other loss the peer is marked already, and a possible death has been announced. */
    if (!peer_is(rank, PEER_LEFT | PEER_REFUSED))
        return;
    peer_add_state(rank, PEER_MISSED);
    declare_dead(rank, NULL);
}

/* A goodbye refutes a suspicion of death. */
static void judge_suspect(gaspi_rank_t rank)
{
    if (suspicions[rank] & SUSPICION_OF_ABSENCE)
        detector_miss(rank);
    else if (suspicions[rank] && peer_is(rank, PEER_REFUSED) && !peer_has_exited(rank))
        declare_dead(rank, "it has ended without gaspi_proc_term; see why it did");
}

static void probe(gaspi_rank_t rank, enum suspicion suspicion)
{
    if (!atomic_fetch_or(&suspicions[rank], (unsigned char)suspicion))
        message_send_retrying(
            rank, (struct message_head){.type = MESSAGE_PROBE, .detail = PROBE_REQUEST}, NULL, 0);
}

void detector_suspect_absence(gaspi_rank_t rank)
{
    if (rank == runtime.job.rank || peer_is(rank, PEER_CORRUPT) || runtime_is_leaving())
        return;
    probe(rank, SUSPICION_OF_ABSENCE);
    judge_suspect(rank);
}

static void on_suspicion(const struct message *message)
{
    gaspi_rank_t rank = (gaspi_rank_t)message->head.subject;
    int suspicion = message->head.detail;
    if (message->head.subject >= runtime.job.rank_count || rank == runtime.job.rank ||
        (suspicion != SUSPICION_OF_DEATH && suspicion != SUSPICION_OF_ABSENCE) ||
        peer_is(rank, PEER_CORRUPT) || runtime_is_leaving())
        return;
    probe(rank, (enum suspicion)suspicion);
    /* Passed on before the probe is answered, as probing a silent host takes long. */
    if (peer_add_state(rank, PEER_RELAYED))
        spread(rank, (enum suspicion)suspicion);
    judge_suspect(rank);
}

static void on_probe(const struct message *message)
{
    if (message->head.detail != PROBE_REQUEST)
        suspicions[message->sender] = 0;
    else if (!runtime_is_leaving()) /* otherwise the goodbye answers the probe */
        message_send_retrying(message->sender,
                              (struct message_head){.type = MESSAGE_PROBE, .detail = PROBE_REPLY},
                              NULL, 0);
}

/* Whether a refused connection proves that rank's death. The next rank sends this one a message at
 * its start (see detector_start), and does not leave before its goodbye has arrived here, unless
 * that takes longer than REFUSAL_WINDOW. */
static bool must_be_listening(gaspi_rank_t rank)
{
    return runtime.job.launcher == LAUNCHER_FOREIGN &&
           rank == (runtime.job.rank + 1) % runtime.job.rank_count &&
           clock_now() < opening_time + REFUSAL_WINDOW;
}

static void on_loss(gaspi_rank_t rank, enum peer_report loss, const char *cause)
{
    unsigned states = PEER_SILENT;
    if (loss == REPORT_DEAD)
        declare_dead(rank, cause);
    else if (loss == REPORT_SEVERED)
        peer_fail(rank, cause);
    if (loss == REPORT_SEVERED)
        states |= PEER_SEVERED;
    else if (loss == REPORT_LEFT)
        states |= PEER_LEFT;
    else if (loss == REPORT_REFUSED) /* No firewall stands between the ranks of one host. */
        states |= PEER_REFUSED | (route_to(rank)->is_local ? PEER_LEFT : 0);
    if (loss == REPORT_REFUSED && must_be_listening(rank) && !runtime_is_leaving())
        suspicions[rank] |= SUSPICION_OF_DEATH;
    peer_add_state(rank, states);
    judge_suspect(rank);
    progress_schedule(&watching, REWATCH_DELAY);
    progress_schedule(&releasing, RELEASE_DELAY);
}

static void lose_host_of(gaspi_rank_t silent)
{
    const gaspi_rank_t *host_of = runtime.job.host_of;
    char name[256];
    if (host_of[silent] == host_of[runtime.job.rank] || peer_is(silent, PEER_DEAD))
        return;
    log_line("lost %s, the host of rank %u: it has fallen silent; check it and the network, or "
             "raise GASPI_HOST_TIMEOUT",
             bootstrap_host_name(silent, name, sizeof name) ? name : "a host", silent);
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (host_of[rank] == host_of[silent] && !peer_is(rank, PEER_LEFT | PEER_EXITED)) {
            peer_mark(rank);
            note_death(rank);
        }
    }
}

static void on_silence(gaspi_rank_t rank, enum peer_report report)
{
    if (runtime_is_leaving() || peer_has_exited(rank))
        return;
    /* A failure to connect is weaker evidence, as a stopped rank's listen backlog may be full. */
    if (report == REPORT_SILENT_HOST || (runtime.job.launcher != LAUNCHER_GASPI_RUN &&
                                         (rank == peer_successor(1) || suspicions[rank])))
        lose_host_of(rank);
}

void detector_on_report(gaspi_rank_t rank, enum peer_report report, const char *cause)
{
    if (report == REPORT_LOST_REQUEST)
        peer_fail(rank, cause);
    else if (report == REPORT_SILENT_HOST || report == REPORT_NO_ANSWER)
        on_silence(rank, report);
    else
        on_loss(rank, report, cause);
}

static void on_end(gaspi_rank_t rank, enum exit_state state)
{
    if (state == RANK_SILENT)
        on_silence(rank, REPORT_SILENT_HOST);
    if (state == RANK_EXITED) {
        peer_add_state(rank, PEER_EXITED);
        progress_schedule(&releasing, RELEASE_DELAY);
        return;
    }
    if (runtime.job.launcher == LAUNCHER_GASPI_RUN)
        peer_add_state(rank, PEER_REPORTED);
    if (runtime.job.launcher == LAUNCHER_NONE)
        peer_fail(rank, "it has ended without gaspi_proc_term; see why it did");
    peer_mark(rank);
    note_death(rank);
}

/* gaspi_run must give a host up first, since it also ends the ranks that are cut off. So the ranks
 * allow a margin: an idle connection's silence can begin one keepalive earlier than that between
 * gaspi_run's agents. */
uint64_t detector_silence_limit(void)
{
    uint64_t margin = silence_keepalive(host_timeout()) + 2 * SECOND;
    return silence_limit(host_timeout()) +
           (runtime.job.launcher == LAUNCHER_GASPI_RUN ? margin : 0);
}

bool detector_open(void)
{
    message_register(MESSAGE_SUSPICION, on_suspicion);
    message_register(MESSAGE_PROBE, on_probe);
    opening_time = clock_now();
    suspicions = calloc(runtime.job.rank_count, sizeof *suspicions);
    return suspicions != NULL;
}

void detector_start(void)
{
    bootstrap_report_ends(on_end);
    progress_request(&watching);
    /* For must_be_listening. A rank cannot leave before it has said goodbye to each peer that it
     * has sent a message to. A mere connection would not bind it. */
    gaspi_rank_t count = runtime.job.rank_count;
    gaspi_rank_t previous = (gaspi_rank_t)((runtime.job.rank + count - 1) % count);
    if (runtime.job.launcher == LAUNCHER_FOREIGN && count > 1 &&
        (route_to(previous)->capabilities & CAN_REPORT_REFUSALS))
        message_send(previous, (struct message_head){.type = MESSAGE_PROBE, .detail = PROBE_REPLY},
                     NULL, 0);
}

void detector_close(void)
{
    free(suspicions);
    suspicions = NULL;
}
