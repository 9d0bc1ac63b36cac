/* The PMI-1 connection to the launcher, which this library shares with an MPI in the same process.
 *
 * A launcher gives each process one connection, and Slurm takes one `init` and one `finalize` on
 * it. So this library moves the connection away and puts a socket of its own at PMI_FD. A thread
 * relays between the two, and answers MPI's `init` and `finalize` itself. */
#ifndef FARSIDE_BOOTSTRAP_CONNECTION_H
#define FARSIDE_BOOTSTRAP_CONNECTION_H

#include <GASPI_types.h>
#include <stdbool.h>

#include "common/launch/pmi_wire.h"

/* Succeeds at once when called again. An error has had its line on stderr. */
gaspi_return_t connection_open(int pmi_fd);
/* Has the thread run the task, during which MPI's requests wait. One task at a time. */
void connection_run(void (*task)(void));
/* Only for a task. False unless the launcher reports success. */
__attribute__((format(printf, 2, 3))) bool connection_ask(char reply[PMI_LINE_MAX],
                                                          const char *format, ...);

/* These two wait for the launcher, but not for long. */
void connection_abort(int status);
/* Does nothing while MPI has yet to finalize, so that the launcher sees that failure. */
void connection_finalize(void);

#endif
