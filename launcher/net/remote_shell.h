/* Starts gaspi_run as the agent of another host, through the remote shell or srun. */
#ifndef FARSIDE_LAUNCHER_REMOTE_SHELL_H
#define FARSIDE_LAUNCHER_REMOTE_SHELL_H

#include <sys/types.h>

#include "launcher/plan/plan.h"

#define AGENT_OPTION "--agent"
/* For a reconnect to a running agent. The value is the seconds to wait for PACKET_ATTACH. */
#define ATTACH_OPTION "--attach="

/* srun kills its job step when the connection of its streams is reset, unless this variable, which
 * it sets itself for --pty, is there (step_launch_notify_io_failure in Slurm). */
#define SRUN_KEEPS_STEP "SLURM_PTY_PORT"
/* From Slurm 23.11 on, this gives a step all that the job has on its node, GPUs included. But
 * Slurm ignores the --network of such a step (_build_ext_launcher_step). */
#define SRUN_TAKES_NODE "SLURM_EXTERNAL_LAUNCHER"

/* Gives our ends of the shell's standard streams. It gets a session of its own, away from the
 * terminal's signals. -1, with errno set, if this host lacks processes or descriptors. */
pid_t remote_shell_start(const struct plan *plan, unsigned host, const char *option,
                         int streams[3]);

#endif
