#include "launcher/node/cpu_masks.h"

#include <hwloc/glibc-sched.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/topology.h"
#include "launcher/net/router.h"
#include "launcher/node/binding.h"
#include "launcher/util/fatal.h"

struct mask {
    cpu_set_t *set;
    size_t size;
    char *cpus, *progress_cpus; /* as "0-3,8" */
};

static struct mask *masks; /* by local rank; NULL unless the ranks are bound */
static char *allowed_cpus;

/* As the ranks get it, without leading blanks; "" if they do not. */
static const char *rank_variable(const char *name)
{
    const char *value = plan_variable(job_plan, name);
    value = value ? value : getenv(name);
    return value ? value + strspn(value, " \t") : "";
}

static bool starts_with(const char *text, const char *word)
{
    return strncasecmp(text, word, strlen(word)) == 0;
}

/* An OpenMP runtime that binds its threads starts at the first CPU that it may use, in each rank
 * alike. A user who lists CPUs by number has placed the ranks already. */
static bool do_ranks_bind_threads(void)
{
    const char *policy = rank_variable("OMP_PROC_BIND");
    const char *places = rank_variable("OMP_PLACES");
    const char *intel = rank_variable("KMP_AFFINITY");
    if (strchr(places, '{') || *rank_variable("GOMP_CPU_AFFINITY") || strstr(intel, "proclist"))
        return false;
    if (strstr(intel, "compact") || strstr(intel, "scatter") || strstr(intel, "balanced"))
        return true;
    return *policy ? !starts_with(policy, "false") : *places != '\0';
}

static char *list_cpus(hwloc_const_cpuset_t cpus)
{
    char *text;
    must(hwloc_bitmap_list_asprintf(&text, cpus), "list CPUs");
    return text;
}

static void make_masks(const struct binding_request *request)
{
    hwloc_cpuset_t *ranks = must_have(calloc(request->rank_count, sizeof(hwloc_cpuset_t)));
    for (unsigned index = 0; index < request->rank_count; index++)
        ranks[index] = binding_choose(request, index);
    masks = must_have(calloc(request->rank_count, sizeof *masks));
    for (unsigned index = 0; index < request->rank_count; index++) {
        size_t count = (size_t)hwloc_bitmap_last(ranks[index]) + 1;
        hwloc_cpuset_t spare = binding_choose_spare(request, ranks, index);
        masks[index] = (struct mask){must_have(CPU_ALLOC(count)), CPU_ALLOC_SIZE(count),
                                     list_cpus(ranks[index]), list_cpus(spare)};
        hwloc_cpuset_to_glibc_sched_affinity(request->topology, ranks[index], masks[index].set,
                                             masks[index].size);
        hwloc_bitmap_free(spare);
    }
    for (unsigned index = 0; index < request->rank_count; index++)
        hwloc_bitmap_free(ranks[index]);
    free(ranks);
}

/* hwloc's plugins only find devices, and take longer to load than a job takes to start. The ranks
 * get the user's setting. */
static hwloc_topology_t load_topology(void)
{
    static const char name[] = "HWLOC_PLUGINS_PATH";
    const char *value = getenv(name);
    char *users = value ? must_have(strdup(value)) : NULL;
    setenv(name, "", 1);
    hwloc_topology_t topology = topology_load(false);
    if (users)
        setenv(name, users, 1);
    else
        unsetenv(name);
    free(users);
    return topology;
}

void cpu_masks_choose(void)
{
    bool is_asked = job_plan->cpus_per_rank > 0 || job_plan->bind_to >= BIND_TO_CORE;
    bool is_open = !is_asked && job_plan->bind_to == BIND_TO_AUTO && !job_plan->numa;
    long per_task = is_open ? strtol(rank_variable("SLURM_CPUS_PER_TASK"), NULL, 10) : 0;
    bool needs_share = is_open && do_ranks_bind_threads();
    if (job_plan->local_count == 0 ||
        !(is_asked || per_task > 0 || needs_share || job_plan->reports_bindings))
        return;

    hwloc_cpuset_t allowed = must_have(hwloc_bitmap_alloc());
    struct binding_request request = {load_topology(), allowed, job_plan->local_count,
                                      job_plan->bind_to, job_plan->cpus_per_rank};
    if (!request.topology ||
        hwloc_get_cpubind(request.topology, allowed, HWLOC_CPUBIND_THREAD) != 0)
        fatal(STATUS_FAILURE, "cannot tell which CPUs to bind to; use --bind-to none");
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_topology_cpuset(request.topology));
    allowed_cpus = list_cpus(allowed);
    unsigned available = (unsigned)hwloc_bitmap_weight(allowed);
    if (request.cpus_per_rank > available / request.rank_count)
        fatal(STATUS_USAGE,
              "--cpus-per-rank %u needs %u CPUs on %s, where the job has %u; lower it, or start "
              "fewer ranks there",
              request.cpus_per_rank, request.cpus_per_rank * request.rank_count,
              job_plan->hosts[job_plan->self], available);
    /* With more ranks than the allocation has tasks, its CPUs per task do not apply. */
    if (per_task > 0 && per_task <= available / request.rank_count)
        request.cpus_per_rank = (unsigned)per_task;
    if (is_asked || request.cpus_per_rank > 0 || needs_share)
        make_masks(&request);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(request.topology);
}

const char *cpu_masks_for_progress(unsigned local_rank)
{
    return masks ? masks[local_rank].progress_cpus : "";
}

void cpu_masks_report(unsigned rank, unsigned local_rank)
{
    if (!job_plan->reports_bindings)
        return;
    const struct mask *mask = masks ? &masks[local_rank] : NULL;
    char *text;
    if (!mask)
        text = must_format("is not bound, and may use CPUs %s", allowed_cpus);
    else if (strcmp(mask->cpus, mask->progress_cpus) == 0)
        text = must_format("is bound to CPUs %s", mask->cpus);
    else
        text = must_format("is bound to CPUs %s, and its progress thread to %s", mask->cpus,
                           mask->progress_cpus);
    router_send((struct packet){.kind = PACKET_BINDING,
                                .to = HEAD_NODE,
                                .rank = rank,
                                .bytes = text,
                                .size = strlen(text)});
    free(text);
}

bool cpu_masks_apply(unsigned local_rank)
{
    return !masks || sched_setaffinity(0, masks[local_rank].size, masks[local_rank].set) == 0;
}
