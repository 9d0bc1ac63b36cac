/* The pipes that carry the standard output and error of this process's ranks. One thread may
 * connect ranks while another reads each stream. */
#ifndef FARSIDE_LAUNCHER_RANK_PIPES_H
#define FARSIDE_LAUNCHER_RANK_PIPES_H

#include "launcher/net/packet.h"

enum { OUT, ERR, STREAMS };

/* `take` gets what is read, as PACKET_OUTPUT. */
void rank_pipes_start(void (*take)(const struct packet *packet));
/* Makes the pipes of a rank, and gives their write ends. */
void rank_pipes_connect(unsigned rank, int ends[STREAMS]);
/* Readable when rank_pipes_read has something to do. */
int rank_pipes_fd(int stream);
/* Reads up to `size` bytes from each of up to `most` readable pipes. False if there was none. */
enum { RANK_PIPES_BATCH = 64, RANK_PIPES_READ_MAX = 1 << 16 };
bool rank_pipes_read(int stream, int most, size_t size);
/* These read only what the pipes hold now, as a child of the rank may print without end. */
void rank_pipes_drain_stream(unsigned rank, int stream);
void rank_pipes_drain(unsigned rank);
bool rank_pipes_are_closed(void);

#endif
