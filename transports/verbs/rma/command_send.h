/* Commands, and counts that cannot be sent on a link, travel on the control queue pair, where the
 * target's CPU takes them. Nothing orders that with the link. So a command waits until the link's
 * work requests are in the target's memory, and stays in the backlog until it is answered. Commands
 * in a row do not wait for each other, and those that find the window full travel together. */
#ifndef FARSIDE_VERBS_COMMAND_SEND_H
#define FARSIDE_VERBS_COMMAND_SEND_H

#include "transports/verbs/control/buffer_pool.h"
#include "transports/verbs/rma/lane_state.h"

/* Begins MESSAGE_COMMANDS, in which parts follow, and MESSAGE_REPLIES, which has their replies. */
struct command_batch {
    uint32_t queue, parts;
};

enum {
    BATCH_BYTES = FRAGMENT_MAX - sizeof(struct command_batch),
    VERBS_PART_LIMIT = BATCH_BYTES - sizeof(struct command_head),
};

/* These three are called under the lane's lock, for a link that is ready. */

bool operation_is_command(const struct verbs_link *link, const struct operation *operation);
/* The backlog begins with a command, and the link is idle: sends what the window allows. */
void commands_send(struct verbs_link *link);
/* Takes the replies to the oldest batch. Returns how many operations they end, or -1 if they do not
 * match it. */
int commands_take_replies(struct verbs_link *link, size_t parts, const char *replies, size_t size);

#endif
