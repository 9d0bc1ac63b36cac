#include "config.h"

#include "transports/ofi/ofi.h"
#include "transports/shm/shm.h"
#include "transports/tcp/tcp.h"
#include "transports/transports.h"
#include "transports/verbs/verbs.h"

/* Weak, so that tests can link their own table. */
__attribute__((weak)) const struct transport *const transports[] = {
#ifdef HAVE_OFI
    &ofi_transport, /* before shm, for which it may have to stand in */
#endif
    &shm_transport,
#ifdef HAVE_VERBS
    &verbs_transport,
#endif
    &tcp_transport,   NULL,
};
