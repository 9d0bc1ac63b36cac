#include "transports/verbs/rma/command_receive.h"

#include "lib/progress/waiter.h"
#include "lib/seam/command_target.h"
#include "transports/verbs/control/control_send.h"
#include "transports/verbs/rma/command_send.h"
#include "transports/verbs/rma/lane.h"
#include "transports/verbs/rma/send_queue.h"

static struct spinlock serving;

static COLD void refuse(struct verbs_peer *peer)
{
    verbs_peer_suspect(peer, (struct connection_error){.text = "it sent an invalid request"});
}

/* Returns the size of the replies, or SIZE_MAX at a part that is wrong. */
static size_t serve_parts(const char *parts, size_t size, size_t count, char replies[BATCH_BYTES])
{
    size_t reply_size = 0;
    for (; count; count--) {
        struct command part;
        if (!command_decode(parts, size, VERBS_PART_LIMIT, &part) ||
            reply_size + command_reply_size(&part) > BATCH_BYTES ||
            !command_serve(verbs_nic.host, &part, replies + reply_size))
            return SIZE_MAX;
        reply_size += command_reply_size(&part);
        parts += command_wire_size(&part);
        size -= command_wire_size(&part);
    }
    return size ? SIZE_MAX : reply_size;
}

void commands_handle_batch(struct verbs_peer *peer, const char *message, size_t size)
{
    struct {
        struct command_batch head;
        char replies[BATCH_BYTES];
    } answer;
    size_t reply_size = SIZE_MAX;
    waiters_receive_messages();
    /* After a batch that was refused, a later one's count would cover data that is missing. */
    if (size >= sizeof answer.head && !peer->has_error) {
        memcpy(&answer.head, message, sizeof answer.head);
        spinlock_lock(&serving, SIZE_MAX);
        reply_size = serve_parts(message + sizeof answer.head, size - sizeof answer.head,
                                 answer.head.parts, answer.replies);
        spinlock_unlock(&serving);
    }
    if (reply_size == SIZE_MAX)
        refuse(peer);
    else
        control_qp_send(peer, MESSAGE_REPLIES, &answer, sizeof answer.head + reply_size);
}

void commands_handle_replies(struct verbs_peer *peer, const char *message, size_t size)
{
    struct command_batch head = {.queue = LANE_COUNT};
    if (size >= sizeof head)
        memcpy(&head, message, sizeof head);
    struct verbs_link *link =
        head.queue < LANE_COUNT ? verbs_lane_lock_link(head.queue, peer->entry.rank) : NULL;
    int ended =
        link ? commands_take_replies(link, head.parts, message + sizeof head, size - sizeof head)
             : -1;
    if (ended < 0)
        refuse(peer);
    if (!link)
        return;
    for (; ended > 0; ended--)
        send_queue_end_first(link);
    verbs_lane_progress_and_unlock(link->lane);
}

bool commands_try_synchronize(void)
{
    bool is_free = spinlock_try(&serving);
    if (is_free)
        spinlock_unlock(&serving);
    return is_free;
}
