/* A queue's *GPU lane* has its requests that move GPU memory, and all later ones to the same rank
 * until those are over. To the queue it is one more lane, which gaspi_wait flushes. */
#ifndef FARSIDE_GPU_LANE_H
#define FARSIDE_GPU_LANE_H

void gpu_lanes_open(void);
/* Before the transports close: ends the copies, and lets go of remote segments. */
void gpu_lanes_stop(void);
/* After the transports are closed. */
void gpu_lanes_close(void);

#endif
