/* Chooses between gaspi_run, another launcher's PMIx or PMI-1, GPI-2's variables and a singleton.
 */
#include "lib/bootstrap/bootstrap.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/launch/protocol.h"
#include "common/log.h"
#include "lib/bootstrap/backend.h"
#include "lib/bootstrap/other_launchers.h"
#include "lib/bootstrap/rank_marker.h"

enum { GPI2_NAME_COUNT = 4 };
static const char *const gpi2_names[] = {"GASPI_RANK", "GASPI_NRANKS", "GASPI_SOCKET",
                                         "GASPI_MFILE", NULL};
static const char *const pmix_names[] = {"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_SERVER_TMPDIR", NULL};

static const struct backend *_Atomic backend;
static const struct job *_Atomic joined;

static bool starts_with(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static size_t count_gpi2_variables(void)
{
    size_t count = 0;
    for (const char *const *name = gpi2_names; *name; name++)
        count += getenv(*name) != NULL;
    return count;
}

/* If all of GPI-2's variables are set, they win over a foreign launcher. */
static const struct backend *choose(void)
{
    size_t set_count = count_gpi2_variables();
    /* A rank of gaspi_run may be a script that starts a job with a machine file of its own. */
    if (starts_with(getenv("PMIX_NAMESPACE"), JOB_NAME_PREFIX) &&
        (set_count < GPI2_NAME_COUNT ||
         starts_with(getenv("GASPI_MFILE"), getenv("PMIX_SERVER_TMPDIR"))))
        return &launcher_backend;
    if (set_count == GPI2_NAME_COUNT)
        return &standalone_backend;
    /* mpiexec starts its daemons with srun, whose PMIx variables then reach the ranks. */
    if (getenv("PMI_FD") && starts_with(getenv("PMIX_NAMESPACE"), "slurm.") &&
        getenv("MPI_LOCALRANKID"))
        return &pmi_backend;
    /* Without PMIX_NAMESPACE, PMIx_Init would make each rank a job of one. */
    if (getenv("PMIX_NAMESPACE"))
        return &pmix_backend;
    if (getenv("PMI_FD"))
        return &pmi_backend;
    const char *variable = getenv("GASPI_RANK") ? NULL : other_launcher_variable();
    if (!variable)
        return set_count == 0 ? &singleton_backend : &standalone_backend;
    if (starts_with(variable, "SLURM_"))
        log_line("srun has started this program without PMIx or PMI-1; use `srun --mpi=pmix`, "
                 "`srun --mpi=pmi2`, or `gaspi_run %s` inside the allocation",
                 program_invocation_name);
    else
        log_line("%s is set, so a launcher has started this program, but with neither PMIx nor "
                 "PMI_FD; start it with `gaspi_run -n RANKS %s`",
                 variable, program_invocation_name);
    return NULL;
}

/* The variables that make this process a rank. NULL where its children cannot take its place: they
 * lack the PMI-1 connection, or are jobs of their own. */
static const char *const *names_for(const struct backend *chosen)
{
    if (!chosen || chosen == &pmi_backend || chosen == &singleton_backend)
        return NULL;
    return chosen == &standalone_backend || count_gpi2_variables() == GPI2_NAME_COUNT ? gpi2_names
                                                                                      : pmix_names;
}

static const struct backend *choose_unless_child(void)
{
    const struct backend *chosen = choose();
    const char *const *names = names_for(chosen);
    if (!names || !rank_marker_is_inherited(names))
        return chosen;
    log_line("this program was started by a rank, and is not that rank; to make it a job of its "
             "own, start it with gaspi_run");
    return NULL;
}

gaspi_return_t bootstrap_join(const gaspi_config_t *config, struct futex_event *wakeup,
                              const struct job **job)
{
    static bool is_chosen;
    if (!is_chosen)
        backend = choose_unless_child();
    gaspi_return_t status = backend ? backend->join(config, wakeup, job) : GASPI_ERR_ENV;
    bool was_chosen = is_chosen;
    is_chosen = status == GASPI_SUCCESS || status == GASPI_TIMEOUT;
    const char *const *names = is_chosen && !was_chosen ? names_for(backend) : NULL;
    if (names)
        rank_marker_set(names);
    if (status == GASPI_SUCCESS)
        joined = *job;
    return status;
}

gaspi_return_t bootstrap_publish(const void *record, size_t size, struct futex_event *wakeup)
{
    return backend->publish(record, size, wakeup);
}

gaspi_return_t bootstrap_is_complete(void)
{
    return backend->is_complete();
}

size_t bootstrap_lookup(gaspi_rank_t rank, unsigned char record[RECORD_MAX])
{
    if (!backend->records->starts || rank >= joined->rank_count)
        return 0;
    struct byte_view found = table_record(backend->records, rank);
    memcpy(record, found.bytes, found.size);
    return found.size;
}

struct secret bootstrap_derive_secret(const struct secret *seed)
{
    return backend && backend->key ? secret_derive(backend->key, seed, sizeof *seed) : *seed;
}

bool bootstrap_host_name(gaspi_rank_t rank, char *name, size_t capacity)
{
    return joined && rank < joined->rank_count &&
           (size_t)snprintf(name, capacity, "%s", backend->host_name(joined->host_of[rank])) <
               capacity;
}

void bootstrap_forget(void)
{
    if (backend)
        backend->forget();
}

void bootstrap_report_ends(void (*ended)(gaspi_rank_t rank, enum exit_state state))
{
    if (backend)
        backend->report_ends(ended);
}

bool bootstrap_abort(int status)
{
    const struct backend *chosen = backend ? backend : choose_unless_child();
    return chosen && chosen->abort_job && chosen->abort_job(status);
}

bool bootstrap_leave(void)
{
    return !backend || !backend->leave || backend->leave();
}

void bootstrap_finish(void)
{
    bootstrap_report_ends(NULL);
    if (backend && backend->finish)
        backend->finish();
}
