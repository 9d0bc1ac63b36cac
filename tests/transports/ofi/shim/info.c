// fi_getinfo: compares the hints with the profile, and describes the profile's domains.
#include "shim.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TX_CAPS (FI_MSG | FI_RMA | FI_SEND | FI_READ | FI_WRITE)
#define RX_CAPS (FI_MSG | FI_RMA | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define RMA_CAPS (FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

static uint64_t capabilities(void)
{
    uint64_t messages = FI_MSG | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
    return profile.lacks_rma ? messages : messages | RMA_CAPS;
}

// "verbs" also selects "verbs;ofi_rxm".
static bool names_provider(const char *name, size_t length)
{
    return !strncasecmp(name, profile.provider, length) &&
           (profile.provider[length] == ';' || !profile.provider[length]);
}

static bool passes_filter(const char *list)
{
    if (!list || !*list)
        return true;
    bool negated = *list == '^';
    for (list += negated; *list; list += *list == ',') {
        size_t length = strcspn(list, ",");
        if (names_provider(list, length))
            return !negated;
        list += length;
    }
    return negated;
}

static uint64_t asked_order(const struct fi_info *hints)
{
    return (hints->tx_attr ? hints->tx_attr->msg_order : 0) |
           (hints->rx_attr ? hints->rx_attr->msg_order : 0);
}

static bool suits(const struct fi_info *hints, const char *domain_name)
{
    const struct fi_fabric_attr *fabric = hints->fabric_attr;
    const struct fi_domain_attr *domain = hints->domain_attr;
    const struct fi_ep_attr *ep = hints->ep_attr;
    // Whoever offers the larger context also has room for the smaller one.
    uint64_t mode = hints->mode | (hints->mode & FI_CONTEXT2 ? FI_CONTEXT : 0);
    if (hints->caps & ~(capabilities() | FI_HMEM) || profile.mode & ~mode)
        return false;
    if (hints->caps & FI_HMEM && !(profile.hmem && domain && domain->mr_mode & FI_MR_HMEM))
        return false;
    if (!profile.ignores_order_hints &&
        asked_order(hints) & ~(profile.order | profile.order_if_asked))
        return false;
    if (fabric && (!passes_filter(fabric->prov_name) ||
                   (fabric->name && strcmp(fabric->name, profile.fabric) != 0)))
        return false;
    if (domain && (profile.mr_mode & ~domain->mr_mode ||
                   (domain->name && strcmp(domain->name, domain_name) != 0)))
        return false;
    if (hints->tx_attr && hints->tx_attr->inject_size > profile.inject_size)
        return false;
    return !ep ||
           ((ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
            ep->max_msg_size <= profile.max_msg_size && ep->max_order_waw_size <= profile.waw_size);
}

static char *copy_of(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size), text, size);
}

TABLE(fi_ops, nic_fid_ops)

// The cards are constant, so fi_dupinfo shares them, and fi_freeinfo leaves them.
static int share_nic(struct fid *fid, int command, void *copy)
{
    REQUIRE(command == FI_DUP, "not played: command %d for a card", command);
    *(struct fid_nic **)copy = (struct fid_nic *)fid;
    return 0;
}

static int leave_nic(struct fid *fid)
{
    (void)fid;
    return 0;
}

__attribute__((constructor)) static void assign_operations(void)
{
    nic_fid_ops.control = share_nic;
    nic_fid_ops.close = leave_nic;
}

static struct fi_bus_attr buses[] = {{FI_BUS_PCI, {{.bus_id = 0xe1}}},
                                     {FI_BUS_PCI, {{.bus_id = 0xe2}}}};
static struct fid_nic nics[] = {{.fid = {FI_CLASS_NIC, NULL, &nic_fid_ops}, .bus_attr = &buses[0]},
                                {.fid = {FI_CLASS_NIC, NULL, &nic_fid_ops}, .bus_attr = &buses[1]}};

static struct fi_info *describe(uint32_t version, const struct fi_info *hints, int card)
{
    uint64_t hmem = hints ? hints->caps & FI_HMEM : 0;
    struct fi_info *info = real.dupinfo(NULL);
    REQUIRE(info, "the shim is out of memory");
    info->nic = &nics[card];
    info->caps = capabilities() | hmem;
    info->tx_attr->caps = info->caps & (TX_CAPS | FI_HMEM);
    info->rx_attr->caps = info->caps & (RX_CAPS | FI_HMEM);
    info->mode = info->tx_attr->mode = info->rx_attr->mode = profile.mode;
    info->tx_attr->msg_order = info->rx_attr->msg_order =
        profile.order | (hints ? profile.order_if_asked & asked_order(hints) : 0);
    info->tx_attr->size = profile.queue_size;
    info->rx_attr->size = RECEIVE_QUEUE_SIZE;
    info->tx_attr->iov_limit = info->tx_attr->rma_iov_limit = info->rx_attr->iov_limit = 1;
    info->tx_attr->inject_size = profile.inject_size;

    info->ep_attr->type = FI_EP_RDM;
    info->ep_attr->max_msg_size = profile.max_msg_size;
    info->ep_attr->max_order_waw_size = profile.waw_size;
    info->ep_attr->max_order_raw_size = profile.order & FI_ORDER_RAW ? profile.waw_size : 0;
    info->ep_attr->tx_ctx_cnt = info->ep_attr->rx_ctx_cnt = 1;

    const struct fi_domain_attr *asked = hints ? hints->domain_attr : NULL;
    struct fi_domain_attr *domain = info->domain_attr;
    domain->name = copy_of(profile.domains[card]);
    domain->threading = FI_THREAD_DOMAIN;
    domain->control_progress = domain->data_progress = FI_PROGRESS_MANUAL;
    domain->resource_mgmt = FI_RM_ENABLED;
    domain->av_type = asked && asked->av_type ? asked->av_type : FI_AV_TABLE;
    domain->mr_mode = profile.mr_mode | (asked ? asked->mr_mode & profile.mr_mode_if_offered : 0);
    domain->mr_mode |= hmem ? FI_MR_HMEM : 0;
    domain->mr_key_size = domain->mr_mode & FI_MR_PROV_KEY ? 8 : profile.key_size;
    domain->cq_data_size = profile.cq_data_size;
    domain->cq_cnt = domain->ep_cnt = domain->mr_iov_limit = 1;
    domain->caps = FI_LOCAL_COMM | FI_REMOTE_COMM;

    info->fabric_attr->name = copy_of(profile.fabric);
    info->fabric_attr->prov_name = copy_of(profile.provider);
    info->fabric_attr->prov_version = FI_VERSION(1, 0);
    info->fabric_attr->api_version = version;
    return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    REQUIRE(!node && !service && !flags, "not played: fi_getinfo with a node, service or flags");
    *info = NULL;
    if (!passes_filter(getenv("FI_PROVIDER")))
        return -FI_ENODATA;
    struct fi_info **tail = info;
    for (int i = 0; i < 2 && profile.domains[i]; i++) {
        if (hints && !suits(hints, profile.domains[i]))
            continue;
        *tail = describe(version, hints, i);
        tail = &(*tail)->next;
    }
    return *info ? 0 : -FI_ENODATA;
}
