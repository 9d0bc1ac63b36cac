#include "transports/verbs/connect/control_receive.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"
#include "transports/common/poll_owner.h"
#include "transports/verbs/connect/peer_state.h"
#include "transports/verbs/control/closing.h"
#include "transports/verbs/rma/command_receive.h"
#include "transports/verbs/rma/link_setup.h"
#include "transports/verbs/rma/notifier.h"

enum {
    SHARED_RECEIVES = 120,      /* at first; leaves a few buffers of the last chunk for sending */
    SHARED_RECEIVES_MAX = 1023, /* providers add one and round up to a power of two */
    OWN_RECEIVES = 4,           /* per peer, on a NIC without shared receive queues */
    SENDS_MAX = 1024,
    POLL_BATCH = 16,
};

static struct {
    struct ibv_srq *srq;
    size_t capacity;
    size_t shared, shared_max, queue_pairs;
    struct poll_owner poll_owner;
} receiver;

static bool post_receive(struct control_buffer *buffer)
{
    struct ibv_sge sge = {(uintptr_t)&buffer->header, sizeof buffer->header + FRAGMENT_MAX,
                          buffer->lkey};
    struct ibv_recv_wr wr = {.wr_id = (uintptr_t)buffer, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *refused;
    int cause = receiver.srq ? ibv_post_srq_recv(receiver.srq, &wr, &refused)
                             : ibv_post_recv(buffer->peer->qp, &wr, &refused);
    if (cause) {
        errno = cause;
        nic_log_failure("post a receive");
    }
    return !cause;
}

static bool add_receives(struct verbs_peer *peer, size_t count)
{
    bool is_posted = true;
    pthread_mutex_lock(&verbs_peers.lock);
    while (is_posted && count--) {
        struct control_buffer *buffer = buffer_pool_take(peer, BUFFER_RECEIVE);
        if (!buffer)
            errno = ENOMEM;
        is_posted = buffer && post_receive(buffer);
    }
    pthread_mutex_unlock(&verbs_peers.lock);
    return is_posted;
}

static void dispatch(struct verbs_peer *peer, enum message_kind kind, const void *message,
                     size_t size)
{
    switch (kind) {
    case MESSAGE_CORE:
        notifier_drain(); /* the message must not pass a notification that its sender waited for */
        verbs_nic.host->deliver(peer->entry.rank, message, size, -1);
        break;
    case MESSAGE_READY:
    case MESSAGE_CREDITS:
        break;
    case MESSAGE_GOODBYE:
        verbs_peer_lose(peer, REPORT_LEFT, NULL);
        break;
    case MESSAGE_KEY:
    case MESSAGE_KEY_RETURN:
        keys_handle_message(&verbs_peers.keys, &peer->entry, message, size);
        break;
    case MESSAGE_LINK:
        links_handle_message(peer, message, size);
        break;
    case MESSAGE_COMMANDS:
        notifier_drain(); /* a count must not pass an earlier notification */
        commands_handle_batch(peer, message, size);
        break;
    case MESSAGE_REPLIES:
        commands_handle_replies(peer, message, size);
        break;
    case MESSAGE_CLOSE:
    case MESSAGE_CLOSED:
    case MESSAGE_STAY:
        closing_handle_message(peer, kind);
        break;
    }
}

static void assemble(struct verbs_peer *peer, const struct control_buffer *buffer, size_t size)
{
    size_t total = buffer->header.message_size;
    if (!peer->assembly) {
        peer->assembly = malloc_retrying(MESSAGE_MAX, "a message");
        peer->assembled = 0;
    }
    if (!peer->assembly || peer->assembled + size > MESSAGE_MAX) {
        /* The peer is lost at once, since the fragments that follow would make no sense. */
        verbs_peer_suspect(peer,
                           (struct connection_error){.action = "keep its message", .code = ENOMEM});
        verbs_peer_lose_to_error(peer, REPORT_SEVERED);
        return;
    }
    memcpy(peer->assembly + peer->assembled, buffer->payload, size);
    peer->assembled += size;
    if (peer->assembled == total) {
        char *message = peer->assembly;
        peer->assembly = NULL;
        dispatch(peer, buffer->header.kind, message, total);
        free(message);
    }
}

/* Returns the sender, or NULL if it is lost. */
static struct verbs_peer *handle_fragment(const struct control_buffer *buffer, size_t size)
{
    gaspi_rank_t sender = buffer->header.sender;
    struct verbs_peer *peer = sender < verbs_nic.host->rank_count ? verbs_peer_find(sender) : NULL;
    if (!peer || peer->state == PEER_LOST)
        return NULL;
    if (peer->state == PEER_ACCEPTED)
        verbs_peer_enter(peer, PEER_CONNECTED);
    if (size == buffer->header.message_size)
        dispatch(peer, buffer->header.kind, buffer->payload, size);
    else
        assemble(peer, buffer, size);
    return peer;
}

static COLD void handle_failure(struct verbs_peer *peer, const struct ibv_wc *wc)
{
    if (!verbs_peer_is_closed(peer))
        verbs_peer_suspect(peer, error_of_completion(wc));
    else if (peer->closing == CLOSING_CONFIRMED)
        peer->closing = CLOSING_UNHEARD;
}

/* A receive has failed, and with it the queue pair that had taken it. */
static COLD void handle_failed_receive(const struct ibv_wc *wc)
{
    VERBS_PEERS_FOR_EACH (peer)
        if (peer->qp && peer->qp->qp_num == wc->qp_num) {
            queue_pair_halt(peer->qp);
            handle_failure(peer, wc);
        }
}

static void handle_completion(const struct ibv_wc *wc)
{
    struct control_buffer *buffer =
        (struct control_buffer *)(uintptr_t)wc->wr_id; // NOLINT(performance-no-int-to-ptr)
    bool has_succeeded = wc->status == IBV_WC_SUCCESS;
    if (buffer->use != BUFFER_RECEIVE) {
        if (!has_succeeded)
            handle_failure(buffer->peer, wc);
        control_qp_complete(buffer, has_succeeded);
        return;
    }
    struct fragment_header header = buffer->header;
    struct verbs_peer *sender = NULL;
    if (!has_succeeded)
        handle_failed_receive(wc);
    else if (wc->byte_len >= sizeof buffer->header)
        sender = handle_fragment(buffer, wc->byte_len - sizeof buffer->header);
    if (receiver.srq || (has_succeeded && buffer->peer->qp))
        post_receive(buffer);
    if (sender)
        control_qp_note_receive(sender, header);
}

/* Returns how many completions it handled. */
static size_t poll_batch(void)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(verbs_peers.control_cq, POLL_BATCH, completions);
    for (int i = 0; i < count; i++)
        handle_completion(&completions[i]);
    return count > 0 ? (size_t)count : 0;
}

/* False if more may be left: a flood must not hold the thread. */
static bool poll_all(void)
{
    for (size_t taken = 0; taken < receiver.capacity; taken += POLL_BATCH)
        if (poll_batch() < POLL_BATCH)
            return true;
    return false;
}

void control_cq_drain(void)
{
    poll_all();
}

static void serve(struct progress_task *task)
{
    pthread_mutex_lock(&verbs_peers.progress);
    nic_arm_unless_polled(&receiver.poll_owner, verbs_peers.control_cq);
    if (!poll_all())
        progress_request(task);
    pthread_mutex_unlock(&verbs_peers.progress);
}

bool control_cq_poll(void)
{
    if (pthread_mutex_trylock(&verbs_peers.progress) != 0)
        return false;
    poll_owner_note_poll(&receiver.poll_owner);
    size_t count = poll_batch();
    pthread_mutex_unlock(&verbs_peers.progress);
    return count > 0;
}

void control_cq_release(void)
{
    poll_owner_release(&receiver.poll_owner);
}

bool control_qp_create(struct verbs_peer *peer)
{
    struct queue_pair_shape shape = {
        .pd = verbs_nic.pd,
        .cq = verbs_peers.control_cq,
        .srq = receiver.srq,
        .sends = control_qp_window(),
        .receives = receiver.srq ? 0 : (uint32_t)smaller(OWN_RECEIVES, control_qp_window()),
        .inline_size = verbs_nic.inline_max,
    };
    peer->qp = queue_pair_create(&shape, &peer->qp_address);
    receiver.queue_pairs += peer->qp != NULL;
    control_qp_reset_credits(peer);
    return peer->qp;
}

bool control_qp_start_receiving(struct verbs_peer *peer)
{
    if (!receiver.srq)
        return add_receives(peer, smaller(OWN_RECEIVES, control_qp_window()));
    /* Fewer receives than credits cost only time, so a lack of memory is no failure. */
    size_t wanted = smaller(receiver.queue_pairs * RECEIVES_PER_PEER, receiver.shared_max);
    while (receiver.shared < wanted && add_receives(NULL, 1))
        receiver.shared++;
    return true;
}

void control_qp_destroy(struct verbs_peer *peer)
{
    if (!peer->qp)
        return;
    /* Some providers remove a destroyed queue pair's completions, and some leave them. */
    control_cq_drain();
    queue_pair_destroy(&peer->qp);
    receiver.queue_pairs--;
    control_cq_drain();
    for (;;) {
        pthread_mutex_lock(&verbs_peers.lock);
        struct control_buffer *buffer = buffer_pool_held_by(peer);
        pthread_mutex_unlock(&verbs_peers.lock);
        if (!buffer)
            return;
        control_qp_complete(buffer, false);
    }
}

bool control_cq_open(void)
{
    const struct ibv_device_attr *limits = &verbs_nic.limits;
    size_t shared = larger(SHARED_RECEIVES, (size_t)RECEIVES_PER_PEER * verbs_nic.host->rank_count);
    shared = smaller(smaller(shared, SHARED_RECEIVES_MAX), (size_t)limits->max_cqe / 2);
    shared = limits->max_srq > 0 ? smaller(shared, (size_t)limits->max_srq_wr) : 0;
    if (shared) {
        struct ibv_srq_init_attr init = {.attr = {.max_wr = (uint32_t)shared, .max_sge = 1}};
        receiver.srq = ibverbs.create_srq(verbs_nic.pd, &init);
    }
    size_t receives = receiver.srq ? shared : (size_t)OWN_RECEIVES * verbs_nic.host->rank_count;
    receiver.capacity = smaller(receives + SENDS_MAX, (size_t)limits->max_cqe);
    receiver.shared = smaller(SHARED_RECEIVES, shared);
    receiver.shared_max = shared;
    receiver.queue_pairs = 0;
    receiver.poll_owner = (struct poll_owner){.task.run = serve};
    verbs_peers.control_cq = nic_create_cq(receiver.capacity, &receiver.poll_owner.task);
    /* A send can wait for a buffer, but a new connection's receives cannot. */
    size_t reserved = smaller(receives, receiver.capacity * 3 / 4);
    buffer_pool_open(receiver.capacity, smaller(SENDS_MAX, receiver.capacity - reserved));
    return verbs_peers.control_cq && (!receiver.srq || add_receives(NULL, receiver.shared)) &&
           nic_arm_cq(verbs_peers.control_cq);
}

void control_cq_close(void)
{
    if (receiver.srq)
        ibverbs.destroy_srq(receiver.srq);
    nic_destroy_cq(verbs_peers.control_cq);
    buffer_pool_close();
    receiver.srq = NULL;
    verbs_peers.control_cq = NULL;
}
