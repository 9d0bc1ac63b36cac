/* The inboxes of this rank: the packets that wait in them, and whose turn it is to run handlers.
 * Only one thread has a turn at a time, for one packet. */
#ifndef FARSIDE_INBOX_H
#define FARSIDE_INBOX_H

#include <GASPIX_Messages.h>

#include "common/list.h"
#include "lib/inbox/packet.h"
#include "lib/util/futex_event.h"

struct received_packet {
    struct list_node node;
    struct message_head head;
    gaspi_rank_t sender;
    size_t size, handled; /* bytes of records */
    /* Puts the bodies at multiples of RECORD_ALIGNMENT. */
    _Alignas(RECORD_ALIGNMENT) char gap[RECORD_ALIGNMENT - sizeof(struct packet_record)];
    char records[];
};

struct handler_turn {
    struct received_packet *packet;
    gaspix_handler_t handler;
    void *state;
};

struct inbox_signals {
    _Atomic uint64_t ready;    /* a bit for each inbox with a packet and a handler */
    _Atomic bool must_stop;    /* the turn's handler has been replaced */
    struct futex_event wakeup; /* for the handler thread */
};

extern INTERNAL struct inbox_signals inbox_signals;
/* Set by a thread that will look at `ready` itself, so that a packet which it receives wakes no
 * other. */
extern INTERNAL THREAD_LOCAL bool polls_inboxes;

void inboxes_open(void);
/* At shutdown: drops all packets, now and from now on, so that no sender waits for room. */
void inboxes_discard(void);
/* Once no thread has a turn. */
void inboxes_close(void);

/* Returns once the previous handler no longer runs, or with NOINIT. */
gaspi_return_t inbox_set_handler(unsigned id, gaspix_handler_t handler, void *state);

/* False if no inbox is ready, or if another thread has a turn. That one must then look again. */
bool inbox_begin_turn(struct handler_turn *turn);
/* The packet's `handled` tells how far the turn has got. */
void inbox_end_turn(const struct handler_turn *turn);

/* Carries out the record of a count. */
void inbox_add_count(const struct packet_record *head, const char *body);

/* For the report of a stuck job: an inbox with messages and no handler, or else INBOXES. */
unsigned inbox_find_unserved(void);

#endif
