/* The accepting side of the handshake, on the progress thread. */
#ifndef FARSIDE_STREAM_ACCEPT_H
#define FARSIDE_STREAM_ACCEPT_H

#include "transports/stream/link.h"

bool stream_start_accepting(struct stream *stream);
void stream_stop_accepting(struct stream *stream);

#endif
