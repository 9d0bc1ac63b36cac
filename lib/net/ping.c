/* Transports connect on first use, so connecting is one round trip. */
#include "lib/net/ping.h"

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/net/rpc.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

static void on_ping(const struct message *message)
{
    rpc_reply(message->sender, message->head.subject, GASPI_SUCCESS, 0);
}

gaspi_return_t ping_ignore_if_left(gaspi_rank_t rank, gaspi_return_t status)
{
    if (status != GASPI_ERROR)
        return status;
    if (peer_is(rank, PEER_LEFT) && !peer_is(rank, PEER_CORRUPT))
        return GASPI_SUCCESS;
    peer_fail(rank, NULL);
    return GASPI_ERROR;
}

static gaspi_return_t ping(gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    /* A reply left over from a ping that timed out must not pass for a sign of life. */
    if (peer_is(rank, PEER_CORRUPT | PEER_SILENT))
        return GASPI_ERROR;
    struct waiter waiter = WAITER_FOR(timeout, "gaspi_connect or gaspi_proc_ping on rank %u", rank);
    return rpc_call(&(struct rpc_request){.type = MESSAGE_PING, .rank = rank}, &waiter, NULL);
}

#pragma weak gaspi_proc_ping = pgaspi_proc_ping
gaspi_return_t pgaspi_proc_ping(gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    if (status != GASPI_SUCCESS)
        return status;
    status = ping(rank, timeout);
    if (status == GASPI_ERROR)
        peer_fail(rank, NULL);
    return runtime_leave(status);
}

#pragma weak gaspi_connect = pgaspi_connect
gaspi_return_t pgaspi_connect(gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(ping_ignore_if_left(rank, ping(rank, timeout)));
}

static gaspi_return_t disconnect(gaspi_rank_t rank)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    if (rank != runtime.job.rank)
        route_act(rank, PEER_ACTION_DISCONNECT);
    return GASPI_SUCCESS;
}

#pragma weak gaspi_disconnect = pgaspi_disconnect
gaspi_return_t pgaspi_disconnect(gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(disconnect(rank));
}

void ping_open(void)
{
    message_register(MESSAGE_PING, on_ping);
}
