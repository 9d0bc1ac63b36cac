/* Ranks that have fewer queue pairs than they could use. verbs-share.test starts them under the
 * checker, which ends a rank that exceeds its share. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "lib/fault/detector.h"
#include "tests/transports/checker/checker.h"
#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/connect/datagram.h"
#include "transports/verbs/connect/handshake.h"
#include "transports/verbs/control/closing.h"

/* Files let ranks meet without a connection. */
static const char *path_of_mark(unsigned mark)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u", getenv("MARKS"), mark);
    return path;
}

static void set_mark(unsigned mark)
{
    EXPECT(close(creat(path_of_mark(mark), 0600)) == 0);
}

static void await_mark(unsigned mark)
{
    EVENTUALLY(access(path_of_mark(mark), F_OK) == 0);
}

static gaspi_rank_t ahead(unsigned distance)
{
    return (gaspi_rank_t)((me + distance) % ranks);
}

/* Returns once every rank has pinged every other. It takes the marks below `ranks`. */
static void join_and_meet_all(void)
{
    join_alone();
    for (unsigned distance = 1; distance < ranks; distance++)
        OK(gaspi_proc_ping(ahead(distance), PATIENCE_MS));
    set_mark(me);
    for (unsigned rank = 0; rank < ranks; rank++)
        await_mark(rank);
}

static uint64_t count_closings(void)
{
    uint64_t count = 0;
    pthread_mutex_lock(&verbs_peers.progress);
    VERBS_PEERS_FOR_EACH (peer)
        count += peer->closings;
    pthread_mutex_unlock(&verbs_peers.progress);
    return count;
}

/* As if the connection's slot were reclaimed. */
static void ask_to_close(gaspi_rank_t rank)
{
    struct verbs_peer *peer = verbs_peer_find(rank);
    pthread_mutex_lock(&verbs_peers.progress);
    control_qp_pause(peer);
    peer->closing = CLOSING_ASKING;
    pthread_mutex_unlock(&verbs_peers.progress);
    progress_request(&peer->task);
}

/* All ranks post to all on two queues at once. Each write covers a part of the one before, so one
 * that is lost or passed shows. With their flushes they are more than a send queue holds, so that
 * links are closed in the middle of a backlog. */
void all_short(void)
{
    enum { QUEUES = 2, WRITES = 12, RANKS_MAX = 16 };
    struct layout {
        uint64_t counter, sources[WRITES][WRITES], targets[RANKS_MAX][QUEUES][WRITES];
    } * layout;
    start();
    EXPECT(ranks <= RANKS_MAX);
    OK(gaspi_segment_ptr(0, (gaspi_pointer_t *)&layout));
    for (unsigned i = 0; i < WRITES * WRITES; i++)
        layout->sources[i / WRITES][i % WRITES] = me * 100U + i / WRITES + 1;

    for (unsigned i = 0; i < ranks * (unsigned)QUEUES; i++) {
        gaspi_queue_id_t queue = (gaspi_queue_id_t)(i % QUEUES);
        for (unsigned write = 0; write < WRITES; write++)
            OK(gaspi_write(0, (size_t)((char *)layout->sources[write] - (char *)layout),
                           ahead(i / QUEUES), 0,
                           (size_t)((char *)&layout->targets[me][queue][write] - (char *)layout),
                           (WRITES - write) * sizeof(uint64_t), queue, PATIENCE_MS));
        OK(gaspi_notify(0, ahead(i / QUEUES), me * (unsigned)QUEUES + queue, 1, queue,
                        PATIENCE_MS));
    }
    for (unsigned distance = 0; distance < ranks; distance++) {
        gaspi_atomic_value_t old;
        OK(gaspi_atomic_fetch_add(0, 0, ahead(distance), 1, &old, PATIENCE_MS));
    }
    for (unsigned i = 0; i < ranks * (unsigned)QUEUES; i++) {
        gaspi_notification_id_t id;
        gaspi_notification_t value;
        OK(gaspi_notify_waitsome(0, 0, ranks * (unsigned)QUEUES, &id, PATIENCE_MS));
        OK(gaspi_notify_reset(0, id, &value));
        for (unsigned write = 0; write < WRITES; write++)
            EXPECT(layout->targets[id / QUEUES][id % QUEUES][write] ==
                   id / QUEUES * 100 + write + 1);
    }
    for (unsigned queue = 0; queue < QUEUES; queue++)
        OK(gaspi_wait((gaspi_queue_id_t)queue, PATIENCE_MS));
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    EXPECT(layout->counter == ranks);
    EXPECT(count_closings() > 0);
    EXPECT(corrupt_ranks() == 0);
}

/* Dials to ranks that do not answer take all the slots that rank 0 has for that. */
void short_beside_stopped(void)
{
    join_alone();
    OK(gaspi_proc_ping(ahead(1), PATIENCE_MS));
    OK(gaspi_proc_ping(ahead(ranks - 1U), PATIENCE_MS));
    set_mark(me);
    for (unsigned rank = 0; rank < ranks; rank++)
        await_mark(rank);
    bool is_stopped = me == 3 || me == 4;
    if (is_stopped) {
        pthread_mutex_lock(&verbs_peers.progress);
        set_mark(ranks + me);
    } else if (me == 0) {
        for (gaspi_rank_t rank = 3; rank <= 4; rank++) {
            await_mark(ranks + rank);
            EXPECT(gaspi_proc_ping(rank, 200) == GASPI_TIMEOUT);
        }
        OK(gaspi_proc_ping(6, PATIENCE_MS));
        set_mark(ranks);
    }
    await_mark(ranks);
    if (is_stopped)
        pthread_mutex_unlock(&verbs_peers.progress);
    for (gaspi_rank_t rank = 3; me == 0 && rank <= 4; rank++)
        OK(gaspi_proc_ping(rank, PATIENCE_MS));
    if (me == 0)
        set_mark(ranks + 1U);
    await_mark(ranks + 1U);
    EXPECT(corrupt_ranks() == 0);
}

/* Rank 1 ends unseen by the launcher, when most ranks have closed their connection to it. */
void death_while_short(void)
{
    join_and_meet_all();
    if (me == 1)
        EXPECT(execlp("sh", "sh", "-c", "until [ -e \"$0\" ]; do sleep 0.5; done",
                      path_of_mark(ranks + 1U), NULL) == 0);
    EVENTUALLY(corrupt_ranks() == 1U << 1);
    set_mark(ranks + me);
    for (unsigned rank = 2; rank < ranks; rank++)
        await_mark(ranks + rank);
    if (me == 0)
        set_mark(ranks + 1U);
}

/* Ranks 0 and 2 close their connection, and the last message of that fails. */
void unheard_closing(void)
{
    join_and_meet_all();
    if (me == 2) {
        __typeof__(&checker_inject) inject = dlsym(RTLD_DEFAULT, "checker_inject");
        if (inject)
            inject("send", 0, IBV_WC_RETRY_EXC_ERR);
        EXPECT(inject);
        set_mark(ranks);
    } else if (me == 0) {
        await_mark(ranks);
        ask_to_close(2);
        OK(gaspi_proc_ping(2, PATIENCE_MS));
        EXPECT(count_closings() == 1);
        set_mark(ranks + 1U);
    }
    await_mark(ranks + 1U);
    EXPECT(corrupt_ranks() == 0);
}

/* Rank 0 refuses to close, behind more messages than MESSAGE_CLOSE can return credits for. */
void refusal_without_credits(void)
{
    enum { PAUSED = 2, SENT, REFUSED };
    static const char body[FRAGMENT_MAX];
    join_and_meet_all();
    struct verbs_peer *peer = verbs_peer_find(!me);
    if (me == 0) {
        EVENTUALLY(closing_is_barred(peer));
        await_mark(PAUSED);
        for (unsigned i = 0; i < 3 * CREDITS; i++)
            control_qp_send(peer, MESSAGE_READY, body, sizeof body);
        set_mark(SENT);
    } else {
        control_qp_pause(peer);
        set_mark(PAUSED);
        await_mark(SENT);
        ask_to_close(0);
        OK(gaspi_proc_ping(0, PATIENCE_MS));
        EXPECT(count_closings() == 0);
        set_mark(REFUSED);
    }
    await_mark(REFUSED);
    EXPECT(corrupt_ranks() == 0);
}

/* Dials and gives up at once. Returns the hello, which is not sent. */
static struct verbs_handshake abandon_dial(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.progress);
    handshake_dial(peer);
    EXPECT(peer->state == PEER_DIALING);
    struct verbs_handshake hello = handshake_compose(peer, HANDSHAKE_HELLO);
    handshake_retry(peer);
    pthread_mutex_unlock(&verbs_peers.progress);
    return hello;
}

static bool has_accepted(const struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.progress);
    bool result = peer->accepted_attempt != 0;
    pthread_mutex_unlock(&verbs_peers.progress);
    return result;
}

/* Ranks 0 and 2 each accept a hello that the other has given up. Rank 2's first welcome comes
 * before its hello, so rank 0 ignores that welcome. */
void both_accepted(void)
{
    enum { ABANDONED, ACCEPTED, CONNECTED };
    join_alone();
    if (me == 0 || me == 2) {
        struct verbs_peer *peer = verbs_peer(ahead(2));
        struct verbs_handshake hello = abandon_dial(peer);
        if (me == 0) {
            await_mark(ABANDONED);
        } else {
            set_mark(ABANDONED);
            EVENTUALLY(has_accepted(peer));
        }
        pthread_mutex_lock(&verbs_peers.progress);
        EXPECT(datagram_send(&peer->address, &hello));
        pthread_mutex_unlock(&verbs_peers.progress);
        EVENTUALLY(has_accepted(peer));
    }
    if (me == 0) {
        set_mark(ACCEPTED);
    } else if (me == 2) {
        await_mark(ACCEPTED);
        OK(gaspi_proc_ping(0, PATIENCE_MS));
        set_mark(CONNECTED);
    }
    await_mark(CONNECTED);
    EXPECT(corrupt_ranks() == 0);
}

static bool has_asked(gaspi_rank_t rank)
{
    pthread_mutex_lock(&verbs_peers.progress);
    bool result = verbs_peer_find(rank)->closing == CLOSING_ASKED;
    pthread_mutex_unlock(&verbs_peers.progress);
    return result;
}

/* Rank 0 leaves while three ranks are stopped for longer than it waits for a goodbye. It has taken
 * passive messages of two, whose connections are closed and closing, and so owes them replies. The
 * third connection is closing too, and its rank continues only when rank 0 has left. */
void term_beside_closing(void)
{
    enum { CLOSED = 2, CLOSING, UNOWED, RANKS = 6 };
    enum { STOPPED = RANKS, OVERDUE = 2 * RANKS, LEFT };
    join_and_meet_all();
    EXPECT(ranks == RANKS);
    OK(gaspi_segment_alloc(0, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
    if (me == 0) {
        for (unsigned rank = CLOSED; rank <= UNOWED; rank++)
            await_mark(STOPPED + rank);
        ask_to_close(CLOSING);
        ask_to_close(UNOWED);
        EVENTUALLY(has_asked(CLOSING) && has_asked(UNOWED));
        gaspi_rank_t sender;
        for (unsigned i = 0; i < 2; i++)
            OK(gaspi_passive_receive(0, 0, &sender, 1, PATIENCE_MS));
        gaspi_return_t status = gaspi_proc_term((GOODBYE_TIME + SECOND / 2) / MILLISECOND);
        set_mark(OVERDUE);
        OK(status == GASPI_TIMEOUT ? gaspi_proc_term(PATIENCE_MS) : status);
        set_mark(LEFT);
        exit(EXIT_SUCCESS);
    }
    struct verbs_peer *peer = verbs_peer_find(0);
    bool is_owed = me == CLOSED || me == CLOSING;
    if (is_owed) {
        EXPECT(gaspi_passive_send(0, 0, 0, 1, GASPI_TEST) == GASPI_TIMEOUT);
        EVENTUALLY(peer->sender.unsent == 0);
    }
    if (me == CLOSED) {
        ask_to_close(0);
        EVENTUALLY(count_closings() == 1);
    }
    if (is_owed || me == UNOWED) {
        pthread_mutex_lock(&verbs_peers.progress);
        set_mark(STOPPED + me);
        await_mark(is_owed ? OVERDUE : LEFT);
        pthread_mutex_unlock(&verbs_peers.progress);
    }
    if (is_owed)
        OK(gaspi_passive_send(0, 0, 0, 1, PATIENCE_MS));
    await_mark(LEFT);
    EVENTUALLY(peer->entry.is_lost);
    EXPECT(peer->entry.loss == REPORT_LEFT && corrupt_ranks() == 0);
}

static bool is_acknowledged(const struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    bool result = peer->sender.in_flight == 0;
    pthread_mutex_unlock(&verbs_peers.lock);
    return result;
}

/* Rank 0 takes no message while all others send it two of 64 KiB. Whatever they post finds a
 * receive, and the rest follows later. */
void eight_senders(void)
{
    static const char body[64 << 10];
    join_alone();
    if (me == 0) {
        for (unsigned rank = 1; rank < ranks; rank++)
            await_mark(rank);
        pthread_mutex_lock(&verbs_peers.progress);
        set_mark(0);
        for (unsigned rank = 1; rank < ranks; rank++)
            await_mark(ranks + rank);
        pthread_mutex_unlock(&verbs_peers.progress);
    } else {
        OK(gaspi_proc_ping(0, PATIENCE_MS));
        set_mark(me);
        await_mark(0);
        struct verbs_peer *peer = verbs_peer_find(0);
        for (unsigned i = 0; i < 2; i++)
            control_qp_send(peer, MESSAGE_READY, body, sizeof body);
        EVENTUALLY(is_acknowledged(peer));
        EXPECT(peer->sender.unsent > 0);
        set_mark(ranks + me);
        EVENTUALLY(peer->sender.unsent == 0);
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
}
