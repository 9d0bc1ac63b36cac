/* The back end for another launcher, through PMIx: joins and leaves its job. */
#include "lib/bootstrap/pmix/client.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/shortage.h"
#include "common/signals.h"
#include "lib/bootstrap/backend.h"
#include "lib/bootstrap/exit_states.h"
#include "lib/bootstrap/launcher_pid.h"
#include "lib/socket/socket.h"
#include "lib/util/sanitizer.h"

pmix_proc_t client_self;
struct job client_job;
static _Atomic pid_t connected_process;

pmix_status_t client_get(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                         pmix_value_t **value)
{
    pmix_proc_t proc = client_self;
    proc.rank = rank;
    /* Not PMIX_IMMEDIATE: prterun fetches another host's data only when asked for it. */
    const pmix_info_t timeout = {.key = PMIX_TIMEOUT,
                                 .value = {.type = PMIX_INT, .data.integer = 2}};
    pmix_value_t *found = NULL;
    pmix_status_t status = PMIx_Get(&proc, key, &timeout, 1, &found);
    if (status == PMIX_SUCCESS && (!found || found->type != type)) {
        client_release(found);
        status = PMIX_ERR_TYPE_MISMATCH;
    }
    *value = status == PMIX_SUCCESS ? found : NULL;
    return status;
}

void client_release(pmix_value_t *value)
{
    if (value)
        PMIX_VALUE_RELEASE(value);
}

static long peer_port(int fd)
{
    union socket_address peer = {.v6 = {0}};
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return -1;
    if (peer.any.sa_family == AF_INET)
        return ntohs(peer.v4.sin_port);
    return peer.any.sa_family == AF_INET6 ? ntohs(peer.v6.sin6_port) : -1;
}

/* PMIx leaves its connection open across exec, and does not say which descriptor that is. */
static void close_connection_on_exec(void)
{
    const char *uri = getenv("PMIX_SERVER_URI3");
    const char *colon = uri ? strrchr(uri, ':') : NULL;
    DIR *descriptors = colon ? opendir("/proc/self/fd") : NULL;
    if (!descriptors)
        return;
    long port = strtol(colon + 1, NULL, 10);
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && peer_port(fd) == port)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    closedir(descriptors);
}

static int add_thread_local_size(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz;
    return 0;
}

/* PMIx's thread gets the default stack, which follows `ulimit -s`. That may be too small, or too
 * large for `ulimit -v`. Only then is the default changed for a moment, as the program shares it.
 */
static pmix_status_t init_with_fitting_stack(void)
{
    enum { LEAST_STACK = 1 << 20, MOST_STACK = 8 << 20 };
    pthread_attr_t attributes;
    size_t usual = 0;
    size_t thread_local_size = 0; /* which is taken out of each stack */
    if (pthread_getattr_default_np(&attributes) != 0)
        return PMIx_Init(&client_self, NULL, 0);
    pthread_attr_getstacksize(&attributes, &usual);
    dl_iterate_phdr(add_thread_local_size, &thread_local_size);
    size_t fitting = larger(usual, LEAST_STACK + thread_local_size);
    if (resource_limit(RLIMIT_AS).rlim_cur != RLIM_INFINITY ||
        resource_limit(RLIMIT_DATA).rlim_cur != RLIM_INFINITY)
        fitting = smaller(fitting, MOST_STACK + thread_local_size);
    if (fitting != usual && pthread_attr_setstacksize(&attributes, fitting) == 0)
        pthread_setattr_default_np(&attributes);
    pmix_status_t status = PMIx_Init(&client_self, NULL, 0);
    if (fitting != usual && pthread_attr_setstacksize(&attributes, usual) == 0)
        pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return status;
}

static bool connect_to_launcher(void)
{
    static pmix_status_t status = PMIX_SUCCESS; /* PMIx does not survive a second attempt */
    if (status == PMIX_SUCCESS) {
        /* Its thread inherits the mask, and so leaves the program's signals alone. */
        sigset_t before = signals_block();
        stdio_plug();
        lsan_ignore_begin(); /* PMIx_Finalize does not free all of it */
        status = init_with_fitting_stack();
        lsan_ignore_end();
        close_connection_on_exec();
        stdio_unplug();
        signals_restore(&before);
    }
    if (status != PMIX_SUCCESS) {
        log_line("cannot reach the launcher's PMIx server: %s; start the program in a job that is "
                 "still running, or with gaspi_run",
                 PMIx_Error_string(status));
        return false;
    }
    connected_process = getpid();
    return true;
}

/* 0 if the launcher does not say. */
static uint32_t job_number(const char *key)
{
    pmix_value_t *value;
    client_get(PMIX_RANK_WILDCARD, key, PMIX_UINT32, &value);
    uint32_t number = value ? value->data.uint32 : 0;
    client_release(value);
    return number;
}

/* Open MPI 4 passes its options on in variables. PRRTE keeps its own from the ranks. */
static bool does_failure_end_job(void)
{
    if (strncmp(client_self.nspace, "slurm.", strlen("slurm.")) == 0)
        return true;
    return getenv("OMPI_MCA_orte_launch") && !getenv("OMPI_MCA_orte_enable_recovery") &&
           !getenv("OMPI_MCA_orte_max_restarts") &&
           !getenv("OMPI_MCA_orte_abort_on_non_zero_status");
}

static gaspi_return_t describe_job(void)
{
    uint32_t size = job_number(PMIX_JOB_SIZE);
    if (size > UINT16_MAX || client_self.rank >= size) {
        log_line("the launcher made this rank %u of %u; a job has 1 to %d ranks", client_self.rank,
                 size, UINT16_MAX);
        return GASPI_ERR_ENV;
    }
    struct job job = {.rank = (gaspi_rank_t)client_self.rank,
                      .rank_count = (gaspi_rank_t)size,
                      .launcher = LAUNCHER_FOREIGN,
                      .outlives_ranks = !does_failure_end_job(),
                      .launcher_pid = launcher_pid_find("PMIX_NAMESPACE")};
    gaspi_rank_t *host_of = calloc(size, sizeof *host_of);
    if (!host_of || !exit_states_open(job.rank_count)) {
        free(host_of);
        return out_of_memory("the table of hosts");
    }
    events_watch_failures();
    gaspi_return_t status = hosts_learn(&job, job_number(PMIX_LOCAL_SIZE) == size, host_of);
    if (status != GASPI_SUCCESS) {
        free(host_of);
        return status;
    }
    job_place(&job, host_of);
    client_job = job;
    return GASPI_SUCCESS;
}

static gaspi_return_t join(const gaspi_config_t *config, struct futex_event *wakeup,
                           const struct job **job)
{
    (void)config, (void)wakeup;
    if (connected_process == 0 && !connect_to_launcher())
        return GASPI_ERR_ENV;
    gaspi_return_t result = client_job.host_of ? GASPI_SUCCESS : describe_job();
    if (result == GASPI_SUCCESS)
        *job = &client_job;
    return result;
}

static void finish(void)
{
    if (connected_process != getpid())
        return;
    connected_process = 0;
    PMIx_Finalize(NULL, 0);
}

static bool abort_job(int status)
{
    return (connected_process != 0 || connect_to_launcher()) &&
           PMIx_Abort(status, "gaspix_abort", NULL, 0) == PMIX_SUCCESS;
}

const struct backend pmix_backend = {
    .join = join,
    .publish = records_publish,
    .is_complete = records_are_complete,
    .records = &records_table,
    .forget = records_forget,
    .host_name = hosts_name,
    .report_ends = exit_states_report,
    .finish = finish,
    .abort_job = abort_job,
};
