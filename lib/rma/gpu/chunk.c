#include "lib/rma/gpu/chunk.h"

#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"

void kept_messages_push(struct list_node *_Atomic *stack, const struct message *message)
{
    struct kept_message *kept = malloc_retrying(sizeof *kept + message->size, "data for a GPU");
    if (!kept) {
        message_give_up(message->sender);
        return;
    }
    *kept = (struct kept_message){
        .head = message->head, .sender = message->sender, .size = message->size};
    if (message->size)
        memcpy(kept->body, message->body, message->size);
    stack_push(stack, &kept->node);
}

struct list_node *kept_messages_take(struct list_node *_Atomic *stack)
{
    struct list_node *oldest = NULL;
    for (struct list_node *node = *stack ? atomic_exchange(stack, NULL) : NULL, *older; node;
         node = older) {
        older = node->next;
        node->next = oldest;
        oldest = node;
    }
    return oldest;
}

void kept_messages_free(struct list_node *first)
{
    for (struct list messages = {.first = first}; messages.first;)
        free(LIST_ITEM(list_take(&messages), struct kept_message, node));
}
