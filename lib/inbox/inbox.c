#include "lib/inbox/inbox.h"

#include <stdlib.h>

#include "common/shortage.h"
#include "lib/memory/region.h"
#include "lib/progress/waiter.h"
#include "lib/state/runtime.h"

struct inbox_signals inbox_signals;
THREAD_LOCAL bool polls_inboxes;

static struct handler_inbox {
    struct list packets; /* that of a turn stays first until the turn ends */
    gaspix_handler_t handler;
    void *state;
} inboxes[INBOXES];

/* The lock also covers the inboxes. Nothing is sent under it. */
static struct {
    pthread_mutex_t lock;
    bool is_taken;
    unsigned inbox; /* of the latest turn */
    _Atomic uint64_t ended;
    struct futex_event wakeup; /* at the end of a turn that had to stop */
} turns = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Atomic uint64_t unserved; /* a bit for each inbox with a packet and no handler */

static void set_bit(_Atomic uint64_t *bits, unsigned id, bool value)
{
    /* Relaxed: the lock orders writers, and futex_event_signal's fence orders a sleeping reader. */
    uint64_t others = atomic_load_explicit(bits, memory_order_relaxed) & ~(UINT64_C(1) << id);
    atomic_store_explicit(bits, others | (uint64_t)value << id, memory_order_relaxed);
}

/* With the lock. Returns whether the inbox is ready. */
static bool note_change(unsigned id)
{
    const struct handler_inbox *inbox = &inboxes[id];
    set_bit(&inbox_signals.ready, id, inbox->packets.first && inbox->handler);
    set_bit(&unserved, id, inbox->packets.first && !inbox->handler);
    return inbox->packets.first && inbox->handler;
}

static void send_receipt(gaspi_rank_t sender, struct message_head head)
{
    head.type = MESSAGE_RECEIPT;
    if (head.subject)
        message_send_retrying(sender, head, NULL, 0);
}

static void retire(struct received_packet *packet)
{
    send_receipt(packet->sender, packet->head);
    free(packet);
}

struct addition {
    gaspi_notification_id_t id;
    gaspi_notification_t value;
};

static void add_in(struct region *region, void *context)
{
    const struct addition *addition = context;
    notification_add(region->notifications, addition->id, addition->value);
}

void inbox_add_count(const struct packet_record *head, const char *body)
{
    struct count_body count;
    memcpy(&count, body, sizeof count);
    if (head->id < config.notification_num && head->segment != LIBRARY_SEGMENT)
        region_visit(head->segment, count.generation, add_in,
                     &(struct addition){head->id, count.value});
}

static void add_counts(const struct message *message)
{
    const char *records = message->body;
    struct packet_record head;
    for (size_t at = 0; record_read(records + at, message->size - at, &head);
         at += record_span(head.size))
        inbox_add_count(&head, records + at + sizeof head);
}

/* An empty packet only asks for a receipt, which must not wait for other senders' messages. So the
 * last packet of the same queue takes the request over. False if there is none. */
static bool defer_receipt(const struct message *message)
{
    struct received_packet *last = NULL;
    pthread_mutex_lock(&turns.lock);
    LIST_FOR_EACH (packet, &inboxes[packet_inbox(&message->head)].packets, struct received_packet,
                   node)
        if (packet->sender == message->sender && packet->head.detail == message->head.detail)
            last = packet;
    if (last)
        last->head.subject = larger(last->head.subject, message->head.subject);
    pthread_mutex_unlock(&turns.lock);
    return last != NULL;
}

static void keep(const struct message *message)
{
    struct received_packet *packet = malloc_retrying(sizeof *packet + message->size, "a message");
    if (!packet) {
        message_give_up(message->sender);
        return;
    }
    *packet = (struct received_packet){
        .head = message->head, .sender = message->sender, .size = message->size};
    memcpy(packet->records, message->body, message->size);
    unsigned id = packet_inbox(&message->head);
    pthread_mutex_lock(&turns.lock);
    list_append(&inboxes[id].packets, &packet->node);
    bool is_ready = note_change(id);
    pthread_mutex_unlock(&turns.lock);
    if (is_ready && !polls_inboxes)
        futex_event_signal(&inbox_signals.wakeup);
}

static void on_packet(const struct message *message)
{
    unsigned id = packet_inbox(&message->head);
    if (id > COUNTS_ONLY)
        return;
    if (id == COUNTS_ONLY) {
        add_counts(message);
        send_receipt(message->sender, message->head);
    } else if (runtime_is_leaving() || (!message->size && !defer_receipt(message))) {
        send_receipt(message->sender, message->head);
    } else if (message->size) {
        keep(message);
    }
}

void inboxes_open(void)
{
    message_register(MESSAGE_PACKET, on_packet);
}

bool inbox_begin_turn(struct handler_turn *turn)
{
    pthread_mutex_lock(&turns.lock);
    uint64_t ready = turns.is_taken ? 0 : inbox_signals.ready;
    if (ready) {
        uint64_t later = ready & (~UINT64_C(1) << turns.inbox); /* round robin */
        turns.inbox = (unsigned)__builtin_ctzll(later ? later : ready);
        turns.is_taken = true;
        const struct handler_inbox *inbox = &inboxes[turns.inbox];
        *turn = (struct handler_turn){LIST_ITEM(inbox->packets.first, struct received_packet, node),
                                      inbox->handler, inbox->state};
    }
    pthread_mutex_unlock(&turns.lock);
    return ready != 0;
}

void inbox_end_turn(const struct handler_turn *turn)
{
    bool is_over = turn->packet->handled == turn->packet->size;
    pthread_mutex_lock(&turns.lock);
    if (is_over) {
        list_take(&inboxes[turns.inbox].packets);
        note_change(turns.inbox);
    }
    turns.is_taken = false;
    turns.ended++;
    if (inbox_signals.must_stop) {
        inbox_signals.must_stop = false;
        futex_event_signal(&turns.wakeup);
    }
    pthread_mutex_unlock(&turns.lock);
    if (is_over)
        retire(turn->packet);
}

gaspi_return_t inbox_set_handler(unsigned id, gaspix_handler_t handler, void *state)
{
    pthread_mutex_lock(&turns.lock);
    inboxes[id].handler = handler;
    inboxes[id].state = state;
    bool is_ready = note_change(id);
    bool is_running = turns.is_taken && turns.inbox == id;
    uint64_t ended = turns.ended;
    if (is_running)
        inbox_signals.must_stop = true;
    pthread_mutex_unlock(&turns.lock);
    if (is_ready)
        futex_event_signal(&inbox_signals.wakeup);
    struct waiter waiter =
        WAITER_FOR(GASPI_BLOCK, "gaspix_inbox_serve, for the handler of inbox %u to return", id);
    gaspi_return_t status = GASPI_SUCCESS;
    while (is_running && turns.ended == ended && status == GASPI_SUCCESS)
        status = waiter_pause(&waiter, &turns.wakeup, 0);
    return status;
}

/* All but the packet of a turn. */
static struct list take_waiting(unsigned id)
{
    struct list *packets = &inboxes[id].packets;
    struct list_node *kept = turns.is_taken && turns.inbox == id ? packets->first : NULL;
    struct list taken = {0};
    for (struct list_node *node; (node = list_take_after(packets, kept));)
        list_append(&taken, node);
    note_change(id);
    return taken;
}

void inboxes_discard(void)
{
    for (uint64_t left = inbox_signals.ready | unserved; left; left &= left - 1) {
        /* A signal handler may have interrupted the lock's holder. The shutdown calls again. */
        if (pthread_mutex_trylock(&turns.lock) != 0)
            return;
        struct list taken = take_waiting((unsigned)__builtin_ctzll(left));
        pthread_mutex_unlock(&turns.lock);
        while (taken.first)
            retire(LIST_ITEM(list_take(&taken), struct received_packet, node));
    }
}

void inboxes_close(void)
{
    for (struct handler_inbox *inbox = inboxes; inbox < inboxes + INBOXES; inbox++) {
        while (inbox->packets.first)
            free(list_take(&inbox->packets));
        inbox->handler = NULL;
    }
    inbox_signals.ready = unserved = 0;
}

unsigned inbox_find_unserved(void)
{
    uint64_t found = unserved;
    return found ? (unsigned)__builtin_ctzll(found) : INBOXES;
}
