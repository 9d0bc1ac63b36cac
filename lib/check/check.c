#include "lib/check/check.h"

#include "common/settings.h"
#include "common/shortage.h"
#include "lib/check/access.h"
#include "lib/check/check_message.h"
#include "lib/check/lateness.h"
#include "lib/check/request_note.h"
#include "lib/state/runtime.h"
#include "transports/delay/delay_transport.h"
#include "transports/tcp/tcp.h"

static const struct transport_host *host;

static gaspi_return_t open_transport(struct transport *transport, void *address, size_t *size)
{
    if (!request_notes_open() || !vector_clock_open())
        return out_of_memory("the checker");
    struct delay_options options = {.real = &tcp_transport, .observer = &request_observer};
    gaspi_return_t status = delay_transport_open(transport, options, address, size);
    host = transport->host;
    check_messages_open(delay_transport_inner(transport));
    return status;
}

static void on_message(const struct message *message)
{
    if (!runtime.is_checking)
        return;
    if (message->head.detail == CHECK_ACCESS)
        access_handle(message);
    else
        vector_clock_handle(message);
}

const struct transport *check_open(void)
{
    static const struct transport transport = {.name = "tcp", .open = open_transport};
    message_register(MESSAGE_CHECK, on_message);
    runtime.is_checking = setting_number(SETTING_CHECK) % 2;
    return runtime.is_checking ? &transport : NULL;
}

/* Rank 0's address begins with its port, which differs from run to run, and which all ranks know.
 */
static unsigned long choose_seed(void)
{
    struct contact contact;
    uint16_t port = 1;
    if (setting_number(SETTING_CHECK_SEED))
        return (unsigned long)setting_number(SETTING_CHECK_SEED);
    if (host->find_contact(host->index, 0, &contact))
        memcpy(&port, contact.address, sizeof port);
    return port;
}

void check_start(void)
{
    if (!runtime.is_checking)
        return;
    unsigned long seed = choose_seed();
    lateness_start(seed);
    if (runtime.job.rank == 0)
        log_line("checking with seed %lu; GASPI_CHECK_SEED=%lu repeats it", seed, seed);
}

void check_close(void)
{
    request_notes_close();
    accesses_close();
    vector_clock_close();
    sites_close();
}
