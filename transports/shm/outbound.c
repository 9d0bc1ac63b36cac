#include "transports/shm/outbound.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/cancel.h"
#include "common/fd.h"

/* Making the rings takes as long as some ten requests through the kernel. */
enum { DEMAND_FOR_RINGS = 16, DEMAND_OF_LARGE_WRITE = 8 };

enum { WARM_SPILL = 8 << 10 }; /* beyond this, it is worth looking whether the spill area is free */

struct outbound *_Atomic outbounds;
static _Atomic unsigned attempts;

/* The target need not answer. Until it polls the rings, they are not used. */
static bool offer(struct link *link, struct shared_handle *handle)
{
    struct request request = {.head = handle,
                              .head_size = sizeof *handle,
                              .file = handle->fd >= 0 ? &(int){handle->fd} : NULL};
    pthread_mutex_lock(&link->lock);
    bool is_sent = link->state != LINK_LOST && link_add_message(link, &request, true);
    pthread_mutex_unlock(&link->lock);
    if (!is_sent && request.file)
        fd_close(request.file);
    return is_sent;
}

/* A failure only leaves the link on its slower ways. */
static COLD void open_outbound(struct link *link)
{
    struct shared_handle handle;
    struct outbound *outbound = attempts++ < RINGS_MAX ? malloc(sizeof *outbound) : NULL;
    struct ring_area *area =
        outbound ? shared_create("farside-rings", sizeof *area, &handle) : NULL;
    if (!area || !offer(link, &handle)) {
        if (area)
            munmap(area, sizeof *area);
        free(outbound);
        return;
    }
    *outbound =
        (struct outbound){.next = outbounds,
                          .link = link,
                          .area = area,
                          .messages.ring = &area->messages,
                          .writes = {.link = link, .area = area, .producer.ring = &area->writes}};
    while (!atomic_compare_exchange_weak(&outbounds, &outbound->next, outbound))
        continue;
    link->outbound = outbound;
}

void outbound_note_demand(struct link *link, bool is_large)
{
    unsigned demand = is_large ? DEMAND_OF_LARGE_WRITE : 1;
    if (link->ring_demand >= DEMAND_FOR_RINGS)
        return;
    unsigned before = atomic_fetch_add(&link->ring_demand, demand);
    if (before < DEMAND_FOR_RINGS && before + demand >= DEMAND_FOR_RINGS) {
        int cancel_state = cancel_disable();
        open_outbound(link);
        cancel_restore(cancel_state);
    }
}

/* With the link's lock. It takes the head's cache line from the target, so it is done rarely. */
static void look_at_messages(struct ring_producer *messages)
{
    /* Pairs with the store in deliver_messages. */
    uint64_t head = atomic_load_explicit(&messages->ring->head, memory_order_acquire);
    ring_note_finished(messages, head_index(head));
}

/* Messages keep their order: the target empties the ring before each message from the socket, and
 * the ring is used only while the socket holds none. */
bool outbound_send(struct outbound *outbound, const struct request *request)
{
    struct link *link = outbound->link;
    struct ring_area *area = outbound->area;
    struct ring_producer *messages = &outbound->messages;
    if (request->file || !area->is_polled)
        return false;
    pthread_mutex_lock(&link->lock);
    bool is_sent = link->state != LINK_LOST && area->socket_messages == link->socket_messages;
    if (is_sent && (ring_count_unfinished(messages) == RING_SLOTS ||
                    messages->spilled + request->head_size + request->body_size > WARM_SPILL))
        look_at_messages(messages);
    is_sent = is_sent && ring_publish(messages, request->head, request->head_size, request->body,
                                      request->body_size);
    pthread_mutex_unlock(&link->lock);
    return is_sent;
}

bool outbound_wake_target(struct outbound *outbound, uint32_t due)
{
    struct link *link = outbound->link;
    struct ring_producer *messages = &outbound->messages;
    if (pthread_mutex_trylock(&link->lock) != 0)
        return false;
    look_at_messages(messages);
    /* A message that is still in the socket does the same as a new one. */
    bool is_settled = !ring_count_unfinished(messages) || link->state == LINK_LOST ||
                      outbound->area->socket_messages != link->socket_messages;
    if (!is_settled && (int32_t)(due - messages->finished) > 0) {
        outbound->area->is_polled = false;
        int cancel_state = cancel_disable();
        is_settled = link_add_message(link, &(struct request){.head = ""}, true);
        cancel_restore(cancel_state);
    }
    pthread_mutex_unlock(&link->lock);
    return is_settled;
}

void outbounds_close(void)
{
    for (struct outbound *outbound; (outbound = outbounds); free(outbound)) {
        outbounds = outbound->next;
        munmap(outbound->area, sizeof *outbound->area);
    }
    attempts = 0;
}
