/* The back end for a program that nothing has launched: a job of one rank. */
#include <limits.h>
#include <unistd.h>

#include "common/shortage.h"
#include "lib/bootstrap/backend.h"
#include "lib/bootstrap/exit_states.h"

static char own_host[HOST_NAME_MAX + 1] = "localhost";
static struct table records;

static gaspi_return_t join(const gaspi_config_t *config, struct futex_event *wakeup,
                           const struct job **job)
{
    static const gaspi_rank_t host_of[1];
    static const struct job own_job = {.rank_count = 1,
                                       .local_count = 1,
                                       .host_count = 1,
                                       .launcher = LAUNCHER_NONE,
                                       .host_of = host_of};
    (void)config, (void)wakeup;
    gethostname(own_host, sizeof own_host - 1);
    *job = &own_job;
    return GASPI_SUCCESS;
}

static void forget(void)
{
    table_free(&records);
}

static gaspi_return_t publish(const void *record, size_t size, struct futex_event *wakeup)
{
    (void)wakeup;
    forget();
    return table_put_entry(&records.entries, 0, record, size) && table_index(&records, 1)
               ? GASPI_SUCCESS
               : out_of_memory("the ranks' addresses");
}

static gaspi_return_t is_complete(void)
{
    return GASPI_SUCCESS;
}

static const char *host_name(gaspi_rank_t host)
{
    (void)host;
    return own_host;
}

const struct backend singleton_backend = {
    .join = join,
    .publish = publish,
    .is_complete = is_complete,
    .records = &records,
    .forget = forget,
    .host_name = host_name,
    .report_ends = exit_states_report,
};
