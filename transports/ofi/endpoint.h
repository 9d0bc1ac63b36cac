/* The rank's one endpoint, with its completion queue, its registered memory and its packet buffers.
 * The provider expects one call at a time, which the transport's lock sees to. */
#ifndef FARSIDE_OFI_ENDPOINT_H
#define FARSIDE_OFI_ENDPOINT_H

#include "common/list.h"
#include "transports/common/keys.h"
#include "transports/ofi/provider.h"

enum post_kind { POST_RECEIVE, POST_SEND, POST_TRANSFER };

/* Begins whatever is posted, and stays allocated until its completion or the endpoint's end. */
struct post_context {
    struct fi_context2 for_provider;
    enum post_kind kind;
};

struct packet_buffer {
    struct post_context context;
    struct list_node node;
    char *bytes;
    void *descriptor;
    /* Of a send: the part of the peer's stream that it has, and how it has ended. */
    struct ofi_peer *peer;
    uint64_t start, end;
    bool is_complete, has_failed;
};

struct ofi_registration {
    struct list_node node;
    struct fid_mr *mr; /* NULL if the card reaches no memory, or peers have been shut out */
    void *descriptor;
    struct target target;
    bool is_for_peers;
    bool is_unused; /* by this rank, since its deletion */
};

/* What a rank publishes. */
struct endpoint_address {
    char provider[32];
    uint32_t format;
    char name[256]; /* cut to its length */
};

extern INTERNAL struct ofi_endpoint {
    struct provider provider;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_cq *cq;
    struct fid_av *av;
    struct fid_ep *ep;
    int wait_fd; /* -1 if the completion queue has to be polled */
    struct endpoint_address address;
    size_t address_size;
    struct list registrations, slabs;
    struct list spare_buffers, unposted_receives;
} endpoint;

/* A failure has its line on stderr. `endpoint_close` follows even then. */
bool endpoint_open(const struct transport_host *host, bool needs_card);
void endpoint_close(void);

/* `gpu` is NULL for host memory. Returns 0 or a negative error of libfabric. */
int endpoint_register(struct ofi_registration *registration, void *memory, size_t size,
                      const struct gpu_memory *gpu, uint64_t access);
void endpoint_deregister(struct ofi_registration *registration);
/* Deregisters all that peers can reach. */
void endpoint_shut_out(void);

/* NULL without memory. It goes back to `spare_buffers`. */
struct packet_buffer *endpoint_take_buffer(void);
/* Posts as many of `unposted_receives` as the provider takes. */
void endpoint_post_receives(void);

#endif
