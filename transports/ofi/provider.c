#include "transports/ofi/provider.h"

#include <glob.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/log.h"
#include "transports/common/gpu_affinity.h"

#define MODES (FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV)
#define MR_MODES (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT)

enum { CARDS_MAX = 32 };

/* By preference. A provider that is not among them is treated with the most care. */
enum family {
    FAMILY_CXI,
    FAMILY_EFA,
    FAMILY_OPX,
    FAMILY_VERBS,
    FAMILY_TCP,
    FAMILY_SHM,
    FAMILY_OTHER
};

static enum family family_of(const struct fi_info *info)
{
    static const char *const names[FAMILY_OTHER] = {"cxi", "efa", "opx", "verbs", "tcp", "shm"};
    const char *name = info->fabric_attr->prov_name;
    size_t length = strcspn(name, ";");
    enum family family = 0;
    while (family < FAMILY_OTHER &&
           (strlen(names[family]) != length || strncmp(name, names[family], length) != 0))
        family++;
    return family;
}

bool provider_has_card(void)
{
    glob_t found = {0};
    stdio_plug();
    bool has_card = glob("/sys/bus/pci/drivers/{cxi_*,efa,hfi1}/*:*", GLOB_BRACE | GLOB_NOSORT,
                         NULL, &found) == 0;
    stdio_unplug();
    globfree(&found);
    return has_card;
}

/* NULL if none can serve. */
static struct fi_info *query(uint64_t order, bool with_gpus)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *found = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_RMA | (with_gpus ? FI_HMEM : 0);
    hints->mode = MODES;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = order;
    hints->domain_attr->mr_mode = MR_MODES | (with_gpus ? FI_MR_HMEM : 0);
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    if (libfabric.getinfo(LIBFABRIC_API, NULL, NULL, 0, hints, &found) != 0)
        found = NULL;
    libfabric.freeinfo(hints);
    return found;
}

/* Lower is better. A job on one host stays on loopback, and IPv6 addresses may lack a scope. */
static unsigned rate(const struct fi_info *info, bool spans_hosts)
{
    const struct sockaddr_in *source = info->src_addr;
    bool is_v4 = info->addr_format == FI_SOCKADDR_IN && source;
    bool is_loopback =
        is_v4 && ntohl(source->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return family_of(info) * 4 + (is_loopback == spans_hosts ? 2U : 0) + !is_v4;
}

static bool is_eligible(const struct fi_info *info, bool spans_hosts, bool needs_card)
{
    return needs_card ? family_of(info) <= FAMILY_OPX
                      : !spans_hosts || family_of(info) != FAMILY_SHM;
}

static const struct fi_info *find_best(const struct fi_info *info, bool spans_hosts,
                                       bool needs_card)
{
    const struct fi_info *best = NULL;
    for (; info; info = info->next)
        if (is_eligible(info, spans_hosts, needs_card) &&
            (!best || rate(info, spans_hosts) < rate(best, spans_hosts)))
            best = info;
    return best;
}

static bool share_fabric(const struct fi_info *a, const struct fi_info *b)
{
    return strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) == 0 &&
           strcmp(a->fabric_attr->name, b->fabric_attr->name) == 0;
}

/* NULL if the provider or the topology does not tell. */
static hwloc_obj_t find_card(hwloc_topology_t topology, const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI)
        return NULL;
    const struct fi_pci_attr *pci = &bus->attr.pci;
    return hwloc_get_pcidev_by_busid(topology, pci->domain_id, pci->bus_id, pci->device_id,
                                     pci->function_id);
}

/* Moves the cards that are nearest to the rank's GPU to the front, and counts them. */
static size_t keep_nearest(const struct fi_info **cards, size_t count, unsigned local_rank)
{
    char gpu[GPU_BUS_ID_SIZE];
    hwloc_topology_t topology =
        count > 1 && gpu_affinity_bus_id(local_rank, gpu) ? topology_load(true) : NULL;
    if (!topology)
        return count;
    size_t kept = 0;
    unsigned best = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned nearness = gpu_affinity_nearness(topology, gpu, find_card(topology, cards[i]));
        if (nearness > best) {
            best = nearness;
            kept = 0;
        }
        if (nearness == best)
            cards[kept++] = cards[i];
    }
    hwloc_topology_destroy(topology);
    return kept;
}

/* The host's ranks take turns on the cards that are nearest to their GPUs. Without those, they take
 * the cards in blocks, as both are usually numbered by package. */
static const struct fi_info *spread(const struct fi_info *first, const struct transport_host *host)
{
    const struct fi_info *cards[CARDS_MAX] = {first};
    size_t count = 1;
    for (const struct fi_info *info = first->next; info && count < CARDS_MAX; info = info->next) {
        bool is_new = share_fabric(info, first);
        for (size_t i = 0; i < count; i++)
            is_new &= strcmp(info->domain_attr->name, cards[i]->domain_attr->name) != 0;
        if (is_new)
            cards[count++] = info;
    }
    size_t nearest = keep_nearest(cards, count, host->local_rank);
    return cards[nearest && nearest < count ? host->local_rank % nearest
                                            : host->local_rank * count / host->local_count];
}

static const char *lack_of(const struct fi_info *info, bool spans_hosts)
{
    if (info->ep_attr->type != FI_EP_RDM)
        return "reliable datagram endpoints (FI_EP_RDM)";
    if ((info->caps & (FI_MSG | FI_RMA)) != (FI_MSG | FI_RMA))
        return info->caps & FI_MSG ? "remote memory access (FI_RMA)" : "messages (FI_MSG)";
    if (spans_hosts && family_of(info) == FAMILY_SHM)
        return "a way to other hosts";
    return "FI_RM_ENABLED or manual progress, or demands a mode that Farside does not offer";
}

static void explain_absence(bool spans_hosts, bool needs_card)
{
    const char *wanted = getenv("FI_PROVIDER");
    struct fi_info *all = NULL;
    const struct fi_info *closest = NULL;
    if (libfabric.getinfo(LIBFABRIC_API, NULL, NULL, 0, NULL, &all) != 0)
        all = NULL;
    for (const struct fi_info *info = all; info; info = info->next)
        if (is_eligible(info, false, needs_card) &&
            (!closest || (closest->ep_attr->type != FI_EP_RDM && info->ep_attr->type == FI_EP_RDM)))
            closest = info;
    if (closest)
        log_line("cannot use ofi: the provider %s lacks %s; name another in FI_PROVIDER",
                 closest->fabric_attr->prov_name, lack_of(closest, spans_hosts));
    else
        log_line("cannot use ofi: libfabric finds no provider for %s%.64s; see what fi_info lists",
                 wanted ? "FI_PROVIDER=" : "this host's card", wanted ? wanted : "");
    libfabric.freeinfo(all);
}

static struct fi_info *choose(uint64_t order, const struct transport_host *host, bool needs_card)
{
    struct fi_info *all = query(order, false);
    const struct fi_info *best = find_best(all, host->local_count < host->rank_count, needs_card);
    if (best && family_of(best) <= FAMILY_OPX)
        best = spread(best, host);
    struct fi_info *chosen = best ? libfabric.dupinfo(best) : NULL;
    libfabric.freeinfo(all);
    return chosen;
}

static bool has_order(const struct fi_info *info, uint64_t order)
{
    return (info->tx_attr->msg_order & info->rx_attr->msg_order & order) == order;
}

/* Replaces the choice by its like with FI_HMEM, so that a rank with a GPU and one without end up on
 * the same fabric. Returns NULL, or why it does not. */
static const char *add_hmem(struct fi_info **chosen, uint64_t order, bool spans_hosts)
{
    const struct fi_info *plain = *chosen;
    if (family_of(plain) == FAMILY_TCP || family_of(plain) == FAMILY_SHM)
        return "libfabric's provider has no card; name another in FI_PROVIDER";
    /* FI_HMEM makes some providers slower for host memory too. */
    if (!gpu_affinity_expects_gpu())
        return "libfabric was opened before the GPU's driver was loaded; choose the GPU before "
               "gaspi_proc_init, or set GASPI_GPU_AFFINITY";
    struct fi_info *all = query(order, true);
    const struct fi_info *info = all;
    while (info && !((info->caps & FI_HMEM) && share_fabric(info, plain) &&
                     strcmp(info->domain_attr->name, plain->domain_attr->name) == 0 &&
                     info->addr_format == plain->addr_format &&
                     rate(info, spans_hosts) == rate(plain, spans_hosts) && has_order(info, order)))
        info = info->next;
    struct fi_info *copy = info ? libfabric.dupinfo(info) : NULL;
    libfabric.freeinfo(all);
    if (!copy)
        return "libfabric's provider lacks FI_HMEM; use a libfabric that was built for this GPU";
    libfabric.freeinfo(*chosen);
    *chosen = copy;
    return NULL;
}

bool provider_choose(struct provider *provider, const struct transport_host *host, bool needs_card)
{
    /* efa-direct sends no more than 8 KiB, and rxm takes a round trip beyond 16. */
    enum { PACKET = 8 << 10, TCP_PACKET = 16 << 10 };
    const uint64_t order = FI_ORDER_SAW | FI_ORDER_RMA_WAW;
    const char *named = getenv("FI_PROVIDER");
    needs_card &= !named || !*named || *named == '^';
    struct fi_info *info = choose(0, host, needs_card);
    if (!info) {
        explain_absence(host->local_count < host->rank_count, needs_card);
        return false;
    }
    /* Only these two are known to order data, and not just headers. On others, asking costs speed.
     */
    enum family family = family_of(info);
    struct fi_info *ordered =
        family == FAMILY_TCP || family == FAMILY_VERBS ? choose(order, host, needs_card) : NULL;
    bool is_ordered = ordered && family_of(ordered) == family && has_order(ordered, order);
    libfabric.freeinfo(is_ordered ? info : ordered);
    info = is_ordered ? ordered : info;
    const char *gpu_obstacle =
        add_hmem(&info, is_ordered ? order : 0, host->local_count < host->rank_count);
    *provider =
        (struct provider){.info = info,
                          .gpu_obstacle = gpu_obstacle,
                          .packet_size = smaller(family == FAMILY_TCP ? TCP_PACKET : PACKET,
                                                 info->ep_attr->max_msg_size),
                          .ordered_writes = is_ordered ? info->ep_attr->max_order_waw_size : 0,
                          .orders_sends = is_ordered,
                          .completes_early = family == FAMILY_VERBS,
                          .wakes = family <= FAMILY_TCP && family != FAMILY_OPX,
                          .hands_to_kernel = family == FAMILY_TCP,
                          .pins = family != FAMILY_TCP && family != FAMILY_SHM};
    if (is_ordered || !provider->completes_early)
        return true;
    log_line(
        "cannot use ofi: the provider %s lacks the order FI_ORDER_SAW; set GASPI_TRANSPORT=verbs",
        info->fabric_attr->prov_name);
    return false;
}

void provider_describe(const struct provider *provider, char *text, size_t capacity)
{
    const struct fi_info *info = provider->info;
    int mode = info->domain_attr->mr_mode;
    (void)snprintf(
        text, capacity,
        "provider %s of libfabric %u.%u, fabric %s, domain %s, packets of %zu bytes, "
        "registration%s%s%s%s%s, notifications behind %s%s",
        info->fabric_attr->prov_name, FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()),
        info->fabric_attr->name, info->domain_attr->name, provider->packet_size,
        mode & FI_MR_LOCAL ? " LOCAL" : "", mode & FI_MR_VIRT_ADDR ? " VIRT_ADDR" : "",
        mode & FI_MR_PROV_KEY ? " PROV_KEY" : "", mode & FI_MR_ENDPOINT ? " ENDPOINT" : "",
        mode & MR_MODES & ~FI_MR_ALLOCATED ? "" : " plain",
        provider->orders_sends ? "their writes (FI_ORDER_SAW)" : "delivery completions",
        provider->gpu_obstacle ? "" : ", GPU memory (FI_HMEM)");
}
