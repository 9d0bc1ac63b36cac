/* GASPI_CHECK: runs the job on the delay transport around tcp, and looks for what GASPI.h forbids.
 * tcp, as it keeps the checker's messages in order with the requests that they describe. */
#ifndef FARSIDE_CHECK_H
#define FARSIDE_CHECK_H

#include "lib/seam/transport.h"

/* Sets `runtime.is_checking`, and registers the message handler. Returns the transport that takes
 * the place of all others, or NULL. */
const struct transport *check_open(void);
/* Once all ranks have published. */
void check_start(void);
/* After the transports are closed. */
void check_close(void);

#endif
