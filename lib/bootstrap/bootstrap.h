/* This process's rank, the other ranks' addresses, and which ranks have ended: from the launcher,
 * or else from GPI-2's environment variables and a rendezvous of the ranks. */
#ifndef FARSIDE_BOOTSTRAP_H
#define FARSIDE_BOOTSTRAP_H

#include <GASPI_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/launch/protocol.h"
#include "common/launch/table.h"
#include "common/secret.h"
#include "lib/state/job_info.h"
#include "lib/util/futex_event.h"

/* Learns the job. Never waits for other ranks: after TIMEOUT, `wakeup` is signalled when it is
 * worth calling again. After the first success, all calls return the same job. An error has had its
 * line on stderr. `config` and `wakeup` must last as long as the process. */
gaspi_return_t bootstrap_join(const gaspi_config_t *config, struct futex_event *wakeup,
                              const struct job **job);

/* Publishes this rank's record (its addresses) and starts collecting the others', once for each
 * gaspi_proc_init. `wakeup`, which must last as long as the process, is signalled when all are in.
 */
gaspi_return_t bootstrap_publish(const void *record, size_t size, struct futex_event *wakeup);
/* TIMEOUT while records are missing, other than those of ranks that the launcher has seen end. */
gaspi_return_t bootstrap_is_complete(void);

/* The next three only read memory, so any thread may call them with any lock held. */

/* Copies a rank's record, once all are in. Returns its size, or 0 if the rank published none. */
size_t bootstrap_lookup(gaspi_rank_t rank, unsigned char record[RECORD_MAX]);
/* A rank's secret, from the random seed in its record. Without a launcher the records cross the
 * network in the clear, so the secret then depends on the job's key as well. */
struct secret bootstrap_derive_secret(const struct secret *seed);
/* False before the job is joined, or if the name does not fit. */
bool bootstrap_host_name(gaspi_rank_t rank, char *name, size_t capacity);

/* Frees the records, once nothing looks them up any more. */
void bootstrap_forget(void);

/* Reports the ranks that the launcher has seen end, earlier ones included, on any thread.
 * With NULL, returns once no report is running and none will follow. */
void bootstrap_report_ends(void (*ended)(gaspi_rank_t rank, enum exit_state state));

/* Tells gaspi_run that the coming exit obeys gaspi_proc_kill, and is no failure. Signal-safe. */
void bootstrap_announce_kill(void);

/* Tells gaspi_run that the rank is being killed, so that its failure does not count. Signal-safe.
 */
void bootstrap_excuse(gaspi_rank_t rank);
/* Asks gaspi_run to continue the rank if it is stopped. Does not wait. */
void bootstrap_resume(gaspi_rank_t rank);
/* Asks gaspi_run to kill the rank, without counting that as a failure. Signal-safe. False under
 * other launchers. */
bool bootstrap_kill(gaspi_rank_t rank);

/* Asks the launcher to end the job, also before it is joined. False if there is none to ask. */
bool bootstrap_abort(int status);

/* Maps the memory in which gaspi_run reads what ranks wait for. NULL under other launchers. */
void *bootstrap_map_activity(size_t size);
/* The same for this rank's area of profile.h. NULL also unless gaspi_run wants a profile. */
void *bootstrap_map_profile(void);

/* Without a launcher, tells the other ranks that this one ends in order. Never blocks. To be called
 * until it is true, which a silent host can delay until it is given up. */
bool bootstrap_leave(void);

/* At process exit. */
void bootstrap_finish(void);

#endif
