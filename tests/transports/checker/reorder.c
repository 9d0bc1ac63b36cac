/* Places data late and out of order, as far as a card may with adaptive routing and relaxed PCIe
 * order together. It does so by what it hands to the provider, and when:
 *
 * - A part of a write is copied and held. The rest completes as the write. The part follows after a
 *   delay, or before the next send or atomic of its queue pair. On a device without atomics, which
 *   is none that routes adaptively, it also precedes the next read.
 * - Sends, atomics and reads may be deferred, until their completion queue is polled. All that is
 *   posted behind them completes behind them, but a later write or read may take effect first.
 * - A write with immediate is a send to these rules, but its data may pass all earlier requests.
 * - A fence ends the deferral, except that a read's data may still land after a fenced read's. */
#include "tests/transports/checker/reorder.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/common.h"
#include "tests/transports/checker/gpu_keys.h"

#define DEFERRAL MILLISECOND
enum { LATE_MS_DEFAULT = 20 };

/* A work request that the provider has not seen yet. */
struct held {
    struct held *next;
    uint64_t due;
    struct ibv_send_wr wr;
    struct ibv_sge piece;
    char bytes[PART_MAX];
};

/* Under `queues_lock`. */
static struct {
    uint64_t random, wake_up;
    pthread_t thread;
    pthread_cond_t changed;
    bool has_thread;
} reorder = {.changed = PTHREAD_COND_INITIALIZER};

bool reorder_is_on(void)
{
    return option("reorder", 0) != 0;
}

static uint64_t draw(uint64_t bound)
{
    if (!reorder.random)
        reorder.random = (uint64_t)option("reorder", 0);
    reorder.random = reorder.random * UINT64_C(6364136223846793005) + 1;
    return (reorder.random >> 32) % bound;
}

static bool is_bare(const struct ibv_send_wr *wr)
{
    return wr->num_sge == 0;
}

static struct held *copy_of(const struct ibv_send_wr *wr)
{
    struct held *held = allocate(sizeof *held);
    held->wr = *wr;
    held->wr.sg_list = &held->piece;
    if (!is_bare(wr))
        held->piece = *wr->sg_list;
    if (wr->send_flags & IBV_SEND_INLINE) {
        check_limit("the inline data that can be held", held->piece.length, PART_MAX);
        memcpy(held->bytes, (const void *)(uintptr_t)held->piece.addr, held->piece.length);
        held->piece.addr = (uintptr_t)held->bytes;
    }
    return held;
}

static void hand_on(const struct queue *sends, struct held *held)
{
    struct ibv_qp *qp = (struct ibv_qp *)sends->object;
    struct ibv_send_wr *refused;
    if (nic_of(qp->context)->provider.post_send(qp, &held->wr, &refused) != 0)
        violation("the provider refused a request that was held");
    free(held);
}

/* The list is in the order of the random times at which its parts are due. */
static void place_first_part(struct queue *sends)
{
    struct held *part = sends->parts;
    sends->parts = part->next;
    sends->part_count--;
    hand_on(sends, part);
}

static bool follows_writes(const struct queue *sends, const struct ibv_send_wr *wr)
{
    const struct ibv_qp *qp = sends->object;
    if (wr->opcode == IBV_WR_RDMA_READ)
        return nic_of(qp->context)->limits.atomic_cap == IBV_ATOMIC_NONE;
    return wr->opcode != IBV_WR_RDMA_WRITE;
}

void reorder_end_deferral(struct queue *sends)
{
    while (sends->deferred) {
        struct held *held = sends->deferred;
        sends->deferred = held->next;
        while (sends->parts && follows_writes(sends, &held->wr))
            place_first_part(sends);
        hand_on(sends, held);
    }
}

void reorder_release_all(struct queue *sends)
{
    reorder_end_deferral(sends);
    while (sends->parts)
        place_first_part(sends);
}

static void release_due(struct queue *sends, void *now)
{
    if (sends->deferred && sends->deferred->due <= *(uint64_t *)now)
        reorder_end_deferral(sends);
    while (sends->parts && sends->parts->due <= *(uint64_t *)now)
        place_first_part(sends);
    if (sends->deferred)
        reorder.wake_up = smaller(reorder.wake_up, sends->deferred->due);
    if (sends->parts)
        reorder.wake_up = smaller(reorder.wake_up, sends->parts->due);
}

static void *keep_time(void *unused)
{
    queues_enter();
    while (reorder.has_thread) {
        uint64_t now = clock_read(CLOCK_REALTIME);
        reorder.wake_up = now + 60 * SECOND;
        queues_visit_sends(release_due, &now);
        struct timespec until = clock_timespec(reorder.wake_up);
        pthread_cond_timedwait(&reorder.changed, &queues_lock, &until);
    }
    queues_leave();
    return unused;
}

static void set_due(struct held *held, uint64_t delay)
{
    held->due = clock_read(CLOCK_REALTIME) + delay;
    if (held->due < reorder.wake_up) {
        reorder.wake_up = held->due;
        pthread_cond_signal(&reorder.changed);
    }
    if (reorder.has_thread)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    reorder.has_thread = pthread_create(&reorder.thread, NULL, keep_time, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!reorder.has_thread)
        violation("cannot start a thread");
}

void reorder_stop(void)
{
    queues_enter();
    bool had_thread = reorder.has_thread;
    reorder.has_thread = false;
    pthread_cond_signal(&reorder.changed);
    queues_leave();
    if (had_thread)
        pthread_join(reorder.thread, NULL);
}

static void hold_part(struct queue *sends, struct held *part)
{
    if (sends->parts && sends->part_count == PARTS_MAX)
        place_first_part(sends);
    uint64_t longest = (uint64_t)option("late_ms", LATE_MS_DEFAULT) * MILLISECOND;
    set_due(part, longest / 2 + longest / 2 * draw(1024) / 1024);
    struct held **place = &sends->parts;
    while (*place && (*place)->due < part->due)
        place = &(*place)->next;
    part->next = *place;
    *place = part;
    sends->part_count++;
}

static void defer(struct queue *sends, struct held *held)
{
    set_due(held, DEFERRAL);
    struct held **end = &sends->deferred;
    while (*end)
        end = &(*end)->next;
    *end = held;
}

/* Makes a request of the checker's own, whose completion nobody sees. */
static void disown(struct queue *sends, struct ibv_send_wr *wr)
{
    wr->wr_id = (uintptr_t)&sends->extra;
    wr->send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
}

/* What is left of a request whose data has gone another way: a write of no bytes. */
static void make_bare(struct ibv_send_wr *wr)
{
    wr->opcode = IBV_WR_RDMA_WRITE;
    wr->num_sge = 0;
    wr->send_flags &= ~(unsigned)IBV_SEND_INLINE;
}

/* Takes the head or the tail off the write. */
static struct held *split(struct queue *sends, struct held *write)
{
    struct ibv_send_wr wr = write->wr;
    struct ibv_sge piece = write->piece;
    piece.length = (uint32_t)smaller(piece.length, PART_MAX);
    write->piece.length -= piece.length;
    if (draw(2)) {
        piece.addr += write->piece.length;
        wr.wr.rdma.remote_addr += write->piece.length;
    } else {
        write->piece.addr += piece.length;
        write->wr.wr.rdma.remote_addr += piece.length;
    }
    if (write->piece.length == 0)
        make_bare(&write->wr);
    if (!(wr.send_flags & IBV_SEND_INLINE))
        piece.addr = gpu_keys_translate(&piece);
    wr.sg_list = &piece;
    wr.send_flags = IBV_SEND_INLINE;
    disown(sends, &wr);
    return copy_of(&wr);
}

static bool defers_only_reads(const struct queue *sends)
{
    for (const struct held *held = sends->deferred; held; held = held->next)
        if (follows_writes(sends, &held->wr) ||
            (held->wr.opcode != IBV_WR_RDMA_READ && !is_bare(&held->wr)))
            return false;
    return true;
}

void reorder_post(struct queue *sends, const struct ibv_send_wr *wr)
{
    check_limit("the pieces that can be held", wr->num_sge, 1);
    struct held *held = copy_of(wr), *part = NULL;
    bool is_free_read = wr->opcode == IBV_WR_RDMA_READ && !follows_writes(sends, wr);
    if ((wr->send_flags & IBV_SEND_FENCE) && !(is_free_read && defers_only_reads(sends)))
        reorder_end_deferral(sends);

    if (wr->opcode == IBV_WR_RDMA_WRITE && held->piece.length && draw(4)) {
        part = split(sends, held);
    } else if (is_free_read && sends->deferred) {
        struct held *early = copy_of(wr);
        disown(sends, &early->wr);
        hand_on(sends, early);
        make_bare(&held->wr);
    } else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM && (sends->parts || sends->deferred) &&
               draw(2)) {
        struct held *early = copy_of(wr);
        early->wr.opcode = IBV_WR_RDMA_WRITE;
        disown(sends, &early->wr);
        hand_on(sends, early);
        make_bare(&held->wr);
        held->wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    }
    bool overtakes = part && sends->deferred && draw(2);
    if (sends->deferred || (sends->parts && follows_writes(sends, wr)) || (is_free_read && draw(2)))
        defer(sends, held);
    else
        hand_on(sends, held);
    if (overtakes)
        hand_on(sends, part);
    else if (part)
        hold_part(sends, part);
}
