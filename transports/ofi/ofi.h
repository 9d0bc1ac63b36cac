/* The transport over libfabric. docs/running/ofi.md says how it works. */
#ifndef FARSIDE_OFI_H
#define FARSIDE_OFI_H

#include "lib/seam/transport.h"

extern const struct transport ofi_transport;

#endif
