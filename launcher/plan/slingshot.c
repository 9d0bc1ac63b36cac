#include "launcher/plan/slingshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/settings.h"
#include "launcher/plan/slurm.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"

/* The step's VNI, and then the job's. libfabric's cxi provider uses the first. */
#define VNIS_VARIABLE "SLINGSHOT_VNIS"
/* srun's default for --network. Slurm itself adds the --network of sbatch or salloc. */
#define NETWORK_VARIABLE "SLURM_NETWORK"

/* The word is a name in SwitchParameters, and an option of --network. */
#define SINGLE_NODE_VNI "single_node_vni"
#define JOB_VNI "job_vni"

/* Whether a list such as "a,b=all,c=none" has the name, with any value but "none". */
static bool enables(const char *list, const char *name)
{
    char **words = argv_split(list ? list : "", ",");
    size_t length = strlen(name);
    bool is_enabled = false;
    for (char **word = words; *word; word++)
        if (strcspn(*word, "=") == length && strncasecmp(*word, name, length) == 0)
            is_enabled = strcasecmp(*word + length, "=none") != 0;
    free(words);
    return is_enabled;
}

static enum vni needed_vni(const struct plan *plan)
{
    const char *transport = plan_variable(plan, setting_definitions[SETTING_TRANSPORT].name);
    bool is_ofi = transport && strcasecmp(transport, "ofi") == 0;
    bool is_automatic = !transport || !*transport || strcasecmp(transport, "auto") == 0;
    if (!(is_ofi || is_automatic) || enables(getenv(NETWORK_VARIABLE), "no_vni"))
        return VNI_NONE;
    if (plan->host_count - (plan->local_count == 0) > 1)
        return VNI_OF_JOB;
    bool inherits_vni = plan->local_count > 0 && getenv(VNIS_VARIABLE);
    return is_ofi && !inherits_vni ? VNI_OF_STEP : VNI_NONE;
}

/* A batch script has no VNI. So this host is listed again, and started like any other. False if it
 * is not in the allocation. */
static bool move_local_ranks_to_step(struct plan *plan)
{
    const char *node = getenv("SLURMD_NODENAME");
    const char *own = plan->hosts[HEAD_NODE];
    char *names[] = {must_have(node ? strdup(node) : strndup(own, strcspn(own, "."))), NULL};
    if (!slurm_claim_hosts(names)) {
        free(*names);
        return false;
    }
    for (unsigned rank = 0; rank < plan->rank_count; rank++)
        if (plan->host_of[rank] == HEAD_NODE)
            plan->host_of[rank] = plan->host_count;
    plan->hosts[plan->host_count++] = *names;
    plan->local_count = 0;
    return true;
}

/* NULL, or why the ranks cannot have that VNI and what to do. Slurm refuses a step that asks for
 * more than the site's `parameters` allow. */
static const char *arrange(struct plan *plan, enum vni vni, const char *parameters)
{
    if (!enables(parameters, SINGLE_NODE_VNI) ||
        (vni == VNI_OF_JOB && !enables(parameters, JOB_VNI)))
        return "Slurm's SwitchParameters do not allow it; start the program with srun --mpi=pmix, "
               "or ask the site for " SINGLE_NODE_VNI "=user," JOB_VNI "=user";
    if (plan->debug)
        return "-d keeps this host's ranks out of a job step; attach the debugger instead";
    if (plan->local_count > 0 && !move_local_ranks_to_step(plan))
        return "this host is not in the allocation; place no rank on it";
    plan->vni = vni;
    return NULL;
}

void slingshot_plan(struct plan *plan)
{
    enum vni vni = needed_vni(plan);
    char *parameters = vni == VNI_NONE ? NULL : slurm_slingshot_parameters();
    if (!parameters)
        return;
    const char *obstacle = arrange(plan, vni, parameters);
    free(parameters);
    if (!obstacle)
        return;
    /* Between different VNIs, cxi would open its endpoints and then deliver nothing. */
    bool avoids_cxi = !plan_variable(plan, "FI_PROVIDER");
    if (avoids_cxi)
        argv_add(&plan->variables, "FI_PROVIDER=^cxi");
    dprintf(STDERR_FILENO, MESSAGE_PREFIX "the ranks get no common Slingshot VNI%s: %s\n",
            avoids_cxi ? ", and do without cxi" : "", obstacle);
}

char *slingshot_srun_option(const struct plan *plan)
{
    if (plan->vni == VNI_NONE)
        return NULL;
    /* A step on one node gets the job's VNI only along with one of its own. */
    const char *users = getenv(NETWORK_VARIABLE);
    return must_format("--network=%s%s" SINGLE_NODE_VNI "%s", users ? users : "",
                       users && *users ? "," : "", plan->vni == VNI_OF_JOB ? "," JOB_VNI : "");
}

char *slingshot_job_vni_variable(void)
{
    const char *vnis = getenv(VNIS_VARIABLE);
    const char *comma = vnis ? strchr(vnis, ',') : NULL;
    if (!comma)
        fatal(STATUS_FAILURE,
              "Slurm gave the step no job VNI for Slingshot (" VNIS_VARIABLE " is \"%s\"); start "
              "the program with srun --mpi=pmix, or set GASPI_TRANSPORT=tcp",
              vnis ? vnis : "");
    return must_format(VNIS_VARIABLE "=%s", comma + 1);
}
