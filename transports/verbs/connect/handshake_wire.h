/* The messages with which two ranks set up their control queue pair, or confirm its end. */
#ifndef FARSIDE_VERBS_HANDSHAKE_WIRE_H
#define FARSIDE_VERBS_HANDSHAKE_WIRE_H

#include "transports/verbs/nic/queue_pair.h"

enum verbs_handshake_kind {
    HANDSHAKE_NONE,
    HANDSHAKE_HELLO,
    HANDSHAKE_WELCOME,
    HANDSHAKE_LATER, /* another connection is made or on its way, or none can be made just now */
    HANDSHAKE_GONE,  /* the sender is leaving the job */
    HANDSHAKE_SEVER, /* the connection has failed; please confirm */
    HANDSHAKE_SEVERED,
};

struct verbs_handshake {
    struct qp_address qp_address;
    uint64_t closings; /* how often the two have closed their connection */
    uint32_t attempt;  /* counts the dialer's queue pairs for this peer */
    gaspi_rank_t sender;
    uint16_t kind;
    uint64_t proof;
};

#endif
