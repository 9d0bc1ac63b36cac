// Loads the real library, and forwards the functions that no profile changes.
#include "shim.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef REAL_LIBFABRIC
#define REAL_LIBFABRIC "/usr/lib/libfabric.so.1"
#endif

struct real_library real;

static void find(void *library, void *function, const char *name, const char *version)
{
    void *symbol = dlvsym(library, name, version);
    REQUIRE(symbol, "the real library lacks %s at %s", name, version);
    memcpy(function, &symbol, sizeof symbol);
}

// A constructor, so that what the caller does around its dlopen also covers the real library's.
__attribute__((constructor)) static void load(void)
{
    profile_load();
    const char *path = getenv("OFI_SHIM_REAL");
    void *library = dlopen(path && *path ? path : REAL_LIBFABRIC, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library, "set OFI_SHIM_REAL to the real library: %s", dlerror());
    find(library, &real.getinfo, "fi_getinfo", "FABRIC_1.3");
    find(library, &real.freeinfo, "fi_freeinfo", "FABRIC_1.3");
    find(library, &real.dupinfo, "fi_dupinfo", "FABRIC_1.3");
    find(library, &real.fabric, "fi_fabric", "FABRIC_1.1");
    find(library, &real.strerror, "fi_strerror", "FABRIC_1.0");
    find(library, &real.version, "fi_version", "FABRIC_1.0");
}

void fi_freeinfo(struct fi_info *info)
{
    real.freeinfo(info);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return real.dupinfo(info);
}

const char *fi_strerror(int errnum)
{
    return real.strerror(errnum);
}

uint32_t fi_version(void)
{
    return real.version();
}
