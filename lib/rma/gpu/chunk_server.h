/* The target's side of staged transfers. */
#ifndef FARSIDE_GPU_CHUNK_SERVER_H
#define FARSIDE_GPU_CHUNK_SERVER_H

void chunk_server_open(void);
/* After the transports are closed, and before the regions are. */
void chunk_server_close(void);

#endif
