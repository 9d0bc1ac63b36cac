/* Carries out the frames that come in. Each is checked, and an invalid one severs the link. */
#ifndef FARSIDE_STREAM_RECEIVE_H
#define FARSIDE_STREAM_RECEIVE_H

#include "transports/stream/link.h"

/* With the receive lock. True if anything came. */
bool link_receive(struct link *link);
/* The task `resuming`. */
void link_resume_receiving(struct progress_task *task);

#endif
