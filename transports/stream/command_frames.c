#include "transports/stream/command_frames.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "lib/seam/command_target.h"

/* Up to this many bytes are packed at once. */
enum { EAGER_BYTES = 16 << 10 };

_Static_assert(sizeof(struct command_head) + PART_LIMIT <= MESSAGE_MAX &&
                   sizeof(struct frame) + MESSAGE_MAX <= PRODUCED_MAX,
               "a part fits wherever it is kept");

/* Produces a command's parts at its origin, or one part's reply at the target. */
struct command_producer {
    struct producer producer;
    struct command *command;
    const struct transport_host *host;
    size_t next_part;
};

static void destroy_producer(struct producer *base)
{
    struct command_producer *producer = CONTAINER_OF(base, struct command_producer, producer);
    free(producer->command);
    free(producer);
}

static bool defer(struct link *link, const struct command *command, size_t size,
                  size_t (*produce)(struct producer *producer, char *room))
{
    struct command_producer *producer = malloc(sizeof *producer);
    if (!producer)
        return false;
    *producer = (struct command_producer){
        {produce, destroy_producer}, command_keep(command), link->stream->host, 0};
    if (producer->command &&
        outbox_defer(&link->outbox, &producer->producer, size, command->source_region))
        return true;
    destroy_producer(&producer->producer);
    return false;
}

/* Returns where the payload goes. */
static char *put_frame(char *room, enum frame_type type, size_t size)
{
    return mempcpy(room, &(struct frame){.type = (uint8_t)type, .size = (uint32_t)size},
                   sizeof(struct frame));
}

static size_t framed_size(const struct command *part)
{
    return sizeof(struct frame) + command_wire_size(part);
}

static void put_part(char *room, const struct command *part)
{
    command_encode(part, put_frame(room, FRAME_COMMAND, command_wire_size(part)));
}

static size_t produce_parts(struct producer *base, char *room)
{
    struct command_producer *producer = CONTAINER_OF(base, struct command_producer, producer);
    size_t count = command_count_parts(producer->command, PART_LIMIT);
    size_t size = 0;
    for (; producer->next_part < count; producer->next_part++) {
        struct command part = command_part(producer->command, PART_LIMIT, producer->next_part);
        if (size + framed_size(&part) > PRODUCED_MAX)
            break;
        put_part(room + size, &part);
        size += framed_size(&part);
    }
    return size;
}

static bool add_parts(struct link *link, const struct command *command)
{
    size_t count = command_count_parts(command, PART_LIMIT);
    if (count == 1 && framed_size(command) <= EAGER_BYTES) {
        char *room = outbox_extend(&link->outbox, framed_size(command));
        if (room)
            put_part(room, command);
        return room != NULL;
    }
    size_t size = 0;
    for (size_t index = 0; index < count; index++) {
        struct command part = command_part(command, PART_LIMIT, index);
        size += framed_size(&part);
    }
    return defer(link, command, size, produce_parts);
}

bool link_add_command(struct link *link, const struct command *command)
{
    if (!add_parts(link, command))
        return false;
    if (!command_has_reply(command))
        return true;
    struct pending_read read = {.region = command->result_region, .command = command_keep(command)};
    if (read.command && link_add_read(link, NULL, read))
        return true;
    free(read.command);
    return false;
}

static enum parse_result serve(const struct transport_host *host, struct command *part, char *room)
{
    enum service service = command_serve(
        host, part, room ? put_frame(room, FRAME_REPLY, command_reply_size(part)) : NULL);
    return service == SERVED ? PARSE_OK : service == SERVICE_POSTPONED ? POSTPONED : BAD_FRAME;
}

static size_t produce_reply(struct producer *base, char *room)
{
    struct command_producer *producer = CONTAINER_OF(base, struct command_producer, producer);
    serve(producer->host, producer->command, room);
    return sizeof(struct frame) + command_reply_size(producer->command);
}

/* A read that is large takes its data late. So does one with a count, unless the outbox is empty:
 * earlier replies may still refer to the data that the count gives back to the program. */
static enum parse_result add_reply(struct link *link, struct command *part)
{
    size_t size = sizeof(struct frame) + command_reply_size(part);
    if (part->intent.action == GASPIX_READ &&
        (size > EAGER_BYTES || (part->intent.value && link->outbox.pieces.first)))
        return defer(link, part, size, produce_reply) ? PARSE_OK : NO_MEMORY;
    struct outbox_mark mark = outbox_mark(&link->outbox);
    char *room = outbox_extend(&link->outbox, size);
    enum parse_result result = room ? serve(link->stream->host, part, room) : NO_MEMORY;
    if (result != PARSE_OK)
        outbox_revert(&link->outbox, &mark);
    return result;
}

enum parse_result link_serve_command(struct link *link, const char *bytes, size_t size)
{
    const struct transport_host *host = link->stream->host;
    struct command part;
    if (!command_decode(bytes, size, PART_LIMIT, &part) || command_wire_size(&part) != size)
        return BAD_FRAME;
    if (!command_has_reply(&part))
        return serve(host, &part, NULL);
    if (!command_fits(host, &part))
        return BAD_FRAME;
    link->inbox.has_replied = true;
    enum parse_result result;
    unsigned pauses = 0;
    do {
        pthread_mutex_lock(&link->lock);
        if ((result = add_reply(link, &part)) == NO_MEMORY)
            link_push(link); /* what leaves frees memory */
        pthread_mutex_unlock(&link->lock);
    } while (result == NO_MEMORY && await_memory(&pauses, "the reply to a read"));
    return result;
}

enum parse_result link_take_reply(struct link *link, struct pending_read *read, const char *bytes,
                                  size_t size)
{
    struct command part = command_part(read->command, PART_LIMIT, read->replies);
    if (size != command_reply_size(&part))
        return BAD_FRAME;
    command_take_reply(&part, bytes);
    if (++read->replies == command_count_parts(read->command, PART_LIMIT)) {
        link_complete_read(link);
        link->inbox.has_completed_read = true;
    }
    return PARSE_OK;
}
