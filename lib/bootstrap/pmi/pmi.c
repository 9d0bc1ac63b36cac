/* The back end for a launcher that speaks PMI-1, such as MPICH's mpiexec or `srun --mpi=pmi2`. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/shortage.h"
#include "lib/bootstrap/backend.h"
#include "lib/bootstrap/exit_states.h"
#include "lib/bootstrap/launcher_pid.h"
#include "lib/bootstrap/pmi/allgather.h"
#include "lib/bootstrap/pmi/connection.h"

static struct job own_job;
static struct table names;        /* of the hosts, by rank */
static gaspi_rank_t *first_ranks; /* by host */
static struct table records;
static _Atomic bool is_gathering;
static _Atomic bool has_terminated; /* by gaspi_proc_term, after the last gaspi_proc_init */
static int exit_status;

/* -1 after a line on stderr. */
static long read_number(const char *name, long least, long most)
{
    const char *text = getenv(name);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : 0;
    if (text && end != text && !*end && value >= least && value <= most)
        return value;
    log_line("%s is \"%.40s\", and not a number from %ld to %ld; leave it as the launcher sets it",
             name, text ? text : "", least, most);
    return -1;
}

static gaspi_return_t connect_to_launcher(void)
{
    long fd = read_number("PMI_FD", 0, INT_MAX);
    return fd < 0 ? GASPI_ERR_ENV : connection_open((int)fd);
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    exit_status = status;
}

static gaspi_return_t start_gathering_names(struct futex_event *wakeup)
{
    long size = read_number("PMI_SIZE", 1, UINT16_MAX);
    long rank = size < 0 ? -1 : read_number("PMI_RANK", 0, size - 1);
    gaspi_return_t status = rank < 0 ? GASPI_ERR_ENV : connect_to_launcher();
    if (status != GASPI_SUCCESS)
        return status;
    /* Slurm lets the other tasks run on, unless it is told otherwise. */
    own_job = (struct job){.rank = (gaspi_rank_t)rank,
                           .rank_count = (gaspi_rank_t)size,
                           .launcher = LAUNCHER_FOREIGN,
                           .outlives_ranks = true,
                           .launcher_pid = launcher_pid_find("PMI_FD")};
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    pmi_allgather_start(&own_job, name, strlen(name) + 1, wakeup);
    is_gathering = true;
    return GASPI_SUCCESS;
}

static const char *host_name(gaspi_rank_t host)
{
    return table_record(&names, first_ranks[host]).bytes;
}

/* Searches from the end, since consecutive ranks usually share a host. */
static gaspi_rank_t number_host(gaspi_rank_t rank)
{
    for (gaspi_rank_t host = own_job.host_count; host-- > 0;)
        if (strcmp(host_name(host), table_record(&names, rank).bytes) == 0)
            return host;
    first_ranks[own_job.host_count] = rank;
    return own_job.host_count++;
}

static gaspi_return_t place_ranks(void)
{
    gaspi_rank_t *host_of = calloc(2 * (size_t)own_job.rank_count, sizeof *host_of);
    if (!host_of || !exit_states_open(own_job.rank_count) || on_exit(note_exit, NULL) != 0) {
        free(host_of);
        return out_of_memory("the table of hosts");
    }
    first_ranks = host_of + own_job.rank_count;
    for (gaspi_rank_t rank = 0; rank < own_job.rank_count; rank++)
        host_of[rank] = number_host(rank);
    job_place(&own_job, host_of);
    return GASPI_SUCCESS;
}

static gaspi_return_t test_gathering(struct table *table)
{
    gaspi_return_t status = pmi_allgather_test(table);
    is_gathering = status == GASPI_TIMEOUT;
    return status;
}

static gaspi_return_t join(const gaspi_config_t *config, struct futex_event *wakeup,
                           const struct job **job)
{
    (void)config;
    *job = &own_job;
    if (own_job.host_of)
        return GASPI_SUCCESS;
    gaspi_return_t status = own_job.rank_count ? GASPI_SUCCESS : start_gathering_names(wakeup);
    if (status == GASPI_SUCCESS)
        status = test_gathering(&names);
    return status == GASPI_SUCCESS ? place_ranks() : status;
}

static void forget(void)
{
    has_terminated = records.starts != NULL;
    table_free(&records);
}

static gaspi_return_t publish(const void *record, size_t size, struct futex_event *wakeup)
{
    table_free(&records);
    has_terminated = false;
    is_gathering = true;
    pmi_allgather_start(&own_job, record, size, wakeup);
    return GASPI_SUCCESS;
}

static gaspi_return_t is_complete(void)
{
    return test_gathering(&records);
}

/* mpiexec ends the job when a rank exits without `finalize`. It should if the others may be waiting
 * for this rank. */
static void finish(void)
{
    if (!is_gathering && (has_terminated || (records.starts && exit_status == 0)))
        connection_finalize();
}

static bool abort_job(int status)
{
    bool is_connected = connect_to_launcher() == GASPI_SUCCESS;
    if (is_connected)
        connection_abort(status);
    return is_connected;
}

const struct backend pmi_backend = {
    .join = join,
    .publish = publish,
    .is_complete = is_complete,
    .records = &records,
    .forget = forget,
    .host_name = host_name,
    .report_ends = exit_states_report,
    .finish = finish,
    .abort_job = abort_job,
};
