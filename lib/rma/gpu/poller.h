/* Nothing announces the end of a GPU's copy, so the progress thread polls for it on a timer. */
#ifndef FARSIDE_GPU_POLLER_H
#define FARSIDE_GPU_POLLER_H

#include "lib/progress/progress_thread.h"

enum poll_outcome { POLL_IDLE, POLL_WAITING, POLL_MOVED };

struct gpu_poller {
    struct progress_task task;
    enum poll_outcome (*poll)(void);
    _Atomic bool is_prompt; /* the timer runs, with the shortest pause */
    uint64_t last_move;     /* for the progress thread alone */
};

void gpu_poller_open(struct gpu_poller *poller, enum poll_outcome (*poll)(void));
/* After work was left: it is polled soon, and until nothing is left. */
void gpu_poller_cover(struct gpu_poller *poller);

#endif
