/* The GPUs, with their nearest cards and the paths that a segment from cudaMalloc would take. */
#include <stdio.h>
#include <string.h>

#include "lib/gpu/gpu.h"
#include "tools/escape.h"
#include "tools/info.h"
#include "transports/common/gpu_affinity.h"

enum { GPUS_MAX = 64 };

static struct gpu_info gpus[GPUS_MAX];
static size_t gpu_count;

gaspi_return_t info_gpus_find(struct trial *trial)
{
    (void)trial;
    gpu_count = gpu_list(gpus, GPUS_MAX);
    return GASPI_SUCCESS;
}

/* Slingshot's cards have no verbs device. */
static bool is_card(const struct hwloc_obj *device)
{
    return device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS ||
           (device->subtype && strcmp(device->subtype, "Slingshot") == 0);
}

static hwloc_obj_t next_card(hwloc_topology_t topology, hwloc_obj_t card)
{
    do
        card = hwloc_get_next_osdev(topology, card);
    while (card && !is_card(card));
    return card;
}

static void print_nearest_cards(hwloc_topology_t topology, const struct gpu_info *gpu)
{
    unsigned best = 0;
    printf("    nearest cards:");
    if (!topology || !next_card(topology, NULL)) {
        puts(" none that hwloc knows");
        return;
    }
    for (hwloc_obj_t card = NULL; (card = next_card(topology, card));) {
        unsigned nearness = gpu_affinity_nearness(topology, gpu->bus_id, card);
        best = nearness > best ? nearness : best;
    }
    for (hwloc_obj_t card = NULL; best && (card = next_card(topology, card));) {
        if (gpu_affinity_nearness(topology, gpu->bus_id, card) == best) {
            putchar(' ');
            escape_print(stdout, card->name, strlen(card->name), "");
        }
    }
    puts(best ? "" : " unknown, as hwloc does not see this GPU");
}

static void print_network_path(const struct gpu_info *gpu, const struct trial *network)
{
    const char *transport = network->transport;
    bool is_ofi = strcmp(transport, "ofi") == 0;
    printf("    to other hosts: ");
    if (strcmp(transport, "tcp") == 0)
        puts("tcp, staged through host memory");
    else if (!gpu->dmabuf && !gpu->peer_memory)
        printf("%s, staged, as no card can reach this GPU\n", transport);
    else if (gpu->needs_flush && !gpu->has_flush)
        printf("%s, staged, as the GPU needs a flush that its driver lacks\n", transport);
    else if (is_ofi && !strstr(network->listing, "(FI_HMEM)"))
        puts("ofi, staged, as the provider lacks FI_HMEM");
    else
        printf("%s, by %s%s; staged if the card refuses\n", transport,
               is_ofi             ? "FI_HMEM"
               : !gpu->dmabuf     ? "peer memory"
               : gpu->peer_memory ? "dma-buf or else peer memory"
                                  : "dma-buf",
               gpu->needs_flush ? ", with a flush" : "");
}

void info_gpus_print(const struct trial *network, bool has_shm)
{
    if (gpu_count == 0) {
        puts("  none that CUDA's or HIP's driver lists");
        return;
    }
    hwloc_topology_t topology = topology_load(true);
    for (const struct gpu_info *gpu = gpus; gpu < gpus + gpu_count; gpu++) {
        printf("  %s device %d: ", gpu_vendor_name(gpu->vendor), gpu->ordinal);
        escape_print(stdout, gpu->name, strlen(gpu->name), "");
        printf(", %zu MiB, at %s\n", gpu->memory_size >> 20, gpu->bus_id);
        print_nearest_cards(topology, gpu);
        printf("    within a host: %s\n",
               !has_shm   ? "as to other hosts"
               : gpu->ipc ? "shm, by IPC handle and copy engine; staged if a handle does not open"
                          : "shm, staged, as the GPU has no IPC");
        if (network)
            print_network_path(gpu, network);
    }
    if (topology)
        hwloc_topology_destroy(topology);
}
