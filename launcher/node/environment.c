#include "launcher/node/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/launch/protocol.h"
#include "common/topology.h"
#include "launcher/node/cpu_masks.h"
#include "launcher/plan/plan.h"
#include "launcher/plan/preload.h"
#include "launcher/plan/slingshot.h"
#include "launcher/pmix/server.h"
#include "launcher/util/fatal.h"
#include "launcher/util/variables.h"

static struct variables variables;
static char ***contacts; /* by local rank: what server_register_rank has given */

/* Takes the allocated NAME=VALUE over. */
static void set(char *assignment)
{
    free(variables_set(&variables, assignment));
}

static void set_default(char *assignment)
{
    if (!variables_find(&variables, assignment))
        set(assignment);
    else
        free(assignment);
}

/* The file is for scripts, and the library does not read it. So if `ulimit -f` forbids it, the job
 * runs without. */
static void write_machinefile(const char *path)
{
    FILE *file = fopen(path, "we");
    bool is_written = file != NULL;
    for (unsigned rank = 0; rank < job_plan->rank_count && is_written; rank++)
        is_written = fprintf(file, "%s\n", job_plan->hosts[job_plan->host_of[rank]]) > 0;
    if (file && fclose(file) == 0 && is_written)
        return;
    if (errno != EFBIG)
        fatal(STATUS_FAILURE, "cannot write %s: %m; set TMPDIR to a directory with room", path);
    unlink(path);
}

void environment_prepare(const char *directory)
{
    for (char **variable = environ; *variable; variable++)
        if (!server_is_foreign_variable(*variable))
            set_default(must_have(strdup(*variable)));
    if (job_plan->vni == VNI_OF_JOB)
        set(slingshot_job_vni_variable());
    for (char **variable = job_plan->variables; *variable; variable++)
        set(must_have(strdup(*variable)));

    contacts = must_have(calloc(job_plan->local_count, sizeof *contacts));
    char *machinefile = must_format("%s/machines", directory);
    write_machinefile(machinefile);
    set(must_format("GASPI_MFILE=%s", machinefile));
    free(machinefile);
    set(must_format("GASPI_NRANKS=%u", job_plan->rank_count));
    set(must_format("GASPI_MASTER=%s", job_plan->hosts[job_plan->host_of[0]]));
    if (job_plan->has_profile)
        preload_statistics(&variables);
    if (job_plan->numa)
        set(must_format("GASPI_SET_NUMA_SOCKET=1"));

    /* Without the first, Open MPI 4 makes each rank a singleton. The others have it keep its files
     * in the job's directory, and leave the binding to us. */
    set_default(must_format("OMPI_MCA_schizo=ompi"));
    set_default(must_format("OMPI_MCA_orte_tmpdir_base=%s", directory));
    set_default(must_format("OMPI_MCA_btl_vader_backing_directory=%s", directory));
    set_default(must_format("OMPI_MCA_btl_sm_backing_directory=%s", directory));
    set_default(must_format("OMPI_MCA_hwloc_base_binding_policy=none"));
}

void environment_name_agent(const char *place)
{
    set(must_format(AGENT_VARIABLE "=%s", place));
}

void environment_name_pmi_fd(int fd)
{
    set(must_format("PMI_FD=%d", fd));
    set(must_format("PMI_SIZE=%u", job_plan->rank_count));
    /* MPICH 5 refuses to choose when it finds the variables of both PMI-1 and PMIx. */
    set_default(must_format("MPIR_CVAR_PMI_VERSION=1"));
}

void environment_register_rank(unsigned rank, unsigned local_rank)
{
    if (!contacts[local_rank])
        contacts[local_rank] = server_register_rank(rank);
}

char **environment_of(unsigned rank, unsigned local_rank)
{
    set(must_format("GASPI_RANK=%u", rank));
    set(must_format("PMI_RANK=%u", rank));
    set(must_format("GASPI_SOCKET=%u", local_rank));
    set(must_format(PROGRESS_CPUS_VARIABLE "=%s", cpu_masks_for_progress(local_rank)));
    environment_register_rank(rank, local_rank);
    for (char **variable = contacts[local_rank]; *variable; variable++)
        set(*variable);
    free(contacts[local_rank]);
    contacts[local_rank] = NULL;
    return variables.list;
}
