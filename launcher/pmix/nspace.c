/* Only the keys that Open MPI needs, since every rank gets a copy. From the usual node and process
 * maps, PMIx would derive four keys for each rank of the job. */
#include "launcher/pmix/nspace.h"

#include <pmix_server.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "launcher/plan/plan.h"
#include "launcher/util/fatal.h"

struct rank_keys {
    pmix_info_t keys[4];
    pmix_data_array_t array;
};

struct placement {
    uint16_t *host_of;
    unsigned host_count;
    struct buffer local_ranks; /* as "0,2" */
};

static pmix_value_t number_value(uint32_t number)
{
    return (pmix_value_t){.type = PMIX_UINT32, .data.uint32 = number};
}

static pmix_value_t rank_value(unsigned rank)
{
    return (pmix_value_t){.type = PMIX_PROC_RANK, .data.rank = rank};
}

static pmix_value_t array_value(pmix_data_array_t *array)
{
    return (pmix_value_t){.type = PMIX_DATA_ARRAY, .data.darray = array};
}

static struct placement place(void)
{
    struct placement placement = {.host_of = plan_number_hosts(job_plan)};
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (placement.host_of[rank] == placement.host_count)
            placement.host_count++;
        if (job_plan->host_of[rank] == job_plan->self) {
            char text[16];
            int size =
                snprintf(text, sizeof text, "%s%u", placement.local_ranks.size ? "," : "", rank);
            must_add(&placement.local_ranks, text, (size_t)size);
        }
    }
    must_add(&placement.local_ranks, "", 1);
    return placement;
}

/* PMIx 4 refuses its clients unless each rank has a key. */
static void describe_ranks(const struct placement *placement, struct rank_keys *ranks,
                           pmix_info_t *info)
{
    uint16_t local_rank = 0;
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        pmix_info_t *keys = ranks[rank].keys;
        size_t count = 0;
        keys[count++] = (pmix_info_t){.key = PMIX_RANK, .value = rank_value(rank)};
        if (job_plan->host_of[rank] == job_plan->self) {
            pmix_value_t index = {.type = PMIX_UINT16, .data.uint16 = local_rank++};
            keys[count++] = (pmix_info_t){.key = PMIX_LOCAL_RANK, .value = index};
            keys[count++] = (pmix_info_t){.key = PMIX_NODE_RANK, .value = index};
            keys[count++] = (pmix_info_t){.key = PMIX_APPNUM,
                                          .value = number_value(plan_app_of(job_plan, rank))};
        } else {
            keys[count++] =
                (pmix_info_t){.key = PMIX_NODEID, .value = number_value(placement->host_of[rank])};
        }
        ranks[rank].array = (pmix_data_array_t){.type = PMIX_INFO, .size = count, .array = keys};
        info[rank] =
            (pmix_info_t){.key = PMIX_PROC_INFO_ARRAY, .value = array_value(&ranks[rank].array)};
    }
}

pmix_status_t nspace_register(const char *directory)
{
    struct placement placement = place();
    unsigned leader = (unsigned)strtoul(placement.local_ranks.bytes, NULL, 10);
    pmix_info_t host_keys[] = {
        {.key = PMIX_HOSTNAME, .value = text_value(job_plan->hosts[job_plan->self])},
        {.key = PMIX_NODEID, .value = number_value(placement.host_of[leader])},
        {.key = PMIX_LOCAL_PEERS, .value = text_value(placement.local_ranks.bytes)},
        {.key = PMIX_LOCAL_SIZE, .value = number_value(job_plan->local_count)},
        {.key = PMIX_LOCALLDR, .value = rank_value(leader)},
    };
    pmix_data_array_t host = {.type = PMIX_INFO, .size = COUNT_OF(host_keys), .array = host_keys};
    const pmix_info_t job_keys[] = {
        {.key = PMIX_JOB_SIZE, .value = number_value(job_plan->rank_count)},
        {.key = PMIX_UNIV_SIZE, .value = number_value(job_plan->rank_count)},
        {.key = PMIX_MAX_PROCS, .value = number_value(job_plan->rank_count)},
        {.key = PMIX_NUM_NODES, .value = number_value(placement.host_count)},
        {.key = PMIX_TMPDIR, .value = text_value(directory)},
        {.key = PMIX_NODE_INFO_ARRAY, .value = array_value(&host)},
    };
    size_t count = COUNT_OF(job_keys) + job_plan->rank_count;
    pmix_info_t *info = memcpy(must_have(calloc(count, sizeof *info)), job_keys, sizeof job_keys);
    struct rank_keys *ranks = must_have(calloc(job_plan->rank_count, sizeof *ranks));
    describe_ranks(&placement, ranks, info + COUNT_OF(job_keys));

    pmix_nspace_t name;
    (void)snprintf(name, sizeof name, "%s", job_plan->job_name);
    pmix_status_t status =
        PMIx_server_register_nspace(name, (int)job_plan->local_count, info, count, NULL, NULL);
    free(ranks);
    free(info);
    free(placement.host_of);
    buffer_free(&placement.local_ranks);
    return status;
}
