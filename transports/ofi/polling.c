#include "transports/ofi/polling.h"

#include <sys/epoll.h>

#include "common/cancel.h"
#include "lib/seam/command_target.h"
#include "lib/util/remote_access.h"
#include "transports/ofi/backlog.h"
#include "transports/ofi/lane.h"
#include "transports/ofi/liveness.h"
#include "transports/ofi/receive.h"
#include "transports/ofi/send.h"

/* The progress thread naps where nothing would wake it, and ever longer while nothing happens. */
#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_POLLING_NAP MILLISECOND
#define LONGEST_RETRY_NAP (10 * MILLISECOND)

enum { COMPLETIONS = 16 };

/* For the progress thread alone. */
static struct {
    struct progress_watch watch;
    struct progress_task tick;
    bool is_watching;
    uint64_t nap;
} polling;

/* With the lock. A failed receive has no bytes. */
static size_t read_completions(struct fi_cq_msg_entry entries[COMPLETIONS], int *error)
{
    remote_access_begin();
    ssize_t count = fi_cq_read(endpoint.cq, entries, COMPLETIONS);
    remote_access_end();
    *error = 0;
    if (LIKELY(count != -FI_EAVAIL))
        return count > 0 ? (size_t)count : 0;
    struct fi_cq_err_entry failure = {0};
    if (fi_cq_readerr(endpoint.cq, &failure, 0) != 1)
        return 0;
    *error = failure.err ? abs(failure.err) : FI_EOTHER;
    entries[0] = (struct fi_cq_msg_entry){.op_context = failure.op_context};
    return 1;
}

/* With both locks, of which it gives the second up for a while. */
static bool poll_once(void)
{
    struct fi_cq_msg_entry entries[COMPLETIONS];
    int error;
    ofi_lanes_serve_due();
    size_t count = read_completions(entries, &error), received = 0;
    for (size_t i = 0; i < count; i++) {
        struct post_context *context = entries[i].op_context;
        if (!context)
            continue;
        if (context->kind == POST_SEND)
            send_on_completion(CONTAINER_OF(context, struct packet_buffer, context), error);
        else if (context->kind == POST_TRANSFER)
            backlog_on_completion(CONTAINER_OF(context, struct ofi_operation, context), error);
        else
            entries[received++] = entries[i];
    }
    /* Those come last, as a record may have left by the companion behind a write that has landed.
     */
    bool has_detoured = count < COMPLETIONS && ofi.detoured_packets;
    if (received || has_detoured || (count && ofi.awaits_fence)) {
        ofi_unlock();
        for (size_t i = 0; i < received; i++)
            receive_packet(((struct packet_buffer *)entries[i].op_context)->bytes, entries[i].len);
        if (has_detoured)
            receive_detoured();
        if (ofi.awaits_fence && atomic_exchange(&ofi.awaits_fence, false))
            OFI_PEERS_FOR_EACH(peer)
        keys_return_recalled(&ofi.keys, &peer->entry);
        ofi_lock();
    }
    if (ofi.is_shut)
        return false;
    ofi_lanes_serve_due();
    for (size_t i = 0; i < received; i++)
        list_append(&endpoint.unposted_receives,
                    &((struct packet_buffer *)entries[i].op_context)->node);
    endpoint_post_receives();
    return count || has_detoured;
}

static void unlock_both(void)
{
    ofi_unlock();
    pthread_mutex_unlock(&ofi.receive_lock);
}

/* Also false once peers are shut out. */
static bool try_lock_both(void)
{
    if (pthread_mutex_trylock(&ofi.receive_lock) != 0)
        return false;
    if (!ofi_lock_unless_stuck()) {
        pthread_mutex_unlock(&ofi.receive_lock);
        return false;
    }
    if (!ofi.is_shut)
        return true;
    unlock_both();
    return false;
}

/* With the lock. Setting the timer takes a fraction of the time that the progress thread's check
 * would. */
static void postpone_takeover(void)
{
    static uint64_t postponed;
    uint64_t now = clock_now();
    if (ofi.poll_owner.is_left_to_callers && now - postponed > POLL_TAKEOVER_DELAY * 3 / 4) {
        postponed = now;
        progress_postpone(&ofi.poll_owner.task, POLL_TAKEOVER_DELAY);
    }
}

bool ofi_polling_receive(void)
{
    int cancel_state = cancel_disable();
    bool has_moved = false;
    if (try_lock_both()) {
        poll_owner_note_poll(&ofi.poll_owner);
        has_moved = poll_once();
        if (!has_moved)
            postpone_takeover();
        unlock_both();
    }
    cancel_restore(cancel_state);
    return has_moved;
}

/* Even without events to wait for, a watched descriptor costs the kernel work for each packet. */
static void set_watching(bool is_watching)
{
    if (polling.is_watching && !is_watching)
        progress_remove(endpoint.wait_fd);
    polling.is_watching =
        is_watching && endpoint.wait_fd >= 0 &&
        (polling.is_watching || progress_add(endpoint.wait_fd, EPOLLIN, &polling.watch));
}

static int try_wait(void)
{
    remote_access_begin();
    int result = endpoint.wait_fd < 0
                     ? -FI_ENOSYS
                     : fi_trywait(endpoint.fabric, &(struct fid *){&endpoint.cq->fid}, 1);
    remote_access_end();
    return result;
}

static void serve(struct progress_task *task)
{
    bool is_left_to_callers = poll_owner_defer(&ofi.poll_owner);
    if (!try_lock_both()) {
        set_watching(false);
        if (!ofi.is_shut)
            progress_schedule(task, POLL_TAKEOVER_DELAY);
        return;
    }
    bool has_posted = ofi.is_task_due;
    ofi.is_task_due = true; /* this run sets the timer by itself */
    bool has_moved = poll_once();
    ofi.is_task_due = false;
    bool must_retry = ofi.due.first || endpoint.unposted_receives.first;
    bool is_owner = !is_left_to_callers && !ofi.is_shut;
    int readiness = !is_owner ? -FI_EBUSY : has_moved ? -FI_EAGAIN : try_wait();
    unlock_both();
    bool must_go_on = readiness == -FI_EAGAIN;
    if (!must_go_on)
        set_watching(readiness == 0);
    polling.nap = has_moved || has_posted
                      ? SHORTEST_NAP
                      : smaller(polling.nap + polling.nap / 4,
                                !polling.is_watching ? LONGEST_POLLING_NAP : LONGEST_RETRY_NAP);
    if (must_go_on)
        progress_request(task);
    else if (is_owner && (must_retry || !polling.is_watching))
        progress_schedule(task, polling.nap);
}

static void on_ready(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    serve(&ofi.poll_owner.task);
}

/* It polls too, since a provider may fail to wake a sleeper. */
static void tick(struct progress_task *task)
{
    progress_schedule(task, OFI_TICK);
    serve(&ofi.poll_owner.task);
    if (!ofi_lock_unless_stuck())
        return;
    if (!ofi.is_shut)
        ofi_liveness_tick();
    ofi_unlock();
}

/* With the receive lock. What has come is delivered first, unless a stopped rank holds its stripes.
 */
static void carry_out_verdict(struct ofi_peer *peer, bool is_drained)
{
    enum { MOST_DELAYS = 100 };
    if (!is_drained && peer->verdict_delays++ < MOST_DELAYS) {
        progress_schedule(&ofi.resuming, POSTPONEMENT);
        return;
    }
    /* A peer that has been heard does not leave without a goodbye. */
    bool has_died = peer->verdict == REPORT_REFUSED && peer->is_heard && !ofi.peers.leaving_since &&
                    !ofi.host->has_exited(peer->entry.rank);
    ofi_liveness_lose(peer, has_died ? REPORT_DEAD : peer->verdict, has_died ? NULL : peer->cause);
    receive_drop(peer);
    peer->has_verdict = false;
}

static void resume(struct progress_task *task)
{
    enum { MOST_POLLS = 1000 };
    if (!try_lock_both()) {
        if (!ofi.is_shut)
            progress_schedule(task, POSTPONEMENT / 50);
        return;
    }
    for (unsigned polls = 0; polls < MOST_POLLS && poll_once(); polls++)
        continue;
    ofi_unlock();
    OFI_PEERS_FOR_EACH(peer)
    {
        bool is_drained = receive_resume(peer);
        if (peer->has_verdict)
            carry_out_verdict(peer, is_drained);
    }
    pthread_mutex_unlock(&ofi.receive_lock);
    progress_request(&ofi.poll_owner.task);
}

void ofi_polling_take_loss(gaspi_rank_t rank, enum peer_report loss, const char *cause)
{
    struct ofi_peer *peer = (struct ofi_peer *)peer_table_get_retrying(&ofi.peers, rank);
    if (!peer)
        return;
    peer->verdict = loss;
    peer->cause = cause ? strdup(cause) : NULL;
    peer->has_verdict = true;
    progress_request(&ofi.resuming);
}

void ofi_polling_start(void)
{
    ofi.poll_owner.task.run = serve;
    ofi.resuming.run = resume;
    polling.watch.ready = on_ready;
    polling.tick = (struct progress_task){.run = tick};
    polling.is_watching = false;
    polling.nap = SHORTEST_NAP;
    progress_request(&polling.tick);
}

void ofi_polling_stop(void)
{
    set_watching(false);
}
