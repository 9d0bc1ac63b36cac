/* The Slurm allocation that gaspi_run was started in. Failures exit with a message. */
#ifndef FARSIDE_LAUNCHER_SLURM_H
#define FARSIDE_LAUNCHER_SLURM_H

#include <stdbool.h>

#include "common/launch/machinefile.h"

bool slurm_is_present(void);
/* Slurm's name for this host, if gaspi_run runs in a batch script and in no job step; else NULL. */
const char *slurm_batch_node(void);
/* Its hosts, with a slot for each task. */
void slurm_list_machines(struct machinefile *file);
/* Whether the allocation has all these hosts. Those that it has get its spelling of their names, on
 * which srun insists. */
bool slurm_claim_hosts(char **hosts);
/* Fills in the job's GPUs on each of these hosts, unless it has asked for them by node. A step
 * would otherwise repeat the job's request, for its one task or its one host. */
void slurm_count_gpus(char **hosts, unsigned *counts);
/* The site's SwitchParameters, allocated; NULL unless Slurm manages a Slingshot network, and also
 * if scontrol cannot tell. */
char *slurm_slingshot_parameters(void);

#endif
