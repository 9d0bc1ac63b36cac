#include "transports/verbs/rma/command_send.h"

#include "lib/progress/waiter.h"
#include "transports/verbs/control/control_send.h"

enum { BATCH_WINDOW = 8 };

bool operation_is_command(const struct verbs_link *link, const struct operation *operation)
{
    return operation->kind == OPERATION_COMMAND || operation->kind == OPERATION_COUNT_READ ||
           (operation->kind == OPERATION_COUNT && !nic_notifies_by_send(&link->peer->address));
}

/* Returns the part at the cursor, and moves that on. */
static struct command take_part(struct part_cursor *cursor)
{
    const struct operation *operation = cursor->operation;
    struct command part =
        operation->command
            ? command_part(operation->command, VERBS_PART_LIMIT, cursor->part)
            : command_for_count(GASPIX_WRITE, (gaspi_segment_id_t)operation->key->segment.id,
                                operation->key->segment.generation, operation->id,
                                operation->value);
    if (!operation->command ||
        ++cursor->part == command_count_parts(operation->command, VERBS_PART_LIMIT))
        *cursor = (struct part_cursor){.operation = operation_of(operation->node.next),
                                       .operations_passed = cursor->operations_passed + 1};
    return part;
}

/* False if there is nothing to send, or no memory; the lane's next tick then tries again. */
static bool send_batch(struct verbs_link *link)
{
    struct command_flow *flow = &link->commands;
    struct part_cursor cursor = flow->unsent;
    struct {
        struct command_batch head;
        char parts[BATCH_BYTES];
    } batch;
    batch.head = (struct command_batch){.queue = link->lane->lane.queue};
    size_t size = 0;
    size_t reply_size = 0;
    while (cursor.operation && operation_is_command(link, cursor.operation)) {
        struct part_cursor next = cursor;
        struct command part = take_part(&next);
        if (size + command_wire_size(&part) > BATCH_BYTES ||
            (reply_size += command_reply_size(&part)) > BATCH_BYTES)
            break;
        command_encode(&part, batch.parts + size);
        size += command_wire_size(&part);
        batch.head.parts++;
        cursor = next;
    }
    if (!size ||
        !control_qp_try_send(link->peer, MESSAGE_COMMANDS, &batch, sizeof batch.head + size))
        return false;
    flow->unsent = cursor;
    flow->unanswered_parts += batch.head.parts;
    flow->unanswered_batches++;
    return true;
}

void commands_send(struct verbs_link *link)
{
    waiters_receive_messages();
    while (link->commands.unanswered_batches < BATCH_WINDOW && send_batch(link))
        continue;
}

int commands_take_replies(struct verbs_link *link, size_t parts, const char *replies, size_t size)
{
    struct command_flow *flow = &link->commands;
    if (!flow->unanswered_batches || parts > flow->unanswered_parts)
        return -1;
    struct part_cursor cursor = {operation_of(link->backlog.first), flow->answered_parts, 0};
    for (size_t i = 0; i < parts; i++) {
        if (!cursor.operation)
            return -1;
        struct command part = take_part(&cursor);
        if (command_reply_size(&part) > size)
            return -1;
        command_take_reply(&part, replies);
        replies += command_reply_size(&part);
        size -= command_reply_size(&part);
    }
    flow->answered_parts = cursor.part;
    flow->unanswered_parts -= parts;
    flow->unanswered_batches--;
    return (int)cursor.operations_passed;
}
