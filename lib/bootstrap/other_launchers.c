#include "lib/bootstrap/other_launchers.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"

/* A task has `sign`, whereas the shell of a batch job lacks it. */
static const struct {
    const char *sign, *task_count;
} launchers[] = {
    {"PMI_RANK", "PMI_SIZE"}, /* Cray's and others, with a PMI library of their own */
    {"PMI_PORT", "PMI_SIZE"}, /* mpiexec -pmi-port */
    {"PMIX_RANK", NULL},      /* a container that passes only some variables on */
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"}, /* mpirun_rsh */
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"},   /* jsrun */
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PALS_RANKID", "PMI_SIZE"},
    {"ALPS_APP_PE", NULL},
    {"TORCHELASTIC_RUN_ID", "WORLD_SIZE"},
    {"SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"},
};

static bool is_one(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && strcmp(value, "1") == 0;
}

const char *other_launcher_variable(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (getenv(launchers[i].sign) && !is_one(launchers[i].task_count))
            return launchers[i].sign;
    return NULL;
}
