/* How a link's connection begins. It is a channel whose key is the acceptor's secret, and these two
 * frames follow the channel's own handshake:
 *
 *     dialler: CONNECT or KILL         acceptor: ACCEPT, YIELD or SEVERED
 *
 * After ACCEPT the link takes the bare socket over, and its data frames carry no MAC. */
#ifndef FARSIDE_HANDSHAKE_H
#define FARSIDE_HANDSHAKE_H

#include <stdint.h>

enum handshake_type {
    HANDSHAKE_CONNECT = 1,
    HANDSHAKE_ACCEPT,
    HANDSHAKE_YIELD,   /* dial again later; if both ranks sent CONNECT, the higher is told so */
    HANDSHAKE_KILL,    /* ends the acceptor's process, and gets no answer */
    HANDSHAKE_SEVERED, /* an earlier connection of the pair has lost bytes */
};

/* What one end has seen of the pair's earlier connections. The body of ACCEPT. */
struct history {
    uint64_t connections, sent, received;
};

/* The body of CONNECT. */
struct connect_request {
    struct history history;
    uint64_t rank;
};

#endif
