/* The core's own messages between ranks. */
#ifndef FARSIDE_MESSAGE_H
#define FARSIDE_MESSAGE_H

#include <GASPI_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct completion;

enum message_type {
    MESSAGE_REPLY,
    MESSAGE_PING,
    MESSAGE_REGISTER,
    MESSAGE_ATOMIC,
    MESSAGE_OFFER,
    MESSAGE_RETRACT,
    MESSAGE_COLLECTIVE,
    MESSAGE_SUSPICION,
    MESSAGE_KILL,
    MESSAGE_ALERT,
    MESSAGE_PROBE,
    MESSAGE_REVOCATION,
    MESSAGE_INQUIRY,
    MESSAGE_INQUIRY_ANSWER,
    MESSAGE_FILE_REQUEST,
    MESSAGE_SEGMENT_FILE,
    MESSAGE_NODE_AREA_FILE,
    MESSAGE_SHRINK,
    MESSAGE_TYPED_ATOMIC,
    MESSAGE_LOCK,
    MESSAGE_LOCK_WITHDRAWAL,
    MESSAGE_LOCK_HOLDER_LOST,
    MESSAGE_CHECK,
    MESSAGE_PACKET,
    MESSAGE_RECEIPT,
    MESSAGE_TARGET,
    MESSAGE_SYNC,
    MESSAGE_CHUNK,
    MESSAGE_CHUNK_ANSWER,
    MESSAGE_GPU_HANDLE_REQUEST,
    MESSAGE_GPU_HANDLE,
    MESSAGE_GPU_RECALL,
    MESSAGE_GPU_CLOSED,
    MESSAGE_TYPE_COUNT,
};

struct message_head {
    uint32_t type;
    int32_t detail;   /* its meaning depends on the type */
    uint64_t subject; /* the RPC, team or rank that the message is about */
};

struct message {
    struct message_head head;
    gaspi_rank_t sender;
    const void *body; /* of any alignment, and valid only during the handler */
    size_t size;
    int file; /* a file that has come with it, or -1; closed after the handler */
};

/* Runs on the progress thread, or in a caller that polls. It may send, and waits for no rank. */
typedef void message_handler(const struct message *message);

/* Each type gets its handler in gaspi_proc_init, before any message can arrive. */
void message_register(enum message_type type, message_handler *handler);

/* False without memory. */
bool messages_open(void);
/* After the transports are closed. */
void messages_close(void);

/* A message to the own rank is handled before this returns. */
gaspi_return_t message_send(gaspi_rank_t rank, struct message_head head, const void *body,
                            size_t size);
/* The same with an optional completion, which is held until the message needs this process no more.
 * It may stay held if the rank is lost. */
gaspi_return_t message_send_completing(gaspi_rank_t rank, struct message_head head,
                                       const void *body, size_t size,
                                       struct completion *completion);
/* To another rank, and counted for `message_has_left`. The start of the body follows the head in
 * memory, and `lead_size` covers both. */
gaspi_return_t message_send_tracked(gaspi_rank_t rank, const struct message_head *head,
                                    size_t lead_size, const void *rest, size_t rest_size);
/* Whether the tracked messages for the rank have left this process, or never will. */
bool message_has_left(gaspi_rank_t rank);
/* For callers that cannot report a failure: waits for memory, and at last gives the peer up. */
void message_send_retrying(gaspi_rank_t rank, struct message_head head, const void *body,
                           size_t size);
/* Marks and abandons a peer, after a message from or to it was lost for lack of memory. */
void message_give_up(gaspi_rank_t rank);
/* The transports' upcall. */
void message_deliver(gaspi_rank_t sender, const void *bytes, size_t size, int file);

/* Copies out a body of a fixed size. False if the message's body has another size. */
bool message_read(const struct message *message, void *body, size_t size);

#endif
