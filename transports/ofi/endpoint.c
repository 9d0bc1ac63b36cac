#include "transports/ofi/endpoint.h"

#include <errno.h>
#include <sys/mman.h>

#include "common/log.h"
#include "lib/gpu/gpu.h"

enum { SLAB_BUFFERS = 16, RECEIVES = 64 };

struct packet_slab {
    struct list_node node;
    struct ofi_registration registration;
    struct packet_buffer buffers[SLAB_BUFFERS];
};

struct ofi_endpoint endpoint;

/* FI_MR_DMABUF is later than LIBFABRIC_API, so the provider chooses how to pin the memory. */
static int open_gpu_region(struct fid_mr **mr, struct iovec range, const struct gpu_device *device,
                           uint64_t access, uint64_t key)
{
    struct fi_mr_attr attributes = {.mr_iov = &range,
                                    .iov_count = 1,
                                    .access = access,
                                    .requested_key = key,
                                    .iface = FI_HMEM_ROCR};
    if (device->vendor == GPU_CUDA) {
        attributes.iface = FI_HMEM_CUDA;
        attributes.device.cuda = device->ordinal;
    }
    return fi_mr_regattr(endpoint.domain, &attributes, 0, mr);
}

/* A random key keeps strangers who reach the endpoint from guessing it. */
static int open_region(struct fid_mr **mr, void *memory, size_t size, const struct gpu_memory *gpu,
                       uint64_t access)
{
    enum { TRIES = 8 };
    size_t key_bits =
        8 * smaller(endpoint.provider.info->domain_attr->mr_key_size, sizeof(uint64_t));
    int result = -FI_ENOKEY;
    for (unsigned try = 0; try < TRIES && result == -FI_ENOKEY; try++) {
        uint64_t key;
        if (!random_fill(&key, sizeof key))
            return -errno;
        key >>= 65 - larger(key_bits, 2); /* all ones would be FI_KEY_NOTAVAIL */
        result = gpu ? open_gpu_region(mr, (struct iovec){memory, size}, &gpu->device, access, key)
                     : fi_mr_reg(endpoint.domain, memory, size, access, 0, key, 0, mr, NULL);
    }
    return result;
}

int endpoint_register(struct ofi_registration *registration, void *memory, size_t size,
                      const struct gpu_memory *gpu, uint64_t access)
{
    int mode = endpoint.provider.info->domain_attr->mr_mode;
    struct fid_mr *mr = NULL;
    int result = open_region(&mr, memory, size, gpu, access);
    if (result != 0)
        return result;
    if ((mode & FI_MR_ENDPOINT) && ((result = fi_mr_bind(mr, &endpoint.ep->fid, 0)) != 0 ||
                                    (result = fi_mr_enable(mr)) != 0)) {
        fi_close(&mr->fid);
        return result;
    }
    *registration = (struct ofi_registration){
        .mr = mr,
        .is_for_peers = access & FI_REMOTE_WRITE,
        .descriptor = fi_mr_desc(mr),
        .target = {mode & FI_MR_VIRT_ADDR ? (uintptr_t)memory : 0, fi_mr_key(mr)}};
    list_append(&endpoint.registrations, &registration->node);
    return 0;
}

void endpoint_deregister(struct ofi_registration *registration)
{
    if (!registration->mr)
        return;
    struct list_node *previous = NULL;
    for (struct list_node *node = endpoint.registrations.first; node != &registration->node;
         node = node->next)
        previous = node;
    list_remove(&endpoint.registrations, previous, &registration->node);
    fi_close(&registration->mr->fid);
    registration->mr = NULL;
}

void endpoint_shut_out(void)
{
    for (struct list_node *node = endpoint.registrations.first, *next; node; node = next) {
        struct ofi_registration *registration = LIST_ITEM(node, struct ofi_registration, node);
        next = node->next;
        if (registration->is_for_peers)
            endpoint_deregister(registration);
    }
}

static void deregister_all(void)
{
    while (endpoint.registrations.first)
        endpoint_deregister(LIST_ITEM(endpoint.registrations.first, struct ofi_registration, node));
}

static void add_slab(void)
{
    size_t size = endpoint.provider.packet_size;
    struct packet_slab *slab = calloc(1, sizeof *slab);
    /* A shared mapping stays with the card when the process forks. */
    char *bytes = slab ? mmap(NULL, SLAB_BUFFERS * size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                       : MAP_FAILED;
    /* With FI_HMEM, a provider may ask the GPU's driver about each buffer without a descriptor. */
    bool needs_descriptor = (endpoint.provider.info->domain_attr->mr_mode & FI_MR_LOCAL) ||
                            !endpoint.provider.gpu_obstacle;
    if (bytes == MAP_FAILED ||
        (needs_descriptor && endpoint_register(&slab->registration, bytes, SLAB_BUFFERS * size,
                                               NULL, FI_SEND | FI_RECV))) {
        if (bytes != MAP_FAILED)
            munmap(bytes, SLAB_BUFFERS * size);
        free(slab);
        return;
    }
    for (size_t i = 0; i < SLAB_BUFFERS; i++) {
        slab->buffers[i].bytes = bytes + i * size;
        slab->buffers[i].descriptor = slab->registration.descriptor;
        list_append(&endpoint.spare_buffers, &slab->buffers[i].node);
    }
    list_append(&endpoint.slabs, &slab->node);
}

struct packet_buffer *endpoint_take_buffer(void)
{
    if (!endpoint.spare_buffers.first)
        add_slab();
    return LIST_ITEM(list_take(&endpoint.spare_buffers), struct packet_buffer, node);
}

void endpoint_post_receives(void)
{
    for (struct packet_buffer *buffer;
         (buffer = LIST_ITEM(endpoint.unposted_receives.first, struct packet_buffer, node)) &&
         fi_recv(endpoint.ep, buffer->bytes, endpoint.provider.packet_size, buffer->descriptor,
                 FI_ADDR_UNSPEC, &buffer->context) == 0;)
        list_take(&endpoint.unposted_receives);
}

static int open_receives(void)
{
    for (size_t i = 0; i < smaller(RECEIVES, endpoint.provider.info->rx_attr->size); i++) {
        struct packet_buffer *buffer = endpoint_take_buffer();
        if (!buffer)
            return -FI_ENOMEM;
        buffer->context.kind = POST_RECEIVE;
        list_append(&endpoint.unposted_receives, &buffer->node);
    }
    endpoint_post_receives();
    return 0;
}

static int open_cq(void)
{
    const struct fi_info *info = endpoint.provider.info;
    struct fi_cq_attr attributes = {.size = smaller(info->tx_attr->size, 4096) + RECEIVES,
                                    .format = FI_CQ_FORMAT_MSG,
                                    .wait_obj = FI_WAIT_FD};
    if (endpoint.provider.wakes &&
        fi_cq_open(endpoint.domain, &attributes, &endpoint.cq, NULL) == 0) {
        if (fi_control(&endpoint.cq->fid, FI_GETWAIT, &endpoint.wait_fd) != 0)
            endpoint.wait_fd = -1;
        return 0;
    }
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(endpoint.domain, &attributes, &endpoint.cq, NULL);
}

static int take_address(void)
{
    struct endpoint_address *address = &endpoint.address;
    size_t size = sizeof address->name - 1;
    const struct fi_fabric_attr *fabric = endpoint.provider.info->fabric_attr;
    /* efa has two fabrics, which cannot talk to each other. */
    (void)snprintf(address->provider, sizeof address->provider, "%s",
                   strcmp(fabric->prov_name, "efa") == 0 ? fabric->name : fabric->prov_name);
    address->format = endpoint.provider.info->addr_format;
    int result = fi_getname(&endpoint.ep->fid, address->name, &size);
    endpoint.address_size = offsetof(struct endpoint_address, name) + size;
    return result;
}

static bool succeeds(const char *action, int result)
{
    const struct fi_info *info = endpoint.provider.info;
    if (result != 0)
        log_line(
            "cannot use ofi: the provider %s fails to %s on %s: %s; %s",
            info->fabric_attr->prov_name, action, info->domain_attr->name,
            libfabric.strerror(-result),
            strcmp(info->fabric_attr->prov_name, "cxi") == 0 && !getenv("SLINGSHOT_VNIS")
                ? "it has no VNI: start the job by srun, on one node with --network=single_node_vni"
                : "FI_LOG_LEVEL=warn tells more");
    return result == 0;
}

bool endpoint_open(const struct transport_host *host, bool needs_card)
{
    endpoint = (struct ofi_endpoint){.wait_fd = -1};
    if (!libfabric_load() || !provider_choose(&endpoint.provider, host, needs_card))
        return false;
    struct fi_info *info = endpoint.provider.info;
    struct fi_av_attr addresses = {.type = info->domain_attr->av_type, .count = host->rank_count};
    return succeeds("open the fabric",
                    libfabric.fabric(info->fabric_attr, &endpoint.fabric, NULL)) &&
           succeeds("open a domain", fi_domain(endpoint.fabric, info, &endpoint.domain, NULL)) &&
           succeeds("open a completion queue", open_cq()) &&
           succeeds("open an address vector",
                    fi_av_open(endpoint.domain, &addresses, &endpoint.av, NULL)) &&
           succeeds("open an endpoint", fi_endpoint(endpoint.domain, info, &endpoint.ep, NULL)) &&
           succeeds("bind addresses", fi_ep_bind(endpoint.ep, &endpoint.av->fid, 0)) &&
           succeeds("bind completions",
                    fi_ep_bind(endpoint.ep, &endpoint.cq->fid, FI_TRANSMIT | FI_RECV)) &&
           succeeds("enable an endpoint", fi_enable(endpoint.ep)) &&
           succeeds("name an endpoint", take_address()) &&
           succeeds("take buffers", open_receives());
}

void endpoint_close(void)
{
    /* Regions that are bound to the endpoint must go before it, and others after its requests. */
    if (endpoint.ep && (endpoint.provider.info->domain_attr->mr_mode & FI_MR_ENDPOINT))
        deregister_all();
    if (endpoint.ep)
        fi_close(&endpoint.ep->fid);
    deregister_all();
    void *objects[] = {endpoint.av, endpoint.cq, endpoint.domain, endpoint.fabric};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (objects[i])
            fi_close(objects[i]); /* each begins with its fid */
    for (struct packet_slab *slab;
         (slab = LIST_ITEM(list_take(&endpoint.slabs), struct packet_slab, node));) {
        munmap(slab->buffers->bytes, SLAB_BUFFERS * endpoint.provider.packet_size);
        free(slab);
    }
    if (endpoint.provider.info)
        libfabric.freeinfo(endpoint.provider.info);
    endpoint = (struct ofi_endpoint){.wait_fd = -1};
}
