/* The delay transport wraps shm or tcp, and is as late and as disordered as the seam allows. The
 * tests use it to try the core, and gaspi_run --check to try programs. */
#ifndef FARSIDE_DELAY_TRANSPORT_H
#define FARSIDE_DELAY_TRANSPORT_H

#include "transports/delay/delay_options.h"

/* For the `open` of a transport that has nothing else but its name and `is_local`. It fills in the
 * other operations. */
gaspi_return_t delay_transport_open(struct transport *transport, struct delay_options options,
                                    void *address, size_t *address_size);

/* Messages that are posted to this one are not observed, and keep their order with all that has
 * been forwarded. */
struct transport *delay_transport_inner(const struct transport *transport);

#endif
