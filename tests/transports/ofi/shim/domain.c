// The fabric and its domains. A domain has one completion queue, address vector and endpoint.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

struct fabric {
    struct fid_fabric fid;
    atomic_uint domain_count;
};

TABLE(fi_ops, fabric_fid_ops)
TABLE(fi_ops_fabric, fabric_ops)
TABLE(fi_ops, domain_fid_ops)
TABLE(fi_ops_domain, domain_ops)

// Relaxed, so that the shim orders nothing and hides no race from TSan.
struct domain *enter(struct domain *domain)
{
    REQUIRE(!atomic_exchange_explicit(&domain->in_call, true, memory_order_relaxed),
            "calls overlap in a domain with FI_THREAD_DOMAIN");
    return domain;
}

void leave(struct domain **domain)
{
    atomic_store_explicit(&(*domain)->in_call, false, memory_order_relaxed);
}

bool one_in(struct domain *domain, uint64_t count)
{
    return count && draw(&domain->random) % count == 0;
}

// Pieces of transfers are often late and the rest seldom, so that sends pass writes.
uint64_t due_time(struct domain *domain, bool often_late)
{
    uint64_t longest = 0;
    if (one_in(domain, often_late ? 32 : 512))
        longest = profile.late_ms * MILLISECOND;
    else if (one_in(domain, often_late ? 2 : 6))
        longest = (often_late ? 600 : 100) * MICROSECOND;
    return longest && profile.late_ms ? now() + draw(&domain->random) % longest : 0;
}

void check_auth_key(const uint8_t *key, size_t size)
{
    struct {
        uint32_t svc_id;
        uint16_t vni;
    } cxi = {0};
    if (key) {
        REQUIRE(!strcmp(profile.name, "cxi") && size == sizeof cxi,
                "an auth_key of %zu bytes is not this provider's", size);
        memcpy(&cxi, key, size);
    }
    REQUIRE(!profile.vni || cxi.vni == profile.vni, "the auth_key has VNI %u instead of %u",
            cxi.vni, (unsigned)profile.vni);
}

static int close_domain(struct fid *fid)
{
    struct domain *domain = enter(DOMAIN_OF(fid, fid));
    REQUIRE(LIST_EMPTY(&domain->regions) && domain->cq_state != OPEN && domain->av_state != OPEN &&
                (domain->ep_state == ABSENT || domain->ep_state == CLOSED),
            "a domain is closed before its objects");
    carrier_close(domain);
    for (struct peer *peer = LIST_FIRST(&domain->peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        free(peer);
    }
    domain->fabric->domain_count--;
    free(domain->addresses);
    free(domain);
    return 0;
}

static int open_domain(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **result,
                       void *context)
{
    const struct fi_domain_attr *attr = info->domain_attr;
    bool has_hmem = info->caps & FI_HMEM;
    REQUIRE((attr->mr_mode & ~profile.mr_mode_if_offered) ==
                (profile.mr_mode | (has_hmem ? FI_MR_HMEM : 0)),
            "fi_domain has another mr_mode than fi_getinfo gave");
    check_auth_key(attr->auth_key, attr->auth_key_size);

    struct domain *domain = allocate(sizeof *domain);
    domain->fid = (struct fid_domain){
        {FI_CLASS_DOMAIN, context, &domain_fid_ops}, &domain_ops, region_operations()};
    domain->fabric = container_of(fid, struct fabric, fid);
    domain->mr_mode = attr->mr_mode;
    domain->has_hmem = has_hmem;
    domain->epoll_fd = domain->timer_fd = -1;
    const char *rank = getenv("GASPI_RANK");
    domain->random = profile.seed << 24 ^ (rank ? strtoull(rank, NULL, 10) : 0);
    TAILQ_INIT(&domain->receives);
    TAILQ_INIT(&domain->unexpected);
    TAILQ_INIT(&domain->completions);
    int error = carrier_open(domain);
    if (error) {
        carrier_close(domain);
        free(domain);
        return error;
    }
    domain->fabric->domain_count++;
    *result = &domain->fid;
    return 0;
}

static int close_fabric(struct fid *fid)
{
    struct fabric *fabric = (struct fabric *)fid;
    REQUIRE(!fabric->domain_count, "a fabric is closed before its domains");
    free(fabric);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    if (!attr->prov_name || strcmp(attr->prov_name, profile.provider) != 0)
        return -FI_ENODEV;
    struct fabric *own = allocate(sizeof *own);
    own->fid = (struct fid_fabric){
        {FI_CLASS_FABRIC, context, &fabric_fid_ops}, &fabric_ops, attr->api_version};
    *fabric = &own->fid;
    return 0;
}

__attribute__((constructor)) static void assign_operations(void)
{
    fabric_fid_ops.close = close_fabric;
    fabric_ops.domain = open_domain;
    fabric_ops.trywait = cq_trywait;
    domain_fid_ops.close = close_domain;
    domain_ops.av_open = av_open;
    domain_ops.cq_open = cq_open;
    domain_ops.endpoint = endpoint_open;
}
