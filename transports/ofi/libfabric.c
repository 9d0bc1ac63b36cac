#include "transports/ofi/libfabric.h"

#include <dlfcn.h>
#include <sched.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/signals.h"

struct libfabric libfabric;

bool libfabric_load(void)
{
    /* The versions of 1.17, whose structures later ones only extend. */
    static const struct {
        const char *name, *version;
        void *pointer;
    } symbols[] = {{"fi_getinfo", "FABRIC_1.3", &libfabric.getinfo},
                   {"fi_freeinfo", "FABRIC_1.3", &libfabric.freeinfo},
                   {"fi_dupinfo", "FABRIC_1.3", &libfabric.dupinfo},
                   {"fi_fabric", "FABRIC_1.1", &libfabric.fabric},
                   {"fi_strerror", "FABRIC_1.0", &libfabric.strerror},
                   {"fi_version", "FABRIC_1.0", &libfabric.version}};
    void *address = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL), *library = address;
    for (size_t i = 0; address && i < COUNT_OF(symbols); i++) {
        address = dlvsym(library, symbols[i].name, symbols[i].version);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    if (address && libfabric.version() >= LIBFABRIC_API)
        return true;
    log_line("cannot use ofi: %s; install libfabric 1.17 or later",
             address ? "libfabric is too old" : dlerror());
    return false;
}

bool libfabric_call_guarded(bool (*call)(void))
{
    enum { SIGNALS = 32 }; /* all but the real-time ones */
    struct sigaction actions[SIGNALS] = {0}, now = {0};
    cpu_set_t cpus;
    bool has_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    sigset_t before = signals_block();
    for (int number = 1; number < SIGNALS; number++)
        sigaction(number, NULL, &actions[number]);
    stdio_plug();
    bool result = call();
    stdio_unplug();
    for (int number = 1; number < SIGNALS; number++)
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != actions[number].sa_handler)
            sigaction(number, &actions[number], NULL);
    cpu_set_t cpus_now;
    if (has_cpus && sched_getaffinity(0, sizeof cpus_now, &cpus_now) == 0 &&
        !CPU_EQUAL(&cpus, &cpus_now))
        sched_setaffinity(0, sizeof cpus, &cpus);
    signals_restore(&before);
    return result;
}
