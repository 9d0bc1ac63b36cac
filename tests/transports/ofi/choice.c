/* usage: choice [USE_SHM]
 * Prints the transport to each other rank. With an argument, it asks for GASPI_OFI in the
 * configuration. Fails if the library has left a signal handler, or has loaded libfabric in vain.
 */
#include <GASPI.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#include "lib/net/route.h"
#include "tests/gpu/device_memory.h"

#define REQUIRE(condition)                                                                         \
    ((condition) || (fprintf(stderr, "failed: %s\n", #condition), exit(1), 0))

enum { SIGNALS = 32 };

int main(int argc, char **argv)
{
    struct sigaction before[SIGNALS] = {0}, after = {0};
    gaspi_config_t wanted;
    gaspi_rank_t me, ranks;
    gaspi_config_get(&wanted);
    if (argc > 1) {
        wanted.network = GASPI_OFI;
        wanted.dev_config.params.ofi.use_shm = argv[1][0] == '1';
    }
    wanted.dev_config.params.ofi.provider_info = getenv("PROVIDER_INFO") != NULL;
    const char *gpu = getenv("CURRENT_GPU");
    if (gpu)
        device_select((int)strtol(gpu, NULL, 10));
    for (int number = 1; number < SIGNALS; number++)
        sigaction(number, NULL, &before[number]);
    REQUIRE(gaspi_config_set(wanted) == GASPI_SUCCESS);
    if (gaspi_proc_init(GASPI_BLOCK) != GASPI_SUCCESS)
        return 3;
    gaspi_proc_rank(&me);
    gaspi_proc_num(&ranks);
    REQUIRE(gaspi_segment_create(0, 1 << 20, GASPI_GROUP_ALL, GASPI_BLOCK, 0) == GASPI_SUCCESS);
    printf("%u:", me);
    for (gaspi_rank_t rank = 0; rank < ranks; rank++) {
        REQUIRE(gaspi_read(0, 0, rank, 0, 1 << 19, 1 << 19, 0, GASPI_BLOCK) == GASPI_SUCCESS);
        if (rank != me)
            printf(" %s", route_to(rank)->name);
    }
    putchar('\n');
    REQUIRE(gaspi_wait(0, GASPI_BLOCK) == GASPI_SUCCESS);
    for (int number = 1; number < SIGNALS; number++)
        REQUIRE(sigaction(number, NULL, &after) == 0 &&
                after.sa_handler == before[number].sa_handler);
    REQUIRE(!getenv("UNWANTED") || !dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD));
    REQUIRE(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK) == GASPI_SUCCESS);
    return gaspi_proc_term(GASPI_BLOCK) != GASPI_SUCCESS;
}
