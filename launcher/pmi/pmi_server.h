/* The PMI-1 server for MPICH and its derivatives in the ranks that this process starts. */
#ifndef FARSIDE_LAUNCHER_PMI_SERVER_H
#define FARSIDE_LAUNCHER_PMI_SERVER_H

#include "launcher/net/packet.h"

/* The epoll set becomes readable, with no data, when pmi_server_work has something to do. */
void pmi_server_start(unsigned rank_count, int epoll_set);
void pmi_server_work(void);
/* Returns the rank's end of a new connection, which the caller closes. */
int pmi_server_connect(unsigned rank);
/* Takes a PACKET_FENCED of the kind FENCE_PMI. */
void pmi_server_end_barrier(const struct packet *packet);

#endif
