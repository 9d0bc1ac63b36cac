// A stand-in for libfabric that plays one provider and ends the process at a breach of its rules.
// The real tcp provider only carries the shim's own packets.
#ifndef OFI_SHIM_H
#define OFI_SHIM_H

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define NEVER UINT64_MAX
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)

// With its header, a packet is an eager message of rxm, and those complete in order.
enum { MAX_PAYLOAD = 16000, MAX_PIECES = 4, RECEIVE_QUEUE_SIZE = 512 };

// library.c

struct real_library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
};
extern struct real_library real;

// support.c

_Noreturn void breach(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))
void *allocate(size_t size);
uint64_t now(void);
uint64_t draw(uint64_t *state);
void fill_table(void *table, size_t size, void (*entry)(void));

// Defines an operation table in which each entry is a breach, until it is assigned.
#define TABLE(type, name)                                                                          \
    static struct type name;                                                                       \
    static void name##_refuse(void)                                                                \
    {                                                                                              \
        breach("not played: an entry of " #name " (" #type ")");                                   \
    }                                                                                              \
    __attribute__((constructor(200))) static void name##_fill(void)                                \
    {                                                                                              \
        fill_table(&(name), sizeof(name), name##_refuse);                                          \
    }

// profiles.c

struct profile {
    const char *name, *provider, *fabric, *domains[2];
    uint64_t mode, order, order_if_asked;
    int mr_mode, mr_mode_if_offered;
    size_t waw_size, inject_size, cq_data_size, key_size, name_size;
    bool lacks_rma, ignores_order_hints, completes_early, connects;
    int dead_peer_error; // 0 for silence
    // OFI_SHIM can change these.
    uint64_t max_msg_size, max_send_size, queue_size, wait_fd, known_peers;
    uint64_t seed, late_ms, eagain, vni, hmem;
};
extern struct profile profile;
void profile_load(void);

// The objects of one domain

struct region {
    struct fid_mr fid;
    LIST_ENTRY(region) link;
    struct domain *domain;
    char *base;
    char *bytes;       // where the card finds `base`, which differs for a GPU's memory
    const char *iface; // NULL for host memory
    size_t size;
    uint64_t access, key;
    bool bound, enabled;
};

enum kind { SEND, WRITE, READ, RECEIVE, PROBE, ANSWER };

struct header {
    uint64_t from, to; // names of endpoints
    uint64_t request;  // the initiator's, or 0 if no answer is wanted
    uint64_t key, address, offset, total;
    uint32_t kind, size;
};

struct packet {
    TAILQ_ENTRY(packet) link;
    struct peer *peer;
    struct request *request; // waits until the carrier has sent this packet
    size_t payload_size;
    struct header header;
    char payload[];
};
TAILQ_HEAD(packets, packet);

struct completion {
    TAILQ_ENTRY(completion) link;
    struct fi_cq_err_entry entry;
    uint64_t due, scribble;
};

struct request {
    TAILQ_ENTRY(request) link;
    enum kind kind;
    struct completion *completion; // NULL once it is in the completion queue
    struct region *region;
    char *buffer, *copy;
    size_t size;
    uint64_t key, address;
    bool wants_answer, region_closed;
    struct piece {
        size_t offset, end;
        uint64_t due;
    } pieces[MAX_PIECES]; // those that have not left yet
    unsigned piece_count, open_packets;
};
TAILQ_HEAD(requests, request);

struct peer {
    LIST_ENTRY(peer) link;
    uint64_t name, retry, backoff;
    fi_addr_t carrier_address;
    struct requests requests;
    struct packets outbox;
    unsigned request_count, open_packets;
    bool inserted, contacted, dead;
};

enum state { ABSENT, OPEN, ENABLED, CLOSED };

struct domain {
    struct fid_domain fid;
    struct fid_cq cq;
    struct fid_av av;
    struct fid_ep ep;
    struct fabric *fabric;
    enum state cq_state, av_state, ep_state;
    atomic_bool in_call;
    bool av_bound, refusing, has_hmem;
    int mr_mode, epoll_fd, timer_fd;
    uint64_t cq_bound, order, name, random, closed_key, armed;
    fi_addr_t first_address;
    struct peer **addresses;
    size_t address_count, receive_count;
    LIST_HEAD(, peer) peers;
    LIST_HEAD(, region) regions;
    struct requests receives;
    struct packets unexpected;
    TAILQ_HEAD(, completion) completions;
    struct carrier *carrier;
};

// domain.c

struct domain *enter(struct domain *domain);
void leave(struct domain **domain);
// Declares `domain`, and counts as a call in it until the end of the block.
#define ENTER(value) struct domain *domain __attribute__((cleanup(leave), unused)) = enter(value)
#define DOMAIN_OF(pointer, member) container_of((void *)(pointer), struct domain, member)
bool one_in(struct domain *domain, uint64_t count);
uint64_t due_time(struct domain *domain, bool often_late);
void check_auth_key(const uint8_t *key, size_t size);

// av.c, endpoint.c, regions.c, posts.c

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **av, void *context);
struct peer *peer_named(struct domain *domain, uint64_t name);
struct peer *peer_at(struct domain *domain, fi_addr_t address);
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **ep, void *context);
struct fi_ops_mr *region_operations(void);
struct region *local_region(struct domain *domain, const struct iovec *iov, void *descriptor,
                            uint64_t access);
char *local_bytes(const struct region *region, char *buffer, enum kind kind);
char *remote_bytes(struct domain *domain, const struct header *header, uint64_t access);
void posts_attach(struct fid_ep *ep);

// cq.c

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq, void *context);
int cq_trywait(struct fid_fabric *fabric, struct fid **fids, int count);
struct completion *completion_new(struct domain *domain, void *context, uint64_t flags);
void complete(struct domain *domain, struct request *request, int error);
void wake_at(struct domain *domain, uint64_t time);

// initiator.c

void initiator_start(struct domain *domain, struct peer *peer, struct request *request);
uint64_t initiator_advance(struct domain *domain, struct peer *peer);
void initiator_packet_done(struct domain *domain, struct peer *peer, struct request *request);
void initiator_take_answer(struct domain *domain, struct peer *peer, const struct packet *packet);
void initiator_drop(struct domain *domain, struct peer *peer, int error);
void initiator_lose_peer(struct domain *domain, struct peer *peer);

// target.c

void target_take(struct domain *domain, const struct packet *packet);
void target_match(struct domain *domain);

// carrier.c

int carrier_open(struct domain *domain);
void carrier_close(struct domain *domain);
int carrier_fd(struct domain *domain);
int carrier_trywait(struct domain *domain);
fi_addr_t carrier_insert(struct domain *domain, uint64_t name);
struct packet *carrier_queue(struct peer *peer, struct header header, const void *payload,
                             size_t size);
uint64_t carrier_flush(struct domain *domain, struct peer *peer);
uint64_t carrier_poll(struct domain *domain);
void packets_free(struct packets *packets);

#endif
