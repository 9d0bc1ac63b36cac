/* The choice of a provider and its domain, and what may be expected of it. */
#ifndef FARSIDE_OFI_PROVIDER_H
#define FARSIDE_OFI_PROVIDER_H

#include "lib/seam/transport.h"
#include "transports/ofi/libfabric.h"

struct provider {
    struct fi_info *info;
    size_t packet_size;
    size_t ordered_writes; /* overlapping writes up to this size land in order */
    bool orders_sends;     /* a send is received behind the data of earlier writes */
    bool completes_early;  /* a write's delivery completion does not mean that it has landed */
    bool pins;
    const char *gpu_obstacle; /* NULL with FI_HMEM; else why GPU memory is staged, and a remedy */
    bool wakes;               /* a wait object fires for arrivals, with no thread in the provider */
    bool hands_to_kernel; /* a send that is complete arrives even if the endpoint is then closed */
};

/* Whether the host has a card that only libfabric serves well. Loads nothing. */
bool provider_has_card(void);
/* A failure has its line on stderr. With `needs_card`, and unless FI_PROVIDER names some, only the
 * providers of those cards count. The caller frees `info`. */
bool provider_choose(struct provider *provider, const struct transport_host *host, bool needs_card);
/* What was negotiated, without a newline. */
void provider_describe(const struct provider *provider, char *text, size_t capacity);

#endif
