/* The table of transports for tests, which replaces that of transports/transports.c.
 * GASPI_TEST_SEED decides which capabilities are withheld, and seeds the delays. */
#include <stdlib.h>

#include "transports/delay/delay_transport.h"
#include "transports/shm/shm.h"
#include "transports/tcp/tcp.h"
#include "transports/transports.h"

/* Seed 1 withholds all that it can, and seed 2 nothing. Each later pair of seeds has a random set
 * and its complement. */
static unsigned choose_withheld(uint64_t seed)
{
    const unsigned optional = CAN_SHARE_MEMORY | CAN_WAKE_WAITERS | CAN_PASS_FILES | CAN_KILL |
                              CAN_REPORT_REFUSALS | CAN_POLL_MESSAGES | CAN_POLL_DATA |
                              CAN_READ_DIRECTLY;
    unsigned kept = (unsigned)((seed - 1) / 2 * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    return optional & (seed % 2 ? ~kept : kept);
}

static gaspi_return_t test_open(struct transport *transport, void *address, size_t *address_size)
{
    const char *text = getenv("GASPI_TEST_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 0) : 1;
    struct delay_options options = {.real = transport->is_local ? &shm_transport : &tcp_transport,
                                    .seed = seed,
                                    .withheld = choose_withheld(seed),
                                    .least_transfer = seed % 3 == 2 ? 64 : 0};
    return delay_transport_open(transport, options, address, address_size);
}

const struct transport *const transports[] = {
    &(const struct transport){.name = "shm", .is_local = true, .open = test_open},
    &(const struct transport){.name = "tcp", .open = test_open}, NULL};
