/* The checker's own messages. They are MESSAGE_CHECK, and pass the delays by. */
#ifndef FARSIDE_CHECK_MESSAGE_H
#define FARSIDE_CHECK_MESSAGE_H

#include "lib/net/message.h"
#include "lib/seam/transport.h"

/* The head's detail. */
enum check_message {
    CHECK_ACCESS,   /* struct access; the request follows */
    CHECK_CLOCK,    /* the sender's vector clock */
    CHECK_RECEIPT,  /* the subject is the stamp of the receiver's write */
    CHECK_READ_END, /* the sender has sent the read that so many accesses have announced */
};

void check_messages_open(struct transport *inner);
/* Waits for memory. Any lock above the transport's may be held. */
void check_message_send(gaspi_rank_t rank, enum check_message kind, uint64_t subject,
                        const void *body, size_t size);

#endif
