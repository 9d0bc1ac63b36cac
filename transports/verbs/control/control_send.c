#include "transports/verbs/control/control_send.h"

#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"
#include "transports/verbs/nic/work_request.h"

enum { WINDOW_WANTED = 16 };

/* A message or an atomic that waits. */
struct queued_send {
    struct list_node node;
    struct completion *completion; /* of a message; may be NULL */
    struct nic_atomic *atomic;
    struct target segment;
    enum message_kind kind;
    size_t size, sent;
    char bytes[];
};

/* Peers that have room in their send queue, but found the pool empty. */
static struct verbs_peer *starved;

uint32_t control_qp_window(void)
{
    return (uint32_t)smaller(WINDOW_WANTED, (size_t)verbs_nic.limits.max_qp_wr);
}

/* NULL unless a work request can be posted now. */
static struct control_buffer *claim(struct verbs_peer *peer)
{
    struct control_sender *sender = &peer->sender;
    if (peer->state != PEER_CONNECTED || peer->has_error ||
        sender->in_flight == control_qp_window())
        return NULL;
    struct control_buffer *buffer = buffer_pool_take(peer, BUFFER_PROBE);
    if (buffer) {
        sender->in_flight++;
        sender->progress++;
    } else if (!sender->is_starved) {
        sender->is_starved = true;
        sender->next_starved = starved;
        starved = peer;
    }
    return buffer;
}

/* If the post fails, the buffer stays with the peer until its queue pair is destroyed. */
static void post(struct control_buffer *buffer, struct ibv_send_wr wr, enum ibv_wr_opcode opcode,
                 unsigned flags, const void *bytes, size_t size)
{
    struct verbs_peer *peer = buffer->peer;
    struct ibv_sge sge = {(uintptr_t)bytes, (uint32_t)size, buffer->lkey};
    if (!wr_post_signalled(peer->qp, wr, opcode, flags, (uintptr_t)buffer, &sge))
        verbs_peer_suspect(peer, (struct connection_error){.text = "the device refused a message"});
}

static void post_fragment(struct control_buffer *buffer, enum message_kind kind,
                          size_t message_size, size_t size, bool is_last,
                          struct completion *completion)
{
    struct control_sender *sender = &buffer->peer->sender;
    uint8_t credits = (uint8_t)smaller(sender->credits_owed, UINT8_MAX);
    sender->credits_owed -= credits;
    sender->credits_spent += kind != MESSAGE_CREDITS;
    if (kind == MESSAGE_STAY)
        sender->owes_stay = false;
    buffer->completion = completion;
    buffer->use = is_last ? BUFFER_LAST_FRAGMENT : BUFFER_FRAGMENT;
    buffer->header = (struct fragment_header){.message_size = (uint32_t)message_size,
                                              .sender = verbs_nic.host->rank,
                                              .kind = (uint8_t)kind,
                                              .credits = credits};
    size += sizeof buffer->header;
    unsigned flags = size <= verbs_nic.inline_max ? IBV_SEND_INLINE : 0;
    if (kind == MESSAGE_KEY_RETURN) /* it must not pass an atomic that uses the key */
        flags |= IBV_SEND_FENCE;
    post(buffer, (struct ibv_send_wr){0}, IBV_WR_SEND, flags, &buffer->header, size);
}

static void post_atomic(struct control_buffer *buffer, struct nic_atomic *atomic,
                        struct target segment)
{
    const struct atomic_operands *operands = &atomic->operands;
    buffer->use = BUFFER_ATOMIC;
    buffer->atomic = atomic;
    enum ibv_wr_opcode opcode = operands->kind == ATOMIC_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD
                                                                   : IBV_WR_ATOMIC_CMP_AND_SWP;
    struct ibv_send_wr wr = {0};
    wr_aim_atomic(&wr, &segment, operands->offset, operands->operand, operands->desired);
    post(buffer, wr, opcode, 0, &buffer->old_value, sizeof buffer->old_value);
}

static size_t fragment_max(void)
{
    return smaller(FRAGMENT_MAX,
                   verbs_nic.port.attributes.max_msg_sz - sizeof(struct fragment_header));
}

/* A connection that is about to end goes without credits. Its last messages must reach a stopped
 * peer too, and nothing may follow them. */
static bool is_ending(const struct control_sender *sender)
{
    return sender->has_goodbye || sender->is_paused;
}

/* A peer that has asked to close returns no credits until it has MESSAGE_STAY. */
static bool has_credit(const struct control_sender *sender)
{
    return sender->credits_spent < CREDITS || is_ending(sender) || sender->owes_stay;
}

static void post_queue(struct verbs_peer *peer)
{
    while (peer->sender.queue.first) {
        struct queued_send *queued = LIST_ITEM(peer->sender.queue.first, struct queued_send, node);
        struct control_buffer *buffer =
            queued->atomic || has_credit(&peer->sender) ? claim(peer) : NULL;
        if (!buffer)
            return;
        if (queued->atomic) {
            post_atomic(buffer, queued->atomic, queued->segment);
        } else {
            size_t size = smaller(queued->size - queued->sent, fragment_max());
            memcpy(buffer->payload, queued->bytes + queued->sent, size);
            queued->sent += size;
            post_fragment(buffer, queued->kind, queued->size, size, queued->sent == queued->size,
                          queued->completion);
        }
        if (queued->sent == queued->size) {
            list_take(&peer->sender.queue);
            free(queued);
        }
    }
}

void control_qp_post_queued(struct verbs_peer *peer)
{
    post_queue(peer);
    if (peer->sender.credits_owed < CREDITS_RETURNED || is_ending(&peer->sender))
        return;
    struct control_buffer *buffer = claim(peer);
    if (buffer)
        post_fragment(buffer, MESSAGE_CREDITS, 0, 0, false, NULL);
}

void control_qp_note_receive(struct verbs_peer *peer, struct fragment_header header)
{
    pthread_mutex_lock(&verbs_peers.lock);
    peer->sender.credits_spent -= header.credits;
    peer->sender.credits_owed += header.kind != MESSAGE_CREDITS;
    control_qp_post_queued(peer);
    pthread_mutex_unlock(&verbs_peers.lock);
}

void control_qp_reset_credits(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    peer->sender.credits_spent = peer->sender.credits_owed = 0;
    pthread_mutex_unlock(&verbs_peers.lock);
}

static void append(struct verbs_peer *peer, struct queued_send *queued)
{
    list_append(peer->sender.is_paused ? &peer->sender.later : &peer->sender.queue, &queued->node);
    control_qp_post_queued(peer);
    if (!atomic_exchange(&peer->is_wanted, true))
        progress_request(&peer->task);
}

/* A buffer for what need not be queued, or NULL. */
static struct control_buffer *claim_at_once(struct verbs_peer *peer)
{
    return peer->sender.queue.first || peer->sender.is_paused ? NULL : claim(peer);
}

static void join(char *to, const struct request *message)
{
    if (message->head_size)
        memcpy(to, message->head, message->head_size);
    if (message->body_size)
        memcpy(to + message->head_size, message->body, message->body_size);
}

static bool submit(struct verbs_peer *peer, enum message_kind kind, const struct request *message)
{
    struct control_sender *sender = &peer->sender;
    if (peer->state == PEER_LOST || sender->has_goodbye)
        return true;
    if (kind == MESSAGE_STAY)
        sender->owes_stay = true;
    size_t size = message->head_size + message->body_size;
    struct control_buffer *buffer =
        size <= fragment_max() && has_credit(sender) ? claim_at_once(peer) : NULL;
    if (buffer) {
        join(buffer->payload, message);
        post_fragment(buffer, kind, size, size, true, message->completion);
    } else {
        struct queued_send *queued = malloc(sizeof *queued + size);
        if (!queued)
            return false;
        *queued =
            (struct queued_send){.completion = message->completion, .kind = kind, .size = size};
        join(queued->bytes, message);
        append(peer, queued);
    }
    sender->unsent++;
    if (message->completion) /* its release needs `lock` first */
        completion_hold(message->completion);
    return true;
}

gaspi_return_t control_qp_send_core(const struct request *message)
{
    struct verbs_peer *peer = verbs_peer(message->rank);
    if (!peer)
        return GASPI_ERR_MEMALLOC;
    pthread_mutex_lock(&verbs_peers.lock);
    peer->sender.has_core_messages = true;
    bool is_taken = submit(peer, MESSAGE_CORE, message);
    pthread_mutex_unlock(&verbs_peers.lock);
    return is_taken ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

static void submit_retrying(struct verbs_peer *peer, enum message_kind kind, const void *body,
                            size_t size)
{
    for (unsigned pauses = 0;
         !submit(peer, kind, &(struct request){.body = body, .body_size = size});) {
        if (!await_memory(&pauses, "a message")) {
            verbs_peer_suspect(
                peer, (struct connection_error){.action = "keep a message", .code = ENOMEM});
            return;
        }
    }
}

void control_qp_send(struct verbs_peer *peer, enum message_kind kind, const void *body, size_t size)
{
    pthread_mutex_lock(&verbs_peers.lock);
    submit_retrying(peer, kind, body, size);
    pthread_mutex_unlock(&verbs_peers.lock);
}

bool control_qp_try_send(struct verbs_peer *peer, enum message_kind kind, const void *body,
                         size_t size)
{
    pthread_mutex_lock(&verbs_peers.lock);
    bool is_taken = submit(peer, kind, &(struct request){.body = body, .body_size = size});
    pthread_mutex_unlock(&verbs_peers.lock);
    return is_taken;
}

bool control_qp_send_key(struct peer_entry *entry, const struct key_message *message, bool may_fail)
{
    struct verbs_peer *peer = (struct verbs_peer *)entry;
    enum message_kind kind = message->kind == KEY_RETURN ? MESSAGE_KEY_RETURN : MESSAGE_KEY;
    if (may_fail)
        return submit(peer, kind, &(struct request){.body = message, .body_size = sizeof *message});
    submit_retrying(peer, kind, message, sizeof *message);
    return true;
}

bool control_qp_atomic(struct peer_entry *entry, struct nic_atomic *atomic, struct target segment)
{
    struct verbs_peer *peer = (struct verbs_peer *)entry;
    struct control_buffer *buffer = claim_at_once(peer);
    if (buffer) {
        post_atomic(buffer, atomic, segment);
        return true;
    }
    struct queued_send *queued = malloc(sizeof *queued);
    if (!queued)
        return false;
    *queued = (struct queued_send){.atomic = atomic, .segment = segment};
    append(peer, queued);
    return true;
}

void control_qp_probe(struct verbs_peer *peer)
{
    struct control_sender *sender = &peer->sender;
    pthread_mutex_lock(&verbs_peers.lock);
    /* Watched peers are probed even when idle, since a crashed host shows only under traffic.
     * So are those whose credits, or whose answer to MESSAGE_CLOSE, are awaited. */
    bool is_due = sender->in_flight ? stall_probe_is_due(&sender->stall, sender->progress)
                                    : peer->entry.is_watched || sender->queue.first ||
                                          peer->closing == CLOSING_ASKED;
    struct control_buffer *buffer = is_due ? claim(peer) : NULL;
    if (buffer && !queue_pair_ping(peer->qp, &peer->address, (uintptr_t)buffer))
        verbs_peer_suspect(peer, (struct connection_error){.text = "the device refused a probe"});
    if (buffer && sender->in_flight > 1)
        sender->stall.progress++;
    pthread_mutex_unlock(&verbs_peers.lock);
}

/* The goodbye makes the transport's messages about keys and links needless, but not these. */
static bool has_payload(const struct list *sends)
{
    LIST_FOR_EACH (queued, sends, struct queued_send, node)
        if (!queued->atomic && (queued->kind == MESSAGE_CORE || queued->kind == MESSAGE_REPLIES))
            return true;
    return false;
}

bool control_qp_send_goodbye(struct verbs_peer *peer)
{
    struct control_sender *sender = &peer->sender;
    pthread_mutex_lock(&verbs_peers.lock);
    if (!sender->has_goodbye &&
        (peer->state >= PEER_ACCEPTED || peer->closings || sender->has_core_messages)) {
        sender->must_deliver =
            has_payload(&sender->later) || (peer->closings && has_payload(&sender->queue));
        submit_retrying(peer, MESSAGE_GOODBYE, NULL, 0);
        sender->has_goodbye = true;
        control_qp_post_queued(peer);
    }
    pthread_mutex_unlock(&verbs_peers.lock);
    return sender->has_goodbye;
}

void control_qp_pause(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    peer->sender.is_paused = true;
    control_qp_post_queued(peer);
    pthread_mutex_unlock(&verbs_peers.lock);
}

static void end_pause(struct control_sender *sender)
{
    sender->is_paused = false;
    while (sender->later.first)
        list_append(&sender->queue, list_take(&sender->later));
}

void control_qp_resume(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    end_pause(&peer->sender);
    if (peer->sender.queue.first)
        peer->is_wanted = true;
    control_qp_post_queued(peer);
    pthread_mutex_unlock(&verbs_peers.lock);
}

static bool is_drained(const struct control_sender *sender)
{
    return !sender->queue.first && sender->in_flight == 0;
}

bool control_qp_is_drained(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    bool result = is_drained(&peer->sender);
    pthread_mutex_unlock(&verbs_peers.lock);
    return result;
}

bool control_qp_send_if_drained(struct verbs_peer *peer, enum message_kind kind)
{
    pthread_mutex_lock(&verbs_peers.lock);
    struct control_buffer *buffer = is_drained(&peer->sender) ? claim(peer) : NULL;
    if (buffer) /* not as a last fragment, since it does not count among the unsent */
        post_fragment(buffer, kind, 0, 0, false, NULL);
    pthread_mutex_unlock(&verbs_peers.lock);
    return buffer;
}

/* Peers that find the pool empty again put themselves back on the list. */
static void resume_starved(void)
{
    struct verbs_peer *next = starved;
    starved = NULL;
    while (next) {
        struct verbs_peer *peer = next;
        next = peer->sender.next_starved;
        peer->sender.is_starved = false;
        control_qp_post_queued(peer);
    }
}

void control_qps_tick(void)
{
    pthread_mutex_lock(&verbs_peers.lock);
    buffer_pool_tick();
    resume_starved();
    pthread_mutex_unlock(&verbs_peers.lock);
}

void control_qp_complete(struct control_buffer *buffer, bool has_succeeded)
{
    pthread_mutex_lock(&verbs_peers.lock);
    struct verbs_peer *peer = buffer->peer;
    struct nic_atomic *atomic = buffer->use == BUFFER_ATOMIC ? buffer->atomic : NULL;
    bool is_last = buffer->use == BUFFER_LAST_FRAGMENT;
    struct completion *completion = is_last ? buffer->completion : NULL;
    gaspi_return_t status = has_succeeded ? GASPI_SUCCESS : GASPI_ERROR;
    if (atomic)
        atomic->old = buffer->old_value;
    if (is_last && has_succeeded)
        peer->sender.unsent--;
    if (buffer->use != BUFFER_RECEIVE)
        peer->sender.in_flight--;
    peer->sender.progress++;
    buffer_pool_return(buffer);
    resume_starved();
    control_qp_post_queued(peer);
    if (peer->sender.is_paused && is_drained(&peer->sender))
        progress_request(&peer->task);
    pthread_mutex_unlock(&verbs_peers.lock);

    if (completion) {
        completion_release(completion, status);
        futex_event_signal(verbs_nic.host->wakeup);
    }
    if (atomic && (has_succeeded || peer->state == PEER_LOST)) {
        completion_release(&atomic->completion, status);
    } else if (atomic) {
        atomic->next = peer->failed_atomics;
        peer->failed_atomics = atomic;
    }
}

void control_qp_discard(struct verbs_peer *peer)
{
    pthread_mutex_lock(&verbs_peers.lock);
    end_pause(&peer->sender);
    struct list queue = peer->sender.queue;
    peer->sender.queue = (struct list){0};
    pthread_mutex_unlock(&verbs_peers.lock);
    while (queue.first) {
        struct queued_send *queued = LIST_ITEM(list_take(&queue), struct queued_send, node);
        if (queued->atomic || queued->completion)
            completion_release(queued->atomic ? &queued->atomic->completion : queued->completion,
                               GASPI_ERROR);
        free(queued);
    }
    for (struct nic_atomic *atomic; (atomic = peer->failed_atomics);) {
        peer->failed_atomics = atomic->next;
        completion_release(&atomic->completion, GASPI_ERROR);
    }
}

void control_qp_free_queued(struct verbs_peer *peer)
{
    starved = NULL;
    end_pause(&peer->sender);
    while (peer->sender.queue.first)
        free(LIST_ITEM(list_take(&peer->sender.queue), struct queued_send, node));
}
