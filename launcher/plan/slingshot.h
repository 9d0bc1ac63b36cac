/* On HPE Slingshot, endpoints reach each other only within one virtual network (VNI). Slurm gives
 * VNIs to job steps, and only the job's VNI is common to the steps of different hosts. */
#ifndef FARSIDE_LAUNCHER_SLINGSHOT_H
#define FARSIDE_LAUNCHER_SLINGSHOT_H

#include "launcher/plan/plan.h"

/* For a plan whose other hosts, if any, srun will start. Chooses the ranks' VNI, and moves this
 * host's ranks into a job step for it. If they cannot have one, says so and keeps them off cxi. */
void slingshot_plan(struct plan *plan);
/* srun's option that asks for the plan's VNI, allocated; NULL if it needs none. */
char *slingshot_srun_option(const struct plan *plan);
/* In a job step: the allocated NAME=VALUE that makes libfabric use the job's VNI. Exits with a
 * message if the step lacks that VNI. */
char *slingshot_job_vni_variable(void);

#endif
