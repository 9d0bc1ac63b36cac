/* A staged transfer travels in *chunks*: messages that the target answers one by one and in order,
 * each once it has taken effect. The answer's `detail` is a status, its `subject` the queue, and
 * its body the data of a read. */
#ifndef FARSIDE_GPU_CHUNK_H
#define FARSIDE_GPU_CHUNK_H

#include "common/list.h"
#include "lib/net/message.h"
#include "lib/seam/request.h"

enum { CHUNK_SIZE_MAX = 60 << 10, CHUNK_RANGES_MAX = 256 };

enum chunk_kind {
    CHUNK_WRITE,
    CHUNK_READ,
    CHUNK_SET,   /* a notification */
    CHUNK_ADD,   /* a count */
    CHUNK_FLUSH, /* makes the NIC's writes visible in the target's GPUs */
};

/* The ranges follow, and then a write's data. */
struct chunk_head {
    uint8_t kind, queue, segment;
    uint8_t is_first; /* it follows none that may yet fail */
    uint32_t generation;
    uint32_t range_count, size;
    uint32_t id, value;
};

struct chunk_range {
    uint64_t offset, size;
};

struct chunk_lead {
    struct message_head message;
    struct chunk_head head;
    struct chunk_range ranges[CHUNK_RANGES_MAX];
};

_Static_assert(sizeof(struct chunk_lead) + CHUNK_SIZE_MAX <= MESSAGE_MAX, "a chunk is one message");

/* A chunk or an answer, kept beyond its handler. */
struct kept_message {
    struct list_node node;
    struct message_head head;
    gaspi_rank_t sender;
    size_t size;
    _Alignas(uint64_t) char body[];
};

/* For a handler, which must not wait for the lock of whoever takes the messages. */
void kept_messages_push(struct list_node *_Atomic *stack, const struct message *message);
/* The oldest comes first. */
struct list_node *kept_messages_take(struct list_node *_Atomic *stack);
void kept_messages_free(struct list_node *first);

#endif
