// The address vector, and the peers that a domain has met.
#include "shim.h"

#include <stdlib.h>
#include <string.h>

TABLE(fi_ops, av_fid_ops)
TABLE(fi_ops_av, av_ops)

struct peer *peer_named(struct domain *domain, uint64_t name)
{
    struct peer *peer;
    LIST_FOREACH (peer, &domain->peers, link)
        if (peer->name == name)
            return peer;
    peer = allocate(sizeof *peer);
    peer->name = name;
    peer->carrier_address = carrier_insert(domain, name);
    TAILQ_INIT(&peer->requests);
    TAILQ_INIT(&peer->outbox);
    LIST_INSERT_HEAD(&domain->peers, peer, link);
    return peer;
}

struct peer *peer_at(struct domain *domain, fi_addr_t address)
{
    REQUIRE(address - domain->first_address < domain->address_count,
            "a post goes to an address that is not in the address vector");
    return domain->addresses[address - domain->first_address];
}

static int insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *result,
                  uint64_t flags, void *context)
{
    (void)context;
    ENTER(DOMAIN_OF(av, av));
    REQUIRE(count == 1 && !flags && domain->av_state == OPEN && domain->carrier,
            "not played: fi_av_insert of several addresses, with flags or after fi_close");
    uint64_t name;
    memcpy(&name, address, sizeof name);
    for (size_t offset = 0; offset < profile.name_size; offset += sizeof name)
        REQUIRE(name && !memcmp((const char *)address + offset, &name, sizeof name),
                "fi_av_insert gets an address that is not the whole of one from fi_getname");

    size_t index = domain->address_count++;
    struct peer **addresses = reallocarray(domain->addresses, index + 1, sizeof(struct peer *));
    REQUIRE(addresses, "the shim is out of memory");
    domain->addresses = addresses;
    addresses[index] = peer_named(domain, name);
    addresses[index]->inserted = true;
    if (result)
        *result = domain->first_address + index;
    return 1;
}

static int close_av(struct fid *fid)
{
    ENTER(DOMAIN_OF(fid, av));
    REQUIRE(domain->av_state == OPEN && !domain->av_bound,
            "an address vector is closed twice, or before its endpoint");
    domain->av_state = CLOSED;
    return 0;
}

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av, void *context)
{
    ENTER(DOMAIN_OF(fid, fid));
    REQUIRE(domain->av_state == ABSENT && !attr->flags && !attr->name,
            "not played: a second address vector, or one with flags or a name");
    if (attr->type == FI_AV_UNSPEC)
        attr->type = FI_AV_TABLE;
    // The addresses of a map are not indexes.
    domain->first_address = attr->type == FI_AV_MAP ? draw(&domain->random) >> 1 : 0;
    domain->av = (struct fid_av){{FI_CLASS_AV, context, &av_fid_ops}, &av_ops};
    domain->av_state = OPEN;
    *av = &domain->av;
    return 0;
}

__attribute__((constructor)) static void assign_operations(void)
{
    av_fid_ops.close = close_av;
    av_ops.insert = insert;
}
