#include "lib/check/check_message.h"

#include "common/shortage.h"

static struct transport *carrier;

void check_messages_open(struct transport *inner)
{
    carrier = inner;
}

void check_message_send(gaspi_rank_t rank, enum check_message kind, uint64_t subject,
                        const void *body, size_t size)
{
    struct message_head head = {MESSAGE_CHECK, (int32_t)kind, subject};
    struct request request = {.opcode = OPCODE_SEND,
                              .rank = rank,
                              .head = &head,
                              .head_size = sizeof head,
                              .body = body,
                              .body_size = size};
    for (unsigned pauses = 0; transport_post_control(carrier, &request) != GASPI_SUCCESS &&
                              await_memory(&pauses, "the checker");)
        continue;
}
