#include "lib/net/fallback.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/state/runtime.h"
#include "lib/util/rdma_device.h"

static char cause[1024]; /* lines, or empty */
static bool has_verbs;

void fallback_begin_attempt(void)
{
    log_capture(cause, sizeof cause);
}

void fallback_end_attempt(bool has_failed)
{
    log_capture(NULL, 0);
    has_verbs = !has_failed;
    if (has_verbs) {
        log_captured(cause);
        *cause = '\0';
    }
}

void fallback_note_missing_transport(void)
{
    if (rdma_device_exists())
        (void)snprintf(cause, sizeof cause,
                       "it was not built in; install the headers of libibverbs and librdmacm, and "
                       "configure --with-verbs\n");
}

static bool is_neighbour(unsigned rank)
{
    return runtime.job.host_of[rank] == runtime.job.host_of[runtime.job.rank];
}

static void name_host(gaspi_rank_t rank, char name[NI_MAXHOST])
{
    if (!bootstrap_host_name(rank, name, NI_MAXHOST))
        (void)snprintf(name, NI_MAXHOST, "the host of rank %u", rank);
}

/* The first of the host's ranks that lack verbs speaks for all. */
static void explain_own_lack(bool (*lacks_verbs)(gaspi_rank_t rank))
{
    static const char lead[] = "cannot use verbs: ";
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank; rank++)
        if (is_neighbour(rank) && lacks_verbs(rank))
            return;
    const char *text = cause + (strncmp(cause, lead, strlen(lead)) == 0 ? strlen(lead) : 0);
    char host[NI_MAXHOST];
    name_host(runtime.job.rank, host);
    log_line("%s uses tcp instead of verbs: %.*s", host, (int)strcspn(text, "\n"), text);
}

/* A host without a device says nothing, so those that have one must. */
static void explain_peers_lack(bool (*lacks_verbs)(gaspi_rank_t rank))
{
    unsigned count = 0;
    gaspi_rank_t first = 0;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (!lacks_verbs(rank))
            continue;
        if (is_neighbour(rank))
            return; /* that one has the host's line */
        if (count++ == 0)
            first = rank;
    }
    if (!count)
        return;
    char host[NI_MAXHOST], peer_host[NI_MAXHOST];
    name_host(runtime.job.rank, host);
    name_host(first, peer_host);
    log_line("%s uses tcp to the ranks that have no verbs, %u in all, such as rank %u on %s; run "
             "gaspi_info there, or set GASPI_TRANSPORT=tcp",
             host, count, first, peer_host);
}

void fallback_explain(bool (*lacks_verbs)(gaspi_rank_t rank))
{
    if (!lacks_verbs)
        log_captured(cause);
    else if (*cause)
        explain_own_lack(lacks_verbs);
    else if (has_verbs && runtime.job.local_rank == 0)
        explain_peers_lack(lacks_verbs);
    *cause = '\0';
    has_verbs = false;
}
