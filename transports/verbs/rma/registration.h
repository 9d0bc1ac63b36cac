/* The memory registration of each local segment. */
#ifndef FARSIDE_VERBS_REGISTRATION_H
#define FARSIDE_VERBS_REGISTRATION_H

#include "transports/verbs/control/verbs_peer.h"

struct registration {
    uint32_t data_lkey;
    uint32_t alias;                      /* see notifier.h */
    struct ibv_mr *data, *notifications; /* NULL if empty, or not accessed by the NIC */
    _Atomic size_t backlog;              /* counts the operations in backlogs that use the region */
    bool is_unused;                      /* by this rank, after the region's deletion */
};

static inline struct registration *registration_of(const struct region *region, unsigned index)
{
    return region->of_transport[index];
}

/* Whether the segments' data is registered with relaxed PCIe ordering, if the NIC has that. */
bool registration_relaxes_order(void);

gaspi_return_t registration_open(struct transport *transport, struct region *region);
/* Call it when no peer can use its key any more. */
void registration_close(struct registration *registration);

#endif
