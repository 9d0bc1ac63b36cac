/* What a transport tells the stream layer about its sockets. */
#ifndef FARSIDE_STREAM_KIND_H
#define FARSIDE_STREAM_KIND_H

#include "lib/seam/transport.h"
#include "lib/socket/socket.h"

enum { CANDIDATES_MAX = 255 };

/* An address at which a peer may listen. */
struct candidate {
    union socket_address address;
    socklen_t size;
    bool is_proven; /* its network has led to a rank before, so a refusal there is the peer's */
};

struct link;

struct stream_kind {
    /* Up to CANDIDATES_MAX of the peer's addresses, the most promising first. Returns the count. */
    unsigned (*list_addresses)(const struct contact *contact, struct candidate *candidates);
    void (*tune)(int socket);         /* optional: for each new socket */
    void (*note_success)(int socket); /* optional: for each that leads to a rank */
    /* These two are optional upcalls, for a transport that has a second way for messages. One takes
     * the transport's own messages. The other comes before each message from the socket, and a last
     * time before the link's loss. */
    void (*deliver)(struct link *link, const void *message, size_t size, int file);
    void (*catch_up)(struct link *link, bool is_last);
    /* If so, a write is complete once it is in the socket, and visible after a remote flush. On one
     * host it is complete once applied, and a refused connection proves that the peer has closed
     * down. */
    bool crosses_network;
};

#endif
