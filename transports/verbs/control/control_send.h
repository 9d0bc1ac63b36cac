/* The sending side of a peer's control queue pair: messages and atomics, in order. What finds no
 * connection or no room is queued, and posted as completions come in.
 *
 * Each fragment spends a credit, which the peer returns when it has posted that receive again. So
 * no sender takes more than its part of the shared receives. A fragment that finds none is only
 * delayed, as the card repeats it. */
#ifndef FARSIDE_VERBS_CONTROL_SEND_H
#define FARSIDE_VERBS_CONTROL_SEND_H

#include "transports/verbs/control/buffer_pool.h"

enum message_kind {
    MESSAGE_CORE,
    MESSAGE_READY,
    MESSAGE_GOODBYE,
    MESSAGE_KEY,
    MESSAGE_KEY_RETURN, /* a key message that is fenced */
    MESSAGE_LINK,       /* link_setup.c */
    MESSAGE_COMMANDS,   /* command_send.h */
    MESSAGE_REPLIES,
    MESSAGE_CLOSE, /* closing.h */
    MESSAGE_CLOSED,
    MESSAGE_STAY,    /* refuses MESSAGE_CLOSE */
    MESSAGE_CREDITS, /* only a header, where no other returns them; it spends none */
};

enum {
    CREDITS = 16, /* enough for the largest message */
    CREDITS_RETURNED = CREDITS / 2,
    RECEIVES_PER_PEER = CREDITS + CREDITS / CREDITS_RETURNED,
};

/* The depth of a control queue pair's send queue. */
uint32_t control_qp_window(void);

gaspi_return_t control_qp_send_core(const struct request *message);

/* Sends one of the transport's own messages. It waits for memory, and the connection fails if none
 * comes. */
void control_qp_send(struct verbs_peer *peer, enum message_kind kind, const void *body,
                     size_t size);
/* The same, but false at once without memory. */
bool control_qp_try_send(struct verbs_peer *peer, enum message_kind kind, const void *body,
                         size_t size);

/* Under `lock`. */
bool control_qp_send_key(struct peer_entry *entry, const struct key_message *message,
                         bool may_fail);
bool control_qp_atomic(struct peer_entry *entry, struct nic_atomic *atomic, struct target segment);
void control_qp_post_queued(struct verbs_peer *peer);

/* Under `progress`. */
void control_qp_complete(struct control_buffer *buffer, bool has_succeeded);
/* The fragment's receive is posted again. */
void control_qp_note_receive(struct verbs_peer *peer, struct fragment_header header);
/* For a new queue pair. */
void control_qp_reset_credits(struct verbs_peer *peer);
/* These two are called at each tick. */
void control_qp_probe(struct verbs_peer *peer);
void control_qps_tick(void);
/* Queues the goodbye as the last message, and sets `must_deliver`. False if there is neither a
 * connection nor a reason to make one. */
bool control_qp_send_goodbye(struct verbs_peer *peer);
/* Between these two, new messages and atomics are held back. */
void control_qp_pause(struct verbs_peer *peer);
void control_qp_resume(struct verbs_peer *peer);
/* Whether all from before the pause has completed. The peer's task runs when it has. */
bool control_qp_is_drained(struct verbs_peer *peer);
/* Sends an empty message in spite of the pause. False if it is too early, or there is no buffer. */
bool control_qp_send_if_drained(struct verbs_peer *peer, enum message_kind kind);
/* Drops what waits for a lost peer, and fails its atomics. */
void control_qp_discard(struct verbs_peer *peer);

/* For `close`: makes no upcalls. */
void control_qp_free_queued(struct verbs_peer *peer);

#endif
