#include "lib/net/peer.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/log.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

struct peers peers;

gaspi_rank_t peer_successor(unsigned distance)
{
    gaspi_rank_t rank;
    do
        rank = (gaspi_rank_t)((runtime.job.rank + distance++) % runtime.job.rank_count);
    while (rank != runtime.job.rank && peer_is(rank, PEER_CORRUPT | PEER_SILENT));
    return rank;
}

unsigned peer_add_state(gaspi_rank_t rank, unsigned states)
{
    unsigned added = states & ~(unsigned)atomic_fetch_or(&peers.states[rank], (uint16_t)states);
    if (added & (PEER_CORRUPT | PEER_SILENT)) {
        peers.changes++;
        futex_event_signal(&runtime.wakeup);
        observers_notify(&peers.on_change, rank);
    }
    return added;
}

bool peer_mark(gaspi_rank_t rank)
{
    /* Whoever sees the mark must find the rank in the list, so that gaspi_wait fails. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (rank == runtime.job.rank || peer_is(rank, PEER_CORRUPT))
        return false;
    pthread_mutex_lock(&lock);
    bool is_new = !peer_is(rank, PEER_CORRUPT);
    if (is_new) {
        peers.corrupt[peers.corrupt_count] = rank;
        peers.corrupt_count++;
        peer_add_state(rank, PEER_CORRUPT);
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

static const char *usual_cause(gaspi_rank_t rank)
{
    if (peer_is(rank, PEER_REFUSED) && !peer_is(rank, PEER_LEFT))
        return "it refuses connections; unless it has ended, check the firewall, or name the "
               "network in GASPI_TCP_INTERFACE";
    return "it has ended, but was still needed; see why it did, or pass a barrier before "
           "gaspi_proc_term";
}

void peer_fail(gaspi_rank_t rank, const char *cause)
{
    char host[256];
    /* A rank that this one has killed needs no explanation. */
    if (peer_mark(rank) && !peer_is(rank, PEER_KILL_REQUESTED))
        log_line("lost rank %u on %s: %s", rank,
                 bootstrap_host_name(rank, host, sizeof host) ? host : "an unknown host",
                 cause ? cause : usual_cause(rank));
}

bool peer_has_exited(gaspi_rank_t rank)
{
    return peer_is(rank, PEER_EXITED);
}

bool peers_open(void)
{
    if (!peers.states)
        peers.states = calloc(runtime.job.rank_count, sizeof *peers.states);
    if (!peers.corrupt)
        peers.corrupt = calloc(runtime.job.rank_count, sizeof *peers.corrupt);
    if (!peers.states || !peers.corrupt)
        return false;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++)
        peers.states[rank] = 0;
    peers.corrupt_count = 0;
    return true;
}

#pragma weak gaspi_state_vec_get = pgaspi_state_vec_get
gaspi_return_t pgaspi_state_vec_get(gaspi_state_vector_t states)
{
    NOTE_CALL();
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    if (!states)
        return refuse_null("the result");
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++)
        states[rank] = peer_is(rank, PEER_CORRUPT) ? GASPI_STATE_CORRUPT : GASPI_STATE_HEALTHY;
    return GASPI_SUCCESS;
}
