/* Sees to it that nothing outlives gaspi_run, whichever of its processes is killed.
 *
 *   front       the process that the user started; passes signals down and the status up
 *    reaper     gaspi_keeper, outside the job's process group; when front or worker ends, it kills
 *               everything below itself and removes the job's directory
 *     worker    runs the job
 *      ranks
 *     witness   see signal_witness.h
 *
 * The front cannot clean up for a killed reaper, as it may have inherited children that are not
 * ours. The worker does that. */
#ifndef FARSIDE_LAUNCHER_REAPER_H
#define FARSIDE_LAUNCHER_REAPER_H

#include <stdbool.h>
#include <stdint.h>

/* Calls `work` in the worker with a private directory, and exits with its result. SIGCHLD, SIGUSR1,
 * the signals that end a job and `more_signals` are blocked. When the worker ends, remote shells
 * get a moment to tell their hosts. */
_Noreturn void reaper_run(int (*work)(const char *directory), bool has_remote_shells,
                          uint64_t more_signals);

/* Jobs' directories lie in reaper_base, which is TMPDIR, and their names start with the prefix. */
#define DIRECTORY_PREFIX "gaspi_run."
const char *reaper_base(void);
/* Removes a job's directory with all in it. False if some of it stays. */
bool reaper_remove(const char *directory);

/* For the worker: a signalfd with the blocked signals, other than SIGCHLD. */
int reaper_watch_signals(void);
/* The next of those, or 0. A direct one has not come through the front or the reaper. */
int reaper_read_signal(int signal_fd, bool *is_direct);
/* For the worker, which then gets SIGTERM and must end. */
bool reaper_is_gone(void);

#endif
