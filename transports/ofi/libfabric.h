/* The functions of libfabric that are not inline. */
#ifndef FARSIDE_OFI_LIBFABRIC_H
#define FARSIDE_OFI_LIBFABRIC_H

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>

#define LIBFABRIC_API FI_VERSION(1, 17)

extern struct libfabric {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
} libfabric;

/* A failure has its line on stderr. */
bool libfabric_load(void);
/* Some providers install signal handlers or bind the thread as they are loaded or opened. This
 * undoes both after the call, and has the threads that they start block all signals. */
bool libfabric_call_guarded(bool (*call)(void));

#endif
