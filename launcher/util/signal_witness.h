/* Tells whether the ranks have got a signal by themselves, so that gaspi_run does not send it
 * again.
 *
 * A process cannot see if a signal went to it alone, to its process group, or to all processes of
 * a job step. So the witness, the process signal_witness, does nothing but share the ranks' process
 * group and note what it gets. */
#ifndef FARSIDE_LAUNCHER_SIGNAL_WITNESS_H
#define FARSIDE_LAUNCHER_SIGNAL_WITNESS_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* For the reaper, which has these signals blocked. If this fails, a signal may arrive twice. */
void signal_witness_start(pid_t group, sigset_t signals);
void signal_witness_end(void);

/* For the worker: whether the witness has just got the signal. True once for each time. */
bool signal_witness_has_seen(int signal);

#endif
