/* The control messages between a rank and the agent of gaspi_run on its host, which all travel on
 * one socket.
 *
 * The rank passes the agent one end of a socket pair, as fd_passing.h describes, and keeps the
 * other for the life of the process. That needs no file, no /proc and no network, so it works from
 * any container that shares the network namespace. Each message starts with a control_head. */
#ifndef FARSIDE_PROTOCOL_H
#define FARSIDE_PROTOCOL_H

#include <stdint.h>

#include "common/shared_memory.h"

/* How the names of gaspi_run's jobs, in PMIX_NAMESPACE, start. The number is this protocol's
 * version. gaspi_run puts GASPI_MFILE into PMIX_SERVER_TMPDIR, by which a rank tells its variables
 * from those that a script has set. */
#define JOB_NAME_PREFIX "gaspi_run.1-"

/* The `purpose` of the agent's socket; see fd_passing.h. A container may pass only
 * PMIX_SERVER_TMPDIR on, which has the same value unless the host has subagents. */
#define AGENT_VARIABLE "FARSIDE_AGENT"

enum exit_state {
    RANK_RUNNING,
    RANK_EXITED,
    RANK_FAILED,
    RANK_SILENT, /* with its whole host; only a standalone start reports this */
};

struct control_head {
    uint32_t kind, value;
};

enum control_kind {
    /* From the agent. One of the first two answers the passed socket, which came with the rank. */
    CONTROL_TAKEN, /* another process is this rank */
    /* `struct welcome`, with the descriptor of activity.h if there is one. If `value` is 1, that
       memory goes on with the areas of profile.h. */
    CONTROL_WELCOME,
    CONTROL_EXITED, /* rank `value` has exited with status 0 */
    CONTROL_FAILED, /* rank `value` has failed */
    /* Each rank has published or ended. The records form a table (table.h) of `value` bytes. */
    CONTROL_SHARED_RECORDS, /* with a descriptor to map them from */
    CONTROL_COPIED_RECORDS, /* the bytes follow */

    /* From the rank. */
    CONTROL_PUBLISH,          /* a record of `value` bytes follows */
    CONTROL_COPY_WANTED,      /* the descriptor of the records did not arrive */
    CONTROL_EXITING_FOR_KILL, /* this rank is about to exit for gaspi_proc_kill */
    CONTROL_CONTINUE,         /* send SIGCONT to rank `value` */
    CONTROL_KILL_CALLED,      /* this rank has called gaspi_proc_kill for rank `value` */
    CONTROL_KILL,             /* send SIGKILL to rank `value`, which is no failure */
    CONTROL_ABORT,            /* end the job with status `value` */
};

/* Behind it come 16 bits for each rank, which number the hosts in the order of their first ranks,
 * and then the names of those hosts, each with its NUL, as the entries of a table. */
struct welcome {
    uint32_t rank_count, host_count, names_size, outlives_ranks;
    struct shared_handle activity;
};

#endif
