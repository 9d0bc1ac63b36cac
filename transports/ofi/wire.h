/* From one rank to another runs a *stream* of records. It travels in *packets*, which may come in
 * any order and more than once. All ranks of a job have the same byte order. */
#ifndef FARSIDE_OFI_WIRE_H
#define FARSIDE_OFI_WIRE_H

#include "lib/seam/transport.h"

enum packet_flag {
    PACKET_WANTS_ACK = 1, /* as soon as the stream has taken effect up to this packet's end */
    /* The rest are for packets through the companion. */
    PACKET_PROBE = 2,
    PACKET_ANSWER = 4,
    PACKET_SEVERS = 8,
    PACKET_POSTPONED = 16, /* with an answer: held stripes keep the stream from taking effect */
};

struct packet_head {
    uint64_t token;  /* derived from the receiver's secret */
    uint64_t start;  /* the position in the stream of the bytes that follow */
    uint64_t acked;  /* so much of the receiver's stream has taken effect */
    uint32_t sender; /* a rank */
    uint32_t flags;
};

enum record_type {
    RECORD_EMPTY, /* its acknowledgement shows that earlier writes have landed */
    RECORD_WRITE,
    RECORD_SET, /* a notification */
    RECORD_ADD,
    RECORD_COMMAND, /* one part */
    RECORD_REPLY,   /* to the oldest part of that queue that awaits one */
    RECORD_MESSAGE,
    RECORD_KEY,
    RECORD_GOODBYE,
};

/* `size` bytes follow it, so it has any alignment. */
struct __attribute__((packed, may_alias)) record_head {
    uint16_t type;
    union {
        uint16_t segment;
        uint16_t queue; /* of a command and its reply */
    };
    uint32_t size;
    uint32_t generation, value;
    uint64_t offset; /* or the id of a notification */
};

enum {
    COPY_MAX = 4096, /* a larger write is RDMA */
    OFI_PART_LIMIT = 32 << 10,
    /* A sender is at most this far ahead of the acknowledgements, which bounds what a receiver
       keeps. */
    STREAM_WINDOW = 512 << 10,
};

static inline uint64_t token_of(const struct secret *secret)
{
    return secret_sign(secret, "ofi", sizeof "ofi");
}

#endif
