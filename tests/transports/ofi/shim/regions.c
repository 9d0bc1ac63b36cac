// Memory regions, and the checks of descriptors and keys.
#include "shim.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/gpu/controls.h"
#include "tests/transports/gpu_log.h"

TABLE(fi_ops, region_fid_ops)
TABLE(fi_ops_mr, mr_ops)

static struct region *with_key(struct domain *domain, uint64_t key)
{
    struct region *region;
    LIST_FOREACH (region, &domain->regions, link)
        if (region->key == key)
            break;
    return region;
}

static bool covers(const struct region *region, uint64_t offset, uint64_t size)
{
    return offset <= region->size && size <= region->size - offset;
}

struct region *local_region(struct domain *domain, const struct iovec *iov, void *descriptor,
                            uint64_t access)
{
    if (!iov->iov_len)
        return NULL;
    struct region *region;
    if (!descriptor) {
        REQUIRE(!(domain->mr_mode & FI_MR_LOCAL), "a post lacks the descriptor of FI_MR_LOCAL");
        LIST_FOREACH (region, &domain->regions, link)
            REQUIRE(!region->iface ||
                        !covers(region, (uintptr_t)iov->iov_base - (uintptr_t)region->base, 1),
                    "a post of GPU memory lacks the descriptor of FI_MR_HMEM");
        return NULL;
    }
    LIST_FOREACH (region, &domain->regions, link)
        if (region == descriptor)
            break;
    REQUIRE(region && region->enabled, "a descriptor belongs to no enabled region");
    REQUIRE(covers(region, (uintptr_t)iov->iov_base - (uintptr_t)region->base, iov->iov_len),
            "a local buffer is outside its descriptor's region");
    REQUIRE(region->access & access, "a descriptor's region lacks the local access right");
    return region;
}

char *local_bytes(const struct region *region, char *buffer, enum kind kind)
{
    if (!region || !region->iface)
        return buffer;
    REQUIRE(kind == WRITE || kind == READ, "not played: a message in GPU memory");
    gpu_log_access(kind == WRITE ? "write from" : "read into", region->iface);
    return region->bytes + (buffer - region->base);
}

char *remote_bytes(struct domain *domain, const struct header *header, uint64_t access)
{
    struct region *region = with_key(domain, header->key);
    REQUIRE(region && region->enabled, "a peer uses the key %#" PRIx64 " of no enabled region",
            header->key);
    uint64_t offset =
        header->address - (domain->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)region->base : 0);
    REQUIRE(covers(region, offset, header->total),
            "a peer's %" PRIu64 " bytes at %#" PRIx64 " are outside the region of %zu bytes",
            header->total, header->address, region->size);
    REQUIRE(region->access & access, "a key's region lacks the remote access right");
    if (region->iface)
        gpu_log_access(access == FI_REMOTE_WRITE ? "write into" : "read from", region->iface);
    return region->bytes + offset + header->offset;
}

static int bind_region(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct region *region = (struct region *)fid;
    ENTER(region->domain);
    REQUIRE(domain->mr_mode & FI_MR_ENDPOINT && other == &domain->ep.fid && !flags,
            "not played: fi_mr_bind with flags, to no endpoint or without FI_MR_ENDPOINT");
    REQUIRE(domain->ep_state == ENABLED && !region->bound,
            "fi_mr_bind comes twice, or before fi_enable");
    region->bound = true;
    return 0;
}

static int control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    struct region *region = (struct region *)fid;
    ENTER(region->domain);
    REQUIRE(command == FI_ENABLE, "not played: command %d for a region", command);
    REQUIRE(region->bound, "fi_mr_enable comes before fi_mr_bind");
    region->enabled = true;
    region->fid.key = region->key;
    return 0;
}

// That is a breach only once the peer proves to be alive.
static void mark_region_closed(struct requests *requests, const struct region *region)
{
    struct request *request;
    TAILQ_FOREACH (request, requests, link) {
        if (request->region == region) {
            request->region = NULL;
            request->region_closed = true;
        }
    }
}

static int close_region(struct fid *fid)
{
    struct region *region = (struct region *)fid;
    ENTER(region->domain);
    struct peer *peer;
    LIST_FOREACH (peer, &domain->peers, link)
        mark_region_closed(&peer->requests, region);
    mark_region_closed(&domain->receives, region);
    domain->closed_key = region->key;
    if (region->iface)
        stand_in_controls()->card_unmap(region->bytes);
    LIST_REMOVE(region, link);
    free(region);
    return 0;
}

static bool is_mapped(const void *buffer, size_t size)
{
    uintptr_t skew = (uintptr_t)buffer % (uintptr_t)sysconf(_SC_PAGESIZE);
    return !msync((void *)((uintptr_t)buffer - skew), size + skew, MS_ASYNC);
}

static const char *name_of(enum fi_hmem_iface iface)
{
    REQUIRE(iface <= FI_HMEM_ROCR, "not played: the interface %d", iface);
    return iface == FI_HMEM_SYSTEM ? NULL : iface == FI_HMEM_CUDA ? "FI_HMEM_CUDA" : "FI_HMEM_ROCR";
}

static int register_attributes(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                               struct fid_mr **mr)
{
    ENTER(DOMAIN_OF(fid, fid));
    REQUIRE(!attr->offset && !flags && attr->iov_count == 1 && !attr->auth_key_size,
            "not played: a region with an offset, flags, several ranges or an auth_key");
    char *buffer = attr->mr_iov->iov_base;
    size_t size = attr->mr_iov->iov_len;
    uint64_t key = attr->requested_key;
    // Without FI_HMEM, the interface is ignored (fi_mr(3)).
    const char *iface = domain->has_hmem ? name_of(attr->iface) : NULL;
    const struct stand_in_controls *gpu = stand_in_controls();
    REQUIRE(!iface == !(gpu && gpu->is_device_memory(buffer)),
            "GPU memory is registered as host memory, or the reverse");
    if (domain->mr_mode & FI_MR_ALLOCATED && !is_mapped(buffer, size))
        return -FI_EFAULT;
    if (domain->mr_mode & FI_MR_PROV_KEY) {
        key = one_in(domain, 2) ? domain->closed_key : 0;
        while (!key || with_key(domain, key))
            key = draw(&domain->random);
    } else if (profile.key_size < sizeof key && key >> 8 * profile.key_size) {
        return -FI_EKEYREJECTED;
    } else if (with_key(domain, key)) {
        return -FI_ENOKEY;
    }
    char *bytes = iface ? gpu->card_map(buffer, size) : buffer;
    if (iface && !bytes)
        return -FI_EFAULT;
    struct region *region = allocate(sizeof *region);
    bool enabled = !(domain->mr_mode & FI_MR_ENDPOINT);
    *region = (struct region){.fid = {{FI_CLASS_MR, attr->context, &region_fid_ops},
                                      region,
                                      enabled ? key : FI_KEY_NOTAVAIL},
                              .domain = domain,
                              .base = buffer,
                              .bytes = bytes,
                              .iface = iface,
                              .size = size,
                              .access = attr->access,
                              .key = key,
                              .enabled = enabled};
    LIST_INSERT_HEAD(&domain->regions, region, link);
    *mr = &region->fid;
    return 0;
}

static int register_region(struct fid *fid, const void *buffer, size_t size, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    struct fi_mr_attr attr = {.mr_iov = &(struct iovec){(void *)buffer, size},
                              .iov_count = 1,
                              .access = access,
                              .offset = offset,
                              .requested_key = key,
                              .context = context};
    return register_attributes(fid, &attr, flags, mr);
}

struct fi_ops_mr *region_operations(void)
{
    return &mr_ops;
}

__attribute__((constructor)) static void assign_operations(void)
{
    region_fid_ops.close = close_region;
    region_fid_ops.bind = bind_region;
    region_fid_ops.control = control;
    mr_ops.reg = register_region;
    mr_ops.regattr = register_attributes;
}
