#include "lib/net/message.h"

#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

static message_handler *handlers[MESSAGE_TYPE_COUNT];
static struct completion *departures; /* by rank: of the tracked messages */

void message_register(enum message_type type, message_handler *handler)
{
    handlers[type] = handler;
}

bool messages_open(void)
{
    departures = calloc(runtime.job.rank_count, sizeof *departures);
    return departures != NULL;
}

void messages_close(void)
{
    free(departures);
    departures = NULL;
}

static gaspi_return_t post(const struct request *request)
{
    int cancel_state = cancel_disable();
    gaspi_return_t status = transport_post_control(route_to(request->rank), request);
    cancel_restore(cancel_state);
    return status;
}

gaspi_return_t message_send_tracked(gaspi_rank_t rank, const struct message_head *head,
                                    size_t lead_size, const void *rest, size_t rest_size)
{
    return post(&(struct request){.opcode = OPCODE_SEND,
                                  .rank = rank,
                                  .completion = &departures[rank],
                                  .head = head,
                                  .head_size = lead_size,
                                  .body = rest,
                                  .body_size = rest_size});
}

bool message_has_left(gaspi_rank_t rank)
{
    return completion_is_done(&departures[rank]) || peer_is(rank, PEER_SILENT);
}

gaspi_return_t message_send_completing(gaspi_rank_t rank, struct message_head head,
                                       const void *body, size_t size, struct completion *completion)
{
    if (rank != runtime.job.rank)
        return post(&(struct request){.opcode = OPCODE_SEND,
                                      .rank = rank,
                                      .completion = completion,
                                      .head = &head,
                                      .head_size = sizeof head,
                                      .body = body,
                                      .body_size = size});
    handlers[head.type](
        &(struct message){.head = head, .sender = rank, .body = body, .size = size, .file = -1});
    return GASPI_SUCCESS;
}

gaspi_return_t message_send(gaspi_rank_t rank, struct message_head head, const void *body,
                            size_t size)
{
    return message_send_completing(rank, head, body, size, NULL);
}

void message_give_up(gaspi_rank_t rank)
{
    peer_fail(rank, "there was no memory here for its message; free some memory");
    if (rank != runtime.job.rank)
        route_act(rank, PEER_ACTION_ABANDON);
}

void message_send_retrying(gaspi_rank_t rank, struct message_head head, const void *body,
                           size_t size)
{
    for (unsigned pauses = 0; message_send(rank, head, body, size) != GASPI_SUCCESS;) {
        if (!await_memory(&pauses, "a message")) {
            message_give_up(rank);
            return;
        }
    }
}

void message_deliver(gaspi_rank_t sender, const void *bytes, size_t size, int file)
{
    struct message message = {.sender = sender, .file = file};
    if (size >= sizeof message.head) {
        memcpy(&message.head, bytes, sizeof message.head);
        message.body = (const char *)bytes + sizeof message.head;
        message.size = size - sizeof message.head;
        if (message.head.type < MESSAGE_TYPE_COUNT)
            handlers[message.head.type](&message);
    }
    if (file >= 0)
        fd_close(&file);
}

bool message_read(const struct message *message, void *body, size_t size)
{
    if (message->size == size)
        memcpy(body, message->body, size);
    return message->size == size;
}
