/* Forwards what ranks print to our own standard output and error, or to files. Each of the two has
 * a thread, so a slow reader holds up the ranks that print to it, and nothing else. */
#ifndef FARSIDE_LAUNCHER_OUTPUT_H
#define FARSIDE_LAUNCHER_OUTPUT_H

#include <limits.h>

#include "launcher/net/packet.h"

enum { NO_RANK = INT_MAX };

enum output_state {
    OUTPUT_UNREAD = 1 << 0,   /* the reader of a stream has gone */
    OUTPUT_LOST = 1 << 1,     /* a write failed otherwise, and stderr has the cause */
    OUTPUT_FINISHED = 1 << 2, /* after output_finish, all is written */
};

/* Returns an eventfd that becomes readable when output_state changes. */
int output_start(void);
unsigned output_state(void);

/* Queues a PACKET_OUTPUT, which PACKET_PRINTED answers once it is printed. Never blocks. */
void output_receive(const struct packet *packet);
/* Prints the unfinished lines of a rank that was lost with its host. */
void output_cut(unsigned rank);
/* A line of our own on stderr, after what the rank has printed so far. Never blocks. */
__attribute__((format(printf, 2, 3))) void output_say(unsigned rank, const char *format, ...);
/* Forwards what the pipes hold now, and stops. */
void output_finish(void);

#endif
